"""Cut the pieces of a sequence from its takes, set each down after the last, and hide the cuts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from .. import limits
from ..errors import PosewrightError
from ..ik.foot_goals import feet_of, with_feet
from ..ik.goal import Goal
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.inertialise import Seam
from ..math.time_filter import TimeFilter, at
from ..math.vec import FLAT, UP, Array
from .concatenate import concatenated
from .footwork import Footwork
from .memo import Memo
from .playback import Playback
from .search import Join, Part, find_join, find_repeat
from .take import WALKING, Take

# Radians. Two clips that travel this nearly the same way are lined up by that, so that the path
# has no kink. Others, such as a walk and a side step, are lined up by the way that they face.
SAME_COURSE = (0.35, 0.6)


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


def join_clips(parts: Sequence[Part], start: int, at_character: bool, memo: Memo) -> Joined:
    """Play the parts one after another, from the frame `start`.

    If the takes start `at_character`, so does the first part, wherever it is trimmed.
    """
    _require_one_body(parts)
    pieces = _cut(parts, memo)
    whole, steps = parts[0].take.retargeted.body, [piece.steps for piece in pieces]
    limits.check_sequence_frames(whole.skeleton.name, sum(steps) + 1, len(whole.skeleton))

    times = [piece.times for piece in pieces]
    takes = [piece.part.take for piece in pieces]
    poses = [memo(_poses, take, t.tobytes()) for take, t in zip(takes, times, strict=True)]
    laid = concatenated(poses, whole, memo)
    swinging = np.concatenate([k.swinging[k.rows(t)] for k, t in zip(takes, times, strict=True)])
    firsts, frames = np.cumsum([1, *map(len, times)]), np.cumsum([0, *steps])
    kept = np.concatenate([first + np.arange(n) for first, n in zip(firsts, steps, strict=False)])
    kept = np.append(kept, kept[-1] + 1)
    seams = [
        Seam(int(frames[n + 1]), int(firsts[n + 1]) - 3, int(firsts[n + 1]), _spacing(a, b))
        for n, (a, b) in enumerate(pairwise(pieces))
    ]
    laid = _placed(laid, pieces, seams, swinging, at_character)

    fps, windows = laid.clip.fps, []
    for seam, (before, after) in zip(seams, pairwise(pieces), strict=True):
        half = round((after.join.blend if after.join else 0.0) * fps / 2)
        windows.append((seam.frame - min(half, before.steps), seam.frame + min(half, after.steps)))
    motion = _blended(laid, Footwork(seams, windows, kept, swinging, fps, laid.body.leg_length()))
    motion = replace(motion, clip=replace(motion.clip, start=start), is_shot=True)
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


def _poses(take: Take, times: bytes) -> Motion:
    return take.poses_at(np.frombuffer(times))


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


def _spacing(before: _Piece, after: _Piece) -> tuple[float, float]:
    """Return the frames around each side of a cut: two, or fewer at the end of a take."""
    leaving = (before.times[-1] - before.times[-3]) / before.part.settings.speed
    entering = (after.times[2] - after.times[0]) / after.part.settings.speed
    return max(float(leaving), vec.TINY), max(float(entering), vec.TINY)


def _placed(
    laid: Motion, pieces: Sequence[_Piece], seams: Sequence[Seam], swings: Array, at_character: bool
) -> Motion:
    """Move each piece from over the origin to where the last one ends, facing on from it."""
    paths = [at(piece.part.take.gait.path, piece.times) for piece in pieces]
    path, body = np.concatenate(paths), laid.body
    feet = zip(laid.soles, feet_of(laid), strict=True)
    balls = np.stack([foot.point(sole.ball) + path for sole, foot in feet], axis=1)
    centre = body.centre(laid.clip) + path
    raised = np.stack([contacts.raised for contacts in laid.foot_contacts], axis=1)
    yaws, places = [0.0], [np.zeros(3)]
    if at_character and (first := pieces[0]).enter:
        take = first.part.take
        yaws[0] = float(take.heading[0] - take.heading[first.enter])
        home = take.gait.poses.body.centre(take.gait.poses.clip)[0] + take.gait.path[0]
        places[0] = (home - quat.rotate(quat.yaw(yaws[0]), centre[1])) * FLAT
    for seam, (before, after) in zip(seams, pairwise(pieces), strict=True):
        rows = [seam.leave, seam.enter]
        down = ~swings[rows].any(axis=0)
        end, start = balls[rows][:, down].mean(axis=1) if down.any() else centre[rows]
        end = places[-1] + quat.rotate(quat.yaw(yaws[-1]), end)
        yaws.append(yaws[-1] + _turn(before, after))
        shift = end - quat.rotate(quat.yaw(yaws[-1]), start)
        # A clip that ends on top of something leaves the next one up there.
        on_top = down.any() and raised[rows][:, down].all(axis=1).any()
        places.append(shift * FLAT + (max(shift[2], 0.0) if on_top else places[-1][2]) * UP)

    counts = list(map(len, paths))
    yaw, place = quat.yaw(np.repeat(yaws, counts)), np.repeat(places, counts, axis=0)
    foot_contacts = [
        replace(each, raised=each.raised | (each.planted & (place[:, 2] > 0)))
        for each in laid.foot_contacts
    ]
    placed = laid.carried(yaw, np.zeros(3), place + quat.rotate(yaw, path))
    return replace(placed, foot_contacts=foot_contacts)


def _turn(before: _Piece, after: _Piece) -> float:
    """Return the yaw that makes a piece face on from the one before it."""
    a, b = before.part.take, after.part.take
    leave, enter = a.rows(before.times[-2:-1])[0], b.rows(after.times[1:2])[0]
    facing = a.heading[leave] - b.heading[enter]
    courses = [
        take.travel[: take.gait.period].mean(axis=0) if take.is_gait else take.travel[row]
        for take, row in ((a, leave), (b, enter))
    ]
    kink = vec.wrap(vec.azimuth(courses[0]) - vec.azimuth(courses[1]) - facing)
    share = vec.smoothstep(vec.norm(np.array(courses)).min(), *WALKING)
    return float(facing + kink * share * (1 - vec.smoothstep(np.abs(kink), *SAME_COURSE)))


def _blended(laid: Motion, footwork: Footwork) -> Motion:
    """Keep the result's frames, and inertialise the poses, the goals and the feet at each seam."""
    kept, cuts = footwork.kept, list(zip(footwork.seams, footwork.windows, strict=True))

    def smoothed(signal: Array) -> Array:
        values = np.asfortranarray(signal[kept])
        for seam, window in cuts:
            seam.smooth(values, signal, *window)
        return values

    def smoothed_goal(goal: Goal) -> Goal:
        position = None if goal.position is None else smoothed(goal.position)
        return replace(goal, weight=smoothed(goal.weight).clip(0.0, 1.0), position=position)

    laid_turns, laid_offsets = laid.clip.local()
    turns = np.asfortranarray(laid_turns[kept])
    for seam, window in cuts:
        seam.smooth_rotations(turns, laid_turns, *window)
    legs = enumerate(zip(laid.soles, feet_of(laid), laid.foot_contacts, strict=True))
    feet, foot_contacts = zip(*(footwork.carry(index, *leg) for index, leg in legs), strict=True)
    motion = replace(
        laid,
        clip=laid.clip.from_local(turns, smoothed(laid_offsets)),
        goals=tuple(map(smoothed_goal, laid.goals)),
        foot_contacts=list(foot_contacts),
        source_frames=np.arange(len(kept), dtype=float),
        cues=laid.cues and laid.cues.take(kept),
    )
    return with_feet(motion, feet)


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
