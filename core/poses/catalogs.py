"""Read and extend the text of Blender's asset catalog file, and name the files of poses."""

import re
import uuid
from collections.abc import Collection

from ..formats.file_names import cleaned, folded, unreserved

FILE_NAME = "blender_assets.cats.txt"
_HEADER = "# Asset catalogs for Blender. Each line is UUID:path:short name.\n\nVERSION 1\n\n"
_LINE = re.compile(r"^[ \t]*([0-9a-fA-F-]{36}):([^:\r\n]+)", re.MULTILINE)
_NAMESPACE = uuid.UUID("7c1d6f0e-52b7-4f0b-9d2a-6f5e3b8a41c9")

SHORT_NAME_BYTES = 63  # all that Blender keeps of a catalog's short name
FILE_STEM_BYTES = 120  # leaves room for the folder within Windows' limit on a path


def clean(path: str) -> str:
    """Normalise a catalog's path as Blender does."""
    parts = (" ".join(part.split()) for part in re.split(r"[/\\]", path.replace(":", "-")))
    return "/".join(filter(None, parts))


def paths(text: str) -> dict[str, str]:
    """Return the path of each catalog in the file's text, by UUID."""
    return {found[1].lower(): clean(found[2]) for found in _LINE.finditer(text)}


def made_up_id(path: str) -> str:
    """Derive a UUID from a path, so that libraries made on different machines agree."""
    return str(uuid.uuid5(_NAMESPACE, path))


def with_catalog(text: str, path: str) -> tuple[str, str]:
    """Add a catalog and its parents to the text if need be. Return the text and its UUID."""
    taken = paths(text)
    known = {each: key for key, each in reversed(taken.items())}
    end = "\r\n" if "\r\n" in text else "\n"
    text = text if text.strip("\ufeff \r\n") else _HEADER
    parts = path.split("/")
    for each in ("/".join(parts[: count + 1]) for count in range(len(parts))):
        if each not in known:
            # A catalog that was renamed keeps the UUID of its old path.
            known[each] = str(uuid.uuid4()) if made_up_id(each) in taken else made_up_id(each)
            short = each.replace("/", "-").encode()[-SHORT_NAME_BYTES:].decode(errors="ignore")
            if not text.endswith("\n"):
                text += end
            text += f"{known[each]}:{each}:{short}{end}"
    return text, known[path]


def file_name(name: str, taken: Collection[str], suffix: str) -> str:
    """Make a file name that every system allows, and that none confuses with one in `taken`."""
    stem = unreserved(cleaned(name).encode()[:FILE_STEM_BYTES].decode(errors="ignore") or "Pose")
    used = set(map(folded, taken))
    options = (f"{stem}_{n}{suffix}" if n else stem + suffix for n in range(len(used) + 1))
    return next(each for each in options if folded(each) not in used)
