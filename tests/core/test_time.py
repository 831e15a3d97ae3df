"""The Time step: trim, rate, reverse, mirror, the time curve and Make Loop."""

from dataclasses import replace

import numpy as np
import pytest
from beasts import BADGER, DEER
from held_poses import CROUCH
from numpy.testing import assert_allclose

from posewright.core.analysis.contacts import Contact
from posewright.core.anim.clip import loop_period
from posewright.core.anim.cycle import Cycle
from posewright.core.errors import PosewrightError
from posewright.core.math import quat, vec
from posewright.core.stack.recipe import Recipe, with_settings
from posewright.core.stack.run import run
from posewright.core.stack.sources import from_own_clip, from_retarget
from posewright.core.steps.context import SettingCurve
from support import BRUTE, IN_PLACE, LANKY, OPEN_WALK, WALK, about, degrees_between


def rough_take():
    """A walk that veers, and whose arm and trunk drift, so that no two strides are alike."""
    frames, skeleton = np.arange(len(OPEN_WALK)), OPEN_WALK.skeleton
    body = from_own_clip(OPEN_WALK, None, Recipe()).motion.body
    drift = quat.from_axis_angle(vec.LEFT, 0.004 * frames)
    bones = (body.chest, body.roles["upper_arm.L"])
    clip = OPEN_WALK.reposed({b: quat.mul(drift, OPEN_WALK.rotations[:, b]) for b in bones})
    yaw = quat.yaw(0.002 * frames)[:, None]
    turned = {"rotations": quat.mul(yaw, clip.rotations)}
    return replace(clip, skeleton=skeleton, positions=quat.rotate(yaw, clip.positions), **turned)


ROUGH = rough_take()
SOURCES = {
    "retargeted": from_retarget(ROUGH, LANKY.skeleton, Recipe()),
    "own": from_own_clip(ROUGH, None, Recipe()),
    "in place": from_own_clip(IN_PLACE.take(np.arange(75) % 32), None, Recipe()),
    "animal": from_retarget(DEER.trot(3).take(np.arange(50)), BADGER.skeleton, Recipe()),
}
CYCLE = from_retarget(WALK, BRUTE.skeleton, Recipe())
every_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)


def timed(source, curve=None, contacts=None, **settings):
    keys = {"time_curve": SettingCurve(np.array([*curve.items()], float))} if curve else {}
    return run(
        source, with_settings(Recipe(keys=keys, contacts=contacts), {"time": True} | settings)
    )


def joints(result):
    """The main joints, in leg lengths."""
    body = result.motion.body
    return result.motion.clip.positions[:, list(body.roles.values())] / body.leg_length()


@every_source
@pytest.mark.parametrize(
    ("settings", "frames"),
    [
        ({"trim_start": 11, "trim_end": 40}, slice(10, 40)),
        ({"trim_start": -5, "trim_end": 999}, slice(None)),
        ({"trim_start": 7, "trim_end": 7}, slice(6, 7)),
        ({"reverse": True}, slice(None, None, -1)),
        ({"trim_end": 41, "rate": 2.0, "reverse": True}, slice(40, None, -2)),
    ],
)
def test_whole_frames_are_the_sources_own(source, settings, frames):
    plain, result = (timed(source, foot_ik=False, **each) for each in ({}, settings))
    assert_allclose(joints(result), joints(plain)[frames], atol=1e-6)
    assert_allclose(result.motion.source_frames, plain.motion.source_frames[frames])
    assert result.motion.clip.start == 1


@every_source
@pytest.mark.parametrize("settings", [{"rate": 0.3}, {"rate": 2.7}, {"reverse": True}])
def test_feet_stay_planted_and_keep_to_their_footprints(source, settings):
    plain, result = timed(source), timed(source, **settings)
    assert result.slide < plain.slide * settings.get("rate", 1) + 0.5
    assert result.warnings == plain.warnings == []
    shown = result.motion.source_frames
    whole = np.abs(shown - shown.round()) < 1e-6
    assert (
        vec.norm(joints(result)[whole] - joints(plain)[shown[whole].round().astype(int)]).max()
        < 0.04
    )


def test_slow_motion_follows_the_true_motion_between_frames():
    every_other = from_own_clip(OPEN_WALK.take(np.arange(0, 85, 2)), None, Recipe())
    slow = timed(every_other, rate=0.5, foot_ik=False).motion.clip.positions
    straight = (OPEN_WALK.positions[:-2:2] + OPEN_WALK.positions[2::2]) / 2
    errors = [vec.norm(each - OPEN_WALK.positions[1::2]).mean() for each in (slow[1::2], straight)]
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.parametrize("reverse", [False, True])
def test_a_cycle_at_any_rate_is_still_a_cycle(reverse):
    result = timed(CYCLE, rate=1.37, reverse=reverse)
    assert len(result.motion.clip) == round(96 / 1.37) + 1
    apart = joints(result)[-1] - joints(result)[0]
    assert_allclose(apart - apart[0], 0, atol=1e-4)
    assert timed(CYCLE, rate=1.37, reverse=reverse, frames=150).warnings == []


