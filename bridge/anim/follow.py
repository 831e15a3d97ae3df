"""Read sources and pose followers on the current frame, and tell when either has been edited."""

from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, FCurve, Object

from ...core.follow.crowd import CrowdChannels
from ...core.math import affine, quat, rotation_modes
from ...core.math.vec import Array
from ..rig import constrained_bones, skinning
from ..system import bulk
from ..system.fingerprint import Fingerprint
from . import actions, data_paths, sampling


def has_motion(obj: Object) -> bool:
    """Tell whether the rig moves by itself, which constraints within it do not make it do."""
    constraints = (each for bone in obj.pose.bones for each in bone.constraints)
    led = any(getattr(each, "target", None) not in (None, obj) for each in constraints)
    if not (led or sampling.follows_others(obj) or sampling.nla_strips(obj) or _keys_bones(obj)):
        return False
    return sampling.frame_range(obj) is not None


def _keys_bones(obj: Object) -> bool:
    action = actions.assigned(obj)[0]
    curves = actions.curves(action, obj) if action else []
    return bool(actions.bones_keyed(curves, obj)) or any(map(sampling.moves_object, curves))


def rest_fingerprint(obj: Object) -> str:
    """Fingerprint the rest pose, alike for copies of one armature."""
    bones = obj.data.bones
    found = Fingerprint(bones.keys(), [bone.parent and bone.parent.name for bone in bones])
    for name, shape in (("matrix_local", (4, 4)), ("tail_local", (3,))):
        found.add(bulk.read_floats(bones, name, *shape))
    for name in ("use_connect", "use_deform", "use_inherit_rotation", "use_local_location"):
        flags = np.empty(len(bones), bool)
        bones.foreach_get(name, flags)
        found.add(flags)
    return str(found)


def character_fingerprint(obj: Object) -> str:
    """Fingerprint a character with its meshes and controls, alike for copies of it."""
    found = Fingerprint(rest_fingerprint(obj))
    for bone in obj.pose.bones:
        found.add(bone.name, bone.rotation_mode)
        for each in bone.constraints:
            fixed = each.type, getattr(each, "subtarget", ""), each.enabled
            found.add((*fixed, round(each.influence, 2)))
    shapes = (bulk.read_floats(m.data.vertices, "co", 3) for m in skinning.meshes_of(obj))
    return str(Fingerprint(str(found), sorted(str(Fingerprint(each)) for each in shapes)))


def motion_fingerprint(obj: Object) -> str:
    """Fingerprint all that `sampling.read_clip` reads, but for the pose of unkeyed bones."""
    found = Fingerprint(obj.session_uid, rest_fingerprint(obj), sampling.frame_range(obj))
    strips, slot = sampling.nla_strips(obj), actions.assigned(obj)[1]
    found.add(slot, sampling.scene_fps(), [(s.frame_start, s.scale, s.repeat) for s in strips])
    curves = _played_curves(obj)
    for curve in curves:
        found.add((curve.data_path, curve.mute, len(curve.modifiers)))
        found.add(actions.keys_of(curve))
    if not (sampling.follows_others(obj) or any(map(sampling.moves_object, curves))):
        found.add(np.array(obj.matrix_world))
    return str(found)


def playback_fingerprint(obj: Object, stands_still: bool) -> str:
    """Fingerprint all that `motion_fingerprint` depends on, but for the actions' curves."""
    scene, (action, slot) = bpy.context.scene, actions.assigned(obj)
    strips = [
        (each.action, each.frame_start, each.frame_end, each.scale, each.repeat)
        for each in sampling.nla_strips(obj)
    ]
    played = action and (action.session_uid, action.frame_range[:]), slot, strips
    led = sampling.follows_others(obj), bool(constrained_bones.overruled_bones(obj))
    timing = scene.frame_start, scene.frame_end, sampling.scene_fps()
    world = np.array(obj.matrix_world) if stands_still else None
    return str(Fingerprint(rest_fingerprint(obj), (played, led, timing), world))


def evaluated_objects(graph: Depsgraph) -> set[int]:
    """Return the session_uids of the armatures that show. Blender may not evaluate any other."""
    return {each.original.session_uid for each in graph.objects if each.type == "ARMATURE"}


def is_evaluated(obj: Object, graph: Depsgraph, shown: set[int]) -> bool:
    """Tell whether Blender poses the object in this graph. `shown` is from `evaluated_objects`."""
    if obj.session_uid in shown:
        return True
    layer = graph.view_layer
    if graph.mode != "VIEWPORT" or obj.hide_viewport or obj.name not in layer.objects:
        return False
    return bool(obj.hide_get(view_layer=layer))  # the eye icon only stops it being drawn


