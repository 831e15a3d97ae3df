"""The floor under a posed shape: level, or the ground that Slope follows."""

from dataclasses import dataclass

import numpy as np

from ..analysis.terrain import STEEPEST, Ground
from ..math import vec
from ..math.vec import FLAT, UP, Array
from .posed import PosedShape

CELL = 0.02  # body sizes: uneven ground is probed once in each square this wide
NORMAL_SPAN = 0.08  # body sizes to each side, about a hand, over which its slope is measured
NEAR_GROUND = 0.25  # body sizes under a patch's centre, beyond which the ground there is enough
OUT_OF_REACH = 4.0  # body sizes under a swimmer
_KEY_BITS = 21


class Floor:
    """Heights under points. `influence`, (F,), is how much of the `ground` counts on each frame.

    On frames where it is `absent`, (F,) from 0 to 1, it is out of the body's reach.
    """

    def __init__(
        self,
        level: float,
        size: float,
        ground: Ground | None = None,
        influence: Array | None = None,
        absent: Array | None = None,
    ) -> None:
        self._level, self._size, self._ground, self._influence = level, size, ground, influence
        self._absent = absent
        self._keys, self._heights = np.array([-1]), np.array([np.nan])

    @property
    def is_uneven(self) -> bool:
        return self._ground is not None

    def under(self, points: Array, frames: Array) -> Array:
        """Return the height, (R, K), under (R, K, 3) points near the body on (R,) frames."""
        sunk = (
            0.0 if self._absent is None else self._absent[frames, None] * OUT_OF_REACH * self._size
        )
        if self._ground is None:
            level: Array = np.full(points.shape[:-1], self._level) - sunk
            return level
        flat, rows = points.reshape(-1, 3), np.repeat(frames, points.shape[1])
        heights = self._probed(self._ground, flat, rows)
        heights = np.where(np.isnan(heights), self._ground.path[rows, 2], heights)
        if self._influence is not None:
            heights = self._level + (heights - self._level) * self._influence[rows]
        found: Array = heights.reshape(points.shape[:-1]) - sunk
        return found

    def normals(self, points: Array, frames: Array) -> Array:
        """Return the floor's normal, (R, 3), under (R, 3) points."""
        span = NORMAL_SPAN * self._size
        steps = np.array([[-span, 0, 0], [0, -span, 0], [span, 0, 0], [0, span, 0]])
        heights = self.under(points[:, None] + steps, frames)
        slopes = ((heights[:, :2] - heights[:, 2:]) / (2 * span)).clip(-STEEPEST, STEEPEST)
        return vec.unit(np.column_stack([slopes, np.ones(len(points))]))

    def _probed(self, ground: Ground, points: Array, frames: Array) -> Array:
        """Look up each point's square, and cast a ray in those that have had none.

        The body's height is part of the key, as a path may pass over itself.
        """
        width, origin = CELL * self._size, ground.path[0]
        levels = (ground.path[frames, 2] - origin[2]) / self._size
        cells = np.rint(np.column_stack([(points - origin)[:, :2] / width, levels]))
        keys = (cells.astype(np.int64) % 2**_KEY_BITS) @ 2 ** (_KEY_BITS * np.arange(3))
        new, first = np.unique(keys, return_index=True)
        first = first[~np.isin(new, self._keys, assume_unique=True)]
        if len(first):
            middles = origin + cells[first] * FLAT * width
            found = ground.heights(middles[:, None], frames[first])[:, 0]
            known = np.append(self._keys, keys[first])
            order = np.argsort(known)
            self._keys, self._heights = known[order], np.append(self._heights, found)[order]
        heights: Array = self._heights[np.searchsorted(self._keys, keys)]
        return heights


@dataclass(frozen=True, eq=False)
class LowPatches:
    """R patches that are near the floor."""

    poses: Array  # (R,)
    patches: Array  # (R,)
    points: Array  # (R, PATCH, 3) in the world
    heights: Array  # (R, PATCH) above the floor


def low_patches(
    posed: PosedShape, floor: Floor, frames: Array, within: Array | float
) -> LowPatches:
    """Find the patches that may be `within`, one or (N, P), of the floor on these (N,) frames."""
    shape = posed.shape
    lowest = posed.centres[..., 2] - shape.patches.reach - within
    # First by the ground under the body, as rays are slow.
    middle = posed.centres[:, :1]
    highest = floor.under(middle, frames)
    if floor.is_uneven:
        highest = highest + NEAR_GROUND * shape.size
        highest = highest + STEEPEST * vec.norm((posed.centres - middle) * FLAT)
    poses, patches = np.nonzero(lowest < highest)
    if floor.is_uneven:
        under = floor.under(posed.centres[poses, patches, None], frames[poses])[:, 0]
        near = lowest[poses, patches] < under + shape.patches.reach[patches]
        poses, patches = poses[near], patches[near]
    points = posed.points(poses, patches)
    return LowPatches(poses, patches, points, points @ UP - floor.under(points, frames[poses]))
