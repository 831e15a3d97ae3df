"""The Warp panel, with a sub-panel for each step that has been added."""

from typing import Any, cast

from bpy.types import Context, Menu, UILayout

from ..core.stack.recipe import OWN_TIMING
from ..core.stack.table import STEPS
from ..operators.stack import STEP_ITEMS
from ..properties.follow import is_following
from ..properties.matching_store import plays_matching
from ..properties.stack_json import read_report
from ..properties.stack_types import BoneItem, Stack
from ..services.stack.time_curve import curve_of
from . import body, feet
from .base import (
    ItemList,
    SidebarPanel,
    StackPanel,
    StepPanel,
    bone_list,
    paragraph,
    plain_step_panel,
    polled_stack,
    shown_stack,
    switch,
)


class POSEWRIGHT_UL_bones(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: BoneItem) -> None:
        layout.prop_search(item, "bone", item.id_data.data, "bones", text="")


class POSEWRIGHT_MT_steps(Menu):
    bl_label = "Add Step"

    def draw(self, context: Any) -> None:
        stack = polled_stack(context)
        taken = stack.steps | {*(OWN_TIMING if plays_matching(stack) else ())}
        for step, label, _, icon, _ in STEP_ITEMS:
            row = self.layout.row()
            row.enabled = step.lower() not in taken
            row.operator("posewright.step_add", text=label, icon=icon).step = step


class POSEWRIGHT_PT_warp(SidebarPanel):
    bl_label = "Warp"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return shown_stack(context) is not None

    def draw(self, context: Context) -> None:
        stack = polled_stack(context)
        if is_following(stack.id_data):
            paragraph(context, self.layout, "Bake first, to add Foot IK or warps.", "INFO")
            if "body" not in stack.steps:
                text, icon = "Add Body Contact", cast(Any, STEPS["body"].icon)
                self.layout.operator("posewright.step_add", text=text, icon=icon).step = "BODY"
            return
        if stack.result and not stack.retargets:
            self.layout.prop(stack, "own_action")
        self.layout.menu("POSEWRIGHT_MT_steps", icon="ADD")


class POSEWRIGHT_PT_time(StepPanel):
    bl_label = "Time"
    step = "time"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.use_property_decorate = False
        column = layout.column(align=True)
        for end in ("start", "end"):
            row = column.row(align=True, heading=end.title())
            row.prop(stack.time, f"use_trim_{end}", text="")
            frame = row.row(align=True)
            frame.active = getattr(stack.time, f"use_trim_{end}")
            frame.prop(stack.time, f"trim_{end}", text="")
        column = layout.column()
        column.active = curve_of(stack) is None
        column.prop(stack.time, "rate")
        column.prop(stack.time, "reverse")
        column = layout.column()
        column.prop(stack.time, "mirror")
        column.prop(stack.time, "loop")
        if stack.time.loop:
            column.prop(stack.time, "keep_start")
            column.prop(stack.time, "shortest_loop")
            report = read_report(stack)
            if report and report.get("loop_start") is not None:
                text = "Source frames {loop_start} to {loop_end}".format(**report)
                column.label(text=text, icon="FILE_REFRESH")


class POSEWRIGHT_PT_time_curve(StackPanel):
    bl_label = "Time Curve"
    bl_parent_id = "POSEWRIGHT_PT_time"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        if curve_of(stack) is None:
            layout.operator("posewright.time_curve_start", icon="GRAPH")
            layout.operator("posewright.time_hold_add", icon="PAUSE")
            return
        layout.use_property_decorate = True
        layout.prop(stack.time, "time_curve")
        layout.use_property_decorate = False
        row = layout.row(align=True)
        row.operator("posewright.time_hold_add", icon="PAUSE")
        row.operator("posewright.time_curve_remove", icon="X", text="")


class POSEWRIGHT_PT_time_options(StackPanel):
    bl_label = "Options"
    bl_parent_id = "POSEWRIGHT_PT_time"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        for name in ("keep_start", "retime_shape_keys"):
            switch(layout, stack.time, name)


class POSEWRIGHT_PT_travel(StepPanel):
    bl_label = "Travel"
    step = "travel"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.prop(stack, "path")
        layout.prop(stack.travel, "frames")


def _follows_object(stack: Stack) -> bool:
    travels = plays_matching(stack) or ("travel" in stack.steps and stack.travel.travel)
    return bool(travels and stack.path and stack.path.type != "CURVE")


