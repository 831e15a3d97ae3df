"""Blender's asset catalog file, and names that are safe for files. Text in, text out."""

import re
import uuid
from collections.abc import Collection

from ..formats.file_names import cleaned, folded, unreserved

FILE_NAME = "blender_assets.cats.txt"
_HEADER = "# Asset catalogs for Blender. Each line is UUID:path:short name.\n\nVERSION 1\n\n"
_LINE = re.compile(r"^[ \t]*([0-9a-fA-F-]{36}):([^:\r\n]+)", re.MULTILINE)
_NAMESPACE = uuid.UUID("7c1d6f0e-52b7-4f0b-9d2a-6f5e3b8a41c9")


def clean(path: str) -> str:
    """As Blender keeps a catalog's path."""
    parts = (" ".join(part.split()) for part in re.split(r"[/\\]", path.replace(":", "-")))
    return "/".join(filter(None, parts))


def paths(text: str) -> dict[str, str]:
    """By UUID."""
    return {found[1].lower(): clean(found[2]) for found in _LINE.finditer(text)}


def made_up_id(path: str) -> str:
    """The same on every machine, so that libraries which are merged agree."""
    return str(uuid.uuid5(_NAMESPACE, path))


def with_catalog(text: str, path: str) -> tuple[str, str]:
    """The text with lines added for the catalog and its parents if need be, and its UUID."""
    taken = paths(text)
    known = {each: key for key, each in reversed(taken.items())}
    end = "\r\n" if "\r\n" in text else "\n"
    text = text if text.strip("\ufeff \r\n") else _HEADER
    parts = path.split("/")
    for each in ("/".join(parts[: count + 1]) for count in range(len(parts))):
        if each not in known:
            # A catalog that was renamed keeps the UUID of its old path.
            known[each] = str(uuid.uuid4()) if made_up_id(each) in taken else made_up_id(each)
            short = each.replace("/", "-").encode()[-63:].decode(errors="ignore")
            text += end * (not text.endswith("\n")) + f"{known[each]}:{each}:{short}{end}"
    return text, known[path]


def file_name(name: str, taken: Collection[str], suffix: str) -> str:
    """One that every system allows, and that none would take for a name that is `taken`."""
    stem = unreserved(cleaned(name).encode()[:120].decode(errors="ignore") or "Pose")
    used = set(map(folded, taken))
    options = (f"{stem}{f'_{n}' * (n > 0)}{suffix}" for n in range(len(used) + 1))
    return next(each for each in options if folded(each) not in used)
