import base64
import gzip
import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
import pytest
import scenes
from bvh_samples import chain
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import sampling
from posewright.bridge.io import file_export, file_import
from posewright.bridge.rig import armature
from posewright.bridge.scene import builders, session
from posewright.core import limits
from posewright.core.errors import PosewrightError
from posewright.core.formats import bvh
from support import WALK


def the_rig(objects):
    (rig,) = (obj for obj in objects if obj.type == "ARMATURE")
    return rig


def assert_walks(rig):
    clip = sampling.read_clip(rig)
    hand, expected = (c.positions[:, c.skeleton.index("LeftHand")] for c in (clip, WALK))
    assert_allclose(hand, expected, atol=1e-3)


@pytest.mark.parametrize("suffix", file_export.WRITABLE)
def test_any_path_and_an_upper_case_extension(files, tmp_path, suffix):
    (folder := tmp_path / "мои файлы [1] 100%").mkdir()
    path = shutil.copy(files / f"walk{suffix}", folder / f"歩き #2 é{suffix.upper()}")
    assert file_import.open_file(path) == []
    assert_walks(the_rig(bpy.data.objects))


def state():
    context, scene = bpy.context, bpy.context.scene
    times = scene.frame_start, scene.frame_end, scene.frame_current
    rate = scene.render.fps, scene.render.fps_base
    return times, rate, context.mode, context.object, context.selected_objects, context.collection


@pytest.mark.parametrize("mode", ["POSE", "EDIT"])
@pytest.mark.parametrize("suffix", file_export.WRITABLE)
def test_adding_a_file_disturbs_nothing(files, tmp_path, target, suffix, mode):
    scene, layer = bpy.context.scene, bpy.context.view_layer
    scene.collection.children.link(bpy.data.collections.new("Hidden"))
    layer.active_layer_collection = hidden = layer.layer_collection.children[0]
    hidden.collection.hide_viewport = True
    file_import.set_fps(23.976)
    scene.frame_set(7)
    target.select_set(True)
    bpy.ops.object.mode_set(mode=mode)
    before, data = state(), session.data_blocks()

    added = file_import.add_file(files / f"walk{suffix}")
    assert (state(), added.fps, len(added.actions), added.warnings) == (before, 30, 1, [])
    assert_walks(the_rig(added.objects))
    added.remove()
    assert session.data_blocks() == data

    whole = (files / f"walk{suffix}").read_bytes()
    (cut := tmp_path / f"cut{suffix}").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(PosewrightError, match=cut.name):
        file_import.add_file(cut)
    assert (state(), session.data_blocks()) == (before, data)


def test_an_added_blend_runs_no_python(source, tmp_path):
    bone, ran = source.pose.bones["Head"], tmp_path / "ran"
    bone.driver_add("scale", 0).driver.expression = "1 + frame * 0"
    bone.driver_add("scale", 1).driver.expression = f"open({str(ran)!r}, 'w').close() or 1"
    bpy.data.libraries.write(str(path := tmp_path / "scripted.blend"), {source})
    file_import.clear_session()
    added = file_import.add_file(path)
    drivers = the_rig(added.objects).animation_data.drivers
    assert [curve.mute for curve in drivers] == [False, True]
    assert "drivers that run Python" in added.warnings[0]
    bpy.context.scene.frame_set(5)
    assert not ran.exists()


def as_gltf(glb):
    """The JSON and the buffer."""
    data = glb.read_bytes()
    end = 20 + struct.unpack_from("<I", data, 12)[0]
    return json.loads(data[20:end]), data[end + 8 :]


