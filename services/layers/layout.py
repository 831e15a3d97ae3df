"""Find a result and its layers in a rig's NLA, which is the only place where they are stored.

From the bottom up there are the result's strip, the strip that holds its contacts, the layers that
are strips, and the layer that gets new keys, which is the rig's action.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, cast

import bpy
import numpy as np
from bpy.types import Action, FCurve, NlaStrip, NlaTrack, Object

from ...bridge.anim import actions, nla
from ...bridge.anim.pose_state import rest_channels
from ...bridge.scene.temp_scene import overridden

BASE_TRACK = "Posewright Result"
HOLD_TRACK = "Posewright Contacts"
CLIP_SHARE = 0.5  # of the result's bones; an action that replaces as many is another clip
LAYER_MARK = "posewright_layer"  # a custom property: the action's strip lasts as long as the shot
HOLD_MARK = "posewright_hold"  # a custom property: a fingerprint of what the action was made for


@dataclass(frozen=True)
class Layout:
    """The NLA of a rig whose result plays under layers. It lasts until a track is removed."""

    rig: Object
    base: NlaTrack
    hold: NlaTrack | None
    tracks: list[NlaTrack]  # the layers that are strips, from the bottom up
    keyed: Action | None  # the layer on top

    @property
    def strip(self) -> NlaStrip:
        """The result's strip."""
        return self.base.strips[0]

    @property
    def result(self) -> Action:
        return cast(Action, self.strip.action)

    @property
    def holding(self) -> Action | None:
        """The action that holds the contacts."""
        return self.hold.strips[0].action if self.hold else None

    @property
    def strips(self) -> list[Any]:
        """The layers' strips that play, from the bottom up."""
        playing = (track for track in self.tracks if not track.mute)
        return [each for track in playing for each in track.strips if each.action and not each.mute]

    def actions(self, muted: bool = False) -> list[Action]:
        """List the actions of the layers that play, or with `muted` of all the layers."""
        strips = [each for track in self.tracks for each in track.strips] if muted else self.strips
        return list(dict.fromkeys(filter(None, (*(each.action for each in strips), self.keyed))))

    def curves(self, muted: bool = False) -> list[FCurve]:
        """List the curves that have an effect in the actions that `actions` lists."""
        keyed = (actions.playing(action, self.rig) for action in self.actions(muted))
        return [curve for by_path in keyed for curves in by_path.values() for curve in curves]


def pushed_down(rig: Object, is_result: Callable[[Action], bool]) -> NlaTrack | None:
    """Return the top track whose one strip plays a result, unless the rig's action is that too."""
    data = rig.animation_data
    if data is None or (data.action and is_result(data.action)):
        return None
    tracks = (each for each in reversed(data.nla_tracks) if not nla.is_stash(each))
    alone = ((each, each.strips[0].action) for each in tracks if len(each.strips) == 1)
    return next((each for each, action in alone if action and is_result(action)), None)


def layout_of(rig: Object, result: Action | None) -> Layout | None:
    """Return the result's place among layers, or None if it is under none.

    A result that was pushed down with no layer on top of it is a finished clip of the user's.
    """
    if result is None or (base := pushed_down(rig, result.__eq__)) is None:
        return None
    data = rig.animation_data
    tracks = list(data.nla_tracks)
    above = tracks[tracks.index(base) + 1 :]
    hold = next(filter(_holds_contacts, above), None)
    layers = [each for each in above if each != hold and each.strips and not nla.is_stash(each)]
    layout = Layout(rig, base, hold, layers, data.action)
    return layout if base.name.startswith(BASE_TRACK) or _is_built_on(layout) else None


def _is_built_on(layout: Layout) -> bool:
    """Tell whether what is above a pushed-down result adds to it, and is not just other clips."""
    rig, strips = layout.rig, (strip for track in layout.tracks for strip in track.strips)
    if actions.is_blended(rig) or any(strip.blend_type != "REPLACE" for strip in strips):
        return True
    above = [actions.bones_keyed(actions.curves(each, rig), rig) for each in layout.actions()]
    keyed = actions.bones_keyed(actions.curves(layout.result, rig), rig) if above else 0
    return bool(above) and max(above) < CLIP_SHARE * keyed


def _holds_contacts(track: NlaTrack) -> bool:
    action = track.strips[0].action if len(track.strips) == 1 else None
    return action is not None and action.get(HOLD_MARK) is not None


def push_down_layer(rig: Object) -> NlaTrack:
    """Make the top layer a strip, which `lengthen_strips` keeps playing as it did."""
    action: Any = rig.animation_data.action
    if not action.library:
        action[LAYER_MARK] = True
    return nla.push_down(rig)


def lengthen_strips(layout: Layout) -> None:
    """Make a repeating result and the layers last to the ends of the shot.

    Beyond its ends a strip holds still, with its Cycles, its Noise and its keyed weight.
    """
    base, scene = layout.strip, bpy.context.scene
    short = base.repeat == 1 and base.frame_end < scene.frame_end
    repeats = short and any(map(actions.repeats, actions.curves(layout.result, layout.rig)))
    if repeats and layout.result.frame_range[1] <= base.action_frame_end:
        more = np.ceil((scene.frame_end - base.frame_end) / base.scale)
        nla.set_range(base, base.action_frame_start, base.action_frame_end + more)
    start, end = min(base.frame_start, scene.frame_start), max(base.frame_end, scene.frame_end)
    for strip in (track.strips[0] for track in layout.tracks if len(track.strips) == 1):
        ours = strip.action and strip.action.get(LAYER_MARK) and strip.extrapolation == "HOLD"
        span = min(start, strip.frame_start), max(end, strip.frame_end)
        short = span != (strip.frame_start, strip.frame_end)
        if short and ours and nla.plays_whole(strip) and not (strip.blend_in or strip.blend_out):
            nla.set_range(strip, *span)


@contextmanager
def switched_off(layout: Layout) -> Iterator[None]:
    """Play the rig without the result and its layers meanwhile, and with what they key at rest."""
    rig, data = layout.rig, layout.rig.animation_data
    tracks = [*layout.tracks, *filter(None, [layout.hold]), layout.base]
    with ExitStack() as undo:
        undo.enter_context(at_defaults(rig, layout.curves()))
        undo.callback(actions.assign, rig, *actions.assigned(rig))
        actions.assign(rig, None)
        for name, value in (("action_blend_type", "REPLACE"), ("action_influence", 1.0)):
            undo.enter_context(overridden(data, name, value))
        for track in tracks:
            undo.enter_context(overridden(track, "mute", True))
        yield


@contextmanager
def at_defaults(rig: Object, curves: Iterable[FCurve]) -> Iterator[None]:
    """Put the bones' channels that these curves key at rest meanwhile.

    A channel keeps its last value when its curve stops playing.
    """
    changed = rest_channels(rig, (curve.data_path for curve in curves))
    try:
        yield
    finally:
        for bone, channel, values in changed:
            setattr(bone, channel, values)
