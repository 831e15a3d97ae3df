"""Read another process's output without waiting for it, and so without a thread."""

import os
import sys

_CHUNK = 2**16  # bytes


def read_ready(descriptor: int) -> bytes | None:
    """Return bytes that a pipe holds now: b"" if it has none, or None if its writer has gone."""
    if sys.platform == "win32":
        # There, select takes only sockets, and os.set_blocking needs Python 3.12.
        import _winapi
        import msvcrt

        try:
            if not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0]:
                return b""
        except BrokenPipeError:
            return None
    else:
        os.set_blocking(descriptor, False)
    try:
        return os.read(descriptor, _CHUNK) or None
    except BlockingIOError:
        return b""
