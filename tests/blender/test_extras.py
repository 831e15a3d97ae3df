"""Bones' scale, shape keys and bones of the same name, measured on what Blender evaluates."""

import math

import bpy
import numpy as np
import pytest
import scenes
from mathutils import Matrix
from numpy.testing import assert_allclose
from partial_motion import CYCLE, PLAIN, add_bone, add_shapes, face, grow, key, size, talker

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_export, file_import
from posewright.core.formats import bvh
from posewright.core.retarget.namesakes import same_shape_keys
from posewright.services.demo.character import build_character
from support import BRUTE, LANKY, SPROUT, WALK, degrees_between


@pytest.fixture
def source(empty_scene):
    return scenes.actor(CYCLE)


def test_a_growing_hand_grows(source, target):
    grow(source, "RightHand", (2, 2, 2))
    report = api.retarget(source, target, **PLAIN)
    assert_allclose(
        [size(target, "hand.R", f) for f in (1, 17, 33)], np.outer([1, 1.5, 2], [1] * 3), atol=1e-4
    )
    assert not report.warnings
    api.remove_stack(target)
    assert_allclose(size(target, "hand.R", 33), 1, atol=1e-5)

    report = api.retarget(source, target, bone_scale="NONE", **PLAIN)
    assert_allclose(size(target, "hand.R", 33), 1, atol=1e-5)
    assert ["'hand.R' is left out" in each for each in report.warnings] == [True]


def test_scale_is_retimed_and_mirrored(source, target):
    grow(source, "RightHand", (2, 2, 2))
    api.retarget(source, target, mirror=True, rate=0.5, **PLAIN)
    assert_allclose(size(target, "hand.L", 33), 1.5, atol=1e-3)
    assert_allclose(size(target, "hand.R", 33), 1, atol=1e-5)


@pytest.mark.parametrize("roll", [0, 90, 45])
def test_uneven_scale_stretches_the_same_way_whatever_the_roll(source, target, roll):
    def rolled(bone):
        bone.roll += math.radians(roll) * (bone.name == "head")

    scenes.edit_bones(target, rolled)
    grow(source, "Head", (2, 1, 1))
    report = api.retarget(source, target, **PLAIN)
    stretches = []
    for rig, bone in ((source, "Head"), (target, "head")):
        axes = scenes.evaluated(rig, [33], [bone])[0, 0, :3, :3]
        stretches.append(axes @ axes.T)
    if roll == 45:
        assert ["only roughly to 'head'" in each for each in report.warnings] == [True]
    else:
        assert_allclose(*stretches, atol=0.1)
        assert not report.warnings


def test_constant_scale_and_rounding_are_no_animation(source, target):
    key(source.pose.bones["Head"], "scale", f1=(1.3,) * 3, f33=(1.3,) * 3)
    grow(source, "LeftLeg", (1.0004, 0.9997, 1))
    assert not api.retarget(source, target, **PLAIN).warnings
    assert_allclose([size(target, bone, 33) for bone in ("head", "shin.L")], 1, atol=1e-5)


def test_scale_moves_the_feet_only_when_asked_and_says_so(source, target):
    grow(source, "LeftFoot", (1.2,) * 3)
    report = api.retarget(source, target, **PLAIN)
    assert_allclose(size(target, "foot.L", 33), 1, atol=1e-5)
    assert any("'foot.L' is left out" in each for each in report.warnings)
    report = api.retarget(source, target, bone_scale="ALL", **PLAIN)
    assert_allclose(size(target, "foot.L", 33), 1.2, atol=1e-4)
    assert any("'foot.L' moves the feet" in each for each in report.warnings)


def test_a_bone_that_inherits_no_scale_keeps_its_size(source, target):
    source.data.bones["RightHand"].inherit_scale = "NONE"
    grow(source, "RightForeArm", (1.5,) * 3)
    api.retarget(source, target, **PLAIN)
    assert_allclose(size(target, "forearm.R", 33), 1.5, atol=1e-4)
    assert_allclose(size(target, "hand.R", 33), 1, atol=1e-4)


