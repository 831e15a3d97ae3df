"""The Move panel: motion matching's library, path and rules."""

from pathlib import PurePath
from typing import Any

from bpy.types import Context, Menu, UILayout

from ..bridge.anim.data_paths import subscript
from ..bridge.io.file_import import READABLE
from ..core.matching.course import SLIDE
from ..core.stack.table import STEPS
from ..operators.base import without_flags
from ..properties.matching_store import plays_matching, read_source
from ..properties.matching_types import LabelItem, RangeItem, SourceItem
from ..properties.stack_json import read_report
from ..properties.stack_types import Stack
from ..services.matching.edit import playing_on, tags_of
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
from .marks import draw_mark_clip, draw_marks
from .result import offer_scene_range, warnings_of
from .sequence import action_columns


def _is_set_up(stack: Stack) -> bool:
    return bool(len(stack.matching.sources)) or plays_matching(stack)


def _follows_object(stack: Stack) -> bool:
    return stack.path is not None and stack.path.type != "CURVE"


def _describe(item: SourceItem) -> tuple[str, Any]:
    """Return the name and the icon of a row of the library."""
    source = read_source(item)
    if source.path:
        path = PurePath(source.path.removeprefix("//"))
        is_file = path.suffix.lower() in READABLE
        return path.name or source.path, "FILE" if is_file else "FILE_FOLDER"
    if source.armature is None:
        return "Deleted armature", "ERROR"
    if source.action:
        return source.action.name, "ACTION"
    return "Own actions" if item.own else f"{source.armature.name}'s actions", "ARMATURE_DATA"


class POSEWRIGHT_UL_library_sources(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: SourceItem) -> None:
        name, icon = _describe(item)
        layout.label(text=name, icon=icon, translate=False)


def _two_labels(layout: UILayout, name: str, icon: Any, detail: str) -> None:
    layout.label(text=name or "Pick a clip", icon=icon if name else "ERROR", translate=False)
    row = layout.row()
    row.alignment = "RIGHT"
    row.label(text=detail, translate=False)


class POSEWRIGHT_UL_library_labels(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: LabelItem) -> None:
        _two_labels(layout, item.clip, "BOOKMARKS" if item.tag else "CANCEL", item.tag)


class POSEWRIGHT_UL_library_ranges(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: RangeItem) -> None:
        icon = "CANCEL" if item.rule == "FORBID" else "PINNED"
        _two_labels(layout, item.clip, icon, f"{item.start}\N{EN DASH}{item.end}")


class POSEWRIGHT_MT_library_add(Menu):
    bl_label = "Add Clips"
    bl_description = "Add a folder, files or an armature's actions to the library"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        target = polled_stack(context).id_data
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("posewright.library_add_folder", text="Folder…", icon="FILE_FOLDER")
        layout.operator("posewright.library_add_files", text="Files…", icon="FILE")
        if armatures := playable(target):
            layout.separator()
            for armature in armatures:
                text = "Own Actions" if armature == target else f"{armature.name}'s Actions"
                layout.operator(
                    "posewright.library_add", text=text, icon="ARMATURE_DATA", translate=False
                ).armature = armature.name_full
            layout.menu("POSEWRIGHT_MT_library_action", icon="ACTION")


class POSEWRIGHT_MT_library_action(Menu):
    bl_label = "One Action"
    bl_options = {"SEARCH_ON_KEY_PRESS"}

    def draw(self, context: Any) -> None:
        action_columns(self.layout, polled_stack(context), "posewright.library_add")


def _rows(layout: UILayout, stack: Stack, kind: str) -> UILayout:
    """Draw the list of each "source", "label" or "range", and return the column for its buttons."""
    row, own = layout.row(), stack.matching
    row.template_list(
        f"POSEWRIGHT_UL_library_{kind}s", "", own, f"{kind}s", own, f"active_{kind}", rows=2
    )
    return row.column(align=True)


