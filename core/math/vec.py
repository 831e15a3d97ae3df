"""Vectors on the last axis, over any leading shape."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# A character in the reference pose stands on Z and faces -Y, as Blender's own rigs do.
LEFT = np.array([1.0, 0.0, 0.0])
FORWARD = np.array([0.0, -1.0, 0.0])
UP = np.array([0.0, 0.0, 1.0])
FLAT = np.array([1.0, 1.0, 0.0])
AXES = {
    "X": LEFT,
    "Y": -FORWARD,
    "Z": UP,
    "-X": -LEFT,
    "-Y": FORWARD,
    "-Z": -UP,
}
TINY = 1e-12

# In numbers. Below FEW, calling numpy costs more than the arithmetic, so products take a form
# with few calls. Above BLOCK, their temporary arrays would fall out of the processor's cache.
FEW = 1600
BLOCK = 32_768

_BASIS = np.eye(3)
_CROSS = np.cross(_BASIS[:, None], _BASIS)  # the Levi-Civita symbol


def empty(*shape: int) -> Array:
    """Make an array with its frames adjacent in memory, so that a bone's channel is contiguous."""
    return np.empty(shape, order="F")


def pack(*parts: Array) -> Array:
    """Stack components on a new last axis."""
    out = np.empty((*np.broadcast(*parts).shape, len(parts)), order="F")
    for index, part in enumerate(parts):
        out[..., index] = part
    return out


def unpack(v: Array) -> list[Array]:
    """Split off the last axis, as views of each component."""
    return [v[..., index] for index in range(v.shape[-1])]


def linear(matrix: Array, v: Array) -> Array:
    """Multiply (..., J) vectors by one (K, J) matrix, or (F, B, J) by a matrix for each bone.

    Frames stay adjacent in memory.
    """
    if matrix.ndim == 3:
        return (matrix @ v.transpose(1, 2, 0)).transpose(2, 0, 1)
    if v.ndim < 3:
        return (matrix @ v.T).T
    return (matrix @ v.T.reshape(v.shape[-1], -1)).reshape(len(matrix), *v.shape[-2::-1]).T


def bilinear(table: Array, a: Array, b: Array) -> Array:
    """Sum a[i] * b[j] * table[i, j] over i and j, for (..., I) and (..., J) vectors.

    `table` is (I, J, K), and the result is (..., K). It is quick if there are few vectors, or if
    either side is a single one.
    """
    if a.ndim == 1 and b.ndim == 1:
        single: Array = a.dot(b.dot(table))
        return single
    if a.ndim == 1:
        return linear((a @ table.swapaxes(0, 1)).T, b)
    if b.ndim == 1:
        return linear((b @ table).T, a)
    i, j, k = table.shape
    if a.size + b.size > FEW:
        products = np.multiply(a[..., None, :], b[..., :, None], order="F")
        flat = products.reshape((*products.shape[:-2], i * j), order="F")
        return linear(table.reshape(-1, k).T, flat)
    products = a[..., :, None] * b[..., None, :]
    sums: Array = products.reshape(-1, i * j).dot(table.reshape(-1, k))
    return sums.reshape((*products.shape[:-2], k))


def in_blocks(kernel: Callable[[Array, Array, Array], None], a: Array, b: Array) -> Array:
    """Call `kernel(a, b, out)` on a few bones at a time, and return `out`, as wide as `b`."""
    out = empty(*np.broadcast(a[..., 0], b[..., 0]).shape, b.shape[-1])
    if out.ndim < 3 or out.size <= BLOCK:
        kernel(a, b, out)
        return out
    a, b = (np.broadcast_to(each, (*out.shape[:-1], each.shape[-1])) for each in (a, b))
    step = max(BLOCK // out[:, 0].size, 1)
    for start in range(0, out.shape[1], step):
        block = np.s_[:, start : start + step]
        kernel(a[block], b[block], out[block])
    return out


def dot(a: Array, b: Array) -> Array:
    if a.ndim == 1 and b.ndim == 1:
        single: Array = a.dot(b)
        return single
    few = a.size + b.size <= FEW
    sums: Array = np.add.reduce(a * b, -1) if few else np.einsum("...i,...i->...", a, b)
    return sums


def cross(a: Array, b: Array) -> Array:
    if a.size + b.size <= FEW or a.ndim == 1 or b.ndim == 1:
        return bilinear(_CROSS, a, b)
    return in_blocks(_cross, a, b)


def _cross(a: Array, b: Array, out: Array) -> None:
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        np.subtract(a[..., j] * b[..., k], a[..., k] * b[..., j], out=out[..., i])


def norm(v: Array) -> Array:
    return np.sqrt(dot(v, v))


def unit(v: Array) -> Array:
    """Scale to length one. A zero vector stays zero."""
    return v / np.maximum(norm(v), TINY)[..., None]


def reject(v: Array, axis: Array) -> Array:
    """Return the part of `v` that is perpendicular to the unit vector `axis`."""
    across: Array = v - dot(v, axis)[..., None] * axis
    return across


def angle(a: Array, b: Array) -> Array:
    """Return the unsigned angle between vectors in radians, accurate near 0 and pi."""
    return np.arctan2(norm(cross(a, b)), dot(a, b))


def wrap(angles: Array) -> Array:
    """Bring angles into the range -pi to pi."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def azimuth(v: Array) -> Array:
    """Return the angle to the left of FORWARD, seen from above."""
    return np.arctan2(v[..., 0], -v[..., 1])


def nearest_axis(v: Array) -> str:
    """Return the key in AXES that is closest to one vector."""
    return max(AXES, key=lambda name: float(AXES[name] @ v))


def smoothstep(x: Array, low: float, high: float) -> Array:
    """Rise from 0 at `low` to 1 at `high` along a cubic that is level at both."""
    t = np.minimum(np.maximum((x - low) / (high - low), 0.0), 1.0)  # quicker than np.clip
    eased: Array = t * t * (3.0 - 2.0 * t)
    return eased


def eased_below(x: Array, limit: Array, zone: Array) -> Array:
    """Keep `x` until it is within `zone` of `limit`, and from there ease it towards `limit`."""
    zone = np.maximum(zone, TINY)
    over = np.maximum(x - (limit - zone), 0.0)
    eased: Array = x - over - zone * np.expm1(-over / zone)
    return eased


def soft_limit(x: Array, limit: Array | float) -> Array:
    """Keep x >= 0 up to half of `limit`, and from there ease it towards `limit`."""
    half = np.maximum(limit / 2, TINY)
    eased: Array = np.minimum(x, half) + half * np.tanh(np.maximum(x - half, 0.0) / half)
    return eased