def test_scale_in_no_chain_is_named(source, target):
    add_bone(source, "Antenna", "Head", (0, 0, 1.9))
    grow(source, "Antenna", (3, 3, 3))
    assert any("scales 'Antenna'" in each for each in api.retarget(source, target).warnings)


def test_shape_names_match_without_case_or_prefix():
    source = ["blendShape1.jawOpen", "Brow.Raise", "ns:Blink", "blink"]
    found = same_shape_keys(source, ["JawOpen", "Lip.Raise", "blink", "other"])
    assert found == {"JawOpen": "blendShape1.jawOpen", "blink": "blink"}


def test_shape_keys_take_the_sources_and_remove_undoes_it(target):
    blocks, source = add_shapes(target, "jawopen", "Smile.L", "Smile.R", "Heavy"), talker()
    blocks["Heavy"].value, blocks["jawopen"].value = 0.7, 0.1
    before = scenes.state()["data"]
    assert not api.retarget(source, target, **PLAIN).warnings
    assert_allclose(face(blocks, 17), [0.5, 0.4, 0, 0.7], atol=1e-5)
    target.posewright.time.time = True
    target.posewright.steps |= {"time"}
    target.posewright.time.mirror, target.posewright.time.rate = True, 0.5
    assert_allclose(face(blocks, 17), [0.25, 0, 0.6, 0.7], atol=1e-5)
    target.posewright.retarget.shape_keys = False
    assert_allclose(face(blocks, 17), [0.1, 0, 0, 0.7], atol=1e-5)
    target.posewright.retarget.shape_keys = True
    api.remove_stack(target)
    assert_allclose(face(blocks, 17), [0.1, 0, 0, 0.7], atol=1e-5)
    assert scenes.state()["data"] == before


def test_the_characters_own_face_plays_on_and_is_not_changed(target):
    blocks = add_shapes(target, "jawopen", "Blink")
    key(blocks["Blink"], "value", f1=1, f33=0)
    own = actions.assigned(blocks.id_data)[0]
    keys = scenes.keys(blocks.id_data, own)
    report = api.retarget(talker(), target, **PLAIN)
    assert_allclose(face(blocks, 9), [0.25, 0.75], atol=1e-5)
    assert ["lacks, or drives itself: 'Smile.L'" in each for each in report.warnings] == [True]
    api.remove_stack(target)
    assert actions.assigned(blocks.id_data)[0] == own
    assert scenes.keys(blocks.id_data, own) == keys


def test_an_earlier_result_keeps_its_face(source, target):
    blocks, talking = add_shapes(target, "jawopen", "Smile.L"), talker()
    api.retarget(talking, target, **PLAIN)
    kept = actions.assigned(blocks.id_data)[0].name
    api.retarget(source, target, **PLAIN)
    assert face(blocks, 17) == [0, 0]
    assert bpy.data.actions[kept].use_fake_user

    talk = api.retarget(talking, target, **PLAIN).action
    api.retarget(source, target, onto=talk, part="ARMS", **PLAIN)
    assert_allclose(face(blocks, 17), [0.5, 0.4], atol=1e-5)


def test_a_sequence_names_the_scale_that_it_leaves_out(source, target):
    grow(source, "RightHand", (2, 2, 2))
    clip = api.SequenceClip(source, action=actions.assigned(source)[0])
    assert any("scales 'RightHand'" in each for each in api.sequence(target, [clip]).warnings)


def test_the_face_goes_with_the_head(source, target):
    blocks, talking = add_shapes(target, "jawopen", "Smile.L"), talker()
    walk = api.retarget(scenes.actor(WALK), target, **PLAIN).action
    api.retarget(talking, target, onto=walk, part="ARMS", **PLAIN)
    assert face(blocks, 17) == [0, 0]
    api.retarget(talking, target, onto=walk, part="HEAD", part_delay=10, **PLAIN)
    assert_allclose([face(blocks, 5), face(blocks, 27)], [[0, 0], [0.5, 0.4]], atol=1e-5)


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_a_loaded_clip_brings_its_face_and_an_export_keeps_it(tmp_path, suffix):
    bpy.context.scene.frame_end = 33
    file_export.export(clip := tmp_path / f"talk{suffix}", talker())
    file_import.clear_session()
    bpy.context.scene.render.fps = 30
    target = build_character(BRUTE)
    blocks = add_shapes(target, "jawopen", "Smile.L")
    report = api.load_clip(target, clip)
    assert_allclose(face(blocks, report.frame_start + 16), [0.5, 0.4], atol=0.02)

    talk = api.apply_stack(target)
    actions.assign(blocks.id_data, None)
    api.retarget(scenes.actor(CYCLE), target, **PLAIN)
    api.export(target, out := tmp_path / "out.glb", actions=[talk])
    file_import.open_file(out)
    (keys,) = bpy.data.shape_keys
    assert_allclose(face(keys.key_blocks, 16), [0.5, 0.4], atol=0.02)


