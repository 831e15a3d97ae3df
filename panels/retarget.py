"""The Retarget panel, with the settings that place the motion."""

from typing import Any

from bpy.types import Context, Object, UILayout

from ..bridge.anim.sampling import scene_fps
from ..core.errors import PosewrightError
from ..operators.follow import selected_characters
from ..properties.follow import is_following
from ..properties.matching_store import plays_many_clips, plays_matching
from ..properties.stack import CLIP_FILE, stack_of
from ..properties.stack_json import read_report
from ..properties.stack_types import Stack
from ..services import clips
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
            layout.operator("posewright.import_character", text="Import Character…", icon="IMPORT")
            return
        try:
            stack = stack_of(target)
        except PosewrightError as error:
            paragraph(context, layout, str(error), "ERROR")
            return
        if stack.error:
            outcome = "The old motion is still playing." if stack.result else "Nothing has changed."
            error_box(context, layout, f"{stack.error} {outcome}")
        if stack.notice:
            box = layout.box()
            paragraph(context, box, stack.notice, "FAKE_USER_ON")
            box.operator("posewright.notice_dismiss")
        layout = marking_errors(context, layout, stack)
        layout.label(text=target.name, icon="OUTLINER_OB_ARMATURE", translate=False)
        if advice := _advice(target, stack):
            paragraph(context, layout, advice, "INFO")
        if plays_many_clips(stack):
            layout.label(text="Use one clip instead:")
        row = layout.row()
        row.scale_y = 1.0 if plays_many_clips(stack) else 1.4
        row.operator("posewright.load_clip", text="Load Clip…", icon="FILEBROWSER")
        _source(context, layout.column(), stack)
        row = layout.row(align=True)
        row.scale_y = 1.0 if plays_many_clips(stack) else 1.4
        row.operator("posewright.retarget")
        if _all_follow(context, stack.source):
            row.operator("posewright.follow_stop", text="Follow", depress=True)
        else:
            row.operator("posewright.follow")


def _advice(target: Object, stack: Stack) -> str:
    """Say where the motion comes from if that is not a source armature, or else how to begin."""
    if plays_many_clips(stack):
        panel = "Move" if plays_matching(stack) else "Sequence"
        return f"The motion comes from the {panel} panel. Chains and the rest apply to every clip."
    if stack.source or stack.result:
        return ""
    if users := clips.characters_of(target):
        return f"This is the source of '{users[0].name}'. Select that to change its retarget."
    return (
        "Load a clip from a file, or pick an armature that moves. "
        "To join several clips, open Sequence. To follow a path with them, open Move."
    )


def _source(context: Context, layout: UILayout, stack: Stack) -> None:
    source, row = stack.source, layout.row(align=True)
    row.prop(stack, "source", text="", placeholder="Or pick a source")
    if source is None:
        return
    icon: Any = "HIDE_OFF" if source.visible_get() else "HIDE_ON"
    row.operator("posewright.source_show", text="", icon=icon)
    if is_following(stack.id_data):
        return
    layout.prop(stack, "source_action", text="", placeholder="Whatever it plays")
    if plays_many_clips(stack):
        return
    # Finding the actions that fit any other armature is too slow for drawing.
    if source.get(CLIP_FILE) and len(loaded := clips.source_actions(source)) > 1:
        chosen = stack.source_action
        place = f"{loaded.index(chosen) + 1} of " if chosen and chosen in loaded else ""
        row = layout.row(align=True)
        row.label(text=f"{place}{len(loaded)} actions")
        row.operator("posewright.source_action_step", text="", icon="TRIA_LEFT").step = -1
        row.operator("posewright.source_action_step", text="", icon="TRIA_RIGHT").step = 1
    _rate(context, layout, stack, source)


def _rate(context: Context, layout: UILayout, stack: Stack, source: Object) -> None:
    """Draw the clip's frame rate, and any reason to think that it plays at the wrong speed."""
    own, scene = known_fps(source, stack.source_action), scene_fps()
    report = read_report(stack) if stack.retargets else None
    text = "Set Clip Rate…" if own is None else f"Clip Rate: {own:.4g} fps"
    layout.operator("posewright.source_rate", text=text, icon="TIME")
    if own is not None and not same_rate(own, scene):
        switch(layout, stack, "resample")
        if not stack.resample:
            text = f"In this scene of {scene:.4g} fps, it plays at {scene / own:.0%} of its speed."
            paragraph(context, layout, text, "ERROR")
    if report and own is None and any(SLOW_MOTION in each for each in report["warnings"]):
        text = f"This looks like slow motion at {scene:.4g} fps. Set the clip's own rate."
        paragraph(context, layout, text, "ERROR")
    elif report and own is not None and stack.resample and not same_rate(report["fps"], scene):
        text = f"The scene has changed to {scene:.4g} fps. Press Retarget to match it."
        paragraph(context, layout, text, "ERROR")


def _all_follow(context: Context, source: Object | None) -> bool:
    """Tell whether every selected character follows the source, so the button shows as on."""
    rigs: list[Any] = [each for each in selected_characters(context) if each != source]
    return bool(rigs) and all(is_following(r) and r.posewright.source == source for r in rigs)


class POSEWRIGHT_PT_placement(StackPanel):
    bl_label = "Placement"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        settings = stack.retarget
        if not plays_matching(stack):  # whose path places the motion
            switch(layout, settings, "start_at_character")
            row = layout.row()
            row.active = settings.start_at_character
            row.prop(settings, "start_by")
            layout.prop(settings, "turn")
        layout.prop(settings, "scale")
        report = read_report(stack) if stack.retargets else None
        if report and report["scale"] is not None and settings.scale == 0:
            paragraph(context, layout, f"At 0 it is automatic: {report['scale']:.3g}")

        layout.label(text="Source")
        layout.prop(settings, "source_up", text="Up Axis")
        if report and report["source_up"] and settings.source_up == "AUTO":
            paragraph(context, layout, f"Its up axis was found to be {report['source_up']}.")
        layout.prop(settings, "source_facing", text="Faces")
        _floor(layout, settings, "source_floor")

        layout.label(text="Character")
        layout.prop(settings, "target_facing", text="Faces")
        _floor(layout, settings, "floor")
        if report and report["scale"] is not None and not settings.use_floor:
            paragraph(context, layout, f"Its floor was found at height {report['floor']:z.2f}.")


def _floor(layout: UILayout, settings: Any, name: str) -> None:
    switch(layout, settings, f"use_{name}")
    if getattr(settings, f"use_{name}"):
        layout.prop(settings, name, text="Height")
