"""Files from the commands, played by other readers and compared with what Blender evaluates."""

import json
from urllib.parse import quote

import bpy
import engines
import game_files
import numpy as np
import pytest
import scenes
from game_files import read_glb
from numpy.testing import assert_allclose
from playing import BONES, FRAMES, NEAR, TIMES, assert_plays, in_blender, keyed, the_rig

from posewright import api
from posewright.bridge.io import file_export, file_import
from posewright.cli.main import run


def structure(document):
    """Each node's name, children and transform."""
    keys = ("name", "children", "translation", "rotation", "scale")
    return [
        [n.get(k) for k in keys if k in keys[:2] or n["name"] != "head"] for n in document["nodes"]
    ]


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("kind", [kind for kind in game_files.KINDS if not kind.endswith("fbx")])
def test_a_glb_plays_on_the_original_as_in_blender(files, game_file, tmp_path, kind, lean):
    original, output = game_file(kind), tmp_path / "walk.glb"
    api.retarget_file(files / "walk.bvh", original, output, root_motion="ROOT", animation_only=lean)
    played = assert_plays(original, output, in_blender())
    assert (played["names"], played["seconds"]) == (["walk"], pytest.approx(3.2))
    before, after = read_glb(original)[0], read_glb(output)[0]
    assert (structure(after), after["scenes"]) == (structure(before), before["scenes"])
    assert ("meshes" in after, "materials" in after) == (not lean, not lean)
    assert not {path for _, path in keyed(output)} & {"weights", "scale"}
    if not lean:
        assert after.get("extensions") == before.get("extensions")
        assert_plays(output, output, in_blender())


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("kind", [kind for kind in game_files.KINDS if kind.endswith("fbx")])
def test_an_fbx_plays_on_the_original_as_in_blender(files, game_file, tmp_path, kind, lean):
    original, output = game_file(kind), tmp_path / "walk.fbx"
    api.retarget_file(files / "walk.bvh", original, output, root_motion="ROOT", animation_only=lean)
    wanted = in_blender()
    if kind in ("plain.fbx", "mixamo.fbx"):  # three.js keys no pivots, and turns a Z-up file
        assert_plays(original, output, wanted)
    file_import.open_file(output)
    assert_allclose(scenes.joints(the_rig(), FRAMES, BONES), wanted[0], atol=NEAR)

    before, after = engines.read_fbx(original), engines.read_fbx(output, TIMES)
    assert_allclose(engines.fbx_joints(after, BONES), wanted[0], atol=NEAR)
    rows = [[*zip(f["names"], f["parents"], f["default"], strict=True)] for f in (before, after)]
    assert sorted(rows[1]) == sorted(row for row in rows[0] if not lean or row[0] != "Brute Body")
    assert (after["up"], after["metres"], after["fps"]) == (before["up"], before["metres"], 30)
    (take,) = after["takes"]
    assert (take["name"], take["span"], after["meshes"]) == (
        "walk",
        pytest.approx([0, 3.2]),
        1 - lean,
    )
    assert not {name for _, name in take["keyed"]} & {"Lcl Scaling", "DeformPercent"}


@pytest.mark.parametrize("kind", ["mixamo.fbx", "placed.glb", "brute.blend"])
@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_a_new_file_rests_unscaled_and_starts_at_0(files, game_file, tmp_path, kind, suffix):
    if kind.endswith(suffix):
        pytest.skip("that is a copy of the original")
    rig = files / kind if kind.endswith("blend") else game_file(kind)
    output = tmp_path / f"walk{suffix}"
    api.retarget_file(files / "walk.bvh", rig, output, root_motion="OBJECT")
    wanted, count = in_blender(), len(the_rig().data.bones)
    played = assert_plays(output, output, wanted)
    file_import.open_file(rig)
    rest = [the_rig().matrix_world @ the_rig().data.bones[name].head_local for name in BONES]
    default = engines.joints({"frames": [played["rest"]]}, BONES, 0.01 ** (suffix == ".fbx"))
    assert_allclose(default[0], rest, atol=1e-4)
    if suffix == ".glb":
        nodes = read_glb(output)[0]["nodes"]
        assert_allclose([node.get("scale", [1] * 3) for node in nodes], 1, atol=1e-4)
        assert (len(nodes), "rotation" in nodes[-1]) == (count + 2, False)
        return
    found = engines.read_fbx(output, TIMES)
    assert_allclose([scale for *_, scale in found["default"]], 1, atol=1e-4)
    assert_allclose(found["default"][found["parents"].index(None)][1], [0, 0, 0, 1], atol=1e-5)
    assert (len(found["bones"]), found["takes"][0]["span"][0]) == (count, 0)
    assert_allclose(engines.fbx_joints(found, BONES), wanted[0], atol=NEAR)


