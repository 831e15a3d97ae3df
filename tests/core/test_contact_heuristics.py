"""Each rule of the contact detector, shown by the fault that it prevents."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from posewright.core.analysis.contacts import Footfall, find_foot_contacts, footfall, hover
from posewright.core.math import quat, vec
from posewright.core.math.time_filter import TimeFilter, runs
from posewright.core.rig.body.find import find_body
from posewright.core.rig.sole import find_soles
from support import ACTOR_FIGURE

BODY = find_body(ACTOR_FIGURE.skeleton)
SOLES = find_soles(BODY, quat.identity(len(BODY.skeleton)))
LEG = BODY.leg_length()
FPS, FRAMES = 120, 600
FILTER = TimeFilter(FPS)
MAX_SPEED, MAX_HEIGHT = 0.3, 0.1
SWING = (0.2, 8.0)  # a height in leg lengths and a relative speed
REST = (0.0, 0.1)


def feet_doing(*phases):
    """Both feet go through (frames, height, speed) phases, with heel and ball together."""
    counts, heights, speeds = zip(*phases, strict=True)
    heights, speeds = (np.tile(np.repeat(each, counts), (2, 2, 1)) for each in (heights, speeds))
    return Footfall(heights * LEG, speeds, LEG)


def detected(*phases, time_filter=FILTER):
    return find_foot_contacts(SOLES, feet_doing(*phases), time_filter, 0.0, MAX_HEIGHT)[0]


def planted_between_swings(*phases):
    """The runs of planted frames, counted from the start of the first phase."""
    return (runs(detected((50, *SWING), *phases, (50, *SWING)).planted) - 50).tolist()


def standing(offsets):
    """The rest pose, moved by (frames, 3) offsets in leg lengths."""
    clip = BODY.rest.take(np.zeros(len(offsets), int))
    return replace(clip, positions=clip.positions + LEG * offsets[:, None], fps=FPS)


def measured(clip):
    return footfall(BODY, clip, SOLES, FILTER, np.zeros(3), MAX_SPEED)


def steadily(speed):
    """Offsets that go forward at this many leg lengths a second."""
    return np.outer(np.arange(FRAMES) / FPS * speed, vec.FORWARD)


def with_hips_moved(clip, offsets):
    positions = clip.positions.copy()
    positions[:, [leg.upper for leg in BODY.legs]] += LEG * offsets[:, None]
    return replace(clip, positions=positions)


def hover_of(*phases):
    """The gap found, in leg lengths, when the whole body is at the feet's height."""
    feet = feet_doing(*phases)
    clip = standing(np.outer(feet.heights[0, 0] / LEG, vec.UP))
    gap = hover(BODY, clip, feet, FILTER, 0.0)
    return None if gap is None else gap / LEG


@pytest.mark.parametrize(("pace", "planted"), [(0.0, False), (4.0, True)])
def test_a_foot_that_creeps_is_planted_only_under_a_runner(pace, planted):
    clip = with_hips_moved(standing(steadily(0.6)), steadily(pace))
    assert ((measured(clip).speeds < 1) == planted).all()


def test_a_jolt_of_the_hips_does_not_plant_a_moving_foot():
    jolt = np.outer(np.arange(FRAMES) > 300, 0.2 * vec.FORWARD)
    assert measured(with_hips_moved(standing(steadily(0.6)), jolt)).speeds.min() > 1


def test_capture_jitter_does_not_lift_a_standing_foot():
    jitter = np.random.default_rng(0).normal(scale=0.002, size=(FRAMES, 3))
    assert measured(standing(jitter)).speeds[..., 10:-10].max() < 1


def test_a_ball_that_stays_down_is_planted_while_the_foot_bone_slips():
    clip, toes = standing(steadily(1.0)), [leg.toe for leg in BODY.legs]
    clip.positions[:, toes] = clip.positions[0, toes]
    speeds = measured(clip).speeds
    assert speeds[:, 1].max() < 1 < speeds[:, 0].min()


def test_a_swing_that_cuts_through_the_floor_does_not_lower_it():
    assert feet_doing((100, *REST), (100, -0.1, 8.0)).floor == 0


def test_one_rest_below_the_floor_does_not_lower_it():
    assert feet_doing((100, *REST), (5, -0.1, 0.1)).floor == 0


