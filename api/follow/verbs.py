"""Start, stop and bake live retargeting."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import bpy
from bpy.types import Object

from ...bridge.anim import actions
from ...core.errors import PosewrightError
from ...core.follow.levels import FollowSettings
from ...core.settings import DetailSettings, specs
from ...core.stack.recipe import Recipe, group_of
from ...properties import declared, overrides
from ...properties import recipe as stored
from ...properties.follow import FORMAT_VERSION, follow_of, is_following
from ...properties.stack import stack_of, suppress_updates
from ...services.follow import handlers
from ...services.follow.prepare import live_recipe
from ...services.pose_driver.unbake import drop_stale_bake
from ...services.stack import result_action
from ...services.stack.bake import Job, bake, editable_stack, read_source
from ...services.stack.report import Report
from ...services.stack.scene_inputs import Pin, SceneRefs
from ..retarget import check_pins, make_recipe
from ..stack import retarget_name

_LIVE_GROUPS = ("retarget", "hands", "control")


@dataclass(frozen=True)
class FollowStatus:
    """As of the last frame or edit. With an `error`, the follower holds its pose."""

    source: Object | None
    lod: float | None
    seconds: float | None
    error: str


@dataclass(frozen=True)
class Setup:
    recipe: Recipe
    scene_refs: SceneRefs
    detail: FollowSettings


def follow(
    source: Object,
    target: Object | Sequence[Object],
    lod: float | None = None,
    *,
    bone_map: str | os.PathLike[str] | None = None,
    pins: Sequence[Pin] = (),
    **settings: Any,
) -> None:
    """Make armature `target`, or each of several, follow armature `source` live.

    With no `lod`, the level of detail goes by the distance to the scene's camera. Settings that
    are not given take their defaults.
    """
    targets = list(target) if isinstance(target, list | tuple) else [target]
    if lod is not None:
        specs(FollowSettings)["level"].check("lod", lod)
    own = {name: settings.pop(name) for name in ("lod_distance", "lod_band") if name in settings}
    detail = FollowSettings(lod is None, lod or 0.0, **own)
    recipe = make_recipe(bone_map, settings)
    for name in settings:
        if group_of(name) not in _LIVE_GROUPS:
            raise PosewrightError(f"'{name}' needs a whole clip. Leave it out, or use retarget.")
    check_pins(pins)
    start_following(source, targets, Setup(recipe, SceneRefs(pins=tuple(pins)), detail))


def start_following(
    source: Object, targets: Sequence[Any], given: Setup | None = None
) -> list[str]:
    """With nothing given, each keeps what it has stored. All start, or none does.

    Returns warnings.
    """
    warnings: list[str] = []
    stacks = [editable_stack(target) for target in targets]
    making = handlers.preparer()
    with handlers.paused():
        bpy.context.view_layer.update()
        for target, stack in zip(targets, stacks, strict=True):
            follow_of(target)
            recipe = given.recipe if given else stored.read_recipe(stack)
            making.follower(
                target, source, recipe, given.scene_refs if given else SceneRefs.stored(stack)
            )
        for target, stack in zip(targets, stacks, strict=True):
            overrides.adopt(target)
            warnings += drop_stale_bake(target)
            warnings += _set_result_aside(target, stack)
            own = follow_of(target)
            if given:
                stored.write_recipe(stack, live_recipe(given.recipe))
                given.scene_refs.store(stack)
                declared.write(given.detail, own)
            with suppress_updates():
                stack.source, stack.source_action = source, None
            own.version, own.on = FORMAT_VERSION, True
        # Or a render and the viewport would pose the same rig at once, on two threads.
        bpy.context.scene.render.use_lock_interface = True
        bpy.context.view_layer.update()
    handlers.refresh({target.session_uid for target in targets})
    bpy.context.view_layer.update()
    return list(dict.fromkeys(warnings))


def _set_result_aside(target: Object, stack: Any) -> list[str]:
    """It stays as an ordinary action. Returns warnings."""
    if result_action.own_result(target, stack) is None:
        return []
    result_action.follow_renames(target, stack)
    result, warped = result_action.unshared_result(target, stack), bool(stack.steps - {"feet"})
    result_action.release(target, result)
    result_action.put_back(target, stack)
    return [
        f"Follow cannot warp, so the steps of '{target.name}' were removed. Their motion is kept "
        f"as '{result.name}'. Undo to get them back."
    ] * warped


def stop_following(target: Object) -> None:
    """Put back the pose that the armature had."""
    stack = _following_stack(target)
    follow_of(target).on = False
    result_action.follow_renames(target, stack)
    result_action.take_over(target, stack, set(), moves_object=False)
    stack.previous_pose = stack.bone_names = ""
    target.update_tag(refresh={"OBJECT", "DATA", "TIME"})
    handlers.refresh({target.session_uid})


def bake_follow(target: Object) -> Report:
    """Stop following, and key the same motion over all of the source's frames.

    A level that is keyed or goes by distance is baked in full detail.
    """
    stack, own = _following_stack(target), follow_of(target)
    if stack.source is None:
        raise PosewrightError(f"The source of '{target.name}' is gone. Pick another.")
    action = actions.assigned(target)[0]
    keyed = action and own.path_from_id("level") in actions.playing(action, target)
    level = 0 if own.by_distance or keyed else round(own.level)
    recipe = replace(live_recipe(stored.read_recipe(stack)), detail=DetailSettings(level))
    clip, name = read_source(stack.source, target, None), retarget_name(stack.source, None, target)
    return bake(target, Job(name, recipe, clip, None, SceneRefs.stored(stack), given=True))


def follow_status(target: Object) -> FollowStatus | None:
    """None if it is not following."""
    if not is_following(target):
        return None
    error, played = handlers.error_of(target), handlers.last_played(target)
    source = stack_of(target).source
    if error or played is None:
        return FollowStatus(source, None, None, error)
    return FollowStatus(source, played.level, played.seconds, "")


def _following_stack(target: Object) -> Any:
    stack = editable_stack(target)
    if not is_following(target):
        raise PosewrightError(f"'{target.name}' is not following anything. Use Follow first.")
    return stack
