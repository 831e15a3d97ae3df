"""Names that are safe in any file system and in Blender, and that never meet."""

from collections.abc import Iterable

from ...core.formats.file_names import cleaned, folded, unreserved

ACTION_BYTES = 63  # before Blender 5.0
_FILE_BYTES = 200


def printable(name: str) -> str:
    """Replace the bytes in a file's name that are not text."""
    return name.encode(errors="replace").decode()


def cut(name: str, most: int) -> str:
    """Shorten a name to `most` bytes of UTF-8."""
    return printable(name).encode()[:most].decode(errors="ignore")


def file_name(name: str) -> str:
    """Turn a name into one part of a path, which is neither hidden nor a way out of its folder."""
    return unreserved(cleaned(cut(name, _FILE_BYTES)) or "_")


class Names:
    """Hands out names that no file system takes for the same."""

    def __init__(self, taken: Iterable[str] = (), most_bytes: int = 4096) -> None:
        self._taken = set(map(folded, taken))
        self._most = most_bytes
        self._last: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        """Take the name `wanted`, or if it is taken the first free one with a number: walk-2."""
        name, number = cut(wanted, self._most), self._last.get(wanted, 1)
        while folded(name) in self._taken:
            number += 1
            name = f"{cut(wanted, self._most - len(str(number)) - 1)}-{number}"
        self._taken.add(folded(name))
        self._last[wanted] = number
        return name