class POSEWRIGHT_PT_move(SidebarPanel):
    bl_label = "Move"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return shown_stack(context) is not None

    def draw(self, context: Context) -> None:
        stack = polled_stack(context)
        self.layout.use_property_decorate = False
        layout = marking_errors(context, self.layout, stack)
        if not _is_set_up(stack):
            layout.menu("POSEWRIGHT_MT_library_add", icon="ADD")
            text = "Send the character along a path, with the best of a library of clips."
            paragraph(context, layout, text)
            return
        if stack.error and plays_matching(stack):
            error_box(context, layout, f"Not updated. {stack.error}")
        buttons = _rows(layout, stack, "source")
        buttons.menu("POSEWRIGHT_MT_library_add", text="", icon="ADD")
        buttons.operator("posewright.library_remove", text="", icon="REMOVE")
        if (source := active_item(stack.matching, "source")) and source.path:
            layout.prop(source, "path", text="")
        row = _field(layout, "Path")
        row.prop(stack, "path", text="")
        if stack.path is None:
            row.operator("posewright.path_add", text="", icon="ADD")
        _field(layout, "Look At").prop(stack, "look_at", text="")
        _ground(_field(layout, "Ground"), stack)
        if not _follows_object(stack):
            _speed(layout, stack)
        row = layout.row()
        row.scale_y = 1.4
        row.operator("posewright.move", icon="PLAY")
        if plays_matching(stack) and (report := read_report(stack)):
            offer_scene_range(context, layout, report)
        if played := playing_on(stack, context.scene.frame_current):
            icon: Any = "MOD_MIRROR" if played.mirrored else "ACTION"
            _field(layout, "Playing").label(text=played.clip, icon=icon, translate=False)


def _field(layout: UILayout, label: str) -> UILayout:
    """Draw a narrow label, and return the row beside it, in which an object's name has room."""
    split = layout.split(factor=0.27)
    left = split.row()
    left.alignment = "RIGHT"
    left.label(text=label)
    return split.row(align=True)


def _ground(row: UILayout, stack: Stack) -> None:
    if plays_matching(stack) and "slope" not in stack.steps:
        icon: Any = STEPS["slope"].icon
        row.operator("posewright.step_add", text="Add Slope", icon=icon).step = "SLOPE"
    else:
        row.prop(stack, "ground_type", text="", icon_only=True)
        row.prop(stack, f"ground_{stack.ground_type.lower()}", text="")


def _speed(layout: UILayout, stack: Stack) -> None:
    stride = stack.stride
    row, name = _field(layout, "Speed"), "speed" if stride.use_speed else "speed_scale"
    row.prop(stride, "use_speed", text="", icon="DRIVER_DISTANCE")
    row.prop(stride, name, text="" if stride.use_speed else "Walk \N{MULTIPLICATION SIGN}")
    if plays_matching(stack):  # whose result holds the keys
        row.prop_decorator(stride, name)


class _MovePanel(StackPanel):
    bl_parent_id = "POSEWRIGHT_PT_move"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return (stack := shown_stack(context)) is not None and _is_set_up(stack)


def _warnings(stack: Stack) -> list[str]:
    return warnings_of(stack) if plays_matching(stack) else []


class POSEWRIGHT_PT_move_warnings(_MovePanel):
    bl_label = "Warnings"
    bl_options = set()

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and bool(_warnings(polled_stack(context)))

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        for warning in _warnings(stack):
            paragraph(context, layout, without_flags(warning), "ERROR")


class POSEWRIGHT_PT_move_marks(_MovePanel):
    bl_label = "Marks"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        draw_marks(context, layout, stack)
        if mark := active_item(stack, "mark"):
            layout.label(text="Clip to Play")
            draw_mark_clip(layout, mark)


def _clip_field(layout: UILayout, item: LabelItem | RangeItem, kind: str, hint: str) -> None:
    row = layout.row(align=True)
    row.use_property_split = False
    row.prop(item, "clip", text="", placeholder=hint)
    row.operator(f"posewright.{kind}_pick", text="", icon="VIEWZOOM")


def _frames(layout: UILayout, item: LabelItem | RangeItem) -> None:
    column = layout.column(align=True)
    column.prop(item, "start")
    column.prop(item, "end")


