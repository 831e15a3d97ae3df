"""Feel the ground under N characters on one frame, each in its own space."""

from dataclasses import dataclass

import numpy as np

from ..analysis.terrain import STEEPEST, Terrain
from ..math import vec
from ..math.vec import FLAT, UP, Array

_CROSS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]], float)


@dataclass(frozen=True, eq=False)
class LiveGround:
    """A terrain as N characters meet it.

    `matrices`, (N, 4, 4), take each one's poses to the terrain's space and keep Z up. With None,
    the poses are in that space already.
    """

    terrain: Terrain
    matrices: Array | None = None

    def found_under(self, points: Array, size: float) -> Array:
        """Return the height, (N,), of the ground that characters at (N, 3) `points` would be on.

        It is the first surface under their hips, which are `size` up, or else the first over them.
        With neither, it is the height of the point.
        """
        starts = (points + size * UP)[:, None]
        found = self._cast(starts)[:, 0]
        if np.isnan(found).any():
            found = np.where(np.isnan(found), self._cast(starts, up=True)[:, 0], found)
        return np.where(np.isnan(found), points[:, 2], found)

    def followed(self, before: Array, points: Array, step: float, size: float) -> Array:
        """Return the ground's height, (N,), at `points` for characters that stood at `before`.

        Both are (N, 3). They pass under a ceiling, and keep their level over a hole.
        """
        found = self.heights(points[:, None], before, step)[:, 0]
        if np.isnan(found).any():
            again = self.found_under(points * FLAT + before * UP, size)
            return np.where(np.isnan(found), again, found)
        return found

    def heights(self, points: Array, base: Array, step: float) -> Array:
        """Return the ground's height at (N, ..., 3) points, or NaN if none is within a `step`.

        `base`, (N, 3), is the ground under each body.
        """
        rows = points.reshape(len(base), -1, 3) * FLAT
        level = base[:, None, 2]
        reach = step + STEEPEST * vec.norm(rows - base[:, None] * FLAT)
        rows[..., 2] = level + reach
        found = self._cast(rows)
        return np.where(found >= level - reach, found, np.nan).reshape(points.shape[:-1])

    def gradients(self, points: Array, base: Array, step: float, span: float) -> Array:
        """Return the ground's rise along X and Y, (N, L, 3), at (N, L, 3) points.

        Each is the lesser of the slopes over `span` on either side (minmod), so a ledge is level.
        """
        heights = self.heights(points[:, :, None] + span * _CROSS, base, step)
        ahead, behind = heights[..., 1:3] - heights[..., :1], heights[..., :1] - heights[..., 3:]
        lesser = np.where(np.abs(ahead) < np.abs(behind), ahead, behind)
        found = np.zeros(points.shape)
        found[..., :2] = np.where(ahead * behind > 0, lesser, 0.0) / span
        return found

    def _cast(self, starts: Array, up: bool = False) -> Array:
        """Return the height, (N, K), of the first surface from each of (N, K, 3) points."""
        cast, matrices = self.terrain.above if up else self.terrain.below, self.matrices
        if matrices is None:
            return cast(starts.reshape(-1, 3)).reshape(starts.shape[:-1])
        world = starts @ matrices[:, :3, :3].swapaxes(1, 2) + matrices[:, None, :3, 3]
        rise = cast(world.reshape(-1, 3)).reshape(starts.shape[:-1]) - world[..., 2]
        scales = matrices[:, 2, 2, None]
        found: Array = starts[..., 2] + rise / np.where(scales > vec.TINY, scales, np.nan)
        return found
