"""Measure from a clip how the trunk, hinges and feet are rotated when they are neutral.

This serves the reference pose where the rest pose cannot. Results are world rotations from rest to
the reference pose, (4,) as wxyz, by bone. Clips are Z-up.
"""

from itertools import product

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.vec import FORWARD, LEFT, UP, Array
from . import stance
from .body.model import SIDES, Body, Limb

# The 24 rotations that take axes to axes.
_AXIS_ALIGNED = np.array(
    [quat.from_axes(LEFT, UP, a, b) for a, b in product(vec.AXES.values(), repeat=2) if a @ b == 0]
)
_MIRRORED = np.array([1.0, 1.0, -1.0, -1.0])  # times a rotation, swaps its left and right

# A frame's weight in an average is exp(sharpness * cosine), so that telling frames outweigh others.
STRAIGHT_UPRIGHT_SHARPNESS = 2.0  # for the spine: a leaning body's is bent
OPEN_HIPS_SHARPNESS = 6.0  # for the spine: a sitting or crouching body's is bent
HEAD_UPRIGHT_SHARPNESS = 6.0  # for the head: a leaning body lifts it
LOWERED_ARM_SHARPNESS = 3.0  # for a clavicle: a raised arm lifts it
LEVEL_GAZE_WEIGHT = 3.0  # of the vertical against the torso, since people hold the head level
LEVEL_GAZE_RANGE = (0.3, 0.7)  # cosine of the lean; a lying body's head follows the torso instead

# How far a measurement may be from an axis-aligned neutral and still bear it out, in radians.
ALIGNED_HIPS_AND_CHEST = np.radians(5)  # for the left direction, which is measured well here
ALIGNED_SPINE = np.radians(14)  # for the left direction of the bones between
MAX_POSTURE = np.radians(30)  # for the whole rotation; more than this is not a stoop or a nod

MIN_HINGE_BEND = np.radians(15)  # a straighter limb's hinge is noise
FULL_HINGE_BEND = 1.0  # radians; weights stop growing here, so that one deep squat does not decide

# A foot's cost of being taken as flat. Each of these two adds 1.
FLAT_FOOT_SPEED = 0.3  # leg lengths a second, so that a swing does not count
FLAT_FOOT_HEIGHT = 0.015  # leg lengths of ankle height, so that tiptoe does not count
MIN_SHIN_COSINE = 0.6  # from vertical; a foot on its side or heel, as in lying down, says nothing
FLATTEST_ONE_IN = 20  # one frame in this many gets full weight, so that no glitch decides
NEVER_FLAT_COST = 1.5  # above the other foot's, as from an ankle 2% of a leg higher
FLAT_AT_REST = np.radians(2)  # a smaller difference from a trusted rest pose is capture noise
# A foot that hangs still is not flat, however low it is. Its toe joint is then both of these:
POINTED_FOOT = np.radians(38)  # this near to straight under the ankle
POINTED_FROM_REST = np.radians(20)  # and this much nearer than in a trusted rest pose


def prefer(candidate: Array, measured: Array, tolerance: float) -> Array:
    """Return the `candidate` rotation if it is within `tolerance` radians of `measured`.

    Otherwise return `measured`. The candidate is what the rig's author seems to have meant.
    """
    return candidate if quat.difference(candidate, measured) < tolerance else measured


def mean_neutral(poses: Clip, bone: int, expected: Array, weights: Array) -> Array:
    """Find the neutral with which a bone's rotation best agrees with `expected`.

    `expected` is the world rotation from the reference pose that the bone should have, (frames, 4),
    and `weights` is (frames,).
    """
    return quat.mean(quat.mul(quat.inverse(expected), poses.rotations[:, bone]), weights)


