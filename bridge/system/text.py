"""Turn the bytes of a file that does not state its encoding into text. Needs no Blender."""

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
    """Decode UTF-8, UTF-16, UTF-32, Shift-JIS or Windows-1252, dropping any byte-order mark."""
    return _decode(data).lstrip("\ufeff")


def decode_lines(data: bytes) -> str:
    """Decode as `decode` does, and make every line end a line feed."""
    return decode(data).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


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
