"""Move the body as it is steered, and each footprint rigidly with it, so that no foot slides.

This is Travel's method, but for motions that stand or sit for long. There the middle of a stance
says little, so footprints are timed by the distance that is stepped.
"""

import numpy as np

from ...analysis.contacts import FootContacts
from ...anim.foot_pose import FootPose
from ...ik.foot_goals import feet_of, with_feet
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import at, run_means, summed
from ...math.vec import Array
from ...rig.sole import Sole
from ..locomotion.footsteps import MOST_TWIST, swing_progress
from ..locomotion.leg_avoidance import keep_apart, leg_points
from ..locomotion.warp import KNEE_FOLLOWS_FOOT
from .steering import Steering

WALKING_SAY = 0.01  # of a standing frame's in placing a footprint, so that a stand keeps its pose
TICK = 1e-9  # leg lengths a frame, so that each distance is that of one frame


def with_footprints(motion: Motion, path: Array, steering: Steering) -> Motion:
    """Carry a motion whose body takes `path`, (F, 3), as `steering` says, and set its feet."""
    turn, posed_feet, feet, knees = quat.yaw(steering.yaw), feet_of(motion), [], {}
    for sole, contacts, posed in zip(motion.soles, motion.foot_contacts, posed_feet, strict=True):
        when = _when_passed(motion, sole, contacts, posed, steering)
        yaw, pivot = at(steering.yaw, when), at(path, when)
        foot = posed.rotated(quat.yaw(yaw), pivot).moved(at(steering.to, when) - pivot)
        lag = yaw - steering.yaw
        swivel = np.sign(lag) * vec.soft_limit(np.abs(lag), MOST_TWIST) - lag
        feet.append(foot.rotated(quat.yaw(swivel), foot.point(sole.ball)))
        if (thigh := sole.leg.upper) not in motion.resting:
            aim = quat.yaw(steering.yaw + KNEE_FOLLOWS_FOOT * (lag + swivel))
            knees[thigh] = quat.mul(aim, motion.clip.rotations[:, thigh])
    before, velocity = leg_points(motion, posed_feet), motion.time_filter.diff(steering.to)
    motion = motion.carried(turn, path, steering.to).reposed(knees)
    return with_feet(motion, keep_apart(motion, feet, before, velocity))


def _when_passed(
    motion: Motion, sole: Sole, contacts: FootContacts, foot: FootPose, steering: Steering
) -> Array:
    """Return the frame, (F,), whose move the foot takes. It is one frame for a whole stance."""
    time_filter, frames = motion.time_filter, np.arange(len(motion.clip), dtype=float)
    if not (planted := contacts.stances(time_filter)).any():
        return frames
    stepped, say = summed(steering.effort + TICK), (1 - steering.moving) ** 2 + WALKING_SAY
    places = run_means(planted, say * stepped) / np.maximum(run_means(planted, say), vec.TINY)
    known = planted | (frames == 0) | (frames == frames[-1])
    places = np.where(planted, places, stepped)
    moves = time_filter.diff(foot.point(sole.ball))
    along = swing_progress(time_filter, moves, planted, motion.body.leg_length())
    when: Array = np.interp(np.interp(along, along[known], places[known]), stepped, frames)
    return when
