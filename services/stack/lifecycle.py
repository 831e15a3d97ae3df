"""Start, update, apply and remove the motion stack that is stored on an armature."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import bpy
from bpy.types import Action, Object

from ...bridge.anim import markers, pose_state
from ...bridge.controls.rig_reader import read_body
from ...bridge.rig import armature
from ...core.errors import PosewrightError, listing
from ...core.stack.recipe import PATH_STEPS, Recipe
from ...properties import overrides
from ...properties import recipe as stored
from ...properties.follow import is_following
from ...properties.matching_store import plays_many_clips, plays_matching
from ...properties.stack import stack_of
from ...properties.stack_types import Stack
from ...properties.updates import set_undoably, suppress_updates
from ..follow import handlers
from ..layers import finish, hold
from ..layers.limbs import limbs_in_contact
from . import ownership, previous_state, renames, result_action, shape_keys
from .bake import bake, editable_stack
from .jobs import stored_job
from .keyed_settings import drop_layered_settings, setting_curves
from .map_files import read_map
from .part import Part, with_base
from .report import Report
from .scene_inputs import Pin, SceneRefs
from .source_clip import retarget_job


def retarget(
    source: Object,
    target: Object,
    recipe: Recipe,
    action: Action | None = None,
    pins: Sequence[Pin] = (),
    part: Part | None = None,
    same_names: bool = False,
) -> Report:
    """Bake the source's motion on the target as a new action, and store the recipe on its stack."""
    stack = editable_stack(target)
    refs = SceneRefs(pins=tuple(pins))
    part, last = with_base(target, stack, part, fresh=True), stack.result
    more = {"scene_refs": refs, "part": part, "same_names": same_names}
    job = retarget_job(target, source, action, recipe, given=True, fresh=True, **more)
    report = bake(target, job)
    if part and part.action == last:  # which is an ordinary action now, for Remove to put back
        ownership.keep(stack.previous_action)
        stack.previous_action, stack.previous_slot = last, ""
    with suppress_updates():
        stack.source, stack.source_action = source, action
    return report


def start_retarget(target: Object) -> Report:
    """Bake the stored source armature's motion with the stored settings.

    A new stack gets Foot IK and Body Contact.
    """
    stack = editable_stack(target)
    with ExitStack() as undo:
        stored.start_steps(stack, undo)
        if plays_matching(stack):
            set_undoably(undo, stack, steps=stack.steps - PATH_STEPS)
        set_undoably(undo, stack.sequence, on=False)
        set_undoably(undo, stack.matching, on=False)
        report = bake(target, stored_job(target, stack, retargets=True))
        undo.pop_all()
    return report


def update_stack(target: Object) -> Report:
    """Run the stack with its stored settings and keys, and rewrite its result action."""
    stack = editable_stack(target)
    pinned = stack.own_pins and stack.source is None
    if not (stack.retargets or stack.steps or stack.result or pinned):
        return start_retarget(target)
    return bake(target, stored_job(target, stack, stack.retargets))


def add_same_names(target: Object) -> list[str]:
    """Add a chain for the bones that both rigs have by name, update, and name the new chains."""
    stack = editable_stack(target)
    job, before = stored_job(target, stack, retargets=True), {each.name for each in stack.chains}
    bake(target, replace(job, same_names=True))
    return [chain.name for chain in stack.chains if chain.name not in before]


def on_setting_changed(target: Object, setting: str = "") -> None:
    """Update the result or the follower after an edit.

    A property's callback cannot raise, so an error is stored for the panel to show.
    """
    stack = stack_of(target)
    if setting == "hold_contacts":
        update_hold(target)
        return
    if is_following(target):
        handlers.refresh({target.session_uid})
    # A new value of a keyed setting counts once it is keyed. Running now would snap it back.
    if stack.result is not None and setting not in setting_curves(target, stack):
        try:
            update_stack(target)
        except PosewrightError as error:
            stack.error = str(error)
            if target.animation_data and target.animation_data.use_tweak_mode:
                stack.fingerprint = ""  # so that it is tried again once that ends


