"""Text from a file that does not say how it is encoded."""

import codecs
import re
from itertools import islice

_MARKS = (  # UTF-32's begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_FOREIGN_RUN = re.compile(r"([A-Za-z]?)([^\x00-\x7f]+)(?=([A-Za-z]?))")
_VOTES = 1000


def decode(data: bytes) -> str:
    """From UTF-8, 16 or 32, Shift-JIS or Windows-1252, with every line end as a line feed.

    It never fails: what fits no encoding is for the format's reader to refuse.
    """
    text = _decode(data).lstrip("\ufeff")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def is_plain_utf8(data: bytes) -> bool:
    """With no byte-order mark, as strict readers need it."""
    try:
        return not data.decode("utf-8").startswith("\ufeff") and b"\0" not in data[:4]
    except UnicodeDecodeError:
        return False


def _decode(data: bytes) -> str:
    marked = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding := marked or _unmarked_wide(data[:4096]):
        return data.decode(encoding, "replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        pass
    try:
        if _is_japanese(text := data.decode("cp932")):
            return text
    except UnicodeDecodeError:
        pass
    return data.decode("cp1252", "replace")


def _unmarked_wide(start: bytes) -> str | None:
    """These formats are mostly ASCII, which wide encodings pad with zeros."""
    padded = tuple(start[lane::4].count(0) > len(start) / 8 for lane in range(4))
    encodings: dict[tuple[bool, ...], str] = {
        (False, True, False, True): "utf-16-le",
        (True, False, True, False): "utf-16-be",
        (False, True, True, True): "utf-32-le",
        (True, True, True, False): "utf-32-be",
    }
    return encodings.get(padded)


def _is_japanese(text: str) -> bool:
    """Western text misread as Shift-JIS has lone or rare characters inside Latin words."""
    score = 0
    for found in islice(_FOREIGN_RUN.finditer(text), _VOTES):
        before, run, after = found.groups()
        first = run[0].encode("cp932", "replace")
        everyday = len(first) == 2 and first[0] <= 0x98  # kana and the common kanji
        swallowed_a_letter = first[-1] < 0x80 and bool(before or after)
        japanese = len(run) > 2 or (everyday and (len(run) > 1 or not swallowed_a_letter))
        score += 1 if japanese else -1
    return score > 0
