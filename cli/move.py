"""The `move` command."""

import argparse
from collections.abc import Sequence
from typing import Any

from ..core.matching.capsule import CapsuleSettings
from ..core.matching.course import ClipRange
from ..core.matching.library import ClipLabel
from ..core.matching.settings import MatchSettings
from ..core.settings import ONE_CLIP_SETTINGS
from ..core.stack.recipe import MOVE_GROUPS, SET_BY_PATH
from . import text
from .arguments import (
    OUTPUT,
    add_export,
    add_json,
    add_map_and_rate,
    add_scenery,
    add_shape,
    frame_range,
)
from .marks import add_marks
from .settings import add_group, add_settings


def _frames(word: str) -> tuple[int, int]:
    found = frame_range(word)
    return found.start, found.stop - 1


class _AddRule(argparse.Action):
    """Parse the words of a flag into a label or a range."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        try:
            rule = _rule(self.option_strings[0], values)
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, str(error)) from None
        setattr(namespace, self.dest, [*getattr(namespace, self.dest, ()), rule])


def _rule(flag: str, words: Sequence[str]) -> ClipLabel | ClipRange:
    if flag in ("--force", "--forbid"):
        return ClipRange(words[0], *_frames(words[1]), flag == "--forbid")
    tag, *rest = words if flag == "--tag" else ("", *words)
    if len(rest) not in (1, 2):
        raise argparse.ArgumentTypeError(
            f"give {'a tag, ' * bool(tag)}a clip's name, and if need be frames such as 1..48"
        )
    return ClipLabel(rest[0], tag, *(_frames(rest[1]) if rest[1:] else ()))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SCENE --clips FILE_OR_DIR... --path OBJECT -o OUT [options]"
    add = parser.add_argument
    add("scene", metavar="SCENE", help="the file with the character and the path")
    add("-o", "--output", required=True, metavar="OUT", help=OUTPUT)
    add(
        "--clips",
        action="extend",
        nargs="+",
        required=True,
        metavar="FILE_OR_DIR",
        help="the library. Give SCENE itself to use the character's own actions",
    )
    add("--armature", metavar="NAME", help="which armature in SCENE")
    add_scenery(parser, "SCENE", feet=False)
    add_marks(parser)
    rule: dict[str, Any] = {"action": _AddRule, "default": argparse.SUPPRESS}
    label, ranged = {"dest": "labels", "nargs": "+", **rule}, {"dest": "ranges", "nargs": 2, **rule}
    add(
        "--exclude-clip",
        metavar=("CLIP", "A..B"),
        help="never play a clip, or those frames",
        **label,
    )
    add(
        "--tag",
        metavar=("TAG CLIP", "A..B"),
        help="play it only where the tag is asked for",
        **label,
    )
    add("--force", metavar=("CLIP_OR_TAG", "A..B"), help="play only this on those frames", **ranged)
    add(
        "--forbid",
        metavar=("CLIP_OR_TAG", "A..B"),
        help="never play this on those frames",
        **ranged,
    )
    add_map_and_rate(parser)
    add_shape(parser)
    add_group(parser.add_argument_group("motion matching"), MatchSettings, {})
    add_group(parser.add_argument_group("capsule"), CapsuleSettings, {})
    add_settings(
        parser,
        MOVE_GROUPS,
        (*SET_BY_PATH, *ONE_CLIP_SETTINGS),
        stride=True,
        orientation=True,
        body_contact=True,
    )
    add_export(parser)
    add_json(parser)


def run(options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Run the command, and return its result as data and as text."""
    from .. import api

    report = api.move_file(**options)
    data = {"output": options["output"], **report.as_dict()}
    lines = [
        f"  {f'{each.start} to {each.end}':<18}{each.clip}{', mirrored' * each.mirrored}, "
        f"from its own frame {each.enter}"
        for each in report.played
    ]
    return data, "\n".join([text.report(data), "Clips", *lines])
