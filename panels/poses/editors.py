"""Poses in the Asset Browser, the asset shelf, the Action Editor and a button's context menu."""

from typing import Any

import bpy
from bpy.types import AssetShelf, Panel

from ...bridge.poses.browser import SHELF_HAS_OPERATORS, built_in_is_on
from ...operators.poses import poses_tab, tiles
from ...operators.poses.navigation import stay_first
from ...services.poses import clipboard, manage
from ...services.selection import character
from .menus import draw_create, draw_previews, draw_selects, draw_tile_menu, draw_uses
from .sidebar import draw_toggles


def _on_a_pose(context: Any) -> bool:
    asset = getattr(context, "asset", None)
    return asset is not None and asset.id_type == "ACTION"


class POSEWRIGHT_PT_pose_asset(Panel):
    bl_label = "Posewright"
    bl_space_type = "FILE_BROWSER"
    bl_region_type = "TOOL_PROPS"

    @classmethod
    def poll(cls, context: Any) -> bool:
        useful = _on_a_pose(context) or character(context) or clipboard.clipboard_file()
        return bool(context.area.ui_type == "ASSETS" and useful)

    def draw(self, context: Any) -> None:
        layout = self.layout
        if _on_a_pose(context):
            draw_toggles(layout)
            row = layout.row(align=True)
            row.operator("posewright.pose_apply", text="Apply")
            row.operator("posewright.pose_blend", text="Blend")
            draw_selects(layout.row(align=True))
            layout.operator("posewright.snippet_insert", text="Insert at Playhead")
            layout.menu("POSEWRIGHT_MT_pose_upkeep")
        draw_create(layout)


class POSEWRIGHT_PT_action_editor(Panel):
    bl_label = "Create Pose Asset"
    bl_space_type = "DOPESHEET_EDITOR"
    bl_region_type = "UI"
    bl_category = "Posewright"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return character(context) is not None

    def draw(self, context: Any) -> None:
        draw_create(self.layout, assign=True)
        if manage.can_go_back(character(context)):
            self.layout.operator("posewright.pose_go_back", icon="LOOP_BACK")


class VIEW3D_AST_posewright(AssetShelf):
    """For when Blender's own pose shelf is off."""

    bl_space_type = "VIEW_3D"
    bl_options = {"NO_ASSET_DRAG"}
    if SHELF_HAS_OPERATORS:
        bl_activate_operator = "POSEWRIGHT_OT_pose_apply"
        bl_drag_operator = "POSEWRIGHT_OT_pose_blend"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(context.mode == "POSE" and not poses_tab.yields_to_blender())

    @classmethod
    def asset_poll(cls, asset: Any) -> bool:
        return bool(asset.id_type == "ACTION")

    @classmethod
    def draw_context_menu(cls, context: Any, asset: Any, layout: Any) -> None:
        layout.menu_contents("POSEWRIGHT_MT_pose")


def _context_menu(self: Any, context: Any) -> None:
    if _on_a_pose(context):
        self.layout.separator()
        if built_in_is_on():  # which has entries of the same names
            self.layout.menu("POSEWRIGHT_MT_pose")
        else:
            draw_uses(self.layout)
            self.layout.menu("POSEWRIGHT_MT_pose_upkeep")


def _tile_menu(self: Any, context: Any) -> None:
    if pose := tiles.right_clicked(context):
        draw_tile_menu(self.layout, pose)


def _in_a_library(context: Any) -> bool:
    """Tell whether the active asset is a pose of another file, which Blender's buttons skip."""
    return _on_a_pose(context) and not context.asset.local_id


def _tag_buttons(self: Any, context: Any) -> None:
    if _in_a_library(context):
        column = self.layout.column(align=True)
        column.operator("posewright.pose_tag", text="Edit Tags...").several = True
        column.operator("posewright.pose_describe", text="Edit Description...").several = True


def _preview_buttons(self: Any, context: Any) -> None:
    if _in_a_library(context):
        draw_previews(self.layout.column(align=True), {"several": True})


def _on_header(self: Any, context: Any) -> None:
    stay_first()


_ADDED: dict[str, Any] = {
    "ASSETBROWSER_MT_context_menu": _context_menu,
    "ASSETBROWSER_MT_editor_menus": _on_header,
    "ASSETBROWSER_PT_metadata_preview": _preview_buttons,
    "ASSETBROWSER_PT_metadata_tags": _tag_buttons,
    "UI_MT_button_context_menu": _tile_menu,
}


def attach() -> None:
    for menu, draw in _ADDED.items():
        getattr(bpy.types, menu).append(draw)


def detach() -> None:
    for menu, draw in _ADDED.items():
        getattr(bpy.types, menu).remove(draw)


CLASSES = (POSEWRIGHT_PT_pose_asset, POSEWRIGHT_PT_action_editor, VIEW3D_AST_posewright)
