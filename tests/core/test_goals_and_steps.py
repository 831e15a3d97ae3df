"""The step table, goals and the one solver, and what every run of the stack must hold to."""

from dataclasses import replace

import numpy as np
import pytest
from beasts import BADGER, DEER
from held_poses import CROUCH
from numpy.testing import assert_allclose
from terrains import Formula, flat, ramp

from posewright.core.errors import PosewrightError
from posewright.core.ik.goal import Goal, Match
from posewright.core.ik.solver import solve as solve_goals
from posewright.core.math import quat, vec
from posewright.core.settings import specs
from posewright.core.stack.recipe import GROUPS, Recipe, with_settings
from posewright.core.stack.run import run
from posewright.core.stack.sources import from_own_clip, from_retarget
from posewright.core.stack.table import STEPS, implied_switches
from posewright.core.steps.scene import HandPin, PathInput, SceneInputs
from support import BRUTE, IN_PLACE, LANKY, OPEN_WALK, WALK, about, degrees_between

STILL = np.zeros(3)
SOURCES = {
    "retargeted loop": lambda recipe: from_retarget(WALK, BRUTE.skeleton, recipe),
    "retargeted": lambda recipe: from_retarget(OPEN_WALK, LANKY.skeleton, recipe),
    "hands on the floor": lambda recipe: from_retarget(CROUCH, BRUTE.skeleton, recipe),
    "animal": lambda recipe: from_retarget(DEER.trot(2), BADGER.skeleton, recipe),
    "own": lambda recipe: from_own_clip(OPEN_WALK, None, recipe),
    "own in place": lambda recipe: from_own_clip(IN_PLACE, None, recipe),
    "own in place, no loop": lambda recipe: from_own_clip(
        IN_PLACE.take(np.arange(27)), None, recipe
    ),
}


def result_of(source, scene=None, **settings):
    return run(source, with_settings(Recipe(), settings), scene or SceneInputs())


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("foot_ik", [True, False])
def test_every_step_changes_nothing_at_its_defaults(kind, foot_ik):
    source = SOURCES[kind](Recipe())
    scene = SceneInputs(terrain=Formula((flat(source.motion.floor),)))
    plain = result_of(source, foot_ik=foot_ik).motion.clip
    # These do their work whatever their settings: they repeat the clip, plant feet and mend skin.
    working = ("travel", "feet", "body")
    switches = [step.switch for name, step in STEPS.items() if name not in working]
    for added in (*([each] for each in switches), switches):
        clip = result_of(source, scene, foot_ik=foot_ik, **dict.fromkeys(added, True)).motion.clip
        assert_allclose(clip.positions, plain.positions, atol=1e-5, err_msg=str(added))
        assert degrees_between(clip.rotations, plain.rotations).max() < 0.01


def test_travel_for_the_length_of_a_cycle_changes_nothing():
    source = SOURCES["retargeted loop"](Recipe())
    plain, repeated = (result_of(source, **more).motion for more in ({}, {"frames": len(WALK)}))
    assert_allclose(repeated.clip.positions, plain.clip.positions, atol=1e-5)


def test_saved_numbers_never_change():
    released = {"travel": 0, "stride": 1, "orientation": 2, "slope": 3, "feet": 4}
    numbers = {name: step.number for name, step in STEPS.items()}
    assert released.items() <= numbers.items()
    assert len(set(numbers.values())) == len(numbers)


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_step_has_a_switch_first_and_a_last_level(step):
    assert isinstance(specs(step.settings)[step.switch].default, bool)
    assert step.lod in specs(step.settings)
    assert set(step.brings) <= STEPS.keys()


def test_no_two_settings_share_a_name():
    names = [name for group in GROUPS.values() for name in specs(group)]
    assert sorted(names) == sorted(set(names))


def test_inputs_imply_their_steps():
    assert implied_switches(path=None, spine=[], ground=None) == {}
    assert implied_switches(path="Path").keys() == {"travel", "stride", "orientation"}
    assert implied_switches(spine=["Chest"], ground="").keys() == {
        "orientation",
        "slope",
        "foot_ik",
    }


@pytest.fixture
def motion():
    return from_own_clip(OPEN_WALK, None, Recipe()).motion


def palm_goal(motion, move, weight=1.0, **more):
    arm = motion.body.limbs["arm.L"]
    weights, position = np.full(len(motion.clip), weight), motion.palm(arm) + move
    return Goal(arm.end, weights, position, offset=motion.palm_offset(arm), **more)


def palm_move(motion, *goals):
    arm = motion.body.limbs["arm.L"]
    return solve_goals(motion.with_goals(*goals), 0.01).palm(arm) - motion.palm(arm)


