"""The volume of a body part, as the distance to its skin in every direction from a core.

The core is a line segment inside the part. Only the outermost skin counts, and holes are bridged,
so open and layered meshes serve as they are. The way out of a solid is always away from its core,
so it does not flip half way through, as the way to the nearest skin does.

A solid's own space has the middle of the core at the origin, and the core along Z. A place on it
is three numbers that mean the same on any body: the direction from the core, with the way along
the core, from -1 to 1, added to its Z.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..math import vec
from ..math.vec import Array

ROWS, COLUMNS = 32, 32  # of the map of distances: from pole to pole, and round the core
LAYER = 1.0  # cells: skin that is further than this under a cell's outermost is another layer
LEAST_RADIAL = (
    0.6  # the part of a normal that points away from the core, so that there is a way out
)

_CELLS = np.pad(np.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS), ((1, 1), (0, 0)), "edge")
_NEIGHBOURS = np.array([_CELLS[:-2], _CELLS[2:], *(np.roll(_CELLS[1:-1], n, 1) for n in (1, -1))])


@dataclass(frozen=True, eq=False)
class Solids:
    """The maps of S solids. Methods take the solid's number, (...), with each point, (..., 3)."""

    halves: Array  # (S,) half the length of the core
    girths: Array  # (S,) the usual distance to the skin, by which the rows are spaced on the caps
    radii: Array  # (S, ROWS, COLUMNS + 1): the last column repeats the first

    @cached_property
    def normals(self) -> Array:
        """The normal of the smoothed skin at each node: (S, ROWS, COLUMNS + 1, 3)."""
        radii = self.radii[..., :COLUMNS].transpose(1, 2, 0)
        for _ in range(2):
            radii = (radii + _neighbours(radii).sum(axis=0)) / 5
        core, away = (x.transpose(1, 2, 0, 3)[:, :COLUMNS] for x in self._nodes)
        before, after, left, right = _neighbours(core + away * radii[..., None])
        normals = vec.unit(np.cross(right - left, after - before))
        normals[[0, -1]] = away[[0, -1]]
        normals += np.maximum(LEAST_RADIAL - vec.dot(normals, away), 0.0)[..., None] * away
        return _closed(vec.unit(normals).transpose(2, 0, 1, 3))

    @cached_property
    def _nodes(self) -> tuple[Array, Array]:
        """Each node's point on the core, (S, ROWS, 1, 3), and its direction from there."""
        half, girth = self.halves[:, None, None], self.girths[:, None, None] * (np.pi / 2)
        arc = np.linspace(-1, 1, ROWS, dtype=np.float32)[:, None] * (half + girth)
        along, quarters = arc.clip(-half, half), np.linspace(-2, 2, COLUMNS + 1, dtype=np.float32)
        rise, x = (arc - along) / girth, 1 - np.abs(quarters)
        y = np.copysign(1 - np.abs(x), quarters)
        level = (1 - np.abs(rise)) / np.hypot(x, y)
        away = np.stack(np.broadcast_arrays(level * x, level * y, rise), axis=-1)
        return np.stack([0 * along, 0 * along, along], axis=-1), vec.unit(away)

    def gaps(self, solid: Array, points: Array) -> Array:
        """Return how far each point is outside the skin, along the ray from the core."""
        distance, rows, columns = _polar(self.halves[solid], self.girths[solid], points)
        found: Array = distance - _between(self.radii, solid, rows, columns)
        return found

    def contacts(self, solid: Array, points: Array) -> tuple[Array, Array]:
        """Return how far each of (N, 3) points is outside the skin, and the skin's normal there."""
        distance, rows, columns = _polar(self.halves[solid], self.girths[solid], points)
        normals = vec.unit(_between(self.normals, solid, rows, columns))
        slant = vec.dot(normals, directions(self.places(solid, points)))
        return (distance - _between(self.radii, solid, rows, columns)) * slant, normals

    def places(self, solid: Array, points: Array) -> Array:
        """Return the place, (..., 3), that each point is over."""
        half, away = self.halves[solid], points.copy()
        along = np.clip(points[..., 2], -half, half)
        away[..., 2] -= along
        places = vec.unit(away)
        places[..., 2] += along / half
        return places

    def points(self, solid: Array, places: Array) -> Array:
        """Return the skin's point, (..., 3), at each place."""
        core = np.multiply.outer(places[..., 2].clip(-1, 1) * self.halves[solid], vec.UP)
        near = core + directions(places) * self.girths[solid][..., None]
        found: Array = near - directions(places) * self.gaps(solid, near)[..., None]
        return found

    @cached_property
    def boxes(self) -> Array:
        """The least and the greatest corner of each solid: (S, 2, 3)."""
        grids = np.array([self.grid(solid).T.reshape(3, -1) for solid in range(len(self.halves))])
        return np.stack([grids.min(axis=2), grids.max(axis=2)], axis=1)

    def grid(self, solid: int) -> Array:
        """Return the skin's point at each node of one map: (ROWS, COLUMNS + 1, 3)."""
        core, away = self._nodes
        found: Array = core[solid] + away[solid] * self.radii[solid, ..., None]
        return found


