"""The one exception that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class PosewrightError(Exception):
    """Bad input. The message names the file, bone or setting, and the mend."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a "Did you mean" sentence with a leading space, or "" if no name is close."""
    close = get_close_matches(name, list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def listing(names: Iterable[str], most: int = 6) -> str:
    """Quote and join names for a message, giving at most `most` of them."""
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Write a number with a noun that takes an s."""
    return f"{count} {noun}{'s' * (count != 1)}"
