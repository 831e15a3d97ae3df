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
from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.controls.rig import ControlRig
from ...core.controls.rigify import body_clip
from ...core.errors import PosewrightError
from ...core.ik.motion import keyed_bones
from ...core.math.vec import Array
from ...core.stack import run as core
from ...core.stack.recipe import Recipe, SceneInputs
from ...properties import recipe as stored
from ...properties import stack_json
from ...properties.follow import follow_of, is_following
from ...properties.stack import FORMAT_VERSION, stack_of, suppress_updates
from ...properties.stack_types import Stack
from ..follow import handlers
from ..follow.prepare import followed_clip
from ..pose_driver.unbake import drop_stale_bake
from . import overlay_data, result_action
from .report import Report, overruled, report_on, storable, unswitched
from .scene_inputs import SceneRefs, fingerprint, setting_path

_starts: Cache[core.Start] = Cache(1)


@dataclass(frozen=True)
class Job:
    """The source is another armature's `clip`, or with none the rig's own `action` or NLA."""

    name: str
    recipe: Recipe
    clip: Clip | None = None
    action: Action | None = None
    scene_refs: SceneRefs = field(default_factory=SceneRefs)
    given: bool = False  # it comes from a caller, and replaces what the stack has stored
    keys: Mapping[str, Array] = field(default_factory=dict)  # to store with it: frames and values
    fresh: bool = False  # the last result stays as an ordinary action


@dataclass(frozen=True, eq=False)
class _Solved:
    result: core.Result
    keys: keying.Keys
    skeleton: Skeleton
    controls: ControlRig | None
    world: Array
    start: int  # the source's first frame
    cyclic: bool = False


def editable_stack(target: Object) -> Stack:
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
    """A follower stops following."""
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
    around = job.scene_refs.read(target, recipe)
    solved = (
        _own(target, stack, job, around)
        if job.clip is None
        else _retarget(target, stack, job, job.clip, around)
    )
    result, keys, motion = solved.result, solved.keys, solved.result.motion

    # The warp of a baked action takes the baked bones along.
    stale = [] if baked.mark_of(job.action) else drop_stale_bake(target)
    result_action.take_over(
        target, stack, set(keys.bones), motion.object_motion is not None, keys.switches
    )
    action = result_action.action_to_write(target, stack, job.name, job.fresh)
    actions.write(action, target, keys.tracks, motion.clip.start, solved.cyclic)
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
    if solved.controls:
        held = verification.check_action(target, solved.world, solved.controls, motion)
        held += unswitched(solved.controls, recipe)
    else:
        held = overruled(target, solved.skeleton, motion)
    report = report_on(target, recipe, result, action, held + stale)
    with suppress_updates():
        stack.own_action = job.action
    stack.version, stack.error, stack.retargets = FORMAT_VERSION, "", job.clip is not None
    stack_json.write_report(stack, storable(report, solved.world))
    stack_json.write_trace(stack, overlay_data.trace_motion(motion, solved.start))
    stack.fingerprint = fingerprint(target, stack)
    return report


def _retarget(target: Object, stack: Stack, job: Job, clip: Clip, around: SceneInputs) -> _Solved:
    world, recipe = result_action.resting_world(target, stack), job.recipe
    whole = armature.read_skeleton(target, world)
    controls = read_rig(target, whole, world, recipe.control, recipe.bone_map.controls)
    rig = controls.skeleton if controls else whole
    result = core.run(_start(job, core.start_retarget, body_clip(clip), rig), recipe, around)
    motion = result.motion
    if controls:
        keys = retarget_keys(target, world, controls, motion)
    else:
        bones = keyed_bones(rig, motion)
        keyer = keying.Keyer(target, world, rig, motion.clip, motion.object_motion)
        resting = {motion.body.skeleton.names[bone] for bone in motion.resting}
        keys = keying.Keys(keyer.tracks(bones, resting), bones)
    return _Solved(result, keys, rig, controls, world, clip.start)


def _own(target: Object, stack: Stack, job: Job, around: SceneInputs) -> _Solved:
    recipe = job.recipe
    with result_action.set_aside(target, stack, job.action is None), _progress() as progress:
        own = own_action.read_own(target, job.action, progress)
        steered = read_own_controls(own, recipe.control, recipe.bone_map.controls)
    source = steered or own
    clip, controls = source.clip, steered.rig if steered else None
    result = core.run(_start(job, core.start_own, clip, own.object_motion), recipe, around)
    motion = result.motion
    cyclic = motion.time_filter.period == len(motion.clip) - 1 and own.cyclic
    keys = source.keys(motion)
    return _Solved(result, keys, clip.skeleton, controls, own.world, clip.start, cyclic)


def _start(job: Job, start: Callable[..., core.Start], *source: object) -> core.Start:
    make = partial(start, *source, job.recipe)
    if job.fresh:
        return make()
    return _starts.get(Fingerprint(*source, *core.source_settings(job.recipe)), make)


@contextmanager
def _progress() -> Iterator[sampling.Progress]:
    manager = bpy.context.window_manager
    manager.progress_begin(0.0, 1.0)
    try:
        yield manager.progress_update
    finally:
        manager.progress_end()
