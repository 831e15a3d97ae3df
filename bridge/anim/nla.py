"""Make and read NLA strips, and mix values as Blender's NLA does."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from bpy.types import Action, NlaStrip, NlaTrack, Object

from ...core.math.vec import Array
from ..scene.temp_scene import staged
from . import actions, data_paths
from .actions import SAME_FRAME, Track


def is_stash(track: NlaTrack) -> bool:
    """Tell whether a track only stores an action, as Blender's Stash and New Action make it."""
    return bool(track.mute and track.lock)


def add_strip(
    obj: Object, action: Action, name: str, above: NlaTrack | None = None, slot: str = ""
) -> NlaTrack:
    """Play an action at its own times on a new track, just `above` another or else on top."""
    tracks = obj.animation_data.nla_tracks
    track = tracks.new(prev=above or (tracks[-1] if tracks else None))
    track.name = name
    first, last = action.frame_range[:]
    strip = track.strips.new(action.name, int(first), action)
    set_action(strip, obj, action, slot)
    strip.frame_start_ui = strip.action_frame_start
    set_range(strip, first, last)
    return track


def push_down(obj: Object) -> NlaTrack:
    """Move the object's action to a new top track, where it plays just as it did."""
    data, (action, slot) = obj.animation_data, actions.assigned(obj)
    assert action is not None
    track = add_strip(obj, action, action.name, slot=slot)
    strip = track.strips[0]
    strip.blend_type, strip.extrapolation = data.action_blend_type, data.action_extrapolation
    set_weight(strip, data.action_influence)
    actions.assign(obj, None)
    data.action_influence = 1.0
    return track


def lift(obj: Object, track: NlaTrack) -> None:
    """Make the one strip of a track the object's action, in place of none."""
    data, strip = obj.animation_data, track.strips[0]
    actions.assign(obj, strip.action, slot_of(strip))
    data.action_blend_type, data.action_extrapolation = strip.blend_type, strip.extrapolation
    data.action_influence = strip.influence if strip.use_animated_influence else 1.0
    data.nla_tracks.remove(track)


def can_lift(track: NlaTrack) -> bool:
    """Tell whether a track would play the same as the object's action."""
    if len(track.strips) != 1 or (strip := track.strips[0]).action is None:
        return False
    fades = strip.blend_in or strip.blend_out or _weight_curve(strip)
    return plays_whole(strip) and not (fades or strip.modifiers)


def plays_whole(strip: Any) -> bool:
    """Tell whether a strip plays all the keys of its action, at their own times."""
    first, last = strip.action.frame_range
    inside = max(strip.action_frame_start - first, last - strip.action_frame_end)
    return inside <= SAME_FRAME and not is_retimed(strip)


def slot_of(strip: Any) -> str:
    slot = getattr(strip, "action_slot", None)
    return slot.identifier if slot else ""


def set_action(strip: Any, obj: Object, action: Action, slot: str = "") -> None:
    """Make a strip play an action, in the slot of this identifier or else the best fitting."""
    strip.action, strip.name = action, action.name
    if hasattr(strip, "action_slot"):
        strip.action_slot = action.slots.get(slot) or actions.slot_for(action, obj)


def set_range(strip: NlaStrip, first: float, last: float) -> None:
    """Make a strip play these frames of its action. Each frame keeps its time in the scene."""
    start = strip.frame_start + (first - strip.action_frame_start) * strip.scale
    last = max(last, first + 1)
    strip.action_frame_end = max(last, strip.action_frame_end)  # or it would limit the start
    strip.action_frame_start = first
    strip.action_frame_end = last
    strip.frame_start_ui = start


def set_weight(strip: NlaStrip, weight: float) -> None:
    """Give a strip a constant influence, which a slider can change without a key."""
    strip.use_animated_influence = True
    if curve := _weight_curve(strip):  # Blender has just keyed it
        curve.keyframe_points.clear()
    strip.influence = weight


