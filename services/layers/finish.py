"""Keep, merge or switch off the layers, when the stack under them ends."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, FCurve, NlaTrack, Object

from ...bridge.anim import actions, nla
from ...bridge.anim.pose_state import rest_channels
from ...bridge.system.progress import progress_bar
from ...core import limits
from ...core.math.vec import Array
from ..stack import ownership
from . import hold
from .layout import Layout, lengthen_strips, push_down_layer


def keep_layers(layout: Layout) -> None:
    """Leave the result and its layers as ordinary NLA strips, with no action above them."""
    rig = layout.rig
    lengthen_strips(replace(layout, tracks=[*layout.tracks, *_push_down_keyed(layout)]))
    layout.base.name = layout.result.name
    if layout.hold and (action := layout.holding):
        hold.release(action)
        layout.hold.name, layout.hold.lock = action.name, False
    rig.update_tag(refresh={"OBJECT", "DATA", "TIME"})


def switch_off_layers(layout: Layout) -> list[Action]:
    """Mute the layers and make the result the rig's action again. Return the layers' actions."""
    rig = layout.rig
    rest_channels(rig, (curve.data_path for curve in layout.curves(muted=True)))
    tracks = [*layout.tracks, *_push_down_keyed(layout)]
    for track in tracks:
        track.mute = True
    hold.drop(layout)
    unlayer(rig, layout.base)
    return [strip.action for track in tracks for strip in track.strips if strip.action]


def merge_layers(layout: Layout) -> None:
    """Key in the result what Blender plays, and make it the rig's action again.

    The layers' actions stay in the file, and muted layers stay in the NLA.
    """
    rig, result, strip = layout.rig, layout.result, layout.strip
    held = actions.curves(layout.holding, rig) if layout.holding else []
    curves = [c for c in layout.curves() if not c.data_path.startswith(actions.SETTINGS_PATH)]
    own = actions.curves(result, rig)
    first, last = result.frame_range[:]
    trimmed = strip.action_frame_start > first or strip.action_frame_end < last
    whole = trimmed or nla.is_retimed(strip)  # then every curve has new frames
    paths = {curve.data_path for curve in (*curves, *held, *(own if whole else ()))}
    paths = {path for path in paths if not path.startswith(actions.SETTINGS_PATH)}
    cyclic = not whole and any(map(actions.repeats, own)) and _leave_cycle(layout, curves)
    frames = np.arange(round(first), round(last) + 1.0) if cyclic else _frames(layout, curves)
    limits.check_result_frames(rig.name, len(frames), len(rig.data.bones))
    with progress_bar() as progress:
        tracks = nla.evaluated_tracks(rig, sorted(paths), frames, progress)

    written = {track.data_path for track in tracks}
    spared = {(c.data_path, c.array_index) for c in own if c.data_path not in written}
    actions.write(result, rig, tracks, int(frames[0]), cyclic, spared)
    merged, playing = layout.actions(), layout.strips
    actions.assign(rig, None)
    for track in layout.tracks:
        for each in [each for each in track.strips if each in playing]:
            track.strips.remove(each)
        track.mute = True
    for track in [track for track in layout.tracks if not track.strips]:
        rig.animation_data.nla_tracks.remove(track)
    hold.drop(layout)
    unlayer(rig, layout.base)
    let_go(rig, merged)
    rig.update_tag(refresh={"OBJECT", "DATA", "TIME"})


def _leave_cycle(layout: Layout, curves: list[FCurve]) -> bool:
    """Tell whether the layers do the same in each repeat of a cycle, by holding one pose."""
    frames = nla.scene_frames(layout.strip)
    signals = [actions.sample(curve, frames) for curve in curves]
    signals += [nla.weights(strip, frames) for strip in layout.strips]
    return not any(np.ptp(each) for each in signals)


def _frames(layout: Layout, curves: list[FCurve]) -> Array:
    """Return the frames of the scene from the first to the last that the result or a layer keys."""
    moved = [strip for strip in layout.strips if not nla.plays_whole(strip)]
    ends: list[Any] = [(strip.frame_start, strip.frame_end) for strip in (layout.strip, *moved)]
    retimed = {strip.action for strip in moved}
    ends += [curve.range()[:] for curve in curves if curve.id_data not in retimed]
    return np.arange(round(np.min(ends)), round(np.max(ends)) + 1.0)


def _push_down_keyed(layout: Layout) -> list[NlaTrack]:
    """Make the top layer a strip, unless it has no keys, and let the next action replace them."""
    rig, keyed = layout.rig, layout.keyed
    tracks = [push_down_layer(rig)] if keyed and actions.playing(keyed, rig) else []
    if keyed and not tracks:
        actions.assign(rig, None)
        let_go(rig, [keyed])
    rig.animation_data.action_blend_type, rig.animation_data.action_influence = "REPLACE", 1.0
    return tracks


def let_go(target: Object, layers: list[Action]) -> list[Action]:
    """Put at rest what layers keyed that no longer play, and keep and return those with keys."""
    kept = []
    for action in layers:
        curves = [curve for curve in actions.curves(action, target) if not curve.is_empty]
        rest_channels(target, (curve.data_path for curve in curves))
        if curves:
            ownership.keep(action)
            kept.append(action)
        elif action.users == action.use_fake_user:
            bpy.data.actions.remove(action)
    return kept


def unlayer(target: Object, base: NlaTrack) -> None:
    """Make the result the rig's action again, in place of its strip."""
    data, strip = target.animation_data, base.strips[0]
    actions.assign(target, strip.action, nla.slot_of(strip))
    data.action_blend_type, data.action_influence = "REPLACE", 1.0
    data.nla_tracks.remove(base)
