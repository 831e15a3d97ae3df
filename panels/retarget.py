"""The Retarget panel, with the settings that place the motion."""

from typing import Any

from bpy.types import Context, Object, UILayout

from ..bridge.anim.sampling import scene_fps
from ..core.errors import PosewrightError
from ..operators.follow import selected_characters
from ..properties.follow import is_following
from ..properties.stack import stack_of
from ..properties.stack_json import read_report
from ..properties.stack_types import Stack
from ..services.selection import stack_character
from ..services.stack.source_clip import SLOW_MOTION, known_fps, same_rate
from . import chain_overlay
from .base import (
    SidebarPanel,
    StackPanel,
    error_box,
    marking_errors,
    paragraph,
    shown_stack,
    switch,
)


class POSEWRIGHT_PT_retarget(SidebarPanel):
    bl_label = "Retarget"

    def draw_header_preset(self, context: Context) -> None:
        chain_overlay.note_panel(context, is_open=False)  # Chains draws later, if it is open
        if (stack := shown_stack(context)) and stack.error:
            self.layout.alert = True
            self.layout.label(text="", icon="ERROR")

    def draw(self, context: Context) -> None:
        layout, target = self.layout, stack_character(context)
        if target is None:
            paragraph(context, layout, "Select the character that should get the motion.", "INFO")
            return
        try:
            stack = stack_of(target)
        except PosewrightError as error:
            paragraph(context, layout, str(error), "ERROR")
            return
        if stack.error:
            outcome = "The motion was not updated." if stack.result else "Nothing was retargeted."
            error_box(context, layout, f"{outcome} {stack.error}")
        layout = marking_errors(context, layout, stack)
        layout.label(text=target.name, icon="OUTLINER_OB_ARMATURE", translate=False)
        if stack.sequence.on:
            text = "The source is the sequence. Load Clip or Retarget uses one clip in its place."
            paragraph(context, layout, text, "INFO")
        row = layout.row()
        row.scale_y = 1.4
        row.operator("posewright.load_clip", text="Load Clip…", icon="FILEBROWSER")
        column = layout.column()
        column.active = not stack.sequence.on
        _source(context, column, stack)
        row = layout.row(align=True)
        row.scale_y = 1.4
        row.operator("posewright.retarget")
        if _all_follow(context, stack.source):
            row.operator("posewright.follow_stop", text="Follow", depress=True)
        else:
            row.operator("posewright.follow")


def _source(context: Context, layout: UILayout, stack: Stack) -> None:
    source, row = stack.source, layout.row(align=True)
    row.prop(stack, "source", text="", placeholder="Source armature")
    if source is None:
        return
    icon: Any = "HIDE_OFF" if source.visible_get() else "HIDE_ON"
    row.operator("posewright.source_show", text="", icon=icon)
    if is_following(stack.id_data):
        return
    row = layout.row(align=True)
    row.prop(stack, "source_action", text="", placeholder="Whatever it plays")
    row.operator("posewright.source_action_step", text="", icon="TRIA_LEFT").step = -1
    row.operator("posewright.source_action_step", text="", icon="TRIA_RIGHT").step = 1
    _rate(context, layout, stack, source)


def _rate(context: Context, layout: UILayout, stack: Stack, source: Object) -> None:
    """Draw the clip's frame rate, and any reason to think that it plays at the wrong speed."""
    own, scene = known_fps(source, stack.source_action), scene_fps()
    report = read_report(stack) if stack.retargets and not stack.sequence.on else None
    text = "Set Clip Rate…" if own is None else f"Clip Rate: {own:.4g} fps"
    layout.operator("posewright.source_rate", text=text, icon="TIME")
    if own is not None and not same_rate(own, scene):
        switch(layout, stack, "resample")
    if report and own is None and any(SLOW_MOTION in each for each in report["warnings"]):
        text = f"This looks like slow motion at {scene:.4g} fps. Set the clip's own rate."
        paragraph(context, layout, text, "ERROR")
    elif report and own is not None and stack.resample and not same_rate(report["fps"], scene):
        text = f"This was made for {report['fps']:.4g} fps. Press Retarget for {scene:.4g} fps."
        paragraph(context, layout, text, "ERROR")


def _all_follow(context: Context, source: Object | None) -> bool:
    """Tell whether every selected character follows the source, so the button shows as on."""
    rigs: list[Any] = [each for each in selected_characters(context) if each != source]
    return bool(rigs) and all(is_following(r) and r.posewright.source == source for r in rigs)


class POSEWRIGHT_PT_placement(StackPanel):
    bl_label = "Placement"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        settings = stack.retarget
        switch(layout, settings, "start_at_character")
        for name in ("turn", "scale", "source_up", "source_facing", "target_facing"):
            layout.prop(settings, name)
        for name in ("source_floor", "floor"):
            switch(layout, settings, f"use_{name}")
            if getattr(settings, f"use_{name}"):
                layout.prop(settings, name, text="Height")
        if stack.retargets and (report := read_report(stack)) and report["scale"] is not None:
            found = (
                "The source's up axis is {source_up}, and its travel is multiplied by {scale:.3g}. "
                "The character's floor is at height {floor:.2f}."
            )
            paragraph(context, layout, found.format(**report))
