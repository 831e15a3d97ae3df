"""Reach in the solver: goals that move, and the goals of other steps."""

import numpy as np
import pytest
from held_poses import arms, held
from numpy.testing import assert_allclose

from posewright.core.ik.goal import Goal
from posewright.core.ik.solver import solve
from posewright.core.math import quat, vec
from posewright.core.stack.recipe import Recipe
from posewright.core.stack.sources import from_retarget
from posewright.core.steps.pins import PinTarget, with_pin_goals
from support import ACTOR_FIGURE, degrees_between, edited

COUNT = 200
FULL = np.ones(COUNT)


@pytest.fixture(scope="module")
def standing():
    clip = held(arms(80, 90, drop=85), frames=COUNT)
    return from_retarget(clip, ACTOR_FIGURE.skeleton, Recipe()).motion


def reaching(motion, first, last):
    path = np.linspace(first, last, COUNT)
    return solve(with_pin_goals(motion, [PinTarget("L", FULL, path, None, True)]), 0.01), path


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ((0.2, -0.45, 1.2), (0.2, -0.45, 0.0)),
        ((0.2, -0.3, 1.2), (0.2, -2.0, 1.2)),
        ((0.4, 0.0, 1.1), (2.0, 0.0, 1.1)),
        ((1.0, -0.5, 0.3), (-1.0, -0.5, 0.3)),
        ((1.0, 0.6, 0.6), (-1.0, 0.6, 0.6)),
        ((0.3, -0.9, 0.1), (0.3, 0.9, 0.1)),
    ],
    ids=["down", "ahead", "aside", "across", "behind", "past the feet"],
)
def test_the_body_never_jumps_as_a_goal_moves_out_of_reach(standing, first, last):
    solved, path = reaching(standing, first, last)
    trunk = solved.clip.positions[:, [solved.body.hips, solved.body.roles["head"]]]
    assert vec.norm(trunk - trunk[0]).max() > 0.1
    assert vec.norm(np.diff(trunk, axis=0)).max() < 2.5 * vec.norm(path[1] - path[0])


@pytest.mark.parametrize("carrier", ["hips", "head", "thigh.R"])
def test_a_hand_that_rests_on_the_body_goes_along_with_it(standing, carrier):
    bone, hand = standing.body.roles[carrier], standing.body.roles["hand.R"]
    place = standing.clip.positions[:, bone] + (-0.1, -0.1, 0.0)
    goal = Goal(hand, FULL, place, quat.identity(COUNT)).attached_to(bone, standing.clip)
    clip = reaching(standing.with_goals(goal), (0.2, -0.45, 1.2), (0.2, -0.45, 0.1))[0].clip
    assert_allclose(clip.positions[:, hand], goal.target(clip), atol=0.005)
    turn = quat.mul(clip.rotations[:, bone], quat.inverse(standing.clip.rotations[:, bone]))
    assert np.degrees(quat.angle(turn)).max() > 15
    assert degrees_between(clip.rotations[:, hand], turn).max() < 0.01


@pytest.mark.parametrize("lacks", ["spine", "hands"])
def test_a_simple_body_reaches_on_a_single_frame(lacks):
    skeleton = edited(ACTOR_FIGURE.skeleton, remove=["LeftHand", "RightHand"])
    if lacks == "spine":
        on_hips = dict.fromkeys(["LeftShoulder", "RightShoulder", "Neck"], "Hips")
        skeleton = edited(edited(ACTOR_FIGURE.skeleton, parents=on_hips), remove=["Spine1"])
    motion = from_retarget(held(arms(80, 90, drop=85), frames=1), skeleton, Recipe()).motion
    place = np.array([[0.2, -0.5, 0.4]])
    target = PinTarget("L", np.ones(1), place, quat.identity(1), True)
    solved = solve(with_pin_goals(motion, [target]), 0.01)
    assert_allclose(solved.palm(solved.body.limbs["arm.L"]), place, atol=0.005)
