"""The work of the `drivers` commands. Each replaces whatever Blender has open."""

from pathlib import Path
from typing import Any

import bpy

from ...bridge.anim import actions, sampling
from ...bridge.export import imported
from ...bridge.export.exporter import ORIGINALS
from ...bridge.io import file_import
from ...core.errors import PosewrightError
from ...properties.pose_driver import drivers_of
from .. import selection
from ..files import check_distinct, check_files, write_character
from ..stack import ownership
from . import pose_space, store
from .bake import bake_drivers
from .files import FORMATS, export_drivers, import_drivers, replacement_warnings


def run(
    verb: str,
    file: str,
    armature: str | None,
    output: str | None = None,
    drivers: str = "",
    action: str | None = None,
    frames: range | None = None,
    kind: str = FORMATS[0],
    original: str | None = None,
) -> dict[str, Any]:
    """Open `file`, "list", "export", "import", "solve" or "bake" its drivers; return plain data."""
    if verb == "export":
        check_distinct(Path(str(output)), [Path(file)])
    elif output is not None:
        check_files([Path(file)], Path(output))
    if verb in ("import", "solve") and Path(str(output)).suffix.lower() != ".blend":
        raise PosewrightError(
            f"Only a .blend can hold drivers. Name '{output}' so, and then bake it."
        )
    if frames and frames.step != 1:
        raise PosewrightError("A bake keys every frame. Give --frames with no step.")
    file_import.open_file(Path(file))
    source, notes, solved = Path(original) if original else None, [], {}
    if Path(file).suffix.lower() in ORIGINALS:
        imported.note_import(Path(file), bpy.context.scene.objects)
        source = source or Path(file)
    with selection.blaming(Path(file)):
        driven = [each.name for each in selection.armatures() if drivers_of(each).drivers]
        rig = selection.pick_armature(armature or next(iter(driven), None), animated=False)
        if verb == "export":
            notes = export_drivers(rig, Path(str(output)), None, kind, source)
        elif verb == "import":
            had = [each.name for each in store.list_drivers(rig)]
            added, notes = import_drivers(rig, Path(drivers), source)
            notes += replacement_warnings(had, added)
        elif verb == "solve":
            report = pose_space.solve_again(rig)
            notes, solved = report.warnings, {"keys": report.keys}
        elif verb == "list" and not store.is_linked(rig):
            notes = pose_space.drift_problems(rig)
        elif verb == "bake":
            scene = bpy.context.scene
            if action is not None:
                ownership.keep(actions.assigned(rig)[0])  # or it would not be saved
                actions.assign(rig, selection.pick_action(rig, action))
            span = (
                (frames.start, frames.stop - 1) if frames else action and sampling.frame_range(rig)
            )
            scene.frame_start, scene.frame_end = span or (scene.frame_start, scene.frame_end)
            bake_drivers(rig)
        rows = [store.definition(each) for each in store.list_drivers(rig)]
        warnings = [text for each in store.list_drivers(rig) for text in each.warnings]
        warnings += store.check_drivers(rig) + notes
    if verb in ("import", "solve", "bake"):
        warnings += write_character(Path(str(output)), rig)
    listed = [
        {
            "name": each.name,
            "sources": each.all_sources,
            "muted": each.settings.mute,
            "targets": [t.name for t in each.targets],
        }
        for each in rows
    ]
    data = {"armature": rig.name, "output": output, "drivers": listed, **solved}
    return data | {"warnings": warnings}
