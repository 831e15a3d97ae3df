"""The Poses tab's Blend slider, which takes the pose that was applied last back or further."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.anim import data_paths
from ...bridge.system import bulk
from ...bridge.system.fingerprint import Fingerprint
from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.poses.model import REST, ROTATIONS
from ...properties import poses as stored
from ...services.poses.apply import PoseBlend, PoseReport
from ...services.selection import character
from .poses_tab import active_pose, options, state


@dataclass
class _Drag:
    blend: PoseBlend
    amount: float
    undriven: Array  # which bones have no driver, as a driven one changes when it is evaluated
    left: str  # the fingerprint of things as the blend left them


_drag: list[_Drag] = []


def _fingerprint(rig: Object, undriven: Array) -> str:
    """Sum up the rig's pose and the tab's choices, to notice when the blend is out of date."""
    now, bones = state(), rig.pose.bones
    paths = (".location", ".scale", *ROTATIONS)
    rows = undriven if len(undriven) == len(bones) else slice(None)
    pose = (bulk.read_floats(bones, path[1:], len(REST[path]))[rows].round(5) for path in paths)
    toggles = now.flip, now.additive, now.in_place
    return str(Fingerprint(bones[0].as_pointer(), active_pose(), *toggles, *pose))


def remember(blend: PoseBlend, factor: float) -> None:
    """Keep a blend that was just applied, so that the slider can take it back or further."""
    _drag.clear()
    if not blend.applier.is_empty:
        rig = blend.applier.rig
        curves = rig.animation_data.drivers if rig.animation_data else ()
        driven = {found[0] for c in curves if (found := data_paths.bone_channel(c.data_path))}
        undriven = ~np.isin(rig.pose.bones.keys(), list(driven))
        _drag.append(_Drag(blend, 100 * factor, undriven, _fingerprint(rig, undriven)))


def _current() -> _Drag | None:
    """Return the blend that was applied last, if nothing has changed since."""
    rig = character(bpy.context)
    if not (_drag and rig and rig.pose and rig.pose.bones):
        return None
    return _drag[0] if _drag[0].left == _fingerprint(rig, _drag[0].undriven) else None


def _get_amount() -> float:
    return drag.amount if (drag := _current()) else 0.0


def take_back() -> None:
    """Undo the pose that was applied last, if nothing has changed since."""
    if drag := _current():
        drag.blend.show(0.0)
    _drag.clear()


def blend_active(rig: Object, factor: float) -> PoseReport:
    """Apply the tab's active pose, going on from the last blend of it if that still holds."""
    drag, pose, now = _current(), active_pose(), state()
    assert pose is not None
    chosen = options(now.flip, now.additive, now.in_place)
    blend = drag.blend if drag else PoseBlend(rig, pose, chosen)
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


def _handler_lists() -> list[Any]:
    return [bpy.app.handlers.undo_pre, bpy.app.handlers.redo_pre, bpy.app.handlers.load_pre]


def attach() -> None:
    stored.hooks.update(get_amount=_get_amount, set_amount=_set_amount)
    for handlers in _handler_lists():
        handlers.append(_drop_drag)


def detach() -> None:
    for handlers in _handler_lists():
        handlers.remove(_drop_drag)
    del stored.hooks["get_amount"], stored.hooks["set_amount"]
    _drop_drag()
