"""What a course asks for on each beat of the search."""

from functools import cache, partial

import numpy as np

from ..errors import PosewrightError
from ..math.time_filter import TimeFilter, at
from ..math.vec import FLAT
from .course import Course
from .fit import BEAT, HORIZONS, MOST_SLIP, SIDEWAYS, SMALL_MOVE
from .library import Library
from .rules import Choice, choice_for
from .track import TICKS, root_way, to_plane

LEAST_BEATS = 2  # between two jumps, so that each foot has time to be carried across
SETTLED = 5  # beats
LEAD_IN = 45  # ticks before it must play, from which a mark's clip may


class Wanted:
    """A course on each beat, in leg lengths, and what may play there."""

    def __init__(self, library: Library, course: Course) -> None:
        per_tick, size = course.fps / TICKS, library.size
        self.beats = max(int(np.ceil((len(course) - 1) / per_tick / BEAT - 1e-6)), 1)
        frames = np.arange(self.beats + HORIZONS[-1] // BEAT + 2) * BEAT * per_tick
        rows = np.minimum(frames.round().astype(int), len(course) - 1)
        way = root_way(TimeFilter(course.fps), course.points * FLAT)
        self.places = to_plane(at(way, frames)) / size
        self.facing, self.firmness = course.facing[rows], course.firmness[rows]
        self.step_limits, self.on_stairs = course.step_limits[rows] / size, course.on_stairs[rows]
        moves = np.diff(self.places) * np.exp(-1j * self.facing[:-1])
        aside = (np.abs(moves.imag) > np.maximum(np.abs(moves.real), SMALL_MOVE)) * self.firmness[
            :-1
        ]
        self.widest = SIDEWAYS if aside.sum() > SETTLED else MOST_SLIP
        backwards = bool(((moves.real < -SMALL_MOVE / 2) * self.firmness[:-1]).sum() > LEAST_BEATS)

        # The node of a mark's clip on each beat, or -1, and whether nothing else may play.
        self.lane, self.bound = np.full(len(frames), -1), np.zeros(len(frames), bool)
        self.lane_ticks = np.zeros(len(frames), int)
        for visit in course.visits:
            ticks = np.round((frames - visit.landing) / per_tick).astype(int)
            node = np.full(len(frames), visit.node)
            now, then = library.after(node, ticks), library.after(node, ticks + BEAT)
            begun = library.loops[visit.node] | (library.tick[visit.node] + ticks >= 0)
            bound = (frames + BEAT * per_tick > visit.first) & (frames < visit.last)
            near = (frames > visit.first - LEAD_IN * per_tick) & (frames < visit.last) & begun
            own = bound | (near & ~self.bound)
            self.lane[own], self.bound = now[own], self.bound | bound
            self.lane_ticks[own] = BEAT if library.loops[visit.node] else (then - now)[own]

        self.sliding, choose = (
            course.sliding[rows],
            cache(partial(choice_for, library, backwards=backwards)),
        )
        self.choices: list[Choice] = []
        for first, stairs, running in zip(
            course.start + frames, self.on_stairs, course.running[rows].tolist(), strict=True
        ):
            # A range holds on each beat that it touches, unless it clashes with the next one.
            last, gait = first + BEAT * per_tick, running if stairs else None
            touched = [r for r in course.ranges if r.start < last and first < r.end + 1]
            middle = [r for r in touched if r.start <= (first + last) / 2 < r.end + 1]
            try:
                self.choices.append(choose(tuple(touched), gait))
            except PosewrightError:
                self.choices.append(choose(tuple(middle), gait))
