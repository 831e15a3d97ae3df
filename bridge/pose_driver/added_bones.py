"""Add and remove the bones that pose drivers use: helper bones, and hidden weight bones."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Matrix

from ...core.errors import PosewrightError
from ...core.rig.names import WEIGHT_BONE
from ..anim import pose_state
from ..scene import session
from .plan import array_prefix

_WEIGHT_COLLECTION = "Pose Driver Weights"


@contextmanager
def _edit_bones(rig: Object) -> Iterator[Any]:
    """Have the rig alone in Edit Mode. The mode, selection and pose are put back afterwards."""
    if rig.data.library:
        raise PosewrightError(f"The bones of '{rig.name}' are linked. Add them in their own file.")
    with ExitStack() as undo:
        states = {bone.name: pose_state.capture(bone) for bone in rig.pose.bones}
        undo.callback(_restore, rig, states)
        undo.enter_context(session.undisturbed())
        # In a collection of its own it is visible, even if its others are hidden or excluded.
        stage = bpy.data.collections.new("Posewright scratch")
        undo.callback(bpy.data.collections.remove, stage)
        bpy.context.scene.collection.children.link(stage)
        stage.objects.link(rig)
        for owner, name in ((rig, "hide_viewport"), (rig.data, "use_mirror_x")):
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, False)
        bpy.context.view_layer.update()
        undo.callback(rig.hide_set, rig.hide_get())
        rig.hide_set(False)
        bpy.context.view_layer.objects.active = rig
        bpy.ops.object.mode_set(mode="EDIT")
        undo.callback(bpy.ops.object.mode_set, mode="OBJECT")
        yield rig.data.edit_bones


def _restore(rig: Object, states: Mapping[str, pose_state.State]) -> None:
    bpy.context.view_layer.update()
    for bone in rig.pose.bones:
        if bone.name in states and pose_state.capture(bone) != states[bone.name]:
            pose_state.restore(bone, states[bone.name])


def describe(rig: Object, name: str) -> dict[str, Any]:
    """Return plain data from which `add_bones` makes a bone again, wherever its parent then is."""
    bone = rig.data.bones[name]
    above = bone.parent.matrix_local if bone.parent else Matrix()
    return {
        "parent": bone.parent.name if bone.parent else "",
        "matrix": [list(row) for row in above.inverted() @ bone.matrix_local],
        "length": bone.length,
        "deform": bone.use_deform,
    }


def add_bones(rig: Object, described: Mapping[str, Mapping[str, Any]]) -> None:
    """Add bones as `describe` gives them. A parent is on the rig, or comes before its children."""
    with _edit_bones(rig) as bones:
        for name, each in described.items():
            bone = bones.new(name)
            bone.tail, bone.parent = (0, each["length"], 0), bones.get(each["parent"])
            bone.matrix = (bone.parent.matrix if bone.parent else Matrix()) @ Matrix(each["matrix"])
            bone.use_deform = each["deform"]
            for collection in bone.parent.collections if bone.parent else ():
                collection.assign(bone)


def remove_bones(rig: Object, names: Collection[str]) -> None:
    with _edit_bones(rig) as bones:
        for name in names:
            bones.remove(bones[name])


def weight_bones(rig: Object, uid: str) -> list[str]:
    """List a pose driver's weight bones. They are found even with more text around their names."""
    return sorted(name for name in rig.data.bones.keys() if array_prefix(uid) in name)  # noqa: SIM118


def fit_weight_bones(rig: Object, counts: Mapping[str, int]) -> None:
    """Give each pose driver, by uid, at least this many weight bones, or with 0 none."""
    have = {uid: weight_bones(rig, uid) for uid in counts}
    spare = [name for uid, names in have.items() if not counts[uid] for name in names]
    if rig.data.users - rig.data.use_fake_user > 1:
        spare = []  # another rig shares the armature, and may play through them
    new = [
        name
        for uid, count in counts.items()
        for number in range(count if len(have[uid]) < count else 0)
        if (name := f"MCH-{array_prefix(uid)}{number}") not in have[uid]
    ]
    if not (spare or new):
        return
    collections = rig.data.collections
    with _edit_bones(rig) as bones:
        for name in spare:
            bones.remove(bones[name])
        hidden = rig.data.collections_all.get(_WEIGHT_COLLECTION)
        hidden = hidden or collections.new(_WEIGHT_COLLECTION)
        hidden.is_visible = False
        for name in new:
            # With the armature's own origin and axes, its channels are its transform in pose space.
            bone = bones.new(name)
            bone.tail = (0, min(each.length for each in bones if each.length), 0)
            bone.use_deform, bone.hide_select = False, True
            for collection in list(bone.collections):
                collection.unassign(bone)
            hidden.assign(bone)
    for name in new:
        rig.pose.bones[name].rotation_mode = "XYZ"
    if not any(map(WEIGHT_BONE.search, rig.data.bones.keys())):
        collections.remove(rig.data.collections_all[_WEIGHT_COLLECTION])
