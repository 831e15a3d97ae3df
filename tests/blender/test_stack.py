"""The stack as the sidebar uses it: properties and operators."""

import inspect

import bpy
import pytest
import scenes
from numpy.testing import assert_allclose

import posewright
from posewright import api
from posewright.bridge.io import file_export, file_import
from posewright.properties import stack_json, stack_types
from support import BRUTE

ops = bpy.ops.posewright


@pytest.fixture
def stack(source, target):
    bpy.context.view_layer.objects.active = target
    target.posewright.source = source
    assert ops.retarget() == {"FINISHED"}
    return target.posewright


def travel(rig):
    first, last = scenes.joints(rig, [1, 97], ["hips"])[:, 0, 1]
    return first - last


def test_a_setting_rewrites_the_result_in_place(stack, target):
    action, count = stack.result, len(bpy.data.actions)
    assert travel(target) > 2
    stack.root.root_motion = "IN_PLACE"
    assert travel(target) == pytest.approx(0, abs=1e-3)
    ops.retarget()
    assert (target.animation_data.action, len(bpy.data.actions)) == (action, count)


def test_the_types_name_what_is_stored(stack, target):
    """The type checker cannot see Blender's properties, so it takes these classes on trust."""
    described = {
        stack_types.Stack: stack,
        stack_types.Follow: target.posewright_follow,
        stack_types.BoneItem: stack.spines.add(),
        stack_types.ChainItem: stack.chains[0],
        stack_types.OffsetItem: stack.offsets.add(),
        stack_types.ContactItem: stack.contacts[0],
        stack_types.PinItem: stack.pins.add(),
        stack_types.BonePinItem: stack.bone_pins.add(),
    }
    for protocol, stored in described.items():
        assert inspect.get_annotations(protocol).keys() <= set(stored.bl_rna.properties.keys())
    assert stack_json.read_report(stack).keys() == stack_json.StoredReport.__required_keys__


def test_object_travel_does_not_pile_up(stack, target):
    expected = scenes.joints(target, bones=["hips"])
    for mode in ("OBJECT", "OBJECT", "KEEP"):
        stack.root.root_motion = mode
        assert_allclose(scenes.joints(target, bones=["hips"]), expected, atol=1e-4)
    assert target.location[:] == (0, 0, 0)


def test_a_bad_edit_is_shown_and_the_result_stays(stack, target):
    keys = scenes.keys(target)
    stack.chains["neck"].target_first = "nope"
    assert "no bone 'nope'" in stack.error
    assert scenes.keys(target) == keys
    ops.chains_find()
    assert (stack.error, stack.chains_edited, stack.chains["neck"].target_first) == (
        "",
        False,
        "neck",
    )


def test_chains_are_removed_added_saved_and_loaded(stack, target, tmp_path):
    def head_is_keyed():
        return any('"head"' in curve.data_path for curve in scenes.curves(target))

    scenes.go_to(9)
    stack.active_chain = stack.chains.find("head")
    ops.chain_remove()
    assert not head_is_keyed()
    assert target.pose.bones["head"].rotation_quaternion[:] == (1, 0, 0, 0)
    ops.map_save(filepath=str(tmp_path / "headless"))
    ops.chain_add()
    stack.chains[-1].source_first, stack.chains[-1].target_first = "Head", "head"
    assert head_is_keyed()
    ops.map_load(filepath=str(tmp_path / "headless.json"))
    assert not head_is_keyed()


def test_offsets(stack, target):
    before = scenes.joints(target, bones=["head"])
    ops.offset_add()
    stack.offsets[0].bone, stack.offsets[0].rotation = "neck", (0.5, 0, 0)
    assert abs(scenes.joints(target, bones=["head"]) - before).max() > 0.03
    ops.offset_remove()
    assert_allclose(scenes.joints(target, bones=["head"]), before, atol=1e-6)


def test_contacts_are_corrected_and_detected_again(stack, target):
    found = [(c.leg, c.start, c.end) for c in stack.contacts]
    while left := [i for i, contact in enumerate(stack.contacts) if contact.leg == "leg.L"]:
        stack.active_contact = left[0]
        ops.contact_remove()
    assert scenes.slide(target, BRUTE) > 0.015
    for frame in (1, 33, 65):
        scenes.go_to(frame)
        ops.contact_add(leg="leg.L", length=19)
    assert scenes.slide(target, BRUTE) < 0.005
    ops.contacts_detect()
    assert [(c.leg, c.start, c.end) for c in stack.contacts] == found


