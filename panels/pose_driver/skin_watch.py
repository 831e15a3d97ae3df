"""Notice, a little at a time while the tab is drawn, that approved fixes may have moved."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import bpy
from bpy.types import Object

from ...bridge.pose_driver.approved_shapes import skin_digests
from ...core.errors import PosewrightError
from ...services.pose_driver import pose_space, store
from ...services.pose_driver.fixes import Fix, by_mesh, fixes_of

_PAUSE = 0.3  # seconds before each look, so that a drag is not slowed by one after another


@dataclass
class _Watch:
    wanted: int | None = None  # the session_uid of the rig to look at next
    looking: Iterator[None] | None = None
    changed: dict[int, list[str]] = field(default_factory=dict)


_watch = _Watch()


def changed_meshes(rig: Object) -> list[str]:
    """Name the meshes whose skinning had changed at the last look, and ask for another look."""
    _watch.wanted = rig.session_uid
    if not bpy.app.timers.is_registered(_go_on):
        _watch.looking = None  # opening a file drops timers
        bpy.app.timers.register(_go_on, first_interval=_PAUSE)
    return _watch.changed.get(rig.session_uid, [])


def _look(rig: Object) -> Iterator[None]:
    fixes: list[Fix] = []
    changed = []
    for driver in store.list_drivers(rig):
        if store.item_of(driver).sculpts:
            fixes += filter(pose_space.holds_a_sculpt, fixes_of([driver]))
            yield None
    for mesh, own in by_mesh(fixes).items():
        for digest in skin_digests(rig, mesh):
            if digest and pose_space.skin_has_changed(own, digest):
                changed.append(mesh.name)
            yield None
    if changed != _watch.changed.get(rig.session_uid, []):
        _watch.changed[rig.session_uid] = changed
        for area in (a for w in bpy.context.window_manager.windows for a in w.screen.areas):
            area.tag_redraw()


def _go_on() -> float | None:
    if any(each.screen.is_animation_playing for each in bpy.context.window_manager.windows):
        return _PAUSE
    if _watch.looking is None:
        rig = next((each for each in bpy.data.objects if each.session_uid == _watch.wanted), None)
        _watch.looking, _watch.wanted = _look(rig) if rig else iter(()), None
    with suppress(StopIteration, PosewrightError, ReferenceError):  # it may be edited meanwhile
        next(_watch.looking)
        return 0.0
    _watch.looking = None
    return None if _watch.wanted is None else _PAUSE


def detach() -> None:
    if bpy.app.timers.is_registered(_go_on):
        bpy.app.timers.unregister(_go_on)
    _watch.looking, _watch.changed = None, {}
