"""Reach: stretch out an arm, bend the spine and then move the pelvis, for a goal that is too far.

The lean is found for each goal at its full weight, and then scaled by that weight. So the whole
body eases in and out as the hand does, however far away the goal is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ..math import quat, vec
from ..math.vec import FLAT, FORWARD, LEFT, UP, Array
from ..rig.body.model import Limb
from ..rig.reference import limb_axes
from .goal import Goal, rotation_with
from .lean import BEND, SHIFT, TURN, StickFigure, bend_shares, find_lean
from .limbs import LimbPoses
from .motion import Motion
from .pelvis import moved_pelvis

STRAIGHTEST_ARM = 0.98  # of its length; beyond it the solver's soft IK lets a hand fall short
STRETCH_OVER = 0.3  # arm lengths too far, over which arm and hand come to point at the goal
CLAVICLE_TURN = np.radians(15)  # towards the goal; more is a shrug
ARM_AHEAD = np.radians(60)  # from the side: an arm on its way to any goal swings by this direction
HAND_CLEAR = (0.2, 2.5)  # palm lengths above the ground, under which fingers would go into it
FLATTEST_HAND = 0.9  # the share of the way to flat that a hand turns there
STRAIGHTEST_LEG = 0.992  # of its length, so that a knee does not lock as the body stretches
HEAD_KEEPS = 0.65  # the share of the chest's turn that the neck takes back, to keep looking ahead
MOST_NECK_BEND = np.radians(45)  # for that; more breaks the neck's line
AIM_FADE = 4  # the power of an easing goal's weight by which the body still follows where it is
FOOTING_PASSES = 4  # in which the pelvis is drawn back within reach of each foot in turn
NO_LIMIT = 100.0  # arm lengths: the reach of an arm that has no goal


@dataclass(frozen=True, eq=False)
class _Want:
    """A goal that the body reaches for. All but `weight` are as for the goal at full weight."""

    goal: Goal
    weight: Array  # (F,) what later goals leave of the goal's own
    aim: Array  # (F, 3) the point in the world that is reached for
    short: Array  # (F,) by how much the arm falls short, in world units
    reach: Array  # (F,) the distance from shoulder to wrist that the body must close to
    shoulder: Array  # (F, 3) in the world, once the arm is stretched out
    wrist: Array  # (F, 3) where that must then be


def reach_out(
    motion: Motion, ankles: Array, may_turn: Array, may_shift: Array, in_time: bool
) -> tuple[Motion, dict[int, Array]] | None:
    """Lean the body for its `reach` goals, or return None if the arms alone can meet them.

    The legs are left to be solved again, and can still reach `ankles`, (F, L, 3). `may_turn` and
    `may_shift`, (F,) from 0 to 1, say how free the pelvis is. `in_time` is as for `solve`.
    Also returns how far each arm is given to such goals, (F,) by its last bone.
    """
    arms = motion.body.arms
    ground = (ankles[..., 2] - [sole.depth for sole in motion.soles]).min(axis=1)
    wants = [_wants(motion, arm, ground, in_time) for arm in arms]
    if not any((want.short * want.weight).any() for own in wants for want in own):
        return None
    figure = _stick_figure(motion, ankles, may_turn, may_shift)
    for arm, own in zip(arms, wants, strict=True):
        for want in own:
            motion = _stretched(
                motion,
                arm,
                want.goal,
                want.aim,
                want.weight * _stretch(motion, arm, want.short),
                ground,
            )
    leaning = _leaned(motion, _blended_lean(motion, figure, wants), figure)

    taken, kept = {}, {}
    for arm, own in zip(arms, wants, strict=True):
        taken[arm.bones[-1]] = share = sum((want.weight for want in own), np.zeros(len(ankles)))
        for bone in arm.bones if own else ():
            carried, posed = (each.clip.rotations[:, bone] for each in (leaning, motion))
            kept[bone] = quat.slerp(carried, posed, share)
    return leaning.reposed(kept), taken


def _wrist_for(motion: Motion, goal: Goal) -> Array:
    """Return where the wrist must be, (F, 3), for the hand to meet the goal in full."""
    hand = rotation_with(motion.goals, goal.bone, motion.clip)
    wrist: Array = goal.target(motion.clip) - quat.rotate(hand, goal.offset)
    return wrist


def _wants(motion: Motion, arm: Limb, ground: Array, in_time: bool) -> list[_Want]:
    """List the arm's `reach` goals in order."""
    goals = [g for g in motion.goals if g.bone == arm.bones[-1] and g.position is not None]
    if not any(goal.reach for goal in goals):
        return []
    poses = LimbPoses.of(motion, [arm])
    reach = np.maximum(poses.ik.span, poses.ik.longest * STRAIGHTEST_ARM)[:, 0]
    wants, left = [], np.ones(len(reach))
    for goal in reversed(goals):
        if goal.reach:
            aim = _steady_aim(motion, arm, goal) if in_time else goal.target(motion.clip)
            full = replace(goal, weight=np.ones(len(reach)), position=aim, relative_to=None)
            alone = replace(motion, goals=(*motion.goals[: motion.goals.index(goal)], full))
            short = np.maximum(vec.norm(_wrist_for(alone, full) - poses.roots[:, 0]) - reach, 0.0)
            # Easing never asks more of the body than holding does.
            most = short[goal.weight == goal.weight.max()].max() if in_time else np.inf
            excused = np.maximum(short - most, 0.0)
            short -= excused
            alone = _stretched(alone, arm, full, aim, _stretch(motion, arm, short), ground)
            ends = alone.clip.positions[:, arm.upper].copy(), _wrist_for(alone, full)
            wants.append(_Want(goal, goal.weight * left, aim, short, reach + excused, *ends))
        left = left * (1 - goal.weight)
    return wants[::-1]


