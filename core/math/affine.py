"""4 by 4 matrices that act on column vectors."""

import numpy as np

from . import quat, vec
from .vec import Array


def transform(matrix: Array, points: Array) -> Array:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def rotation_of(matrices: Array) -> Array:
    """A mirrored matrix counts as a rotation with a negative scale."""
    axes = vec.unit(matrices[..., :3, :3].swapaxes(-1, -2)).swapaxes(-1, -2)
    determinant = vec.dot(vec.cross(axes[..., 0], axes[..., 1]), axes[..., 2])
    return quat.from_matrix(axes * np.sign(determinant)[..., None, None])


def scale_of(matrix: Array) -> float:
    return float(np.cbrt(np.linalg.det(matrix[:3, :3])))


def is_uniform(matrix: Array) -> bool:
    sizes = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    return bool(sizes[0] - sizes[-1] <= 1e-3 * sizes[0])
