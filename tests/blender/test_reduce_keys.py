"""Reduce Keys, measured on the pose that Blender evaluates."""

import json

import bpy
import control_rigs
import layering
import numpy as np
import pytest
import scenes

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_import
from posewright.cli.main import run
from support import ACTOR_FIGURE, BRUTE, WALK, stance

FRAMES = range(1, 98)
ENDS = [f"{part}.{side}" for part in ("hand", "foot", "toe") for side in "LR"]


def names_of(figure, keys=ENDS):
    return [figure.skeleton.names[figure.bones[key]] for key in keys]


def strays(rig, figure, frames=FRAMES, **settings):
    """Reduce, and return the report and how far each hand and foot moved, in % of the leg."""
    before = scenes.joints(rig, frames, names_of(figure))
    report = api.reduce_keys(rig, **settings)
    moved = np.linalg.norm(scenes.joints(rig, frames, names_of(figure)) - before, axis=-1)
    return report, 100 * moved / figure.build.leg


def key_frames(rig):
    return {name: tuple(key[0] for key in keys) for name, keys in scenes.keys(rig).items()}


@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY", "AXIS_ANGLE"])
def test_a_result_keeps_its_motion_and_its_original(source, target, mode):
    for bone in target.pose.bones:
        bone.rotation_mode = mode
    original = api.retarget(source, target).action
    had = scenes.keys(target)
    report, moved = strays(target, BRUTE)
    assert 0.1 < moved.max() <= report.error + 1e-3 <= 0.501
    assert moved[:96, 4][stance(96, "L")].max() <= 0.1
    assert (report.removed > 0.4, report.warnings) == (True, [])
    assert report.keys_after == sum(map(len, scenes.keys(target).values()))
    assert (report.original, original.use_fake_user) == (original, True)
    assert scenes.keys(target, original) == had
    assert target.posewright.result is None

    frames = key_frames(target)
    for (path, _), own in frames.items():
        assert own == frames[path, 0] or not path.endswith(("quaternion", "axis_angle"))
    keys = [
        k for c in scenes.curves(target) if len(c.keyframe_points) > 1 for k in c.keyframe_points
    ]
    assert {(k.interpolation, k.handle_left_type) for k in keys} == {("BEZIER", "ALIGNED")}
    posed = scenes.joints(target)
    for curve in scenes.curves(target):
        curve.update()  # as any edit does
    assert np.allclose(scenes.joints(target), posed, atol=1e-4)


def test_shared_frames_and_loose_feet(source):
    walk, counts = source.animation_data.action, []
    for keep_planted in (True, False):
        actions.assign(source, walk)
        report, moved = strays(
            source, ACTOR_FIGURE, tolerance=2, shared_frames=True, keep_planted=keep_planted
        )
        assert moved.max() <= 2
        (shared,) = {own for own in key_frames(source).values() if len(own) > 1}
        assert (report.planted_error <= 0.4) == keep_planted
        counts.append(len(shared))
    assert counts[1] < counts[0] < 60


def test_a_control_rig_on_a_scaled_object(source, target):
    control_rigs.add_leg_ik(target)
    api.retarget(source, target, root_motion="OBJECT")
    api.apply_stack(target)
    target.scale = (0.01,) * 3
    report, moved = strays(target, BRUTE)
    assert 0.1 < 100 * moved.max() <= 0.5
    assert report.removed > 0.3


@pytest.mark.long
def test_rigify(rigify_file):
    file_import.open_file(rigify_file)
    rig, frames = bpy.data.objects["rig"], range(1, 34)
    api.retarget(scenes.actor(WALK.take(np.arange(33))), rig)
    ends, leg = [f"DEF-{name}" for name in ENDS], api.inspect(rig)["leg_length"]
    before = scenes.joints(rig, frames, ends)
    assert api.reduce_keys(rig).removed > 0.3
    assert np.linalg.norm(scenes.joints(rig, frames, ends) - before, axis=-1).max() <= 0.005 * leg


def test_layers_are_merged_and_kept(source, target):
    api.retarget(source, target)
    layer = api.add_layer(target)
    layering.lower(target, names_of(BRUTE, ["hips"])[0], 0.1)
    api.update_stack(target)
    assert strays(target, BRUTE)[1].max() <= 0.5
    assert (len(target.animation_data.nla_tracks), layer.use_fake_user) == (0, True)


def test_a_loop_still_loops():
    rig = scenes.actor(WALK.take(np.arange(33)))
    for curve in scenes.curves(rig):
        repeat = curve.modifiers.new("CYCLES")
        repeat.mode_before = repeat.mode_after = "REPEAT_OFFSET"
    assert strays(rig, ACTOR_FIGURE, range(-20, 90))[1].max() <= 0.5
    for curve in scenes.curves(rig):
        before, at, after = (curve.evaluate(33 + step) for step in (-0.02, 0, 0.02))
        assert (at - before) / 0.02 == pytest.approx((after - at) / 0.02, abs=2e-3)


def test_keys_between_frames_and_quaternions_that_change_sign(source):
    for curve in scenes.curves(source):
        for number, key in enumerate(curve.keyframe_points):
            key.co.x = 0.5 + number * 1.25
            key.co.y *= -1 if number >= 40 and "quaternion" in curve.data_path else 1
    clear = [frame for frame in range(1, 121) if frame != 50]  # where the signs cross
    report, moved = strays(source, ACTOR_FIGURE, clear)
    assert moved.max() <= 0.5
    assert tuple(report.action.frame_range) == (0.5, 120.5)


