"""Add and remove marks."""

from bpy.types import Context, Object

from ..services.marks.edit import add_marks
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


CLASSES = (POSEWRIGHT_OT_mark_add, POSEWRIGHT_OT_mark_remove)
