"""Find the curves of an action that were baked, and give them other keys."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from bpy.types import Action, FCurve, Object

from ...core.math.vec import Array
from ..poses.values import Property
from . import actions
from .actions import BEZIER, CONSTANT, LINEAR, SAME_FRAME

# A curve with fewer keys, or with keys further apart on average, was made by hand.
FEWEST_KEYS = 8
BAKED_SPACING = 2.0  # frames
LINEAR_SPACING = 5.0  # frames, for straight lines, as importers make from a lower frame rate
_FREE, _ALIGNED = 0, 3  # handle types as foreach_set takes them


def find(action: Action, obj: Object) -> list[list[FCurve]]:
    """List the baked curves that can become Bezier curves, by property and in order of index.

    The four curves of a quaternion, or of an axis and angle, are taken together or not at all.
    """
    found = []
    for path, curves in actions.playing(action, obj).items():
        keyed = Property.find(obj, path)
        if keyed is None or keyed.kind is not float or path.startswith(actions.SETTINGS_PATH):
            continue
        own = [curve for curve in curves if _can_change(curve) and _is_baked(curve)]
        if own and is_one_rotation(path):
            own = curves if all(map(_can_change, curves)) else []
        if own:
            found.append(sorted(own, key=lambda curve: curve.array_index))
    first, last = span(curve for own in found for curve in own) if found else (0, 0)

    def keeps_period(curve: FCurve) -> bool:
        whole = np.allclose(curve.range()[:], (first, last), 0, SAME_FRAME)
        return whole or not curve.modifiers or len(curve.keyframe_points) == 1

    return [own for own in found if all(map(keeps_period, own))]


def is_one_rotation(path: str) -> bool:
    """Tell whether a property's curves mean something only together."""
    return path.endswith(("rotation_quaternion", "rotation_axis_angle"))


def span(curves: Iterable[FCurve]) -> tuple[float, float]:
    """Return the first and the last frame of those curves that have several keys."""
    ranges = np.array([curve.range() for curve in curves if len(curve.keyframe_points) > 1])
    return float(ranges.min()), float(ranges.max())


def sample_times(curves: Iterable[FCurve]) -> Array:
    """Return the curves' first and last frame, which need not be whole, and all frames between."""
    first, last = span(curves)
    between = np.arange(np.floor(first + SAME_FRAME) + 1, np.ceil(last - SAME_FRAME))
    return np.concatenate([[first], between, [last]])


def _can_change(curve: FCurve) -> bool:
    plain = all(modifier.type == "CYCLES" for modifier in curve.modifiers)
    return plain and not actions.is_locked(curve) and len(curve.keyframe_points) > 0


def _is_baked(curve: FCurve) -> bool:
    """Tell whether a curve is dense, and has no keys that are stepped."""
    if len(curve.keyframe_points) < FEWEST_KEYS:
        return False
    kinds, steps = actions.interpolations(curve), np.diff(actions.keys_of(curve)[:, 0])
    if (kinds[:-1] == CONSTANT).any():
        return False
    most = LINEAR_SPACING if (kinds[:-1] == LINEAR).all() else BAKED_SPACING
    # The median passes over holds, whose keys a bake may have left out.
    return bool(steps.mean() < most + SAME_FRAME or np.median(steps) < 1 + SAME_FRAME)


def set_samples(curve: FCurve, times: Array, values: Array) -> None:
    """Replace a curve's keys by linear ones with these (F,) times and values."""
    _set_keys(curve, np.column_stack([times, values]), LINEAR, _FREE)


def set_bezier(curve: FCurve, left: Array, keys: Array, right: Array) -> None:
    """Replace a curve's keys by Bezier keys with aligned handles. Each argument is (K, 2)."""
    points = _set_keys(curve, keys, BEZIER, _ALIGNED)
    points.foreach_set("handle_left", left.astype(np.float32).ravel())
    points.foreach_set("handle_right", right.astype(np.float32).ravel())
    for name in ("select_control_point", "select_left_handle", "select_right_handle"):
        points.foreach_set(name, np.zeros(len(keys), bool))


def _set_keys(curve: FCurve, keys: Array, interpolation: int, handles: int) -> Any:
    points: Any = curve.keyframe_points
    points.clear()
    points.add(len(keys))
    points.foreach_set("co", keys.astype(np.float32).ravel())
    points.foreach_set("interpolation", np.full(len(keys), interpolation, np.uint8))
    for name in ("handle_left_type", "handle_right_type"):
        points.foreach_set(name, np.full(len(keys), handles, np.uint8))
    return points
