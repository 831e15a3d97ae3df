"""Bring a hand to a touch that the user has added where the source's hand is far away.

Springs only nudge a hand, so the solver first takes it near, with its palm to the skin.
"""

from dataclasses import replace

import numpy as np

from ...ik.goal import Goal
from ...ik.motion import Motion
from ...ik.solver import solve
from ...math import quat, vec
from ...math.time_filter import run_means
from ...math.vec import FLAT, FORWARD, UP, Array
from ...rig.body.model import SIDES, Limb
from ...rig.reference import limb_axes
from ...skin.cues import NOTHING, SkinCues, touched_part
from ...skin.shape import BodyShape

FAR_OFF = 0.05  # body sizes between the source's hand and the part, as a mean over the touch
APPROACH_EASE = 0.4  # seconds of blur as the hand comes and goes
SETTLE = 0.06  # seconds of blur where one place or touch gives way to the next
MAX_WRIST_BEND = np.radians(60)  # to lay the palm on the skin
ELBOW_BIAS = 0.5 * (FORWARD - UP)  # added to straight out, for the way that the elbow points
FURTHEST_ALONG = 0.8  # of a part's half length, so that the hand is on its side and not its end


def approached(
    motion: Motion, shape: BodyShape, cues: SkinCues, influence: Array
) -> tuple[Motion, SkinCues]:
    """Take the hands of a solved motion to their far touches, each to one place of its part."""
    time_filter = motion.time_filter
    for arm in (arm for arm in motion.body.arms if arm.upper not in motion.resting):
        hand = SIDES.index(arm.side)
        touching = cues.touching[:, hand]
        for column in np.unique(touching[touching != NOTHING]).tolist():
            gaps = time_filter.unbroken(run_means, touching == column, cues.gaps[:, hand, column])
            far, part = (touching == column) & (gaps > FAR_OFF), touched_part(column, arm.side)
            if not (far.any() and len(shape.mounts_of(part))):
                continue
            means = (
                time_filter.unbroken(run_means, far, x) for x in cues.places[:, hand, column].T
            )
            places = _carried_past(np.column_stack(list(means)), far)
            places = vec.unit(places * FLAT) + np.outer(places[:, 2], UP).clip(
                -FURTHEST_ALONG, FURTHEST_ALONG
            )
            weight = vec.smoothstep(time_filter.eased(far, APPROACH_EASE), 0.0, 1.0)
            others = (touching != NOTHING) & (touching != column)
            weight *= np.maximum(1 - time_filter.eased(others, SETTLE), far)
            there = _taken_to(motion, shape, arm, part, places)
            motion = _part_way(motion, there, arm, weight * influence)
            cues = _with_places(cues, (weight > 0, hand, column), places)
    return motion, cues


def _carried_past(values: Array, known: Array) -> Array:
    """Give each frame the (F, 3) value of the nearest frame that is `known`."""
    frames = np.flatnonzero(known)
    found: Array = values[
        frames[np.searchsorted((frames[1:] + frames[:-1]) / 2, np.arange(len(known)))]
    ]
    return found


def _with_places(cues: SkinCues, cells: tuple[Array, int, int], places: Array) -> SkinCues:
    """Have the middle of the hand touch these places, on some frames of one hand and part."""
    new, anchors = cues.places.copy(), cues.anchors.copy()
    new[cells], anchors[cells] = places[cells[0]], 0.0
    return replace(cues, places=new, anchors=anchors)


def _part_way(motion: Motion, there: Motion, arm: Limb, weight: Array) -> Motion:
    """Turn each joint of an arm towards its pose in `there`, by an (F,) weight.

    The hand then swings in an arc. On a straight line, it could pass through its own shoulder.
    """
    rotations, clips = {}, (motion.clip, there.clip)
    blended = motion.clip.parent_rotation(arm.upper)
    above = [blended, blended]
    for bone in arm.bones:
        own = [clip.rotations[:, bone] for clip in clips]
        start, end = (quat.mul(quat.inverse(a), b) for a, b in zip(above, own, strict=True))
        rotations[bone] = blended = quat.mul(blended, quat.slerp(start, end, weight))
        above = own
    return motion.reposed(rotations)


def _taken_to(motion: Motion, shape: BodyShape, arm: Limb, part: str, places: Array) -> Motion:
    """Put the palm on (F, 3) places of a part."""
    mounts, clip = shape.mounts_of(part), motion.clip
    mount = mounts[len(mounts) // 2]
    carrier = clip.skeleton.index(shape.body.skeleton.names[shape.mounts.bones[mount]])
    solids, axes = np.full(len(places), shape.mounts.solids[mount]), shape.mounts.axes[mount]
    points = shape.solids.points(solids, places)
    normals = shape.solids.contacts(solids, points)[1] @ axes.T
    position = points @ axes.T + shape.mounts.offsets[mount]
    bone, time_filter, whole = arm.bones[-1], motion.time_filter, np.ones(len(clip))
    position, normals = (time_filter.smooth(x, SETTLE) for x in (position, normals))
    goal = Goal(bone, whole, position, offset=motion.palm_offset(arm), relative_to=carrier)
    reached = _with_elbow_out(solve(motion.with_goals(goal), 0.0), arm)
    if arm.end is None:
        return reached
    # The wrist goes along with the forearm, and then turns the palm to the skin.
    swing = quat.mul(
        reached.clip.rotations[:, arm.lower], quat.inverse(clip.rotations[:, arm.lower])
    )
    back = quat.rotate(quat.mul(swing, motion.from_reference(bone)), UP)
    outward = quat.rotate(clip.rotations[:, carrier], normals)
    turn = quat.mul(_wrist_turn(vec.unit(arm.segments(reached.clip)[1]), back, outward), swing)
    turned = reached.reposed({bone: quat.mul(turn, clip.rotations[:, bone])})
    # Turning the hand has moved its palm, so the wrist makes up for that.
    kept = Goal(bone, whole, reached.palm(arm), offset=goal.offset)
    return solve(turned.with_goals(kept), 0.0)


def _wrist_turn(forearm: Array, back: Array, outward: Array) -> Array:
    """Roll and then bend a hand, so that its `back` faces `outward`. All are (F, 3) directions."""
    roll = quat.from_axis_angle(forearm, _angle_about(forearm, back, outward))
    bend = quat.between(quat.rotate(roll, back), outward)
    share = MAX_WRIST_BEND / np.maximum(quat.angle(bend), MAX_WRIST_BEND)
    return quat.mul(quat.slerp(quat.IDENTITY, bend, share), roll)


def _angle_about(axis: Array, start: Array, end: Array) -> Array:
    """Return the signed angles, (F,), from one direction to another as seen along a unit axis."""
    start, end = vec.reject(start, axis), vec.reject(end, axis)
    return np.arctan2(vec.dot(axis, vec.cross(start, end)), vec.dot(start, end))


def _with_elbow_out(motion: Motion, arm: Limb) -> Motion:
    """Swivel an arm about the line to its wrist, so that the elbow clears the chest."""
    upper, lower = arm.segments(motion.clip)
    axis = vec.unit(upper + lower)
    out = quat.rotate(motion.from_reference(motion.body.chest), limb_axes(arm)[0] + ELBOW_BIAS)
    swivel = quat.from_axis_angle(axis, _angle_about(axis, upper, out))
    rotations = {arm.upper: quat.mul(swivel, motion.clip.rotations[:, arm.upper])}
    return motion.reposed(rotations | {b: motion.clip.rotations[:, b] for b in arm.bones[2:]})
