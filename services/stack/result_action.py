"""Manage a stack's result action, and remember the action and pose from before it."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import cast

import bpy
import numpy as np
from bpy.types import Action, FCurve, Object
from mathutils import Matrix

from ...bridge.anim import actions, nla, pose_state, sampling
from ...bridge.anim.actions import Track
from ...bridge.controls import switches
from ...bridge.rig import armature
from ...core.controls.mechanism import Switch
from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.stack.table import STEPS
from ...properties import overrides, stack_json
from ...properties import recipe as stored
from ...properties.stack_json import PreviousPose, SwitchValue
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
) -> tuple[Action, list[str]]:
    """Return the action in which to write these tracks, and warnings of what is kept instead.

    It is the last result, unless there is none or that is the user's by now. With `fresh`, the
    action is always new, and the last result stays as an ordinary action.
    """
    result, (current, slot) = own_result(target, stack), actions.assigned(target)
    notices = []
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
        notices += hand_over(target, stack, ownership.overwritten(result, target, tracks))
        action = unshared_result(target, stack)
        ownership.rename(action, name)
    stack.notice = notices[-1] if notices else stack.notice
    return action, notices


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
    if not trimmed:
        repeat_to_scene_end(layers)


def repeat_to_scene_end(layers: Layout) -> None:
    """Lengthen the strip of a result that repeats, since a strip stops its action at its end."""
    strip, end = layers.strip, bpy.context.scene.frame_end
    if strip.repeat == 1 and any(map(actions.repeats, actions.curves(layers.result, layers.rig))):
        nla.set_range(strip, strip.action_frame_start, max(strip.action_frame_end, end))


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


def users_object_keys(target: Object, stack: Stack) -> list[FCurve]:
    """List the curves by which the user moves the whole object, in the result or in a layer."""
    result = stack.result  # as it is, since overlays call this and may not write
    layers = layout.layout_of(target, result)
    if result is None or not (layers or actions.assigned(target)[0] == result):
        return []
    own = list(filter(sampling.moves_object, actions.curves(result, target)))
    if own and (record := ownership.record_of(result)):
        own = [curve for curve in own if curve.data_path not in record.curves]
    return own + list(filter(sampling.moves_object, layers.curves() if layers else ()))


def resting_world(target: Object, stack: Stack) -> Array:
    """Return the (4, 4) world matrix that the object would have without the result and its layers.

    The user's keys on the object carry the result along, wherever the playhead is.
    """
    basis = stack_json.read_previous_pose(stack).basis
    keyed = basis is None and users_object_keys(target, stack)
    if keyed and (report := stack_json.read_report(stack)):
        return np.array(report["world"])
    return pose_state.world_with(target, basis)


def take_over(
    target: Object,
    stack: Stack,
    bones: set[str],
    moves_object: bool,
    set_switches: Sequence[Switch] = (),
) -> None:
    """Remember the channels that the result is about to drive, and give back the rest.

    `set_switches` are the rig's switches that the result needs, and are set to their values.
    """
    overrides.adopt(target)
    saved = stack_json.read_previous_pose(stack)
    for name in saved.bones.keys() - bones:
        if bone := target.pose.bones.get(name):
            pose_state.restore(bone, saved.bones[name])
    if saved.object:
        pose_state.restore(target, saved.object)
    for switch in saved.switches:
        switches.put(target, *switch)

    pose = PreviousPose(
        bones={n: saved.bones.get(n) or pose_state.capture(target.pose.bones[n]) for n in bones},
        switches=[
            SwitchValue(each.bone, each.name, value)
            for each in set_switches
            if (value := switches.get(target, each.bone, each.name)) is not None
        ],
        object=pose_state.capture(target) if moves_object else None,
        basis=pose_state.basis_of(target) if moves_object else None,
    )
    for each in set_switches:
        switches.put(target, each.bone, each.name, each.value)
    stack_json.write_previous_pose(stack, pose)
    stack_json.write_bone_names(stack, target.data.bones.keys())


@contextmanager
def set_aside(target: Object, stack: Stack, unassign: bool) -> Iterator[None]:
    """Pose the rig as it was before the result, whose values must not feed back into a solve."""
    saved = stack_json.read_previous_pose(stack)
    states = [(target.pose.bones.get(name), state) for name, state in saved.bones.items()]
    world, layers = resting_world(target, stack), layers_of(target, stack)
    with ExitStack() as undo:
        if users_object_keys(target, stack):
            undo.callback(pose_state.restore, target, pose_state.capture(target))
            to_parent = target.matrix_basis @ target.matrix_world.inverted_safe()
            target.matrix_basis = to_parent @ Matrix(world.tolist())
        if layers:
            undo.enter_context(layout.switched_off(layers))
        if unassign and actions.assigned(target)[0]:
            undo.callback(actions.assign, target, *actions.assigned(target))
            actions.assign(target, None)
        for owner, state in [*states, (target, saved.object)]:
            if owner and state:
                undo.callback(pose_state.restore, owner, pose_state.capture(owner))
                pose_state.restore(owner, state)
        for bone, name, value in saved.switches:
            if (now := switches.get(target, bone, name)) is not None:
                undo.callback(switches.put, target, bone, name, now)
                switches.put(target, bone, name, value)
        yield


def follow_renames(target: Object, stack: Stack) -> None:
    """Apply any renaming of bones to the stack and to the actions that it keeps.

    Blender renames a bone only in the actions in use, and the result has taken their place.
    """
    names = armature.renamed_bones(target, stack_json.read_bone_names(stack))
    if not names:
        return
    own_clips = (clip.action for clip in stack.sequence.clips if clip.own)
    for action in {stack.previous_action, stack.own_action, *own_clips}:
        if action and not action.library:
            actions.rename_bones(action, target, names)
    layers = layers_of(target, stack)
    for action in (stack.result, layers.holding if layers else None):
        if action and not action.library:
            ownership.rename_bones(action, names)

    def current(name: str) -> str:
        return names.get(name, name)

    saved = stack_json.read_previous_pose(stack)
    bones = {current(name): state for name, state in saved.bones.items()}
    switch_values = [each._replace(bone=current(each.bone)) for each in saved.switches]
    stack_json.write_previous_pose(stack, replace(saved, bones=bones, switches=switch_values))
    controls = stack_json.read_controls(stack)
    stack_json.write_controls(stack, {current(b): current(c) for b, c in controls.items()})
    stack_json.write_bone_names(stack, target.data.bones.keys())
    stack_json.write_limbs(stack, [limb.renamed(current) for limb in stack_json.read_limbs(stack)])
    fields: list[tuple[object, str]] = []
    fields += [(item, "bone") for item in (*stack.offsets, *stack.spines, *stack.foot_bones)]
    fields += [(item, end) for item in stack.chains for end in ("target_first", "target_last")]
    fields += [(item, field) for item in stack.bone_pins for field in ("bone", "leader")]
    with suppress_updates():
        for item, field in fields:
            setattr(item, field, current(getattr(item, field)))


def put_back(target: Object, stack: Stack) -> None:
    """Return to the action and pose from before the result, unless another action plays by now."""
    if is_playing(target, stack):
        actions.assign(target, stack.previous_action, stack.previous_slot)
        take_over(target, stack, set(), moves_object=False)
    else:
        keep(stack.previous_action)
    forget(stack)


def forget(stack: Stack) -> None:
    """Drop the result and the steps. The retarget's own settings stay for the next clip."""
    for step in STEPS:
        stored.drop_step(stack, step)
    with suppress_updates():
        stack.result = stack.previous_action = stack.own_action = None
    stack.retargets = stack.contacts_edited = stack.own_pins = False
    stack.previous_slot = stack.error = stack.notice = stack.layer_warning = ""
    stack_json.write_limbs(stack, None)
    stack_json.write_previous_pose(stack, None)
    stack_json.write_bone_names(stack, None)
    stack_json.write_report(stack, None)
    stack_json.write_trace(stack, None)
