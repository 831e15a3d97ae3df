"""Choose the few points of a skin that stand for it, in small patches that are tested together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..math import vec
from ..math.vec import Array

PATCH = 12  # points
SPACING = 0.05  # body sizes between points, about 4 cm on a person
FEWEST = {"hand": 4, "forearm": 3, "upper_arm": 3, "thigh": 6, "shin": 4, "foot": 3}  # patches
MOST = 12  # on one segment, however large
STRETCH = 1.2  # the most that a patch is taken to grow as its joint bends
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


def pick_patches(points: Array, part: str, size: float) -> Array:
    """Pick the rows, (P, PATCH), of one segment's (N, 3) points that make its patches."""
    a, b, c = np.ptp(points, axis=0) / (SPACING * size)
    area = (a * b + b * c + c * a) * np.pi / 3  # of the ellipsoid in its box, in points
    fewest = FEWEST.get(part.partition(".")[0].rstrip("0123456789"), 1)
    count = PATCH * min(max(round(area / PATCH), fewest), MOST)

    centred = (points - points.mean(axis=0)).astype(np.float32)
    picked = np.unique((sphere(round(EXTREMES * count)) @ centred.T).argmax(axis=1)).tolist()
    # Farthest-point sampling fills in between them.
    rows = np.arange(0, len(points), max(len(points) // (CANDIDATES * count), 1))
    others = centred[rows]
    lengths = vec.dot(others, others)

    def squared_distances(chosen: Array) -> Array:
        found: Array = lengths - 2 * chosen @ others.T + (chosen * chosen).sum(-1, keepdims=True)
        return found

    nearest = squared_distances(centred[picked]).min(axis=0)
    while len(picked) < count:
        picked.append(rows[nearest.argmax()])
        np.minimum(nearest, squared_distances(centred[picked[-1]]), out=nearest)
    return np.array(_split(points, np.array(picked)))


def sphere(count: int) -> Array:
    """Return unit directions, (count, 3), spread evenly as a Fibonacci lattice."""
    z, around = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - z**2)
    return np.stack([ring * np.cos(around), ring * np.sin(around), z], axis=-1, dtype=np.float32)


def _split(points: Array, rows: Array) -> list[Array]:
    """Halve these points along their longest side, until each half is a patch."""
    if len(rows) == PATCH:
        return [rows]
    rows = rows[np.argsort(points[rows, np.ptp(points[rows], axis=0).argmax()])]
    cut = len(rows) // PATCH // 2 * PATCH
    return _split(points, rows[:cut]) + _split(points, rows[cut:])
