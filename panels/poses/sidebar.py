"""The Poses tab of the viewport's sidebar."""

from typing import Any

from bpy.types import AddonPreferences, Context, Panel

from ...bridge.poses.shading import background_colour
from ...operators.poses import icons, poses_tab
from ...properties.poses import display
from ...services.poses import manage
from ...services.selection import character
from ..base import SidebarPanel, paragraph, switch
from .catalog_tree import draw_catalogs
from .grid import draw_gallery
from .menus import draw_create, draw_selects


def draw_toggles(layout: Any) -> None:
    row, state = layout.row(align=True), poses_tab.state()
    row.prop(state, "flip", toggle=True, icon="MOD_MIRROR")
    row.prop(state, "additive", toggle=True, icon="SELECT_EXTEND")
    row.prop(state, "in_place", toggle=True)


def _draw_selection(layout: Any) -> None:
    row, count = layout.row(align=True), len(poses_tab.selected_poses())
    row.label(text=f"{count} selected")
    row.operator("posewright.poses_select_all", text="None" if count else "All")
    menu = row.row(align=True)
    menu.enabled = count > 0
    menu.menu("POSEWRIGHT_MT_selected_poses")


class _PosesPanel(SidebarPanel):
    bl_category = poses_tab.TAB


class POSEWRIGHT_PT_poses(_PosesPanel):
    bl_label = "Pose Library"

    def draw(self, context: Context) -> None:
        layout, state, rig = self.layout, poses_tab.state(), character(context)
        if rig is None:
            paragraph(context, layout, "Select an armature to pose.", "INFO")
        draw_create(layout)
        if rig is not None and manage.can_go_back(rig):
            layout.operator("posewright.pose_go_back", icon="LOOP_BACK")
        column = layout.column(align=True)
        row = column.row(align=True)
        row.prop(state, "library", text="", icon="ASSET_MANAGER")
        row.popover("POSEWRIGHT_PT_pose_display", text="", icon="IMGDISPLAY")
        row = column.row(align=True)
        row.prop(state, "search", text="", icon="VIEWZOOM", placeholder="Search")
        row.prop(state, "favourites", text="", icon="SOLO_ON" if state.favourites else "SOLO_OFF")
        row.prop(state, "selecting", text="", icon="RESTRICT_SELECT_OFF")
        draw_catalogs(layout)
        if state.selecting:
            _draw_selection(layout)
        else:
            draw_toggles(layout)
        draw_gallery(context, layout)
        icons.drawn()
        if (pose := poses_tab.active_pose()) is None or state.selecting:
            return
        row = layout.row(align=True)
        row.prop(state, "amount", text=pose.name, slider=True, translate=False)
        row.menu("POSEWRIGHT_MT_pose", text="", icon="DOWNARROW_HLT")
        column = layout.column(align=True)
        draw_selects(column.row(align=True))
        row = column.split(factor=0.62, align=True)
        row.operator("posewright.snippet_insert", text="Insert at Playhead")
        row.prop(state, "insert_mode", text="")


class POSEWRIGHT_PT_pose_search(Panel):
    bl_label = "Search Poses"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"

    def draw(self, context: Any) -> None:
        self.layout.activate_init = True
        self.layout.prop(poses_tab.state(), "search", text="", icon="VIEWZOOM")


class POSEWRIGHT_PT_pose_display(Panel):
    bl_label = "Display"
    bl_description = "The size of the thumbnails, and how many a page has"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"

    def draw(self, context: Any) -> None:
        layout, state = self.layout, poses_tab.state()
        layout.prop(state, "as_list")
        if isinstance(preferences := display(), AddonPreferences):
            column = layout.column()
            column.active = not state.as_list
            column.prop(preferences, "tile_size", slider=True)
            layout.prop(preferences, "rows")
            column.prop(preferences, "play_snippets")


class POSEWRIGHT_PT_pose_previews(_PosesPanel):
    """The scene's Workbench settings, which Blender shows only while that is its engine."""

    bl_label = "Preview Look"
    bl_parent_id = "POSEWRIGHT_PT_poses"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout, scene, shading = self.layout, context.scene, context.scene.display.shading
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(shading, "light")
        layout.prop(shading, "color_type")
        if shading.color_type == "SINGLE":
            layout.prop(shading, "single_color", text=" ")
        if owner := background_colour():
            row = layout.row()
            row.active = not scene.render.film_transparent
            row.prop(*owner, text="Background")
        layout.prop(scene.render, "film_transparent")
        layout.prop(shading, "show_cavity")
        layout.prop(shading, "show_object_outline")


class POSEWRIGHT_PT_pose_options(_PosesPanel):
    bl_label = "Options"
    bl_parent_id = "POSEWRIGHT_PT_poses"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, state = self.layout, poses_tab.state()
        layout.use_property_split, layout.use_property_decorate = True, False
        switch(layout, state, "follow_side")
        row = layout.row()
        row.active = state.additive
        row.prop(state, "reference")
        layout.prop(state, "retarget")
        layout.prop(state, "source")


class POSEWRIGHT_PT_flip(_PosesPanel):
    bl_label = "Flip"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return character(context) is not None

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, character(context)
        data: Any = rig.data
        layout.operator("posewright.pose_flip", icon="MOD_MIRROR")
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(data.posewright, "mirror_axis")
        if bone := data.bones.active:
            layout.prop(bone, "posewright_flip", text=bone.name, translate=False)


CLASSES = (
    POSEWRIGHT_PT_poses,
    POSEWRIGHT_PT_pose_search,
    POSEWRIGHT_PT_pose_display,
    POSEWRIGHT_PT_pose_options,
    POSEWRIGHT_PT_pose_previews,
    POSEWRIGHT_PT_flip,
)