def test_a_long_stay_on_a_step_does_not_raise_the_floor():
    assert feet_doing((100, *REST), (400, 0.2, 0.1)).floor == 0


def test_the_floor_is_in_the_middle_of_noisy_contacts():
    assert feet_doing((100, -0.01, 0.1), (100, *REST), (100, 0.01, 0.1)).floor == 0


def test_feet_that_never_rest_have_a_floor_that_ignores_a_glitch():
    assert feet_doing((100, 0.0, 8.0), (1, -0.5, 8.0), (200, *SWING)).floor == 0


@pytest.mark.parametrize(("height", "expected"), [(0.0, [[0, 60]]), (0.02, [[0, 20], [40, 60]])])
def test_a_skid_stays_planted_only_right_on_the_floor(height, expected):
    assert planted_between_swings((20, *REST), (20, height, 1.3), (20, *REST)) == expected


def test_a_sprinters_foot_lands_though_it_is_never_seen_at_rest():
    assert planted_between_swings((8, 0.02, 2.0)) == [[0, 8]]


@pytest.mark.parametrize(("height", "speed"), [(0.02, 5.0), (0.06, 2.0)])
def test_a_swing_that_passes_near_the_floor_does_not_land(height, speed):
    assert planted_between_swings((8, height, speed)) == []


def test_a_foot_is_not_planted_early_as_it_glides_in_to_rest():
    assert planted_between_swings((10, 0.02, 2.0), (30, *REST)) == [[10, 40]]


def test_a_flicker_does_not_release_the_foot():
    assert planted_between_swings((20, *REST), (2, 0.0, 4.0), (20, *REST)) == [[0, 42]]


def test_a_blip_does_not_snag_a_swinging_foot():
    assert planted_between_swings((2, *REST)) == []


def test_a_contact_that_the_clip_cuts_short_is_kept():
    planted = detected((2, *REST), (50, *SWING), (2, *REST)).planted
    assert runs(planted).tolist() == [[0, 2], [52, 54]]


def test_a_blip_on_the_seam_of_a_loop_is_dropped():
    loop = TimeFilter(FPS, period=52)
    assert not detected((1, *REST), (50, *SWING), (1, *REST), time_filter=loop).planted.any()


@pytest.mark.parametrize(("gap", "footprints"), [(10, 1), (30, 2)])
def test_only_a_real_swing_makes_a_new_footprint(gap, footprints):
    foot = detected((30, *REST), (gap, *SWING), (30, *REST))
    assert (len(runs(foot.planted)), len(runs(foot.stances(FILTER)))) == (2, footprints)


def test_a_foot_on_a_step_is_planted():
    assert planted_between_swings((60, 0.3, 0.1)) == [[0, 60]]


def test_the_top_of_a_kick_is_not_a_step():
    assert planted_between_swings((12, 0.3, 0.1)) == []


def test_a_foot_that_drifts_in_the_air_is_not_on_a_step():
    assert planted_between_swings((60, 0.3, 0.8)) == []


def test_a_floating_body_is_grounded_without_a_jerk():
    gap = hover_of((200, *REST), (400, 0.2, 2.0))
    assert_allclose(gap[[100, 400]], [0.0, 0.2], atol=1e-9)
    assert np.abs(np.diff(gap)).max() < 0.03


def test_jumps_are_not_floating():
    assert hover_of(*[(60, *REST), (70, 0.2, 2.0)] * 4, (60, *REST)) is None


@pytest.mark.parametrize(
    ("frames", "height", "speed"),
    [
        pytest.param(400, 0.05, 2.0, id="on tiptoe"),
        pytest.param(400, 0.6, 2.0, id="swimming"),
        pytest.param(400, 0.2, 0.1, id="on a step"),
        pytest.param(90, 0.2, 2.0, id="in a leap that the clip cuts short"),
    ],
)
def test_a_body_that_is_meant_to_be_high_stays_there(frames, height, speed):
    assert hover_of((200, *REST), (frames, height, speed)) is None


def test_a_body_on_its_hands_is_not_floating():
    clip = standing(np.tile(0.2 * vec.UP, (FRAMES, 1)))
    clip.positions[:, [arm.end for arm in BODY.arms], 2] = 0.0
    assert hover(BODY, clip, feet_doing((FRAMES, 0.2, 2.0)), FILTER, 0.0) is None
