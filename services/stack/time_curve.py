"""Start, edit and remove the time curve of a stack, for the sidebar."""

from dataclasses import replace

import numpy as np
from bpy.types import FCurve, Object

from ...bridge.anim import actions
from ...core import limits
from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.stack.table import STEPS
from ...core.steps.time.retime import SAME_TIME
from ...core.steps.time.settings import CURVE
from ...properties.stack_types import Stack
from . import result_action
from .bake import editable_stack
from .jobs import stored_job
from .keyed_settings import drop_layered_settings, setting_path
from .lifecycle import update_stack
from .report import Report
from .solve import solve

_PATH = setting_path(CURVE)


def curve_of(stack: Stack) -> FCurve | None:
    """Return the time curve in the stack's result, if it has one that counts."""
    curves = actions.playing(stack.result, stack.id_data).get(_PATH) if stack.result else None
    return curves[0] if curves else None


def start_curve(target: Object) -> Report:
    """Key the time curve at both ends, so that it plays the source as Time does now."""
    stack = editable_stack(target)
    _set_keys(target, stack, _present_keys(target, stack))
    return update_stack(target)


def add_hold(target: Object, frame: int, length: int) -> Report:
    """Hold the pose on this frame of the result for `length` frames, and move later keys along.

    The time curve is started if there is none.
    """
    stack = editable_stack(target)
    curve = curve_of(stack)
    keys = actions.keys_of(curve) if curve else _present_keys(target, stack)
    first, last = np.ceil(keys[[0, -1], 0] - SAME_TIME).astype(int).tolist()
    if not first <= frame <= last:
        raise PosewrightError(
            f"Frame {frame} is outside the motion. Go to a frame from {first} to {last}."
        )
    limits.check_made_frames(target.name, last - first + length + 1, "Hold for fewer frames.")
    _set_keys(target, stack, None if curve else keys)
    if curve := curve_of(stack):
        actions.insert_hold(curve, frame, length)
    return update_stack(target)


def remove_curve(target: Object) -> Report:
    """Delete the time curve's keys, so that the rate and reverse count again."""
    stack = editable_stack(target)
    drop_layered_settings(target, stack, "time")
    actions.remove_curves(result_action.unshared_result(target, stack), target, _PATH.__eq__)
    return update_stack(target)


def _present_keys(target: Object, stack: Stack) -> Array:
    """Return the first and the last key, (2, 2), of the curve that would change nothing."""
    job = stored_job(target, stack, stack.retargets)
    alone = replace(job, recipe=job.recipe.without(*STEPS.keys() - {"time"}))
    result = solve(target, stack, alone).result
    frames = result.motion.frames
    shown = frames if result.timing is None else result.timing.frames
    # The source may end between two frames, and a key there keeps the rate exact.
    span = (shown[-1] - shown[0]) / (shown[1] - shown[0]) if len(shown) > 1 else 1.0
    return np.array([[frames[0], shown[0]], [frames[0] + span, shown[-1]]], float)


def _set_keys(target: Object, stack: Stack, keys: Array | None) -> None:
    """Give the time curve these keys or leave it its own, in a result that nothing else uses."""
    result = result_action.unshared_result(target, stack)
    others = dict.fromkeys(curve.data_path for curve in actions.curves(result, target))
    actions.write_settings(result, target, others | {_PATH: keys})
