"""A worker process's end of the pipes. It never runs in the user's own Blender."""

import faulthandler
import json
import os
import queue
import shutil
import threading
from collections.abc import Callable
from typing import NoReturn

from .messages import MARK, SCRATCH, Done, Reply, Request, encode_reply


def answer(handle: Callable[[Request], Reply]) -> NoReturn:
    """Greet the parent, then reply to each request on standard input. Exit when the parent does."""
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
            leave(0)

    def leave(code: int) -> NoReturn:
        if scratch := os.environ.get(SCRATCH):  # a parent that was killed cannot tidy it
            shutil.rmtree(scratch, ignore_errors=True)
        os._exit(code)

    threading.Thread(target=listen, daemon=True).start()
    reply: Reply = Done()
    try:
        while True:
            outgoing.write(b"\n" + MARK + json.dumps(encode_reply(reply)).encode() + b"\n")
            outgoing.flush()
            request = requests.get()
            # A hang inside Blender stops that thread too, but not this watchdog.
            faulthandler.dump_traceback_later(request.limit + 60, file=nowhere, exit=True)
            reply = handle(request)
            faulthandler.cancel_dump_traceback_later()
    finally:
        leave(1)
