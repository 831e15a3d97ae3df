"""The Time step on real rigs and actions, measured as Blender evaluates them."""

import shutil

import bpy
import control_rigs
import numpy as np
import pytest
import scenes
from linking import load
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_export, file_import
from posewright.bridge.scene import builders
from posewright.cli.main import run as command
from posewright.core.rig import names
from posewright.services.stack import auto_update, time_curve
from support import BRUTE, OPEN_WALK

ops = bpy.ops.posewright
LIMBS = [f"{part}.{side}" for part in ("shin", "foot", "toe", "forearm", "hand") for side in "LR"]


@pytest.fixture
def source(empty_scene):
    return scenes.actor(OPEN_WALK)


@pytest.fixture
def rig(source, target):
    """A character with a walk of its own, that does not loop."""
    api.retarget(source, target)
    api.apply_stack(target)
    bpy.context.view_layer.objects.active = target
    return target


def key(owner, path, values):
    for frame, value in values.items():
        if path.startswith("["):
            owner[path[2:-2]] = value
        else:
            setattr(owner, path, value)
        owner.keyframe_insert(path, frame=frame)


def played(read, frames):
    return np.array([scenes.go_to(frame) or read() for frame in frames], float)


def across(rig, frames, bones):
    """The joints of the bones' partners, reflected in X = 0."""
    return scenes.joints(rig, frames, list(map(names.opposite, bones))) * [-1, 1, 1]


def assert_loops(values, most_kink):
    """The last row repeats the first, and the speed hardly changes across the seam."""
    assert_allclose(values[0], values[-1], atol=2e-4)
    assert np.abs(values[1] - values[0] - values[-1] + values[-2]).max() < most_kink


def test_an_own_action_is_retimed_with_the_channels_that_no_step_drives(rig):
    key(rig, '["glow"]', {1: 0.0, 85: 4.0})
    key(rig.pose.bones["head"], "scale", {1: (1, 1, 1), 85: (2, 2, 2)})
    original, keys = rig.animation_data.action, scenes.keys(rig)

    def read():
        return [rig["glow"], *rig.pose.bones["head"].scale, *rig.pose.bones["hand.L"].head]

    expected = played(read, range(61, 10, -2))
    report = api.warp(rig, trim_start=11, trim_end=61, rate=2, reverse=True, foot_ik=False)
    assert (report.frame_start, report.frame_end) == (1, 26)
    assert_allclose(played(read, range(1, 27)), expected, atol=1e-4)
    assert scenes.keys(rig, original) == keys


@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY"])
def test_mirror_swaps_keys_and_unkeyed_poses_and_remove_swaps_them_back(rig, mode):
    left, right = (rig.pose.bones[f"hand.{side}"] for side in "LR")
    scenes.drop_curves(rig, lambda path: '"hand.' in path)
    right.rotation_mode, right.rotation_quaternion = mode, (1, 0, 0, 0)
    left.rotation_quaternion, right["grip"] = (0.8, 0.6, 0, 0), 0.25
    key(left, "scale", {1: (1, 1, 1), 85: (1.5, 1.5, 1.5)})
    key(left, '["grip"]', {1: 0.0, 85: 1.0})
    bones, frames = rig.data.bones.keys(), [1, 30, 85]
    expected, before = across(rig, frames, bones), scenes.evaluated(rig, frames)
    api.warp(rig, mirror=True, foot_ik=False)
    api.update_stack(rig)
    assert_allclose(scenes.joints(rig, frames, bones), expected, atol=2e-3)
    assert (left["grip"], right["grip"]) == (0.25, 1.0)
    api.remove_stack(rig)
    assert_allclose(scenes.evaluated(rig, frames), before, atol=1e-5)
    assert (left["grip"], right["grip"]) == (1.0, 0.25)


def test_a_loop_closes_other_channels_and_takes_a_prop_along(rig):
    control_rigs.add_bones(rig, [("prop", "head", "root", (0.5, 0, 0))])
    prop, hips = rig.pose.bones["prop"], scenes.joints(rig, [1, 85], ["hips"])[:, 0]
    travel = np.array(prop.bone.matrix_local.to_3x3()).T @ (hips[1] - hips[0])
    key(prop, "location", {1: (0, 0, 0), 85: travel})
    key(rig, '["glow"]', {1: 0.0, 85: 4.0})
    report = api.warp(rig, loop=True)
    assert (report.loop_end - report.loop_start, report.frame_end) == (32, 33)
    assert_loops(played(lambda: rig["glow"], range(1, 34)), 0.01)
    joints = scenes.joints(rig, [*range(1, 34), 65])  # it plays on after its last key
    laps = joints[[32, 33]] - joints[[0, 32]]
    travelling = [name != "root" for name in rig.data.bones.keys()]  # noqa: SIM118
    assert np.ptp(laps[:, travelling], axis=(0, 1)).max() < 1e-3
    api.apply_stack(rig)
    assert api.warp(rig, frames=100).warnings == []


