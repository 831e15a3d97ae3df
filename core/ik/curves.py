"""The unknowns of a correction: a smooth curve through time, or each pose on its own."""

import numpy as np

from ..math.block_tridiagonal import solve_block_tridiagonal
from ..math.vec import Array

MOST_STEP = 0.35  # radians in a round; the springs' directions hold no further
SPAN = 3  # poses from one control point to the next
# The time in which a correction changes its speed, as a share of that in which it comes and goes.
ROUNDING = 0.75
IDLE = 8.0  # times more that a correction costs where no spring has had any use for it

_PHASES = (np.arange(SPAN) + 0.5) / SPAN
_BASIS = np.array([(1 - _PHASES) ** 2 / 2, 0.5 + _PHASES - _PHASES**2, _PHASES**2 / 2])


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

    def improve(
        self, poses: Array, numbers: Array, matrices: Array, forces: Array, damping: float
    ) -> float:
        """Step some numbers of these poses towards balance, and return the longest step.

        `matrices`, (poses, numbers, numbers), and `forces` are those of the springs.
        """
        stiffness, cells = self._stiffness[numbers], np.ix_(poses, numbers)
        forces = forces - stiffness * self.values[cells]
        steps = np.linalg.solve(matrices + np.diag(stiffness * (1 + damping)), forces[..., None])
        self.values[cells] += _limited(steps[..., 0])
        return float(np.abs(steps).max())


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
        self._free = np.zeros(0, int)
        size = np.eye(len(self._points))
        speed = np.diff(size, axis=0) * ease / SPAN
        acceleration = np.diff(size, 2, axis=0) * (ROUNDING * ease / SPAN) ** 2
        self._cost = SPAN * (size + speed.T @ speed + acceleration.T @ acceleration)
        self.values = np.zeros((count, len(stiffness)))

    def free_near(self, faulty: Array) -> Array:
        """Free the curve near the faults in an (N,) mask, and return the poses that may change."""
        spans = np.bincount(np.flatnonzero(faulty) // SPAN, minlength=self._spans)
        near = np.convolve(spans, np.ones(2 * self._fade + 3))[self._fade :][: self._spans + 2] > 0
        self._free = np.flatnonzero(near)
        return np.flatnonzero((near[:-2] | near[1:-1] | near[2:]).repeat(SPAN)[: self._count])

    def improve(
        self, poses: Array, numbers: Array, matrices: Array, forces: Array, damping: float
    ) -> float:
        """Do as `SeparatePoses.improve`, for the poses that `free_near` has returned."""
        free, stiffness, width = self._free, self._stiffness[numbers], len(numbers)
        spans, short = poses[::SPAN] // SPAN, -len(poses) % SPAN
        matrices, forces = (
            np.pad(x.reshape(len(x), -1), ((0, short), (0, 0))).reshape(len(spans), SPAN, -1)
            for x in (matrices, forces)
        )
        # What ties each control point to itself, to the next, and to the one after that.
        bands = np.zeros((3, len(self._points), width * width))
        right = -(self._cost @ self._points[:, numbers]) * stiffness
        for first in range(3):
            right[spans + first] += _BASIS[first] @ forces
            for second in range(first, 3):
                bands[second - first, spans + first] += (_BASIS[first] * _BASIS[second]) @ matrices
        felt = bands[0, :, :: width + 1] / stiffness
        self._needed[:, numbers] = needed = np.maximum(self._needed[:, numbers], felt)
        idle = SPAN * IDLE * stiffness / (1 + needed) ** 2
        bands[0, :, :: width + 1] += idle
        right -= idle * self._points[:, numbers]

        count = len(free) + len(free) % 2
        tied = np.zeros((3, count, width, width))
        tied[0, -1] = np.eye(width)  # if it is only there to make up a pair
        for apart in range(3):
            own, other = free[: max(len(free) - apart, 0)], free[apart:]
            gap, costs = other - own, self._cost[own, other] + SPAN * damping * (apart == 0)
            springs = bands[np.minimum(gap, 2), own] * (gap < 3)[:, None]
            springs[:, :: width + 1] += costs[:, None] * stiffness
            tied[apart, : len(own)] = springs.reshape(-1, width, width)
        right = np.pad(right[free], ((0, count - len(free)), (0, 0)))
        steps = _solve_pentadiagonal(tied, right)[: len(free)]

        self._points[np.ix_(free, numbers)] += _limited(steps)
        windows = np.stack([self._points[:-2], self._points[1:-1], self._points[2:]], axis=1)
        self.values = (_BASIS.T @ windows).reshape(-1, len(self._stiffness))[: self._count]
        return float(np.abs(steps).max())


def _solve_pentadiagonal(bands: Array, right: Array) -> Array:
    """Solve three bands of symmetric blocks, (3, 2K, D, D), by taking the rows in pairs."""
    (even, odd), (within, across), (far_even, far_odd) = ((x[::2], x[1::2]) for x in bands)
    diagonal = np.block([[even, within], [within, odd]])
    upper = np.block([[far_even, np.zeros_like(across)], [across, far_odd]])[:-1]
    solved = solve_block_tridiagonal(diagonal, upper, right.reshape(len(diagonal), -1))
    return solved.reshape(right.shape)
