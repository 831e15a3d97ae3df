"""Each rule of Travel, Stride and Orientation, shown by the fault that it prevents.

Lengths are in leg lengths, and angles in degrees.
"""

from dataclasses import replace
from math import radians

import numpy as np
import pytest
from poses import (
    LEG,
    acted,
    build,
    heading,
    jerk,
    joint,
    jump,
    marching,
    pointing,
    retimed,
    shifted,
)

from posewright.core.errors import PosewrightError
from posewright.core.math import quat, vec
from posewright.core.math.vec import FLAT, FORWARD, LEFT, UP
from posewright.core.steps.scene import PathInput
from posewright.services.demo.walk import CYCLE, STRIDE, make_walk
from support import ACTOR_FIGURE, IN_PLACE, OPEN_WALK, WALK, about, edited, warp

SPEED = STRIDE * LEG * 30 / CYCLE
LONG_WALK = make_walk(ACTOR_FIGURE, cycles=6).take(np.arange(180))
SIDESTEP = {"angle": radians(90), "hip_share": 0.0, "frames": 70}
CORNER = PathInput("Corner", np.array([[0, 0, 0], [0, -2, 0], [2.0, -2, 0]]))


def bowing(clip, degrees):
    """The clip with its trunk bent forward by a different angle on each frame."""
    spine = ACTOR_FIGURE.bones["spine1"]
    return clip.reposed({spine: quat.mul(about(LEFT, degrees), clip.rotations[:, spine])})


def turning(degrees, clip=IN_PLACE, **settings):
    """Orientation's angle is keyed to `degrees`, a function of the frame."""
    keys = {"angle": lambda frame: np.radians(degrees(frame))}
    return warp(clip, keys=keys, orientation=True, **settings).motion


def after_object(speeds):
    """The cycle keeps up with an object whose `speeds` are multiples of its own."""
    points = np.outer(np.cumsum(speeds) * SPEED / 30, FORWARD)
    return warp(IN_PLACE, path_input=PathInput("Capsule", points, 1), stride=True)


def leg_gap(motion):
    """The least distance between the centre lines of the legs, from mid-thigh down."""
    lines = []
    for side in "LR":
        hip, *rest = (joint(motion, f"{key}.{side}") for key in ("thigh", "shin", "foot", "toe"))
        ends = zip([(hip + rest[0]) / 2, *rest], rest, strict=False)
        lines.append(np.concatenate([np.linspace(a, b, 8) for a, b in ends]))
    return vec.norm(lines[0][:, None] - lines[1][None]).min()


def track(motion):
    """How far the left ankle is to the left of the right one."""
    return (joint(motion, "foot.L") - joint(motion, "foot.R"))[:, 0]


def test_a_cycle_that_is_cut_from_a_changing_walk_does_not_jump_at_its_seam():
    motion = warp(bowing(OPEN_WALK, np.linspace(0, 30, 85)), frames=80).motion
    assert jerk(joint(motion, "head")) < 0.015


def test_a_walk_with_no_two_cycles_alike_is_not_repeated_with_a_jump():
    with pytest.raises(PosewrightError, match="no cycle to repeat"):
        warp(bowing(WALK.take(np.arange(50)), np.linspace(0, 300, 50)), frames=80)


def test_a_glide_with_no_steps_is_not_taken_for_the_cycle():
    frames = np.arange(130)
    frozen = bowing(LONG_WALK, np.linspace(0, 10, 180)).take(np.minimum(frames, 85))
    gliding = shifted(frozen, np.outer(np.maximum(frames - 85, 0) * STRIDE / CYCLE, FORWARD))
    motion = warp(gliding, frames=60).motion
    assert np.ptp((joint(motion, "foot.L") - joint(motion, "hips"))[:, 1]) > 0.5


def test_the_slow_start_of_a_walk_is_not_taken_for_the_cycle():
    times = np.cumsum(np.repeat([0.5, 1.0], [110, 120]))
    clip = bowing(retimed(LONG_WALK, times), np.maximum(times - 55, 0) / 6)
    assert warp(clip, frames=33).speeds.authored_speed > 0.75 * SPEED


def test_a_bend_in_a_walk_is_not_taken_for_the_cycle():
    yaw = quat.yaw(np.minimum(np.arange(180), 90) * np.radians(1))
    steps = np.outer(np.arange(180), FORWARD) * SPEED / 30
    path = np.cumsum(quat.rotate(yaw, FORWARD), axis=0) * SPEED / 30
    clip = bowing(LONG_WALK, np.maximum(np.arange(180) - 90, 0) / 6)
    clip = replace(
        clip,
        rotations=quat.mul(yaw[:, None], clip.rotations),
        positions=quat.rotate(yaw[:, None], clip.positions - steps[:, None]) + path[:, None],
    )
    assert warp(clip, frames=33).motion.source_frames.min() > 80


