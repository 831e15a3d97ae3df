"""Hang a rig's deform bones from each other as the joints of a body, by what carries them."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ..math import vec
from .mechanism import COPIES_LOCATION, Mechanism
from .twins import SAME_PLACE, Twin

FAR = 0.15  # share of the body's size; a joint that is further from a bone does not hang from it


def joints_of(rig: Mechanism, twins: Mapping[int, int]) -> dict[int, int]:
    """Map each deform bone to the bone that stands for its joint.

    Deform bones that share a twin, as the segments of a limb do, are one joint.
    """
    whole, groups = rig.skeleton, dict[int, list[int]]()
    for bone, twin in twins.items():
        groups.setdefault(twin, []).append(bone)
    found: dict[int, int] = {}
    for twin, bones in groups.items():
        lengths = vec.norm(whole.tails[bones] - whole.heads[bones])
        backward = (whole.tails - whole.heads)[bones] @ (whole.tails - whole.heads)[twin] < 0
        starts = np.where(backward[:, None], whole.tails[twin], whole.heads[twin])
        gaps = vec.norm(whole.heads[bones] - starts)
        there = gaps <= SAME_PLACE * np.maximum(lengths, vec.norm(whole.tails - whole.heads)[twin])
        named = there.any() and twin not in bones
        found |= dict.fromkeys(bones, bones[int(np.argmax(lengths * there))] if named else twin)
    return found


def find_parents(rig: Mechanism, followed: Mapping[int, Twin]) -> dict[int, int]:
    """Map each joint to its parent, given the twin of each joint. The result may have loops.

    It also has the root, and any other bone that is all that holds some joints together.
    """
    whole, owners = rig.skeleton, _owners(rig, followed)
    twins = {joint: twin.bone for joint, twin in followed.items()}
    far = FAR * float(np.ptp(whole.heads[list(twins)], axis=0).max())

    def gap(joint: int, above: int) -> float:
        return min(float(rig.distances(whole.heads[joint], b)) for b in (above, twins[above]))

    parents, loose = {}, {}
    for joint, twin in twins.items():
        others = {bone for bone, owner in owners.items() if owner != joint}
        held = list(_line(twin, lambda bone: _holder(rig, bone), others))
        lines = (held, *(list(_line(start, rig.carrier, others)) for start in (twin, joint)))
        met = [owners[line[-1]] for line in lines if line and line[-1] in others]
        parent = min(met, key=lambda above: gap(joint, above), default=-1)
        if parent < 0 or gap(joint, parent) > far:
            if (touched := _touched(rig, twins, joint)) >= 0:
                parent = touched
            else:
                loose[joint] = [bone for bone in held if bone not in owners]
        parents[joint] = parent

    forks = _forks(loose)
    for joint, line in loose.items():
        kept = [bone for bone in line if bone in forks]
        at_top = parents[joint] < 0 and line and line[-1] not in forks
        if at_top and vec.norm(whole.heads[line[-1]] - whole.heads[joint]) > far:
            kept.append(line[-1])
        parents |= dict(zip((joint, *kept), (*kept, parents[joint]), strict=True))
    return parents


def _owners(rig: Mechanism, twins: Mapping[int, Twin]) -> dict[int, int]:
    """Map the bones that move as a joint does to that joint."""
    heads, found = rig.skeleton.heads, dict[int, int]()
    for joint, twin in twins.items():
        for bone in rig.copy_trail(twin.copier):
            rival = found.setdefault(bone, joint)
            found[bone] = min(rival, joint, key=lambda b: float(vec.norm(heads[b] - heads[bone])))
    return found | {twin.bone: joint for joint, twin in twins.items()} | {b: b for b in twins}


def _holder(rig: Mechanism, bone: int) -> int:
    """Return the bone that says where a bone's head is."""
    copies = [
        c.target for c in rig.of(bone) if c.kind in COPIES_LOCATION and c.full and not c.local
    ]
    return copies[-1] if copies and bone not in rig.skeleton.connected else rig.carrier(bone)


def _line(bone: int, step: Callable[[int], int], ends: set[int]) -> Iterator[int]:
    """Yield the bones that `step` leads to from a bone, up to and with the first of `ends`."""
    seen = {bone, -1}
    while (bone := step(bone)) not in seen:
        yield bone
        seen.add(bone)
        if bone in ends:
            return


def _touched(rig: Mechanism, twins: Mapping[int, int], joint: int) -> int:
    """Return the longest joint that ends where this one starts, or -1."""
    whole, joints = rig.skeleton, [each for each in twins if each != joint]
    lengths = vec.norm(whole.tails[joints] - whole.heads[joints])
    ends = whole.tails[[joints, [twins[each] for each in joints]]]
    touching = vec.norm(ends - whole.heads[joint]).min(axis=0) < SAME_PLACE * lengths
    return joints[int(np.argmax(lengths * touching))] if touching.any() else -1


def _forks(lines: Mapping[int, list[int]]) -> set[int]:
    """Return the bones at which these lines of carriers meet."""
    came_from: dict[int, set[int]] = {}
    for joint, line in lines.items():
        for below, bone in zip((joint, *line), line, strict=False):
            came_from.setdefault(bone, set()).add(below)
    return {bone for bone, below in came_from.items() if len(below) > 1}
