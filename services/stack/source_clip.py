"""Read the motion of another armature, as the source of a stack."""

from typing import Any

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions, sampling
from ...bridge.rig import armature
from ...bridge.system.progress import progress_bar
from ...core.anim.clip import Clip
from ...core.controls.rigify import body_clip
from ...core.errors import PosewrightError
from ...core.stack.recipe import Recipe
from ...properties.follow import is_following
from ..follow import handlers
from ..follow.prepare import followed_clip
from .solve import Job

RECORDED_FPS = "posewright_fps"  # a custom property: the rate in which an action's keys are timed


def read_source(source: Object | None, target: Object, action: Action | None) -> Clip:
    """Sample the source's motion: an action, what it plays, or what it follows."""
    source = armature.require_armature(source, "source")
    if source == target:
        raise PosewrightError(f"'{source.name}' cannot be its own source. Pick another armature.")
    bpy.context.view_layer.update()
    if action is None and is_following(source):
        with handlers.paused():
            return followed_clip(source)
    with progress_bar() as progress, handlers.paused():
        return body_clip(sampling.read_clip(source, action, progress))


def recorded_fps(source: Object, action: Action | None) -> float:
    """Return the rate at which the source's motion was made: its file's, or else the scene's."""
    action = action or actions.assigned(source)[0]
    return float((action and action.get(RECORDED_FPS)) or sampling.scene_fps())


def retarget_job(
    target: Object, source: Object, action: Action | None, recipe: Recipe, **fields: Any
) -> Job:
    """Make the job that retargets one armature's motion. `fields` are the Job's other ones."""
    clip = read_source(source, target, action)
    return Job(retarget_name(source, action, target), recipe, clip, **fields)


def retarget_name(source: Object, action: Action | None, target: Object) -> str:
    return f"{(action or actions.assigned(source)[0] or source).name} on {target.name}"
