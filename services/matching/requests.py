"""Check what a script or the command line gives for motion matching, and bake it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Action, Object

from ...core.errors import PosewrightError, suggestion
from ...core.matching.capsule import CapsuleSettings
from ...core.matching.course import ClipRange
from ...core.matching.library import ClipLabel
from ...core.matching.settings import MatchSettings
from ...core.settings import LAST_FRAME, ONE_CLIP_SETTINGS, Spec, specs
from ...core.stack.recipe import GROUPS, MOVE_GROUPS, SET_BY_PATH, Recipe
from ...core.stack.table import implied_switches
from ...properties.matching_store import LibrarySource, Setup
from ..stack import arguments
from ..stack.scene_inputs import SceneRefs
from .sources import armature_for

MOVE_STEPS = ("stride", "orientation", "feet", "body")  # those that a new shot has
_FRAME = Spec(0, "", "", -LAST_FRAME, LAST_FRAME)


def split_settings(settings: Mapping[str, Any]) -> tuple[Setup, dict[str, Any]]:
    """Return a set-up with the settings of the search and the capsule, and the other settings."""
    rest = dict(settings)
    match, capsule = (
        {name: rest.pop(name) for name in specs(kind) if name in rest}
        for kind in (MatchSettings, CapsuleSettings)
    )
    groups = (MatchSettings, CapsuleSettings, *(GROUPS[name] for name in MOVE_GROUPS))
    known = [*arguments.BODY_LISTS, *(name for group in groups for name in specs(group))]
    known = [name for name in known if name not in (*SET_BY_PATH, *ONE_CLIP_SETTINGS)]
    for name in (name for name in rest if name not in known):
        raise PosewrightError(f"Motion matching has no setting '{name}'.{suggestion(name, known)}")
    arguments.check_one_speed(rest)
    return Setup(settings=MatchSettings(**match), capsule=CapsuleSettings(**capsule)), rest


def recipe_for(bone_map: Any, settings: Mapping[str, Any], refs: SceneRefs) -> Recipe:
    """Make the recipe of a new shot, with the steps that its objects call for."""
    switches = implied_switches(ground=refs.ground, marks=refs.marks)
    settings = {"stride": True, "orientation": True, **switches, **settings}
    recipe = arguments.with_arguments(arguments.make_recipe(bone_map, {}), settings, MOVE_GROUPS)
    if recipe.reads("ground") and refs.ground is None:
        raise PosewrightError("Slope has no ground. Give an object or a collection as 'ground'.")
    return recipe


def listed(clips: object) -> list[object]:
    """Return the library's sources as a list, and refuse an empty one."""
    one = isinstance(clips, str | os.PathLike | Object | Action)
    if not (one or isinstance(clips, Sequence | bpy.types.bpy_prop_collection)):
        raise PosewrightError(f"'clips' is {clips!r}; give a list of folders, files or actions.")
    if not (found := [clips] if one else list(clips)):  # type: ignore[call-overload]
        raise PosewrightError("The library is empty. Give 'clips' a folder, a file or an action.")
    return found


def source_of(target: Object, clip: object) -> LibrarySource:
    """Make a source of a path, an armature, an action, or a pair of an armature and an action."""
    if isinstance(clip, str | os.PathLike) and (path := os.fspath(clip)):
        return LibrarySource(path if path.startswith("//") else str(Path(path).absolute()))
    if isinstance(clip, Action):
        return LibrarySource("", armature_for(target, clip), clip)
    if isinstance(clip, Object):
        return LibrarySource("", clip)
    if isinstance(clip, tuple) and list(map(type, clip)) == [Object, Action]:
        return LibrarySource("", *clip)
    raise PosewrightError(
        f"A clip of the library is {clip!r}; give a folder, a file, an armature or an action."
    )


def with_rules(setup: Setup, labels: object, ranges: object) -> Setup:
    """Check labels and ranges, and add them to a set-up."""
    if not (isinstance(labels, list | tuple) and all(isinstance(x, ClipLabel) for x in labels)):
        raise PosewrightError("'labels' must be a list of api.ClipLabel(clip, tag).")
    if not (isinstance(ranges, list | tuple) and all(isinstance(x, ClipRange) for x in ranges)):
        raise PosewrightError("'ranges' must be a list of api.ClipRange(clip, start, end).")
    for each in (*labels, *ranges):
        if not (
            each.clip and isinstance(each.clip, str) and isinstance(getattr(each, "tag", ""), str)
        ):
            raise PosewrightError(f"{each!r} must name its clip, and any tag, as text.")
        for name in ("start", "end"):
            if getattr(each, name) is not None or isinstance(each, ClipRange):
                _FRAME.check(name, getattr(each, name))
    for each in ranges:
        Spec(False, "", "").check("forbid", each.forbid)
    return replace(setup, labels=tuple(labels), ranges=tuple(ranges))


def refuse_output_in(folder: Path, output: Path) -> None:
    """Refuse an output in a library's folder, where it might replace a clip, or become one."""
    if folder.resolve() in output.resolve().parents:
        raise PosewrightError(
            f"'{output}' is in the library '{folder}', where it would be taken for a clip. Write "
            "it to another folder."
        )
