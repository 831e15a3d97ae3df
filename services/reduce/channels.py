"""Read baked curves as the groups that the core reduces, each with a tolerance of its own."""

from dataclasses import dataclass

import numpy as np
from bpy.types import FCurve, Object

from ...bridge.anim import actions, baked_curves
from ...core.errors import PosewrightError
from ...core.math import affine, quat, vec
from ...core.math.vec import Array
from ...core.reduce.markers import INNER_SLACK
from ...core.reduce.reducer import Group

SHORTEST_LEVER = 0.15  # leg lengths: a bone that moves no joint, such as an eye, counts as so long
SCALE_SHARE = 0.2  # of the tolerance; markers do not show that the last bone of a chain is scaled
STILL = 1e-5  # leg lengths, radians or a ratio; a channel that changes less has only rounding
SAME_END = 1e-3  # of a channel's range, by which the ends of a loop may differ


@dataclass(frozen=True, eq=False)
class BakedChannels:
    """An action's baked curves: those that move, by group, and those that keep one value."""

    moving: list[tuple[list[FCurve], Group]]
    still: list[tuple[FCurve, float]]


def read_channels(
    rig: Object, found: list[list[FCurve]], times: Array, size: float, tolerance: float, loops: bool
) -> BakedChannels:
    """Sample each property's curves. `size` is a leg's length, and `tolerance` in leg lengths."""
    moving, still = [], []
    for curves in found:
        path, values = curves[0].data_path, _sampled(rig, curves, times)
        unit, slack = _unit(rig, path, values, size)
        changes = np.ptp(values, axis=0) > STILL * unit
        if baked_curves.is_one_rotation(path):
            changes[:] = changes.any()
        still += [
            (c, float(v)) for c, v, on in zip(curves, values[0], changes, strict=True) if not on
        ]
        if changes.any():
            own, values = [curves[n] for n in np.flatnonzero(changes)], values[:, changes]
            most = tolerance * slack * unit
            moving.append((own, Group(values, most, _loops(own, values, most, loops))))
    return BakedChannels(moving, still)


def _loops(curves: list[FCurve], values: Array, tolerance: float, clip_loops: bool) -> bool:
    """Tell whether the last of these (F, N) values leads into the first."""
    path, gap = curves[0].data_path, np.abs(values[-1] - values[0]).max()
    if path.endswith("quaternion") and vec.dot(values[0], values[-1]) < 0:
        return False  # after a whole turn, its slopes are opposite too
    if clip_loops and (gap <= tolerance or path.endswith("location")):  # which may travel
        return True
    repeats = any(curve.modifiers for curve in curves)
    return bool(repeats or gap <= SAME_END * np.ptp(values, axis=0).max())


def _sampled(rig: Object, curves: list[FCurve], times: Array) -> Array:
    """Return (F, N) values, without jumps between two ways to write one rotation."""
    columns = [np.broadcast_to(actions.sample(curve, times), times.shape) for curve in curves]
    values, path = np.column_stack(columns), curves[0].data_path
    if not np.isfinite(values).all():
        frame = times[np.argwhere(~np.isfinite(values))[0, 0]]
        raise PosewrightError(
            f"'{rig.name}' has a key that is not a number, on {path} at frame {frame:g}. Mend it."
        )
    smooth = values
    if path.endswith("rotation_quaternion") and len(curves) == 4:
        smooth = quat.continuous(values)
    elif path.endswith("rotation_euler"):
        smooth = np.unwrap(values, axis=0)
    # A repeat adds on the last value, and the NLA blends values, so those must stay as they are.
    repeats = any(curve.modifiers for curve in curves) and not np.allclose(smooth[-1], values[-1])
    return values if repeats or rig.animation_data.action_influence < 1 else smooth


def _unit(rig: Object, path: str, values: Array, size: float) -> tuple[float, float]:
    """Return what counts as one in a property's values, and its tolerance in tolerances."""
    name = path.rpartition(".")[2].removeprefix("delta_")
    if name == "location":
        space = rig if path.startswith("pose.") else rig.parent
        scale = abs(affine.scale_of(np.array(space.matrix_world))) if space else 1.0
        return size / max(scale, 1e-12), INNER_SLACK
    if name == "rotation_quaternion":
        return 0.5, 1 / SHORTEST_LEVER  # it changes by half the angle
    if name in ("rotation_euler", "rotation_axis_angle"):
        return 1.0, 1 / SHORTEST_LEVER
    if name == "scale":
        return float(np.abs(values).max()) or 1.0, SCALE_SHARE
    return float(np.ptp(values, axis=0).max()) or 1.0, INNER_SLACK
