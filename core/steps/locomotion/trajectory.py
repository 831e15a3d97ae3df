"""Where the body goes and how fast the clip plays: along its own path, a curve or an object's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...errors import PosewrightError
from ...limits import MOST_MADE_FRAMES
from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, summed
from ...math.vec import FLAT, FORWARD, UP, Array
from ..context import StepContext
from ..scene import PathInput
from .climb import distances_along
from .climbing import carried_on, climb_share, find_climbing, hurry_warnings
from .gait import STILL, Gait
from .settings import OrientationSettings, StrideSettings, TravelSettings
from .stride import STOPPED, Pace, looping_pace, pace_from_settings, pace_to_keep_up

USUAL_FRAMES = 250  # of travel with no end, as in a new scene
SHORTEST_PATH = 0.01  # leg lengths: a shorter one has no direction
CORNER = 0.2  # leg lengths over which a sharp corner is rounded, so that the body does not snap
POINTS_PER_LEG = 20  # along a curve, which is enough to round a corner
SPEED_EASE = 0.1  # seconds of blur on an object's speed, so that the play rate does not jump
SETTLE = 1.5  # seconds that a result goes on after its last stop, to bring the feet together
TURN_RATE = 2.0  # radians a second at which a body at rest turns to the way that it will set off
SURVEYS = 3  # of the ground under a keyed angle, whose way changes as the body slows down


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Arrays have the result's frames."""

    pace: Pace
    path: Array  # (F, 3) at height zero
    yaw: Array  # (F,) radians from the way that the clip travels to the way that this does
    period: int | None = None  # the frames in one cycle, if the result loops
    heights: Array | None = None  # (F,) of the curve or the object
    level_pace: Pace | None = None  # what `pace` would be on level ground, if a climb changes it


def own_trajectory(
    gait: Gait,
    context: StepContext,
    yaw_for: Callable[[int], Array],
    frames: int | None = None,
    steady: bool = False,
) -> Trajectory:
    """Return the clip's own path, turned and lengthened.

    `yaw_for` gives the yaw on so many frames. With `frames`, a cycle repeats for that long.
    Otherwise it stays one cycle if the settings are `steady`.
    """
    settings, last = context.settings(StrideSettings), len(gait.path) - 1
    pace = pace_from_settings(gait, context, frames or int((last + 1) / settings.min_rate) + 3)
    period = None
    if frames is None and gait.period is not None and steady:
        pace, period = looping_pace(pace, gait.period, settings)
        frames = period + (gait.period == last)
    elif frames == last + 1 and steady and (pace.play_rate == 1).all():
        period = gait.period  # once round a cycle is that cycle
    times = summed(pace.play_rate)
    count = frames or int(np.searchsorted(times, last + 1e-6))
    level, yaw = pace[:count], yaw_for(count)
    trajectory = Trajectory(level, _own_path(gait, level, yaw, context), yaw, period)
    if not context.settings(TravelSettings).travel or gait.period is None:
        return trajectory

    length, share = distances_along(trajectory.path)[-1], climb_share(context, count)
    for _ in range(SURVEYS if np.ptp(yaw) else 1):
        line = carried_on(trajectory.path, length) + gait.poses.floor * UP
        if (climbing := find_climbing(gait, line, share, context)) is None:
            break
        pace = climbing.slowed(level)
        trajectory = Trajectory(pace, _own_path(gait, pace, yaw, context), yaw, level_pace=level)
    return trajectory


def _own_path(gait: Gait, pace: Pace, yaw: Array, context: StepContext) -> Array:
    """Return the clip's own path, (F, 3), at this pace and turned by `yaw`."""
    settings, times = context.settings(StrideSettings), summed(pace.play_rate)
    along = moves = at(gait.path, times + pace.play_rate) - at(gait.path, times)
    if settings.stride and settings.use_stride_direction:
        angle = np.interp(times, np.arange(len(gait.path)), gait.heading)
        angle += context.values(settings, "stride_direction", len(times))
        direction = quat.rotate(quat.yaw(angle), FORWARD)
        along = vec.dot(moves, direction)[:, None] * direction
    moves = quat.rotate(quat.yaw(yaw), moves + along * (pace.step_length[:, None] - 1))
    path: Array = gait.path[0] + summed(moves)
    return path


