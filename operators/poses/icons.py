"""The thumbnails of the Poses tab, which are read when first shown. A snippet's moves."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import bpy
import bpy.utils.previews

from ...bridge.poses import assets, flipbook
from ...core.errors import PosewrightError
from ...properties.poses import LOCAL, display
from ...services.poses import storage
from ...services.poses.storage import PoseAsset
from . import gallery, poses_tab

MOST_POSES = 300  # whose icons are kept
FRAME_TIME = 0.16  # seconds
PLAYING_TIME = 30.0  # seconds after the tab was last used, so that an idle window can rest


@dataclass
class _Icons:
    previews: Any = None
    ids: dict[str, list[int]] = field(default_factory=dict)  # a pose's still, and then its frames
    regions: set[int] = field(default_factory=set)  # the addresses of those that show a snippet
    ticked: bool = False  # the drawing under way is for the next frame
    used: float = 0.0


_icons = _Icons()


def still_of(pose: PoseAsset) -> int:
    """Return the icon of a pose's preview, or 0 if it has none."""
    return _ids_of(pose)[0]


def playing_of(pose: PoseAsset, region: Any) -> int:
    """Do as `still_of`, but for a snippet return its current frame and have it drawn again."""
    still, *frames = _ids_of(pose)
    if not (frames and display().play_snippets) or bpy.context.screen.is_animation_playing:
        return still
    now = time.monotonic()
    if not _icons.ticked:
        _icons.used = now
    if now > _icons.used + PLAYING_TIME:
        return still
    _icons.regions.add(region.as_pointer())
    if not bpy.app.timers.is_registered(_tick):
        bpy.app.timers.register(_tick, first_interval=FRAME_TIME)
    return frames[int(now / FRAME_TIME) % len(frames)]


def drawn() -> None:
    """Note that the tab has been drawn, so that the next drawing counts as use of it."""
    _icons.ticked = False


def _tick() -> None:
    for window in bpy.context.window_manager.windows:
        for region in (each for area in window.screen.areas for each in area.regions):
            if region.as_pointer() in _icons.regions:
                region.tag_redraw()
    _icons.regions, _icons.ticked = set(), True


def _ids_of(pose: PoseAsset) -> list[int]:
    state = poses_tab.state()
    stamp = gallery.gallery_of(state.library or LOCAL).stamp(pose)
    key = repr((pose.file, pose.name, state.flip, stamp))
    _icons.ids[key] = _icons.ids.pop(key, []) or _read(key, pose, state.flip)
    if len(_icons.ids) > MOST_POSES:
        oldest = next(iter(_icons.ids))
        for number in range(len(list(filter(None, _icons.ids.pop(oldest))))):
            del _icons.previews[f"{number}{oldest}"]
    return _icons.ids[key]


def _read(key: str, pose: PoseAsset, flipped: bool) -> list[int]:
    pictures, ids = [], []
    with suppress(PosewrightError), storage.opened(pose) as action:
        if (still := assets.read_preview(action)) is not None:
            frames = flipbook.read(action)
            pictures = [still, *([] if frames is None else frames)]
    if _icons.previews is None:
        _icons.previews = bpy.utils.previews.new()
    for number, pixels in enumerate(pictures):
        preview = _icons.previews.new(f"{number}{key}")
        assets.write_preview(preview, pixels[:, ::-1] if flipped else pixels)
        ids.append(int(preview.icon_id))
    return ids or [0]


@bpy.app.handlers.persistent
def _forget(*_: object) -> None:
    if _icons.previews is not None:
        bpy.utils.previews.remove(_icons.previews)
    _icons.previews, _icons.ids = None, {}
    if bpy.app.timers.is_registered(_tick):
        bpy.app.timers.unregister(_tick)


def attach() -> None:
    bpy.app.handlers.load_pre.append(_forget)


def detach() -> None:
    bpy.app.handlers.load_pre.remove(_forget)
    _forget()
