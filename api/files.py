"""Work from file to file. These functions replace whatever Blender has open."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..bridge.system.disk import as_path
from ..core.export.settings import split_export
from ..services import files, selection
from ..services.marks.stored import Mark, marks_in_file, named_marks
from ..services.stack import map_files
from ..services.stack.arguments import check_fps, check_switch, make_recipe, split_part
from ..services.stack.report import Report
from .motion import warp


def inspect_file(
    path: str | os.PathLike[str], *, armature: str | None = None, action: str | None = None
) -> dict[str, Any]:
    """Open a file, and describe the body that is found in its armature.

    Args:
        path: A file in any format that `retarget_file` reads.
        armature: The name of the armature, if the file has several.
        action: The name of the action, if the file has several.

    Returns:
        What `inspect` returns, and also "file", "armatures", the "actions" that fit the armature,
        and the "warnings" that reading the file gave.

    Raises:
        PosewrightError: If the file cannot be read, lacks a name that was given, or has no body.
    """
    return files.describe_file(as_path(path, "path"), armature, action)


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
    source_fps: float | None = None,
    onto: str | None = None,
    same_names: bool = False,
    **settings: Any,
) -> Report:
    """Put the motion in one file on the character in another, and write the result to a third.

    Args:
        clip: The file with the motion: BVH, FBX, glTF, VRM, VRMA, USD, .blend, SMPL as .npz, or
            joint positions as .npy.
        rig: The file with the character, in any of the same formats.
        output: The file to write: .blend, .glb, .fbx, .vrm, .vrma or .bvh.
        action: The name of the action in `clip`, if it has several.
        source_armature: The name of the armature in `clip`, if it has several.
        armature: The name of the armature in `rig`, if it has several.
        bone_map: The path of a JSON bone map. Without one, the chains are found.
        save_map: A path to which the bone map that was used is written.
        fps: The frame rate to resample the clip to. Without one, the clip keeps its own.
        source_fps: The rate at which the clip was recorded, if its file does not say, or is wrong.
        onto: The name of an action in `rig`, which the bones outside the `part` keep.
        same_names: Add chains for the other bones that both armatures have by name, such as props.
        **settings: Settings by name, as `retarget` and `export` take them.

    Returns:
        The action that was written, with its quality figures and warnings.

    Raises:
        PosewrightError: If an argument is wrong, a file cannot be read or written, an output would
            overwrite an input, or the retarget fails.
    """
    clip, rig, output = as_path(clip, "clip"), as_path(rig, "rig"), as_path(output, "output")
    export, settings = split_export(settings)
    check_switch("same_names", same_names)
    part, settings = split_part(settings, onto)
    recipe = replace(make_recipe(bone_map, settings), fps=fps)
    files.check_files([clip, rig], output, settings=export)
    if save_map is not None:
        files.check_distinct(as_path(save_map, "save_map"), [clip, rig, output])
    check_fps(fps)
    check_fps(source_fps, "source_fps")
    character, report = files.retarget_between_files(
        clip,
        rig,
        recipe,
        action=action,
        source_armature=source_armature,
        armature=armature,
        map_file=Path(bone_map) if bone_map else None,
        source_fps=source_fps,
        part=part,
        same_names=same_names,
    )
    if save_map:
        map_files.save_map(character.rig, save_map)
    return files.write_result(character, report, output, export)


def warp_file(
    file: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    action: str | None = None,
    armature: str | None = None,
    path: str | None = None,
    look_at: str | None = None,
    ground: str | os.PathLike[str] | None = None,
    marks: Sequence[Mark] = (),
    **settings: Any,
) -> Report:
    """Warp the motion of the character in a file, and write the result to another file.

    Args:
        file: The animated character, in any format that `retarget_file` reads.
        output: The file to write: .blend, .glb, .fbx, .vrm, .vrma or .bvh.
        action: The name of the action, if the file has several.
        armature: The name of the armature, if the file has several.
        path: The name of a curve or an animated object, in `file` or in the ground's file.
        look_at: The name of the object that the chest faces, in either file.
        ground: The name of an object or a collection in `file`, or else another file.
        marks: Places to land on, each with the name of an object in either file.
        **settings: Settings by name, `spine`, `foot_bones` and `contacts`, as `warp` takes them,
            and the settings of `export`.

    Returns:
        The action that was written, with its quality figures and warnings.

    Raises:
        PosewrightError: If an argument is wrong, a file cannot be read or written, the output
            would overwrite an input, or the warp fails.
    """
    file, output = as_path(file, "file"), as_path(output, "output")
    ground_name = None if ground is None else as_path(ground, "ground")
    marks = named_marks(marks)
    export, settings = split_export(settings)
    files.check_files([file], output, ground_name, export)
    character = files.open_for_warp(file, armature, action)
    surface = files.find_ground(ground_name, file) if ground_name else None
    with selection.blaming(file):
        report = warp(
            character.rig,
            action=character.action,
            path=selection.pick_object(path) if path else None,
            look_at=selection.pick_object(look_at) if look_at else None,
            ground=surface,
            marks=marks_in_file(marks),
            **settings,
        )
    return files.write_result(character, report, output, export)
