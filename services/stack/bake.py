"""Solve a stack, and only then write its result."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions, keying, own_action, sampling
from ...bridge.controls import verification
from ...bridge.controls.control_keys import read_own_controls, retarget_keys
from ...bridge.controls.rig_reader import read_rig
from ...bridge.pose_driver import baked
from ...bridge.rig import armature
from ...bridge.system.cache import Cache, clear_caches
from ...bridge.system.fingerprint import Fingerprint
from ...core import limits
from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.controls.rig import ControlRig
from ...core.controls.rigify import body_clip
from ...core.errors import PosewrightError
from ...core.ik.motion import keyed_bones
from ...core.math.vec import Array
from ...core.stack.recipe import Recipe
from ...core.stack.run import Result, run
from ...core.stack.sources import StackSource, from_own_clip, from_retarget, source_settings
from ...core.steps.scene import SceneInputs
from ...properties import recipe as stored
from ...properties import stack_json
from ...properties.follow import follow_of, is_following
from ...properties.stack import FORMAT_VERSION, stack_of, suppress_updates
from ...properties.stack_types import Stack
from ..follow import handlers
from ..follow.prepare import followed_clip
from ..pose_driver.unbake import drop_stale_bake
from . import overlay_data, result_action
from .report import Report, limb_switch_warnings, overruled_bone_warnings, report_on, storable
from .scene_inputs import SceneRefs, fingerprint, setting_path

_sources: Cache[StackSource] = Cache(1)


@dataclass(frozen=True)
class Job:
    """One run of a stack.

    The source is another armature's `clip`. With no clip, it is the rig's own `action`, or with
    neither, the rig's NLA.
    """

    name: str  # of the result action
    recipe: Recipe
    clip: Clip | None = None
    action: Action | None = None
    scene_refs: SceneRefs = field(default_factory=SceneRefs)
    given: bool = False  # it comes from a caller, and replaces what the stack has stored
    keys: Mapping[str, Array] = field(default_factory=dict)  # keyed settings to store, (keys, 2)
    fresh: bool = False  # the last result stays as an ordinary action


@dataclass(frozen=True, eq=False)
class _Solution:
    result: Result
    keys: keying.Keys
    skeleton: Skeleton
    controls: ControlRig | None
    world: Array  # the object's matrix, apart from the result's keys on it
    start: int  # the source's first frame
    cyclic: bool = False


def editable_stack(target: Object) -> Stack:
    """Return the armature's stack, or raise if the armature cannot be animated now."""
    armature.require_armature(target, "character")
    if target.library:
        raise PosewrightError(
            f"'{target.name}' is linked from a library, so it cannot be animated. "
            "Use Object > Library Override > Make on it first."
        )
    if target.override_library and target.override_library.is_system_override:
        raise PosewrightError(
            f"The library override of '{target.name}' is not editable. "
            "Select it, and use Object > Library Override > Make."
        )
    if target.animation_data and target.animation_data.use_tweak_mode:
        raise PosewrightError(f"'{target.name}' is in NLA tweak mode. Leave it first.")
    return stack_of(target)


def read_source(source: Object | None, target: Object, action: Action | None) -> Clip:
    """Sample the source's motion: an action, what it plays, or what it follows."""
    source = armature.require_armature(source, "source")
    if source == target:
        raise PosewrightError(f"'{source.name}' cannot be its own source. Pick another armature.")
    bpy.context.view_layer.update()
    if action is None and is_following(source):
        with handlers.paused():
            return followed_clip(source)
    with _progress() as progress, handlers.paused():
        return body_clip(sampling.read_clip(source, action, progress))


def bake(target: Object, job: Job) -> Report:
    """Solve a job, write the result action and assign it, and store the report on the stack.

    Nothing is written if solving fails. A follower stops following.
    """
    editable_stack(target)
    if not is_following(target):
        return _bake(target, job)
    own = follow_of(target)
    with handlers.paused():
        report = _bake(target, job)
        own.on = False
    handlers.refresh({target.session_uid})
    return report


