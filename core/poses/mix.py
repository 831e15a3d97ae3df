"""Go part of the way to a pose, or past it. All is prepared once, so that a step is quick.

Arrays have any leading shape. NaN in a goal leaves that value as it is. With a `reference`, the
goal's difference from it is added to the start.
"""

from typing import Protocol

import numpy as np

from ..math import quat, rotation_modes, vec
from ..math.vec import Array
from .model import filled

MIN_ANGLE = 1e-5  # radians; the axis of a smaller rotation is rounding error
MIN_SCALE = 1e-9  # a reference scale below this cannot be divided by, and counts as one


class Mix(Protocol):
    """Values that go from `start` at a factor of 0 to a goal at 1, and beyond at other factors."""

    start: Array

    def at(self, factor: float) -> Array: ...


class LinearMix:
    """Interpolates numbers in a straight line, within `limits` if there are any."""

    def __init__(
        self,
        start: Array,
        goal: Array,
        reference: Array | None = None,
        limits: tuple[Array | float, Array | float] | None = None,
    ) -> None:
        self.start, self._limits = start, limits
        self._end = filled(goal if reference is None else start + goal - reference, start)

    def at(self, factor: float) -> Array:
        values = self._end if factor == 1 else self.start + factor * (self._end - self.start)
        return values if self._limits is None else np.clip(values, *self._limits)


def scale_mix(start: Array, goal: Array, reference: Array | None) -> LinearMix:
    """Mix scales. Adding a scale to another multiplies by it."""
    if reference is None:
        return LinearMix(start, goal)
    return LinearMix(start, start * goal / np.where(np.abs(reference) > MIN_SCALE, reference, 1.0))


def slider_mix(start: Array, goal: Array, reference: Array | None, low: float, high: float) -> Mix:
    """Mix a property. One that stays within 0 to 1, as an IK switch does, is kept within that."""
    ends = np.stack(np.broadcast_arrays(start, filled(goal, start)))
    unit = (ends.min(axis=0) >= 0) & (ends.max(axis=0) <= 1)
    limits = np.where(unit, max(low, 0.0), low), np.where(unit, min(high, 1.0), high)
    return LinearMix(start, goal, reference, limits)


class StepMix:
    """Switches whole numbers and toggles all at once half way, and never sums them."""

    def __init__(self, start: Array, goal: Array, reference: Array | None) -> None:
        self.start = start
        self._end = filled(np.where(goal == reference, np.nan, goal), start)

    def at(self, factor: float) -> Array:
        return self._end if factor >= 0.5 else self.start


class RotationMix:
    """Interpolates rotations along the shortest arc, giving values in one rotation mode.

    `goal` and `reference` are quaternions. `exact` has the values to end on, where the pose has
    them in this mode. `locks` is (..., 4) for W, X, Y and Z, and `by_euler` says where a quaternion
    or an axis is locked as XYZ angles.
    """

    def __init__(
        self,
        mode: str,
        start: Array,
        goal: Array,
        exact: Array,
        reference: Array | None,
        locks: Array,
        by_euler: Array,
    ) -> None:
        self.mode, self.start = mode, start
        self._from = rotation_modes.decode(start, mode)
        rotvec = quat.to_rotvec(
            quat.mul(quat.inverse(self._from if reference is None else reference), goal)
        )
        axes, self._angle = _unwound(rotvec)
        # The rotation 180° along the same arc, so that a step is one sine and one cosine.
        self._across = quat.mul(self._from, quat.from_axis_angle(axes, np.pi))
        self._exact = exact if reference is None else exact * np.nan
        self._angle_locks = locks[..., 1:] & by_euler[..., None] & (len(mode) > 3)
        self._locks = locks[..., 1:] if len(mode) == 3 else locks & ~by_euler[..., None]
        self._locks = self._locks | self._angle_locks.all(axis=-1, keepdims=True)

    def at(self, factor: float) -> Array:
        if factor == 0:
            return self.start
        half = self._angle * (factor / 2)
        rotations = self._from * np.cos(half) + self._across * np.sin(half)
        exact = self._exact
        if self._angle_locks.any():
            had = quat.to_euler(self._from, "XYZ")
            angles = np.where(self._angle_locks, had, quat.to_nearest_euler(rotations, "XYZ", had))
            rotations = quat.from_euler(angles, "XYZ")
            exact = np.where(self._angle_locks.any(axis=-1, keepdims=True), np.nan, exact)
        values = rotation_modes.encode_near(rotations, self.mode, self.start)
        if len(values) > 1:  # frames of a snippet, which must also follow on from one another
            values = np.stack(
                [rotation_modes.encode(each, self.mode) for each in rotations.swapaxes(0, 1)],
                axis=1,
            )
            values = _from_near(values, self.mode, self.start[0])
        return np.where(self._locks, self.start, filled(exact, values) if factor == 1 else values)


def _unwound(rotvecs: Array) -> tuple[Array, Array]:
    """Split (frames, ..., 3) rotation vectors into axes, and angles with a last axis of one.

    Only the first frame takes the shortest arc. Later ones follow on from it, past a half turn
    too, or a part of a snippet that spins would jump there.
    """
    axes, angles = vec.unit(rotvecs), vec.norm(rotvecs)[..., None]
    if rotvecs.ndim < 2 or len(rotvecs) == 1:
        return axes, angles
    frames = np.arange(len(axes)).reshape(-1, *[1] * (axes.ndim - 1))
    known = np.maximum.accumulate(np.where(angles > MIN_ANGLE, frames, 0), axis=0)
    held = np.take_along_axis(axes, known, axis=0)
    flips = np.where(vec.dot(held[1:], held[:-1]) < 0, -1.0, 1.0)[..., None]
    signs = np.concatenate([np.ones_like(flips[:1]), np.cumprod(flips, axis=0)])
    return held * signs, np.unwrap(vec.dot(rotvecs, held)[..., None] * signs, axis=0)


def _from_near(values: Array, mode: str, start: Array) -> Array:
    """Give (frames, bones, size) rotations the sign, or the whole turns, nearest to `start`."""
    if mode == "QUATERNION":
        return values * np.where(vec.dot(values[0], start) < 0, -1.0, 1.0)[..., None]
    turns = np.round((start - values[0]) / (2 * np.pi)) if len(mode) == 3 else 0.0
    return values + 2 * np.pi * turns
