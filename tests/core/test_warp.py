"""Stride, Orientation and Travel, on the walk made in code."""

from dataclasses import replace
from math import radians

import numpy as np
import pytest
from numpy.testing import assert_allclose

from posewright.core.anim.clip import Clip
from posewright.core.errors import PosewrightError
from posewright.core.math import quat, vec
from posewright.core.steps.scene import PathInput
from posewright.services.demo.walk import CYCLE, STRIDE
from support import (
    ACTOR_FIGURE,
    BRUTE,
    IN_PLACE,
    OPEN_WALK,
    WALK,
    degrees_between,
    path_of,
    rotation_of_bone,
    solve,
    warp,
)

LEG = ACTOR_FIGURE.build.leg
SPEED = STRIDE * LEG * 30 / CYCLE
CLIPS = {"loop": WALK, "open": OPEN_WALK, "in place": IN_PLACE}
every_clip = pytest.mark.parametrize("clip", CLIPS.values(), ids=CLIPS)


def at(result, key):
    return path_of(result.motion.clip, ACTOR_FIGURE, key)


def velocity(result):
    hips = at(result, "hips")
    ground_velocity = np.atleast_2d(result.motion.ground_velocity).mean(axis=0)
    return ((hips[-1] - hips[0]) * 30 / (len(hips) - 1) - ground_velocity) * vec.FLAT


def heading(result, key):
    rotations = rotation_of_bone(result.motion.clip, ACTOR_FIGURE, key)
    return np.degrees(vec.azimuth(quat.rotate(rotations, vec.FORWARD)))


def apart(a, b):
    return (a - b + 180) % 360 - 180


def assert_sound(result):
    """Feet that are flat on the floor are still, and no knee flips, jerks or stretches."""
    clip = result.motion.clip
    ground_velocity = np.broadcast_to(result.motion.ground_velocity, (len(clip), 3))[:-1]
    for side in "LR":
        hip, knee, ankle, toe = (
            at(result, f"{k}.{side}") for k in ("thigh", "shin", "foot", "toe")
        )
        down = np.maximum(toe[1:, 2], toe[:-1, 2]) < ACTOR_FIGURE.at("toe.L")[2] + 0.004
        assert down.mean() > 0.2
        assert np.median(vec.norm(np.diff(toe, axis=0) * 30 - ground_velocity)[down]) < 0.03 * LEG
        left = quat.rotate(rotation_of_bone(clip, ACTOR_FIGURE, f"thigh.{side}"), vec.LEFT)
        assert vec.dot(vec.cross(knee - hip, ankle - knee), left).min() > 0
        assert np.degrees(np.abs(np.diff(vec.angle(knee - hip, ankle - knee), 2))).max() < 25
        assert_allclose(vec.norm(knee - hip) + vec.norm(ankle - knee), LEG, rtol=1e-3)
    assert result.slide < 1


@every_clip
def test_neutral_settings_give_back_the_source(clip):
    result = warp(clip, speed_scale=1.0, angle=0.0, foot_ik=False).motion.clip
    assert_allclose(result.positions, clip.positions, atol=1e-6)
    assert degrees_between(result.rotations, clip.rotations).max() < 1e-3


@every_clip
@pytest.mark.parametrize("scale", [0.81, 0.93, 1.19])
def test_a_speed_is_reached_by_rate_and_step_together(clip, scale):
    result = warp(clip, speed=scale * SPEED)
    assert vec.norm(velocity(result)) == pytest.approx(scale * SPEED, rel=0.02)
    assert (len(clip) - 1) / (len(result.motion.clip) - 1) == pytest.approx(scale**0.5, abs=0.025)
    assert result.warnings == []
    assert_sound(result)


@pytest.mark.parametrize("repeated", [True, False])
def test_a_warped_cycle_still_loops(repeated):
    cycle = IN_PLACE.take(np.arange(CYCLE + repeated))
    result = warp(cycle, speed_scale=1.17, angle=radians(130)).motion.clip
    whole = warp(IN_PLACE, speed_scale=1.17, angle=radians(130)).motion.clip
    assert_allclose(whole.positions[0], whole.positions[-1], atol=1e-4)
    assert len(result) == len(whole) - (not repeated)
    assert_allclose(result.positions, whole.positions[: len(result)], atol=0.01)


