"""Layers above a live result, as Blender's NLA plays them."""

from math import radians

import bpy
import numpy as np
import pytest
import scenes
from layering import key_offset, lower, turn
from numpy.testing import assert_allclose

import posewright
from posewright import api
from posewright.bridge.anim import actions, nla
from posewright.bridge.io import file_export, file_import
from posewright.bridge.scene import builders
from posewright.core.math import quat
from posewright.services.stack import auto_update
from support import BRUTE

ops = bpy.ops.posewright
FRAMES = range(1, 98, 4)
FEET = ["foot.L", "toe.L", "foot.R", "toe.R"]
LEG = BRUTE.build.leg


@pytest.fixture
def rig(source, target):
    api.retarget(source, target)
    bpy.context.view_layer.objects.active = target
    return target


def heights(rig, bone="hips"):
    return scenes.joints(rig, FRAMES, [bone])[:, 0, 2]


def head_on_neck(rig):
    neck, head = scenes.rotations(scenes.evaluated(rig, FRAMES, ["neck", "head"])).swapaxes(0, 1)
    return quat.mul(quat.inverse(neck), head)


def tracks(rig):
    return [track.name for track in rig.animation_data.nla_tracks]


def blenders_way(rig):
    data = rig.animation_data
    data.nla_tracks.new().strips.new("Pushed", 1, data.action)
    data.action, data.action_blend_type = None, "COMBINE"


@pytest.mark.both_halves
@pytest.mark.parametrize("start", [api.add_layer, blenders_way])
def test_the_stack_updates_under_a_layer(rig, start):
    before = head_on_neck(rig)
    start(rig)
    turn(rig, "head", 0.5)
    layer, keys = rig.animation_data.action, scenes.keys(rig)
    rig.posewright.root.root_motion = "IN_PLACE"
    assert api.update_stack(rig).warnings == []
    assert np.ptp(scenes.joints(rig, bones=["hips"])[:, 0, 1]) < 0.1
    assert_allclose(quat.difference(head_on_neck(rig), before), 0.5, atol=2e-3)
    assert (rig.animation_data.action, scenes.keys(rig)) == (layer, keys)
    assert len(bpy.data.actions) == 3


@pytest.mark.both_halves
@pytest.mark.parametrize("mode", ["QUATERNION", "XZY", "AXIS_ANGLE"])
def test_lowering_the_hips_bends_the_knees(source, target, mode):
    for bone in target.pose.bones:
        bone.rotation_mode = mode
    target.rotation_euler.z, target.scale = 0.7, (0.5, 0.5, 0.5)
    api.retarget(source, target)
    feet, hips = scenes.evaluated(target, FRAMES, FEET), heights(target)
    api.add_layer(target)
    lower(target, "hips", 0.1 * LEG)
    assert api.update_stack(target).warnings == []
    assert_allclose(heights(target), hips - 0.1 * LEG, atol=1e-4)
    assert_allclose(scenes.evaluated(target, FRAMES, FEET), feet, atol=1e-3 * LEG)

    target.posewright.hold_contacts = False
    assert_allclose(heights(target, "foot.L"), feet[:, 0, 2, 3] - 0.1 * LEG, atol=1e-4)
    assert len(bpy.data.actions) == 3


def test_keys_on_the_legs_and_the_root_still_move_the_feet(rig):
    api.add_layer(rig)
    turn(rig, "thigh.L", 0.3, axis=(1, 0, 0))
    turn(rig, "foot.R", 0.3)
    key_offset(rig, "root", (1, 0, 0))
    expected = scenes.evaluated(rig, FRAMES, FEET)
    lower(rig, "hips", 0.15 * LEG)
    turn(rig, "hips", 0.2)
    auto_update.refresh()
    assert not rig.posewright.layer_warning
    assert_allclose(scenes.evaluated(rig, FRAMES, FEET), expected, atol=2e-3 * LEG)


def test_contacts_out_of_reach_are_a_warning_with_frames(rig):
    api.add_layer(rig)
    for frame, drop in ((20, 0), (40, -0.3), (60, 0)):
        lower(rig, "hips", drop * LEG, frame)
    (warning,) = api.update_stack(rig).warnings
    assert "contacts miss between frames 2" in warning


