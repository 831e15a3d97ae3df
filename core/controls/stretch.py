"""Make up for the length that a stretchy IK chain loses as it bends."""

from dataclasses import dataclass

import numpy as np

from ..math import vec
from ..math.vec import Array
from .poles import Leaders

STRETCH = 0.1  # the IK Stretch of Rigify's limbs, and the only one that the curve is fitted to
_STRAIGHTEST = np.cos(np.radians(2))


@dataclass(frozen=True, eq=False)
class Stretchy:
    """Blender's solver goes part of the way to a goal by scaling, so a deep bend costs 4%."""

    upper: int  # these two are bones of the body
    lower: int
    joints: Array  # at rest, with the tip

    def scale(self, leaders: Leaders) -> Array:
        """Of the chain's first bone, for the chain to end up as long as the body has it."""
        root, middle, tip = self.joints
        lengths = vec.norm(np.diff(self.joints, axis=0))
        knee = leaders[self.lower](middle)
        upper, lower = knee - leaders[self.upper](root), leaders[self.lower](tip) - knee
        size = vec.norm(upper) / lengths[0]
        start, end = (
            np.minimum(vec.norm(line) / lengths.sum(), _STRAIGHTEST)
            for line in (tip - root, vec.unit(upper) * lengths[0] + lower)
        )
        # Fitted to the solver on limbs that rest bent by 5° to 30°, most closely near straight.
        lost = 0.0107 * (np.arctanh(start) - np.arctanh(end))
        return size / (1 - lost - 0.0108 * vec.smoothstep(start - end, 0.025, 0.2))
