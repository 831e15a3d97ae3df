"""Read JSON that people may have edited, and say exactly what is wrong with it."""

import json
import math
import re
from collections.abc import Collection
from typing import Any

from ..errors import PosewrightError, listing, suggestion
from .text import decode

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[{}]|NaN|-?Infinity')
_SLIPS = {  # what people type, by the text around the place where parsing stops, which is \0
    r",\s*\0\s*[]}]|\0,\s*[]}]": "Take out the comma before the closing bracket.",
    r"\d,\0\d": "Write decimals with a point.",
    r"\0(//|/\*|#)": "Take out the comment.",
    r"\0['\u2018\u2019\u201c\u201d]": 'Use straight double quotes (").',
    r"\0\s*\Z": "It is cut off: copy it again.",
}


def load_document(
    data: bytes | str, kind: str, version: int, keys: Collection[str]
) -> dict[str, Any]:
    """`kind` is what its "format" must say. Bytes may be in any encoding that `decode` knows."""
    document = _parse(decode(data) if isinstance(data, bytes) else data.lstrip("\ufeff"))
    if not isinstance(document, dict) or document.get("format") != kind:
        raise PosewrightError(f'it is another kind of file: it should have "format": "{kind}".')
    if type(found := document.get("version")) is not int or found < 1:
        raise PosewrightError(f'"version" must be a whole number, such as {version}.')
    if found > version:
        raise PosewrightError(
            f"it is version {found} and this release reads up to {version}. Update Posewright."
        )
    return table(document, "the file", {"format", "version", *keys})


def _parse(source: str) -> Any:
    if not source.strip():
        raise PosewrightError("it is empty. Save or copy it again.")
    try:
        document = json.loads(source)
    except json.JSONDecodeError as error:
        around = f"{source[max(error.pos - 200, 0) : error.pos]}\0{source[error.pos :][:200]}"
        mends = (mend for slip, mend in _SLIPS.items() if re.search(slip, around))
        raise PosewrightError(
            f"line {error.lineno} is not valid JSON ({error.msg.removesuffix(' at')}). "
            + next(mends, "Mend it there or on the line before.")
        ) from None
    except (RecursionError, ValueError):
        return None
    _check_tokens(source)
    return document


def _check_tokens(source: str) -> None:
    """Refuse what Python's parser lets through: NaN, and a key that silently replaces another."""
    keys: list[set[str]] = []
    for token in _TOKEN.finditer(source):
        fault = None
        if token[0] == "{":
            keys.append(set())
        elif token[0] == "}":
            keys.pop()
        elif not token[1]:
            fault = f"has {token[0]}. Give a number there."
        elif re.search(r"[\0\ud800-\udfff]", name := json.loads(token[1])):
            fault = "has a name with a character that Blender cannot store. Take it out."
        elif token[2]:
            fault = f"repeats the key '{name}'. Keep one of them." if name in keys[-1] else None
            keys[-1].add(name)
        if fault:
            line = source.count("\n", 0, token.start()) + 1
            raise PosewrightError(f"line {line} {fault}")


def table(value: Any, where: str, known: Collection[str] | None = None) -> dict[str, Any]:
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
    fits = isinstance(value, list | tuple) and len(value) == count
    if not (
        fits and all(type(x) in (int, float) and abs(x) < 1e30 and math.isfinite(x) for x in value)
    ):
        raise PosewrightError(
            f"{where} must be {'a number' if count == 1 else f'{count} numbers'}."
        )
    return [float(each) for each in value]
