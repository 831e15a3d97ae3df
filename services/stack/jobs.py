"""Say what a stack should bake: from its stored settings, or from a caller's arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bpy.types import Action, Object

from ...core.analysis.contacts import Contact
from ...core.errors import PosewrightError
from ...core.retarget.chains import BoneMap
from ...core.stack.recipe import RETARGET_GROUPS, WARP_GROUPS, Recipe
from ...core.stack.table import STEPS, implied_switches
from ...core.steps.time.settings import CURVE
from ...properties import recipe as stored
from ...properties.matching_store import Setup, read_setup
from ...properties.sequence_store import Entry, read_entries
from ...properties.stack_json import read_controls
from ...properties.stack_types import Stack
from ...properties.updates import keep_first_look
from ..matching.source import matched_source
from ..sequence.reading import read_sequence
from . import renames, result_action
from .arguments import with_arguments
from .bake import editable_stack
from .keyed_settings import adopt_layered_keys, stored_keys
from .own_source import own_source, refuse_own_result
from .part import read_part, with_base
from .scene_inputs import Pin, SceneRefs
from .solve import Job, MatchingInput
from .source_clip import retarget_job


def stored_job(target: Object, stack: Stack, retargets: bool) -> Job:
    """Make the job that the stack has stored, on its retargeted source or on its own action."""
    if retargets and stack.matching.on:
        return stored_matching_job(target, stack)
    if retargets and stack.sequence.on:
        return stored_sequence_job(target, stack)
    recipe = _stored_recipe(target, stack)
    if not retargets:
        action, (hand_pins, bone_pins) = own_source(target, stack), _own_pins(stack)
        scene_refs = replace(SceneRefs.stored(stack), pins=hand_pins)
        recipe = replace(recipe, bone_map=replace(recipe.bone_map, pins=bone_pins))
        return Job(warp_name(target, action), recipe, None, action, scene_refs)
    if stack.source is None:
        raise PosewrightError(f"'{target.name}' has no source. Pick the armature with the motion.")
    refs, part = SceneRefs.stored(stack), with_base(target, stack, read_part(stack))
    return retarget_job(
        target, stack.source, stack.source_action, recipe, scene_refs=refs, part=part
    )


def stored_sequence_job(target: Object, stack: Stack) -> Job:
    """Make the job that the stack has stored, on its sequence."""
    recipe, refs = _stored_recipe(target, stack, "sequence"), SceneRefs.stored(stack)
    return sequence_job(target, read_entries(stack), stack.sequence.start, recipe, scene_refs=refs)


def sequence_job(
    target: Object, entries: Sequence[Entry], start: int, recipe: Recipe, **fields: Any
) -> Job:
    """Make the job that joins clips from the frame `start`. `fields` are the Job's other ones."""
    given = read_sequence(target, editable_stack(target), entries, start, recipe)
    return Job(f"Sequence on {target.name}", recipe, sequence=given, **fields)


def stored_matching_job(target: Object, stack: Stack) -> Job:
    """Make the job that the stack has stored, on its library and path."""
    recipe, refs = _stored_recipe(target, stack, "matching"), SceneRefs.stored(stack)
    return matching_job(target, read_setup(stack), recipe, scene_refs=refs)


def matching_job(target: Object, setup: Setup, recipe: Recipe, **fields: Any) -> Job:
    """Make the job that matches a library to a path. `fields` are the Job's other ones."""
    return Job(
        f"Move on {target.name}", recipe, matching=MatchingInput(setup, matched_source), **fields
    )


def _stored_recipe(target: Object, stack: Stack, kind: str = "") -> Recipe:
    """Read the recipe. Contacts corrected on a "sequence" or "matching" fit no other source."""
    keep_first_look(stack)
    renames.follow_renames(target, stack)
    adopt_layered_keys(target, stack)
    recipe = replace(stored.read_recipe(stack), keys=stored_keys(target, stack))
    was = "sequence" if stack.sequence.layout else "matching" if stack.matching.outcome else ""
    same_kind = kind == (was if stack.retargets else "")
    return recipe if same_kind else replace(recipe, contacts=None, touches=None)


