"""Open a character or a clip as the whole session, solve it, and write it to another file."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Action, Collection, Object

from ..bridge.anim import actions, sampling, takes
from ..bridge.anim.extras import read_extras
from ..bridge.io import file_export, file_import
from ..bridge.io.file_export import USUAL
from ..bridge.scene import stand
from ..core.anim.clip import Clip
from ..core.errors import PosewrightError, suggestion
from ..core.export.settings import ExportSettings
from ..core.math.vec import Array
from ..core.stack.recipe import Recipe
from ..properties.stack import stack_of
from . import selection
from .clip_import import rate_warnings
from .export import originals
from .inspection import describe_armature
from .stack.bake import bake
from .stack.lifecycle import apply_stack
from .stack.part import Part, with_base
from .stack.report import NO_ROOT, Report
from .stack.solve import Job
from .stack.source_clip import known_fps


@dataclass(frozen=True)
class OpenedCharacter:
    """An armature in the file that was opened, and the warnings that opening it gave."""

    rig: Object
    action: Action | None  # None for whatever the rig plays
    warnings: list[str]


def describe_file(file: Path, armature: str | None, action: str | None) -> dict[str, Any]:
    """Open a file, and describe its armature as plain data."""
    warnings = file_import.open_file(file)
    with selection.blaming(file):
        rig = selection.pick_armature(armature, animated=False)
        if sampling.frame_range(rig) is not None:
            warnings += rate_warnings(file, sampling.scene_fps())
        return {
            "file": str(file),
            **describe_armature(rig, selection.pick_action(rig, action)),
            "armatures": [obj.name for obj in selection.armatures()],
            "actions": [each.name for each in selection.actions_for(rig)],
            "warnings": warnings,
        }


def retarget_between_files(
    clip: Path,
    rig: Path,
    recipe: Recipe,
    *,
    action: str | None,
    source_armature: str | None,
    armature: str | None,
    map_file: Path | None,
    source_fps: float | None = None,
    part: Part | None = None,
    same_names: bool = False,
) -> tuple[OpenedCharacter, Report]:
    """Read the motion in file `clip`, then open file `rig` and bake the motion on its character.

    `map_file` is where the recipe's bone map came from, for errors to name. `source_fps` overrules
    the clip's own rate.
    """
    is_array = clip.suffix.lower() in file_import.ARRAYS
    warnings = file_import.open_file(clip, source_fps if is_array else None)
    with selection.blaming(clip):
        source = selection.pick_armature(source_armature, animated=True)
        chosen = selection.pick_action(source, action)
        motion = read_clip(source, chosen, sampling.scene_fps())
        extras = read_extras(source, chosen)
    motion = replace(motion, fps=source_fps or motion.fps)
    warnings += rate_warnings(clip, motion.fps, recipe.fps)
    name = clip_name(clip, source, chosen, action, warnings)

    character = open_character(rig, armature, recipe.fps or motion.fps)
    target, warnings = character.rig, warnings + character.warnings
    with selection.blaming(rig):  # while it still plays what its file has it play
        part = with_base(target, stack_of(target), part, fresh=True)
    prepare(target, imported=rig.suffix.lower() != ".blend")
    job = Job(name, recipe, motion, given=True, fresh=True, extras=extras)
    with selection.blaming(clip, rig, *([map_file] if map_file else [])):
        report = bake(target, replace(job, part=part, same_names=same_names))
    return OpenedCharacter(target, None, warnings), report


def open_character(
    file: Path, armature: str | None, fps: float | None = None, animated: bool = False
) -> OpenedCharacter:
    """Open a file as `open_file` does, pick its armature, and note the file as that one's own."""
    warnings = file_import.open_file(file, fps)
    with selection.blaming(file):
        rig = selection.pick_armature(armature, animated)
    originals.note_original(rig, file, bpy.context.scene.objects)
    return OpenedCharacter(rig, None, warnings)


def open_for_warp(file: Path, armature: str | None, action: str | None) -> OpenedCharacter:
    """Open a file, and pick the armature and the action to warp. An earlier result is applied."""
    character = open_character(file, armature, animated=True)
    rig, warnings = character.rig, character.warnings
    with selection.blaming(file):
        if stack_of(rig).result is not None:
            apply_stack(rig, merge_layers=True)
        chosen = selection.pick_action(rig, action)
        if chosen and file.suffix.lower() != ".blend":
            originals.put_at_rest(rig, clips=1)  # its face is warped along with it
            bpy.context.view_layer.update()
    warnings += rate_warnings(file, sampling.scene_fps())
    clip_name(file, rig, chosen, action, warnings)
    return OpenedCharacter(rig, chosen, warnings)


