import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import bpy
import gauges
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import pose_state
from posewright.bridge.io import file_export, file_import, gltf_import
from posewright.bridge.scene import builders
from posewright.cli.main import run
from posewright.services.demo.character import build_character
from posewright.services.demo.figure import make_figure
from support import ACTOR_FIGURE, BRUTE, IN_PLACE, LANKY, WALK, edited

BONES = ["hips", "head", "hand.L", "toe.R", "index3.R"]


def reopened(path, step=8):
    """Joints of the one armature in a file, counted from its first key."""
    file_import.open_file(path)
    (rig,) = (obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    first, last = rig.animation_data.action.frame_range
    return scenes.joints(rig, np.arange(first, last + 0.5, step), BONES)


@pytest.fixture(scope="module")
def expected(files):
    api.retarget_file(files / "walk.blend", files / "brute.blend", files / "expected.blend")
    return reopened(files / "expected.blend")


@pytest.mark.parametrize("suffix", file_export.WRITABLE)
@pytest.mark.parametrize("root_motion", ["KEEP", "OBJECT"])
def test_output_imports_again_with_the_same_motion(files, expected, tmp_path, suffix, root_motion):
    output = tmp_path / f"ünï cödé{suffix}"
    api.retarget_file(files / "walk.blend", files / "brute.blend", output, root_motion=root_motion)
    assert_allclose(reopened(output), expected, atol=2e-4)
    assert bpy.context.scene.render.fps == 30
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("suffix", [".bvh", ".fbx", ".glb"])
def test_any_format_is_a_clip_or_a_rig(files, expected, tmp_path, suffix):
    api.retarget_file(files / f"walk{suffix}", files / "brute.blend", tmp_path / "a.blend")
    assert_allclose(reopened(tmp_path / "a.blend"), expected, atol=5e-3)
    api.retarget_file(files / "walk.blend", files / f"brute{suffix}", tmp_path / "b.blend")
    assert_allclose(
        reopened(tmp_path / "b.blend"), expected, atol=0.04 if suffix == ".bvh" else 2e-3
    )


def test_hips_at_the_tail_of_the_root_still_move_in_an_fbx(files, tmp_path):
    figure = make_figure(replace(BRUTE.build, root=True))
    rig = build_character(figure)

    def reach_the_hips(bone):
        if bone.parent is None:
            bone.tail, bone.children[0].use_connect = bone.children[0].head, True

    scenes.edit_bones(rig, reach_the_hips)
    report = api.retarget(scenes.actor(), rig, root_motion="ROOT")
    assert "Turn off Connected on the hips" in report.warnings[0]
    api.remove_stack(rig)
    rig.pose.bones["head"].keyframe_insert("location", frame=1)
    file_export.export(file := tmp_path / "rig.fbx", rig)
    report = api.retarget_file(files / "walk.bvh", file, tmp_path / "o.fbx", root_motion="ROOT")
    assert report.warnings == []
    file_import.open_file(tmp_path / "o.fbx")
    root, hips = scenes.joints(bpy.data.objects["Brute"], bones=["root", "hips"]).swapaxes(0, 1)
    assert np.ptp(root[:, 1]) > 2
    assert np.ptp(root[:, 2]) < 1e-4 < 0.005 < np.ptp(hips[:, 2])


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
@pytest.mark.parametrize("keyed", [False, True])
def test_modifiers_are_applied_unless_that_loses_shape_keys(
    source, target, tmp_path, suffix, keyed
):
    (mesh,) = target.children
    api.retarget(source, target)
    if keyed:
        mesh.shape_key_add(name="Basis")
        mesh.shape_key_add(name="Smile").data[0].co.z += 0.1
    plain = np.ptp(scenes.skin(target, 9), axis=0)
    mesh.modifiers.new("Fatter", "DISPLACE").strength = 0.1
    mesh.modifiers.move(1, 0)
    wanted = plain if keyed else np.ptp(scenes.skin(target, 9), axis=0)
    before = scenes.state()["data"], mesh.data
    warnings = file_export.export(tmp_path / f"o{suffix}", target)
    assert ["'Fatter'" in each and "'Brute Body'" in each for each in warnings] == [True] * keyed
    assert (scenes.state()["data"][3], mesh.data) == (before[0][3], before[1])
    assert mesh.modifiers["Fatter"].show_viewport
    file_import.open_file(tmp_path / f"o{suffix}")
    rig = bpy.data.objects["Brute"]
    first = rig.animation_data.action.frame_range[0]
    assert_allclose(np.ptp(scenes.skin(rig, first + 8), axis=0), wanted, atol=2e-3)
    assert len(bpy.data.shape_keys) == keyed


def glb_curves(path):
    """The bones that each animation has channels for."""
    document = gltf_import.read_document(path)[0]
    return [
        [document["nodes"][channel["target"]["node"]]["name"] for channel in animation["channels"]]
        for animation in document["animations"]
    ]


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("finger", ["at rest", "posed", "constrained", "following"])
def test_a_glb_leaves_out_only_bones_that_stay_at_rest(source, target, tmp_path, finger, several):
    action = api.retarget(source, target, lod=2).action
    api.apply_stack(target)
    scenes.drop_curves(target, lambda path: "index" in path)
    pose_state.clear_pose(target)
    bone = target.pose.bones["index1.R"]
    if finger == "posed":
        bone.rotation_quaternion = (0.8, 0.6, 0, 0)
    elif finger == "constrained":
        limit = bone.constraints.new("LIMIT_ROTATION")
        limit.owner_space, limit.use_limit_x, limit.min_x, limit.max_x = "LOCAL", True, 1, 1
    elif finger == "following":
        copy = bone.constraints.new("COPY_ROTATION")
        copy.target, copy.subtarget = target, "shin.L"
        copy.owner_space = copy.target_space = "LOCAL"
    wanted, output = scenes.joints(target, range(1, 98, 8), BONES), tmp_path / "a.glb"
    if several:
        api.export(target, output, actions=[action, action.copy()])
    else:
        bpy.context.scene.frame_end = 97
        file_export.export(output, target)
    for bones in glb_curves(output):
        assert "thigh.L" in bones
        assert ("index1.R" in bones) == (finger != "at rest")
        assert "index1.L" not in bones
    assert_allclose(reopened(output), wanted, atol=2e-4)


def test_resampling_keeps_the_duration(files, expected, tmp_path):
    api.retarget_file(files / "walk.bvh", files / "brute.glb", tmp_path / "a.blend", fps=60)
    assert_allclose(reopened(tmp_path / "a.blend", step=16), expected, atol=0.015)
    scene = bpy.context.scene
    assert (scene.render.fps, scene.frame_start, scene.frame_end) == (60, 1, 193)


def test_choosing_among_armatures_and_actions(tmp_path):
    builders.build_armature(edited(ACTOR_FIGURE.skeleton, remove=["LeftUpLeg"])).name = "A Crane"
    source = scenes.actor()
    source.animation_data.action.use_fake_user = True
    builders.key_clip(source, IN_PLACE, "Cycle").use_fake_user = True
    builders.key_clip(source, WALK.take(np.zeros(2, int)), "A Pose")
    for figure in (LANKY, BRUTE):
        build_character(figure)
    both, out = tmp_path / "both.blend", tmp_path / "out.bvh"
    file_export.save_session(both)

    report = api.retarget_file(both, both, out)
    assert (report.frame_end, "used 'Cycle'" in report.warnings[0]) == (33, True)
    assert "upper_arm.L" in out.read_text()
    assert api.retarget_file(both, both, out, action="Walk", armature="Lanky").frame_end == 97
    assert "upperarm_l" in out.read_text()
    with pytest.raises(api.PosewrightError, match="Did you mean 'Walk'"):
        api.retarget_file(both, both, out, action="Walkk")
    with pytest.raises(api.PosewrightError, match="no armature 'Bob'"):
        api.retarget_file(both, both, out, source_armature="Bob")


def test_scripts_in_a_blend_are_not_run(files, tmp_path, target):
    script = bpy.data.texts.new("auto.py")
    script.write(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    script.use_module = True
    file_export.save_session(tmp_path / "rig.blend")
    preferences = bpy.context.preferences.filepaths
    before, preferences.use_scripts_auto_execute = preferences.use_scripts_auto_execute, True
    try:
        api.retarget_file(files / "walk.bvh", tmp_path / "rig.blend", tmp_path / "out.glb")
    finally:
        preferences.use_scripts_auto_execute = before
    assert not (tmp_path / "ran").exists()


def command(capfd, *words):
    capfd.readouterr()
    return run([str(word) for word in words]), *capfd.readouterr()


@pytest.mark.parametrize("suffix", file_export.WRITABLE)
@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "noise"])
def test_a_bad_file_gets_one_line_and_the_output_stays(files, tmp_path, capfd, suffix, damage):
    bad, output = tmp_path / f"bad{suffix}", tmp_path / "out.glb"
    whole = (files / f"walk{suffix}").read_bytes()
    contents = {"empty": b"", "cut": whole[: len(whole) // 2], "noise": bytes(range(256)) * 9}
    if damage in contents:
        bad.write_bytes(contents[damage])
    output.write_text("precious")
    code, out, err = command(capfd, "retarget", bad, files / "brute.glb", "-o", output)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert bad.name in err
    assert output.read_text() == "precious"


def test_other_bad_inputs(files, tmp_path, capfd):
    file_export.save_session(tmp_path / "nothing.blend")
    builders.build_armature(BRUTE.skeleton)
    file_export.save_session(tmp_path / "still.blend")
    walk, rig, out = (
        files / "walk.bvh",
        shutil.copy(files / "brute.glb", tmp_path),
        tmp_path / "o.glb",
    )
    for words, message in (
        ((walk, tmp_path / "nothing.blend", "-o", out), "nothing.blend: There is no armature"),
        ((tmp_path / "still.blend", rig, "-o", out), "still.blend: There is no motion"),
        ((walk, rig, "-o", tmp_path / "o.obj"), "end its name in .blend"),
        ((walk, rig, "-o", rig), "would overwrite"),
        ((walk, rig, "-o", tmp_path / "still.blend" / "o.glb"), "is not a folder"),
        ((walk, rig, "-o", out, "--save-map", rig), "would overwrite"),
        ((walk, rig, "-o", out, "--save-map", out), "would overwrite"),
        ((walk, tmp_path, "-o", out), "is a folder"),
    ):
        code, _, err = command(capfd, "retarget", *words)
        assert (code, message in err) == (1, True), err
    assert not out.exists()


@pytest.mark.parametrize(
    "words", [["--fps", "0"], ["--foot-lock", "nan"], ["--root-motion", "x"], ["--nope"]]
)
def test_bad_usage(capfd, words):
    code, _, err = command(capfd, "retarget", "a.bvh", "b.glb", "-o", "c.glb", *words)
    assert (code, words[0] in err) == (2, True)


@pytest.mark.parametrize(
    "words",
    [
        "poses create a.blend -o b.blend --frame 99999999999",
        "poses create a.blend -o b.blend --snippet 1..99999999999",
        "poses apply a.blend Pose -o b.blend --frame 2000000",
        "drivers bake a.blend -o b.blend --frames 1..99999999999",
    ],
)
def test_a_frame_that_blender_cannot_hold(capfd, words):
    code, _, err = command(capfd, *words.split())
    assert (code, "from -1048574 to 1048574" in err) == (2, True)


def test_a_bvh_that_lacks_frames_is_named(files, tmp_path):
    lines = (files / "walk.bvh").read_text().splitlines()
    (tmp_path / "cut.bvh").write_text("\n".join(lines[:-30]))
    report = api.retarget_file(tmp_path / "cut.bvh", files / "brute.glb", tmp_path / "o.glb")
    assert "has 97 frames, but has 67" in report.warnings[0]


def test_warnings_about_a_rig_are_passed_on(files, tmp_path):
    rig = tmp_path / "twice.bvh"
    rig.write_text((files / "brute.bvh").read_text().replace("index3.R", "index3.L"))
    assert "joints of the same name" in api.inspect_file(rig)["warnings"][0]
    report = api.retarget_file(files / "walk.bvh", rig, tmp_path / "a.bvh")
    assert "joints of the same name" in report.warnings[0]


def test_flags_and_a_saved_map(files, tmp_path, capfd):
    words = (
        "retarget",
        files / "walk.bvh",
        files / "brute.glb",
        "-o",
        tmp_path / "o.blend",
        "--json",
    )
    saved = tmp_path / "map.json"
    code, out, _ = command(capfd, *words, "--turn", "90", "--floor", "1", "--save-map", saved)
    assert (code, json.loads(out)["floor"]) == (0, 1)
    hips = reopened(tmp_path / "o.blend")[:, 0]
    assert_allclose(hips[-1] - hips[0], [3 * 1.45 * BRUTE.build.leg, 0, 0], atol=0.01)

    data = json.loads(saved.read_text())
    data["chains"] = [chain for chain in data["chains"] if chain["name"] != "head"]
    saved.write_text(json.dumps(data))
    _, out, _ = command(capfd, *words, "--map", saved, "--root-motion", "in-place")
    assert "head" in json.loads(out)["unmapped_target"]
    assert np.ptp(reopened(tmp_path / "o.blend")[:, 0, 1]) < 0.01


def test_inspect_prints_the_body(files, capfd):
    code, out, _ = command(capfd, "inspect", files / "walk.bvh")
    assert code == 0
    assert "LeftUpLeg > LeftLeg > LeftFoot" in out
    assert "1 to 97 at 30 fps" in out


@pytest.mark.both_halves
def test_the_real_command_prints_only_json_and_sets_its_exit_code(files, tmp_path):
    blender = bpy.app.binary_path  # empty on the bpy module
    start = (
        [blender, "--command", "posewright"] if blender else [sys.executable, "-m", "posewright"]
    )
    done = subprocess.run(
        [*start, "inspect", files / "brute.glb", "--json"], capture_output=True, cwd=tmp_path
    )
    assert (done.returncode, json.loads(done.stdout)["roles"]["shin.R"]) == (0, "shin.R")
    assert (
        subprocess.run([*start, "inspect", "no.glb"], capture_output=True, cwd=tmp_path).returncode
        == 1
    )


@pytest.mark.long
def test_demo(tmp_path):
    blend, picture, hills, crowd = api.demo(tmp_path)
    assert (tmp_path / "practice" / "hero.glb").is_file()
    pixels = np.array(bpy.data.images.load(str(picture)).pixels[:]).reshape(-1, 4)[:, :3]
    coloured = pixels[np.ptp(pixels, axis=1) > 0.3]
    assert np.bincount(coloured.argmax(axis=1), minlength=3).min() > 2000  # each character shows
    file_import.open_file(blend)
    assert scenes.slide(bpy.data.objects["Lanky"], LANKY) < 0.005
    keys = bpy.data.objects["Brute Body"].data.shape_keys.key_blocks[1:]
    weights = [scenes.go_to(frame) or [key.value for key in keys] for frame in range(1, 33, 4)]
    assert (np.ptp(weights, axis=0) > 0.05).tolist() == [True, True]
    assert min(hills.stat().st_size, crowd.stat().st_size) > 50_000
    scenes.go_to(17)
    followers = filter(None, map(api.follow_status, bpy.data.objects))
    assert {int(each.lod) for each in followers} == {0, 1, 2, 3}
    assert (
        np.ptp(scenes.joints(bpy.data.objects["Hiker"], range(1, 300, 20), ["Hips"])[..., 2]) > 0.2
    )


@pytest.mark.program
def test_the_script_example(files, expected, tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "retarget_example.py"
    arguments = [files / "walk.blend", files / "brute.blend", tmp_path / "o.glb"]
    subprocess.run(
        [bpy.app.binary_path, "--background", "--python", script, "--", *arguments], check=True
    )
    assert_allclose(reopened(tmp_path / "o.glb"), expected, atol=2e-4)


@pytest.mark.program
def test_the_warp_example(files, tmp_path):
    file_import.open_file(files / "walk.blend")
    gauges.ground("hills").name = "Hills"
    builders.build_path("Path", np.array([[0, 0, 0], [5, 0, 0]]))
    file_export.save_session(scene := tmp_path / "scene.blend")
    script, output = Path(__file__).parents[2] / "scripts" / "warp_example.py", tmp_path / "o.blend"
    words = ["--background", scene, "--python", script, "--", "Actor", output]
    subprocess.run([bpy.app.binary_path, *words], check=True)
    file_import.open_file(output)
    assert scenes.joints(bpy.data.objects["Actor"], [200], ["Hips"])[0, 0, 0] > 4.9
