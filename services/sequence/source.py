"""Make a stack's source of clips that have been read. Each is retargeted only once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bpy.types import Object

from ...bridge.system.cache import Cache
from ...bridge.system.fingerprint import Fingerprint
from ...bridge.system.progress import progress_bar
from ...core.analysis.contacts import Contact, to_contacts
from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.errors import PosewrightError
from ...core.retarget.options import RetargetOptions
from ...core.sequence.contacts import Stretch, moved_corrections
from ...core.sequence.memo import Memo
from ...core.sequence.search import Part
from ...core.sequence.settings import ClipSettings
from ...core.sequence.take import Take, make_take
from ...core.skin.touches import Touch, to_touches
from ...core.stack.sources import StackSource, from_sequence
from ...properties.sequence_store import Entry, LaidClip, Layout
from .changes import Pair

KEPT_CHARACTERS = 4
_takes: Cache[dict[str, Take]] = Cache(KEPT_CHARACTERS)  # those of each one's last run
_sources: Cache[StackSource] = Cache(1)
_memos: Cache[Memo] = Cache(1)


@dataclass(frozen=True, eq=False)
class Reading:
    """An action as its armature plays it, at its own rate."""

    clip: Clip
    digest: str  # of the clip
    own: bool  # it is the character's
    warnings: Sequence[str]
    posing: frozenset[str]  # if so, on a control rig, the bones that pose its body
    carried: frozenset[str]  # and on any other, those that can play their own keys if in no chain


@dataclass(frozen=True)
class SequenceInput:
    """The clips of a sequence, with the motion of each."""

    entries: Sequence[Entry]
    readings: Sequence[Reading]
    start: int
    fps: float
    digests: Mapping[Pair, str]  # of the keys that were read


def clip_label(index: int, entry: Entry) -> str:
    return f"Clip {index + 1} ({entry.action.name})" if entry.action else f"Clip {index + 1}"


def sequence_source(
    target: Object, given: SequenceInput, rig: Skeleton, options: RetargetOptions
) -> tuple[StackSource, Layout]:
    """Retarget the clips that have changed since the last run, and join them all."""
    options = replace(options, fps=given.fps)
    kept, shared = _takes.get(target.session_uid, dict), Fingerprint(rig, options)
    keys, parts = [f"{shared} {each.digest} {each.own}" for each in given.readings], []
    for stale in kept.keys() - set(keys):
        del kept[stale]
    with progress_bar() as progress:
        for index, (entry, reading) in enumerate(zip(given.entries, given.readings, strict=True)):
            label = clip_label(index, entry)
            if keys[index] not in kept:
                progress(index / len(keys))
                kept[keys[index]] = _take(label, reading, rig, options)
            take = kept[keys[index]]
            parts.append((label, take.mirrored if entry.settings.mirror else take, entry.settings))

    in_place = options.retarget.start_at_character
    key = Fingerprint(keys, [(label, settings) for label, _, settings in parts], given.start)
    source = _sources.get(key, lambda: _joined(target, parts, given.start, in_place))
    assert source.joined is not None
    clips = [
        LaidClip(entry.uid, take.first, take.last, settings.speed, settings.mirror)
        for entry, (_, take, settings) in zip(given.entries, parts, strict=True)
    ]
    detected = to_contacts(source.motion.foot_contacts, given.start)
    touches = to_touches(source.motion.cues, given.start) if source.motion.cues else []
    spans, zeros = source.joined.spans, source.joined.zeros
    return source, Layout(clips, spans, zeros, detected, given.fps, touches)


def _joined(
    target: Object, parts: Sequence[tuple[str, Take, ClipSettings]], start: int, in_place: bool
) -> StackSource:
    """Join the parts, with only the work that the last run has not done already."""
    memo = _memos.get(target.session_uid, Memo)
    try:
        return from_sequence([memo(Part, *each) for each in parts], start, in_place, memo)
    finally:
        memo.end_run()


def _take(label: str, reading: Reading, rig: Skeleton, options: RetargetOptions) -> Take:
    try:
        take = make_take(reading.clip, rig, options, reading.own, reading.carried)
    except PosewrightError as error:
        raise PosewrightError(f"{label}: {error}") from None
    return replace(take, warnings=(*reading.warnings, *take.warnings))


def moved_contacts(corrected: Sequence[Contact], old: Layout, new: Layout) -> list[Contact] | None:
    """Move contacts that were corrected on the `old` layout, or return None if it is the same."""
    before, after = ((each.stretches(), each.detected) for each in (old, new))
    return None if before == after else moved_corrections(corrected, before, after)


def moved_touches(corrected: Sequence[Touch], old: Layout, new: Layout) -> list[Touch] | None:
    """Do as `moved_contacts` for touches. Each hand on each part is corrected as a leg is."""

    def as_contacts(touches: Sequence[Touch]) -> list[Contact]:
        return [Contact(f"{each.side} {each.part}", each.start, each.end + 1) for each in touches]

    if not old.spans or old.stretches() == new.stretches():
        return None
    before, after = ((_to_last_frame(each), as_contacts(each.touches)) for each in (old, new))
    moved = moved_corrections(as_contacts(corrected), before, after)
    return [Touch(each.leg[0], each.leg[2:], each.start, each.end - 1) for each in moved]


def _to_last_frame(layout: Layout) -> dict[object, Stretch]:
    """Return the stretches with the very last frame too, on which a hand can touch."""
    *others, (key, last) = layout.stretches().items()
    return dict(others) | {key: replace(last, end=last.end + 1)}
