"""Write what a character plays, or chosen actions, to one file or to a file each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Action, Object

from ...bridge.anim import sampling
from ...bridge.export.exporter import Exporter, part_of
from ...bridge.export.shots import Shot, action_shot, playing_shot
from ...bridge.io import file_export
from ...bridge.io.file_import import READABLE
from ...bridge.rig import armature
from ...bridge.system import disk
from ...bridge.system.progress import progress_bar
from ...core.errors import PosewrightError
from ...core.export.settings import ExportSettings
from ...properties.follow import is_following
from ...properties.stack import stack_of
from ...properties.stack_json import read_report
from ..batch.names import Names, file_name
from ..files import check_distinct
from ..stack import result_action
from ..stack.source_clip import known_fps
from .originals import resting_place

FORMATS = tuple(each for each in file_export.OUTPUTS if each != ".blend")
_RECORD = ".posewright-export"  # in a folder of clips: the hashes of the files written there


@dataclass(frozen=True)
class ExportReport:
    """The `files` that were written, the names of their `clips`, and any `warnings`.

    `original` is the character's own file if they are copies of that, and otherwise None.
    """

    files: list[Path]
    clips: list[str]
    original: Path | None
    warnings: list[str]

    def summary(self) -> str:
        """Return one sentence on what was written."""
        clips = f"'{self.clips[0]}'" if len(self.clips) == 1 else f"{len(self.clips)} clips"
        place = self.files[0] if len(self.files) == 1 else self.files[0].parent
        nodes = f", on the nodes of '{self.original.name}'" if self.original else ""
        return f"Wrote {clips} to '{place}'{nodes}"

    def as_dict(self) -> dict[str, Any]:
        """Return the report as plain data, ready for JSON."""
        paths = {
            "files": list(map(str, self.files)),
            "original": self.original and str(self.original),
        }
        return vars(self) | paths


def usual_suffix(settings: ExportSettings, original: Path | None) -> str:
    """Choose the format of the character's own file if the engine reads it, or the engine's."""
    read = settings.habits.suffixes
    own = original and (".fbx" if original.suffix.lower() == ".fbx" else ".glb")
    return own if own and own in read else read[0]


def output_suffix(
    output: Path, format: str | None, settings: ExportSettings, original: Path | None
) -> tuple[str, bool]:
    """Check an output and a format. Return the suffix, and whether the output is one file."""
    asked = None if format is None else f".{str(format).lower().lstrip('.')}"
    kinds = ", ".join(FORMATS)
    if asked not in (None, *FORMATS):
        raise PosewrightError(
            f"'format' is {format!r}; it must be one of {kinds.replace('.', '')}."
        )
    named = output.suffix.lower() in (*READABLE, *FORMATS) or output.is_file()
    if one_file := named and not output.is_dir():
        if output.suffix.lower() not in FORMATS:
            raise PosewrightError(f"Cannot export to '{output}': give a folder, or {kinds}.")
        if asked not in (None, output.suffix.lower()):
            raise PosewrightError(f"'{output}' does not fit the format '{format}'. Leave one out.")
    suffix = output.suffix.lower() if one_file else asked or usual_suffix(settings, original)
    file_export.check_settings(suffix, settings)
    return suffix, one_file


def export_clips(
    rig: Object,
    output: Path,
    chosen: Sequence[Action] | None,
    format: str | None,
    settings: ExportSettings,
    original: Path | None,
    inputs: Sequence[Path] = (),
) -> ExportReport:
    """Write the `chosen` actions, or with None what the rig plays, to a file or into a folder.

    Neither the `original` nor any of the `inputs` is ever overwritten.
    """
    require_exportable(rig)
    suffix, one_file = output_suffix(output, format, settings, original)
    shots = _shots(rig, chosen)
    counts = Counter(shot.name for shot in shots)
    named = zip(shots, dict.fromkeys(chosen) if chosen else [None], strict=True)
    shots = [replace(s, name=a.name) if a and counts[s.name] > 1 else s for s, a in named]
    if one_file and len(shots) > 1 and not file_export.holds_several(suffix):
        raise PosewrightError(f"A {suffix} file holds one clip. Give a folder, for a file each.")
    groups = {output: shots}
    if not one_file:
        titles, names = (clip_file_name(rig, s.name, settings, original) for s in shots), Names()
        paths = (output / f"{names.claim(title)}{suffix}" for title in titles)
        groups = {path: [shot] for path, shot in zip(paths, shots, strict=True)}
    for path in groups:
        check_distinct(path, [*inputs, *([original] if original else [])])
    exporter, kept = Exporter(rig, suffix, settings, original, resting_place(rig)), list[str]()
    with progress_bar() as progress:
        for done, (path, held) in enumerate(groups.items()):
            step = partial(part_of, progress, done, len(groups))
            if one_file:
                exporter.write(path, held, step)
            else:
                kept += _write_in_folder(exporter, path, held, step)
    alike = [
        f"{count} actions would all be called '{name}', so they keep their full names. "
        "Rename them, or export only one."
        for name, count in counts.items()
        if count > 1
    ]
    warnings = exporter.warnings + alike + kept
    return ExportReport(list(groups), exporter.clips, exporter.original, warnings)


def clip_file_name(rig: Object, clip: str, settings: ExportSettings, original: Path | None) -> str:
    """Name the file of one clip as the engine likes, without a suffix."""
    character = original.stem if original else rig.name
    return file_name(settings.habits.file_name.format(character=character, clip=clip))


def _write_in_folder(
    exporter: Exporter, path: Path, shots: list[Shot], progress: sampling.Progress
) -> list[str]:
    """Write a file whose name the user has not seen, keeping any other that has that name."""
    draft = disk.draft_beside(path, "")
    try:
        with disk.named_as(draft, path):
            exporter.write(draft, shots, progress)
        with disk.sparing_changed([path], path.with_name(_RECORD)) as warnings:
            disk.rename(draft, path)
    finally:
        disk.discard(draft)
    return warnings


def require_exportable(rig: Object) -> None:
    """Raise if what the armature plays cannot be read now."""
    armature.require_armature(rig, "character")
    if is_following(rig):
        raise PosewrightError(f"'{rig.name}' is following live, with no keys. Retarget it first.")
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise PosewrightError(f"'{rig.name}' is in NLA tweak mode. Leave it first.")
    if rig.name not in bpy.context.view_layer.objects:
        raise PosewrightError(f"'{rig.name}' is not in this view layer. Switch to one that has it.")


def _shots(rig: Object, chosen: Sequence[Action] | None) -> list[Shot]:
    if chosen is None:
        return [_playing(rig)]
    if not chosen:
        raise PosewrightError("No action is chosen. Choose at least one.")
    stack, fps = stack_of(rig), sampling.scene_fps()
    live = stack.result if result_action.is_playing(rig, stack) else None
    return [
        _playing(rig) if each == live else action_shot(rig, each, known_fps(rig, each) or fps)
        for each in dict.fromkeys(chosen)
    ]


def _playing(rig: Object) -> Shot:
    """Return what the rig plays. Layers reach past the result, whose own frames are the clip."""
    shot, stack = playing_shot(rig), stack_of(rig)
    if layers := result_action.layers_of(rig, stack):
        strip = layers.strip
        return replace(shot, first=round(strip.frame_start), last=round(strip.frame_end))
    if result_action.is_playing(rig, stack) and (report := read_report(stack)):
        return replace(shot, first=report["frame_start"], last=report["frame_end"])
    return shot
