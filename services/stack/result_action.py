"""Manage a stack's result action, and remember the action and pose from before it."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import cast

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions, pose_state
from ...bridge.controls import switches
from ...bridge.rig import armature
from ...core.controls.mechanism import Switch
from ...core.math.vec import Array
from ...core.stack.table import STEPS
from ...properties import overrides, stack_json
from ...properties import recipe as stored
from ...properties.stack_json import PreviousPose, SwitchValue
from ...properties.stack_types import Stack
from ...properties.updates import suppress_updates

MARK = "posewright_result"  # a custom property that tells one result and its copies from others


def own_result(target: Object, stack: Stack) -> Action | None:
    """Return the stack's result, adopting a copy of it if the rig plays one.

    Duplicating a rig can give it a copy of the result while its stack points at the original.
    """
    current, result = actions.assigned(target)[0], stack.result
    if current and result and current != result and current.get(MARK, 0) == result.get(MARK):
        stack.result = current
    return stack.result


def is_playing(target: Object, stack: Stack) -> bool:
    """Tell whether the result is the assigned action."""
    result = own_result(target, stack)
    return result is not None and actions.assigned(target)[0] == result


def unshared_result(target: Object, stack: Stack) -> Action:
    """Return the result, copied first if a duplicate of the rig or an NLA strip uses it too."""
    playing, result = is_playing(target, stack), stack.result
    assert result is not None
    if _is_shared(target, result, playing):
        stack.result = result = cast(Action, result.copy())
        result[MARK], result.use_fake_user = uuid.uuid4().hex, False
        if playing:
            actions.assign(target, result)
    return result


def _is_shared(target: Object, result: Action, playing: bool) -> bool:
    if result.users <= 1 + playing + result.use_fake_user:
        return False
    # Duplicating can leave the count too high.
    tracks = target.animation_data.nla_tracks if target.animation_data else ()
    in_strip = any(strip.action == result for track in tracks for strip in track.strips)
    users = bpy.data.user_map(subset=[result])[result]
    return in_strip or any(each != target and each.id_type == "OBJECT" for each in users)


def action_to_write(target: Object, stack: Stack, name: str, fresh: bool) -> Action:
    """Return the action for a new result: the last result, or a new action if there is none.

    With `fresh`, the action is always new, and the last result stays as an ordinary action.
    """
    current, slot = actions.assigned(target)
    result = own_result(target, stack)
    if result is None or current not in (result, None):
        keep(stack.previous_action)
        stack.previous_action, stack.previous_slot = current, slot
    if result is not None and not fresh:
        report = stack_json.read_report(stack)
        renamed_by_user = report is None or result.name != report["action"]
        result = unshared_result(target, stack)
        if not renamed_by_user:
            result.name = name
        return result
    if result is not None and not _is_shared(target, result, current == result):
        release(target, result)
    stack.result = bpy.data.actions.new(name)
    stack.result[MARK] = uuid.uuid4().hex
    return stack.result


def release(target: Object, result: Action) -> None:
    """Make a result an ordinary action, without its mark or its keyed settings."""
    result.pop(MARK, None)
    actions.write_settings(result, target, {})
    keep(result)


def keep(action: Action | None) -> None:
    """Give an action a fake user, so that it survives saving whatever is assigned next."""
    if action and not action.library:
        action.use_fake_user = True


def resting_world(target: Object, stack: Stack) -> Array:
    """Return the (4, 4) world matrix that the object would have without the result."""
    return pose_state.world_with(target, stack_json.read_previous_pose(stack).basis)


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
    with ExitStack() as undo:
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

    def current(name: str) -> str:
        return names.get(name, name)

    saved = stack_json.read_previous_pose(stack)
    bones = {current(name): state for name, state in saved.bones.items()}
    switch_values = [each._replace(bone=current(each.bone)) for each in saved.switches]
    stack_json.write_previous_pose(stack, replace(saved, bones=bones, switches=switch_values))
    controls = stack_json.read_controls(stack)
    stack_json.write_controls(stack, {current(b): current(c) for b, c in controls.items()})
    stack_json.write_bone_names(stack, target.data.bones.keys())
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
    stack.previous_slot = stack.error = ""
    stack_json.write_previous_pose(stack, None)
    stack_json.write_bone_names(stack, None)
    stack_json.write_report(stack, None)
    stack_json.write_trace(stack, None)
