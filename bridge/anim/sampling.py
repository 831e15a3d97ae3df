"""Read an armature's motion: from its keys where they tell all, or else by stepping through it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

import bpy
import numpy as np
from bpy.types import Action, FCurve, Object

from ...core import limits
from ...core.anim.channels import Channels, ObjectMotion, to_world
from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.errors import PosewrightError
from ...core.math import affine, quat, rotation_modes
from ...core.math.vec import Array
from ..controls.rig_reader import read_anatomy
from ..rig import armature, constrained_bones
from ..scene.temp_scene import overridden, staged
from ..system import bulk
from . import actions

Progress: TypeAlias = Callable[[float], None]
OBJECT_CHANNELS = ("location", "rotation_", "scale", "delta_")
ALONE = {"use_nla": False, "action_influence": 1.0, "action_blend_type": "REPLACE"}  # for an action


def scene_fps() -> float:
    render = bpy.context.scene.render
    return float(render.fps / render.fps_base)


def frame_range(obj: Object, action: Action | None = None) -> tuple[int, int] | None:
    """Return the first and last frame of the armature's motion, or None if it has none."""
    ranges: list[Any] = (
        [] if action else [(strip.frame_start, strip.frame_end) for strip in nla_strips(obj)]
    )
    action = action or actions.assigned(obj)[0]
    keyed = [c for c in actions.curves(action, obj) if not c.is_empty] if action else []
    if action and (actions.bones_keyed(keyed, obj) or any(map(moves_object, keyed))):
        own = [curve.range()[:] for curve in keyed]
        ranges += [action.frame_range[:]] if action.use_frame_range else own
    if not ranges and (constrained_bones.overruled_bones(obj) or follows_others(obj)):
        ranges = [(bpy.context.scene.frame_start, bpy.context.scene.frame_end)]
    if not ranges:
        return None
    return round(min(r[0] for r in ranges)), round(max(r[1] for r in ranges))


def read_clip(obj: Object, action: Action | None = None, progress: Progress | None = None) -> Clip:
    """Read the motion as Blender plays it, or with `action` alone in place of action and NLA.

    Of a rig whose body only its constraints show, the clip is that of the body.
    """
    clip, worlds = read_motion(obj, action, progress)
    if anatomy := read_anatomy(obj, clip.skeleton):
        clip = anatomy.clip(clip)
    if is_moving(worlds):
        return clip.with_carrier(affine.rotation_of(worlds), worlds[:, :3, 3])
    return clip


def read_motion(
    obj: Object, action: Action | None, progress: Progress | None, own: bool = False
) -> tuple[Clip, Array]:
    """Read the clip, and the object's world matrix on each frame, (F, 4, 4).

    As the armature's `own` source, its rest is where the object starts, and it moves by its own
    keys alone.
    """
    span = frame_range(obj, action)
    if span is None:
        what = f"Action '{action.name}' has no keys for" if action else "There is no motion on"
        raise PosewrightError(f"{what} '{obj.name}'. Give it an action that moves its bones.")
    limits.check_frames(f"'{obj.name}'", span[1] - span[0] + 1, len(obj.data.bones))
    frames = np.arange(span[0], span[1] + 1, dtype=float)
    skeleton, rotations, positions, worlds = _from_keys(obj, action, frames, own) or _by_stepping(
        obj, action, frames, progress, own
    )
    broken = ~np.isfinite(rotations.sum(axis=-1) + positions.sum(axis=-1))[:, skeleton.order]
    if broken.any():
        frame, bone = np.argwhere(broken)[0]
        raise PosewrightError(
            f"The motion of '{obj.name}' has keys that are not numbers, first on "
            f"'{skeleton.names[skeleton.order[bone]]}' at frame {span[0] + frame}. Mend them."
        )
    return Clip(skeleton, rotations, positions, scene_fps(), span[0]), worlds


def read_poses(obj: Object, frames: Array) -> Clip:
    """Read what the armature plays on these frames, which need be neither whole nor adjacent.

    Its rest is where the object is on the first of them.
    """
    found = _from_keys(obj, None, frames, own=True)
    if found is None:
        worlds, poses = _stepped(obj, None, frames, None)
        skeleton = _skeleton(obj, worlds, own=True)
        return Clip(skeleton, *_in_world(obj, skeleton, worlds, poses), scene_fps())
    return Clip(*found[:3], scene_fps())