def test_only_baked_curves_change(source):
    source["blink"], source["count"], source["glow"] = 0.0, 0, 0.0
    for frame in FRAMES:
        source["count"], source["glow"] = frame // 9, 40 * np.sin(frame / 9)
        for name in ("count", "glow", *["blink"] * (frame % 30 in (3, 5, 7))):
            source.keyframe_insert(f'["{name}"]', frame=frame)
    turning = [
        c for c in scenes.curves(source) if len(c.keyframe_points) == 97 and c.array_index == 3
    ]
    turning[0].lock = True
    turning[1].modifiers.new("NOISE").strength = 0.01
    had = scenes.keys(source)
    api.reduce_keys(source)
    now = scenes.keys(source)
    for path in ('["blink"]', '["count"]', turning[0].data_path, turning[1].data_path):
        assert now[path, 0] == had[path, 0]
    (glow,) = (curve for curve in scenes.curves(source) if "glow" in curve.data_path)
    assert len(glow.keyframe_points) < 12
    assert max(abs(glow.evaluate(frame) - 40 * np.sin(frame / 9)) for frame in FRAMES) <= 0.8


def test_a_rig_with_no_body():
    bpy.ops.object.armature_add()
    bone = (rig := bpy.context.object).pose.bones[0]
    bone.rotation_mode = "XYZ"
    for frame in FRAMES:
        bone.rotation_euler.x = (frame / 5 + np.pi) % (2 * np.pi) - np.pi
        bone.keyframe_insert("rotation_euler", frame=frame)
    report = api.reduce_keys(rig)
    assert (report.keys_after, report.planted_error) == (4, None)
    assert "No upright body" in report.warnings[0]
    assert scenes.curves(rig)[0].evaluate(50) == pytest.approx(10, abs=1e-3)


def test_refusals_change_nothing(source, target):
    def refused(rig, words, **settings):
        before = scenes.state()
        with pytest.raises(api.PosewrightError, match=words):
            api.reduce_keys(rig, **settings)
        assert scenes.state() == before

    refused(target, "no active action")
    refused(source, "'tolerance' is 0.005", tolerance=0.005)
    target.keyframe_insert("location", frame=1)
    refused(target, "no baked curves")
    max(scenes.curves(source), key=lambda c: len(c.keyframe_points)).keyframe_points[
        5
    ].co.y = np.nan
    refused(source, "not numbers")


def test_the_button(source):
    bpy.context.view_layer.objects.active = source
    bpy.ops.posewright.reduce_keys(tolerance=2, shared_frames=True)
    assert source.animation_data.action.name == "Walk Reduced"
    assert len({own for own in key_frames(source).values() if len(own) > 1}) == 1


def test_the_command(files, tmp_path, capfd):
    words = ["reduce", str(files / "walk.glb"), "--tolerance", "1", "--json", "-o"]
    assert run([*words, str(tmp_path / "few.glb")]) == 1
    assert "Only a .blend" in capfd.readouterr().err
    assert run([*words, str(tmp_path / "few.blend")]) == 0
    data = json.loads(capfd.readouterr().out)
    file_import.open_file(tmp_path / "few.blend")
    (rig,) = (each for each in bpy.data.objects if each.type == "ARMATURE")
    assert sum(map(len, scenes.keys(rig).values())) == data["keys_after"] < data["keys_before"] / 2
    original = bpy.data.actions[data["original"]]
    assert sum(map(len, scenes.keys(rig, original).values())) == data["keys_before"]


@pytest.mark.long
@pytest.mark.parametrize(("clip", "share"), [("cmu_jumps", 0.7), ("accad_walk", 0.4)])
def test_motion_capture(corpus, tmp_path, clip, share):
    made = api.retarget_file(
        corpus / "clips" / f"{clip}.bvh", corpus / "rigs" / "m2m_female.glb", tmp_path / "a.bvh"
    )
    (rig,) = (each for each in bpy.data.objects if each.type == "ARMATURE")
    for mesh in (each for each in bpy.data.objects if each.type == "MESH"):
        mesh.hide_viewport = True
    body, frames = api.inspect(rig), range(made.frame_start, made.frame_end + 1)
    ends = [body["roles"][key] for key in ENDS]
    before = scenes.joints(rig, frames, ends) * 100 / body["leg_length"]
    report = api.reduce_keys(rig, tolerance=0.5)
    after = scenes.joints(rig, frames, ends) * 100 / body["leg_length"]
    worst = np.linalg.norm(after - before, axis=-1).max()
    was, now = (
        np.linalg.norm(np.diff(x[:, 4:], axis=0), axis=-1) * made.fps for x in (before, after)
    )
    moving = 1 - report.moving_keys_after / report.moving_keys_before
    print(f"{report.summary()}; {moving:.1%} of moving keys; evaluated {worst:.3f}%;", end=" ")
    print(f"still toes slide {was[was < 3].mean():.2f} to {now[was < 3].mean():.2f}% a second")
    assert worst <= 0.5
    assert min(report.removed, moving) >= share
    assert now[was < 3].mean() < 3