def test_travel_on_the_object_is_looped_and_mirrored(source, target):
    api.retarget(source, target, root_motion="OBJECT", turn=0.6)
    api.apply_stack(target)
    report = api.warp(target, loop=True, mirror=True)
    assert (report.warnings, report.frame_end) == ([], 33)
    laps = np.diff(scenes.joints(target, [1, 33, 65]), axis=0)
    assert np.ptp(laps, axis=(0, 1)).max() < 1e-3
    assert np.arctan2(laps[0, 0, 0], -laps[0, 0, 1]) == pytest.approx(0.6, abs=0.05)


@pytest.mark.parametrize("kind", ["IK", "copies with IK", "Child Of and aim"])
def test_a_hand_made_control_rig_is_mirrored_and_reversed(source, kind):
    rig = builders.build_armature(BRUTE.skeleton)
    control_rigs.KINDS[kind](rig)
    api.retarget(source, rig)
    api.apply_stack(rig)
    expected = across(rig, [85, 60, 33, 1], LIMBS)
    assert api.warp(rig, mirror=True, reverse=True, foot_ik=False).warnings == []
    assert_allclose(scenes.joints(rig, [1, 26, 53, 85], LIMBS), expected, atol=5e-3)


def test_rigify_keeps_its_switches_and_its_face_through_mirror_and_loop(source, rigify_file):
    rig, bones = load(rigify_file).objects["rig"], [f"DEF-{name}" for name in LIMBS]
    posed, sides = rig.pose.bones, ["upper_arm_parent.L", "upper_arm_parent.R"]
    api.retarget(source, rig, trim_end=45, controls="IK")
    api.apply_stack(rig)
    scenes.drop_curves(rig, lambda path: "IK_FK" in path)
    posed[sides[0]]["IK_FK"] = 1.0
    key(posed["forearm_fk.L"], "rotation_quaternion", {1: (1, 0, 0, 0), 45: (0.9, 0.4, 0, 0)})
    key(posed["jaw"], "rotation_quaternion", {1: (1, 0, 0, 0), 45: (0.98, 0.1, 0, 0.17)})
    before = played(lambda: [posed[name]["IK_FK"] for name in sides], [1])[0]
    expected = across(rig, [1, 20, 45], bones)
    assert api.warp(rig, mirror=True, foot_ik=False).warnings == []
    assert_allclose(scenes.joints(rig, [1, 20, 45], bones), expected, atol=5e-3)
    assert [posed[name]["IK_FK"] for name in sides] == [*before[::-1]] != [*before]
    assert posed["jaw"].rotation_quaternion[:] == pytest.approx((0.98, 0.1, 0, -0.17), abs=0.01)

    report = api.warp(rig, mirror=True, loop=True)
    assert (report.warnings, report.frame_end) == ([], 33)
    laps = np.diff(scenes.joints(rig, [1, 33], bones), axis=0)
    assert np.ptp(laps, axis=(0, 1)).max() < 2e-3
    assert_loops(played(lambda: posed["jaw"].rotation_quaternion[:], [1, 2, 32, 33]), 0.002)
    api.remove_stack(rig)
    assert [posed[name]["IK_FK"] for name in sides] == [*before]


def test_a_sequence_is_retimed(source, target):
    clips = [api.SequenceClip(source), api.SequenceClip(source, mirror=True)]
    last = api.sequence(target, clips).frame_end
    expected = scenes.joints(target, [last, last - 40, last - 100])
    report = api.sequence(target, clips, reverse=True, rate=2)
    assert report.slide < 1
    assert_allclose(scenes.joints(target, [1, 21, 51]), expected, atol=0.02)


