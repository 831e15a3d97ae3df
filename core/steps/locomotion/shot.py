"""Bend a motion that plays once, such as a sequence, along a path. Its timing stays."""

import numpy as np

from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, summed
from ...math.vec import FLAT, FORWARD, LEFT, Array
from ..context import StepContext
from ..scene import PathInput
from .gait import Gait
from .settings import OrientationSettings, TravelSettings
from .trajectory import Trajectory, curve_length, on_curve, own_trajectory

# Only a walk forwards tells which way the path leads. Sitting down or stepping aside does not.
UNDER_WAY = 0.5  # leg lengths a second
FORWARDS = np.radians(50)  # from the way that the body faces
TANGENT = 0.1  # leg lengths each way, over which the path's direction is taken
OTHER_LENGTH = 1.0  # leg lengths by which the motion may miss the path's end with no warning


def shot_trajectory(gait: Gait, path: PathInput, context: StepContext) -> Trajectory:
    """Return the way along `path` that covers as much ground on each frame as the gait does."""
    own = own_trajectory(gait, context, np.zeros)
    count = context.settings(TravelSettings).frames or None
    pace, moves = own.pace[:count], np.diff(own.path, axis=0, append=own.path[-1:])[:count]
    size, time_filter = gait.poses.body.leg_length(), TimeFilter(gait.poses.time_filter.fps)
    heading = at(gait.heading, summed(pace.play_rate))
    course = _course(moves * time_filter.fps / size, heading)
    ahead, aside = (
        summed(vec.dot(moves, quat.rotate(quat.yaw(course), axis))) for axis in (FORWARD, LEFT)
    )

    covered, length = float(ahead.max()), curve_length(path, size)
    places, before, after = (on_curve(path, ahead + n * TANGENT * size, size) for n in (0, -1, 1))
    smoothing = context.settings(OrientationSettings).turn_smoothing
    direction = np.unwrap(vec.azimuth(after - before))
    way = places * FLAT + aside[:, None] * quat.rotate(quat.yaw(direction), LEFT)
    if abs(covered - length) > OTHER_LENGTH * size and not count:
        context.warn(
            f"The sequence goes {covered:.3g} units, and the path '{path.name}' is {length:.3g} "
            "long. To end where the path does, change the clips' repeats or add Stride."
        )
    if path.start is not None:
        context.warn(f"A sequence keeps its own timing, so it takes only the way of '{path.name}'.")
    return Trajectory(
        pace, way, time_filter.smooth(direction - course, smoothing), heights=places[:, 2]
    )


def _course(velocity: Array, heading: Array) -> Array:
    """Return the direction of travel, (F,), held through the frames that are no walk forwards."""
    speeds, direction, frames = vec.norm(velocity), vec.azimuth(velocity), np.arange(len(heading))
    moving = speeds >= min(UNDER_WAY, speeds.max() / 2)
    drift = vec.wrap(direction - heading)
    forwards = moving & (np.abs(drift) < FORWARDS)
    if not forwards.any():
        return np.interp(frames, frames[moving], np.unwrap(direction[moving]))
    course: Array = np.interp(frames, frames[forwards], (heading + drift)[forwards])
    return course
