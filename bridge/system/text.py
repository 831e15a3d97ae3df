"""Turn the bytes of a file that does not state its encoding into text. Needs no Blender."""

from charset_normalizer import from_bytes

from ...core.errors import PosewrightError

# Among all the encodings that exist, a few names in a file of numbers fit too many.
UTF_8 = ["ascii", "utf_8"]
WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
LEGACY = ["cp932", "cp1252"]
SAMPLE_BYTES = 4096  # from the start of the file, which is where the names are
MAX_MESS = 3.0  # odd names score far above the library's default, and UTF-16 read as UTF-8 scores 4


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16, UTF-32, Shift-JIS or Windows-1252, dropping any byte-order mark."""
    matches = from_bytes(
        data,
        steps=1,
        chunk_size=SAMPLE_BYTES,
        threshold=MAX_MESS,
        cp_isolation=UTF_8 + WIDE + LEGACY,
        preemptive_behaviour=False,
    )
    if not matches:
        raise PosewrightError("it is damaged, or is not text. Copy it again, or save it as UTF-8.")
    # Matches come best first, but on a short file the library can rank valid UTF-8 second.
    return str(min(matches, key=lambda match: match.encoding not in UTF_8)).lstrip("\ufeff")


def decode_lines(data: bytes) -> str:
    """Decode as `decode` does, and make every line end a line feed."""
    return decode(data).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