def test_the_pelvis_comes_down_as_the_stride_grows():
    low, usual = (at(warp(WALK, speed_scale=s, max_rate=1.0), "hips")[:, 2] for s in (1.25, 1.0))
    assert usual.min() - low.min() > 0.02 * LEG


def test_limits_hold_and_say_what_was_reached():
    result = warp(WALK, speed_scale=3.0)
    assert vec.norm(velocity(result)) == pytest.approx(1.2 * 1.3 * SPEED, rel=0.01)
    assert "faster clip" in result.warnings[0]
    assert f"Reached a speed of {1.56 * SPEED:.3g}, not {3 * SPEED:.3g}" in result.warnings[1]
    assert "slower clip" in warp(WALK, speed_scale=0.7).warnings[0]
    assert len(warp(WALK, speed_scale=0.7, min_rate=1.0).motion.clip) == len(WALK)
    only_rate = warp(WALK, speed_scale=0.5, min_rate=0.5, min_step=1.0)
    assert len(only_rate.motion.clip) == 2 * len(WALK) - 1


def test_steps_grow_only_along_the_stride_direction():
    along, across = (
        vec.norm(velocity(warp(WALK, speed_scale=1.2, max_rate=1.0, stride_direction=angle)))
        for angle in (0.0, np.pi / 2)
    )
    assert (along, across) == pytest.approx((1.2 * SPEED, SPEED), rel=0.01)


def test_influences_are_gradual():
    half = {"stride_influence": 0.5, "orientation_influence": 0.5}
    went = velocity(warp(WALK, speed_scale=1.2, angle=radians(60), **half))
    assert (vec.norm(went), np.degrees(vec.azimuth(went))) == pytest.approx((1.1 * SPEED, 30), 0.01)


@every_clip
@pytest.mark.parametrize("degrees", [60, -90, 135, 180, -120])
def test_travel_turns_and_the_chest_does_not(clip, degrees):
    result = warp(clip, angle=radians(degrees))
    assert abs(apart(np.degrees(vec.azimuth(velocity(result))), degrees)) < 2
    assert abs(heading(result, "spine3").mean()) < 2
    feet = degrees if abs(degrees) <= 90 else apart(degrees, 180)
    assert heading(result, "hips").mean() == pytest.approx(0.8 * feet, abs=2)
    assert np.median(heading(result, "foot.L")) == pytest.approx(feet, abs=3)
    assert_sound(result)


def test_the_turn_is_spread_over_the_chosen_bones_or_not():
    def spine(**options):
        result = warp(WALK, angle=radians(60), hip_share=1.0, **options)
        return [heading(result, f"spine{n}").mean() for n in (1, 2, 3)]

    assert_allclose(spine(), [40, 20, 0], atol=1)
    assert_allclose(spine(spread=False), [0, 0, 0], atol=1)
    assert_allclose(spine(spine=["Spine3", "Spine2"]), [60, 30, 0], atol=1)
    with pytest.raises(PosewrightError, match="'LeftLeg' is no spine bone"):
        spine(spine=["LeftLeg"])


def leg_gap(result):
    """The least distance between the centre lines of the legs, from mid-thigh down."""
    lines = []
    for side in "LR":
        hip, *rest = (at(result, f"{k}.{side}") for k in ("thigh", "shin", "foot", "toe"))
        joints = [(hip + rest[0]) / 2, *rest]
        lines.append(
            np.concatenate([np.linspace(a, b, 8) for a, b in zip(joints, rest, strict=False)])
        )
    return vec.norm(lines[0][:, None] - lines[1][None]).min()


@pytest.mark.parametrize("frames", [100, 170, 260])
@pytest.mark.parametrize("turns", [1.0, -1.0, 2.0])
def test_a_keyed_angle_goes_round_without_wringing_or_crossing(frames, turns):
    keys = {"angle": lambda frame: turns * np.pi * np.clip(frame / frames, 0, 1)}
    result = warp(IN_PLACE, keys=keys, orientation=True, frames=frames + 30)
    steps = np.diff(at(result, "hips"), axis=0)
    assert abs(apart(np.degrees(vec.azimuth(steps[-16:].sum(axis=0))), 180 * turns)) < 12
    assert np.abs(heading(result, "spine3")).max() < 8
    assert np.abs(heading(result, "hips")).max() < 80
    assert np.abs(np.diff(heading(result, "hips"))).max() < 9
    assert leg_gap(result) > 0.1 * LEG
    assert result.slide < 1


