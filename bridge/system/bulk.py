"""Read one property of a whole collection as an array."""

from typing import Any

import numpy as np

from ...core.math.vec import Array


def read_floats(collection: Any, name: str, *shape: int) -> Array:
    """One property of every item. Blender copies single precision fastest."""
    values = np.empty((len(collection), *shape), np.float32)
    collection.foreach_get(name, values.reshape(-1))
    return values.astype(float)


def read_matrices(collection: Any, name: str) -> Array:
    return read_floats(collection, name, 4, 4).swapaxes(1, 2)
