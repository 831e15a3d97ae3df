from dataclasses import replace

import bpy
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.scene import builders
from posewright.core.math import quat, vec
from posewright.services.demo.character import build_character
from support import BRUTE, LANKY, SPROUT, WALK, about, edited

MODES = ["QUATERNION", "AXIS_ANGLE", "XYZ", "ZXY", "YZX"]


@pytest.mark.parametrize("figure", [LANKY, BRUTE, SPROUT], ids=lambda figure: figure.build.name)
def test_feet_are_planted_on_the_real_sole(source, figure):
    rig = build_character(figure)
    report = api.retarget(source, rig)
    assert rig.animation_data.action == report.action
    assert scenes.slide(rig, figure) < 0.005
    lowest = [scenes.skin(rig, frame)[:, 2].min() for frame in range(33, 66)]
    assert np.abs(lowest).max() < 0.012 * figure.build.leg
    assert (report.frame_start, report.frame_end, report.warnings) == (1, 97, [])
    assert report.slide < 0.5
    assert report.ground_error < 0.5
    assert report.unmapped_source == report.unmapped_target == []


def test_the_reported_slide_is_the_real_one(source, target):
    report = api.retarget(source, target, foot_ik=False)
    assert report.slide == pytest.approx(100 * scenes.slide(target, BRUTE), rel=0.35)


def roll_and_flip(rig):
    rng = np.random.default_rng(0)

    def change(bone):
        bone.tail, bone.roll = np.array(bone.head) + rng.normal(size=3) * 0.1, rng.uniform(-3, 3)

    scenes.edit_bones(rig, change)


def set_modes(rig):
    for number, bone in enumerate(rig.pose.bones):
        bone.rotation_mode = MODES[number % len(MODES)]


def leave_posed(rig):
    for bone in rig.pose.bones:
        bone.location, bone.rotation_quaternion, bone.scale = (0.1, 0, 0), (1, 1, 0, 0), (2, 2, 2)


def odd_inheritance(rig):
    for bone in rig.data.bones:
        bone.use_inherit_rotation = bone.use_local_location = False


def connect_hips(rig):
    def change(bone):
        if bone.name == "hips":
            bone.parent.tail, bone.use_connect = bone.head, True

    scenes.edit_bones(rig, change)


def y_up_centimetres(rig):
    """As FBX arrives."""
    rig.rotation_euler, rig.scale = (np.pi / 2, 0, 0), (0.01,) * 3
    for data in (rig.data, rig.children[0].data):
        data.transform(rig.matrix_basis.inverted())


def hang_legs_from_spine(rig):
    def change(bone):
        if bone.name.startswith("thigh"):
            bone.parent = rig.data.edit_bones["spine1"]
        if bone.name.startswith("foot"):
            bone.parent = rig.data.edit_bones["root"]

    scenes.edit_bones(rig, change)


def turn_object(rig):
    rig.rotation_euler.z = np.pi / 2


@pytest.mark.parametrize("root_motion", ["KEEP", "ROOT", "OBJECT"])
@pytest.mark.parametrize(
    "prepare",
    [
        roll_and_flip,
        set_modes,
        leave_posed,
        odd_inheritance,
        connect_hips,
        y_up_centimetres,
        hang_legs_from_spine,
        turn_object,
    ],
)
def test_the_skin_moves_the_same_however_the_rig_is_set_up(source, target, prepare, root_motion):
    api.retarget(source, target)
    expected = [scenes.skin(target, frame) for frame in (10, 55)]
    api.remove_stack(target)
    prepare(target)
    api.retarget(source, target, root_motion=root_motion, root_turns=True)
    assert_allclose([scenes.skin(target, frame) for frame in (10, 55)], expected, atol=2e-3)


def test_a_mirrored_object(source, target):
    target.scale.x = -1
    api.retarget(source, target)
    assert scenes.slide(target, replace(BRUTE, bones={"toe.L": BRUTE.bones["toe.R"]})) < 0.005


def test_a_character_walks_from_where_it_stands(source, target):
    source.location, target.location = (-5, 0, 0), (3, 1, 2)
    assert api.retarget(source, target).floor == pytest.approx(2)
    assert_allclose(scenes.joints(target, [1], ["hips"])[0, 0, :2], (3, 1), atol=0.02)


