"""Wait for a file that another program holds, and put the cause of a failure into words."""

import ctypes
import errno
import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_PATIENCE = 2.0  # seconds; a virus scanner or an indexer lets go sooner
_PAUSE = 0.02  # seconds between tries
_PROBE_MEGABYTES = 64  # a disk that takes this much is not called full
_HELD = "another program has {} open. Close it there, and try again."
_NO_ROOM = {
    errno.ENOSPC: "the disk is full. Free some space, or choose another disk.",
    errno.EDQUOT: "your disk quota is used up. Free some space, or choose another disk.",
    errno.EFBIG: "the file is too large for this disk, or for the limit on the size of a file. "
    "Choose another disk, or raise that limit.",
}


def patiently(operation: Callable[[], T]) -> T:
    """Return what a file operation returns, trying for a moment while its file may be held."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return operation()
        except OSError as error:
            if not _may_be_held(error) or time.monotonic() > deadline:
                raise
        time.sleep(_PAUSE)


def explain(error: OSError, mend: str = "Choose another place.", about: Path | None = None) -> str:
    """Return an error's cause and its mend, to follow a colon. `mend` is for any other cause.

    If the file at fault is not the one that the message is `about`, it is named.
    """
    if error.errno in _NO_ROOM:
        return _NO_ROOM[error.errno]
    if error.errno == errno.EBUSY:
        return _HELD.format("it")
    names = (error.filename, error.filename2) if _may_be_held(error) else ()
    for file in map(Path, filter(None, names)):  # Windows says "Access denied" of both causes
        which = "it" if about in (None, file) else f"'{file.name}'"
        if _is_held(file):
            return _HELD.format(which)
        if file.is_file() and not os.access(file, os.W_OK):
            return f"{which} is read-only. Make it writable, and try again."
    return f"{str(error.strerror or error).rstrip('.')}. {mend}"


def explain_failed_write(error: Exception, draft: Path) -> str:
    """Do as `explain`, for an error of Blender's in writing `draft`, which is overwritten.

    Blender often gives no cause or a stale one, such as "Success", so the disk is tried again.
    """
    for number, words in _NO_ROOM.items():
        if os.strerror(number) in str(error):
            return words
    try:
        with draft.open("wb") as file:
            file.writelines([os.urandom(2**20)] * _PROBE_MEGABYTES)
            file.flush()
            os.fsync(file.fileno())
    except OSError as cause:
        return explain(cause)
    lines = str(error).strip().splitlines() or ["Blender gave no cause"]
    said, room = lines[-1].removeprefix("Error: ").rstrip("."), ""
    with suppress(OSError):
        draft.unlink()
        room = f" The disk has {shutil.disk_usage(draft.parent).free / 1e6:,.0f} MB free."
    return f"{said}.{room} Try another place or format."


def _may_be_held(error: OSError) -> bool:
    on_windows = sys.platform == "win32" and isinstance(error, PermissionError)
    return on_windows or error.errno == errno.EBUSY  # as a Windows share says elsewhere


def _is_held(file: Path) -> bool:
    """Tell whether Windows refuses to open a file unshared, because it is open already."""
    if sys.platform == "win32":
        read, unshared, existing, sharing_violation = 0x80000000, 0, 3, 32
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateFileW.restype = ctypes.c_ssize_t
        handle = kernel.CreateFileW(str(file), read, unshared, None, existing, 0, None)
        if handle == -1:
            return ctypes.get_last_error() == sharing_violation
        kernel.CloseHandle(ctypes.c_ssize_t(handle))
    return False
