"""Buttons of the Time step."""

from bpy import props
from bpy.types import Context, Object

from ..core.limits import MOST_MADE_FRAMES
from ..properties.stack_types import Stack
from ..services.stack import time_curve
from .base import StackOperator


class NeedsTime(StackOperator):
    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        if stack.result is None or "time" not in stack.steps:
            return "Add the Time step first"
        return None if stack.time.time else "Switch the Time step on first"


class POSEWRIGHT_OT_time_curve_start(NeedsTime):
    bl_idname = "posewright.time_curve_start"
    bl_label = "Start Curve"
    bl_description = "Key which frame of the source shows at each end, to shape in the Graph Editor"

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        started = "The time curve has keys already" if time_curve.curve_of(stack) else None
        return super().unavailable_reason(stack) or started

    def run(self, context: Context, target: Object) -> None:
        self.warn(time_curve.start_curve(target))


class POSEWRIGHT_OT_time_hold_add(NeedsTime):
    bl_idname = "posewright.time_hold_add"
    bl_label = "Add Hold"
    bl_description = "Hold the pose on the current frame, and play the rest of the motion later"

    frames: props.IntProperty(
        name="Frames",
        description="How long the pose is held",
        default=12,
        min=1,
        max=MOST_MADE_FRAMES,
        soft_max=250,
    )

    def run(self, context: Context, target: Object) -> None:
        self.warn(time_curve.add_hold(target, context.scene.frame_current, self.frames))


class POSEWRIGHT_OT_time_curve_remove(NeedsTime):
    bl_idname = "posewright.time_curve_remove"
    bl_label = "Remove Curve"
    bl_description = "Delete the keys of the time curve, and go back to Rate and Reverse"

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if time_curve.curve_of(stack) else "There is no time curve"

    def run(self, context: Context, target: Object) -> None:
        self.warn(time_curve.remove_curve(target))


CLASSES = (
    POSEWRIGHT_OT_time_curve_start,
    POSEWRIGHT_OT_time_hold_add,
    POSEWRIGHT_OT_time_curve_remove,
)
