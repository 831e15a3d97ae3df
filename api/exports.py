"""Bring in a game's character, and write clips that the game plays on it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bpy.types import Action, Object

from ..bridge.io import file_import
from ..bridge.rig.armature import require_armature
from ..bridge.system.disk import as_path
from ..core.errors import PosewrightError, suggestion
from ..core.export.settings import ExportSettings, split_export
from ..core.settings import specs
from ..services import files, selection
from ..services.export import originals
from ..services.export.clips import ExportReport, export_clips, output_suffix


def import_character(path: str | os.PathLike[str], *, armature: str | None = None) -> Object:
    """Add a character to the open scene, at rest, and remember its file for `export`.

    Args:
        path: An .fbx, .glb, .gltf or .vrm file.
        armature: The name of the armature, if the file has several.

    Returns:
        The character's armature. The file's own animations are kept as actions.

    Raises:
        PosewrightError: If the file cannot be read or has no armature. Nothing is added then.
    """
    return originals.import_character(as_path(path, "path"), armature)


def export(
    rig: Object,
    output: str | os.PathLike[str],
    *,
    actions: Sequence[Action] | None = None,
    format: str | None = None,
    original: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> ExportReport:
    """Write a character's motion for a game engine. Nothing in the open file changes.

    Args:
        rig: The character's armature.
        output: A .glb, .fbx, .vrm, .vrma or .bvh file, or a folder that gets a file for each clip.
        actions: The actions to write. Without them, it is what the rig plays, with its layers.
        format: "glb", "fbx", "vrm", "vrma" or "bvh", for the files in a folder. The default is the
            format of the original if the engine reads that, and otherwise the engine's.
        original: The character's file that the game has. The default is the one that the rig was
            imported from, and "" writes the character as it is in Blender.
        **settings: `engine`, `animation_only`, `key_tolerance`, `add_root` and `repeats`.

    Returns:
        The files and clips that were written, and any warnings.

    Raises:
        PosewrightError: If an argument is wrong, there is no motion, a file cannot be written, or
            it would overwrite the original.
    """
    require_armature(rig, "character")
    listed = isinstance(actions, list | tuple) and all(isinstance(a, Action) for a in actions)
    if not (actions is None or listed):
        raise PosewrightError(f"'actions' is {actions!r}; give a list from bpy.data.actions.")
    output, own = as_path(output, "output"), _settings(settings)
    return export_clips(rig, output, actions, format, own, _original(rig, original))


def export_file(
    file: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    actions: Sequence[str] = (),
    all_actions: bool = False,
    armature: str | None = None,
    format: str | None = None,
    original: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> ExportReport:
    """Open a file in place of whatever Blender has open, and `export` its character.

    Args:
        file: The animated character, in any format that `retarget_file` reads.
        output: A file or a folder, as for `export`.
        actions: The names of the actions to write. Without any, it is what the rig plays.
        all_actions: Write every action that keys the character's bones.
        armature: The name of the armature, if the file has several.
        format: As for `export`.
        original: As for `export`. An .fbx, .glb, .gltf or .vrm is its own original.
        **settings: As for `export`.

    Returns:
        The files and clips that were written, and any warnings.

    Raises:
        PosewrightError: If the file cannot be read, lacks a name that was given, or `export` fails.
    """
    file, output, own = as_path(file, "file"), as_path(output, "output"), _settings(settings)
    if isinstance(actions, str) or not all(isinstance(name, str) for name in actions):
        raise PosewrightError(f"'actions' is {actions!r}; give a list of names.")
    if actions and all_actions:
        raise PosewrightError("Give 'actions' or 'all_actions', not both.")
    file_import.check_readable(file)
    output_suffix(output, format, own, None)
    character = files.open_character(file, armature, animated=True)
    rig = character.rig
    with selection.blaming(file):
        named = [each for name in actions if (each := selection.pick_action(rig, name))]
        if not (named or all_actions) and (first := selection.pick_action(rig, None)):
            named = [first]
        if not (actions or all_actions):
            files.clip_name(file, rig, next(iter(named), None), None, character.warnings)
        if all_actions and not (named := selection.actions_for(rig)):
            raise PosewrightError(
                f"No action keys the bones of '{rig.name}'. Give a file with one."
            )
    chosen = named or None
    report = export_clips(rig, output, chosen, format, own, _original(rig, original), [file])
    report.warnings[:0] = character.warnings
    return report


def _settings(given: dict[str, Any]) -> ExportSettings:
    own, others = split_export(given)
    for name in others:
        raise PosewrightError(
            f"There is no export setting '{name}'.{suggestion(name, specs(ExportSettings))}"
        )
    return own


def _original(rig: Object, given: str | os.PathLike[str] | None) -> Path | None:
    if given is None or given == "":
        return originals.original_of(rig) if given is None else None
    originals.check_original(file := as_path(given, "original"))
    return file
