"""Edit chains, offsets, contacts, pins and lists of bones, and save and load maps."""

import bpy
from bpy import props
from bpy.types import Context, Object

from .. import api
from ..properties.matching_store import plays_many_clips
from ..properties.stack_types import Stack
from ..services.stack import edit
from .base import JsonFile, NeedsResult, NeedsSource, StackOperator


class RemoveItem(StackOperator):
    kind = ""

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if edit.active_item(stack, cls.kind) else "Nothing in the list is selected"

    def run(self, context: Context, target: Object) -> None:
        edit.remove_item(target, self.kind)


class _NeedsClips(StackOperator):
    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if plays_many_clips(stack) else NeedsSource.unavailable_reason(stack)


class POSEWRIGHT_OT_chains_find(_NeedsClips):
    bl_idname = "posewright.chains_find"
    bl_label = "Find Chains"
    bl_description = "Match the two bodies automatically, dropping any edits to the chains"

    def run(self, context: Context, target: Object) -> None:
        edit.find_chains(target)


class POSEWRIGHT_OT_chain_add(_NeedsClips):
    bl_idname = "posewright.chain_add"
    bl_label = "Add Chain"
    bl_description = "Add a run of source bones that drives a run of the character's"

    def run(self, context: Context, target: Object) -> None:
        edit.add_chain(target)


class POSEWRIGHT_OT_chain_remove(RemoveItem):
    bl_idname = "posewright.chain_remove"
    bl_label = "Remove Chain"
    bl_description = "Remove the selected chain; its bones then follow their parents"
    kind = "chain"


class POSEWRIGHT_OT_offset_add(StackOperator):
    bl_idname = "posewright.offset_add"
    bl_label = "Add Offset"
    bl_description = "Add a fixed rotation to a bone of the character, at first the active one"

    def run(self, context: Context, target: Object) -> None:
        edit.add_offset(target)


class POSEWRIGHT_OT_offset_remove(RemoveItem):
    bl_idname = "posewright.offset_remove"
    bl_label = "Remove Offset"
    bl_description = "Remove the selected offset"
    kind = "offset"


class _AddBones(StackOperator):
    kind = ""

    def run(self, context: Context, target: Object) -> None:
        selected = context.selected_pose_bones_from_active_object or ()
        edit.add_bones(target, self.kind, [bone.name for bone in selected])


class POSEWRIGHT_OT_spine_add(_AddBones):
    bl_idname = "posewright.spine_add"
    bl_label = "Add Spine Bones"
    bl_description = "Add the bones that are selected in Pose Mode, or a row to pick one in"
    kind = "spine"


class POSEWRIGHT_OT_spine_remove(RemoveItem):
    bl_idname = "posewright.spine_remove"
    bl_label = "Remove Spine Bone"
    bl_description = "Remove the selected row; with none, the spine is found"
    kind = "spine"


class POSEWRIGHT_OT_foot_bone_add(_AddBones):
    bl_idname = "posewright.foot_bone_add"
    bl_label = "Add Foot Bones"
    bl_description = "Add the bones that are selected in Pose Mode, or a row to pick one in"
    kind = "foot_bone"


class POSEWRIGHT_OT_foot_bone_remove(RemoveItem):
    bl_idname = "posewright.foot_bone_remove"
    bl_label = "Remove Foot Bone"
    bl_description = "Remove the selected row; with none, the legs are found"
    kind = "foot_bone"


class POSEWRIGHT_OT_contact_add(NeedsResult):
    bl_idname = "posewright.contact_add"
    bl_label = "Add Contact"
    bl_description = "Plant a foot from the current frame on"

    leg: props.StringProperty(name="Leg", description="Such as leg.L", default="leg.L")
    length: props.IntProperty(
        name="Frames", description="How long the foot stays planted", default=10, min=1, max=100_000
    )

    def run(self, context: Context, target: Object) -> None:
        edit.add_contact(target, self.leg, context.scene.frame_current, self.length)


class POSEWRIGHT_OT_contact_remove(RemoveItem):
    bl_idname = "posewright.contact_remove"
    bl_label = "Remove Contact"
    bl_description = "Let the foot move freely over the selected contact's frames"
    kind = "contact"


class POSEWRIGHT_OT_contacts_detect(NeedsResult):
    bl_idname = "posewright.contacts_detect"
    bl_label = "Detect Contacts"
    bl_description = "Find the contacts from the motion again, dropping any corrections"

    def run(self, context: Context, target: Object) -> None:
        edit.detect_contacts(target)


class POSEWRIGHT_OT_pin_add(StackOperator):
    bl_idname = "posewright.pin_add"
    bl_label = "Add Pin"
    bl_description = "Hold a hand to an object from the current frame on, at first a selected one"

    length: props.IntProperty(
        name="Frames", description="How long the hand is held", default=24, min=0, max=100_000
    )

    def run(self, context: Context, target: Object) -> None:
        selected = list(context.selected_objects or ())
        edit.add_pin(target, selected, context.scene.frame_current, self.length)


class POSEWRIGHT_OT_pin_remove(RemoveItem):
    bl_idname = "posewright.pin_remove"
    bl_label = "Remove Pin"
    bl_description = "Let the hand move freely over the selected pin's frames"
    kind = "pin"


class POSEWRIGHT_OT_bone_pin_add(StackOperator):
    bl_idname = "posewright.bone_pin_add"
    bl_label = "Pin Bone"
    bl_description = "Make a prop or helper bone follow another bone, at first the active one"

    def run(self, context: Context, target: Object) -> None:
        edit.add_bone_pin(target)


class POSEWRIGHT_OT_bone_pin_remove(RemoveItem):
    bl_idname = "posewright.bone_pin_remove"
    bl_label = "Unpin Bone"
    bl_description = "Remove the selected row; its bone then follows its parent"
    kind = "bone_pin"


class _MapFile(JsonFile, StackOperator):
    default_name = "bone_map.json"


class POSEWRIGHT_OT_map_load(_MapFile):
    bl_idname = "posewright.map_load"
    bl_label = "Load Map"
    bl_description = "Replace the chains, offsets and pinned bones with those in a JSON bone map"

    def run(self, context: Context, target: Object) -> None:
        api.load_map(target, bpy.path.abspath(self.filepath))


class POSEWRIGHT_OT_map_save(_MapFile):
    bl_idname = "posewright.map_save"
    bl_label = "Save Map"
    bl_description = "Write the chains, offsets and pinned bones to a JSON bone map"
    bl_options = {"REGISTER"}

    check_existing: props.BoolProperty(default=True, options={"HIDDEN"})

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if stack.chains else "There are no chains yet"

    def run(self, context: Context, target: Object) -> None:
        path = bpy.path.ensure_ext(bpy.path.abspath(self.filepath), ".json")
        api.save_map(target, path)
        self.report({"INFO"}, f"Saved '{path}'")


CLASSES = (
    POSEWRIGHT_OT_chains_find,
    POSEWRIGHT_OT_chain_add,
    POSEWRIGHT_OT_chain_remove,
    POSEWRIGHT_OT_offset_add,
    POSEWRIGHT_OT_offset_remove,
    POSEWRIGHT_OT_spine_add,
    POSEWRIGHT_OT_spine_remove,
    POSEWRIGHT_OT_foot_bone_add,
    POSEWRIGHT_OT_foot_bone_remove,
    POSEWRIGHT_OT_contact_add,
    POSEWRIGHT_OT_contact_remove,
    POSEWRIGHT_OT_contacts_detect,
    POSEWRIGHT_OT_map_load,
    POSEWRIGHT_OT_map_save,
)