def is_playing() -> bool:
    """Tell whether a window is playing the animation."""
    windows = bpy.context.window_manager.windows
    return any(each.screen and each.screen.is_animation_playing for each in windows)


def read_poses(
    evaluated: Sequence[Object], worlds: Sequence[Array | None], bones: Array, rest: Array
) -> tuple[Array, Array]:
    """Read these pose bones of N objects in world space.

    Returns rotations from the orientations `rest`, (N, bones, 4), and positions, (N, bones, 3). An
    object counts as being at its matrix in `worlds`, unless that is None.
    """
    count = len(evaluated[0].pose.bones)
    poses = np.empty((len(evaluated), count * 16), np.float32)
    for obj, row in zip(evaluated, poses, strict=True):
        obj.pose.bones.foreach_get("matrix", row)
    pairs = zip(evaluated, worlds, strict=True)
    placed = np.array([obj.matrix_world if world is None else world for obj, world in pairs])
    matrices = placed[:, None] @ poses.reshape(-1, count, 4, 4)[:, bones].swapaxes(2, 3)
    return quat.mul(affine.rotation_of(matrices), quat.inverse(rest)), matrices[..., :3, 3]


class PoseWriter:
    """Poses some bones of armatures that are alike, each bone in its own rotation mode."""

    def __init__(self, obj: Object, names: Sequence[str]) -> None:
        bones = obj.pose.bones
        self.count = len(bones)
        self._rows = np.array([bones.find(name) for name in names])
        modes = np.array([bones[name].rotation_mode for name in names])
        self._columns = {mode: np.flatnonzero(modes == mode) for mode in set(modes.tolist())}

    def write(self, objects: Sequence[Object], posed: CrowdChannels) -> list[bool]:
        """Set the channels of each object, and return whether each has changed."""
        channels: dict[str, list[tuple[Array, Array]]] = {
            "location": [(self._rows, posed.locations)],
            "scale": [(self._rows, posed.scales * np.ones(3))],
        }
        for mode, columns in self._columns.items():
            values = _encoded(posed.rotations[:, columns], mode)
            channels.setdefault(rotation_modes.channel(mode), []).append(
                (self._rows[columns], values)
            )
        bones: list[Any] = [obj.pose.bones for obj in objects]
        changed = np.zeros(len(objects), bool)
        for name, parts in channels.items():
            before = np.empty((len(objects), self.count, parts[0][1].shape[-1]), np.float32)
            for own, row in zip(bones, before, strict=True):
                own.foreach_get(name, row.reshape(-1))
            after = before.copy()
            for rows, values in parts:
                after[:, rows] = values
            differs = (after != before).any(axis=(1, 2))
            for index in np.flatnonzero(differs).tolist():
                bones[index].foreach_set(name, after[index].reshape(-1))
            changed |= differs
        return list(changed.tolist())


def _encoded(rotations: Array, mode: str) -> Array:
    if mode == "QUATERNION":
        return rotations
    hint = np.array([0.0, 0.0, 1.0, 0.0]) if mode == "AXIS_ANGLE" else np.zeros(3)
    return rotation_modes.encode_near(rotations, mode, hint)


def keep_keyed(followers: Sequence[Object], everyone: Container[int], graph: Depsgraph) -> None:
    """Keep a render's keyed values on followers that are about to be posed.

    Posing makes Blender copy each follower afresh, and any object that shares its armature, without
    their keys. The originals hold the viewport's keyed values, not a render's. `everyone` has the
    session_uids of all followers.
    """
    if graph.mode == "VIEWPORT":
        return
    for obj in followers:
        evaluated = obj.evaluated_get(graph)
        values = {}
        for path in {curve.data_path for curve in _played_curves(obj)}:
            with suppress(ValueError):
                value: Any = evaluated.path_resolve(path)
                values[path] = value if isinstance(value, int | float | str) else tuple(value)
        for path, value in values.items():
            _assign(obj, path, value)
    armatures = {obj.data for obj in followers}
    for obj in bpy.data.objects:
        if obj.data in armatures and obj.animation_data and obj.session_uid not in everyone:
            obj.update_tag(refresh={"TIME"})


def _played_curves(obj: Object) -> list[FCurve]:
    played = actions.assigned(obj)[0], *(strip.action for strip in sampling.nla_strips(obj))
    return [curve for each in filter(None, played) for curve in actions.curves(each, obj)]


def _assign(obj: Object, path: str, value: Any) -> None:
    if custom := data_paths.split_custom_path(path):
        owner: Any = obj.path_resolve(custom[0]) if custom[0] else obj
        owner[custom[1]] = value
    else:
        above, _, name = path.rpartition(".")
        with suppress(AttributeError, TypeError):
            setattr(obj.path_resolve(above) if above else obj, name, value)
