"""Steer the character with the keyboard in the viewport, and record that."""

import math
import time
from typing import Any

import bpy
import numpy as np
from bpy import props
from bpy.types import Context, Event

from ..core.errors import PosewrightError
from ..core.matching.live import Keys
from ..core.math import vec
from ..core.math.vec import Array
from ..properties.stack_types import Stack
from ..services.matching.drive import Drive, why_not
from ..services.selection import stack_character
from .base import StackOperator

VIEW_LAG = 0.25  # seconds by which the view trails the character, so that it does not jolt
POLLS = 2  # of the clock in each frame, so that no frame is shown a whole one late
# The keys and what they do, for the status bar and the panel.
HELP = (
    ("W A S D, Arrows", "Move"),
    ("Shift", "Run"),
    ("Ctrl", "Strafe"),
    ("C", "Slide"),
    ("R", "Record"),
    ("Enter, Click", "Finish"),
    ("Esc", "Cancel"),
)

# The keys that go to the view's right and left, and away from it and towards it.
_WAYS = {"D", "RIGHT_ARROW"}, {"A", "LEFT_ARROW"}, {"W", "UP_ARROW"}, {"S", "DOWN_ARROW"}
_RUN, _STRAFE, _SLIDE = {"LEFT_SHIFT", "RIGHT_SHIFT"}, {"LEFT_CTRL", "RIGHT_CTRL"}, {"C"}
_HELD = set[str]().union(*_WAYS, _RUN, _STRAFE, _SLIDE)
_FINISH, _CANCEL = {"RET", "NUMPAD_ENTER", "LEFTMOUSE"}, {"ESC", "RIGHTMOUSE"}
_POINTER = {"MOUSEMOVE", "INBETWEEN_MOUSEMOVE", "MIDDLEMOUSE", "NDOF_MOTION"}
# With Alt or Ctrl these would change the frame, a value under the mouse, or the scene's camera.
_VIEW = {
    *("WHEELUPMOUSE", "WHEELDOWNMOUSE", "TRACKPADPAN", "TRACKPADZOOM", "MOUSEROTATE"),
    *(f"NUMPAD_{key}" for key in (*range(10), "PLUS", "MINUS")),
}
_running: list["_Session"] = []


def running() -> Drive | None:
    """Return the drive that is going on, if any."""
    return _running[0].drive if _running else None


class _Session:
    """What a drive has in the window: its clock, the keys that are down, and the view."""

    def __init__(self, context: Any, drive: Drive) -> None:
        self.drive, self.held, self._clock = drive, set[str](), time.perf_counter()
        self._area = context.area.as_pointer()
        self._home = context.space_data.region_3d.view_location.copy()
        manager, interval = context.window_manager, 1 / (POLLS * drive.fps)
        self._timer = manager.event_timer_add(interval, window=context.window)
        keys = "     ".join(f"{key}: {action}" for key, action in HELP)
        context.workspace.status_text_set(keys)
        self._describe(context.area)

    def area(self) -> Any:
        """Return the viewport, or None if it has been closed."""
        areas = (area for screen in bpy.data.screens for area in screen.areas)
        return next(
            (a for a in areas if a.as_pointer() == self._area and a.type == "VIEW_3D"), None
        )

    def tick(self, area: Any) -> None:
        """Play the frames that are due, and take the view along."""
        view, now, drive = area.spaces.active.region_3d, time.perf_counter(), self.drive
        pressed = (bool(self.held & keys) for keys in (_RUN, _STRAFE, _SLIDE))
        dt, self._clock = now - self._clock, now
        if frames := drive.step(Keys(self._direction(view), *pressed), dt):
            if view.view_perspective != "CAMERA":
                hips = drive.live.capsule.place + drive.live.size * vec.UP
                left = math.exp(-frames / drive.fps / VIEW_LAG)
                view.view_location = hips + left * (np.array(view.view_location) - hips)
            self._describe(area)

    def close(self) -> None:
        """Put back the scene and the window."""
        self.drive.cancel()
        bpy.context.window_manager.event_timer_remove(self._timer)
        if bpy.context.workspace:
            bpy.context.workspace.status_text_set(None)
        if area := self.area():
            if (view := area.spaces.active.region_3d).view_perspective != "CAMERA":
                view.view_location = self._home
            area.header_text_set(None)
            area.tag_redraw()

    def _direction(self, view: Any) -> Array:
        right = vec.unit(np.array(view.view_matrix[0][:3]) * vec.FLAT)
        to_right, to_left, away, back = (bool(self.held & keys) for keys in _WAYS)
        direction: Array = (to_right - to_left) * right + (away - back) * vec.cross(vec.UP, right)
        return direction

    def _describe(self, area: Any) -> None:
        live, take = self.drive.live, self.drive.recording
        doing = f"Recording frame {take.end}" if take else "Driving"
        area.header_text_set(f"{doing}: {live.lack or live.clip_name}")


