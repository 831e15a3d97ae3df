"""Turn a path, a look target and marks into the course that the search is to follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from ..analysis.terrain import find_ground
from ..errors import PosewrightError
from ..math import vec
from ..math.time_filter import TimeFilter, at, runs
from ..math.vec import FLAT, UP, Array
from ..steps.context import StepContext
from ..steps.locomotion.climb import Climb, distances_along, find_climb
from ..steps.locomotion.settings import OrientationSettings, StrideSettings
from ..steps.locomotion.trajectory import SHORTEST_PATH
from ..steps.scene import MarkInput, PathInput
from ..steps.slope.settings import SlopeSettings
from .abilities import abilities_of, cadences
from .capsule import CapsuleSettings
from .capsule_path import smoothed_path
from .course import SLIDE, ClipRange, Course
from .detours import after_object
from .facing import facing_along
from .library import RUNS, Library
from .pacing import Pacing
from .route import Way, along_route
from .settings import MatchSettings
from .stops import have_own_stops, stops_at_marks

CLOSED = 1e-4  # of its length, between the ends of a closed curve
QUICKEST_STEPS = 3.5  # a second
RUN_UP = 1.5  # seconds: a body that runs within this time of stairs runs up them


@dataclass(frozen=True)
class Directions:
    """What the user asks of a shot, besides the objects in the scene."""

    settings: MatchSettings
    capsule: CapsuleSettings
    ranges: Sequence[ClipRange] = ()
    keyed_tags: Sequence[ClipRange] = ()  # on the path's own frames, which a slide may shift
    mark_clips: Mapping[str, int] | None = None  # the library's clip for each that a mark names
    speed_unit: str = "units a second"


def plan_course(
    library: Library, directions: Directions, context: StepContext, fps: float
) -> tuple[Course, list[MarkInput]]:
    """Return the course, and the marks with the frames on which it reaches them.

    The scene has a path, or marks, or both.
    """
    path, marks, settings = context.scene.path, context.scene.marks, directions.settings
    able = abilities_of(library).with_settings(directions.capsule)
    if path and not marks and distances_along(path.points)[-1] < SHORTEST_PATH * able.size:
        mend = "Extend it." if path.start is None else "Key its location, or pick a curve."
        raise PosewrightError(f"The path '{path.name}' has no length over the ground. {mend}")
    home, tags = _home(library), list(directions.keyed_tags)
    stops = stops_at_marks(library, directions.mark_clips or {}, context, home[0], able.walk, fps)
    slides = directions.capsule.movement == "SLIDE"
    asked = any(each.clip == SLIDE and not each.forbid for each in (*tags, *directions.ranges))
    if (slides or asked) and SLIDE not in library.tags:
        raise PosewrightError(
            f"A slide needs a clip with the tag '{SLIDE}'. Add a label that gives your slide clip "
            "that tag."
        )

    ranges, steered, pacing = [*directions.ranges, *tags], None, None
    if path and path.start is not None:
        points, frames, ranges = _through_capsule(path.points, library, directions, context, fps)
        if path.facing is not None and _faces_as_object(path, context):
            steered = at(np.unwrap(path.facing), frames)
        way = after_object(points, stops, context.start, able, fps)
    else:
        curve = path.points if path else None
        pacing = _pacing(library, directions.capsule, context, fps)
        if curve is not None and settings.shot_frames and not stops:
            curve = _in_laps(curve, pacing, settings.shot_frames)
        way = along_route(curve, home, stops, pacing, context.start, settings.rest_at_ends)
        if not stops:  # whose ways are smooth already, and timed
            points = np.concatenate(way.points)
            points, _, ranges = _through_capsule(points, library, directions, context, fps)
            way = Way([points], [np.full(len(points), np.nan)], warnings=way.warnings)
        elif slides:
            context.warn("Among marks, a slide keeps the curve's speed. Key an object as the path.")
    context.warn(*way.warnings)

    points, headings = np.concatenate(way.points), np.concatenate(way.headings)
    rows = np.minimum(np.arange(settings.shot_frames or max(len(points), 2)), len(points) - 1)
    visits = [replace(v, last=len(rows)) if v.last == len(points) - 1 else v for v in way.visits]
    points, headings = points[rows], headings[rows]
    if steered is not None:
        steered = steered[np.minimum(rows, len(steered) - 1)]
    facing = facing_along(points, headings, steered, context, fps, able.size, home[1])
    steps = _steps(points, pacing, context, fps, able.size)
    landings = [way.landings[stop - 1] for stop in accumulate(have_own_stops(context, able.size))]
    course = Course(context.start, fps, points, *facing, *steps, visits, ranges, landings)
    for mark, frame in zip(marks, landings, strict=True):
        if frame >= len(rows):
            context.warn(
                f"The shot ends before the mark '{mark.name}'. Raise Frames, or set it to 0."
            )
    reached = [
        (m, context.start + n) for m, n in zip(marks, landings, strict=True) if n < len(rows)
    ]
    return course, [replace(mark, frame=frame, clip="", clip_frame=None) for mark, frame in reached]


def _in_laps(curve: Array, pacing: Pacing, frames: int) -> Array:
    """Repeat a closed curve often enough for so many frames. An open one stays as it is."""
    length = distances_along(curve)[-1]
    if vec.norm(curve[-1] - curve[0]) > CLOSED * length:
        return curve
    needed = pacing.speed_on(np.arange(frames, dtype=float)).sum() / pacing.fps
    return np.vstack([np.tile(curve[:-1], (int(needed / length) + 1, 1)), curve[-1]])


def _steps(
    points: Array, pacing: Pacing | None, context: StepContext, fps: float, size: float
) -> tuple[Array, Array, Array]:
    """Return the course's `step_limits`, `on_stairs` and `running`."""
    gone, time_filter = distances_along(points), TimeFilter(fps)
    speeds = time_filter.running_max(time_filter.smooth(time_filter.diff(gone), 0.2), RUN_UP) * fps
    if pacing is not None:  # which has slowed down for the stairs already
        speeds = np.maximum(speeds, pacing.speed_on(np.arange(len(points), dtype=float)))
    running = speeds > RUNS * size
    if (climb := _survey(points, context, size)) is None:
        return np.full(len(points), np.inf), np.zeros(len(points), bool), running
    limits = np.where(running, climb.step_limit(gone, True), climb.step_limit(gone, False))
    stairs = climb.on_stairs(gone)
    # A path that is too fast for short steps has its way, but for stairs, which leave no choice.
    least = time_filter.diff(gone) * fps / QUICKEST_STEPS
    return np.where(stairs, limits, np.maximum(limits, least)), stairs, running


