"""Add, choose, mute and remove the layers above a stack's result.

A layer is given by its place from the bottom, counted from 0. The last is the one that gets keys.
"""

from itertools import count

import bpy
from bpy.types import Action, NlaTrack, Object

from ...bridge.anim import actions, nla, sampling
from ...bridge.anim.pose_state import rest_channels
from ...core.errors import PosewrightError
from ...properties.follow import is_following
from ...properties.stack_types import Stack
from ..stack import previous_state, result_action
from ..stack.bake import bake, editable_stack
from ..stack.jobs import stored_job
from ..stack.lifecycle import remove_if_idle
from . import hold
from .finish import let_go, unlayer
from .layout import BASE_TRACK, Layout, lengthen_strips, push_down_layer, pushed_down


def add_layer(target: Object, name: str = "") -> Action:
    """Put a new Combine action on top, and start a stack on the rig's own action if it has none."""
    stack = editable_stack(target)
    if is_following(target):
        raise PosewrightError(
            f"'{target.name}' is following, and a layer needs a whole clip under it. Bake it first."
        )
    _refuse_solo(target)
    if result_action.layers_of(target, stack) is None:
        _put_result_in_strip(target, stack)
    data = target.animation_data
    if data.action:
        push_down_layer(target)
    names = (f"Layer {number}" for number in count(1))
    layer = actions.new(name or next(n for n in names if n not in bpy.data.actions), target)
    actions.assign(target, layer)
    data.use_nla, data.action_blend_type, data.action_extrapolation = True, "COMBINE", "HOLD"
    data.action_influence = 1.0
    layer.use_fake_user = True  # or picking another action in the Action editor would lose it
    lengthen_strips(_layered(target)[1])
    return layer


def _put_result_in_strip(target: Object, stack: Stack) -> None:
    result = stack.result
    if result and (track := pushed_down(target, result.__eq__)):
        track.name = BASE_TRACK
        return
    if not result_action.is_playing(target, stack):
        bake(target, stored_job(target, stack, stack.retargets))
    assert stack.result is not None
    nla.add_strip(target, stack.result, BASE_TRACK, slot=actions.assigned(target)[1])
    actions.assign(target, None)


def _refuse_solo(target: Object) -> None:
    data = target.animation_data
    if data and any(track.is_solo for track in data.nla_tracks):
        raise PosewrightError(f"A solo NLA track on '{target.name}' would hide layers. End Solo.")


def key_layer(target: Object, index: int) -> None:
    """Bring a layer to the top, where it gets new keys."""
    stack, layout = _layered(target)
    if (track := _track(layout, index)) is None:
        return
    if not nla.can_lift(track):
        raise PosewrightError(
            f"The layer '{track.name}' has been moved, trimmed or faded in the NLA editor. Select "
            "its strip there and press Tab to edit it."
        )
    if layout.keyed:
        push_down_layer(target)
    nla.lift(target, track)
    _changed(target, stack)


def mute_layer(target: Object, index: int, mute: bool) -> None:
    """Mute or unmute a layer. A rig's action has no mute, so the top layer becomes a strip."""
    stack, layout = _layered(target)
    if (track := _track(layout, index)) is None and mute:
        track = push_down_layer(target)
    if track:
        # A muted strip's channels go to their defaults, which would take the object to the origin.
        # A muted track's keep their values.
        curves = [c for s in track.strips if s.action for c in actions.curves(s.action, target)]
        by_track = mute and any(map(sampling.moves_object, curves))
        if by_track:
            previous_state.place_at_rest(target, stack)
            rest_channels(target, (curve.data_path for curve in curves))
        track.mute = by_track
        for strip in track.strips:
            strip.mute = mute and not by_track
    if not mute:
        _key_top_layer(target, stack)
    _changed(target, stack)


def weigh_layer(target: Object, index: int, weight: float) -> None:
    """Give a layer a constant weight, from 0 to 1."""
    stack, layout = _layered(target)
    if (track := _track(layout, index)) is None:
        target.animation_data.action_influence = weight
    for strip in track.strips if track else ():
        nla.set_weight(strip, weight)
    _changed(target, stack)


def remove_layer(target: Object, index: int) -> list[Action]:
    """Take a layer off, and return its actions that have keys, which stay in the file."""
    stack, layout = _layered(target)
    track = _track(layout, index) or push_down_layer(target)
    previous_state.place_at_rest(target, stack)
    played = list(dict.fromkeys(filter(None, (strip.action for strip in track.strips))))
    target.animation_data.nla_tracks.remove(track)
    kept = let_go(target, played)
    if (left := result_action.layers_of(target, stack)) and not (left.tracks or left.keyed):
        hold.drop(left)
        if not nla.is_retimed(left.strip):
            unlayer(target, left.base)
    _key_top_layer(target, stack)
    if not remove_if_idle(target, stack):
        _changed(target, stack)
    return kept


def _key_top_layer(target: Object, stack: Stack) -> None:
    """Let the top layer get the keys, if none does and it plays."""
    layout = result_action.layers_of(target, stack)
    top = layout.tracks[-1] if layout and layout.tracks and not layout.keyed else None
    if layout and top and top.strips[0] in layout.strips and nla.can_lift(top):
        nla.lift(target, top)


def _layered(target: Object) -> tuple[Stack, Layout]:
    stack = editable_stack(target)
    if (layout := result_action.layers_of(target, stack)) is None:
        raise PosewrightError(f"'{target.name}' has no layers. Use Add Layer first.")
    return stack, layout


def _track(layout: Layout, index: int) -> NlaTrack | None:
    """Return a layer's track, or None for the layer that is the rig's action."""
    layers = [*layout.tracks, *[None] * bool(layout.keyed)]
    if not -len(layers) <= index < len(layers):
        raise PosewrightError(
            f"'{layout.rig.name}' has no layer {index}. Count from 0, below {len(layers)}."
        )
    return layers[index]


def _changed(target: Object, stack: Stack) -> None:
    if layout := result_action.layers_of(target, stack):
        lengthen_strips(layout)
    if hold.is_stale(target, stack):
        hold.update(target, stack)
    target.update_tag(refresh={"OBJECT", "DATA", "TIME"})
