"""Steps on stairs and steep slopes."""

import numpy as np
import pytest
from beasts import DEER
from numpy.testing import assert_allclose
from terrains import Formula, flat, hills, ramp

from posewright.core.math.time_filter import runs
from posewright.core.math.vec import FORWARD
from posewright.core.steps.locomotion.climb import find_climb
from posewright.core.steps.scene import PathInput
from posewright.services.demo.walk import make_walk
from support import ACTOR_FIGURE, IN_PLACE, path_of, warp

LINE = np.outer([0.0, 0.0, 12.0], FORWARD)
UP_AND_DOWN = [*range(1, 8), *range(7, 0, -1)]


def flights(tread, start=2.0, rise=0.15):
    """Eight risers up along -Y, a landing of 2 m, and eight down."""

    def height(x, y):
        risers = (np.floor((-y - at) / tread) + 1 for at in (start, start + 7 * tread + 2))
        return rise * np.subtract(*(np.clip(each, 0, 8) for each in risers))

    return height


def treads(result, legs=(0, 1)):
    """The tread of each footprint in turn, counted from the floor, without those on a landing."""
    motion, prints = result.motion, []
    for leg in legs:
        ankle = motion.soles[leg].leg.joints(motion.clip)[2][:, 2] - motion.soles[leg].depth
        middles = runs(motion.foot_contacts[leg].planted).sum(axis=1) // 2
        prints += [(frame, round(ankle[frame] / 0.15)) for frame in middles]
    return [tread for _, tread in sorted(prints) if 0 < tread < 8]


def test_a_flight_allows_one_tread_at_a_walk_and_two_at_a_run():
    climb = find_climb(Formula((flights(0.3),)), LINE, 0.5, 0.9)
    where = np.array([0.2, 3.0, 7.0, 11.0])  # before, going up, coming down, after
    assert_allclose(climb.flights[0], 2 + 0.3 * np.arange(8), atol=0.003)
    assert_allclose(climb.step_limit(where, False), [np.inf, 0.3, 0.3, np.inf], rtol=0.01)
    assert_allclose(climb.step_limit(where, True), [np.inf, 0.6, 0.6, np.inf], rtol=0.01)
    assert climb.on_stairs(where).tolist() == [False, True, True, False]
    assert_allclose(climb.rate(where), [1, 0.82, 0.92, 1], atol=0.01)


@pytest.mark.parametrize("height", [hills, flat(0.0), flat(np.nan), lambda x, y: 0.15 * (y < -4)])
def test_gentle_ground_and_a_kerb_are_no_climb(height):
    climb, where = find_climb(Formula((height,)), LINE, 0.5, 0.9), np.linspace(0, 12, 50)
    assert climb.step_limit(where, False).min() > 0.9
    assert not climb.on_stairs(where).any()


def test_a_line_of_no_length_is_easy():
    climb = find_climb(Formula((ramp,)), LINE[:2], 0.5, 0.9)
    assert (climb.step_limit(np.zeros(1), False)[0], climb.rate(np.zeros(1))[0]) == (np.inf, 1)


@pytest.mark.parametrize("tread", [0.25, 0.3, 0.35])
@pytest.mark.parametrize("start", [2.0, 2.1, 2.2])
def test_a_walk_takes_stairs_one_at_a_time(tread, start):
    result = warp(IN_PLACE, PathInput("Line", LINE), ground=(flights(tread, start),))
    assert treads(result) == UP_AND_DOWN
    assert (result.slide < 1, result.ground_error < 1, result.warnings) == (True, True, [])
    assert path_of(result.motion.clip, ACTOR_FIGURE, "hips")[-1, 1] == pytest.approx(-12, abs=0.06)


@pytest.mark.parametrize("more", [{}, {"angle": 0.5}, {"speed_scale": 1.15}])
def test_so_does_a_walk_with_no_path(more):
    assert treads(warp(IN_PLACE, ground=(flights(0.3),), frames=600, **more)) == UP_AND_DOWN


@pytest.mark.parametrize(("speed", "warned"), [(0.5, False), (1.1, True)])
def test_an_object_is_kept_up_with_by_quicker_steps(speed, warned):
    points = np.outer(np.arange(0, 11, speed / 30), FORWARD)
    result = warp(IN_PLACE, PathInput("Capsule", points, 1), ground=(flights(0.3),), stride=True)
    assert treads(result) == UP_AND_DOWN
    hips = path_of(result.motion.clip, ACTOR_FIGURE, "hips")
    assert np.abs(hips - points)[:, :2].max() < 0.35
    assert any("times as quick" in each for each in result.warnings) == warned


@pytest.mark.parametrize("start", [2.0, 2.08, 2.16, 2.24])
@pytest.mark.parametrize("tread", [0.29, 0.33])
def test_any_motion_with_steps_of_about_a_tread_is_put_on_the_treads(start, tread):
    steps = {"speed_scale": 0.5, "min_rate": 1.0}  # of 31 cm
    clip = warp(make_walk(ACTOR_FIGURE, cycles=18), **steps).motion.clip
    clip = clip.take(np.arange(len(clip) - 9))
    assert treads(warp(clip, ground=(flights(tread, start),))) == UP_AND_DOWN


def test_four_legs_take_stairs_one_at_a_time():
    result = warp(DEER.trot(), PathInput("Line", LINE), ground=(flights(0.28),))
    for rank in (1, 2):
        pair = [n for n, sole in enumerate(result.motion.soles) if sole.leg.rank == rank]
        assert treads(result, pair) == UP_AND_DOWN


def test_steps_are_shorter_and_slower_the_steeper_the_slope():
    def pace(degrees, **more):
        slope = (lambda x, y: -y * np.tan(np.radians(degrees)),)
        speeds = warp(IN_PLACE, ground=slope, frames=90, **more).speeds
        return speeds.step_length, speeds.play_rate

    assert pace(5) == pace(30, shorten_steps=0.0) == pace(30, slope_influence=0.0) == (1, 1)
    assert pace(30) == pytest.approx((0.45, 0.82), abs=0.03)
    assert pace(-30) == pytest.approx((0.45, 0.92), abs=0.03)
    assert pace(30, shorten_steps=0.5) == pytest.approx((0.73, 0.91), abs=0.03)
    assert pace(30)[0] < pace(20)[0] < 0.9
