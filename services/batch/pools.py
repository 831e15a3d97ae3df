"""Where tasks run: in processes here, or on the workers of a Dask cluster."""

import os
import time
from collections import deque
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Protocol, TypeAlias

import bpy

from ...bridge.system.messages import Reply
from ...bridge.system.workers import PAUSE, Steps, WorkerPool
from ...core.errors import PosewrightError
from .payloads import Setup, WorkerTask

Order: TypeAlias = tuple[Setup, WorkerTask, float]  # the setup, the task and its time limit
WORKER = "services.batch.worker"


class Pool(Protocol):
    def submit(self, orders: Sequence[Order]) -> Sequence[object]:
        """Queue orders, and return a ticket for each."""

    def next_reply(self, wait: float) -> tuple[object, Reply] | None:
        """Return an ended order's ticket and reply, or None if none ends in `wait` seconds."""

    def close(self) -> None:
        """Stop all work, so that nothing more is written. A second call does nothing."""


def default_jobs() -> int:
    """Return one job for each core, but few enough that their Blenders fit in the memory."""
    return min(os.cpu_count() or 1, 4)


class LocalPool:
    """Runs tasks in Blender processes on this machine.

    Blender does not support Python threads, so orders are handed out only as it is polled.
    """

    def __init__(self, jobs: int) -> None:
        self._jobs, self._workers = jobs, WorkerPool(WORKER, bpy.app.binary_path)
        self._queued: deque[Steps[Reply]] = deque()
        self._running: list[Steps[Reply]] = []
        self._ended: deque[tuple[object, Reply]] = deque()

    def submit(self, orders: Sequence[Order]) -> Sequence[object]:
        tickets = [self._workers.do(*order) for order in orders]
        self._queued += tickets
        self._advance()
        return tickets

    def next_reply(self, wait: float) -> tuple[object, Reply] | None:
        deadline = time.monotonic() + wait
        self._advance()
        while not self._ended and time.monotonic() < deadline:
            time.sleep(PAUSE)
            self._advance()
        return self._ended.popleft() if self._ended else None

    def close(self) -> None:
        self._queued.clear()
        while self._running:
            self._running.pop().close()
        self._workers.close()

    def _advance(self) -> None:
        """Collect the replies that have come, and give each free worker its next order."""
        for steps in list(self._running):
            self._step(steps)
        for _ in range(min(self._jobs - len(self._running), len(self._queued))):
            self._running.append(self._queued.popleft())
            self._step(self._running[-1])

    def _step(self, steps: Steps[Reply]) -> None:
        try:
            next(steps)
        except StopIteration as end:
            self._running.remove(steps)
            self._ended.append((steps, end.value))


def cluster_pool(address: str) -> Pool:
    """Connect to a Dask scheduler, if this copy of Posewright has the client and may use it."""
    if find_spec(f"{__package__}.dask_pool") is None:
        raise PosewrightError(
            "This build of the extension has no Dask client. Use the 'posewright' command from "
            "pip, or install the build that 'scripts/dev.py zip --dask' makes."
        )
    if str(__package__).startswith("bl_ext.") and not bpy.app.online_access:
        raise PosewrightError(
            f"Blender's online access is off, so the scheduler at '{address}' cannot be used. "
            "Start Blender with --online-mode, or allow it in Preferences > System > Network."
        )
    from .dask_pool import DaskPool

    return DaskPool(address)
