"""Where tasks run: in processes here, or on the workers of a Dask cluster."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from typing import Any, TypeAlias

import bpy

from ...bridge.system.messages import Lost, Reply, decode_reply
from ...bridge.system.workers import WorkerPool
from ...core.errors import PosewrightError
from .payloads import Setup, WorkerTask

Order: TypeAlias = tuple[Setup, WorkerTask, float]  # the setup, the task and its time limit
_WORKER = "services.batch.worker"
_CONNECT_LIMIT = 10  # seconds


def default_jobs() -> int:
    """Return one job for each core, but few enough that their Blenders fit in the memory."""
    return min(os.cpu_count() or 1, 4)


class LocalPool:
    """Runs tasks in Blender processes on this machine."""

    def __init__(self, jobs: int) -> None:
        self._pool = WorkerPool(_WORKER, bpy.app.binary_path)
        self._threads = ThreadPoolExecutor(jobs)

    def submit(self, orders: Sequence[Order]) -> list[Future[Reply]]:
        return [self._threads.submit(self._pool.do, *order) for order in orders]

    def reply_of(self, future: Future[Reply]) -> Reply:
        return future.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.close()
        self._threads.shutdown()


class DaskPool:
    """Runs tasks on a Dask cluster.

    A Dask task runs in a thread, where bpy cannot, so it hands its order to a process.
    """

    def __init__(self, address: str) -> None:
        try:
            distributed = import_module("distributed")
        except ImportError:
            raise PosewrightError(
                "A scheduler needs Dask distributed. Install Posewright with its extra: '.[dask]'."
            ) from None
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_LIMIT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PosewrightError(
                f"Cannot reach the Dask scheduler at '{address}' ({error}). Check the address."
            ) from None

    def submit(self, orders: Sequence[Order]) -> list[Any]:
        # A local function is sent whole. By name, Dask would import this module and so bpy.
        def posewright(order: Order) -> dict[str, Any]:
            try:
                workers = import_module("posewright.bridge.system.workers")
            except ImportError:
                return {"fatal": "A Dask worker has no Posewright. Install it on every machine."}
            return dict(workers.run_on_dask_worker(_WORKER, *order))

        return list(self._client.map(posewright, orders, pure=False))

    def reply_of(self, future: Any) -> Reply:
        try:
            return decode_reply(future.result())
        except import_module("distributed").KilledWorker:  # Dask has tried it on several
            return Lost("crashed, as did each other that tried it")

    def close(self) -> None:
        self._client.close()  # which cancels what has not started
