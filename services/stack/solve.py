"""Solve a stack, with no change to the file."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import bpy
from bpy.types import Action, Object

from ...bridge.anim import keying, own_action
from ...bridge.anim.extras import read_extras
from ...bridge.controls.control_keys import read_own_controls, retarget_keys
from ...bridge.controls.rig_reader import read_rig
from ...bridge.rig import armature
from ...bridge.system.cache import Cache
from ...bridge.system.fingerprint import Fingerprint
from ...bridge.system.progress import progress_bar
from ...core import limits
from ...core.analysis.contacts import Contact
from ...core.anim.clip import Clip
from ...core.anim.rest_pose import on_rig
from ...core.anim.skeleton import Skeleton
from ...core.controls.rig import ControlRig
from ...core.controls.rigify import body_clip
from ...core.errors import listing
from ...core.ik.motion import keyed_bones
from ...core.math.vec import Array
from ...core.retarget.chains import Chain
from ...core.retarget.namesakes import left_out_warning, namesake_chains
from ...core.retarget.part import Share
from ...core.skin.touches import Touch
from ...core.stack.bone_scale import transfer_scale, without_scaled_shifts
from ...core.stack.extras import Extras
from ...core.stack.part import PartResult, run_part
from ...core.stack.props import with_props_carried, with_props_settled
from ...core.stack.recipe import Recipe
from ...core.stack.run import Result, run
from ...core.stack.sources import StackSource, from_own_clip, from_retarget, source_settings
from ...core.steps.scene import SceneInputs
from ...properties import matching_store, sequence_store
from ...properties import recipe as stored
from ...properties.stack_types import Stack
from ...properties.updates import suppress_updates
from ..poses.rigs import flipper_of
from ..sequence.changes import pairs_of
from ..sequence.channels import own_curves, with_own_channels
from ..sequence.left_out import left_out_warnings
from ..sequence.roles import Roles
from ..sequence.source import SequenceInput, moved_contacts, moved_touches, sequence_source
from . import previous_state
from .part import Base, Part, read_base, write_part
from .scene_inputs import SceneRefs
from .shapes import cached_shape

SAME_RATE = 1e-4  # relative; a scene's rate is stored in single precision
_sources: Cache[StackSource] = Cache(1)
_skeletons: Cache[Skeleton] = Cache(1)  # the very same object, by which the core knows it again


@dataclass(frozen=True)
class MatchingInput:
    """The set-up of motion matching. Its library can be read only once the character has been."""

    setup: matching_store.Setup
    source: Callable[..., tuple[StackSource, SceneInputs, matching_store.Outcome]]


@dataclass(frozen=True)
class Job:
    """One run of a stack.

    The source is another armature's `clip`, a `sequence`, or `matching`. With none of those, it is
    the rig's own `action`, or with none, the rig's NLA.
    """

    name: str  # of the result action
    recipe: Recipe
    clip: Clip | None = None
    action: Action | None = None
    scene_refs: SceneRefs = field(default_factory=SceneRefs)
    given: bool = False  # it comes from a caller, and replaces what the stack has stored
    fresh: bool = False  # the last result stays as an ordinary action
    warnings: Sequence[str] = ()  # that reading the source gave
    sequence: SequenceInput | None = None
    matching: MatchingInput | None = None
    # These go with a `clip`.
    extras: Extras = field(default_factory=Extras)
    part: Part | None = None
    same_names: bool = False  # add chains for the bones that both rigs have by name

    @property
    def retargets(self) -> bool:
        """Tell whether the motion is retargeted, as all clips of a sequence or library are."""
        return any(each is not None for each in (self.clip, self.sequence, self.matching))


@dataclass(frozen=True, eq=False)
class Solution:
    result: Result
    keys: keying.Keys
    skeleton: Skeleton
    controls: ControlRig | None
    world: Array  # the object's matrix, apart from the result's keys on it
    start: int  # the source's first frame
    cyclic: bool = False
    layout: sequence_store.Layout | None = None  # of a sequence
    contacts: Sequence[Contact] | None = None  # corrected ones, if they have moved with its clips
    touches: Sequence[Touch] | None = None
    outcome: matching_store.Outcome | None = None  # of motion matching
    stale_edits: bool = False  # the corrected contacts and touches were of other clips
    chains: Sequence[Chain] | None = None  # to store as edited, if the run has added some
    face: Mapping[str, Array] = field(default_factory=dict)  # the source's shape keys, (F,) each


def solve(target: Object, stack: Stack, job: Job) -> Solution:
    """Run a job's stack, and make the keys of its result."""
    bpy.context.view_layer.update()
    job = replace(job, recipe=stored.with_own_shape(stack, job.recipe))
    if job.matching is not None:
        return _solve_matching(target, stack, job, job.matching)
    scene_inputs = job.scene_refs.read(target, job.recipe)
    if job.sequence is not None:
        return _solve_sequence(target, stack, job, job.sequence, scene_inputs)
    if job.clip is None:
        return _solve_own_action(target, stack, job, scene_inputs)
    return _solve_retarget(target, stack, job, job.clip, scene_inputs)


