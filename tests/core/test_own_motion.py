"""Each rule by which an armature's own clip is read, shown by the fault that it prevents.

Lengths are in leg lengths.
"""

from math import radians

import numpy as np
from poses import LEG, joint, retimed

from posewright.core.anim.clip import Clip
from posewright.core.ik.goal import Goal
from posewright.core.ik.solver import solve
from posewright.core.math import quat, vec
from posewright.core.math.vec import FLAT, FORWARD, LEFT, UP
from posewright.services.demo.walk import CYCLE, STRIDE
from support import ACTOR_FIGURE, IN_PLACE, OPEN_WALK, edited, warp

# Its feet go back slowly and then fast in each stance, as hand-keyed ones do.
RATES = np.tile(np.repeat([2 / 3, 10 / 7, 2 / 3], [6, 7, 3]), 2)
UNEVEN = retimed(IN_PLACE, np.append(0.0, np.cumsum(RATES)) % (CYCLE - 1e-9))


def with_feet_moved(clip, phases, offsets):
    """Each ankle is moved by `offsets` on these frames since its landing, and smoothly between."""
    motion = warp(clip, foot_ik=False).motion
    for side, landing in (("L", 0), ("R", CYCLE // 2)):
        since = np.arange(len(clip)) - landing
        moves = [np.interp(since, phases, axis, period=CYCLE) for axis in np.transpose(offsets)]
        ankle = (joint(motion, f"foot.{side}") + np.transpose(moves)) * LEG
        goal = Goal(ACTOR_FIGURE.bones[f"foot.{side}"], np.ones(len(clip)), ankle)
        motion = motion.with_goals(goal)
    return solve(motion, 0.0).clip


def pull(clip):
    """The furthest that Foot IK moves the left ankle."""
    locked, loose = (joint(warp(clip, foot_ik=on).motion, "foot.L") for on in (True, False))
    return vec.norm(locked - loose).max()


def direction(clip):
    """In which the cycle travels, in degrees to the left."""
    hips = joint(warp(clip, frames=2 * CYCLE + 1).motion, "hips")
    return np.degrees(vec.azimuth(hips[-1] - hips[0]))


def crabbing(degrees):
    """The cycle turned by so much, on the same skeleton."""
    yaw = quat.yaw(radians(degrees))
    return Clip(
        IN_PLACE.skeleton,
        quat.mul(yaw, IN_PLACE.rotations),
        quat.rotate(yaw, IN_PLACE.positions),
        30.0,
    )


def test_a_root_that_only_sways_is_not_made_to_carry_the_travel():
    rig = edited(ACTOR_FIGURE.skeleton, [("Root", None, np.zeros(3))], parents={"Hips": "Root"})
    sway = np.outer(0.02 * np.sin(np.arange(85) / 5), LEFT)[:, None]
    rotations = np.concatenate([OPEN_WALK.rotations, quat.identity(85)[:, None]], axis=1)
    clip = Clip(rig, rotations, np.concatenate([OPEN_WALK.positions, sway], axis=1), 30.0)
    result = warp(clip, angle=radians(60)).motion.clip
    assert vec.norm(result.positions[:, -1] - sway[:, 0]).max() < 1e-6


def test_a_hand_keyed_foot_that_goes_back_unevenly_does_not_slide():
    toe = joint(warp(UNEVEN, frames=65).motion, "toe.L")
    assert vec.norm(np.ptp(toe[37:48] * FLAT, axis=0)) < 0.005


def test_a_foot_that_goes_back_clear_of_the_floor_is_not_pulled_down():
    clip = with_feet_moved(UNEVEN, [5, 7, 12, 14], np.outer([0, 0.06, 0.06, 0], UP))
    assert joint(warp(clip).motion, "toe.L")[9, 2] > 0.045


def test_a_foot_that_sets_off_low_is_not_held_back():
    assert pull(UNEVEN) < 0.2


def test_a_cycle_with_an_even_stance_keeps_its_push_off():
    clip = with_feet_moved(IN_PLACE, [15, 18, 26], np.outer([0, 0.13, 0], -FORWARD))
    assert pull(clip) < 0.05


def test_a_skid_on_landing_does_not_change_the_speed():
    clip = with_feet_moved(IN_PLACE, [0, 5, 20], np.outer([0.05, 0, 0], -FORWARD))
    speed = warp(clip, stride=True).speeds.authored_speed
    assert abs(speed / (STRIDE * LEG * 30 / CYCLE) - 1) < 0.01


def test_a_cycle_that_is_nearly_straight_does_not_veer():
    assert abs(direction(crabbing(1.5))) < 0.1


def test_a_cycle_that_is_meant_to_go_aslant_does():
    assert abs(direction(crabbing(10)) - 10) < 0.5
