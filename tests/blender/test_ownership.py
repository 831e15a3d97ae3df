"""The stack replaces only what it wrote. Whatever the user has made of a result is kept."""

import json

import bpy
import numpy as np
import pytest
import scenes
from mathutils import Vector
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import actions, nla
from posewright.bridge.io import file_export, file_import
from posewright.services.stack import auto_update, ownership

ops = bpy.ops.posewright
HEAD = 'pose.bones["head"].rotation_quaternion'


@pytest.fixture
def rig(source, target):
    bpy.context.view_layer.objects.active = target
    bpy.ops.object.mode_set(mode="EDIT")
    bones = target.data.edit_bones
    jaw = bones.new("jaw")
    jaw.head, jaw.parent = bones["head"].head, bones["head"]
    jaw.tail = jaw.head + Vector((0, -0.1, 0))
    bpy.ops.object.mode_set(mode="OBJECT")
    api.retarget(source, target)
    return target


def change_a_setting(rig):
    feet = rig.posewright.feet
    feet.foot_lock = 0.9 if feet.foot_lock > 0.95 else 1.0
    assert not rig.posewright.error
    return json.loads(rig.posewright.report)["warnings"]


def blink(rig):
    rig["blink"] = 1.0
    rig.keyframe_insert('["blink"]', frame=5)


def turn_head(rig):
    rig.pose.bones["head"].rotation_quaternion = (0.8, 0, 0.6, 0)
    rig.pose.bones["head"].keyframe_insert("rotation_quaternion", frame=5)


def reopened(path):
    file_export.save_session(path / "saved.blend")
    file_import.open_file(path / "saved.blend")
    return bpy.data.objects["Brute"]


@pytest.mark.parametrize("name", ["My polish", None])
@pytest.mark.parametrize("then", [change_a_setting, api.remove_stack, api.apply_stack])
def test_the_users_copy_of_a_result_is_left_alone(rig, name, then, tmp_path):
    copy = rig.animation_data.action.copy()
    copy.name = name = name or copy.name
    actions.assign(rig, copy)
    blink(rig)
    turn_head(rig)
    keys = scenes.keys(rig)
    then(rig)
    if then is change_a_setting:
        assert f"'{name}' is your copy" in rig.posewright.notice
    assert scenes.keys(reopened(tmp_path), bpy.data.actions[name]) == keys


def test_new_action_a_key_and_a_nudge_of_the_ground_lose_nothing(rig):
    bpy.ops.mesh.primitive_plane_add(size=20)
    ground = bpy.context.object
    result = api.warp(rig, ground=ground).action
    stash = nla.add_strip(rig, result, "[Action Stash]")
    stash.mute = stash.lock = True
    actions.assign(rig, copy := result.copy())
    turn_head(rig)
    keys = scenes.keys(rig)
    ground.location.z += 0.1
    bpy.context.view_layer.update()
    auto_update.refresh()
    assert (rig.animation_data.action, scenes.keys(rig)) == (copy, keys)


def test_a_copy_of_a_warp_is_not_warped_again(source):
    api.warp(source, angle=0.5)
    expected = scenes.joints(source)
    actions.assign(source, source.animation_data.action.copy())
    api.update_stack(source)
    assert_allclose(scenes.joints(source), expected, atol=1e-5)
    api.remove_stack(source)
    assert source.animation_data.action.name == "Walk"


@pytest.mark.parametrize("first_release", [False, True])
def test_keys_on_channels_that_the_result_does_not_drive_stay_in_it(rig, first_release):
    result, before = rig.animation_data.action, scenes.keys(rig)
    if first_release:
        del result[ownership.RECORD]
    blink(rig)
    rig.pose.bones["jaw"].keyframe_insert("rotation_quaternion", frame=5)
    rig.keyframe_insert("location", frame=5)
    mine = {channel: keys for channel, keys in scenes.keys(rig).items() if channel not in before}
    assert len(mine) == 8
    assert change_a_setting(rig) == change_a_setting(rig) == []
    assert mine.items() <= scenes.keys(rig).items()
    assert (rig.animation_data.action, len(bpy.data.actions)) == (result, 2)


def test_keys_on_the_object_carry_the_result_wherever_the_playhead_is(rig):
    expected = scenes.joints(rig, [1, 50], ["hips"])
    expected[1, 0, 0] += 3
    for frame, x in ((1, 0), (50, 3)):
        rig.location.x = x
        rig.keyframe_insert("location", frame=frame)
    scenes.go_to(30)
    api.update_stack(rig)
    assert_allclose(scenes.joints(rig, [1, 50], ["hips"]), expected, atol=1e-4)
    bpy.ops.mesh.primitive_plane_add(size=20)
    assert "Your keys on the object" in api.warp(rig, ground=bpy.context.object).warnings[0]


