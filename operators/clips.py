"""Load a clip, and choose how its source is shown and timed."""

from pathlib import Path
from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Event, Object

from .. import api
from ..bridge.io.file_import import READABLE
from ..bridge.scene import stand
from ..properties.stack import stack_of
from ..services import clips
from ..services.selection import stack_character
from ..services.stack.arguments import MAX_FPS
from ..services.stack.source_clip import recorded_fps
from .base import NeedsSource, StackOperator


class POSEWRIGHT_OT_load_clip(StackOperator):
    bl_idname = "posewright.load_clip"
    bl_label = "Load Clip"
    bl_description = (
        "Choose a BVH, FBX, glTF, VRMA, USD, SMPL (.npz, .npy) or .blend file, and put its motion "
        "on this character, starting where the character stands"
    )

    filepath: props.StringProperty(name="File", subtype="FILE_PATH", options={"HIDDEN"})
    filter_glob: props.StringProperty(
        default=";".join(f"*{suffix}" for suffix in READABLE), options={"HIDDEN"}
    )
    show: props.BoolProperty(
        name="Show Source",
        description="Play the clip's own armature beside the character, at the same size",
        default=True,
    )

    def invoke(self, context: Context, event: Event) -> set[Any]:
        if self.properties.is_property_set("filepath"):
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Context, target: Object) -> None:
        path = Path(bpy.path.abspath(self.filepath))
        report, stack = api.load_clip(target, path, show=self.show), stack_of(target)
        said = f"Loaded '{path.name}' on frames {report.frame_start} to {report.frame_end}"
        if stack.source and (count := len(clips.source_actions(stack.source))) > 1:
            said += f". It has {count} actions: pick another in the Retarget panel"
        self.report({"INFO"}, said)
        self.warn(report)


class POSEWRIGHT_OT_source_action_step(NeedsSource):
    bl_idname = "posewright.source_action_step"
    bl_label = "Switch Action"
    bl_options = {"UNDO", "INTERNAL"}

    step: props.IntProperty(name="Step", description="How many places on in the list", default=1)

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return f"Use the source's {'next' if properties.step > 0 else 'previous'} action"

    def run(self, context: Context, target: Object) -> None:
        clips.step_action(target, self.step)


class POSEWRIGHT_OT_source_show(NeedsSource):
    bl_idname = "posewright.source_show"
    bl_label = "Show Source"
    bl_description = "Show or hide the source in the viewport. The character moves either way"
    bl_options = {"UNDO", "INTERNAL"}

    def run(self, context: Context, target: Object) -> None:
        if source := stack_of(target).source:
            stand.set_shown(source, not source.visible_get())


class POSEWRIGHT_OT_source_rate(NeedsSource):
    bl_idname = "posewright.source_rate"
    bl_label = "Set Clip Rate"
    bl_description = (
        "Give the frame rate at which the source's motion was recorded, "
        "so that it plays at its true speed in this scene"
    )

    fps: props.FloatProperty(
        name="Frames a Second",
        description="The clip's own rate. For a BVH, it is 1 divided by the file's Frame Time",
        default=30.0,
        min=1.0,
        max=MAX_FPS,
        step=100,
    )

    def invoke(self, context: Context, event: Event) -> set[Any]:
        if (target := stack_character(context)) and (source := stack_of(target).source):
            self.fps = recorded_fps(source, stack_of(target).source_action)
        return set(context.window_manager.invoke_props_dialog(self))

    def run(self, context: Context, target: Object) -> None:
        clips.set_source_rate(target, self.fps)


class POSEWRIGHT_OT_reference_frame_pick(NeedsSource):
    bl_idname = "posewright.reference_frame_pick"
    bl_label = "Use Current Frame"
    bl_description = (
        "Use the pose that the source has now. Frames are counted in the clip's own rate"
    )
    bl_options = {"UNDO", "INTERNAL"}

    def run(self, context: Context, target: Object) -> None:
        clips.use_frame_as_reference(target, context.scene.frame_current)


CLASSES = (
    POSEWRIGHT_OT_load_clip,
    POSEWRIGHT_OT_source_action_step,
    POSEWRIGHT_OT_source_show,
    POSEWRIGHT_OT_source_rate,
    POSEWRIGHT_OT_reference_frame_pick,
)