def test_a_warp_keeps_a_retargets_time_and_its_curve(source, target):
    report = api.retarget(source, target, mirror=True, time_curve={1: 11, 21: 31, 41: 31})
    assert report.frame_end == api.update_stack(target).frame_end == 41
    time_curve.curve_of(target.posewright).keyframe_points[0].interpolation = "BEZIER"
    assert api.warp(target, angle=0.3).frame_end == 41
    assert time_curve.curve_of(target.posewright).keyframe_points[0].interpolation == "BEZIER"
    assert api.warp(target, rate=2).frame_end == 43
    assert target.posewright.time.mirror


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time_curve": 5}, "give frames of the result"),
        ({"time_curve": {1: 1, 9: 9}, "reverse": True}, "'time_curve' or 'reverse', not both"),
        ({"time_curve": {1: 1, float("nan"): 9}}, "must be frames and values"),
        ({"rate": 0}, "from 0.02 to 20"),
        ({"trim_start": 500}, "no frames"),
    ],
)
def test_bad_settings_change_nothing(source, settings, message):
    scenes.go_to(1)
    before = scenes.state()
    with pytest.raises(api.PosewrightError, match=message):
        api.warp(source, **settings)
    assert scenes.state() == before


@pytest.mark.parametrize("settings", [{}, {"rate": 1.3, "reverse": True}, {"loop": True}])
def test_starting_the_curve_changes_nothing_and_its_keys_then_count(rig, settings):
    ops.step_add(step="TIME")
    for name, value in settings.items():
        setattr(rig.posewright.time, name, value)
    frames = [1, 9, 20, 33, 66]
    expected = scenes.joints(rig, frames[:4])
    ops.time_curve_start()
    assert not ops.time_curve_start.poll()
    assert_allclose(scenes.joints(rig, frames[:4]), expected, atol=1e-3)

    scenes.go_to(9)
    ops.time_hold_add(frames=10)
    assert_allclose(scenes.joints(rig, [1, 9, 14, 19, 30]), expected[[0, 1, 1, 1, 2]], atol=1e-3)
    time_curve.curve_of(rig.posewright).keyframe_points[2].co.x = 25
    auto_update.refresh()
    assert_allclose(scenes.joints(rig, [25]), expected[1:2], atol=1e-3)
    ops.time_curve_remove()
    assert_allclose(scenes.joints(rig, frames[:4]), expected, atol=1e-3)


def test_a_hold_outside_the_motion_is_refused(rig):
    ops.step_add(step="TIME")
    scenes.go_to(200)
    with pytest.raises(RuntimeError, match="Go to a frame from 1 to 85"):
        ops.time_hold_add()
    assert time_curve.curve_of(rig.posewright) is None


def test_a_contact_is_added_under_the_foot_and_on_the_frames_that_show(rig):
    api.warp(rig, mirror=True, reverse=True, contacts=[])
    scenes.go_to(20)
    ops.contact_add(leg="leg.L")
    (contact,) = api.update_stack(rig).contacts
    assert (contact.leg, contact.start) == ("leg.L", 20)


@pytest.fixture
def face(rig):
    (body,) = rig.children
    for name in ("Basis", "talk", "wink.L", "wink.R"):
        body.shape_key_add(name=name).value = 0.0
    keys = body.data.shape_keys
    key(keys.key_blocks["talk"], "value", {1: 0.0, 30: 1.0, 85: 0.2})
    key(keys.key_blocks["wink.L"], "value", {1: 0.0, 85: 1.0})
    keys.animation_data.action.name = "Face" if keys.animation_data.action.users == 1 else "Both"
    return keys


def shapes(keys, frames):
    return played(lambda: [block.value for block in keys.key_blocks[1:]], frames)


def test_shape_keys_are_retimed_in_a_copy_and_put_back(rig, face):
    original, keys = face.animation_data.action, scenes.keys(face)
    before, count = shapes(face, range(1, 86)), len(bpy.data.actions)
    api.warp(rig, rate=2)
    assert api.warp(rig, rate=2, reverse=True, mirror=True).warnings == []
    assert_allclose(shapes(face, range(1, 44)), before[::-2, [0, 2, 1]], atol=1e-5)
    assert len(bpy.data.actions) == count + 2
    rig.posewright.time.retime_shape_keys = False
    assert face.animation_data.action == original
    rig.posewright.time.retime_shape_keys = True
    scenes.go_to(1)
    api.remove_stack(rig)
    assert (face.animation_data.action, scenes.keys(face)) == (original, keys)
    assert_allclose(shapes(face, range(1, 86)), before, atol=1e-6)
    assert len(bpy.data.actions) == count


def test_shape_keys_loop_and_both_actions_survive_apply(rig, face, tmp_path):
    name = face.animation_data.action.name
    api.warp(rig, time=True)
    assert face.animation_data.action.name == name
    api.warp(rig, loop=True)
    assert_loops(shapes(face, range(1, 34)), 0.01)
    api.apply_stack(rig)
    file_export.save_session(tmp_path / "saved.blend")
    file_import.open_file(tmp_path / "saved.blend")
    assert name in bpy.data.actions
    assert actions.assigned(bpy.data.shape_keys[0])[0].name == f"{name} Retimed"


