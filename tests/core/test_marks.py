"""Marks: which moment lands, how the motion is steered there, and what is said of it."""

from dataclasses import replace

import numpy as np
import pytest
from beasts import BADGER, DEER
from numpy.testing import assert_allclose
from sitting import SEATED, SITS, reaching_walk, walk_and_sit
from terrains import Formula, ramp

from posewright.core.errors import PosewrightError
from posewright.core.math import quat, vec
from posewright.core.stack.recipe import Recipe, with_settings
from posewright.core.stack.run import run
from posewright.core.stack.sources import from_own_clip, from_retarget
from posewright.core.steps.marks.moments import landing_frame, landing_pose
from posewright.core.steps.scene import HandPin, MarkInput, SceneInputs
from posewright.services.demo.walk import make_walk
from support import ACTOR_FIGURE, BRUTE, IN_PLACE, WALK, path_of, stance

LEG = ACTOR_FIGURE.build.leg
LONG_WALK = make_walk(ACTOR_FIGURE, cycles=12)


def own(clip):
    return from_own_clip(clip, None, Recipe())


def landed(source, *marks, terrain=None, pins=(), **settings):
    recipe = with_settings(Recipe(), {"landing": True, "slope": terrain is not None} | settings)
    return run(source, recipe, SceneInputs(terrain=terrain, hand_pins=pins, marks=marks))


def near(source, part, move=(0, 0, 0), degrees=0.0, index=None, name="Mark"):
    """A mark that is this far from where the part lands by itself."""
    motion = source.motion
    at = landing_frame(motion, part) if index is None else index
    point, heading = landing_pose(motion, part, at)
    facing = None if degrees is None else heading + np.radians(degrees)
    frame = None if index is None else motion.clip.start + index
    return MarkInput(name, point + move, facing, part, frame)


def hips(result):
    return result.motion.body.centre(result.motion.clip)


def heading_error(result, mark, index):
    body, clip = result.motion.body, result.motion.clip
    left = body.across(clip)[index]
    heading = np.arctan2(left[1], left[0]) if mark.part == "HIPS" else body.heading(clip)[index]
    return abs(np.degrees(vec.wrap(heading - mark.facing)))


@pytest.fixture(scope="module")
def sitter():
    return own(walk_and_sit())


def test_the_moments_that_land(sitter):
    assert abs(landing_frame(sitter.motion, "HIPS") - SEATED) <= 3
    assert SITS - 15 < landing_frame(sitter.motion, "BODY") < SITS + 10
    assert landing_frame(own(WALK).motion, "BODY") == len(WALK) - 1
    assert abs(landing_frame(own(reaching_walk(110)).motion, "L") - 110) <= 2
    lift = 0.3 * np.maximum(1 - ((np.arange(len(WALK)) - 50) / 8) ** 2, 0)
    leap = replace(WALK, positions=WALK.positions + np.outer(lift, vec.UP)[:, None])
    assert abs(landing_frame(own(leap).motion, "BODY") - 50) <= 2


@pytest.mark.parametrize("degrees", range(-135, 181, 45))
def test_the_hips_land_on_a_seat_that_faces_any_way(sitter, degrees):
    mark = near(sitter, "HIPS", (0.5, 0.4, 0.06), degrees)
    result = landed(sitter, mark)
    assert vec.norm(hips(result)[SEATED:] - mark.position).max() < 0.005 * LEG
    assert heading_error(result, mark, -1) < 0.1
    assert result.slide < 1 and result.ground_error < 0.5
    assert_allclose(hips(result)[0, :2], hips(landed(sitter))[0, :2], atol=0.002)


@pytest.mark.parametrize("foot_ik", [True, False])
def test_planted_feet_stay_put_and_the_walk_carries_on(foot_ik):
    source = own(WALK)
    mark = near(source, "BODY", (0.4, -0.2, 5.0), 30, index=64)
    result, free = landed(source, mark, foot_ik=foot_ik), landed(source, foot_ik=foot_ik)
    assert_allclose(hips(result)[64, :2], mark.position[:2], atol=0.002)
    assert np.abs(hips(result)[:, 2] - hips(free)[:, 2]).max() < 0.05
    for side in "LR":
        moves = np.diff(path_of(result.motion.clip, ACTOR_FIGURE, f"toe.{side}"), axis=0)
        assert vec.norm(moves)[stance(96, side)].mean() * 30 < 0.02 * LEG
    after = quat.rotate(quat.yaw(np.radians(30)), hips(free)[-1] - hips(free)[64])
    assert_allclose((hips(result)[-1] - hips(result)[64])[:2], after[:2], atol=0.01)
    assert vec.norm(np.diff(hips(result), 2, axis=0)).max() < 0.01
    assert result.warnings == []


def test_a_mark_where_the_motion_goes_anyway_changes_nothing(sitter):
    free = landed(sitter)
    result = landed(sitter, near(free, "HIPS"))
    assert_allclose(result.motion.clip.positions, free.motion.clip.positions, atol=2e-3)


def test_nothing_is_corrected_while_it_stands_and_sits_down(sitter):
    moved = hips(landed(sitter, near(sitter, "HIPS", (0.6, 0.3, 0)))) - hips(landed(sitter))
    assert_allclose(moved[SITS:, :2] - (0.6, 0.3), 0, atol=0.003)