def written(folder, document, buffer=None):
    if buffer:
        encoded = base64.b64encode(buffer).decode()
        document["buffers"][0]["uri"] = f"data:application/octet-stream;base64,{encoded}"
    (path := folder / "made.gltf").write_text(json.dumps({"asset": {"version": "2.0"}} | document))
    return path


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_gltf_in_another_encoding_finds_its_buffer(files, tmp_path, encoding):
    document, buffer = as_gltf(files / "walk.glb")
    (folder := tmp_path / "50% é").mkdir()
    (folder / "données 1.bin").write_bytes(buffer)
    document["buffers"][0]["uri"] = "données%201.bin"
    (folder / "walk.gltf").write_text(json.dumps(document, ensure_ascii=False), encoding=encoding)
    file_import.open_file(folder / "walk.gltf")
    assert_walks(the_rig(bpy.data.objects))
    (folder / "données 1.bin").unlink()
    with pytest.raises(PosewrightError, match=r"données 1\.bin"):
        file_import.open_file(folder / "walk.gltf")


def test_an_unknown_required_extension_is_named(files, tmp_path):
    document, buffer = as_gltf(files / "walk.glb")
    document["extensionsUsed"] = ["ACME_squeeze"]
    assert file_import.open_file(written(tmp_path, document, buffer)) == []
    document["extensionsRequired"] = ["ACME_squeeze"]
    with pytest.raises(PosewrightError, match=r"made\.gltf.*needs the extension ACME_squeeze"):
        file_import.open_file(written(tmp_path, document, buffer))


@pytest.mark.parametrize("decoder", ["Draco", "meshopt"])
def test_a_missing_decoder_is_named(files, tmp_path, decoder):
    blender, key = Path(bpy.utils.resource_path("LOCAL")).parent, decoder.lower()
    if any(f"tern_{key}" in path.name for path in blender.rglob(f"*{key}*")):
        pytest.skip("this Blender has the decoder")
    document, buffer = as_gltf(files / "brute.glb")
    if decoder == "Draco":
        name, owner = "KHR_draco_mesh_compression", document["meshes"][0]["primitives"][0]
        owner["extensions"] = {name: {"bufferView": 0, "attributes": {"POSITION": 0}}}
    else:
        name, owner = "EXT_meshopt_compression", document["bufferViews"][0]
        packed = {"byteStride": 12, "count": owner["byteLength"] // 12, "mode": "ATTRIBUTES"}
        owner["extensions"] = {name: owner | packed}
    document["extensionsUsed"] = document["extensionsRequired"] = [name]
    with pytest.raises(PosewrightError, match=f"needs the {decoder} decoder"):
        file_import.open_file(written(tmp_path, document, buffer))


def packed(data, packing):
    if packing == "zstd":
        return pytest.importorskip("zstandard").ZstdCompressor().compress(data)
    return gzip.compress(data) if packing == "gzip" else data


@pytest.mark.parametrize("packing", ["plain", "gzip", "zstd"])
@pytest.mark.parametrize("header", [b"BLENDER-v901", b"BLENDER17-01v0901", b"BLENDER21-02v0901"])
def test_a_blend_from_a_newer_blender_is_named(tmp_path, header, packing):
    (path := tmp_path / "new.blend").write_bytes(packed(header + bytes(range(256)), packing))
    for load in (file_import.open_file, file_import.add_file, file_import.add_scenery):
        with pytest.raises(PosewrightError, match=r"new\.blend.*Blender 9\.1, which is newer"):
            load(path)


def test_a_newer_blend_that_opens_gets_a_warning(tmp_path):
    scenes.actor()
    bpy.ops.wm.save_as_mainfile(filepath=str(path := tmp_path / "a.blend"), compress=False)
    ours = "{}{:02}".format(*bpy.app.version).encode()
    path.write_bytes(path.read_bytes().replace(ours, b"901", 1))
    (warning,) = file_import.open_file(path)
    assert "Blender 9.1, which is newer" in warning
    assert_walks(the_rig(bpy.data.objects))


def accessors(*counts, **more):
    return {
        "accessors": [{"count": n, "type": "VEC3", "componentType": 5126} for n in counts]
    } | more


MESH = [{"primitives": [{"attributes": {"POSITION": 0}}]}]
GREEDY = {
    "accessor 0 claims 2,000,000,000 elements": accessors(
        2 * 10**9, meshes=MESH, nodes=[{"mesh": 0}]
    ),
    "accessors claim 3,000,000,000 numbers": accessors(*[10**7] * 100),
    "more than 500,000 frames": accessors(10**7, animations=[{"samplers": [{"input": 0}]}]),
    "more than 10,000 bones": {"skins": [{"joints": list(range(10_001))}]},
    "bones deep": {"nodes": [*({"children": [n + 1]} for n in range(5000)), {}]},
    "form a loop": {"nodes": [{"children": [1]}, {"children": [0]}]},
    "not laid out as glTF": accessors("many"),
}
CAPPED = """
import os, resource, sys
from pathlib import Path
from posewright.bridge.io import file_import
file_import.clear_session()
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200_000_000,) * 2)
for name in sys.argv[1:]:
    try:
        print(file_import.open_file(Path(name)), flush=True)
    except file_import.PosewrightError as error:
        print(error, flush=True)
os._exit(0)
"""


@pytest.mark.skipif(
    sys.platform != "linux" or bool(bpy.app.binary_path), reason="needs Linux and the bpy module"
)
def test_greedy_files_are_refused_under_a_memory_cap(tmp_path):
    cases = {
        message: written(tmp_path, document).rename(tmp_path / f"{number}.gltf")
        for number, (message, document) in enumerate(GREEDY.items())
    }
    for message, name, data in (
        (
            "cut off after 22 bytes",
            "a.glb",
            struct.pack("<4s3I", b"glTF", 2, 22, 2**32 - 1) + b"JSON{}",
        ),
        ("but has 2", "a.bvh", chain(3).replace(b"Frames: 2", b"Frames: 2000000000")),
        ("the limit is 500 MB", "huge.bvh", b""),
    ):
        cases[message] = tmp_path / name
        cases[message].write_bytes(data)
    with (tmp_path / "huge.bvh").open("wb") as sparse:
        sparse.truncate(limits.MOST_BVH_BYTES * 4)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *cases.values()], capture_output=True, text=True, check=True
    )
    lines = [line for line in done.stdout.splitlines() if str(tmp_path) in line]
    for (message, path), line in zip(cases.items(), lines, strict=True):
        assert (message in line, path.name in line) == (True, True), line


