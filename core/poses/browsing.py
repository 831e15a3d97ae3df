"""Lay out what the Poses tab lists: names under thumbnails, and the tree of catalogs."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

# A word ends after a space or a mark, or where a capital follows a small letter.
_WORD = re.compile(r".+?(?:[\s_./-]+|(?<=[a-z])(?=[A-Z])|$)", re.DOTALL)


def wrapped(name: str, fits: Callable[[str], bool]) -> list[str]:
    """Break a name into lines that fit, between words if it can. Nothing is left out."""
    lines = [""]
    for word in _WORD.findall(name):
        for piece in [word] if fits(word.rstrip()) else word:
            if lines[-1] and not fits((lines[-1] + piece).rstrip()):
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


@dataclass(frozen=True)
class Branch:
    """A catalog, with the number of poses in it and in the catalogs under it."""

    path: str
    count: int
    has_children: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> str:
        return self.path.rpartition("/")[0]


def catalog_tree(paths: Iterable[str]) -> list[Branch]:
    """Make the tree of the poses' catalogs. Each branch comes straight after its parent."""
    counts = Counter(
        "/".join(path.split("/")[: depth + 1])
        for path in paths
        if path
        for depth in range(path.count("/") + 1)
    )
    parents = {path.rpartition("/")[0] for path in counts}
    order = sorted(counts, key=lambda path: [(part.casefold(), part) for part in path.split("/")])
    return [Branch(path, counts[path], path in parents) for path in order]
