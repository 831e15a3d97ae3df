"""The work of the `poses` commands. Each replaces whatever Blender has open."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...bridge.anim import actions, markers
from ...bridge.io import file_export, file_import
from ...bridge.poses import library as libraries
from ...bridge.rig import bone_selection
from ...core.errors import PosewrightError, listing, suggestion
from ...core.poses import catalogs
from .. import selection
from ..files import check_distinct, check_files, open_character, prepare, write_character
from ..stack import ownership
from . import create, housekeeping, previews
from .apply import PoseBlend, PoseReport
from .fitting import ApplyOptions
from .storage import Destination, PoseAsset, describe, find_poses


def _open(file: str, name: str | None, output: str | None, animated: bool = False) -> Object:
    """Open a character's file, and return its armature with no bone selected."""
    if output is not None:
        check_files([Path(file)], Path(output))
    rig = open_character(Path(file), name, animated=animated).rig
    # A selection that was saved in a file is not one that the command's user can see.
    bone_selection.select_bones(rig, rig.pose.bones.keys(), False)
    return rig


def _check_blend(output: str | None) -> None:
    if output is not None and Path(output).suffix.lower() != ".blend":
        raise PosewrightError(f"Only a .blend can hold pose assets. Name '{output}' so.")


def _saved(poses: list[Any], output: str | None, catalog: str | None) -> list[PoseAsset]:
    """Save new poses with the open file as `output`. With none, they are in a library already."""
    if output is None:
        return poses
    file = Path(output)
    if path := catalogs.clean(catalog or ""):
        key = libraries.ensure_catalog(libraries.root_of(file), path)
        for action in poses:
            action.asset_data.catalog_id = key
    file_export.save_session(file)
    return [replace(describe(action, file, {}), catalog=path) for action in poses]


def create_from_file(
    file: str,
    name: str,
    output: str | None,
    *,
    armature: str | None,
    action: str | None,
    frame: int | None,
    frames: range | None,
    snippet: range | None,
    markers: bool,
    catalog: str | None,
    **options: Any,
) -> list[PoseAsset]:
    """Make a pose, several poses or a snippet from the character in `file`."""
    _check_blend(output)
    rig = _open(file, armature, output, animated=True)
    chosen = create.CreateOptions(catalog=None if output else catalog, **options)
    with selection.blaming(Path(file)):
        if action is not None:
            ownership.keep(actions.assigned(rig)[0])  # or it would not be saved
            actions.assign(rig, selection.pick_action(rig, action))
        if action is not None or frame is not None:
            scene = bpy.context.scene
            scene.frame_set(scene.frame_current if frame is None else frame)
        if snippet is not None:
            made = [create.store_snippet(rig, name, snippet.start, snippet.stop - 1, chosen)]
        elif markers or frames is not None:
            made = create.store_poses(rig, name, frames, chosen)
        else:
            made = [create.store_pose(rig, name, chosen)]
    return _saved(made, output, catalog)


def convert_file(
    file: str, output: str | None, library: str | None, action: str | None, catalog: str | None
) -> list[PoseAsset]:
    """Make pose assets from the old pose libraries in `file`, or from the one named `action`."""
    _check_blend(output)
    if output is not None:
        check_files([Path(file)], Path(output))
    file_import.open_file(Path(file))
    old = [a for a in bpy.data.actions if markers.users_markers(a) and action in (None, a.name)]
    if not old:
        what = "no action" if action is None else f"no action '{action}'"
        raise PosewrightError(f"'{file}' has {what} with pose markers. Use an old pose library.")
    made = []
    for each in old:
        fits = (rig for rig in selection.armatures() if each in selection.actions_for(rig))
        destination = Destination(library, None if output else catalog)
        made += create.store_marked_poses(each, next(fits, None), destination)
    return _saved(made, output, catalog)


def find_pose(name: str, source: str | None) -> PoseAsset:
    """Look a pose up by its name, or as catalog/name if several have that name."""
    poses, where = find_poses(source), f"'{source}'" if source else "the rig's file"
    found = [each for each in poses if name in (each.name, f"{each.catalog}/{each.name}")]
    if not found:
        known = [each.name for each in poses]
        hint = suggestion(name, known) or f" It has {listing(known) or 'none'}."
        raise PosewrightError(f"There is no pose '{name}' in {where}.{hint}")
    if len(found) > 1:
        places = listing(f"{each.catalog}/{each.name} in {each.file}" for each in found)
        raise PosewrightError(
            f"Several poses are named '{name}': {places}. Give a catalog or file."
        )
    return found[0]


def edit_in_library(file: str, poses: Sequence[str], **changes: Any) -> list[Any]:
    """Tag, describe or move the named poses of a library, a folder or one .blend."""
    found = [find_pose(name, file) for name in poses]
    return housekeeping.edit_poses(found, housekeeping.Edit(**changes))


def apply_to_file(
    file: str,
    pose: str,
    output: str,
    *,
    library: str | None,
    armature: str | None,
    frame: int | None,
    factor: float,
    flip: bool,
    additive: bool,
    retarget: bool | None,
    bones: Sequence[str] | None,
    in_place: bool,
    mode: str,
) -> tuple[PoseReport, list[str]]:
    """Key a pose on the character in `file`, write it, and return the report and all warnings.

    The pose is keyed because only keys survive an export or a change of frame.
    """
    rig, scene = _open(file, armature, output), bpy.context.scene
    asset = find_pose(pose, library)
    if asset.file:
        check_distinct(Path(output), [asset.file])
    frame = scene.frame_current if frame is None else frame
    imported = Path(file).suffix.lower() != ".blend"
    if imported:
        prepare(rig, imported)
    scene.frame_set(frame)
    with selection.blaming(Path(file)):
        options = ApplyOptions(flip, additive, bones, None, retarget, in_place=in_place)
        report = PoseBlend(rig, asset, options, frame, mode).finish(factor)
    if not (report.bones or actions.assigned(rig)[0]):
        raise PosewrightError(f"Pose '{pose}' has none of the bones that were asked for.")
    if imported:
        rig.animation_data.action.name = asset.name
        scene.frame_start, scene.frame_end = frame, frame + asset.frames - 1
    scene.frame_set(frame)
    return report, report.warnings + write_character(Path(output), rig)


def previews_from_file(
    file: str, output: str | None, library: str | None, armature: str | None, view: str
) -> tuple[list[PoseAsset], list[str]]:
    """Render every pose's preview again. Return those that got one, and why others did not."""
    _check_blend(output)
    rig, done, warnings = _open(file, armature, output), [], []
    for pose in find_poses(library):
        try:
            previews.render_again(rig, pose, view=view)
            done.append(pose)
        except PosewrightError as error:
            warnings.append(str(error))
    if not done:
        raise PosewrightError((warnings or [f"There are no poses in '{library or file}'."])[0])
    if output is not None:
        file_export.save_session(Path(output))
    return done, warnings