@pytest.mark.long
def test_the_deepest_skeleton_goes_through_every_format(tmp_path):
    (path := tmp_path / "deep.bvh").write_bytes(chain(limits.MOST_DEPTH))
    for suffix in file_export.WRITABLE:
        file_import.open_file(path)
        file_export.export(tmp_path / f"out{suffix}", bpy.context.object)
        file_import.open_file(tmp_path / f"out{suffix}")
        rig = the_rig(bpy.data.objects)
        tip = sampling.read_clip(rig).positions[0, limits.MOST_DEPTH - 1]
        assert np.linalg.norm(tip) == pytest.approx(limits.MOST_DEPTH - 1, rel=1e-3)
    with pytest.raises(PosewrightError, match=r"(?i)legs|body"):
        api.retarget(rig, scenes.actor())


def test_limits_hold_for_what_is_already_in_the_scene(source, target):
    source.pose.bones["Head"].keyframe_insert("location", frame=1_000_000)
    with pytest.raises(PosewrightError, match=r"'Actor' has more than [\d,]+ frames"):
        api.retarget(source, target)
    assert target.animation_data is None or target.animation_data.action is None

    deep = builders.build_armature(bvh.loads(chain(limits.MOST_DEPTH).decode(), "Rope").skeleton)
    bpy.ops.object.mode_set(mode="EDIT")
    last, bone = deep.data.edit_bones[-1], deep.data.edit_bones.new("one more")
    bone.tail, bone.parent = (0, 0, 1), last
    bpy.ops.object.mode_set(mode="OBJECT")
    with pytest.raises(PosewrightError, match="'Rope' is more than 256 bones deep"):
        armature.read_skeleton(deep)
