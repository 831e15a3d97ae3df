"""The `poses` command."""

import argparse
import math
from dataclasses import asdict
from typing import Any

from .arguments import OUTPUT, add_command, add_json, frame, frame_range


def _factor(word: str) -> float:
    try:
        if math.isfinite(value := float(word)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{word}' is not a number")


def add_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="verb", required=True, metavar="VERB")

    def verb(name: str, summary: str, file: str, writes: bool = False) -> Any:
        each = add_command(commands, name, summary)
        each.add_argument("file", metavar="FILE", help=file)
        add_json(each)
        if writes:
            where = each.add_mutually_exclusive_group(required=True)
            where.add_argument("--library", metavar="DIR", help="a folder, or a library's name")
            where.add_argument(
                "-o", "--output", metavar="OUT", help="FILE with its poses, as a .blend"
            )
        return each

    library = "a .blend, a folder, or a library's name"
    verb("list", "list poses and snippets", library).add_argument(
        "--search", default="", metavar="WORDS", help="in names, catalogs, tags and descriptions"
    )

    edit = verb("edit", "tag, describe or move poses", library)
    add = edit.add_argument
    add("poses", nargs="+", metavar="POSE", help="its name, or catalog/name")
    for flag, name in (("--tag", "add_tags"), ("--untag", "remove_tags")):
        add(flag, dest=name, action="append", default=[], metavar="TAG", help="one for each")
    add("--description", metavar="TEXT", help="what the tooltip says")
    add("--favourite", action=argparse.BooleanOptionalAction, help="mark them, or unmark them")

    create = verb("create", "make poses or a snippet from a character", "the character", True)
    create.add_argument("--name", default="Pose", help="(%(default)s)")
    create.add_argument("--action", metavar="NAME", help="which action to take them from")
    when = create.add_mutually_exclusive_group().add_argument
    when("--frame", type=frame, metavar="N", help="one pose, on this frame")
    when(
        "--frames", type=frame_range, metavar="A..B[:STEP]", help="a pose for each of these frames"
    )
    when("--markers", action="store_true", help="a pose for each marker of the scene")
    when("--snippet", type=frame_range, metavar="A..B", help="one snippet of these frames")
    create.add_argument("--shape-keys", action="store_true", help="keep shape keys too")
    create.add_argument("--no-preview", dest="preview", action="store_false", help="render none")

    add = create.add_argument
    add("--tag", dest="tags", action="append", default=[], metavar="TAG", help="one for each")
    add("--description", default="", metavar="TEXT", help="what the tooltip says")

    apply = verb("apply", "key a pose or a snippet on a character", "the character")
    add = apply.add_argument
    add("pose", metavar="POSE", help="its name, or catalog/name")
    add("-o", "--output", required=True, metavar="OUT", help=OUTPUT)
    add("--library", metavar="DIR", help="a folder, a .blend or a library's name (FILE)")
    add("--frame", type=frame, metavar="N", help="where to key it (the current frame)")
    add("--factor", type=_factor, default=1.0, metavar="X", help="how much of it (1)")
    add("--flip", action="store_true", help="left for right")
    add("--additive", action="store_true", help="add its difference from rest")
    add("--in-place", action="store_true", help="leave the character where it stands")
    add(
        "--mode",
        type=str.upper,
        choices=("REPLACE", "MERGE", "PUSH"),
        default="REPLACE",
        help="what becomes of the keys that are there (%(default)s)",
    )
    add("--retarget", action=argparse.BooleanOptionalAction, help="(if most bones are missing)")

    convert = verb("convert", "make assets of an old pose-marker library", "a .blend", True)
    convert.add_argument("--action", metavar="NAME", help="which library (all of them)")
    previews = verb("previews", "render every pose's preview again", "the character", True)

    for each in (create, apply):
        each.add_argument("--bone", dest="bones", action="append", help="one for each (all)")
    for each in (create, convert, edit):
        each.add_argument("--catalog", metavar="PATH", help="such as Hands/Left")
    for each in (create, previews):
        each.add_argument(
            "--view",
            type=str.upper,
            choices=("AUTO", "PART", "CAMERA"),
            default="AUTO",
            help="frame the posed part, or use the scene's camera (whichever shows it well)",
        )
    for each in (create, apply, previews):
        each.add_argument("--armature", metavar="NAME", help="which armature")


def run(options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Run a `poses` command, and return its result as data and as text."""
    from ..services.poses import commands, housekeeping, storage

    verb = options.pop("verb")
    warnings: list[str] = []
    if verb == "apply":
        report, warnings = commands.apply_to_file(**options)
        data = {"output": options["output"], **asdict(report), "warnings": warnings}
        wrote = f"Wrote {options['output']}: posed {len(report.bones)} bones"
        return data, "\n".join([wrote, *report.notes])
    if verb == "list":
        found = storage.find_poses(options["file"], warnings)
        poses = housekeeping.matching(found, options["search"])
    elif verb == "edit":
        poses = commands.edit_in_library(**options)
    elif verb == "previews":
        poses, warnings = commands.previews_from_file(**options)
    else:
        poses = (commands.create_from_file if verb == "create" else commands.convert_file)(
            **options
        )
    rows: list[dict[str, Any]] = [
        asdict(pose) | {"file": str(pose.file or options.get("output"))} for pose in poses
    ]
    return {"poses": rows, "warnings": warnings}, "\n".join(map(_line, rows)) or "No poses"


def _line(row: dict[str, Any]) -> str:
    name = "/".join(filter(None, (row["catalog"], row["name"])))
    length = f" ({row['frames']} frames)" if row["frames"] > 1 else ""
    return f"{name}{length}\t{row['file']}"
