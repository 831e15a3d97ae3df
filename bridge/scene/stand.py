"""Show a loaded clip on a stand: an empty that places it, and an NLA strip that times it.

Neither changes the clip's own objects or keys, so it can still be read as its file has it.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
from bpy.types import Action, Collection, Object
from mathutils import Matrix

from ...core.math import affine
from ...core.math.vec import Array
from ..anim import actions, pose_state
from .temp_scene import overridden

_MARK = "posewright_stand"  # a custom property of the empty
_TRACK = "Posewright Clip"
_SAME_FRAME = 1e-2  # frames; a strip's ends are stored in single precision


def put_on_stand(objects: Iterable[Object], collection: Collection, matrix: Array) -> Object:
    """Parent the topmost of the objects to a new empty at a (4, 4) matrix, and return the empty."""
    stand = bpy.data.objects.new(f"{collection.name} Stand", None)
    stand[_MARK], stand.hide_render = True, True
    collection.objects.link(stand)
    stand.matrix_basis = Matrix(matrix.tolist())
    stand.empty_display_size = 0.1 / affine.scale_of(matrix)
    for obj in objects:
        if obj.parent is None:
            obj.parent = stand
            obj.matrix_parent_inverse.identity()
    return stand


def stand_of(obj: Object) -> Object | None:
    above = obj.parent
    return above if above is None or above.get(_MARK) else stand_of(above)


@contextmanager
def off_stand(obj: Object) -> Iterator[None]:
    """Put the object where its file has it, for the length of the block."""
    stand = stand_of(obj)
    if stand is None or stand.library:
        yield
        return
    with ExitStack() as undo:
        undo.callback(bpy.context.view_layer.update)
        for each in (stand, *stand.children_recursive):  # a disabled object would stay behind
            undo.enter_context(overridden(each, "hide_viewport", False))
        undo.callback(pose_state.restore, stand, pose_state.capture(stand))
        stand.matrix_basis = Matrix.Identity(4)
        bpy.context.view_layer.update()
        yield


def set_shown(obj: Object, shown: bool) -> None:
    """Show or hide a rig in the view layer, with its stand and the meshes on it that the rig moves.

    The rest of what is on the stand, such as the file's cameras and scenery, is only ever hidden.
    """
    top, layer = stand_of(obj) or obj, bpy.context.view_layer
    layer.update()
    moved = {top, obj, *(each for each in obj.children_recursive if each.type == "MESH")}
    for each in (top, *top.children_recursive) if top != obj else moved:
        if layer.objects.get(each.name) == each:
            each.hide_set(not (shown and (each in moved or each.find_armature() == obj)))


def timed_strip(rig: Object) -> Any:
    """Return the strip that `play_timed` made, or None."""
    track = rig.animation_data.nla_tracks.get(_TRACK) if rig.animation_data else None
    return track.strips[0] if track and len(track.strips) == 1 and not track.mute else None


def play_timed(rig: Object, action: Action, span: tuple[int, int], frames: int) -> None:
    """Play the first to the last frame of `span` over this many frames, from the same start."""
    data = rig.animation_data or rig.animation_data_create()
    if rig.library or data.use_tweak_mode:
        return
    start, end = span
    if (strip := timed_strip(rig)) and strip.action == action:
        now = strip.action_frame_start, strip.action_frame_end, strip.frame_start, strip.frame_end
        wanted = start, end, start, start + frames - 1
        if all(abs(a - b) < _SAME_FRAME for a, b in zip(now, wanted, strict=True)):
            return
    if strip and strip.action:  # what only that action keys would keep its last pose
        stale = actions.playing(strip.action, rig).keys() - actions.playing(action, rig).keys()
        pose_state.rest_channels(rig, stale)
    track: Any = data.nla_tracks.get(_TRACK) or data.nla_tracks.new()
    track.name = _TRACK
    for old in list(track.strips):
        track.strips.remove(old)
    playing = actions.assigned(rig)
    actions.assign(rig, action)
    strip = track.strips.new(action.name, start, action)
    if slot := getattr(data, "action_slot", None):
        strip.action_slot = slot
    actions.assign(rig, *playing)
    if end > start:
        strip.use_sync_length = False
        strip.action_frame_start, strip.action_frame_end = start, end
        strip.scale = (frames - 1) / (end - start)
