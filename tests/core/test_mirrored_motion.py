"""The mirror image of a motion, checked against joints that are reflected one by one."""

import numpy as np
import pytest
from beasts import BADGER, DEER
from held_poses import CROUCH
from numpy.testing import assert_allclose

from posewright.core.ik.mirror import mirrored, start_plane
from posewright.core.ik.solver import solve
from posewright.core.math import vec
from posewright.core.rig.body.model import other_side
from posewright.core.stack.recipe import Recipe
from posewright.core.stack.sources import from_own_clip, from_retarget
from support import BRUTE, IN_PLACE, LANKY, OPEN_WALK, WALK, about, degrees_between

SOURCES = {
    "loop": lambda: from_retarget(WALK, LANKY.skeleton, Recipe()),
    "hands on the floor": lambda: from_retarget(CROUCH, BRUTE.skeleton, Recipe()),
    "animal": lambda: from_retarget(DEER.trot(2), BADGER.skeleton, Recipe()),
    "own, turned": lambda: from_own_clip(OPEN_WALK.rotated(about(vec.UP, 70)), None, Recipe()),
    "own in place": lambda: from_own_clip(IN_PLACE, None, Recipe()),
}


def assert_reflected(motion, image, plane, tolerance):
    roles = motion.body.roles
    for name, bone in roles.items():
        joint = motion.clip.positions[:, roles[other_side(name)]]
        wanted = joint - 2 * np.outer((joint - plane.point) @ plane.normal, plane.normal)
        assert_allclose(image.clip.positions[:, bone], wanted, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("kind", SOURCES)
def test_joints_goals_and_contacts_change_sides(kind):
    motion = SOURCES[kind]().motion
    image, plane = mirrored(motion), start_plane(motion)
    assert_reflected(motion, image, plane, 2e-3)
    assert_reflected(solve(motion, 0.01), solve(image, 0.01), plane, 2e-3)
    contacts = {each.leg: each.planted for each in motion.foot_contacts}
    for each in image.foot_contacts:
        assert (each.planted == contacts[other_side(each.leg)]).all()
    again = mirrored(image, plane)
    assert_allclose(again.clip.positions, motion.clip.positions, atol=1e-6)
    assert degrees_between(again.clip.rotations, motion.clip.rotations).max() < 1e-3