def store(stack: Stack, job: Job, solution: Solution) -> None:
    """Store on the stack what a caller has given, and what the run has found."""
    recipe, result = job.recipe, solution.result
    if solution.stale_edits:
        recipe = replace(recipe, contacts=None, touches=None)
    if job.given:
        stored.write_recipe(stack, recipe)
        job.scene_refs.store(stack)
        write_part(stack, job.part)
    if result.retargeted and recipe.bone_map.chains is None:
        stored.write_chains(stack, result.retargeted.chains)
    if solution.chains is not None:
        stored.write_chains(stack, solution.chains)
        stack.chains_edited = True
    if recipe.contacts is None:
        stack.contacts_edited = False
        stored.write_contacts(stack, result.source_contacts)
    elif solution.contacts is not None:
        stored.write_contacts(stack, solution.contacts)
    if recipe.touches is None:
        stack.touches_edited = False
        stored.write_touches(stack, result.source_touches)
    elif solution.touches is not None:
        stored.write_touches(stack, solution.touches)
    if job.given and job.sequence:
        sequence_store.write_entries(stack, job.sequence.entries)
    sequence_store.write_layout(stack, solution.layout)
    if job.given and job.matching:
        matching_store.write_setup(stack, job.matching.setup)
    matching_store.write_outcome(stack, solution.outcome)
    with suppress_updates():
        stack.matching.on = job.matching is not None
        stack.own_action, stack.sequence.on = job.action, job.sequence is not None
        if job.sequence:
            stack.sequence.start = job.sequence.start
    stack.retargets = job.retargets
    stack.own_pins = not job.retargets and bool(job.scene_refs.pins or recipe.bone_map.pins)


def _solve_retarget(
    target: Object, stack: Stack, job: Job, clip: Clip, scene_inputs: SceneInputs
) -> Solution:
    base, notes, chains = None, list[str](), None
    if job.part:
        base = read_base(target, stack, job.part, job.recipe)
        job, notes = _at_rate_of(base.clip, job, clip)
    _check_size(target, clip, job.recipe.fps)
    character = Character.read(target, stack, job.recipe, base.own.world if base else None)
    source = _cached_source(job, from_retarget, body_clip(clip), character.rig)
    if job.same_names and source.retargeted and (added := namesake_chains(source.retargeted)):
        chains = [*source.retargeted.chains, *added]
        bone_map = replace(job.recipe.bone_map, chains=chains)
        job = replace(job, recipe=replace(job.recipe, bone_map=bone_map))
        source = _cached_source(job, from_retarget, body_clip(clip), character.rig)
    recipe, share = job.recipe, None
    source = with_props_carried(without_scaled_shifts(source, job.extras), recipe)
    if base and job.part:
        laid = run_part(source, base.motion, job.part.choice, recipe, scene_inputs, cached_shape)
        solution, share = _keyed_part(target, base, laid, clip.start), laid.share
    else:
        result = with_props_settled(run(source, recipe, scene_inputs, cached_shape), recipe)
        solution = character.keyed(result, clip.start)
    return replace(_with_extras(target, job, solution, share, notes), chains=chains)


