from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from rooted import FIGURE, LUNGE, ON_HIPS, STAND, moved, ramp

from posewright.core.anim.clip import Clip
from posewright.core.math import quat, vec
from posewright.core.math.vec import FLAT, FORWARD, LEFT, UP
from support import BRUTE, about, edited, path_of, rotation_of_bone, solve
from support import moved as moved_skeleton

AIM = moved(STAND, -0.3 * FORWARD, 45, root=False)
DRAW = moved(STAND, ramp(10, 30, -0.3 * FORWARD), ramp(10, 30, 45), root=False)


def placed(clip, **settings):
    return solve(clip, BRUTE, start_at_character=True, **settings).motion.clip


def assert_starts_at_character(clip, degrees=0.5):
    assert vec.norm(path_of(clip, BRUTE, "hips")[0] * FLAT) < 0.02
    assert np.degrees(quat.angle(rotation_of_bone(clip, BRUTE, "hips")[0])) < degrees


def without_root(clip):
    hips = clip.skeleton.names[FIGURE.bones["hips"]]
    skeleton = edited(edited(clip.skeleton, parents={hips: None}), remove=["Root"])
    bones = [clip.skeleton.index(name) for name in skeleton.names]
    return Clip(skeleton, clip.rotations[:, bones], clip.positions[:, bones], clip.fps)


@pytest.mark.parametrize("root_motion", ["KEEP", "ROOT", "IN_PLACE"])
def test_clips_that_meet_in_the_source_still_meet(root_motion):
    stand, draw, aim = (placed(each, root_motion=root_motion) for each in (STAND, DRAW, AIM))
    assert_allclose(stand.positions[-1], draw.positions[0], atol=1e-3)
    assert_allclose(draw.positions[-1], aim.positions[0], atol=1e-3)


def test_a_foot_that_slides_in_one_clip_still_ends_where_the_next_has_it():
    slide, after = moved(STAND, ramp(0, 40, 0.06 * LEFT), root=False), moved(STAND, 0.06 * LEFT)
    feet = [path_of(placed(each), BRUTE, "foot.L") for each in (STAND, slide, after)]
    assert_allclose(feet[1][[0, -1]], [feet[0][0], feet[2][0]], atol=1e-3)


def test_a_rig_that_stands_elsewhere_gives_the_same_clip():
    turn, way = about(UP, 130), np.array([4.0, -3.0, 0.0])
    rest = moved_skeleton(AIM.skeleton, turn)
    rest = replace(rest, heads=rest.heads + way, tails=rest.tails + way, origin=way)
    for clip in (AIM, LUNGE):
        rotations = quat.mul(quat.mul(turn, clip.rotations), quat.inverse(turn))
        there = Clip(rest, rotations, quat.rotate(turn, clip.positions) + way, clip.fps)
        found, wanted = (placed(each, root_motion="ROOT") for each in (there, clip))
        assert_allclose(found.positions, wanted.positions, atol=1e-3)
        assert quat.difference(found.rotations, wanted.rotations).max() < 0.01


def test_a_root_that_starts_elsewhere_is_brought_to_the_character():
    found, wanted = (
        placed(each, root_motion="ROOT") for each in (moved(LUNGE, (3, 1, 0), 70), LUNGE)
    )
    assert_allclose(path_of(found, BRUTE, "root"), path_of(wanted, BRUTE, "root"), atol=1e-6)
    assert quat.angle(rotation_of_bone(found, BRUTE, "root")).max() < 1e-6


@pytest.mark.parametrize("clip", [ON_HIPS, STAND])
@pytest.mark.parametrize(("way", "degrees"), [((3, 1, 0), 20), ((1, 0, 0), 50), ((0, 0, 0), 170)])
def test_capture_on_a_games_rig_starts_at_the_character(clip, way, degrees):
    assert_starts_at_character(placed(moved(clip, way, degrees, root=False)), degrees=10)


def test_a_captures_skeleton_is_placed_by_its_body_unless_told_otherwise():
    rename = {"Root": "Reference"}
    parent = replace(AIM, skeleton=edited(FIGURE.skeleton, rename=lambda n: rename.get(n, n)))
    for capture in (parent, without_root(AIM)):
        assert_starts_at_character(placed(capture))
        assert_allclose(placed(capture, start_by="RIG").positions, placed(AIM).positions, atol=0.01)
    assert_starts_at_character(placed(AIM, start_by="BODY"))