@pytest.mark.long
def test_a_batch_gives_each_clip_its_own_face(tmp_path):
    (clips := tmp_path / "clips").mkdir()
    bpy.context.scene.frame_end = 33
    file_export.export(clips / "a_talk.glb", talker())
    (clips / "b_walk.bvh").write_text(bvh.dumps(CYCLE))
    file_import.clear_session()
    add_shapes(target := build_character(BRUTE), "jawopen", "Smile.L")
    file_export.export(rig := tmp_path / "rig.blend", target)
    api.batch([clips], [rig], tmp_path / "out", format="glb", jobs=1, **PLAIN)
    for name, wanted in (("a_talk", [0.5, 0.4]), ("b_walk", [0, 0])):
        file_import.open_file(next((tmp_path / "out").rglob(f"{name}.glb")))
        assert_allclose(face(bpy.data.shape_keys[0].key_blocks, 16), wanted, atol=0.02)


def head_of(rig, bone):
    return rig.data.bones[bone].head_local.copy()


def turned(rig, frames, bone):
    """World rotations from rest."""
    rest = np.linalg.inv(np.array(rig.data.bones[bone].matrix_local))
    return scenes.rotations(scenes.evaluated(rig, frames, [bone])[:, 0] @ rest)


def test_a_prop_in_a_hand_is_offered_and_then_copied(source, target):
    add_bone(source, "rig:Sword", "RightHand", head_of(source, "RightMiddle1"))
    add_bone(target, "sword", "hand.R", head_of(target, "middle1.R"))
    sword = source.pose.bones["rig:Sword"]
    key(sword, "rotation_quaternion", f1=(1, 0, 0, 0), f33=(0.7, 0.7, 0, 0))
    key(sword, "location", f1=(0, 0, 0), f33=(0, 0.2, 0))
    report = api.retarget(source, target, **PLAIN)
    assert ["moves 'sword'" in each for each in report.warnings] == [True]

    def gap(rig, bones):
        return np.linalg.norm(np.diff(scenes.joints(rig, [33], bones)[0], axis=0))

    assert gap(target, ["sword", "middle1.R"]) < 1e-4
    bpy.context.view_layer.objects.active = target
    bpy.ops.posewright.chains_same_names()
    assert target.posewright.chains["sword"].translation == "SCALED"
    assert not api.update_stack(target).warnings
    assert gap(target, ["sword", "middle1.R"]) == pytest.approx(0.2 * report.scale, abs=1e-3)
    tips = [
        scenes.evaluated(r, [33], [b])[0, 0, :3, 1]
        for r, b in ((source, "rig:Sword"), (target, "sword"))
    ]
    assert np.degrees(np.arccos(tips[0] @ tips[1])) < 3


def test_a_prop_in_a_growing_hand_is_moved_once(source, target):
    add_bone(source, "Sword", "RightHand", head_of(source, "RightMiddle1"))
    add_bone(target, "Sword", "hand.R", head_of(target, "middle1.R"))
    grow(source, "RightHand", (2, 2, 2))
    api.retarget(source, target, same_names=True, **PLAIN)
    sword, knuckle = scenes.joints(target, [33], ["Sword", "middle1.R"])[0]
    assert np.linalg.norm(sword - knuckle) < 1e-3


