"""Each rule of Foot IK, shown by the fault that it prevents.

Lengths are in leg lengths, and angles in degrees.
"""

import numpy as np
from poses import (
    FRAMES,
    TIME,
    acted,
    bend,
    build,
    jerk,
    joint,
    jump,
    leg_pose,
    pointing,
    retargeted,
    shifted,
)

from posewright.core.analysis.contacts import Contact
from posewright.core.ik.foot_goals import feet_of
from posewright.core.math import quat, vec
from posewright.core.math.vec import FORWARD, LEFT
from posewright.services.demo.walk import make_walk
from support import ACTOR_FIGURE, OPEN_WALK, about, solve, warp

CLOWN = build(foot=0.6)
BOTH_DOWN = [Contact("leg.L", 1, FRAMES), Contact("leg.R", 1, FRAMES)]
# The trunk bows, so that the clip does not loop.
BENT = leg_pose("L", knee=40) | leg_pose("R", knee=40) | {"spine1": about(LEFT, 20 * TIME)}
LEFT_IN_THE_AIR = BOTH_DOWN[1:]


def pitch(motion, key="foot.L"):
    """How far the left foot or its toes are tipped down."""
    ahead = pointing(motion, key)
    return np.degrees(np.arctan2(-ahead[:, 2], -ahead[:, 1]))


def toe_bend(motion):
    rotations = motion.clip.rotations[:, [motion.body.legs[0].end, motion.body.legs[0].toe]]
    return np.degrees(quat.difference(rotations[:, 0], rotations[:, 1]))


def sole_height(motion):
    foot = feet_of(motion)[0]
    heights = motion.soles[0].heights(foot.ankle, foot.foot, foot.toe)
    return (heights - motion.floor) / motion.body.leg_length()


def with_left_foot(rotation, figure):
    """The actor's left foot is held so on the floor, with stiff toes."""
    clip = acted(leg_pose("L", knee=50) | {"foot.L": rotation})
    return retargeted(clip, figure, contacts=BOTH_DOWN).motion


def test_slip_does_not_add_up_along_a_walk():
    walk = make_walk(ACTOR_FIGURE, cycles=8).take(np.arange(245))
    sliding = shifted(walk, np.outer(np.arange(len(walk)) * 0.002, LEFT))
    locked, loose = (joint(warp(sliding, foot_ik=on).motion, "foot.L") for on in (True, False))
    assert vec.norm(locked - loose).max() < 0.06


def test_a_foot_does_not_creep_in_a_long_stance():
    drifting = shifted(acted(BENT, -0.07), np.outer(0.05 * TIME, LEFT))
    motion = retargeted(drifting, ACTOR_FIGURE, contacts=BOTH_DOWN).motion
    assert np.ptp(joint(motion, "toe.L")[:, 0]) < 0.002


def test_a_planted_foot_does_not_float_as_the_capture_bobs():
    bobbing = acted(BENT, -0.07 + 0.02 * np.sin(2 * np.pi * TIME))
    assert sole_height(retargeted(bobbing, ACTOR_FIGURE, contacts=BOTH_DOWN).motion).max() < 0.004


def test_a_sliding_foot_does_not_jerk_as_its_lock_lets_go():
    drifting = shifted(acted(BENT, -0.07), np.outer(0.2 * TIME, LEFT))
    motion = retargeted(drifting, ACTOR_FIGURE, contacts=[Contact("leg.L", 1, 20)]).motion
    assert jerk(joint(motion, "foot.L")) < 0.009


def test_a_long_foot_does_not_scuff_in_its_swing():
    motion = solve(OPEN_WALK, CLOWN).motion
    assert sole_height(motion)[22:29].min() > 0.005


def test_a_very_long_foot_does_not_push_the_knee_up_as_it_tips():
    motion = solve(OPEN_WALK, CLOWN).motion
    assert np.ptp(joint(motion, "foot.L", CLOWN)[:, 2]) < 0.22
    assert bend(motion).max() < 75


def test_a_foot_that_is_only_a_little_long_keeps_its_pitch():
    assert np.abs(pitch(with_left_foot(about(LEFT, 40), build(foot=0.34))) - 40).max() < 0.1


def test_the_longest_foot_does_not_walk_flat():
    assert pitch(with_left_foot(about(LEFT, 40), build(foot=1.0))).min() > 23


def test_a_long_foot_is_not_flattened_in_a_kneel():
    kneel = acted(leg_pose("L", swing=-45, knee=90, pitch=80) | leg_pose("R", 45, 90), -0.45)
    assert np.abs(pitch(retargeted(kneel, CLOWN).motion) - 80).max() < 1


def test_a_long_foot_stays_pointed_high_in_the_air():
    raised = acted(leg_pose("L", swing=60, knee=120, pitch=50))
    assert np.abs(pitch(retargeted(raised, CLOWN, contacts=LEFT_IN_THE_AIR).motion) - 50).max() < 1


def test_a_long_foot_does_not_flip_as_it_turns_sole_up():
    motion = with_left_foot(about(LEFT, 150 + 30 * TIME), CLOWN)
    assert jump(pointing(motion, "foot.L")) < 0.1


def test_a_long_foot_does_not_spin_as_it_rolls_on_to_its_side():
    rolling = quat.mul(about(FORWARD, 60 + 30 * TIME), about(LEFT, 40))
    assert jump(pointing(with_left_foot(rolling, CLOWN), "foot.L")) < 0.03


def test_stiff_toes_bend_so_that_a_foot_does_not_stand_on_their_tips():
    motion = with_left_foot(about(LEFT, 40), ACTOR_FIGURE)
    assert np.abs(pitch(motion, "toe.L")).max() < 5
    assert joint(motion, "toe.L")[:, 2].max() < 0.05


def test_toes_do_not_fold_into_an_upright_foot():
    assert toe_bend(with_left_foot(about(LEFT, 90), ACTOR_FIGURE)).max() < 66


def test_toes_are_not_bent_into_the_floor_under_a_foot_that_lies_sole_up():
    assert toe_bend(with_left_foot(about(LEFT, 160), ACTOR_FIGURE)).max() < 1


def test_toes_are_not_bent_on_a_foot_that_lies_on_its_side():
    on_its_side = quat.mul(about(FORWARD, 80), about(LEFT, 40))
    assert toe_bend(with_left_foot(on_its_side, ACTOR_FIGURE)).max() < 1


def test_the_floor_does_not_bend_toes_that_are_in_the_air():
    heel_kick = acted(leg_pose("L", swing=-55, knee=110, pitch=115))
    assert toe_bend(retargeted(heel_kick, ACTOR_FIGURE, contacts=LEFT_IN_THE_AIR).motion).max() < 1
