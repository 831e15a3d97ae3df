"""The floor and the contacts of clips that jump, swim, sit or lie. Lengths are in leg lengths."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from poses import LEG, TIME, acted, build, joint, leg_pose, rising, shifted
from rough import jittered, zeroed

from posewright.core.analysis.strays import stray_frames
from posewright.core.anim.skeleton import Skin
from posewright.core.math.vec import LEFT, UP
from posewright.core.retarget.source import analyse_source
from posewright.core.rig.girth import hip_thickness
from posewright.core.stack.recipe import Recipe, with_settings
from posewright.services.demo.flesh import make_flesh
from support import ACTOR_FIGURE, BRUTE, OPEN_WALK, SPROUT, about, solve, warp

WAVE = np.sin(np.pi * TIME)
HIPS = float(ACTOR_FIGURE.at("thigh.L")[2]) / LEG


def fleshed(figure):
    """The figure's skeleton with a skin."""
    flesh = make_flesh(figure)
    owners = np.array([bones[0] for bones in flesh.bones])
    skin = Skin(np.array(flesh.vertices), owners, np.ones(len(figure.skeleton), bool))
    return replace(figure.skeleton, skin=skin)


SKINNED = fleshed(ACTOR_FIGURE)
# As an importer leaves a capture: its rest pose has the hips at the origin, and shows no floor.
CAPTURED = replace(ACTOR_FIGURE.skeleton, origin=HIPS * LEG * UP)
on_a_rig = pytest.mark.parametrize(
    "skeleton", [SKINNED, ACTOR_FIGURE.skeleton], ids=["skin", "bare"]
)


def on(skeleton, clip):
    return replace(clip, skeleton=skeleton)


def analysed(clip, **settings):
    return analyse_source(clip, with_settings(Recipe(), settings).retarget_options)


def dangling(lift):
    """The feet point down and sway a little, the left one higher than the right."""
    legs = leg_pose("L", 30, 100 + 4 * WAVE, 40) | leg_pose("R", 0, 20 + 4 * WAVE, 45)
    return acted(legs, lift)


def treading():
    """The legs paddle in turn, and are lowest and most tipped as they go back."""
    stroke = np.cos(np.pi * TIME)
    left, right = (
        leg_pose(s, 25 * k * WAVE, 20, 30 - 20 * k * stroke) for s, k in (("L", 1), ("R", -1))
    )
    return acted(left | right, -0.06)


def supine(height, swing=0.0):
    """On the back with the hip joints at `height`, and the legs raised by `swing` degrees."""
    legs = {f"thigh.{side}": about(LEFT, -90 - swing) for side in "LR"}
    return acted({"hips": about(LEFT, -90)} | legs, height - HIPS)


def planted(motion):
    return np.array([foot.planted for foot in motion.foot_contacts])


def hips_of(motion):
    return (motion.body.centre(motion.clip)[:, 2] - motion.floor) / motion.body.leg_length()


@on_a_rig
@pytest.mark.parametrize(
    "clip",
    [dangling(0.0), dangling(0.19), dangling(0.5), treading()],
    ids=["through the floor", "just over it", "high", "treading water"],
)
@pytest.mark.parametrize(
    "run", [warp, lambda clip, **s: solve(clip, BRUTE, **s)], ids=["own", "retarget"]
)
def test_feet_that_hang_are_left_as_they_are(skeleton, clip, run):
    clip = on(skeleton, clip)
    result, loose = run(clip), run(clip, foot_ik=False)
    assert analysed(clip).floor == pytest.approx(0, abs=0.02)
    assert not planted(result.motion).any()
    assert not result.motion.ground_velocity.any()
    assert result.warnings == []
    assert_allclose(result.motion.clip.positions, loose.motion.clip.positions, atol=0.02)


@on_a_rig
def test_a_jump_stands_on_the_floor_and_then_hangs_through_it(skeleton):
    up = rising(0.4, 0.6)
    tuck = 90 * (up - rising(0.9, 1.1))
    legs = leg_pose("L", 0, tuck, 65 * up) | leg_pose("R", 0, tuck, 65 * up)
    clip = on(skeleton, acted(legs, 0.025 * up))
    motion = warp(clip).motion
    assert planted(motion)[:, :10].all()
    assert not planted(motion)[:, 20:].any()
    assert_allclose(motion.clip.positions[-10:], clip.positions[-10:], atol=0.003)


@on_a_rig
def test_feet_that_stand_under_the_rigs_floor_show_a_better_one(skeleton):
    source = analysed(on(skeleton, shifted(OPEN_WALK, np.tile(-0.4 * UP, (len(OPEN_WALK), 1)))))
    assert source.floor / LEG == pytest.approx(-0.4, abs=0.02)
    assert planted(source).mean() > 0.5


