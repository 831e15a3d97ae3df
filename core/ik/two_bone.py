"""Two-bone IK for an arm or a leg."""

import numpy as np

from ..math import quat, vec
from ..math.vec import Array


class TwoBoneIK:
    """Two posed segments, (F, 3) each, and the unit axis that they bend about."""

    def __init__(self, upper: Array, lower: Array, axis: Array) -> None:
        self.upper, self.lower, self.axis = upper, lower, axis
        along = vec.dot(upper, axis) * vec.dot(lower, axis)
        cosine, sine = vec.dot(upper, lower) - along, vec.dot(axis, vec.cross(upper, lower))
        # The span squared is _mean + _swing * cos(angle), even for segments askew to the axis.
        self._mean = vec.dot(upper, upper) + vec.dot(lower, lower) + 2 * along
        self._swing = np.maximum(2 * np.hypot(cosine, sine), vec.TINY)
        self.angle: Array = np.arctan2(sine, cosine)  # below zero when overstretched
        self.span = vec.norm(upper + lower)
        self.longest = np.sqrt(self._mean + self._swing)

    def span_at(self, bend: Array) -> Array:
        return np.sqrt(np.maximum(self._mean + self._swing * np.cos(self.angle + bend), 0.0))

    def bend_for(self, distance: Array, softness: float) -> Array:
        """How much further to bend to span `distance`. The joint never goes further backwards.

        The last `softness` of the full length is eased into, as a knee would snap straight there.
        The easing starts no sooner than the posed span, so a straight leg keeps its reach.
        """
        zone = np.minimum(softness * self.longest, self.longest - self.span)
        distance = vec.eased_below(distance, self.longest, zone)
        angle = np.arccos(np.clip((distance**2 - self._mean) / self._swing, -1.0, 1.0))
        more = angle - np.abs(self.angle)
        # An overstretched joint comes forward gradually: the exact answer would flip it.
        forward = np.abs(more) - 2 * self.angle * vec.smoothstep(more, 0.0, 0.6)
        return np.where(self.angle < 0, forward, more)

    def aim(self, bend: Array, goal: Array) -> tuple[Array, Array]:
        """World rotations for both segments that bend the joint and point the limb along `goal`."""
        bending = quat.from_axis_angle(self.axis, bend)
        swing = quat.between(self.upper + quat.rotate(bending, self.lower), goal)
        return swing, quat.mul(swing, bending)