def test_a_pinned_hand_holds_when_a_layer_bends_the_spine(source):
    scenes.go_to(20)
    knob = builders.link("Knob", None)
    knob.location = source.pose.bones["LeftForeArm"].head
    api.warp(source, pins=[api.Pin("L", knob, 19, 21)])
    pinned, free = (scenes.evaluated(source, [frame], ["LeftHand"]) for frame in (20, 60))
    api.add_layer(source)
    turn(source, "Spine1", 0.15)
    assert api.update_stack(source).warnings == []
    assert_allclose(scenes.evaluated(source, [20], ["LeftHand"]), pinned, atol=1e-3)
    assert abs(scenes.evaluated(source, [60], ["LeftHand"]) - free).max() > 0.05


def test_a_new_key_updates_the_hold_and_keeps_what_is_only_posed(rig):
    feet = heights(rig, "foot.L")
    api.add_layer(rig)
    lower(rig, "hips", 0.1)
    rig.pose.bones["head"].rotation_quaternion = (0.8, 0, 0.6, 0)
    auto_update.refresh()
    bpy.context.view_layer.update()
    assert_allclose(
        rig.pose.bones["head"].matrix_basis.to_quaternion(), (0.8, 0, 0.6, 0), atol=1e-6
    )
    held = set(bpy.data.actions)
    turn(rig, "head", 0.5)
    auto_update.refresh()
    assert set(bpy.data.actions) == held
    assert_allclose(heights(rig, "foot.L"), feet, atol=1e-3)


@pytest.mark.both_halves
def test_layers_are_weighed_muted_chosen_and_removed(rig):
    hips, feet, head = heights(rig), heights(rig, "foot.L"), head_on_neck(rig)

    def check(drop, angle):
        auto_update.refresh()
        assert_allclose(heights(rig), hips - drop, atol=1e-4)
        assert_allclose(heights(rig, "foot.L"), feet, atol=1e-3)
        assert_allclose(quat.difference(head_on_neck(rig), head), angle, atol=2e-3)

    ops.layer_add()
    lower(rig, "hips", 0.1, frame=40)
    rig.animation_data.action_influence = 0.5
    ops.layer_add()
    turn(rig, "head", 0.4)
    check(0.05, 0.4)
    ops.layer_weight(index=0, weight=0.8)
    ops.layer_mute(index=1)
    check(0.08, 0)
    ops.layer_mute(index=1, mute=False)
    ops.layer_key(index=0)
    assert rig.animation_data.action.name == "Layer 1"
    check(0.08, 0.4)
    ops.layer_remove(index=1)
    check(0, 0.4)
    ops.layer_remove(index=0)
    check(0, 0)
    assert (tracks(rig), rig.animation_data.action) == ([], rig.posewright.result)
    assert [bpy.data.actions[f"Layer {n}"].use_fake_user for n in (1, 2)] == [True, True]
    assert api.update_stack(rig).warnings == []


@pytest.fixture
def layered(rig):
    """Two layers with keys that ease, and a muted one between them."""
    api.add_layer(rig, "Crouch")
    lower(rig, "hips", 0.0, frame=10)
    lower(rig, "hips", 0.15, frame=40)
    rig["blink"] = 0.7
    rig.keyframe_insert('["blink"]', frame=5)
    api.add_layer(rig, "Muted")
    turn(rig, "neck", 1.0)
    ops.layer_mute()
    api.add_layer(rig, "Look")
    turn(rig, "head", 0.5)
    rig.animation_data.action_influence = 0.7
    api.update_stack(rig)
    return rig


@pytest.mark.both_halves
@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize("moved", [0, 7])
def test_apply_keeps_or_merges_what_is_seen(layered, merge, moved, tmp_path):
    layered.animation_data.nla_tracks[0].strips[0].frame_start_ui += moved
    api.update_stack(layered)
    seen = scenes.evaluated(layered, FRAMES)
    ops.stack_apply(merge_layers=merge)
    file_export.save_session(tmp_path / "saved.blend")
    file_import.open_file(tmp_path / "saved.blend")
    rig = bpy.data.objects["Brute"]
    assert_allclose(scenes.evaluated(rig, FRAMES), seen, atol=1e-4)
    assert {"Crouch", "Muted", "Look"} < set(bpy.data.actions.keys())
    assert rig.animation_data.action_blend_type == "REPLACE"
    if merge:
        assert tracks(rig) == ["Muted"]
        assert scenes.keys(rig)['["blink"]', 0][0][1] == pytest.approx(0.7)