def _weight_curve(strip: NlaStrip) -> Any:
    curve = strip.fcurves.find("influence") if strip.use_animated_influence else None
    return curve if curve and len(curve.keyframe_points) else None


def is_retimed(strip: NlaStrip) -> bool:
    """Tell whether a strip plays its action's frames at other times than their own."""
    changes = strip.frame_start - strip.action_frame_start, strip.scale - 1, strip.repeat - 1
    return max(map(abs, changes)) > SAME_FRAME or strip.use_reverse or strip.use_animated_time


def scene_frames(strip: NlaStrip) -> Array:
    """Return the whole frames of the scene that a strip covers."""
    return np.arange(round(strip.frame_start), round(strip.frame_end) + 1, dtype=float)


def action_frames(strip: NlaStrip, frames: Array) -> Array:
    """Return the frame of its action that a strip plays on each of these frames of the scene."""
    if strip.use_animated_time and (curve := strip.fcurves.find("strip_time")):
        return np.broadcast_to(actions.sample(curve, frames), frames.shape)
    length = strip.action_frame_end - strip.action_frame_start
    played = (frames.clip(strip.frame_start, strip.frame_end) - strip.frame_start) / strip.scale
    within = np.where(played > SAME_FRAME, (played - SAME_FRAME) % length + SAME_FRAME, 0.0)
    found: Array = strip.action_frame_start + (length - within if strip.use_reverse else within)
    return found


def weights(strip: NlaStrip, frames: Array) -> Array:
    """Return a strip's influence on each of these frames of the scene."""
    held = frames.clip(strip.frame_start, strip.frame_end)
    if curve := _weight_curve(strip):
        weight = actions.sample(curve, frames).clip(0.0, 1.0)
    elif strip.use_animated_influence:
        weight = np.array(strip.influence)
    else:
        fades = (
            (held - strip.frame_start, strip.blend_in),
            (strip.frame_end - held, strip.blend_out),
        )
        weight = np.min([np.ones(len(held)), *(time / fade for time, fade in fades if fade)], 0)
    before = strip.extrapolation == "HOLD" or frames >= strip.frame_start
    after = strip.extrapolation != "NOTHING" or frames <= strip.frame_end
    found: Array = np.broadcast_to(weight * before * after, frames.shape)
    return found


def blend(lower: Array, upper: Array, how: str, weight: Array | float, default: float) -> Array:
    """Mix a plain number's values by a blend type. `default` is the value that Combine ignores."""
    mixed = {
        "REPLACE": upper,
        "COMBINE": lower + upper - default,
        "ADD": lower + upper,
        "SUBTRACT": lower - upper,
        "MULTIPLY": lower * upper,
    }[how]
    found: Array = lower + weight * (mixed - lower)
    return found


def evaluated_tracks(
    obj: Object, paths: Sequence[str], frames: Array, progress: Callable[[float], None]
) -> list[Track]:
    """Have Blender play the object, and make a track of each path that names numbers on it."""
    rows: dict[str, list[Array]] = {}
    for path in paths:
        with suppress(ValueError, TypeError):  # a deleted bone's, or a menu's
            _numbers(obj, path)
            rows[path] = []
    with staged([obj]) as scene:
        for index, frame in enumerate(frames):
            scene.frame_set(int(frame))
            evaluated = obj.evaluated_get(scene.view_layers[0].depsgraph)
            for path, values in rows.items():
                values.append(_numbers(evaluated, path))
            if index % 50 == 0:
                progress(index / len(frames))
    tracks = []
    for path, values in rows.items():
        bone, table = data_paths.split_bone_path(path), np.array(values)
        still = not np.ptp(table, axis=0).any()
        tracks.append(Track(bone[0] if bone else "Object", path, table[:1] if still else table))
    return tracks


def _numbers(obj: Object, path: str) -> Array:
    return np.array(obj.path_resolve(path), float).reshape(-1)
