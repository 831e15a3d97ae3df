from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from rooted import FIGURE, FRAMES, LUNGE, ON_HIPS, ROOT, STAND, TREADMILL, WALK, moved, ramp

from posewright.core.math import quat, vec
from posewright.core.math.vec import FLAT, FORWARD, LEFT, UP
from support import BRUTE, SPROUT, about, degrees_between, path_of, rotation_of_bone, solve, warp
from support import WALK as CAPTURE

SCALE = BRUTE.build.leg / FIGURE.build.leg
ARC = np.outer(np.maximum(1 - ((FRAMES - 20) / 8) ** 2, 0), 0.5 * UP)
SWERVE = moved(STAND, ramp(10, 30, LEFT + FORWARD) + ARC, ramp(10, 30, 90))


def result(clip, key="root", **settings):
    motion = solve(clip, BRUTE, **{"root_motion": "ROOT"} | settings).motion
    return path_of(motion.clip, BRUTE, key) / SCALE


def yaw(clip, key="root", **settings):
    motion = solve(clip, BRUTE, **{"root_motion": "ROOT"} | settings).motion
    return np.degrees(quat.twist_angle(rotation_of_bone(motion.clip, BRUTE, key), UP))


@pytest.mark.parametrize("start", [False, True])
@pytest.mark.parametrize("clip", [LUNGE, SWERVE, WALK, TREADMILL])
def test_the_sources_root_is_copied_whole(clip, start):
    motion = solve(clip, BRUTE, root_motion="ROOT", start_at_character=start).motion
    assert_allclose(path_of(motion.clip, BRUTE, "root"), clip.positions[:, ROOT] * SCALE, atol=2e-3)
    turns = rotation_of_bone(motion.clip, BRUTE, "root")
    assert degrees_between(turns, clip.rotations[:, ROOT]).max() < 0.01


def test_a_still_root_stays_still_under_a_body_that_goes_down_beside_it():
    down = moved(STAND, ramp(5, 30, -0.9 * FORWARD), root=False)
    tipped = about(LEFT, ramp(5, 30, -85))[:, None]
    pivot = down.positions[:, [FIGURE.bones["foot.L"]]]
    fall = replace(
        down,
        rotations=quat.mul(tipped, down.rotations),
        positions=pivot
        + quat.rotate(tipped, down.positions - pivot)
        + ramp(5, 30, FORWARD)[:, None],
    )
    fall.rotations[:, ROOT], fall.positions[:, ROOT] = quat.IDENTITY, 0.0
    assert not result(fall).any()
    assert result(fall, root_source="BODY")[-1, 1] > 0.5


@pytest.mark.parametrize("frames", [33, 60, 97])
def test_travel_is_derived_if_the_hips_walk_off_the_root(frames):
    clip = ON_HIPS.take(np.arange(frames))
    assert_allclose(result(clip)[:, 1], result(clip, "hips")[:, 1], atol=0.02)
    assert result(clip)[-1, 1] < -1
    assert not result(clip, root_source="ROOT").any()


def test_asking_for_a_root_that_is_not_there_warns():
    warnings = solve(CAPTURE, BRUTE, root_motion="ROOT", root_source="ROOT").warnings
    assert any("no source's root" in each for each in warnings)
    assert not solve(WALK, BRUTE, root_motion="ROOT", root_source="ROOT").warnings


def test_a_derived_root_holds_and_lunges_though_the_pose_loops():
    steps = -np.diff(result(LUNGE, root_source="BODY", root_smoothing=0.1)[:, 1])
    assert steps[20] > 0.1
    assert np.abs(steps[:4]).max() < 0.01


def test_object_and_in_place_use_the_same_trajectory():
    root, hips = result(SWERVE), result(SWERVE, "hips")
    moves = solve(SWERVE, BRUTE, root_motion="OBJECT").motion.object_motion
    assert_allclose(moves.position / SCALE, root, atol=1e-9)
    assert_allclose(result(SWERVE, "hips", root_motion="IN_PLACE"), hips - root * FLAT, atol=1e-9)
    still = result(SWERVE, "hips", root_motion="IN_PLACE", root_turns=True, root_height=True)
    assert_allclose(still, quat.unrotate(SWERVE.rotations[:, ROOT], hips - root), atol=1e-9)
    assert solve(SWERVE, SPROUT, root_motion="ROOT").motion.object_motion.position[20, 2] > 0.1


def test_a_root_that_only_converts_the_up_axis_is_not_laid_over():
    rotations = LUNGE.rotations.copy()
    rotations[:, ROOT] = about(LEFT, 90)
    motion = solve(replace(LUNGE, rotations=rotations), BRUTE, root_motion="ROOT").motion
    assert quat.angle(rotation_of_bone(motion.clip, BRUTE, "root")).max() < 1e-6
    assert_allclose(path_of(motion.clip, BRUTE, "root"), result(LUNGE) * SCALE, atol=1e-6)


