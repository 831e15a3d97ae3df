"""Solve followers for a run of frames at once, while their sources play as they were recorded.

A solve costs little more for a few dozen poses than for one, so most frames become a look-up.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..anim.clip import Clip
from ..math.vec import Array
from .crowd import CrowdChannels, CrowdSolver

# A run is solved within one frame of playback. These keep that frame to about two live solves.
MOST_FRAMES = 64
MOST_POSES = 256
BODY_CONTACT_COST = 4  # its runs are this many times shorter, as each pose costs far more
FEWEST_FRAMES = 4  # a shorter run saves less than it costs to check the sources
MOST_BYTES = 8_000_000  # for each crowd; the runs that were used longest ago go first


class LookAhead:
    """Gives what a CrowdSolver would for the recorded poses of its sources, on whole frames.

    Members that would get the same channels, such as copies that only stand apart, are solved once.
    """

    def __init__(self, solver: CrowdSolver) -> None:
        self._solver = solver
        groups: dict[object, int] = {}
        self._group_of = np.array(
            [groups.setdefault(each.signature(), len(groups)) for each in solver.members]
        )
        self._solved_rows = np.unique(self._group_of, return_index=True)[1]
        self._length = min(MOST_POSES // len(groups), MOST_FRAMES)
        if solver.pairing.has_body_contact:
            self._length //= BODY_CONTACT_COST
        # Arrays of (frames, groups, ...), by the run's number and the level (None for paths).
        self._runs: dict[tuple[int, int | None], list[Array]] = {}

    @property
    def is_worthwhile(self) -> bool:
        """A large crowd of unlike members fills a solve with one frame's poses."""
        return self._length >= FEWEST_FRAMES

    @property
    def bytes_held(self) -> int:
        return sum(each.nbytes for run in self._runs.values() for each in run)

    def paths(self, frame: int) -> Array:
        """Return what `CrowdSolver.paths` would on this frame."""

        def solve(clip: Clip, rows: Array, frames: Array) -> tuple[Array]:
            return (self._solver.paths(clip, rows),)

        (paths,) = self._on(frame, None, solve)
        return paths.take(self._group_of, axis=0)

    def solve(self, levels: Array, frame: int) -> CrowdChannels:
        """Return what `CrowdSolver.solve` would on this frame."""

        def at_level(level: int, rows: Array) -> tuple[Array, ...]:
            values = self._on(frame, level, partial(self._solver.solve_level, level))
            return tuple(each[self._group_of[rows]] for each in values)

        return self._solver.blend_levels(levels, at_level)

    def _on(
        self,
        frame: int,
        level: int | None,
        solve: Callable[[Clip, Array, Array], tuple[Array, ...]],
    ) -> list[Array]:
        """Look up one frame for each group, first solving the run that holds it if need be."""
        number, index = divmod(frame, self._length)
        run = self._runs.pop((number, level), None)
        if run is None:
            count = len(self._solved_rows)
            rows = np.tile(self._solved_rows, self._length)
            frames = np.repeat(number * self._length + np.arange(self._length), count)
            run = [
                np.ascontiguousarray(each).reshape(self._length, count, *each.shape[1:])
                for each in solve(self._solver.recorded_poses(rows, frames), rows, frames)
            ]
            room = MOST_BYTES - sum(each.nbytes for each in run)
            while self._runs and self.bytes_held > room:
                del self._runs[next(iter(self._runs))]
        self._runs[number, level] = run
        return [each[index] for each in run]
