"""Fit the roll of a foot to its own shape, on each pose alone."""

import numpy as np

from ..math import quat, vec
from ..math.vec import FORWARD, LEFT, Array
from ..rig.sole import Sole

# A foot that is longer for its leg than the source's lifts the ankle too far as it tips.
LONG_FOOT = 1.4  # times the source's, beyond which its pitch is damped
LEAST_PITCH = 0.6  # the share of the pitch that is always kept, or the walk would be flat-footed
SHIN_UPRIGHT = (0.1, 0.5)  # the shin's downward part over which damping fades in: not in a kneel
NEAR_FLOOR = (0.1, 0.4)  # leg lengths up over which it fades out: not in a kick
PITCH_FLIPPED = (1.8, 2.8)  # radians over which it fades out, before the angle wraps round
ON_ITS_SIDE = (0.6, 0.9)  # the upward part of a foot's hinge, over which pitch loses its meaning

MOST_TOE_BEND = np.radians(65)  # more folds the toes into the foot
TOES_FLIPPED = (1.6, 2.5)  # radians of dip over which the floor stops pressing on their underside
TOES_CLEAR = (0.7, 1.5)  # toe lengths of room over which it stops pressing at all


def damp_foot_pitch(
    sole: Sole, size: float, source_length: float, foot: Array, shin: Array, heights: Array
) -> Array:
    """Return the world rotation, (F, 4), that makes a very long foot tip less near the floor.

    `size` is the leg's length, and `shin`, (F, 3), runs from the knee to the ankle. The source
    foot's `source_length` and its `heights`, (F,), are in leg lengths.
    """
    length = max(-float(sole.ball[1]) / size, vec.TINY)
    if not (excess := 1.0 - np.clip(LONG_FOOT * source_length / length, LEAST_PITCH, 1.0)):
        return quat.IDENTITY
    ahead, hinge = quat.rotate(foot, FORWARD), quat.rotate(foot, LEFT)
    pitch = np.arctan2(-ahead[:, 2], vec.cross(ahead, hinge)[:, 2])
    share = vec.smoothstep(-vec.unit(shin)[:, 2], *SHIN_UPRIGHT)
    share *= 1 - vec.smoothstep(heights, *NEAR_FLOOR)
    share *= (1 - vec.smoothstep(np.abs(pitch), *PITCH_FLIPPED)) * _unrolled(hinge)
    return quat.from_axis_angle(hinge, -pitch * excess * share)


def _unrolled(hinge: Array) -> Array:
    """Return 1 for a foot whose `hinge`, (F, 3), is level, and 0 for one that lies on its side."""
    return 1 - vec.smoothstep(np.abs(hinge[:, 2]), *ON_ITS_SIDE)


def bend_toes_on_floor(sole: Sole, foot: Array, toe: Array, clearance: Array) -> Array:
    """Return the toes' rotation, (F, 4), bent up as far as the floor makes them.

    `clearance`, (F,), is the room under the ball of the foot.
    """
    if not len(sole.toes):
        return toe
    length = max(float(sole.ball[1] - sole.toes[:, 1].min()), vec.TINY)
    ahead, hinge = quat.rotate(toe, FORWARD), quat.rotate(toe, LEFT)
    dip = np.arctan2(-ahead[:, 2], vec.cross(ahead, hinge)[:, 2])
    room = np.arcsin(np.clip(clearance / length, 0.0, 1.0))
    bent = quat.twist_angle(quat.mul(quat.inverse(toe), foot), LEFT)
    lift = np.clip(dip - room, 0.0, np.maximum(MOST_TOE_BEND - bent, 0.0))
    lift *= (1 - vec.smoothstep(np.abs(dip), *TOES_FLIPPED)) * _unrolled(hinge)
    lift *= 1 - vec.smoothstep(clearance / length, *TOES_CLEAR)
    return quat.mul(quat.from_axis_angle(hinge, -lift), toe)
