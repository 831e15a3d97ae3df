"""Choose the action that a stack writes, and play it, without touching one that is the user's."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import cast

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions, nla, sampling
from ...bridge.anim.actions import Track
from ...core.errors import PosewrightError
from ...core.settings import PartSettings
from ...core.stack.table import STEPS
from ...properties import declared, stack_json
from ...properties import recipe as stored
from ...properties.stack_types import Stack
from ...properties.updates import suppress_updates
from ..layers import layout
from ..layers.layout import Layout
from . import ownership
from .ownership import MARK, keep


def own_result(target: Object, stack: Stack) -> Action | None:
    """Return the stack's result, adopting the copy of it that a duplicated rig plays.

    Duplicating a rig can give it a copy of the result while its stack points at the original.
    """
    result, current = stack.result, actions.assigned(target)[0]
    if result is None or current == result or layout.pushed_down(target, result.__eq__):
        return result
    if track := layout.pushed_down(target, lambda action: is_copy_of_result(action, stack)):
        current = track.strips[0].action
    if is_copy_of_result(current, stack):
        record = ownership.record_of(result)
        if record.rig != target.name if record else len(ownership.stacks_with(result)) > 1:
            stack.result = current
    return stack.result


def is_copy_of_result(action: Action | None, stack: Stack) -> bool:
    result = stack.result
    return bool(action and result and action != result and action.get(MARK, 0) == result.get(MARK))


def layers_of(target: Object, stack: Stack) -> Layout | None:
    """Return the result's place in the NLA, or None if it is under no layers."""
    return layout.layout_of(target, own_result(target, stack))


def is_playing(target: Object, stack: Stack) -> bool:
    """Tell whether the result is the assigned action, or plays under layers."""
    result = own_result(target, stack)
    if result is None:
        return False
    return actions.assigned(target)[0] == result or layers_of(target, stack) is not None


def unshared_result(target: Object, stack: Stack) -> Action:
    """Return the result, copied first if a duplicate of the rig or another strip uses it too."""
    result = own_result(target, stack)
    assert result is not None
    return _go_on_with_copy(target, stack) if _is_shared(target, stack) else result


def _is_shared(target: Object, stack: Stack) -> bool:
    result, playing = stack.result, is_playing(target, stack)
    assert result is not None
    if result.library:
        return True
    if result.users <= 1 + playing + result.use_fake_user:
        return False
    # Duplicating can leave the count too high.
    tracks = target.animation_data.nla_tracks if target.animation_data else ()
    strips = sum(strip.action == result for track in tracks for strip in track.strips)
    users = bpy.data.user_map(subset=[result])[result]
    others = any(each != target and each.id_type == "OBJECT" for each in users)
    return others or strips > (layers_of(target, stack) is not None)


def _go_on_with_copy(target: Object, stack: Stack) -> Action:
    assert stack.result is not None
    copy = cast(Action, stack.result.copy())
    copy.asset_clear()
    copy.use_fake_user = False
    ownership.rename(copy, copy.name)
    _replace_result(target, stack, copy)
    return copy


def _replace_result(target: Object, stack: Stack, action: Action) -> None:
    """Make an action the result, and play it wherever the last result plays."""
    if layers := layers_of(target, stack):
        nla.set_action(layers.strip, target, action, nla.slot_of(layers.strip))
    elif is_playing(target, stack):
        actions.assign(target, action)
    stack.result = action


def require_place(target: Object, stack: Stack) -> None:
    """Refuse to play a result in place of an action that is a layer over an edit of that result."""
    if stack.result is None or is_playing(target, stack) or not actions.is_blended(target):
        return
    for outer in sampling.nla_strips(target):
        played = [strip.action for strip in (outer, *outer.strips)]
        if any(each == stack.result or is_copy_of_result(each, stack) for each in played):
            raise PosewrightError(
                f"The NLA strip '{outer.name}' is a copy of the result, or shares its track, so it "
                "cannot be updated under your layers. Give the result a track to itself, or Apply."
            )


