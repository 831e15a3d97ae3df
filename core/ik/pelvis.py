"""Place the pelvis, so that the legs that support the body can reach their goals."""

from dataclasses import replace

import numpy as np

from ..math import vec
from ..math.time_filter import TimeFilter
from ..math.vec import FLAT, UP, Array
from .knees import KEPT_BENT
from .limbs import LimbPoses
from .motion import Motion

GIVE_EASE = 0.08  # seconds of blur as the pelvis gives way to one foot, so that it does not jerk
FOLLOW_EASE = 0.16  # and as it follows them all, so that it does not bob again with each step

# A leg's steepness is the downward part of its direction, and its flatness the level part.
FLAT_LEG = (0.5, 0.75)  # flatness over which a lower pelvis stops helping a leg to reach
STEEP_LEG = (0.4, 0.8)  # steepness over which the pelvis's height starts to set the knee's bend
LEAST_STEEPNESS = 0.3  # to divide by, or a flat leg would ask for any drop at all
SWING_SLACK = 0.1  # leg lengths by which a foot in the air may be out of reach
# How much each leg counts in the height that the pelvis follows.
SWING_SAY = 0.1  # of a planted leg's, so that the pelvis has a guide in a jump
FLAT_SAY = 0.01  # of an upright leg's, so that it has one when lying down
STRAIGHT_SAY = 50  # times a folded leg's: the straighter a knee, the more a small drop bends it


def pelvis_offset(
    time_filter: TimeFilter,
    legs: LimbPoses,
    reach: Array,
    load: Array,
    most: Array,
    soft_reach: float,
    size: float,
) -> Array:
    """Return how far to translate the pelvis, (F, 3), in the world.

    It follows the feet, so that the knees keep their bend, and then gives way by at most `most`,
    (F,), until each planted foot is within reach. `reach`, (F, L, 3), is from each hip to its goal,
    `load`, (F, L), is that of its Support, and `size` is the length of a leg.
    """
    longest = np.maximum(legs.ik.span, legs.ik.longest * (1 - soft_reach - KEPT_BENT))
    along = _towards_flat_legs(time_filter, reach, longest, load)
    along = vec.unit(along) * vec.soft_limit(vec.norm(along), most)[:, None]
    reach = reach - along[:, None]

    steepness = -vec.unit(reach)[..., 2]
    rise = time_filter.smooth(_following_rise(legs, reach, steepness, load), FOLLOW_EASE)
    slack = (longest - vec.norm(reach)) / np.maximum(steepness, LEAST_STEEPNESS)
    # A leg that swings out flat has a whole leg of slack, or it would pull the body to the floor.
    swing_slack = (SWING_SLACK + 1 - vec.smoothstep(steepness, *STEEP_LEG)) * size
    ceiling = (slack + (1.0 - load * (steepness > 0)) * swing_slack).min(axis=1)
    # Blurring a drop far beyond the limit, and only then limiting it, would leave sharp edges.
    drop = time_filter.cover(np.clip(rise - ceiling, 0.0, most), GIVE_EASE)
    offset: Array = along + (rise - vec.soft_limit(drop, most))[:, None] * UP
    return offset


def shifted_pelvis(motion: Motion, offset: Array) -> Motion:
    """Translate the pelvis, and so all the body, by `offset`, (F, 3) in the world."""
    clip, mover = motion.clip, motion.body.mover
    positions = clip.positions.copy("K")
    positions[:, [mover, *clip.skeleton.below(mover)]] += offset[:, None]
    return replace(motion, clip=replace(clip, positions=positions), driven=motion.driven | {mover})


def moved_pelvis(motion: Motion, centre: Array, rotation: Array) -> Motion:
    """Give the hips a `rotation`, (F, 4), with the midpoint of their joints at `centre`, (F, 3).

    Both are in the world, and all the body goes along.
    """
    motion = motion.reposed({motion.body.hips: rotation})
    return shifted_pelvis(motion, centre - motion.body.centre(motion.clip))


def _towards_flat_legs(time_filter: TimeFilter, reach: Array, longest: Array, load: Array) -> Array:
    """Return the level move, (F, 3), towards planted feet that no drop would bring within reach.

    A runner's leg lies that flat as it lands and pushes off.
    """
    flatness = vec.norm(vec.unit(reach) * FLAT)
    short = np.maximum(vec.norm(reach) - longest, 0.0) * load * vec.smoothstep(flatness, *FLAT_LEG)
    pulls = vec.unit(reach * FLAT) * (short / np.maximum(flatness, FLAT_LEG[0]))[..., None]
    move = np.zeros((len(reach), 3))
    for sign in (1, -1):
        parts = np.maximum(sign * pulls[..., :2], 0.0).reshape(len(reach), -1)
        move[:, :2] += sign * time_filter.cover(parts, GIVE_EASE).reshape(len(reach), -1, 2).sum(1)
    return move


def _following_rise(legs: LimbPoses, reach: Array, steepness: Array, load: Array) -> Array:
    """Return the rise of the pelvis, (F,), that best leaves every knee as bent as it was posed."""
    lift = reach[..., 2] - legs.reach[..., 2]
    spare = legs.ik.span - vec.norm(reach - lift[..., None] * UP)
    spare *= vec.smoothstep(steepness, *STEEP_LEG) / np.maximum(steepness, STEEP_LEG[0])
    say = (SWING_SAY + load) * (steepness**2 + FLAT_SAY)
    say /= 1 + 1 / STRAIGHT_SAY - legs.ik.span / legs.ik.longest
    rise: Array = np.average(lift + spare, axis=1, weights=say)
    return rise
