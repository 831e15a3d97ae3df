"""Play the clips that a script or the command line asks for."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions, sampling
from ...bridge.io import file_import
from ...bridge.rig.armature import require_armature
from ...core.errors import PosewrightError
from ...core.sequence.settings import ClipSettings
from ...core.stack.recipe import Recipe
from ...properties.sequence_store import Entry, write_entries
from .. import files, selection
from ..stack.bake import bake, editable_stack
from ..stack.jobs import sequence_job
from ..stack.own_source import own_source
from ..stack.report import Report
from ..stack.scene_inputs import Pin, SceneRefs
from ..stack.source_clip import RECORDED_FPS
from .importing import Importer


@dataclass(frozen=True)
class Request:
    """A clip whose file is yet to be imported, or whose action is yet to be looked up."""

    source: Object | Path | None  # None for the character
    action: Action | str | None
    armature: str | None  # in the file
    settings: ClipSettings


def play(
    target: Object,
    wanted: Sequence[Request],
    start: int,
    recipe: Recipe,
    pins: Sequence[Pin],
    undo: ExitStack,
) -> tuple[Report, list[str]]:
    """Bake the clips as a new action. Return its report, and the warnings of reading files.

    `undo` takes the imported files out again.
    """
    importer, entries = Importer(target, undo), []
    for number, request in enumerate(wanted, 1):
        try:
            entries.append(Entry(*_motion_of(target, request, importer), request.settings))
        except PosewrightError as error:
            raise PosewrightError(f"Clip {number}: {error}") from None
    refs = SceneRefs(pins=tuple(pins))
    job = sequence_job(target, entries, start, recipe, scene_refs=refs, given=True, fresh=True)
    return bake(target, job), list(dict.fromkeys(importer.warnings))


def _motion_of(target: Object, request: Request, importer: Importer) -> tuple[Object, Action]:
    action = request.action
    if isinstance(request.source, Path):
        assert not isinstance(action, Action)  # the api has checked
        return importer.clip(request.source, action, request.armature)
    armature = require_armature(request.source or target, "source")
    if isinstance(action, str):
        action = selection.pick_action(armature, action)
    elif action is None:
        own = armature == target
        action = (
            own_source(target, editable_stack(target)) if own else actions.assigned(armature)[0]
        )
    if action is None:
        raise PosewrightError(f"'{armature.name}' plays no action. Give the clip one.")
    return armature, action


def files_of(wanted: Sequence[Request]) -> list[Path]:
    """List the clips' files, and refuse data of the open file, which is about to be replaced."""
    for number, request in enumerate(wanted, 1):
        if isinstance(request.source, Object) or isinstance(request.action, Action):
            raise PosewrightError(f"Clip {number}: Give the path of a file and its action's name.")
    return list(dict.fromkeys(each.source for each in wanted if isinstance(each.source, Path)))


def within(wanted: Sequence[Request], file: Path) -> list[Request]:
    """Make each clip that names an action in the character's `file` an own action."""

    def is_own(each: Request) -> bool:
        same = isinstance(each.source, Path) and each.source.samefile(file)
        return same and each.action is not None and each.armature is None

    only_one = len(selection.armatures()) == 1
    return [replace(each, source=None) if only_one and is_own(each) else each for each in wanted]


def open_character(file: Path, armature: str | None, fps: float | None) -> files.OpenedCharacter:
    """Open a character's file, at the rate `fps` if one is given."""
    character = files.open_character(file, armature, fps)
    files.prepare(character.rig, imported=file.suffix.lower() != ".blend")
    if fps and abs(fps / (own := sampling.scene_fps()) - 1) > 1e-4:
        for action in (each for each in bpy.data.actions if not each.library):
            action[RECORDED_FPS] = action.get(RECORDED_FPS, own)
        file_import.set_fps(fps)
    return character


def drop_clips(target: Object) -> None:
    """Empty the list of clips, and leave the result as it is."""
    write_entries(editable_stack(target), [])
