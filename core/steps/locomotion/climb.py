"""The stairs and steep slopes along a line, and the steps that they allow."""

from dataclasses import dataclass

import numpy as np

from ...analysis.terrain import RISER, Ground, Terrain, find_ground
from ...limits import MOST_MADE_FRAMES
from ...math import vec
from ...math.time_filter import TimeFilter, at, runs
from ...math.vec import FLAT, Array

# Lengths are in leg lengths, and a grade is a rise over its run.
SAMPLE = 0.04  # between rays, so that several fall on each tread
SAMPLES_PER_LOOK = 5  # of them between those that choose the surface, which are slower to cast
RISER_HALVINGS = 4  # of the gap between two rays, to find where a riser is
LEAST_RISER = 0.06  # a lower edge is a bump
LONGEST_TREAD = 1.2  # a longer one is a landing
SHORTEST_TREAD = 0.12  # a shorter one is a ledge that no foot could stand on
LEVEL_TREAD = 0.15  # the steepest grade of a tread, so that a heap of rocks is not taken for stairs
APPROACH = 1.2  # before and after a flight, over which steps shorten and lengthen again
GRADE_BLUR = 0.4  # about half a step, as a bump that is stepped over is no slope

EASY_GRADE = 0.08  # up to this, steps may have any length
MOST_RISE = 0.16  # that one step of a walk gains or loses, beyond that grade
SHORTEST_STEP = 0.25  # on the steepest slope, or the feet would only shuffle
RUN_STEPS = 2  # the steps of a walk, or the treads, that one step of a run may cover
STEEP = (0.15, 0.6)  # grades over which the cadence falls
RATE_UP, RATE_DOWN = 0.82, 0.92  # of the usual cadence, on stairs and the steepest slopes


@dataclass(frozen=True, eq=False)
class Climb:
    """How hard the ground is along a line. Distances are over the ground, in world units.

    Past either end of the line, the ground is taken to be as it is at that end.
    """

    distances: Array  # (S,) of the samples, from the line's start
    density: Array  # (S,) the fewest steps of a walk in one unit of distance; 0 on easy ground
    cadence: Array  # (S,) as a share of the usual one
    flights: tuple[Array, ...] = ()  # the distances of each flight's risers, two or more

    def step_limit(self, distances: Array, running: bool) -> Array:
        """Return the length that one step may have at these distances, (F,); inf on easy ground."""
        density = np.interp(distances, self.distances, self.density)
        steps = RUN_STEPS if running else 1
        return np.where(density > 0, steps / np.maximum(density, vec.TINY), np.inf)

    def on_stairs(self, distances: Array) -> Array:
        """Return which of these distances, (F,), are on a flight or the step on to or off it."""
        return _inside(distances, self.flights)

    def rate(self, distances: Array) -> Array:
        """Return the share of its usual cadence at which a body steps at these distances, (F,)."""
        rate: Array = np.interp(distances, self.distances, self.cadence)
        return rate


def distances_along(points: Array) -> Array:
    """Return how far each of a line of (N, 3) points is along it, over the ground."""
    return np.append(0.0, np.cumsum(vec.norm(np.diff(points, axis=0) * FLAT)))


def on_line(line: Array, distances: Array) -> Array:
    """Return the points that are these distances along an (N, 3) line, over the ground."""
    knots = distances_along(line)
    return np.stack([np.interp(distances, knots, axis) for axis in line.T], axis=-1)