def directions(places: Array) -> Array:
    """Return the unit direction from the core to each place."""
    away = places.copy()
    away[..., 2] -= places[..., 2].clip(-1, 1)
    return vec.unit(away)


def fit_solids(halves: Sequence[float], skins: Sequence[Array], margin: float) -> Solids:
    """Make a solid from each half length and its skin, (N, 3) in its own space.

    Each is `margin` thicker all round.
    """
    girths = [
        max(float(_polar(half, 1.0, skin[::7])[0].mean()), vec.TINY)
        for half, skin in zip(halves, skins, strict=True)
    ]
    radii = np.array([_outermost(*each) for each in zip(halves, girths, skins, strict=True)])
    radii = np.maximum(radii.reshape(-1, ROWS, COLUMNS) + margin, 0.0)
    return Solids(np.array(halves, np.float32), np.array(girths, np.float32), _closed(radii))


def _closed(maps: Array) -> Array:
    """Repeat the first column of each map after the last."""
    return np.ascontiguousarray(np.concatenate([maps, maps[:, :, :1]], axis=2), np.float32)


def _polar(half: Array | float, girth: Array | float, points: Array) -> tuple[Array, Array, Array]:
    """Return each point's distance from the core, and its fractional row and column.

    Angles are diamond angles, which count along a square and not a circle, as that is far quicker.
    """
    x, y, z = vec.unpack(points)
    along = np.minimum(np.maximum(z, -half), half)
    beyond, level = z - along, x * x + y * y
    arc = along + girth * (np.pi / 2) * beyond / (np.abs(beyond) + np.sqrt(level) + vec.TINY)
    rows = (arc / (2 * half + np.pi * girth) + 0.5) * (ROWS - 1)
    quarters = np.copysign(1 - x / (np.abs(x) + np.abs(y) + vec.TINY), y)
    return np.sqrt(level + beyond * beyond), rows, (quarters + 2) * (COLUMNS / 4)


def _between(maps: Array, solid: Array, rows: Array, columns: Array) -> Array:
    """Interpolate maps bilinearly."""
    row, column = (
        np.minimum(rows.astype(int), ROWS - 2),
        np.minimum(columns.astype(int), COLUMNS - 1),
    )
    down, across = (rows - row).astype(maps.dtype), (columns - column).astype(maps.dtype)
    if maps.ndim > 3:
        down, across = down[..., None], across[..., None]
    flat, cell = maps.reshape(-1, *maps.shape[3:]), (solid * ROWS + row) * (COLUMNS + 1) + column
    a, b, c, d = (flat.take(cell + step, axis=0) for step in (0, 1, COLUMNS + 1, COLUMNS + 2))
    upper = a + (b - a) * across
    found: Array = upper + (c + (d - c) * across - upper) * down
    return found


def _outermost(half: float, girth: float, skin: Array) -> Array:
    """Return the distance to the outer layer of the `skin` at each node: (ROWS, COLUMNS)."""
    distance, rows, columns = _polar(half, girth, skin)
    cell = np.rint(rows).astype(int) * COLUMNS + np.rint(columns).astype(int) % COLUMNS
    furthest = np.zeros(ROWS * COLUMNS)
    np.maximum.at(furthest, cell, distance)
    # A small cell may have caught only an inner layer, which its neighbours show.
    around = np.sort(_neighbours(furthest.reshape(ROWS, COLUMNS)), axis=0)[-3]
    furthest = np.maximum(furthest, around.ravel())
    outer = distance > furthest[cell] * (1 - LAYER * 2 * np.pi / COLUMNS)
    counts, sums = (
        np.bincount(cell[outer], x, ROWS * COLUMNS).reshape(ROWS, COLUMNS).astype(float)
        for x in (None, distance[outer])
    )
    for pole in (0, -1):
        counts[pole], sums[pole] = counts[pole].sum(), sums[pole].sum()
    known = counts > 0
    radii: Array = sums / np.maximum(counts, 1)
    while known.any() and not known.all():
        near, total = _neighbours(known).sum(axis=0), _neighbours(radii).sum(axis=0)
        radii, known = np.where(known, radii, total / np.maximum(near, 1)), known | (near > 0)
    return radii


def _neighbours(values: Array) -> Array:
    """Return the four neighbours of each node of a map: (4, ROWS, COLUMNS, ...)."""
    found: Array = values.reshape(ROWS * COLUMNS, *values.shape[2:]).take(_NEIGHBOURS, axis=0)
    return found
