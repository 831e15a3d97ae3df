"""Lay out and time the way along a curve, or from where the character stands, past its marks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import PosewrightError
from ..limits import MOST_MADE_FRAMES
from ..math import vec
from ..math.time_filter import TimeFilter
from ..math.vec import UP, Array
from ..steps.locomotion.climb import distances_along, on_line
from ..steps.locomotion.trajectory import CORNER, POINTS_PER_LEG
from ..steps.marks.moments import BODY
from .course import Visit
from .pacing import GENTLE, SLOWEST_START, Pacing
from .stops import Stop
from .track import from_plane, to_plane

# In leg lengths.
RUN_UP = 1.5  # that are straight before a clip that is entered on the move, and after it
CLEAR_OF_MARK = 1.4  # kept from a seat or a box on the way round to its front
ROOM_TO_TURN = 0.25  # in front of where a clip that sits down starts
LEAVE_CURVE = 1.5  # along a curve, for each that a mark is away from it
BEND = 0.45  # over which the corners of a way to a mark are rounded
THERE = 0.25  # a shorter way is no walk, and the marks' own steps take it up

STAND = 0.7  # seconds at each end of a shot that starts and stops
SETTLE = 0.4  # seconds by which a turn on the spot ends before a mark's clip begins
TURN_ON_THE_SPOT = np.radians(110)  # a second
TURNING = np.inf  # in place of a heading: it is on its way from the one before to the next


@dataclass
class Way:
    """A course as it grows. Lists hold an array for each stretch of frames."""

    points: list[Array] = field(default_factory=list)  # (N, 3)
    headings: list[Array] = field(default_factory=list)  # (N,) NaN where the travel decides
    visits: list[Visit] = field(default_factory=list)
    landings: list[int] = field(default_factory=list)  # by mark
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(map(len, self.points))

    def add(self, points: Array, headings: Array | float = np.nan) -> None:
        self.points.append(points)
        self.headings.append(np.broadcast_to(headings, len(points)))

    def wait(self, point: Array, frames: float, heading: float = np.nan) -> None:
        self.add(np.tile(point, (max(round(frames), 0), 1)), heading)

    def warn_late(self, stop: Stop, frames: int) -> None:
        """Warn if a mark that has a frame is landed on so many `frames` after it."""
        if (asked := stop.mark.frame) is not None and frames > 0:
            self.warnings.append(
                f"The mark '{stop.mark.name}' cannot be reached by frame {asked}, and is landed on "
                f"frame {asked + frames}. Give it a later frame."
            )

    def visit(self, stop: Stop, height: float) -> None:
        first = len(self)
        self.add(from_plane(stop.places) + height * UP, stop.headings)
        self.landings.append(first + stop.landing)
        if stop.node is not None:
            self.visits.append(Visit(stop.node, first + stop.landing, first, len(self) - 1))


def rounded(points: Array, radius: float, size: float) -> Array:
    """Space a line's (N, 3) points evenly, and round its corners. Its ends stay where they are."""
    knots = distances_along(points)
    count = min(int(POINTS_PER_LEG * knots[-1] / size) + 2, 4 * MOST_MADE_FRAMES)
    even = np.linspace(0.0, knots[-1], count)
    along = TimeFilter(1 / max(even[1], vec.TINY))
    line = along.between_ends(on_line(points, even), min(radius * size, knots[-1] / 8))
    return on_line(line, np.linspace(0.0, distances_along(line)[-1], count))