def _home(library: Library) -> tuple[Array, float]:
    """Return the point on the floor under the character at rest, and the way that it faces."""
    retargeted = library.clips[0].retargeted
    body = retargeted.body
    point = body.centre(body.rest)[0] * FLAT + retargeted.motion.floor * UP
    return point, float(body.heading(body.rest)[0])


def _faces_as_object(path: PathInput, context: StepContext) -> bool:
    facing = context.settings(OrientationSettings).facing
    return facing == "OBJECT" or (facing == "AUTO" and path.steered)


def _survey(line: Array, context: StepContext, size: float) -> Climb | None:
    slope = context.settings(SlopeSettings)
    if (terrain := context.scene.terrain) is None or not (share := slope.shorten_steps):
        return None
    climb = find_climb(terrain, line, slope.step_height * size, size)
    density, cadence = climb.density * share, 1 + (climb.cadence - 1) * share
    return Climb(climb.distances, density, cadence, climb.flights if share == 1 else ())


def _pacing(library: Library, capsule: CapsuleSettings, context: StepContext, fps: float) -> Pacing:
    """Take the speed along a curve from Stride, whose scale is of the library's walk."""
    stride, able = context.settings(StrideSettings), abilities_of(library).with_settings(capsule)
    name, unit = ("speed", 1.0) if stride.use_speed else ("speed_scale", able.walk)
    keys = context.keys.get(name)

    def speed_on(frames: Array) -> Array:
        values = keys(context.start + frames) if keys else getattr(stride, name)
        speeds: Array = np.broadcast_to(values, frames.shape).clip(0.0) * unit
        return speeds

    def survey(line: Array) -> Climb | None:
        return _survey(line, context, able.size)

    given = capsule.capsule_acceleration, capsule.capsule_braking
    settled = int(np.ceil(keys.points[-1, 0])) - context.start if keys else 0
    return Pacing(able, fps, speed_on, settled, survey, cadences(library), given)


def _through_capsule(
    points: Array,
    library: Library,
    directions: Directions,
    context: StepContext,
    fps: float,
) -> tuple[Array, Array, list[ClipRange]]:
    """Move the capsule after the points. Also return the input's frames, and the shot's ranges."""
    capsule, start, terrain = directions.capsule, context.start, context.scene.terrain
    frames, slides = start + np.arange(len(points)), capsule.movement == "SLIDE"
    tags = directions.keyed_tags
    asked = [r for r in (*tags, *directions.ranges) if slides and r.clip == SLIDE and not r.forbid]
    spells = [(frames >= r.start) & (frames <= r.end) for r in asked] or [frames >= start]
    sliding = np.any(spells, axis=0)

    def height_at(places: Array) -> Array:
        assert terrain is not None
        step = context.settings(SlopeSettings).step_height * library.size
        return find_ground(terrain, places, step, library.size).path[:, 2]

    moved, shown, slid = smoothed_path(
        points,
        fps,
        capsule,
        abilities_of(library),
        sliding & slides,
        height_at if terrain else None,
    )
    found = [ClipRange(SLIDE, start + a, start + b - 1) for a, b in runs(slid).tolist()]
    found += [each for each in directions.ranges if each not in asked]
    for each in (each for each in tags if each not in asked):
        first, last = np.searchsorted(shown, [each.start - start, each.end - start]).tolist()
        if first < len(shown) and each.end >= start:
            end = start + last if last < len(shown) else each.end
            found.append(replace(each, start=start + first, end=end))
    return moved, shown, found
