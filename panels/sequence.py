"""The Sequence panel."""

from typing import Any

from bpy.types import Context, Menu, UILayout

from ..properties.follow import is_following
from ..properties.sequence_store import plays_sequence, read_layout
from ..properties.sequence_types import ClipItem
from ..properties.stack_types import Stack
from ..services.sequence.edit import playable
from ..services.stack.edit import active_item
from .base import (
    ItemList,
    SidebarPanel,
    StackPanel,
    error_box,
    marking_errors,
    paragraph,
    polled_stack,
    shown_stack,
    switch,
)

MENU_ROWS = 25  # in a column of the menu of actions


class POSEWRIGHT_UL_sequence_clips(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: ClipItem) -> None:
        spans = read_layout(polled_stack(context)).spans_of(item.uid)
        icon: Any = "ERROR" if any(span.poor for span in spans) else "ACTION"
        name = item.action.name if item.action else "No action"
        layout.label(
            text=name,
            icon="MOD_MIRROR" if item.mirror and icon == "ACTION" else icon,
            translate=False,
        )
        if item.repeats > 1:
            count = layout.row()
            count.alignment = "RIGHT"
            count.label(text=f"\N{MULTIPLICATION SIGN}{item.repeats}")


class POSEWRIGHT_MT_sequence_add(Menu):
    bl_label = "Add Clip"
    bl_description = "Add a clip after the selected one, from a file or from an armature's actions"
    bl_options = {"SEARCH_ON_KEY_PRESS"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("posewright.sequence_add_files", text="From Files...", icon="FILEBROWSER")
        layout.separator()
        action_columns(layout, polled_stack(context), "posewright.sequence_add")


def action_columns(layout: Any, stack: Stack, operator: str) -> None:
    """Fill a menu with each armature's actions, as buttons of an operator that takes both names."""
    columns = layout.row()
    column, rows = columns.column(), 0
    for armature, actions in playable(stack.id_data).items():
        if rows > MENU_ROWS - 3:
            column, rows = columns.column(), 0
        elif rows:
            column.separator()
        column.label(text=armature.name, icon="OUTLINER_OB_ARMATURE", translate=False)
        rows += 1
        for action in actions:
            if rows >= MENU_ROWS:
                column, rows = columns.column(), 0
            add = column.operator(operator, text=action.name, icon="ACTION", translate=False)
            add.armature, add.action, rows = armature.name_full, action.name_full, rows + 1


class POSEWRIGHT_PT_sequence(SidebarPanel):
    bl_label = "Sequence"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return shown_stack(context) is not None

    def draw(self, context: Context) -> None:
        stack = polled_stack(context)
        layout, sequence = marking_errors(context, self.layout, stack), stack.sequence
        if not len(sequence.clips):
            layout.menu("POSEWRIGHT_MT_sequence_add", icon="ADD")
            paragraph(context, layout, "Join clips from any armatures or files into one motion.")
            return
        if not plays_sequence(stack) or is_following(stack.id_data):
            layout.operator("posewright.sequence_use", icon="PLAY")
        elif stack.error:
            error_box(context, layout, f"Not updated. {stack.error}")
        row = layout.row()
        row.template_list(
            "POSEWRIGHT_UL_sequence_clips", "", sequence, "clips", sequence, "active_clip", rows=5
        )
        buttons = row.column(align=True)
        buttons.menu("POSEWRIGHT_MT_sequence_add", text="", icon="ADD")
        buttons.operator("posewright.sequence_remove", text="", icon="REMOVE")
        buttons.operator("posewright.sequence_duplicate", text="", icon="DUPLICATE")
        buttons.separator()
        buttons.operator("posewright.sequence_move", text="", icon="TRIA_UP").step = -1
        buttons.operator("posewright.sequence_move", text="", icon="TRIA_DOWN").step = 1
        layout.prop(sequence, "start")
        switch(layout, sequence, "show_clips")


class _ClipPanel(StackPanel):
    """Settings of the active clip. Subclasses define `draw_clip`."""

    bl_parent_id = "POSEWRIGHT_PT_sequence"
    bl_options = set()

    @classmethod
    def poll(cls, context: Context) -> bool:
        stack = shown_stack(context)
        return stack is not None and active_item(stack.sequence, "clip") is not None

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        item = active_item(stack.sequence, "clip")
        assert item is not None  # poll has found it
        self.draw_clip(layout, stack, item)

    def draw_clip(self, layout: UILayout, stack: Stack, item: ClipItem) -> None:
        raise NotImplementedError


def _overrule(layout: UILayout, stack: Stack, item: ClipItem, name: str) -> None:
    """Draw a checkbox beside the value that it sets, or while it is off, the value in use."""
    split = layout.split(factor=0.45, align=True)
    split.use_property_split = False
    split.prop(item, f"use_{name}", text=item.bl_rna.properties[name].name)
    if getattr(item, f"use_{name}"):
        split.prop(item, name, text="")
    elif (found := read_layout(stack).found(item.uid).get(name)) is not None:
        shown = split.row()
        shown.active, shown.alignment = False, "CENTER"
        shown.label(text=f"{found:.2f} s" if name == "blend" else str(found))


class POSEWRIGHT_PT_sequence_clip(_ClipPanel):
    bl_label = "Clip"

    def draw_clip(self, layout: UILayout, stack: Stack, item: ClipItem) -> None:
        column = layout.column()
        column.use_property_split = False
        column.prop(
            item, "armature", text="", placeholder="The character" if item.own else "Deleted"
        )
        column.prop(item, "action", text="")
        for name in ("start", "end"):
            _overrule(column, stack, item, name)
        layout.prop(item, "repeats")
        layout.prop(item, "speed")
        switch(layout, item, "mirror")


class POSEWRIGHT_PT_sequence_joins(_ClipPanel):
    bl_label = "Joins"

    def draw_clip(self, layout: UILayout, stack: Stack, item: ClipItem) -> None:
        index, column = stack.sequence.active_clip, layout.column()
        names = ["enter", "blend"] * (index > 0) + ["leave"] * (
            index < len(stack.sequence.clips) - 1
        )
        for name in names:
            _overrule(column, stack, item, name)
        if index > 0:
            layout.operator("posewright.sequence_jump", icon="TIME")

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and len(polled_stack(context).sequence.clips) > 1


CLASSES = (
    POSEWRIGHT_UL_sequence_clips,
    POSEWRIGHT_MT_sequence_add,
    POSEWRIGHT_PT_sequence,
    POSEWRIGHT_PT_sequence_clip,
    POSEWRIGHT_PT_sequence_joins,
)