def _steady_aim(motion: Motion, arm: Limb, goal: Goal) -> Array:
    """Return the goal's position, (F, 3), but going along with the body while it eases in or out.

    A body that walks past a goal then stays bent as it was, and does not swing round after it.
    """
    target, frames = goal.target(motion.clip), np.arange(len(goal.weight))
    held = np.flatnonzero(goal.weight == goal.weight.max())
    nearest = held[np.searchsorted((held[:-1] + held[1:]) / 2, frames)]
    shoulder, heading = motion.clip.positions[:, arm.upper], motion.body.heading(motion.clip)
    along = shoulder + quat.rotate(
        quat.yaw(heading - heading[nearest]), (target - shoulder)[nearest]
    )
    aim: Array = target + (along - target) * (1 - goal.weight**AIM_FADE)[:, None]
    return aim


def _stretch(motion: Motion, arm: Limb, short: Array) -> Array:
    """Return how fully, (F,) from 0 to 1, an arm stretches out when it is this `short`."""
    return vec.smoothstep(short, 0.0, STRETCH_OVER * arm.length(motion.body.rest))


def _stretched(
    motion: Motion, arm: Limb, goal: Goal, aim: Array, share: Array, ground: Array
) -> Motion:
    """Point the arm and hand at a goal's `aim`, and turn the clavicle to it, by a `share`, (F,).

    Near the `ground`, whose height is (F,), the hand flattens so that its fingers stay above it.
    """
    body, clip, reference = motion.body, motion.clip, motion.reference
    shoulder, out = clip.positions[:, arm.upper], limb_axes(arm)[0]
    direction = vec.unit(aim - shoulder)
    ahead = quat.from_axis_angle(vec.cross(out, FORWARD), ARM_AHEAD)
    ahead = quat.mul(motion.from_reference(body.chest), ahead)
    by_way_of = quat.mul(ahead, reference[arm.upper])
    pointing = quat.mul(quat.between(quat.rotate(ahead, out), direction), by_way_of)
    # From hanging to overhead is half a turn, so the shortest arc could go round either way.
    posed = clip.rotations[:, arm.upper]
    posed = np.where(vec.dot(posed, by_way_of)[:, None] < 0, -posed, posed)
    rotations = {arm.upper: quat.normalize(posed + (pointing - posed) * share[:, None])}
    for above, bone in zip(arm.bones, arm.bones[1:], strict=False):
        joint = quat.mul(quat.inverse(clip.rotations[:, above]), clip.rotations[:, bone])
        straight = quat.mul(quat.inverse(reference[above]), reference[bone])
        rotations[bone] = quat.mul(rotations[above], quat.slerp(joint, straight, share))
    if arm.end is not None:
        height = (aim[:, 2] - ground) / max(motion.palm_length, vec.TINY)
        low = share * FLATTEST_HAND * (1 - vec.smoothstep(height, *HAND_CLEAR))
        level = quat.yaw(vec.azimuth(quat.rotate(ahead, out) + direction) - vec.azimuth(out))
        flat = quat.mul(level, reference[arm.end])
        rotations[arm.end] = quat.slerp(rotations[arm.end], flat, low)
    for bone in _moving(motion, f"clavicle.{arm.side}")[:1]:
        axis = vec.cross(vec.unit(shoulder - clip.positions[:, bone]), direction)
        turn = quat.from_rotvec(axis * (CLAVICLE_TURN * share)[:, None])
        rotations[bone] = quat.mul(turn, clip.rotations[:, bone])

    # Earlier goals on the hand give way too, or their rotation would bend the wrist back.
    goals = list(motion.goals)
    for index, other in enumerate(goals[: goals.index(goal)]):
        if other.bone == goal.bone and other.rotation is not None:
            goals[index] = replace(other, weight=other.weight * (1 - share))
    return replace(motion.reposed(rotations), goals=tuple(goals))