def test_half_a_mesh_with_a_mirror_modifier(source, target):
    api.retarget(source, target)
    expected, body = scenes.joints(target), target.children[0]
    for group in body.vertex_groups:
        if group.name.endswith(".R"):
            group.remove(range(len(body.data.vertices)))
    body.modifiers.new("Mirror", "MIRROR")
    api.retarget(source, target)
    assert_allclose(scenes.joints(target), expected, atol=1e-3)


@pytest.mark.parametrize("mode", MODES)
def test_curves_have_no_jumps_through_two_spins(target, mode):
    spin = about(vec.UP, np.linspace(0, 720, len(WALK)))[:, None]
    source = scenes.actor(
        replace(
            WALK,
            rotations=quat.mul(spin, WALK.rotations),
            positions=quat.rotate(spin, WALK.positions),
        )
    )
    for bone in target.pose.bones:
        bone.rotation_mode = mode
    api.retarget(source, target)
    # A jump shows as a wild pose between two frames.
    whole, half = (
        scenes.rotations(scenes.evaluated(target, np.arange(1, 97) + x)) for x in (0, 0.5)
    )
    assert np.degrees(quat.difference(whole, half)).max() < 25
    assert {bone.rotation_mode for bone in target.pose.bones} == {mode}


def test_nothing_else_changes(source, target):
    scenes.go_to(12)
    bpy.ops.object.mode_set(mode="POSE")
    before, source_keys = scenes.state(), scenes.keys(source)
    api.retarget(source, target, root_motion="OBJECT")
    scenes.go_to(40)
    scenes.go_to(12)
    api.remove_stack(target)
    assert scenes.state() == before
    assert scenes.keys(source) == source_keys


def test_unmapped_bones_are_named_and_left_alone(source):
    rig = builders.build_armature(
        edited(BRUTE.skeleton, [("quill", "spine2", BRUTE.at("spine2") + 0.2)])
    )
    assert api.retarget(source, rig).unmapped_target == ["quill"]
    assert not any("quill" in curve.data_path for curve in scenes.curves(rig))


def test_each_call_makes_a_new_action_from_the_defaults(source, target):
    first = api.retarget(source, target).action
    api.retarget(source, target, root_motion="OBJECT", turn=1.0)
    scenes.go_to(50)
    third = api.retarget(source, target).action
    assert first != third
    assert first.use_fake_user
    assert_allclose(
        *(np.concatenate(list(scenes.keys(target, a).values())) for a in (first, third)), atol=1e-4
    )


def test_what_would_hide_the_result_is_warned_of(source, target):
    target.pose.bones["head"].constraints.new("LIMIT_ROTATION")
    target.scale.z = 1.2
    warnings = " ".join(api.retarget(source, target).warnings)
    assert "overrule the keys on 'head'" in warnings
    assert "scaled unevenly" in warnings


def test_bad_input_changes_nothing(source, target, tmp_path):
    api.retarget(source, target)
    still = builders.build_armature(LANKY.skeleton)
    limbs = ["thigh.L", "thigh.R", "clavicle.L", "clavicle.R", "neck"]
    rope = builders.build_armature(edited(BRUTE.skeleton, remove=limbs))
    bad_map = tmp_path / "map.json"
    api.save_map(target, bad_map)
    bad_map.write_text(bad_map.read_text().replace('"Neck"', '"Nek"'))
    scenes.go_to(1)
    before, keys = scenes.state(), scenes.keys(target)
    for call, message in (
        (lambda: api.retarget(target.children[0], target), "'Brute Body' is not an armature"),
        (lambda: api.retarget(source, None), "not an armature"),
        (lambda: api.retarget(target, target), "its own source"),
        (lambda: api.retarget(still, target), "no motion on 'Lanky'"),
        (lambda: api.retarget(source, rope), "No body found in 'Brute.001'"),
        (lambda: api.retarget(source, target, bone_map=bad_map), "no bone 'Nek'"),
        (lambda: api.load_map(target, bad_map), "map.json.*no bone 'Nek'"),
        (lambda: api.retarget(source, target, bone_map="nowhere.json"), "no file 'nowhere.json'"),
        (lambda: api.retarget(source, target, foot_lok=1), "Did you mean 'foot_lock'"),
        (lambda: api.retarget(source, target, foot_lock=7), "from 0 to 1"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            call()
        assert scenes.state() == before
    assert scenes.keys(target) == keys
    assert not target.posewright.chains_edited
