"""Holding feet where they were, after the body has been moved."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from posewright.core.ik.hold import HeldLimb, foot_weights, hold_limbs
from posewright.core.math import vec
from posewright.core.rig.body.find import find_body
from support import WALK

BODY = find_body(WALK.skeleton)
LEG = BODY.legs[0]


def planted(*spans, frames=150):
    mask = np.zeros(frames, bool)
    for first, last in spans:
        mask[first:last] = True
    return mask


def test_a_stepping_foot_is_held_through_its_swings_up_to_the_ends_of_the_clip():
    left = planted((20, 40), (60, 80), (100, 130))
    assert_allclose(foot_weights(np.column_stack([left, ~left]), 30.0), 1.0)


def test_a_foot_goes_with_the_body_in_a_jump_and_in_a_long_kick():
    left, right = planted((0, 30), (50, 150)), planted((0, 30), (50, 65), (135, 150))
    weights = foot_weights(np.column_stack([left, right]), 30.0)
    assert_allclose(weights[[10, 40, 100]], [(1, 1), (0, 0), (1, 0)], atol=0.02)
    assert np.abs(np.diff(weights, axis=0)).max() < 0.4


@pytest.mark.parametrize("weight", [1.0, 0.0])
def test_a_lowered_body_takes_no_foot_through_the_floor(weight):
    was, frames = LEG.joints(WALK)[2], len(WALK)
    lowered = WALK.reposed({}, {BODY.hips: np.tile(-0.2 * vec.UP, (frames, 1))})
    down = was[:, 2] < was[:, 2].min() + 1e-3
    held = HeldLimb(LEG, vec.LEFT, np.full(frames, weight), down)
    solved = hold_limbs(WALK, lowered, [held])
    ankle = LEG.joints(solved)[2]
    assert_allclose(ankle[:, :2], was[:, :2], atol=1e-6)
    assert_allclose(ankle[:, 2], was[:, 2] if weight else was[:, 2].min(), atol=1.1e-3)
    assert LEG.length(solved) == pytest.approx(LEG.length(WALK))
