"""Highlight the selected chain on both rigs, in each viewport whose Chains panel is open."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Object

from ..core.math import vec
from ..core.math.vec import Array
from ..properties.stack_types import Stack
from ..services.stack.chain_edit import SIDES, ends_of, rig_of
from ..services.stack.edit import active_item
from .base import SidebarPanel, shown_stack
from .overlays import draw_lines

COLOUR = (1.0, 0.9, 0.1)
OUTLINE = (0.0, 0.0, 0.0, 0.8)  # so that the colour shows on a pale mesh
JOINT_SIZE = 0.2  # of the mean length of the chain's bones
_CORNERS = np.array([(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0), (1, 0, 0)], float)
_DIAMOND = np.stack([np.roll(_CORNERS, axis, axis=1) for axis in range(3)])  # (3, 5, 3)
_handles: list[Any] = []
# Python cannot ask whether a panel is open, so the sidebar says so as it draws.
_open: set[int] = set()  # areas, by their pointers
_drawn_open: set[int] = set()  # the same, as of each area's last redraw


def note_panel(context: Context, is_open: bool) -> None:
    """Note whether this area's Chains panel is open. The sidebar says False, and it says True."""
    (_open.add if is_open else _open.discard)(context.area.as_pointer())
    if _open != _drawn_open and not bpy.app.timers.is_registered(_redraw_changed):
        bpy.app.timers.register(_redraw_changed)


def _redraw_changed() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.as_pointer() in _open ^ _drawn_open:
                area.tag_redraw()
    _drawn_open.clear()
    _drawn_open.update(_open)


def joints_of(rig: Object, first: str, last: str) -> Array:
    """Return the world points, (N, 3), of the posed chain's heads and of its last tail."""
    top, end = rig.pose.bones.get(first), rig.pose.bones.get(last)
    if top is None or end is None:
        return np.empty((0, 3))
    line = [end, *end.parent_recursive]
    # A control rig's deforming bones may hang from others, and then only the ends are known.
    bones = line[line.index(top) :: -1] if top in line else [top, end]
    points = [*(bone.head for bone in bones), end.tail]
    return np.array([rig.matrix_world @ point for point in points])


def chain_lines(stack: Stack) -> Iterator[tuple[Any, tuple[float, ...], float]]:
    """Yield the highlight as (N, points, 3) polylines, each with a colour and a width."""
    if (chain := active_item(stack, "chain")) is None:
        return
    for side in SIDES:
        rig = rig_of(stack, side)
        if rig is None or rig.pose is None or not (side == "target" or rig.visible_get()):
            continue
        if len(points := joints_of(rig, *ends_of(chain, side))):
            size = JOINT_SIZE * vec.norm(np.diff(points, axis=0)).mean()
            joints = (points[:-1, None, None] + size * _DIAMOND).reshape(-1, *_DIAMOND.shape[1:])
            yield points[None], OUTLINE, 7.0
            yield points[None], (*COLOUR, 1.0), 4.0
            yield joints, (*COLOUR, 1.0), 1.5


def is_shown(area: Any) -> bool:
    """Tell whether a viewport has its overlays on, and its Chains panel open in the sidebar."""
    space, sidebar = area.spaces.active, next(r for r in area.regions if r.type == "UI")
    on_our_tab = space.show_region_ui and sidebar.active_panel_category == SidebarPanel.bl_category
    return bool(area.as_pointer() in _open and on_our_tab and space.overlay.show_overlays)


def _draw() -> None:
    context: Any = bpy.context
    if is_shown(context.area) and (stack := shown_stack(context)) and stack.show_chain:
        draw_lines(chain_lines(stack), np.eye(4))


def attach() -> None:
    if not bpy.app.background:
        _handles.append(bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW"))


def detach() -> None:
    while _handles:
        bpy.types.SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")
    if bpy.app.timers.is_registered(_redraw_changed):
        bpy.app.timers.unregister(_redraw_changed)
    _open.clear()
