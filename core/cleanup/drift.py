"""Find how the floor under a Z-up clip drifts and tilts, from where its feet stand."""

from dataclasses import dataclass

import numpy as np

from ..analysis.contacts import MAX_FLIGHT, MIN_RAISED_STANCE, Footfall
from ..anim.clip import Clip
from ..math import quat, vec
from ..math.time_filter import TimeFilter, run_ids
from ..math.vec import UP, Array
from ..rig import stance
from ..rig.body.model import Body

ON_FLOOR = 0.08  # leg lengths above the lowest that the feet come; higher is the top of a jump
DRIFT_BLUR = 0.5  # seconds, about a step, so that the roll of a foot is not taken for drift
LEAST_SPREAD = 0.1  # seconds, added to that of the samples, or one brief contact would set a slope
LEAST_STRIDE = 0.05  # leg lengths, added to that of the footprints, for the same reason
LEAST_TILT = np.radians(3)  # a smaller one is not told from a drift, and does not show in the body
LEAST_STANDING = 1.0  # seconds for all the feet; the few touches of a short run fit any plane
PLANAR = 0.8  # of the variance of the footprints' heights, which a tilt must explain
BORNE_OUT = 0.6  # of a tilt, which must show from one step to the next
MOST_TILT = np.radians(20)  # steeper is a flight of stairs, on which the body is upright


@dataclass(frozen=True, eq=False)
class Standing:
    """Where the feet bear weight."""

    mask: Array  # (legs, F)
    heights: Array  # (legs, F) the world height of each sole
    fps: float  # in real time


def find_standing(body: Body, falls: Footfall, still: Array, time_filter: TimeFilter) -> Standing:
    """Keep the `still` frames, (legs, F), on which a foot is on the floor of the moment."""
    heights, around = falls.heights.min(axis=1), TimeFilter(time_filter.fps)
    # A morphological opening, which takes out jumps and keeps a steady rise.
    lowest = -around.running_max(-heights.min(axis=0), MAX_FLIGHT / 2)
    low = heights < around.running_max(lowest, MAX_FLIGHT / 2) + ON_FLOOR * falls.size
    bearing = falls.hanging & (falls.flat | falls.carrying)
    # The opening also cuts off a rise at either end of the clip, but no jump stays still so long.
    rests = still & bearing & (heights < heights.min(axis=0) + ON_FLOOR * falls.size)
    lengths = np.array([np.bincount(ids)[ids] for ids in map(run_ids, rests)])
    low |= rests & (lengths > MIN_RAISED_STANCE * time_filter.fps)
    real = np.array([[leg.name not in body.lacks] for leg in body.legs])
    return Standing(still & low & bearing & real, heights, time_filter.fps)


def floor_heights(standing: Standing) -> Array:
    """Return the world height of the floor on each frame, (F,). Some foot must be standing."""
    known = standing.mask.any(axis=0)
    heights = _trend(standing, standing.heights)[known]
    return np.asarray(np.interp(np.arange(len(known)), np.flatnonzero(known), heights))


def floor_tilt(body: Body, clip: Clip, standing: Standing) -> Array:
    """Return the rotation, (4,), that levels a tilted floor under a creature, or the identity.

    A plane is fitted to the footprints. But along a straight walk, a drift in time fits one too. A
    planted foot rises with a drift and stays put on a tilt, so the plane must also fit what is left
    when any drift has been taken out.
    """
    if standing.mask.sum() < LEAST_STANDING * standing.fps:
        return quat.IDENTITY
    places = np.array([stance.ball_path(leg, clip) for leg in body.legs])
    values = np.array([places[..., 0], places[..., 1], standing.heights]) / body.leg_length()
    slope, explained = _plane(values, standing.mask)
    steps = values - np.array([_trend(standing, each) for each in values])[:, None]
    steepness = float(np.hypot(*slope))
    stepwise = _plane(steps, standing.mask)[0] @ slope / max(steepness, vec.TINY)
    borne_out = min(steepness, stepwise) > max(np.tan(LEAST_TILT), BORNE_OUT * steepness)
    if borne_out and explained > PLANAR and steepness < np.tan(MOST_TILT):
        return quat.between(np.append(-slope, 1.0), UP)
    return quat.IDENTITY


def _plane(points: Array, mask: Array) -> tuple[Array, float]:
    """Fit a plane to (3, legs, F) points where the `mask` is set, with a height for each leg.

    Returns its slope along X and Y, (2,), and the share of the heights' variance that it explains.
    """
    means = (points * mask).sum(axis=2) / np.maximum(mask.sum(axis=1), 1)
    centred = (points - means[..., None])[:, mask]
    moments = centred @ centred.T / mask.sum()
    slope = np.linalg.solve(moments[:2, :2] + LEAST_STRIDE**2 * np.eye(2), moments[:2, 2])
    return slope, float(slope @ moments[:2, 2] / max(moments[2, 2], vec.TINY))


def _trend(standing: Standing, values: Array) -> Array:
    """Smooth (legs, F) values over the standing frames, by local linear regression: (F,)."""
    mask, fps = standing.mask, standing.fps
    weights, totals, times = mask.sum(axis=0), (values * mask).sum(axis=0), np.arange(mask.shape[1])
    moments = np.column_stack(
        [weights, weights * times, weights * times**2, totals, totals * times]
    )
    # Frames with no weight at each end, as the filter repeats its ends.
    moments = TimeFilter(fps).smooth(np.pad(moments, ((1, 1), (0, 0))), DRIFT_BLUR)[1:-1]
    when, squared, mean, product = moments.T[1:] / np.maximum(moments[:, 0], vec.TINY)
    slope = (product - when * mean) / (squared - when**2 + (LEAST_SPREAD * fps) ** 2)
    trend: Array = mean + slope * (times - when)
    return trend