def test_a_sudden_angle_is_eased():
    keys = {"angle": lambda frame: radians(70) * (frame > 40)}
    quick, slow = (
        np.abs(np.diff(heading(warp(WALK, keys=keys, turn_smoothing=s), "hips"))).max()
        for s in (0.2, 0.6)
    )
    assert slow < 0.7 * quick < 4


def test_a_keyed_speed_is_followed():
    keys = {"speed_scale": lambda frame: np.where(frame < 100, 0.8, 1.2)}
    hips = at(result := warp(IN_PLACE, keys=keys, stride=True, frames=200), "hips")
    speeds = [(hips[a, 1] - hips[a + 70, 1]) * 30 / 70 / SPEED for a in (10, 120)]
    assert_allclose(speeds, [0.8, 1.2], rtol=0.01)
    assert result.slide < 1


def arc(radius=3.0, rotations=0.5, count=200):
    angles = np.linspace(0, 2 * np.pi * rotations, count)
    return radius * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=-1)


@every_clip
def test_a_curve_is_walked_to_its_end_without_a_seam(clip):
    result = warp(clip, path_input=PathInput("Arc", arc()), speed=1.3)
    hips = at(result, "hips")
    assert len(hips) == pytest.approx(3 * np.pi / 1.3 * 30, abs=2)
    assert_allclose(vec.norm(hips * vec.FLAT), 3.0, atol=0.04)
    assert_allclose(hips[[0, -1], :2], [[3, 0], [-3, 0]], atol=0.06)
    tangent = np.degrees(vec.azimuth(vec.cross(vec.UP, hips)))
    assert np.abs(apart(heading(result, "spine3"), tangent)).max() < 12
    hands = vec.norm(np.diff(at(result, "hand.L"), 2, axis=0))
    assert (
        hands.max() < 2 * vec.norm(np.diff(path_of(WALK, ACTOR_FIGURE, "hand.L"), 2, axis=0)).max()
    )
    assert ("does not loop" in str(result.warnings)) == (clip is OPEN_WALK)
    assert_sound(result)


def test_frames_go_round_a_closed_curve_and_past_an_open_one():
    hips = at(warp(IN_PLACE, path_input=PathInput("Ring", arc(2.0, 1.0)), frames=700), "hips")
    assert_allclose(vec.norm(hips * vec.FLAT), 2.0, atol=0.04)
    assert np.ptp(np.unwrap(vec.azimuth(hips))) == pytest.approx(699 / 30 * SPEED / 2, rel=0.01)
    line = PathInput("Line", np.array([[0, 0, 0], [1.0, 0, 0]]))
    assert at(warp(IN_PLACE, path_input=line, frames=91), "hips")[-1, 0] == pytest.approx(
        3 * SPEED, 0.01
    )


def test_a_sharp_corner_is_rounded():
    result = warp(
        IN_PLACE, path_input=PathInput("L", np.array([[0, 0, 0], [0, -3, 0], [3.0, -3, 0]]))
    )
    assert_sound(result)
    assert leg_gap(result) > 0.1 * LEG


def test_the_chest_aims_at_a_look_target():
    target = np.array([[2.0, -5.0, 1.0]])
    line = PathInput("Line", np.array([[0, 0, 0], [0, -10.0, 0]]))
    result = warp(IN_PLACE, path_input=line, look_at=PathInput("Eye", target, 1), orientation=True)
    wanted = np.degrees(vec.azimuth(target - at(result, "hips")))
    assert np.abs(apart(heading(result, "spine3"), wanted)).max() < 8
    assert_sound(result)


def test_walking_through_the_look_target_does_not_fling_a_foot():
    line, target = PathInput("Line", np.array([[0, 0, 0], [0, -8.0, 0]])), np.array([[0, -4.0, 1]])
    plain, result = (
        vec.norm(np.diff(at(warp(IN_PLACE, path_input=line, **more), "foot.L"), axis=0)).max()
        for more in ({}, {"look_at": PathInput("Eye", target, 1), "orientation": True})
    )
    assert result < 2 * plain


