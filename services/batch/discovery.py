"""Turn files, folders and patterns into a list of clips."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ...bridge.io.file_import import PICKLES, READABLE
from ...bridge.system.disk import is_backup
from ...core.errors import PosewrightError
from ...core.formats.smpl import PICKLED
from .names import file_name

_WILD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Source:
    """One clip to convert."""

    clip: Path
    name: str  # wanted for its result: the path below the folder that was given, with no suffix
    action: str | None = None


def absolute(path: Path) -> Path:
    """Make a path absolute without resolving links, by which other machines know a share."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def find_clips(
    given: Sequence[Path], action: str | None, output: Path, others: Collection[Path]
) -> list[Source]:
    """Expand files, folders and patterns into clips, each of them once.

    Folders and patterns pass over `others`, hidden files, backups and an `output` folder in them.
    """
    found: dict[Path, Source] = {}
    for each in given:
        if each.is_dir() or (_WILD.search(str(each)) and not each.exists()):
            root, files = _search(each)
            pickles = [file for file in files if file.suffix.lower() in PICKLES]
            inside = root in output.parents
            files = [
                file
                for file in files
                if file.suffix.lower() in READABLE
                and file not in others
                and not is_backup(file)
                and not (inside and output in file.parents)
            ]
            if not files and pickles:
                raise PosewrightError(
                    f"No clips in '{each}'. Cannot read '{pickles[0].name}': {PICKLED}"
                )
            if not files:
                raise PosewrightError(f"No clips in '{each}'. They end in {', '.join(READABLE)}.")
        elif each.exists() or each.suffix.lower() in READABLE:
            root, files = absolute(each).parent, [absolute(each)]
        else:
            raise PosewrightError(f"There is no file or folder '{each}'. Check the path.")
        for file in sorted(files):
            folders = file.parent.relative_to(root).parts if root in file.parents else ()
            name = "/".join(map(file_name, (*folders, file.stem)))
            found.setdefault(file, Source(file, name, action))
    return list(found.values())


def files_in(folder: Path) -> list[Path]:
    """List in order the files that may be clips, in a folder and the folders below it."""
    files = _below(absolute(folder))
    return sorted(f for f in files if f.suffix.lower() in READABLE and not is_backup(f))


def _search(place: Path) -> tuple[Path, list[Path]]:
    """Return the folder that names are relative to, and the files in a folder or a pattern."""
    if place.is_dir():
        return absolute(place), list(_below(absolute(place)))
    root = Path(*takewhile(lambda part: not _WILD.search(part), place.parts))
    matches = (absolute(Path(m)) for m in glob.iglob(str(place), recursive=True))  # noqa: PTH207
    if place.name == "**":  # which lists every file already
        matches = (each for each in matches if not each.is_dir())
    return absolute(root), [f for m in matches for f in (_below(m) if m.is_dir() else [m])]


def _below(folder: Path) -> Iterator[Path]:
    seen: set[Path] = set()  # links can form a loop
    for here, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if (real := Path(here).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        yield from (Path(here, name) for name in files if not name.startswith("."))


def _refuse(error: OSError) -> None:
    raise PosewrightError(
        f"Cannot list '{error.filename}': {error.strerror}. Check its permissions."
    )
