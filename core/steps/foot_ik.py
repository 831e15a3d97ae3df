"""Where each foot should be: on the floor and still while planted, rolling over heel and ball."""

from dataclasses import replace

import numpy as np

from ..analysis.contacts import Plants
from ..ik.motion import FootGoal, Motion
from ..math import quat, vec
from ..math.time_filter import Timeline, run_means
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
        posed.towards(_lock(motion, sole, plants, posed, settings), influence * weight)
        for sole, plants, posed, weight in zip(
            motion.soles, motion.plants, motion.feet(), motion.leg_ik, strict=True
        )
    ]
    return replace(motion, goals=goals)


def _lock(
    motion: Motion, sole: Sole, plants: Plants, posed: FootGoal, settings: FootSettings
) -> FootGoal:
    timeline, size = motion.timeline, motion.body.leg_length()
    down = plants.frames(timeline)
    damping = _less_pitch(motion, sole, plants, posed.foot)
    foot, toe, ankle = quat.mul(damping, posed.foot), quat.mul(damping, posed.toe), posed.ankle

    heights = sole.heights(ankle, foot)
    raised = plants.raised | timeline.previous(plants.raised)
    level = np.where(
        raised,
        np.maximum(timeline.unbroken(run_means, raised, heights), motion.floor),
        motion.floor,
    )
    # A swinging foot clears the floor by some of what the source's did, however long it is.
    headroom = vec.soft_limit(np.maximum(plants.heights.min(axis=0), 0.0), CLEARANCE) * size
    if sole.leg.toe is not None:
        clearance = heights + _settle(timeline, heights - level, down, headroom) - level
        under_ball = ankle[:, 2] + quat.rotate(foot, sole.ball)[:, 2] - sole.ball[2] - sole.depth
        toe = _toe_on_floor(sole, foot, toe, clearance + under_ball - heights)
        heights = sole.heights(ankle, foot, toe)
    rise = _settle(timeline, heights - level, down, headroom)
    goal = held_still(motion, sole, plants, FootGoal(ankle, foot, toe), settings)
    return goal.moved(rise[:, None] * UP)


def held_still(
    motion: Motion, sole: Sole, plants: Plants, goal: FootGoal, settings: FootSettings
) -> FootGoal:
    """Cancel the slip of each plant, and let that fade in the swing."""
    timeline, most = motion.timeline, settings.release * motion.body.leg_length()
    slip = slipping(timeline, sole, plants, goal.ankle, goal.foot, motion.belt)
    steps = timeline.extend(-slip, plants.steps, EASE)
    free = 1.0 - timeline.eased(plants.steps, EASE)
    stiffness = 1.0 / (HOLD**-2 + free**2 * SWING**-2)
    pull = timeline.fit(steps, stiffness, np.zeros_like(steps), np.ones(len(steps)))
    return goal.moved(vec.unit(pull) * vec.soft_limit(vec.norm(pull), most)[:, None])


def slipping(
    timeline: Timeline, sole: Sole, plants: Plants, ankle: Array, foot: Array, belt: Array
) -> Array:
    """How far the point that bears the weight moves over the ground in each frame."""
    pivot = np.where(plants.ball[:, None], sole.ball, sole.heel)
    if not plants.jointed or sole.leg.toe is None:
        pivot = np.where((plants.ball & plants.heel)[:, None], 0.0, pivot)
    roll = quat.rotate(timeline.following(foot), pivot) - quat.rotate(foot, pivot)
    return (timeline.steps(ankle) + roll - belt / timeline.fps) * FLAT


def _less_pitch(motion: Motion, sole: Sole, plants: Plants, foot: Array) -> Array:
    """A foot much longer than the source's tips less near the floor, to spare the knee."""
    length = max(-float(sole.ball[1]) / motion.body.leg_length(), vec.TINY)
    excess = 1.0 - np.clip(1.4 * plants.length / length, 0.6, 1.0)
    ahead, hinge = quat.rotate(foot, FORWARD), quat.rotate(foot, vec.LEFT)
    pitch = np.arctan2(-ahead[:, 2], vec.cross(ahead, hinge)[:, 2])
    standing = vec.smoothstep(-vec.unit(sole.leg.segments(motion.clip)[1])[:, 2], 0.1, 0.5)
    near = vec.smoothstep(-plants.heights.min(axis=0), -0.4, -0.1)
    sane = vec.smoothstep(-np.abs(pitch), -2.8, -1.8) * _level(hinge)
    return quat.from_axis_angle(hinge, -pitch * excess * standing * near * sane)


def _level(hinge: Array) -> Array:
    """1 unless the foot is on its side, where pitch has no meaning."""
    return vec.smoothstep(-np.abs(hinge[:, 2]), -0.9, -0.6)


def _settle(timeline: Timeline, gap: Array, down: Array, headroom: Array) -> Array:
    """The rise that closes the gap under a planted foot, and keeps a free one out of the floor."""
    pull = np.where(down, 1e4, 1.0)
    goal = np.where(down, -gap, 0.0)[:, None]
    rise = timeline.fit(np.zeros_like(goal), np.full(len(gap), SWING**2), goal, pull)[:, 0]
    free = 1.0 - timeline.eased(down, EASE)
    rise += free * timeline.envelope(np.maximum(free * headroom - gap - rise, 0.0) * free, EASE)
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
