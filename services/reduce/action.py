"""Replace the action that a rig plays by a copy with few keys."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import cast

import bpy
import numpy as np
from bpy.types import Action, FCurve, Object

from ...bridge.anim import actions, baked_curves, sampling
from ...bridge.controls.rig_reader import read_rig
from ...bridge.system.progress import progress_bar
from ...core import limits
from ...core.anim.clip import Clip
from ...core.errors import PosewrightError
from ...core.math import vec
from ...core.math.vec import Array
from ...core.reduce.markers import Markers, body_markers, bone_markers
from ...core.reduce.reducer import Bounds, reduce_groups
from ...core.reduce.settings import ReduceSettings
from ...core.stack.own_motion import own_motion
from ...core.stack.recipe import Recipe
from ...properties.follow import is_following
from ..follow import handlers
from ..stack import ownership, result_action
from ..stack.bake import editable_stack
from ..stack.lifecycle import apply_stack
from .channels import BakedChannels, read_channels
from .report import ReduceReport

SUFFIX = " Reduced"


def unavailable_reason(rig: Object) -> str | None:
    """Return why the rig's keys cannot be reduced, as far as can be told without reading them."""
    if is_following(rig):
        return f"'{rig.name}' follows its source live, and so has no keys. Bake it first"
    if editable_stack(rig).result is None and actions.assigned(rig)[0] is None:
        strips = ", or bake its NLA strips with Pose > Animation > Bake Action"
        mend = "Assign the one to reduce" + strips * bool(sampling.nla_strips(rig))
        return f"'{rig.name}' has no active action. {mend}"
    if rig.animation_data and any(track.is_solo for track in rig.animation_data.nla_tracks):
        return f"A solo NLA track on '{rig.name}' hides its action. Turn Solo off"
    return None


def reduce_action(rig: Object, settings: ReduceSettings) -> ReduceReport:
    """Apply any stack, then assign a reduced copy of the rig's action, and keep the original."""
    stack = editable_stack(rig)
    if reason := unavailable_reason(rig):
        raise PosewrightError(f"{reason}.")
    if result_action.is_playing(rig, stack):
        _require_baked(rig, stack.result)
        apply_stack(rig, merge_layers=True)
    playing, slot = actions.assigned(rig)
    original = _require_baked(rig, playing)
    bpy.context.view_layer.update()
    with ExitStack() as undo, progress_bar() as progress, handlers.paused():
        copy = cast(Action, original.copy())
        undo.callback(bpy.data.actions.remove, copy)
        undo.callback(actions.assign, rig, original, slot)
        actions.assign(rig, copy, slot)
        report = _reduce(rig, original, copy, settings, progress)
        undo.pop_all()
    ownership.unmark(copy)
    ownership.rename(copy, f"{original.name}{SUFFIX}")
    copy.asset_clear()
    for action in (original, copy):
        ownership.keep(action)
    rig.update_tag(refresh={"OBJECT", "DATA", "TIME"})
    return report


def _require_baked(rig: Object, action: Action | None) -> Action:
    if action is None or not (found := baked_curves.find(action, rig)):
        raise PosewrightError(
            f"'{(action or rig).name}' has no baked curves to reduce. Keys that are already "
            "sparse, stepped, locked or under a modifier are left as they are."
        )
    first, last = baked_curves.span(curve for curves in found for curve in curves)
    limits.check_frames(f"'{action.name}'", last - first + 1, len(rig.data.bones))
    return action