def shown_pose(obj: Object, skeleton: Skeleton) -> Clip:
    """Read the pose as it was last evaluated, unkeyed changes included, as a clip of one frame."""
    world, pose = np.array(obj.matrix_world), bulk.read_matrices(obj.pose.bones, "matrix")
    return Clip(skeleton, *_in_world(obj, skeleton, world[None], pose[None]), scene_fps())


def nla_strips(obj: Object) -> list[Any]:
    """List the NLA strips that play."""
    data = obj.animation_data
    tracks = list(data.nla_tracks) if data and data.use_nla else []
    playing = [track for track in tracks if track.is_solo] or [t for t in tracks if not t.mute]
    return [strip for track in playing for strip in track.strips if not strip.mute]


def moves_object(curve: FCurve) -> bool:
    return bool(curve.data_path.startswith(OBJECT_CHANNELS))


def follows_others(obj: Object) -> bool:
    """Tell whether something other than its own keys may move the object."""
    parent, data = obj.parent, obj.animation_data
    if constrained_bones.has_constraints(obj) or (data and any(map(moves_object, data.drivers))):
        return True
    if parent is None:
        return False
    keyed = actions.assigned(parent)[0] or nla_strips(parent)
    return bool(keyed) or obj.parent_type != "OBJECT" or follows_others(parent)


def is_moving(worlds: Array) -> bool:
    """Tell whether (F, 4, 4) world matrices differ by more than rounding."""
    return bool(np.ptp(worlds, axis=0).max() > 1e-5 * max(np.abs(worlds[0]).max(), 1.0))


def _skeleton(obj: Object, worlds: Array, own: bool) -> Skeleton:
    """Read the rest pose. A moving object stands in for the hips, so it rests at the origin."""
    world = worlds[0]
    if is_moving(worlds) and not own:
        world = np.diag([*[affine.scale_of(world)] * 3, 1.0])
    return armature.read_skeleton(obj, world)


def _keys_tell_all(obj: Object, action: Action | None) -> bool:
    """Tell whether the pose follows from the action's keys by plain forward kinematics."""
    deltas = obj.delta_location[:] + obj.delta_rotation_euler[:] + obj.delta_rotation_quaternion[1:]
    return not (
        (action is None and (nla_strips(obj) or actions.is_blended(obj)))
        or constrained_bones.overruled_bones(obj)
        or any(bone.constraints for bone in obj.pose.bones)  # their influence may be keyed
        or follows_others(obj)
        or any(deltas)
        or obj.delta_scale[:] != (1, 1, 1)
        or not all(
            bone.use_inherit_rotation and bone.use_local_location and bone.inherit_scale == "FULL"
            for bone in obj.data.bones
        )
    )


def _from_keys(
    obj: Object, action: Action | None, frames: Array, own: bool
) -> tuple[Skeleton, Array, Array, Array] | None:
    """Compute the skeleton, rotations, positions and world matrices, if the keys tell all."""
    if not _keys_tell_all(obj, action) or not (action := action or actions.assigned(obj)[0]):
        return None
    keyed = actions.playing(action, obj)
    if any(path.startswith(("delta_", "constraints")) or "rotation_mode" in path for path in keyed):
        return None

    def values(owner: Any, name: str) -> Array:
        return actions.values(keyed, owner, name, frames)

    def channels(owner: Any) -> Channels | None:
        scale, mode = values(owner, "scale"), owner.rotation_mode
        if np.ptp(scale, axis=-1).max() > 1e-3 * np.abs(scale).max():
            return None
        rotation = rotation_modes.decode(values(owner, rotation_modes.channel(mode)), mode)
        return Channels(values(owner, "location"), rotation, scale.mean(axis=-1))

    placed = channels(obj)
    bones = [each for name in obj.data.bones.keys() if (each := channels(obj.pose.bones[name]))]  # noqa: SIM118
    above = (
        np.array(obj.parent.matrix_world @ obj.matrix_parent_inverse) if obj.parent else np.eye(4)
    )
    if placed is None or len(bones) < len(obj.data.bones) or not affine.is_uniform(above):
        return None

    rotation = quat.mul(affine.rotation_of(above), placed.rotation)
    position = affine.transform(above, placed.location)
    scale = np.asarray(affine.scale_of(above) * placed.scale)
    worlds = np.tile(np.eye(4), (len(frames), 1, 1))
    worlds[:, :3, :3], worlds[:, :3, 3] = (
        quat.to_matrix(rotation) * scale[..., None, None],
        position,
    )
    skeleton = _skeleton(obj, worlds, own)
    size = affine.scale_of(worlds[0])
    object_motion = ObjectMotion(
        quat.mul(rotation, _to_armature(obj, skeleton)), position, scale / size
    )
    local = {i: Channels(b.location * size, b.rotation, b.scale) for i, b in enumerate(bones)}
    return skeleton, *to_world(skeleton, len(frames), local, object_motion), worlds


