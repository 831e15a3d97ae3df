"""Where the body goes and how fast the clip plays: along its own path, a curve or an object's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...errors import PosewrightError
from ...limits import MOST_MADE_FRAMES
from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, summed
from ...math.vec import FLAT, FORWARD, Array
from ..keyed import Keyed
from .gait import STILL, Gait
from .settings import StrideSettings
from .stride import Pace, keep_pace, looping, set_pace

USUAL_FRAMES = 250
CORNER = 0.2  # leg lengths over which a sharp corner is rounded


@dataclass(frozen=True, eq=False)
class PathInput:
    """A curve as a line of points, or with a `start` frame an object's place on each frame."""

    name: str
    points: Array
    start: int | None = None
    facing: Array | None = None  # the azimuth of the object's -Y
    steered: bool = False  # its rotation is keyed


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Arrays have the result's frames."""

    pace: Pace
    path: Array  # at height zero
    turn: Array  # from the way that the clip travels to the way that this does
    period: int | None = None
    heights: Array | None = None  # of the route


def own_trajectory(
    gait: Gait,
    settings: StrideSettings,
    keyed: Keyed,
    turn: Callable[[int], Array],
    frames: int | None = None,
    steady: bool = False,
) -> Trajectory:
    """The clip's own path, turned and lengthened. With `frames`, a cycle repeats for that long.

    A cycle stays one if all is `steady`.
    """
    last = len(gait.path) - 1
    pace = set_pace(gait, settings, keyed, frames or int((last + 1) / settings.min_rate) + 3)
    period = None
    if frames is None and gait.period is not None and steady:
        pace, period = looping(pace, gait.period, settings)
        frames = period + (gait.period == last)
    times = summed(pace.rate)
    count = frames or int(np.searchsorted(times, last + 1e-6))
    pace, times, rotations = pace[:count], times[:count], turn(count)

    steps = at(gait.path, times + pace.rate) - at(gait.path, times)
    along = steps
    if settings.stride and settings.use_stride_direction:
        angle = np.interp(times, np.arange(last + 1), gait.heading)
        angle += keyed.values(settings, "stride_direction", count)
        direction = quat.rotate(quat.yaw(angle), FORWARD)
        along = vec.dot(steps, direction)[:, None] * direction
    steps = quat.rotate(quat.yaw(rotations), steps + along * (pace.step[:, None] - 1))
    return Trajectory(pace, gait.path[0] + summed(steps), rotations, period)


def along_curve(
    gait: Gait,
    path_input: PathInput,
    settings: StrideSettings,
    keyed: Keyed,
    frames: int,
    smoothing: float,
) -> Trajectory:
    """To the curve's end, or for `frames`: round again if it is closed, or else straight on."""
    size, fps = gait.poses.body.leg_length(), gait.poses.clip.fps
    knots = np.append(0.0, np.cumsum(vec.norm(np.diff(path_input.points, axis=0) * FLAT)))
    if knots[-1] < 0.01 * size:
        raise PosewrightError(
            f"The path '{path_input.name}' has no length over the ground. Extend it."
        )
    count = frames or USUAL_FRAMES
    while True:
        pace = set_pace(gait, settings, keyed, count)
        distances = summed(pace.rate * pace.step) * gait.speed / fps
        if frames or distances[-1] > knots[-1]:
            break
        if count >= MOST_MADE_FRAMES:
            raise PosewrightError(
                f"The path '{path_input.name}' would take more than {MOST_MADE_FRAMES} frames. "
                "Shorten it, or set Frames."
            )
        count = min(4 * count, MOST_MADE_FRAMES)
    count = frames or max(int(np.searchsorted(distances, knots[-1])), 2)

    # Evenly spaced points can be smoothed as if they were frames.
    even = np.linspace(0.0, knots[-1], min(int(20 * knots[-1] / size) + 2, 4 * MOST_MADE_FRAMES))
    points = np.stack([np.interp(even, knots, axis) for axis in path_input.points.T], axis=-1)
    closed = vec.norm(points[0] - points[-1]) < 1e-4 * knots[-1]
    line = TimeFilter(1 / even[1], len(even) - 1 if closed else None)
    points = (line.smooth if closed else line.trend)(points, min(CORNER * size, knots[-1] / 20))
    # Rounding shortens the way, which must not slow the walk.
    lengths = np.append(0.0, np.cumsum(vec.norm(np.diff(points, axis=0) * FLAT)))
    distances = distances[:count] % lengths[-1] if closed else distances[:count]
    places = np.interp(distances, lengths, np.arange(len(even)))
    path = at(points, places + np.maximum(distances - lengths[-1], 0.0) / even[1])
    return Trajectory(
        pace[:count], path * FLAT, _turn_onto(gait, path, smoothing), heights=path[:, 2]
    )


def after_object(
    gait: Gait, path_input: PathInput, settings: StrideSettings, keyed: Keyed, smoothing: float
) -> Trajectory:
    time_filter, path = TimeFilter(gait.poses.time_filter.fps), path_input.points * FLAT
    speeds = vec.norm(time_filter.diff(path))
    if speeds.sum() < 0.01 * gait.poses.body.leg_length():
        raise PosewrightError(
            f"The path '{path_input.name}' has no length: the object does not move over the "
            "ground. Key its location, or pick a curve."
        )
    wanted = time_filter.smooth(speeds, 0.1) * gait.poses.clip.fps / gait.speed
    pace = keep_pace(wanted, settings, keyed)
    return Trajectory(
        pace, path, _turn_onto(gait, path, smoothing), heights=path_input.points[:, 2]
    )


def _turn_onto(gait: Gait, path: Array, smoothing: float) -> Array:
    """Where the path stands still, it keeps to the directions before and after."""
    time_filter = TimeFilter(gait.poses.time_filter.fps)
    velocity = np.gradient(path, axis=0) * FLAT
    speeds, frames = vec.norm(velocity), np.arange(len(path))
    moving = speeds >= min(STILL * gait.poses.body.leg_length() / time_filter.fps, speeds.max() / 2)
    direction = np.interp(frames, frames[moving], np.unwrap(vec.azimuth(velocity[moving])))
    return time_filter.smooth(direction, smoothing) - vec.azimuth(gait.velocity[0])
