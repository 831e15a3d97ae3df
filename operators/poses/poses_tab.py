"""The state of the Poses tab: its library and catalog, the chosen pose, and the options."""

import re
from pathlib import Path
from typing import Any

import bpy

from ...bridge.poses.browser import (
    active_place,
    built_in_is_on,
)
from ...properties.poses import LOCAL, posewright_takes_clicks
from ...services.poses.fitting import ApplyOptions
from ...services.poses.storage import PoseAsset, catalog_path, folder_of

TAB = "Poses"


def state() -> Any:
    return bpy.context.window_manager.posewright_poses


def in_sidebar(context: Any, tab: str = TAB) -> bool:
    """Tell whether the mouse is over this tab of the sidebar."""
    region, area = context.region, context.area
    here = area and region and area.type == "VIEW_3D" and region.type == "UI"
    return bool(here and region.active_panel_category == tab)


def shown_place(context: Any) -> tuple[str, str] | None:
    """Return the tab's library and catalog; None outside a viewport or for the whole open file.

    A panel's button runs in the main region, so `in_sidebar` cannot tell.
    """
    library, catalog = state().library or LOCAL, state().catalog
    in_viewport = context.area and context.area.type == "VIEW_3D"
    return (library, catalog) if in_viewport and (library != LOCAL or catalog) else None


def browser_catalog() -> str:
    key = active_place()[1]
    return catalog_path(key) if key else ""


def asset_at(file: str, name: str) -> PoseAsset:
    return PoseAsset(name, Path(file) if file else None)


def shelf_asset(library: str, identifier: str) -> tuple[str, str]:
    """Split an asset shelf's reference, such as "a/b.blend/Action/Wave", into file and name."""
    file, name = re.split(r"(?:^|(?<=\.blend)[/\\])Action[/\\]", identifier, maxsplit=1)
    return str(folder_of(library) / file) if file else "", name


def active_pose() -> PoseAsset | None:
    return asset_at(state().active_file, state().active_name) if state().active_name else None


def is_active(pose: PoseAsset) -> bool:
    return (pose.name, str(pose.file or "")) == (state().active_name, state().active_file)


def choose(pose: Any) -> None:
    """Make an action or a PoseAsset the tab's active pose. None chooses nothing."""
    state().active_file = str(getattr(pose, "file", None) or "")
    state().active_name = pose.name if pose else ""


def reveal(pose: Any, library: str | None = None) -> None:
    """Choose a pose, and go to its page once the list has it."""
    choose(pose)
    if library is not None and library != state().library:
        state().library, state().catalog = library, ""
    state().revealing = True


def options(flip: bool, additive: bool) -> ApplyOptions:
    now = state()
    retarget = {"AUTO": None, "ALWAYS": True, "NEVER": False}[now.retarget]
    reference = now.reference if additive else None
    return ApplyOptions(flip, additive, None, reference, retarget, now.source, now.follow_side)


def yields_to_blender() -> bool:
    """Tell whether clicks on pose assets are left to Blender's own pose library."""
    return built_in_is_on() and not posewright_takes_clicks()
