"""The one solver, which meets all the goals that the source and the steps have set.

It places the pelvis to suit the goals that support the body, and solves the legs. It then moves the
trunk over those feet, for goals on the hips and goals that reach, and last solves the arms. Limbs
are solved by analytic two-bone IK. Without supporting goals every pose can be solved on its own, so
Follow can put a crowd on the leading axis.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.model import Limb
from .goal import Goal
from .knees import calm_knees
from .limbs import LimbPoses, by_limb
from .motion import Motion
from .pelvis import pelvis_offset, shifted_pelvis
from .trunk import move_trunk

ARM_SOFT_REACH = 0.02  # the last part of an arm's length, eased so that the elbow does not snap
MAX_TURN_EASE = 0.2  # the last part of a goal's `max_turn`, eased so that arms do not stop dead


def solve(motion: Motion, soft_reach: float, in_time: bool = True) -> Motion:
    """Pose the motion to meet its goals, and return it with none left.

    A position may be set for the hips or the last bone of any limb, and a rotation for any bone
    that two-bone IK does not aim. A hand or foot with no rotation goal keeps its world rotation.
    `soft_reach` is the last part of a leg's length, in which the knee eases towards straight.
    `in_time` says that the poses are the frames of one clip, and not those of a crowd.
    """
    goals = [goal for goal in motion.goals if goal.weight.any()]
    seats = [g for g in goals if g.bone == motion.body.hips and g.position is not None]
    goals = [goal for goal in goals if goal not in seats]
    placed = [goal for goal in goals if goal.position is not None]
    ends = {limb.bones[-1]: limb for limb in motion.body.limbs.values()}
    if strays := {goal.bone for goal in placed} - ends.keys():
        raise NotImplementedError(f"no part of the solver places the bones {sorted(strays)}")

    def limbs_of(goals: Sequence[Goal]) -> list[Limb]:
        return [limb for bone, limb in ends.items() if any(goal.bone == bone for goal in goals)]

    posed = motion.clip.rotations
    held = {limb.end: posed[:, limb.end] for limb in limbs_of(placed) if limb.end is not None}
    for goal in (goal for goal in goals if goal.rotation is not None):
        held[goal.bone] = goal.blend_rotation(held.get(goal.bone, posed[:, goal.bone]))

    on_legs, on_arms = ([g for g in placed if ends[g.bone].kind == k] for k in ("leg", "arm"))
    solved: dict[int, Array] = {}
    # The pelvis keeps the knees as bent as it finds them, so it sees earlier goals already met.
    for supporting, run in groupby(on_legs, lambda goal: goal.support is not None):
        motion, together = motion.reposed(held | solved if solved else {}), list(run)
        if supporting:
            motion = _with_pelvis_placed(motion, limbs_of(together), together, held, soft_reach)
        solved = _solve_limbs(motion, limbs_of(together), together, held, soft_reach)
    if seats or any(goal.reach for goal in on_arms):
        below = _hips_and_legs(motion)
        standing = motion.reposed({bone: held[bone] for bone in held if bone in below} | solved)
        left = (*seats, *(goal for goal in goals if goal.bone not in below))
        if (moved := move_trunk(replace(standing, goals=left), in_time)) is not None:
            return solve(moved, soft_reach, in_time)
    if any(goal.relative_to in solved for goal in on_arms):  # a hand on a knee goes along with it
        motion = motion.reposed(solved)
    if on_arms:
        solved |= _solve_limbs(motion, limbs_of(on_arms), on_arms, held, ARM_SOFT_REACH)
    return replace(motion.reposed(held | solved), goals=())


def _hips_and_legs(motion: Motion) -> set[int]:
    """Return the hips and every bone from the thighs down."""
    body, thighs = motion.body, [leg.upper for leg in motion.body.legs]
    return {body.hips, *thighs, *(bone for each in thighs for bone in body.skeleton.below(each))}


def _with_pelvis_placed(
    motion: Motion,
    limbs: Sequence[Limb],
    goals: Sequence[Goal],
    rotations: Mapping[int, Array],
    soft_reach: float,
) -> Motion:
    """Translate the pelvis, and so all the body, to suit the goals that support it."""
    supports = {goal.bone: goal.support for goal in goals if goal.support}
    poses, own = LimbPoses.of(motion, limbs), [supports[limb.bones[-1]] for limb in limbs]
    offset = pelvis_offset(
        motion.time_filter,
        poses,
        _wanted_reach(motion, limbs, poses, goals, rotations),
        by_limb([each.load for each in own]),
        np.max([each.pelvis_drop for each in own], axis=0),
        soft_reach,
        motion.body.leg_length(),
    )
    return shifted_pelvis(motion, offset)


def _solve_limbs(
    motion: Motion,
    limbs: Sequence[Limb],
    goals: Sequence[Goal],
    rotations: Mapping[int, Array],
    softness: float,
) -> dict[int, Array]:
    """Return the rotations, (F, 4) by bone, of both segments of limbs that are solved together."""
    poses, ends = LimbPoses.of(motion, limbs), [limb.bones[-1] for limb in limbs]
    # Goals that follow each other with the same limit are met in one solve.
    for max_turn, run in groupby(goals, lambda goal: goal.max_turn):
        together = list(run)
        reach = _wanted_reach(motion, limbs, poses, together, rotations)
        if loads := {goal.bone: goal.support.load for goal in together if goal.support}:
            load = by_limb([loads[bone] for bone in ends])
            bend, reach = calm_knees(motion.time_filter, poses.ik, reach, load, softness)
        else:
            bend = poses.ik.bend_for(vec.norm(reach), softness)
        turns = poses.ik.aim(bend, reach)
        if max_turn is not None:
            alike = sum(limb.kind == limbs[0].kind for limb in motion.body.limbs.values())
            turns = _within(max_turn, poses, turns, alike)
        poses = poses.rotated(*turns)
    return poses.by_bone(limbs)


def _wanted_reach(
    motion: Motion,
    limbs: Sequence[Limb],
    poses: LimbPoses,
    goals: Sequence[Goal],
    rotations: Mapping[int, Array],
) -> Array:
    """Return where the goals would have each limb end, from its root: (F, L, 3).

    `rotations` are those that the hands and feet will have.
    """
    reach = poses.reach
    for index, limb in enumerate(limbs):
        for goal in (goal for goal in goals if goal.bone == limb.bones[-1]):
            point = poses.roots[:, index] + reach[:, index]
            if goal.offset.any():
                rotation = rotations.get(goal.bone, motion.clip.rotations[:, goal.bone])
                point += quat.rotate(rotation, goal.offset)
            reach[:, index] += goal.pull(point, motion.clip)
    return reach


def _within(
    max_turn: float, poses: LimbPoses, turns: tuple[Array, Array], limb_count: int
) -> tuple[Array, Array]:
    """Scale all `turns` alike, so that the segments of `limb_count` limbs keep to a mean angle."""
    upper, lower = (
        vec.angle(segment, quat.rotate(turn, segment))
        for segment, turn in zip((poses.upper, poses.lower), turns, strict=True)
    )
    mean = np.maximum((upper + lower).sum(axis=1, keepdims=True) / (2 * limb_count), vec.TINY)
    share = vec.eased_below(mean, np.array(max_turn), np.array(MAX_TURN_EASE * max_turn)) / mean
    return quat.slerp(quat.IDENTITY, turns[0], share), quat.slerp(quat.IDENTITY, turns[1], share)
