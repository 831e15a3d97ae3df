"""Hands pinned to objects and bones pinned to bones."""

import json
from dataclasses import replace

import bpy
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose
from reaching import palm

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.math import vec
from posewright.properties.recipe import read_recipe
from posewright.services.stack import auto_update
from posewright.services.stack.scene_inputs import SceneRefs
from support import BRUTE, IN_PLACE, edited

ops = bpy.ops.posewright
RAIL = (0.4, -0.45, 1.1)
NEAR = 0.005
FRAMES = range(1, 34, 4)


@pytest.fixture
def source(empty_scene):
    return scenes.actor(IN_PLACE)


@pytest.fixture
def rail(empty_scene):
    rail = builders.link("Rail", None)
    rail.location = RAIL
    return rail


def gaps(rig, point, frames, side="L"):
    return vec.norm(palm(rig, BRUTE, side, frames) - np.array(point))


def test_a_hand_is_held_over_its_frames_and_eases_in_and_out(source, target, rail):
    frames = np.arange(1, 34)
    api.retarget(source, target)
    free, other = (palm(target, BRUTE, side, frames) for side in "LR")
    assert api.retarget(source, target, pins=[api.Pin("L", rail, 12, 20, 5)]).warnings == []
    share = 1 - gaps(target, RAIL, frames) / vec.norm(free - RAIL)
    assert gaps(target, RAIL, range(12, 21)).max() < NEAR
    assert_allclose(share[(frames < 7) | (frames > 25)], 0, atol=1e-3)
    assert (np.diff(share[5:12]) > 0).all()
    assert np.abs(np.diff(share)).max() < 0.3
    assert_allclose(palm(target, BRUTE, "R", frames), other, atol=1e-5)


def test_both_hands_follow_what_the_source_carries(source, target, rail):
    rail.parent, rail.parent_type, rail.parent_bone = source, "BONE", "Spine2"
    scenes.go_to(1)
    rail.matrix_world.translation = (0, -0.35, 1.1)
    api.retarget(source, target, pins=[api.Pin(side, rail, 1, 33) for side in "LR"])
    for frame in FRAMES:
        scenes.go_to(frame)
        assert max(gaps(target, rail.matrix_world.translation, [frame], s) for s in "LR") < NEAR


def test_the_result_follows_a_moved_or_keyed_object(source, target, rail):
    api.retarget(source, target, pins=[api.Pin("L", rail, 1, 33)])
    rail.location.z += 0.1
    auto_update.refresh({rail.session_uid})
    assert gaps(target, rail.location, FRAMES).max() < NEAR
    for frame, x in ((5, 0.3), (15, 0.5)):
        rail.location.x = x
        rail.keyframe_insert("location", frame=frame)
    auto_update.refresh()
    assert_allclose(palm(target, BRUTE, "L", [1, 10, 30])[:, 0], [0.3, 0.4, 0.5], atol=NEAR)


def test_pins_are_stored_and_survive_a_warp_and_saving(source, target, rail, tmp_path):
    pin = api.Pin("L", rail, 5, 9, 2)
    api.retarget(source, target, pins=[pin])
    api.warp(target, speed_scale=1.1)
    assert SceneRefs.stored(target.posewright).pins == (pin,)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "pins.blend"))
    file_import.open_file(tmp_path / "pins.blend")
    source, target = bpy.data.objects["Actor"], bpy.data.objects["Brute"]
    api.update_stack(target)
    assert gaps(target, RAIL, [5, 9]).max() < NEAR
    stack = target.posewright
    (hand_pin,) = SceneRefs.stored(stack).read(target, read_recipe(stack)).hand_pins
    assert (hand_pin.side, hand_pin.start, hand_pin.end, hand_pin.ease) == ("L", 5, 9, 2)
    api.retarget(source, target)
    assert not stack.pins


def test_a_pin_that_does_not_hold_is_warned_of(source, target, rail):
    pins = [api.Pin("L", rail, 100, 120), api.Pin("R", rail, 3, 6, reach=False)]
    outside, far = api.retarget(source, target, pins=pins, body_contact=False).warnings
    assert "'Rail' is outside frames 1 to 33" in outside
    assert "'Rail' is not reached on 4 of its frames, first on 3" in far


