"""Work from file to file. These replace whatever Blender has open."""

import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Action, Collection, Object

from ..bridge.anim import actions, pose_state, sampling
from ..bridge.io import exporting, importing
from ..bridge.system.disk import as_path
from ..core.anim.clip import Clip
from ..core.errors import PosewrightError, suggestion
from ..properties.stack import stack_of
from ..services import selection
from ..services.stack.bake import Job, bake
from ..services.stack.report import Report
from .inspection import inspect
from .maps import save_map as save_stack_map
from .retarget import make_recipe
from .stack import apply_stack
from .warp import warp

FASTEST = 1000.0  # frames a second


def inspect_file(
    path: str | os.PathLike[str], *, armature: str | None = None, action: str | None = None
) -> dict[str, Any]:
    """As `inspect`, with the file's armatures, the actions that fit, and its warnings."""
    file = as_path(path, "path")
    notes = importing.open_file(file)
    with selection.blaming(file):
        rig = selection.pick_armature(armature, animated=False)
        return {
            "file": str(file),
            **inspect(rig, selection.pick_action(rig, action)),
            "armatures": [obj.name for obj in selection.armatures()],
            "actions": [each.name for each in selection.actions_for(rig)],
            "warnings": notes,
        }


def retarget_file(
    clip: str | os.PathLike[str],
    rig: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    action: str | None = None,
    source_armature: str | None = None,
    armature: str | None = None,
    bone_map: str | os.PathLike[str] | None = None,
    save_map: str | os.PathLike[str] | None = None,
    fps: float | None = None,
    **settings: Any,
) -> Report:
    """Write the character in file `rig`, with the motion in file `clip`, to `output`."""
    clip, rig, output = as_path(clip, "clip"), as_path(rig, "rig"), as_path(output, "output")
    recipe = replace(make_recipe(bone_map, settings), fps=fps)
    check_files([clip, rig], output)
    if save_map is not None:
        check_distinct(as_path(save_map, "save_map"), [clip, rig, output])
    check_fps(fps)

    notes = importing.open_file(clip)
    with selection.blaming(clip):
        source = selection.pick_armature(source_armature, animated=True)
        chosen = selection.pick_action(source, action)
        motion = read_clip(source, chosen, sampling.scene_fps())
    name = clip_name(clip, source, chosen, action, notes)

    notes += importing.open_file(rig, fps or motion.fps)
    with selection.blaming(rig):
        target = selection.pick_armature(armature, animated=False)
    prepare(target, imported=rig.suffix.lower() != ".blend")
    with selection.blaming(clip, rig, *([Path(bone_map)] if bone_map else [])):
        report = bake(target, Job(name, recipe, motion, given=True, fresh=True))
    if save_map:
        save_stack_map(target, save_map)
    return _written(target, report, output, notes)


def warp_file(
    file: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    action: str | None = None,
    armature: str | None = None,
    path: str | None = None,
    look_at: str | None = None,
    ground: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Report:
    """Write the character in `file`, with its motion warped, to `output`.

    `ground` is an object or a collection in the file, or else another file. `path` and `look_at`
    name objects in either.
    """
    file, output = as_path(file, "file"), as_path(output, "output")
    check_files([file], output)
    notes = importing.open_file(file)
    with selection.blaming(file):
        rig = selection.pick_armature(armature, animated=True)
        if stack_of(rig).result is not None:
            apply_stack(rig)
        chosen = selection.pick_action(rig, action)
        if chosen and file.suffix.lower() != ".blend":
            prepare(rig, imported=True)
    clip_name(file, rig, chosen, action, notes)
    place = None if ground is None else as_path(ground, "ground")
    if place and place.exists():
        check_distinct(output, [place])
    surface = find_ground(place, file) if place else None
    with selection.blaming(file):
        path_input, target = (
            selection.pick_object(name) if name else None for name in (path, look_at)
        )
        report = warp(
            rig, action=chosen, path=path_input, look_at=target, ground=surface, **settings
        )
    return _written(rig, report, output, notes)


def read_clip(source: Object, action: Action | None, fps: float) -> Clip:
    clip = sampling.read_clip(source, action)
    return replace(clip, fps=fps, start=max(clip.start, 0))  # a scene cannot start before 0


def find_ground(name: Path, file: Path) -> Object | Collection:
    if found := bpy.data.objects.get(str(name)) or bpy.data.collections.get(str(name)):
        return found
    if not name.exists():
        known = [*bpy.data.objects.keys(), *bpy.data.collections.keys()]
        raise PosewrightError(
            f"The ground '{name}' is neither a file nor an object or collection in '{file}'."
            + (suggestion(str(name), known) or " Check its name.")
        )
    collection = importing.add_scenery(name)
    if not collection.objects:
        raise PosewrightError(f"The ground '{name}' is empty. Give a file with a mesh.")
    return collection


def clip_name(
    file: Path,
    rig: Object,
    chosen: Action | None,
    asked: str | None,
    notes: list[str],
    among: Sequence[Action] | None = None,
) -> str:
    """The file's, unless it has several actions. Notes which was used if none was asked for."""
    playing, several = chosen or actions.assigned(rig)[0], selection.actions_for(rig, among)
    if playing is None or len(several) < 2:
        return file.stem
    if asked is None:
        notes.append(
            f"'{file.name}' has {len(several)} actions; used '{playing.name}'. --action picks one."
        )
    return str(playing.name)


def _written(target: Object, report: Report, output: Path, notes: list[str]) -> Report:
    apply_stack(target)
    set_timing(report.fps, report.frame_start, report.frame_end)
    return replace(report, warnings=notes + report.warnings + exporting.export(output, target))


def set_timing(fps: float, start: int, end: int) -> None:
    scene = bpy.context.scene
    importing.set_fps(fps)
    scene.frame_start, scene.frame_end = start, end
    scene.frame_set(start)


def check_fps(fps: object) -> None:
    if fps is not None and not (isinstance(fps, Real) and 1 <= float(fps) <= FASTEST):
        raise PosewrightError(f"'fps' is {fps!r}; it must be from 1 to {FASTEST:g}.")


def check_files(inputs: Sequence[Path], output: Path) -> None:
    for file in inputs:
        importing.check_readable(file)
    check_distinct(output, inputs)
    exporting.check_writable(output)


def check_distinct(output: Path, others: Sequence[Path]) -> None:
    for file in others:
        both = output.exists() and file.exists()
        if output.samefile(file) if both else output.resolve() == file.resolve():
            raise PosewrightError(f"Writing '{output}' would overwrite '{file}'. Name it anew.")


def prepare(target: Object, imported: bool) -> None:
    if imported:
        # Importers leave a rig posed by whichever action came first.
        if current := actions.assigned(target)[0]:
            current.use_fake_user = True
        actions.assign(target, None)
        pose_state.clear_pose(target)
    elif stack_of(target).result is not None:
        apply_stack(target)
    bpy.context.view_layer.update()
