"""Decide which way the character faces on each frame of a course."""

import numpy as np

from ..math import vec
from ..math.time_filter import TimeFilter
from ..math.vec import FLAT, Array
from ..steps.context import StepContext
from ..steps.locomotion.settings import OrientationSettings

UNDER_WAY = (0.15, 0.6)  # leg lengths a second, over which the travel comes to decide the facing
TURN_AHEAD = 1.0  # seconds before it sets off, in which a standing character may turn
STANDING_FIRMNESS, TURNING_FIRMNESS = 0.15, 0.1
SUDDEN_TURN = 4.0  # radians a second: no body turns faster, so such a facing is met loosely


def facing_along(
    points: Array,
    fixed: Array,
    steered: Array | None,
    context: StepContext,
    fps: float,
    size: float,
    home: float,
) -> tuple[Array, Array]:
    """Return the way to face on each frame, and how much it matters. `fixed` is as in a Way."""
    settings = context.settings(OrientationSettings)
    time_filter, count = TimeFilter(fps), len(points)
    velocity = np.gradient(points * FLAT, axis=0) * fps / size
    frames, speeds = np.arange(count), vec.norm(velocity)
    firmness = vec.smoothstep(speeds / min(max(speeds.max(), vec.TINY), 1.0), *UNDER_WAY)
    facing = vec.azimuth(velocity) - context.values(settings, "angle", count)
    if (target := context.scene.look_at) is not None:
        rows = (frames + context.start - (target.start or 0)).clip(0, len(target.points) - 1)
        steered = vec.azimuth(target.points[rows] - points)
    if steered is not None:
        facing, firmness = steered, np.ones(count)
    facing = np.where(np.isfinite(fixed), fixed, facing)
    firmness = np.where(np.isnan(fixed), firmness, np.isfinite(fixed))

    known = firmness > 0.5
    if not known.any():
        return np.full(count, home), np.full(count, STANDING_FIRMNESS)
    # A stand keeps the facing that it came with, until just before it sets off.
    knots, values = frames[known].astype(float), np.unwrap(facing[known])
    gaps = np.flatnonzero(np.diff(knots) > TURN_AHEAD * fps)
    turns = np.abs(np.diff(values)[gaps]) / np.pi + 0.5
    begins = np.maximum(knots[gaps + 1] - turns * TURN_AHEAD * fps, knots[gaps] + 0.5)
    knots, values = np.insert(knots, gaps + 1, begins), np.insert(values, gaps + 1, values[gaps])
    facing = time_filter.smooth(np.interp(frames, knots, values), settings.turn_smoothing / 2)
    rates = np.abs(time_filter.diff(facing)) * fps
    loose = np.where(rates > vec.TINY * fps, TURNING_FIRMNESS, STANDING_FIRMNESS)
    sudden = 1 + (time_filter.envelope(rates, settings.turn_smoothing) / SUDDEN_TURN) ** 4
    return facing, np.maximum(time_filter.smooth(firmness, 0.1) / sudden, loose)
