"""What runs on a Dask worker, whose threads hand their tasks to Blender processes.

The worker outlives a batch, so its pool is kept, and its processes leave once they are idle.
"""

import threading
import time
from typing import Any

from .messages import Fatal, Payload, Reply, encode_reply
from .workers import PAUSE, Steps, WorkerPool

_IDLE_LIMIT = 20.0  # seconds

_lock = threading.Lock()  # for all of these
_pools: dict[str, WorkerPool] = {}
_running: dict[Steps[Reply], str] = {}  # each task, and its batch
_stopped: set[str] = set()


def run(batch: str, module: str, setup: Payload, task: Payload, limit: float) -> dict[str, Any]:
    """Run a task of a batch as `WorkerPool.do` does, and return the encoded reply."""
    with _lock:
        if module not in _pools:
            _pools[module] = WorkerPool(module)
            threading.Thread(target=_retire, args=[_pools[module]], daemon=True).start()
        _running[steps := _pools[module].do(setup, task, limit)] = batch
    try:
        while True:
            with _lock:
                if batch in _stopped:
                    return encode_reply(Fatal("The batch has stopped."))
                next(steps)
            time.sleep(PAUSE)
    except StopIteration as end:
        return encode_reply(end.value)
    finally:
        with _lock:
            del _running[steps]


def stop(batch: str) -> None:
    """End the processes that work for a batch, and refuse its other tasks from now on."""
    with _lock:
        _stopped.add(batch)
        for steps, owner in _running.items():
            if owner == batch:
                steps.close()


def _retire(pool: WorkerPool) -> None:
    while True:
        time.sleep(_IDLE_LIMIT / 4)
        with _lock:
            pool.retire_idle(_IDLE_LIMIT)