class POSEWRIGHT_PT_move_labels(_MovePanel):
    bl_label = "Labels"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        buttons = _rows(layout, stack, "label")
        buttons.operator("posewright.label_add", text="", icon="ADD")
        buttons.operator("posewright.label_remove", text="", icon="REMOVE")
        if (label := active_item(stack.matching, "label")) is None:
            paragraph(context, layout, "Exclude clips, or tag them to play only on request.")
            return
        _clip_field(layout, label, "label", "Clip, or a pattern with *")
        layout.prop(label, "tag", placeholder="None: exclude")
        switch(layout, label, "use_frames")
        if label.use_frames:
            _frames(layout, label)


class POSEWRIGHT_PT_move_ranges(_MovePanel):
    bl_label = "Ranges"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        column = layout.column(align=True)
        column.operator("posewright.clip_forbid", icon="CANCEL")
        column.operator("posewright.clip_force", text="Force a Clip…", icon="PINNED")
        buttons = _rows(layout, stack, "range")
        buttons.operator("posewright.range_add", text="", icon="ADD")
        buttons.operator("posewright.range_remove", text="", icon="REMOVE")
        if item := active_item(stack.matching, "range"):
            _clip_field(layout, item, "range", "Clip, tag, or a pattern with *")
            row = layout.row()
            row.use_property_split = False
            row.prop(item, "rule", expand=True)
            _frames(layout, item)
        if tags := tags_of(stack):
            layout.label(text="Tags on the Path")
        for tag in tags:
            _tag(layout, stack, tag)


def _tag(layout: UILayout, stack: Stack, tag: str) -> None:
    """Draw a tag's switch if the path has one, and the button that keys it."""
    split = layout.split(factor=0.6)
    split.use_property_split = False
    value, text = stack.path.get(tag) if stack.path else None, "Key On"
    if isinstance(value, bool | int | float):
        split.prop(stack.path, subscript(tag), text=tag, translate=False)
        text = "Key Off" if value >= 0.5 else text
    else:
        split.label(text=tag, icon="BOOKMARKS", translate=False)
    split.operator("posewright.tag_key", text=text).tag = tag


class POSEWRIGHT_PT_move_capsule(_MovePanel):
    bl_label = "Capsule"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        capsule = stack.matching.capsule
        layout.prop(capsule, "movement", text="")
        if capsule.movement == "SLIDE":
            text = f"Tag a clip '{SLIDE}' in Labels, and key that tag in Ranges."
            paragraph(context, layout, text, "INFO")
        column = layout.column(align=True)
        column.prop(capsule, "walk_speed")
        column.prop(capsule, "run_speed")
        routed = not _follows_object(stack)  # a curve's starts and stops are planned in any mode
        used = {
            "capsule_acceleration": routed or capsule.movement != "EXACT",
            "capsule_braking": routed or capsule.movement in ("SMOOTH", "SLIDE"),
            "capsule_response": capsule.movement != "EXACT",
        }
        column = layout.column()
        for name in filter(used.__getitem__, used):
            column.prop(capsule, name)
        paragraph(context, layout, "At 0, the library decides.")


class POSEWRIGHT_PT_move_options(_MovePanel):
    bl_label = "Options"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        settings, column = stack.matching.settings, layout.column(align=True)
        if not _follows_object(stack):
            column.prop(settings, "frame_start")
        column.prop(settings, "shot_frames")
        row = layout.row()
        row.use_property_split = False
        row.prop(settings, "responsiveness")
        column = layout.column()
        if not _follows_object(stack):
            switch(column, settings, "rest_at_ends")
        switch(column, settings, "mirror_clips")
        switch(column, stack.matching, "show_clips")
        switch(column, stack.matching, "show_course")


CLASSES = (
    POSEWRIGHT_UL_library_sources,
    POSEWRIGHT_UL_library_labels,
    POSEWRIGHT_UL_library_ranges,
    POSEWRIGHT_MT_library_add,
    POSEWRIGHT_MT_library_action,
    POSEWRIGHT_PT_move,
    POSEWRIGHT_PT_move_warnings,
    POSEWRIGHT_PT_move_marks,
    POSEWRIGHT_PT_move_labels,
    POSEWRIGHT_PT_move_ranges,
    POSEWRIGHT_PT_move_capsule,
    POSEWRIGHT_PT_move_options,
)
