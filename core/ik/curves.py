"""The unknowns of a correction: a smooth curve through time, or each pose on its own."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..math.block_tridiagonal import solve_block_tridiagonal
from ..math.vec import Array

MOST_STEP = 0.35  # radians in a round; the springs' directions hold no further
SPAN = 3  # poses from one control point to the next
# The time in which a correction changes its speed, as a share of that in which it comes and goes.
ROUNDING = 0.75
IDLE = 8.0  # times more that a correction costs where no spring has had any use for it

_PHASES = (np.arange(SPAN) + 0.5) / SPAN
_BASIS = np.array([(1 - _PHASES) ** 2 / 2, 0.5 + _PHASES - _PHASES**2, _PHASES**2 / 2])
_SHARES = _BASIS[None]
_PRODUCTS = np.array([_BASIS * np.pad(_BASIS[n:], ((0, n), (0, 0))) for n in range(3)])


def _limited(steps: Array) -> Array:
    longest = np.abs(steps).max(axis=1, keepdims=True, initial=0.0)
    found: Array = steps * (MOST_STEP / np.maximum(longest, MOST_STEP))
    return found


class SeparatePoses:
    """D numbers for each of N poses that have nothing to do with each other."""

    def __init__(self, count: int, stiffness: Array) -> None:
        self.values, self._stiffness = np.zeros((count, len(stiffness))), stiffness

    def free_near(self, faulty: Array) -> Array:
        """Return the poses that may change for the faults in an (N,) mask."""
        return np.flatnonzero(faulty)

    def keep_free_near(self, unsettled: Array) -> Array:
        """Return those that may still change, of which some in an (N,) mask must."""
        return np.flatnonzero(unsettled)

    def improve(
        self, poses: Array, numbers: Array, matrices: Array, forces: Array, damping: Array
    ) -> None:
        """Step some numbers of these poses towards balance.

        `matrices`, (poses, numbers, numbers), and `forces` are those of the springs. `damping`,
        (poses,), is in times the stiffness.
        """
        stiffness, cells = self._stiffness[numbers], np.ix_(poses, numbers)
        forces = forces - stiffness * self.values[cells]
        matrices = matrices + np.multiply.outer(1 + damping, np.diag(stiffness))
        self.values[cells] += _limited(np.linalg.solve(matrices, forces[..., None])[..., 0])


class Spline:
    """As SeparatePoses, for poses in a row. The numbers are a quadratic B-spline in time.

    Its size, speed and acceleration all cost, so it is spread over about `ease` poses and cannot
    flip from one to the next. It is zero further than `fade` poses from a fault.
    """

    def __init__(self, count: int, stiffness: Array, ease: float, fade: int) -> None:
        self._count, self._stiffness, self._fade = count, stiffness, -(-fade // SPAN)
        self._spans = -(-count // SPAN)
        self._points = np.zeros((self._spans + 2, len(stiffness)))
        self._needed = np.zeros(self._points.shape)
        self._free = self._allowed = np.zeros(len(self._points), bool)
        size = np.eye(len(self._points))
        speed = np.diff(size, axis=0) * ease / SPAN
        acceleration = np.diff(size, 2, axis=0) * (ROUNDING * ease / SPAN) ** 2
        self._cost = SPAN * (size + speed.T @ speed + acceleration.T @ acceleration)
        self.values = np.zeros((count, len(stiffness)))

    def free_near(self, faulty: Array) -> Array:
        """Free the curve near the faults in an (N,) mask, and return the poses that may change."""
        self._free = self._allowed = self._points_near(faulty, self._fade)
        return self._free_poses()

    def keep_free_near(self, unsettled: Array) -> Array:
        """Hold the curve wherever it is far from the poses in an (N,) mask, and return the rest."""
        self._free = self._allowed & self._points_near(unsettled, 1)
        return self._free_poses()

    def _points_near(self, poses: Array, reach: int) -> Array:
        """Return a mask of the control points of these poses, and of `reach` more on each side."""
        spans = np.bincount(np.flatnonzero(poses) // SPAN, minlength=self._spans)
        near: Array = np.convolve(spans, np.ones(2 * reach + 3))[reach:][: self._spans + 2] > 0
        return near

    def _free_poses(self) -> Array:
        spans = self._free[:-2] | self._free[1:-1] | self._free[2:]
        return np.flatnonzero(spans.repeat(SPAN)[: self._count])

    def improve(
        self, poses: Array, numbers: Array, matrices: Array, forces: Array, damping: Array
    ) -> None:
        """Do as `SeparatePoses.improve`, for the poses that are free."""
        free, stiffness, width = np.flatnonzero(self._free), self._stiffness[numbers], len(numbers)
        # What ties each control point to itself, to the next, and to the one after that.
        bands = self._summed(_PRODUCTS, poses, matrices.reshape(len(poses), -1))[:, free]
        right = self._summed(_SHARES, poses, forces)[0, free]
        damping = self._summed(_SHARES, poses, damping[:, None])[0, free]

        cells = np.ix_(free, numbers)
        self._needed[cells] = np.maximum(self._needed[cells], bands[0, :, :: width + 1] / stiffness)
        idle = SPAN * IDLE / (1 + self._needed[cells]) ** 2
        right -= (
            self._cost[free] @ self._points[:, numbers] + idle * self._points[cells]
        ) * stiffness
        bands[0, :, :: width + 1] += (idle + damping) * stiffness

        count = len(free) + len(free) % 2
        tied = np.zeros((3, count, width * width), bands.dtype)
        tied[0, -1, :: width + 1] = 1.0  # if it is only there to make up a pair
        for apart in range(3):
            rows = np.arange(max(len(free) - apart, 0))
            gaps = free[apart:] - free[rows]
            tied[apart, rows] = bands[np.minimum(gaps, 2), rows] * (gaps < 3)[:, None]
            tied[apart, rows, :: width + 1] += np.outer(
                self._cost[free[rows], free[apart:]], stiffness
            )
        right = np.pad(right, ((0, count - len(free)), (0, 0))).astype(bands.dtype)
        steps = _solve_pentadiagonal(tied.reshape(3, count, width, width), right)[: len(free)]

        self._points[cells] += _limited(steps)
        windows = np.stack([self._points[:-2], self._points[1:-1], self._points[2:]], axis=1)
        self.values = (_BASIS.T @ windows).reshape(-1, len(self._stiffness))[: self._count]

    def _summed(self, weights: Array, poses: Array, values: Array) -> Array:
        """Sum (poses, M) values into control points, by (K, 3, SPAN) weights: (K, points, M)."""
        spread = np.zeros((self._spans + 4, SPAN, values.shape[1]), values.dtype)
        spread.reshape(-1, values.shape[1])[poses + 2 * SPAN] = values
        # A control point is the last of one span's three, the second of the next, and so on.
        windows = sliding_window_view(spread.reshape(-1, values.shape[1]), 3 * SPAN, axis=0)[::SPAN]
        flat = weights[:, ::-1].reshape(len(weights), -1).astype(values.dtype)
        found: Array = (flat @ windows.swapaxes(1, 2)).swapaxes(0, 1)
        return found


def _solve_pentadiagonal(bands: Array, right: Array) -> Array:
    """Solve three bands of symmetric blocks, (3, 2K, D, D), by taking the rows in pairs."""
    (even, odd), (within, across), (far_even, far_odd) = ((x[::2], x[1::2]) for x in bands)
    diagonal = np.block([[even, within], [within, odd]])
    upper = np.block([[far_even, np.zeros_like(across)], [across, far_odd]])[:-1]
    solved = solve_block_tridiagonal(diagonal, upper, right.reshape(len(diagonal), -1))
    return solved.reshape(right.shape)
