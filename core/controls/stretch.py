"""Make up for the length that a stretchy IK chain loses as it bends."""

from dataclasses import dataclass

import numpy as np

from ..math import vec
from ..math.vec import Array
from .poles import Leaders

STRETCH = 0.1  # the IK Stretch of Rigify's limbs, and the only one that the curve is fitted to
_STRAIGHTEST = np.cos(np.radians(2))  # share of full reach; keeps arctanh finite

# The share of its length that a chain loses. These are fitted to Blender's solver on limbs that
# rest bent by 5° to 30°, most closely near straight.
LOSS_SLOPE = 0.0107  # for each unit by which the arctanh of its reach falls
DEEP_BEND_LOSS = 0.0108  # added as the reach falls by the shares below
DEEP_BEND_RANGE = (0.025, 0.2)


@dataclass(frozen=True, eq=False)
class StretchyChain:
    """A two-bone IK chain with stretch.

    Blender's solver goes part of the way to its target by scaling, so a deep bend costs 4% of
    length.
    """

    upper: int  # these two are bones of the body
    lower: int
    joints: Array  # (3, 3) world positions at rest, with the tip

    def scale(self, leaders: Leaders) -> Array:
        """Return the first bone's scale, (frames,), that leaves the chain as long as the body's."""
        root, middle, tip = self.joints
        lengths = vec.norm(np.diff(self.joints, axis=0))
        knee = leaders[self.lower](middle)
        upper, lower = knee - leaders[self.upper](root), leaders[self.lower](tip) - knee
        size = vec.norm(upper) / lengths[0]
        start, end = (
            np.minimum(vec.norm(line) / lengths.sum(), _STRAIGHTEST)
            for line in (tip - root, vec.unit(upper) * lengths[0] + lower)
        )
        lost = LOSS_SLOPE * (np.arctanh(start) - np.arctanh(end))
        scale: Array = size / (
            1 - lost - DEEP_BEND_LOSS * vec.smoothstep(start - end, *DEEP_BEND_RANGE)
        )
        return scale
