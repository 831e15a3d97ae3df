"""Export with the settings that are stored on the character, as the sidebar does."""

from contextlib import suppress
from pathlib import Path

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions, sampling
from ...bridge.export.shots import clip_name, face_actions, playing_shot
from ...bridge.io import file_export
from ...core.errors import PosewrightError
from ...core.export.settings import ExportSettings
from ...properties import declared
from ...properties.export import export_of
from ...properties.stack import CLIP_FILE, stack_of
from ..layers.layout import HOLD_MARK, LAYER_MARK
from ..selection import actions_for
from .clips import ExportReport, clip_file_name, export_clips, require_exportable, usual_suffix
from .originals import original_of

_CURVES_LOOKED_AT = 24  # for speed, as the list is drawn with every action in the file
_NOT_CLIPS = (LAYER_MARK, HOLD_MARK, CLIP_FILE)


def suffix_of(rig: Object) -> str:
    """Return the suffix of the format that the panel has."""
    stored = export_of(rig)
    if stored.format != "AUTO":
        return f".{stored.format.lower()}"
    return usual_suffix(declared.read(ExportSettings, stored), original_of(rig))


def writes_folder(rig: Object) -> bool:
    """Tell whether each action is to get a file of its own."""
    stored = export_of(rig)
    return stored.clips == "CHOSEN" and not (
        stored.one_file and file_export.holds_several(suffix_of(rig))
    )


def is_listed(action: Action, rig: Object) -> bool:
    """Tell whether an action is a clip of the rig, and no pose, layer or loaded source."""
    if action.asset_data or any(action.get(mark) is not None for mark in _NOT_CLIPS):
        return False
    if action == actions.assigned(rig)[0] and actions.is_blended(rig):  # the layer on top
        return False
    return bool(actions.bones_keyed(actions.curves(action, rig)[:_CURVES_LOOKED_AT], rig))


def every_clip(rig: Object) -> list[Action]:
    """List the rig's clips, without a live result whose name another has, as after a batch."""
    listed, live = [a for a in actions_for(rig) if is_listed(a, rig)], stack_of(rig).result
    names = [clip_name(rig, action) for action in listed]
    return [a for a, name in zip(listed, names, strict=True) if a != live or names.count(name) < 2]


def chosen_actions(rig: Object) -> list[Action]:
    return [a for a in bpy.data.actions if a.posewright_chosen and is_listed(a, rig)]  # type: ignore[attr-defined]


def unavailable_reason(rig: Object) -> str | None:
    """Say why there is nothing to export, or return None. It raises if the rig cannot be read."""
    require_exportable(rig)
    if export_of(rig).clips == "CHOSEN":
        return None if chosen_actions(rig) else "Tick an action first"
    plays = actions.assigned(rig)[0] or sampling.nla_strips(rig) or face_actions(rig)
    return None if plays else "Retarget a clip or assign an action first"


def proposal(rig: Object) -> str:
    """Return the path that the file browser starts with."""
    stored = export_of(rig)
    settings, clip = declared.read(ExportSettings, stored), "Clips"
    if stored.clips == "PLAYING":
        with suppress(PosewrightError):
            clip = playing_shot(rig).name
    name = clip_file_name(rig, clip, settings, original_of(rig))
    return str(Path(stored.last_folder, name + suffix_of(rig)))


def export_stored(rig: Object, output: Path, suffix: str | None) -> ExportReport:
    """Write one file that ends in `suffix`, or with None a file for each clip in a folder."""
    stored, kind = export_of(rig), suffix or suffix_of(rig)
    settings = file_export.fitted(declared.read(ExportSettings, stored), kind)
    chosen = chosen_actions(rig) if stored.clips == "CHOSEN" else None
    report = export_clips(rig, output, chosen, None if suffix else kind, settings, original_of(rig))
    stored.last_folder = str(output.parent if suffix else output)
    return report
