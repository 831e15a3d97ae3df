"""Thin out baked keys."""

import os
from dataclasses import replace

from bpy.types import Object

from ..bridge.anim import actions
from ..bridge.io import file_export, file_import
from ..bridge.system.disk import as_path
from ..core.errors import PosewrightError
from ..core.reduce.settings import ReduceSettings
from ..services import files, selection
from ..services.reduce.action import reduce_action
from ..services.reduce.report import ReduceReport
from ..services.stack import ownership


def reduce_keys(
    rig: Object,
    *,
    tolerance: float = ReduceSettings.tolerance,
    shared_frames: bool = ReduceSettings.shared_frames,
    keep_planted: bool = ReduceSettings.keep_planted,
) -> ReduceReport:
    """Give a rig a copy of its action in which baked curves have few Bezier keys.

    The original action is kept with a fake user. A live stack is applied first, with its layers
    merged. Curves that are already sparse, stepped, locked or under a modifier stay as they are.

    Args:
        rig: The armature, which may be a control rig.
        tolerance: The furthest that a hand, a foot or the head may stray in the world, in percent
            of a leg's length. Other joints may stray twice as far.
        shared_frames: Whether every moving channel is keyed on the same frames.
        keep_planted: Whether planted feet are held within a fifth of the tolerance.

    Returns:
        Both actions, the counts of their keys, the error that was measured, and warnings.

    Raises:
        PosewrightError: If an argument is wrong, or the rig plays no keys that can be removed.
    """
    return reduce_action(rig, ReduceSettings(tolerance, shared_frames, keep_planted))


def reduce_file(
    file: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    action: str | None = None,
    armature: str | None = None,
    tolerance: float = ReduceSettings.tolerance,
    shared_frames: bool = ReduceSettings.shared_frames,
    keep_planted: bool = ReduceSettings.keep_planted,
) -> ReduceReport:
    """Reduce the keys of the character in a file, and save it as a .blend with both actions.

    This replaces whatever Blender has open.

    Args:
        file: The animated character, in any format that `retarget_file` reads.
        output: The .blend to write. The other formats are written with a key on every frame.
        action: The name of the action, if the file has several.
        armature: The name of the armature, if the file has several.
        tolerance: As `reduce_keys` takes it.
        shared_frames: As `reduce_keys` takes it.
        keep_planted: As `reduce_keys` takes it.

    Returns:
        What `reduce_keys` returns, with the warnings that reading the file gave.

    Raises:
        PosewrightError: If an argument is wrong, a file cannot be read or written, the output
            would overwrite the input, or there are no keys that can be removed.
    """
    file, output = as_path(file, "file"), as_path(output, "output")
    settings = ReduceSettings(tolerance, shared_frames, keep_planted)
    if output.suffix.lower() != ".blend":
        raise PosewrightError(f"Only a .blend holds Bezier keys. End the name '{output}' so.")
    files.check_files([file], output)
    warnings = file_import.open_file(file)
    with selection.blaming(file):
        rig = selection.pick_armature(armature, animated=True)
        chosen = selection.pick_action(rig, action)
        files.clip_name(file, rig, chosen, action, warnings)
        if chosen and chosen != actions.assigned(rig)[0]:
            files.prepare(rig, imported=file.suffix.lower() != ".blend")
            ownership.keep(actions.assigned(rig)[0])
            actions.assign(rig, chosen)
        report = reduce_action(rig, settings)
    file_export.save_session(output)
    return replace(report, warnings=warnings + report.warnings)
