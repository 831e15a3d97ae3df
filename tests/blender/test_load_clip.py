"""Load Clip: a file's motion reaches the character at its true speed, with its source in view."""

import shutil
from dataclasses import replace

import bpy
import numpy as np
import pytest
import scenes

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_export, file_import
from posewright.bridge.scene import builders
from posewright.core.formats import bvh
from posewright.services import clips
from posewright.services.demo.character import build_character
from support import ACTOR_FIGURE, BRUTE, IN_PLACE, WALK


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """The walk as a capture has it: in centimetres, at 120 frames a second, for 3.2 seconds."""
    file_import.clear_session()
    rig = scenes.actor()
    for curve in scenes.curves(rig):
        for key in curve.keyframe_points:
            key.co.x, key.interpolation = 1 + 4 * (key.co.x - 1), "LINEAR"
    rig.scale = (100, 100, 100)
    bpy.context.scene.render.fps, bpy.context.scene.frame_end = 120, 385
    file_export.export(path := tmp_path_factory.mktemp("capture") / "capture.bvh", rig)
    file_import.clear_session()
    return path


def left_leg(rig, frames):
    """The hip, knee and ankle: (frames, 3, 3)."""
    figure = BRUTE if rig.name.startswith("Brute") else ACTOR_FIGURE
    thigh = figure.skeleton.names[figure.bones["thigh.L"]]
    shin = next(each for each in rig.data.bones[thigh].children if each.children)
    return scenes.joints(rig, frames, [thigh, shin.name, shin.children[0].name])


def leg_length(rig):
    return np.linalg.norm(np.diff(left_leg(rig, [1])[0], axis=0), axis=1).sum()


def swing(rig, frames):
    """The direction of the left thigh on each frame."""
    along = np.diff(left_leg(rig, frames), axis=1)[:, 0]
    return along / np.linalg.norm(along, axis=1, keepdims=True)


def assert_side_by_side(source, target, last):
    frames, leg = range(1, last + 1, 5), leg_length(target)
    assert leg_length(source) == pytest.approx(leg, rel=0.02)
    apart = (left_leg(source, frames) - left_leg(target, frames))[:, 0]
    assert np.ptp(apart, axis=0).max() < 0.1 * leg
    assert leg < np.linalg.norm(apart[0]) < 2 * leg
    assert np.abs(swing(source, frames) - swing(target, frames)).max() < 0.25


@pytest.mark.parametrize("suffix", file_export.WRITABLE)
def test_every_format_plays_beside_the_character_at_the_scenes_rate(files, target, suffix):
    scene = bpy.context.scene
    scene.render.fps, scene.frame_current = 60, 7
    target.location, target.rotation_euler.z = (5, -3, 0), 1.0
    bpy.context.view_layer.objects.active = target
    report = api.load_clip(target, files / f"walk{suffix}")
    assert (report.frame_end - report.frame_start, report.warnings) == (192, [])
    assert (scene.render.fps, scene.frame_end, scene.frame_current) == (60, 250, 7)
    assert bpy.context.view_layer.objects.active == target
    source = target.posewright.source
    assert source.visible_get()
    assert source.hide_render
    assert_side_by_side(source, target, 193)
    assert scenes.joints(target, [1], ["hips"])[0, 0, :2] == pytest.approx((5, -3), abs=0.1)


def test_a_capture_gives_the_motion_that_the_same_walk_at_the_scenes_rate_does(capture, target):
    other = build_character(BRUTE)
    api.retarget(scenes.actor(), other, start_at_character=True)
    report = api.load_clip(target, capture)
    assert (report.frame_start, report.frame_end) == (1, 97)
    assert np.abs(scenes.joints(target) - scenes.joints(other)).max() < 0.03
    assert_side_by_side(target.posewright.source, target, 97)


def test_moving_the_source_out_of_the_way_does_not_change_the_result(capture, target):
    api.load_clip(target, capture, show=False)
    source, before = target.posewright.source, scenes.joints(target)
    assert not source.visible_get()
    stand = source.parent
    stand.location, stand.rotation_euler.z = (9, 9, 2), 2.0
    api.update_stack(target)
    assert scenes.joints(target) == pytest.approx(before, abs=1e-4)
    assert stand.location[:] == (9, 9, 2)


def test_frame_for_frame_is_warned_of_and_keeps_edited_contacts_in_place(capture, target):
    api.load_clip(target, capture)
    stack = target.posewright
    stack.contacts[1].end -= 3
    edited = [(each.start, each.end) for each in stack.contacts]
    stack.resample = False
    report = api.update_stack(target)
    assert report.frame_end == 385
    assert any("120" in each and "30" in each and "slow" in each for each in report.warnings)
    stretched = np.array([(each.start, each.end) for each in stack.contacts])
    assert (stretched == 4 * np.array(edited) - 3).all()
    assert_side_by_side(stack.source, target, 385)
    stack.resample = True
    assert [(each.start, each.end) for each in stack.contacts] == edited


def test_a_capture_from_blenders_importer_is_warned_of_until_its_rate_is_set(capture, target):
    bpy.ops.import_anim.bvh(filepath=str(capture), global_scale=0.01)
    report = api.retarget(bpy.context.object, target)
    assert any("slow motion" in each for each in report.warnings)
    bpy.context.view_layer.objects.active = target
    bpy.ops.posewright.source_rate(fps=120)
    report = api.update_stack(target)
    assert (report.frame_end, report.warnings) == (97, [])