class POSEWRIGHT_OT_drive(StackOperator):
    bl_idname = "posewright.drive"
    bl_label = "Drive"
    # With priority it still gets the keys and the clock while the view is being orbited.
    bl_options = {"UNDO", "MODAL_PRIORITY"}

    record: props.BoolProperty(
        name="Record", description="Record from the current frame on", options={"SKIP_SAVE"}
    )

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        if properties.record:
            return (
                "Steer the character with the keyboard from the current frame on. Enter keys its "
                "way on a new empty, which becomes the path, and bakes the result"
            )
        return "Steer the character with the keyboard. Nothing is kept unless you press R to record"

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        if _running:
            return "A character is being driven. Press Enter or Esc first"
        area = bpy.context.area
        return why_not(stack) or (None if area and area.type == "VIEW_3D" else "Use a 3D Viewport")

    @classmethod
    def unregister(cls) -> None:
        _stop()

    def execute(self, context: Context) -> set[Any]:
        target = stack_character(context)
        assert target is not None  # poll has passed
        if context.screen.is_animation_playing:
            bpy.ops.screen.animation_cancel(restore_frame=False)
        try:
            drive = Drive.start(target, self.record)
        except PosewrightError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        for warning in drive.warnings:
            self.report({"WARNING"}, warning)
        _running.append(_Session(context, drive))
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        ended = True
        try:
            answer = self._handle(_running[0], event) if _running else {"CANCELLED"}
            ended = bool(answer & {"FINISHED", "CANCELLED"})
        except PosewrightError as error:
            self.report({"ERROR"}, str(error))
            answer = {"CANCELLED"}
        finally:
            if ended:
                _stop()
        return answer

    def cancel(self, context: Context) -> None:
        """Blender calls this when it loads a file, or closes the window."""
        _stop()

    def _handle(self, session: _Session, event: Event) -> set[str]:
        kind, pressed = event.type, event.value == "PRESS"
        if (area := session.area()) is None or (pressed and kind in _CANCEL):
            return {"CANCELLED"}
        if (pressed and kind in _FINISH) or session.drive.is_full:
            return self._finish(session.drive)
        if kind.startswith("TIMER"):
            session.tick(area)
            return {"PASS_THROUGH"}  # it may be another's, such as that of a smooth change of view
        if kind == "WINDOW_DEACTIVATE":  # the keys will be let go elsewhere
            session.held.clear()
            return {"PASS_THROUGH"}
        if kind in _HELD and event.value in ("PRESS", "RELEASE"):
            (session.held.add if pressed else session.held.discard)(kind)
        elif kind == "R" and pressed:
            session.drive.record()
        elif kind in _POINTER or (kind in _VIEW and not (event.alt or event.ctrl)):
            return {"PASS_THROUGH"}
        return {"RUNNING_MODAL"}

    def _finish(self, drive: Drive) -> set[str]:
        if (report := drive.finish()) is None:
            return {"CANCELLED"}  # so that there is no undo step
        self.report({"INFO"}, f"Recorded frames {report.frame_start} to {report.frame_end}")
        self.warn(report)
        return {"FINISHED"}


def _stop() -> None:
    while _running:
        _running.pop().close()


CLASSES = (POSEWRIGHT_OT_drive,)
