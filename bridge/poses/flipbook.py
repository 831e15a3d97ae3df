"""Keep a snippet's moving preview in a custom property of its action."""

import zlib
from typing import Any

import numpy as np
from bpy.types import Action

from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.poses.thumbnails import FLIPBOOK_FRAMES, SIZE, Preview
from . import assets

PROPERTY = "posewright_preview"
VERSION = 1


def write(action: Action, preview: Preview) -> None:
    """Give an asset its thumbnail, and its moving preview or none."""
    if _stored(action).get("version", VERSION) > VERSION:
        raise PosewrightError(
            f"The preview of '{action.name}' was made by a newer Posewright. Update it."
        )
    assets.write_preview(action.preview_ensure(), preview.still)
    if preview.flipbook is not None:
        frames = zlib.compress(preview.flipbook.astype("<i4").tobytes())
        action[PROPERTY] = {"version": VERSION, "still": _digest(preview.still), "frames": frames}
    elif action.get(PROPERTY) is not None:
        del action[PROPERTY]


def read(action: Action) -> Array | None:
    """Return the frames, (n, SIZE, SIZE) packed RGBA, unless the thumbnail has been replaced."""
    stored, still = _stored(action), assets.read_preview(action)
    if still is None or stored.get("version") != VERSION or stored.get("still") != _digest(still):
        return None
    try:
        data = zlib.decompressobj().decompress(stored["frames"], 4 * FLIPBOOK_FRAMES * SIZE**2)
        return np.frombuffer(data, "<i4").reshape(-1, SIZE, SIZE) if data else None
    except (zlib.error, KeyError, TypeError, ValueError):
        return None  # the thumbnail still serves


def _stored(action: Action) -> dict[str, Any]:
    stored = action.get(PROPERTY)
    return dict(stored.to_dict()) if hasattr(stored, "to_dict") else {}


def _digest(pixels: Array) -> str:
    return f"{zlib.crc32(pixels.astype('<i4').tobytes()):08x}"
