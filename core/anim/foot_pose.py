"""A foot on its own, apart from the leg that carries it."""

from dataclasses import dataclass, replace

from ..math import quat
from ..math.vec import Array


@dataclass(frozen=True, eq=False)
class FootPose:
    """A foot on each frame, in the world. Rotations are from lying flat and pointing forward."""

    ankle: Array  # (F, 3)
    foot: Array  # (F, 4)
    toe: Array  # (F, 4)

    def point(self, offset: Array) -> Array:
        """Return the path, (F, 3), of the point that is `offset` from the flat foot's ankle."""
        path: Array = self.ankle + quat.rotate(self.foot, offset)
        return path

    def moved(self, offset: Array) -> "FootPose":
        """Translate the foot by `offset`, (F, 3)."""
        return replace(self, ankle=self.ankle + offset)

    def rotated(self, rotation: Array, pivot: Array) -> "FootPose":
        """Rotate the whole foot about `pivot`, (F, 3)."""
        ankle = pivot + quat.rotate(rotation, self.ankle - pivot)
        return FootPose(ankle, quat.mul(rotation, self.foot), quat.mul(rotation, self.toe))

    def blended(self, other: "FootPose", weight: Array) -> "FootPose":
        """Go `weight`, (F,) from 0 to 1, of the way to `other`."""
        if (weight == 1).all():
            return other
        return FootPose(
            self.ankle + weight[:, None] * (other.ankle - self.ankle),
            quat.slerp(self.foot, other.foot, weight),
            quat.slerp(self.toe, other.toe, weight),
        )
