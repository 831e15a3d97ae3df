"""Read which of a rig's bones are on show, and which are in use."""

import numpy as np
from bpy.types import Object

from ..anim import actions, data_paths, pose_state
from ..system import bulk

AT_REST = 1e-6  # in a channel's own unit


def hidden_bones(obj: Object) -> list[str]:
    """Name the bones that are hidden, by themselves or with all of their collections."""
    collections = obj.data.collections_all
    visible = (each for each in collections if each.is_visible and each.is_visible_ancestors)
    shown = {bone.name for each in visible for bone in each.bones}
    put_away = {bone.name for each in collections for bone in each.bones} - shown
    return [
        bone.name
        for bone in obj.pose.bones
        # From Blender 5, a bone is hidden in Pose Mode by a flag of its pose bone.
        if bone.name in put_away or getattr(bone, "hide", False) or bone.bone.hide
    ]


def idle_bones(obj: Object) -> set[str]:
    """Name the bones that are at rest, and whose channels the assigned action does not key."""
    bones, action = obj.pose.bones, actions.assigned(obj)[0]
    posed = np.zeros(len(bones), bool)
    for channel, rest in pose_state.REST.items():
        posed |= np.abs(bulk.read_floats(bones, channel, len(rest)) - rest).max(axis=1) > AT_REST
    paths = {curve.data_path for curve in actions.curves(action, obj)} if action else ()
    keyed = {found[0] for found in map(data_paths.bone_channel, paths) if found}
    return {name for name, moved in zip(bones.keys(), posed, strict=True) if not moved} - keyed
