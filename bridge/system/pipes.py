"""Read another process's output without waiting for it, and so without a thread."""

import os
import select
import sys

_CHUNK = 2**16  # bytes


def read_ready(descriptor: int) -> bytes | None:
    """Return bytes that a pipe holds now: b"" if it has none, or None if its writer has gone."""
    if sys.platform == "win32":
        # There, select takes only sockets, and os.set_blocking needs Python 3.12.
        import _winapi
        import msvcrt

        try:
            ready = bool(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0])
        except BrokenPipeError:
            return None
    else:
        watch = select.poll()
        watch.register(descriptor, select.POLLIN)
        ready = bool(watch.poll(0))
    return (os.read(descriptor, _CHUNK) or None) if ready else b""