def test_a_later_goal_overrides_an_earlier_by_its_weight(motion):
    first, second = palm_goal(motion, [0, 0, 0.2]), palm_goal(motion, [0.08, 0, 0.1], 0.25)
    assert_allclose(palm_move(motion, first, second) - [0.02, 0, 0.175], 0, atol=1e-6)


@pytest.mark.parametrize(
    ("match", "rise", "expected"),
    [(Match.HEIGHT, 0.1, 0.1), (Match.ABOVE, 0.1, 0.1), (Match.ABOVE, -0.1, 0.0)],
)
def test_a_goal_may_ask_only_for_a_height(motion, match, rise, expected):
    moved = palm_move(motion, palm_goal(motion, [3.0, 0, rise], match=match))
    assert_allclose(moved - expected * vec.UP, 0, atol=1e-6)


def test_a_goal_on_a_bone_goes_along_with_it_and_one_in_the_world_stays(motion):
    goal, lift = palm_goal(motion, [0, 0, 0.15]), 0.05 * vec.UP
    for each, left in ((goal, 0.1), (goal.attached_to(motion.body.chest, motion.clip), 0.15)):
        raised = motion.with_goals(each).carried(quat.IDENTITY, STILL, lift, motion.body.mover)
        assert_allclose(palm_move(raised) - left * vec.UP, 0, atol=1e-6)


def test_goals_are_retimed_and_carried_with_the_motion(motion):
    motion = motion.with_goals(palm_goal(motion, [0, 0, 0.15]))
    frames, turn = np.arange(0, 80, 2)[:, None], about(vec.UP, 70)

    def edited(each):
        return each.mixed(frames, np.ones(frames.shape)).carried(turn, STILL, vec.LEFT)

    before, after = edited(solve_goals(motion, 0.01)), solve_goals(edited(motion), 0.01)
    assert_allclose(after.clip.positions, before.clip.positions, atol=1e-6)


def test_a_head_takes_a_rotation_goal(motion):
    head, count = motion.body.roles["head"], len(motion.clip)
    wanted = np.tile(about(vec.UP, 40), (count, 1))
    solved = solve_goals(motion.with_goals(Goal(head, np.ones(count), rotation=wanted)), 0.01)
    assert degrees_between(solved.clip.rotations[:, head], wanted).max() < 1e-3
    assert head in solved.driven


def test_palms_on_the_floor_follow_a_slope():
    recipe = with_settings(Recipe(), {"hand_turn": np.pi / 2})
    source = from_retarget(CROUCH, BRUTE.skeleton, recipe)
    level = result_of(source).motion
    sloped = result_of(source, SceneInputs(terrain=Formula((ramp,))), slope=True).motion
    for arm in level.body.arms:
        x, y, z = sloped.palm(arm).T
        assert_allclose(z - ramp(x, y), level.palm(arm)[:, 2], atol=0.03)


@pytest.mark.parametrize("kind", ["retargeted loop", "own"])
def test_a_pin_holds_through_a_warp_on_any_source(kind):
    source, settings = SOURCES[kind](Recipe()), {"speed_scale": 1.15, "angle": 0.5}
    free = result_of(source, **settings).motion
    arm = free.body.limbs["arm.R"]
    point = free.body.centre(free.clip, "arm")[30] + [-0.2, -0.25, -0.2]
    pin = HandPin("Rail", "R", point[None], 0, 29, 33, 6)
    result = result_of(source, SceneInputs(hand_pins=[pin]), **settings)
    assert vec.norm(result.motion.palm(arm)[28:33] - point).max() < 0.005
    assert result.warnings == []


def test_a_cycle_is_never_cut_from_a_stretch_that_goes_nowhere():
    """Stepping on the spot loops best of all, but along an object its speed would divide by 0."""
    frames = np.arange(260)
    clip = IN_PLACE.take(np.minimum(frames, 130) % 32)
    glide = np.outer(vec.smoothstep(frames, 240.0, 270.0), 1.5 * vec.LEFT)
    clip = replace(clip, positions=clip.positions + glide[:, None])
    path = PathInput("Capsule", np.outer(np.arange(60) / 30, vec.FORWARD), 1)
    with pytest.raises(PosewrightError, match="no cycle to repeat"):
        result_of(from_own_clip(clip, None, Recipe()), SceneInputs(path), travel=True, stride=True)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_result_that_is_not_finite_is_refused_with_its_step_and_frame():
    source = SOURCES["own"](Recipe())
    points = np.zeros((85, 3))
    points[40:] = np.nan
    with pytest.raises(PosewrightError, match=r"^Pins gave 'Actor' a pose .* first on frame 41,"):
        result_of(source, SceneInputs(hand_pins=[HandPin("Ball", "L", points, 1, 1, 85, 0)]))
