"""Notice edits of the pose assets that targets are linked to, and have the targets follow."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import bpy
from bpy.app.handlers import persistent

from ...bridge.pose_driver import rigify
from ...core.errors import PosewrightError
from ...services.pose_driver import links, store
from ...services.pose_driver.store import PoseDriver
from ...services.poses import storage
from ...services.stack.auto_update import is_busy
from . import drivers_tab, held_pose

# Blender announces neither a changed file nor its own update of a pose, so they are looked for.
INTERVAL = 0.5  # seconds between looks
SLICE = 0.003  # seconds that one look may take; the next goes on from there
_stamps: dict[tuple[int, str], object] = {}
_waiting: set[tuple[int, str]] = set()  # the drivers not yet looked at in this round
_edited: set[int] = set()  # the session_uids of actions, whose drivers go first


def _key(driver: PoseDriver) -> tuple[int, str]:
    return driver.rig.session_uid, driver.uid


def _stamp(driver: PoseDriver) -> object:
    """Return what changes with a driver's poses, or with what may have kept it from following."""
    item, rig = store.item_of(driver), driver.rig
    rows = [(row.link, row.link and links.stamp_of(row)) for row in item.targets]
    places = [each.rotation[:] + each.location[:] for t in item.targets for each in t.sources]
    reading = item.space, item.eval_bone, item.distance, item.error
    return rows, places, reading, rig.data.pose_position, rig.mode == "EDIT", rig.visible_get()


def _look_at(driver: PoseDriver) -> None:
    with suppress(PosewrightError):  # the panel already says what is wrong with such a driver
        if _stamps.get(_key(driver)) != _stamp(driver):
            if links.refresh(driver):
                held_pose.hold_pose(driver.rig)
            _stamps[_key(driver)] = _stamp(driver)
            drivers_tab.redraw()


def follow_all() -> None:
    for driver in list(links.linked_drivers()):
        _look_at(driver)


def _due() -> Iterator[PoseDriver]:
    """Yield the drivers whose poses are known to be edited, and others while there is time."""
    drivers, edited = list(links.linked_drivers()), set(_edited)
    _edited.clear()
    for driver in drivers if edited else ():
        actions = filter(None, (row.link_action for row in store.item_of(driver).targets))
        if any(each.session_uid in edited for each in actions):
            yield driver
    if _waiting.isdisjoint(map(_key, drivers)):
        _waiting.update(map(_key, drivers))
    deadline = time.monotonic() + SLICE
    for driver in drivers:
        if _key(driver) in _waiting and time.monotonic() < deadline:
            _waiting.remove(_key(driver))
            yield driver


def _look() -> float:
    editing = bpy.context.mode.startswith("EDIT_")
    if bpy.data.armatures and not (editing or is_busy() or rigify.generator()):
        for driver in _due():
            _look_at(driver)
    return INTERVAL


@persistent
def _on_update(_scene: Any, graph: Any) -> None:
    if graph.id_type_updated("ACTION"):
        _edited.update(update.id.original.session_uid for update in graph.updates)


def attach() -> None:
    storage.listeners.append(follow_all)
    if not bpy.app.background:
        bpy.app.handlers.depsgraph_update_post.append(_on_update)
        bpy.app.timers.register(_look, first_interval=INTERVAL, persistent=True)


def detach() -> None:
    storage.listeners.remove(follow_all)
    if _on_update in bpy.app.handlers.depsgraph_update_post:
        bpy.app.handlers.depsgraph_update_post.remove(_on_update)
    if bpy.app.timers.is_registered(_look):
        bpy.app.timers.unregister(_look)
    _stamps.clear()
