"""Make a stack's source by motion matching."""

from dataclasses import replace

import bpy
from bpy.types import Object

from ...bridge.scene import paths
from ...bridge.scene.dependencies import movers
from ...bridge.system.cache import Cache
from ...bridge.system.fingerprint import Fingerprint
from ...core.anim.skeleton import Skeleton
from ...core.errors import PosewrightError
from ...core.matching.course import SLIDE, ClipRange, Course
from ...core.matching.library import Library
from ...core.matching.plan import Directions
from ...core.matching.search import States, search
from ...core.stack.recipe import OWN_TIMING, Recipe, with_settings
from ...core.stack.sources import StackSource, from_matching
from ...core.stack.table import STEPS
from ...core.steps.locomotion.settings import StrideSettings
from ...core.steps.scene import SceneInputs
from ...properties.matching_store import Outcome, Setup
from ...properties.stack_types import Stack
from ..stack.scene_inputs import SceneRefs
from .drive_mark import capsule_for
from .library import read_library

_searches: Cache[tuple[Library, States]] = Cache(1)


def matched_source(
    target: Object, stack: Stack, setup: Setup, rig: Skeleton, recipe: Recipe, refs: SceneRefs
) -> tuple[StackSource, SceneInputs, Outcome]:
    """Read the scene and the library, and match them. Also return the scene that was read."""
    for step in filter(recipe.runs, OWN_TIMING):
        raise PosewrightError(
            f"Motion matching takes its way and timing from the path, so {STEPS[step].label} has "
            "no part in it. Leave that step out, or apply the result first."
        )
    for each in (each for each in setup.ranges if each.end < each.start):
        raise PosewrightError(
            f"The range of '{each.clip}' at frame {each.start} ends before it starts. Move its end "
            "later."
        )
    if refs.path and refs.path in movers(target):
        raise PosewrightError(
            f"'{target.name}' is parented or constrained to its path '{refs.path.name}', so it "
            "would go twice as far. Clear that, as the result carries the character itself."
        )
    reading = {"frames": setup.settings.shot_frames, "orientation": True}
    scene = refs.read(target, with_settings(recipe, reading))
    if scene.path is None and not scene.marks:
        raise PosewrightError(
            "There is no path. Pick a curve or an animated object, or add a mark."
        )
    for_marks = [mark.clip for mark in scene.marks if mark.clip]
    read = read_library(target, stack, setup, rig, recipe, for_marks)
    library, tags = read.library, {*read.library.tags, SLIDE}
    keyed = (
        [ClipRange(*each) for each in paths.keyed_switches(refs.path, sorted(tags))]
        if refs.path
        else []
    )
    capsule = capsule_for(refs.path, setup.capsule)
    directions = Directions(
        setup.settings, capsule, setup.ranges, keyed, read.mark_clips, _speed_unit()
    )
    source = from_matching(library, directions, recipe, scene, _cached_search)
    assert source.matched is not None
    matched = replace(
        source.matched,
        warnings=[*read.warnings, *_idle_tags(refs.path, tags, keyed), *source.matched.warnings],
    )
    clips = [(clip.name, clip.first, clip.last) for clip in library.clips]
    outcome = Outcome(clips, matched.played, matched.points)
    return replace(source, matched=matched), scene, outcome


def _idle_tags(path: Object | None, tags: set[str], keyed: list[ClipRange]) -> list[str]:
    """Warn of a custom property of the path that is on and looks like a tag, but turns none on."""
    on = {each.clip for each in keyed}
    spelt = {tag.casefold(): tag for tag in tags - on}
    return [
        f"The property '{name}' of '{path.name}' does not turn on the tag '{tag}'. Spell it as the "
        "tag, and key it."
        for name, value in (path.items() if path else ())
        if path and value and (tag := spelt.get(name.casefold()))
    ]


def _speed_unit() -> str:
    units = bpy.context.scene.unit_settings
    return "m/s" if units.system != "NONE" and units.scale_length == 1 else "units a second"


def _cached_search(
    library: Library, course: Course, limits: StrideSettings, response: float
) -> States:
    """Search, unless only the settings of later steps have changed."""
    rates = limits.min_rate, limits.max_rate, limits.min_step, limits.max_step
    key = Fingerprint(id(library), course, rates, response)  # the entry keeps that id in use
    return _searches.get(key, lambda: (library, search(library, course, limits, response)))[1]
