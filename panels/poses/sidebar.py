"""The Poses tab of the viewport's sidebar."""

from typing import Any

from bpy.types import Context, Panel

from ...api import PoseAsset
from ...operators.poses import gallery, poses_tab
from ...operators.poses.navigation import grid_shape
from ...properties.poses import LOCAL
from ...services.poses import manage
from ...services.selection import character
from ..base import SidebarPanel, paragraph, switch
from .menus import draw_create, draw_selects

TILE = 3.4  # the height of a thumbnail, in rows


def draw_toggles(layout: Any) -> None:
    row, state = layout.row(align=True), poses_tab.state()
    row.prop(state, "flip", toggle=True, icon="MOD_MIRROR")
    row.prop(state, "additive", toggle=True, icon="SELECT_EXTEND")


def draw_gallery(context: Any, layout: Any) -> None:
    """Draw the current page of poses, and the buttons that go to the other pages."""
    state, (columns, size) = poses_tab.state(), grid_shape(context)
    poses = gallery.shown(state)
    if not poses:
        read = gallery.gallery_of(state.library or LOCAL).is_read
        empty = "No poses match." if state.search or state.catalog else "No poses here yet."
        layout.label(text=empty if read else "Reading the library...", icon="INFO")
        return
    if state.revealing:
        found = next((n for n, pose in enumerate(poses) if poses_tab.is_active(pose)), None)
        if found is not None or gallery.is_current(state.library):
            state.page, state.revealing = state.page if found is None else found // size, False
    pages = -(-len(poses) // size)
    page = min(state.page, pages - 1)
    shown = poses[page * size : (page + 1) * size]
    grid = layout.column(align=True)
    for first in range(0, len(shown), columns):
        row = grid.split(factor=1 / columns, align=True) if columns > 1 else grid
        for pose in shown[first : first + columns]:
            _draw_pose(row.column(align=True), state, pose)
        for _ in range(columns - len(shown[first : first + columns])):
            row.column()
    if pages > 1:
        row = layout.row(align=True)
        row.operator("posewright.poses_page", text="", icon="TRIA_LEFT").page = (page - 1) % pages
        middle = row.row()
        middle.alignment = "CENTER"
        middle.label(text=f"{page + 1} of {pages}")
        row.operator("posewright.poses_page", text="", icon="TRIA_RIGHT").page = (page + 1) % pages


def _draw_pose(layout: Any, state: Any, pose: PoseAsset) -> None:
    icon = gallery.icon_of(state.library or LOCAL, pose, state.flip)

    def button(where: Any, **look: Any) -> None:
        given = where.operator("posewright.pose_apply", translate=False, **look)
        given.pose, given.file = pose.name, str(pose.file or "")

    if not state.as_list:
        # A button cannot scale its icon, so a bare one lies over a picture that takes no room.
        picture = layout.column(align=True)
        picture.ui_units_y = 0.001
        picture.template_icon(icon, scale=TILE)
        cover = layout.column(align=True)
        cover.scale_y = TILE
        button(cover, text=" ", emboss=False)
    name = pose.name if pose.frames == 1 else f"{pose.name} ({pose.frames})"
    if len(name) > 12 and not state.as_list:  # names in a series differ at the end
        name = f"{name[:6]}…{name[-4:]}"
    button(
        layout,
        text=name,
        depress=poses_tab.is_active(pose),
        icon_value=icon if state.as_list else 0,
    )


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
        column.prop(state, "library", text="", icon="ASSET_MANAGER")
        column.prop(state, "catalog", text="", icon="OUTLINER", placeholder="All Catalogs")
        row = column.row(align=True)
        row.prop(state, "search", text="", icon="VIEWZOOM", placeholder="Search")
        row.prop(state, "as_list", text="", icon="LONGDISPLAY")
        draw_toggles(layout)
        draw_gallery(context, layout)
        if (pose := poses_tab.active_pose()) is None:
            return
        row = layout.row(align=True)
        row.prop(state, "amount", text=pose.name, slider=True, translate=False)
        row.menu("POSEWRIGHT_MT_pose", text="", icon="DOWNARROW_HLT")
        column = layout.column(align=True)
        draw_selects(column.row(align=True))
        column.operator("posewright.snippet_insert", text="Insert at Playhead", icon="KEYINGSET")


class POSEWRIGHT_PT_pose_search(Panel):
    bl_label = "Search Poses"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"

    def draw(self, context: Any) -> None:
        self.layout.activate_init = True
        self.layout.prop(poses_tab.state(), "search", text="", icon="VIEWZOOM")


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
    POSEWRIGHT_PT_pose_options,
    POSEWRIGHT_PT_flip,
)
