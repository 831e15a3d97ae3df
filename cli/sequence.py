"""The `sequence` command."""

import argparse
from collections.abc import Sequence
from typing import Any

from ..core.errors import suggestion
from ..core.sequence.settings import ClipSettings
from ..core.settings import ONE_CLIP_SETTINGS, specs
from ..core.stack.recipe import GROUPS
from . import text
from .arguments import OUTPUT, add_export, add_json, add_map_and_rate, add_scenery, add_shape, frame
from .marks import add_marks
from .settings import add_settings, number

_NUMBERS = {
    name: number(name, spec.default, spec.low, spec.high)
    for name, spec in specs(ClipSettings).items()
    if not isinstance(spec.default, bool)
}
_NAMES = ("action", "armature")


class _AddClip(argparse.Action):
    """Parse a file and its options into the arguments of an `api.SequenceClip`."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        try:
            clip = _clip(values)
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, f"after '{values[0]}', {error}") from None
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or ()), clip])


def _clip(words: Sequence[str]) -> dict[str, Any]:
    clip: dict[str, Any] = {"source": words[0]}
    for word in words[1:]:
        name, has_value, value = word.partition("=")
        if name in clip.keys() - {"source"}:
            raise argparse.ArgumentTypeError(f"'{name}' is given twice")
        if word == "mirror":
            clip[name] = True
        elif has_value and name in (*_NAMES, *_NUMBERS):
            clip[name] = value if name in _NAMES else _NUMBERS[name](value)
        else:
            known = [*(f"{each}=" for each in (*_NAMES, *_NUMBERS)), "mirror"]
            hint = suggestion(name, known) or " Each file needs a --clip of its own."
            raise argparse.ArgumentTypeError(f"'{word}' is no option of a clip.{hint}")
    return clip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s RIG -o OUT --clip FILE [OPTION ...] [--clip ...] [options]"
    add = parser.add_argument
    add("rig", metavar="RIG", help="the character, in any format that retarget reads")
    add("-o", "--output", required=True, metavar="OUT", help=OUTPUT)
    add(
        "--clip",
        dest="clips",
        action=_AddClip,
        nargs="+",
        required=True,
        metavar=("FILE", "OPTION"),
        help="the next clip. Its options are action=NAME, armature=NAME, start=FRAME, end=FRAME, "
        "repeats=N, speed=N, mirror, enter=FRAME, leave=FRAME and blend=SECONDS",
    )
    add("--frame-start", type=frame, default=1, metavar="N", help="the first frame (%(default)s)")
    add("--armature", metavar="NAME", help="which armature in RIG")
    add_map_and_rate(parser)
    add_scenery(parser, "RIG")
    add_marks(parser)
    add_shape(parser)
    add_settings(parser, GROUPS, ONE_CLIP_SETTINGS, start_at_character=True, body_contact=True)
    add_export(parser)
    add_json(parser)


def run(options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Run the command, and return its result as data and as text."""
    from .. import api

    clips = options.pop("clips")
    report = api.sequence_file([api.SequenceClip(**clip) for clip in clips], **options)
    data = {"output": options["output"], **report.as_dict()}
    lines = [
        f"  {f'clip {span.clip + 1}':<18}frames {span.start} to {span.end}, "
        f"from its own {span.enter} to {span.leave}"
        for span in report.spans
    ]
    return data, "\n".join([text.report(data), *lines])