def test_layers_play_after_undo_and_without_the_add_on(layered):
    seen = scenes.evaluated(layered, FRAMES)
    bpy.ops.ed.undo_push()
    ops.stack_remove("EXEC_DEFAULT", True)
    bpy.ops.ed.undo()
    rig = bpy.data.objects["Brute"]
    assert api.update_stack(rig).warnings == []
    posewright.unregister()
    try:
        assert_allclose(scenes.evaluated(rig, FRAMES), seen, atol=1e-4)
    finally:
        posewright.register()


@pytest.mark.parametrize("how", ["remove", "follow"])
def test_layers_outlast_the_stack_as_muted_tracks(layered, source, how):
    api.remove_stack(layered) if how == "remove" else api.follow(source, layered)
    assert tracks(layered) == ["Crouch", "Muted", "Look"]
    assert all(track.mute for track in layered.animation_data.nla_tracks)
    if how == "remove":
        assert np.ptp(scenes.joints(layered), axis=0).max() == 0
        assert "'Crouch'" in layered.posewright.notice


@pytest.mark.both_halves
@pytest.mark.parametrize("linked", [True, False])
def test_a_duplicate_has_a_result_and_a_hold_of_its_own(layered, linked):
    seen = scenes.evaluated(layered, FRAMES)
    layered.select_set(True)
    bpy.ops.object.duplicate(linked=linked)
    twin = bpy.context.view_layer.objects.active
    twin.posewright.root.root_motion = "IN_PLACE"
    assert np.ptp(scenes.joints(twin, bones=["hips"])[:, 0, 1]) < 0.1
    assert_allclose(heights(twin, "foot.L"), heights(layered, "foot.L"), atol=0.01)
    assert_allclose(scenes.evaluated(layered, FRAMES), seen, atol=1e-5)
    assert not twin.posewright.notice


def test_the_strip_follows_the_length_of_the_result(layered, source):
    strip = layered.animation_data.nla_tracks[0].strips[0]
    walk = source.animation_data.action
    walk.use_frame_range = True
    for span in ((20, 40), (1, 97), (60, 90)):
        walk.frame_range = span
        report = api.retarget(source, layered)
        assert (strip.action, strip.scale) == (report.action, 1)
        assert (strip.frame_start, strip.frame_end) == span


@pytest.mark.parametrize("from_nla", [False, True])
def test_a_layer_on_the_own_action_is_not_fed_back_into_the_warp(source, from_nla):
    if from_nla:
        nla.push_down(source)
    walk = scenes.evaluated(source, FRAMES)
    expected = scenes.keys(source, api.warp(source, angle=radians(30)).action)
    api.remove_stack(source)
    api.add_layer(source)
    assert_allclose(scenes.evaluated(source, FRAMES), walk, atol=1e-4)
    turn(source, "Spine1", 0.4)
    lower(source, "Hips", 0.1)
    scenes.go_to(20)
    got = scenes.keys(source, api.warp(source, angle=radians(30)).action)
    assert got.keys() == expected.keys()
    for channel, keys in got.items():
        assert_allclose(keys, expected[channel], atol=1e-5)


def test_removing_the_only_layer_puts_the_own_action_back(source):
    bpy.context.view_layer.objects.active = source
    ops.layer_add()
    ops.layer_remove()
    assert (source.animation_data.action.name, bpy.data.actions.keys()) == ("Walk", ["Walk"])


def test_a_cycle_goes_on_repeating_under_a_layer_and_once_merged(source):
    for curve in scenes.curves(source):
        curve.modifiers.new("CYCLES").mode_after = "REPEAT_OFFSET"
    api.warp(source)
    feet = scenes.joints(source, [150, 160], ["LeftFoot"])
    api.add_layer(source)
    lower(source, "Hips", 0.1)
    api.update_stack(source)
    assert_allclose(scenes.joints(source, [150, 160], ["LeftFoot"]), feet, atol=1e-3)
    assert api.apply_stack(source, merge_layers=True).frame_range[1] == 97
    assert_allclose(scenes.joints(source, [150, 160], ["LeftFoot"]), feet, atol=1e-3)


