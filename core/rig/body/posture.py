"""Tell a biped that stands its own way, with a level spine or bent legs, from a human."""

from dataclasses import replace

import numpy as np

from ...math import quat, vec
from ...math.vec import UP
from .. import names
from ..stance import ball_path
from .model import Body

MAX_LEG_LEAN = np.radians(25)  # from the hips to the feet; legs that lean further do not stand
MAX_TWIST = np.radians(12)  # of shoulders, hips and torso; a rest with more is only bone offsets
MAX_UNEVEN = 0.05  # leg lengths between one side and the image of the other, or it is mid-stride
ON_ALL_FOURS = 0.55  # of the way down from hips to toes; a level body's wrists are then on legs
MIN_STOOP = np.radians(25)  # of the torso from upright; a human's posture is within this
MAX_STOOP = np.radians(115)
MIN_HOCK = 0.3  # leg lengths from the ankle to the ball; a human foot is half of that
MIN_CROUCH = np.radians(35)  # of the knee; riggers give a human's less, to show IK its hinge


def with_posture(body: Body) -> Body:
    """Note whether a humanoid `stoops` or `crouches` as it stands at rest."""
    if not _stands(body):
        return body
    torso = quat.unrotate(quat.yaw(body.heading(body.rest)[0]), body.torso(body.rest)[0])
    ahead = np.arctan2(torso @ vec.FORWARD, torso[2])
    stoops = MIN_STOOP < ahead < MAX_STOOP and abs(vec.unit(torso)[0]) < np.sin(MAX_TWIST)
    knee = min(vec.angle(*leg.segments(body.rest))[0] for leg in body.legs)
    return replace(body, stoops=bool(stoops), crouches=bool(knee > MIN_CROUCH))


def hip_sag(body: Body) -> float:
    """Return how much lower a body that crouches has its hips at rest than on straight legs."""
    if not body.crouches:
        return 0.0
    joints = (leg.joints(body.rest) for leg in body.legs)
    return body.leg_length() - float(np.mean([(hip - ankle)[0, 2] for hip, _, ankle in joints]))


def _stands(body: Body) -> bool:
    """Say whether the rest pose is symmetric, with both feet under the hips along the world's Z."""
    if any(leg.name in body.lacks for leg in body.legs):
        return False
    if body.skeleton.skin is None and not _is_creature(body):
        return False  # a capture's rest pose may be its first frame, and that may be a squat
    rest, centre = body.rest, body.centre(body.rest)[0]
    left, right = (ball_path(leg, rest)[0] - centre for leg in body.legs)
    wrists = max(float(arm.joints(rest)[2][0, 2]) for arm in body.arms) - centre[2]
    if wrists < ON_ALL_FOURS * left[2]:
        return False  # a quadruped that is read as a biped stands up, so that a crawl suits it
    across = body.across(rest)[0]
    image = left - 2 * (left @ across) * across
    return bool(
        vec.angle(left + right, -UP) < MAX_LEG_LEAN
        and vec.norm(image - right) < MAX_UNEVEN * body.leg_length()
        and vec.angle(across, body.across(rest, "arm")[0]) < MAX_TWIST
    )


def _is_creature(body: Body) -> bool:
    """Say whether a skeleton has a tail, or an ankle that is a hock."""
    foot = body.legs[0].joints(body.rest)[2] - ball_path(body.legs[0], body.rest)
    has_tail = any("tail" in names.terms(name) for name in body.skeleton.names)
    return has_tail or bool(vec.norm(foot)[0] > MIN_HOCK * body.leg_length())
