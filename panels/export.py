"""The Export panel: clips for a game engine, on the character's own file."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.types import Context, Object, UILayout

from ..bridge.export.choice import same_format
from ..bridge.io import file_export
from ..core.errors import PosewrightError
from ..operators.export import last_imported
from ..properties.export import export_of
from ..services.export import stored
from ..services.export.originals import original_of
from ..services.selection import stack_character
from .base import ItemList, SidebarPanel, paragraph, shown_stack, switch


class POSEWRIGHT_UL_export_actions(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: Any) -> None:
        layout.use_property_split = False
        live = (stack := shown_stack(context)) is not None and item == stack.result
        text = f"{item.name} (live)" if live else item.name
        layout.prop(item, "posewright_chosen", text=text, translate=False)

    def filter_items(self, context: Any, data: Any, property: Any) -> Any:
        rig, wanted = stack_character(context), self.filter_name.casefold()
        shown = (
            bool(rig and wanted in action.name.casefold() and stored.is_listed(action, rig))
            for action in data.actions
        )
        return [self.bitflag_filter_item * each for each in shown], []


class POSEWRIGHT_PT_export(SidebarPanel):
    bl_label = "Export"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return shown_stack(context) is not None

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, stack_character(context)
        assert rig is not None  # poll has passed
        try:
            settings = export_of(rig)
        except PosewrightError as error:
            paragraph(context, layout, str(error), "ERROR")
            return
        layout.use_property_split, layout.use_property_decorate = True, False
        suffix = stored.suffix_of(rig)
        taken, column = file_export.settings_of(suffix), layout.column()
        for name in ("engine", "format", "clips"):
            column.prop(settings, name)
        if settings.clips == "CHOSEN":
            _actions(layout, settings, suffix)
        column = layout.column()
        for name in ("animation_only", "add_root", "key_tolerance", "repeats"):
            row = column.row()
            row.active = name in taken
            if name in ("key_tolerance", "repeats"):
                row.prop(settings, name)
            else:
                switch(row, settings, name)
        row = layout.row()
        row.scale_y = 1.4
        verb = "posewright.export_folder" if stored.writes_folder(rig) else "posewright.export"
        row.operator(verb, text=f"Export {suffix[1:].upper()}…", icon="EXPORT")
        paragraph(context, layout, *_outlook(rig, suffix))


def _actions(layout: UILayout, settings: Any, suffix: str) -> None:
    column = layout.column(align=True)
    column.template_list(
        "POSEWRIGHT_UL_export_actions", "", bpy.data, "actions", settings, "active_action", rows=4
    )
    row = column.row(align=True)
    row.operator("posewright.export_choose", text="All").chosen = True
    row.operator("posewright.export_choose", text="None").chosen = False
    if file_export.holds_several(suffix):
        switch(layout, settings, "one_file")


def _outlook(rig: Object, suffix: str) -> tuple[str, str]:
    """Say whose nodes the file will have, with an icon."""
    if suffix in (".bvh", ".vrma"):
        return "This format has a skeleton of its own.", "INFO"
    if (original := original_of(rig)) is None:
        return "A new character is written. If the game has one, give it as the Original.", "INFO"
    if not original.is_file():
        return f"The Original '{original.name}' is missing, so a new character is written.", "ERROR"
    if not same_format(original, suffix):
        return f"'{original.name}' has another format, so a new character is written.", "ERROR"
    return f"The clips are for '{original.name}', as long as the bones match it.", "INFO"


class POSEWRIGHT_PT_export_original(SidebarPanel):
    bl_label = "Original"
    bl_parent_id = "POSEWRIGHT_PT_export"

    def draw(self, context: Context) -> None:
        with suppress(PosewrightError):  # which the panel above shows
            if rig := stack_character(context):
                settings = export_of(rig)
                self.layout.prop(settings, "original", text="", placeholder="The game's file")
                for path in () if settings.original else last_imported(context):
                    button = self.layout.operator(
                        "posewright.export_original", text=f"Use {path.name}", translate=False
                    )
                    button.filepath = str(path)
        self.layout.operator("posewright.import_character", text="Import Character…", icon="IMPORT")


CLASSES = (POSEWRIGHT_UL_export_actions, POSEWRIGHT_PT_export, POSEWRIGHT_PT_export_original)
