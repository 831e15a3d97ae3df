"""Convert quaternions to and from the channels of each of Blender's rotation modes."""

import numpy as np

from . import quat, vec
from .vec import Array

NO_AXIS = 1e-7  # radians; the axis of a smaller rotation is rounding noise


def channel(mode: str) -> str:
    """Name the property that holds the rotation in this mode."""
    named = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
    return named.get(mode, "rotation_euler")


def decode(values: Array, mode: str) -> Array:
    """Convert a channel's values, (..., 3) or (..., 4), to unit quaternions."""
    if mode == "QUATERNION":
        return quat.normalize(values)
    if mode == "AXIS_ANGLE":
        return quat.from_rotvec(vec.unit(values[..., 1:]) * values[..., :1])
    return quat.from_euler(values, mode)


def encode(rotations: Array, mode: str) -> Array:
    """Convert (F, 4) rotations to a channel's values, with no jump from frame to frame."""
    if mode not in ("QUATERNION", "AXIS_ANGLE"):
        return quat.to_continuous_euler(rotations, mode)
    rotations = quat.continuous(rotations)
    if mode == "QUATERNION":
        return rotations
    # Passing through no rotation reverses the axis; a signed angle lets it stay.
    sine = vec.norm(rotations[:, 1:])
    latest = np.maximum.accumulate(np.where(sine > NO_AXIS, np.arange(len(sine)), 0))
    axes = np.where(sine[latest, None] > NO_AXIS, vec.unit(rotations[latest, 1:]), -vec.FORWARD)
    flips = np.cumsum(np.append(False, vec.dot(axes[1:], axes[:-1]) < 0)) % 2
    axes = axes * np.where(flips, -1.0, 1.0)[:, None]
    half = np.unwrap(np.arctan2(vec.dot(rotations[:, 1:], axes), rotations[:, 0]))
    return np.column_stack([2 * half, axes])


def encode_near(rotations: Array, mode: str, hint: Array) -> Array:
    """Convert (..., 4) rotations to a channel's values, each the choice nearest to `hint`."""
    if mode == "QUATERNION":
        return rotations * np.where(vec.dot(rotations, hint) < 0, -1.0, 1.0)[..., None]
    if mode != "AXIS_ANGLE":
        return quat.to_nearest_euler(rotations, mode, hint)
    rotvec = quat.to_rotvec(rotations)
    angle = vec.norm(rotvec)[..., None]
    axis = np.where(angle > NO_AXIS, vec.unit(rotvec), hint[..., 1:])
    sign = np.where(vec.dot(axis, hint[..., 1:]) < 0, -1.0, 1.0)[..., None]
    return np.concatenate([hint[..., :1] + vec.wrap(sign * angle - hint[..., :1]), sign * axis], -1)
