"""Chains and offsets are edited from the viewport, and an error is traced to its setting."""

import bpy
import numpy as np
import pytest
import scenes
from mathutils import Matrix

from posewright import api
from posewright.bridge.rig import bone_selection
from posewright.core.math import quat
from posewright.panels import chain_overlay
from posewright.properties.updates import error_cause
from posewright.services.stack.chain_edit import chain_faults


@pytest.fixture
def stack(source, target):
    api.retarget(source, target)
    bpy.context.view_layer.objects.active = target
    return target.posewright


def select(rig, *names):
    for bone in rig.pose.bones:
        (bone if hasattr(bone, "select") else bone.bone).select = bone.name in names
    assert set(bone_selection.selected_bones(rig)) == set(names)


def activate(stack, name):
    stack.active_chain = stack.chains.find(name)
    return stack.chains[name]


def test_an_error_is_traced_to_the_edit_that_caused_it(stack, target):
    keys, chain = scenes.keys(target), stack.chains["neck"]
    good, chain.target_first = chain.target_first, "missing"
    assert "missing" in stack.error
    assert error_cause(stack) == chain.path_from_id("target_first")
    assert list(chain_faults(stack, chain)) == ["target_first"]
    stack.feet.foot_lock = 0.5  # a later edit is not blamed
    assert error_cause(stack) == chain.path_from_id("target_first")
    assert scenes.keys(target) == keys
    chain.target_first = good
    assert (stack.error, error_cause(stack), chain_faults(stack, chain)) == ("", "", {})


def test_both_chains_that_share_a_bone_are_marked(stack):
    stack.chains["neck"].target_last = "head"
    assert {each.name for each in stack.chains if chain_faults(stack, each)} == {"neck", "head"}


def test_filling_a_chain_from_the_selected_bones(stack, source, target):
    chain = activate(stack, "spine")
    line = [
        target.data.bones[chain.target_last],
        *target.data.bones[chain.target_last].parent_recursive,
    ]
    select(target, line[0].name, line[1].name)
    bpy.ops.posewright.chain_from_selection(side="TARGET")
    assert (chain.target_first, chain.target_last, stack.error) == (line[1].name, line[0].name, "")

    select(source, "LeftHand", "RightFoot")
    before = chain.source_first, chain.source_last
    with pytest.raises(RuntimeError, match="not in one line"):
        bpy.ops.posewright.chain_from_selection(side="SOURCE")
    select(source)
    with pytest.raises(RuntimeError, match="No bone of"):
        bpy.ops.posewright.chain_from_selection(side="SOURCE")
    assert (chain.source_first, chain.source_last) == before


def test_mirroring_a_chain_restores_the_other_side(stack, target):
    stack.chains["arm.L"].weight = stack.chains["arm.R"].weight = 0.5
    expected = scenes.joints(target)
    activate(stack, "arm.R")
    bpy.ops.posewright.chain_remove()
    assert np.abs(scenes.joints(target) - expected).max() > 0.05
    activate(stack, "arm.L")
    bpy.ops.posewright.chain_mirror()
    assert stack.chains[stack.active_chain].name == "arm.R"
    assert scenes.joints(target) == pytest.approx(expected, abs=1e-4)
    activate(stack, "spine")
    with pytest.raises(RuntimeError, match="middle of the body"):
        bpy.ops.posewright.chain_mirror()


@pytest.mark.parametrize("bones", [["head"], ["upper_arm.L", "hand.L"]])
def test_an_offset_gives_the_pose_that_the_user_made(stack, target, bones):
    target.rotation_euler.z = 0.7
    api.update_stack(target)
    for axis in "XZ":  # the second adds to the first
        scenes.go_to(20)
        for name in bones:
            target.pose.bones[name].matrix_basis @= Matrix.Rotation(0.4, 4, axis)
        bpy.context.view_layer.update()
        posed = np.array([target.matrix_world @ target.pose.bones[name].matrix for name in bones])
        bpy.ops.posewright.offset_from_pose()
        scenes.go_to(1)
        played = scenes.rotations(scenes.evaluated(target, [20], bones)[0])
        missed = quat.angle(quat.mul(played, quat.inverse(scenes.rotations(posed))))
        assert np.degrees(missed).max() < 1
        assert [each.bone for each in stack.offsets] == bones


