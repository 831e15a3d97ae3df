"""Find the pose driver that belongs to the selected bones."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bpy.types import Object

from ...bridge.rig.lean_copy import bone_inputs
from ...properties.pose_driver import drivers_of
from .store import renamed_bones


def _steps_from(bones: Iterable[str], moves: Mapping[str, list[str]]) -> dict[str, int]:
    """Count the parents, constraints and drivers from these bones to each bone that they move."""
    steps = dict.fromkeys(bones, 0)
    waiting = list(steps)
    for name in waiting:
        for other in moves.get(name, ()):
            if other not in steps:
                steps[other] = steps[name] + 1
                waiting.append(other)
    return steps


def _moved_by(rig: Object, control: str) -> tuple[dict[str, int], dict[str, int]]:
    """Return the steps to each bone that a control moves, and to those that it moves by IK."""
    moves: dict[str, list[str]] = {}
    for name, inputs in bone_inputs(rig).items():
        for each in inputs if name else ():
            moves.setdefault(each, []).append(name)
    steps = _steps_from([control], moves)
    solved = [
        bone.name
        for bone in rig.pose.bones
        for each in bone.constraints
        if each.type == "IK" and {each.subtarget, each.pole_subtarget} & steps.keys()
    ]
    return steps, _steps_from(solved, moves)


def driver_for(rig: Object, bone: str, selected: Sequence[str] = ()) -> int:
    """Return the index of the driver to show for a clicked bone, which may be the active one.

    That is one that reads the bone, or else drives it, or else whose source it is the nearest
    control of. The active driver stays if it reads or drives any `selected` bone, if it is as near
    as any, or if the bone moves its source through IK, which poses a whole limb.
    """
    group, renamed = drivers_of(rig), renamed_bones(rig)
    items, active = list(group.drivers), int(group.active_driver)
    by_uid = {item.uid: item for item in items}

    def names(rows: Iterable[Any]) -> set[str]:
        return {renamed.get(row.bone, row.bone) for row in rows}

    solved = [[by_uid[each.name] for each in item.parents] or [item] for item in items]
    reads = [names(row for each in own for row in each.sources) for own in solved]
    drives = [names(row for each in item.targets for row in each.bones) for item in items]
    # The active driver wins a tie, and a combination comes after the drivers that it combines.
    order = sorted(range(len(items)), key=lambda n: (n != active, bool(items[n].parents)))
    if active < len(items) and {bone, *selected} & (reads[active] | drives[active]):
        return active
    for index in (n for bones in (reads, drives) for n in order if bone in bones[n]):
        return index
    steps, by_ik = _moved_by(rig, bone)
    if active < len(items) and reads[active] & by_ik.keys():
        return active
    carried = {each.name for each in rig.data.bones[bone].children_recursive}
    near = [
        (steps[source], place, index)
        for place, index in enumerate(order)
        for source in reads[index] & steps.keys()
        # A parent only carries a source, unless that is measured against some other bone.
        if source not in carried or source in by_ik or items[index].space == "EVAL"
    ]
    return min(near)[2] if near else active
