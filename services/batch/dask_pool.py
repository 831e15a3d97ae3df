"""Run tasks on a Dask cluster. This is the only module that uses the network."""

import queue
import uuid
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from ...bridge.system.messages import Fatal, Lost, Reply, decode_reply
from ...core.errors import PosewrightError
from .pools import WORKER, Order

_ON_WORKERS = "posewright.bridge.system.dask_worker"
_CONNECT_LIMIT = 10  # seconds
_STOP_LIMIT = 30  # seconds; a machine that has hung must not keep the batch from ending


class DaskPool:
    """A `Pool` whose tasks each hand their order to a process, as bpy cannot run in a thread.

    The functions that it sends are local, and so sent whole. By name, Dask would import this
    module and so bpy. They name no type of this package, which an extension has under another name.
    """

    def __init__(self, address: str) -> None:
        try:
            self._dask = import_module("distributed")
        except ImportError:
            raise PosewrightError(
                "A scheduler needs Dask distributed. Install Posewright with its extra: '.[dask]'."
            ) from None
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_LIMIT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PosewrightError(
                f"Cannot reach the Dask scheduler at '{address}' ({error}). Check the address."
            ) from None
        self._batch = uuid.uuid4().hex
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._futures: list[Any] = []  # kept, as a Ctrl+C that lands in their __del__ is lost

    def submit(self, orders: Sequence[Order]) -> Sequence[object]:
        batch = self._batch

        def posewright(order: Any) -> dict[str, Any]:
            try:
                worker = import_module(_ON_WORKERS)
            except ImportError:
                return {"fatal": "A Dask worker lacks this Posewright. Install it on them all."}
            return dict(worker.run(batch, WORKER, *order))

        futures = list(self._client.map(posewright, orders, pure=False))
        self._futures += futures
        for future in futures:
            future.add_done_callback(self._ended.put)
        return futures

    def next_reply(self, wait: float) -> tuple[object, Reply] | None:
        try:
            future = self._ended.get(timeout=wait)
        except queue.Empty:
            return None
        try:
            reply = decode_reply(future.result())
        except self._dask.KilledWorker:  # Dask has tried it on several
            reply = Lost("crashed, as did each other that tried it")
        except Exception as error:
            cause = str(error) or type(error).__name__
            return future, Fatal(f"The batch lost its workers ({cause}). Run it again.")
        future.release()  # or Dask would do it again if its worker died
        return future, reply

    def close(self) -> None:
        try:
            if self._futures and self._client.status == "running":
                self._stop_workers()
        finally:
            self._client.close()  # which cancels what has not started

    def _stop_workers(self) -> None:
        """Have every worker end the tasks that have started, which Dask would let run on."""
        batch, client = self._batch, self._client

        def stop() -> None:
            import_module(_ON_WORKERS).stop(batch)

        async def everywhere() -> None:
            await client.run(stop, on_error="ignore")

        with suppress(OSError):  # a timeout too; the next run removes any draft that is left
            client.sync(everywhere, callback_timeout=_STOP_LIMIT)
