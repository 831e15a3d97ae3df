"""Start, stop and bake live retargeting."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import bpy
from bpy.types import Object

from ...bridge.anim import actions
from ...core.errors import PosewrightError
from ...core.follow.levels import FollowSettings
from ...core.settings import LAST_LOD, DetailSettings
from ...core.stack.recipe import Recipe, with_settings
from ...core.stack.table import NEW_STEPS
from ...core.steps.body_contact.settings import BodyContactSettings
from ...properties import declared, overrides, stack_json
from ...properties import recipe as stored
from ...properties.follow import FORMAT_VERSION, follow_of, is_following, plants_feet
from ...properties.stack import stack_of
from ...properties.stack_types import Stack
from ...properties.updates import suppress_updates
from ..pose_driver.unbake import drop_stale_bake
from ..stack import previous_state, renames, result_action
from ..stack.bake import bake, editable_stack
from ..stack.lifecycle import switch_off_layers
from ..stack.report import Report
from ..stack.scene_inputs import SceneRefs
from ..stack.source_clip import retarget_job
from . import handlers
from .prepare import live_recipe, planting_recipe


@dataclass(frozen=True)
class FollowStatus:
    """How a follower played on the last frame or edit.

    Attributes:
        source: The armature that it follows.
        lod: The level of detail that it had, or None if it has not played.
        seconds: The time that it took, or None if it has not played.
        error: Why it cannot follow and holds its pose, or an empty string.
    """

    source: Object | None
    lod: float | None
    seconds: float | None
    error: str


@dataclass(frozen=True)
class FollowSetup:
    """Settings from a caller, which replace those that a follower has stored."""

    recipe: Recipe
    scene_refs: SceneRefs
    detail: FollowSettings


def start_following(
    source: Object, targets: Sequence[Object], given: FollowSetup | None = None
) -> list[str]:
    """Make all of the targets follow the source, or none of them, and return warnings.

    With no setup given, each target keeps the settings that it has stored.
    """
    warnings: list[str] = []
    stacks = [editable_stack(target) for target in targets]
    preparer = handlers.new_preparer()
    with handlers.paused(), ExitStack() as undo:
        bpy.context.view_layer.update()
        for target, stack in zip(targets, stacks, strict=True):
            if not (follow_of(target).on or given):
                stored.start_steps(stack, undo, ["body"])
            recipe = (
                stored.with_own_shape(stack, given.recipe) if given else stored.read_recipe(stack)
            )
            scene_refs = given.scene_refs if given else SceneRefs.stored(stack)
            plant = given.detail.plant_feet if given else plants_feet(target)
            preparer.follower(target, source, recipe, scene_refs, plant)
        undo.pop_all()
        for target, stack in zip(targets, stacks, strict=True):
            overrides.adopt(target)
            live, body = stack.steps & {"body"}, declared.read(BodyContactSettings, stack.body)
            warnings += drop_stale_bake(target)
            warnings += _set_result_aside(target, stack)
            stack.steps, stack.version = live, FORMAT_VERSION
            with suppress_updates():
                declared.write(body, stack.body)
            settings = follow_of(target)
            if given:
                recipe = planting_recipe(given.recipe, has_ground=False)
                stored.write_recipe(stack, recipe.without("feet"))
                given.scene_refs.store(stack)
                with suppress_updates():
                    declared.write(given.detail, settings)
            with suppress_updates():
                stack.source, stack.source_action = source, None
            settings.version, settings.on = FORMAT_VERSION, True
        # Or a render and the viewport would pose the same rig at once, on two threads.
        bpy.context.scene.render.use_lock_interface = True
        bpy.context.view_layer.update()
    handlers.refresh({target.session_uid for target in targets})
    bpy.context.view_layer.update()
    return list(dict.fromkeys(warnings))


def _set_result_aside(target: Object, stack: Stack) -> list[str]:
    """Unassign the result, which stays as an ordinary action, and return warnings."""
    if result_action.own_result(target, stack) is None:
        return []
    renames.follow_renames(target, stack)
    muted = switch_off_layers(target, stack)
    result, warped = result_action.unshared_result(target, stack), bool(stack.steps - {*NEW_STEPS})
    result_action.release(target, result)
    previous_state.put_back(target, stack)
    if not warped:
        return muted
    return [
        *muted,
        f"Follow cannot warp, so the steps of '{target.name}' were removed. Their motion is kept "
        f"as '{result.name}'. Undo to get them back.",
    ]


def stop_following(target: Object) -> None:
    """Stop following, and put back the pose that the armature had."""
    stack = _following_stack(target)
    follow_of(target).on = False
    renames.follow_renames(target, stack)
    previous_state.take_over(target, stack, set(), moves_object=False)
    stack.steps = set()
    stack_json.write_previous_pose(stack, None)
    stack_json.write_bone_names(stack, None)
    target.update_tag(refresh={"OBJECT", "DATA", "TIME"})
    handlers.refresh({target.session_uid})


def bake_follow(target: Object) -> Report:
    """Stop following, and key the same motion over all of the source's frames."""
    stack, settings = _following_stack(target), follow_of(target)
    if stack.source is None:
        raise PosewrightError(f"The source of '{target.name}' is gone. Pick another.")
    action = actions.assigned(target)[0]
    keyed = action and settings.path_from_id("level") in actions.playing(action, target)
    level = 0 if settings.by_distance or keyed else round(settings.level)
    recipe, refs = stored.read_recipe(stack), SceneRefs.stored(stack)
    if plants_feet(target):
        recipe = planting_recipe(recipe, refs.ground is not None)
        recipe = with_settings(recipe, {"slope_lod": LAST_LOD})  # as a follower has it
    else:
        recipe = live_recipe(recipe)
    recipe = replace(recipe, detail=DetailSettings(level))
    return bake(
        target, retarget_job(target, stack.source, None, recipe, scene_refs=refs, given=True)
    )


def follow_status(target: Object) -> FollowStatus | None:
    if not is_following(target):
        return None
    error, played = handlers.error_of(target), handlers.last_played(target)
    source = stack_of(target).source
    if error or played is None:
        return FollowStatus(source, None, None, error)
    return FollowStatus(source, played.level, played.seconds, "")


def _following_stack(target: Object) -> Stack:
    stack = editable_stack(target)
    if not is_following(target):
        raise PosewrightError(f"'{target.name}' is not following anything. Use Follow first.")
    return stack