@pytest.mark.parametrize(
    ("kind", "said", "carrier"),
    [
        ("rooted.glb", None, "root"),
        ("plain.glb", "is on its node 'Brute'", "Brute"),
        ("bare.glb", "stays on the hips", "hips"),
    ],
)
def test_root_motion_goes_on_a_node_of_the_original(
    files, game_file, tmp_path, kind, said, carrier
):
    output = tmp_path / "walk.glb"
    report = api.retarget_file(files / "walk.bvh", game_file(kind), output, root_motion="ROOT")
    assert [said in each for each in report.warnings] == ([True] if said else [])
    assert {name for name, path in keyed(output) if path == "translation"} == {carrier, "hips"}


@pytest.mark.parametrize("kind", ["bare.glb", "placed.glb", "mixamo.fbx"])
def test_a_root_is_added_when_asked(files, game_file, tmp_path, kind):
    rig, output = game_file(kind), tmp_path / f"walk{kind[-4:]}"
    report = api.retarget_file(files / "walk.bvh", rig, output, root_motion="ROOT", add_root=True)
    assert report.warnings == []
    played = assert_plays(output, output, in_blender())
    root, hips = engines.joints(played, ["root", "hips"], 0.01 ** kind.endswith("fbx")).swapaxes(
        0, 1
    )
    assert_allclose(root, hips * [1, 1, 0], atol=0.06)
    file_import.open_file(output)
    assert the_rig().data.bones["hips"].parent.name == "root"
    again = api.retarget_file(
        files / "walk.bvh", output, tmp_path / f"b{output.suffix}", add_root=True
    )
    assert ["has a root bone already" in each for each in again.warnings] == [True]


def test_a_scale_on_the_top_joint_is_kept(files, tmp_path):
    def halved(document, nodes):
        nodes["root"]["scale"] = [0.5] * 3

    original, output = (
        game_files.glb(tmp_path / "a.glb", halved, game_files.ROOTED),
        tmp_path / "b.glb",
    )
    api.retarget_file(files / "walk.bvh", original, output, root_motion="ROOT")
    assert_plays(original, output, [each / 2 for each in in_blender()])


def test_long_repeated_and_missing_names(files, tmp_path):
    def renamed(document, nodes):
        nodes["index1.L"]["name"] = nodes["index1.R"]["name"] = "finger"
        nodes["index2.L"]["name"] = "指" * 100
        del nodes["index2.R"]["name"], nodes["Brute"]["name"]

    original, output = game_files.glb(tmp_path / "a.glb", renamed), tmp_path / "b.glb"
    report = api.retarget_file(files / "walk.bvh", original, output, root_motion="ROOT")
    assert ["stays on the hips" in each for each in report.warnings] == [True]
    assert_plays(output, output, in_blender())


def test_a_gltf_is_packed_without_its_own_animations(files, tmp_path):
    rig = game_files.hero()
    api.retarget(scenes.actor(), rig)
    image = bpy.data.images.new("skin 1", 4, 4)
    tree = rig.children[0].data.materials[0].node_tree or pytest.skip("materials have no nodes")
    (texture := tree.nodes.new("ShaderNodeTexImage")).image = image
    tree.links.new(texture.outputs[0], tree.nodes["Principled BSDF"].inputs[0])
    rig.children[0].data.uv_layers.new()
    bpy.data.objects.remove(bpy.data.objects["Actor"])
    original, output = tmp_path / "he ro.gltf", tmp_path / "out" / "walk.glb"
    bpy.ops.export_scene.gltf(filepath=str(original), export_format="GLTF_SEPARATE")
    assert api.retarget_file(files / "walk.bvh", original, output).warnings == []
    document = read_glb(output)[0]
    assert (len(document["animations"]), document["images"][0]["mimeType"]) == (1, "image/png")
    assert len(document["accessors"]) < len(json.loads(original.read_text())["accessors"])
    assert_plays(output, output, in_blender())
    (tmp_path / "skin 1.png").unlink()
    (warning,) = api.retarget_file(files / "walk.bvh", original, output).warnings
    assert "'skin 1.png'" in warning
    assert read_glb(output)[0]["images"][0]["uri"] == quote("skin 1.png")


