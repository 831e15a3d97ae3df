"""Tell when the glTF exporter may leave out the channels that have no curve and never change.

Those are then at rest in the file, though a held pose or a constraint may have them elsewhere.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object, PoseBone

from ...core.math import rotation_modes
from ..anim import actions
from ..anim.actions import Track

_AT_REST = 1e-5  # within what single precision loses along a chain of bones


@contextmanager
def droppable(rig: Object, several: bool) -> Iterator[bool]:
    """Yield whether idle channels may be dropped, keying any that would be left in a wrong place.

    This is for the rig's action, or for `several` actions that are an NLA track each.
    """
    data: Any = rig.animation_data
    if several:
        # A bone that moves unkeyed in one action would carry its pose into one that leaves it out.
        plain = not data.drivers and all(map(_follows_parent, rig.pose.bones))
        yield plain and not _off_rest(rig, [track.strips[0].action for track in data.nla_tracks])
        return
    with ExitStack() as undo:
        if not data.nla_tracks and (held := _off_rest(rig, [data.action])):
            # A curve makes the exporter keep a channel. These change nothing, and go on a copy.
            copy, (own, slot) = data.action.copy(), actions.assigned(rig)
            undo.callback(bpy.data.actions.remove, copy)
            undo.callback(actions.assign, rig, own, slot)
            actions.assign(rig, copy, slot)
            actions.insert(rig, held, np.array([copy.frame_range[0]]))
        yield not data.nla_tracks


def _follows_parent(bone: PoseBone) -> bool:
    inherits = bone.bone.use_inherit_rotation and bone.bone.inherit_scale == "FULL"
    return inherits and not bone.constraints


def _off_rest(rig: Object, playing: Sequence[Action]) -> list[Track]:
    """Return a track for each unkeyed channel that is away from rest on the current frame."""
    keyed = set.intersection(*(set(actions.playing(action, rig)) for action in playing))
    bpy.context.view_layer.update()
    size, found = max(bone.tail_local.length for bone in rig.data.bones), []
    for bone in rig.pose.bones:
        rest, pose = bone.bone.matrix_local, bone.matrix
        if parent := bone.parent:
            rest = parent.bone.matrix_local.inverted() @ rest
            pose = parent.matrix.inverted_safe() @ pose
        location, rotation, scale = (rest.inverted() @ pose).decompose()
        away = {
            "location": location.length / size,
            rotation_modes.channel(bone.rotation_mode): max(map(abs, rotation[1:])),
            "scale": max(abs(each - 1) for each in scale),
        }
        found += [
            Track(bone.name, path, np.array([getattr(bone, name)]))
            for name, by in away.items()
            if by > _AT_REST and (path := bone.path_from_id(name)) not in keyed
        ]
    return found