def _bake(target: Object, job: Job) -> Report:
    stack, recipe = editable_stack(target), job.recipe
    if job.fresh:
        clear_caches()
    bpy.context.view_layer.update()
    scene_inputs = job.scene_refs.read(target, recipe)
    solution = (
        _solve_own_action(target, stack, job, scene_inputs)
        if job.clip is None
        else _solve_retarget(target, stack, job, job.clip, scene_inputs)
    )
    result, keys, motion = solution.result, solution.keys, solution.result.motion

    # The warp of a baked action takes the baked bones along.
    stale = [] if baked.mark_of(job.action) else drop_stale_bake(target)
    result_action.take_over(
        target, stack, set(keys.bones), motion.object_motion is not None, keys.switches
    )
    action = result_action.action_to_write(target, stack, job.name, job.fresh)
    actions.write(action, target, keys.tracks, motion.clip.start, solution.cyclic)
    if job.given:
        actions.write_settings(action, target, {setting_path(n): k for n, k in job.keys.items()})
        stored.write_recipe(stack, recipe)
        job.scene_refs.store(stack)
    actions.assign(target, action)
    target.update_tag(refresh={"OBJECT", "DATA", "TIME"})

    if result.retargeted and recipe.bone_map.chains is None:
        stored.write_chains(stack, result.retargeted.chains)
    if recipe.contacts is None:
        stored.write_contacts(stack, result.source_contacts)
    if solution.controls:
        constraint_warnings = verification.check_action(
            target, solution.world, solution.controls, motion
        )
        constraint_warnings += limb_switch_warnings(solution.controls, recipe)
    else:
        constraint_warnings = overruled_bone_warnings(target, solution.skeleton, motion)
    report = report_on(target, recipe, result, action, constraint_warnings + stale)
    with suppress_updates():
        stack.own_action = job.action
    stack.version, stack.error, stack.retargets = FORMAT_VERSION, "", job.clip is not None
    stack.own_pins = job.clip is None and bool(job.scene_refs.pins or recipe.bone_map.pins)
    stack_json.write_report(stack, storable(report, solution.world))
    stack_json.write_trace(stack, overlay_data.trace_motion(motion, solution.start))
    stack.fingerprint = fingerprint(target, stack)
    return report


def _solve_retarget(
    target: Object, stack: Stack, job: Job, clip: Clip, scene_inputs: SceneInputs
) -> _Solution:
    world, recipe = result_action.resting_world(target, stack), job.recipe
    _check_size(target, clip, recipe.fps)
    whole = armature.read_skeleton(target, world)
    controls = read_rig(target, whole, world, recipe.control, recipe.bone_map.controls)
    rig = controls.skeleton if controls else whole
    result = run(_cached_source(job, from_retarget, body_clip(clip), rig), recipe, scene_inputs)
    motion = result.motion
    _check_size(target, motion.clip)  # keying needs all of the bones, and the steps only some
    if controls:
        keys = retarget_keys(target, world, controls, motion)
    else:
        bones = keyed_bones(rig, motion)
        keyer = keying.Keyer(target, world, rig, motion.clip, motion.object_motion)
        resting = {motion.body.skeleton.names[bone] for bone in motion.resting}
        keys = keying.Keys(keyer.tracks(bones, resting), bones)
    return _Solution(result, keys, rig, controls, world, clip.start)


def _solve_own_action(
    target: Object, stack: Stack, job: Job, scene_inputs: SceneInputs
) -> _Solution:
    recipe = job.recipe
    with result_action.set_aside(target, stack, job.action is None), _progress() as progress:
        own = own_action.read_own(target, job.action, progress)
        on_controls = read_own_controls(own, recipe.control, recipe.bone_map.controls)
    source = on_controls or own
    clip, controls = source.clip, on_controls.rig if on_controls else None
    result = run(_cached_source(job, from_own_clip, clip, own.object_motion), recipe, scene_inputs)
    motion = result.motion
    _check_size(target, motion.clip)  # keying needs all of the bones, and the steps only some
    cyclic = motion.time_filter.period == len(motion.clip) - 1 and own.cyclic
    keys = source.keys(motion)
    return _Solution(result, keys, clip.skeleton, controls, own.world, clip.start, cyclic)


def _check_size(target: Object, clip: Clip, fps: float | None = None) -> None:
    """Refuse a clip that is too long for the character's bones, at its own rate or at `fps`."""
    bones = len(target.data.bones)
    if fps:
        what = f"'{clip.skeleton.name}' on '{target.name}'"
        limits.resampled_frames(what, len(clip), bones, clip.fps, fps)
    else:
        limits.check_result_frames(target.name, len(clip), bones)


def _cached_source(job: Job, prepare: Callable[..., StackSource], *source: object) -> StackSource:
    """Prepare the source, or reuse the last one if only later steps' settings have changed."""
    make = partial(prepare, *source, job.recipe)
    if job.fresh:
        return make()
    return _sources.get(Fingerprint(*source, *source_settings(job.recipe)), make)


@contextmanager
def _progress() -> Iterator[sampling.Progress]:
    manager = bpy.context.window_manager
    manager.progress_begin(0.0, 1.0)
    try:
        yield manager.progress_update
    finally:
        manager.progress_end()
