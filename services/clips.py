"""Bring a clip's file into the open scene, to be the source of a character's motion."""

from dataclasses import dataclass
from pathlib import Path

from bpy.types import Action, Object

from ..bridge.io import file_import
from . import selection
from .stack.source_clip import RECORDED_FPS


@dataclass(frozen=True)
class LoadedClip:
    """The armature that a file brought, and the actions that fit it."""

    armature: Object
    actions: list[Action]
    added: file_import.Added  # `added.remove()` takes all of it out again


def import_clip(path: Path, character: Object, armature: str | None = None) -> LoadedClip:
    """Import a file, hidden, and note its own frame rate on its actions."""
    added = file_import.add_file(path)
    try:
        with selection.blaming(path):
            rigs = [obj for obj in added.objects if obj.type == "ARMATURE"]
            rig = selection.pick_armature(armature, animated=True, among=rigs)
    except BaseException:
        added.remove()
        raise
    fitting = selection.actions_for(rig, added.actions)
    for action in fitting:
        action[RECORDED_FPS], action.use_fake_user = added.fps, True
    for obj in added.objects:
        obj.hide_set(True)
        obj.hide_render = True
    return LoadedClip(rig, fitting, added)
