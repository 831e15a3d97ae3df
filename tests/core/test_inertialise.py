"""Inertialisation takes the jumps in value and in velocity out of a cut."""

import numpy as np
import pytest

from posewright.core.math import quat
from posewright.core.math.inertialise import Seam

# Two pieces of 40 frames, each laid with one frame before it and two after.
TIMES = np.arange(-1.0, 42.0)
KEPT = np.r_[1:41, 44:84]
SEAM = Seam(frame=40, leave=41, enter=44, spacing=(2.0, 2.0))


@pytest.mark.parametrize("window", [(25, 55), (40, 70), (10, 40)])
def test_a_jump_in_value_and_speed_is_spread_over_the_window(window):
    laid = np.concatenate([0.1 * TIMES, 5.0 - 0.05 * TIMES])
    values = laid[KEPT]
    SEAM.smooth(values, laid, *window)
    outside = np.r_[: window[0], window[1] : 80]
    assert values[outside] == pytest.approx(laid[KEPT][outside])
    assert np.abs(np.diff(values, 2)).max() < 0.03  # the cut itself has 1.15


def test_rotations_take_the_shortest_arc_whatever_their_signs():
    before, after = np.radians(170) + 0.001 * TIMES, np.radians(-170) - 0.01 * TIMES
    laid = quat.yaw(np.concatenate([before, after]))
    laid[::3] *= -1
    rotations = laid[KEPT]
    SEAM.smooth_rotations(rotations, laid, 25, 55)
    angles = np.unwrap(2 * np.arctan2(rotations[:, 3], rotations[:, 0]))
    assert np.ptp(angles) < np.radians(30)
    assert np.abs(np.diff(angles, 2)).max() < 0.004
