"""The state of the Poses tab: its library and catalog, the chosen pose, and the options."""

import re
from pathlib import Path
from typing import Any

import bpy

from ...bridge.poses.browser import (
    active_place,
    built_in_is_on,
)
from ...properties.poses import LOCAL, posewright_takes_clicks, selected
from ...services.poses.fitting import ApplyOptions
from ...services.poses.storage import PoseAsset, catalog_path, folder_of
from . import gallery

TAB = "Poses"
# A click does not pose a snippet's first frame, as an insert would then blend with that pose.
SNIPPET_HINT = "This is a snippet. Press Insert at Playhead to key it"
expanded: set[str] = set()  # the catalogs that are open in the tree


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
    library, catalog = state().library or LOCAL, state().catalog.strip(gallery.UNASSIGNED)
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
    return _key(pose) == (state().active_name, state().active_file)


def _key(pose: PoseAsset) -> tuple[str, str]:
    return pose.name, str(pose.file or "")


def is_snippet(pose: PoseAsset) -> bool:
    """Tell whether the tab lists this pose with several frames."""
    return any(each.frames > 1 and _key(each) == _key(pose) for each in gallery.shown(state()))


def is_lit(pose: PoseAsset) -> bool:
    """Tell whether a tile is highlighted: a selected one, or else the active one."""
    return _key(pose) in selected if state().selecting else is_active(pose)


def selected_poses() -> list[PoseAsset]:
    """List the poses of Select Several. Those that the filters hide are left out."""
    keys = set(selected) if state().selecting else None
    return [pose for pose in gallery.shown(state()) if _key(pose) in keys] if keys else []


def select(pose: PoseAsset, through: bool = False) -> None:
    """Select a pose or deselect it. `through` selects all from the one that was selected last."""
    keys, key = list(map(_key, gallery.shown(state()))), _key(pose)
    if through and selected and {selected[-1], key} <= set(keys):
        first, last = sorted(map(keys.index, (selected[-1], key)))
        selected[:] = dict.fromkeys([*selected, *keys[first : last + 1]])
    elif key in selected:
        selected.remove(key)
    else:
        selected.append(key)


def select_all() -> None:
    """Select every pose that passes the filters, or none if some are selected."""
    selected[:] = [] if selected_poses() else map(_key, gallery.shown(state()))


def choose(pose: Any) -> None:
    """Make an action or a PoseAsset the tab's active pose. None chooses nothing."""
    state().active_file = str(getattr(pose, "file", None) or "")
    state().active_name = pose.name if pose else ""


def reveal(pose: Any, library: str | None = None) -> None:
    """Choose a pose, and go to its page once the list has it."""
    choose(pose)
    if library is not None and library != state().library:
        state().library = library
    state().revealing = True


def turn_to_active(page_size: int) -> None:
    """End `reveal` once the library has been read. A filter that hides the pose is cleared."""
    now = state()
    if not gallery.is_current(now.library):
        return
    now.revealing = False
    listed = gallery.gallery_of(now.library or LOCAL).poses
    if (pose := next(filter(is_active, listed), None)) is None:
        return
    if pose not in gallery.shown(now):
        now.search, now.favourites = "", False
    if pose not in gallery.shown(now):
        show_catalog(pose.catalog)
    now.page = gallery.shown(now).index(pose) // page_size


def show_catalog(path: str) -> None:
    """Show a catalog's poses, and open the tree down to it."""
    parts = path.split("/")
    expanded.update("/".join(parts[:depth]) for depth in range(1, len(parts)))
    state().catalog = path


def options(flip: bool, additive: bool, in_place: bool) -> ApplyOptions:
    now = state()
    retarget = {"AUTO": None, "ALWAYS": True, "NEVER": False}[now.retarget]
    reference = now.reference if additive else None
    return ApplyOptions(
        flip, additive, None, reference, retarget, now.source, now.follow_side, in_place=in_place
    )


def yields_to_blender() -> bool:
    """Tell whether clicks on pose assets are left to Blender's own pose library."""
    return built_in_is_on() and not posewright_takes_clicks()