def _to_armature(obj: Object, skeleton: Skeleton) -> Array:
    """Return the rotation from the skeleton's space to the armature's own."""
    first = affine.rotation_of(np.array(obj.data.bones[0].matrix_local))
    return quat.mul(first, quat.inverse(skeleton.orientations[0]))


def _by_stepping(
    obj: Object, action: Action | None, frames: Array, progress: Progress | None, own: bool
) -> tuple[Skeleton, Array, Array, Array]:
    """Return what `_from_keys` would, by having Blender evaluate every frame."""
    worlds, poses = _stepped(obj, action, frames, progress)
    if own and follows_others(obj):
        worlds[:] = worlds[0]
    skeleton = _skeleton(obj, worlds, own)
    return skeleton, *_in_world(obj, skeleton, worlds, poses), worlds


def read_frames(
    obj: Object,
    skeleton: Skeleton,
    frames: Array,
    world: Array | None = None,
    action: Action | None = None,
) -> Clip:
    """Read what Blender evaluates on these frames, or what it would with `action` alone.

    With a `world`, the object counts as there.
    """
    worlds, poses = _stepped(obj, action, frames, None)
    worlds[:] = worlds if world is None else world
    return Clip(skeleton, *_in_world(obj, skeleton, worlds, poses), scene_fps())


def _stepped(
    obj: Object, action: Action | None, frames: Array, progress: Progress | None
) -> tuple[Array, Array]:
    worlds: Array = np.empty((len(frames), 4, 4))
    poses: Array = np.empty((len(frames), len(obj.pose.bones), 4, 4))
    with _stage(obj, action) as scene:
        for index, frame in enumerate(frames):
            scene.frame_set(int(frame // 1), subframe=float(frame % 1))
            evaluated = obj.evaluated_get(scene.view_layers[0].depsgraph)
            worlds[index] = np.array(evaluated.matrix_world)
            poses[index] = bulk.read_matrices(evaluated.pose.bones, "matrix")
            if progress and index % 50 == 0:
                progress(index / len(frames))
    return worlds, poses


def _in_world(obj: Object, skeleton: Skeleton, worlds: Array, poses: Array) -> tuple[Array, Array]:
    """Convert (F, B, 4, 4) pose matrices to world rotations from rest, and positions."""
    order: list[int] = [obj.pose.bones.find(name) for name in skeleton.names]
    poses = worlds[:, None] @ poses[:, order]
    rotations = quat.mul(affine.rotation_of(poses), quat.inverse(skeleton.orientations))
    return rotations, np.asfortranarray(poses[..., :3, 3])


@contextmanager
def _stage(obj: Object, action: Action | None) -> Iterator[Any]:
    with staged([obj]) as scene, ExitStack() as undo:
        undo.enter_context(overridden(obj.data, "pose_position", "POSE"))
        if action:
            undo.callback(actions.assign, obj, *actions.assigned(obj))
            actions.assign(obj, action)
            for name, value in ALONE.items():
                undo.enter_context(overridden(obj.animation_data, name, value))
        yield scene
