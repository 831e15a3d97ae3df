"""What every file system allows in a name, and which names it takes for the same."""

import re
import unicodedata

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def cleaned(name: str) -> str:
    """Make a name safe as one part of a path: not hidden, and no way out. It may end up empty."""
    return _FORBIDDEN.sub("_", name).strip(". ")


def unreserved(name: str) -> str:
    """Prefix a name that Windows keeps for a device, whatever its suffix."""
    return f"_{name}" if _DEVICES.match(name) else name


def folded(name: str) -> str:
    """Return a key that is equal for names that differ only in case or in how accents are coded."""
    return unicodedata.normalize("NFC", name).casefold()
