"""The `drivers` command."""

import argparse
from typing import Any

from .arguments import add_command, add_json, frame_range


def add_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="verb", required=True, metavar="VERB")

    def verb(name: str, summary: str, output: str = "") -> Any:
        each = add_command(commands, name, summary)
        each.add_argument("file", metavar="FILE", help="the character")
        if output:
            each.add_argument("-o", "--output", required=True, metavar="OUT", help=output)
        each.add_argument("--armature", metavar="NAME", help="which armature")
        add_json(each)
        return each.add_argument

    verb("list", "list a character's pose drivers, and check them")
    verb("export", "write its pose drivers as JSON", ".json")
    verb("import", "add pose drivers from JSON", ".blend")("drivers", metavar="JSON")
    add = verb("bake", "key what the pose drivers do", ".blend, .glb or .fbx")
    add("--action", metavar="NAME", help="bake this action, over its frames (what it plays)")
    add("--frames", type=frame_range, metavar="A..B", help="(the scene's)")


def run(options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Run a `drivers` command, and return its result as data and as text."""
    from ..services.pose_driver import commands

    data = commands.run(**options)
    lines = [f"Wrote {data['output']}"] if data["output"] else []
    for each in data["drivers"]:
        name = f"{each['name']} (muted)" if each["muted"] else each["name"]
        lines.append(f"{name}: {', '.join(each['sources'])} > {', '.join(each['targets'])}")
    return data, "\n".join(lines) or f"'{data['armature']}' has no pose drivers"