def along_route(
    curve: Array | None,
    home: tuple[Array, float],
    stops: Sequence[Stop],
    pacing: Pacing,
    start: int,
    rests: bool,
) -> Way:
    """Go along the (N, 3) `curve`, or else from `home`, a point and a heading, past each stop.

    The shot starts on the scene's frame `start`. If it `rests`, it starts and ends in a stand.
    """
    size, fps, way = pacing.able.size, pacing.fps, Way()
    line = home[0][None] if curve is None else rounded(curve, CORNER, size)
    rests, knots = rests or curve is None, distances_along(line)
    here, passed, last = line[0], 0.0, None
    velocity, heading = (0j if rests else complex(np.inf)), home[1] if curve is None else np.nan
    if not (stops and stops[0].starts_stuck):
        way.wait(here, STAND * fps if rests else 1, heading)

    for stop in stops:
        reached, left = (_nearest(line, passed, place) for place in stop.places[[0, -1]])
        height = float(np.interp(reached, knots, line[:, 2]))
        entry = from_plane(stop.places[0]) + height * UP
        frames = None if stop.mark.frame is None else stop.mark.frame - start - stop.landing
        if len(way):
            leg = _leg(line, (passed, reached), here, velocity, entry, stop, size)
            _go(way, leg, (velocity, heading), last, stop, frames, pacing)
        elif frames and stop.node is not None:  # it waits in the clip's first pose
            way.wait(entry, frames, stop.headings[0])
        way.visit(stop, height)
        if stop is stops[0] and stop.starts_stuck and way.visits:
            way.visits[0] = Visit(way.visits[0].node, way.landings[0], 0, len(way) - 1)
        here, passed, last = way.points[-1][-1], max(left, reached), stop
        velocity, heading = stop.leaving, stop.headings[-1]

    if last is None or knots[-1] - passed > size:
        leg = (
            line
            if last is None
            else _leg(line, (passed, knots[-1]), here, velocity, line[-1], None, size)
        )
        _warn_if_stuck(way, last)
        gone = pacing.distances(leg, len(way), (abs(velocity), 0.0 if rests else np.inf))
        way.add(on_line(leg, gone))
        if not gone[-1]:
            raise PosewrightError("The speed along the path is 0 on every frame. Raise it.")
        rests = rests or gone[-1] < distances_along(leg)[-1] - THERE * size
    elif last.ends_stuck:
        return way
    elif velocity:
        seconds = abs(velocity) / (GENTLE * pacing.able.braking)
        times = np.linspace(0.0, seconds, round(seconds * fps) + 2)[1:]
        way.add(here + from_plane(velocity * (times - times**2 / (2 * seconds))))
    if rests:
        way.wait(way.points[-1][-1], 2 * STAND * fps)
    return way


def _nearest(line: Array, passed: float, place: complex) -> float:
    """Return the distance along the line, beyond `passed`, at which it is nearest to a place."""
    knots = distances_along(line)
    return float(knots[np.where(knots >= passed, np.abs(to_plane(line) - place), np.inf).argmin()])


def _go(
    way: Way,
    leg: Array,
    leaving: tuple[complex, float],
    last: Stop | None,
    stop: Stop,
    until: int | None,
    pacing: Pacing,
) -> None:
    """Add the frames along a leg to a stop, which begins on the frame `until` if one is given."""
    fps, (velocity, heading) = pacing.fps, leaving
    length, places = float(distances_along(leg)[-1]), to_plane(leg)
    if length < THERE * pacing.able.size or (last and last.ends_stuck and stop.starts_stuck):
        turn = _turn_time(heading, stop.headings[0]) * (not stop.starts_stuck)
        way.wait(leg[0], turn * fps if until is None else until - len(way))
        if last and last.ends_stuck and way.visits:  # it stays in its pose until the next clip
            held = way.visits.pop()
            way.visits.append(Visit(held.node, held.landing, held.first, len(way) - 1))
        _warn_if_late(way, stop, until)
        return
    _warn_if_stuck(way, last)
    before = 0.0 if velocity else _turn_time(heading, np.angle(places[1] - places[0])) / 2
    after = (
        0.0 if stop.arriving else _turn_time(np.angle(places[-1] - places[-2]), stop.headings[0])
    )
    after += SETTLE * (not stop.arriving)
    ends = abs(velocity), abs(stop.arriving)
    frames = None
    if until is not None:
        room = (until - len(way)) / fps
        least = length / pacing.able.run + SLOWEST_START * (2 - np.count_nonzero(ends)) / 2
        share = float(np.clip((room - 1.3 * least) / max(before + after, vec.TINY), 0.6, 1.0))
        before, after = before * share, after * share
        frames = until - len(way) - round(before * fps) - round(after * fps)
        frames = max(frames, math.ceil(least * fps))
    way.wait(leg[0], before * fps)
    gone = pacing.distances(leg, len(way), ends, frames)
    if gone[-1] < length - THERE * pacing.able.size:
        raise PosewrightError(
            f"The speed along the path falls to 0 before the mark '{stop.mark.name}'. Key it to "
            "rise again."
        )
    # On the move, the clip's own first frame is the last of the leg.
    way.add(on_line(leg, gone if frames is not None or not stop.arriving else gone[:-1]))
    settling = round(min(after / 2, SETTLE) * fps)
    entry = from_plane(stop.places[0]) + leg[-1] * UP
    closing = vec.smoothstep(np.linspace(0, 1, round(after * fps) - settling), 0.3, 1.0)
    way.add(leg[-1] + np.outer(closing, entry - leg[-1]), TURNING)
    way.wait(entry, settling, stop.headings[0])
    _warn_if_late(way, stop, until)


