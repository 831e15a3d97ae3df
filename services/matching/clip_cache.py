"""Keep analysed clips on disk, so that a library is retargeted to a character only once.

An entry is a pickle, named by a fingerprint of the clips, the character and Posewright's own code.
It is only a short cut: one that cannot be read or written is made again.
"""

import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import IO, Any

import bpy
import numpy as np

from ...bridge.system import disk
from ...bridge.system.fingerprint import Fingerprint
from ...core.anim.skeleton import Skeleton, Skin
from ...core.errors import PosewrightError
from ...core.matching.library import LibraryClip

FOLDER_VARIABLE = "POSEWRIGHT_CACHE"
MOST_BYTES = 2_000_000_000  # beyond which the entries that have gone unused longest are deleted
_PACKAGE = __name__.removesuffix(".services.matching.clip_cache")
_ARRAY_PARTS = {"dtype", "ndarray", "scalar", "_reconstruct", "_frombuffer"}

Clips = tuple[list[LibraryClip], list[str]]  # and the warnings of reading them


def folder() -> Path:
    given = os.environ.get(FOLDER_VARIABLE)
    return Path(given or bpy.utils.user_resource("DATAFILES", path="posewright_cache"))


def cached(key: Fingerprint, rig: Skeleton, make: Callable[[], Clips]) -> Clips:
    """Return the clips that were stored under this key, or else make and store them."""
    path = folder() / f"{Fingerprint(str(key), _code())}.clips"
    with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError), path.open("rb") as file:
        stored: Clips = _Reader(file, rig).load()
        with suppress(OSError):
            path.touch()
        return stored
    made = make()
    with suppress(OSError, PosewrightError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with disk.replacing(path) as draft, draft.open("wb") as file:
            _Writer(file, rig).dump(made)
    return made


def prune() -> None:
    """Delete the oldest entries beyond MOST_BYTES."""
    with suppress(OSError):
        entries = [(path.stat(), path) for path in folder().glob("*.clips")]
        entries.sort(key=lambda entry: -entry[0].st_mtime)
        totals = np.cumsum([stat.st_size for stat, _ in entries])
        for _, path in entries[int(np.searchsorted(totals, MOST_BYTES)) :]:
            path.unlink()


@cache
def _code() -> str:
    root = Path(__file__).parents[2]
    files = sorted(path for layer in ("core", "bridge") for path in (root / layer).rglob("*.py"))
    versions = _PACKAGE, np.__version__
    return str(Fingerprint(versions, *(np.fromfile(path, np.uint8) for path in files)))


class _Writer(pickle.Pickler):
    """Leaves out the character's skin, which every entry would repeat."""

    def __init__(self, file: IO[bytes], rig: Skeleton) -> None:
        super().__init__(file, protocol=5)
        self._skin = rig.skin

    def persistent_id(self, obj: Any) -> str | None:
        # A body with stand-in bones, or one that was stood up, has a skin of its own.
        return "skin" if isinstance(obj, Skin) and obj is self._skin else None


class _Reader(pickle.Unpickler):
    """Builds only arrays and the core's own data, so that no entry can run code."""

    def __init__(self, file: IO[bytes], rig: Skeleton) -> None:
        super().__init__(file)
        self._skin = rig.skin

    def persistent_load(self, pid: Any) -> Any:
        return self._skin

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _ARRAY_PARTS:
            return super().find_class(module, name)
        if module.startswith(f"{_PACKAGE}.core.") and name.isidentifier():
            with suppress(ImportError, AttributeError):
                found = super().find_class(module, name)
                if isinstance(found, type) and (is_dataclass(found) or issubclass(found, Enum)):
                    return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a clip")
