"""Each rule by which the solver bends knees and places the pelvis, shown by its fault.

Lengths are in leg lengths, and angles in degrees.
"""

from dataclasses import replace

import numpy as np
import pytest
from poses import FRAMES, LEG, TIME, bend, jerk, joint, jump, leg_pose, posed, rising

from posewright.core.ik.foot_goals import feet_of, with_feet, with_foot
from posewright.core.ik.goal import Goal, Support
from posewright.core.ik.solver import solve
from posewright.core.math import vec
from posewright.core.math.vec import FLAT, FORWARD, UP
from support import ACTOR_FIGURE

SOFT_REACH = 0.01
ONES = np.ones(FRAMES)
STANDING = posed(leg_pose("L") | leg_pose("R"))
ASTRIDE = posed(leg_pose("L", swing=30) | leg_pose("R", swing=-30))
SITTING = posed(leg_pose("L", swing=90) | leg_pose("R", swing=90))
JOLT = np.exp(-(((TIME - 1) / 0.04) ** 2))  # 1 on the middle frame, and gone within three


def supported(motion, left=0.0, right=0.0, load=1.0, right_load=1.0, drop=0.0):
    """Solve for goals that far from each ankle, and return the motion and the left foot's miss.

    `load` is the left foot's, and the pelvis may give way by `drop`.
    """
    goals = [
        Goal(
            ACTOR_FIGURE.bones[key],
            ONES,
            (joint(motion, key) + move) * LEG,
            support=Support(ONES * share, ONES * drop * LEG),
        )
        for key, move, share in (("foot.L", left, load), ("foot.R", right, right_load))
    ]
    solved = solve(motion.with_goals(*goals), SOFT_REACH)
    return solved, joint(solved, "foot.L") - goals[0].position / LEG


def pelvis_move(motion, *moves, **options):
    return joint(supported(motion, *moves, **options)[0], "hips") - joint(motion, "hips")


def stepped(motion, left, right, planted=ONES > 0):
    """Move the feet as a step does, and return the solved motion and the left foot's miss."""
    contacts = [replace(each, ball=planted, heel=planted) for each in motion.foot_contacts]
    motion = replace(motion, foot_contacts=contacts)
    feet = [f.moved(move * LEG) for f, move in zip(feet_of(motion), (left, right), strict=True)]
    solved = solve(with_feet(motion, feet), SOFT_REACH)
    return solved, joint(solved, "foot.L") - feet[0].ankle / LEG


def test_a_knee_does_not_pop_as_its_goal_trembles_near_full_reach():
    motion = posed(leg_pose("L", knee=15) | leg_pose("R", knee=15))
    tremble = np.outer(np.random.default_rng(0).normal(scale=0.001, size=FRAMES), UP)
    assert jerk(bend(supported(motion, tremble)[0])) < 1


def test_a_knee_does_not_lock_straight_for_a_goal_out_of_reach():
    assert bend(supported(STANDING, -0.3 * UP, 0.3 * UP)[0]).min() > 10


def test_a_swinging_knee_does_not_snap_as_its_goal_leaves_its_reach():
    motion = posed(leg_pose("L", knee=60) | leg_pose("R"))
    away = np.outer(0.2 * np.sin(np.pi * TIME) ** 8, -UP)
    assert jerk(bend(supported(motion, away, load=0.0)[0])) < 3.7


def test_a_smoothed_knee_does_not_push_its_foot_into_the_ground():
    assert supported(STANDING, np.outer(0.05 * JOLT, UP))[1][:, 2].min() > -0.006


def test_a_smoothed_knee_does_not_lift_its_foot_in_mid_stance():
    motion = posed(leg_pose("L", knee=60) | leg_pose("R", knee=60))
    assert supported(motion, np.outer(0.05 * JOLT, -UP))[1][:, 2].max() < 0.006


def test_a_knee_does_not_pop_straight_just_as_its_foot_lifts():
    push = np.outer(0.025 * JOLT, -UP)
    assert jerk(bend(supported(STANDING, push, load=TIME <= 1)[0])) < 5.5


def test_a_knee_does_not_pop_to_meet_a_goal_in_the_air():
    motion = posed(leg_pose("L", knee=90) | leg_pose("R"))
    assert jerk(bend(supported(motion, np.outer(0.15 * JOLT, -UP), load=0.0)[0])) < 13


def test_the_foot_of_a_slanting_leg_misses_by_height_and_does_not_slide():
    miss = supported(ASTRIDE, np.outer(0.04 * JOLT, UP))[1]
    assert vec.norm(miss * FLAT).max() < 1e-4


def test_the_heel_of_a_leg_that_lies_flat_neither_hops_nor_slides():
    assert vec.norm(supported(SITTING, np.outer(0.04 * JOLT, -FORWARD))[1]).max() < 0.001


def test_a_heel_that_a_flat_leg_cannot_reach_stays_on_the_floor():
    motion = posed(leg_pose("L", swing=75) | leg_pose("R", swing=75))
    assert np.abs(supported(motion, 0.06 * FORWARD)[1][:, 2]).max() < 0.02


@pytest.mark.parametrize("rise", [0.1, -0.1])
def test_feet_that_are_raised_or_lowered_together_do_not_change_the_knees(rise):
    assert np.abs(bend(supported(STANDING, rise * UP, rise * UP)[0]) - bend(STANDING)).max() < 0.1


def test_a_shorter_stride_is_not_walked_in_a_crouch():
    solved = supported(ASTRIDE, -0.1 * FORWARD, 0.1 * FORWARD)[0]
    assert np.abs(bend(solved) - bend(ASTRIDE)).max() < 3


