"""The numbers by which a pose driver compares poses: swing, twist, whole rotations or locations."""

import math

import numpy as np

from ..math import vec
from ..math.vec import Array

MIN_TWIST_NORM_SQUARED = 1e-12  # a swing of 180° leaves no twist to take out
MIN_SINE = 1e-9  # of half a rotation's angle, below which it has no axis
_ON_PLANE = 1e-6  # as a share of a target's distance from rest, so that rounding puts none past it


def axis_first(axis: str) -> list[int]:
    """Return the indices in a quaternion of w, the twist axis, and the next two axes."""
    return [0, *(1 + ("XYZ".index(axis) + step) % 3 for step in range(3))]


def wound_twist(rotations: Array, axis: str) -> Array:
    """Return the twist of (..., 4) quaternions, from -2 pi to 2 pi as their signs give it."""
    twist: Array = 2 * np.arctan2(rotations[..., axis_first(axis)[1]], rotations[..., 0])
    return twist


def features(values: Array, distance: str, axis: str, seam: float = math.pi) -> Array:
    """Return the numbers that a distance compares, from (..., 4) rotations or (..., 3) locations.

    The swing and twist distances use the swing-twist decomposition about `axis`. A twist is given
    within the full turn that ends at `seam`.
    """
    if values.shape[-1] == 3:
        return values
    values = values * np.where(values[..., :1] < 0, -1.0, 1.0)
    if distance == "TWIST_ANGLE":
        twist = wound_twist(values, axis)[..., None]
        return twist + math.tau * ((twist < seam - math.tau) * 1.0 - (twist > seam))
    if distance != "SWING_ANGLE":
        return values
    w, a, b, c = np.moveaxis(values[..., axis_first(axis)], -1, 0)
    n = np.hypot(w, a)
    split = n * n > MIN_TWIST_NORM_SQUARED
    safe = np.where(split, n, 1.0)
    swing = (
        n,
        np.where(split, (w * b - a * c) / safe, b),
        np.where(split, (w * c + a * b) / safe, c),
    )
    return np.stack(swing, axis=-1)


def logarithm(rotations: Array) -> Array:
    """Turn the features of swings or whole rotations, (..., n + 1), into rotation vectors."""
    sine = vec.norm(rotations[..., 1:])[..., None]
    angle = 2 * np.arctan2(sine, rotations[..., :1])
    vectors: Array = rotations[..., 1:] * angle / np.maximum(sine, MIN_SINE)
    return vectors


def exponential(vectors: Array) -> Array:
    """Undo `logarithm`."""
    angle = vec.norm(vectors)[..., None]
    sine = np.sin(angle / 2) / np.maximum(angle, MIN_SINE)
    return np.concatenate([np.cos(angle / 2), vectors * sine], axis=-1)


def toward(start: Array, ends: Array) -> tuple[Array, Array]:
    """Return the linear functions that are 0 at `start`, (n,), and 1 at each of `ends`, (k, n).

    They are slopes, (k, n), and offsets, (k,), and each is constant across its own direction.
    """
    steps = ends - start
    slopes = steps / np.sum(steps * steps, axis=1, keepdims=True)
    return slopes, -slopes @ start


def outer_planes(rest: Array, targets: Array, apart: float) -> tuple[Array, Array]:
    """Return `toward` the targets that no other lies beyond. Those within `apart` are at rest."""
    slopes, offsets = toward(rest, targets[vec.norm(targets - rest) > apart])
    outer = (targets @ slopes.T + offsets).max(axis=0, initial=0.0) <= 1 + _ON_PLANE
    return slopes[outer], offsets[outer]
