"""Some poses of a motion with their shape, as the parts of Body Contact see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...anim.clip import Clip
from ...ik.limbs import LimbPoses
from ...ik.linkage import Corrected, Joint, Linkage
from ...ik.motion import Motion
from ...math.vec import Array
from ...skin.posed import BoundShape, PosedShape

# Radians from straight that a correction may leave an elbow or a knee.
STRAIGHTEST, MOST_FOLDED = 0.08, 2.6


@dataclass(frozen=True, eq=False)
class Poses:
    """N poses that are corrected together."""

    motion: Motion  # whose clip has only these poses
    frames: Array  # (N,) which of the whole motion's they are, counted from 0
    bound: BoundShape
    joints: list[Joint]

    @property
    def clip(self) -> Clip:
        return self.motion.clip

    @property
    def size(self) -> float:
        return self.bound.shape.size

    @cached_property
    def linkage(self) -> Linkage:
        return Linkage(self.joints, self.clip, self.motion.reference, self.size)

    @cached_property
    def skin(self) -> PosedShape:
        """The shape with no correction."""
        return self.bound.posed(self.clip)

    @cached_property
    def patch_groups(self) -> Array:
        groups: Array = self.linkage.groups[self.bound.patch_bones]
        return groups

    @cached_property
    def mount_groups(self) -> Array:
        groups: Array = self.linkage.groups[self.bound.mount_bones]
        return groups

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """The least and the most of each number, (N, D), so that no hinge bends backwards."""
        linkage, limbs = self.linkage, list(self.motion.body.limbs.values())
        high = np.full((len(self.frames), len(linkage.owners)), np.inf)
        low, bends = -high, LimbPoses.of(self.motion, limbs).ik.angle
        for limb, bend in zip(limbs, bends.T, strict=True):
            if self.joints[group := linkage.groups[limb.lower]].bone == limb.lower:
                number = np.searchsorted(linkage.owners, group)
                low[:, number] = np.minimum(STRAIGHTEST - bend, 0.0)
                high[:, number] = np.maximum(MOST_FOLDED - bend, 0.0)
        return low, high

    def stand(self, rows: Array, state: Corrected, moving: tuple[str, ...] = ()) -> "Standing":
        """Return how some of the poses stand with a correction."""
        groups = self.patch_groups, self.mount_groups
        skin = self.skin.moved(rows, state.turns, state.shifts, state.moving, *groups)
        return Standing(rows, state, skin, moving)


@dataclass(frozen=True, eq=False)
class Standing:
    """Some of the poses, with the correction so far."""

    rows: Array  # which of the poses
    state: Corrected
    skin: PosedShape
    moving: tuple[str, ...]  # the kinds of joint that may move; none while faults are looked for
