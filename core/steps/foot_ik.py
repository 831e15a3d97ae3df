"""Where each foot should be: on the floor and still while planted, rolling over heel and ball."""

from dataclasses import replace

import numpy as np

from ..analysis.contacts import FootContacts
from ..ik.motion import FootPose, Motion
from ..math import quat, vec
from ..math.time_filter import TimeFilter, run_means
from ..math.vec import FLAT, FORWARD, UP, Array
from ..rig.sole import Sole
from ..settings import FootSettings

EASE = 0.03  # seconds over which a correction's speed carries on past a plant
SWING = 0.3  # seconds in which a free foot forgets its correction
HOLD = 60.0  # and a planted one
CLEARANCE = 0.02  # leg lengths
MOST_TOE_BEND = np.radians(65)


def lock_feet(motion: Motion, settings: FootSettings, influence: Array) -> Motion:
    """Set each foot's goal, as if the floor were level."""
    goals = [
        posed.towards(_lock(motion, sole, foot_contacts, posed, settings), influence * weight)
        for sole, foot_contacts, posed, weight in zip(
            motion.soles, motion.foot_contacts, motion.feet(), motion.leg_ik, strict=True
        )
    ]
    return replace(motion, goals=goals)


def _lock(
    motion: Motion, sole: Sole, foot_contacts: FootContacts, posed: FootPose, settings: FootSettings
) -> FootPose:
    time_filter, size = motion.time_filter, motion.body.leg_length()
    down = foot_contacts.frames(time_filter)
    damping = _less_pitch(motion, sole, foot_contacts, posed.foot)
    foot, toe, ankle = quat.mul(damping, posed.foot), quat.mul(damping, posed.toe), posed.ankle

    heights = sole.heights(ankle, foot)
    raised = foot_contacts.raised | time_filter.previous(foot_contacts.raised)
    level = np.where(
        raised,
        np.maximum(time_filter.unbroken(run_means, raised, heights), motion.floor),
        motion.floor,
    )
    # A swinging foot clears the floor by some of what the source's did, however long it is.
    headroom = vec.soft_limit(np.maximum(foot_contacts.heights.min(axis=0), 0.0), CLEARANCE) * size
    if sole.leg.toe is not None:
        clearance = heights + _settle(time_filter, heights - level, down, headroom) - level
        under_ball = ankle[:, 2] + quat.rotate(foot, sole.ball)[:, 2] - sole.ball[2] - sole.depth
        toe = _toe_on_floor(sole, foot, toe, clearance + under_ball - heights)
        heights = sole.heights(ankle, foot, toe)
    rise = _settle(time_filter, heights - level, down, headroom)
    goal = held_still(motion, sole, foot_contacts, FootPose(ankle, foot, toe), settings)
    return goal.moved(rise[:, None] * UP)


def held_still(
    motion: Motion, sole: Sole, foot_contacts: FootContacts, goal: FootPose, settings: FootSettings
) -> FootPose:
    """Cancel the slip of each plant, and let that fade in the swing."""
    time_filter, most = motion.time_filter, settings.release * motion.body.leg_length()
    slip = slipping(time_filter, sole, foot_contacts, goal.ankle, goal.foot, motion.ground_velocity)
    steps = time_filter.extend(-slip, foot_contacts.planted, EASE)
    free = 1.0 - time_filter.eased(foot_contacts.planted, EASE)
    stiffness = 1.0 / (HOLD**-2 + free**2 * SWING**-2)
    pull = time_filter.least_squares(steps, stiffness, np.zeros_like(steps), np.ones(len(steps)))
    return goal.moved(vec.unit(pull) * vec.soft_limit(vec.norm(pull), most)[:, None])


def slipping(
    time_filter: TimeFilter,
    sole: Sole,
    foot_contacts: FootContacts,
    ankle: Array,
    foot: Array,
    ground_velocity: Array,
) -> Array:
    """How far the point that bears the weight moves over the ground in each frame."""
    pivot = np.where(foot_contacts.ball[:, None], sole.ball, sole.heel)
    if not foot_contacts.jointed or sole.leg.toe is None:
        pivot = np.where((foot_contacts.ball & foot_contacts.heel)[:, None], 0.0, pivot)
    roll = quat.rotate(time_filter.following(foot), pivot) - quat.rotate(foot, pivot)
    return (time_filter.diff(ankle) + roll - ground_velocity / time_filter.fps) * FLAT


def _less_pitch(motion: Motion, sole: Sole, foot_contacts: FootContacts, foot: Array) -> Array:
    """A foot much longer than the source's tips less near the floor, to spare the knee."""
    length = max(-float(sole.ball[1]) / motion.body.leg_length(), vec.TINY)
    excess = 1.0 - np.clip(1.4 * foot_contacts.length / length, 0.6, 1.0)
    ahead, hinge = quat.rotate(foot, FORWARD), quat.rotate(foot, vec.LEFT)
    pitch = np.arctan2(-ahead[:, 2], vec.cross(ahead, hinge)[:, 2])
    standing = vec.smoothstep(-vec.unit(sole.leg.segments(motion.clip)[1])[:, 2], 0.1, 0.5)
    near = vec.smoothstep(-foot_contacts.heights.min(axis=0), -0.4, -0.1)
    sane = vec.smoothstep(-np.abs(pitch), -2.8, -1.8) * _level(hinge)
    return quat.from_axis_angle(hinge, -pitch * excess * standing * near * sane)


def _level(hinge: Array) -> Array:
    """1 unless the foot is on its side, where pitch has no meaning."""
    return vec.smoothstep(-np.abs(hinge[:, 2]), -0.9, -0.6)


def _settle(time_filter: TimeFilter, gap: Array, down: Array, headroom: Array) -> Array:
    """The rise that closes the gap under a planted foot, and keeps a free one out of the floor."""
    pull = np.where(down, 1e4, 1.0)
    goal = np.where(down, -gap, 0.0)[:, None]
    rise = time_filter.least_squares(np.zeros_like(goal), np.full(len(gap), SWING**2), goal, pull)[
        :, 0
    ]
    free = 1.0 - time_filter.eased(down, EASE)
    rise += free * time_filter.envelope(np.maximum(free * headroom - gap - rise, 0.0) * free, EASE)
    return np.maximum(rise, -gap)


def _toe_on_floor(sole: Sole, foot: Array, toe: Array, clearance: Array) -> Array:
    """Bend the toes up as far as the floor makes them; `clearance` is under the ball."""
    if not len(sole.toes):
        return toe
    length = max(float(sole.ball[1] - sole.toes[:, 1].min()), vec.TINY)
    ahead, hinge = quat.rotate(toe, FORWARD), quat.rotate(toe, vec.LEFT)
    top = vec.cross(ahead, hinge)
    dip = np.arctan2(-ahead[:, 2], top[:, 2])
    room = np.arcsin(np.clip(clearance / length, 0.0, 1.0))
    bent = quat.twist_angle(quat.mul(quat.inverse(toe), foot), vec.LEFT)
    lift = np.clip(dip - room, 0.0, np.maximum(MOST_TOE_BEND - bent, 0.0))
    # On its side or its top, a foot is not pressed back by the floor.
    lift *= vec.smoothstep(-np.abs(dip), -2.5, -1.6) * _level(hinge)
    lift *= vec.smoothstep(-clearance / length, -1.5, -0.7)
    return quat.mul(quat.from_axis_angle(hinge, -lift), toe)
