"""The Marks panel, and the arrows that show which way each mark faces."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, UILayout

from ..core.math import vec
from ..properties.stack_json import StoredLanding, read_report, read_trace
from ..properties.stack_types import MarkItem, Stack
from ..services.stack.edit import active_item
from .base import ItemList, StackPanel, StepPanel, item_list, paragraph, shown_stack
from .overlays import SIDE_COLOURS, draw_lines

_ICONS = {"BODY": "EMPTY_ARROWS", "HIPS": "ARMATURE_DATA", "L": "VIEW_PAN", "R": "VIEW_PAN"}
_COLOUR = (1.0, 0.85, 0.2)
_AROUND = np.linspace(0, 2 * np.pi, 25)
# In leg lengths, with X to the mark's left and -Y ahead.
_RING = 0.15 * np.stack([np.cos(_AROUND), np.sin(_AROUND), 0 * _AROUND], axis=-1)
_ARROW = np.array([[0, -0.15, 0], [0, -0.7, 0], [0.1, -0.52, 0], [-0.1, -0.52, 0], [0, -0.7, 0]])
_handles: list[Any] = []


class POSEWRIGHT_UL_marks(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: MarkItem) -> None:
        icon: Any = _ICONS[item.part] if item.object else "ERROR"
        name = item.object.name if item.object else "Pick an object"
        layout.label(text=name, icon=icon, translate=False)


class POSEWRIGHT_PT_landing(StepPanel):
    bl_label = "Marks"
    step = "landing"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        draw_marks(context, layout, stack)


def draw_marks(context: Context, layout: UILayout, stack: Stack) -> None:
    """Draw the list of marks, and the settings of the selected one."""
    layout.use_property_decorate = False
    buttons = item_list(layout, stack, "mark", rows=4 if len(stack.marks) > 1 else 2)
    buttons.operator("posewright.mark_add", text="", icon="ADD")
    buttons.operator("posewright.mark_remove", text="", icon="REMOVE")
    if len(stack.marks) > 1:
        buttons.separator()
        buttons.operator("posewright.mark_move", text="", icon="TRIA_UP").step = -1
        buttons.operator("posewright.mark_move", text="", icon="TRIA_DOWN").step = 1
    if (mark := active_item(stack, "mark")) is None:
        paragraph(context, layout, "Add a mark at the 3D cursor, or on a selected empty.")
        return
    layout.prop(mark, "object")
    layout.prop(mark, "part")
    _optional_frame(layout, mark, "frame")
    layout.prop(mark, "facing")
    layout.prop(stack.landing, "landing_ease")
    if landing := _landing(stack, mark):
        off = f"{landing['distance']:.1f}% leg"
        off += "" if landing["angle"] is None else f", {landing['angle']:.1f}°"
        column = layout.box().column(align=True)
        column.label(text=f"Lands on frame {landing['frame']}")
        column.label(text=f"Off by {off}")


class POSEWRIGHT_PT_mark_clip(StackPanel):
    bl_label = "Clip to Play"
    bl_parent_id = "POSEWRIGHT_PT_landing"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return (stack := shown_stack(context)) is not None and bool(active_item(stack, "mark"))

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        paragraph(context, layout, "Motion matching plays this clip on the mark.")
        draw_mark_clip(layout, active_item(stack, "mark"))


def draw_mark_clip(layout: UILayout, mark: MarkItem) -> None:
    layout.prop(mark, "clip")
    column = layout.column()
    column.active = bool(mark.clip)
    _optional_frame(column, mark, "clip_frame")


def _optional_frame(layout: UILayout, mark: MarkItem, name: str) -> None:
    row = layout.row(align=True, heading="Frame")
    row.prop(mark, f"use_{name}", text="")
    frame = row.row(align=True)
    frame.active = getattr(mark, f"use_{name}")
    frame.prop(mark, name, text="")


def _landing(stack: Stack, mark: MarkItem) -> StoredLanding | None:
    """Return what the last run measured for a row. Several rows may have the same object."""
    if mark.object is None or (report := read_report(stack)) is None:
        return None
    own = [each for each in report.get("landings", ()) if each["mark"] == mark.object.name]
    if mark.use_frame:
        return next((each for each in own if each["frame"] == mark.frame), None)
    rows = [item for item in stack.marks if item.object == mark.object]
    return own[rows.index(mark)] if len(own) == len(rows) else None


def with_own_panel(step_panels: tuple[type, ...]) -> Iterator[type]:
    """Put the Marks panels in place of the plain one that its step is given."""
    for panel in step_panels:
        if getattr(panel, "step", "") == POSEWRIGHT_PT_landing.step:
            yield from (POSEWRIGHT_PT_landing, POSEWRIGHT_PT_mark_clip)
        else:
            yield panel


def mark_lines(stack: Stack) -> Iterator[tuple[Any, tuple[float, ...], float]]:
    """Yield a level ring for each mark, and an arrow if it has a facing, as `draw_lines` takes."""
    size = trace.size if (trace := read_trace(stack)) else 1.0
    for number, mark in enumerate(stack.marks):
        if mark.object is None:
            continue
        world = np.array(mark.object.matrix_world)
        ahead = vec.unit(world[:3, :3] @ vec.FORWARD * vec.FLAT)
        axes = np.array([vec.cross(vec.UP, ahead), -ahead, vec.UP])
        colour = (*SIDE_COLOURS.get(mark.part, _COLOUR), 1.0)
        width = 3.0 if number == stack.active_mark else 1.5
        yield (world[:3, 3] + size * _RING)[None], colour, width
        if mark.facing:
            yield (world[:3, 3] + size * _ARROW @ axes)[None], colour, width


def _shown_stacks(context: Any) -> list[Stack]:
    """Return the active character's stack, or while a mark is active those that have it."""
    if stack := shown_stack(context):
        return [stack]
    if (active := context.active_object) is None or active.type != "EMPTY":
        return []
    stacks = (obj.posewright for obj in context.scene.objects if obj.type == "ARMATURE")
    return [each for each in stacks if any(mark.object == active for mark in each.marks)]


def _draw() -> None:
    context: Any = bpy.context
    if context.space_data.overlay.show_overlays:
        for stack in (s for s in _shown_stacks(context) if s.marks and s.show_overlay):
            draw_lines(mark_lines(stack), np.eye(4))


def attach() -> None:
    if not bpy.app.background:
        _handles.append(bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW"))


def detach() -> None:
    while _handles:
        bpy.types.SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")
