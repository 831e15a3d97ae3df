"""What the pose operators and panels share: the chosen pose and options, and the slider."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...bridge.poses.browser import (
    KEYMAPS,
    SHELF_HAS_OPERATORS,
    active_place,
    built_in_is_on,
    cancel_refresh,
)
from ...bridge.system import bulk
from ...bridge.system.fingerprint import Fingerprint
from ...core.errors import PosewrightError
from ...core.poses.model import REST, ROTATIONS
from ...properties import poses as stored
from ...properties.poses import LOCAL, libraries, ours_wins
from ...services.poses.storage import PoseAsset, catalog_path, folder_of
from ...services.selection import character
from . import gallery
from .use import Blend, Options, PoseReport

__all__ = ["KEYMAPS", "LOCAL", "SHELF_HAS_OPERATORS", "active_place", "built_in_is_on", "libraries"]

TAB = "Poses"


def state() -> Any:
    return bpy.context.window_manager.posewright_poses


def in_sidebar(context: Any, tab: str = TAB) -> bool:
    """The mouse is over this tab."""
    region, area = context.region, context.area
    here = area and region and area.type == "VIEW_3D" and region.type == "UI"
    return bool(here and region.active_panel_category == tab)


def shown_place(context: Any) -> tuple[str, str] | None:
    """In a viewport, the tab's library and catalog, unless it shows all of the open file.

    A panel's button runs in the main region, so `in_sidebar` cannot tell.
    """
    library, catalog = state().library or LOCAL, state().catalog
    in_viewport = context.area and context.area.type == "VIEW_3D"
    return (library, catalog) if in_viewport and (library != LOCAL or catalog) else None


def browser_catalog() -> str:
    key = active_place()[1]
    return catalog_path(key) if key else ""


def asset_at(file: str, name: str) -> PoseAsset:
    return PoseAsset(name, Path(file) if file else None)


def shelf_asset(library: str, identifier: str) -> tuple[str, str]:
    """The file and name in an asset shelf's reference, such as "a/b.blend/Action/Wave"."""
    file, name = re.split(r"(?:^|(?<=\.blend)[/\\])Action[/\\]", identifier, maxsplit=1)
    return str(folder_of(library) / file) if file else "", name


def active_pose() -> PoseAsset | None:
    return asset_at(state().active_file, state().active_name) if state().active_name else None


def is_active(pose: PoseAsset) -> bool:
    return (pose.name, str(pose.file or "")) == (state().active_name, state().active_file)


def choose(pose: Any) -> None:
    state().active_file = str(getattr(pose, "file", None) or "")
    state().active_name = pose.name if pose else ""


def reveal(pose: Any, library: str | None = None) -> None:
    """Choose it, and turn to its page once the list has it."""
    choose(pose)
    if library is not None and library != state().library:
        state().library, state().catalog = library, ""
    state().revealing = True


def options(flip: bool, additive: bool) -> Options:
    now = state()
    retarget = {"AUTO": None, "ALWAYS": True, "NEVER": False}[now.retarget]
    reference = now.reference if additive else None
    return Options(flip, additive, None, reference, retarget, now.source, now.follow_side)


def yields_to_blender() -> bool:
    return built_in_is_on() and not ours_wins()


@dataclass
class _Drag:
    blend: Blend
    amount: float
    left: str  # the fingerprint of things as the blend left them


_drag: list[_Drag] = []


def _fingerprint(rig: Object) -> str:
    now, bones = state(), rig.pose.bones
    paths = (".location", ".scale", *ROTATIONS)
    pose = (bulk.read_floats(bones, path[1:], len(REST[path])).round(5) for path in paths)
    return str(Fingerprint(bones[0].as_pointer(), active_pose(), now.flip, now.additive, *pose))


def remember(blend: Blend, factor: float) -> None:
    """So that the slider can take a pose that was just applied back, or further."""
    _drag[:] = [_Drag(blend, 100 * factor, _fingerprint(blend.applier.rig))]


def _current() -> _Drag | None:
    rig = character(bpy.context)
    if _drag and rig and rig.pose and rig.pose.bones and _drag[0].left == _fingerprint(rig):
        return _drag[0]
    return None


def _get_amount() -> float:
    return drag.amount if (drag := _current()) else 0.0


def take_back() -> None:
    """Undo the pose that was applied last, if nothing has changed since."""
    if drag := _current():
        drag.blend.show(0.0)
    _drag.clear()


def blend_active(rig: Object, factor: float) -> PoseReport:
    drag, pose, now = _current(), active_pose(), state()
    assert pose is not None
    blend = drag.blend if drag else Blend(rig, pose, options(now.flip, now.additive))
    report = blend.finish(factor)
    remember(blend, factor)
    return report


def _set_amount(amount: float) -> None:
    if (rig := character(bpy.context)) and active_pose():
        with suppress(PosewrightError):  # a click on the pose says what is wrong
            blend_active(rig, amount / 100)
            # Blender makes no undo step for a slider that is not saved in the file.
            _cancel_undo_step()
            if not bpy.app.background:
                bpy.app.timers.register(_undo_step, first_interval=0.4)


def _undo_step() -> None:
    bpy.ops.ed.undo_push(message="Blend Pose")


def _cancel_undo_step() -> None:
    if bpy.app.timers.is_registered(_undo_step):
        bpy.app.timers.unregister(_undo_step)


@bpy.app.handlers.persistent
def _drop_drag(*_: object) -> None:
    _cancel_undo_step()
    _drag.clear()


@bpy.app.handlers.persistent
def _on_load(*_: object) -> None:
    _drop_drag()
    gallery.forget()


def _handlers() -> list[tuple[Any, Any]]:
    handlers = bpy.app.handlers
    return [
        (handlers.undo_pre, _drop_drag),
        (handlers.redo_pre, _drop_drag),
        (handlers.load_pre, _on_load),
    ]


def attach() -> None:
    stored.hooks.update(
        catalogs=gallery.catalogs_of, get_amount=_get_amount, set_amount=_set_amount
    )
    for handlers, function in _handlers():
        handlers.append(function)


def detach() -> None:
    for handlers, function in _handlers():
        handlers.remove(function)
    stored.hooks.clear()
    cancel_refresh()
    _on_load()
