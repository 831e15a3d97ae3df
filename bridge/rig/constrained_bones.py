"""Find the bones whose keys are overruled by constraints or drivers."""

from collections.abc import Sequence
from typing import Any

from bpy.types import Object

from ..anim.data_paths import bone_channel

CORRECTIVE_PREFIX = "Pose Driver "


def has_constraints(owner: Any) -> bool:
    """Tell whether a bone or an object has a constraint with any influence."""
    return any(each.enabled and each.influence > 0 for each in owner.constraints)


def is_corrective(constraint: Any) -> bool:
    """Tell whether a constraint is a pose driver's, which adds to the bone's keys."""
    return bool(constraint.name.startswith(CORRECTIVE_PREFIX))


def driven_bones(
    obj: Object, kinds: tuple[str, ...] = ("location", "rotation", "scale")
) -> set[str]:
    """Name the bones that have a driver on one of these kinds of channel."""
    drivers = obj.animation_data.drivers if obj.animation_data else ()
    channels = (bone_channel(curve.data_path) for curve in drivers if not curve.mute)
    return {c[0] for c in channels if c and c[1].startswith(kinds)}


def overruled_bones(obj: Object) -> set[str]:
    """Name the bones that a constraint or a driver poses."""
    return driven_bones(obj) | {bone.name for bone in obj.pose.bones if has_constraints(bone)}


def without_corrected(obj: Object, names: Sequence[str]) -> list[str]:
    """Keep those of these overruled bones that have more on them than pose drivers."""
    driven = driven_bones(obj) if names else set()
    return [
        name
        for name in names
        if name in driven or not all(map(is_corrective, obj.pose.bones[name].constraints))
    ]