@pytest.mark.parametrize("kind", ["old.vrm", "new.vrm"])
def test_a_vrm_and_a_vrma_play_in_three_vrm(game_file, tmp_path, kind):
    original = game_file(kind)
    file_import.clear_session()
    bpy.context.scene.render.fps = 30
    rig = api.import_character(original)
    api.retarget(scenes.actor(), rig, root_motion="ROOT")
    smile, blink = rig.children[0].data.shape_keys.key_blocks[1:]
    for frame, smile.value in ((1, 0), (97, 1)):
        smile.keyframe_insert("value", frame=frame)
    wanted = in_blender(rig=rig)
    smiles = [scenes.go_to(frame) or smile.value for frame in FRAMES]
    for name in ("walk.vrm", "walk.vrma"):
        warnings = api.export(rig, output := tmp_path / name).warnings
        assert ["stays on the hips" in each or "on its node" in each for each in warnings] in (
            [],
            [True],
        )
        played = assert_plays(
            output if name.endswith("vrm") else original, output, wanted, vrm=True
        )
        assert_allclose(
            [frame["morphs"]["Smile"] for frame in played["frames"]], smiles, atol=0.011
        )
        assert len(played["rest"]["human"]) > 40
    assert read_glb(tmp_path / "walk.vrm")[0]["extensions"] == read_glb(original)[0]["extensions"]
    assert {each for each in keyed(output) if each[1] != "rotation"} == {
        ("hips", "translation"),
        ("expression happy", "translation"),
    }
    blink.value = 0.5
    assert "'Blink' are left out" in api.export(rig, output).warnings[0]


def test_any_humanoid_gives_a_vrma_for_any_avatar(files, game_file, tmp_path):
    avatar, output = game_file("new.vrm"), tmp_path / "walk.vrma"
    api.retarget_file(files / "walk.bvh", game_file("placed.glb"), output, start_at_character=True)
    played = engines.play(avatar, output, TIMES, vrm=True)
    api.retarget_file(files / "walk.bvh", avatar, tmp_path / "a.blend", start_at_character=True)
    assert_allclose(engines.joints(played, BONES), in_blender()[0], atol=0.03)


def test_the_tolerance_holds_and_saves_keys(files, game_file, tmp_path):
    sizes = []
    for tolerance in (0, 0.5, 3):
        output, settings = tmp_path / "a.glb", {"key_tolerance": tolerance, "animation_only": True}
        api.retarget_file(files / "walk.bvh", game_file("plain.glb"), output, **settings)
        names, frames = the_rig().data.bones.keys(), np.arange(1, 97, 2)
        played = engines.play(game_file("plain.glb"), output, (frames - 1) / 30)
        apart = engines.joints(played, names) - scenes.joints(the_rig(), frames)
        worst = 100 * np.linalg.norm(apart, axis=-1).max() / game_files.ROOTLESS.build.leg
        assert tolerance / 4 <= worst <= tolerance + 0.01
        sizes.append(len(read_glb(output)[1]))
        file_import.open_file(output)
        assert (bpy.context.scene.render.fps, the_rig().animation_data.action.frame_range[1]) == (
            30,
            96,
        )
    assert sizes[0] > 1.1 * sizes[1] > 1.5 * sizes[2]


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_contacts_and_the_loop_are_in_the_file(files, tmp_path, suffix):
    output = tmp_path / f"a{suffix}"
    report = api.retarget_file(files / "walk.bvh", files / "brute.blend", output, engine="GODOT")
    if suffix == ".glb":
        played = engines.play(output, output, [])
        name, events = played["names"][0], played["extras"]["posewright"]
    else:
        (take,) = engines.read_fbx(output, np.arange(97) / 30 + 1e-4)["takes"]
        name, events = take["name"], json.loads(take["notes"]["posewright"])
        left = [c for c in report.contacts if c.leg == "leg.L"]
        planted = [any(c.start <= frame <= c.end for c in left) for frame in range(1, 98)]
        assert take["custom"]["contact_leg_l"] == planted
    assert (name, events["loop"], events["fps"]) == ("walk-loop", True, 30)
    frames = [
        (c["leg"], *(round(c[k] * 30) + 1 for k in ("start", "end"))) for c in events["contacts"]
    ]
    assert sorted(frames) == sorted((c.leg, c.start, c.end) for c in report.contacts) != []