def test_the_pelvis_does_not_bob_with_each_step():
    bob = np.outer(0.01 * np.sin(4 * np.pi * TIME), UP)
    assert np.ptp(pelvis_move(STANDING, bob, bob)[15:-15, 2]) < 0.005


def test_a_straight_knee_does_not_buckle_to_suit_a_folded_one():
    motion = posed(leg_pose("L", knee=12) | leg_pose("R", knee=100))
    assert (bend(supported(motion, 0.0, -0.1 * UP)[0]) - bend(motion)).max() < 10


def test_the_pelvis_is_not_left_behind_by_the_feet_in_a_jump():
    move = pelvis_move(STANDING, 0.1 * UP, 0.1 * UP, load=0.0, right_load=0.0)
    assert vec.norm(move - 0.1 * UP).max() < 0.001


def test_a_seated_pelvis_does_not_jerk_as_its_legs_pass_level():
    rock = 4 * np.sin(np.pi * TIME)
    motion = posed(leg_pose("L", swing=90 + rock) | leg_pose("R", swing=90 + rock / 4 + 0.5))
    assert np.ptp(pelvis_move(motion, 0.02 * UP, -0.02 * UP)[:, 2]) < 0.01


def test_a_seated_pelvis_does_not_leave_the_floor_as_its_feet_are_drawn_in():
    drawn = -0.05 * FORWARD
    assert vec.norm(pelvis_move(SITTING, drawn, drawn)).max() < 0.002


def test_the_pelvis_does_not_jerk_as_it_gives_way_to_one_foot():
    assert jerk(pelvis_move(STANDING, np.outer(0.08 * JOLT, -UP), drop=0.1)) < 0.01


def test_a_goal_far_out_of_reach_does_not_drop_the_pelvis_at_once():
    assert jerk(pelvis_move(STANDING, np.outer(1.0 * JOLT, -UP), drop=0.05)) < 0.01


def test_the_foot_of_a_runners_flat_leg_does_not_fall_short_and_slide():
    motion = posed(leg_pose("L", swing=-70) | leg_pose("R", knee=90))
    miss = supported(motion, np.outer(0.15 * rising(0.5, 1.0), -FORWARD), drop=0.25)[1]
    assert vec.norm(miss * FLAT).max() < 0.005


def test_the_pelvis_does_not_lurch_towards_a_foot_that_a_drop_reaches():
    motion = posed(leg_pose("L", swing=15) | leg_pose("R"))
    assert vec.norm(pelvis_move(motion, -0.1 * UP, drop=0.2) * FLAT).max() < 0.005


def test_a_flat_leg_at_full_stretch_does_not_pull_the_pelvis_to_the_floor():
    motion = posed(leg_pose("L", swing=88, knee=20) | leg_pose("R"))
    assert pelvis_move(motion, 0.12 * FORWARD, drop=0.15)[:, 2].min() > -0.04


def test_the_pelvis_does_not_dip_for_a_foot_in_the_air():
    assert pelvis_move(STANDING, -0.09 * UP, load=0.0, drop=0.2)[:, 2].min() > -0.015


def test_the_pelvis_does_not_dip_for_a_kick():
    motion = posed(leg_pose("L", swing=80) | leg_pose("R"))
    assert pelvis_move(motion, 0.15 * FORWARD, load=0.0, drop=0.2)[:, 2].min() > -0.005


def test_the_pelvis_does_not_sink_away_from_a_foot_that_rests_above_it():
    motion = posed(leg_pose("L", swing=150) | leg_pose("R"))
    assert pelvis_move(motion, 0.1 * UP, drop=0.2)[:, 2].min() > -0.005


def test_a_foot_that_a_step_lowers_does_not_hang_in_the_air():
    assert vec.norm(stepped(STANDING, -0.1 * UP, 0.1 * UP)[1]).max() < 0.005


def test_a_foot_that_a_step_moves_at_full_stride_does_not_fall_short():
    motion = posed(leg_pose("L", swing=28, knee=5) | leg_pose("R", swing=-28, knee=5))
    assert vec.norm(stepped(motion, -0.05 * UP, 0.05 * UP)[1]).max() < 0.002


def test_a_foot_that_a_step_moves_far_does_not_make_a_squat():
    solved = stepped(STANDING, -0.7 * UP, 0.7 * UP)[0]
    assert (joint(solved, "hips") - joint(STANDING, "hips"))[:, 2].min() > -0.31


def test_the_pelvis_does_not_jerk_where_a_step_moves_a_foot_suddenly():
    down = np.outer(0.1 * (TIME > 1), -UP)
    assert jerk(joint(stepped(STANDING, down, -down)[0], "hips")) < 0.01


def test_a_step_that_moves_no_foot_does_not_take_hold_of_a_free_leg():
    motion = with_foot(STANDING, 0, feet_of(STANDING)[0].moved(0.1 * LEG * UP), 0.0)
    rounded = with_feet(motion, [foot.moved(1e-12 * UP) for foot in feet_of(motion)])
    before, after = (solve(each, SOFT_REACH).clip.positions for each in (motion, rounded))
    assert vec.norm(after - before).max() < 1e-9


def test_a_foot_that_is_out_of_reach_does_not_jump_as_it_gives_up_its_weight():
    miss = stepped(STANDING, 0.5 * (FORWARD - UP), 0.5 * UP, planted=TIME < 1)[1]
    assert jump(miss) < 0.085