def trunk_from_motion(body: Body, poses: Clip) -> dict[int, Array]:
    """Find the neutral of the hips, spine, neck, head and clavicles.

    On average the spine is straight while the hips are open, and the head is level.
    """
    torso = vec.unit(body.torso(poses))
    thighs = np.mean([vec.unit(leg.segments(poses)[0]) for leg in body.legs], axis=0)
    straight = np.exp(
        STRAIGHT_UPRIGHT_SHARPNESS * torso[:, 2] - OPEN_HIPS_SHARPNESS * vec.dot(torso, thighs)
    )
    upright = np.exp(HEAD_UPRIGHT_SHARPNESS * torso[:, 2])
    shoulders = body.across(poses, "arm")
    hips, chest = (
        quat.from_axes(UP, LEFT, torso, left) for left in (body.across(poses), shoulders)
    )
    level = torso + LEVEL_GAZE_WEIGHT * vec.smoothstep(torso[:, 2:], *LEVEL_GAZE_RANGE) * UP
    gaze = quat.from_axes(UP, LEFT, level, shoulders)

    back = [body.hips, *body.parts.get("spine", ())]
    top = [*body.parts.get("neck", ()), *body.parts.get("head", ())]
    found = {}
    for number, bone in enumerate(back):
        expected = quat.slerp(hips, chest, number / max(len(back) - 1, 1))
        found[bone] = mean_neutral(poses, bone, expected, straight)
    for number, bone in enumerate(top, 1):
        found[bone] = mean_neutral(poses, bone, quat.slerp(chest, gaze, number / len(top)), upright)
    found = _snap_to_axes(body, found, len(back))
    if body.pelvis != body.hips:
        found[body.pelvis] = mean_neutral(poses, body.pelvis, hips, straight)

    chest = quat.mul(poses.rotations[:, body.chest], quat.inverse(found[body.chest]))
    for side in SIDES:
        arm = body.limbs[f"arm.{side}"].segments(poses)[0]
        lowered = np.exp(-LOWERED_ARM_SHARPNESS * vec.dot(vec.unit(arm), torso))
        for bone in body.parts.get(f"clavicle.{side}", ()):
            found[bone] = mean_neutral(poses, bone, chest, lowered)
    return found


def _snap_to_axes(body: Body, measured: dict[int, Array], back_count: int) -> dict[int, Array]:
    """Take the clip's own posture, such as a bowed head, out of the trunk's measured neutrals.

    In many rigs the true neutral has the bones' axes, or the world's at rest, aligned with the
    body. The first `back_count` bones, from hips to chest, show whether this rig is one of them.
    """
    bones, rotations = list(measured), np.array(list(measured.values()))
    for axes in (quat.identity(len(bones)), body.skeleton.orientations[bones]):
        options = quat.mul(_AXIS_ALIGNED[:, None], quat.inverse(axes))
        aligned = options[quat.difference(options, rotations).argmin(axis=0), np.arange(len(bones))]
        askew = vec.angle(quat.unrotate(aligned, LEFT), quat.unrotate(rotations, LEFT))
        ends = askew[[0, back_count - 1]]
        if ends.max() < ALIGNED_HIPS_AND_CHEST and askew[:back_count].max() < ALIGNED_SPINE:
            return {
                bone: prefer(aligned[i], rotations[i], MAX_POSTURE) for i, bone in enumerate(bones)
            }
    return measured


def hinge_from_motion(limb: Limb, bone: int, poses: Clip | None) -> Array | None:
    """Find the axis that a limb bends about, as `bone` carries it at rest: (3,), of any length.

    Returns None if there is no motion or the limb stays straight.
    """
    if poses is None:
        return None
    upper, lower = limb.segments(poses)
    bend = vec.angle(upper, lower)
    if bend.max() < MIN_HINGE_BEND:
        return None
    hinges = quat.unrotate(poses.rotations[:, bone], vec.unit(vec.cross(upper, lower)))
    hinge: Array = np.minimum(bend, FULL_HINGE_BEND) ** 3 @ hinges
    return hinge


