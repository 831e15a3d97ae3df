"""Parse the arguments and run a command. Exit codes: 0 done, 1 an input failed, 2 bad usage."""

import argparse
import io
import json
import sys
from collections.abc import Sequence
from functools import partial

from .. import __version__
from ..core.errors import PosewrightError
from ..core.stack.recipe import RETARGET_GROUPS, WARP_GROUPS
from . import batch, drivers, export, move, poses, reduce, sequence, text
from .arguments import (
    OUTPUT,
    add_command,
    add_export,
    add_json,
    add_map_and_rate,
    add_part,
    add_scenery,
    add_shape,
)
from .marks import add_marks
from .settings import add_settings, number

_OWN_RUNS = {
    "poses": poses.run,
    "drivers": drivers.run,
    "sequence": sequence.run,
    "move": move.run,
    "reduce": reduce.run,
    "export": export.run,
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="posewright", description="Character animation tools.")
    parser.add_argument("--version", action="version", version=f"posewright {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    command = partial(add_command, commands)
    demo = command("demo", "make characters and clips, animate the characters, and draw that")
    demo.add_argument("-o", "--output", default="demo-output", metavar="DIR", help="(%(default)s)")
    _add_inspect(command("inspect", "show which bones make the body in a file"))
    _add_retarget(command("retarget", "put a clip's motion on a character"))
    _add_warp(command("warp", "change a walk's speed, direction or ground, or clean its feet"))
    sequence.add_arguments(command("sequence", "join clips into one motion, on a character"))
    move.add_arguments(command("move", "take a character along a path, with a library of clips"))
    reduce.add_arguments(command("reduce", "turn a key on every frame into a few Bezier keys"))
    export.add_arguments(command("export", "write a character's actions for a game engine"))
    batch.add_arguments(
        command("batch", "retarget and warp many clips, on to one or more characters")
    )
    poses.add_commands(command("poses", "list, create, apply and convert poses"))
    drivers.add_commands(command("drivers", "list, export, import and bake pose drivers"))
    for each in commands.choices.values():
        each.set_defaults(parser=each)
    return parser


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Parse a command line, exiting with code 2 on bad usage."""
    options = make_parser().parse_args(arguments)
    parser = vars(options).pop("parser")  # the command's own, whose usage an error shows
    if options.command == "batch":
        options = batch.completed(parser, options)
    if "chains" in options:
        if vars(options).get("part", "CHAINS") != "CHAINS":
            parser.error("give --part or --chain, not both")
        options.part = vars(options).pop("chains")
    if "speed" in options and "speed_scale" in options:
        parser.error("give --speed or --speed-scale, not both")
    return options


def _add_inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE")
    parser.add_argument("--armature", metavar="NAME", help="which armature, if there are several")
    parser.add_argument("--action", metavar="NAME", help="which action, if there are several")
    add_json(parser)


def _add_retarget(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CLIP RIG -o OUT [options]"
    parser.add_argument(
        "clip",
        metavar="CLIP",
        help=".bvh, .fbx, .glb, .gltf, .vrm, .vrma, USD, .npz, .npy or .blend",
    )
    parser.add_argument("rig", metavar="RIG", help="the character, in any of the same formats")
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="OUT", help=OUTPUT)
    add("--action", metavar="NAME", help="which action in CLIP")
    add("--source-armature", metavar="NAME", help="which armature in CLIP")
    add("--armature", metavar="NAME", help="which armature in RIG")
    add_map_and_rate(parser)
    rate = number("source_fps", 30.0, 1, 1000)
    add("--source-fps", type=rate, metavar="N", help="the clip's own rate, if its file lacks it")
    add("--save-map", metavar="FILE", help="also write the chains used, as a map to edit")
    add("--same-names", action="store_true", help="add chains for props and such, by their names")
    add_shape(parser)
    add_part(parser)
    add_settings(parser, RETARGET_GROUPS, body_contact=True)
    add_export(parser)
    add_json(parser)


def _add_warp(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE -o OUT [options]"
    add = parser.add_argument
    add("file", metavar="FILE", help="an animated character, in any format that retarget reads")
    add("-o", "--output", required=True, metavar="OUT", help=OUTPUT)
    add("--action", metavar="NAME", help="which action")
    add("--armature", metavar="NAME", help="which armature")
    add_scenery(parser)
    add_marks(parser)
    add_shape(parser)
    add_settings(parser, WARP_GROUPS)
    add_export(parser)
    add_json(parser)


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code. Posewright must be registered."""
    from .. import api

    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = vars(parse(arguments))
    except SystemExit as stop:
        return int(stop.code or 0)
    command, as_json = options.pop("command"), options.pop("json", False)
    try:
        if command == "demo":
            written = api.demo(options["output"])
            print("\n".join(f"Wrote {path}" for path in written))
            print(f"The walk-throughs' practice files are in {written[0].with_name('practice')}")
            return 0
        if command == "batch":
            return batch.run(options, as_json)
        if command in _OWN_RUNS:
            data, words = _OWN_RUNS[command](options)
        elif command == "inspect":
            words = text.inspection(data := api.inspect_file(**options))
        else:
            verb = api.retarget_file if command == "retarget" else api.warp_file
            words = text.report(data := {"output": options["output"], **verb(**options).as_dict()})
    except PosewrightError as error:
        print(f"posewright: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    for warning in data.get("warnings", ()):
        print(f"posewright: warning: {warning}", file=sys.stderr)
    print(json.dumps(data, indent=2) if as_json else words)
    return 0
