"""Tell a biped that stands its own way, with a level spine or bent legs, from a human."""

import numpy as np

from ..math import quat, vec
from ..math.vec import UP
from .body.model import Body, per_body
from .stance import ball_path

MAX_LEG_LEAN = np.radians(25)  # from the hips to the feet; legs that lean further do not stand
MAX_TWIST = np.radians(12)  # of shoulders, hips and torso; a rest with more is only bone offsets
MAX_UNEVEN = 0.05  # leg lengths between one side and the image of the other, or it is mid-stride
MIN_STOOP = np.radians(25)  # of the torso from upright; a human's posture is within this
MAX_STOOP = np.radians(115)
MIN_CROUCH = np.radians(35)  # of the knee; riggers give a human's less, to show IK its hinge


@per_body
def stoops(body: Body) -> bool:
    """Say whether a humanoid stands at rest with its spine leaning forward, as a bird does."""
    if not _stands(body):
        return False
    torso = quat.unrotate(quat.yaw(body.heading(body.rest)[0]), body.torso(body.rest)[0])
    ahead = np.arctan2(torso @ vec.FORWARD, torso[2])
    return bool(MIN_STOOP < ahead < MAX_STOOP and abs(vec.unit(torso)[0]) < np.sin(MAX_TWIST))


@per_body
def crouches(body: Body) -> bool:
    """Say whether a humanoid stands at rest with its knees well bent, as on digitigrade legs."""
    bends = (vec.angle(*leg.segments(body.rest))[0] for leg in body.legs)
    return _stands(body) and bool(min(bends) > MIN_CROUCH)


def hip_sag(body: Body) -> float:
    """Return how much lower a body that crouches has its hips at rest than on straight legs."""
    if not crouches(body):
        return 0.0
    joints = (leg.joints(body.rest) for leg in body.legs)
    return body.leg_length() - float(np.mean([(hip - ankle)[0, 2] for hip, _, ankle in joints]))


def _stands(body: Body) -> bool:
    """Say whether the rest pose is symmetric, with both feet under the hips along the world's Z."""
    if not body.arms or any(leg.name in body.lacks for leg in body.legs):
        return False
    rest, centre = body.rest, body.centre(body.rest)[0]
    left, right = (ball_path(leg, rest)[0] - centre for leg in body.legs)
    across = body.across(rest)[0]
    image = left - 2 * (left @ across) * across
    return bool(
        vec.angle(left + right, -UP) < MAX_LEG_LEAN
        and vec.norm(image - right) < MAX_UNEVEN * body.leg_length()
        and vec.angle(across, body.across(rest, "arm")[0]) < MAX_TWIST
    )