def write_result(
    character: OpenedCharacter, report: Report, output: Path, settings: ExportSettings
) -> Report:
    """Apply the character's stack and export it. Return the report, with the files' warnings."""
    rig, home = character.rig, originals.resting_place(character.rig)
    apply_stack(rig)
    set_timing(report.fps, report.frame_start, report.frame_end)
    written = write_character(output, rig, settings, home)
    warnings = character.warnings + warnings_for(output.suffix, report.warnings) + written
    return replace(report, warnings=warnings)


def write_character(
    output: Path, rig: Object, settings: ExportSettings = USUAL, home: Array | None = None
) -> list[str]:
    """Write what a character plays, on the nodes of its own file, and return warnings."""
    if original := originals.original_of(rig):
        check_distinct(output, [original])
    home = originals.resting_place(rig) if home is None else home
    return file_export.export(output, rig, settings, original, home)


def warnings_for(suffix: str, warnings: list[str]) -> list[str]:
    """Return those of a stack's warnings that hold in a file of this kind."""
    in_blender = suffix.lower() in (".blend", takes.SUFFIX)
    return [each for each in warnings if in_blender or not each.endswith(NO_ROOT)]


def read_clip(source: Object, action: Action | None, fps: float) -> Clip:
    """Read a clip whose file has this rate. One that was loaded into that file keeps its own."""
    with stand.off_stand(source) if action else nullcontext():
        clip = sampling.read_clip(source, action)
    fps = known_fps(source, action) or fps
    return replace(clip, fps=fps, start=max(clip.start, 0))  # a scene cannot start before 0


def find_ground(name: Path, file: Path) -> Object | Collection:
    """Find an object or collection in the open `file`, or else import the file of that name."""
    if found := bpy.data.objects.get(str(name)) or bpy.data.collections.get(str(name)):
        return found
    if not name.exists():
        known = [*bpy.data.objects.keys(), *bpy.data.collections.keys()]
        raise PosewrightError(
            f"The ground '{name}' is neither a file nor an object or collection in '{file}'."
            + (suggestion(str(name), known) or " Check its name.")
        )
    collection = file_import.add_scenery(name)
    if not collection.objects:
        raise PosewrightError(f"The ground '{name}' is empty. Give a file with a mesh.")
    return collection


def clip_name(
    file: Path,
    rig: Object,
    chosen: Action | None,
    asked: str | None,
    warnings: list[str],
    among: Sequence[Action] | None = None,
) -> str:
    """Name a clip after its file, or after its action if the file has several.

    If it has several and none was asked for, a warning is added that says which one was used.
    """
    playing, several = chosen or actions.assigned(rig)[0], selection.actions_for(rig, among)
    if playing is None or len(several) < 2:
        return file.stem
    if asked is None:
        warnings.append(
            f"'{file.name}' has {len(several)} actions; used '{playing.name}'. --action picks one."
        )
    return str(playing.name)


def set_timing(fps: float, start: int, end: int) -> None:
    scene = bpy.context.scene
    file_import.set_fps(fps)
    scene.frame_start, scene.frame_end = start, end
    scene.frame_set(start)


def check_files(
    inputs: Sequence[Path],
    output: Path,
    ground: Path | None = None,
    settings: ExportSettings = USUAL,
) -> None:
    """Refuse inputs that cannot be read, or an output that cannot or must not be written.

    `ground` is the name of an object or of a file.
    """
    for file in inputs:
        file_import.check_readable(file)
    check_distinct(output, [*inputs, ground] if ground and ground.exists() else inputs)
    file_export.check_writable(output, settings)


def check_distinct(output: Path, others: Sequence[Path]) -> None:
    for file in others:
        both = output.exists() and file.exists()
        if output.samefile(file) if both else output.resolve() == file.resolve():
            raise PosewrightError(
                f"Writing '{output}' would overwrite '{file}', which this work needs. Name it anew."
            )


def prepare(target: Object, imported: bool) -> None:
    """Ready a character for a new result: at rest if it was imported, and with no stack."""
    if imported:
        originals.put_at_rest(target, len(selection.actions_for(target)))
    elif stack_of(target).result is not None:
        apply_stack(target)
    bpy.context.view_layer.update()
