"""Sub-panels for Body Contact, and the overlay of the character's shape."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, UILayout

from ..core.errors import listing
from ..core.math import affine
from ..properties.body import PARTS
from ..properties.follow import is_following
from ..properties.stack_types import ShapePartItem, Stack, TouchItem
from ..services.stack.edit import active_item, source_frame
from ..services.stack.shapes import ShownShape, shown_shape
from .base import (
    ItemList,
    StackPanel,
    StepPanel,
    item_list,
    paragraph,
    polled_stack,
    shown_stack,
    switch,
)
from .overlays import SIDE_COLOURS, draw_lines

_MIDDLE = (0.45, 0.95, 0.4)
_PART_LABELS = {name: label.removeprefix("Other ") for name, label, _ in PARTS}
_PART_LABELS |= {name: f"{name[:-2].title()} {name[-1]}" for name in _PART_LABELS if "." in name}
_handles: list[Any] = []


class POSEWRIGHT_UL_touches(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: TouchItem) -> None:
        frame = source_frame(polled_stack(context), context.scene.frame_current)
        icon: Any = "RADIOBUT_ON" if item.start <= frame <= item.end else "RADIOBUT_OFF"
        split = layout.split(factor=0.74, align=True)
        split.label(text=f"{item.side} on {_PART_LABELS[item.part]}", icon=icon)
        split.label(text=str(item.start))


class POSEWRIGHT_UL_shape_parts(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: ShapePartItem) -> None:
        row = layout.row(align=True)
        row.use_property_split = False
        row.prop(item, "include", text="")
        row.prop(item, "name", text="", emboss=False)


class POSEWRIGHT_PT_body(StepPanel):
    bl_label = "Body Contact"
    bl_options = {"DEFAULT_CLOSED"}  # every retarget adds it, and it would push Result down
    step = "body"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.prop(stack.body, "body_influence")
        layout.use_property_decorate = False
        whole_clip = not is_following(stack.id_data)
        if whole_clip:
            layout.prop(stack.body, "body_smoothing")
        column = layout.column(heading="Mend", align=True)
        for name in ("body_on_floor", "body_apart", "body_touches")[: 2 + whole_clip]:
            column.prop(stack.body, name)


class POSEWRIGHT_PT_body_shape(StackPanel):
    bl_label = "Shape"
    bl_parent_id = "POSEWRIGHT_PT_body"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        switch(layout, stack, "show_shape")
        layout.prop(stack.body, "body_margin")
        if (shown := shown_shape(stack.id_data, stack)) and shown.is_standard:
            paragraph(context, layout, "With no mesh, it has a standard body.", "INFO")
        elif shown and shown.left_out:
            paragraph(context, layout, f"Left out: {listing(shown.left_out)}.", "INFO")
        buttons = item_list(layout, stack, "shape_part", rows=2)
        buttons.operator("posewright.shape_part_add", text="", icon="ADD")
        buttons.operator("posewright.shape_part_remove", text="", icon="REMOVE")
        if stack.shape_parts:
            paragraph(context, layout, "A ticked row counts as body. The others do not.")


class POSEWRIGHT_PT_touches(StackPanel):
    bl_label = "Touches"
    bl_parent_id = "POSEWRIGHT_PT_body"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return (stack := shown_stack(context)) is not None and not is_following(stack.id_data)

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.active = stack.body.body_touches
        buttons = item_list(layout, stack, "touch", rows=3)
        buttons.operator("posewright.touch_add", text="", icon="ADD")
        buttons.operator("posewright.touch_remove", text="", icon="REMOVE")
        buttons.separator()
        buttons.operator("posewright.touches_detect", text="", icon="FILE_REFRESH")
        if touch := active_item(stack, "touch"):
            layout.prop(touch, "side")
            layout.prop(touch, "part", text="On")
            column = layout.column(align=True)
            column.prop(touch, "start")
            column.prop(touch, "end")
        if stack.touches_edited:
            text = "Your edits are kept until you detect the touches again."
            paragraph(context, layout, text, "INFO")


def _lines(rig: Any, shown: ShownShape) -> Iterator[tuple[Any, tuple[float, ...], float]]:
    for name, part, lines in shown.lines:
        if bone := rig.pose.bones.get(name):
            colour = SIDE_COLOURS.get(part[-1], _MIDDLE)
            yield affine.transform(np.array(bone.matrix), lines), (*colour, 0.45), 1.0


def _draw_shape() -> None:
    context: Any = bpy.context
    stack = shown_stack(context)
    if stack is None or not (stack.show_shape and "body" in stack.steps):
        return
    rig = stack.id_data
    if context.space_data.overlay.show_overlays and (shown := shown_shape(rig, stack)):
        draw_lines(_lines(rig, shown), np.array(rig.matrix_world))


def attach() -> None:
    if not bpy.app.background:
        space: Any = bpy.types.SpaceView3D
        _handles.append(space.draw_handler_add(_draw_shape, (), "WINDOW", "POST_VIEW"))


def detach() -> None:
    while _handles:
        bpy.types.SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")


LISTS = POSEWRIGHT_UL_touches, POSEWRIGHT_UL_shape_parts
PANELS = POSEWRIGHT_PT_body, POSEWRIGHT_PT_body_shape, POSEWRIGHT_PT_touches