def test_the_rate_scales_the_speed_that_travel_keeps():
    plain, fast = (timed(CYCLE, frames=100, rate=rate).speeds.speed for rate in (1.0, 1.5))
    assert fast == pytest.approx(1.5 * plain, rel=0.01)


@every_source
@pytest.mark.parametrize("more", [{}, {"root_motion": "IN_PLACE"}, {"angle": 0.4}])
def test_nothing_moves_during_a_hold(source, more):
    result = timed(source, {1: 1, 20: 20, 50: 20, 75: 45}, **more)
    assert len(result.motion.clip) == 75
    assert np.ptp(joints(result)[19:50], axis=0).max() < (0.01 if "angle" in more else 1e-6)
    assert all("only reaches frame 45" in each for each in result.warnings)


def test_a_hold_does_not_water_down_the_slide():
    skating = replace(
        OPEN_WALK,
        positions=OPEN_WALK.positions + np.outer(np.arange(85), 0.003 * vec.LEFT)[:, None],
    )
    source = from_own_clip(skating, None, Recipe())
    plain, held = (timed(source, c, foot_ik=False) for c in (None, {1: 1, 9: 9, 409: 9, 485: 85}))
    assert held.slide == pytest.approx(plain.slide, rel=0.02)
    assert "slides" in held.warnings[0]


@pytest.mark.parametrize("settings", [{"reverse": True}, {"mirror": True}, {"rate": 0.5}])
def test_the_limb_error_is_still_from_the_source(settings):
    source = from_retarget(OPEN_WALK, LANKY.skeleton, with_settings(Recipe(), {"arm_spacing": 0.8}))
    plain = timed(source).limb_error
    assert plain > 10
    assert timed(source, **settings).limb_error == pytest.approx(plain, rel=0.03)


def test_a_curve_goes_round_a_cycle_and_holds_at_the_end_of_any_other_clip():
    twice = timed(CYCLE, {1: 1, 193: 193}, foot_ik=False)
    assert_allclose(np.ptp(joints(twice)[96:] - joints(twice)[:97], axis=(0, 1)), 0, atol=1e-4)
    assert vec.norm(joints(twice)[96, 0] - joints(twice)[0, 0]) > 3
    held = timed(SOURCES["own"], {1: 1, 100: 100})
    assert np.ptp(joints(held)[84:], axis=0).max() < 1e-9
    assert "leaves the source's frames 1 to 85, first on frame 86" in held.warnings[0]


def test_corrected_contacts_stay_on_the_sources_frames_and_legs():
    given = [Contact("leg.L", 11, 21), Contact("leg.R", 31, 37)]
    result = timed(SOURCES["own"], None, given, mirror=True, reverse=True, rate=0.5, trim_end=61)
    assert result.source_contacts == given
    assert result.contacts == [Contact("leg.L", 49, 61), Contact("leg.R", 81, 101)]


def test_goals_are_retimed_with_the_poses():
    source = from_retarget(CROUCH, BRUTE.skeleton, Recipe())
    assert source.motion.goals
    plain, back = (timed(source, foot_ik=False, reverse=each) for each in (False, True))
    assert_allclose(joints(back), joints(plain)[::-1], atol=1e-6)


def test_keep_start_begins_where_the_source_does():
    source = from_own_clip(OPEN_WALK.rotated(about(vec.UP, 50)), None, Recipe())
    plain, result = timed(source), timed(source, trim_start=33, keep_start=True)
    assert_allclose(joints(result), joints(plain)[:53], atol=0.02)


@pytest.mark.parametrize(("drift", "left"), [(6, 0), (-6, 0), (25, 25)])
def test_a_loop_that_keeps_its_start_goes_straight_ahead_if_it_nearly_does(drift, left):
    gone = -OPEN_WALK.positions[:, :1, 1:2]
    aside = np.tan(np.radians(drift)) * gone * vec.LEFT
    take = replace(OPEN_WALK, positions=OPEN_WALK.positions + aside)
    result = timed(from_own_clip(take, None, Recipe()), loop=True, keep_start=True)
    x, y, _ = joints(result)[-1, 0] - joints(result)[0, 0]
    assert np.degrees(np.arctan2(x, -y)) == pytest.approx(left, abs=1)


