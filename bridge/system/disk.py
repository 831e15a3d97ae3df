"""Careful file handling that has nothing to do with a format."""

import ctypes
import hashlib
import io
import itertools
import os
import re
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from pathlib import Path

from ...core.errors import PosewrightError
from .file_errors import explain, explain_failed_write, patiently
from .text import decode_lines

_HIDDEN = ".posewright-"
_PARTIAL = re.compile(r"\.posewright-[0-9a-f]+\.part(\.\w+)*@?")  # Blender adds the @ as it saves
_BACKUP = re.compile(r"\.backup-\d+$")
_SPARE_BYTES = 2**16  # a file that cannot grow by this much may have been cut off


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
    with reading(path):
        wait_until_readable(path)


def wait_until_readable(path: Path) -> None:
    """Raise OSError if a file cannot be opened, after a moment's wait for one that is held."""
    patiently(partial(path.open, "rb")).close()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the block's OSError into a message that names the file, the cause and the mend."""
    try:
        yield
    except OSError as error:
        raise PosewrightError(
            f"Cannot read '{path}': {explain(error, 'Check its permissions.')}"
        ) from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Do as `reading`, for a block that writes the file."""
    try:
        yield
    except OSError as error:
        raise PosewrightError(f"Cannot write '{path}': {explain(error, about=path)}") from None


def read_text(path: Path, most: int) -> str:
    """Read a text file of at most `most` bytes. An error leaves naming the file to the caller."""
    try:
        if (size := path.stat().st_size) > most:
            raise PosewrightError(
                f"it is {size / 1e6:,.0f} MB, and the limit is {most / 1e6:,.0f} MB. "
                "Check that it is the right file, or split it."
            )
        return decode_lines(patiently(path.read_bytes))
    except OSError as error:
        raise PosewrightError(explain(error, "Copy it again.")) from None


@contextmanager
def replacing(path: Path, suffix: str | None = None) -> Iterator[Path]:
    """Give a temporary name beside `path`, which takes its place only if the block succeeds.

    An OSError in the block, or a RuntimeError as Blender's writers raise, becomes a message that
    names `path`, the cause and the mend.
    """
    suffix = path.suffix.lower() if suffix is None else suffix
    stem = path.name.partition(".part")[0] if _PARTIAL.fullmatch(path.name) else _HIDDEN
    temporary = path.absolute().with_name(f"{stem}{uuid.uuid4().hex[:8]}{suffix}")  # keeps a tag
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()  # fails with the real reason, which exporters hide
        patiently(temporary.unlink)
        yield temporary
        _finish(temporary)
        patiently(partial(temporary.replace, path))
    except (FileExistsError, NotADirectoryError):
        raise PosewrightError(
            f"Cannot write '{path}': '{path.parent}' is not a folder. Choose another place."
        ) from None
    except (OSError, RuntimeError) as error:
        if isinstance(error, OSError) and error.errno:
            cause = explain(error, about=path)
        else:
            cause = explain_failed_write(error, temporary)
        raise PosewrightError(f"Cannot write '{path}': {cause}") from None
    finally:
        discard(temporary)


def _finish(file: Path) -> None:
    """Put a written file on the disk, and raise OSError if the disk may have cut it off."""
    with patiently(lambda: file.open("rb+")) as written:
        # Blender reports success for a .png or a compressed .blend whose end did not fit.
        size = written.seek(0, os.SEEK_END)
        written.write(bytes(_SPARE_BYTES))
        written.truncate(size)
        os.fsync(written.fileno())  # or a power cut could leave the name and no contents


def discard(file: Path) -> None:
    """Delete a file of Posewright's own, if it is there and can be deleted."""
    with suppress(OSError):
        patiently(file.unlink)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Give a temporary folder for the block. A file in it that is still held is left behind."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="posewright-", ignore_cleanup_errors=True)
    except OSError as error:
        mend = "Free some space there, or set TEMP or TMPDIR to another place."
        raise PosewrightError(f"Cannot make a temporary folder: {explain(error, mend)}") from None
    with folder as name:
        yield Path(name)


def draft_beside(path: Path, tag: str) -> Path:
    """Return a hidden name with the same folder and suffix. `tag`, in hex, says whose it is."""
    return path.with_name(f"{_HIDDEN}{tag}{uuid.uuid4().hex[:8]}.part{path.suffix}")


@contextmanager
def named_as(draft: Path, path: Path) -> Iterator[None]:
    """Make an error about a draft name the file that the user asked for."""
    try:
        yield
    except PosewrightError as error:
        raise PosewrightError(str(error).replace(draft.name, path.name)) from None


def remove_partial_files(folder: Path, tag: str = "") -> None:
    """Delete the drafts and .part files that a killed process left, or only those with a `tag`."""
    for file in folder.glob(f"{_HIDDEN}{tag}*"):
        if _PARTIAL.fullmatch(file.name):
            discard(file)


def rename(draft: Path, path: Path) -> None:
    with writing(path):
        patiently(partial(draft.replace, path))


def require_replaceable(path: Path) -> None:
    """Raise if another program keeps a file from being replaced. The file is not changed."""
    rename(path, path)


def move_to_backup(path: Path) -> Path:
    """Rename a file to the first free name such as walk.backup-1.glb, and return that."""
    names = (path.with_stem(f"{path.stem}.backup-{number}") for number in itertools.count(1))
    backup = next(name for name in names if not os.path.lexists(name))
    try:
        backup.touch(exist_ok=False)  # takes the name, as renaming would overwrite a newcomer
        try:
            patiently(partial(path.replace, backup))
        except OSError:
            discard(backup)
            raise
    except OSError as error:
        cause = explain(error, "Move it, or write elsewhere.")
        raise PosewrightError(f"Cannot keep '{path}' as '{backup.name}': {cause}") from None
    return backup


@contextmanager
def sparing_changed(paths: Sequence[Path], record: Path) -> Iterator[list[str]]:
    """Let the block write files, and first move to backups those that no such block has written.

    The file `record` holds their hashes. It yields a warning for each backup.
    """
    with reading(record):
        text = patiently(record.read_bytes).decode(errors="replace") if record.is_file() else ""
    known, warnings = text.split(), []
    for path in (each for each in paths if each.is_file()):
        if (found := digest(path)) in known:
            known.remove(found)
        else:
            why = f"'{path}' was changed or written by someone else"
            warnings.append(f"{why}, so it is kept as '{move_to_backup(path).name}'.")
    yield warnings
    with replacing(record) as temporary:
        temporary.write_text("\n".join(filter(None, (*known, *map(digest, paths)))), "utf-8")


def is_backup(path: Path) -> bool:
    """Tell whether a file has a name that `move_to_backup` gives."""
    return bool(_BACKUP.search(path.stem))


def digest(path: Path) -> str | None:
    """Return a hash of a file's bytes, or None if it cannot be read."""
    try:
        with patiently(lambda: path.open("rb")) as file:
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
        lock = folder / ".posewright.lock"
        descriptor = patiently(partial(os.open, lock, os.O_RDWR | os.O_CREAT, 0o666))
    except OSError as error:
        raise PosewrightError(
            f"Cannot write in '{folder}': {explain(error, about=folder)}"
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
