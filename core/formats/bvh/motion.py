"""Read the frame rate and the rows of numbers of a BVH."""

import re
from contextlib import suppress
from itertools import islice

import numpy as np

from ... import limits
from ...math.vec import Array
from .scanner import LARGEST, Scanner, is_number, plain, shown

_ROW = re.compile(r"\S[^\n]*")
_BLOCK = 2048  # rows parsed at once, which bounds the search for a bad one
_MAX_NUMBER_WIDTH = 40  # characters; a longer row goes the slow way, which bounds its memory
_FRAME_TIME_RANGE = (1e-4, 100)  # seconds
_MIN_ROUNDED_DIGITS = 3  # a frame time with fewer decimals is meant exactly
_WHOLE_RATE_ERROR = 5e-4  # share of the rate; small enough that 29.97 stays apart from 30


def read_motion(
    scanner: Scanner, joints: int, channels: int, warnings: list[str]
) -> tuple[float, Array]:
    """Read the frame rate and the (frames, channels) values.

    The rows that are there decide the number of frames, whatever the header claims.
    """
    stated = None
    if scanner.accept("frames"):
        scanner.accept(":")
        if not (scanner.peek().isascii() and scanner.peek().isdigit()):
            raise scanner.unexpected("the number of frames")
        stated = int(scanner.word())
    fps = _rate(scanner)

    def rows() -> "islice[re.Match[str]]":
        found = _ROW.finditer(scanner.text, scanner.position)
        return islice(found, limits.most_frames(joints) + 1)

    count = sum(1 for _ in rows())
    limits.check_frames("it", count, joints)
    if stated and channels and not count:
        raise scanner.unexpected("the first frame")
    if stated not in (None, count):
        doubt = " Is it cut off?" if count < (stated or 0) else " All of them are used."
        warnings.append(f"says that it has {stated} frames, but has {count}.{doubt}")
    pending, blocks = rows(), [np.empty((0, channels))]
    while block := list(islice(pending, _BLOCK)):
        blocks.append(_values(scanner, block, channels))
    return fps, np.concatenate(blocks)


def _rate(scanner: Scanner) -> float:
    if not (scanner.accept("frametime") or (scanner.accept("frame") and scanner.accept("time"))):
        raise scanner.unexpected("'Frame Time:'")
    scanner.accept(":")
    seconds = float(written := scanner.number("the Frame Time"))
    if not _FRAME_TIME_RANGE[0] <= seconds <= _FRAME_TIME_RANGE[1]:
        raise scanner.error(
            f"has a Frame Time of {shown(written)}. Give the seconds from one frame to the next, "
            "such as 0.033333."
        )
    # Frame times are written with few digits: 0.033 means 30 a second.
    whole = max(round(1 / seconds), 1)
    digits = len(np.format_float_positional(seconds).partition(".")[2])
    rounded = digits >= _MIN_ROUNDED_DIGITS and abs(1 / whole - seconds) < 10.0**-digits
    close = abs(1 / seconds - whole) < _WHOLE_RATE_ERROR * whole
    return float(whole) if rounded or close else 1 / seconds


def _values(scanner: Scanner, rows: list[re.Match[str]], channels: int) -> Array:
    if all(row.end() - row.start() <= _MAX_NUMBER_WIDTH * channels for row in rows):
        with suppress(ValueError):
            values = np.loadtxt([plain(row[0]) for row in rows], comments=None, ndmin=2)
            if values.shape == (len(rows), channels) and (np.abs(values) <= LARGEST).all():
                return values
    return np.array([_checked(scanner, row, channels) for row in rows])


def _checked(scanner: Scanner, row: re.Match[str], channels: int) -> list[float]:
    """Parse one row the slow way, which can say what is wrong with it."""
    words = row[0].split(maxsplit=channels)
    if len(words) < channels and row.end() == len(scanner.text):
        fault = f"ends the file after {len(words)} of {channels} numbers. It is cut off: copy it "
        fault += "again, or delete that line."
    elif bad := next((word for word in words[:channels] if not is_number(word)), None):
        fault = f"has {shown(bad)}, which is not a usable number. Mend it, or export it again."
    elif len(words) != channels:
        found = len(words) if len(words) < channels else f"more than {channels}"
        fault = f"has {found} numbers for {channels} channels. Mend it, or export it again."
    else:
        return [float(plain(word)) for word in words]
    raise scanner.error(fault, row.start())