@every_source
@pytest.mark.parametrize("more", [{}, {"foot_ik": False}, {"mirror": True, "rate": 0.7}])
def test_a_loop_closes_in_pose_and_speed_with_its_feet_planted(source, more):
    result, take = timed(source, loop=True, **more), timed(source, **more)
    cycle, rotations = joints(result), result.motion.clip.rotations
    lap = cycle[-1, 0] - cycle[0, 0]
    assert_allclose(cycle[-1] - lap, cycle[0], atol=1e-6)
    assert degrees_between(rotations[0], rotations[-1]).max() < 1e-3
    twice = np.concatenate([cycle[:-1], cycle + lap])
    sharpest = [vec.norm(np.diff(each, 2, axis=0)).max(axis=0) for each in (twice, joints(take))]
    assert (sharpest[0] < 1.3 * sharpest[1] + 1e-3).all()
    assert result.slide < 1
    assert result.warnings == []
    assert loop_period(cycle, 1.0) == len(cycle) - 1


@every_source
def test_travel_repeats_a_made_loop_as_it_is(source):
    loop, walked = timed(source, loop=True), timed(source, loop=True, frames=150)
    assert walked.warnings == []
    period = len(loop.motion.clip) - 1
    apart = joints(walked)[period:] - joints(walked)[:-period]
    assert np.ptp(apart[period:-period], axis=(0, 1)).max() < 0.01
    assert vec.norm(apart).min() > 0.5


def test_the_loop_is_whole_strides_within_the_trim_and_no_shorter_than_asked():
    first, last = timed(SOURCES["own"], loop=True, trim_start=40).timing.loop
    assert (first >= 40, last - first) == (True, 32)
    first, last = timed(SOURCES["own"], loop=True, shortest_loop=1.5).timing.loop
    assert last - first == 64


def test_a_walk_is_looped_and_not_the_stand_before_it():
    source = from_own_clip(OPEN_WALK.take(np.maximum(np.arange(-90, 85), 0)), None, Recipe())
    first, last = timed(source, loop=True).timing.loop
    assert (first > 90, last - first) == (True, 32)


def test_an_idle_loops_a_whole_sway_on_the_spot():
    stand, frames = OPEN_WALK.take(np.zeros(240, int)), np.arange(240)
    chest = SOURCES["own"].motion.body.chest
    sway = 0.2 * np.sin(frames * 2 * np.pi / 80) * (frames > 70) + 2e-4 * frames
    leaning = quat.mul(quat.from_axis_angle(vec.FORWARD, sway), stand.rotations[:, chest])
    result = timed(from_own_clip(stand.reposed({chest: leaning}), None, Recipe()), loop=True)
    first, last = result.timing.loop
    assert (first > 70, abs(last - first - 80) <= 1) == (True, True)
    assert_allclose(joints(result)[0], joints(result)[-1], atol=1e-6)


def test_a_clip_that_loops_already_is_left_as_it_is():
    assert_allclose(joints(timed(CYCLE, loop=True)), joints(timed(CYCLE)), atol=1e-6)


def test_a_clip_that_only_nearly_loops_is_closed():
    hand = SOURCES["own"].motion.body.roles["hand.L"]
    turn = quat.from_axis_angle(vec.LEFT, np.linspace(0, 0.3, len(WALK)))
    clip = WALK.reposed({hand: quat.mul(turn, WALK.rotations[:, hand])})
    result = timed(from_own_clip(clip, None, Recipe()), loop=True)
    assert result.timing.loop == (1, 97)
    assert degrees_between(*result.motion.clip.rotations[[0, -1]]).max() < 1e-3


def test_a_take_that_does_not_repeat_gets_a_warning():
    (warning, *_) = timed(SOURCES["own"], loop=True, trim_end=20, shortest_loop=0.5).warnings
    assert "The best loop is frames" in warning


def test_other_channels_are_closed_as_the_poses_are():
    cycle, signal = (
        Cycle(4, 25, 30, 8),
        np.random.default_rng(3).normal(size=(30, 3)).cumsum(axis=0),
    )
    times = np.arange(4.0, 26.0)
    closing = cycle.closing(lambda at: signal[at.astype(int)], times, np.inf)
    assert_allclose(signal[4:26] + closing, cycle.closed(signal), atol=1e-12)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trim_start": 50, "trim_end": 20}, "no frames. Its source has frames 1 to 85"),
        ({"trim_start": 200}, "no frames"),
        ({"loop": True, "trim_end": 8}, "Frames 1 to 8 of 'Actor' are too few"),
        ({"curve": {1: 1, 900_000: 85}}, "more than 100,000 frames"),
    ],
)
def test_what_cannot_be_done_is_refused(settings, message):
    with pytest.raises(PosewrightError, match=message):
        timed(SOURCES["own"], **settings)
