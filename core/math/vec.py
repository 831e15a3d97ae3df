"""Vectors on the last axis, over any leading shape."""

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


def empty(*shape: int) -> Array:
    """An array with its frames adjacent in memory, so that one bone's channel is contiguous."""
    return np.empty(shape, order="F")


def pack(*parts: Array) -> Array:
    """Stack components on a new last axis."""
    out = empty(*np.broadcast(*parts).shape, len(parts))
    for index, part in enumerate(parts):
        out[..., index] = part
    return out


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def cross(a: Array, b: Array) -> Array:
    ax, ay, az = a[..., 0], a[..., 1], a[..., 2]
    bx, by, bz = b[..., 0], b[..., 1], b[..., 2]
    return pack(ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx)


def norm(v: Array) -> Array:
    return np.sqrt(dot(v, v))


def unit(v: Array) -> Array:
    """Length one; a zero vector stays zero."""
    return v / np.maximum(norm(v), TINY)[..., None]


def reject(v: Array, axis: Array) -> Array:
    """The part of `v` across the unit vector `axis`."""
    return v - dot(v, axis)[..., None] * axis


def angle(a: Array, b: Array) -> Array:
    """Unsigned angle in radians, accurate near 0 and pi."""
    return np.arctan2(norm(cross(a, b)), dot(a, b))


def wrap(angles: Array) -> Array:
    """The same angles from -pi to pi."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def azimuth(v: Array) -> Array:
    """The angle to the left of FORWARD, seen from above."""
    return np.arctan2(v[..., 0], -v[..., 1])


def nearest_axis(v: Array) -> str:
    """The key in AXES closest to one vector."""
    return max(AXES, key=lambda name: float(AXES[name] @ v))


def smoothstep(x: Array, low: float, high: float) -> Array:
    t = np.clip((x - low) / (high - low), 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)


def eased_below(x: Array, limit: Array, zone: Array) -> Array:
    """`x` until it is within `zone` of `limit`, then easing towards `limit`."""
    zone = np.maximum(zone, TINY)
    over = np.maximum(x - (limit - zone), 0.0)
    return x - over - zone * np.expm1(-over / zone)


def soft_limit(x: Array, limit: float) -> Array:
    """`x` up to half of `limit`, then easing towards `limit`. For x >= 0."""
    half = max(limit / 2, TINY)
    return np.minimum(x, half) + half * np.tanh(np.maximum(x - half, 0.0) / half)
