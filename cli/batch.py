"""The `batch` command."""

import argparse
import json
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import PosewrightError
from ..core.stack.recipe import GROUPS
from .arguments import add_export, add_map_and_rate, add_scenery, add_shape
from .progress import Bar
from .recipes import read_recipe
from .settings import add_settings, number

_FORMATS = ("glb", "fbx", "vrm", "vrma", "blend", "bvh")
_RIVALS = (("jobs", "scheduler"), ("action", "all_actions"), ("speed", "speed_scale"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CLIP_OR_DIR... --rig RIG -o OUT [options]"
    parser.argument_default = argparse.SUPPRESS  # so that only given flags overrule a recipe
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("clips", nargs="*", metavar="CLIP_OR_DIR", help="files, folders, or patterns in quotes")
    add("--rig", dest="rigs", action="append", metavar="RIG", help="a character; give one for each")
    add("-o", "--output", metavar="OUT", help="a folder, or one .glb, .fbx, .vrm or .blend")
    add("--format", type=_format, metavar="|".join(_FORMATS), help="of the files in a folder (glb)")
    add("--recipe", metavar="FILE", help="a TOML file of these options, which flags overrule")
    jobs, seconds = number("jobs", 1, 1, 256), number("timeout", 1.0, 0.1, 86_400)
    add("--jobs", type=jobs, metavar="N", help="worker processes (one for each core, up to 4)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, over a shared folder")
    add("--timeout", type=seconds, metavar="SECONDS", help="fail a clip that takes longer (600)")
    add("--force", action=switch, help="do finished clips again")
    add("--action", metavar="NAME", help="which action in each clip")
    add("--all-actions", action=switch, help="every action in each clip")
    add("--source-armature", metavar="NAME", help="which armature in each clip")
    add("--armature", metavar="NAME", help="which armature in RIG")
    add_map_and_rate(parser)
    add_scenery(parser, "RIG")
    add("--json", action="store_true", help="print the JSON report and nothing else")
    add_shape(parser)
    add_settings(parser, GROUPS, body_contact=True)
    add_export(parser)


def _format(word: str) -> str:
    if word.lower() not in _FORMATS:
        raise argparse.ArgumentTypeError(f"use one of {', '.join(_FORMATS)}")
    return word.lower()


def completed(parser: argparse.ArgumentParser, flags: argparse.Namespace) -> argparse.Namespace:
    """Return the options of the recipe file, if there is one, overruled by the flags."""
    given, options = vars(flags), {}
    if "recipe" in given:
        try:
            options = read_recipe(Path(given.pop("recipe")), parser)
        except PosewrightError as error:
            parser.exit(1, f"posewright: {error}\n")
    for pair in _RIVALS:
        if any(map(given.get, pair)):
            options = {name: value for name, value in options.items() if name not in pair}
    options |= given
    for pair in _RIVALS:
        if all(map(options.get, pair)):
            parser.error("give --{} or --{}, not both".format(*pair).replace("_", "-"))
    needed = {"clips": "CLIP_OR_DIR", "rigs": "--rig", "output": "-o"}
    if missing := [flag for name, flag in needed.items() if not options.get(name)]:
        parser.error(f"give {' and '.join(missing)}, here or in a recipe")
    return argparse.Namespace(**options)


def run(options: dict[str, Any], as_json: bool) -> int:
    """Run a batch with a progress bar, print its report, and return the exit code."""
    from .. import api

    bar = Bar()
    counts: Counter[str] = Counter()

    def progress(clip: api.BatchClip, finished: int, total: int) -> None:
        counts[clip.status] += 1
        if clip.error:
            bar.clear()
            rig = f" on {Path(clip.rig).name}" if len(options["rigs"]) > 1 else ""
            print(f"posewright: failed{rig}: {clip.error}", file=sys.stderr)
        bar.update(finished, total, counts["failed"], counts["skipped"])

    try:
        with _interruptible():
            report = api.batch(**options, progress=progress)
    except KeyboardInterrupt:
        bar.clear()
        print("posewright: stopped. The same command goes on from here.", file=sys.stderr)
        raise
    finally:
        bar.clear()
    for warning in report.warnings:
        print(f"posewright: warning: {warning}", file=sys.stderr)
    if warned := sum(bool(clip.warnings) for clip in report.clips):
        print(
            f"posewright: warning: the report has warnings for {warned} of the clips.",
            file=sys.stderr,
        )
    words = f"{report.summary()} in {report.seconds:.1f} s\nWrote {report.html}"
    print(json.dumps(report.as_dict(), indent=2) if as_json else words)
    return 1 if report.failed else 0


@contextmanager
def _interruptible() -> Iterator[None]:
    """Raise KeyboardInterrupt on Ctrl+C, which Blender keeps to itself, and on SIGTERM."""
    before = {
        n: signal.signal(n, signal.default_int_handler) for n in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler or signal.SIG_DFL)
