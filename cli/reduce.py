"""The `reduce` command."""

import argparse
from typing import Any

from ..core.reduce.settings import ReduceSettings
from .arguments import add_json
from .settings import add_group


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE -o OUT [options]"
    add = parser.add_argument
    add("file", metavar="FILE", help="an animated character, in any format that retarget reads")
    add("-o", "--output", required=True, metavar="OUT", help=".blend")
    add("--action", metavar="NAME", help="which action")
    add("--armature", metavar="NAME", help="which armature")
    add_group(parser, ReduceSettings, {})
    add_json(parser)


def run(options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Run the command, and return its result as data and as text."""
    from .. import api

    report = api.reduce_file(**options)
    words = f"Wrote {options['output']}\n{report.action.name}: {report.summary()}"
    return {"output": options["output"], **report.as_dict()}, words
