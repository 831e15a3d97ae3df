"""Find each deform bone's twin: the bone that lies along it, and that it is made to follow.

A generated rig poses a skeleton of such bones, and hangs the deform bones from it by helpers,
tweaks and constraints. The twins have the joints and the hierarchy of the body.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ..math import vec
from .mechanism import COPIES_ROTATION, Kind, Mechanism

SAME_PLACE = 0.1  # share of a bone's length; generators nudge joints a little, to bend them for IK
ALONG = np.radians(20)  # a bone that points further from another is not its twin
SEARCHED = 40  # bones behind the target of an aim; a twin is a few steps from it


class Twin(NamedTuple):
    """What a deform bone follows. Both are the deform bone itself if it follows nothing."""

    bone: int
    copier: int  # the nearest bone to the deform bone that has the twin's rotation by copies alone


def find_twins(rig: Mechanism, deform: Collection[int]) -> dict[int, Twin]:
    """Map each of the `deform` bones to its twin."""
    search = _Search(rig, deform)
    return {bone: search.twin(bone) for bone in sorted(deform)}


class _Search:
    def __init__(self, rig: Mechanism, deform: Collection[int]) -> None:
        self.rig, self.deform, whole = rig, deform, rig.skeleton
        self.heads, self.tails = whole.heads, whole.tails
        self.lengths = vec.norm(whole.tails - whole.heads)
        self.directions = vec.unit(whole.tails - whole.heads)
        # How many deform bones each bone has a part in.
        self.moves = Counter(each for bone in deform for each in rig.behind([bone]))

    def twin(self, bone: int) -> Twin:
        rig = self.rig
        if bone in rig.shaped or bone in rig.ik_of or bone in rig.switched:
            return Twin(bone, bone)
        nearby = [*self._behind_aim(bone)]
        if rig.copied(bone) < 0:
            nearby.append(rig.carrier(bone))
        if not rig.of(bone):
            nearby += self._behind_aim(rig.carrier(bone))  # the end of a chain that stretches
        spanning = (b for b in nearby if b >= 0 and b not in self.deform and self._spans(b, bone))
        return self._leading(next(spanning, bone))

    def _behind_aim(self, bone: int) -> Iterator[int]:
        """Yield the bones that hold what a bone points at, nearest first."""
        rig = self.rig
        found = [each.target for each in rig.of(bone) if each.kind is Kind.AIM and each.full]
        for holder in found:
            yield holder
            if holder not in self.deform and len(found) < SEARCHED:
                held = (c.target for c in rig.of(holder) if not c.local and c.kind is not Kind.AIM)
                onward = dict.fromkeys((rig.carrier(holder), *held))
                found += [each for each in onward if each >= 0 and each not in found]

    def _leading(self, start: int) -> Twin:
        """Go back through the bones that pivot where `start` does, to the one that leads them.

        A constraint always leads on. A parent does so only if it has more of the body to move, so
        that a tweak is passed and a hinge above a control is not.
        """
        rig, bone, seen = self.rig, start, {start}
        found, copier = Twin(start, start), start
        while bone not in rig.ik_of and bone not in rig.switched:
            copied = rig.copied(bone)
            onward = copied if copied >= 0 else rig.carrier(bone)
            if onward < 0 or onward in seen or not self._pivots_with(onward, start):
                break
            constrained = copied >= 0 or onward != rig.skeleton.parents[bone]
            if bone in self.deform and onward in self.deform and not constrained:
                break
            leads = (
                self.moves[onward] > self.moves[found.bone]
                or onward in rig.ik_of
                or any(c.kind in COPIES_ROTATION and not c.local for c in rig.of(onward))
            )
            own = self._along(onward, start) and (leads or onward in self.deform)
            copier = copier if copied >= 0 else onward
            if own or (constrained and onward not in self.deform):
                found = Twin(onward, copier)
            seen.add(bone := onward)
        return found

    def _pivots_with(self, other: int, bone: int) -> bool:
        gap = vec.norm(self.heads[other] - self.heads[bone])
        return bool(gap <= SAME_PLACE * self.lengths[bone])

    def _along(self, other: int, bone: int) -> bool:
        return bool(self.directions[other] @ self.directions[bone] > np.cos(ALONG))

    def _spans(self, other: int, bone: int) -> bool:
        """Tell whether both ends of `bone` lie on `other`, which may run the other way."""
        if abs(self.directions[other] @ self.directions[bone]) < np.cos(ALONG):
            return False
        ends = np.array([self.heads[bone], self.tails[bone]])
        gaps = self.rig.distances(ends, other)
        return bool(gaps.max() <= SAME_PLACE * self.lengths[bone])
