"""Put keys on the frames that an animator keyed, to play values that are known on every frame."""

import numpy as np

from ..math.vec import Array
from .keys import (
    BEZIER,
    CONSTANT,
    INTERPOLATION,
    KEY,
    LEFT,
    LINEAR,
    RIGHT,
    SAME_FRAME,
    TYPE,
    Curve,
    Keys,
)

ROUNDING = 2e-5  # of values up to 1; what single precision loses on its way through a rig
STIFFNESS = 1e-7  # keeps the handles of a segment with too few frames on its straight line


def rounding(values: Array) -> float:
    """Return the largest difference from these values that is only rounding."""
    return ROUNDING * max(float(np.abs(values).max()), 1.0)


def are_same(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() <= rounding(a))


def rescaled(curve: Curve, values: Array) -> Keys | None:
    """Return the curve's keys, scaled and shifted so that they play `values`, if that can be."""
    played = curve.played
    if are_same(played, values):
        return curve.keys
    spread = played - played.mean()
    gain = spread @ values / (spread @ spread) if np.ptp(played) > rounding(played) else 1.0
    offset = values.mean() - gain * played.mean()
    return (
        curve.keys.scaled(float(gain), float(offset))
        if are_same(gain * played + offset, values)
        else None
    )


def fitted(values: Array, timing: Keys | None, tolerance: float) -> tuple[list[Keys], bool]:
    """Key (frames, N) values on the frames of `timing`, within `tolerance` on every frame.

    Between two keys the interpolation is that of `timing` if it fits, or else a Bézier curve by
    least squares. If neither fits, each frame there gets a key. All columns share their frames.
    Returns the keys of each column, and whether any frames were sampled.
    """
    last = len(values) - 1
    frames = np.arange(last + 1.0)
    wanted = Keys.at(frames[[0, -1]], np.zeros(2), BEZIER)
    if timing is not None and len(timing := timing.take(timing.within(0, last))):
        wanted.styles[:, INTERPOLATION] = timing.styles[[0, -1], INTERPOLATION]
        for rounded in (np.floor(timing.times + SAME_FRAME), np.ceil(timing.times - SAME_FRAME)):
            whole = Keys.at(rounded, rounded * 0, BEZIER)
            whole.styles[:, [INTERPOLATION, TYPE]] = timing.styles[:, [INTERPOLATION, TYPE]]
            wanted = wanted.joined(whole)
    kinds, _ = _segments(values, wanted, tolerance)
    missed = kinds[np.searchsorted(wanted.times, frames[:-1], "right") - 1] < 0
    if missed.any():
        wanted.styles[:-1][kinds < 0, INTERPOLATION] = LINEAR
        wanted = Keys.at(frames[:-1][missed], frames[:-1][missed], LINEAR).joined(wanted)
    kinds, heights = _segments(values, wanted, tolerance)
    wanted.styles[:-1, INTERPOLATION] = kinds
    thirds = np.diff(wanted.times) / 3
    wanted.points[:, LEFT, 0] = wanted.times - np.append(thirds[0], thirds)
    wanted.points[:, RIGHT, 0] = wanted.times + np.append(thirds, thirds[-1])
    found = []
    for column, (leaving, arriving) in zip(values.T, heights.transpose(2, 0, 1), strict=True):
        keys = wanted.take(slice(None))
        keys.points[:, KEY, 1] = own = column[wanted.times.astype(int)]
        keys.points[:, LEFT, 1] = np.append(2 * own[0] - leaving[0], arriving)
        keys.points[:, RIGHT, 1] = np.append(leaving, 2 * own[-1] - arriving[-1])
        found.append(keys)
    return found, bool(missed.any())


def _segments(values: Array, keys: Keys, tolerance: float) -> tuple[Array, Array]:
    """Fit the segments between keys on whole frames.

    Returns each segment's interpolation, or -1 if none fits, (S,), and the values of its two inner
    control points, (2, S, N), which are a third of the way from each end.
    """
    knots, frames = keys.times.astype(int), np.arange(len(values) - 1)
    of_frame = np.searchsorted(knots, frames, "right") - 1
    u = ((frames - knots[of_frame]) / np.diff(knots)[of_frame])[:, None]
    start, change = values[knots[:-1]], np.diff(values[knots], axis=0)
    off_step = values[:-1] - start[of_frame]
    off_line = off_step - u * change[of_frame]
    basis = np.hstack([3 * u * (1 - u) ** 2, 3 * u**2 * (1 - u)])[:, :, None]
    normal = np.add.reduceat(basis * basis.swapaxes(1, 2), knots[:-1]) + STIFFNESS * np.eye(2)
    lifts = np.linalg.solve(normal, np.add.reduceat(basis * off_line[:, None], knots[:-1]))
    off_curve = off_line - (basis * lifts[of_frame]).sum(axis=1)

    errors = np.abs([off_step, off_line, off_curve]).max(axis=2)
    fits = np.maximum.reduceat(errors, knots[:-1], axis=1) <= tolerance
    liked = np.minimum(keys.styles[:-1, INTERPOLATION], BEZIER)
    kinds = np.select(
        [fits[liked, np.arange(len(liked))], fits[BEZIER], fits[CONSTANT]],
        [liked, BEZIER, CONSTANT],
        -1,
    )
    return kinds, start + np.array([1, 2])[:, None, None] / 3 * change + lifts.swapaxes(0, 1)
