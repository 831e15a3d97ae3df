"""Render a pose's preview again, or take it from a picture file."""

from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Event, Object

from ... import api
from ...bridge.system.progress import progress_bar
from ...services.poses import storage
from .base import SeveralPosesOperator

VIEWS = (
    ("AUTO", "Automatic", "The scene's camera if the posed part fills its picture, or else close"),
    ("PART", "Posed Part", "Close on the part of the character that the pose moves"),
    ("CAMERA", "Scene Camera", "The middle of the picture of the scene's camera"),
    ("VIEWPORT", "Viewport", "The middle of the 3D viewport, as it is turned now"),
)


def view_property() -> Any:
    return props.EnumProperty(name="Preview", description="Where it is seen from", items=VIEWS)


class POSEWRIGHT_OT_pose_preview(SeveralPosesOperator):
    bl_idname = "posewright.pose_preview"
    bl_label = "Refresh Preview"
    bl_description = "Render the pose on this rig, with the scene's Workbench settings"

    own_frame: props.BoolProperty(
        name="On Its Frame",
        description="On the frame that it was made on, not the current one",
        default=True,
    )
    view: view_property()

    @classmethod
    def poll(cls, context: Context) -> bool:
        return cls.allowed(context)

    def run(self, context: Context, rig: Object) -> None:
        poses = self.assets(context)
        if len(poses) > 1:
            storage.check_changeable(poses)
        own_frame = self.own_frame and self.view != "VIEWPORT"  # which shows the current one
        errors = []
        with progress_bar() as progress:
            for number, pose in enumerate(poses):
                try:
                    api.refresh_preview(rig, pose, own_frame=own_frame, view=self.view)
                except api.PosewrightError as error:  # a pose of another rig need not stop the rest
                    errors.append(error)
                progress(number / len(poses))
        if len(errors) == len(poses):
            raise errors[0]
        if errors:
            done = len(poses) - len(errors)
            self.report({"WARNING"}, f"Refreshed {done} of {len(poses)} previews. {errors[0]}")


class POSEWRIGHT_OT_pose_picture(SeveralPosesOperator):
    bl_idname = "posewright.pose_picture"
    bl_label = "Load Preview"
    bl_description = "Use the middle of a picture file as the pose's preview"

    filepath: props.StringProperty(name="Picture", subtype="FILE_PATH", options={"HIDDEN"})
    filter_image: props.BoolProperty(default=True, options={"HIDDEN"})
    filter_folder: props.BoolProperty(default=True, options={"HIDDEN"})

    def ask(self, context: Context, event: Event, poses: list[api.PoseAsset]) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Context, rig: Object) -> None:
        poses = self.assets(context)
        storage.check_changeable(poses)
        for pose in poses:
            api.load_preview(pose, bpy.path.abspath(self.filepath))


CLASSES = (POSEWRIGHT_OT_pose_preview, POSEWRIGHT_OT_pose_picture)
