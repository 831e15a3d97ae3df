"""Read the motion of another armature, as the source of a stack, and time it to the scene."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeVar

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions, sampling
from ...bridge.anim.extras import read_extras
from ...bridge.rig import armature
from ...bridge.scene import stand
from ...bridge.system.progress import progress_bar
from ...core import limits
from ...core.analysis.contacts import Contact
from ...core.anim.clip import Clip
from ...core.controls.rigify import body_clip
from ...core.errors import PosewrightError
from ...core.retarget.solve import Retargeted
from ...core.skin.touches import Touch
from ...core.stack.recipe import Recipe
from ...properties import recipe as stored
from ...properties.follow import is_following
from ...properties.stack import stack_of
from ...properties.stack_types import Stack
from ..follow import handlers
from ..follow.prepare import followed_clip
from .solve import SAME_RATE, Job

RECORDED_FPS = "posewright_fps"  # a custom property: the rate in which an action's keys are timed
SLOW_MOTION = "seems to play in slow motion"  # the words by which the sidebar knows the warning
_Span = TypeVar("_Span", Contact, Touch)


@dataclass(frozen=True)
class _UntimedJob(Job):
    """A retarget of a clip whose own rate is not known, so that it may play in slow motion."""


def read_source(source: Object | None, target: Object, action: Action | None) -> Clip:
    """Sample the source's motion: an action, what it plays, or what it follows.

    The clip has the scene's rate; see `recorded_fps`. An action is read as its file has it,
    wherever the source's stand is.
    """
    source = armature.require_armature(source, "source")
    if source == target:
        raise PosewrightError(f"'{source.name}' cannot be its own source. Pick another armature.")
    bpy.context.view_layer.update()
    if action is None and is_following(source):
        with handlers.paused():
            return followed_clip(source)
    unplaced = stand.off_stand(source) if action else nullcontext()
    with progress_bar() as progress, handlers.paused(), unplaced:
        return body_clip(sampling.read_clip(source, action, progress))


def known_fps(source: Object, action: Action | None) -> float | None:
    """Return the rate that the source's file or the user gave its motion, if either did."""
    owner, scale = action or actions.assigned(source)[0], 1.0
    if owner is None and (strip := stand.timed_strip(source)):
        owner, scale = strip.action, strip.scale
    fps = (owner or source).get(RECORDED_FPS)
    return float(fps) * scale if isinstance(fps, Real) and 0 < float(fps) < math.inf else None


def recorded_fps(source: Object, action: Action | None) -> float:
    """Return the rate at which the source's motion was made: its file's, or else the scene's."""
    return known_fps(source, action) or sampling.scene_fps()


def same_rate(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=SAME_RATE)


def retarget_job(
    target: Object, source: Object, action: Action | None, recipe: Recipe, **fields: Any
) -> Job:
    """Make the job that retargets one armature's motion. `fields` are the Job's other ones.

    A clip of another rate than the scene's is resampled. The stack's contacts, and a source that
    is on a stand, are retimed to match.
    """
    clip, stack = read_source(source, target, action), stack_of(target)
    name, part = retarget_name(source, action, target), fields.get("part")
    extras = read_extras(source, action)
    job = Job(
        part.result_name(name, target) if part else name, recipe, clip, extras=extras, **fields
    )
    fps, frames = known_fps(source, action), len(clip)
    if job.given and not job.fresh:  # the bake of Follow, which keeps the pace that it showed
        fps = clip.fps
    if fps is None:
        job = _UntimedJob(**vars(job))
    elif stack.resample and not same_rate(fps, clip.fps):
        frames = _frames_at_scene_rate(source, len(clip), fps)
        job = replace(job, clip=replace(clip, fps=fps), recipe=replace(recipe, fps=clip.fps))
    elif not same_rate(fps, clip.fps):
        job = replace(job, warnings=[*job.warnings, _rate_warning(source, fps, clip.fps)])
    play_in_step(stack, source, action)

    stretch = (frames - 1) / (len(clip) - 1) if frames > 1 else 1.0
    if not same_rate(stretch, stack.contact_stretch):
        listed = _stretched(stored.read_contacts(stack), clip, stretch / stack.contact_stretch)
        stored.write_contacts(stack, listed)
        if recipe.contacts is not None and not job.given:
            job = replace(job, recipe=replace(job.recipe, contacts=listed))
        touches = _stretched(stored.read_touches(stack), clip, stretch / stack.contact_stretch)
        stored.write_touches(stack, touches)
        if recipe.touches is not None and not job.given:
            job = replace(job, recipe=replace(job.recipe, touches=touches))
        stack.contact_stretch = stretch
    if recipe.contacts is not None and job.given:  # a caller counts in the source's own frames
        given = _stretched(list(recipe.contacts), clip, stretch)
        job = replace(job, recipe=replace(job.recipe, contacts=given))
    if recipe.touches is not None and job.given:
        touches = _stretched(list(recipe.touches), clip, stretch)
        job = replace(job, recipe=replace(job.recipe, touches=touches))
    return job


def retarget_name(source: Object, action: Action | None, target: Object) -> str:
    strip = stand.timed_strip(source)
    played = action or actions.assigned(source)[0] or (strip and strip.action)
    return f"{(played or source).name} on {target.name}"


def play_in_step(stack: Stack, source: Object, action: Action | None) -> None:
    """Make a source that is on a stand play the action, at the pace of the stack's retarget."""
    if action and stand.stand_of(source) and (span := sampling.frame_range(source, action)):
        frames = span[1] - span[0] + 1
        if stack.resample:
            frames = _frames_at_scene_rate(source, frames, recorded_fps(source, action))
        stand.play_timed(source, action, span, frames)


def shown_frame(source: Object, action: Action | None, frame: int) -> int:
    """Return the action's own frame that the source shows on this frame of the scene."""
    if action is None or (strip := stand.timed_strip(source)) is None:
        return frame
    played = min(max(frame, strip.frame_start), strip.frame_end) - strip.frame_start
    return round(float(strip.action_frame_start + played / strip.scale))


def _frames_at_scene_rate(source: Object, frames: int, fps: float) -> int:
    bones = len(source.data.bones)
    return limits.resampled_frames(f"'{source.name}'", frames, bones, fps, sampling.scene_fps())


def _stretched(contacts: list[_Span], clip: Clip, stretch: float) -> list[_Span]:
    """Scale contacts or touches in time, about the clip's first frame."""

    def moved(frame: int) -> int:
        return round(clip.start + (frame - clip.start) * stretch)

    if stretch == 1:
        return contacts
    return [replace(each, start=moved(each.start), end=moved(each.end)) for each in contacts]


def _rate_warning(source: Object, own: float, scene: float) -> str:
    return (
        f"'{source.name}' was made at {own:.4g} frames a second and the scene has {scene:.4g}, so "
        f"it plays too {'slowly' if own > scene else 'fast'}. Tick Play at True Speed in the "
        "Retarget panel, or change the scene's frame rate."
    )


def pace_warnings(job: Job, retargeted: Retargeted | None) -> list[str]:
    """Warn if the steps of a clip whose rate is not known are those of slow motion."""
    if not isinstance(job, _UntimedJob) or retargeted is None or not retargeted.source.body.arms:
        return []
    clip = retargeted.source.clip
    if (times := retargeted.source.time_filter.fps / clip.fps) == 1:
        return []
    return [
        f"'{clip.skeleton.name}' {SLOW_MOTION}, as a capture does in a scene of "
        f"a lower frame rate: its steps take about {times:.0f} times as long as usual. Give the "
        "clip's own rate with Set Clip Rate in the Retarget panel, or use Load Clip."
    ]
