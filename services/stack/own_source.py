"""Tell which of a rig's own actions its stack starts from."""

from bpy.types import Action, Object

from ...bridge.anim import actions
from ...core.errors import PosewrightError
from ...properties.stack_types import Stack
from ..pose_driver.unbake import is_bake_of
from . import result_action


def own_source(target: Object, stack: Stack) -> Action | None:
    """Return the action that the rig has, or had before the result took its place."""
    current = actions.assigned(target)[0]
    warped = not stack.retargets and is_bake_of(current, stack.result)
    playing = result_action.is_playing(target, stack)
    # A copy of the result has the steps in it already.
    if current is None or warped or playing or result_action.is_copy_of_result(current, stack):
        current = stack.own_action or stack.previous_action
    refuse_own_result(current, stack)
    return current


def refuse_own_result(action: Action | None, stack: Stack) -> None:
    if action is not None and action == stack.result:
        raise PosewrightError(f"'{action.name}' is the stack's own result. Apply it first.")
