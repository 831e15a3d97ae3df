"""Place a source beside its character, so that the two can be compared as they play."""

import numpy as np

from ..math import quat, vec
from ..math.vec import FLAT, LEFT, UP, Array
from ..rig.reference import rest_bearing
from .character import Character
from .solve import aim
from .source import Source

GAP = 1.6  # leg lengths between the two, so that their swinging arms do not cross


def placement_beside(source: Source, character: Character) -> Array:
    """Return the (4, 4) matrix that stands the recorded source on the character's right.

    It gives the source the character's leg length, floor and direction of travel.
    """
    body, leg = character.body, character.body.leg_length()
    angle, origin = aim(source, body, character.settings)
    lift = 0.0 if source.hover is None else float(np.median(source.hover))
    scale, yaw = leg / float(source.metrics.leg[0]), quat.yaw(angle)
    right = vec.unit(quat.unrotate(rest_bearing(body), -LEFT) * FLAT)
    start = origin * FLAT + (source.floor + lift) * UP
    goal = body.skeleton.origin * FLAT + character.floor(np.zeros(1))[0] * UP + GAP * leg * right
    matrix = np.eye(4)
    matrix[:3, :3] = scale * quat.to_matrix(quat.mul(yaw, source.turn))
    matrix[:3, 3] = goal - scale * quat.rotate(yaw, start)
    return matrix
