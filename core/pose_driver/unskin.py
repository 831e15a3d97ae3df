"""Invert a deformation: find the vertices at rest that it takes to a wanted shape."""

from collections.abc import Callable

import numpy as np

from ..math import vec
from ..math.vec import Array

# Lengths are shares of the mesh's size, which is the diagonal of its bounding box.
EXACT = 2e-6  # about what single precision leaves
_STEP = 0.01  # by which vertices are moved to see how the deformation follows
_FLATTENED = 1e-2  # a direction that is squashed to less than this cannot be sculpted in
_MOST_ROUNDS = 12
_LEAST_PROGRESS = 0.8  # smoothing never gives way, and more rounds would only grow spikes


def size_of(points: Array) -> float:
    return float(vec.norm(np.ptp(points, axis=0))) or 1.0


def unskin(deform: Callable[[Array], Array], wanted: Array, start: Array) -> tuple[Array, float]:
    """Return the points, (n, 3), that `deform` takes to `wanted`, and the largest miss.

    This is Newton's method from `start`. Skinning is affine at each vertex, so one step is exact
    for it. Vertices that are where they should be already do not move.
    """
    size, posed = size_of(start), deform(start)
    points, miss = start, vec.norm(wanted - posed)
    if miss.max() <= EXACT * size:
        return points, float(miss.max())
    slopes = [(deform(start + axis * _STEP * size) - posed) / (_STEP * size) for axis in np.eye(3)]
    inverse = np.linalg.pinv(np.stack(slopes, axis=-1), _FLATTENED)
    for number in range(_MOST_ROUNDS):
        steps = (inverse @ (wanted - posed)[..., None])[..., 0]
        tried = points + steps * (miss > EXACT * size)[:, None]
        left = vec.norm(wanted - (posed := deform(tried)))
        if number and np.linalg.norm(left) > _LEAST_PROGRESS * np.linalg.norm(miss):
            break
        points, miss = tried, left
        if miss.max() <= EXACT * size:
            break
    return points, float(miss.max())
