"""The --mark flag, which several commands take."""

import argparse
from collections.abc import Sequence
from typing import Any

from ..core.errors import suggestion
from .arguments import frame

_PARTS = {"body": "BODY", "hips": "HIPS", "left": "L", "right": "R", "l": "L", "r": "R"}


def _part(word: str) -> str:
    if word.lower() not in _PARTS:
        raise argparse.ArgumentTypeError(f"'{word}' is no part; use body, hips, left or right")
    return _PARTS[word.lower()]


_OPTIONS: dict[str, Any] = {"part": _part, "frame": frame, "clip": str, "clip_frame": frame}


class _AddMark(argparse.Action):
    """Parse an object's name and its options into the arguments of an `api.Mark`."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        try:
            mark = _mark(values)
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, f"after '{values[0]}', {error}") from None
        setattr(namespace, self.dest, [*getattr(namespace, self.dest, ()), mark])


def _mark(words: Sequence[str]) -> dict[str, Any]:
    mark: dict[str, Any] = {"object": words[0]}
    for word in words[1:]:
        name, _, value = word.partition("=")
        if name in mark.keys() & _OPTIONS.keys():
            raise argparse.ArgumentTypeError(f"'{name}' is given twice")
        if word == "no-facing":
            mark["facing"] = False
        elif value and name in _OPTIONS:
            mark[name] = _OPTIONS[name](value)
        else:
            known = [*(f"{each}=" for each in _OPTIONS), "no-facing"]
            hint = suggestion(name, known) or " Each object needs a --mark of its own."
            raise argparse.ArgumentTypeError(f"'{word}' is no option of a mark.{hint}")
    return mark


def add_marks(parser: argparse.ArgumentParser) -> None:
    """Add --mark. If it is given, "marks" is a list of dicts, which `marks_in_file` takes."""
    parser.add_argument(
        "--mark",
        dest="marks",
        action=_AddMark,
        nargs="+",
        default=argparse.SUPPRESS,
        metavar=("NAME", "OPTION"),
        help="an object to land on, facing its -Y; give one for each. Its options are "
        "part=body|hips|left|right, frame=N, no-facing, and for motion matching clip=NAME and "
        "clip_frame=N",
    )