@pytest.mark.parametrize("suffix", [".glb", ".blend"])
def test_choosing_among_a_files_actions(tmp_path, suffix):
    rig = scenes.actor()
    walk = rig.animation_data.action
    builders.key_clip(rig, IN_PLACE, "March")
    rig.animation_data.nla_tracks.new().strips.new("Walk", 1, walk).mute = suffix == ".blend"
    path = tmp_path / f"both{suffix}"
    if suffix == ".blend":
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
    else:
        bpy.ops.export_scene.gltf(filepath=str(path))
    file_import.clear_session()
    bpy.context.scene.render.fps = 30
    target = bpy.context.view_layer.objects.active = build_character(BRUTE)
    for _ in range(2):  # the second time, the file's names are taken
        report = api.load_clip(target, path, action="March")
        stack = target.posewright
        assert report.frame_end - report.frame_start == len(IN_PLACE) - 1
        assert len(clips.source_actions(stack.source)) == 2
        bpy.ops.posewright.source_action_step()
        assert np.ptp(stack.result.frame_range) == len(WALK) - 1
        assert_side_by_side(stack.source, target, 96)
    assert sum(obj.type == "ARMATURE" and obj.visible_get() for obj in bpy.data.objects) == 2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("missing.bvh", {}, "missing.bvh"),
        ("cut.bvh", {}, "Cannot read '.*cut.bvh'"),
        ("notes.txt", {}, "notes.txt.* use .bvh"),
        ("stick.bvh", {}, "stick.bvh: "),
        ("still.blend", {}, "still.blend: It has no motion"),
        ("walk.glb", {"action": "Run"}, "walk.glb: .* has no action 'Run'"),
        ("walk.glb", {"armature": "Nobody"}, "walk.glb: There is no armature 'Nobody'"),
        ("walk.glb", {"show": "yes"}, "'show'"),
    ],
)
def test_a_failure_changes_nothing(files, tmp_path, source, target, name, options, message):
    shutil.copy(files / "walk.glb", tmp_path)
    target.pose.bones["head"].constraints.new("LIMIT_ROTATION")  # which might have moved it
    bpy.data.libraries.write(str(tmp_path / "still.blend"), {target})
    (tmp_path / "cut.bvh").write_text(bvh.dumps(WALK)[:300])
    (tmp_path / "notes.txt").write_text("walk")
    (tmp_path / "stick.bvh").write_text(
        "HIERARCHY\nROOT a\n{\nOFFSET 0 0 0\nCHANNELS 3 Xposition Yposition Zposition\n"
        "End Site\n{\nOFFSET 0 1 0\n}\n}\nMOTION\nFrames: 2\nFrame Time: 0.04\n0 0 0\n1 0 0\n"
    )
    api.retarget(source, target)
    scenes.go_to(5)
    before, keys = scenes.state(), scenes.keys(target)
    with pytest.raises(api.PosewrightError, match=message):
        api.load_clip(target, tmp_path / name, **options)
    stack = target.posewright
    assert (scenes.state(), scenes.keys(target), bpy.data.collections[:]) == (before, keys, [])
    assert (stack.source, stack.retarget.start_at_character, stack.error) == (source, False, "")


def test_edited_chains_are_fitted_to_a_clip_with_other_bone_names(tmp_path, source, target):
    api.retarget(source, target)
    stack = target.posewright
    stack.chains["arm.L"].weight = 0.5
    names = [f"x_{name}" for name in ACTOR_FIGURE.skeleton.names]
    renamed = replace(WALK, skeleton=replace(WALK.skeleton, names=names))
    (path := tmp_path / "other.bvh").write_text(bvh.dumps(renamed))
    report = api.load_clip(target, path)
    assert any("found again" in each for each in report.warnings)
    assert (stack.chains["arm.L"].weight, stack.chains["leg.L"].source_first) == (
        0.5,
        "x_LeftUpLeg",
    )


def test_a_saved_files_loaded_clip_keeps_its_rate(capture, files, target, tmp_path):
    """The sidebar's batch reads its clips from such a file too."""
    api.load_clip(target, capture)
    bpy.ops.wm.save_as_mainfile(filepath=str(shot := tmp_path / "shot.blend"))
    options = {"source_armature": "capture", "action": "capture"}
    report = api.retarget_file(shot, files / "brute.blend", tmp_path / "out.bvh", **options)
    assert (report.fps, report.frame_end) == (pytest.approx(120), 385)


def test_a_files_cameras_and_scenery_stay_out_of_sight(tmp_path):
    builders.key_clip(build_character(ACTOR_FIGURE), WALK, "Walk")
    builders.link("Lens", bpy.data.cameras.new("Lens"))
    bpy.ops.mesh.primitive_plane_add()
    bpy.ops.export_scene.fbx(filepath=str(path := tmp_path / "set.fbx"), bake_anim_step=8)
    file_import.clear_session()
    api.load_clip(build_character(BRUTE), path)
    loaded = bpy.data.collections["set"].objects
    assert {obj.name for obj in loaded if not obj.visible_get()} == {"Lens", "Plane"}
    assert bpy.context.scene.camera is None


def test_a_loaded_clip_survives_saving_in_pose_mode(capture, target, tmp_path):
    bpy.context.view_layer.objects.active = target
    bpy.ops.object.mode_set(mode="POSE")
    assert bpy.ops.posewright.load_clip(filepath=str(capture)) == {"FINISHED"}
    assert bpy.context.mode == "POSE"
    name, before = target.name, scenes.joints(target)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    target = bpy.data.objects[name]
    assert api.update_stack(target).action == actions.assigned(target)[0]
    assert scenes.joints(target) == pytest.approx(before, abs=1e-4)
