"""Blender processes that answer requests, a line of JSON each way, and may crash or hang.

Nothing here imports bpy, which needs a main thread. So any thread can use it, a Dask worker's too.
"""

import faulthandler
import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from .messages import Done, Fatal, Lost, Payload, Reply, Request, decode_reply, encode_reply

_MARK = b"posewright-reply "  # Blender prints to the same pipe as it starts
_START_LIMIT = 600.0  # seconds; a cold start from a network drive is slow
_START_TRIES = 3
_IDLE_LIMIT = 20.0
_SCRATCH = ("POSEWRIGHT_WORKER_SCRATCH", "TMPDIR", "TEMP", "TMP")
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Worker:
    """One Blender process, which answers one request at a time."""

    def __init__(self, module: str, blender: str) -> None:
        """Start the process, which runs the `serve` function of this package's `module`.

        `blender` is the program, or empty for this Python and its bpy module.
        """
        script = str(Path(__file__).with_name("worker_main.py"))
        python = [sys.executable, "-PB" if sys.dont_write_bytecode else "-P", script]
        quiet = ["--background", "--factory-startup", "--disable-autoexec", "--threads", "1"]
        self.setup: Payload | None = None
        self.idle_since = 0.0
        self._last_error = ""
        self._replies: queue.SimpleQueue[Reply | None] = queue.SimpleQueue()
        self._scratch = tempfile.mkdtemp(prefix="posewright-")  # a killed Blender tidies nothing
        self._process = subprocess.Popen(
            [*([blender, *quiet, "--python", script, "--"] if blender else python), module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | _ONE_THREAD | dict.fromkeys(_SCRATCH, self._scratch),
            start_new_session=True,  # Ctrl+C is for the parent alone
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.name = f"{socket.gethostname()}:{self._process.pid}"
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: Request) -> Reply:
        """Send a request and wait for its reply. A worker that takes too long is stopped."""
        with suppress(OSError, ValueError):  # a dead process is noticed below
            self._process.stdin.write(json.dumps(vars(request)).encode() + b"\n")
            self._process.stdin.flush()
        try:
            reply = self._replies.get(timeout=request.limit)
        except queue.Empty:
            self.stop()
            how = f"took over {request.limit:g} s and was stopped"
            return Lost(how, timed_out=True, worker=self.name)
        if reply is None:
            self.stop()
            return Lost(f"crashed ({self._cause()})", worker=self.name)
        return replace(reply, worker=self.name) if isinstance(reply, Done) else reply

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _cause(self) -> str:
        code = self._process.returncode
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return self._last_error if self.setup is None and self._last_error else str(cause)

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.startswith(_MARK) and line.endswith(b"\n"):
                    self._replies.put(decode_reply(json.loads(line.removeprefix(_MARK))))
                elif b"Error" in line:
                    self._last_error = line.decode(errors="replace").strip()
        self._replies.put(None)


class WorkerPool:
    """Keeps as many workers as there are threads that ask at once, each with its last setup."""

    def __init__(self, module: str, blender: str = "") -> None:
        self._start = lambda: Worker(module, blender)
        self._lock = threading.Lock()
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        self._closed = False

    def do(self, setup: Payload, task: Payload, limit: float) -> Reply:
        """Run a task, for at most `limit` seconds, on a worker that has been given `setup`."""
        worker = self._prepared(setup)
        if isinstance(worker, Fatal):
            return worker
        try:
            return worker.ask(Request(limit, task=task))
        finally:
            self._give_back(worker)

    def close(self) -> None:
        with self._lock:
            self._closed, workers = True, list(self._all)
        for worker in workers:
            worker.stop()

    def retire_idle(self, seconds: float) -> None:
        with self._lock:
            for worker in [w for w in self._idle if time.monotonic() - w.idle_since > seconds]:
                self._idle.remove(worker)
                self._all.remove(worker)
                worker.stop()

    def _prepared(self, setup: Payload) -> Worker | Fatal:
        """Take an idle worker or start one, and send it `setup` unless it has that already."""
        for _ in range(_START_TRIES):
            try:
                worker = self._take()
            except OSError as error:
                return Fatal(f"Cannot start a worker ({error}). Try fewer jobs.")
            if worker.setup == setup:
                return worker
            worker.setup = None
            reply = worker.ask(Request(_START_LIMIT, setup=setup))
            if isinstance(reply, Done):
                worker.setup = setup
                return worker
            self._give_back(worker)
            if isinstance(reply, Fatal):
                return reply
            how = reply.how
        return Fatal(f"A worker {how} while it loaded '{setup['rig']}'. Check that file.")

    def _take(self) -> Worker:
        with self._lock:
            if self._closed:
                raise OSError("the batch has stopped")
            while self._idle:
                if (worker := self._idle.pop()).alive:
                    return worker
                self._all.remove(worker)
                worker.stop()
            self._all.add(worker := self._start())
            return worker

    def _give_back(self, worker: Worker) -> None:
        with self._lock:
            worker.idle_since = time.monotonic()
            if worker.alive:
                self._idle.append(worker)
            else:
                self._all.remove(worker)


_resident: dict[str, WorkerPool] = {}
_resident_lock = threading.Lock()


def run_on_dask_worker(module: str, setup: Payload, task: Payload, limit: float) -> dict[str, Any]:
    """Run a task as `WorkerPool.do` does, and return the encoded reply.

    This process outlives the batch, so its pool is kept, and its workers leave once they are idle.
    """
    with _resident_lock:
        if module not in _resident:
            _resident[module] = WorkerPool(module)
            threading.Thread(target=_retire, args=[_resident[module]], daemon=True).start()
    return encode_reply(_resident[module].do(setup, task, limit))


def _retire(pool: WorkerPool) -> None:
    while True:
        time.sleep(_IDLE_LIMIT / 4)
        pool.retire_idle(_IDLE_LIMIT)


def answer(handle: Callable[[Request], Reply]) -> NoReturn:
    """Reply to each request on standard input, in a worker. It exits as soon as its parent does."""
    incoming, outgoing = (os.fdopen(os.dup(n), mode) for n, mode in ((0, "rb"), (1, "wb")))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()

    def listen() -> None:
        try:
            for line in incoming:
                requests.put(Request(**json.loads(line)))
        finally:
            if scratch := os.environ.get(_SCRATCH[0]):  # a parent that was killed cannot tidy it
                shutil.rmtree(scratch, ignore_errors=True)
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            request = requests.get()
            # A hang inside Blender stops that thread too, but not this watchdog.
            faulthandler.dump_traceback_later(request.limit + 60, file=nowhere, exit=True)
            reply = handle(request)
            faulthandler.cancel_dump_traceback_later()
            outgoing.write(b"\n" + _MARK + json.dumps(encode_reply(reply)).encode() + b"\n")
            outgoing.flush()
    finally:
        os._exit(1)
