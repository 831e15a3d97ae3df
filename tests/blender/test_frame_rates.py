"""Unusual frame rates are warned of, and no route makes more frames than the limits allow."""

import tracemalloc
from contextlib import contextmanager
from dataclasses import replace

import bpy
import numpy as np
import pytest
import scenes

from posewright import api
from posewright.bridge.io import file_export, file_import
from posewright.core.formats import bvh
from posewright.operators import batch as batch_operators
from support import IN_PLACE, WALK

SHORT = WALK.take(np.arange(17))


def clip_at(folder, fps, clip=SHORT, name="walk"):
    (path := folder / f"{name}.bvh").write_text(bvh.dumps(replace(clip, fps=fps)))
    return path


def rate_warnings(warnings):
    return [each for each in warnings if "far from the usual" in each]


def add_bones(rig, count):
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    top = max(bones, key=lambda bone: bone.tail.z)
    for number in range(count):
        bone = bones.new(f"hair{number}")
        bone.head, bone.parent = top.tail, top
        bone.tail = (*bone.head[:2], bone.head.z + 0.01)
    bpy.ops.object.mode_set(mode="OBJECT")


@contextmanager
def refused(message):
    """Expect an error, raised before numpy has taken a tenth of what the frames would need."""
    tracemalloc.start()
    try:
        with pytest.raises(api.PosewrightError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("fps", "unusual"), [(0.5, True), (8, False), (480, False), (2000, True)])
def test_a_clips_own_rate(files, tmp_path, fps, unusual):
    clip, output = clip_at(tmp_path, fps), tmp_path / "out.bvh"
    for warnings in (
        api.inspect_file(clip)["warnings"],
        api.retarget_file(clip, files / "brute.blend", output).warnings,
        api.warp_file(clip, output, foot_ik=True).warnings,
    ):
        found = rate_warnings(warnings)
        assert len(found) == unusual
        assert all(f"'{clip}' has {fps} frames" in each and "Frame Time" in each for each in found)


def test_a_scenes_rate_and_a_given_rate(source, files, tmp_path):
    bpy.context.scene.render.fps = 2
    file_export.export(slow := tmp_path / "slow.blend", source)
    rig, output = files / "brute.blend", tmp_path / "out.bvh"
    (warning,) = rate_warnings(api.retarget_file(slow, rig, output).warnings)
    assert f"'{slow}' has 2 frames" in warning and "frame rate of its scene" in warning
    (warning,) = rate_warnings(api.retarget_file(files / "walk.bvh", rig, output, fps=2).warnings)
    assert "walk.bvh' is resampled to 2 frames" in warning and "'fps'" in warning


def test_a_characters_rate_does_not_matter(files, tmp_path):
    rig = clip_at(tmp_path, 1, WALK.take(np.arange(1)))
    report = api.retarget_file(files / "walk.bvh", rig, tmp_path / "out.bvh")
    assert not rate_warnings(report.warnings)


def test_resampling_past_the_limit(files, tmp_path):
    clip, output = clip_at(tmp_path, 0.01), tmp_path / "out.blend"
    with refused(r"walk.bvh.*from 0.01 to 480 frames a second.*limit.*Check both rates"):
        api.retarget_file(clip, files / "brute.blend", output, fps=480)
    assert not output.exists()


def test_resampling_counts_the_characters_bones(target, tmp_path):
    add_bones(target, 1000 - len(target.data.bones))
    file_export.export(rig := tmp_path / "hairy.blend", target)
    with refused("more than 20,000 frames, which is the limit for 1,000 bones"):
        api.retarget_file(clip_at(tmp_path, 0.05), rig, tmp_path / "out.blend", fps=120)


def test_a_long_clip_on_many_bones(source, target):
    add_bones(target, 2000 - len(target.data.bones))
    source.pose.bones[0].keyframe_insert("location", frame=10_001)
    before = scenes.state()
    with refused("result on 'Brute' has more than 10,000 frames.* for 2,000 bones"):
        api.retarget(source, target)
    assert scenes.state() == before


def test_a_repeated_cycle_on_many_bones():
    rig = scenes.actor(IN_PLACE)
    add_bones(rig, 1000 - len(rig.data.bones))
    before = scenes.state()
    with refused("more than 20,000 frames, which is the limit for 1,000 bones"):
        api.warp(rig, frames=20_001)
    assert scenes.state() == before


@pytest.mark.long
def test_a_batch_warns_and_refuses(files, tmp_path):
    clips = [clip_at(tmp_path, fps, name=f"at{fps}") for fps in (0.01, 2, 30)]
    rig = files / "brute.blend"
    report = api.batch(clips, rig, tmp_path / "out", format="bvh", fps=480, jobs=1)
    too_long, slow, usual = report.clips
    assert "which is the limit" in too_long.error
    assert (len(rate_warnings(slow.warnings)), rate_warnings(usual.warnings)) == (1, [])

    clips = [clips[0], clip_at(tmp_path, 480, name="fast")]
    report = api.batch(clips, rig, tmp_path / "all.blend", jobs=1)
    assert any("to 480 frames a second, 'at0" in each.error for each in report.failed)
    assert not (tmp_path / "all.blend").exists()


@pytest.mark.long
def test_the_sidebars_batch_skips_a_clip_that_the_scenes_rate_makes_too_long(target, tmp_path):
    clip_at(tmp_path, 0.01, name="slow"), clip_at(tmp_path, 30)
    file_import.set_fps(480)
    bpy.context.view_layer.objects.active = target
    panel = bpy.context.window_manager.posewright_batch
    panel.clips, panel.folder, panel.results, panel.jobs = "FOLDER", str(tmp_path), "ACTIONS", 1
    bpy.ops.posewright.batch()
    assert bpy.data.actions.keys() == ["walk on Brute"]
    (error,) = batch_operators.state.last.errors
    assert "to 480 frames a second, 'slow' has more than" in error
