"""Read a TOML recipe: a command's flags as keys, with the values that the flags take."""

import argparse
import glob
import os
import re
import tomllib
from pathlib import Path
from typing import Any, TypeAlias

from ..bridge.system.text import decode_lines
from ..core.errors import PosewrightError, suggestion
from ..core.limits import MOST_RECIPE_BYTES

VERSION = 1
_PATHS = ("clips", "rigs", "output", "bone_map")
_LISTS = ("clips", "rigs", "spine", "foot_bones", "include", "exclude")
_NOT_OPTIONS = ("help", "recipe", "json")
_OVERRIDE, _EXAMPLE = "override", '[override."Jump*"]'
_WHOLE_BATCH = (
    *("clips", "rigs", "output", "format", "jobs", "scheduler", "timeout", "force", "action"),
    *("all_actions", "source_armature", "armature", "ground"),
)
_Flags: TypeAlias = dict[str, argparse.Action]
_BACKSLASH = "Write a path with / or in 'single quotes'."
_SLIPS = {  # what people type, by the line where parsing stops
    r"[\u2018\u2019\u201c\u201d]": 'Use straight quotes (").',
    r"[^\S \t]": "Type its spaces again: one is of another kind.",
    r'"[^"]*\\': _BACKSLASH,
    r"=\s*-?\d+,\d": "Write decimals with a point.",
    r"(?i)=\s*(true|false|yes|no|on|off)\s*(#|$)": "Write true or false, in lower case.",
    r"^\s*[\w-]+\s*=\s*[^\s\d\"'[{+-]": "Put text in quotes.",
    r"^\s*(//|;)": "Start a comment with #.",
    r"^[^=]*$": "Write key = value.",
}


def read_recipe(file: Path, parser: argparse.ArgumentParser) -> dict[str, Any]:
    """The options, as `parser` would give them. Paths count from the recipe's folder."""
    flags = {
        name.removeprefix("--"): flag
        for flag in parser._actions
        if flag.dest not in _NOT_OPTIONS
        for name in [next((n for n in flag.option_strings if n.startswith("--")), flag.dest)]
    }
    try:
        document = _document(file)
        tables = document.pop(_OVERRIDE, {})
        options = _options(document, flags, file.parent)
        if tables != {}:
            options["overrides"] = _overrides(tables, flags, file.parent)
    except PosewrightError as error:
        raise PosewrightError(f"Recipe '{file}': {error}") from None
    return options


def _options(table: dict[str, Any], flags: _Flags, folder: Path) -> dict[str, Any]:
    options = {}
    for key, value in table.items():
        flag = flags.get(key.replace("_", "-"))
        if flag is None:
            hint = suggestion(key, flags) or " The keys are the flags in --help."
            if isinstance(value, dict):
                hint = f" Put keys at the top, under no [heading] but one such as {_EXAMPLE}."
            raise PosewrightError(f"there is an unknown key '{key}'.{hint}")
        several = flag.dest in _LISTS and isinstance(value, list)
        values = [_value(key, each, flag, folder) for each in (value if several else [value])]
        options[flag.dest] = values if flag.dest in _LISTS else values[0]
    return options


def _overrides(tables: Any, flags: _Flags, folder: Path) -> dict[str, dict[str, Any]]:
    """Read the options that are for some clips alone, by the pattern of their names."""
    if not (isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())):
        raise PosewrightError(f"'{_OVERRIDE}' must name clips, in a heading such as {_EXAMPLE}.")
    found = {}
    for pattern, table in tables.items():
        try:
            found[pattern] = _options(table, flags, folder)
            for key in (key for key in table if flags[key.replace("_", "-")].dest in _WHOLE_BATCH):
                raise PosewrightError(f"'{key}' is for the whole batch. Put it above the headings.")
        except PosewrightError as error:
            raise PosewrightError(f"under the override for '{pattern}', {error}") from None
    return found


def _document(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            if len(data := stream.read(MOST_RECIPE_BYTES + 1)) > MOST_RECIPE_BYTES:
                raise PosewrightError("it is too large to be one. Give a TOML file.")
    except OSError as error:
        raise PosewrightError(f"it cannot be read ({error.strerror}). Check the path.") from None
    document = _parse(decode_lines(data))
    version = document.pop("version", VERSION)
    if type(version) is not int or version < 1:
        raise PosewrightError(f"'version' must be a whole number, such as {VERSION}.")
    if version > VERSION:
        raise PosewrightError(
            f"it is version {version} and this release reads up to {VERSION}. Update Posewright."
        )
    return document


def _parse(text: str) -> dict[str, Any]:
    if not text.strip():
        raise PosewrightError("it is empty. Save or copy it again.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        what, _, place = str(error).partition(" (at ")
    lines = text.rstrip().split("\n")
    number = min(int(found[1]), len(lines)) if (found := re.match(r"line (\d+)", place)) else 0
    line = lines[number - 1][:1000]
    mends = (mend for slip, mend in _SLIPS.items() if number and re.search(slip, line))
    raise PosewrightError(
        f"line {number or len(lines)} is not valid TOML ({what}). "
        + next(mends, "Mend it there or on the line before.")
    )


def _value(key: str, value: Any, flag: argparse.Action, folder: Path) -> Any:
    if flag.nargs == 0:
        if not isinstance(value, bool):
            raise PosewrightError(f"'{key}' is {value!r}; it must be true or false.")
        return value
    if callable(flag.type):
        try:
            return flag.type(str(value))
        except argparse.ArgumentTypeError as error:
            raise PosewrightError(f"'{key}' is {value!r}: {error}.") from None
    if not isinstance(value, str) or not value:
        raise PosewrightError(f"'{key}' is {value!r}; it must be text in quotes.")
    if re.search(r"[\0-\x1f]", value):  # TOML reads the \n of "clips\new" as a line end
        raise PosewrightError(f"'{key}' is {value!r}, with a backslash as an escape. {_BACKSLASH}")
    if flag.dest in (*_PATHS, "ground"):
        value = os.path.expanduser(value)  # noqa: PTH111 (Path's raises for an unknown user)
    if flag.dest == "clips" and not (folder / value).exists():
        return str(Path(glob.escape(str(folder)), value))
    is_path = flag.dest in _PATHS or (flag.dest == "ground" and (folder / value).is_file())
    return str(folder / value) if is_path else value
