"""Carry a pose asset from one open file to another, by way of the system's clipboard."""

from pathlib import Path

import bpy
from bpy.types import Action, Object

from ...bridge.poses import assets
from ...bridge.poses import library as files
from ...bridge.poses.capture import capture
from ...core.errors import PosewrightError
from . import previews, storage
from .manage import copy_pose
from .rigs import bones_to_store
from .storage import AnyPose, Destination, Library

# Blender's own library puts the same on the clipboard, so each can paste what the other copied.
_CLIPBOARD = "ASSET-BLEND="


def copy_to_clipboard(rig: Object, name: str, shape_keys: bool = False) -> None:
    """Write the rig's pose to a temporary .blend, and put that file's path on the clipboard."""
    pose, file = (
        capture(rig, bones_to_store(rig, None), shape_keys),
        Path(bpy.app.tempdir, "copied_asset.blend"),
    )
    picture = previews.render(rig, pose).still

    def fill(action: Action) -> None:
        assets.write_pose(action, rig, pose)
        action.asset_mark()
        assets.write_preview(action.preview_ensure(), picture)

    files.write_new(file, name, fill)
    bpy.context.window_manager.clipboard = f"{_CLIPBOARD}{file}"


def clipboard_file() -> Path | None:
    """Return the .blend that the clipboard names, or None if it holds something else."""
    text = bpy.context.window_manager.clipboard
    return Path(text.removeprefix(_CLIPBOARD)) if text.startswith(_CLIPBOARD) else None


def paste_from_clipboard(library: Library | None, catalog: str | None) -> list[AnyPose]:
    """Store a copy of each pose in the clipboard's file, and return the copies."""
    file = clipboard_file()
    if file is None or not file.is_file():
        raise PosewrightError("No pose is on the clipboard. Copy one, and keep that file open.")
    return [copy_pose(pose, Destination(library, catalog)) for pose in storage.find_poses(file)]
