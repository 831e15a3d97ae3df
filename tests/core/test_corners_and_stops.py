"""Leaning into corners, and coming to rest."""

from dataclasses import replace

import numpy as np
import pytest
from beasts import DEER
from numpy.testing import assert_allclose
from terrains import ramp

from posewright.core.math import quat, vec
from posewright.core.math.vec import FLAT, FORWARD, UP
from posewright.core.stack.recipe import Recipe
from posewright.core.stack.sources import from_own_clip
from posewright.core.steps.locomotion.gait import find_gait
from posewright.core.steps.locomotion.rest import standing_pose
from posewright.core.steps.scene import PathInput
from support import ACTOR_FIGURE, IN_PLACE, OPEN_WALK, WALK, moved, path_of, warp

LEG = ACTOR_FIGURE.build.leg
LINE = PathInput("Line", np.outer([0.0, 7.0], FORWARD))


def circle(radius, way=1):
    angles = way * np.linspace(0, 2 * np.pi, 200)
    return PathInput("Circle", radius * np.stack([np.cos(angles), np.sin(angles), 0 * angles], -1))


def inward_lean(result):
    """Degrees from upright towards the origin, of the hips and of the line up from the feet."""
    motion = result.motion
    centre = motion.body.centre(motion.clip)
    inward, hips = -vec.unit(centre * FLAT), motion.from_reference(motion.body.hips)
    feet = np.mean([vec.norm(leg.joints(motion.clip)[2] * FLAT) for leg in motion.body.legs])
    outside = (feet - vec.norm(centre * FLAT).mean()) / centre[:, 2].mean()
    return np.degrees(np.arcsin([vec.dot(quat.rotate(hips, UP), inward).mean(), outside]))


@pytest.mark.parametrize("way", [1, -1])
def test_the_body_leans_over_its_feet_to_balance_the_turn(way):
    def run(**more):
        return warp(IN_PLACE, circle(2.0, way), speed=1.7, orientation=True, **more)

    upright, balanced = inward_lean(run(lean=0.0)), np.degrees(np.arctan(1.7**2 / 2 / 9.81))
    assert_allclose(inward_lean(result := run()) - upright, balanced, rtol=0.12)
    assert_allclose(inward_lean(run(lean=0.5)) - upright, balanced / 2, rtol=0.12)
    hips = path_of(result.motion.clip, ACTOR_FIGURE, "hips")
    assert_allclose(vec.norm(hips * FLAT), 2.0, atol=0.05)
    assert result.slide < 1


def test_a_rig_in_centimetres_leans_as_far():
    big = replace(WALK, skeleton=moved(WALK.skeleton, scale=100), positions=100 * WALK.positions)
    small, large = (
        inward_lean(warp(clip, circle(2.0 * unit), orientation=True))
        for clip, unit in ((WALK, 1), (big, 100))
    )
    assert_allclose(large, small, atol=0.4)


def test_four_legs_lean():
    plain, leaning = (
        inward_lean(warp(DEER.trot(), circle(2.0), speed=1.3, orientation=True, lean=share))[0]
        for share in (0.0, 1.0)
    )
    assert leaning - plain == pytest.approx(np.degrees(np.arctan(1.3**2 / 2 / 9.81)), rel=0.1)


def test_a_clip_that_turns_by_itself_is_not_leant_again():
    turning = warp(IN_PLACE, circle(2.0), frames=150).motion.clip
    again = warp(turning, orientation=True, foot_ik=False).motion.clip
    assert_allclose(again.positions, turning.positions, atol=1e-6)


def test_the_lean_can_be_keyed():
    keys = {"lean": lambda frame: 1.0 * (frame > 100)}
    keyed, plain = (
        warp(IN_PLACE, circle(2.0), orientation=True, **more).motion.clip.positions
        for more in ({"keys": keys}, {"lean": 0.0})
    )
    assert np.abs(keyed - plain)[:50].max() < 0.002 < 0.04 < np.abs(keyed - plain)[150:].max()


