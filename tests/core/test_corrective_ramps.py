"""The ramps of generated correctives, against the solver of the pose drivers that they make."""

import numpy as np
import pytest

from posewright.core.correctives.ramps import ramps_for
from posewright.core.math import quat
from posewright.core.pose_driver.solver import Solver


@pytest.mark.parametrize("axis", "XYZ")
def test_a_ramps_driver_gives_its_values_in_any_pose(axis):
    random = np.random.default_rng(0)
    ramps = ramps_for(random.normal(0.2, 0.8, (300, 3)), axis)
    poses = quat.normalize(random.normal(size=(200, 4)))
    assert {each.is_slanted for each in ramps} == {True, False}
    for ramp in ramps[::7]:
        weights = Solver(ramp.driver("Shape", "bone", "")).weights(poses[:, None])
        wanted = ramp.value_at(quat.to_rotvec(poses))
        np.testing.assert_allclose(weights @ ramp.values, wanted, atol=1e-3)
