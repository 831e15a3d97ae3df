"""Keep an animated rig's unkeyed pose through an edit of its pose drivers.

Setting any property of a driver makes a window evaluate the frame again, once the edit has
returned. That would take the arm back to its keys just as its corrective is to be sculpted.
"""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...bridge.anim import actions, sampling
from ...bridge.poses.values import Property
from ...core.math.vec import Array


@dataclass
class _Hold:
    rig: int | None = None  # its session_uid
    frame: float = 0.0
    waited: bool = False
    values: list[tuple[Property, Array]] = field(default_factory=list)


_hold = _Hold()


def hold_pose(rig: Object) -> None:
    """Put the rig's current values back if the window now evaluates this frame again."""
    if bpy.app.background:
        return
    detach()
    _hold.rig, _hold.frame = rig.session_uid, bpy.context.scene.frame_current_final
    bpy.app.handlers.frame_change_pre.append(_remember)
    bpy.app.handlers.frame_change_post.append(_put_back)
    bpy.app.timers.register(_let_go)


def _remember(scene: Scene, *_: Any) -> None:
    rig = next((obj for obj in scene.objects if obj.session_uid == _hold.rig), None)
    if rig is None or scene.frame_current_final != _hold.frame:
        _hold.rig = None
        return
    used = {actions.assigned(rig)[0], *(strip.action for strip in sampling.nla_strips(rig))}
    paths = {path for action in used if action for path in actions.playing(action, rig)}
    _hold.values = [(each, each.get()) for path in paths if (each := Property.find(rig, path))]


def _put_back(*_: Any) -> None:
    while _hold.values:
        each, values = _hold.values.pop()
        if not np.array_equal(each.get(), values):
            each.set(values)
            each.root.update_tag()


def _let_go() -> float | None:
    """End the hold on this timer's second call, as timers run just before the window evaluates."""
    if not _hold.waited:
        _hold.waited = True
        return 0.0
    _stop_listening()
    return None


def _stop_listening() -> None:
    handlers = bpy.app.handlers
    for listed, own in (
        (handlers.frame_change_pre, _remember),
        (handlers.frame_change_post, _put_back),
    ):
        if own in listed:
            listed.remove(own)
    _hold.rig, _hold.waited, _hold.values = None, False, []


def detach() -> None:
    _stop_listening()
    if bpy.app.timers.is_registered(_let_go):
        bpy.app.timers.unregister(_let_go)
