"""Sub-panels for foot IK and contacts."""

from typing import Any

from bpy.types import Context, Menu, UILayout

from ..properties.stack_json import read_trace
from ..properties.stack_types import ContactItem, Stack
from ..services.stack.edit import source_frame
from .base import ItemList, StackPanel, StepPanel, item_list, paragraph, polled_stack, switch


class POSEWRIGHT_UL_contacts(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: ContactItem) -> None:
        frame = source_frame(polled_stack(context), context.scene.frame_current)
        icon: Any = "RADIOBUT_ON" if item.start <= frame <= item.end else "RADIOBUT_OFF"
        split = layout.split(factor=0.34, align=True)
        split.label(text=short_name(item.leg), icon=icon)
        row = split.row(align=True)
        row.prop(item, "start", text="")
        row.prop(item, "end", text="")


def short_name(leg: str) -> str:
    """Shorten leg.L to L, and leg2.L to L2."""
    rank, _, side = leg.removeprefix("leg").partition(".")
    return side + rank


class POSEWRIGHT_MT_contact_add(Menu):
    bl_label = "Add Contact"

    def draw(self, context: Any) -> None:
        trace = read_trace(polled_stack(context))
        for leg in trace.legs if trace else ():
            self.layout.operator("posewright.contact_add", text=leg).leg = leg


class POSEWRIGHT_PT_feet(StepPanel):
    bl_label = "Foot IK"
    bl_options = {"DEFAULT_CLOSED"}  # every retarget adds it, and it would push Result down
    step = "feet"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.prop(stack.feet, "foot_lock")


class POSEWRIGHT_PT_foot_limits(StackPanel):
    bl_label = "Foot Limits"
    bl_parent_id = "POSEWRIGHT_PT_feet"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.label(text="Distances are in leg lengths.")
        for name in ("release", "soft_reach", "pelvis_drop"):
            layout.prop(stack.feet, name)
        column = layout.column()
        column.active = "slope" in stack.steps
        for name in ("ankle_limit", "foothold"):
            column.prop(stack.feet, name)


class POSEWRIGHT_PT_contacts(StackPanel):
    bl_label = "Contacts"
    bl_parent_id = "POSEWRIGHT_PT_feet"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        column = layout.column()
        column.active = not stack.contacts_edited
        column.label(text="A low, slow foot counts as planted.")
        column.prop(stack.feet, "contact_speed")
        column.prop(stack.feet, "contact_height")
        buttons = item_list(layout, stack, "contact", rows=4)
        buttons.menu("POSEWRIGHT_MT_contact_add", text="", icon="ADD")
        buttons.operator("posewright.contact_remove", text="", icon="REMOVE")
        buttons.separator()
        buttons.operator("posewright.contacts_detect", text="", icon="FILE_REFRESH")
        if stack.contacts_edited:
            text = "Your edits are kept until you detect the contacts again."
            paragraph(context, layout, text, "INFO")
        switch(layout, stack, "show_contacts")
