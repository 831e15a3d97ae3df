"""The Transformation constraints through which a pose driver moves bones."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from bpy.types import Object

from ...core.pose_driver.bone_blend import Link
from ..rig.constrained_bones import CORRECTIVE_PREFIX

Settings: TypeAlias = dict[str, Any]
Stacks: TypeAlias = Mapping[str, Mapping[str, Settings]]  # by bone, then by name and in order

_ENDINGS = {"LOCATION": "", "ROTATION": "_rot", "SCALE": "_scale"}
_MIXES = {"LOCATION": "ADD", "ROTATION": "AFTER", "SCALE": "MULTIPLY"}


def name_of(uid: str, part: str, number: int = 0) -> str:
    return f"{CORRECTIVE_PREFIX}{uid} {part.title()}{f' {number}' if number else ''}"


def property_name(start: str, axis: int, part: str) -> str:
    """Name one of a constraint's limits, such as `to_min_x_rot`."""
    return f"{start}_{'xyz'[axis]}{_ENDINGS[part]}"


def _common(rig: Object, bone: str, part: str, order: str) -> Settings:
    return {
        "target": rig,
        "subtarget": bone,
        "owner_space": "LOCAL",
        "map_to": part,
        "to_euler_order": order,
        f"mix_mode{_ENDINGS[part]}": _MIXES[part],
        "enabled": True,
    }


def driven(rig: Object, source: str, part: str, axes: list[int]) -> Settings:
    """Set up one that maps from nothing, and so gives its `to_min` values, which drivers set.

    It does not read `source`, but it is invalid without a bone.
    """
    still = (property_name("to_min", axis, part) for axis in range(3) if axis not in axes)
    return _common(rig, source, part, "XYZ") | dict.fromkeys(still, float(part == "SCALE"))


def linked(rig: Object, link: Link, bone: str, channel: tuple[str, int], most: float) -> Settings:
    """Set up one that applies a link by a weight bone's channel, which is 1 at weight `most`."""
    (part, axis), rest = channel, float(link.part == "SCALE")
    settings = _common(rig, bone, link.part, link.order) | {
        "target_space": "POSE",
        "map_from": part,
        "from_rotation_mode": "XYZ",
        property_name("from_min", axis, part): float(part == "SCALE"),
        property_name("from_max", axis, part): float(part == "SCALE") + 1,
    }
    for number, value in enumerate(link.values.tolist()):
        settings[f"map_to_{'xyz'[number]}_from"] = "XYZ"[axis]
        settings[property_name("to_max", number, link.part)] = rest + most * value
    return settings


def on_rig(rig: Object, uid: str) -> dict[str, list[str]]:
    """Return the names of a pose driver's constraints, by bone."""
    start = f"{CORRECTIVE_PREFIX}{uid} "
    names = {bone.name: bone.constraints.keys() for bone in rig.pose.bones}
    own = {bone: [n for n in each if n.startswith(start)] for bone, each in names.items()}
    return {bone: each for bone, each in own.items() if each}


def _differences(constraint: Any, settings: Settings) -> Iterator[str]:
    for name, value in settings.items():
        now = getattr(constraint, name)
        if now != value and not (isinstance(value, float) and abs(now - value) < 1e-6):
            yield name


def install(rig: Object, uid: str, wanted: Stacks) -> None:
    """Make a pose driver's constraints as `wanted`, touching only what differs."""
    for bone, names in on_rig(rig, uid).items():
        if names != list(wanted.get(bone, ())):
            stack = rig.pose.bones[bone].constraints
            for name in names:
                stack.remove(stack[name])
    for bone, rows in wanted.items():
        stack = rig.pose.bones[bone].constraints
        for name, settings in rows.items():
            if (constraint := stack.get(name)) is None:
                constraint = stack.new("TRANSFORM")
                constraint.name, constraint.show_expanded = name, False
            for key in list(_differences(constraint, settings)):
                setattr(constraint, key, settings[key])


def faulty(rig: Object, wanted: Stacks) -> int:
    """Count the wanted constraints that are missing or changed."""
    found = (
        (rig.pose.bones[bone].constraints.get(name), settings)
        for bone, rows in wanted.items()
        for name, settings in rows.items()
    )
    return sum(each is None or any(_differences(each, settings)) for each, settings in found)
