"""The work of the `drivers` commands. Each replaces whatever Blender has open."""

from pathlib import Path
from typing import Any

import bpy

from ...bridge.anim import actions, sampling
from ...bridge.io import file_import
from ...core.errors import PosewrightError
from ...properties.pose_driver import drivers_of
from .. import selection
from ..files import check_distinct, check_files, write_character
from ..stack import ownership
from . import store
from .bake import bake_drivers
from .files import export_drivers, import_drivers, replacement_warnings


def run(
    verb: str,
    file: str,
    armature: str | None,
    output: str | None = None,
    drivers: str = "",
    action: str | None = None,
    frames: range | None = None,
) -> dict[str, Any]:
    """Open `file`, "list", "export", "import" or "bake" its drivers, and return plain data."""
    if verb == "export":
        check_distinct(Path(str(output)), [Path(file)])
    elif output is not None:
        check_files([Path(file)], Path(output))
    if verb == "import" and Path(str(output)).suffix.lower() != ".blend":
        raise PosewrightError(
            f"Only a .blend can hold drivers. Name '{output}' so, and then bake it."
        )
    if frames and frames.step != 1:
        raise PosewrightError("A bake keys every frame. Give --frames with no step.")
    file_import.open_file(Path(file))
    replaced = []
    with selection.blaming(Path(file)):
        driven = [each.name for each in selection.armatures() if drivers_of(each).drivers]
        rig = selection.pick_armature(armature or next(iter(driven), None), animated=False)
        if verb == "export":
            export_drivers(rig, Path(str(output)))
        elif verb == "import":
            had = [each.name for each in store.list_drivers(rig)]
            replaced = replacement_warnings(had, import_drivers(rig, Path(drivers)))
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
        warnings += store.check_drivers(rig) + replaced
    if verb in ("import", "bake"):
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
    return {"armature": rig.name, "output": output, "drivers": listed, "warnings": warnings}
