"""The record of finished work, by which a rerun skips it.

It is JSON lines: a header, then a line as each file is written and as each task ends. So a kill
loses at most one line.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from ...bridge.system.disk import reading, replacing, writing
from ...bridge.system.file_errors import patiently
from ...core.errors import PosewrightError
from ...core.formats.json_input import load_document

FORMAT, VERSION = "posewright-batch-ledger", 1
Aliases: TypeAlias = list[str]  # the names of one input, any of which tells that it is the same


@dataclass(frozen=True)
class Entry:
    """One finished task."""

    key: str  # the task's output
    clip: str
    action: str | None
    name: str
    stamp: str  # of the inputs and options
    files: dict[str, list[int] | None]  # the state of each that was written
    results: list[dict[str, Any]]


@dataclass(frozen=True)
class Written:
    """A file as the batch wrote it, and what it was made from."""

    file: str  # from the folder that holds the ledger's
    state: list[int] | None
    digest: str
    rigs: list[Aliases]
    clips: list[Aliases]


def state_of(path: Path) -> list[int] | None:
    """Return a file's size and time, which tell of a change without reading it, or None."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns]


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.entries: dict[str, Entry] = {}
        self.written: dict[str, Written] = {}
        for row in self._read():
            self._hold(row)

    def finished(self, key: str, stamp: str) -> Entry | None:
        """Return a task's entry, if neither its inputs nor its outputs have changed since."""
        entry = self.entries.get(key)
        if entry is None or entry.stamp != stamp:
            return None
        whole = all(state_of(Path(file)) == state for file, state in entry.files.items())
        return entry if whole else None

    def begin(self) -> None:
        """Write the file anew, without entries that were replaced or cut off."""
        kept = (*self.entries.values(), *self.written.values())
        rows = [{"format": FORMAT, "version": VERSION}, *map(vars, kept)]
        with replacing(self._path, ".part") as temporary:
            temporary.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")

    def add(self, row: Entry | Written) -> None:
        self._hold(row)
        appending = partial(self._path.open, "a", encoding="utf-8")
        with writing(self._path), patiently(appending) as file:
            file.write(f"{json.dumps(asdict(row))}\n")

    def _hold(self, row: Entry | Written) -> None:
        if isinstance(row, Entry):
            self.entries[row.key] = row
        else:
            self.written[row.file] = row

    def _read(self) -> Iterable[Entry | Written]:
        if not self._path.is_file():
            return
        with reading(self._path):
            head, *lines = patiently(self._path.read_bytes).split(b"\n")
        try:
            load_document(head.decode(errors="replace"), FORMAT, VERSION, ())
        except PosewrightError as error:
            raise PosewrightError(f"'{self._path}': {error} Or delete it to start anew.") from None
        for line in lines:
            with suppress(ValueError, TypeError):  # that task is done again
                row = json.loads(line)
                yield Written(**row) if "file" in row else Entry(**row)