def test_a_setting_keyed_on_a_layer_steers_the_stack(source):
    expected = scenes.keys(source, api.warp(source, angle={1: 0.0, 97: 0.6}).action)
    api.warp(source, angle={1: 0.0, 97: 0.2})
    api.add_layer(source)
    for frame, angle in ((1, 0.0), (97, 0.6)):
        scenes.go_to(frame)
        source.posewright.orientation.angle = angle
        source.keyframe_insert("posewright.orientation.angle")
    for point in scenes.curves(source)[0].keyframe_points:
        point.interpolation = "LINEAR"
    auto_update.refresh()
    for channel, keys in scenes.keys(source, source.posewright.result).items():
        if not channel[0].startswith(actions.SETTINGS_PATH):
            assert_allclose(keys, expected[channel], atol=1e-4)


@pytest.mark.parametrize("blend", ["REPLACE", "COMBINE", "ADD", "SUBTRACT", "MULTIPLY"])
@pytest.mark.parametrize("reverse", [False, True])
def test_strips_are_timed_and_blended_as_blender_does(blend, reverse):
    obj, frames, curves = builders.link("Empty", None), np.arange(1.0, 60), []
    for keys in (((1, 2.0), (60, 5.0)), ((3, 1.0), (13, 4.0))):
        for frame, obj.location.x in keys:
            obj.keyframe_insert("location", index=0, frame=frame)
        curves += scenes.curves(obj)
        strip = nla.push_down(obj).strips[0]
    strip.use_animated_influence, strip.blend_type, strip.use_reverse = False, blend, reverse
    strip.frame_start_ui, strip.scale, strip.repeat, strip.blend_in = 10.5, 1.5, 2.2, 6
    under = actions.sample(curves[0], frames)
    upper = actions.sample(curves[1], nla.action_frames(strip, frames))
    played = [scenes.go_to(frame) or obj.location.x for frame in frames]
    assert_allclose(
        nla.blend(under, upper, blend, nla.weights(strip, frames), 0), played, atol=5e-3
    )


def test_a_result_that_shares_its_track_is_not_doubled(rig):
    result = rig.animation_data.action
    blenders_way(rig)
    rig.animation_data.nla_tracks[0].strips.new("Again", 100, result)
    turn(rig, "head", 0.5)
    seen = scenes.evaluated(rig, FRAMES)
    rig.posewright.root.root_motion = "IN_PLACE"
    assert "track to itself" in rig.posewright.error
    assert_allclose(scenes.evaluated(rig, FRAMES), seen)


def test_a_muted_result_is_a_warning(rig):
    api.add_layer(rig)
    rig.animation_data.nla_tracks[0].mute = True
    assert "does not play the result" in api.update_stack(rig).warnings[0]


def test_picking_another_action_keeps_the_layer_and_warns_of_a_whole_clip(source):
    walk, layer = source.animation_data.action, api.add_layer(source)
    turn(source, "Head", 0.5)
    actions.assign(source, walk)
    auto_update.refresh()
    assert layer.use_fake_user
    assert "'Walk', is a whole clip" in source.posewright.layer_warning


def test_a_layer_plays_the_same_once_another_is_added(rig):
    api.add_layer(rig)
    for frame, angle in ((1, 0), (10, 0.4), (20, 0)):
        turn(rig, "head", angle, frame)
    for curve in scenes.curves(rig):
        curve.modifiers.new("CYCLES")
    seen = scenes.evaluated(rig, FRAMES)
    api.add_layer(rig)
    assert_allclose(scenes.evaluated(rig, FRAMES), seen, atol=1e-5)
    api.apply_stack(rig)
    assert_allclose(scenes.evaluated(rig, FRAMES), seen, atol=1e-5)


