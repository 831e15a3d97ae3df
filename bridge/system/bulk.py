"""Read one property of a whole collection as an array."""

from typing import Any

import numpy as np

from ...core.math.vec import Array


def read_floats(collection: Any, name: str, *shape: int) -> Array:
    """Read one property of every item, as (items, *shape). Blender copies float32 fastest."""
    values = np.empty((len(collection), *shape), np.float32)
    collection.foreach_get(name, values.reshape(-1))
    return values.astype(float)


def read_matrices(collection: Any, name: str) -> Array:
    """Read a matrix of every item, as (items, 4, 4) in row-major order."""
    return read_floats(collection, name, 4, 4).swapaxes(1, 2)
