"""Solve a stack, and only then write its result."""

from dataclasses import replace

from bpy.types import Object

from ...bridge.anim import actions, markers, sampling
from ...bridge.controls import verification
from ...bridge.pose_driver import baked
from ...bridge.rig import armature
from ...bridge.system.cache import clear_caches
from ...core.errors import PosewrightError
from ...core.stack.events import events_of
from ...properties import stack_json
from ...properties.follow import follow_of, is_following
from ...properties.stack import stack_of
from ...properties.stack_types import Stack
from ...properties.updates import bring_up_to_date
from ..follow import handlers
from ..layers import doubts, hold
from ..layers.limbs import stored_limbs
from ..pose_driver.unbake import drop_stale_bake
from . import overlay_data, ownership, previous_state, result_action, shape_keys
from .keyed_settings import drop_layered_settings, setting_path
from .report import Report, limb_switch_warnings, overruled_bone_warnings, report_on, storable
from .scene_inputs import fingerprint
from .solve import Job, solve, store
from .source_clip import pace_warnings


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
    result_action.require_place(target, stack)
    if job.fresh:
        clear_caches()
    solution = solve(target, stack, job)
    result, keys, motion = solution.result, solution.keys, solution.result.motion

    # The warp of a baked action takes the baked bones along.
    stale = [] if baked.mark_of(job.action) else drop_stale_bake(target)
    moves, pose = motion.object_motion is not None, stack_json.read_previous_pose(stack)
    previous_state.take_over(target, stack, set(keys.bones), moves, keys.switches, keys.properties)
    action, kept, untouched = result_action.action_to_write(
        target, stack, job.name, keys.tracks, job.fresh
    )
    ownership.write(action, target, keys.tracks, motion.clip.start, solution.cyclic, untouched)
    events = events_of(motion, job.name, bool(result.timing and result.timing.loop))
    markers.write_events(action, events, motion.clip.start)
    if job.matching:
        action[ownership.SHOT_MARK] = True
    if job.given:
        drop_layered_settings(target, stack)
        given = {setting_path(n): None if c.stored else c.points for n, c in recipe.keys.items()}
        actions.write_settings(action, target, given)
    store(stack, job, solution)
    result_action.play(target, stack, *motion.frames[[0, -1]].tolist())
    target.update_tag(refresh={"OBJECT", "DATA", "TIME"})

    stale += shape_keys.write(target, stack, job, solution)
    if solution.controls:
        with result_action.playing_alone(target, stack):
            constraint_warnings = verification.check_action(
                target, solution.world, solution.controls, motion, keys.scaled
            )
        constraint_warnings += limb_switch_warnings(solution.controls, recipe)
    else:
        constraint_warnings = overruled_bone_warnings(target, solution.skeleton, motion)
    stale += moved_object_warnings(target, stack, job)
    limbs = list(stored_limbs(motion, solution.controls))
    if layers := result_action.layers_of(target, stack):
        changed = doubts.silenced_keys(layers, stack_json.read_limbs(stack), limbs)
        changed += doubts.shifted_object_keys(layers, pose, stack_json.read_previous_pose(stack))
        stack.notice, stale = changed[-1] if changed else stack.notice, stale + changed
    read = [*job.warnings, *pace_warnings(job, result.retargeted)]
    report = report_on(target, recipe, result, action, [*kept, *read, *constraint_warnings, *stale])
    bring_up_to_date(stack)
    stack.error = ""
    stack_json.write_report(stack, storable(report, solution.world))
    stack_json.write_trace(stack, overlay_data.trace_motion(motion, solution.start))
    stack_json.write_limbs(stack, limbs)
    stack.fingerprint = fingerprint(target, stack, job.sequence.digests if job.sequence else None)
    return replace(report, warnings=report.warnings + hold.update(target, stack))


def moved_object_warnings(target: Object, stack: Stack, job: Job) -> list[str]:
    """Warn if the user's keys on the object carry the result away from what it was fitted to."""
    inputs = ("ground", "path", "look_at", "marks")
    fitted = job.matching or job.scene_refs.pins or any(map(job.recipe.reads, inputs))
    if not (fitted and any(job.scene_refs.objects(target))):
        return []
    if job.retargets and sampling.follows_others(target):  # an own action has its own warning
        return [
            f"A parent, constraint or driver moves '{target.name}' and carries the result along, "
            "which the steps do not see. Clear that if it leaves its ground, its path or its pins."
        ]
    if not previous_state.users_object_keys(target, stack):
        return []
    return [
        f"Your keys on the object '{target.name}' carry the result along, and the steps and pins "
        "do not see that. Delete those keys if it leaves its ground, its path or its pins."
    ]
