"""Run a batch, while the window stays usable."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import Context, Event, Object, Timer

from ..api import PosewrightError
from ..properties.stack_types import Stack
from ..services.batch import scene_batch
from ..services.batch.scene_batch import BatchOutcome, SceneBatch
from ..services.selection import stack_character
from .base import StackOperator, without_flags

_TICK = 0.02  # seconds; a worker that has finished waits this long for its next clip
_MOST_MESSAGES = 20
_timers: list[Timer] = []


@dataclass
class BatchState:
    """The batch that is under way and how the last one ended, for the panel to draw."""

    running: SceneBatch | None = None
    last: BatchOutcome | None = None


state = BatchState()


def settings() -> Any:
    manager: Any = bpy.context.window_manager
    return manager.posewright_batch


def _start(target: Object) -> SceneBatch:
    state.running, state.last = SceneBatch(target, settings()), None
    return state.running


def _end(batch: SceneBatch, keep: bool = True) -> BatchOutcome:
    state.running = None
    state.last = batch.end(keep)
    return state.last


class POSEWRIGHT_OT_batch(StackOperator):
    bl_idname = "posewright.batch"
    bl_label = "Retarget All"
    bl_description = (
        "Put every clip on this character, with the settings and warps that it has now. "
        "Esc stops, and keeps what is finished"
    )
    bl_options = {"UNDO"}  # a redo panel would run it all again

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return "A batch is running" if state.running else scene_batch.lacks(stack, settings())

    def run(self, context: Context, target: Object) -> None:
        batch = _start(target)
        try:
            while not batch.advance(_TICK):
                pass
        finally:
            self._tell(_end(batch))

    def invoke(self, context: Context, event: Event) -> set[Any]:
        target, manager = stack_character(context), context.window_manager
        assert target is not None  # poll has passed
        try:
            _start(target)
        except PosewrightError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        _timers.append(manager.event_timer_add(_TICK, window=context.window))
        manager.modal_handler_add(self)
        self._shown = -1
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        batch, stopped = state.running, (event.type, event.value) == ("ESC", "PRESS")
        stopped = stopped and not context.screen.is_animation_playing  # that Esc is the playback's
        if batch is None:
            return {"CANCELLED", "PASS_THROUGH"}
        if not (stopped or event.type == "TIMER"):
            return {"PASS_THROUGH"}
        if not (batch.advance() or stopped):
            if self._shown != batch.run.finished:
                self._shown = batch.run.finished
                _show(f"Batch: {self._shown} of {len(batch.run.tasks)} clips. Esc stops")
            return {"PASS_THROUGH"}
        _stop_ticking()
        try:
            self._tell(outcome := _end(batch))
        except PosewrightError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED" if outcome.added else "CANCELLED"}  # files are no undo step

    def cancel(self, context: Context) -> None:
        """Blender is closing the file or the window."""
        detach()

    def _tell(self, outcome: BatchOutcome) -> None:
        for message in (*outcome.warnings[:_MOST_MESSAGES], *outcome.errors[:_MOST_MESSAGES]):
            self.report({"WARNING"}, without_flags(message))
        self.report({"WARNING" if outcome.errors else "INFO"}, f"Batch: {outcome.summary}")


def _show(status: str | None) -> None:
    for window in bpy.context.window_manager.windows:
        window.workspace.status_text_set(status)
        for area in window.screen.areas:
            for region in area.regions if area.type == "VIEW_3D" else ():
                if region.type == "UI":
                    region.tag_redraw()


def _stop_ticking() -> None:
    while _timers:
        bpy.context.window_manager.event_timer_remove(_timers.pop())
        _show(None)


CLASSES = (POSEWRIGHT_OT_batch,)


def attach() -> None:
    """There is nothing until a batch runs."""


def detach() -> None:
    _stop_ticking()
    if state.running:
        with suppress(PosewrightError):  # a report that cannot be written must not stop this
            _end(state.running, keep=False)
    state.last = None
