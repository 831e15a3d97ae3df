"""The Hands sub-panel, and the Pins panel for pins of hands and bones."""

from typing import Any

from bpy.types import Context, UILayout

from ..core.steps.pins import HIPS
from ..operators import lists
from ..properties.follow import is_following
from ..properties.stack_types import BonePinItem, PinItem, Stack
from ..services.stack.edit import active_item
from .base import ItemList, StackPanel, item_list, switch


class POSEWRIGHT_UL_pins(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: PinItem) -> None:
        held = item.start <= context.scene.frame_current <= item.end
        icon: Any = "ERROR" if item.object is None else "PINNED" if held else "UNPINNED"
        name = item.object.name if item.object else "pick an object"
        side = {"L": "Left", "R": "Right", HIPS: "Hips"}[item.side]
        layout.label(text=f"{side}: {name}", icon=icon, translate=False)


class POSEWRIGHT_UL_bone_pins(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: BonePinItem) -> None:
        icon: Any = "BONE_DATA" if item.bone and item.leader else "ERROR"
        layout.label(text=item.bone or "No bone", icon=icon, translate=False)


class POSEWRIGHT_PT_hands(StackPanel):
    bl_label = "Hands"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        hands = stack.hands
        layout.label(text="Match the source's hand contacts")
        layout.prop(hands, "hands_together")
        row = layout.row()
        row.active = hands.hands_together > 0
        row.prop(hands, "hand_range")
        layout.prop(hands, "hands_on_floor")
        row = layout.row()
        row.active = hands.hands_together > 0 or hands.hands_on_floor > 0
        row.prop(hands, "hand_turn")
        layout.separator()
        layout.prop(hands, "arm_spacing")


class POSEWRIGHT_PT_pins(StackPanel):
    bl_label = "Pins"
    bl_parent_id = ""  # they hold on any source, so they are under neither Retarget nor Warp

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        held = stack.retargets or is_following(stack.id_data) or (stack.result and stack.own_pins)
        if (stack.pins or stack.bone_pins) and not held:
            layout.operator("posewright.pin_own_action", icon="PINNED")
        if pin := _pin_list(layout, stack, "pin", "Hands and Hips"):
            layout.row().prop(pin, "side", expand=True)
            layout.prop(pin, "object")
            column = layout.column(align=True)
            for name in ("start", "end", "ease"):
                column.prop(pin, name)
            if pin.side != HIPS:
                layout.prop(pin, "reach")
            layout.prop(pin, "rotation")
        layout.separator()
        if pin := _pin_list(layout, stack, "bone_pin", "Bones to Bones"):
            for name in ("bone", "leader"):
                layout.prop_search(pin, name, stack.id_data.data, "bones")
        switch(layout, stack.hands, "pin_helpers")


def _pin_list(layout: UILayout, stack: Stack, kind: str, title: str) -> Any:
    """Draw a list of pins with its buttons, and return the selected row."""
    layout.label(text=title)
    buttons = item_list(layout, stack, kind, rows=2)
    buttons.operator(f"posewright.{kind}_add", text="", icon="ADD")
    buttons.operator(f"posewright.{kind}_remove", text="", icon="REMOVE")
    return active_item(stack, kind)


CLASSES = (
    lists.POSEWRIGHT_OT_pin_add,
    lists.POSEWRIGHT_OT_pin_remove,
    lists.POSEWRIGHT_OT_bone_pin_add,
    lists.POSEWRIGHT_OT_bone_pin_remove,
    POSEWRIGHT_UL_pins,
    POSEWRIGHT_UL_bone_pins,
    POSEWRIGHT_PT_hands,
)
