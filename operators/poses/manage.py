"""Update, rename, delete and assign poses, and refresh their previews."""

from typing import Any

from bpy import props
from bpy.types import Context, Event, Object

from ... import api
from ...services.poses import manage
from ...services.selection import character
from . import poses_tab
from .base import PoseOperator, RigOperator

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


class _NoRig(PoseOperator):
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return True

    def invoke(self, context: Context, event: Event) -> set[Any]:
        try:
            self.asset(context)
        except api.PosewrightError as error:
            return self.refuse(error)
        return self.ask(context.window_manager, event)

    def ask(self, manager: Any, event: Event) -> set[Any]:
        raise NotImplementedError


class POSEWRIGHT_OT_pose_rename(_NoRig):
    bl_idname = "posewright.pose_rename"
    bl_label = "Rename Pose"
    bl_description = "Give the pose another name, in this file or in its library"
    bl_property = "name"

    name: props.StringProperty(name="Name")

    def ask(self, manager: Any, event: Event) -> set[Any]:
        self.name = self.pose
        return set(manager.invoke_props_dialog(self, confirm_text="Rename"))

    def run(self, context: Context, rig: Object) -> None:
        poses_tab.reveal(api.rename_pose(self.asset(context), self.name))


class POSEWRIGHT_OT_pose_delete(_NoRig):
    bl_idname = "posewright.pose_delete"
    bl_label = "Delete Pose"
    bl_description = "Delete the pose. In a library, its file stays as a .blend1"

    def ask(self, manager: Any, event: Event) -> set[Any]:
        title = f"Delete pose '{self.pose}'?"
        return set(
            manager.invoke_confirm(self, event, title=title, confirm_text="Delete", translate=False)
        )

    def run(self, context: Context, rig: Object) -> None:
        api.delete_pose(self.asset(context))
        poses_tab.choose(None)


class POSEWRIGHT_OT_pose_preview(PoseOperator):
    bl_idname = "posewright.pose_preview"
    bl_label = "Refresh Preview"
    bl_description = "Render the pose on this rig, from the scene camera if there is one"
    bl_options = {"UNDO"}

    own_frame: props.BoolProperty(
        name="On Its Frame",
        description="On the frame that it was made on, not the current one",
        default=True,
    )

    def run(self, context: Context, rig: Object) -> None:
        api.refresh_preview(rig, self.asset(context), own_frame=self.own_frame)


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
    POSEWRIGHT_OT_pose_delete,
    POSEWRIGHT_OT_pose_preview,
    POSEWRIGHT_OT_pose_assign,
    POSEWRIGHT_OT_pose_go_back,
)
