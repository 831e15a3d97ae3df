"""Rigid transforms. A bone's takes any point that is fixed to it from rest to where it is now."""

from dataclasses import dataclass

import numpy as np

from ..anim.channels import ObjectMotion
from ..anim.clip import Clip
from ..math import quat
from ..math.vec import Array


@dataclass(frozen=True, eq=False)
class RigidTransform:
    """A rotation about the world's origin and then a translation, constant or for each frame."""

    rotation: Array  # (4,) or (frames, 4)
    translation: Array  # (3,) or (frames, 3)

    @classmethod
    def mapping(cls, point: Array, to: Array, rotation: Array) -> "RigidTransform":
        """Make the transform that has this rotation and takes `point` to `to`."""
        return cls(rotation, to - quat.rotate(rotation, point))

    def __call__(self, point: Array) -> Array:
        return quat.rotate(self.rotation, point) + self.translation

    def __matmul__(self, first: "RigidTransform") -> "RigidTransform":
        if IDENTITY in (self, first):
            return first if self is IDENTITY else self
        return RigidTransform(quat.mul(self.rotation, first.rotation), self(first.translation))

    def inverse(self) -> "RigidTransform":
        if self is IDENTITY:
            return self
        return RigidTransform(
            quat.inverse(self.rotation), -quat.unrotate(self.rotation, self.translation)
        )


IDENTITY = RigidTransform(quat.IDENTITY, np.zeros(3))


def bone_transforms(clip: Clip) -> list[RigidTransform]:
    """Return each bone's world transform from rest, over all frames."""
    translations = clip.positions - quat.rotate(clip.rotations, clip.skeleton.heads)
    return [
        RigidTransform(clip.rotations[:, bone], translations[:, bone])
        for bone in range(len(clip.skeleton))
    ]


def object_transform(object_motion: ObjectMotion | None, origin: Array) -> RigidTransform:
    """Return the world transform of an armature object that is at `origin` at rest."""
    return (
        IDENTITY
        if object_motion is None
        else RigidTransform.mapping(origin, object_motion.position, object_motion.rotation)
    )
