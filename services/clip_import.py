"""Import a clip's file into the open scene, hidden, with its own frame rate noted."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import bpy
from bpy.types import Action, Object

from ..bridge.anim import actions
from ..bridge.io import file_import
from ..bridge.rig import armature as armatures
from ..properties.stack import CLIP_FILE
from . import selection
from .stack.source_clip import RECORDED_FPS

# Frames a second. Hand animation goes down to about 6 and motion capture up to about 480, so a
# rate outside this range is most likely a slip, such as a rate typed as a BVH's Frame Time.
USUAL_FPS = (5.0, 500.0)


@dataclass(frozen=True)
class LoadedClip:
    """The armature that a file brought, and the actions that fit it."""

    armature: Object
    actions: list[Action]
    added: file_import.Added  # `added.remove()` takes all of it out again


def import_clip(path: Path, character: Object, armature: str | None = None) -> LoadedClip:
    """Import a file for a character, and note the file's own frame rate on its actions.

    Its objects go into a collection of their own, hidden. A failure leaves nothing behind.
    """
    armatures.require_armature(character, "character")
    added = file_import.add_file(path)
    try:
        with selection.blaming(path):
            rigs = [obj for obj in added.objects if obj.type == "ARMATURE" and obj.data.bones]
            rig = selection.pick_armature(name_among(rigs, armature), animated=True, among=rigs)
        fitting = selection.actions_for(rig, added.actions)
        rig[CLIP_FILE] = uuid.uuid4().hex
        for action in (each for each in fitting if not each.library):
            action[RECORDED_FPS] = action.get(RECORDED_FPS, added.key_fps)
            action[CLIP_FILE], action.use_fake_user = rig[CLIP_FILE], True
        if actions.assigned(rig)[0] is None:
            rig[RECORDED_FPS] = added.key_fps
        rig.hide_viewport = False
        _collect(
            path.stem, [obj for obj in added.objects if obj == rig or obj.visible_get()], added
        )
    except BaseException:
        added.remove()
        raise
    return LoadedClip(rig, fitting, added)


def name_among(named: Sequence[Object | Action], name: str | None) -> str | None:
    """Return the name that an import gave, which has a number if the file's own was taken."""
    names = [each.name for each in named]
    numbered = (n for n in names if n.rpartition(".")[0] == name and n[-3:].isdigit())
    return name if name in names else next(numbered, name)


def _collect(name: str, objects: list[Object], added: file_import.Added) -> None:
    """Move the objects to a new collection that does not render, and hide them."""
    collection = bpy.data.collections.new(name)
    added.data.add(collection)
    bpy.context.scene.collection.children.link(collection)
    collection.hide_render = True
    for obj in objects:
        for other in obj.users_collection:
            if not (other.library or other.override_library):  # which are not in the scene
                other.objects.unlink(obj)
        collection.objects.link(obj)
    bpy.context.view_layer.update()
    for obj in objects:
        obj.hide_set(True)
        obj.hide_render = True


def rate_warnings(file: Path, own_fps: float, given_fps: float | None = None) -> list[str]:
    """Warn if a clip file's frame rate, or the one that it is resampled to, is far from usual."""
    low, high = USUAL_FPS
    unusual, warnings = f"frames a second, far from the usual {low:g} to {high:g}.", []
    if not low <= own_fps <= high:
        if file.suffix.lower() == ".bvh":
            mend = "Set its Frame Time to the seconds from one frame to the next, such as 0.033333."
        elif file.suffix.lower() in file_import.ARRAYS:
            mend = "Check the rate that is saved in it, or is in its name."
        else:
            mend = "Set the frame rate of its scene, and save or export it again."
        warnings.append(f"'{file}' has {own_fps:.4g} {unusual} {mend}")
    if given_fps is not None and not low <= given_fps <= high:
        mend = "Give another 'fps', or none to keep the clip's rate."
        warnings.append(f"'{file}' is resampled to {given_fps:.4g} {unusual} {mend}")
    return warnings
