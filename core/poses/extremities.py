"""Find the bones that a selected hand, foot or head stands for: its fingers, toes or face."""

from collections.abc import Collection

import numpy as np

from ..anim.skeleton import Skeleton
from ..math import vec
from ..rig import names

PARTS = ("hand", "foot", "head")
# Lengths are shares of the rig's greatest extent.
SAME_JOINT = 0.005  # a control that starts this near a joint is that joint's
MOST_REACH = 0.15  # of all that hangs from a joint, for it to count as a hand with no such name
FEWEST_DIGITS = 3  # for the same
LEAST_SHARE = 0.75  # of a pose's bones; a face pose may have a few that hang from elsewhere


class Extremities:
    """The hands, feet and head of a skeleton, whose parents may be those that constraints give."""

    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton = skeleton
        self._size = float(np.ptp(np.vstack([skeleton.heads, skeleton.tails]), axis=0).max())
        self._names = list(map(names.parse, skeleton.names))

    def carried_by(self, name: str) -> set[str]:
        """Name the bones of the extremity that this bone controls, or none if it controls none."""
        skeleton, bone = self._skeleton, self._skeleton.index(name)
        own = self._names[bone]
        near = vec.norm(skeleton.heads - skeleton.heads[bone]) < SAME_JOINT * self._size
        if own.part in PARTS:
            alike = [(each.part, each.side) == (own.part, own.side) for each in self._names]
            joints = np.flatnonzero(near | alike).tolist()
        elif own.part is None:
            joints = list(filter(self._has_digits, np.flatnonzero(near).tolist()))
            joints = [] if set(joints) & set(skeleton.above(bone)) else joints
        else:
            return set()
        found: set[int] = set()
        for joint in joints:
            if joint not in found:
                found |= {joint, *skeleton.below(joint)}
        return {skeleton.names[each] for each in found}

    def _has_digits(self, bone: int) -> bool:
        skeleton = self._skeleton
        if len(skeleton.children[bone]) < FEWEST_DIGITS:
            return False
        reach = vec.norm(skeleton.heads[skeleton.below(bone)] - skeleton.heads[bone]).max()
        return bool(reach < MOST_REACH * self._size)


def offered(posed: Collection[str], carried: set[str], across: set[str]) -> set[str]:
    """Return the `posed` bones that go on a selected extremity, or none if the pose is not for it.

    `carried` are the extremity's bones, and `across` those of its partner on the other side.
    """
    wanted = set(posed) - (across - carried)
    return wanted if len(wanted & carried) >= LEAST_SHARE * len(wanted) else set()
