"""Add, order and remove marks."""

from typing import Any

from bpy import props
from bpy.types import Context, Object

from ..properties.stack_types import Stack
from ..services.marks.edit import add_marks, move_mark
from ..services.stack.edit import active_item
from .base import StackOperator
from .lists import RemoveItem


class POSEWRIGHT_OT_mark_add(StackOperator):
    bl_idname = "posewright.mark_add"
    bl_label = "Add Mark"
    bl_description = "Land on each selected empty, or with none on a new one at the 3D cursor"

    def run(self, context: Context, target: Object) -> None:
        add_marks(target, list(context.selected_objects or ()), context.scene.cursor.location[:])


class POSEWRIGHT_OT_mark_remove(RemoveItem):
    bl_idname = "posewright.mark_remove"
    bl_label = "Remove Mark"
    bl_description = "Stop landing on the selected mark. Its object stays in the scene"
    kind = "mark"


class POSEWRIGHT_OT_mark_move(StackOperator):
    bl_idname = "posewright.mark_move"
    bl_label = "Move Mark"

    step: props.IntProperty(name="Step", description="How many places on in the list", default=1)

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return f"Reach the selected mark {'later' if properties.step > 0 else 'earlier'}"

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if active_item(stack, "mark") else "Nothing in the list is selected"

    def run(self, context: Context, target: Object) -> None:
        move_mark(target, self.step)


CLASSES = (POSEWRIGHT_OT_mark_add, POSEWRIGHT_OT_mark_remove, POSEWRIGHT_OT_mark_move)
