"""Pins that bend the body, set a rotation or hold the hips, measured from Blender's pose."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
import scenes
from beasts import BADGER, DEER
from following import assert_alike, baked_twin
from held_poses import held
from linking import load, override, reopen
from numpy.testing import assert_allclose
from reaching import palm, points

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.math import quat, vec
from posewright.services.demo.character import build_character
from posewright.services.stack import auto_update
from posewright.services.stack.scene_inputs import SceneRefs
from support import ACTOR_FIGURE, IN_PLACE, LANKY, about

FIGURE = ACTOR_FIGURE
FRAMES = np.arange(1, 51)
HELD = [20, 25, 30]
NEAR = 0.005
FLOOR, SEAT = (0.2, -0.45, 0.05), (0, 0.3, 0.55)
PLACES = {
    "floor": FLOOR,
    "ahead": (0.2, -1.0, 1.2),
    "side": (1.0, 0, 1.1),
    "overhead": (0.2, -0.1, 2.15),
}
# With its arms down. The head turns, as a clip that never moves is read as one frame.
STANDING = held(
    {"upper_arm.L": about(-vec.FORWARD, 78), "upper_arm.R": about(vec.FORWARD, 78)}
    | {"forearm.L": about((-0.3, 1, 0), 78), "forearm.R": about((-0.3, -1, 0), 78)}
    | {"head": about(vec.UP, FRAMES / 10)},
    frames=len(FRAMES),
)


@pytest.fixture
def source(empty_scene):
    return scenes.actor(STANDING)


@pytest.fixture
def rig(source):
    rig = build_character(FIGURE)
    api.retarget(source, rig)
    return rig


def pin(side, place, start=20, end=30, euler=(0, 0, 0), **more):
    obj = builders.link("Thing", None)
    obj.location, obj.rotation_euler = place, euler
    bpy.context.view_layer.update()
    return api.Pin(side, obj, start, end, 14, **more)


def of_pins(report):
    return [each for each in report.warnings if each.startswith("The pin")]


def gap(rig, held_by, frames=HELD):
    return vec.norm(palm(rig, FIGURE, held_by.side, frames) - held_by.object.location[:]).max()


def matrices(rig, keys, frames=FRAMES):
    return scenes.evaluated(rig, frames, [FIGURE.skeleton.names[FIGURE.bones[k]] for k in keys])


def feet(rig):
    return matrices(rig, ["foot.L", "foot.R", "toe.L", "toe.R"])


def hips(rig, frames=HELD, figure=FIGURE):
    return (points(rig, figure, "thigh.L", frames) + points(rig, figure, "thigh.R", frames)) / 2


def turned(rig, key):
    """Degrees from the first frame to a held one."""
    return np.degrees(quat.difference(*scenes.rotations(matrices(rig, [key], [1, 25]))[:, 0]))


@pytest.mark.parametrize("foot_ik", [True, False])
@pytest.mark.parametrize("place", PLACES)
def test_a_far_pin_is_reached_smoothly_with_the_feet_planted(source, rig, place, foot_ik):
    far = pin("L", PLACES[place])
    api.retarget(source, rig, foot_ik=foot_ik)
    planted, free = feet(rig), scenes.joints(rig, FRAMES)
    report = api.retarget(source, rig, pins=[replace(far, reach=False)], foot_ik=foot_ik)
    assert "switch on its Reach" in of_pins(report)[0]

    assert not of_pins(api.retarget(source, rig, pins=[far], foot_ik=foot_ik))
    assert gap(rig, far) < NEAR
    assert_allclose(feet(rig), planted, atol=1e-4)
    outside = (FRAMES <= 5) | (FRAMES >= 45)
    assert_allclose(scenes.joints(rig, FRAMES)[outside], free[outside], atol=1e-4)
    trunk = matrices(rig, ["hips", "head", "upper_arm.L", "hand.R"])[..., :3, 3]
    travel = vec.norm(trunk - trunk[0]).max()
    assert vec.norm(np.diff(trunk, 2, axis=0)).max() < 0.05 * travel


def test_the_spine_bends_before_the_knees(source, rig):
    standing = hips(rig)
    near = pin("L", (0.2, -0.72, 1.25))
    api.retarget(source, rig, pins=[near])
    assert gap(rig, near) < NEAR
    assert 1 < turned(rig, "spine1") < turned(rig, "spine2") < turned(rig, "spine3")
    assert_allclose(hips(rig), standing, atol=NEAR)

    api.retarget(source, rig, pins=[pin("L", FLOOR)])
    _, back, rise = (hips(rig) - standing)[0]
    assert rise < -0.25
    assert back > 0.1  # to balance the chest
    assert turned(rig, "head") < turned(rig, "spine3") - 30
    shoulder, wrist = matrices(rig, ["upper_arm.R", "hand.R"], [25])[0, :, :3, 3]
    assert vec.unit(wrist - shoulder)[2] < -0.7  # the free arm still hangs
    assert palm(rig, FIGURE, "R", FRAMES)[:, 2].min() > 0.05
    assert points(rig, FIGURE, "middle3.L", HELD)[:, 2].min() > 0


def test_a_pin_beyond_any_reach_warns_and_lifts_no_foot(source, rig):
    planted = feet(rig)
    for place in ((0.2, 0, 4), (0, -30, 1), (0, 0, -2)):
        (warning,) = of_pins(api.retarget(source, rig, pins=[pin("L", place)]))
        assert "not reached on 11 of its frames, first on 20" in warning
        assert_allclose(feet(rig), planted, atol=1e-4)


def test_a_pin_within_reach_is_the_same_with_and_without(empty_scene):
    """The character walks up to it, so it is out of reach while it eases in."""
    source, rig = scenes.actor(), build_character(FIGURE)
    api.retarget(source, rig)
    near = pin("L", points(rig, FIGURE, "upper_arm.L", [25])[0] + (0.1, -0.1, -0.3), 24, 26)
    api.retarget(source, rig, pins=[replace(near, reach=False)])
    without = scenes.keys(rig)
    api.retarget(source, rig, pins=[near])
    np.testing.assert_equal(scenes.keys(rig), without)


def test_a_walker_picks_something_up_in_passing(empty_scene):
    source, rig = scenes.actor(), build_character(FIGURE)
    api.retarget(source, rig)
    planted = feet(rig)
    coin = pin("L", hips(rig, [25])[0] * vec.FLAT + (0.3, -0.3, 0.1), 22, 28)
    assert not of_pins(api.retarget(source, rig, pins=[coin]))
    assert gap(rig, coin, range(22, 29)) < NEAR
    assert_allclose(feet(rig), planted, atol=1e-4)
    assert vec.norm(np.diff(points(rig, FIGURE, "head", FRAMES), 2, axis=0)).max() < 0.04


def test_one_hand_holds_while_the_other_comes_and_goes(source, rig):
    left, right = pin("L", (0.3, -0.5, 0.6), 1, 50), pin("R", (-0.2, -0.45, 0.1))
    assert not of_pins(api.retarget(source, rig, pins=[left, right]))
    assert gap(rig, left, FRAMES) < NEAR
    assert gap(rig, right) < NEAR


def test_a_hand_goes_from_one_far_pin_to_the_next(source, rig):
    first, second = pin("L", FLOOR, 1, 30), pin("L", PLACES["ahead"], 30, 50)
    (warning,) = of_pins(api.retarget(source, rig, pins=[first, second]))
    assert "takes over there" in warning
    assert max(gap(rig, first, [1, 15]), gap(rig, second, [30, 50])) < NEAR
    assert vec.norm(np.diff(points(rig, FIGURE, "head", FRAMES), 2, axis=0)).max() < 0.04


def test_a_loop_still_loops(empty_scene):
    source, rig = scenes.actor(IN_PLACE), build_character(FIGURE)
    low = pin("R", (-0.2, -0.6, 0.6), 1, 33)
    api.retarget(source, rig, pins=[low])
    assert gap(rig, low, range(1, 34)) < NEAR
    assert_allclose(*scenes.evaluated(rig, [1, 33]), atol=1e-3)


@pytest.mark.parametrize("figure", [FIGURE, LANKY], ids=["actor", "lanky"])
@pytest.mark.parametrize("side", "LR")
def test_a_hand_takes_the_objects_rotation(source, figure, side):
    rig = build_character(figure)
    grip = pin(side, (0, -0.7, 0.9), euler=(0.3, 0, 2.9), rotation=True)
    grip.object.scale = (2, 0.5, 3)
    for frame, roll in ((20, -0.4), (30, 0.4)):
        grip.object.rotation_euler.y = roll
        grip.object.keyframe_insert("rotation_euler", frame=frame)
    assert not of_pins(api.retarget(source, rig, pins=[grip]))
    for frame in HELD:
        wrist, index, middle, ring, pinky = (
            points(rig, figure, f"{key}.{side}", [frame])[0]
            for key in ("hand", "index1", "middle1", "ring1", "pinky1")
        )
        x, y, _ = np.array(grip.object.matrix_world.to_quaternion().to_matrix()).T
        assert vec.angle(middle + ring - 2 * wrist, y) < 0.1
        assert vec.angle(index - pinky, x if side == "L" else -x) < 0.1
        assert vec.norm(palm(rig, figure, side, [frame]) - grip.object.location[:]) < NEAR


@pytest.mark.parametrize("foot_ik", [True, False])
def test_the_hips_sit_on_a_seat_and_a_hand_reaches_from_there(source, rig, foot_ik):
    api.retarget(source, rig, foot_ik=foot_ik)
    planted = feet(rig)
    seat, cup = pin("HIPS", SEAT, euler=(0, 0, 0.4), rotation=True), pin("L", (0.4, -0.45, 0.8))
    assert not of_pins(api.retarget(source, rig, pins=[seat, cup], foot_ik=foot_ik))
    assert_allclose(hips(rig), [SEAT] * 3, atol=1e-4)
    across = points(rig, FIGURE, "thigh.L", HELD) - points(rig, FIGURE, "thigh.R", HELD)
    assert_allclose(vec.unit(across), [(np.cos(0.4), np.sin(0.4), 0)] * 3, atol=1e-3)
    assert gap(rig, cup) < NEAR
    assert_allclose(feet(rig), planted, atol=1e-4)


def test_hips_that_leave_the_feet_behind_are_warned_of(source, rig):
    high = replace(pin("HIPS", (0, 0, 1.3)), ease=0)
    (warning,) = of_pins(api.retarget(source, rig, pins=[high]))
    assert "a planted foot is out of reach, on frames 20 to 30." in warning
    assert_allclose(hips(rig)[:, 2], 1.3, atol=1e-4)


def test_they_hold_on_a_mirrored_own_action_with_root_motion(rig):
    api.apply_stack(rig)
    seat, cup = pin("HIPS", SEAT), pin("L", (0.3, -0.4, 0.4), euler=(0, 0, 3), rotation=True)
    assert not of_pins(api.warp(rig, pins=[seat, cup], mirror=True, root_motion="OBJECT"))
    assert_allclose(hips(rig), [SEAT] * 3, atol=1e-4)
    assert gap(rig, cup) < NEAR


def test_a_layer_moves_pinned_hips_and_holds_the_hand_and_feet(source, rig):
    cup = pin("L", (0.3, -0.1, 0.8))
    api.retarget(source, rig, pins=[pin("HIPS", SEAT), cup])
    planted = feet(rig)
    api.add_layer(rig)
    bone = rig.pose.bones[FIGURE.skeleton.names[FIGURE.bones["hips"]]]
    scenes.go_to(25)
    matrix = bone.matrix.copy()
    matrix.translation.z -= 0.04
    bone.matrix = matrix
    bone.keyframe_insert("location")
    auto_update.refresh()
    assert not rig.posewright.layer_warning
    assert_allclose(hips(rig)[:, 2], SEAT[2] - 0.04, atol=1e-3)
    assert gap(rig, cup) < NEAR
    assert_allclose(feet(rig), planted, atol=2e-3)


def test_a_follower_reaches_and_sits_as_a_bake_does(source):
    rig = build_character(FIGURE)
    rig.location.x, rig.rotation_euler.z = 0.1, 0.3
    pins = [
        pin("HIPS", SEAT, 40, 50, rotation=True),
        pin("L", FLOOR, 10, 20, euler=(0, 0, 3), rotation=True),
    ]
    baked = baked_twin(source, rig, pins=pins, body_contact=False)
    api.follow(source, rig, 0, pins=pins, body_contact=False)
    assert_alike(rig, baked, [10, 15, 40, 45])
    assert gap(rig, pins[1], [15]) < NEAR
    for level, seated in ((2, True), (3, False)):
        api.follow(source, rig, level, pins=pins)
        assert (vec.norm(hips(rig, [45]) - SEAT)[0] < NEAR) == seated


@pytest.mark.parametrize("controls", ["FK", "IK"])
def test_they_hold_on_an_override_of_a_rigify_rig_after_reopening(
    source, rigify_file, tmp_path, controls
):
    rig = override(load(rigify_file, link=True)).objects["rig"]
    pins = [pin("HIPS", SEAT, 1, 1), pin("L", FLOOR, 40, 50, euler=(0, 0, np.pi), rotation=True)]
    api.retarget(source, rig, pins=pins, controls=controls)
    reopen(tmp_path)
    rig = bpy.data.objects["rig", None]
    assert not of_pins(api.update_stack(rig))
    seated = scenes.joints(rig, [1], ["DEF-thigh.L", "DEF-thigh.R"])[0].mean(axis=0)
    assert_allclose(seated, SEAT, atol=NEAR)
    x, _, z = scenes.joints(rig, [45], ["DEF-hand.L"])[0, 0]  # the flat hand points along -Y
    assert_allclose([x, z], [FLOOR[0], FLOOR[2]], atol=NEAR)
    assert np.ptp(scenes.joints(rig, FRAMES, ["DEF-foot.L", "DEF-foot.R"]), axis=0).max() < NEAR


def test_an_animals_hips_are_held_midway_between_all_its_legs(empty_scene):
    source, rig = scenes.animal(DEER, moving=True), scenes.animal(BADGER)
    api.retarget(source, rig)
    legs = [chain for chain in rig.posewright.chains if chain.name.startswith("leg")]
    roots, paws = [leg.target_first for leg in legs], [leg.target_last for leg in legs]
    low, planted = scenes.joints(rig, [9], roots)[0].mean(axis=0), scenes.joints(rig, [9], paws)
    low[2] *= 0.8
    assert not of_pins(api.retarget(source, rig, pins=[replace(pin("HIPS", low, 9, 9), ease=0)]))
    assert_allclose(scenes.joints(rig, [9], roots)[0].mean(axis=0), low, atol=1e-4)
    assert_allclose(scenes.joints(rig, [9], paws), planted, atol=1e-3)


def test_only_a_new_pin_has_reach(source, rig, tmp_path):
    far, stack = pin("L", FLOOR), rig.posewright
    bpy.context.view_layer.objects.active = rig
    far.object.select_set(True)
    scenes.go_to(20)
    bpy.ops.posewright.pin_add(length=10)
    assert gap(rig, far) < NEAR
    stack.pins[0].property_unset("reach")  # as the first release stored it
    api.update_stack(rig)
    assert gap(rig, far) > 0.5

    stack.pins[0].side, stack.pins[0].rotation, name = "HIPS", True, rig.name
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "pins.blend"))
    file_import.open_file(tmp_path / "pins.blend")
    (stored,) = SceneRefs.stored(bpy.data.objects[name].posewright).pins
    assert (stored.side, stored.reach, stored.rotation) == ("HIPS", False, True)


def test_bad_switches_and_a_flat_object_are_refused(source, rig):
    good = pin("L", FLOOR, rotation=True)
    good.object.scale.z = 0
    bpy.context.view_layer.update()
    for bad, message in (
        (replace(good, reach="yes"), "'reach' is 'yes'; it must be true or false"),
        (replace(good, rotation=(0, 0, 1)), "'rotation' is .* true or false"),
        (replace(good, side="hips"), "or 'HIPS'"),
        (good, "'Thing' is scaled to zero"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            api.retarget(source, rig, pins=[bad])