def along_curve(gait: Gait, curve: PathInput, context: StepContext) -> Trajectory:
    """Return the way to the curve's end or to a last stop before it, or for Travel's frames.

    Past its end that goes round a closed curve again, or else straight on.
    """
    size, a_frame = gait.poses.body.leg_length(), gait.speed / gait.poses.clip.fps
    frames = context.settings(TravelSettings).frames
    length, count, climbing = curve_length(curve, size), frames or USUAL_FRAMES, None
    if share := climb_share(context, frames or min(int(length / a_frame) + 1, MOST_MADE_FRAMES)):
        reach = (
            pace_from_settings(gait, context, frames).speed.sum() * a_frame if frames else length
        )
        survey = np.linspace(0.0, reach, _samples(reach, size))
        climbing = find_climbing(gait, on_curve(curve, survey, size), share, context)
    while True:
        level = pace_from_settings(gait, context, count)
        pace = climbing.slowed(level) if climbing else level
        distances = summed(pace.speed) * a_frame
        if frames or distances[-1] > length:
            count = frames or max(int(np.searchsorted(distances, length)), 2)
            break
        if count >= MOST_MADE_FRAMES:
            count = _until_settled(gait, level, curve.name)
            break
        count = min(4 * count, MOST_MADE_FRAMES)
    path = on_curve(curve, distances[:count], size)
    # A body that never sets off faces the way that it would.
    way = path if distances[count - 1] else on_curve(curve, np.linspace(0, a_frame, count), size)
    yaw = _yaw_onto(gait, way, context)
    return Trajectory(pace[:count], path * FLAT, yaw, heights=path[:, 2], level_pace=level[:count])


def _until_settled(gait: Gait, pace: Pace, name: str) -> int:
    """Count the frames until the body stands for good, or refuse a pace on which it never does."""
    moving = np.flatnonzero(pace.speed > STOPPED)
    count = int(moving.max(initial=0) + SETTLE * gait.poses.time_filter.fps) + 2
    if count > len(pace.speed):
        raise PosewrightError(
            f"The path '{name}' would take more than {MOST_MADE_FRAMES} frames. "
            "Shorten it, or set Frames."
        )
    return count


def _samples(length: float, size: float) -> int:
    return min(int(POINTS_PER_LEG * length / size) + 2, 4 * MOST_MADE_FRAMES)


def curve_length(curve: PathInput, size: float) -> float:
    """Return the curve's length over the ground, or refuse one with none for a leg of `size`."""
    if (length := float(distances_along(curve.points)[-1])) < SHORTEST_PATH * size:
        raise PosewrightError(f"The path '{curve.name}' has no length over the ground. Extend it.")
    return length


def on_curve(curve: PathInput, distances: Array, size: float) -> Array:
    """Return the points, (F, 3), at these distances along a curve whose corners are rounded."""
    knots = distances_along(curve.points)
    # Evenly spaced points can be smoothed as if they were frames.
    even = np.linspace(0.0, knots[-1], _samples(knots[-1], size))
    points = np.stack([np.interp(even, knots, axis) for axis in curve.points.T], axis=-1)
    closed = vec.norm(points[0] - points[-1]) < 1e-4 * knots[-1]
    line = TimeFilter(1 / even[1], len(even) - 1 if closed else None)
    points = (line.smooth if closed else line.trend)(points, min(CORNER * size, knots[-1] / 20))
    lengths = distances_along(points)  # rounding shortens the way, which must not slow the walk
    distances = distances % lengths[-1] if closed else distances
    places = np.interp(distances, lengths, np.arange(len(even)))
    return at(points, places + (distances - distances.clip(0.0, lengths[-1])) / even[1])


def after_object(gait: Gait, followed: PathInput, context: StepContext) -> Trajectory:
    """Return the way that keeps under an animated object. The gait must have a speed."""
    time_filter, path = TimeFilter(gait.poses.time_filter.fps), followed.points * FLAT
    speeds = vec.norm(time_filter.diff(path))
    if speeds.sum() < SHORTEST_PATH * gait.poses.body.leg_length():
        raise PosewrightError(
            f"The path '{followed.name}' has no length: the object does not move over the ground. "
            "Key its location, or pick a curve."
        )
    wanted = time_filter.smooth(speeds, SPEED_EASE) * gait.poses.clip.fps / gait.speed
    pace = level = pace_to_keep_up(wanted, context)
    if climbing := find_climbing(gait, followed.points, climb_share(context, len(path)), context):
        pace = climbing.kept_up(level)
        context.warn(*hurry_warnings(level, pace, followed.name, context.start))
    yaw = _yaw_onto(gait, path, context)
    return Trajectory(pace, path, yaw, heights=followed.points[:, 2], level_pace=level)


def _yaw_onto(gait: Gait, path: Array, context: StepContext) -> Array:
    """Return the yaw, (F,), from the clip's direction of travel to that of `path`.

    Where the path stands still, it keeps its direction until it must turn to set off again.
    """
    time_filter = TimeFilter(gait.poses.time_filter.fps)
    velocity = np.gradient(path, axis=0) * FLAT
    speeds, frames = vec.norm(velocity), np.arange(len(path))
    moving = speeds >= min(STILL * gait.poses.body.leg_length() / time_filter.fps, speeds.max() / 2)
    knots, angles = frames[moving], np.unwrap(vec.azimuth(velocity[moving]))
    turning = knots[1:] - 1 - np.abs(np.diff(angles)) / TURN_RATE * time_filter.fps
    waits = np.flatnonzero(turning > knots[:-1])
    knots = np.insert(knots.astype(float), waits + 1, turning[waits])
    direction = np.interp(frames, knots, np.insert(angles, waits + 1, angles[waits]))
    direction = time_filter.smooth(direction, context.settings(OrientationSettings).turn_smoothing)
    yaw: Array = direction - vec.azimuth(gait.velocity[0])
    return yaw
