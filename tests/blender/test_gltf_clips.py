"""glTF that only animates nodes, VRM Animation, and the humanoid map of a VRM."""

import base64
import json

import bpy
import numpy as np
import pytest
import scenes
from game_files import read_glb, write_glb
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.rig import armature, humanoid
from posewright.core.errors import PosewrightError
from posewright.core.math import vec
from posewright.services import selection

TRUNK = [("hips", "", 0, 1.0), ("spine", "hips", 0, 0.12), ("chest", "spine", 0, 0.2)]
TRUNK += [("neck", "chest", 0, 0.2), ("head", "neck", 0, 0.1)]
SIDE = [("UpperArm", "chest", 0.18, 0.15), ("LowerArm", "UpperArm", 0.28, 0)]
SIDE += [("Hand", "LowerArm", 0.25, 0), ("UpperLeg", "hips", 0.09, -0.05)]
SIDE += [("LowerLeg", "UpperLeg", 0, -0.44), ("Foot", "LowerLeg", 0, -0.43)]
SIDE += [("Toes", "Foot", 0, -0.06)]


def raising_an_arm(unit=1.0):
    """A glTF of a T-pose whose left arm rises by 60 degrees in a second, and each role's node."""
    rows = [(name, parent, [0, y, 0]) for name, parent, _, y in TRUNK]
    for side, sign in (("left", 1), ("right", -1)):
        for name, parent, x, y in SIDE:
            above = parent if parent.islower() else side + parent
            rows.append((side + name, above, [sign * x, y, 0.13 * (name == "Toes")]))
    roles = {name: number for number, (name, _, _) in enumerate(rows)}
    nodes = [{"name": name, "translation": [each / unit for each in at]} for name, _, at in rows]
    for name, parent, _ in rows[1:]:
        nodes[roles[parent]].setdefault("children", []).append(roles[name])
    data = np.array([0, 1, 0, 0, 0, 1, 0, 0, 0.5, 0.75**0.5], "<f4").tobytes()
    uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
    floats = {"bufferView": 0, "componentType": 5126, "count": 2}
    channel = {"sampler": 0, "target": {"node": roles["leftUpperArm"], "path": "rotation"}}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": nodes,
        "buffers": [{"byteLength": 40, "uri": uri}],
        "bufferViews": [{"buffer": 0, "byteLength": 40}],
        "accessors": [
            floats | {"type": "SCALAR", "min": [0], "max": [1]},
            floats | {"type": "VEC4", "byteOffset": 8},
        ],
        "animations": [{"channels": [channel], "samplers": [{"input": 0, "output": 1}]}],
    }
    return document, roles


def wrap(document, **transform):
    document["nodes"].append({"name": "Holder", "children": document["scenes"][0]["nodes"]})
    document["nodes"][-1] |= transform
    document["scenes"][0]["nodes"] = [len(document["nodes"]) - 1]


def declare(document, roles, **more):
    bones = {role: {"node": node} for role, node in roles.items()}
    own = {"specVersion": "1.0", "humanoid": {"humanBones": bones}, **more}
    document["extensions"] = {"VRMC_vrm_animation": own}
    document["extensionsUsed"] = ["VRMC_vrm_animation"]


def save(path, document):
    if path.suffix == ".gltf":
        path.write_text(json.dumps(document))
    else:
        write_glb(path, document, b"")
    return path


def declared():
    return dict(armature.read_skeleton(selection.pick_armature(None, False)).declared)


@pytest.mark.parametrize("name", ["bare.glb", "held.gltf", "centimetres.glb", "clip.vrma"])
def test_animated_nodes_are_a_clip(target, tmp_path, name):
    document, roles = raising_an_arm(0.01 if name == "centimetres.glb" else 1.0)
    if name == "clip.vrma":
        declare(document, roles)
    elif name != "bare.glb":
        wrap(document, scale=[0.01 if name == "centimetres.glb" else 1.0] * 3)
        wrap(document)
    report = api.load_clip(target, save(tmp_path / name, document))
    assert target.posewright.source.data.bones.keys()[0] == "hips"
    ends = report.frame_start, report.frame_end
    for side, rise in (("L", 60), ("R", 0)):
        joints = scenes.joints(target, ends, [f"upper_arm.{side}", f"forearm.{side}"])
        before, after = joints[:, 1] - joints[:, 0]
        assert np.degrees(vec.angle(before, after)) == pytest.approx(rise, abs=3)
        assert after[2] >= before[2] - 1e-3