@pytest.mark.parametrize("rooted", [False, True])
def test_a_new_fbx_for_unreal_is_z_up_with_the_travel_on_top(files, game_file, tmp_path, rooted):
    rig, output = game_file("rooted.glb" if rooted else "bare.glb"), tmp_path / "a.fbx"
    api.retarget_file(
        files / "walk.bvh", rig, output, engine="UNREAL", root_motion="OBJECT", add_root=not rooted
    )
    found = engines.read_fbx(output, TIMES)
    assert (found["up"], found["metres"]) == (4, 0.01)
    assert found["parents"][found["names"].index("root")] == "Armature"
    assert_allclose(engines.fbx_joints(found, BONES), in_blender()[0], atol=NEAR)
    top, root = np.ptp(engines.fbx_joints(found, ["Armature", "root"])[..., 1], axis=0)
    assert top == 0 < 2 < root


@pytest.mark.parametrize("kind", ["plain.glb", "rooted.glb"])
def test_a_bvh_stands_on_the_floor_whether_offsets_are_added_or_not(
    files, game_file, tmp_path, kind
):
    api.retarget_file(files / "walk.bvh", game_file(kind), output := tmp_path / "a.bvh")
    lines = [line.split() for line in output.read_text().splitlines()]
    moved = [lines[n - 1] for n, line in enumerate(lines) if "Xposition" in line]
    assert moved == [["OFFSET", *["0.000000"] * 3]] * (1 + (kind == "rooted.glb"))
    wanted = in_blender()[0]
    file_import.open_file(output)
    assert_allclose(scenes.joints(the_rig(), FRAMES, BONES), wanted, atol=2e-4)


@pytest.mark.parametrize(
    ("rig", "words", "message"),
    [
        ("brute.glb", ["o.vrm"], "the character's own VRM file"),
        ("brute.blend", ["o.vrm"], "the character's own VRM file"),
        ("brute.glb", ["o.vrm", "--animation-only"], "or write a .vrma"),
        ("brute.glb", ["o.blend", "--animation-only"], "does nothing in a .blend"),
        ("brute.glb", ["o.bvh", "--add-root"], "'add_root' does nothing"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(files, tmp_path, capfd, rig, words, message):
    given = ["retarget", files / "walk.bvh", files / rig, "-o", tmp_path / words[0], *words[1:]]
    assert run(list(map(str, given))) == 1
    assert message in capfd.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_noise_is_not_called_ascii_fbx(tmp_path):
    (tmp_path / "a.fbx").write_text("Dear all,\n" * 100)
    with pytest.raises(api.PosewrightError, match="is not an FBX file"):
        api.inspect_file(tmp_path / "a.fbx")


def test_the_export_command(tmp_path, capfd):
    rig = game_files.hero()
    bpy.context.scene.render.fps, source = 30, scenes.actor()
    for name, turn in (("Walk: on", 0), ("Walk: off", 1)):
        api.retarget(source, rig, turn=turn)
        api.apply_stack(rig).name = name
    wanted = in_blender(rig=rig)
    bpy.data.batch_remove([source, source.animation_data.action])
    file_export.save_session(scene := tmp_path / "hero.blend")
    words = [
        "export",
        scene,
        "--all-actions",
        "--engine",
        "unity",
        "-o",
        tmp_path / "out",
        "--json",
    ]
    assert run(list(map(str, words))) == 0
    files = [tmp_path / "out" / f"Brute@Walk_ {each}.fbx" for each in ("off", "on")]
    assert json.loads(capfd.readouterr().out)["files"] == list(map(str, files))
    assert_plays(files[1], files[0], wanted)
    for extra, message in (
        (["--action", "Wlak: on"], "Did you mean 'Walk: on'"),
        (["--original", "gone.glb"], "There is no file 'gone.glb'"),
        (["--all-actions", "--format", "fbx"], "does not fit the format"),
    ):
        assert run(["export", str(scene), "-o", str(tmp_path / "a.glb"), *extra]) == 1
        assert message in capfd.readouterr().err


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_a_files_own_clips_keep_their_names_and_their_motion(source, target, tmp_path, suffix):
    walks = [api.retarget(source, target, turn=turn).action for turn in (1, 0)]
    walks[0].name, walks[1].name = "Left", "On"
    wanted = in_blender(rig=target)
    api.export(target, first := tmp_path / f"a{suffix}", actions=walks, key_tolerance=0)
    report = api.export_file(first, again := tmp_path / f"b{suffix}", all_actions=True)
    assert (report.clips, report.original) == (["Left", "On"], first)
    assert_plays(first, again, wanted, number=1)