class POSEWRIGHT_PT_stride(StepPanel):
    bl_label = "Stride"
    step = "stride"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        if _follows_object(stack):
            paragraph(context, layout, "The speed is the object's.", "INFO")
        else:
            switch(layout, stack.stride, "use_speed")
            name = "speed" if stack.stride.use_speed else "speed_scale"
            layout.prop(stack.stride, name, text="Speed" if stack.stride.use_speed else "Scale")
        layout.prop(stack.stride, "stride_influence")


class POSEWRIGHT_PT_stride_limits(StackPanel):
    bl_label = "Stride Limits"
    bl_parent_id = "POSEWRIGHT_PT_stride"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        for kind in ("rate", "step"):
            column = layout.column(align=True)
            column.prop(stack.stride, f"min_{kind}", text=f"{kind.title()} Min")
            column.prop(stack.stride, f"max_{kind}", text="Max")
        column = layout.column()
        column.active = not (plays_matching(stack) or ("travel" in stack.steps and stack.path))
        switch(column, stack.stride, "use_stride_direction")
        if stack.stride.use_stride_direction:
            column.use_property_decorate = True
            column.prop(stack.stride, "stride_direction")


class POSEWRIGHT_PT_orientation(StepPanel):
    bl_label = "Orientation"
    step = "orientation"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        row = layout.row()
        row.active = not (stack.look_at and "travel" in stack.steps and stack.path)
        row.prop(stack.orientation, "angle")
        layout.prop(stack, "look_at")
        if _follows_object(stack) and not stack.look_at:
            layout.prop(stack.orientation, "facing")
        layout.prop(stack.orientation, "lean")
        layout.prop(stack.orientation, "orientation_influence")


class POSEWRIGHT_PT_spine(StackPanel):
    bl_label = "Spine"
    bl_parent_id = "POSEWRIGHT_PT_orientation"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.use_property_decorate = True
        layout.prop(stack.orientation, "hip_share")
        layout.prop(stack.orientation, "turn_smoothing")
        layout.use_property_decorate = False
        switch(layout, stack.orientation, "spread")
        layout.label(text="Bones" if stack.spines else "Bones: found")
        bone_list(layout, stack, "spine")


class POSEWRIGHT_PT_slope(StepPanel):
    bl_label = "Slope"
    step = "slope"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        name = f"ground_{stack.ground_type.lower()}"
        layout.label(text="Ground")
        row = layout.row(align=True)
        row.use_property_split = False
        row.prop(stack, "ground_type", text="", icon_only=True)
        row.alert = getattr(stack, name) is None
        row.prop(stack, name, text="")
        layout.prop(stack.slope, "slope_influence")


class POSEWRIGHT_PT_slope_body(StackPanel):
    bl_label = "Body"
    bl_parent_id = "POSEWRIGHT_PT_slope"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.use_property_decorate = True
        for name in ("step_height", "shorten_steps", "slope_smoothing", "body_tilt"):
            layout.prop(stack.slope, name)


class POSEWRIGHT_PT_legs(StackPanel):
    bl_label = "Legs"
    bl_parent_id = "POSEWRIGHT_PT_warp"

    @classmethod
    def poll(cls, context: Context) -> bool:
        stack = shown_stack(context)
        return stack is not None and not (stack.retargets or is_following(stack.id_data))

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        paragraph(context, layout, "Legs are found. If wrongly, list the foot bone of each.")
        bone_list(layout, stack, "foot_bone")


# The steps that lay out their own panels, each with its sub-panels.
_OWN_PANELS: dict[str, tuple[type, ...]] = {
    "time": (POSEWRIGHT_PT_time, POSEWRIGHT_PT_time_curve, POSEWRIGHT_PT_time_options),
    "travel": (POSEWRIGHT_PT_travel,),
    "stride": (POSEWRIGHT_PT_stride, POSEWRIGHT_PT_stride_limits),
    "orientation": (POSEWRIGHT_PT_orientation, POSEWRIGHT_PT_spine),
    "feet": (feet.POSEWRIGHT_PT_feet, feet.POSEWRIGHT_PT_foot_limits, feet.POSEWRIGHT_PT_contacts),
    "slope": (POSEWRIGHT_PT_slope, POSEWRIGHT_PT_slope_body),
    "body": body.PANELS,
}
STEP_PANELS = tuple(
    panel for name in STEPS for panel in _OWN_PANELS.get(name) or (plain_step_panel(name),)
)