def test_turn_swings_the_path_and_leaves_the_root_at_rest():
    assert_allclose(result(LUNGE, turn=np.pi / 2)[-1], 1.5 * LEFT, atol=2e-3)
    assert_allclose(yaw(LUNGE, turn=np.pi / 2), 0, atol=1e-6)


def test_turning_is_added_to_a_root_that_has_none_if_the_body_turns_round():
    turn, stance = (moved(STAND, degrees=ramp(15, 25, n), root=False) for n in (120, 40))
    assert not yaw(turn).any()
    assert yaw(turn, root_turns=True, root_smoothing=0.1)[-1] == pytest.approx(120, abs=5)
    assert not yaw(stance, root_turns=True).any()


@pytest.mark.parametrize("root_source", ["AUTO", "BODY"])
def test_height_lifts_the_root_in_a_jump_and_on_to_a_box_but_not_in_a_walk(root_source):
    settings = {"root_height": True, "root_source": root_source}
    jump = moved(STAND, ARC, root=False)
    assert_allclose(result(jump, **settings), ARC, atol=0.02)
    assert not result(jump, root_source=root_source)[:, 2].any()
    box = ARC + np.outer(np.interp(FRAMES, [12, 28], [0, 0.4]), UP)
    assert_allclose(result(moved(STAND, box, root=False), **settings), box, atol=0.03)
    for walk in (WALK, ON_HIPS, CAPTURE):
        assert not result(walk, **settings)[:, 2].any()


def test_a_run_that_bounds_off_each_leg_does_not_lift_the_root():
    def lift(bounds):
        arcs = np.maximum(-np.cos(2 * np.pi * bounds * FRAMES / 40), 0)
        return result(moved(STAND, np.outer(arcs, 0.3 * UP), root=False), root_height=True)[:, 2]

    assert lift(1).max() > 0.2
    assert not lift(2).any()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"rate": 2.0}, lambda path: path[::2]),
        ({"reverse": True}, lambda path: path[::-1]),
        ({"trim_start": 21}, lambda path: path[20:]),
        ({"mirror": True}, lambda path: path * [-1, 1, 1]),
        ({"mirror": True, "keep_start": True}, lambda path: path * [-1, 1, 1]),
        ({"stride": True, "orientation": True}, lambda path: path),
    ],
)
def test_the_root_goes_through_the_steps(settings, expected):
    wanted = expected(SWERVE.positions[:, ROOT])
    assert_allclose(result(SWERVE, **settings), wanted, atol=2e-3)
    own = warp(SWERVE, root_motion="ROOT", **settings).motion.clip
    assert_allclose(own.positions[:, ROOT], wanted, atol=2e-3)


def test_a_mirrored_stance_keeps_its_aim_and_a_mirrored_root_turns_back():
    stance = moved(STAND, 0.2 * LEFT, 40, root=False)
    assert_allclose(yaw(stance, "hips", mirror=True), -40, atol=0.1)
    assert_allclose(result(stance, mirror=True), 0, atol=1e-9)
    assert_allclose(yaw(SWERVE, mirror=True), -yaw(SWERVE), atol=1e-6)


def test_keep_start_lines_up_the_root():
    assert_allclose(result(SWERVE, trim_start=21, keep_start=True)[0] * FLAT, 0, atol=1e-9)
    assert yaw(SWERVE, trim_start=21, keep_start=True)[[0, -1]] == pytest.approx([0, 45])


@pytest.mark.parametrize(
    "settings",
    [{"loop": True}, {"speed_scale": 1.4}, {"angle": 0.8}, {"travel": True, "frames": 150}],
)
def test_the_root_stays_under_a_walk_that_is_warped(settings):
    clip = WALK.take(np.arange(85))
    own = warp(clip, root_motion="ROOT", **settings).motion.clip
    pairs = [(result(clip, **settings), result(clip, "hips", **settings))]
    for root, hips in (*pairs, (path_of(own, FIGURE, "root"), path_of(own, FIGURE, "hips"))):
        assert vec.norm(root[-1] - root[0]) > 1
        assert vec.norm((hips - root) * FLAT).max() < 0.06
        assert_allclose(root[:, 2], 0, atol=1e-9)


def test_the_root_climbs_a_slope_once():
    ground = (lambda x, y: -0.2 * y,)
    root = warp(WALK, ground=ground, root_motion="ROOT").motion.clip.positions[:, ROOT]
    assert_allclose(root * FLAT, WALK.positions[:, ROOT], atol=1e-6)
    assert_allclose(root[:, 2], -0.2 * root[:, 1], atol=0.06)


def test_a_small_move_of_a_rigs_own_root_is_neither_doubled_nor_left():
    nudge = moved(STAND, ramp(10, 30, 0.1 * LEFT), ramp(10, 30, 20))
    kept = warp(nudge, root_motion="ROOT", foot_ik=False).motion.clip
    assert_allclose(kept.positions, nudge.positions, atol=1e-9)
    still = warp(nudge, root_motion="IN_PLACE", root_turns=True, foot_ik=False).motion.clip
    assert_allclose(still.positions, STAND.positions, atol=1e-9)
