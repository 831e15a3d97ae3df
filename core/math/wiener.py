"""Take noise of a known spectrum out of signals, by empirical Wiener filtering in short windows.

Each window keeps the frequencies that stand out of the noise there, so an impact stays sharp while
the calm frames beside it are smoothed. Nothing is delayed, as a window reaches both ways.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from .time_filter import TimeFilter
from .vec import Array

WINDOWS = (0.5, 2.0)  # seconds: a short one follows an impact, and a long one a rhythm
LONGEST_WINDOW = 512  # frames, as a window's cost grows with the square of its length
SHIFTS = 8  # windows that cover each frame; with fewer, their edges show
# Standard deviations by which a frequency must stand out of the noise, from 0 Hz up to FAST.
THRESHOLDS = (2.5, 4.5)
FAST = 8.0  # Hz; a body has little motion above this, so a peak there is more likely noise
AXIS_BLUR = 0.04  # seconds, so that the axes follow the motion and not the noise
POLYNOMIALS = 3  # the lowest cosines give way to these, or a steady drift would need them all


def denoised(x: Array, fps: float, noise: Callable[[Array], Array]) -> Array:
    """Estimate N vectors, (F, N, D), without their noise, which is alike in all directions.

    `noise` takes K frequencies in Hz and gives its power for each vector, (K, N). The power of
    white noise is its variance.
    """
    mean = x.mean(axis=0)
    x = x - mean
    # On its principal axes, a hinge has one signal, and the others are seen to be noise alone.
    slow = TimeFilter(fps).smooth(x.reshape(len(x), -1), AXIS_BLUR).reshape(x.shape)
    axes = np.linalg.eigh(np.einsum("fni,fnj->nij", slow, slow))[1]
    signals = np.einsum("fni,nij->fnj", x, axes).reshape(len(x), -1)

    def estimate(pilot: Array | None) -> Array:
        found = np.zeros(signals.shape)
        for seconds in WINDOWS:
            length = min(max(round(seconds * fps), SHIFTS), LONGEST_WINDOW, len(x))
            hertz = np.arange(length) * fps / (2 * length)
            power = np.repeat(noise(hertz), x.shape[-1], axis=1)
            found += _filtered(signals, pilot, hertz, power) / len(WINDOWS)
        return found

    clean: Array = np.einsum("fnj,nij->fni", estimate(estimate(None)).reshape(x.shape), axes) + mean
    return clean


def _filtered(x: Array, pilot: Array | None, hertz: Array, power: Array) -> Array:
    """Shrink each window of (F, C) signals by the Wiener gain of a `pilot`, or else by a threshold.

    The noise's `power` is (K, C) at the frequencies `hertz`, (K,), for windows of K frames.
    """
    length = len(hertz)
    basis, last, taper = _basis(length), len(x) - length, np.hanning(length + 2)[1:-1, None]
    least = np.interp(hertz, (0.0, FAST), THRESHOLDS)[:, None] ** 2 * power
    total, weights = np.zeros(x.shape), np.zeros(x.shape)
    tilings = [np.arange(shift, last, length) for shift in range(0, length, length // SHIFTS or 1)]
    for starts in (*tilings, np.array([last])):
        rows = starts[:, None] + np.arange(length)
        parts = basis @ x[rows]
        if pilot is None:
            gain = (parts**2 > least).astype(float)
        else:
            signal = (basis @ pilot[rows]) ** 2
            gain = signal / (signal + power)
        gain[:, 0] = 1.0
        weight = taper / (gain**2).sum(axis=1, keepdims=True)  # less noise is left in a calm window
        total[rows] += weight * (basis.T @ (gain * parts))
        weights[rows] += weight
    return total / weights


@lru_cache(maxsize=4)
def _basis(length: int) -> Array:
    """Return orthonormal rows, (length, length), in order of their frequency."""
    times = (np.arange(length) + 0.5) / length
    rows = np.cos(np.pi * np.arange(length)[:, None] * times)
    rows[:POLYNOMIALS] = (times - 0.5) ** np.arange(POLYNOMIALS)[:length, None]
    return np.linalg.qr(rows.T)[0].T