def test_steps_on_the_spot_are_not_taken_for_a_cycle_that_travels():
    frames = np.arange(260)
    steps = bowing(marching().take(np.minimum(frames, 120) % 60), frames / 20)
    gliding = shifted(steps, np.outer(np.maximum(frames - 248, 0) * STRIDE / CYCLE, FORWARD))
    with pytest.raises(PosewrightError, match="no cycle to repeat"):
        warp(gliding, frames=60)


def test_a_gesture_in_a_long_walk_is_not_repeated_with_the_cycle():
    nodding = bowing(
        LONG_WALK, np.interp(np.arange(180), [0, 70, 80, 90], [0, 8, 50, 0], period=96)
    )
    assert np.ptp(pointing(warp(nodding, frames=100).motion, "spine3", UP)[:, 1]) < 0.25


def test_the_landing_of_a_hop_is_not_repeated_as_a_flutter():
    hops, frame = np.divmod(np.arange(61), 20)
    air = np.clip((frame - 8) / 12, 0, 1)
    clip = acted({"spine1": about(LEFT, np.arange(61))}, 0.48 * air * (1 - air))
    hopping = shifted(clip, np.outer(0.4 * (hops + air), FORWARD))
    assert np.ptp(joint(warp(hopping, frames=30).motion, "hips")[:, 2]) > 0.09


def test_a_wait_before_the_walk_does_not_lower_its_speed():
    waiting = OPEN_WALK.take(np.maximum(np.arange(-60, 85), 0))
    assert warp(waiting, stride=True).speeds.authored_speed == pytest.approx(SPEED, rel=0.1)


def test_a_shift_of_weight_is_not_taken_for_travel():
    shifting = shifted(marching(), np.outer(np.linspace(0, 0.1, 61), LEFT))
    with pytest.raises(PosewrightError, match="goes nowhere"):
        warp(shifting, speed=1.0)


def test_the_sway_of_the_hips_is_not_lost_along_a_curve():
    line = PathInput("Line", np.array([[0, 0, 0], [0, -3.0, 0]]))
    sway = np.ptp(joint(warp(OPEN_WALK, path_input=line).motion, "hips")[:, 0])
    assert sway == pytest.approx(0.044, rel=0.2)


def test_a_clip_that_plays_slowly_does_not_judder():
    motion = warp(OPEN_WALK, speed_scale=0.25, min_rate=0.25, min_step=1.0, foot_ik=False).motion
    assert jerk(joint(motion, "hand.L")) < 0.0015


def test_a_retimed_foot_is_not_held_after_it_has_lifted():
    motion = warp(OPEN_WALK, speed_scale=0.85).motion
    assert max(jerk(joint(motion, f"foot.{side}")) for side in "LR") < 0.043


def test_a_stance_that_the_clip_cuts_short_is_as_long_a_step_as_any():
    def first_step(clip, frame):
        motion = warp(clip, speed_scale=1.3, max_rate=1.0).motion
        return (joint(motion, "foot.L") - joint(motion, "hips"))[frame, 1]

    cut = OPEN_WALK.take(np.arange(47, 85))
    assert abs(first_step(cut, 0) - first_step(OPEN_WALK, 47)) < 0.05


def test_a_planted_foot_pivots_and_does_not_wring_its_leg_in_a_hairpin():
    hairpin = PathInput("Hairpin", np.array([[0, 0, 0], [0, -2, 0], [0.3, 0, 0]]))
    motion = warp(IN_PLACE, path_input=hairpin, turn_smoothing=0.05).motion
    for side in "LR":
        assert np.abs(heading(motion, f"foot.{side}") - heading(motion, "hips")).max() < 65


def test_a_foot_that_steps_on_the_spot_does_not_snap_round():
    assert jerk(pointing(turning(lambda frame: frame * 4 / 3, marching()), "foot.L")) < 0.048


def test_a_knee_turns_with_its_foot_and_does_not_wring_the_ankle():
    motion = warp(WALK, angle=radians(70), hip_share=0.0).motion
    assert np.abs(heading(motion, "foot.L") - heading(motion, "shin.L")).mean() < 25


def test_a_turn_too_small_to_see_does_not_ask_for_a_spine():
    legs = edited(WALK.skeleton, remove=["Spine1"])
    kept = [WALK.skeleton.index(name) for name in legs.names]
    clip = replace(
        WALK, skeleton=legs, rotations=WALK.rotations[:, kept], positions=WALK.positions[:, kept]
    )
    slight, plain = (warp(clip, angle=radians(degrees)).warnings for degrees in (0.3, 30))
    assert slight == []
    assert "No spine" in plain[0]


