"""What is active and selected for the Drivers tab's operators and panels."""

from contextlib import suppress
from typing import Any

from bpy.types import Object

from ...bridge.pose_driver import rig_state
from ...bridge.rig import bone_selection
from ...core.errors import PosewrightError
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


def handle(item: Any) -> PoseDriver:
    return PoseDriver(item.id_data, item.uid)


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
