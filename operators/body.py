"""Edit Body Contact's touches and shape."""

from typing import Any

from bpy import props
from bpy.types import Context, Event, Object

from ..core.errors import PosewrightError, suggestion
from ..properties.body import HANDS, PARTS
from ..properties.stack import stack_of
from ..properties.stack_types import Stack
from ..services.selection import stack_character
from ..services.stack import body_edit
from ..services.stack.shapes import shown_shape
from .base import NeedsResult, StackOperator
from .lists import RemoveItem


class _NeedsBodyContact(NeedsResult):
    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        missing = None if "body" in stack.steps else "Add the Body Contact step first"
        return super().unavailable_reason(stack) or missing


class POSEWRIGHT_OT_touch_add(_NeedsBodyContact):
    bl_idname = "posewright.touch_add"
    bl_label = "Add Touch"
    bl_description = "Put a hand on a part of the body from the current frame on"

    side: props.EnumProperty(name="Hand", description="The hand that touches", items=HANDS)
    part: props.EnumProperty(name="Touches", description="The part that it is on", items=PARTS)
    length: props.IntProperty(
        name="Frames", description="How long the hand stays there", default=24, min=0, max=100_000
    )

    def run(self, context: Context, target: Object) -> None:
        frame = context.scene.frame_current
        body_edit.add_touch(target, self.side, self.part, frame, self.length)


class POSEWRIGHT_OT_touch_remove(RemoveItem):
    bl_idname = "posewright.touch_remove"
    bl_label = "Remove Touch"
    bl_description = "Let the hand move freely over the selected touch's frames"
    kind = "touch"


class POSEWRIGHT_OT_touches_detect(_NeedsBodyContact):
    bl_idname = "posewright.touches_detect"
    bl_label = "Detect Touches"
    bl_description = "Find the touches from the motion again, dropping any corrections"

    def run(self, context: Context, target: Object) -> None:
        body_edit.detect_touches(target)


def _search_names(self: Any, context: Context, text: str) -> list[str]:
    return body_edit.shape_names(target) if (target := stack_character(context)) else []


class POSEWRIGHT_OT_shape_part_add(StackOperator):
    bl_idname = "posewright.shape_part_add"
    bl_label = "Include or Exclude"
    bl_description = "Count a mesh or a vertex group as part of the body, or leave it out"

    name: props.StringProperty(
        name="Name",
        description="A mesh of the character, or a vertex group",
        search=_search_names,
        search_options=set(),
    )
    include: props.BoolProperty(
        name="Include", description="Count it as part of the body. If off, leave it out"
    )

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if body_edit.shape_names(stack.id_data) else "The character has no mesh"

    def invoke(self, context: Context, event: Event) -> Any:
        """Start from a selected mesh of the character, with the opposite of what it is now."""
        if target := stack_character(context):
            names, stack = body_edit.shape_names(target), stack_of(target)
            selected = (each.name for each in context.selected_objects or () if each.name in names)
            self.name = next(selected, "")
            self.include = bool(
                (shown := shown_shape(target, stack)) and self.name in shown.left_out
            )
        return context.window_manager.invoke_props_dialog(self)

    def run(self, context: Context, target: Object) -> None:
        if self.name not in (names := body_edit.shape_names(target)):
            hint = suggestion(self.name, names) or " Pick one from the list."
            raise PosewrightError(
                f"'{target.name}' has no mesh or vertex group '{self.name}'.{hint}"
            )
        body_edit.add_shape_part(target, self.name, self.include)


class POSEWRIGHT_OT_shape_part_remove(RemoveItem):
    bl_idname = "posewright.shape_part_remove"
    bl_label = "Remove Row"
    bl_description = "Remove the selected row; whether that is part of the body is then found"
    kind = "shape_part"


CLASSES = (
    POSEWRIGHT_OT_touch_add,
    POSEWRIGHT_OT_touch_remove,
    POSEWRIGHT_OT_touches_detect,
    POSEWRIGHT_OT_shape_part_add,
    POSEWRIGHT_OT_shape_part_remove,
)
