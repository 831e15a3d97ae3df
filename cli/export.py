"""The `export` command."""

import argparse
from typing import Any

from .arguments import add_export, add_json

FORMATS = ("glb", "fbx", "vrm", "vrma", "bvh")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE -o OUT [options]"
    add = parser.add_argument
    add("file", metavar="FILE", help="an animated character, in any format that retarget reads")
    place = f"one .{', .'.join(FORMATS)}, or a folder for a file each"
    add("-o", "--output", required=True, metavar="OUT", help=place)
    which = parser.add_mutually_exclusive_group().add_argument
    names: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME"}
    which("--action", dest="actions", help="an action to write; give one for each", **names)
    which("--all-actions", action="store_true", help="every action of the character")
    add("--armature", metavar="NAME", help="which armature")
    add("--format", type=str.lower, choices=FORMATS, help="of the files in a folder")
    add(
        "--original", metavar="FILE", help='the character\'s file that the game has, or "" for none'
    )
    add_export(parser)
    add_json(parser)


def run(options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Run the command, and return its report as data and as words."""
    from .. import api

    report = api.export_file(**options)
    return report.as_dict(), report.summary()
