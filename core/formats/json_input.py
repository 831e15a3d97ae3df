"""Read JSON that people may have edited, and say exactly what is wrong with it."""

import json
import math
import re
from collections.abc import Collection
from typing import Any, NoReturn

from ..errors import PosewrightError, listing, suggestion

_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")  # in a name that Blender keeps
_SLIPS = {  # what people type, by the text around the place where parsing stops, which is \0
    r",\s*\0\s*[]}]|\0,\s*[]}]": "Take out the comma before the closing bracket.",
    r"\d,\0\d": "Write decimals with a point.",
    r"\0(//|/\*|#)": "Take out the comment.",
    r"\0['\u2018\u2019\u201c\u201d]": 'Use straight double quotes (").',
    r"\0\s*\Z": "It is cut off: copy it again.",
}

LARGEST = 1e30  # Blender keeps single precision, in which a larger number soon overflows
_CONTEXT = 200  # characters on each side of a syntax error that are searched for a known slip


def load_document(source: str, kind: str, version: int, keys: Collection[str]) -> dict[str, Any]:
    """Parse a file of ours, and check its format, its version and its top-level keys.

    `kind` is what its "format" must say, and `version` is the newest that can be read.
    """
    document = parse(source)
    if not isinstance(document, dict) or document.get("format") != kind:
        raise PosewrightError(f'it is another kind of file: it should have "format": "{kind}".')
    if type(found := document.get("version")) is not int or found < 1:
        raise PosewrightError(f'"version" must be a whole number, such as {version}.')
    if found > version:
        raise PosewrightError(
            f"it is version {found} and this release reads up to {version}. Update Posewright."
        )
    return table(document, "the file", {"format", "version", *keys})


def parse(source: str) -> Any:
    """Parse any JSON. What is nested too deeply to be read gives None."""
    if not source.strip():
        raise PosewrightError("it is empty. Save or copy it again.")
    try:
        return json.loads(
            source, object_pairs_hook=_checked_object, parse_constant=_refuse_constant
        )
    except json.JSONDecodeError as error:
        before = source[max(error.pos - _CONTEXT, 0) : error.pos]
        around = f"{before}\0{source[error.pos : error.pos + _CONTEXT]}"
        mends = (mend for slip, mend in _SLIPS.items() if re.search(slip, around))
        raise PosewrightError(
            f"line {error.lineno} is not valid JSON ({error.msg.removesuffix(' at')}). "
            + next(mends, "Mend it there or on the line before.")
        ) from None
    except (RecursionError, ValueError):
        return None


def _refuse_constant(word: str) -> NoReturn:
    raise PosewrightError(f"it has {word} where a number should be. Search for it, and replace it.")


def _checked_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build one JSON object, refusing a key that would silently replace another."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        _check_names([key, value])
        if key in found:
            raise PosewrightError(f"it repeats the key '{key}' in one object. Keep one of them.")
        found[key] = value
    return found


def _check_names(values: list[Any]) -> None:
    for value in values:
        if isinstance(value, list):
            _check_names(value)
        elif isinstance(value, str) and _UNSTORABLE.search(value):
            raise PosewrightError(
                f"the name {value[:63]!r} has a character that Blender cannot store. Take it out."
            )


def table(value: Any, where: str, known: Collection[str] | None = None) -> dict[str, Any]:
    """Check that a value is an object, with only `known` keys. `where` names it in a message."""
    if not isinstance(value, dict):
        raise PosewrightError(f"{where} must be an object in braces.")
    for key in value:
        if known is not None and key not in known:
            hint = suggestion(key, known) or f" Use {listing(sorted(known), most=20)}."
            raise PosewrightError(f"{where} has an unknown key '{key}'.{hint}")
    return value


def items(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list):
        raise PosewrightError(f"{where} must be a list in square brackets.")
    return value


def text(value: Any, where: str) -> str:
    if not isinstance(value, str):
        raise PosewrightError(f"{where} must be a name in quotes.")
    return value


def numbers(value: Any, where: str, count: int) -> list[float]:
    """Check that a value is a list of `count` finite numbers."""
    fits = isinstance(value, list | tuple) and len(value) == count
    if not (
        fits
        and all(type(x) in (int, float) and abs(x) < LARGEST and math.isfinite(x) for x in value)
    ):
        raise PosewrightError(
            f"{where} must be {'a number' if count == 1 else f'{count} numbers'}."
        )
    return [float(each) for each in value]
