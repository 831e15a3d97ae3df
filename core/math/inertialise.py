"""Inertialisation (Bollo 2018): hide a cut with an offset that fades, and mix no two clips.

A game can only fade the offset out after the cut. Here the whole motion is known, so one quintic
takes up the jump in position and velocity on both sides of it, with a quarter of the acceleration.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from . import quat
from .vec import Array


@dataclass(frozen=True)
class Seam:
    """A cut. Signals come `laid` end to end, each piece with a few frames beyond its cuts."""

    frame: int  # of the result: the first after the cut
    leave: int  # the rows of a laid signal that both stand for that frame
    enter: int
    spacing: tuple[float, float]  # frames from the row before each of those to the row after it

    def jump(self, laid: Array) -> tuple[Array, Array]:
        """Return the jump in a signal, and in its change a frame."""
        before, after = (
            (laid[row + 1] - laid[row - 1]) / frames
            for row, frames in zip((self.leave, self.enter), self.spacing, strict=True)
        )
        return laid[self.enter] - laid[self.leave], after - before

    def weights(self, first: int, last: int) -> tuple[slice, Array, Array]:
        """Return the frames to offset, and the share of each part of `jump` to add on them.

        The jump is taken up from frame `first` to `last`. If the cut is not between those, the
        whole offset is held until it comes.
        """
        rows = slice(min(first, self.frame), max(last, self.frame))
        return rows, *_weights(first - self.frame, last - self.frame)

    def smooth(self, values: Array, laid: Array, first: int, last: int) -> None:
        """Take the cut out of the result's `values`, in place, between these frames."""
        rows, by_gap, by_speed = self.weights(first, last)
        gap, speed = self.jump(laid)
        values[rows] += np.multiply.outer(by_gap, gap) + np.multiply.outer(by_speed, speed)

    def smooth_rotations(self, rotations: Array, laid: Array, first: int, last: int) -> None:
        """Do as `smooth` does for (F, ..., 4) rotations, along the shortest arc."""
        rows, by_gap, by_speed = self.weights(first, last)
        if not len(by_gap):
            return
        turn = quat.mul(laid[self.enter], quat.inverse(laid[self.leave]))
        before, after = (
            quat.to_rotvec(quat.mul(laid[row + 1], quat.inverse(laid[row - 1]))) / frames
            for row, frames in zip((self.leave, self.enter), self.spacing, strict=True)
        )
        # The jump in angular velocity, as each side sees it.
        spins = np.stack([quat.unrotate(turn, after) - before, after - quat.rotate(turn, before)])
        spin = spins[(np.arange(rows.start, rows.stop) >= self.frame).astype(int)]
        offset = quat.mul(
            quat.from_rotvec(np.multiply.outer(by_gap, quat.to_rotvec(turn))),
            quat.from_rotvec((spin.T * by_speed).T),
        )
        rotations[rows] = quat.mul(offset, rotations[rows])


@lru_cache(maxsize=256)  # every signal of a seam has the same ones
def _weights(first: int, last: int) -> tuple[Array, Array]:
    """Return the shares of `Seam.weights`, for a cut on frame 0."""
    frames = np.arange(min(first, 0), max(last, 0))
    span, after = max(last - first, 1), frames >= 0
    u = np.clip((frames - first) / span, 0.0, 1.0)
    rise, run_up = u**3 * (10 - 15 * u + 6 * u * u), u**3 * (-4 + 7 * u - 3 * u * u)
    by_gap = rise - after
    by_speed = (last * rise + span * run_up - after * frames) * (first <= 0 <= last)
    by_gap.flags.writeable = by_speed.flags.writeable = False
    return by_gap, by_speed
