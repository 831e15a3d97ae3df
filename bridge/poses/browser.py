"""What the Asset Browser shows, and the names that differ between Blender's versions."""

from collections.abc import Iterator
from typing import Any

import bpy

KEYMAPS = ("File Browser Main", "Asset Browser Main")  # the first became the second in 5.x
SHELF_HAS_OPERATORS = bpy.app.version >= (5, 0)  # for click and drag; or else a keymap has
_NO_CATALOG = "00000000-0000-0000-0000-000000000000"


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
        known = bpy.context.preferences.filepaths.asset_libraries
        return library if library in known else None, catalog if catalog != _NO_CATALOG else None
    return None, None


def refresh_browsers() -> None:
    """Have the Asset Browsers read their lists again, shortly.

    A refresh just as an asset is marked would read only the open file, and show nothing.
    """
    if not (bpy.app.background or bpy.app.timers.is_registered(_refresh)):
        bpy.app.timers.register(_refresh, first_interval=0.1)


def cancel_refresh() -> None:
    if bpy.app.timers.is_registered(_refresh):
        bpy.app.timers.unregister(_refresh)


def _refresh() -> None:
    for window, area in list(browsers()):
        # While a browser reads its list, every attribute of its context is None, methods too.
        with bpy.types.Context.temp_override(bpy.context, window=window, area=area):
            refresh: Any = bpy.ops.asset.library_refresh
            if refresh.poll():
                refresh()


def built_in_is_on() -> bool:
    return "pose_library" in bpy.context.preferences.addons
