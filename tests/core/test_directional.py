"""The directional solver, holding, and the inversion of a deformation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from posewright.core.pose_driver.model import Driver, Target, Transform
from posewright.core.pose_driver.settings import DISTANCES, DriverSettings
from posewright.core.pose_driver.solver import Solver
from posewright.core.pose_driver.unskin import unskin


def turns(vectors):
    """One source bone's quaternions from rotation vectors, (n, 1, 4)."""
    return np.roll(Rotation.from_rotvec(vectors).as_quat(), 1, axis=-1)[:, None]


def solver_at(vectors, **settings):
    targets = [
        Target(str(n), [Transform.of((0, 0, 0), q[0])]) for n, q in enumerate(turns(vectors))
    ]
    return Solver(Driver("D", ["bone"], DriverSettings(**settings), targets=targets))


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("solver", ["DIRECTIONAL", "INTERPOLATIVE"])
@pytest.mark.parametrize("hold", [False, True])
def test_each_target_has_all_the_weight_at_its_pose_and_none_at_rest(distance, solver, hold):
    vectors = np.random.default_rng(0).normal(0, 0.7, (9, 3))
    made = solver_at(vectors, solver=solver, distance=distance, hold=hold, zero_at_rest=True)
    assert_allclose(made.weights(turns([*vectors, (0, 0, 0)])), np.eye(10, 9), atol=1e-5)


def test_targets_along_one_swing_blend_as_linear_interpolation_does():
    knots, axis = np.array([-0.6, 0, 0.4, 1.5, 2.4]), np.array([0.6, 0, 0.8])
    angles = np.linspace(-1.5, 3, 50)
    made = solver_at(knots[:, None] * axis, solver="DIRECTIONAL", hold=True, threshold=0.0)
    expected = np.transpose([np.interp(angles, knots, row) for row in np.eye(5)])
    assert_allclose(made.weights(turns(angles[:, None] * axis)), expected, atol=1e-9)


@pytest.mark.parametrize("solver", ["DIRECTIONAL", "INTERPOLATIVE", "ADDITIVE"])
def test_holding_has_no_jump_and_changes_nothing_within_the_targets(solver):
    vectors = np.array([(0, 0, 0), (1.2, 0, 0), (0, 0, 1.0), (-0.5, 0, 0)])
    held, free = (solver_at(vectors, solver=solver, hold=each) for each in (True, False))
    assert_allclose(held.weights(turns(vectors * 2)), free.weights(turns(vectors)), atol=1e-6)
    assert_allclose(held.weights(turns(vectors / 2)), free.weights(turns(vectors / 2)), atol=1e-6)
    around = np.linspace(0, 2 * np.pi, 2000)
    circle = 2 * np.transpose([np.cos(around), 0 * around, np.sin(around)])
    assert np.abs(np.diff(held.weights(turns(circle)), axis=0)).max() < 0.02


def test_a_target_opposite_to_rest_is_warned_of():
    assert "opposite to rest" in solver_at([(3.1, 0, 0)], solver="DIRECTIONAL").warnings[0]


def test_unskinning_inverts_a_blend_of_rotations_and_survives_a_collapsed_one():
    rng = np.random.default_rng(0)
    start, shares = rng.normal(size=(50, 3)), np.linspace(0, 0.5, 50)[:, None, None]
    for angle, exact in ((2.0, True), (np.pi, False)):
        matrices = (1 - shares) * np.eye(3) + shares * Rotation.from_rotvec(
            (0, angle, 0)
        ).as_matrix()

        def deform(points, matrices=matrices):
            return (matrices @ points[..., None])[..., 0] + 1

        wanted = deform(start) + rng.normal(0, 0.01, (50, 3))
        points, miss = unskin(deform, wanted, start)
        assert (miss < 1e-9, np.abs(points - start).max() < 3) == (exact, True)
        assert_allclose(deform(points)[:45], wanted[:45], atol=1e-9)