def find_climb(terrain: Terrain, points: Array, step_height: float, size: float) -> Climb:
    """Survey the ground along a line of (N, 3) world `points`, which may repeat.

    The surface is the one that Slope follows, which may rise or fall by `step_height` world units
    at once. `size` is the leg's length.
    """
    knots = distances_along(points)
    looks = min(int(np.ceil(knots[-1] / (SAMPLE * SAMPLES_PER_LOOK * size))), MOST_MADE_FRAMES)
    if knots[-1] < SAMPLE * size:
        return Climb(np.zeros(1), np.zeros(1), np.ones(1))
    distances = np.linspace(0.0, knots[-1], looks * SAMPLES_PER_LOOK + 1)
    line = on_line(points, distances)
    ground = find_ground(terrain, line[::SAMPLES_PER_LOOK], step_height, size)
    heights = _heights(ground, line, np.arange(len(line), dtype=float))
    grades = np.nan_to_num(np.diff(heights)) / distances[1]
    flights = _flights(ground, line, heights, distances[1], size)

    along = TimeFilter(size / distances[1])  # whose seconds are leg lengths
    grades = np.pad(grades, (0, 1), "edge")
    stairs = _inside(distances, flights)
    grade = _blurred(along, grades, APPROACH)
    slope = np.abs(_blurred(along, grades * ~stairs, GRADE_BLUR))
    density = np.clip((slope - EASY_GRADE) / MOST_RISE, 0.0, 1 / SHORTEST_STEP) / size
    effort = vec.smoothstep(slope, *STEEP)
    for risers in flights:
        first, last = _span(risers)
        near = slice(*np.searchsorted(distances, [first - APPROACH * size, last + APPROACH * size]))
        here = distances[near]
        share = 1 - vec.smoothstep(np.maximum(first - here, here - last), 0.0, APPROACH * size)
        treads = np.interp(here, (risers[1:] + risers[:-1]) / 2, np.diff(risers))
        density[near] = np.where(share < 1, np.maximum(density[near], share / treads), 1 / treads)
        effort[near] = np.maximum(effort[near], share)
    slowest = RATE_DOWN + (RATE_UP - RATE_DOWN) * vec.smoothstep(grade, -EASY_GRADE, EASY_GRADE)
    return Climb(distances, density, 1 + (slowest - 1) * effort, flights)


def _blurred(along: TimeFilter, grades: Array, blur: float) -> Array:
    """Blur grades, mirrored at the ends: the filter alone would repeat a riser that lay there."""
    margin = int(np.ceil(3 * blur * along.fps))
    return along.smooth(np.pad(grades, margin, "symmetric"), blur)[margin:-margin]


def _heights(ground: Ground, line: Array, places: Array) -> Array:
    """Return the ground's height, or NaN, at these fractional samples of the `line`: (N,)."""
    looks = np.round(places / SAMPLES_PER_LOOK).astype(int)
    heights = ground.heights(at(line, places)[:, None], looks)[:, 0]
    return np.where(ground.missed[looks], np.nan, heights)


def _flights(
    ground: Ground, line: Array, heights: Array, spacing: float, size: float
) -> tuple[Array, ...]:
    """Find the risers that level treads join, and return their distances, flight by flight."""
    grades = np.diff(heights) / spacing
    edges = np.concatenate([runs(grades > RISER), runs(grades < -RISER)])
    edges = edges[np.argsort(edges[:, 0])]
    edges = edges[np.abs(np.diff(heights[edges])[:, 0]) > LEAST_RISER * size]
    if len(edges) < 2:
        return ()
    before, after = heights[edges].T
    near, far = edges.T.astype(float)
    for _ in range(RISER_HALVINGS):
        middle = (near + far) / 2
        found = _heights(ground, line, middle)
        passed = np.abs(found - after) < np.abs(found - before)
        near, far = np.where(passed, near, middle), np.where(passed, middle, far)
    risers, rising = (near + far) / 2 * spacing, after > before
    depths = np.diff(risers)
    treads = (depths > SHORTEST_TREAD * size) & (depths < LONGEST_TREAD * size)
    treads &= (rising[1:] == rising[:-1]) & (np.abs(before[1:] - after[:-1]) < LEVEL_TREAD * depths)
    return tuple(risers[first : last + 1] for first, last in runs(treads))


def _span(risers: Array) -> tuple[float, float]:
    """Return where a flight starts and ends: half a tread beyond its first and last riser."""
    return 1.5 * risers[0] - 0.5 * risers[1], 1.5 * risers[-1] - 0.5 * risers[-2]


def _inside(distances: Array, flights: tuple[Array, ...]) -> Array:
    starts, ends = np.reshape([_span(risers) for risers in flights], (-1, 2)).T
    inside: Array = np.searchsorted(starts, distances, "right") > np.searchsorted(ends, distances)
    return inside
