"""However a source or character is set up, the result is the same."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from posewright.core.anim.clip import Clip
from posewright.core.anim.skeleton import forward_kinematics
from posewright.core.errors import PosewrightError
from posewright.core.math import quat, vec
from posewright.core.retarget.chains import BoneMap
from posewright.services.demo.figure import ACTOR, make_figure
from support import (
    ACTOR_FIGURE,
    BRUTE,
    OPEN_WALK,
    WALK,
    about,
    degrees_between,
    moved,
    path_of,
    random_rotations,
    rotation_of_bone,
    solve,
    with_rest,
)

EXPECTED = solve(OPEN_WALK, BRUTE).motion.clip
FLOOR = solve(OPEN_WALK, BRUTE).motion.floor


def assert_as_expected(result, degrees=0.01, metres=1e-4):
    assert degrees_between(result.motion.clip.rotations, EXPECTED.rotations).max() < degrees
    assert_allclose(result.motion.clip.positions, EXPECTED.positions, atol=metres)


def test_a_body_onto_itself_changes_nothing():
    clip = solve(WALK, ACTOR_FIGURE, foot_ik=False).motion.clip
    assert degrees_between(clip.rotations, WALK.rotations).max() < 0.01
    assert_allclose(clip.positions, WALK.positions, atol=2e-3)


@pytest.mark.parametrize(("drop", "kind"), [(45, "A-pose"), (85, "arms down")])
def test_the_characters_arms_may_rest_at_any_height(drop, kind):
    result = solve(WALK, make_figure(replace(ACTOR, arm_drop=drop)), foot_ik=False)
    assert result.retargeted.rest_pose == kind
    assert_allclose(result.motion.clip.positions, WALK.positions, atol=2e-3)


def test_a_tipped_character_stands_up():
    result = solve(OPEN_WALK, moved(BRUTE.skeleton, about([1, 0.3, 0.2], 38)), floor=FLOOR)
    assert result.retargeted.rest_pose.startswith("tipped")
    assert_allclose(result.motion.clip.positions, EXPECTED.positions, atol=2e-3)


@pytest.mark.parametrize("scale", [0.01, 100.0])
def test_units(scale):
    clip = replace(
        OPEN_WALK, skeleton=moved(WALK.skeleton, scale=scale), positions=OPEN_WALK.positions * scale
    )
    assert_as_expected(solve(clip, BRUTE))


@pytest.mark.parametrize("up", ["Y", "-Y", "X"])
def test_up_axis(up):
    tip = quat.between(vec.UP, vec.AXES[up])
    result = solve(with_rest(OPEN_WALK.rotated(tip), {0: tip}), BRUTE)
    assert result.retargeted.source.up == up
    assert_as_expected(result)


def test_lying_down_is_not_taken_for_another_up_axis():
    lying = Clip.at_rest(WALK.skeleton).take(np.zeros(10, int)).rotated(about(vec.LEFT, 90))
    lying = replace(lying, positions=lying.positions + np.array([0, 0.9, 0.15]), fps=30.0)
    assert solve(lying, BRUTE).retargeted.source.up == "Z"
    assert solve(lying, BRUTE, source_up="-Y").retargeted.source.up == "-Y"


def test_the_floor_is_found_or_given():
    raised = replace(OPEN_WALK, positions=OPEN_WALK.positions + 3 * vec.UP)
    assert_as_expected(solve(raised, BRUTE))
    assert_allclose(
        solve(raised, BRUTE, floor=FLOOR + 2).motion.clip.positions[:, 1:, 2],
        EXPECTED.positions[:, 1:, 2] + 2,
        atol=1e-4,
    )
    flying = solve(raised, BRUTE, source_floor=0.0).motion.clip
    assert path_of(flying, BRUTE, "toe.L")[:, 2].min() > 2


def test_a_nonsense_rest_is_ignored():
    rng, bones = np.random.default_rng(4), ACTOR_FIGURE.bones
    scrambled = ["hips", "spine1", "spine2", "neck", "head"]
    scrambled += [
        f"{b}.{s}" for b in ("thigh", "shin", "foot", "toe", "clavicle", "upper_arm") for s in "LR"
    ]
    result = solve(
        with_rest(OPEN_WALK, {bones[key]: random_rotations(rng) for key in scrambled}), BRUTE
    )
    assert result.retargeted.source.reference.rest_pose == "nonsense"
    assert_as_expected(result, degrees=10, metres=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_limbs_that_never_bend_are_not_rolled_by_a_nonsense_rest(seed):
    rng, bones, skeleton = np.random.default_rng(seed), ACTOR_FIGURE.bones, WALK.skeleton
    sway = quat.yaw(np.linspace(-0.2, 0.2, 20))
    rotations = {bones["hips"]: sway}
    for side, sign in (("L", 1), ("R", -1)):
        rotations[bones[f"upper_arm.{side}"]] = quat.mul(sway, about(vec.FORWARD, -75 * sign))
    standing = Clip(skeleton, *forward_kinematics(skeleton, 20, rotations), 30.0)
    limbs = [f"{b}.{s}" for b in ("thigh", "shin", "upper_arm", "forearm") for s in "LR"]
    scrambled = with_rest(standing, {bones[key]: random_rotations(rng) for key in limbs})
    ours, wanted = (solve(clip, BRUTE).motion.clip for clip in (scrambled, standing))
    for key in limbs:
        assert (
            degrees_between(*(rotation_of_bone(c, BRUTE, key) for c in (ours, wanted))).max() < 5
        ), key


@pytest.mark.parametrize(("raised", "standing"), ["LR", "RL"])
def test_a_foot_that_never_lands_is_not_taken_to_be_flat(raised, standing):
    bones, skeleton = ACTOR_FIGURE.bones, WALK.skeleton
    rotations = {
        bones[f"thigh.{raised}"]: about(vec.LEFT, -60),
        bones[f"shin.{raised}"]: quat.IDENTITY,
        bones[f"foot.{raised}"]: about(vec.LEFT, 50),
    }
    balancing = Clip(skeleton, *forward_kinematics(skeleton, 20, rotations), 30.0)
    toes_down = {bones[f"foot.{side}"]: about(vec.LEFT, 15) for side in "LR"}
    clip = solve(with_rest(balancing, toes_down), BRUTE, foot_ik=False).motion.clip
    for side, pitch in ((raised, 50), (standing, 0)):
        foot = rotation_of_bone(clip, BRUTE, f"foot.{side}")
        assert degrees_between(foot, about(vec.LEFT, pitch)).max() < 1


@pytest.mark.parametrize("fps", [15, 30])
def test_a_foot_seen_only_on_its_toe_and_heel_keeps_its_tilt(fps):
    step = replace(WALK.take(np.arange(17)), fps=fps).resampled(30)
    clip = solve(step, BRUTE, foot_ik=False).motion.clip
    ours, theirs = (
        rotation_of_bone(clip, BRUTE, "foot.R"),
        rotation_of_bone(step, ACTOR_FIGURE, "foot.R"),
    )
    assert degrees_between(ours, theirs).max() < 1


def test_a_leading_t_pose_is_replaced():
    rest = Clip.at_rest(WALK.skeleton)
    rotations, positions = (
        np.concatenate(x)
        for x in ((rest.rotations, OPEN_WALK.rotations), (rest.positions, OPEN_WALK.positions))
    )
    clip = replace(OPEN_WALK, rotations=rotations, positions=positions)
    result = solve(clip, BRUTE).motion.clip
    assert len(result) == len(clip)
    assert_allclose(result.positions[1:], EXPECTED.positions, atol=0.02)
    assert_allclose(result.positions[0], result.positions[1], atol=0.01)
    kept = solve(clip, BRUTE, skip_t_pose=False).motion.clip
    assert path_of(kept, BRUTE, "hand.L")[0, 2] > 1.3


def test_rest_and_frame_references_are_taken_as_they_are():
    rest = solve(WALK, BRUTE, reference="REST").motion.clip
    assert (
        degrees_between(
            rotation_of_bone(rest, BRUTE, "upper_arm.L"),
            rotation_of_bone(WALK, ACTOR_FIGURE, "upper_arm.L"),
        ).max()
        < 0.01
    )
    frame = solve(WALK, BRUTE, reference="FRAME", reference_frame=9).motion.clip
    assert (
        degrees_between(
            rotation_of_bone(frame, BRUTE, "upper_arm.L"), rotation_of_bone(frame, BRUTE, "hips")
        )[8]
        < 0.01
    )
    with pytest.raises(PosewrightError, match="from 1 to 97"):
        solve(WALK, BRUTE, reference="FRAME", reference_frame=500)


def test_an_offset_turns_a_bone_about_its_own_axis():
    clip = solve(OPEN_WALK, BRUTE, BoneMap(offsets={"head": (0.0, 0.5, 0.0)})).motion.clip
    expected = quat.mul(
        rotation_of_bone(EXPECTED, BRUTE, "head"), quat.from_axis_angle(vec.UP, 0.5)
    )
    assert degrees_between(rotation_of_bone(clip, BRUTE, "head"), expected).max() < 0.01


def test_turn_scale_and_starting_at_the_character():
    away = replace(WALK, positions=WALK.positions + np.array([5.0, 2.0, 0.0])).rotated(
        about(vec.UP, 130)
    )
    hips = path_of(
        solve(away, BRUTE, start_at_character=True, turn=np.pi / 2).motion.clip, BRUTE, "hips"
    )
    assert vec.norm(hips[0, :2]) < 0.01
    assert_allclose(vec.unit(hips[-1] - hips[0]), vec.LEFT, atol=0.01)
    hips = path_of(solve(WALK, BRUTE, scale=0.5).motion.clip, BRUTE, "hips")
    assert hips[0, 1] - hips[-1, 1] == pytest.approx(0.5 * 3 * 1.45 * ACTOR.leg)
