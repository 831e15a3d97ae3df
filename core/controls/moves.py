"""Rigid motions. A bone's move takes any point that is fixed to it from rest to where it is."""

from dataclasses import dataclass

import numpy as np

from ..anim.channels import ObjectMotion
from ..anim.clip import Clip
from ..math import quat
from ..math.vec import Array


@dataclass(frozen=True, eq=False)
class Move:
    """A turn about the world's origin, then a shift: one, or one for each frame."""

    turn: Array
    shift: Array

    @classmethod
    def taking(cls, point: Array, to: Array, turn: Array) -> "Move":
        return cls(turn, to - quat.rotate(turn, point))

    def __call__(self, point: Array) -> Array:
        return quat.rotate(self.turn, point) + self.shift

    def __matmul__(self, first: "Move") -> "Move":
        if STILL in (self, first):
            return first if self is STILL else self
        return Move(quat.mul(self.turn, first.turn), self(first.shift))

    def inverse(self) -> "Move":
        if self is STILL:
            return self
        return Move(quat.inverse(self.turn), -quat.unrotate(self.turn, self.shift))


STILL = Move(quat.IDENTITY, np.zeros(3))


def moves_of(clip: Clip) -> list[Move]:
    """By bone."""
    translations = clip.positions - quat.rotate(clip.rotations, clip.skeleton.heads)
    return [
        Move(clip.rotations[:, bone], translations[:, bone]) for bone in range(len(clip.skeleton))
    ]


def object_move(object_motion: ObjectMotion | None, origin: Array) -> Move:
    return (
        STILL
        if object_motion is None
        else Move.taking(origin, object_motion.position, object_motion.rotation)
    )
