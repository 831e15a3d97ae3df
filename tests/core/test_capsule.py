"""The capsule's movement modes, along a whole path and one frame at a time."""

from dataclasses import astuple

import numpy as np
import pytest

from posewright.core.errors import PosewrightError
from posewright.core.matching.capsule import Abilities, CapsuleSettings
from posewright.core.matching.capsule_live import Capsule, CapsuleState
from posewright.core.matching.capsule_path import smoothed_path
from posewright.core.math import vec

FPS = 30
ABLE = Abilities(0.9, 1.2, 4.0, 1.0, 0.8, 3.0, 4.0, 3.5)
SMOOTH, SPRING, SLIDE = (CapsuleSettings(name) for name in ("SMOOTH", "SPRING", "SLIDE"))


def keyed(*keys):
    """Join keys of (seconds, x, y) with straight lines."""
    times, *columns = np.array(keys, float).T
    frames = np.arange(round(times[-1] * FPS) + 1) / FPS
    return np.column_stack([*(np.interp(frames, times, each) for each in columns), 0 * frames])


def speeds(points):
    return vec.norm(np.diff(points, axis=0)) * FPS


CORNERS = keyed((0, 0, 0), (3, 3.6, 0), (6, 3.6, 3.6), (9, 1, 1), (12, 3.6, 3.6))
ERRAND = keyed((0, 0, 0), (2, 0, 0), (5, 3.6, 0), (8, 14, 0), (10, 14, 0), (13, 14, 4), (15, 14, 4))


def test_exact_is_the_input():
    points, frames, _ = smoothed_path(CORNERS, FPS, CapsuleSettings(), ABLE)
    assert points is CORNERS
    assert frames.tolist() == list(range(len(CORNERS)))


@pytest.mark.parametrize("settings", [SMOOTH, SPRING])
@pytest.mark.parametrize("rough", [CORNERS, ERRAND, keyed((0, 0, 0), (1 / FPS, 9, 0))])
def test_it_goes_from_rest_to_rest_within_its_limits(settings, rough):
    points, frames, sliding = smoothed_path(rough, FPS, settings, ABLE)
    assert points[[0, -1]] == pytest.approx(rough[[0, -1]], abs=1e-6)
    assert speeds(points)[[0, -1]].max() < 0.1
    assert speeds(points).max() <= ABLE.run + 1e-6
    assert np.diff(frames).min() > -1e-9
    assert frames[[0, -1]] == pytest.approx([0, len(rough) - 1], abs=0.2)
    assert not sliding.any()
    if settings is SMOOTH:
        assert vec.norm(np.diff(points, 2, axis=0)).max() * FPS**2 < 1.15 * ABLE.braking


@pytest.mark.parametrize("settings", [SMOOTH, SPRING])
def test_it_keeps_the_timing_and_the_stops(settings):
    points = smoothed_path(ERRAND, FPS, settings, ABLE)[0]
    assert len(points) == len(ERRAND)
    for seconds, most in ((1, 1e-6), (3.5, 0.05), (7, 0.2), (9.3, 0.02), (11.5, 0.05)):
        frame = round(seconds * FPS)
        assert vec.norm(points[frame] - ERRAND[frame]) < most


def test_any_unit_gives_the_same_path():
    large = Abilities(*(100 * each for each in astuple(ABLE)[:-1]), ABLE.turn_rate)
    asked = np.arange(len(ERRAND)) > 6 * FPS
    metres = smoothed_path(ERRAND, FPS, SLIDE, ABLE, asked)[0]
    assert smoothed_path(100 * ERRAND, FPS, SLIDE, large, asked)[0] / 100 == pytest.approx(metres)


def test_a_slide_follows_the_slope():
    rough = keyed((0, 0, 0), (12, 42, 0))
    asked = (rough[:, 0] > 8) & (rough[:, 0] < 30)
    fall = np.tan(np.radians(10))
    down, frames, slid = smoothed_path(rough, FPS, SLIDE, ABLE, asked, lambda p: -fall * p[:, 0])
    assert np.median(speeds(down)[slid[1:]]) == pytest.approx(1.33 * ABLE.run, rel=0.01)
    assert down[slid, 0][[0, -1]] == pytest.approx([8, 30], abs=0.4)
    assert frames[slid][-1] - frames[slid][0] > 1.4 * slid.sum()
    flat, _, slid = smoothed_path(rough, FPS, SLIDE, ABLE, asked)
    assert 0.4 < slid.sum() / FPS < 1.0
    assert flat[-1] == pytest.approx(rough[-1])
    assert not smoothed_path(rough, FPS, SMOOTH, ABLE, asked)[2].any()


def test_a_path_that_takes_too_long_is_refused():
    with pytest.raises(PosewrightError, match="raise the capsule's Run"):
        smoothed_path(CORNERS, FPS, CapsuleSettings("SMOOTH", run_speed=1e-5), ABLE)


@pytest.mark.parametrize("settings", [SMOOTH, SPRING])
def test_the_live_capsule_goes_where_it_predicts(settings):
    capsule, state = Capsule(settings, ABLE), CapsuleState.at_rest(np.zeros(3), 0.0)
    steering = capsule.steering(vec.LEFT, run=True)
    places, facings = capsule.predict(state, steering, np.array([1.0, 3.0]))
    for _ in range(180):
        state = capsule.step(state, steering, 1 / 60)
    assert state.place == pytest.approx(places[1], abs=0.05)
    assert state.velocity == pytest.approx([4, 0, 0], abs=1e-3)
    assert [state.facing, facings[1]] == pytest.approx([np.pi / 2] * 2, abs=1e-3)
    state = capsule.step(state, capsule.steering(-vec.FORWARD, run=True, facing=0.0), 4.0)
    assert [*state.velocity, state.facing] == pytest.approx([0, ABLE.back, 0, 0], abs=1e-3)


def test_a_live_slide_ends_on_the_flat_and_not_on_a_slope():
    capsule, state = Capsule(SLIDE, ABLE), CapsuleState.at_rest(np.zeros(3), np.pi / 2)
    state = capsule.step(state, capsule.steering(vec.LEFT, run=True), 2.0)
    held = capsule.steering(vec.LEFT, run=True, slide=True)
    assert capsule.step(state, held, 0.3).sliding
    assert not any(capsule.step(state, held, seconds).sliding for seconds in (1.2, 2.0, 3.0))
    steep = capsule.step(state, held, 3.0, np.array([-np.tan(np.radians(40)), 0]))
    assert steep.sliding
    assert steep.velocity[0] == pytest.approx(2.13 * ABLE.run, rel=1e-3)
    assert steep.height < -10
