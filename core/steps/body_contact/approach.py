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
APPROACH_EASE = 0.25  # seconds of blur as the hand comes and goes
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
            weight *= np.maximum(1 - time_filter.eased(others, APPROACH_EASE / 4), far)
            motion = _taken_to(motion, shape, arm, part, places, weight * influence)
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


def _taken_to(
    motion: Motion, shape: BodyShape, arm: Limb, part: str, places: Array, weight: Array
) -> Motion:
    """Put the palm on (F, 3) places of a part, by an (F,) weight."""
    mounts, clip = shape.mounts_of(part), motion.clip
    mount = mounts[len(mounts) // 2]
    carrier = clip.skeleton.index(shape.body.skeleton.names[shape.mounts.bones[mount]])
    solids, axes = np.full(len(places), shape.mounts.solids[mount]), shape.mounts.axes[mount]
    points = shape.solids.points(solids, places)
    normals = shape.solids.contacts(solids, points)[1] @ axes.T
    position = points @ axes.T + shape.mounts.offsets[mount]
    bone, time_filter = arm.bones[-1], motion.time_filter
    position, normals = (time_filter.smooth(x, APPROACH_EASE / 4) for x in (position, normals))
    goal = Goal(bone, weight, position, offset=motion.palm_offset(arm), relative_to=carrier)
    reached = _with_elbow_out(solve(motion.with_goals(goal), 0.0), arm, weight)
    if arm.end is None:
        return reached
    # The wrist goes along with the forearm, and then turns the palm to the skin.
    swing = quat.mul(
        reached.clip.rotations[:, arm.lower], quat.inverse(clip.rotations[:, arm.lower])
    )
    back = quat.rotate(quat.mul(swing, motion.from_reference(bone)), UP)
    facing = quat.between(back, quat.rotate(clip.rotations[:, carrier], normals))
    turn = quat.mul(quat.slerp(quat.IDENTITY, facing, weight), swing)
    turned = reached.reposed({bone: quat.mul(turn, clip.rotations[:, bone])})
    # Turning the hand has moved its palm, so the wrist makes up for that.
    kept = Goal(bone, weight, reached.palm(arm), offset=goal.offset)
    return solve(turned.with_goals(kept), 0.0)


def _with_elbow_out(motion: Motion, arm: Limb, weight: Array) -> Motion:
    """Swivel an arm about the line to its wrist, so that the elbow clears the chest."""
    upper, lower = arm.segments(motion.clip)
    axis = vec.unit(upper + lower)
    out = quat.rotate(motion.from_reference(motion.body.chest), limb_axes(arm)[0] + ELBOW_BIAS)
    elbow, out = vec.reject(upper, axis), vec.reject(out, axis)
    angle = np.arctan2(vec.dot(axis, vec.cross(elbow, out)), vec.dot(elbow, out))
    swivel = quat.from_axis_angle(axis, weight * angle)
    rotations = {arm.upper: quat.mul(swivel, motion.clip.rotations[:, arm.upper])}
    return motion.reposed(rotations | {b: motion.clip.rotations[:, b] for b in arm.bones[2:]})