@pytest.mark.parametrize("clip", [IN_PLACE, OPEN_WALK])
def test_a_standing_pose_has_its_feet_flat_and_side_by_side(clip):
    pose = standing_pose(find_gait(from_own_clip(clip, None, Recipe()).motion))
    left, right, hips = (
        path_of(pose.clip, ACTOR_FIGURE, k)[0] for k in ("foot.L", "foot.R", "hips")
    )
    assert len(pose.clip) == 1
    assert all(each.planted.all() for each in pose.foot_contacts)
    assert_allclose(left * [-1, 1, 1], right, atol=0.01)
    assert_allclose([left, hips], [ACTOR_FIGURE.at("foot.L"), ACTOR_FIGURE.at("hips")], atol=0.04)


def pausing(stop):
    """A speed scale that falls to 0 by frame `stop`, and rises again from frame 190."""
    return lambda frame: np.interp(frame, [stop - 20, stop, 190, 210], [1, 0, 0, 1])


def assert_stands(result, frames):
    motion = result.motion
    assert np.ptp(motion.clip.positions[frames], axis=0).max() < 0.002
    assert all(each.planted[frames].all() for each in motion.foot_contacts)
    left, right = (leg.joints(motion.clip)[2][frames] for leg in motion.body.legs[:2])
    assert np.abs(vec.dot(left - right, FORWARD)).max() < 0.02
    assert result.slide < 1


@pytest.mark.parametrize("stop", [60, 68, 76, 84])
@pytest.mark.parametrize("path", [None, LINE])
def test_a_cycle_stops_with_its_feet_together_and_sets_off_again(stop, path):
    more = {} if path else {"frames": 300}
    result = warp(IN_PLACE, path, keys={"speed_scale": pausing(stop)}, stride=True, **more)
    assert_stands(result, slice(stop + 40, 160))
    hips = path_of(result.motion.clip, ACTOR_FIGURE, "hips")
    assert hips[220, 1] - hips[252, 1] == pytest.approx(
        result.speeds.authored_speed * 32 / 30, 0.02
    )
    jerks = (vec.norm(np.diff(c.positions, 2, axis=0)).max() for c in (result.motion.clip, WALK))
    assert next(jerks) < 1.5 * next(jerks)
    assert not any("limits" in each for each in result.warnings)


@pytest.mark.parametrize(
    ("clip", "ground"), [(IN_PLACE, ()), (IN_PLACE, (ramp,)), (DEER.trot(), ())]
)
def test_a_cycle_stands_while_its_object_does(clip, ground):
    points = np.outer(np.cumsum(pausing(60)(np.arange(260))) / 30, FORWARD)
    result = warp(clip, PathInput("Capsule", points, 1), ground=ground, stride=True)
    assert_stands(result, slice(110, 150))


def test_it_keeps_its_heading_until_it_sets_off_another_way():
    steps = np.repeat([FORWARD, 0 * FORWARD, vec.LEFT], [60, 150, 60], axis=0) / 30
    result = warp(IN_PLACE, PathInput("Capsule", np.cumsum(steps, axis=0), 1), stride=True)
    assert_stands(result, slice(100, 140))


def test_a_walk_that_stops_for_good_ends_soon_after():
    keys = {"speed_scale": lambda frame: np.interp(frame, [40, 60], [1, 0])}
    result = warp(IN_PLACE, LINE, keys=keys, stride=True)
    assert len(result.motion.clip) == pytest.approx(60 + 45, abs=2)
    assert_stands(result, slice(-8, None))


@pytest.mark.parametrize("more", [{}, {"frames": 40}, {"path_input": LINE}])
def test_a_speed_of_nothing_stands_throughout(more):
    assert_stands(warp(IN_PLACE, speed=0.0, **more), slice(None))


def test_a_body_that_never_sets_off_faces_along_its_curve():
    motion = warp(IN_PLACE, PathInput("Left", np.outer([0, 3.0], vec.LEFT)), speed=0.0).motion
    assert_allclose(motion.body.heading(motion.clip), np.pi / 2, atol=0.05)


def test_a_clip_that_is_no_cycle_keeps_to_the_limits():
    assert "Reached a speed of" in warp(OPEN_WALK, speed=0.0).warnings[-1]
