import numpy as np
from numpy.testing import assert_allclose

from posewright.core.ik.two_bone import TwoBoneIK
from posewright.core.math import quat, vec
from support import about

DOWN = -vec.UP


def leg(degrees):
    return TwoBoneIK(DOWN, quat.rotate(about(vec.LEFT, degrees), DOWN), vec.LEFT)


def test_reaches_any_goal_in_range_even_with_a_crooked_shin():
    rng = np.random.default_rng(0)
    lower = quat.rotate(about(vec.LEFT, rng.uniform(5, 120, 100)), DOWN) + 0.1 * vec.LEFT
    hinge = TwoBoneIK(DOWN, lower, vec.LEFT)
    goal = vec.unit(rng.normal(size=(100, 3))) * rng.uniform(0.3, 1.9, (100, 1))
    upper_spin, lower_spin = hinge.aim(hinge.bend_for(vec.norm(goal), 0.0), goal)
    assert_allclose(quat.rotate(upper_spin, DOWN) + quat.rotate(lower_spin, lower), goal, atol=1e-9)


def test_a_pose_that_already_fits_is_left_alone():
    hinge = leg(np.array([-12.0, 0.0, 3.0, 40.0]))
    assert_allclose(hinge.bend_for(hinge.span, 0.05), 0, atol=1e-5)


def test_soft_reach_takes_the_snap_out_of_straightening():
    distances = np.linspace(1.8, 2.2, 200)
    hard, soft = (leg(60).bend_for(distances, softness) for softness in (0.0, 0.02))
    assert np.abs(np.diff(soft, 2)).max() < 0.05 * np.abs(np.diff(hard, 2)).max()
    assert soft.min() > -np.radians(60)


def test_an_overstretched_knee_comes_forward_without_a_jump():
    bends = leg(-10).bend_for(np.linspace(2.05, 1.5, 2000), 0.01)
    assert bends.min() >= 0
    assert np.abs(np.diff(bends)).max() < np.radians(1)
    assert_allclose(leg(-10).span_at(bends[-1]), 1.5)
