"""Update, rename and assign poses, and open their files."""

from typing import Any

from bpy import props
from bpy.types import Context, Event, Object

from ... import api
from ...bridge.poses import browser
from ...services.poses import manage, storage
from ...services.selection import character
from . import poses_tab
from .base import PoseOperator, RigOperator, StoredPoseOperator

UPDATES = (
    ("ADJUST", "Adjust", "Take the current values of the bones that the pose has"),
    ("REPLACE", "Replace", "Make it a pose of the selected bones"),
    ("ADD", "Add Selected Bones", "Add the selected bones, or adjust them if it has them"),
    ("REMOVE", "Remove Selected Bones", "Take the selected bones out of the pose"),
)


class POSEWRIGHT_OT_pose_update(PoseOperator):
    bl_idname = "posewright.pose_update"
    bl_label = "Update Pose"
    bl_description = "Change the pose in place, keeping its name, catalog and preview"
    bl_options = {"UNDO"}

    mode: props.EnumProperty(name="Mode", items=UPDATES)

    def run(self, context: Context, rig: Object) -> None:
        api.update_pose(rig, self.asset(context), self.mode)
        self.report({"INFO"}, f"Updated '{self.pose}'")


class POSEWRIGHT_OT_pose_rename(StoredPoseOperator):
    bl_idname = "posewright.pose_rename"
    bl_label = "Rename Pose"
    bl_description = "Give the pose another name, in this file or in its library"
    bl_property = "name"

    name: props.StringProperty(name="Name")

    def ask(self, context: Context, event: Event, poses: list[api.PoseAsset]) -> set[Any]:
        self.name = self.pose
        return set(context.window_manager.invoke_props_dialog(self, confirm_text="Rename"))

    def run(self, context: Context, rig: Object) -> None:
        poses_tab.reveal(api.rename_pose(self.asset(context), self.name))


class POSEWRIGHT_OT_pose_open_file(StoredPoseOperator):
    bl_idname = "posewright.pose_open_file"
    bl_label = "Open Blend File"
    bl_description = "Open the file that holds the pose in another Blender"
    bl_options = set()

    def run(self, context: Context, rig: Object) -> None:
        pose = self.assets(context)[0]
        if pose.file is None or storage.local_action(pose):
            raise api.PosewrightError(f"'{pose.name}' is in the open file. Edit it here.")
        browser.open_in_another_blender(pose.file)


class POSEWRIGHT_OT_pose_assign(PoseOperator):
    bl_idname = "posewright.pose_assign"
    bl_label = "Assign Action"
    bl_description = "Make the pose the rig's action, to edit its keys"

    def run(self, context: Context, rig: Object) -> None:
        api.assign_pose(rig, self.asset(context))


class POSEWRIGHT_OT_pose_go_back(RigOperator):
    bl_idname = "posewright.pose_go_back"
    bl_label = "Back to Previous Action"
    bl_description = "Assign the action that the rig had before this pose"

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("No pose has been assigned")
        return (rig := character(context)) is not None and manage.can_go_back(rig)

    def run(self, context: Context, rig: Object) -> None:
        manage.go_back(rig)


CLASSES = (
    POSEWRIGHT_OT_pose_update,
    POSEWRIGHT_OT_pose_rename,
    POSEWRIGHT_OT_pose_open_file,
    POSEWRIGHT_OT_pose_assign,
    POSEWRIGHT_OT_pose_go_back,
)