@pytest.mark.parametrize("operator", ["stack_apply", "stack_remove"])
def test_the_users_own_action_is_never_lost(source, target, operator, tmp_path):
    target.pose.bones["head"].keyframe_insert("location", frame=1)
    target.animation_data.action.name = "Mine"
    result = api.retarget(source, target).action.name
    bpy.context.view_layer.objects.active = target
    getattr(ops, operator)()
    file_export.save_session(tmp_path / "saved.blend")
    file_import.open_file(tmp_path / "saved.blend")
    applied = operator == "stack_apply"
    assert set(bpy.data.actions.keys()) == {"Walk", "Mine", *[result] * applied}
    assert bpy.data.objects["Brute"].animation_data.action.name == (result if applied else "Mine")


def test_an_applied_action_no_longer_follows_settings(stack, target):
    ops.stack_apply()
    stack.root.root_motion = "IN_PLACE"
    assert travel(target) > 2


@pytest.mark.parametrize("linked", [True, False])
def test_a_duplicate_has_a_result_of_its_own(stack, target, linked):
    target.select_set(True)
    bpy.ops.object.duplicate(linked=linked)
    twin = bpy.context.view_layer.objects.active
    twin.posewright.root.root_motion = "IN_PLACE"
    assert travel(twin) == pytest.approx(0, abs=1e-3)
    assert travel(target) > 2
    assert len(bpy.data.actions) == 3


@pytest.mark.both_halves  # it is 4.3 that miscounts the users
@pytest.mark.parametrize("linked", [True, False])
def test_removing_a_duplicates_stack_leaves_no_action(stack, target, linked):
    target.select_set(True)
    had = set(bpy.data.actions)
    bpy.ops.object.duplicate(linked=linked)
    ops.stack_remove()
    assert set(bpy.data.actions) == had
    assert travel(target) > 2


def test_it_survives_renaming_saving_and_reopening(stack, source, target, tmp_path):
    stack.chains["head"].weight = 0.25
    source.name, target.name = "A", "B"
    file_export.save_session(tmp_path / "saved.blend")
    file_import.open_file(tmp_path / "saved.blend")
    rig = bpy.data.objects["B"]
    rig.posewright.root.root_motion = "IN_PLACE"
    assert travel(rig) == pytest.approx(0, abs=1e-3)
    assert (rig.posewright.version, rig.posewright.chains["head"].weight) == (2, 0.25)


def test_undo_and_redo(source, target):
    bpy.context.view_layer.objects.active = target
    target.posewright.source = source
    bpy.ops.ed.undo_push()
    ops.retarget("EXEC_DEFAULT", True)
    bpy.ops.ed.undo()
    assert bpy.data.actions.keys() == ["Walk"]
    bpy.ops.ed.redo()
    assert travel(bpy.data.objects["Brute"]) > 2


def test_settings_from_a_newer_release_are_refused_and_kept(stack, source, target):
    stack.version, keys = 99, scenes.keys(target)
    stack.root.root_motion = "IN_PLACE"
    with pytest.raises(api.PosewrightError, match="newer Posewright"):
        api.retarget(source, target)
    assert (stack.version, scenes.keys(target)) == (99, keys)


def test_polls_say_why(source, target):
    for active, mode, reason in (
        (None, None, "Select the character"),
        (target.children[0], None, "Pick a source"),
        (target, "EDIT", "Edit Mode"),
    ):
        bpy.context.view_layer.objects.active = active
        if mode:
            bpy.ops.object.mode_set(mode=mode)
        with pytest.raises(RuntimeError, match=reason):
            ops.retarget()


def test_the_result_plays_with_the_add_on_off(stack, target):
    posewright.unregister()
    try:
        assert not hasattr(bpy.types, "POSEWRIGHT_PT_retarget")
        assert not hasattr(target, "posewright")
        assert travel(target) > 2
    finally:
        posewright.register()
