"""Read and write the goals of feet and toes as whole foot poses, which is how steps edit them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..anim.foot_pose import FootPose
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.extras import toes_of
from ..rig.sole import Sole
from .goal import Goal, Support
from .motion import Motion

CONTACT_EASE = 0.03  # seconds over which a foot takes and gives up weight, so that nothing pops
UNMOVED = 1e-7  # leg lengths, and about as many radians: only rounding
# Leg lengths that the pelvis may give way for a long or a high step. More would be a squat.
MOST_STEP_DROP = 0.3
DROP_GAIN = 2.0  # for each unit that a foot moves: a leg at full stride needs more than one
STEP_DROP_EASE = 0.15  # seconds, about a quarter of a step: the allowance lasts through a stance


def feet_of(motion: Motion) -> list[FootPose]:
    """Return where each foot is to be: at its goal, or with none as it is posed."""
    return [_foot_of(motion, sole) for sole in motion.soles]


def _foot_of(motion: Motion, sole: Sole) -> FootPose:
    clip, leg = motion.clip, sole.leg
    bone, ankle = leg.bones[-1], leg.joints(clip)[2]
    rotations = {each: clip.rotations[:, each] for each in (bone, leg.toe) if each is not None}
    for goal in (goal for goal in motion.goals if goal.bone in rotations):
        rotations[goal.bone] = goal.blend_rotation(rotations[goal.bone])
        if goal.bone == bone and goal.position is not None:
            ankle = ankle + goal.pull(ankle + quat.rotate(rotations[bone], goal.offset), clip)
    foot = quat.mul(rotations[bone], quat.inverse(sole.flat))
    toe = foot if leg.toe is None else quat.mul(rotations[leg.toe], quat.inverse(sole.toe_flat))
    return FootPose(ankle, foot, toe)


def with_foot(motion: Motion, leg_index: int, foot: FootPose, pelvis_drop: Array | float) -> Motion:
    """Set the goal by which a foot supports the body, and one on each toe, in place of any.

    `pelvis_drop`, in world units, is added to how far the pelvis may give way for that foot.
    """
    sole, time_filter = motion.soles[leg_index], motion.time_filter
    bone, toes, full = sole.leg.bones[-1], toes_of(motion.body, sole.leg), np.ones(len(foot.ankle))
    had = (g.support.pelvis_drop for g in motion.goals if g.bone == bone and g.support)
    load = time_filter.eased(motion.foot_contacts[leg_index].frames(time_filter), CONTACT_EASE)
    support = Support(load, sum(had, full * pelvis_drop))
    toe_rotation = quat.mul(foot.toe, sole.toe_flat)
    goals = (
        *(g for g in motion.goals if not (g.bone in toes or (g.bone == bone and g.support))),
        Goal(bone, full, foot.ankle, quat.mul(foot.foot, sole.flat), support=support),
        *(Goal(toe, full, rotation=toe_rotation) for toe in toes),
    )
    return replace(motion, goals=goals)


def with_feet(motion: Motion, feet: Sequence[FootPose]) -> Motion:
    """Move the goal of each leg to its pose in `feet`, and let the pelvis give way about as far.

    A foot that stays where it is keeps the goals that it has, so a step that moves no foot leaves
    the solver the same work. So does the foot of a leg that a level of detail holds still.
    """
    size = motion.body.leg_length()
    for index, (before, after) in enumerate(zip(feet_of(motion), feet, strict=True)):
        moved = vec.norm(after.ankle - before.ankle) / size
        turned = quat.angle(quat.mul(after.foot, quat.inverse(before.foot)))
        unmoved = max(moved.max(), turned.max()) < UNMOVED
        if not (unmoved or motion.soles[index].leg.upper in motion.resting):
            drop = motion.time_filter.envelope(DROP_GAIN * moved, STEP_DROP_EASE)
            motion = with_foot(motion, index, after, np.minimum(drop, MOST_STEP_DROP) * size)
    return motion
