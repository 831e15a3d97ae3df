"""What a step asks of the solver: where a point of a bone should be on each frame."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from ..anim.clip import Clip, mix, mix_rotations
from ..math import quat
from ..math.vec import UP, Array


class Match(Enum):
    """How much of a goal's position must be met."""

    POINT = auto()
    HEIGHT = auto()  # the point is free to be anywhere at that height
    ABOVE = auto()  # or anywhere higher


@dataclass(frozen=True, eq=False)
class Support:
    """Marks a goal that carries the body, so that the pelvis is placed to suit it."""

    load: Array  # (F,) 1 while it bears weight, easing to 0 in the air
    pelvis_drop: Array  # (F,) the furthest that the pelvis may give way for it, in world units


@dataclass(frozen=True, eq=False)
class Goal:
    """A position for a point of a bone, a rotation for the bone, or both.

    Feet, toes, paws, palms and pins are all goals. Where several are on one bone, each overrides
    those before it by its weight.
    """

    bone: int
    weight: Array  # (F,) from 0 to 1
    position: Array | None = None  # (F, 3) in the world, unless `relative_to` is given
    rotation: Array | None = None  # (F, 4) from rest, in the world
    # The point, in the rest pose's axes. It counts from the wrist or ankle on a limb's last bone.
    # On the hips there is none, and the point is midway between the hip joints.
    offset: Array = field(default_factory=lambda: np.zeros(3))
    # A bone that carries the position, which is then from its head and in the rest pose's axes.
    relative_to: int | None = None
    match: Match = Match.POINT
    max_turn: float | None = None  # radians that the limbs' segments may turn for it, as a mean
    support: Support | None = None
    reach: bool = False  # on a hand: the spine and the pelvis help an arm that is too short

    def attached_to(self, bone: int, clip: Clip) -> "Goal":
        """Return the same goal, with its world position now carried by `bone` of `clip`."""
        assert self.position is not None
        local = quat.unrotate(clip.rotations[:, bone], self.position - clip.positions[:, bone])
        return replace(self, position=local, relative_to=bone)

    def target(self, clip: Clip) -> Array:
        """Return the goal's position in the world, (F, 3), with any carrying bone as in `clip`."""
        assert self.position is not None
        if (bone := self.relative_to) is None:
            return self.position
        at: Array = clip.positions[:, bone] + quat.rotate(clip.rotations[:, bone], self.position)
        return at

    def pull(self, point: Array, clip: Clip) -> Array:
        """Return the weighted move, (F, 3), that the goal asks of a world `point` on `clip`."""
        move: Array = (self.target(clip) - point) * self.weight[:, None]
        if self.match is Match.POINT:
            return move
        rise = np.maximum(move[:, 2], 0.0) if self.match is Match.ABOVE else move[:, 2]
        return np.outer(rise, UP)

    def blend_rotation(self, rotation: Array) -> Array:
        """Return a bone's `rotation`, (F, 4), blended by the weight to any of the goal's."""
        if self.rotation is None:
            return rotation
        if (self.weight == 1).all():
            return self.rotation
        return quat.slerp(rotation, self.rotation, self.weight)

    def carried(self, rotation: Array, pivot: Array, to: Array) -> "Goal":
        """Rotate the goal about `pivot` and take that point `to` a new place, with its motion."""
        goal = self
        if self.position is not None and self.relative_to is None:
            goal = replace(goal, position=to + quat.rotate(rotation, self.position - pivot))
        if self.rotation is not None:
            goal = replace(goal, rotation=quat.mul(rotation, self.rotation))
        return goal

    def mixed(self, frames: Array, weights: Array) -> "Goal":
        """Retime the goal as `Clip.mixed` does a clip."""

        def share(values: Array, most: float) -> Array:
            return np.clip(mix(values, frames, weights), 0.0, most)  # a spline can overshoot

        position, rotation, support = self.position, self.rotation, self.support
        return replace(
            self,
            weight=share(self.weight, 1.0),
            position=None if position is None else mix(position, frames, weights),
            rotation=None if rotation is None else mix_rotations(rotation, frames, weights),
            support=support
            and Support(share(support.load, 1.0), share(support.pelvis_drop, np.inf)),
        )


def rotation_with(goals: Iterable[Goal], bone: int, clip: Clip) -> Array:
    """Return the rotation, (F, 4), that a bone of `clip` has once these goals are met."""
    rotation = clip.rotations[:, bone]
    for goal in (goal for goal in goals if goal.bone == bone):
        rotation = goal.blend_rotation(rotation)
    return rotation