def test_bad_pins_change_nothing(source, target, rail):
    good = api.Pin("L", rail, 5, 9)
    api.retarget(source, target, pins=[good])
    deleted, removed = bpy.data.objects.new("Gone", None), bpy.data.objects.new("Freed", None)
    bpy.data.objects.remove(removed)
    scenes.go_to(1)
    before, keys = scenes.state(), scenes.keys(target)
    for pins, message in (
        (good, "must be a list of api.Pin"),
        ([("L", rail, 1, 2)], "must be a list of api.Pin"),
        ([replace(good, side="left")], "must be 'L' or 'R'"),
        ([replace(good, object="Rail")], "give one of bpy.data.objects"),
        ([replace(good, object=removed)], "give one of bpy.data.objects"),
        ([replace(good, start=1.5)], "'start' is 1.5"),
        ([replace(good, ease=-1)], "'ease' is -1"),
        ([replace(good, end=2)], "ends before it starts"),
        ([replace(good, object=deleted)], "'Gone' has been deleted"),
        ([replace(good, object=target.children[0])], "moves with 'Brute' itself"),
        ([replace(good, object=target)], "moves with 'Brute' itself"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            api.retarget(source, target, pins=pins)
        assert scenes.state() == before
    assert scenes.keys(target) == keys
    assert SceneRefs.stored(target.posewright).pins == (good,)


def test_a_warp_of_the_rigs_own_action_has_no_use_for_pins(source, target, rail):
    api.retarget(source, target, pins=[api.Pin("L", rail, 5, 9)])
    api.apply_stack(target)
    bpy.context.scene.collection.objects.unlink(rail)
    bpy.context.view_layer.objects.active = target
    assert ops.step_add(step="STRIDE") == {"FINISHED"}


def test_pins_in_the_sidebar(source, target, rail):
    stack, rail.location.x = target.posewright, -RAIL[0]
    api.retarget(source, target)
    free = scenes.joints(target, FRAMES)
    bpy.context.view_layer.objects.active = target
    for obj in (target, target.children[0], rail):
        obj.select_set(True)
    scenes.go_to(4)
    ops.pin_add(length=6)
    assert SceneRefs.stored(stack).pins == (api.Pin("R", rail, 4, 10),)
    stack.pins[0].end = 20
    assert gaps(target, rail.location, [4, 20], "R").max() < NEAR

    bpy.context.scene.collection.objects.unlink(rail)
    auto_update.refresh()
    assert "'Rail' has been deleted" in stack.error
    ops.pin_remove()
    assert not stack.error
    assert_allclose(scenes.joints(target, FRAMES), free, atol=1e-4)


@pytest.fixture
def armed(empty_scene):
    """With Unreal's helper bones, and two props that hang from the root."""
    rows = [
        ("ik_foot_root", "root", np.zeros(3)),
        ("ik_foot_l", "ik_foot_root", BRUTE.at("foot.L")),
        ("ik_hand_gun", "root", BRUTE.at("hand.R")),
        ("ik_hand_l", "ik_hand_gun", BRUTE.at("hand.L")),
        ("tassel", "root", BRUTE.tip("hand.R") + 0.2),
        ("sword", "root", BRUTE.tip("hand.R")),
    ]
    return builders.build_armature(edited(BRUTE.skeleton, rows))


def drift(rig, bone, leader):
    """The most that the bone strays from where it rests on its leader."""
    posed = scenes.evaluated(rig, FRAMES, [leader, bone])
    rests = [np.array(rig.data.bones[name].matrix_local) for name in (leader, bone)]
    return np.abs(posed[:, 0] @ np.linalg.inv(rests[0]) @ rests[1] - posed[:, 1]).max()


def map_with(folder, pins):
    path = folder / "map.json"
    path.write_text(json.dumps({"format": "posewright-map", "version": 1, "pins": pins}))
    return path


def test_ik_bones_follow_unless_that_is_turned_off(source, armed):
    report = api.retarget(source, armed)
    for bone, leader in (
        ("ik_foot_l", "foot.L"),
        ("ik_hand_gun", "hand.R"),
        ("ik_hand_l", "hand.L"),
    ):
        assert drift(armed, bone, leader) < 1e-4
        assert bone not in report.unmapped_target
    assert {"sword", "tassel"} <= {*report.unmapped_target}
    armed.posewright.hands.pin_helpers = False
    assert drift(armed, "ik_foot_l", "root") < 1e-4


def test_a_map_pins_props_in_any_order(source, armed, rail, tmp_path):
    pins = {"tassel": "sword", "sword": "hand.R"}
    rail.location.x *= -1
    hand_pin = api.Pin("R", rail, 9, 17)
    api.retarget(source, armed, bone_map=map_with(tmp_path, pins), pins=[hand_pin])
    assert max(drift(armed, bone, "hand.R") for bone in pins) < 1e-4
    api.save_map(armed, tmp_path / "saved.json")
    assert json.loads((tmp_path / "saved.json").read_text())["pins"] == pins


def test_bone_pins_in_the_sidebar(source, armed):
    api.retarget(source, armed)
    stack, armed.data.bones.active = armed.posewright, armed.data.bones["sword"]
    ops.bone_pin_add()
    stack.bone_pins[0].leader = "hand.R"
    assert drift(armed, "sword", "hand.R") < 1e-4
    ops.bone_pin_remove()
    assert drift(armed, "sword", "root") < 1e-4


def test_bone_pins_follow_renamed_bones(source, armed, tmp_path):
    api.retarget(source, armed, bone_map=map_with(tmp_path, {"sword": "hand.R"}))
    armed.data.bones["sword"].name, armed.data.bones["hand.R"].name = "axe", "fist.R"
    api.update_stack(armed)
    assert read_recipe(armed.posewright).bone_map.pins == {"axe": "fist.R"}
    assert drift(armed, "axe", "fist.R") < 1e-4


def test_bad_bone_pins_change_nothing(source, armed, tmp_path):
    api.retarget(source, armed, bone_map=map_with(tmp_path, {"sword": "hand.R"}))
    keys = scenes.keys(armed)
    for pins, message in (
        (["sword"], '"pins" must give the bone that each follows'),
        ({"swerd": "hand.R"}, "Pins: 'Brute' has no bone 'swerd'. Did you mean 'sword'"),
        ({"hand.L": "hand.R"}, "'hand.L' cannot be pinned"),
        ({"root": "sword"}, "'root' cannot be pinned"),
        ({"sword": "sword"}, "'sword' cannot be pinned"),
        ({"sword": "tassel", "tassel": "sword"}, "'sword', 'tassel' follow each other"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            api.load_map(armed, map_with(tmp_path, pins))
        assert read_recipe(armed.posewright).bone_map.pins == {"sword": "hand.R"}
    assert scenes.keys(armed) == keys


@pytest.fixture
def animated(source, target):
    """The character with a walk of its own, and no stack."""
    api.retarget(source, target)
    api.apply_stack(target)
    target.posewright.source = None
    target.posewright.chains.clear()
    bpy.context.view_layer.objects.active = target
    return target


def test_a_pin_holds_on_the_own_action_and_leaves_the_original(animated, rail):
    own, keys = animated.animation_data.action, scenes.keys(animated)
    free = palm(animated, BRUTE, "L", [1, 33])
    assert api.warp(animated, pins=[api.Pin("L", rail, 12, 20, 5)]).warnings == []
    assert gaps(animated, RAIL, range(12, 21)).max() < NEAR
    assert_allclose(palm(animated, BRUTE, "L", [1, 33]), free, atol=NEAR)
    rail.location.z += 0.1
    auto_update.refresh({rail.session_uid})
    assert gaps(animated, rail.location, range(12, 21)).max() < NEAR
    api.remove_stack(animated)
    assert animated.animation_data.action == own
    np.testing.assert_equal(scenes.keys(animated), keys)


def test_the_sidebar_pins_the_own_action_with_no_step(animated, rail):
    stack, feet = animated.posewright, scenes.joints(animated, FRAMES, ["foot.L", "foot.R"])
    assert not ops.pin_own_action.poll()
    rail.location.x *= -1
    rail.select_set(True)
    bpy.context.view_layer.update()
    ops.pin_add()
    assert (stack.pins[0].side, stack.result) == ("R", None)
    ops.pin_own_action()
    frames = range(stack.pins[0].start, stack.pins[0].end + 1)
    assert gaps(animated, rail.location, frames, "R").max() < NEAR
    assert_allclose(scenes.joints(animated, FRAMES, ["foot.L", "foot.R"]), feet, atol=1e-4)
    ops.step_add(step="STRIDE")
    ops.step_remove(step="STRIDE")
    assert gaps(animated, rail.location, frames, "R").max() < NEAR
    own = stack.own_action
    ops.pin_remove()
    assert (stack.result, animated.animation_data.action) == (None, own)


def test_pins_left_by_an_applied_retarget_hold_again_only_when_asked(source, target, rail):
    api.retarget(source, target, pins=[api.Pin("L", rail, 1, 33)])
    api.apply_stack(target)
    rail.location.z += 0.1
    bpy.context.view_layer.objects.active = target
    ops.step_add(step="STRIDE")
    assert gaps(target, RAIL, FRAMES).max() < NEAR
    ops.pin_own_action()
    assert gaps(target, rail.location, FRAMES).max() < NEAR


@pytest.mark.parametrize("own", [False, True])
def test_a_warp_keeps_the_pins_unless_given_others(source, target, rail, own):
    api.retarget(source, target)
    if own:
        api.apply_stack(target)
    api.warp(target, pins=[api.Pin("L", rail, 1, 33)])
    api.warp(target, speed_scale=1.1)
    assert gaps(target, RAIL, FRAMES[:-1]).max() < NEAR
    api.warp(target, speed_scale=1.1, pins=[])
    assert gaps(target, RAIL, FRAMES).min() > 0.1


def test_helper_bones_follow_a_warp_of_the_own_action_only_if_they_did_before(source):
    add = [(f"ik_foot_{s.lower()}", None, BRUTE.at(f"foot.{s}")) for s in "LR"]
    rig = builders.build_armature(edited(BRUTE.skeleton, add=add))
    api.retarget(source, rig)
    api.apply_stack(rig)
    scenes.drop_curves(rig, lambda path: "ik_foot_r" in path)
    api.warp(rig, speed_scale=1.2, max_rate=1.0)
    left, foot, right = scenes.joints(rig, FRAMES, ["ik_foot_l", "foot.L", "ik_foot_r"]).swapaxes(
        0, 1
    )
    assert_allclose(left, foot, atol=1e-4)
    assert_allclose(np.ptp(right, axis=0), 0, atol=1e-5)
    pin = rig.posewright.bone_pins.add()
    pin.bone, pin.leader = "ik_foot_r", "foot.R"
    assert_allclose(*scenes.joints(rig, FRAMES, ["ik_foot_r", "foot.R"]).swapaxes(0, 1), atol=1e-4)
