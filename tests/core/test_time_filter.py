from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from posewright.core.anim.clip import loop_period, without_lead_in
from posewright.core.math.time_filter import TimeFilter, run_means, runs
from support import IN_PLACE, OPEN_WALK, WALK


@pytest.mark.parametrize(("period", "mode"), [(None, "nearest"), (40, "wrap")])
def test_filters_match_scipy(period, mode):
    x, time_filter = np.random.default_rng(0).normal(size=(40, 2)), TimeFilter(10.0, period)
    blurred = ndimage.gaussian_filter1d(x, 2.0, axis=0, mode=mode, truncate=3)
    assert_allclose(time_filter.smooth(x, 0.2), blurred)
    assert_allclose(
        time_filter.running_max(x, 0.3), ndimage.maximum_filter1d(x, 7, axis=0, mode=mode)
    )


@pytest.mark.parametrize("count", [1, 2, 3, 8, 37])
def test_fit_is_the_least_squares_answer(count):
    rng = np.random.default_rng(count)
    steps, goal = rng.normal(size=(2, count, 3))
    stiffness, pull = rng.uniform(0.1, 50, size=(2, count))
    a, b = np.sqrt(stiffness[:-1, None]) * 30, np.sqrt(pull[:, None])
    rows = np.vstack([a * np.diff(np.eye(count), axis=0), b * np.eye(count)])
    expected = np.linalg.lstsq(rows, np.vstack([a * steps[:-1], b * goal]), rcond=None)[0]
    assert_allclose(
        TimeFilter(30.0).least_squares(steps, stiffness, goal, pull), expected, atol=1e-8
    )


def test_runs():
    mask = np.array([1, 1, 0, 0, 1], bool)
    assert runs(mask).tolist() == [[0, 2], [4, 5]]
    assert run_means(mask, np.arange(5.0))[mask].tolist() == [0.5, 0.5, 4]


def test_loops_are_found_with_or_without_a_repeated_frame():
    assert loop_period(WALK.positions, 1.0) == 96
    assert loop_period(IN_PLACE.positions[:-1], 1.0) == 32
    assert loop_period(OPEN_WALK.positions, 1.0) is None


@pytest.mark.parametrize("count", [0, 1, 2])
def test_leading_rest_frames_are_counted(count):
    joints = np.concatenate([np.tile(WALK.skeleton.heads, (count, 1, 1)), WALK.positions])
    clip, held = without_lead_in(
        replace(WALK, positions=joints, rotations=np.ones((len(joints), 1, 4)))
    )
    assert held == count
    assert_allclose(clip.positions[0], WALK.positions[0])


def test_more_signals_are_smoothed_than_numpy_broadcasts_at_once():
    signals, time_filter = np.random.default_rng(0).normal(size=(20, 100)), TimeFilter(30.0)
    last = time_filter.smooth(signals[:, -1], 0.1)
    assert np.allclose(time_filter.smooth(signals, 0.1)[:, -1], last)
