"""Read a rig's pose."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.math import affine, rotation_modes
from ...core.math.vec import Array
from ...core.poses.model import BENDY, REST, Pose, Values
from ...core.rig import names
from ...core.rig.names import WEIGHT_BONE
from ..anim import actions, data_paths, sampling
from ..rig import armature, skinning
from .played import Playback
from .values import Property, action_times, custom_paths, keyed_curves, shape_key


def capture(
    rig: Object, bones: Sequence[str], shape_keys: bool = False, frames: Array | None = None
) -> Pose:
    """Read the current pose of `bones`, or with `frames` what the rig plays on each."""
    now = bpy.context.scene.frame_current
    span = np.array([now], float) if frames is None else frames
    keyed, times = keyed_curves(rig), action_times(rig, span)
    playback = None if frames is None else Playback(rig, frames)

    def read(paths: Sequence[str], prefix: str = "") -> Values:
        found = {path: Property.find(rig, prefix + path) for path in paths}
        return {p: playback.of(v) if playback else v.get()[None] for p, v in found.items() if v}

    extra: dict[str | None, list[str]] = {}
    for path, curves in keyed.items():
        name, rest = data_paths.split_bone_path(path) or (None, path)
        plain = rest in REST or rest == ".rotation_mode" or path.startswith(actions.SETTINGS_PATH)
        # The object's own place would send the character back to where the pose was made.
        if not (plain or sampling.moves_object(curves[0])) and _is_keyed(curves, times):
            extra.setdefault(name, []).append(rest)

    values, orders = {}, {}
    for bone in (rig.pose.bones[name] for name in bones if not WEIGHT_BONE.search(name)):
        prefix, channel = (
            data_paths.bone_path(bone.name),
            rotation_modes.channel(bone.rotation_mode),
        )
        own = read([".location", f".{channel}", ".scale", *custom_paths(bone)], prefix)
        bendy = read(list(BENDY), prefix)
        if bone.bone.bbone_segments > 1 or any((v != REST[p]).any() for p, v in bendy.items()):
            own |= bendy
        values[bone.name] = own | read(extra.get(bone.name, ()), prefix)
        if channel == "rotation_euler":
            orders[bone.name] = bone.rotation_mode
    shapes = {mesh.name: _shapes(mesh, frames) for mesh in skinning.meshes_of(rig) if shape_keys}
    return Pose(
        bones=values,
        others=read(extra.get(None, ())),
        shapes={mesh: keys for mesh, keys in shapes.items() if keys},
        orders=orders,
        start=round(span[0]),
        skeleton=armature.read_skeleton(rig, skin=False),
        scale=affine.scale_of(np.array(rig.matrix_world)),
    )


def sided_properties(rig: Object) -> Values:
    """Read the object's custom properties that have a partner on the other side."""
    found = {path: Property.find(rig, path) for path in names.partners(custom_paths(rig))}
    return {path: each.get()[None] for path, each in found.items() if each}


def _is_keyed(curves: list[Any], times: Array) -> bool:
    """Tell whether these curves have a key from the first time to the last, or change there."""
    keys = np.concatenate([actions.keys_of(curve)[:, 0] for curve in curves])
    within = (keys > times[0] - 0.01) & (keys < times[-1] + 0.01)
    return bool(within.any()) or any(np.ptp(actions.sample(curve, times)) for curve in curves)


def _shapes(mesh: Object, frames: Array | None) -> Values:
    if (keys := mesh.data.shape_keys) is None:
        return {}
    keyed, times = keyed_curves(keys), None if frames is None else action_times(keys, frames)
    found = {block.name: shape_key(mesh, block.name) for block in keys.key_blocks[1:]}
    return {name: each.over(keyed, times) for name, each in found.items() if each}
