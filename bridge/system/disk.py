"""Careful file handling that has nothing to do with a format."""

import ctypes
import hashlib
import io
import itertools
import logging
import os
import re
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from ...core.errors import PosewrightError
from .text import decode_lines

_HIDDEN = ".posewright-"
_PARTIAL = re.compile(r"\.posewright-[0-9a-f]+\.part(\.\w+)*@?")  # Blender adds the @ as it saves
_BACKUP = re.compile(r"\.backup-\d+$")


def as_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise PosewrightError(f"'{name}' is {value!r}; it must be the path of a file.")
    return Path(value)


def require_file(path: Path) -> None:
    if path.is_dir():
        raise PosewrightError(f"'{path}' is a folder. Give a file in it.")
    if not path.is_file():
        raise PosewrightError(f"There is no file '{path}'. Check the path.")
    if not path.stat().st_size:
        raise PosewrightError(f"'{path}' is empty. Save or copy it again.")
    if not os.access(path, os.R_OK):
        raise PosewrightError(f"'{path}' cannot be read. Check its permissions.")


def read_text(path: Path, most: int) -> str:
    """Read a text file of at most `most` bytes. An error leaves naming the file to the caller."""
    try:
        if (size := path.stat().st_size) > most:
            raise PosewrightError(
                f"it is {size / 1e6:,.0f} MB, and the limit is {most / 1e6:,.0f} MB. "
                "Check that it is the right file, or split it."
            )
        return decode_lines(path.read_bytes())
    except OSError as error:
        raise PosewrightError(f"{error.strerror or error}. Copy it again.") from None


@contextmanager
def replacing(path: Path, suffix: str | None = None) -> Iterator[Path]:
    """Give a temporary name beside `path`, which takes its place only if the block succeeds."""
    suffix = path.suffix.lower() if suffix is None else suffix
    stem = path.name.partition(".part")[0] if _PARTIAL.fullmatch(path.name) else _HIDDEN
    temporary = path.absolute().with_name(f"{stem}{uuid.uuid4().hex[:8]}{suffix}")  # keeps a tag
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()  # fails with the real reason, which exporters hide
        temporary.unlink()
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())  # or a power cut could leave the name and no contents
        temporary.replace(path)
    except (FileExistsError, NotADirectoryError):
        raise PosewrightError(
            f"Cannot write '{path}': '{path.parent}' is not a folder. Choose another place."
        ) from None
    except OSError as error:
        raise PosewrightError(
            f"Cannot write '{path}': {error.strerror or error}. Choose another place."
        ) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def draft_beside(path: Path, tag: str) -> Path:
    """Return a hidden name with the same folder and suffix. `tag`, in hex, says whose it is."""
    return path.with_name(f"{_HIDDEN}{tag}{uuid.uuid4().hex[:8]}.part{path.suffix}")


def remove_partial_files(folder: Path, tag: str = "") -> None:
    """Delete the drafts and .part files that a killed process left, or only those with a `tag`."""
    for file in folder.glob(f"{_HIDDEN}{tag}*"):
        if _PARTIAL.fullmatch(file.name):
            with suppress(OSError):
                file.unlink()


def rename(draft: Path, path: Path) -> None:
    try:
        draft.replace(path)
    except OSError as error:
        raise PosewrightError(
            f"Cannot write '{path}': {error.strerror or error}. Choose another place."
        ) from None


def move_to_backup(path: Path) -> Path:
    """Rename a file to the first free name such as walk.backup-1.glb, and return that."""
    names = (path.with_stem(f"{path.stem}.backup-{number}") for number in itertools.count(1))
    backup = next(name for name in names if not os.path.lexists(name))
    try:
        backup.touch(exist_ok=False)  # takes the name, as renaming would overwrite a newcomer
        try:
            path.replace(backup)
        except OSError:
            backup.unlink()
            raise
    except OSError as error:
        raise PosewrightError(
            f"Cannot keep '{path}' as '{backup.name}': {error.strerror or error}. "
            "Move it, or write elsewhere."
        ) from None
    return backup


@contextmanager
def sparing_changed(paths: Sequence[Path], record: Path) -> Iterator[None]:
    """Let the block write files, and first move to backups those that it did not write last time.

    The file `record` holds their hashes. Each backup is logged as a warning.
    """
    known = record.read_text("ascii", "replace").split() if record.is_file() else []
    for path in paths:
        if path.is_file() and digest(path) not in known:
            text = "'%s' was changed or written by someone else, so it is kept as '%s'."
            logging.getLogger("posewright").warning(text, path, move_to_backup(path).name)
    yield
    with replacing(record) as temporary:
        temporary.write_text("\n".join(filter(None, map(digest, paths))), encoding="ascii")


def is_backup(path: Path) -> bool:
    """Tell whether a file has a name that `move_to_backup` gives."""
    return bool(_BACKUP.search(path.stem))


def digest(path: Path) -> str | None:
    """Return a hash of a file's bytes, or None if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


@contextmanager
def locked(folder: Path, patience: float = 30.0) -> Iterator[None]:
    """Keep other writers out of a folder, waiting `patience` seconds for one that is there.

    The system lets go of the lock if this process is killed.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / ".posewright.lock", os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise PosewrightError(
            f"Cannot write in '{folder}': {error.strerror or error}. Choose another place."
        ) from None
    try:
        deadline = time.monotonic() + patience
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise PosewrightError(f"Someone else is writing in '{folder}'. Try again shortly.")
            time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        pass  # some network drives have no locks; each write is still whole
    return True


@contextmanager
def silenced() -> Iterator[None]:
    """Drop what Blender and its importers print, from C as well as from Python."""
    _flush()
    with ExitStack() as undo, Path(os.devnull).open("wb") as nowhere:
        for descriptor in (1, 2):
            original = os.dup(descriptor)
            undo.callback(os.close, original)
            undo.callback(os.dup2, original, descriptor)
            os.dup2(nowhere.fileno(), descriptor)
        undo.callback(_flush)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
