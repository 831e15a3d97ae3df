"""Import a character, and keep track of the file that it came from and of where it rests."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...bridge.anim import actions, pose_state, sampling
from ...bridge.export import imported
from ...bridge.export.exporter import ORIGINALS
from ...bridge.export.original_file import Changed, bind_original
from ...bridge.io import fbx_import, file_import
from ...bridge.rig.skinning import shape_keys_of
from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...properties.export import FORMAT_VERSION, export_of
from ...properties.stack import stack_of
from .. import selection
from ..clip_import import name_among
from ..stack import previous_state
from ..stack.source_clip import RECORDED_FPS


def original_of(rig: Object) -> Path | None:
    """Return the file that a character came from, if it has one."""
    text = export_of(rig).original
    return Path(bpy.path.abspath(text, library=rig.library)) if text else None


def note_original(rig: Object, file: Path, objects: Iterable[Object]) -> None:
    """Tie a character to the file from which these objects have just been imported."""
    suffix = file.suffix.lower()
    if suffix in ORIGINALS and not (suffix == ".fbx" and fbx_import.is_ascii(file)):
        imported.note_import(file, objects)
        stored = export_of(rig)
        stored.version, stored.original = FORMAT_VERSION, str(file.absolute())


def put_at_rest(rig: Object, clips: int) -> None:
    """Take an imported character off the clip that its importer has left it playing.

    If that is one of several `clips`, its props and shape keys stop too, or every result would
    have that clip's face.
    """
    current = actions.assigned(rig)[0]
    moved = current and any(map(sampling.moves_object, actions.curves(current, rig)))
    parts = (*rig.children_recursive, *shape_keys_of(rig).values()) if clips > 1 else ()
    for owner in (rig, *parts):
        if action := actions.assigned(owner)[0]:
            action.use_fake_user = True
            paths = {curve.data_path for curve in actions.curves(action, owner)}
            actions.assign(owner, None)
            for key in getattr(owner, "key_blocks", ()):
                key.value = 0.0 if key.path_from_id("value") in paths else key.value
    pose_state.clear_pose(rig)
    if moved and (file := original_of(rig)):
        with suppress(Changed):
            rig.matrix_world = Matrix(
                bind_original(rig, file, None, False, []).binding.home.tolist()
            )


def import_character(file: Path, armature: str | None) -> Object:
    """Add a character's file to the scene, at rest, and make its armature active."""
    file_import.check_readable(file, ORIGINALS)
    added = file_import.add_file(file)
    try:
        with selection.blaming(file):
            rigs = [obj for obj in added.objects if obj.type == "ARMATURE" and obj.data.bones]
            rig = selection.pick_armature(name_among(rigs, armature), animated=False, among=rigs)
        for action in added.actions:
            action[RECORDED_FPS], action.use_fake_user = added.key_fps, True
        for each in rigs:
            note_original(each, file, added.objects)
            put_at_rest(each, len(selection.actions_for(each, added.actions)))
    except BaseException:
        added.remove()
        raise
    layer = bpy.context.view_layer
    if bpy.context.mode == "OBJECT":
        for obj in list(layer.objects.selected):
            obj.select_set(False)
        rig.select_set(True)
        layer.objects.active = rig
    layer.update()
    return rig


def resting_place(rig: Object) -> Array | None:
    """Return the armature's (4, 4) world matrix at rest, or None if only its motion places it."""
    stack = stack_of(rig)
    if sampling.follows_others(rig):
        return None  # or it would depend on the playhead
    if stack.result is not None and stack.retargets:
        return previous_state.resting_world(rig, stack)
    playing = [actions.assigned(rig)[0], *(strip.action for strip in sampling.nla_strips(rig))]
    own = [stack.own_action, stack.previous_action] if stack.result else playing
    if any(
        sampling.moves_object(c) for action in own if action for c in actions.curves(action, rig)
    ):
        return None
    return previous_state.resting_world(rig, stack) if stack.result else np.array(rig.matrix_world)


def check_original(file: Path) -> None:
    """Refuse a file that the user has named as a character's, if it cannot be one."""
    try:
        file_import.check_readable(file, ORIGINALS)
    except PosewrightError as error:
        raise PosewrightError(f"The original cannot be used. {error}") from None