def test_a_keyed_weight_fades_a_layer_of_one_key(rig):
    hips, feet = heights(rig), heights(rig, "foot.L")
    api.add_layer(rig)
    lower(rig, "hips", 0.1)
    api.add_layer(rig)
    strip = rig.animation_data.nla_tracks[-1].strips[0]
    for frame, strip.influence in ((1, 0), (61, 1)):
        strip.keyframe_insert("influence", frame=frame)
    auto_update.refresh()
    assert_allclose((hips - heights(rig))[[0, 15, 20]], (0, 0.1, 0.1), atol=1e-4)
    assert_allclose(heights(rig, "foot.L"), feet, atol=1e-3)


def test_a_loop_under_a_layer_goes_on_when_the_scene_gets_longer(rig):
    api.warp(rig, loop=True)
    expected = scenes.joints(rig, [400], ["foot.L"])
    api.add_layer(rig)
    lower(rig, "hips", 0.1)
    bpy.context.scene.frame_end = 450
    auto_update.refresh()
    assert_allclose(scenes.joints(rig, [400], ["foot.L"]), expected, atol=2e-3)


def test_a_layer_on_the_object_counts_once_and_leaves_it_in_place_when_muted(source, target):
    target.location = (3, 1, 0)
    api.retarget(source, target)
    bpy.context.view_layer.objects.active, hips = target, scenes.joints(target, FRAMES, ["hips"])
    api.add_layer(target)
    target.location.x += 2
    target.keyframe_insert("location")
    moved = scenes.joints(target, FRAMES, ["hips"])
    ops.layer_mute()
    assert_allclose(scenes.joints(target, FRAMES, ["hips"]), hips, atol=1e-4)
    ops.layer_mute(mute=False)
    assert_allclose(scenes.joints(target, FRAMES, ["hips"]), moved, atol=1e-4)
    ops.layer_remove()
    assert_allclose(scenes.joints(target, FRAMES, ["hips"]), hips, atol=1e-4)


@pytest.mark.parametrize("place", [(0, 0, 0), (3, 1, 0)])
def test_a_layer_on_the_object_stays_the_same_when_the_object_takes_the_travel(
    source, target, place
):
    target.location = place
    api.retarget(source, target)
    api.add_layer(target)
    target.location.x += 2
    target.keyframe_insert("location")
    moved = scenes.joints(target, FRAMES, ["hips"])
    for mode in ("OBJECT", "OBJECT", "KEEP"):
        target.posewright.root.root_motion = mode
        if any(place):  # Blender now adds the layer's values to that, and not to zero
            assert "keys on the object" in target.posewright.notice
        else:
            assert_allclose(scenes.joints(target, FRAMES, ["hips"]), moved, atol=1e-4)
            assert not target.posewright.notice


def test_a_new_key_on_the_time_curve_joins_that_curve(rig):
    api.warp(rig, time_curve={1: 1, 97: 97})
    api.add_layer(rig)
    scenes.go_to(60)
    rig.posewright.time.time_curve = 40
    rig.keyframe_insert("posewright.time.time_curve")
    auto_update.refresh()
    assert scenes.keys(rig) == {}
    keys = scenes.keys(rig, rig.posewright.result)["posewright.time.time_curve", 0]
    assert_allclose(keys, [(1, 1), (60, 40), (97, 97)], atol=1e-4)


def test_a_setting_changed_in_tweak_mode_counts_once_that_ends(rig):
    api.add_layer(rig)
    turn(rig, "head", 0.5)
    api.add_layer(rig)
    data = rig.animation_data
    data.nla_tracks.active = data.nla_tracks[-1]
    data.use_tweak_mode = True
    rig.posewright.root.root_motion = "IN_PLACE"
    assert "tweak mode" in rig.posewright.error
    data.use_tweak_mode = False
    auto_update.refresh()
    assert not rig.posewright.error
    assert np.ptp(scenes.joints(rig, bones=["hips"])[:, 0, 1]) < 0.1


def test_a_time_curve_that_stops_short_is_a_warning(rig):
    (warning,) = api.warp(rig, time_curve={1: 5, 60: 50}, trim_start=5).warnings
    assert "only reaches frame 50" in warning
    assert api.warp(rig, time_curve={1: 5, 60: 50}, trim_end=50).warnings == []
