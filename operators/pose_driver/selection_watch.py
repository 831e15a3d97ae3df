"""Make a selected bone's pose driver the active one."""

from typing import Any

import bpy
from bpy.app.handlers import persistent

from ...services.pose_driver.bone_choice import driver_for
from . import drivers_tab

_seen: list[Any] = [None]
# Each selection that has changed the active driver, with the driver that it left.
_left: set[tuple[Any, int]] = set()


def _selection() -> tuple[int, str, tuple[str, ...]] | None:
    """Return the active rig's session_uid, the clicked bone and the selected ones."""
    rig: Any = bpy.context.view_layer.objects.active
    if rig is None or rig.mode != "POSE" or len(rig.posewright_drivers.drivers) < 2:
        return None
    chosen = getattr(bpy.context, "selected_pose_bones_from_active_object", None)
    names = tuple(drivers_tab.selected(rig) if chosen is None else (each.name for each in chosen))
    active = getattr(rig.data.bones.active, "name", "")
    return rig.session_uid, active if active in names else "".join(names[:1]), names


def _follow(selection: Any) -> None:
    group = drivers_tab.active(bpy.context)[0]
    if group and (index := driver_for(group.id_data, *selection[1:])) != group.active_driver:
        _left.add((selection, group.active_driver))
        group.active_driver = index
        drivers_tab.redraw()


@persistent
def _on_update(_scene: Any, graph: Any) -> None:
    if graph.mode == "VIEWPORT" and (now := _selection()) != _seen[0]:
        before, _seen[0] = _seen[0], now
        if before and now and now[1]:
            _follow(now)


@persistent
def _after_undo(*_: Any) -> None:
    """Follow again, as a selection's undo step was made before its driver became active."""
    _seen[0] = now = _selection()
    if (
        now
        and (now, bpy.context.view_layer.objects.active.posewright_drivers.active_driver) in _left
    ):
        _follow(now)


@persistent
def _after_load(*_: Any) -> None:
    _left.clear()
    _seen[0] = _selection()


def _handlers() -> list[tuple[Any, Any]]:
    lists = bpy.app.handlers
    undoing = [(each, _after_undo) for each in (lists.undo_post, lists.redo_post)]
    return [(lists.depsgraph_update_post, _on_update), (lists.load_post, _after_load), *undoing]


def attach() -> None:
    if not bpy.app.background:  # a script's operators must act on the driver that it chose
        for listed, own in _handlers():
            listed.append(own)


def detach() -> None:
    for listed, own in _handlers():
        if own in listed:
            listed.remove(own)
