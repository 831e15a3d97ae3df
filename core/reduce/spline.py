"""Fit smooth cubic curves through some frames of sampled channels."""

from dataclasses import dataclass

import numpy as np

from ..math.time_filter import solve_tridiagonal
from ..math.vec import Array

# In square frames. It draws a slope toward that of the samples beside its key, so that a segment
# with few samples in it does not swing wide between them.
SLOPE_PULL = 0.03


@dataclass(frozen=True, eq=False)
class Spline:
    """Cubic Hermite curves for C channels, which have their K keys at the same times."""

    times: Array  # (K,) in frames
    values: Array  # (K, C)
    slopes: Array  # (K, C) for each frame

    def channels(self, columns: Array) -> "Spline":
        """Keep only the channels of a mask."""
        return Spline(self.times, self.values[:, columns], self.slopes[:, columns])

    def handles(self) -> tuple[Array, Array, Array]:
        """Return the left handles, keys and right handles of the same curves as Bezier curves.

        Each is (C, K, 2), of times and values.
        """
        reach = np.pad(np.diff(self.times), 1, "edge") / 3 if len(self.times) > 1 else np.ones(2)
        keys = np.stack(np.broadcast_arrays(self.times, self.values.T), axis=-1)
        along = np.stack(np.broadcast_arrays(1.0, self.slopes.T), axis=-1)
        return keys - along * reach[:-1, None], keys, keys + along * reach[1:, None]


class SplineFitter:
    """Fits splines to (F, C) `values` at (F,) `times`, for any choice of keys.

    Keys keep their values. Their slopes are found by least squares, except where `pinned`, (F, C),
    is not NaN and so gives the slope. The fit is linear in the values, so channels that cancel each
    other, as those of a planted leg do, still cancel when they have the same keys.
    """

    def __init__(self, times: Array, values: Array, pinned: Array) -> None:
        self._times, self._values = times, values
        self._free = np.isnan(pinned)
        self._usual = np.where(self._free, np.gradient(values, times, axis=0), pinned)

    def fit(self, keyed: Array) -> tuple[Spline, Array]:
        """Return the spline with keys on the frames of a mask, and its (F, C) samples.

        The mask must include the first and the last frame.
        """
        at, segment = np.flatnonzero(keyed), np.cumsum(keyed) - 1
        times, values = self._times[at], self._values[at]
        following = np.minimum(segment + 1, len(at) - 1)
        length = np.append(np.diff(times), 1.0)[segment, None]
        u = (self._times - times[segment])[:, None] / length
        leaving, arriving = length * u * (1 - u) ** 2, length * u**2 * (u - 1)
        level = values[segment] + (values[following] - values[segment]) * (u**2 * (3 - 2 * u))

        def by_key(first: Array, second: Array) -> Array:
            return np.add.reduceat(first * second, at)

        def from_before(sums: Array) -> Array:
            return np.roll(sums, 1, axis=0)  # the last key's sums are zero

        left, usual, free = self._values - level, self._usual[at], self._free[at]
        coupling = by_key(leaving, arriving)
        diagonal = by_key(leaving, leaving) + from_before(by_key(arriving, arriving)) + SLOPE_PULL
        wanted = by_key(leaving, left) + from_before(by_key(arriving, left)) + SLOPE_PULL * usual
        slopes = solve_tridiagonal(
            free * from_before(coupling),
            np.where(free, diagonal, 1.0),
            free * coupling,
            np.where(free, wanted, usual),
        )
        samples = level + leaving * slopes[segment] + arriving * slopes[following]
        return Spline(times, values, slopes), samples
