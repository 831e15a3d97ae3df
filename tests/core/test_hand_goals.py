"""Each rule by which hands are placed and arms are solved, shown by the fault that it prevents.

Lengths are in arm lengths, and angles in degrees.
"""

from math import radians

import numpy as np
import pytest
from held_poses import arms
from poses import FRAMES, TIME, acted, bend, build, jerk, jump, posed, retargeted

from posewright.core.ik.goal import Goal
from posewright.core.ik.solver import solve
from posewright.core.math import vec
from posewright.core.math.vec import LEFT, UP
from support import ACTOR_FIGURE, about

BROAD = build(shoulder_width=0.6)
FREE = radians(90)


def palms(clip, figure, **settings):
    """Left and right, (2, frames, 3). The arms may turn as far as they need to."""
    motion = retargeted(clip, figure, foot_ik=False, **{"hand_turn": FREE} | settings).motion
    return np.array([motion.palm(arm) for arm in motion.body.arms]) / figure.build.arm


def apart(clip, figure, **settings):
    left, right = palms(clip, figure, **settings)
    return vec.norm(left - right)


def warnings(clip):
    return [each for each in retargeted(clip, BROAD, foot_ik=False).warnings if "hands" in each]


def leaning(degrees, **more):
    """Bent forward over the floor, with straight arms hanging and flat hands."""
    return {"spine1": about(LEFT, degrees)} | arms(90, 90, drop=90) | more


FLAT_HANDS = {"hand.L": about(UP, -90), "hand.R": about(UP, 90)}


def test_hands_that_touch_overhead_do_not_part():
    overhead = acted(arms(80, 135, drop=-90))
    assert np.abs(apart(overhead, BROAD) - apart(overhead, ACTOR_FIGURE)).max() < 0.02


def test_hands_that_hold_a_box_do_not_let_go_of_it():
    holding = acted(arms(70, 105, drop=20))
    assert np.abs(apart(holding, BROAD) - apart(holding, ACTOR_FIGURE)).max() < 0.02


def test_hands_that_hang_at_the_sides_are_not_drawn_into_the_body():
    hanging = acted(arms(87, 87, drop=90))
    assert np.abs(apart(hanging, BROAD) - apart(hanging, BROAD, hands_together=0)).max() < 0.001


@pytest.mark.parametrize(
    "rotations",
    [
        arms(80, 135 - 25 * TIME, drop=-90),
        arms(87, 87, drop=90 - 15 * TIME),
        arms(70, 105 - 20 * TIME, drop=20),
    ],
    ids=["parting overhead", "coming in front", "leaving the range"],
)
def test_hands_do_not_pop_as_they_cease_or_start_to_belong_together(rotations):
    assert jump(apart(acted(rotations), BROAD)) < 0.1


def test_short_arms_neither_miss_each_other_nor_fold_as_they_draw_their_hands_in():
    clap = acted(arms(105, 105, drop=10))
    assert np.abs(apart(clap, BROAD) - apart(clap, ACTOR_FIGURE)).max() < 0.03
    assert bend(retargeted(clap, BROAD, hand_turn=FREE).motion, "arm.L").max() < 25


def test_a_hand_does_not_pop_as_it_comes_down_to_the_floor():
    sinking = acted(leaning(80, **FLAT_HANDS), -0.1 - 0.2 * TIME)
    assert jump(palms(sinking, build(arm=0.8), hands_together=0)[0]) < 0.05


def test_a_flat_palm_does_not_sink_into_the_floor():
    pressing = acted(leaning(80, **FLAT_HANDS), -0.65)
    assert palms(pressing, ACTOR_FIGURE, hands_together=0)[..., 2].min() > 0.025


def test_fingers_that_point_down_do_not_go_through_the_floor():
    clip = retargeted(
        acted(leaning(80), -0.5), ACTOR_FIGURE, foot_ik=False, hand_turn=FREE
    ).motion.clip
    tip = clip.positions[:, clip.skeleton.index("LeftMiddle3"), 2]
    assert tip.min() > -0.01


def test_a_miss_that_is_too_small_to_see_is_not_warned_of():
    clap = acted(arms(70, 138, drop=25))
    assert len(warnings(clap)) == 1
    assert retargeted(clap, build(shoulder_width=0.48), foot_ik=False).warnings == []


def test_hands_that_never_touch_are_not_said_to_miss_each_other():
    assert warnings(acted(arms(70, 105, drop=20))) == []


def test_a_miss_in_passing_is_not_warned_of():
    assert warnings(acted(arms(70, np.where(TIME < 0.05, 138, 60), drop=25))) == []


def test_arm_spacing_does_not_lift_arms_that_are_already_clear_of_the_body():
    spread = acted({})
    assert vec.norm(palms(spread, BROAD, arm_spacing=0.3) - palms(spread, BROAD)).max() < 0.001


def reaching(rotations, moves, **options):
    """The left wrist is given a goal that far from where it is posed."""
    motion = posed(rotations)
    arm = motion.body.limbs["arm.L"]
    wrist = arm.joints(motion.clip)[2] + moves * ACTOR_FIGURE.build.arm
    return solve(motion.with_goals(Goal(arm.end, np.ones(FRAMES), wrist, **options)), 0.0)


def test_an_elbow_does_not_snap_straight_as_its_goal_goes_out_of_reach():
    motion = reaching(arms(-30, 30), np.outer(0.1 * TIME, LEFT))
    assert jerk(bend(motion, "arm.L")) < 1


def test_an_arm_does_not_stop_dead_at_max_turn():
    motion = reaching(arms(-30, 30), np.outer(0.2 * TIME, UP), max_turn=radians(5))
    assert jerk(motion.palm(motion.body.limbs["arm.L"])) < 0.0015
