"""The Result panel: the stack's figures and warnings, and what to do with its action."""

from typing import Any, cast

from bpy.types import Context, UILayout

from ..core.cleanup.notice import LEVEL_OFFER, OFFER
from ..core.stack.table import STEPS
from ..operators.base import without_flags
from ..properties.matching_store import plays_matching
from ..properties.stack_json import StoredReport, read_report
from ..properties.stack_types import Stack
from ..services.layers.layout import layout_of
from .base import SidebarPanel, StackPanel, paragraph, polled_stack, shown_stack, switch


class POSEWRIGHT_PT_result(SidebarPanel):
    bl_label = "Result"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return (stack := shown_stack(context)) is not None and stack.result is not None

    def draw(self, context: Context) -> None:
        layout, stack = self.layout, polled_stack(context)
        if (report := read_report(stack)) is None:
            return
        _figures(layout.box(), report)
        draw_warnings(context, layout, stack)
        offer_scene_range(context, layout, report)
        switch(layout, stack, "show_overlay")
        column = layout.column(align=True)
        if layered := layout_of(stack.id_data, stack.result):
            for text, merge in (("Apply, Keep Layers", False), ("Apply, Merge Layers", True)):
                apply = column.operator("posewright.stack_apply", text=text, icon="CHECKMARK")
                apply.merge_layers = merge
        row = column.row(align=True)
        if not layered:
            row.operator("posewright.stack_apply", icon="CHECKMARK")
        row.operator("posewright.stack_remove", icon="X")
        row.operator("posewright.stack_update", icon="FILE_REFRESH", text="")


class POSEWRIGHT_PT_warnings(StackPanel):
    """The result's warnings again, near the top of the sidebar, where Result is out of sight."""

    bl_label = "Warnings"
    bl_options = set()

    @classmethod
    def poll(cls, context: Context) -> bool:
        stack = shown_stack(context)  # Move has a panel of its own for them
        return stack is not None and not plays_matching(stack) and bool(warnings_of(stack))

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        draw_warnings(context, layout, stack)


def warnings_of(stack: Stack) -> list[str]:
    """List the result's warnings, but for the notice, which the top panel shows."""
    report = read_report(stack) if stack.result else None
    return [each for each in report["warnings"] if each != stack.notice] if report else []


def draw_warnings(context: Context, layout: UILayout, stack: Stack) -> None:
    """Draw the result's warnings, with the button for Clean Up under the first that offers it."""
    warnings, cleans = warnings_of(stack), "cleanup" in stack.steps
    offer = next((each for each in warnings if (LEVEL_OFFER if cleans else OFFER) in each), None)
    for warning in warnings:
        paragraph(context, layout, without_flags(warning), "ERROR")
        if warning == offer and cleans:
            switch(layout, cast(Any, stack).cleanup, "level_floor")
        elif warning == offer:
            icon = cast(Any, STEPS["cleanup"].icon)
            layout.operator("posewright.step_add", text="Add Clean Up", icon=icon).step = "CLEANUP"


def offer_scene_range(context: Context, layout: UILayout, report: StoredReport) -> None:
    """Draw Set Scene Range, unless the scene has the result's frames already."""
    scene = context.scene
    if (scene.frame_start, scene.frame_end) != (report["frame_start"], report["frame_end"]):
        layout.operator("posewright.stack_frame_range", icon="PREVIEW_RANGE")


def _figures(layout: UILayout, report: StoredReport) -> None:
    rows = {
        "Frames": f"{report['frame_start']} to {report['frame_end']}",
        "Foot Slide": _figure(report["slide"], "% leg/s"),
        "Ground Error": _figure(report["ground_error"], "% leg"),
        "Limb Error": f"{report['limb_error']:.1f}°",
    }
    if report.get("path_error") is not None:
        rows["Path Error"] = _figure(report["path_error"], "% leg")
    if report.get("body_depth") is not None:
        rows["In the Body"] = _figure(report["body_depth"], "% leg")
        rows["In the Floor"] = _figure(report["floor_depth"], "% leg")
    if report["speed"] is not None:
        rows |= {
            "Speed": f"{report['speed']:.3g} (was {report['authored_speed']:.3g})",
            "Play Rate": f"{report['play_rate']:.2f}",
            "Step Length": f"{report['step_length']:.2f}",
        }
    column = layout.column(align=True)
    for label, value in rows.items():
        split = column.split(factor=0.45)
        split.label(text=label)
        split.label(text=value)


def _figure(value: float | None, unit: str) -> str:
    return "No contacts" if value is None else f"{value:.1f}{unit}"


class POSEWRIGHT_PT_root_motion(StackPanel):
    bl_label = "Root Motion"
    bl_parent_id = "POSEWRIGHT_PT_result"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.prop(stack.root, "root_motion")
        column = layout.column()
        column.active = stack.root.root_motion != "KEEP"
        column.prop(stack.root, "root_source")
        column.prop(stack.root, "root_smoothing")
        switch(column, stack.root, "root_turns")
        switch(column, stack.root, "root_height")


class POSEWRIGHT_PT_detail(StackPanel):
    bl_label = "Level of Detail"
    bl_parent_id = "POSEWRIGHT_PT_result"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.prop(stack.detail, "lod")
        if stack.steps:
            layout.label(text="Last level of each step")
        for step in (step for name, step in STEPS.items() if name in stack.steps):
            layout.prop(getattr(stack, step.name), step.lod, text=step.label)
