"""The Retarget panel, with the settings that place the motion."""

from typing import Any

from bpy.types import Context, Object, UILayout

from ..core.errors import PosewrightError
from ..operators.follow import selected_characters
from ..properties.follow import is_following
from ..properties.stack import stack_of
from ..properties.stack_json import read_report
from ..properties.stack_types import Stack
from ..services.selection import character
from .base import SidebarPanel, StackPanel, error_box, marking_errors, paragraph, switch


class POSEWRIGHT_PT_retarget(SidebarPanel):
    bl_label = "Retarget"

    def draw(self, context: Context) -> None:
        layout, target = self.layout, character(context)
        if target is None:
            paragraph(context, layout, "Select the character that should get the motion.", "INFO")
            return
        try:
            stack = stack_of(target)
        except PosewrightError as error:
            paragraph(context, layout, str(error), "ERROR")
            return
        if stack.error:
            error_box(context, layout, f"Not updated. {stack.error}")
        layout = marking_errors(context, layout, stack)
        layout.label(text=target.name, icon="OUTLINER_OB_ARMATURE", translate=False)
        layout.prop(stack, "source")
        if not is_following(target):
            layout.prop(stack, "source_action")
        row = layout.row(align=True)
        row.scale_y = 1.4
        row.operator("posewright.retarget")
        if _all_follow(context, stack.source):
            row.operator("posewright.follow_stop", text="Follow", depress=True)
        else:
            row.operator("posewright.follow")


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
        if stack.retargets and (report := read_report(stack)):
            found = "In use: scale {scale:.3g}, up {source_up}, floor {floor:.2f}."
            paragraph(context, layout, found.format(**report))
