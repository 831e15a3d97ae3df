"""Read and write stored motion matching: what the user has set up, and what the last run chose."""

import base64
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache

import numpy as np
from bpy.types import Action, Object

from ..core.matching.capsule import CapsuleSettings
from ..core.matching.course import ClipRange
from ..core.matching.library import ClipLabel
from ..core.matching.settings import MatchSettings
from ..core.matching.shot import Played
from ..core.math.vec import Array
from ..core.settings import LAST_FRAME
from . import declared
from .matching_types import SourceItem
from .played_action import read_armature, write_armature
from .stack_types import Stack
from .updates import suppress_updates


@dataclass(frozen=True)
class LibrarySource:
    """A file or folder, or else one or all of an armature's actions.

    The armature may be the character, and is None if it was deleted.
    """

    path: str = ""
    armature: Object | None = None
    action: Action | None = None


@dataclass(frozen=True)
class Setup:
    """All that motion matching is given, besides the steps' settings and objects."""

    sources: Sequence[LibrarySource] = ()
    labels: Sequence[ClipLabel] = ()
    ranges: Sequence[ClipRange] = ()
    settings: MatchSettings = field(default_factory=MatchSettings)
    capsule: CapsuleSettings = field(default_factory=CapsuleSettings)


def plays_matching(stack: Stack) -> bool:
    """Tell whether motion matching is the stack's source."""
    return stack.retargets and stack.matching.on


def plays_many_clips(stack: Stack) -> bool:
    """Tell whether the source is a sequence or motion matching, and so no one armature."""
    return stack.retargets and (stack.matching.on or stack.sequence.on)


def read_source(item: SourceItem) -> LibrarySource:
    if item.path:
        return LibrarySource(item.path)
    return LibrarySource("", read_armature(item), item.action)


def read_setup(stack: Stack) -> Setup:
    """Return the stack's set-up. Labels and ranges that name no clip yet are left out."""
    own = stack.matching
    labels = [
        ClipLabel(each.clip, each.tag, *((each.start, each.end) if each.use_frames else ()))
        for each in own.labels
        if each.clip
    ]
    ranges = [ClipRange(r.clip, r.start, r.end, r.rule == "FORBID") for r in own.ranges if r.clip]
    settings = declared.read(MatchSettings, own.settings)
    capsule = declared.read(CapsuleSettings, own.capsule)
    return Setup(list(map(read_source, own.sources)), labels, ranges, settings, capsule)


def write_sources(stack: Stack, sources: Sequence[LibrarySource]) -> None:
    """Replace the library's sources, without updating the result."""
    own = stack.matching
    own.sources.clear()
    with suppress_updates():
        for source in sources:
            item = own.sources.add()
            item.path, item.action = source.path, source.action
            write_armature(item, source.armature)
    own.active_source = max(min(own.active_source, len(sources) - 1), 0)


def write_setup(stack: Stack, setup: Setup) -> None:
    """Replace the stack's set-up, without updating the result."""
    own = stack.matching
    write_sources(stack, setup.sources)
    own.labels.clear()
    own.ranges.clear()
    own.active_label = own.active_range = 0
    with suppress_updates():
        declared.write(setup.settings, own.settings)
        declared.write(setup.capsule, own.capsule)
        for label in setup.labels:
            item = own.labels.add()
            item.clip, item.tag = label.clip, label.tag
            item.use_frames = (label.start, label.end) != (None, None)
            if item.use_frames:
                item.start = -LAST_FRAME if label.start is None else label.start
                item.end = LAST_FRAME if label.end is None else label.end
        for each in setup.ranges:
            row = own.ranges.add()
            row.clip, row.start, row.end = each.clip, each.start, each.end
            row.rule = "FORBID" if each.forbid else "FORCE"


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the last run found in the library, and chose from it. It may be empty."""

    clips: Sequence[tuple[str, int, int]] = ()  # the name, first and last frame of each
    played: Sequence[Played] = ()
    course: Array = field(default_factory=lambda: np.zeros((0, 3)))  # in the world, on each frame


def read_outcome(stack: Stack) -> Outcome:
    return _parse_outcome(stack.matching.outcome) if stack.matching.outcome else Outcome()


def write_outcome(stack: Stack, outcome: Outcome | None) -> None:
    """Store the course as float32 in Base64."""
    if outcome is None:
        stack.matching.outcome = ""
        return
    course = base64.b64encode(outcome.course.astype("<f4").tobytes()).decode()
    played = list(map(asdict, outcome.played))
    stack.matching.outcome = json.dumps(
        {"clips": list(outcome.clips), "played": played, "course": course}
    )


@lru_cache(maxsize=4)  # the panel and the overlays read it on every redraw
def _parse_outcome(text: str) -> Outcome:
    data = json.loads(text)
    course = np.frombuffer(base64.b64decode(data["course"]), "<f4").reshape(-1, 3)
    clips = [(name, first, last) for name, first, last in data["clips"]]
    return Outcome(clips, [Played(**each) for each in data["played"]], course)