def warp_job(
    rig: Object,
    scene_refs: SceneRefs,
    settings: Mapping[str, Any],
    *,
    action: Action | None = None,
    spine: Sequence[str] = (),
    foot_bones: Sequence[str] = (),
    contacts: Sequence[Contact] | None = None,
    pins: Sequence[Pin] | None = None,
) -> Job:
    """Make the job that replaces the stack's warps, on the retarget that plays or on an action.

    A setting is a value, or a mapping from frames to values. With no `pins`, those that hold
    already are kept.
    """
    stack = editable_stack(rig)
    if action is None and stack.retargets and result_action.is_playing(rig, stack):
        job = stored_job(rig, stack, retargets=True)
        if job.matching:
            return _warped_match(job, scene_refs, settings, pins, spine, contacts)
        warps = {n: step.settings() for n, step in STEPS.items() if n not in RETARGET_GROUPS}
        # The retarget's Time stays, and so does its curve unless another timing is given.
        retimed = settings.keys() & {"rate", "reverse"}
        kept = {n: curve for n, curve in job.recipe.keys.items() if n == CURVE and not retimed}
        recipe = replace(job.recipe.with_groups(**warps), keys=kept)
    else:
        renames.follow_renames(rig, stack)
        action = action or own_source(rig, stack)
        refuse_own_result(action, stack)
        hand_pins, bone_pins = _own_pins(stack)
        recipe = Recipe(bone_map=BoneMap(controls=read_controls(stack), pins=bone_pins))
        held = SceneRefs(pins=hand_pins)
        job = Job(warp_name(rig, action), recipe, None, action, held, fresh=stack.retargets)

    scene_refs = replace(scene_refs, pins=job.scene_refs.pins if pins is None else tuple(pins))
    inputs = {name: getattr(scene_refs, name) for name in ("path", "look_at", "ground", "marks")}
    recipe = replace(
        with_arguments(
            recipe, {**implied_switches(**inputs, spine=spine), **settings}, WARP_GROUPS
        ),
        contacts=recipe.contacts if contacts is None else contacts,
        spine=spine,
        foot_bones=foot_bones,
    )
    if recipe.reads("ground") and scene_refs.ground is None:
        raise PosewrightError("Slope has no ground. Give an object or a collection as 'ground'.")
    return replace(job, recipe=recipe, scene_refs=scene_refs, given=True)


def _warped_match(
    job: Job,
    given: SceneRefs,
    settings: Mapping[str, Any],
    pins: Sequence[Pin] | None,
    spine: Sequence[str],
    contacts: Sequence[Contact] | None,
) -> Job:
    """Change a job of motion matching, which needs its path. What is not given stays."""
    changed = {name: value for name, value in vars(given).items() if value}
    refs = replace(job.scene_refs, **changed)
    refs = refs if pins is None else replace(refs, pins=tuple(pins))
    switches = implied_switches(ground=given.ground, marks=given.marks)
    kept = {name: curve for name, curve in job.recipe.keys.items() if name not in settings}
    recipe = with_arguments(replace(job.recipe, keys=kept), {**switches, **settings}, WARP_GROUPS)
    contacts = recipe.contacts if contacts is None else contacts
    recipe = replace(recipe, spine=spine or recipe.spine, contacts=contacts)
    return replace(job, recipe=recipe, scene_refs=refs, given=True)


def _own_pins(stack: Stack) -> tuple[tuple[Pin, ...], dict[str, str]]:
    """Return the stack's hand and bone pins, unless they are only left from a retarget."""
    if stack.retargets or not stack.own_pins:
        return (), {}
    return SceneRefs.stored(stack).pins, dict(stored.read_recipe(stack).bone_map.pins)


def warp_name(target: Object, action: Action | None) -> str:
    return f"{(action or target).name} Warped"
