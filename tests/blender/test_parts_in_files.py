"""Parts, props, scale and shape keys from file to file."""

import bpy
import pytest
import scenes
from numpy.testing import assert_allclose
from partial_motion import (
    add_bone,
    add_shapes,
    face,
    grow,
    key,
    local,
    size,
    talker,
    walking,
    waver,
)

from posewright.bridge.io import file_export, file_import
from posewright.cli.main import run
from posewright.services.demo.character import build_character
from support import BRUTE, degrees_between

LEGS = ["hips", "shin.L", "foot.L", "shin.R", "foot.R"]


def retargeted(clip, rig, output, *words):
    assert run(["retarget", *map(str, (clip, rig, "-o", output)), "--no-body-contact", *words]) == 0
    file_import.open_file(output)
    return next(obj for obj in bpy.data.objects if obj.type == "ARMATURE")


@pytest.mark.parametrize(
    ("clip", "output"), [(".glb", ".glb"), (".fbx", ".fbx"), (".blend", ".glb")]
)
def test_a_face_a_prop_and_scale_reach_the_output(tmp_path, clip, output):
    bpy.context.scene.frame_end, source = 33, talker()
    grow(source, "RightHand", (2, 2, 2))
    add_bone(source, "Jaw", "Head", (0, -0.05, 1.6))
    key(source.pose.bones["Jaw"], "rotation_quaternion", f1=(1, 0, 0, 0), f33=(1, 1, 0, 0))
    file_export.export(clip := tmp_path / f"talk{clip}", source)
    file_import.clear_session()
    add_shapes(target := build_character(BRUTE), "jawopen", "Smile.L")
    add_bone(target, "jaw", "head", (0, -0.05, 1.5))
    file_export.export(rig := tmp_path / "rig.blend", target)

    target = retargeted(clip, rig, tmp_path / f"out{output}", "--same-names")
    first = round(target.animation_data.action.frame_range[0])
    values = face(bpy.data.shape_keys[0].key_blocks, first + 16)
    assert_allclose(values, [0.5, 0.4], atol=0.02)
    assert_allclose(size(target, "hand.R", first + 32) / size(target, "head", first), 2, atol=0.01)
    opened = degrees_between(*local(target, [first, first + 32], ["jaw"]))
    assert opened == pytest.approx(90, abs=1)


@pytest.mark.parametrize("suffix", [".blend", ".glb"])
def test_a_part_goes_on_to_an_action_in_the_characters_file(tmp_path, target, suffix, capsys):
    bpy.context.scene.frame_end = 33
    walking(target).name = "Stroll"
    feet = scenes.joints(target, [1, 17], LEGS)
    bpy.data.objects.remove(bpy.data.objects["Actor"])
    file_export.export(rig := tmp_path / f"rig{suffix}", target)
    file_import.clear_session()
    bpy.context.scene.render.fps = 60
    file_export.export(clip := tmp_path / "wave.blend", waver(65))

    words = "--onto", "Stroll", "--chain", "clavicle.L", "--chain", "arm.L"
    target = retargeted(clip, rig, tmp_path / "out.blend", *words)
    scene = bpy.context.scene
    middle = scene.frame_start + 16 * scene.render.fps / 30
    assert (scene.frame_end - scene.frame_start) / scene.render.fps == pytest.approx(32 / 30)
    assert_allclose(scenes.joints(target, [scene.frame_start, middle], LEGS), feet, atol=3e-3)
    elbow, wrist = scenes.joints(target, [middle], ["forearm.L", "hand.L"])[0]
    assert wrist[2] > elbow[2] + 0.1

    words = ["retarget", str(clip), str(rig), "-o", str(tmp_path / "no.blend"), "--part", "arms"]
    assert run([*words, "--onto", "Strol"]) == 1
    assert "has no action 'Strol'" in capsys.readouterr().err
    assert run([*words, "--chain", "head"]) == 2
