"""Tell a rig's controls from the bones that only do its work."""

from typing import Any

import numpy as np
from bpy.types import Object

from ...core.controls import rigify
from ...core.controls.mechanism import FULL_INFLUENCE
from ...core.rig import names
from ..anim import data_paths, pose_state
from ..controls.bone_states import AT_REST, hidden_bones
from ..rig.constrained_bones import is_corrective
from ..system import bulk
from .values import Property, custom_paths, played_paths

# In the name of a bone collection, or first in that of a bone.
_MACHINERY = frozenset(
    ["mch", "mech", "mechanism", "mechanics", "org", "original", "def", "deform"]
)


def control_bones(rig: Object) -> list[str]:
    """Name the bones that an animator may pose, which on a plain rig is all of them.

    A bone is left out only if it is part of the mechanism, is at rest, and has no keys. Being
    hidden is not enough, as finger and face controls often are.
    """
    bones = rig.pose.bones
    data = rig.animation_data
    driven = {curve.data_path for curve in data.drivers if not curve.mute} if data else set()
    keyed = played_paths(rig)
    changing = driven | keyed
    followers = {path[0] for path in map(data_paths.split_bone_path, driven) if path}
    followers |= {b.name for b in bones if not all(map(is_corrective, b.constraints))}
    if not followers:
        return list(bones.keys())
    used = _posed(rig, driven) | {p[0] for p in map(data_paths.split_bone_path, keyed) if p}
    hidden, filed = set(hidden_bones(rig)), _filed_as_machinery(rig)
    is_rigify = rig.data.get("rig_id") is not None

    def is_mechanism(bone: Any) -> bool:
        name = bone.name
        if is_rigify and name.startswith(rigify.RESERVED):
            return True
        if bone.custom_shape and name not in hidden:
            return False
        if name in filed or name.replace("_", "-").partition("-")[0].lower() in _MACHINERY:
            # A simple rig is posed by those deform bones that follow nothing, or only a little.
            steered = any(map(_places, bone.constraints))
            return steered or not bone.bone.use_deform
        return not bone.custom_shape and _is_overruled(bone, changing)

    def has_settings(bone: Any) -> bool:
        paths = (data_paths.bone_path(bone.name, path) for path in custom_paths(bone))
        return any(path not in driven and Property.find(rig, path) for path in paths)

    return [b.name for b in bones if b.name in used or not is_mechanism(b) or has_settings(b)]


def carriers(rig: Object) -> dict[str, str]:
    """Map each bone that a constraint parents to another bone of the rig, to that bone."""
    found: dict[str, str] = {}
    for bone in rig.pose.bones:
        for each in (each for each in bone.constraints if each.enabled and each.influence > 0.5):
            targets: Any = [each] if each.type == "CHILD_OF" else getattr(each, "targets", ())
            heavy = (t for t in targets if t.target == rig and getattr(t, "weight", 1.0) >= 0.5)
            found.update((bone.name, t.subtarget) for t in heavy if t.subtarget in rig.pose.bones)
    return found


def ik_ends(rig: Object) -> dict[str, list[str]]:
    """Map the target of each IK constraint to the bones at the end of its chain."""
    found: dict[str, list[str]] = {}
    for bone in rig.pose.bones:
        constraints: Any = bone.constraints
        for each in (each for each in constraints if each.type == "IK" and each.target == rig):
            ends = bone.children if each.use_tail else [bone]
            found.setdefault(each.subtarget, []).extend(end.name for end in ends)
    return found


def _filed_as_machinery(rig: Object) -> set[str]:
    """Name the bones that are in bone collections named for the mechanism, and in no others."""
    found: dict[bool, set[str]] = {True: set(), False: set()}
    for each in rig.data.collections_all:
        found[bool(_MACHINERY & names.terms(each.name))].update(bone.name for bone in each.bones)
    return found[True] - found[False]


def _posed(rig: Object, driven: set[str]) -> set[str]:
    """Name the bones with a channel that is away from rest, and not by a driver."""
    bones, found = rig.pose.bones, set()
    for channel, rest in pose_state.REST.items():
        away = np.abs(bulk.read_floats(bones, channel, len(rest)) - rest).max(axis=1) > AT_REST
        moved = (name for name, is_away in zip(bones.keys(), away, strict=True) if is_away)
        found |= {name for name in moved if data_paths.bone_path(name, f".{channel}") not in driven}
    return found


def _places(constraint: Any) -> bool:
    """Tell whether a constraint puts its bone where another is, as those of deform bones do."""
    if constraint.type in ("COPY_TRANSFORMS", "COPY_ROTATION"):
        return bool(constraint.mix_mode == "REPLACE" and constraint.influence > FULL_INFLUENCE)
    return constraint.type in ("ARMATURE", "STRETCH_TO")


def _is_overruled(bone: Any, changing: set[str]) -> bool:
    """Tell whether constraints that are always on replace a bone's location and rotation."""
    kinds = {"COPY_LOCATION"} if bone.bone.use_connect else set()
    for each in bone.constraints:
        path = each.path_from_id()
        switched = any(f"{path}.{part}" in changing for part in ("influence", "mute", "enabled"))
        adds = getattr(each, "mix_mode", "REPLACE") != "REPLACE" or getattr(each, "use_offset", 0)
        whole = all(getattr(each, f"use_{axis}", True) for axis in "xyz")
        on = each.enabled and each.is_valid and each.influence > FULL_INFLUENCE
        if on and whole and not (switched or adds):
            kinds.add(each.type)
    return "COPY_TRANSFORMS" in kinds or {"COPY_LOCATION", "COPY_ROTATION"} <= kinds
