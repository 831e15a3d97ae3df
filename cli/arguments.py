"""Kinds of argument that several commands take."""

import argparse
import re
from typing import Any

from ..core.export.settings import ExportSettings
from ..core.settings import LAST_FRAME, PartSettings
from .settings import add_group, number

OUTPUT = ".blend, .glb, .fbx, .vrm, .vrma or .bvh"

frame = number("frame", 1, -LAST_FRAME, LAST_FRAME)


def frame_range(word: str) -> range:
    found = re.fullmatch(r"(-?\d+)\.\.(-?\d+)(?::([1-9]\d*))?", word)
    if not found or frame(found[2]) < frame(found[1]):
        raise argparse.ArgumentTypeError(f"'{word}' is not a range such as 1..48 or 1..48:6")
    return range(int(found[1]), int(found[2]) + 1, int(found[3] or 1))


def add_command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    """`commands` is what add_subparsers returns."""
    # An abbreviation that works today would break when a flag is added.
    return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")


def add_export(parser: argparse.ArgumentParser) -> None:
    add_group(parser.add_argument_group("export"), ExportSettings, {})


def add_map_and_rate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--map", dest="bone_map", metavar="FILE", help="use the chains in this JSON bone map")
    add("--fps", type=number("fps", 30.0, 1, 1000), metavar="N", help="resample to this frame rate")


def add_part(parser: argparse.ArgumentParser) -> None:
    section = parser.add_argument_group("part of the body")
    add, explanation = section.add_argument, "a chain of the part, in place of --part; one for each"
    add("--onto", metavar="ACTION", help="the action in RIG that the rest of the body keeps")
    names: dict[str, Any] = {"action": "append", "default": argparse.SUPPRESS, "metavar": "NAME"}
    add("--chain", dest="chains", help=explanation, **names)
    add_group(section, PartSettings, {})


def add_scenery(parser: argparse.ArgumentParser, file: str = "FILE", feet: bool = True) -> None:
    add = parser.add_argument
    add("--path", metavar="OBJECT", help="a curve to walk along, or an animated object to follow")
    add("--look-at", metavar="OBJECT", help="the object that the chest turns to")
    add("--ground", metavar="FILE_OR_OBJECT", help=f"an object or collection in {file}, or a file")
    bones: dict[str, Any] = {"action": "append", "default": argparse.SUPPRESS, "metavar": "BONE"}
    add("--spine", help="a bone that turns the chest back; give one for each (found)", **bones)
    if feet:
        add(
            "--foot-bone",
            dest="foot_bones",
            help="a leg's foot; give one for each (found)",
            **bones,
        )


def add_shape(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names: dict[str, Any] = {"action": "append", "default": argparse.SUPPRESS, "metavar": "NAME"}
    add("--include", help="a mesh or vertex group to count as the body; one for each", **names)
    add("--exclude", help="a mesh or vertex group that is not the body; one for each", **names)