def _turn_time(before: float, after: float) -> float:
    return float(np.nan_to_num(np.abs(vec.wrap(np.array(after - before)))) / TURN_ON_THE_SPOT)


def _warn_if_late(way: Way, stop: Stop, until: int | None) -> None:
    if until is not None:
        way.warn_late(stop, len(way) - until)


def _warn_if_stuck(way: Way, last: Stop | None) -> None:
    if last and last.ends_stuck:
        way.warnings.append(
            f"The clip at the mark '{last.mark.name}' ends in a pose that no other clip starts "
            "from. Add a second mark there, with a clip that gets up."
        )


def _leg(
    line: Array,
    span: tuple[float, float],
    here: Array,
    velocity: complex,
    there: Array,
    stop: Stop | None,
    size: float,
) -> Array:
    """Return the line from `here` to `there`, by way of the `span` of distances along the curve."""
    knots, ends = distances_along(line), to_plane(np.array([here, there]))
    if abs(ends[1] - ends[0]) < THERE * size and span[1] - span[0] < size:
        return np.array([here, there])
    off = np.abs(ends - to_plane(on_line(line, np.array(span))))
    arriving = stop.arriving if stop else 0j
    margins = LEAVE_CURVE * off + RUN_UP * size * np.array(
        [0 < abs(velocity) < np.inf, bool(arriving)]
    )
    if span[1] == knots[-1] > 0:  # the way on from the curve's end has room for some of the turn
        before, end = to_plane(line[-2:])
        beyond = (ends[1] - end) * np.exp(-1j * np.angle(end - before))
        if beyond.real > 0:
            margins[1] -= LEAVE_CURVE * (off[1] - abs(beyond.imag)) + beyond.real
    middle = line[(knots > span[0] + margins[0]) & (knots < span[1] - max(margins[1], 0.0))]
    seat = stop and stop.node is not None and stop.mark.part != BODY and not arriving
    if stop and seat:  # the curve may lead right through it
        near = np.abs(to_plane(middle - stop.mark.position)) < 2 * CLEAR_OF_MARK * size
        middle = middle[: len(middle) - int(np.logical_and.accumulate(near[::-1]).sum())]
    inner = to_plane(middle[[0, -1]]) if len(middle) else ends[::-1]
    out = _run_up(ends[0], velocity, inner[0], size) if np.isfinite(velocity) else []
    come = out[-1] if out and not len(middle) else inner[1]
    into = _run_up(ends[1], -arriving, come, size)[::-1]
    if stop and seat:
        mark = complex(to_plane(stop.mark.position))
        into = _round_the_mark(come, ends[1], mark, size)
        if (np.exp(1j * stop.headings[0]).conjugate() * (mark - ends[1])).real < 0:
            # It turns its back to a seat a little way off, or its toes would go under that.
            there = there + from_plane(np.exp(1j * stop.headings[0]) * ROOM_TO_TURN * size)
    first, last = (
        from_plane(np.array(x, complex)) + p[2] * UP for x, p in ((out, here), (into, there))
    )
    return rounded(np.vstack([here, first, middle, last, there]), BEND, size)


def _run_up(end: complex, away: complex, other: complex, size: float) -> list[complex]:
    """Return the corners of a way that leaves `end` along `away`, and loops round to `other`."""
    if not away:
        return []
    ahead = away / abs(away) * size
    seen = (other - end) / ahead
    if seen.real >= 0:
        return [end + ahead * min(RUN_UP, abs(seen) / 4)]
    corner = end + RUN_UP * ahead
    return [corner, corner + 1j * np.copysign(RUN_UP, seen.imag) * ahead]


def _round_the_mark(come: complex, entry: complex, mark: complex, size: float) -> list[complex]:
    """Return the corners that take a way round a seat or a box, if it comes from behind that."""
    if abs(entry - mark) < THERE * size / 2:
        return []
    front = (entry - mark) / abs(entry - mark)
    seen, depth = (come - mark) / front / size, abs(entry - mark) / size
    if seen.real > depth:
        return []
    side = 1j * np.copysign(CLEAR_OF_MARK, seen.imag)
    behind = [side - CLEAR_OF_MARK / 2] * bool(abs(seen.imag) < CLEAR_OF_MARK and seen.real < -1)
    return [
        mark + corner * front * size for corner in (*behind, side + depth + ROOM_TO_TURN + THERE)
    ]
