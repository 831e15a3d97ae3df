"""The work of `posewright drivers generate`, which replaces whatever Blender has open."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...bridge.io import file_import
from ...core.correctives.settings import GenerateSettings
from ...core.errors import PosewrightError, suggestion
from .. import selection
from ..files import check_files, write_character
from .generate import generate


def _object(name: str) -> Object:
    if name not in bpy.data.objects:
        hint = suggestion(name, bpy.data.objects.keys()) or " Name one of its meshes."
        raise PosewrightError(f"There is no object '{name}'.{hint}")
    return bpy.data.objects[name]


def generate_file(
    file: str,
    output: str,
    armature: str | None = None,
    bones: Sequence[str] | None = None,
    meshes: Sequence[str] | None = None,
    action: str | None = None,
    reference_object: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Open a character, generate its correctives, write it, and return the report as plain data."""
    if reference_object and settings.setdefault("reference", "OBJECT") != "OBJECT":
        raise PosewrightError("--reference-object overrules --reference. Leave one out.")
    if settings.get("reference") == "OBJECT" and not reference_object:
        raise PosewrightError("No reference object is named. Give --reference-object.")
    checked = GenerateSettings(**settings)
    check_files([Path(file)], Path(output))
    if Path(output).suffix.lower() != ".blend":
        raise PosewrightError(
            f"Only a .blend can hold drivers. Name '{output}' so, and then export from it."
        )
    file_import.open_file(Path(file))
    with selection.blaming(Path(file)):
        rig = selection.pick_armature(armature, animated=False)
        report = generate(
            rig,
            bones,
            checked,
            _object(reference_object) if reference_object else None,
            selection.pick_action(rig, action) if action else None,
            list(map(_object, meshes)) if meshes else None,
        )
    figures = {name: getattr(report, name) for name in ("keys", "before", "after", "summary")}
    warnings = report.warnings + write_character(Path(output), rig)
    return {"armature": rig.name, "output": output, **figures, "warnings": warnings}
