"""Move the trunk for goals on the hips and goals that reach, and keep the limbs in order."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..math import quat, vec
from ..math.vec import UP, Array
from .goal import Goal, Match, rotation_with
from .limbs import LimbPoses, by_limb
from .motion import Motion
from .pelvis import moved_pelvis
from .reach import reach_out

KNEES_FOLLOW = 0.5  # the share of the pelvis's yaw that the knees take, as the feet take none
KNEE_UNLOCK = 0.15  # radians in which a locked knee comes forward; over more, its foot sinks
HANGING = (0.5, 0.85)  # the downward part of an arm, over which it hangs and is not held out
HANG = 0.7  # the share of the chest's tilt that such an arm undoes; with all, it meets the knee


def move_trunk(motion: Motion, in_time: bool) -> Motion | None:
    """Meet the goals on the hips, and lean for those that reach. Return None if nothing moves.

    The legs must be solved already, and their feet stay as they are. The goals that are left on the
    result ask nothing more of the trunk. `in_time` is as for `solve`.
    """
    body, clip, before = motion.body, motion.clip, motion
    ankles = by_limb([leg.joints(clip)[2] for leg in body.legs])
    may_turn, may_shift, centre = np.ones(len(clip)), np.ones(len(clip)), body.centre(clip)
    if seats := [goal for goal in motion.goals if goal.bone == body.hips]:
        for goal in seats:
            centre = centre + goal.pull(centre, clip)
            may_shift = may_shift * (1 - goal.weight)
            may_turn = may_turn * (1 - goal.weight * (goal.rotation is not None))
        motion = moved_pelvis(motion, centre, rotation_with(seats, body.hips, clip))
    reached = reach_out(motion, ankles, may_turn, may_shift, in_time)
    if not (seats or reached):
        return None
    motion, taken = reached or (motion, {})
    motion = motion.reposed(_standing(before, motion, ankles) | _hanging(before, motion, taken))
    left = (goal for goal in motion.goals if goal.bone != body.hips)
    goals = (replace(_gone_along(goal, before, motion, taken), reach=False) for goal in left)
    return replace(motion, goals=(*_above_floor(before, ankles), *goals))


def _change(before: Motion, after: Motion, bone: int) -> Array:
    """Return the world rotation, (F, 4), that a bone has been given."""
    return quat.mul(after.clip.rotations[:, bone], quat.inverse(before.clip.rotations[:, bone]))


def _standing(before: Motion, after: Motion, ankles: Array) -> dict[int, Array]:
    """Return the rotations, by bone, that put the feet back at `ankles`, as they were turned."""
    legs = before.body.legs
    yaw = quat.twist_angle(_change(before, after, before.body.hips), UP)
    follow = quat.yaw(KNEES_FOLLOW * yaw)[:, None]
    poses = LimbPoses.of(before, legs).rotated(follow, follow)
    reach = ankles - after.clip.positions[:, [leg.upper for leg in legs]]
    bend = poses.ik.bend_for(vec.norm(reach), 0.0, KNEE_UNLOCK)
    poses = poses.rotated(*poses.ik.aim(bend, reach))
    feet = {leg.end: before.clip.rotations[:, leg.end] for leg in legs if leg.end is not None}
    return poses.by_bone(legs) | feet


def _hanging(before: Motion, after: Motion, taken: Mapping[int, Array]) -> dict[int, Array]:
    """Return the rotations, by bone, with which a free arm that hung down still hangs."""
    found = {}
    tilt = quat.between(quat.rotate(_change(before, after, before.body.chest), UP), UP)
    for arm in (arm for arm in before.body.arms if arm.upper not in before.resting):
        shoulder, _, wrist = arm.joints(before.clip)
        share = HANG * vec.smoothstep(-vec.unit(wrist - shoulder)[:, 2], *HANGING)
        share *= 1 - taken.get(arm.bones[-1], 0.0)
        for goal in before.goals:
            if goal.bone == arm.bones[-1] and goal.relative_to is not None:
                share *= 1 - goal.weight
        undo = quat.slerp(quat.IDENTITY, tilt, share)
        found[arm.upper] = quat.mul(undo, after.clip.rotations[:, arm.upper])
    return found


def _gone_along(goal: Goal, before: Motion, after: Motion, taken: Mapping[int, Array]) -> Goal:
    """Turn the rotation of a goal that a bone carries, as far as that bone has turned."""
    if goal.rotation is None or goal.relative_to is None:
        return goal
    share = 1 - taken.get(goal.bone, 0.0)
    turn = quat.slerp(quat.IDENTITY, _change(before, after, goal.relative_to), share)
    return replace(goal, rotation=quat.mul(turn, goal.rotation))


def _above_floor(before: Motion, ankles: Array) -> list[Goal]:
    """Return goals that keep a lowered body from pushing its free hands into the ground."""
    clear, goals = ankles[..., 2].min(axis=1) + before.palm_length, []
    for arm in (arm for arm in before.body.arms if arm.upper not in before.resting):
        lowest = np.outer(np.minimum(before.palm(arm)[:, 2], clear), UP)
        weight, offset = np.ones(len(clear)), before.palm_offset(arm)
        goals.append(Goal(arm.bones[-1], weight, lowest, offset=offset, match=Match.ABOVE))
    return goals
