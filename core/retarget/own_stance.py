"""Set goals that give a biped its source's steps, where either stands on bent legs.

Copying the angles of the knees would straighten digitigrade legs, or make a human crouch.
"""

from collections.abc import Mapping

import numpy as np

from ..anim.clip import Clip
from ..ik.goal import Goal
from ..ik.motion import Motion
from ..ik.rigid_limbs import pointed_straight
from ..math import quat
from ..math.vec import UP, Array
from ..rig import stance
from ..rig.body.model import Body, Limb
from ..rig.reference import rest_bearing
from .source import SourceMetrics


def with_own_stance(
    motion: Motion, source: Body, clip: Clip, metrics: SourceMetrics, weights: Mapping[str, float]
) -> Motion:
    """Move each foot from where it stands as far as the source's is from where that stands.

    `motion` has the angles of the source's `clip`, and `weights` are those of the chains that run.
    """
    body = motion.body
    scale = (body.leg_length() / metrics.leg)[:, None]
    # The stance turns with the heading, so that feet stay on the floor, until the body lies down.
    lying = stance.laid_out(stance.leg_steepness(source, clip))
    frame = quat.slerp(quat.yaw(source.heading(clip)), motion.from_reference(body.hips), lying)
    for leg in (leg for leg in body.legs if weights.get(leg.name)):
        model = source.limbs[leg.name]
        if not source.crouches:
            motion = motion.reposed(_bent_as_at_rest(motion, leg))
        standing = _standing_reach(source, model, metrics.reference[:, model.bones[-1]])
        step = stance.ball_path(model, clip) - clip.positions[:, model.upper]
        own = _standing_reach(body, leg, motion.reference[leg.bones[-1]])
        reach = quat.rotate(frame, own - standing * scale) + step * scale
        ball = motion.clip.positions[:, leg.upper] + reach
        ankle = leg.joints(motion.clip)[2] + ball - stance.ball_path(leg, motion.clip)
        goal = Goal(leg.bones[-1], np.full(len(clip), weights[leg.name]), ankle)
        motion = motion.with_goals(goal.attached_to(body.hips, motion.clip))
    return motion


def _bent_as_at_rest(motion: Motion, leg: Limb) -> dict[int, Array]:
    """Return rotations, (F, 4) by bone, that swing a leg whole, so that a splayed knee stays so."""
    pointed = pointed_straight(motion.clip, leg)[leg.upper]
    swing = quat.mul(pointed, quat.inverse(motion.reference[leg.upper]))
    whole = quat.mul(swing, rest_bearing(motion.body))
    foot = {} if leg.end is None else {leg.end: motion.clip.rotations[:, leg.end]}
    return {leg.upper: whole, leg.lower: whole} | foot


def _standing_reach(body: Body, leg: Limb, flat_foot: Array) -> Array:
    """Return the vector from the hip to the ball, (..., 3), as the body stands and faces -Y.

    `flat_foot`, (..., 4), is the foot's rotation from rest to the reference pose.
    """
    hip, _, ankle = (joint[0] for joint in leg.joints(body.rest))
    down = quat.rotate(rest_bearing(body), ankle - hip)
    if not body.crouches:
        down = -leg.length(body.rest) * UP
    reach: Array = down + quat.rotate(flat_foot, stance.ball_path(leg, body.rest)[0] - ankle)
    return reach
