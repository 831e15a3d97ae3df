"""What the Asset Browser shows, and the names that differ between Blender's versions."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy

from ...core.errors import PosewrightError
from .library import listed_libraries
from .metadata import NO_CATALOG

KEYMAPS = ("File Browser Main", "Asset Browser Main")  # the first became the second in 5.x
SHELF_HAS_OPERATORS = bpy.app.version >= (5, 0)  # for click and drag; or else a keymap has


def browsers() -> Iterator[tuple[Any, Any]]:
    """Yield each Asset Browser's window and area: this window's first, and the biggest first."""
    windows = bpy.context.window_manager.windows
    for window in sorted(windows, key=lambda each: each != bpy.context.window):
        areas = [area for area in window.screen.areas if area.ui_type == "ASSETS"]
        for area in sorted(areas, key=lambda each: -each.width * each.height):
            if area.spaces.active.params:
                yield window, area


def active_place() -> tuple[str | None, str | None]:
    """Return the name of the library and the UUID of the catalog that are shown, or Nones."""
    for _, area in browsers():
        params = area.spaces.active.params
        library, catalog = params.asset_library_reference, params.catalog_id
        known = listed_libraries()
        return library if library in known else None, catalog if catalog != NO_CATALOG else None
    return None, None


def refresh_browsers() -> None:
    """Have the Asset Browsers read their lists again, and the sidebars be drawn, shortly.

    A refresh just as an asset is marked would read only the open file, and show nothing.
    """
    if not (bpy.app.background or bpy.app.timers.is_registered(_refresh)):
        bpy.app.timers.register(_refresh, first_interval=0.1)


def cancel_refresh() -> None:
    for timer in filter(bpy.app.timers.is_registered, (_refresh, redraw_sidebars)):
        bpy.app.timers.unregister(timer)


def redraw_sidebars() -> None:
    for window in bpy.context.window_manager.windows:
        for region in (each for area in window.screen.areas for each in area.regions):
            if region.type == "UI":
                region.tag_redraw()


def _refresh() -> None:
    redraw_sidebars()
    for window, area in list(browsers()):
        # While a browser reads its list, every attribute of its context is None, methods too.
        with bpy.types.Context.temp_override(bpy.context, window=window, area=area):
            refresh: Any = bpy.ops.asset.library_refresh
            if refresh.poll():
                refresh()


def open_in_another_blender(file: Path) -> None:
    """Start another Blender on a file, with the scripts in that file turned off."""
    if not bpy.app.binary_path:
        raise PosewrightError(f"This is not the Blender program. Open '{file}' in Blender.")
    subprocess.Popen([bpy.app.binary_path, "--disable-autoexec", str(file.absolute())])


def built_in_is_on() -> bool:
    return "pose_library" in bpy.context.preferences.addons
