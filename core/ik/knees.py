"""Bend the knees of legs that support the body, so that they reach their goals and never pop.

Near full length, a tiny change of reach is a large change of knee angle. So the bend is smoothed
over time, and the foot misses its goal a little, in the way that shows least.
"""

import numpy as np

from ..math import vec
from ..math.time_filter import TimeFilter
from ..math.vec import FLAT, UP, Array
from .two_bone import TwoBoneIK

KNEE_EASE = 0.035  # seconds of blur on the bend that IK adds
# These are in leg lengths.
KEPT_BENT = 0.005  # never used, so that a knee does not lock straight
SWING_SOFT_REACH = 0.04  # more Soft Reach for a foot in the air, which may fall short unseen
MOST_MISS = 0.005  # by which a smoothed leg may end in the ground, or above it in mid-stance
EARLY_LIFT = 0.02  # by which it may end above it as the foot lands or lifts, where knees pop most

MID_STANCE = (0.85, 1.0)  # the blurred load over which EARLY_LIFT gives way to MOST_MISS
UPRIGHT = (0.4, 0.7)  # the downward part of a leg, over which a miss can be turned into height


def calm_knees(
    time_filter: TimeFilter, ik: TwoBoneIK, reach: Array, load: Array, soft_reach: float
) -> tuple[Array, Array]:
    """Return how much further to bend each knee, (F, L), and where to aim each leg, (F, L, 3).

    `reach`, (F, L, 3), is from each hip to its goal, and `load`, (F, L), is that of its Support.
    `soft_reach` is the last part of a leg's length, in which the knee eases towards straight.
    """
    straightest = np.maximum(ik.span, ik.longest * (1 - KEPT_BENT))
    zone = (soft_reach + SWING_SOFT_REACH * (1 - load)) * ik.longest
    distance = vec.eased_below(
        vec.norm(reach), straightest, np.minimum(zone, straightest - ik.span)
    )
    upright = vec.smoothstep(-vec.unit(reach)[..., 2], *UPRIGHT)

    smoothed = ik.span_at(time_filter.smooth(ik.bend_for(distance, 0.0), KNEE_EASE))
    miss = _limited_miss(time_filter, smoothed - distance, load, upright, ik.longest)
    bend = ik.bend_for(np.minimum(distance + miss, straightest), 0.0)
    return bend, reach + _miss_by_height(reach, ik.span_at(bend)) * (load * upright)[..., None]


def _limited_miss(
    time_filter: TimeFilter, miss: Array, load: Array, upright: Array, length: Array
) -> Array:
    """Return how much of a smoothed leg's `miss` may stay. That is positive if it is too long."""
    short = miss < 0
    unseen = np.where(short, (1 - load) * miss, 0.0)  # a foot in the air may fall short
    mid_stance = vec.smoothstep(time_filter.smooth(load, KNEE_EASE), *MID_STANCE)
    allowed = np.where(short, EARLY_LIFT + (MOST_MISS - EARLY_LIFT) * mid_stance, MOST_MISS)
    allowed *= length * (1 - load * (1 - upright))  # on a leg that lies flat, any miss is a slide
    kept: Array = unseen + allowed * np.tanh((miss - unseen) / np.maximum(allowed, vec.TINY))
    return kept


def _miss_by_height(reach: Array, span: Array) -> Array:
    """Return the vertical move of each goal that puts it `span` from its hip.

    A miss in height shows far less than a slide.
    """
    down = -np.sqrt(np.maximum(span**2 - vec.norm(reach * FLAT) ** 2, 0.0))
    move: Array = (down - reach[..., 2])[..., None] * UP
    return move