def test_an_offset_is_made_under_a_layer_and_leaves_the_layer_alone(stack, target):
    layer, head = api.add_layer(target), target.pose.bones["head"]
    scenes.go_to(20)
    head.matrix_basis @= Matrix.Rotation(0.3, 4, "Y")
    head.keyframe_insert("rotation_quaternion")
    keys = scenes.keys(target, layer)
    scenes.go_to(20)
    head.matrix_basis @= Matrix.Rotation(0.6, 4, "X")
    bpy.context.view_layer.update()
    posed = head.matrix.to_quaternion()
    bpy.ops.posewright.offset_from_pose()
    scenes.go_to(20)
    assert np.degrees(posed.rotation_difference(head.matrix.to_quaternion()).angle) < 1
    assert scenes.keys(target, layer) == keys


def test_an_offset_is_refused_on_a_mirrored_frame(source, target):
    """It would turn the bone on the other side."""
    walk = source.animation_data.action
    clips = [api.SequenceClip(source, walk), api.SequenceClip(source, walk, mirror=True)]
    report = api.sequence(target, clips)
    bpy.context.view_layer.objects.active = target
    scenes.go_to(report.frame_end - 5)
    target.pose.bones["hand.L"].matrix_basis @= Matrix.Rotation(0.4, 4, "X")
    with pytest.raises(RuntimeError, match="is mirrored"):
        bpy.ops.posewright.offset_from_pose()
    scenes.go_to(10)
    target.pose.bones["hand.L"].matrix_basis @= Matrix.Rotation(0.4, 4, "X")
    bpy.ops.posewright.offset_from_pose()
    assert [each.bone for each in target.posewright.offsets] == ["hand.L"]
    api.warp(target, mirror=True)
    with pytest.raises(RuntimeError, match="is mirrored"):
        bpy.ops.posewright.offset_from_pose()


def test_an_offset_needs_a_posed_bone(stack):
    scenes.go_to(20)
    with pytest.raises(RuntimeError, match="differs from the result"):
        bpy.ops.posewright.offset_from_pose()
    assert not stack.offsets


def test_the_highlight_runs_through_the_posed_chain_on_both_rigs(stack, source, target):
    activate(stack, "leg.L")
    bones = {source: ["LeftUpLeg", "LeftLeg", "LeftFoot"], target: ["thigh.L", "shin.L", "foot.L"]}
    legs = [scenes.joints(rig, [20], names)[0] for rig, names in bones.items()]
    lines = [points[0, :3] for points, *_ in chain_overlay.chain_lines(stack) if len(points) == 1]
    assert np.array([lines[0], lines[-1]]) == pytest.approx(np.array(legs), abs=1e-5)


def test_the_chains_of_a_sequence_are_edited_without_a_source_armature(source, target):
    api.sequence(target, [api.SequenceClip(source, source.animation_data.action)] * 2)
    bpy.context.view_layer.objects.active, stack = target, target.posewright
    expected = scenes.joints(target)
    activate(stack, "arm.R")
    bpy.ops.posewright.chain_remove()
    activate(stack, "arm.L")
    bpy.ops.posewright.chain_mirror()
    assert scenes.joints(target) == pytest.approx(expected, abs=1e-4)
    bpy.ops.posewright.chain_remove()
    bpy.ops.posewright.chains_find()
    assert "arm.R" in stack.chains
    stack.contacts[0].end += 1
    stack.source = source  # it is not playing, so the corrections are not of its clip
    assert stack.contacts_edited
