"""The foot lock and ground fit that see one frame at a time."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from terrains import Formula, down, hills, ramp, stairs

from posewright.core.ik.foot_lock import Contacts
from posewright.core.ik.live_ground import LiveGround
from posewright.core.ik.planting import FootPlanter, planted
from posewright.core.math import quat, vec
from posewright.core.settings import FootSettings
from posewright.core.stack.recipe import Recipe
from posewright.core.stack.sources import from_own_clip
from support import OPEN_WALK

MOTION = from_own_clip(OPEN_WALK, None, Recipe()).motion
LEG, SIZE = MOTION.body.legs[0], MOTION.body.leg_length()
DOWN = np.array([each.frames(MOTION.time_filter) for each in MOTION.foot_contacts]).T
ON_BALL = MOTION.foot_contacts[0].ball[:-1]
TRAVEL = MOTION.clip.positions[:, MOTION.body.hips] * vec.FLAT


def moved(offsets, clip=MOTION.clip):
    return replace(clip, positions=clip.positions + offsets[:, None])


def live(clip, height=None, contacts=DOWN, known=True, floors=None, **settings):
    planter, stance, poses = FootPlanter(MOTION, FootSettings(**settings)), None, []
    ground = height and LiveGround(Formula((height,)))
    for frame in range(len(clip)):
        pose, floor = clip.take(np.array([frame])), 0.0 if floors is None else floors[frame]
        feet = Contacts(contacts[frame], known)
        stance = planter.step(stance, pose, feet, 1 / 30, MOTION.floor + floor, ground)
        poses.append(planted(replace(MOTION, clip=pose), stance, 0.01).clip)
    rotations = np.concatenate([each.rotations for each in poses])
    return replace(
        clip, rotations=rotations, positions=np.concatenate([p.positions for p in poses])
    )


def slide(clip):
    return vec.norm(np.diff(clip.positions[:, LEG.toe, :2], axis=0))[ON_BALL].mean() * 30 / SIZE


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("height", [None, ramp, down(ramp), hills, stairs, down(stairs)])
def test_a_sliding_walk_is_planted(height, known):
    sliding = moved(0.1 * TRAVEL)
    assert slide(sliding) > 0.1
    clip = live(sliding, height, known=known)
    assert slide(clip) < 0.02
    hips = clip.positions[:, MOTION.body.hips]
    assert vec.norm(np.diff(hips, 2, axis=0)).max() < 0.04 * SIZE


def test_influence_0_changes_nothing():
    sliding = moved(0.1 * TRAVEL)
    assert_allclose(live(sliding, foot_lock=0.0).positions, sliding.positions, atol=1e-5)


def test_a_dragged_foot_is_let_go_without_a_pop():
    frames = np.arange(60)
    dragged = moved(np.outer(frames * 0.01, vec.LEFT), MOTION.clip.take(0 * frames + 6))
    ankle = live(dragged, contacts=np.ones((60, 2), bool), release=0.15).positions[:, LEG.end]
    assert np.ptp(ankle[:12, 0]) < 1e-3
    assert np.abs(ankle - dragged.positions[:, LEG.end])[:, 0].max() < 0.17 * SIZE
    assert vec.norm(np.diff(ankle, 2, axis=0)).max() < 0.025 * SIZE


@pytest.mark.parametrize(("limit", "tilt"), [(35, 20), (8, 8)])
def test_the_sole_tilts_up_to_the_ankle_limit(limit, tilt):
    foot = live(MOTION.clip, ramp, ankle_limit=np.radians(limit)).rotations[38, LEG.end]
    assert np.degrees(vec.angle(quat.rotate(foot, vec.UP), vec.UP)) == pytest.approx(tilt, abs=1)


def test_the_floor_may_go_up_the_stairs_with_the_poses():
    floors = stairs(*TRAVEL.T[:2])
    carried = live(moved(np.outer(floors, vec.UP)), stairs, floors=floors)
    assert_allclose(carried.positions[:, 1:], live(MOTION.clip, stairs).positions[:, 1:], atol=1e-5)


def test_over_a_hole_it_keeps_its_level():
    clip = live(MOTION.clip, lambda x, y: np.where(y > -1, 0.4, np.nan))
    assert_allclose(
        clip.positions[:, LEG.end, 2], live(MOTION.clip).positions[:, LEG.end, 2] + 0.4, atol=0.02
    )
