"""Read and write a stored sequence: its clips, and where the last run laid them out."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field
from functools import lru_cache

from bpy.types import Action, Object

from ..core.analysis.contacts import Contact
from ..core.sequence.assemble import Span
from ..core.sequence.contacts import Stretch
from ..core.sequence.settings import ClipSettings
from ..core.skin.touches import Touch
from . import declared
from .played_action import read_armature, write_armature
from .sequence_types import ClipItem
from .stack_types import Stack
from .updates import suppress_updates


@dataclass(frozen=True)
class Entry:
    """A clip of a sequence. Its armature may be the character, and is None if it was deleted."""

    armature: Object | None
    action: Action | None
    settings: ClipSettings = field(default_factory=ClipSettings)
    uid: str = field(default_factory=lambda: uuid.uuid4().hex)


def plays_sequence(stack: Stack) -> bool:
    """Tell whether the sequence is the stack's source."""
    return stack.retargets and stack.sequence.on


def read_entry(item: ClipItem) -> Entry:
    armature = read_armature(item)
    return Entry(armature, item.action, declared.read(ClipSettings, item), item.uid)


def read_entries(stack: Stack) -> list[Entry]:
    return list(map(read_entry, stack.sequence.clips))


def write_entries(stack: Stack, entries: Sequence[Entry]) -> None:
    """Replace the list of clips, without updating the result."""
    sequence = stack.sequence
    sequence.clips.clear()
    with suppress_updates():
        for entry in entries:
            item = sequence.clips.add()
            item.uid, item.action = entry.uid, entry.action
            write_armature(item, entry.armature)
            declared.write(entry.settings, item)
    sequence.active_clip = max(min(sequence.active_clip, len(entries) - 1), 0)


@dataclass(frozen=True)
class LaidClip:
    """A clip as the last run had it."""

    uid: str
    first: int  # its action's frames
    last: int
    speed: float
    mirror: bool


@dataclass(frozen=True)
class Layout:
    """Where the last run laid the clips, and the contacts that it detected. It may be empty."""

    clips: Sequence[LaidClip] = ()
    spans: Sequence[Span] = ()
    zeros: Sequence[int] = ()  # for each span, as in a Stretch
    detected: Sequence[Contact] = ()
    fps: float = 0.0
    touches: Sequence[Touch] = ()  # those detected

    def spans_of(self, uid: str) -> list[Span]:
        return [span for span in self.spans if self.clips[span.clip].uid == uid]

    def found(self, uid: str) -> dict[str, float]:
        """Return the values in use of the settings of a clip that a switch overrules."""
        if not (spans := self.spans_of(uid)):
            return {}
        clip, joins = self.clips[spans[0].clip], {"enter": spans[0].enter, "leave": spans[-1].leave}
        return {"start": clip.first, "end": clip.last, **joins, "blend": spans[0].blend}

    def stretches(self) -> dict[object, Stretch]:
        """Key each span by what must stay the same for corrections of its contacts to hold."""
        found: dict[object, Stretch] = {}
        repeat = 0
        for number, (span, zero) in enumerate(zip(self.spans, self.zeros, strict=True)):
            repeat = repeat + 1 if number and self.spans[number - 1].clip == span.clip else 0
            clip = self.clips[span.clip]
            found[clip.uid, clip.speed, clip.mirror, repeat] = Stretch(span.start, span.end, zero)
        return found


def read_layout(stack: Stack) -> Layout:
    return _parse_layout(stack.sequence.layout) if stack.sequence.layout else Layout()


def write_layout(stack: Stack, layout: Layout | None) -> None:
    if layout is None:
        stack.sequence.layout = ""
        return
    stack.sequence.layout = json.dumps(
        {
            "clips": list(map(asdict, layout.clips)),
            "spans": list(map(asdict, layout.spans)),
            "zeros": list(layout.zeros),
            "detected": list(map(astuple, layout.detected)),
            "fps": layout.fps,
            "touches": list(map(astuple, layout.touches)),
        }
    )


@lru_cache(maxsize=4)  # the panel and the Timeline read it on every redraw
def _parse_layout(text: str) -> Layout:
    data = json.loads(text)
    return Layout(
        [LaidClip(**each) for each in data["clips"]],
        [Span(**each) for each in data["spans"]],
        data["zeros"],
        [Contact(*each) for each in data["detected"]],
        data["fps"],
        [Touch(*each) for each in data.get("touches", ())],
    )
