"""A stretch of a take that is made to repeat, by inertialising its end into its start."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np

from ..math import quat, vec
from ..math.inertialise import Seam
from ..math.vec import Array

LAP = 0.3  # leg lengths: what ends a cycle further than this from its start travels with the body


@dataclass(frozen=True)
class Cycle:
    """Frames `first` to `last` of a take, counted from 0."""

    first: int
    last: int
    count: int  # frames in the take
    blend: int  # frames on each side of the seam over which the gap is closed; at most half of all
    matches_speed: bool = True  # a take that loops already has only its pose matched

    @property
    def period(self) -> int:
        return self.last - self.first

    def closed(self, signal: Array) -> Array:
        """Cut a signal of the take to (period + 1, ...), and make it end as it starts."""
        seam, values = self._seam, signal[self._around_seam]
        seam.smooth(
            values, signal[self._near_ends], seam.frame - self.blend, seam.frame + self.blend
        )
        return np.asfortranarray(values[self._from_start])

    def closed_rotations(self, rotations: Array) -> Array:
        """Do as `closed` does for (F, ..., 4) rotations."""
        seam, values = self._seam, rotations[self._around_seam]
        ends = rotations[self._near_ends]
        seam.smooth_rotations(values, ends, seam.frame - self.blend, seam.frame + self.blend)
        return np.asfortranarray(values[self._from_start])

    def closing(self, sample: Callable[[Array], Array], times: Array, travel: float) -> Array:
        """Return what to add to a signal at these times of the take, (N,), so that it loops.

        `sample` gives the signal, (N, ..., D), at any times. A vector of it that ends further than
        `travel` from its start is travelling, so only its speed is matched.
        """
        seam = self._seam
        gap, speed = seam.jump(sample(self._near_ends.astype(float)))
        gap = gap * (vec.norm(gap) < travel)[..., None]
        _, by_gap, by_speed = seam.weights(seam.frame - self.blend, seam.frame + self.blend)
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
        """The seam, in the middle of the frames `_around_seam`, for signals on `_near_ends`."""
        spacing = np.ptp(self._near_ends.reshape(2, 3), axis=1) if self.matches_speed else [inf] * 2
        return Seam(self.period // 2, 1, 4, (float(spacing[0]), float(spacing[1])))

    @property
    def _near_ends(self) -> Array:
        """The last frame and then the first, each between its neighbours: (6,)."""
        frames = np.add.outer([self.last, self.first], [-1, 0, 1])
        return frames.ravel().clip(0, self.count - 1)

    @property
    def _around_seam(self) -> Array:
        return self.first + (np.arange(self.period) - self.period // 2) % self.period

    @property
    def _from_start(self) -> Array:
        return (np.arange(self.period + 1) + self.period // 2) % self.period