def _keyed_part(target: Object, base: Base, laid: PartResult, start: int) -> Solution:
    """Make the keys of a part and its base. The source starts on the frame `start`."""
    motion, controls = laid.result.motion, base.controls.rig if base.controls else None
    _check_size(target, motion.clip)
    cyclic = base.own.cyclic and motion.time_filter.period == len(motion.clip) - 1
    found = base.keys(laid), base.clip.skeleton, controls, base.own.world
    return Solution(laid.reported, *found, start, cyclic)


def _with_extras(
    target: Object, job: Job, solution: Solution, share: Share | None, notes: list[str]
) -> Solution:
    """Add the source's scale and shape keys, and warnings of whatever of it is left out."""
    result, recipe, pinned = solution.result, job.recipe, {pin.side for pin in job.scene_refs.pins}
    assert result.retargeted is not None
    extras = job.extras.played(len(result.retargeted.source.clip), result.motion, share)
    scales = transfer_scale(extras, result, solution.skeleton, recipe, pinned, solution.controls)
    notes = notes + scales.warnings + left_out_warning(result.retargeted, share)
    return replace(
        solution,
        result=replace(result, warnings=result.warnings + notes),
        keys=keying.with_scales(target, solution.keys, scales.values),
        face=extras.shapes if recipe.retarget.shape_keys else {},
    )


def _at_rate_of(base: Clip, job: Job, clip: Clip) -> tuple[Job, list[str]]:
    """Have the source resampled to the rate of the action that it goes on to, with any warning."""
    asked, notes = job.recipe.fps, []
    if asked and not math.isclose(asked, base.fps, rel_tol=SAME_RATE):
        notes.append(
            f"The result has {base.fps:.4g} frames a second and not {asked:.4g}, as the action "
            "that it goes on to has. Leave out 'fps'."
        )
    fps = None if math.isclose(clip.fps, base.fps, rel_tol=SAME_RATE) else base.fps
    return replace(job, recipe=replace(job.recipe, fps=fps)), notes


def _solve_sequence(
    target: Object, stack: Stack, job: Job, given: SequenceInput, scene_inputs: SceneInputs
) -> Solution:
    recipe, moved, touches = job.recipe, None, None
    for reading in given.readings:
        _check_size(target, reading.clip, given.fps)
    character = Character.read(target, stack, recipe)
    source, layout = sequence_source(target, given, character.rig, recipe.retarget_options)
    if recipe.contacts is not None and not job.given:
        moved = moved_contacts(recipe.contacts, sequence_store.read_layout(stack), layout)
        recipe = replace(recipe, contacts=recipe.contacts if moved is None else moved)
    if recipe.touches is not None and not job.given:
        touches = moved_touches(recipe.touches, sequence_store.read_layout(stack), layout)
        recipe = replace(recipe, touches=recipe.touches if touches is None else touches)
    solution = character.keyed(run(source, recipe, scene_inputs, cached_shape), given.start)
    result, keys = solution.result, solution.keys
    result = replace(result, warnings=result.warnings + _extras_left_out(target, given))
    if source.joined and (keyed := own_curves(target, given)):
        timing = source.joined.playback, result.motion, recipe.mirrors
        roles = Roles(target, result.motion.body, character.rig, character.controls)
        keys = with_own_channels(roles, stack, keys, given, keyed, *timing)
        lost = left_out_warnings(roles, stack, given, keyed, keys)
        result = replace(result, warnings=result.warnings + lost)
    return replace(
        solution, result=result, keys=keys, layout=layout, contacts=moved, touches=touches
    )