def test_a_stand_on_a_box_is_planted_at_its_own_height():
    motion = warp(on(SKINNED, acted({}, 0.4))).motion
    assert all(foot.raised.all() for foot in motion.foot_contacts)
    assert_allclose(joint(motion, "thigh.L")[:, 2], HIPS + 0.4, atol=0.01)


def test_a_climb_on_the_balls_of_the_feet_is_planted():
    knee = 110 * (1 - rising(0.0, 0.6))
    clip = acted(leg_pose("L", 0, knee, 35) | leg_pose("R", 0, knee, 35))
    ankle = clip.positions[:, ACTOR_FIGURE.bones["foot.L"]] / LEG
    clip = shifted(clip, 0.5 * UP + ankle[-1] - ankle)
    assert all(foot.raised.all() for foot in analysed(on(SKINNED, clip)).foot_contacts)


@on_a_rig
def test_a_stand_on_tiptoe_is_planted(skeleton):
    clip = acted(leg_pose("L", 0, 0, 35) | leg_pose("R", 0, 0, 35))
    toe = clip.positions[:, ACTOR_FIGURE.bones["toe.L"], 2] - ACTOR_FIGURE.at("toe.L")[2]
    assert planted(analysed(on(skeleton, shifted(clip, np.outer(-toe / LEG, UP))))).all()


@pytest.mark.parametrize("skeleton", [SKINNED, ACTOR_FIGURE.skeleton, CAPTURED])
def test_a_body_that_lies_with_its_feet_up_lies_on_the_floor(skeleton):
    source = analysed(on(skeleton, supine(0.12, swing=25)))
    assert source.floor / LEG == pytest.approx(0, abs=0.03)
    assert not planted(source).any()


@on_a_rig
def test_a_body_that_lies_under_the_rigs_floor_shows_a_better_one(skeleton):
    source = analysed(on(skeleton, supine(0.12 - 0.3, swing=25)), source_up="Z")
    assert source.floor / LEG == pytest.approx(-0.3, abs=0.05)


@pytest.mark.parametrize("swing", [0, -15], ids=["legs level", "feet in the floor"])
def test_a_lying_character_rests_on_its_own_thickness(swing):
    stubby = build(leg=0.35 * LEG)
    source = solve(supine(0.12, swing), stubby, source_up="Z", foot_ik=False).motion
    thickness = hip_thickness(source.body, source.clip)
    assert thickness.min() > 0.3
    assert_allclose(hips_of(source), thickness, atol=0.02)
    back = solve(source.clip, ACTOR_FIGURE, source_up="Z").motion
    assert_allclose(hips_of(back), 0.12, atol=0.02)


def test_a_rig_lies_on_itself_just_as_it_did_though_that_is_in_the_floor():
    motion = solve(on(SKINNED, supine(0.04, 10)), SKINNED, foot_ik=False).motion
    assert_allclose(hips_of(motion), motion.body.centre(supine(0.04, 10))[:, 2] / LEG, atol=1e-3)


def test_the_hips_of_an_upright_body_go_by_the_legs_alone():
    knee = 140 * rising(0.2, 1.8)
    squat = acted(
        leg_pose("L", knee=knee) | leg_pose("R", knee=knee), np.cos(np.radians(knee / 2)) - 1
    )
    motion = solve(squat, SPROUT, foot_ik=False).motion
    assert_allclose(np.diff(hips_of(motion)), np.diff(np.cos(np.radians(knee / 2))), atol=1e-4)


@pytest.mark.parametrize("fps", [24, 30, 60])
@pytest.mark.parametrize("lost", [range(30, 34), range(20, 30), range(-6, 0)])
def test_lost_frames_do_not_set_the_floor(fps, lost):
    rough = zeroed(jittered(on(CAPTURED, OPEN_WALK), 2.0), list(lost))
    rough.positions[lost] -= HIPS * LEG * UP  # a row of zeros puts the hips on the floor
    found = analyse_source(rough, Recipe(fps=fps).retarget_options)
    assert abs(found.floor) < 0.05 * LEG
    assert "rises or falls" not in " ".join(found.body.doubts)


@pytest.mark.parametrize("fps", [24, 120])
def test_a_long_fall_and_a_bounce_are_not_stray_frames(fps):
    times = np.arange(3 * fps) / fps
    fall, bounce = np.maximum(40 - 5.5 * times**2, 0), 5.5 * np.abs((times % 2) * (2 - times % 2))
    assert not stray_frames(fall, fps).any() and not stray_frames(bounce, fps).any()
