"""A stretch of a take that is made to repeat, by inertialising its end into its start."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..math import quat, vec
from ..math.inertialise import Seam
from ..math.vec import Array

LAP = 0.3  # leg lengths: what ends a cycle further than this from its start travels with the body


@dataclass(frozen=True)
class Cycle:
    """Frames `first` to `last` of a take, counted from 0. The take has a frame beyond each."""

    first: int
    last: int
    blend: int  # frames on each side of the seam over which the gap is closed; at most half of all

    @property
    def period(self) -> int:
        return self.last - self.first

    def closed(self, signal: Array) -> Array:
        """Cut a signal of the take to (period + 1, ...), and make it end as it starts."""
        seam, values = self._seam, signal[self._around_seam]
        seam.smooth(values, signal, seam.frame - self.blend, seam.frame + self.blend)
        return np.asfortranarray(values[self._from_start])

    def closed_rotations(self, rotations: Array) -> Array:
        """Do as `closed` does for (F, ..., 4) rotations."""
        seam, values = self._seam, rotations[self._around_seam]
        seam.smooth_rotations(values, rotations, seam.frame - self.blend, seam.frame + self.blend)
        return np.asfortranarray(values[self._from_start])

    def closing(self, sample: Callable[[Array], Array], times: Array, travel: float) -> Array:
        """Return what to add to a signal at these times of the take, (N,), so that it loops.

        `sample` gives the signal, (N, ..., D), at any times. A vector of it that ends further than
        `travel` from its start is travelling, so only its speed is matched.
        """
        near_ends = np.array([self.last, self.first]).repeat(3) + np.tile([-1.0, 0.0, 1.0], 2)
        gap, speed = Seam(0, 1, 4, (2.0, 2.0)).jump(sample(near_ends))
        gap = gap * (vec.norm(gap) < travel)[..., None]
        _, by_gap, by_speed = Seam(0, 0, 0, (2.0, 2.0)).weights(-self.blend, self.blend)
        # The seam's own frame stands for both ends, a whole gap apart.
        gaps, speeds = np.zeros((2, self.period + 1))
        gaps[: self.blend], speeds[: self.blend] = by_gap[self.blend :], by_speed[self.blend :]
        gaps[-self.blend - 1 : -1], speeds[-self.blend - 1 : -1] = (
            by_gap[: self.blend],
            by_speed[: self.blend],
        )
        gaps[-1], speeds[-1] = gaps[0] + 1, speeds[0]
        frames = np.arange(self.first, self.last + 1)
        by_gap, by_speed = (np.interp(times, frames, each) for each in (gaps, speeds))
        offsets: Array = np.multiply.outer(by_gap, gap) + np.multiply.outer(by_speed, speed)
        return offsets

    def closing_turns(self, sample: Callable[[Array], Array], times: Array) -> Array:
        """Return the rotations, (N, 4), to apply to sampled (N, 4) rotations so that they loop."""
        start = quat.inverse(sample(np.array([float(self.first)])))

        def from_start(times: Array) -> Array:
            return quat.to_rotvec(quat.mul(sample(times), start))

        return quat.from_rotvec(self.closing(from_start, times, np.inf))

    @property
    def _seam(self) -> Seam:
        """The seam, in the middle of the frames `_around_seam`."""
        return Seam(self.period // 2, self.last, self.first, (2.0, 2.0))

    @property
    def _around_seam(self) -> Array:
        return self.first + (np.arange(self.period) - self.period // 2) % self.period

    @property
    def _from_start(self) -> Array:
        return (np.arange(self.period + 1) + self.period // 2) % self.period
