"""Several limbs side by side in one array, so that left and right are solved together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.model import Limb
from ..rig.reference import limb_axes
from .motion import Motion
from .two_bone import TwoBoneIK


@dataclass(frozen=True, eq=False)
class LimbPoses:
    """The poses of L limbs on F frames, in the world."""

    roots: Array  # (F, L, 3) the hip or shoulder joints
    upper: Array  # (F, L, 3) from there to the knee or elbow
    lower: Array  # (F, L, 3) and on to the ankle or wrist
    upper_rotations: Array  # (F, L, 4) from rest
    lower_rotations: Array
    hinges: Array  # (L, 3) the axis that each bends about, at rest

    @classmethod
    def of(cls, motion: Motion, limbs: Sequence[Limb]) -> "LimbPoses":
        """Read these limbs from the motion's clip."""
        clip = motion.clip
        uppers, lowers = [limb.upper for limb in limbs], [limb.lower for limb in limbs]
        roots, middles = clip.positions[:, uppers], clip.positions[:, lowers]
        ends = by_limb([limb.joints(clip)[2] for limb in limbs])
        axes = np.array([limb_axes(limb)[1] for limb in limbs])
        rotations = clip.rotations[:, uppers], clip.rotations[:, lowers]
        hinges = quat.unrotate(motion.reference[uppers], axes)
        return cls(roots, middles - roots, ends - middles, *rotations, hinges)

    @property
    def reach(self) -> Array:
        """From each root to the end of its limb, (F, L, 3)."""
        reach: Array = self.upper + self.lower
        return reach

    @cached_property
    def ik(self) -> TwoBoneIK:
        return TwoBoneIK(self.upper, self.lower, quat.rotate(self.upper_rotations, self.hinges))

    def rotated(self, upper: Array, lower: Array) -> "LimbPoses":
        """Apply a further world rotation, (F, L, 4), to each segment."""
        return replace(
            self,
            upper=quat.rotate(upper, self.upper),
            lower=quat.rotate(lower, self.lower),
            upper_rotations=quat.mul(upper, self.upper_rotations),
            lower_rotations=quat.mul(lower, self.lower_rotations),
        )

    def by_bone(self, limbs: Sequence[Limb]) -> dict[int, Array]:
        """Return the rotations, (F, 4) by bone, of both segments of the `limbs` that these are."""
        found = {limb.upper: self.upper_rotations[:, n] for n, limb in enumerate(limbs)}
        return found | {limb.lower: self.lower_rotations[:, n] for n, limb in enumerate(limbs)}


def by_limb(values: Sequence[Array]) -> Array:
    """Stack an (F, ...) array for each limb as one of (F, L, ...)."""
    stacked = vec.empty(len(values[0]), len(values), *values[0].shape[1:])
    for index, each in enumerate(values):
        stacked[:, index] = each
    return stacked
