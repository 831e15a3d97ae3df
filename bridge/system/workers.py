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
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

Message: TypeAlias = dict[str, Any]

_MARK = b"posewright-reply "  # Blender prints to the same pipe as it starts
_START_LIMIT = 600.0  # seconds; a cold start from a network drive is slow
_START_TRIES = 3
_IDLE_LIMIT = 20.0
_SCRATCH = ("POSEWRIGHT_WORKER_SCRATCH", "TMPDIR", "TEMP", "TMP")
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Lost(Exception):
    """The process is gone. The message says how, as in "it crashed"."""


class Worker:
    def __init__(self, module: str, blender: str) -> None:
        """`blender` is the program, or empty for this Python and its bpy module."""
        script = str(Path(__file__).with_name("worker_main.py"))
        python = [sys.executable, "-P", *["-B"] * sys.dont_write_bytecode, script]
        quiet = ["--background", "--factory-startup", "--disable-autoexec", "--threads", "1"]
        self.setup: Message | None = None
        self.idle_since = 0.0
        self._last_words = ""
        self._replies: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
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

    def ask(self, request: Message, limit: float) -> Message:
        with suppress(OSError, ValueError):  # a dead process is noticed below
            self._process.stdin.write(json.dumps(request | {"limit": limit}).encode() + b"\n")
            self._process.stdin.flush()
        try:
            reply = self._replies.get(timeout=limit)
        except queue.Empty:
            self.stop()
            raise Lost(f"took over {limit:g} s and was stopped") from None
        if reply is None:
            self.stop()
            raise Lost(f"crashed ({self._cause()})")
        return reply

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _cause(self) -> str:
        code = self._process.returncode
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return self._last_words if self.setup is None and self._last_words else str(cause)

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.startswith(_MARK) and line.endswith(b"\n"):
                    self._replies.put(json.loads(line.removeprefix(_MARK)))
                elif b"Error" in line:
                    self._last_words = line.decode(errors="replace").strip()
        self._replies.put(None)


class WorkerPool:
    """As many workers as there are threads that ask at once. Each keeps its last setup."""

    def __init__(self, module: str, blender: str = "") -> None:
        self._start = lambda: Worker(module, blender)
        self._lock = threading.Lock()
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        self._closed = False

    def do(self, setup: Message, task: Message, limit: float) -> Message:
        """The reply; or "lost" if the task cost the worker; or "fatal" if no task can be done."""
        worker = self._prepared(setup)
        if not isinstance(worker, Worker):
            return worker
        try:
            return worker.ask({"task": task}, limit) | {"worker": worker.name}
        except Lost as how:
            return {"lost": str(how), "worker": worker.name}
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

    def _prepared(self, setup: Message) -> Worker | Message:
        for _ in range(_START_TRIES):
            try:
                worker = self._take()
            except (Lost, OSError) as error:
                return {"fatal": f"Cannot start a worker ({error}). Try fewer jobs."}
            try:
                if worker.setup != setup:
                    worker.setup = None
                    if "fatal" in (reply := worker.ask({"setup": setup}, _START_LIMIT)):
                        self._give_back(worker)
                        return reply
                    worker.setup = setup
                return worker
            except Lost as how:
                self._give_back(worker)
                reason = str(how)
        return {"fatal": f"A worker {reason} while it loaded '{setup['rig']}'. Check that file."}

    def _take(self) -> Worker:
        with self._lock:
            if self._closed:
                raise Lost("the batch has stopped")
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


def run_on_dask_worker(module: str, setup: Message, task: Message, limit: float) -> Message:
    """As `Crew.do`, in a process that outlives the batch. Its workers leave once they are idle."""
    with _resident_lock:
        if module not in _resident:
            _resident[module] = WorkerPool(module)
            threading.Thread(target=_retire, args=[_resident[module]], daemon=True).start()
    return _resident[module].do(setup, task, limit)


def _retire(pool: WorkerPool) -> None:
    while True:
        time.sleep(_IDLE_LIMIT / 4)
        pool.retire_idle(_IDLE_LIMIT)


def answer(handle: Callable[[Message], Message]) -> NoReturn:
    """The worker's side. It ends as soon as the parent does, however that ends."""
    incoming, outgoing = (os.fdopen(os.dup(n), mode) for n, mode in ((0, "rb"), (1, "wb")))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    requests: queue.SimpleQueue[Message] = queue.SimpleQueue()

    def listen() -> None:
        try:
            for line in incoming:
                requests.put(json.loads(line))
        finally:
            if scratch := os.environ.get(_SCRATCH[0]):  # a parent that was killed cannot tidy it
                shutil.rmtree(scratch, ignore_errors=True)
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            request = requests.get()
            # A hang inside Blender stops that thread too, but not this watchdog.
            faulthandler.dump_traceback_later(request["limit"] + 60, file=nowhere, exit=True)
            reply = handle(request)
            faulthandler.cancel_dump_traceback_later()
            outgoing.write(b"\n" + _MARK + json.dumps(reply).encode() + b"\n")
            outgoing.flush()
    finally:
        os._exit(1)