def update_hold(target: Object) -> None:
    """Hold the contacts under layers that have changed. What is posed but not keyed stays so."""
    try:
        stack = editable_stack(target)
        renames.follow_renames(target, stack)
        limbs = {name for limb in limbs_in_contact(stack) for name in limb.controls}
        with pose_state.keeping_pose(target, limbs):
            hold.update(target, stack)
    except PosewrightError as error:
        stack_of(target).layer_warning = f"The contacts are not held. {error}"


def load_map(target: Object, path: str | os.PathLike[str]) -> None:
    """Replace the stack's bone map with a file's and update the result, or else change nothing."""
    stack, bone_map = editable_stack(target), read_map(path)
    overrides.adopt(target)
    source = None if plays_many_clips(stack) else stack.source  # their skeletons may differ
    before, shown = stored.read_recipe(stack), stored.read_chains(stack)
    try:
        for side, rig in (("target", target), ("source", source)):
            if rig is not None:
                bone_map.check_names(side, armature.read_skeleton(rig))
        read_body(target, bone_map.controls)  # which refuses wrong ones
        stored.write_map(stack, bone_map)
        if stack.result is not None:
            update_stack(target)
    except PosewrightError as error:
        stored.write_map(stack, before.bone_map)
        stored.write_chains(stack, shown)
        raise PosewrightError(f"Bone map '{path}': {error}") from None


def apply_stack(target: Object, merge_layers: bool = False) -> Action:
    """Keep the result as an ordinary action, which settings no longer change.

    Its layers stay above it in the NLA, unless they are merged into it.
    """
    stack = _stack_with_result(target)
    if result_action.layers_of(target, stack):
        if hold.is_stale(target, stack):
            hold.update(target, stack)
        if merge_layers:
            result_action.hand_over(target, stack)
    action = result_action.unshared_result(target, stack)
    drop_layered_settings(target, stack)
    if layers := result_action.layers_of(target, stack):
        (finish.merge_layers if merge_layers else finish.keep_layers)(layers)
    result_action.release(target, action)
    for earlier in (stack.previous_action, stack.own_action):
        ownership.keep(earlier)
    shape_keys.release(target)
    result_action.forget(stack)
    return action


def remove_stack(target: Object) -> list[str]:
    """Delete the result, and put back the action and pose that were there before.

    Returns what has been kept because it has the user's work in it.
    """
    stack = _stack_with_result(target)
    result = stack.result
    assert result is not None
    notices = switch_off_layers(target, stack)
    claim = ownership.claim_on(result, target)
    if not claim and (edited := ownership.named(ownership.users_curves(result, target))):
        claim = f"keyed {edited} in it"
    if not claim and markers.users_markers(result):
        claim = "put markers in it"
    notices += shape_keys.put_back(target)
    previous_state.put_back(target, stack)
    if claim and not result.library:
        if not ownership.stacks_with(result):
            result_action.release(target, result)
        notices.append(f"The action '{result.name}' is kept, since you {claim}.")
    elif not bpy.data.user_map(subset=[result])[result]:  # duplicating can leave `users` too high
        bpy.data.actions.remove(result)
    stack.notice = " ".join(notices)
    return notices


def remove_if_idle(target: Object, stack: Stack) -> bool:
    """Remove a stack on the rig's own action that has no step, pin or layer left, and say if so."""
    pinned = stack.own_pins and (stack.pins or stack.bone_pins)
    busy = stack.retargets or stack.steps or pinned or result_action.layers_of(target, stack)
    if idle := stack.result is not None and not busy:
        remove_stack(target)
    return idle


def switch_off_layers(target: Object, stack: Stack) -> list[str]:
    """Mute any layers, so that the result is the rig's action again, and say so."""
    if (layers := result_action.layers_of(target, stack)) is None:
        return []
    drop_layered_settings(target, stack)
    previous_state.place_at_rest(target, stack)
    names = [action.name for action in finish.switch_off_layers(layers)]
    return [f"The layers are kept as muted NLA tracks: {listing(names, 3)}."] if names else []


def _stack_with_result(target: Object) -> Stack:
    stack = editable_stack(target)
    if result_action.own_result(target, stack) is None:
        raise PosewrightError(f"'{target.name}' has no result yet. Retarget or warp it first.")
    renames.follow_renames(target, stack)
    return stack