def _extras_left_out(target: Object, given: SequenceInput) -> list[str]:
    """Warn of the scale in a sequence's clips, which only the character's own actions keep."""
    clips = (pair for pair in pairs_of(given.entries) if pair[0] != target)
    return [
        f"'{action.name}' scales {listing(scaled, 3)}, which a sequence leaves out. Retarget that "
        "clip alone, Apply, and add the character's own action to the sequence."
        for source, action in clips
        if (scaled := read_extras(source, action).scales)
    ]


def _solve_matching(target: Object, stack: Stack, job: Job, given: MatchingInput) -> Solution:
    recipe, character = job.recipe, Character.read(target, stack, job.recipe)
    source, scene, outcome = given.source(
        target, stack, given.setup, character.rig, recipe, job.scene_refs
    )
    edited = recipe.contacts is not None or recipe.touches is not None
    if stale := edited and outcome.played != matching_store.read_outcome(stack).played:
        recipe = replace(recipe, contacts=None, touches=None)
    result = run(source, recipe, scene, cached_shape)
    if stale:
        lost = "Other clips play now, so the contacts and touches that you edited were found again."
        result = replace(result, warnings=[*result.warnings, lost])
    solution = character.keyed(result, source.motion.clip.start)
    return replace(solution, outcome=outcome, stale_edits=stale)


@dataclass(frozen=True, eq=False)
class Character:
    """The armature that a retarget poses."""

    obj: Object
    world: Array
    rig: Skeleton  # of a control rig, its body
    controls: ControlRig | None

    @classmethod
    def read(
        cls, target: Object, stack: Stack, recipe: Recipe, world: Array | None = None
    ) -> "Character":
        """Read the armature with its object at `world`, or else where that rests."""
        world = previous_state.resting_world(target, stack) if world is None else world
        read = armature.read_skeleton(target, world)
        whole = _skeletons.get(Fingerprint(read), lambda: read)
        controls = read_rig(target, whole, world, recipe.control, recipe.bone_map.controls)
        return cls(target, world, controls.skeleton if controls else whole, controls)

    def keyed(self, result: Result, start: int) -> Solution:
        """Make the keys of a result, whose source starts on the frame `start`."""
        target, world, rig, motion = self.obj, self.world, self.rig, result.motion
        _check_size(target, motion.clip)  # keying needs all of the bones, and the steps only some
        motion = replace(motion, clip=on_rig(motion.clip, rig))
        if self.controls:
            keys = retarget_keys(target, world, self.controls, motion)
        else:
            bones = keyed_bones(rig, motion)
            keyer = keying.Keyer(target, world, rig, motion.clip, motion.object_motion)
            resting = {motion.body.skeleton.names[bone] for bone in motion.resting}
            keys = keying.Keys(keyer.tracks(bones, resting), bones)
        return Solution(result, keys, rig, self.controls, world, start, result.made_loop)


def _solve_own_action(
    target: Object, stack: Stack, job: Job, scene_inputs: SceneInputs
) -> Solution:
    recipe = job.recipe
    flipper = flipper_of(target) if recipe.mirrors else None
    with previous_state.set_aside(target, stack, job.action is None), progress_bar() as progress:
        own = own_action.read_own(target, job.action, progress, flipper)
        on_controls = read_own_controls(own, recipe.control, recipe.bone_map.controls)
    source = on_controls or own
    clip, controls = source.clip, on_controls.rig if on_controls else None
    start = _cached_source(job, from_own_clip, clip, own.object_motion)
    result = run(start, recipe, scene_inputs, cached_shape)
    motion = result.motion
    _check_size(target, motion.clip)  # keying needs all of the bones, and the steps only some
    cyclic = result.made_loop or (motion.time_filter.period == len(motion.clip) - 1 and own.cyclic)
    keys = source.keys(replace(motion, clip=on_rig(motion.clip, clip.skeleton)))
    return Solution(result, keys, clip.skeleton, controls, own.world, clip.start, cyclic)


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