def head_curve(rig):
    return next(curve for curve in scenes.curves(rig) if curve.data_path == HEAD)


EDITS = {
    "key": turn_head,
    "interpolation": lambda rig: setattr(
        head_curve(rig).keyframe_points[3], "interpolation", "CONSTANT"
    ),
    "modifier": lambda rig: head_curve(rig).modifiers.new("NOISE"),
    "deletion": lambda rig: (points := head_curve(rig).keyframe_points).remove(points[3]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_edits_on_driven_channels_are_kept_in_an_action_and_said(rig, edit, tmp_path):
    name = rig.animation_data.action.name
    EDITS[edit](rig)
    blink(rig)
    edited = scenes.evaluated(rig, [4, 5], ["head"])
    (warning,) = change_a_setting(rig)
    assert "'head'" in warning
    assert f"'{name} Edited'" in warning
    assert change_a_setting(rig) == []
    rig = reopened(tmp_path)
    assert (rig.posewright.notice, rig.animation_data.action.name) == (warning, name)
    assert ('["blink"]', 0) in scenes.keys(rig)
    actions.assign(rig, bpy.data.actions[f"{name} Edited"])
    assert_allclose(scenes.evaluated(rig, [4, 5], ["head"]), edited, atol=1e-6)
    ops.notice_dismiss()
    assert not rig.posewright.notice


def test_the_users_keys_are_kept_when_a_new_chain_takes_their_bone(rig):
    rig.pose.bones["jaw"].keyframe_insert("rotation_quaternion", frame=5)
    ops.chain_add()
    chain = rig.posewright.chains[-1]
    chain.source_first, chain.target_first = "Head", "jaw"
    assert "'jaw'" in rig.posewright.notice


CLAIMS = {
    "renamed it": lambda action: setattr(action, "name", "Final"),
    "gave it a fake user": lambda action: setattr(action, "use_fake_user", True),
    "marked it as an asset": lambda action: action.asset_mark(),
}
WORK = {
    "blink": blink,
    "head": turn_head,
    "markers": lambda rig: rig.animation_data.action.pose_markers.new("Step"),
}


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_result_that_the_user_has_claimed_is_not_rewritten(rig, claim):
    mine = rig.animation_data.action
    CLAIMS[claim](mine)
    name, keys = mine.name, scenes.keys(rig)
    rig.posewright.root.root_motion = "IN_PLACE"
    assert claim in rig.posewright.notice
    assert (mine.name, mine.use_fake_user, scenes.keys(rig, mine)) == (name, True, keys)
    assert scenes.keys(rig) != keys
    assert change_a_setting(rig) == []
    assert len(bpy.data.actions) == 3


@pytest.mark.parametrize("work", [*CLAIMS, *WORK])
def test_remove_keeps_a_result_with_the_users_work(rig, work, tmp_path):
    mine = rig.animation_data.action
    CLAIMS[work](mine) if work in CLAIMS else WORK[work](rig)
    name, keys = mine.name, scenes.keys(rig)
    ops.stack_remove()
    assert work in rig.posewright.notice
    assert scenes.keys(reopened(tmp_path), bpy.data.actions[name]) == keys


def test_renaming_bones_or_the_rig_is_no_edit(rig):
    rig.data.bones["head"].name, rig.name = 'new "head"', "Hero" * 15
    assert change_a_setting(rig) == change_a_setting(rig) == []
    api.remove_stack(rig)
    assert bpy.data.actions.keys() == ["Walk"]


def test_a_pushed_down_result_is_a_clip_of_the_users(rig):
    keys, strip = scenes.keys(rig), nla.push_down(rig).strips[0]
    rig.posewright.root.root_motion = "IN_PLACE"
    assert scenes.keys(rig, strip.action) == keys
    assert np.ptp(scenes.joints(rig, bones=["hips"])[:, 0, 1]) < 0.1


def test_a_pushed_down_result_stays_under_another_clip_but_updates_under_a_few_keys(rig, source):
    other = api.apply_stack(rig)
    api.retarget(source, rig)
    keys, strip = scenes.keys(rig), nla.push_down(rig).strips[0]
    actions.assign(rig, other)
    report = api.retarget(source, rig, root_motion="IN_PLACE")
    assert (scenes.keys(rig, strip.action), rig.animation_data.action) == (keys, report.action)
    nla.push_down(rig)
    turn_head(rig)
    head = rig.animation_data.action
    rig.posewright.root.root_motion = "KEEP"
    assert rig.animation_data.action == head
    assert np.ptp(scenes.joints(rig, bones=["hips"])[:, 0, 1]) > 2