def test_a_small_error_leaves_the_start_of_a_long_walk_alone():
    source = own(LONG_WALK)
    moved = hips(landed(source, near(source, "BODY", (0.1, 0, 0), 10))) - hips(landed(source))
    assert vec.norm(moved[:100]).max() < 0.005 and vec.norm(moved).max() < 0.25


@pytest.mark.parametrize("clip", [walk_and_sit().take(np.arange(SITS, SEATED + 20)), IN_PLACE])
def test_a_clip_that_goes_nowhere_is_placed_whole(clip):
    source = own(clip)
    result, free = landed(source, near(source, "BODY", (3, 4, 0), 90)), landed(source)
    turned = quat.rotate(quat.yaw(np.pi / 2), free.motion.clip.positions)
    assert np.ptp(result.motion.clip.positions - turned, axis=(0, 1)).max() < 1e-3
    assert result.landings[0].distance < 0.1 and result.warnings == []
    assert result.motion.time_filter.period == free.motion.time_filter.period


@pytest.mark.parametrize("part", ["HIPS", "L"])
def test_the_height_is_met_after_slope_and_body_contact(part):
    recipe = with_settings(Recipe(), {"body_contact": True})
    clip = walk_and_sit() if part == "HIPS" else reaching_walk(110)
    source = from_retarget(clip, BRUTE.skeleton, recipe)
    mark = near(source, part, (0.4, 0.2, 0), 20)
    mark = replace(mark, position=mark.position + (ramp(*mark.position[:2]) - 0.05) * vec.UP)
    result = landed(source, mark, terrain=Formula((ramp,)), body_contact=True)
    index = result.landings[0].frame - 1
    assert_allclose(landing_pose(result.motion, part, index)[0], mark.position, atol=0.005)
    assert heading_error(result, mark, index) < 3


def test_two_hands_share_one_stand():
    source = own(reaching_walk(110, "LR"))
    marks = [near(source, side, (0.5, 0.2, -0.1), None, name=side) for side in "LR"]
    result = landed(source, *marks)
    assert [each.angle for each in result.landings] == [None, None]
    assert max(each.distance for each in result.landings) < 0.5 and result.warnings == []


def test_marks_with_no_frames_are_passed_in_their_order():
    source = own(LONG_WALK)
    end = landing_pose(source.motion, "BODY", -1)[0]
    places = (end / 4 + (0.5, 0, 0), end * 0.6 - (0.5, 0, 0), end)
    result = landed(source, *(MarkInput(str(n), place) for n, place in enumerate(places)))
    frames = np.array([each.frame for each in result.landings])
    assert_allclose(frames / len(LONG_WALK), (0.25, 0.6, 1), atol=0.03)
    assert_allclose(hips(result)[frames - 1, :2], np.array(places)[:, :2], atol=0.003)
    assert result.warnings == []


def test_two_seats_each_get_a_sit():
    once = walk_and_sit()
    frames = np.arange(len(once))
    source = own(once.take(np.concatenate([frames[::-1], frames[1:]])))
    first = near(source, "HIPS", (1, 1, 0), index=0)
    marks = replace(first, frame=None), replace(near(source, "HIPS", (1.3, 1, 0)), name="Next")
    early, late = landed(source, *marks).landings
    assert (early.mark, early.frame, late.mark) == ("Mark", 1, "Next")
    assert abs(late.frame - len(once) - SEATED) <= 3 and max(early.distance, late.distance) < 0.5


def test_an_animal_lands_its_body_and_has_no_hand():
    source = from_retarget(DEER.trot(4), BADGER.skeleton, Recipe())
    mark = near(source, "BODY", (0.1, 0, 0), 15)
    result = landed(source, mark)
    assert_allclose(hips(result)[-1, :2], mark.position[:2], atol=0.002)
    assert heading_error(result, mark, -1) < 0.5 and result.slide < 3
    with pytest.raises(PosewrightError, match="has no arms"):
        landed(source, replace(mark, part="L"))


@pytest.mark.parametrize(
    ("part", "changes", "words"),
    [
        ("BODY", {"position": np.array([0.0, -12.0, 0.0])}, "times their length"),
        ("BODY", {"facing": 3.0}, "turns sharply"),
        ("BODY", {"frame": 500}, "frame 500 is outside frames 1 to 97"),
        ("BODY", {"clip": "Sit"}, "plays only with motion matching"),
        ("L", {"position": np.array([0.0, -2.0, 4.0])}, "a height that the character can reach"),
    ],
)
def test_warnings_name_the_mark_and_the_fault(part, changes, words):
    source = own(WALK)
    result = landed(source, replace(near(source, part), **changes))
    assert any(words in each and "'Mark'" in each for each in result.warnings)


def test_a_miss_is_measured_and_blamed_on_its_cause(sitter):
    mark = near(sitter, "HIPS")
    pin = HandPin("Stool", "HIPS", mark.position[None] + 0.1 * vec.LEFT, 0, 100, 200, 5)
    result = landed(sitter, mark, pins=[pin])
    assert result.landings[0].distance == pytest.approx(10 / LEG, rel=0.02)
    assert "The pin to 'Stool' takes over" in result.warnings[0]
    far = replace(near(sitter, "HIPS", (2, 0, 0), index=SEATED + 10), name="Far")
    assert any("no step between it and 'Far'" in w for w in landed(sitter, mark, far).warnings)
