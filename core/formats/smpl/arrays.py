"""Read the arrays of a .npy or .npz file, each only when it is asked for, and never a pickle."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ... import limits
from ...errors import PosewrightError
from ...math.vec import Array

PICKLED = (
    "it is pickled, and opening a pickle can run any code. If you trust it, load it in the Python "
    "that made it, and save its arrays with numpy.savez('clip.npz', poses=poses, trans=trans, "
    "fps=30), or its joint positions with numpy.savez('clip.npz', joints=joints, fps=30)."
)
_DAMAGED = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, SyntaxError, TokenError),
)
_ONLY = "arr_0"  # what NumPy calls an array that was saved with no name


class Arrays:
    """The arrays in an open file, by their names in lower case."""

    def __init__(self, file: IO[bytes]) -> None:
        start = file.read(len(npy.MAGIC_PREFIX))
        self._file, self._archive, self._members = file, None, {_ONLY: ""}
        if start.startswith(b"PK"):
            with _undamaged():
                self._archive = zipfile.ZipFile(file)
            members = (name for name in self._archive.namelist() if name.endswith(".npy"))
            self._members = {name.removesuffix(".npy").lower(): name for name in members}
        elif start.startswith(b"\x80"):
            raise PosewrightError(PICKLED)
        elif start != npy.MAGIC_PREFIX:
            raise PosewrightError("it is not a NumPy file. Save it with numpy.save or numpy.savez.")

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def find(self, spellings: Sequence[str]) -> str | None:
        """Return the first of these names that the file has."""
        return next((name for name in spellings if name in self._members), None)

    def is_pickled(self, name: str) -> bool:
        return self._header(name)[1].hasobject

    def read(self, name: str) -> Array:
        """Return an array of numbers as floats. Its size is checked before it is read."""
        shape, kind = self._header(name)
        if kind.hasobject:
            raise PosewrightError(PICKLED)
        if kind.kind not in "fiu":
            raise PosewrightError(f"{label(name)} holds no numbers. Save it as floats.")
        if (count := math.prod(shape)) > limits.MOST_ARRAY_NUMBERS:
            raise PosewrightError(
                f"{label(name)} claims {count:,} numbers, and the limit is "
                f"{limits.MOST_ARRAY_NUMBERS:,}. Split it into shorter clips."
            )
        if not count:
            raise PosewrightError(f"{label(name)} is empty. Use a file with motion.")
        with self._opened(name) as file:
            values: Array = npy.read_array(file, allow_pickle=False).astype(float, copy=False)
        return values

    def _header(self, name: str) -> tuple[tuple[int, ...], np.dtype[np.generic]]:
        with self._opened(name) as file:
            old = npy.read_magic(file) == (1, 0)
            shape, _, kind = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
        return shape, kind

    @contextmanager
    def _opened(self, name: str) -> Iterator[IO[bytes]]:
        self._file.seek(0)
        archive = self._archive
        with (
            _undamaged(),
            archive.open(self._members[name]) if archive else nullcontext(self._file) as file,
        ):
            yield file


def label(name: str) -> str:
    """Name an array in a message."""
    return "its array" if name == _ONLY else f"its '{name}'"


@contextmanager
def _undamaged() -> Iterator[None]:
    try:
        yield
    except _DAMAGED:
        raise PosewrightError("it is cut off or damaged. Save or copy it again.") from None
