"""Swing each of two legs around the other, where a warp would take it through."""

from dataclasses import replace

import numpy as np

from ...ik.motion import Motion
from ...math import vec
from ...math.time_filter import run_means
from ...math.vec import UP, Array

APART = 0.17  # leg lengths between the legs' centre lines, if the clip had that much
EASE = 0.09  # seconds
# How much of the foot's move reaches the thigh, knee, shin, ankle and ball.
_SHARES = np.array([0.3, 0.5, 0.75, 1.0, 1.0])


def leg_points(motion: Motion) -> Array:
    """(legs, F, 5, 3): points down each leg, about where its goal will take them."""
    found = []
    for sole, goal in zip(motion.soles, motion.feet(), strict=True):
        hip, knee, ankle = sole.leg.joints(motion.clip)
        posed = np.stack([0.4 * hip + 0.6 * knee, knee, (knee + ankle) / 2, ankle], axis=1)
        moved = posed + _SHARES[:4, None] * (goal.ankle - ankle)[:, None]
        found.append(np.concatenate([moved, goal.point(sole.ball)[:, None]], axis=1))
    return np.array(found)


def keep_apart(motion: Motion, before: Array, velocity: Array) -> Motion:
    """`before` holds the unwarped leg_points, and `velocity` is the body's over the ground."""
    time_filter, size = motion.time_filter, motion.body.leg_length()
    if len(motion.soles) != 2:
        return motion
    had = vec.norm(before[0][:, :, None] - before[1][:, None]).min(axis=(1, 2))
    room = np.minimum(0.85 * -time_filter.running_max(-had, 0.3), APART * size)
    aside = vec.unit(vec.cross(UP, time_filter.smooth(velocity, EASE)))
    stances = [foot_contacts.stances(time_filter) for foot_contacts in motion.foot_contacts]

    # First the footprints, where the legs cross with both feet down, and then the swings.
    side, short = _shortfall(motion, room, aside)
    short = (
        time_filter.running_max(short * time_filter.eased(stances[0] & stances[1], EASE / 4), 0.2)
        / 2
    )
    goals = []
    for sign, goal, planted in zip((1, -1), motion.feet(), stances, strict=True):
        push = sign * (side * short)[:, None] * aside
        held = np.stack(
            [time_filter.unbroken(run_means, planted, axis) for axis in push.T], axis=-1
        )
        goals.append(goal.moved(time_filter.extend(1.5 * held, planted, EASE)))
    motion = replace(motion, goals=goals)

    side, short = _shortfall(motion, room, aside)
    goals = []
    for sign, goal, planted in zip((1, -1), motion.feet(), stances, strict=True):
        push = time_filter.cover(short * ~planted, EASE) * (
            1 - time_filter.eased(planted, EASE / 2)
        )
        goals.append(goal.moved(sign * (side * push)[:, None] * aside))
    return replace(motion, goals=goals)


def _shortfall(motion: Motion, room: Array, aside: Array) -> tuple[Array, Array]:
    """Which way along `aside` the first foot should go to clear the second leg, and how far."""
    first, second = leg_points(motion)
    gaps = first[:, :, None] - second[:, None]
    across = vec.dot(gaps, aside[:, None, None])
    needed = np.sqrt(np.maximum(room[:, None, None] ** 2 - vec.dot(gaps, gaps) + across**2, 0))
    # One side for a whole passing: the one that the leg is mostly on.
    passing = motion.time_filter.smooth((across * needed).sum(axis=(1, 2)), 2 * EASE)
    side = np.where(passing < 0, -1.0, 1.0)
    shares = np.maximum(_SHARES[:, None], _SHARES)
    short = ((needed - side[:, None, None] * across) * (needed > 0) / shares).max(axis=(1, 2))
    most = 2 * APART * motion.body.leg_length()
    return motion.time_filter.smooth(side, EASE / 2), vec.soft_limit(np.maximum(short, 0.0), most)
