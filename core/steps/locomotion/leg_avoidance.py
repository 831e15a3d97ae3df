"""Swing each of two legs around the other, where a warp would take it through."""

from collections.abc import Sequence

import numpy as np

from ...anim.foot_pose import FootPose
from ...ik.motion import Motion
from ...math import vec
from ...math.time_filter import run_means
from ...math.vec import UP, Array

APART = 0.17  # leg lengths between the legs' centre lines, about the thickness of a thigh
OF_OWN_ROOM = 0.85  # or this share of what the clip had, so that a narrow walk is left as it is
OWN_ROOM_SPAN = 0.3  # seconds either side in which the clip's narrowest passing counts
SWERVE_EASE = 0.09  # seconds of blur, so that a foot swerves and does not jerk
STANCE_SPAN = 0.2  # seconds either side: a crossing moves the whole of a footprint
FOOTPRINT_MARGIN = 1.5  # a footprint moves by its mean shortfall, which is less than its worst
# Leg lengths a second over which it fades in: a body that stands still has no side to swerve to.
SETTING_OFF = (0.02, 0.3)
THIGH_AT = 0.6  # of the way to the knee: higher up, legs always touch
# How much of the foot's move reaches the thigh, knee, shin, ankle and ball.
_SHARES = np.array([0.3, 0.5, 0.75, 1.0, 1.0])


def leg_points(motion: Motion, feet: Sequence[FootPose]) -> Array:
    """Return points down each leg, about where it will be with its foot there: (legs, F, 5, 3)."""
    found = []
    for sole, foot in zip(motion.soles, feet, strict=True):
        hip, knee, ankle = sole.leg.joints(motion.clip)
        posed = np.stack([hip + THIGH_AT * (knee - hip), knee, (knee + ankle) / 2, ankle], axis=1)
        moved = posed + _SHARES[:4, None] * (foot.ankle - ankle)[:, None]
        found.append(np.concatenate([moved, foot.point(sole.ball)[:, None]], axis=1))
    return np.array(found)


def keep_apart(
    motion: Motion, feet: Sequence[FootPose], before: Array, velocity: Array
) -> Sequence[FootPose]:
    """Move two `feet` sideways, until their legs have about the room that they had `before`.

    `before` holds the unwarped `leg_points`, and `velocity`, (F, 3), is the body's over the ground.
    """
    if len(feet) != 2:
        return feet
    time_filter, size = motion.time_filter, motion.body.leg_length()
    had = vec.norm(before[0][:, :, None] - before[1][:, None]).min(axis=(1, 2))
    room = np.minimum(OF_OWN_ROOM * -time_filter.running_max(-had, OWN_ROOM_SPAN), APART * size)
    velocity = time_filter.smooth(velocity, SWERVE_EASE)
    aside = vec.unit(vec.cross(UP, velocity))
    room = room * vec.smoothstep(vec.norm(velocity) * time_filter.fps / size, *SETTING_OFF)
    stances = [contacts.stances(time_filter) for contacts in motion.foot_contacts]

    # First the footprints, where the legs cross with both feet down. Each gives way by half.
    side, short = _shortfall(motion, feet, room, aside)
    both_down = time_filter.eased(stances[0] & stances[1], SWERVE_EASE / 4)
    short = time_filter.running_max(short * both_down, STANCE_SPAN) / 2
    placed = []
    for sign, foot, planted in zip((1, -1), feet, stances, strict=True):
        push = sign * (side * short)[:, None] * aside
        held = np.stack([time_filter.unbroken(run_means, planted, x) for x in push.T], axis=-1)
        placed.append(foot.moved(time_filter.extend(FOOTPRINT_MARGIN * held, planted, SWERVE_EASE)))

    side, short = _shortfall(motion, placed, room, aside)
    swung = []
    for sign, foot, planted in zip((1, -1), placed, stances, strict=True):
        free = 1 - time_filter.eased(planted, SWERVE_EASE / 2)
        push = time_filter.cover(short * ~planted, SWERVE_EASE) * free
        swung.append(foot.moved(sign * (side * push)[:, None] * aside))
    return swung


def _shortfall(
    motion: Motion, feet: Sequence[FootPose], room: Array, aside: Array
) -> tuple[Array, Array]:
    """Return which way along `aside` the first foot clears the second leg, and how far it must go.

    Both are (F,).
    """
    first, second = leg_points(motion, feet)
    gaps = first[:, :, None] - second[:, None]
    across = vec.dot(gaps, aside[:, None, None])
    needed = np.sqrt(np.maximum(room[:, None, None] ** 2 - vec.dot(gaps, gaps) + across**2, 0))
    # One side for a whole passing: the one that the leg is mostly on.
    passing = motion.time_filter.smooth((across * needed).sum(axis=(1, 2)), 2 * SWERVE_EASE)
    side = np.where(passing < 0, -1.0, 1.0)
    shares = np.maximum(_SHARES[:, None], _SHARES)
    short = ((needed - side[:, None, None] * across) * (needed > 0) / shares).max(axis=(1, 2))
    short = vec.soft_limit(np.maximum(short, 0.0), 2 * APART * motion.body.leg_length())
    # Legs that cross with room to spare, as the clip may have them, are on the right sides.
    spare = vec.norm(gaps).min(axis=(1, 2)) / np.maximum(room, vec.TINY)
    spare = -motion.time_filter.running_max(-spare, STANCE_SPAN)
    short *= 1 - vec.smoothstep(spare, 1.0, 1 / OF_OWN_ROOM)
    return motion.time_filter.smooth(side, SWERVE_EASE / 2), short
