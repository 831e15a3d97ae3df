"""Read and write all of a curve's keys at once, with their handles and interpolation."""

from typing import Any

import numpy as np
from bpy.types import FCurve

from ...core.math.vec import Array
from ...core.poses import keys as model
from ...core.poses.key_fit import rounding
from ...core.poses.keys import KEY, LEFT, LEFT_TYPE, RIGHT, RIGHT_TYPE, Keys
from ..system.bulk import read_floats

_POINTS = ("handle_left", "co", "handle_right")
_STYLES = ("interpolation", "easing", "type", "handle_left_type", "handle_right_type")
_EFFECTS = ("back", "amplitude", "period")
_SMOOTHINGS = ("NONE", "CONT_ACCEL")
_SELECTIONS = ("select_left_handle", "select_control_point", "select_right_handle")
# Automatic handles depend on one another, so fixing those at the ends mostly mends the others.
_ROUNDS_FROM_THE_ENDS = 2


def read(curve: FCurve) -> Keys:
    points = curve.keyframe_points
    styles = np.empty((len(_STYLES), len(points)), np.uint8)
    for name, row in zip(_STYLES, styles, strict=True):
        points.foreach_get(name, row)
    return Keys(
        _points(curve),
        styles.T.astype(int),
        np.stack([read_floats(points, name) for name in _EFFECTS], axis=1),
        _SMOOTHINGS.index(curve.auto_smoothing),
    )


def _points(curve: FCurve) -> Array:
    return np.stack([read_floats(curve.keyframe_points, name, 2) for name in _POINTS], axis=1)


def write(curve: Any, keys: Keys) -> None:
    """Replace the curve's keys. Handles stay as given, even automatic ones, until it is edited."""
    points = curve.keyframe_points
    if curve.auto_smoothing != (smoothing := _SMOOTHINGS[keys.smoothing]):
        curve.auto_smoothing = smoothing  # first, as this moves the automatic handles
    if len(points) != len(keys):
        points.clear()
        points.add(len(keys))
    for names, table, kind in (
        (_POINTS, keys.points, np.float32),
        (_STYLES, keys.styles, np.uint8),
        (_EFFECTS, keys.effects, np.float32),
    ):
        for name, column in zip(names, table.swapaxes(0, 1), strict=True):
            points.foreach_set(name, np.ascontiguousarray(column, kind).reshape(-1))


def write_settled(curve: Any, keys: Keys, shaped: Array, tolerance: float = 0.0) -> None:
    """Replace the curve's keys, and let Blender work out their automatic handles.

    `shaped`, (N - 1,), marks the segments that must keep their shape. A handle of theirs that would
    move by more than `tolerance` is made Aligned, or else Free, so that it stays where it is.
    """
    keys = keys.take(slice(None))
    bezier = shaped & (keys.styles[:-1, model.INTERPOLATION] == model.BEZIER)
    matters = np.stack([np.append(False, bezier), np.append(bezier, False)], axis=1)
    limits = rounding(keys.times) / 10 + model.SAME_FRAME, max(tolerance, rounding(keys.values))
    types, sides = keys.styles[:, LEFT_TYPE : RIGHT_TYPE + 1], [LEFT, RIGHT]
    for number in range(2 * len(keys) + 1):
        write(curve, keys)
        curve.update()
        if not matters.any():
            return
        now = _points(curve)
        moved = (np.abs(now - keys.points)[:, sides] > limits).any(axis=2) & matters
        wrong = np.flatnonzero(moved.any(axis=1) & (types != model.FREE).any(axis=1))
        if not len(wrong):
            return
        if number < _ROUNDS_FROM_THE_ENDS:
            wrong = np.unique(wrong[[0, -1]])
        automatic = np.isin(types[wrong], (model.AUTO, model.AUTO_CLAMPED)).all(axis=1)
        types[wrong] = np.where(automatic, model.ALIGNED, model.FREE)[:, None]
        _point_outer_handles(keys, now, wrong, matters)


def _point_outer_handles(keys: Keys, now: Array, rows: Array, matters: Array) -> None:
    """Give these keys' handles that do not matter the length in `now`, in line with the others."""
    for side, (own, other) in enumerate(((LEFT, RIGHT), (RIGHT, LEFT))):
        loose = rows[~matters[rows, side] & (keys.styles[rows, LEFT_TYPE] == model.ALIGNED)]
        places = keys.points[loose, KEY]
        arms, reach = keys.points[loose, other] - places, now[loose, own, :1] - places[:, :1]
        slopes = np.divide(arms, arms[:, :1], out=np.zeros_like(arms), where=arms[:, :1] != 0)
        keys.points[loose, own] = places + reach * slopes


def select(curve: Any, chosen: Array) -> None:
    """Select these keys, (N,) bool, with their handles, and deselect the others."""
    for name in _SELECTIONS:
        curve.keyframe_points.foreach_set(name, np.ascontiguousarray(chosen))


def has_modifiers(curve: FCurve) -> bool:
    return any(not each.mute for each in curve.modifiers)