@pytest.mark.parametrize("then", ["update", "remove", "neutral"])
def test_the_users_keys_on_the_retimed_shape_keys_are_kept_and_said(rig, face, then):
    api.warp(rig, rate=2)
    mine = face.animation_data.action
    key(face.key_blocks["talk"], "value", {5: 0.77})
    keys = scenes.keys(face)
    if then == "remove":
        api.remove_stack(rig)
    else:
        rig.posewright.time.rate = 3 if then == "update" else 1
    assert f"'{mine.name}' is kept" in rig.posewright.notice
    assert (mine.use_fake_user, scenes.keys(face, mine)) == (True, keys)
    assert face.animation_data.action != mine


def test_keys_on_another_shape_key_stay_in_the_retimed_copy(rig, face):
    api.warp(rig, rate=2)
    key(face.key_blocks["wink.R"], "value", {5: 0.75})
    assert api.warp(rig, rate=3).warnings == []
    assert shapes(face, [5])[0, 2] == 0.75


def test_shape_keys_in_the_nla_get_a_warning(rig, face):
    data = face.animation_data
    data.nla_tracks.new().strips.new("Face", 1, data.action)
    assert "are not retimed, as NLA strips" in api.warp(rig, rate=2).warnings[0]


def test_a_retimed_copy_is_not_retimed_again_once_its_original_is_deleted(rig, face):
    original = face.animation_data.action = face.animation_data.action.copy()
    api.warp(rig, rate=2)
    bpy.data.actions.remove(original)
    keys = scenes.keys(face)
    assert "has been deleted" in api.warp(rig, rate=3).warnings[0]
    assert scenes.keys(face) == keys


def test_the_commands_take_the_time_options(files, tmp_path, capsys):
    walk, brute, output = files / "walk.bvh", files / "brute.blend", tmp_path / "out.blend"
    assert command([*map(str, ("warp", walk, "-o", output, "--loop", "--trim-end", 60))]) == 0
    assert "1 to 33" in (text := capsys.readouterr().out)
    assert "of the source" in text
    flags = ["--mirror", "--time-curve", "1:1,20:20,30:20"]
    assert command([*map(str, ("retarget", walk, brute, "-o", output)), *flags]) == 0
    assert "1 to 30" in capsys.readouterr().out
    assert command(["warp", str(walk), "-o", str(output), "--time-curve", "1:1,1:2"]) == 2
    assert "is not keys such as" in capsys.readouterr().err


def test_the_curve_is_edited_under_a_layer(rig):
    api.warp(rig, time=True)
    expected = scenes.joints(rig, [9, 20])
    api.add_layer(rig)
    scenes.go_to(9)
    ops.time_hold_add(frames=10)
    assert_allclose(scenes.joints(rig, [15, 30, 9]), expected[[0, 1, 0]], atol=1e-3)
    ops.time_curve_remove()
    assert_allclose(scenes.joints(rig, [9, 20]), expected, atol=1e-3)


def test_a_duplicate_has_retimed_shape_keys_of_its_own(rig, face):
    api.warp(rig, rate=2)
    expected = shapes(face, [10, 20])
    twin, body = (builders.link(each.name, each.data.copy()) for each in (rig, rig.children[0]))
    body.parent, body.parent_type = twin, "ARMATURE"
    actions.assign(twin, rig.posewright.own_action)
    api.warp(twin, rate=4)
    assert_allclose(shapes(body.data.shape_keys, [5.5, 10.5]), expected, atol=0.01)
    api.remove_stack(twin)
    assert_allclose(shapes(face, [10, 20]), expected)


@pytest.mark.long
def test_retimed_shape_keys_are_exported_with_every_clip_of_a_batch(rig, face, files, tmp_path):
    expected = shapes(face, [11, 21, 31])
    bpy.context.scene.frame_end = 85
    file_export.export(tmp_path / "hero.glb", rig)
    clips, output = [tmp_path / "a.bvh", tmp_path / "b.bvh"], tmp_path / "out"
    for clip in clips:
        shutil.copy(files / "walk.bvh", clip)
    made = api.batch(clips, tmp_path / "hero.glb", output, jobs=1, time_curve={1: 1, 21: 41})
    assert [clip.status for clip in made.clips] == ["done", "done"]
    for name in ("a.glb", "b.glb"):
        file_import.open_file(output / name, 30)  # glTF counts frames from 0, here and in the hero
        assert_allclose(shapes(bpy.data.shape_keys[0], [4.5, 9.5, 14.5]), expected, atol=0.02)