def _moving(motion: Motion, part: str) -> list[int]:
    """List the bones of a part, but for those that a level of detail holds still."""
    return [bone for bone in motion.body.parts.get(part, ()) if bone not in motion.resting]


def _stick_figure(motion: Motion, ankles: Array, may_turn: Array, may_shift: Array) -> StickFigure:
    """Describe every pose, with no goal on either arm."""
    body, clip = motion.body, motion.clip
    centre, facing = body.centre(clip)[:, None], motion.from_reference(body.hips)
    left, legs = quat.rotate(facing, LEFT) * FLAT, LimbPoses.of(motion, body.legs)
    shoulders = clip.positions[:, [arm.upper for arm in body.arms]] - centre
    return StickFigure(
        facing=facing,
        heading=quat.yaw(vec.azimuth(vec.cross(left, UP))),
        bent=quat.to_rotvec(quat.mul(quat.inverse(facing), motion.from_reference(body.chest))),
        spine=clip.positions[:, _moving(motion, "spine")] - centre,
        shoulders=shoulders,
        wrists=np.zeros_like(shoulders),
        arm_reach=np.full(shoulders.shape[:2], NO_LIMIT * body.arms[0].length(body.rest)),
        hips=legs.roots - centre,
        ankles=ankles - centre,
        leg_reach=np.maximum(vec.norm(ankles - legs.roots), STRAIGHTEST_LEG * legs.ik.longest),
        may_turn=may_turn,
        may_shift=may_shift,
    )


def _blended_lean(motion: Motion, figure: StickFigure, wants: Sequence[Sequence[_Want]]) -> Array:
    """Find a lean for each way to pick a goal or none for every arm, and mix them by weight."""
    count, centre = len(motion.clip), motion.body.centre(motion.clip)
    unpinned = [1 - sum((want.weight for want in own), np.zeros(count)) for own in wants]
    total = np.zeros((count, 9))
    for picked in product(*([None, *own] for own in wants)):
        shares = [free if w is None else w.weight for w, free in zip(picked, unpinned, strict=True)]
        weight = np.prod(shares, axis=0)
        short = sum((want.short for want in picked if want), np.zeros(count))
        if not len(rows := np.flatnonzero(weight * short > 0)):
            continue
        own = figure.take(rows)
        for index, want in enumerate(picked):
            if want:
                own.shoulders[:, index] = (want.shoulder - centre)[rows]
                own.wrists[:, index] = (want.wrist - centre)[rows]
                own.arm_reach[:, index] = want.reach[rows]
        total[rows] += weight[rows, None] * find_lean(own, motion.body.leg_length())
    return total


def _leaned(motion: Motion, lean: Array, figure: StickFigure) -> Motion:
    """Pose the pelvis, the spine and the neck for a `lean`, (F, 9)."""
    body, before = motion.body, motion.clip
    turn, shift = quat.from_rotvec(lean[TURN]), lean[SHIFT]
    hips = quat.rotate(turn[:, None], figure.hips)
    for leg in [*range(len(body.legs))] * FOOTING_PASSES:
        to_foot = figure.ankles[:, leg] - hips[:, leg] - shift
        over = np.maximum(vec.norm(to_foot) - figure.leg_reach[:, leg], 0.0) * figure.may_shift
        shift = shift + vec.unit(to_foot) * over[:, None]
    motion = motion.reposed(_bent(motion, _moving(motion, "spine"), lean[BEND]))
    pelvis = quat.mul(turn, before.rotations[:, body.hips])
    motion = moved_pelvis(motion, body.centre(before) + shift, pelvis)

    chest = motion.clip.rotations[:, body.chest]
    back = quat.to_rotvec(quat.mul(before.rotations[:, body.chest], quat.inverse(chest)))
    back = vec.unit(back) * vec.soft_limit(HEAD_KEEPS * vec.norm(back), MOST_NECK_BEND)[:, None]
    carriers = {bone for arm in body.arms for bone in body.skeleton.above(arm.upper)}
    neck = [b for part in ("neck", "head") for b in _moving(motion, part) if b not in carriers]
    return motion.reposed(_bent(motion, neck, back))


def _bent(motion: Motion, bones: Sequence[int], bend: Array) -> Mapping[int, Array]:
    """Return the rotations that spread a `bend`, (F, 3) as a rotation vector, over these bones."""
    return {
        bone: quat.mul(quat.from_rotvec(bend * share), motion.clip.rotations[:, bone])
        for bone, share in zip(bones, bend_shares(len(bones)), strict=True)
    }
