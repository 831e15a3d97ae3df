"""Run, apply and remove the motion stack that is stored on an armature."""

from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Action, Object

from ..bridge.anim import actions
from ..core.errors import PosewrightError
from ..properties import recipe as stored
from ..properties.follow import is_following
from ..properties.stack import stack_of
from ..services.follow import handlers
from ..services.pose_driver.unbake import is_bake_of
from ..services.stack import result_action
from ..services.stack.bake import Job, bake, editable_stack, read_source
from ..services.stack.report import Report
from ..services.stack.scene_inputs import SceneRefs, setting_curves, stored_keys


def update_stack(target: Object) -> Report:
    """Run the stack with its stored settings and keys, and rewrite its result action."""
    stack = editable_stack(target)
    if not (stack.retargets or stack.steps):
        return start_retarget(target)
    return bake(target, stored_job(target, stack, stack.retargets))


def start_retarget(target: Object) -> Report:
    """Make the stored source armature the stack's source. A new stack gets Foot IK."""
    stack = editable_stack(target)
    before = stack.steps
    stack.steps = before if stack.result else {"feet"}
    try:
        return bake(target, stored_job(target, stack, retargets=True))
    except PosewrightError:
        stack.steps = before
        raise


def stored_job(target: Object, stack: Any, retargets: bool) -> Job:
    result_action.follow_renames(target, stack)
    recipe = replace(stored.read_recipe(stack), keys=stored_keys(target, stack))
    if not retargets:
        action = own_source(target, stack)
        scene_refs = replace(SceneRefs.stored(stack), pins=())  # which belong to a retarget
        return Job(warp_name(target, action), recipe, None, action, scene_refs)
    if stack.source is None:
        raise PosewrightError(f"'{target.name}' has no source. Pick the armature with the motion.")
    clip = read_source(stack.source, target, stack.source_action)
    name = retarget_name(stack.source, stack.source_action, target)
    return Job(name, recipe, clip, None, SceneRefs.stored(stack))


def own_source(target: Object, stack: Any) -> Action | None:
    """The action that the rig has, or had before the result took its place."""
    current = actions.assigned(target)[0]
    warped = not stack.retargets and is_bake_of(current, stack.result)
    if current is None or warped or result_action.is_playing(target, stack):
        current = stack.own_action or stack.previous_action
    if current is not None and current == stack.result:
        raise PosewrightError(f"'{current.name}' is the stack's own result. Apply it first.")
    return current


def retarget_name(source: Object, action: Action | None, target: Object) -> str:
    return f"{(action or actions.assigned(source)[0] or source).name} on {target.name}"


def warp_name(target: Object, action: Action | None) -> str:
    return f"{(action or target).name} Warped"


def apply_stack(target: Object) -> Action:
    """Keep the result as an ordinary action, which settings no longer change."""
    stack = _stack_with_result(target)
    action = result_action.unshared_result(target, stack)
    result_action.release(target, action)
    for earlier in (stack.previous_action, stack.own_action):
        result_action.keep(earlier)
    result_action.forget(stack)
    return action


def remove_stack(target: Object) -> None:
    """Delete the result, and put back the action and pose that were there before."""
    stack = _stack_with_result(target)
    result = stack.result
    result_action.put_back(target, stack)
    # Duplicating can leave the count of users too high.
    if not (result.use_fake_user or bpy.data.user_map(subset=[result])[result]):
        bpy.data.actions.remove(result)


def on_setting_changed(target: Object, setting: str = "") -> None:
    """A property's callback cannot raise, so the panel shows what went wrong."""
    stack = stack_of(target)
    if is_following(target):
        handlers.refresh({target.session_uid})
    # A new value of a keyed setting counts once it is keyed. Running now would snap it back.
    if stack.result is not None and setting not in setting_curves(target, stack):
        try:
            update_stack(target)
        except PosewrightError as error:
            stack.error = str(error)


def _stack_with_result(target: Object) -> Any:
    stack = editable_stack(target)
    if result_action.own_result(target, stack) is None:
        raise PosewrightError(f"'{target.name}' has no result yet. Retarget or warp it first.")
    result_action.follow_renames(target, stack)
    return stack
