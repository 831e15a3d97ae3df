"""What every file system allows in a name, and which names it takes for the same."""

import re
import unicodedata

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def cleaned(name: str) -> str:
    """One part of a path, which is neither hidden nor a way out of its folder. It may be empty."""
    return _FORBIDDEN.sub("_", name).strip(". ")


def unreserved(name: str) -> str:
    """Windows keeps some names for devices, whatever their suffix."""
    return f"_{name}" if _DEVICES.match(name) else name


def folded(name: str) -> str:
    """Some file systems ignore case, and how an accent is spelled."""
    return unicodedata.normalize("NFC", name).casefold()
