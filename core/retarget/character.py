"""Analyse the character: its body, reference pose, soles and floor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..anim.skeleton import Skeleton
from ..math.vec import Array
from ..rig.body.model import Body
from ..rig.reference import (
    Reference,
    creature_reference,
    find_reference,
    matching_pose,
    stands_at_rest,
)
from ..rig.sole import Sole, find_soles, standing_height
from ..settings import RetargetSettings

NEAR_FLOOR = 0.1  # leg lengths: soles this near z = 0 or the origin are meant to stand on it


@dataclass(frozen=True, eq=False)
class Character:
    """The target of a retarget."""

    rig: Skeleton  # with the armature's own hierarchy
    body: Body
    settings: RetargetSettings

    @cached_property
    def completed_rig(self) -> Skeleton:
        """The rig with the body's stand-in bones, so that the two have the same indices."""
        return self.rig.with_stand_ins_of(self.body.skeleton)

    @cached_property
    def reference(self) -> Reference:
        body = self.body
        return find_reference(body) if body.arms else creature_reference(body, body.rest)

    @cached_property
    def shares_pose(self) -> bool:
        """Whether it matches its source in the T-pose of reference.py, and not as it is at rest."""
        return self.settings.reference == "AUTO" and bool(self.body.arms)

    @cached_property
    def matching(self) -> Array:
        """Each bone's rotation from rest to the pose in which it matches its source: (B, 4)."""
        body = self.body
        return (self.reference if self.shares_pose else matching_pose(body, body.rest)).rotations

    @cached_property
    def soles(self) -> list[Sole]:
        return find_soles(self.body, self.reference.rotations)

    @cached_property
    def _standing(self) -> float | None:
        return standing_height(self.body, self.soles) if stands_at_rest(self.body) else None

    def floor(self, lift: Array) -> Array:
        """Return the height of the floor under the character, were it raised by `lift`: (N,).

        That is its origin or z = 0 if its soles are near one of them, and otherwise its soles.
        """
        if self.settings.use_floor:
            return np.full_like(lift, self.settings.floor)
        origin, skinned = self.rig.origin[2] + lift, self.rig.skin is not None
        if self._standing is None:
            return np.where(skinned, origin, 0.0)
        standing, near = self._standing + lift, NEAR_FLOOR * self.body.leg_length()
        # Feet below both are those of a skeleton with its hips at the origin.
        floor = np.where(standing > 0, standing, np.minimum(origin, 0.0))
        for height in (0.0, origin):  # a bare foot's sole is only a guess, so it stands on that
            floor = np.where(abs(standing - height) < near, height if skinned else standing, floor)
        return floor