def _reduce(
    rig: Object,
    original: Action,
    action: Action,
    settings: ReduceSettings,
    progress: Callable[[float], None],
) -> ReduceReport:
    """Reduce `action`, which the rig plays, and measure it against what it was."""
    found, curves = baked_curves.find(action, rig), actions.curves(action, rig)
    times = baked_curves.sample_times(curve for own in found for curve in own)
    clip, tolerance = sampling.read_poses(rig, times), settings.tolerance / 100
    if not np.isfinite(clip.positions).all() or not np.isfinite(clip.rotations).all():
        raise PosewrightError(f"'{original.name}' has keys that are not numbers. Mend them.")
    markers, loops, warnings = _find_markers(rig, clip)
    channels = read_channels(rig, found, times, markers.size, tolerance, loops or action.use_cyclic)
    still = {curve.as_pointer() for curve, _ in channels.still}
    moving = [c for c in curves if c.as_pointer() not in still and _changes(c)]
    before, moving_before = _count(curves), _count(moving)

    bounds = markers.bounds(clip, tolerance, settings.keep_planted)
    _write_reduced(rig, channels, times, markers, bounds, settings.shared_frames, progress)
    off = vec.norm(markers.paths(sampling.read_poses(rig, times)) - bounds.paths)
    if (over := np.argwhere(off > bounds.distances)).size:
        frame, point = over[0]
        bone = clip.skeleton.names[markers.bones[point % len(markers.bones)]]
        warnings.append(
            f"'{bone}' strays further than the tolerance, first on frame {times[frame]:g}. "
            "Check its constraints and drivers."
        )
    if _count(curves) >= before:
        warnings.append(f"'{original.name}' needs all its keys at this tolerance. Raise it.")
    off *= 100 / markers.size
    return ReduceReport(
        action=action,
        original=original,
        keys_before=before,
        keys_after=_count(curves),
        moving_keys_before=moving_before,
        moving_keys_after=_count(moving),
        error=float(off[:, markers.ends].max()),
        planted_error=float(off[markers.planted].max()) if markers.planted.any() else None,
        warnings=warnings,
    )


def _write_reduced(
    rig: Object,
    channels: BakedChannels,
    times: Array,
    markers: Markers,
    bounds: Bounds,
    shared_frames: bool,
    progress: Callable[[float], None],
) -> None:
    for curve, value in channels.still:
        key = np.array([[times[0], value]])
        baked_curves.set_bezier(curve, key - (1, 0), key, np.add(key, (1, 0)))
    curves = [curve for own, _ in channels.moving for curve in own]

    def play(values: Array, frames: Array) -> Array:
        for curve, column in zip(curves, values[frames].T, strict=True):
            baked_curves.set_samples(curve, times[frames], column)
        return markers.paths(sampling.read_poses(rig, times[frames]))

    if groups := [group for _, group in channels.moving]:
        splines = reduce_groups(times, groups, play, bounds, shared_frames, progress)
        for (own, _), spline in zip(channels.moving, splines, strict=True):
            for curve, *points in zip(own, *spline.handles(), strict=True):
                baked_curves.set_bezier(curve, *points)
    rig.animation_data.action.update_tag()


def _find_markers(rig: Object, whole: Clip) -> tuple[Markers, bool, list[str]]:
    """Return the points to measure at, whether the clip loops, and any warning."""
    clip = whole
    with suppress(PosewrightError):  # then all its bones are searched
        if controls := read_rig(rig, whole.skeleton, np.array(rig.matrix_world)):
            clip = controls.anatomy.clip(whole)
    try:
        motion = own_motion(clip, None, Recipe())
    except PosewrightError:
        warning = (
            f"No upright body was found in '{rig.name}', so every bone is held to the tolerance, "
            "which counts half the rig's size as a leg."
        )
        return bone_markers(whole), False, [warning]
    down = [foot.frames(motion.time_filter) for foot in motion.foot_contacts]
    markers = body_markers(whole.skeleton, motion.body, clip, down)
    return markers, motion.time_filter.period == len(clip) - 1, []


def _changes(curve: FCurve) -> bool:
    return len(curve.keyframe_points) > 1 and bool(np.ptp(actions.keys_of(curve)[:, 1]))


def _count(curves: list[FCurve]) -> int:
    return sum(len(curve.keyframe_points) for curve in curves)
