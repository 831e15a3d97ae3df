"""The `drivers` command."""

import argparse
from typing import Any

from . import generate_correctives
from .arguments import add_command, add_json, frame_range

_FORMATS = {"posewright": "POSEWRIGHT", "pose-driver-connect": "POSE_DRIVER_CONNECT"}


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
    original = "the FBX or glTF that has PoseDriverConnect's joints (the character's original)"
    add = verb("export", "write its pose drivers as JSON", ".json")
    add("--format", dest="kind", choices=_FORMATS, default="posewright", help="(posewright)")
    add("--original", metavar="FILE", help=original)
    add = verb("import", "add pose drivers from our JSON or PoseDriverConnect's", ".blend")
    add("drivers", metavar="JSON")
    add("--original", metavar="FILE", help=original)
    generate_correctives.add_verb(commands)
    verb("solve", "solve its shape keys again, so that approved poses look as they did", ".blend")
    add = verb("bake", "key what the pose drivers do", ".blend, .glb or .fbx")
    add("--action", metavar="NAME", help="bake this action, over its frames (what it plays)")
    add("--frames", type=frame_range, metavar="A..B", help="(the scene's)")


def run(options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Run a `drivers` command, and return its result as data and as text."""
    from ..services.pose_driver import commands

    if options["verb"] == "generate":
        return generate_correctives.run(options)
    options = options | {"kind": _FORMATS[options.get("kind", "posewright")]}
    data = commands.run(**options)
    lines = [f"Wrote {data['output']}"] if data["output"] else []
    if "keys" in data:
        lines.append(f"Solved again: {', '.join(data['keys']) or 'no key needed it'}")
    for each in data["drivers"]:
        name = f"{each['name']} (muted)" if each["muted"] else each["name"]
        lines.append(f"{name}: {', '.join(each['sources'])} > {', '.join(each['targets'])}")
    return data, "\n".join(lines) or f"'{data['armature']}' has no pose drivers"