def test_animated_nodes_are_a_character_too(files, tmp_path):
    rig, output = save(tmp_path / "nodes.glb", raising_an_arm()[0]), tmp_path / "out.glb"
    api.retarget_file(files / "walk.bvh", rig, output, add_root=True)
    file_import.open_file(output)
    hips = scenes.joints(selection.pick_armature(None, True), [0, 96], ["hips"])
    assert vec.norm(hips[1] - hips[0]) > 2


def test_animated_scenery_stays_objects(tmp_path):
    file_import.add_scenery(save(tmp_path / "crane.glb", raising_an_arm()[0]))
    assert {obj.type for obj in bpy.data.objects} == {"EMPTY"}


def test_nodes_that_never_move_are_no_skeleton(tmp_path):
    document = raising_an_arm()[0] | {"animations": []}
    with pytest.raises(PosewrightError, match="no armature"):
        api.inspect_file(save(tmp_path / "still.glb", document))


def test_a_misshapen_channel_is_refused(tmp_path):
    document = raising_an_arm()[0]
    document["animations"][0]["channels"] = [{"sampler": 0}]
    with pytest.raises(PosewrightError, match=r"odd\.glb': it is not laid out as glTF"):
        api.inspect_file(save(tmp_path / "odd.glb", document))


def test_roles_follow_bones_that_the_importer_renames(tmp_path):
    document, roles = raising_an_arm()
    for role, node in roles.items():
        document["nodes"][node]["name"] = "骨" * 30 if "Leg" in role else "joint"
    del document["nodes"][roles["head"]]["name"]
    document["nodes"].append({"name": "smile"})
    face = {"node": len(document["nodes"]) - 1}
    document["animations"][0]["channels"].append(
        {"sampler": 0, "target": face | {"path": "rotation"}}
    )
    declare(document, roles | {"jaw": 999}, expressions={"preset": {"happy": face}})
    (warning,) = file_import.open_file(save(tmp_path / "twins.vrma", document))
    assert "keys the face ('happy')" in warning
    found, (rig,) = declared(), selection.armatures()
    assert found.keys() == roles.keys()
    heads = {role: rig.data.bones[name].head_local[:] for role, name in found.items()}
    assert_allclose(heads["leftHand"], [0.71, 0, 1.47], atol=1e-5)
    assert_allclose(heads["rightLowerLeg"], [-0.09, 0, 0.51], atol=1e-5)
    assert_allclose(heads["head"], [0, 0, 1.62], atol=1e-5)


def test_both_versions_of_vrm_declare_the_same_roles(game_file):
    found = []
    for path in map(game_file, ("old.vrm", "new.vrm")):
        file_import.open_file(path)
        found.append(declared())
    assert found[0] == found[1]
    assert (found[0]["leftThumbMetacarpal"], found[0]["rightHand"]) == ("thumb1.L", "hand.R")

    (rig,) = selection.armatures()
    rig.data.bones["hand.R"].name = "claw"
    assert declared() == {role: bone for role, bone in found[0].items() if role != "rightHand"}
    for unknown in ({"version": 2, "bones": {"hips": "hips"}}, "text", {"version": 1, "bones": 3}):
        rig.data[humanoid.HUMANOID] = unknown
        assert declared() == {}


def test_a_vrm_with_a_misshapen_map_still_opens(game_file, tmp_path):
    document, rest = read_glb(game_file("new.vrm"))
    document["extensions"]["VRMC_vrm"]["humanoid"] = {"humanBones": [1, 2]}
    write_glb(tmp_path / "odd.vrm", document, rest)
    assert (file_import.open_file(tmp_path / "odd.vrm"), declared()) == ([], {})


def test_a_vrma_that_was_written_reads_back(files, game_file, tmp_path):
    avatar, bones = game_file("new.vrm"), ["hand.L", "foot.R", "head", "index3.R"]
    api.retarget_file(files / "walk.bvh", avatar, tmp_path / "walk.vrma")
    wanted = scenes.joints(selection.pick_armature(None, False), range(1, 98, 8), bones)
    api.retarget_file(tmp_path / "walk.vrma", avatar, tmp_path / "again.blend")
    found = scenes.joints(selection.pick_armature(None, False), range(0, 97, 8), bones)
    assert_allclose(found, wanted, atol=0.02)
