"""4 by 4 matrices that act on column vectors."""

import numpy as np

from . import quat, vec
from .vec import Array

UNIFORM_SCALE = 1e-3  # share by which axes may differ, as they do after a file's rounding
_COLLAPSED = 1e-18  # a determinant below which a matrix scales everything to nothing


def transform(matrix: Array, points: Array) -> Array:
    """Apply one (4, 4) matrix to (..., 3) points."""
    moved: Array = points @ matrix[:3, :3].T + matrix[:3, 3]
    return moved


def rotation_of(matrices: Array) -> Array:
    """Extract the rotations, (..., 4), of (..., 4, 4) or (..., 3, 3) matrices.

    A mirrored matrix counts as a rotation with a negative scale.
    """
    axes = vec.unit(matrices[..., :3, :3].swapaxes(-1, -2)).swapaxes(-1, -2)
    determinant = vec.dot(vec.cross(axes[..., 0], axes[..., 1]), axes[..., 2])
    return quat.from_matrix(axes * np.sign(determinant)[..., None, None])


def inverse(matrices: Array) -> tuple[Array, Array]:
    """Invert (..., 4, 4) matrices. Also returns which of them, (...,), have an inverse.

    For many small matrices, cofactors are several times quicker than numpy's solver.
    """
    x, y, z, place = (matrices[..., :3, column] for column in range(4))
    rows = np.stack([vec.cross(y, z), vec.cross(z, x), vec.cross(x, y)], axis=-2)
    volume = vec.dot(rows[..., 0, :], x)
    whole = np.abs(volume) > _COLLAPSED
    out = np.zeros(matrices.shape)
    out[..., :3, :3] = rows / np.where(whole, volume, 1.0)[..., None, None]
    out[..., :3, 3], out[..., 3, 3] = -vec.dot(out[..., :3, :3], place[..., None, :]), 1.0
    return out, whole


def scale_of(matrix: Array) -> float:
    """Return the uniform scale that changes volume as the matrix does; negative if it mirrors."""
    return float(np.cbrt(np.linalg.det(matrix[:3, :3])))


def is_uniform(matrix: Array) -> bool:
    """Tell whether the matrix scales every direction alike."""
    sizes = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    return bool(sizes[0] - sizes[-1] <= UNIFORM_SCALE * sizes[0])