def with_loose_props(source):
    """Give the source a weapon and a crate with no parent, and return a character with both."""
    target, frames = build_character(LANKY), range(1, 34)
    for rig, root in ((source, None), (target, "root")):
        add_bone(rig, "Weapon", root, (0, 0, 0))
        add_bone(rig, "Crate", root, (0, 0, 0))
    weapon = source.pose.bones["Weapon"]
    for frame, held in zip(frames, scenes.evaluated(source, frames, ["RightMiddle1"]), strict=True):
        weapon.matrix_basis = weapon.bone.matrix_local.inverted() @ Matrix(held[0].tolist())
        for channel in ("location", "rotation_quaternion"):
            weapon.keyframe_insert(channel, frame=frame)
    key(source.pose.bones["Crate"], "location", f1=(1, 0, 0), f33=(1, 0, 0))
    return target


@pytest.mark.parametrize(
    "settings", [{}, {"root_motion": "ROOT"}, {"root_motion": "IN_PLACE"}, {"rate": 0.5}]
)
def test_props_on_the_root_stay_in_the_hand_or_on_the_floor(source, settings):
    target, frames = with_loose_props(source), range(1, 34)
    report = api.retarget(source, target, same_names=True, **PLAIN | settings)
    assert not report.warnings
    prop, knuckle, crate = scenes.joints(target, frames, ["Weapon", "middle1_r", "Crate"]).swapaxes(
        0, 1
    )
    assert np.linalg.norm(prop - knuckle, axis=1).max() < 0.04
    if settings.get("root_motion") != "IN_PLACE":
        wanted = np.tile(scenes.joints(source, [1], ["Crate"])[0] * report.scale, (33, 1))
        assert_allclose(crate, wanted, atol=0.005)
    if not settings:
        assert (
            degrees_between(*(turned(rig, frames, "Weapon") for rig in (source, target))).max() < 1
        )


def test_a_prop_on_the_root_goes_with_the_arm_of_a_part(source):
    target = with_loose_props(source)
    walk = api.retarget(scenes.actor(CYCLE), target, turn=2.0, **PLAIN).action
    api.retarget(source, target, onto=walk, part="RIGHT_ARM", same_names=True, **PLAIN)
    prop, knuckle, crate = scenes.joints(
        target, [9, 30], ["Weapon", "middle1_r", "Crate"]
    ).swapaxes(0, 1)
    assert np.linalg.norm(prop - knuckle, axis=1).max() < 0.04
    assert_allclose(crate, 0, atol=1e-5)


def test_helpers_and_still_bones_give_no_warning():
    rigs = [build_character(LANKY) for _ in range(2)]
    for rig in rigs:
        add_bone(rig, "ik_foot_l", "root", head_of(rig, "foot_l"))
        add_bone(rig, "head_end", "head", (0, 0, 2.2))
        for number, parent in ((1, "spine5"), (2, "cape1")):
            add_bone(rig, f"cape{number}", parent, (0, 0.2, 1.8 - 0.3 * number))
    api.retarget(scenes.actor(CYCLE), rigs[0], **PLAIN)
    key(
        rigs[0].pose.bones["forearm_twist_l"],
        "rotation_quaternion",
        f1=(1, 0, 0, 0),
        f33=(0.7, 0, 0.7, 0),
    )
    assert not api.retarget(*rigs, **PLAIN).warnings
    found = {chain.name for chain in rigs[1].posewright.chains}
    api.retarget(*rigs, same_names=True, **PLAIN)
    added = [c for c in rigs[1].posewright.chains if c.name not in found]
    assert [(c.target_first, c.target_last, c.translation) for c in added] == [
        ("cape1", "cape2", "NONE")
    ]


def test_numbered_bones_in_different_places_are_no_namesakes(source):
    target = build_character(SPROUT)
    add_bone(source, "Bone.001", "Head", (0, -0.1, 1.7))
    add_bone(target, "Bone.001", SPROUT.skeleton.names[SPROUT.bones["hips"]], (0, 0.2, 0.5))
    key(source.pose.bones["Bone.001"], "rotation_quaternion", f1=(1, 0, 0, 0), f33=(0.7, 0.7, 0, 0))
    assert not api.retarget(source, target, same_names=True, **PLAIN).warnings
    assert not target.posewright.chains_edited
