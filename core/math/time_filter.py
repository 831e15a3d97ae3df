"""Filters along time. They look ahead as well as back, and wrap around a looping clip."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .vec import Array

COVER_PASSES = 8  # each covers part of what the last left; with fewer, a narrow peak pokes through
EXTEND_GAIN = 2.5  # a blurred mask is only a half at its edge, so a carried value would jump
LOOP_MARGIN = 3  # cycles, and at least as many seconds, that keep a fit's free ends from the seam


@dataclass(frozen=True)
class TimeFilter:
    """Filters for the signals of one clip. Signals are (F,) or (F, N); durations are seconds."""

    fps: float  # frames in a second of real time; above the playback rate for slow motion
    period: int | None = None  # frames in a cycle, see clip.loop_period
    holds: tuple[int, ...] = ()  # frames from which no time passes until the next

    def diff(self, x: Array) -> Array:
        """Return the change from each frame to the next, with an estimate for the last frame."""
        if len(x) < 2:
            return np.zeros_like(x)
        steps = np.diff(x, axis=0)
        if self.period is None:
            last = steps[-1:]
        elif self.period < len(x):
            last = steps[:1]
        else:
            # The step back to the first frame is known, except along a direction of travel.
            back, likely = x[:1] - x[-1:], (steps[:1] + steps[-1:]) / 2
            last = np.where(np.abs(back - likely) < 2 * np.abs(steps).max(), back, likely)
        return np.concatenate([steps, last])

    def following(self, x: Array) -> Array:
        """Return each frame's successor. Unless the clip loops, the last frame repeats."""
        return self._padded(x, 1)[2:]

    def previous(self, x: Array) -> Array:
        """Return each frame's predecessor. Unless the clip loops, the first frame repeats."""
        return self._padded(x, 1)[:-2]

    def smooth(self, x: Array, sigma: float) -> Array:
        """Blur with a Gaussian whose standard deviation is `sigma`."""
        if self.holds:
            return self._through_holds(TimeFilter.smooth, [x], sigma)
        kernel = _gaussian(max(sigma * self.fps, 1e-3))
        padded = self._padded(x.astype(float), len(kernel) // 2)
        if padded.ndim == 1:
            return np.convolve(padded, kernel, "valid")
        return np.array([np.convolve(column, kernel, "valid") for column in padded.T]).T

    def between_ends(self, x: Array, sigma: float) -> Array:
        """Blur a signal that does not loop, and keep its value and slope at both ends."""
        margin = int(np.ceil(3 * sigma * self.fps)) + 1
        widths = [(margin, margin)] + [(0, 0)] * (x.ndim - 1)
        return self.smooth(np.pad(x, widths, "reflect", reflect_type="odd"), sigma)[margin:-margin]

    def trend(self, path: Array, sigma: float) -> Array:
        """Smooth an (F, N) path. A cycle's trend is a straight line, so what is left loops."""
        if self.holds:
            return self._through_holds(TimeFilter.trend, [path], sigma)
        if self.period is not None:
            line = np.arange(len(path))[:, None] * self.diff(path)[: self.period].mean(axis=0)
            return line + (path - line)[: self.period].mean(axis=0)
        # Smoothing the steps, not the path, keeps the speed up at both ends.
        line = summed(self.smooth(self.diff(path), sigma))
        return line + self.smooth(path - line, 2 * sigma)

    def eased(self, mask: Array, sigma: float) -> Array:
        """Turn a mask into a weight that is 1 on the mask and fades to 0 outside it."""
        return np.maximum(mask, np.minimum(2.0 * self.smooth(mask, sigma), 1.0))

    def running_max(self, x: Array, seconds: float) -> Array:
        """Return the largest value within this time of each frame."""
        if self.holds:
            return self._through_holds(TimeFilter.running_max, [x], seconds)
        reach = round(seconds * self.fps)
        widest, span = self._padded(x, reach), 1
        while span <= 2 * reach:  # each pass doubles the span that a value is the largest of
            step = min(span, 2 * reach + 1 - span)
            widest, span = np.maximum(widest[:-step], widest[step:]), span + step
        return widest

    def envelope(self, x: Array, sigma: float) -> Array:
        """Return a smooth curve that stays about on or above `x`."""
        return self.smooth(self.running_max(x, 2 * sigma), sigma)

    def cover(self, x: Array, sigma: float) -> Array:
        """Return an envelope of x >= 0 that hugs narrow peaks and is never noticeably under."""
        found = np.zeros(x.shape)
        if not x.any():
            return found
        for _ in range(COVER_PASSES):
            found += self.smooth(self.running_max(np.maximum(x - found, 0.0), sigma / 2), sigma)
        return found

    def extend(self, x: Array, known: Array, sigma: float) -> Array:
        """Keep (F, N) values where they are `known`, and carry them past each end, fading out."""
        mask = known[:, None].astype(float)
        near = self.smooth(mask, sigma)
        carried = self.smooth(x * mask, sigma) / np.maximum(near, 1e-9)
        return np.where(mask > 0, x, carried * np.minimum(EXTEND_GAIN * near, 1.0))

    def least_squares(self, steps: Array, stiffness: Array, goal: Array, pull: Array) -> Array:
        """Find the (F, N) curve that best has these `steps` while staying near `goal`.

        Each frame's error in speed is weighted by `stiffness`, (F,) in seconds squared, and its
        distance from the goal by `pull`, (F,).
        """
        if self.holds:
            return self._through_holds(TimeFilter.least_squares, [steps, stiffness, goal, pull])
        margin = (
            0
            if self.period is None
            else max(LOOP_MARGIN * self.period, round(LOOP_MARGIN * self.fps))
        )
        steps, stiffness, goal, pull = (
            self._padded(x, margin) for x in (steps, stiffness, goal, pull)
        )
        spring, pull = stiffness[:, None] * self.fps**2, pull[:, None]
        spring[-1] = 0.0
        before = np.roll(spring, 1, axis=0)
        force = spring * steps
        right = pull * goal - force + np.roll(force, 1, axis=0)
        curve = solve_tridiagonal(-before, pull + spring + before, -spring, right)
        if self.period is None:
            return curve
        seam = curve[margin + self.period] - curve[margin]
        curve = curve[margin:-margin]
        closed: Array = curve - np.outer(np.arange(len(curve)) / self.period, seam)
        return closed

    def rows(self, frames: Array, count: int) -> Array:
        """Return the row of a signal of `count` frames for each of these, going round a loop."""
        inside: Array = np.clip(frames, 0, count - 1)
        if self.period is None:
            return inside
        return np.where(inside == frames, frames, frames % self.period)

    def unbroken(self, function: Callable[..., Array], *signals: Array) -> Array:
        """Apply a function of runs so that a run may cross the seam of a loop."""
        margin = self.period or 0
        result = function(*(self._padded(x, margin) for x in signals))
        return result[margin : len(result) - margin]

    def _through_holds(
        self, method: Callable[..., Array], signals: list[Array], *more: float
    ) -> Array:
        """Filter the signals as if each hold were one frame, so that nothing drifts during it."""
        frames = np.arange(len(signals[0]))
        kept = np.delete(frames, self.holds)
        filtered = method(TimeFilter(self.fps), *(x[kept] for x in signals), *more)
        return filtered[np.searchsorted(kept, frames)]

    def _padded(self, x: Array, margin: int) -> Array:
        """Add `margin` frames at each end: the end frame repeated, or the rest of the cycle."""
        frames = np.arange(-margin, len(x) + margin)
        if self.period is None:
            return x.take(frames, axis=0, mode="clip")
        return x[frames % self.period]


@lru_cache(maxsize=64)
def _gaussian(width: float) -> Array:
    reach = int(np.ceil(3 * width))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    weights: Array = kernel / kernel.sum()
    return weights


def solve_tridiagonal(lower: Array, diagonal: Array, upper: Array, right: Array) -> Array:
    """Solve diagonally dominant systems for (F, N) right-hand sides by cyclic reduction.

    The coefficients are (F, N), or (F, 1) for all the columns. lower[0] and upper[-1] are zero.
    """
    count = len(diagonal)
    if count == 1:
        return right / diagonal
    if count % 2 == 0:
        lower, upper, right = (np.vstack([x, np.zeros_like(x[:1])]) for x in (lower, upper, right))
        diagonal = np.vstack([diagonal, np.ones_like(diagonal[:1])])
    up, down = -lower[1::2] / diagonal[:-1:2], -upper[1::2] / diagonal[2::2]
    x = np.zeros((len(diagonal) + 2, right.shape[1]))
    x[2:-1:2] = solve_tridiagonal(
        up * lower[:-1:2],
        diagonal[1::2] + up * upper[:-1:2] + down * lower[2::2],
        down * upper[2::2],
        right[1::2] + up * right[:-1:2] + down * right[2::2],
    )
    neighbours = lower[::2] * x[:-2:2] + upper[::2] * x[2::2]
    x[1::2] = (right[::2] - neighbours) / diagonal[::2]
    return x[1 : count + 1]


def holds_in(times: Array) -> tuple[int, ...]:
    """List the frames whose time, (F,), is that of the next frame."""
    return tuple(np.flatnonzero(np.abs(np.diff(times)) < 1e-9).tolist())


def summed(steps: Array) -> Array:
    """Return where these (F, ...) steps lead, starting from zero on the first frame."""
    return np.cumsum(steps, axis=0) - steps


def at(x: Array, frames: Array) -> Array:
    """Interpolate a signal at fractional frames, carrying on in a straight line past either end."""
    before = np.clip(np.floor(frames).astype(int), 0, max(len(x) - 2, 0))
    step = x[np.minimum(before + 1, len(x) - 1)] - x[before]
    values: Array = x[before] + (step.T * (frames - before)).T
    return values


def runs(mask: Array) -> Array:
    """Find the runs of True, (N, 2): the first index of each, and the one after its last."""
    return np.flatnonzero(np.diff(mask.astype(int), prepend=0, append=0)).reshape(-1, 2)


def run_ids(mask: Array) -> Array:
    """Number each frame by its run of True, counting from 1. Other frames get 0."""
    return np.cumsum(np.diff(mask.astype(int), prepend=0) > 0) * mask


def run_means(mask: Array, x: Array) -> Array:
    """Give each frame the mean of `x` over its run of True."""
    ids = run_ids(mask)
    return (np.bincount(ids, x) / np.maximum(np.bincount(ids), 1))[ids]
