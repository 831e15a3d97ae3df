"""The Poses tab's page of thumbnails."""

from functools import lru_cache
from typing import Any

import blf

from ...api import PoseAsset
from ...core.poses.browsing import wrapped
from ...operators.poses import gallery, icons, poses_tab, tiles
from ...operators.poses.navigation import grid_shape, tile_width
from ...properties.poses import LOCAL

ROW = 20  # pixels in a row of the interface
_TEXT_MARGIN = 10  # pixels of a button that its text cannot use


def draw_gallery(context: Any, layout: Any) -> None:
    """Draw the current page of poses, and the buttons that go to the other pages."""
    state, (columns, size) = poses_tab.state(), grid_shape(context)
    if state.revealing:
        poses_tab.turn_to_active(size)
    if not (poses := gallery.shown(state)):
        library = gallery.gallery_of(state.library or LOCAL)
        empty = "No poses match." if library.poses else "No poses here yet."
        layout.label(text=empty if library.is_read else "Reading the library...", icon="INFO")
        return
    pages = -(-len(poses) // size)
    page = min(state.page, pages - 1)
    shown = poses[page * size : (page + 1) * size]
    grid = layout.column(align=state.as_list)
    for first in range(0, len(shown), columns):
        if state.as_list:
            _draw_line(grid, shown[first])
            continue
        row, width = grid.split(factor=1 / columns, align=True), tile_width(context)
        for pose in shown[first : first + columns]:
            _draw_tile(context, row.column(align=True), pose, width)
        for _ in range(columns - len(shown[first : first + columns])):
            row.column()
    if pages > 1:
        row = layout.row(align=True)
        row.operator("posewright.poses_page", text="", icon="TRIA_LEFT").page = (page - 1) % pages
        middle = row.row()
        middle.alignment = "CENTER"
        middle.label(text=f"{page + 1} of {pages}")
        row.operator("posewright.poses_page", text="", icon="TRIA_RIGHT").page = (page + 1) % pages


def _button(layout: Any, pose: PoseAsset, text: str) -> None:
    layout.prop_enum(tiles.group(), tiles.property_of(pose), tiles.ITEM, text=text, translate=False)


def _title(pose: PoseAsset) -> str:
    return f"★ {pose.name}" if pose.favourite else pose.name


def _draw_line(layout: Any, pose: PoseAsset) -> None:
    row = layout.row(align=True)
    row.label(text="", icon_value=icons.still_of(pose))
    _button(row, pose, _title(pose) + (f" ({pose.frames} frames)" if pose.frames > 1 else ""))


def _draw_tile(context: Any, layout: Any, pose: PoseAsset, width: float) -> None:
    """`width` is in pixels at an interface scale of 1."""
    # A button cannot scale its icon, so a bare one lies over a picture that takes no room.
    picture = layout.column(align=True)
    picture.ui_units_y = 0.001
    picture.template_icon(icon := icons.playing_of(pose, context.region), scale=width / ROW)
    cover = layout.column(align=True)
    cover.scale_y, cover.emboss = width / ROW, "NONE"
    _button(cover, pose, " " if icon else "No preview")
    name = layout.column(align=True)
    name.scale_y, name.emboss = 0.8, "NORMAL" if poses_tab.is_lit(pose) else "NONE"
    points = context.preferences.ui_styles[0].widget.points
    for line in _lines(_title(pose), width, points, context.preferences.system.ui_scale):
        _button(name, pose, line)


@lru_cache(maxsize=512)
def _lines(name: str, width: float, points: float, scale: float) -> list[str]:
    blf.size(0, points * scale)
    return wrapped(name, lambda text: blf.dimensions(0, text)[0] <= (width - _TEXT_MARGIN) * scale)
