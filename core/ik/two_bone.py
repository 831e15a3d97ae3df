"""Analytic two-bone IK for arms and legs, by the law of cosines."""

import numpy as np

from ..math import quat, vec
from ..math.vec import Array

# Radians of extra bend over which a joint that is bent backwards comes forward. At once, it flips.
UNLOCK_BEND = 0.6


class TwoBoneIK:
    """A posed limb, ready to be bent about its hinge and aimed.

    `upper` and `lower` are its segments and `axis` the unit axis of its hinge, all (..., 3) in the
    world. Angles are radians, and like lengths they are (...).
    """

    def __init__(self, upper: Array, lower: Array, axis: Array) -> None:
        self.upper, self.lower, self.axis = upper, lower, axis
        along = vec.dot(upper, axis) * vec.dot(lower, axis)
        cosine, sine = vec.dot(upper, lower) - along, vec.dot(axis, vec.cross(upper, lower))
        # The span squared is _mean + _swing * cos(angle), even for segments askew to the axis.
        self._mean: Array = vec.dot(upper, upper) + vec.dot(lower, lower) + 2 * along
        self._swing: Array = np.maximum(2 * np.hypot(cosine, sine), vec.TINY)
        self.angle: Array = np.arctan2(sine, cosine)  # from straight; below zero if bent backwards
        self.span = vec.norm(upper + lower)  # from its root to its end, as posed
        self.longest: Array = np.sqrt(self._mean + self._swing)  # and when straight

    def span_at(self, bend: Array) -> Array:
        """Return the distance from the root to the end, with the joint bent `bend` further."""
        span: Array = np.sqrt(np.maximum(self._mean + self._swing * np.cos(self.angle + bend), 0.0))
        return span

    def bend_for(self, distance: Array, softness: float, unlock: float = UNLOCK_BEND) -> Array:
        """Return how much further to bend to span `distance`. It never bends further backwards.

        The last `softness` of the full length is eased into (soft IK), as a knee would snap
        straight there. It starts no sooner than the posed span, so a straight leg keeps its reach.
        A joint that is bent backwards comes forward over `unlock` radians, too long till then.
        """
        zone = np.minimum(softness * self.longest, self.longest - self.span)
        distance = vec.eased_below(distance, self.longest, zone)
        angle = np.arccos(np.clip((distance**2 - self._mean) / self._swing, -1.0, 1.0))
        more = angle - np.abs(self.angle)
        forward = np.abs(more) - 2 * self.angle * vec.smoothstep(more, 0.0, unlock)
        bend: Array = np.where(self.angle < 0, forward, more)
        return bend

    def aim(self, bend: Array, goal: Array) -> tuple[Array, Array]:
        """Return the world rotation to add to each segment, (..., 4), to bend the limb and aim it.

        `goal` is the direction from its root, (..., 3).
        """
        bending = quat.from_axis_angle(self.axis, bend)
        swing = quat.between(self.upper + quat.rotate(bending, self.lower), goal)
        return swing, quat.mul(swing, bending)
