"""Cut the pieces of a sequence from its takes, and join them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from .. import limits
from ..errors import PosewrightError
from ..ik.motion import Motion
from ..math import vec
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from .memo import Memo
from .playback import Playback
from .search import Join, Part, find_join, find_repeat
from .splice import Cut, splice


@dataclass(frozen=True)
class Span:
    """Where a clip, or one repeat of a clip that does not loop, plays in a sequence."""

    clip: int  # its index
    start: int  # frames of the sequence; the next span starts on this one's `end`
    end: int
    enter: int  # the frames of its action that play on those
    leave: int
    blend: float  # seconds, around its start
    poor: bool  # the join at its start


@dataclass(frozen=True, eq=False)
class Joined:
    """A sequence as one motion."""

    motion: Motion
    spans: list[Span]
    zeros: list[int]  # for each span, the frame on which its clip's first frame would play
    warnings: list[str]
    playback: Playback


@dataclass(frozen=True, eq=False)
class _Piece:
    """A stretch of a take. It plays for `steps` frames, and the next starts on its end."""

    clip: int
    part: Part
    enter: int
    steps: int
    join: Join | None  # at its start

    @cached_property
    def times(self) -> Array:
        """The take's time on each frame, with one more before its start and after its end."""
        times = self.enter + self.part.settings.speed * np.arange(-1.0, self.steps + 2)
        take = self.part.take
        return times if take.gait.period else times.clip(0, len(take) - 1)

    @property
    def cut(self) -> Cut:
        times, speed = self.times, self.part.settings.speed
        entering, leaving = (
            max(float(gap) / speed, vec.TINY) for gap in times[[2, -1]] - times[[0, -3]]
        )
        return Cut(self.part.take, times, self.join.blend if self.join else 0.0, entering, leaving)


def join_clips(parts: Sequence[Part], start: int, at_character: bool, memo: Memo) -> Joined:
    """Play the parts one after another, from the frame `start`.

    If the takes start `at_character`, so does the first part, wherever it is trimmed.
    """
    _require_one_body(parts)
    pieces = _cut(parts, memo)
    whole, steps = parts[0].take.retargeted.body, [piece.steps for piece in pieces]
    limits.check_sequence_frames(whole.skeleton.name, sum(steps) + 1, len(whole.skeleton))

    motion, windows = splice([piece.cut for piece in pieces], start, at_character, memo)
    frames, fps = np.cumsum([0, *steps]), motion.clip.fps
    if len(pieces) == 1 and (period := parts[0].period):
        cycles = pieces[0].steps * parts[0].settings.speed / period
        if abs(cycles - round(cycles)) < 1e-6:
            motion = replace(motion, time_filter=TimeFilter(fps, pieces[0].steps))
    spans = [_span(piece, start + int(first)) for piece, first in zip(pieces, frames, strict=False)]
    zeros = [
        span.start - round(piece.enter / piece.part.settings.speed)
        for span, piece in zip(spans, pieces, strict=True)
    ]
    playback = Playback.of([(each.clip, each.part, each.times[1:-1]) for each in pieces], windows)
    return Joined(motion, spans, zeros, _warnings(parts, pieces, spans), playback)


def _require_one_body(parts: Sequence[Part]) -> None:
    def joints(part: Part) -> dict[str, str]:
        body = part.take.retargeted.body
        return {role: body.skeleton.names[bone] for role, bone in body.roles.items()}

    for part in (part for part in parts if joints(part) != joints(parts[0])):
        raise PosewrightError(
            f"{part.label} drives other limbs of the character than {parts[0].label} does. Use "
            "clips of one kind of body, or press Find Chains."
        )


def _cut(parts: Sequence[Part], memo: Memo) -> list[_Piece]:
    """Choose the joins, and list what plays between them."""
    joins, pieces = [None, *(memo(find_join, a, b) for a, b in pairwise(parts)), None], []
    for index, (part, (into, out)) in enumerate(zip(parts, pairwise(joins), strict=True)):
        repeats, period = part.settings.repeats, part.period
        enter = into.enter if into else part.trim[0]
        leave = out.leave if out else period or part.trim[1]
        if period and part.is_gait:  # its joins may add or take up to half a cycle
            extra = (leave - enter + period // 2) % period - period // 2 if out else 0
            stretches = [(enter, enter + repeats * period + extra, into)]
        elif period or repeats == 1:
            stretches = [(enter, leave + (repeats - 1) * (period or 0), into)]
        else:
            again = memo(find_repeat, part, enter, leave)
            middle = [(again.enter, again.leave, again)] * (repeats - 2)
            stretches = [(enter, again.leave, into), *middle, (again.enter, leave, again)]
        for first, last, join in stretches:
            if last <= first:
                raise PosewrightError(
                    f"{part.label} is left on frame {part.take.frame(last)}, and only entered on "
                    f"{part.take.frame(first)}. Set an earlier Enter or a later Leave."
                )
            steps = (last - first) / part.settings.speed
            whole = round(steps) if period else int(steps + 1e-4)
            pieces.append(_Piece(index, part, first, max(whole, 1), join))
    return pieces


def _span(piece: _Piece, start: int) -> Span:
    take, join = piece.part.take, piece.join
    enter, leave = take.frame(piece.enter), take.frame(piece.times[-2])
    blend, poor = (join.blend, bool(join.fault)) if join else (0.0, False)
    return Span(piece.clip, start, start + piece.steps, enter, leave, blend, poor)


def _warnings(parts: Sequence[Part], pieces: Sequence[_Piece], spans: Sequence[Span]) -> list[str]:
    """List each take's warnings once, and the poor joins, with only the first of a repeat's."""
    found: dict[object, str] = {}
    for part in parts:
        for warning in part.take.warnings:
            found.setdefault((part.take.retargeted, warning), f"{part.label}: {warning}")
    for (before, after), span in zip(pairwise(pieces), spans[1:], strict=True):
        if after.join and after.join.fault:
            repeat = before.clip == after.clip
            other = "itself" if repeat else after.part.label
            mend = "Trim it to a cycle" if repeat else "Put a clip between them"
            found.setdefault(
                (before.clip, after.clip),
                f"{before.part.label} joins {other} poorly on frame {span.start} of the sequence, "
                f"as {after.join.fault}. {mend}, or choose other frames.",
            )
    return list(found.values())
