"""Write the session, or a character with what it plays, in the format that a path ends in."""

from dataclasses import replace
from pathlib import Path

import bpy
from bpy.types import Object

from ...core.errors import PosewrightError
from ...core.export.settings import ExportSettings
from ...core.math.vec import Array
from ...core.settings import specs
from ..anim import actions
from ..export.exporter import Exporter
from ..export.shots import Shot, playing_shot
from ..system.disk import replacing, silenced

WRITABLE = (".blend", ".glb", ".fbx", ".bvh")  # for any character
OUTPUTS = (*WRITABLE, ".vrm", ".vrma")
HOLD_SEVERAL = (".blend", ".glb", ".fbx")
USUAL = ExportSettings()
_SETTINGS_OF = {  # the formats for which only these of the settings mean anything
    ".blend": (),
    ".bvh": ("animation_only",),
    ".vrm": ("engine", "key_tolerance", "add_root", "repeats"),
    ".vrma": ("engine", "key_tolerance", "animation_only", "repeats"),
}


def holds_several(suffix: str) -> bool:
    return suffix.lower() in (*HOLD_SEVERAL, ".vrm")


def settings_of(suffix: str) -> tuple[str, ...]:
    """Name the export settings that a format takes."""
    return _SETTINGS_OF.get(suffix.lower(), tuple(specs(ExportSettings)))


def fitted(settings: ExportSettings, suffix: str) -> ExportSettings:
    """Reset the settings that a format does not take, which a panel shows greyed out."""
    return ExportSettings(**{name: getattr(settings, name) for name in settings_of(suffix)})


def check_settings(suffix: str, settings: ExportSettings) -> None:
    """Refuse a setting that would do nothing in this format."""
    for name in specs(settings).keys() - settings_of(suffix):
        if getattr(settings, name) != getattr(USUAL, name):
            other = "a .vrma" if suffix.lower() == ".vrm" else "a .glb or an .fbx"
            raise PosewrightError(
                f"'{name}' does nothing in a {suffix.lower()} file. Leave it out, or write {other}."
            )


def check_writable(path: Path, settings: ExportSettings = USUAL) -> None:
    if path.suffix.lower() not in OUTPUTS:
        raise PosewrightError(f"Cannot write '{path}': end its name in {', '.join(OUTPUTS)}.")
    if path.is_dir():
        raise PosewrightError(f"'{path}' is a folder. Give a file name.")
    check_settings(path.suffix, settings)


def save_session(path: Path) -> None:
    with replacing(path, ".part") as temporary, silenced():
        bpy.ops.wm.save_as_mainfile(filepath=str(temporary), copy=True)


def export(
    path: Path,
    rig: Object,
    settings: ExportSettings = USUAL,
    original: Path | None = None,
    home: Array | None = None,
) -> list[str]:
    """Write a character with what it plays within the scene's frames, and return warnings.

    A .blend holds the whole session. The other arguments are those of an Exporter.
    """
    if path.suffix.lower() == ".blend":
        save_session(path)
        return []
    exporter = Exporter(rig, path.suffix, settings, original, home)
    exporter.write(path, [scene_shot(rig)])
    return exporter.warnings


def scene_shot(rig: Object) -> Shot:
    """Return what a rig plays within the scene's frames, or all of it if none of it is in them."""
    scene, shot = bpy.context.scene, playing_shot(rig)
    if (own := actions.assigned(rig)[0]) and not actions.is_blended(rig):
        shot = replace(shot, name=own.name)  # as the report has it
    first, last = max(shot.first, scene.frame_start), min(shot.last, scene.frame_end)
    return replace(shot, first=first, last=last) if first <= last else shot
