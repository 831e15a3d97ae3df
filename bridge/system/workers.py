"""Blender processes that answer requests, a line of JSON each way, and may crash or hang.

The parent uses no threads: what has to wait is a generator, which yields until it has its result.
Nothing here imports bpy, so a Dask worker can use it.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, TypeVar

from .file_errors import explain
from .messages import MARK, SCRATCH, Done, Fatal, Lost, Payload, Reply, Request, decode_reply
from .pipes import read_ready

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]

PAUSE = 0.005  # seconds between steps, for a caller that has nothing else to do
_START_LIMIT = 600.0  # seconds; a cold start from a network drive is slow
_START_TRIES = 3
_SCRATCH = (SCRATCH, "TMPDIR", "TEMP", "TMP")
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Or Linux hands numpy's temporary arrays back to the system, and clears them anew for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}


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
        self._listening, self._unread = False, b""
        self._scratch = tempfile.mkdtemp(prefix="posewright-")  # a killed Blender tidies nothing
        self._process = subprocess.Popen(
            [*([blender, *quiet, "--python", script, "--"] if blender else python), module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=_KEEP_MEMORY | os.environ | _ONE_THREAD | dict.fromkeys(_SCRATCH, self._scratch),
            start_new_session=True,  # Ctrl+C is for the parent alone
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.name = f"{socket.gethostname()}:{self._process.pid}"

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: Request) -> Steps[Reply]:
        """Send a request and return its reply. A worker that takes too long is stopped."""
        if not self._listening:  # until it says so, a long request would block on a full pipe
            if not isinstance(greeting := (yield from self._reply(request.limit)), Done):
                return greeting
            self._listening = True
        with suppress(OSError, ValueError):  # a dead process is noticed below
            self._process.stdin.write(json.dumps(vars(request)).encode() + b"\n")
            self._process.stdin.flush()
        reply = yield from self._reply(request.limit)
        return replace(reply, worker=self.name) if isinstance(reply, Done) else reply

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()
        self._process.stdout.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _cause(self) -> str:
        code = self._process.returncode
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return self._last_error if self.setup is None and self._last_error else str(cause)

    def _reply(self, limit: float) -> Steps[Reply]:
        """Return the next reply that the process prints, within `limit` seconds."""
        deadline = time.monotonic() + limit
        while (data := read_ready(self._process.stdout.fileno())) is not None:
            *lines, self._unread = (self._unread + data).split(b"\n")
            for line in lines:
                if line.startswith(MARK):
                    return decode_reply(json.loads(line.removeprefix(MARK)))
                if b"Error" in line:
                    self._last_error = line.decode(errors="replace").strip()
            if data:
                if self._unread.startswith(MARK):  # the rest had to wait for room in the pipe
                    deadline = time.monotonic() + limit
                continue
            if time.monotonic() > deadline:
                self.stop()
                how = f"took over {limit:g} s and was stopped"
                return Lost(how, timed_out=True, worker=self.name)
            yield
        self.stop()
        return Lost(f"crashed ({self._cause()})", worker=self.name)


class WorkerPool:
    """Keeps as many workers as there are tasks under way at once, each with its last setup."""

    def __init__(self, module: str, blender: str = "") -> None:
        self._start = lambda: Worker(module, blender)
        self._idle: list[Worker] = []

    def do(self, setup: Payload, task: Payload, limit: float) -> Steps[Reply]:
        """Run a task, for at most `limit` seconds, on a worker that has been given `setup`.

        Closing the generator stops that worker.
        """
        for _ in range(_START_TRIES):
            try:
                worker = self._take()
            except OSError as error:
                return Fatal(f"Cannot start a worker: {explain(error, 'Try fewer jobs.')}")
            try:
                reply = yield from _prepare(worker, setup)
                if prepared := isinstance(reply, Done):
                    reply = yield from worker.ask(Request(limit, task=task))
            except BaseException:
                worker.stop()
                raise
            worker.idle_since = time.monotonic()
            self._idle.append(worker)
            if prepared or not isinstance(reply, Lost):
                return reply
            how = reply.how
        return Fatal(f"A worker {how} while it loaded '{setup['rig']}'. Check that file.")

    def close(self) -> None:
        """Stop the workers that have no task."""
        while self._idle:
            self._idle.pop().stop()

    def retire_idle(self, seconds: float) -> None:
        for worker in [w for w in self._idle if time.monotonic() - w.idle_since > seconds]:
            self._idle.remove(worker)
            worker.stop()

    def _take(self) -> Worker:
        while self._idle:
            if (worker := self._idle.pop()).alive:
                return worker
            worker.stop()
        return self._start()


def _prepare(worker: Worker, setup: Payload) -> Steps[Reply]:
    """Send a worker `setup`, unless it has that already."""
    if worker.setup == setup:
        return Done()
    worker.setup = None
    reply = yield from worker.ask(Request(_START_LIMIT, setup=setup))
    if isinstance(reply, Done):
        worker.setup = setup
    return reply
