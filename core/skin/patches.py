"""Choose the few points of a skin that stand for it, in small patches that are tested together."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ..math import vec
from ..math.vec import Array

PATCH = 12  # points
FEWEST = {"hand": 4, "forearm": 3, "upper_arm": 3, "thigh": 6, "shin": 4, "foot": 3}  # patches
MOST = 12  # on one segment, however large
STRETCH = 1.1  # the most that a patch is taken to grow as its joint bends
CANDIDATES = 8  # samples to choose from, for each point
EXTREMES = 0.6  # of a segment's points may be its outermost, which are those that meet a floor


@dataclass(frozen=True, eq=False)
class Patches:
    """P patches of skin at rest. Each is on one segment."""

    points: Array  # (P, PATCH, 3) in the world
    bones: Array  # (P, PATCH, I) that move each point
    weights: Array  # (P, PATCH, I)
    segments: Array  # (P,) bones
    parts: Array  # (P,) text, as in Segments
    along: Array  # (P,) how far down a limb's segment its middle is, from 0 to 1
    supports: Array  # (P,) text: what it rests on the floor as, such as "knee.L", or ""

    @cached_property
    def reach(self) -> Array:
        """How far each patch's points may be from its centre, (P,)."""
        found: Array = vec.norm(self.points - self.points.mean(axis=1, keepdims=True)).max(axis=1)
        return STRETCH * found


def pick_patches(points: Array, part: str, spacing: float) -> Array:
    """Pick the rows, (P, PATCH), of one segment's (N, 3) points that are about `spacing` apart."""
    points = np.asfortranarray(points - points[0], np.float32)
    a, b, c = np.ptp(points, axis=0) / spacing
    area = (a * b + b * c + c * a) * np.pi / 3  # of the ellipsoid in its box, in points
    fewest = FEWEST.get(part.partition(".")[0].rstrip("0123456789"), 1)
    count = PATCH * min(max(round(area / PATCH), fewest), MOST)

    picked = np.unique((sphere(round(EXTREMES * count)) @ points.T).argmax(axis=1)).tolist()
    # Farthest-point sampling fills in between them. A row of one table times a row of the other
    # is a squared distance.
    rows = np.append(picked, np.arange(0, len(points), max(len(points) // (CANDIDATES * count), 1)))
    others = points[rows]
    lengths, ones = vec.dot(others, others), np.ones(len(rows), np.float32)
    first, second = (
        np.column_stack([-2 * others, lengths, ones]),
        np.vstack([others.T, ones, lengths]),
    )
    nearest = (first[: len(picked)] @ second).min(axis=0)
    while len(picked) < count:
        picked.append(rows[farthest := nearest.argmax()])
        np.minimum(nearest, first[farthest] @ second, out=nearest)
    return np.array(_split(points, np.array(picked)))


@cache
def sphere(count: int) -> Array:
    """Return unit directions, (count, 3), spread evenly as a Fibonacci lattice."""
    z, around = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - z**2)
    return np.stack([ring * np.cos(around), ring * np.sin(around), z], axis=-1, dtype=np.float32)


def _split(points: Array, rows: Array) -> list[Array]:
    """Halve these points along their longest side, until each half is a patch."""
    if len(rows) == PATCH:
        return [rows]
    own = points[rows]
    # A mesh has many ties, and the default sort orders them by numpy's version and the processor.
    rows = rows[own[:, np.ptp(own, axis=0).argmax()].argsort(kind="stable")]
    cut = len(rows) // PATCH // 2 * PATCH
    return _split(points, rows[:cut]) + _split(points, rows[cut:])
