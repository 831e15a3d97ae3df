"""The poses that the sidebar shows. Drawing costs the same for any library."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import bpy

from ...bridge.poses import browser, library
from ...core.errors import PosewrightError
from ...properties.poses import LOCAL, hooks
from ...services.poses import housekeeping, storage
from ...services.poses.storage import PoseAsset

SLICE = 0.03  # seconds of reading between redraws
STALE = 3.0  # seconds after which a library that is on show is looked at again
UNASSIGNED = ":"  # stands for the poses that have no catalog, as no path can have a colon
_libraries: dict[str, "Gallery"] = {}


class Gallery:
    """The poses of one library, read a few files at a time so that the window stays alive."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.poses: tuple[PoseAsset, ...] = ()
        self.version = 0
        self.is_read = False
        self._files: dict[Path, tuple[object, list[PoseAsset]]] = {}
        self._seen: tuple[object, float] = None, 0.0
        self._reading: Iterator[None] | None = None

    def read_if_stale(self) -> None:
        """Start reading the library again if it may have changed."""
        signs = storage.changes[0], bpy.data.filepath, self.name == LOCAL and len(bpy.data.actions)
        if signs != self._seen[0] and self.name == LOCAL:
            self._seen, self.is_read = (signs, time.monotonic()), True
            self._show(storage.find_poses())
        elif signs != self._seen[0] or time.monotonic() > self._seen[1] + STALE:
            self._seen, self._reading = (signs, float("inf")), self._read()
            if not bpy.app.timers.is_registered(read_more):
                bpy.app.timers.register(read_more)

    def read_more(self, seconds: float) -> bool:
        """Go on reading for about this long, and tell whether there is more to read."""
        deadline = time.monotonic() + seconds
        for _ in self._reading or ():
            if time.monotonic() > deadline:
                return True
        if self._reading:
            self._reading, self._seen = None, (self._seen[0], time.monotonic())
        return False

    def _read(self) -> Iterator[None]:
        root, found, paths = library.listed_libraries().get(self.name), [], {}
        with suppress(PosewrightError):
            paths = library.catalog_paths(root)
            found = storage.find_poses() if self.name == LOCAL else []
        catalogs = hash(tuple(paths.items()))
        for number, file in enumerate(library.blend_files(root) if root else ()):
            with suppress(OSError, PosewrightError):
                stamp = file.stat().st_mtime_ns, catalogs, library.is_open(file) and self._seen
                if self._files.get(file, (None,))[0] != stamp:
                    self._files[file] = stamp, []
                    self._files[file] = stamp, storage.poses_in(file, paths)
                    self.version += self.is_read and not library.is_open(file)  # its preview
                found += self._files[file][1]
            if not self.is_read and number % 100 == 24:
                self._show(found)
            yield
        if not self.is_read:
            self.is_read, self.version = True, self.version + 1
        self._show(found)

    def _show(self, found: list[PoseAsset]) -> None:
        poses = tuple(sorted(found, key=lambda pose: pose.name.casefold()))
        if poses != self.poses:
            self.poses, self.version = poses, self.version + 1

    def stamp(self, pose: PoseAsset) -> object:
        """Return a value that changes when the pose may have changed."""
        return self._files.get(pose.file, (None,))[0] if pose.file else storage.changes[0]


def gallery_of(name: str) -> Gallery:
    gallery = _libraries.get(name) or _libraries.setdefault(name, Gallery(name))
    gallery.read_if_stale()
    return gallery


def read_more() -> float | None:
    """Read some more of each library, and redraw if a list changed. This is a timer."""
    before = [gallery.version for gallery in _libraries.values()]
    more = [gallery.read_more(SLICE) for gallery in _libraries.values()]
    if before != [gallery.version for gallery in _libraries.values()]:
        browser.redraw_sidebars()
        if not bpy.app.timers.is_registered(browser.redraw_sidebars):
            # Sub-panels make room for a longer list only when they are drawn a second time.
            bpy.app.timers.register(browser.redraw_sidebars, first_interval=0.1)
    return 0.01 if any(more) else None


def shown(state: Any) -> tuple[PoseAsset, ...]:
    """Return the poses that pass the sidebar's filters."""
    gallery = gallery_of(state.library or LOCAL)
    return _filtered(gallery, gallery.version, state.catalog, state.search, state.favourites)


@lru_cache(maxsize=8)
def _filtered(
    gallery: Gallery, _version: int, catalog: str, search: str, favourites: bool
) -> tuple[PoseAsset, ...]:
    within = f"{catalog}/" if catalog else ""
    return tuple(
        pose
        for pose in housekeeping.matching(gallery.poses, search)
        if f"{pose.catalog or UNASSIGNED}/".startswith(within) and pose.favourite >= favourites
    )


def is_current(name: str) -> bool:
    """Tell whether nothing is left to read of the named library."""
    return not gallery_of(name or LOCAL).read_more(0.0)


def catalogs_of(name: str) -> list[str]:
    root = library.local_root() if name == LOCAL else library.known_libraries().get(name)
    found = {pose.catalog for pose in gallery_of(name).poses}
    with suppress(PosewrightError):
        found |= set(library.catalog_paths(root).values())
    return sorted(found - {""})


def catalogs_near(file: str) -> list[str]:
    """List the catalogs of the library that holds a file, or of the open file for ""."""
    with suppress(PosewrightError):
        if file:
            return sorted(set(library.catalog_paths(library.root_of(Path(file))).values()))
    return catalogs_of(LOCAL)


@bpy.app.handlers.persistent
def _forget(*_: object) -> None:
    _libraries.clear()
    _filtered.cache_clear()
    if bpy.app.timers.is_registered(read_more):
        bpy.app.timers.unregister(read_more)


@bpy.app.handlers.persistent
def _after_undo(*_: object) -> None:
    storage.changes[0] += 1


def attach() -> None:
    for handlers in (bpy.app.handlers.undo_post, bpy.app.handlers.redo_post):
        handlers.append(_after_undo)
    hooks["libraries"] = library.listed_libraries
    bpy.app.handlers.load_pre.append(_forget)


def detach() -> None:
    for handlers in (bpy.app.handlers.undo_post, bpy.app.handlers.redo_post):
        handlers.remove(_after_undo)
    bpy.app.handlers.load_pre.remove(_forget)
    del hooks["libraries"]
    browser.cancel_refresh()
    _forget()
