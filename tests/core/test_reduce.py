"""Fitting sparse splines, on rigs that are a few lines of numpy."""

import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline

from posewright.core.reduce.reducer import Bounds, Group, reduce_groups
from posewright.core.reduce.spline import SLOPE_PULL, SplineFitter

TIMES = np.arange(200.0)


def played(spline, times=TIMES):
    return CubicHermiteSpline(spline.times, spline.values, spline.slopes)(times)


def arm(angles):
    """The elbow and the wrist of a flat arm with bones of length one: (F, 2, 3)."""
    turned = np.cumsum(angles, axis=1)
    return np.cumsum(np.stack([np.cos(turned), np.sin(turned), 0 * turned], axis=-1), axis=1)


def reduced(groups, rig, distance, planted=False, **more):
    values = np.hstack([group.values for group in groups])
    paths = rig(values)
    down = np.zeros(paths.shape[:2], bool)
    down[:, -1] = planted
    bounds = Bounds(paths, np.full(paths.shape[1], distance), down, distance / 5, distance / 5)
    splines = reduce_groups(TIMES, groups, lambda v, frames: rig(v[frames]), bounds, **more)
    errors = np.linalg.norm(rig(np.hstack([played(each) for each in splines])) - paths, axis=-1)
    return splines, errors


def waves(seed, count=1):
    rng = np.random.default_rng(seed)
    rates, phases = rng.uniform(0.02, 0.2, (2, 4, count))
    return 0.3 * np.sin(TIMES[:, None, None] * rates + 30 * phases).sum(axis=1)


@pytest.mark.parametrize("keys", [2, 3, 9, 40])
def test_slopes_are_those_of_least_squares(keys):
    rng = np.random.default_rng(keys)
    times, values = np.cumsum(rng.uniform(0.5, 1.5, 60)), rng.normal(size=(60, 1))
    keyed = np.isin(np.arange(60), [0, 59, *rng.choice(np.arange(1, 59), keys - 2, replace=False)])
    spline, samples = SplineFitter(times, values, np.full((60, 1), np.nan)).fit(keyed)
    assert np.allclose(samples, played(spline, times))
    basis = CubicHermiteSpline(times[keyed], np.zeros((keys, keys)), np.eye(keys))(times)
    level = CubicHermiteSpline(times[keyed], values[keyed], np.zeros((keys, 1)))(times)
    pull, usual = SLOPE_PULL**0.5, np.gradient(values, times, axis=0)[keyed]
    rows = np.vstack([basis, pull * np.eye(keys)])
    best = np.linalg.lstsq(rows, np.vstack([values - level, pull * usual]), rcond=None)[0]
    assert np.allclose(spline.slopes, best)


@pytest.mark.parametrize("shared", [False, True])
def test_points_stay_in_bounds_with_few_keys(shared):
    groups = [Group(waves(seed), 0.1) for seed in range(2)]
    splines, errors = reduced(groups, arm, 0.01, shared_frames=shared)
    assert 0.005 < errors.max() <= 0.01
    assert max(len(each.times) for each in splines) < 30
    assert np.array_equal(splines[0].times, splines[1].times) == shared


def test_a_channel_that_moves_no_point_keeps_to_its_own_tolerance():
    groups = [Group(waves(0, 2), 0.1), Group(waves(1), 0.02)]
    splines, _ = reduced(groups, lambda values: arm(values[:, :2]), 0.01)
    assert 0.005 < np.abs(played(splines[1]) - groups[1].values).max() <= 0.02


def test_a_cause_that_the_nudges_miss_is_still_found():
    def rig(values):  # the second channel counts only while the third is near one
        return arm(values[:, :1] + 50 * values[:, 1:2] * (np.abs(values[:, 2:] - 1) < 0.1))

    switch = (np.abs(TIMES - 190) < 3)[:, None] * 1.0
    groups = [Group(waves(0), 0.1), Group(waves(1), 0.1), Group(switch, 0.01)]
    assert reduced(groups, rig, 0.01)[1].max() <= 0.01


def test_channels_that_cancel_at_a_planted_point_still_do():
    def rig(values):
        return values.sum(axis=1)[:, None, None] * np.ones(3)

    groups = [Group(each, 0.05) for each in (waves(0), waves(1), -waves(0) - waves(1))]
    assert reduced(groups, rig, 0.05)[1].max() > 0.01
    assert reduced(groups, rig, 0.05, planted=True)[1].max() < 1e-9


def test_a_hold_is_level_and_a_loop_has_one_slope_at_its_seam():
    held = waves(2)
    held[80:120] = held[80]
    turn = TIMES[:, None] / 199 * 2 * np.pi
    groups = [Group(held, 0.1), Group(np.sin(turn + 1) + np.sin(3 * turn), 0.1, loops=True)]
    (hold, loop), _ = reduced(groups, arm, 0.02)
    assert np.ptp(played(hold, np.arange(80, 119, 0.25))) == 0
    assert loop.slopes[0] == loop.slopes[-1]
    assert loop.slopes[0] == pytest.approx((np.cos(1) + 3) * 2 * np.pi / 199, rel=0.01)