def test_the_body_does_not_snap_round_a_corner():
    hips = joint(warp(IN_PLACE, path_input=CORNER).motion, "hips")
    assert jerk(hips) < 0.02
    assert vec.norm(hips * FLAT - CORNER.points[1] / LEG).min() < 0.2


def test_the_play_rate_does_not_tremble_with_an_objects_speed():
    speeds = 1 + np.random.default_rng(0).uniform(-0.3, 0.3, 80)
    assert jerk(pointing(after_object(speeds).motion, "upper_arm.L", LEFT)) < 0.017


def test_an_object_that_races_is_not_kept_up_with_by_the_splits():
    assert after_object(np.full(40, 2.5)).speeds.step_length < 1.85


def test_the_body_does_not_spin_while_its_object_stands_still():
    points = np.outer(np.cumsum(np.repeat([1.0, 0.0, 1.0], 30)) * SPEED / 30, LEFT)
    points += np.random.default_rng(0).normal(scale=1e-4, size=points.shape)
    motion = warp(IN_PLACE, path_input=PathInput("Capsule", points, 1), stride=True).motion
    assert np.abs(heading(motion, "spine3") - 90).max() < 10


def test_a_speed_that_is_missed_by_a_hair_is_not_warned_of():
    assert warp(OPEN_WALK, speed_scale=1.103, max_rate=1.0, max_step=1.1).warnings == []


def test_a_slow_start_is_not_said_to_need_a_slower_clip():
    keys = {"speed_scale": lambda frame: np.clip(0.5 + frame / 30, 0, 1)}
    assert warp(IN_PLACE, keys=keys, stride=True, frames=100).warnings == []


def test_the_hips_do_not_snap_round_as_the_steps_turn_backwards():
    motion = turning(lambda frame: 60 + 60.0 * (frame > 37), frames=90)
    assert jump(heading(motion, "hips")) < 8


def test_the_arms_do_not_jerk_as_the_clip_changes_direction():
    motion = turning(lambda frame: 60 + 60.0 * (frame > 37), frames=90)
    assert jerk(joint(motion, "hand.L")) < 0.06


def test_the_legs_do_not_cross_as_the_clip_changes_direction():
    assert leg_gap(turning(lambda frame: 60 + 60.0 * (frame > 37), frames=90)) > 0.12


def test_the_legs_do_not_wait_long_to_change_direction():
    motion = turning(lambda frame: 180.0 * (frame > 45), frames=90)
    assert jump(heading(motion, "foot.L")) < 9


def test_an_angle_that_wavers_about_sideways_does_not_make_the_steps_dither():
    motion = turning(lambda frame: 88 + 10 * np.sin(frame / 8), frames=120)
    assert heading(motion, "hips").min() > 45


def test_a_brief_swerve_does_not_turn_the_steps_backwards():
    motion = turning(
        lambda frame: 70 + 60.0 * (abs(frame - 51) < 4), frames=90, turn_smoothing=0.02
    )
    assert heading(motion, "hips").min() > 45


def test_legs_that_step_sideways_do_not_pass_through_each_other():
    assert leg_gap(warp(IN_PLACE, **SIDESTEP).motion) > 0.122


def test_a_foot_does_not_jerk_as_it_swerves_round_the_other_leg():
    motion = warp(IN_PLACE, **SIDESTEP).motion
    assert max(jerk(joint(motion, f"foot.{side}")) for side in "LR") < 0.06


@pytest.mark.parametrize("scale", [0.5, 0.85])
def test_a_narrow_walk_is_not_widened(scale):
    narrow = make_walk(build(hip_width=0.08), cycles=2)
    own, warped = (track(warp(narrow, **more).motion) for more in ({}, {"speed_scale": scale}))
    assert np.abs(warped - own.mean()).max() < 0.002


def test_legs_that_are_set_wide_do_not_swerve_where_there_is_room():
    wide = make_walk(build(hip_width=0.45), cycles=1, in_place=True)
    motion = warp(wide, angle=radians(60), hip_share=0.0, frames=70).motion
    across = joint(motion, "foot.L") @ quat.rotate(about(UP, 60), LEFT)
    assert np.ptp(across) < 0.02


def test_a_foot_does_not_change_sides_half_way_round_the_other_leg():
    motion = turning(lambda frame: 180 * np.clip(frame / 70, 0, 1), frames=100, lean=0.0)
    assert max(jerk(joint(motion, f"foot.{side}")) for side in "LR") < 0.105


def test_the_body_does_not_whip_round_as_it_passes_through_its_look_target():
    line = PathInput("Line", np.array([[0, 0, 0], [0, -6.0, 0]]))
    target = PathInput("Eye", np.array([[0, -2.6, 1.0]]), 1)
    motion = warp(IN_PLACE, path_input=line, look_at=target, orientation=True).motion
    assert jump(heading(motion, "hips")) < 10
    assert leg_gap(motion) > 0.1
