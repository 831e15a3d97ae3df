"""Flags made from the settings that the core declares."""

import argparse
import math
from collections.abc import Callable, Collection, Iterable
from typing import Any

from ..core.errors import PosewrightError
from ..core.settings import LAST_FRAME, Spec, specs
from ..core.stack.recipe import GROUPS
from ..core.steps.time.settings import CURVE


def add_settings(
    parser: argparse.ArgumentParser,
    groups: Iterable[str],
    without: Collection[str] = (),
    **defaults: bool,
) -> None:
    """Add a flag for each setting. `defaults` are the switches that the command has otherwise."""
    for group in map(GROUPS.__getitem__, groups):
        add_group(
            parser.add_argument_group(str(group.__doc__).split(".")[0].lower()),
            group,
            defaults,
            without,
        )


def number(name: str, example: float, low: float, high: float) -> Callable[[str], Any]:
    """The type of a flag that takes a number, which is whole if `example` is."""
    return _converter(name, Spec(example, "", "", low, high))


def add_group(
    section: Any, group: type, defaults: dict[str, bool], without: Collection[str] = ()
) -> None:
    for name, spec in specs(group).items():
        if name in without or name.startswith("use_"):  # giving its value switches that on
            continue
        options: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        shown = "on" if defaults.get(name, spec.default) else "off"
        if name == CURVE:
            options, shown = {"type": _keys, "metavar": "FRAME:SOURCE,..."}, "none"
        elif spec.choices:
            words = "|".join(map(_word, spec.choices))
            options, shown = {"type": _converter(name, spec), "metavar": words}, _word(spec.default)
        elif not isinstance(spec.default, bool):
            unit = "DEG" if spec.unit == "ANGLE" else "N"
            options = {"type": _converter(name, spec), "metavar": unit}
            default = math.degrees(spec.default) if spec.unit == "ANGLE" else spec.default
            shown = "found" if f"use_{name}" in specs(group) else f"{default:g}"
        explanation = f"{spec.description[0].lower()}{spec.description[1:]} ({shown})"
        flag = "--" + name.replace("_", "-")
        section.add_argument(flag, default=argparse.SUPPRESS, help=explanation, **options)


def _keys(text: str) -> dict[float, float]:
    """Read keys such as "1:1,30:20" as frames and their values."""
    try:
        pairs = [(float(f), float(v)) for f, v in (key.split(":") for key in text.split(","))]
    except ValueError:
        pairs = []
    keys = dict(pairs)
    if len(keys) < max(len(pairs), 1) or not all(abs(x) <= LAST_FRAME for p in pairs for x in p):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not keys such as 1:1,30:20,45:20, with no frame twice"
        )
    return keys


def _word(choice: str) -> str:
    """A leading dash would read as a flag, so the axis -Y is neg-y."""
    return choice.lower().replace("-", "neg-").replace("_", "-")


def _converter(name: str, spec: Spec) -> Callable[[str], Any]:
    def convert(word: str) -> Any:
        if spec.choices:
            for choice in spec.choices:
                if word.lower() in (_word(choice), choice.lower()):
                    return choice
            raise argparse.ArgumentTypeError(f"use one of {', '.join(map(_word, spec.choices))}")
        scale = math.degrees(1) if spec.unit == "ANGLE" else 1
        try:
            value = int(word) if isinstance(spec.default, int) else float(word) / scale
            spec.check(name, value)
        except (ValueError, PosewrightError):
            limits = f"from {spec.low * scale:.7g} to {spec.high * scale:.7g}"
            raise argparse.ArgumentTypeError(f"'{word}' is not a number {limits}") from None
        return value

    return convert
