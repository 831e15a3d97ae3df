"""Add and remove steps, and update, apply and remove the stack."""

from typing import Any

from bpy import props
from bpy.types import Context, Object

from .. import api
from ..core.errors import PosewrightError
from ..core.stack.recipe import OWN_TIMING
from ..core.stack.table import STEPS
from ..properties.follow import is_following
from ..properties.matching_store import plays_matching
from ..properties.stack_json import read_report, write_report
from ..properties.stack_types import Stack
from ..services.stack import edit
from ..services.stack.bake import editable_stack
from ..services.stack.lifecycle import remove_stack
from .base import NeedsResult, StackOperator

STEP_ITEMS: Any = [
    (name.upper(), step.label, step.description, step.icon, step.number)
    for name, step in STEPS.items()
]


class POSEWRIGHT_OT_step_add(StackOperator):
    bl_idname = "posewright.step_add"
    bl_label = "Add Step"
    bl_description = "Warp the character's action, or its retarget, without changing the original"

    step: props.EnumProperty(name="Step", items=STEP_ITEMS)

    def run(self, context: Context, target: Object) -> None:
        step = self.step.lower()
        if step in OWN_TIMING and plays_matching(editable_stack(target)):
            raise PosewrightError(
                f"Motion matching takes its way and timing from the path, so {STEPS[step].label} "
                "has no part in it. Use the Move panel, or apply the result first."
            )
        edit.add_step(target, step)


class POSEWRIGHT_OT_step_remove(StackOperator):
    bl_idname = "posewright.step_remove"
    bl_label = "Remove Step"
    bl_description = "Take this step off the stack, with its settings and their keys"

    step: props.EnumProperty(name="Step", items=STEP_ITEMS)

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if stack.steps else "The stack has no steps"

    def run(self, context: Context, target: Object) -> None:
        edit.remove_step(target, self.step.lower())


class POSEWRIGHT_OT_pin_own_action(StackOperator):
    bl_idname = "posewright.pin_own_action"
    bl_label = "Pin Own Action"
    bl_description = "Hold these pins on the character's own action, without changing the original"

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        if stack.retargets or is_following(stack.id_data):
            return "The pins hold on the retarget already"
        hands = any(pin.object for pin in stack.pins)
        bones = any(pin.bone and pin.leader for pin in stack.bone_pins)
        return None if hands or bones else "Add a pin, and pick what it holds"

    def run(self, context: Context, target: Object) -> None:
        self.warn(edit.pin_own_action(target))


class POSEWRIGHT_OT_stack_update(NeedsResult):
    bl_idname = "posewright.stack_update"
    bl_label = "Update"
    bl_description = "Run the stack again, after editing the source's motion or the rig"

    def run(self, context: Context, target: Object) -> None:
        self.warn(api.update_stack(target))


class POSEWRIGHT_OT_stack_frame_range(NeedsResult):
    bl_idname = "posewright.stack_frame_range"
    bl_label = "Set Scene Range"
    bl_description = "Make the scene start and end with the result"

    def run(self, context: Context, target: Object) -> None:
        if report := read_report(editable_stack(target)):
            scene = context.scene
            scene.frame_start, scene.frame_end = report["frame_start"], report["frame_end"]


class POSEWRIGHT_OT_stack_apply(NeedsResult):
    bl_idname = "posewright.stack_apply"
    bl_label = "Apply"
    bl_description = "Keep the result as an ordinary action, which settings no longer change"

    merge_layers: props.BoolProperty(
        name="Merge Layers",
        description="Key the layers into the action, in place of keeping them as NLA strips",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        merged = ", with its layers keyed into it" if properties.merge_layers else ""
        return cls.bl_description + merged

    def run(self, context: Context, target: Object) -> None:
        action = api.apply_stack(target, merge_layers=self.merge_layers)
        self.report({"INFO"}, f"Kept action '{action.name}'")


class POSEWRIGHT_OT_stack_remove(NeedsResult):
    bl_idname = "posewright.stack_remove"
    bl_label = "Remove"
    bl_description = "Delete the result, and put back the action and pose that were there before"

    def run(self, context: Context, target: Object) -> None:
        for notice in remove_stack(target):
            self.report({"INFO"}, notice)


class POSEWRIGHT_OT_notice_dismiss(StackOperator):
    bl_idname = "posewright.notice_dismiss"
    bl_label = "OK"
    bl_description = "Hide this message. What it names stays in the file"
    bl_options = {"INTERNAL", "UNDO"}

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if stack.notice else "There is no message to hide"

    def run(self, context: Context, target: Object) -> None:
        stack = editable_stack(target)
        if report := read_report(stack):
            report["warnings"] = [each for each in report["warnings"] if each != stack.notice]
            write_report(stack, report)
        stack.notice = ""


CLASSES = (
    POSEWRIGHT_OT_step_add,
    POSEWRIGHT_OT_step_remove,
    POSEWRIGHT_OT_pin_own_action,
    POSEWRIGHT_OT_stack_update,
    POSEWRIGHT_OT_stack_frame_range,
    POSEWRIGHT_OT_stack_apply,
    POSEWRIGHT_OT_stack_remove,
    POSEWRIGHT_OT_notice_dismiss,
)
