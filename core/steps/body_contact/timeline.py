"""Choose the frames that Body Contact looks at, and spread what it finds over all of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...anim.clip import Clip
from ...ik.motion import Motion
from ...math import vec
from ...math.time_filter import at
from ...math.vec import FLAT, Array
from ...skin.posed import BLOCK, spaced_frames

FADES = 2.5  # times Smoothing, after which a correction has gone
BETWEEN_BLUR = 0.4  # of the time between two poses, which rounds the corners at them


class Timeline:
    """N poses of a motion, evenly spaced in time. A cycle runs on into other laps at each end."""

    def __init__(self, motion: Motion, smoothing: float) -> None:
        self._filter = time_filter = motion.time_filter
        count, period = len(motion.clip), time_filter.period
        played = np.arange(count if period is None else period + 1)
        kept = np.setdiff1d(played, time_filter.holds)
        times = spaced_frames(len(kept), time_filter.fps)
        self._stride = max(times[-1], 1) / max(len(times) - 1, 1)
        self.rate = time_filter.fps / self._stride  # poses a second
        self.fade = max(round(FADES * smoothing * self.rate), 1)  # poses
        passed = np.searchsorted(kept, np.arange(count))
        self._rows = np.interp(passed, times, np.arange(len(times)))  # of each frame

        self.frames, self._laps, self._lap = kept[times], np.zeros(len(times)), np.zeros(3)
        self._cycle = len(times) - 1 if period else 0
        if period and self._cycle:
            numbers = np.arange(-2 * self.fade, len(times) + 2 * self.fade)
            self._laps, rows = np.divmod(numbers, self._cycle)
            self.frames = self.frames[rows]
            self._lap = (
                time_filter.diff(motion.body.centre(motion.clip))[:period].sum(axis=0) * FLAT
            )

    def __len__(self) -> int:
        return len(self.frames)

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """Yield overlapping runs of poses, each with weights that sum to 1 over all the runs."""
        count, overlap = len(self), min(3 * self.fade, BLOCK // 2)
        for first in range(0, max(count - overlap, 1), BLOCK - overlap):
            rows = np.arange(first, min(first + BLOCK, count))
            weights = np.ones(len(rows))
            ramp = vec.smoothstep(np.arange(overlap) + 0.5, overlap / 3, 2 * overlap / 3)
            if first:
                weights[:overlap] = ramp
            if rows[-1] < count - 1:
                weights[-overlap:] = 1 - ramp
            yield rows, weights

    def poses(self, clip: Clip, rows: Array) -> Clip:
        """Return these poses of the clip, carried on from lap to lap."""
        poses = clip.take(self.frames[rows])
        if not self._lap.any():
            return poses
        return replace(poses, positions=poses.positions + self._laps[rows, None, None] * self._lap)

    def carried_on(self, path: Array, rows: Array) -> Array:
        """Return a path, (F, 3), that grows from lap to lap, at these poses."""
        period = self._filter.period
        lap = self._filter.diff(path)[:period].sum(axis=0) if period else np.zeros(3)
        found: Array = path[self.frames[rows]] + self._laps[rows, None] * lap
        return found

    def spread(self, values: Array) -> Array:
        """Interpolate (N, D) values to all the frames. A cycle's end is made as its start."""
        if self._cycle:
            values = values[2 * self.fade : -2 * self.fade]
            seam = values[-1] - values[0]
            values = values - np.linspace(0, 1, len(values))[:, None] * seam
        found, used = np.zeros((len(self._rows), values.shape[1])), values.any(axis=0)
        if used.any():
            found[:, used] = at(values[:, used], self._rows)
            blur = BETWEEN_BLUR * self._stride / self._filter.fps
            found[:, used] = self._filter.smooth(found[:, used], blur)
        return found
