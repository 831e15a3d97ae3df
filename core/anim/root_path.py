"""The trajectory of a root, which steps carry along with the body."""

from dataclasses import dataclass, replace

from ..math import quat
from ..math.vec import Array
from .clip import mix, mix_rotations


@dataclass(frozen=True, eq=False)
class RootPath:
    """Where a source's root bone or object takes the rig's origin, in the world."""

    rotation: Array  # (F, 4) from rest
    position: Array  # (F, 3)
    left: Array  # (3,) level: the body's left at rest
    ahead: float = 0.0  # the root's yaw, in radians, that counts as straight ahead in this clip
    authored: bool = True  # the body stays with it; otherwise the travel is on the hips
    aligned: bool = False  # the clip was made facing that way, however the hips are turned
    bone: int | None = None  # that has it, in a rig's own action

    def carried(self, rotation: Array, pivot: Array, to: Array) -> "RootPath":
        """Rotate it about `pivot`, and take that point `to` a new place, as a motion is."""
        position = to + quat.rotate(rotation, self.position - pivot)
        return replace(self, rotation=quat.mul(rotation, self.rotation), position=position)

    def mixed(self, frames: Array, weights: Array) -> "RootPath":
        """Retime it as `Clip.mixed` does a clip. Both arguments are (N, K)."""
        rotation = mix_rotations(self.rotation, frames, weights)
        return replace(self, rotation=rotation, position=mix(self.position, frames, weights))

    def turned(self, angle: float) -> "RootPath":
        """Turn it about the world's origin along with its rest, so that a still root stays so."""
        yaw = quat.yaw(angle)
        return replace(
            self,
            rotation=quat.mul(quat.mul(yaw, self.rotation), quat.inverse(yaw)),
            position=quat.rotate(yaw, self.position),
            left=quat.rotate(yaw, self.left),
        )

    def straightened(self) -> "RootPath":
        """Count its rotation from the way that is `ahead`."""
        yaw = quat.yaw(self.ahead)
        rotation = quat.mul(self.rotation, quat.inverse(yaw))
        return replace(self, rotation=rotation, left=quat.rotate(yaw, self.left), ahead=0.0)