def feet_from_motion(
    body: Body, clip: Clip, pace: stance.Pace, at_rest: dict[int, Array], trust_rest: bool
) -> dict[int, Array]:
    """Find the neutral of each foot and toe: a foot is flat when it is still and its ankle is low.

    `at_rest` holds the neutrals that the rest pose suggests.
    """
    size, (time_filter, ground_velocity) = body.leg_length(), pace
    legs = {leg.end: leg for leg in body.legs if leg.end is not None}
    found: dict[int, Array] = {}
    least: dict[int, float] = {}
    for foot, leg in legs.items():
        ankle, ball = clip.positions[:, foot], stance.ball_path(leg, clip)
        moving = [stance.velocity(time_filter, p) - ground_velocity for p in (ankle, ball)]
        speed = np.maximum(*map(vec.norm, moving))
        cost = speed / size / FLAT_FOOT_SPEED + ankle[:, 2] / size / FLAT_FOOT_HEIGHT
        shin_upright = -vec.unit(leg.segments(clip)[1])[:, 2] > MIN_SHIN_COSINE
        usable = (
            shin_upright & ~_pointed(body, leg, clip, at_rest[foot]) if trust_rest else shin_upright
        )
        if usable.any():
            cost = np.where(usable, cost, np.inf)
            least[foot] = np.sort(cost)[
                min(shin_upright.sum() // FLATTEST_ONE_IN, usable.sum() - 1)
            ]
            weights = np.exp(-np.maximum(cost - least[foot], 0.0))
            found |= _flat_foot(body, leg, clip, weights, at_rest[foot], trust_rest)

    if trust_rest and least:  # so the rest is symmetric, and one foot can speak for the other
        best = min(least, key=lambda foot: (foot in body.skeleton.stand_ins, least[foot]))
        for foot, leg in legs.items():
            if least.get(foot, np.inf) > least[best] + NEVER_FLAT_COST:
                change = quat.mul(found[best], quat.inverse(at_rest[best])) * _MIRRORED
                bones = (bone for bone in (foot, leg.toe) if bone is not None)
                found |= dict.fromkeys(bones, quat.mul(change, at_rest[foot]))
    return found


def _pointed(body: Body, leg: Limb, clip: Clip, at_rest: Array) -> Array:
    """Return the mask of frames on which a foot points down too steeply to be flat."""
    if leg.toe is None or leg.end is None:
        return np.zeros(len(clip), bool)
    ahead = quat.rotate(at_rest, body.skeleton.heads[leg.toe] - body.skeleton.heads[leg.end])
    least = min(POINTED_FOOT, float(vec.angle(ahead, -UP)) - POINTED_FROM_REST)
    down = vec.unit(clip.positions[:, leg.end] - clip.positions[:, leg.toe])[:, 2]
    pointed: Array = down > np.cos(max(least, 0.0))
    return pointed


def _flat_foot(
    body: Body, leg: Limb, clip: Clip, weights: Array, at_rest: Array, trust_rest: bool
) -> dict[int, Array]:
    """Average one foot and its toe over a clip. `weights`, (frames,), say how flat it is."""
    assert leg.end is not None
    rotations = clip.rotations[:, leg.end]
    up = weights @ quat.unrotate(rotations, UP)
    if leg.toe is not None:
        ahead = body.skeleton.heads[leg.toe] - body.skeleton.heads[leg.end]
    elif trust_rest:
        ahead = quat.unrotate(at_rest, FORWARD)
    else:
        ahead = weights @ quat.unrotate(rotations, vec.cross(body.across(clip), UP))
    tolerance = FLAT_AT_REST if trust_rest else 0.0
    flat = prefer(at_rest, quat.from_axes(up, ahead, UP, FORWARD), tolerance)
    found = {leg.end: flat}
    if leg.toe is not None:
        toe = mean_neutral(clip, leg.toe, quat.mul(rotations, quat.inverse(flat)), weights)
        found[leg.toe] = prefer(flat, toe, tolerance)
    return found