def test_a_clip_that_does_not_loop_can_pass_its_look_target():
    target = PathInput("Eye", np.array([[1.0, -1.5, 1.0]]), 1)
    result = warp(OPEN_WALK, look_at=target, orientation=True)
    assert_allclose(
        at(result, "hips")[:, 1], path_of(OPEN_WALK, ACTOR_FIGURE, "hips")[:, 1], atol=0.1
    )
    assert heading(result, "spine3")[-1] > 140
    assert "does not loop" in result.warnings[0]


@pytest.mark.parametrize(("facing", "chest"), [("OBJECT", 0), ("PATH", 50), ("AUTO", 50)])
def test_an_object_gives_the_speed_and_the_angle(facing, chest):
    speeds = SPEED * np.linspace(0.85, 1.15, 120) / 30
    points = np.outer(np.cumsum(speeds), quat.rotate(quat.yaw(radians(50)), vec.FORWARD))
    path_input = PathInput("Capsule", points, 11, np.zeros(120))
    result = warp(IN_PLACE, path_input=path_input, stride=True, facing=facing)
    assert result.motion.clip.start == 11
    assert_allclose(at(result, "hips")[:, :2], points[:, :2], atol=0.04)
    assert heading(result, "spine3").mean() == pytest.approx(chest, abs=2)
    assert_sound(result)


def test_an_object_that_stops_or_races_is_kept_up_with():
    speeds = np.repeat([1.0, 0.0, 1.9], 50) * SPEED / 30
    points = np.outer(np.cumsum(speeds), vec.FORWARD)
    result = warp(IN_PLACE, path_input=PathInput("Capsule", points, 1), stride=True)
    assert_allclose(at(result, "hips")[:, :2], points[:, :2], atol=0.11)
    assert result.slide < 1
    assert "past the limits" in result.warnings[-1]


def test_a_retarget_is_warped():
    plain, result = (solve(OPEN_WALK, BRUTE, **more) for more in ({}, {"angle": radians(45)}))
    went = [
        np.diff(path_of(r.motion.clip, BRUTE, "hips")[[0, -1]], axis=0)[0] for r in (plain, result)
    ]
    assert np.degrees(vec.azimuth(went[1]) - vec.azimuth(went[0])) == pytest.approx(45, abs=1)
    assert result.slide < 1


def test_foot_ik_alone_cleans_a_capture():
    sliding = replace(OPEN_WALK, positions=OPEN_WALK.positions.copy())
    sliding.positions[..., 1] -= np.arange(len(sliding))[:, None] * 0.004
    assert warp(sliding, foot_ik=False).slide > 10
    assert_sound(warp(sliding))
    fading = warp(sliding, keys={"foot_lock": lambda frame: 0.5})
    assert fading.slide == pytest.approx(warp(sliding, foot_ik=False).slide / 2, rel=0.15)


STANDING = replace(Clip.at_rest(WALK.skeleton).take(np.zeros(20, int)), fps=30.0)


@pytest.mark.parametrize(
    ("clip", "options", "message"),
    [
        (WALK, {"speed": -0.1}, "'speed' is -0.1"),
        (WALK, {"speed_scale": -1.0}, "'speed_scale' is -1.0"),
        (WALK, {"path_input": PathInput("Dot", np.zeros((5, 3)))}, "'Dot' has no length"),
        (WALK, {"path_input": PathInput("Pole", np.outer([0, 3], vec.UP))}, "'Pole' has no length"),
        (WALK, {"path_input": PathInput("Still", np.ones((9, 3)), 1)}, "'Still' has no length"),
        (WALK, {"path_input": PathInput("Far", arc(1e5))}, "more than 100000 frames"),
        (STANDING, {"speed": 1.0}, "goes nowhere"),
        (STANDING, {"frames": 50}, "goes nowhere"),
        (WALK.take(np.arange(20)), {"frames": 50}, "no cycle to repeat"),
    ],
)
def test_bad_input(clip, options, message):
    with pytest.raises(PosewrightError, match=message):
        warp(clip, **options)


@pytest.mark.parametrize("frames", [1, 2, 5])
def test_very_short_clips(frames):
    result = warp(WALK.take(np.arange(6, 6 + frames)), speed_scale=0.9, angle=radians(150))
    assert at(result, "toe.L")[0, 2] == pytest.approx(ACTOR_FIGURE.at("toe.L")[2], abs=0.02)