def action_to_write(
    target: Object, stack: Stack, name: str, tracks: Sequence[Track], fresh: bool
) -> tuple[Action, list[str], bool]:
    """Return the action in which to write these tracks, and warnings of what is kept instead.

    It is the last result, unless there is none or that is the user's by now. With `fresh`, the
    action is always new, and the last result stays as an ordinary action. The third value tells
    whether the action is without any curves of the user's.
    """
    result, (current, slot) = own_result(target, stack), actions.assigned(target)
    notices, users = [], []
    if is_copy_of_result(current, stack) and not is_playing(target, stack):
        assert current is not None
        keep(current)
        notices.append(
            f"'{current.name}' is your copy of the result, so it is kept as it is, and the result "
            "plays again. To key on top of the result, use Add Layer."
        )
    elif result is None or not (current is None or is_playing(target, stack)):
        keep(stack.previous_action)
        stack.previous_action, stack.previous_slot = current, slot
    if result is None or fresh:
        shared, action = result is None or _is_shared(target, stack), actions.new(name, target)
        action[MARK] = uuid.uuid4().hex
        _replace_result(target, stack, action)
        if result is not None and not shared:
            release(target, result)
    else:
        users = ownership.users_curves(result, target)
        notices += hand_over(target, stack, ownership.overwritten(users, tracks))
        action = unshared_result(target, stack)
        ownership.rename(action, name)
    stack.notice = notices[-1] if notices else stack.notice
    return action, notices, not users


def hand_over(target: Object, stack: Stack, edited: str = "") -> list[str]:
    """Leave the result to the user if they have claimed it, go on with a copy, and say so.

    `edited` names the bones on which the user's keys are about to be replaced.
    """
    result = stack.result
    assert result is not None
    claim = "" if result.library else ownership.claim_on(result, target)
    if not (claim or edited):
        return []
    shared = _is_shared(target, stack)
    _go_on_with_copy(target, stack)
    if shared:
        keep(result)
    else:
        release(target, result)
    if claim:
        return [
            f"'{result.name}' is kept as it was, since you {claim}. The stack has a new result."
        ]
    if not shared:
        ownership.rename(result, f"{result.name} Edited")
    return [
        f"The stack has rewritten {edited}, where you changed keys. Your version is kept as the "
        f"action '{result.name}'. To key on top of the result, use Add Layer."
    ]


def play(target: Object, stack: Stack, first: int, last: int) -> None:
    """Play a result that has just been written on these frames, under its layers if it has any."""
    if (layers := layers_of(target, stack)) is None:
        actions.assign(target, stack.result)
        return
    strip, before = layers.strip, stack_json.read_report(stack)
    nla.set_action(strip, target, layers.result, nla.slot_of(strip))
    # An end that the user has trimmed stays so.
    if before and strip.action_frame_start > before["frame_start"]:
        first = min(max(first, round(strip.action_frame_start)), last)
    trimmed = before is not None and strip.action_frame_end < before["frame_end"]
    nla.set_range(strip, first, min(last, strip.action_frame_end) if trimmed else last)
    layout.lengthen_strips(layers)


@contextmanager
def playing_alone(target: Object, stack: Stack) -> Iterator[None]:
    """Play the result without any layers meanwhile."""
    with ExitStack() as undo:
        if layers := layers_of(target, stack):
            undo.enter_context(layout.switched_off(layers))
            actions.assign(target, stack.result)
        yield


def release(target: Object, result: Action) -> None:
    """Make a result an ordinary action, without its mark or its keyed settings."""
    ownership.unmark(result)
    actions.write_settings(result, target, {})
    keep(result)


def forget(stack: Stack) -> None:
    """Drop the result and the steps. The retarget's own settings stay for the next clip."""
    for step in STEPS:
        stored.drop_step(stack, step)
    with suppress_updates():
        keep(stack.base_action if stack.base_action != stack.previous_action else None)
        stack.result = stack.previous_action = stack.own_action = stack.base_action = None
        declared.reset(PartSettings, stack.part)
    stack.part_chains.clear()
    stack.retargets = stack.contacts_edited = stack.touches_edited = stack.own_pins = False
    stack.previous_slot = stack.error = stack.notice = stack.layer_warning = ""
    stack_json.write_limbs(stack, None)
    stack_json.write_previous_pose(stack, None)
    stack_json.write_bone_names(stack, None)
    stack_json.write_report(stack, None)
    stack_json.write_trace(stack, None)
