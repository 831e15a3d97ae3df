"""What is active and selected for the Drivers tab's operators and panels."""

import math
from contextlib import suppress
from typing import Any

import bpy
from bpy.types import Object

from ...bridge.pose_driver import rig_state
from ...bridge.pose_driver.plan import solver_for
from ...bridge.rig import bone_selection
from ...core.errors import PosewrightError
from ...core.pose_driver.solver import Solver
from ...properties.pose_driver import drivers_of
from ...properties.poses import LOCAL
from ...services.pose_driver.store import PoseDriver, definition
from ...services.selection import character
from ...services.stack.edit import active_item
from ..poses import gallery, poses_tab

TAB = "Drivers"


def active(context: Any) -> tuple[Any, Any, Any]:
    """Return the character's stored drivers, the active one, and that one's active target."""
    with suppress(PosewrightError):
        if rig := character(context):
            driver = active_item(group := drivers_of(rig), "driver")
            return group, driver, driver and active_item(driver, "target")
    return None, None, None


def redraw() -> None:
    """Redraw the viewports, after a change that was not made by one of their buttons."""
    for window in bpy.context.window_manager.windows:
        for area in (each for each in window.screen.areas if each.type == "VIEW_3D"):
            area.tag_redraw()


def handle(item: Any) -> PoseDriver:
    return PoseDriver(item.id_data, item.uid)


def solver_of(item: Any) -> Solver | None:
    """Return a stored driver's solver, or None if it is broken or is a combination."""
    with suppress(PosewrightError):
        return None if item.parents else solver_for(item.id_data, definition(handle(item)))
    return None


def twists(item: Any, target: str) -> list[str]:
    """Return as text the twist that a target has on each source, if the driver measures twist."""
    if (solver := solver_of(item)) is None or not solver.sees_twist:
        return []
    return [f"{round(math.degrees(x))}°" for x in solver.twists()[solver.driver.index(target)]]


def selected(rig: Object) -> list[str]:
    return bone_selection.selected_bones(rig) if rig.mode == "POSE" else []


def movable(driver: PoseDriver) -> list[str]:
    """List the selected bones, less the sources and the controls that pose them."""
    needed = rig_state.upstream(driver.rig, definition(driver).all_sources)
    return [name for name in selected(driver.rig) if name not in needed]


def shown_poses(only_chosen: bool) -> list[Any]:
    """List the poses that the Poses tab shows, or only its active one."""
    if only_chosen:
        return list(filter(None, [poses_tab.active_pose()]))
    shown = gallery.gallery_of(poses_tab.state().library or LOCAL)
    while shown.read_more(1.0):
        pass
    return list(gallery.shown(poses_tab.state()))
