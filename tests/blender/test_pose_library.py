"""Poses in libraries on disk, and the `poses` command."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose
from posing import matrices, scramble, select

from posewright import api
from posewright.bridge.io import file_export, file_import
from posewright.bridge.poses.temp_data import temp_data
from posewright.cli.main import run
from posewright.core.poses import catalogs
from posewright.operators.poses import gallery, poses_tab
from posewright.services.demo.character import build_character
from support import BRUTE


@pytest.fixture
def rig(target):
    select(target)
    scramble(target, 1)
    return target


@pytest.fixture(params=["local", "library"])
def place(request, tmp_path):
    return tmp_path if request.param == "library" else None


def bones_of(rig, pose):
    select(rig)
    found = api.select_pose_bones(rig, pose)
    select(rig)
    return sorted(found)


def test_update_rename_and_delete(rig, place):
    pose = api.create_pose(rig, "Old", bones=["head", "neck"], library=place, catalog="A/B")
    for mode, bones, expected in (
        ("ADD", ["hips"], ["head", "hips", "neck"]),
        ("REMOVE", ["neck"], ["head", "hips"]),
        ("ADJUST", None, ["head", "hips"]),
        ("REPLACE", ["hand.L"], ["hand.L"]),
    ):
        scramble(rig, len(mode))
        api.update_pose(rig, pose, mode, bones=bones)
        assert bones_of(rig, pose) == expected
        if mode in ("ADJUST", "REPLACE"):
            posed = matrices(rig)
            api.apply_pose(rig, pose)
            assert_allclose(matrices(rig), posed, atol=1e-6)
    pose = api.rename_pose(pose, "New")
    assert [(each.name, each.catalog) for each in api.list_poses(place)] == [("New", "A/B")]
    assert api.copy_pose(pose).preview.image_size[0] == 128
    api.delete_pose(pose)
    assert "New" not in [each.name for each in api.list_poses(place)]
    assert place is None or [each.suffix for each in (place / "Saved/Actions").iterdir()] == [
        ".blend1"
    ]


def test_odd_names_lose_nothing(rig, tmp_path):
    lines = b"VERSION 1\r\n# caf\xe9\r\n0a1b2c3d-0000-4000-8000-000000000001:Mine:Mine"
    (tmp_path / catalogs.FILE_NAME).write_bytes(lines)
    names = ["../../out", "a/b\\c \"d\" 'e'", "手を振る", "Wave", "wave", "Wave", "con", "x:y*?"]
    for name in names:
        api.create_pose(rig, name, library=tmp_path, catalog=f"Mine/{name}", preview=False)
    found = api.list_poses(tmp_path)
    assert sorted(each.name for each in found) == sorted({*names, "Wave.001"})
    assert {each.file.parent for each in found} == {tmp_path / "Saved/Actions"}
    assert all(
        each.catalog == catalogs.clean(f"Mine/{each.name.removesuffix('.001')}") for each in found
    )
    assert (tmp_path / catalogs.FILE_NAME).read_bytes().startswith(lines)
    expected = matrices(rig)
    for each in found:
        scramble(rig, 2)
        api.apply_pose(rig, each)
        assert_allclose(matrices(rig), expected, atol=1e-6)
    assert (len(bpy.data.actions), len(bpy.data.libraries)) == (0, 0)


def test_a_file_with_other_data_is_never_rewritten(rig, tmp_path):
    api.create_pose(rig, "Pose", preview=False)
    file_export.save_session(file := tmp_path / "scene.blend")
    (pose,), before = api.list_poses(file), file.read_bytes()
    for change in (api.delete_pose, lambda each: api.rename_pose(each, "New")):
        with pytest.raises(api.PosewrightError, match="holds more than pose 'Pose'"):
            change(pose)
    assert file.read_bytes() == before


@pytest.mark.both_halves
def test_temporary_data_is_not_freed_while_it_has_a_name():
    with temp_data() as data:
        kept = [data, object()] * 3
    del data
    counts = list(map(sys.getrefcount, kept[:2]))
    assert counts[0] == counts[1]


WRITER = """
import os, sys, time
import bpy
try:
    from bl_ext.user_default.posewright import api
    from bl_ext.user_default.posewright.bridge.system import disk
except ImportError:
    import posewright
    posewright.register()
    from posewright import api
    from posewright.bridge.system import disk
scene, folder, job, tag = sys.argv[-4:]
bpy.ops.wm.open_mainfile(filepath=scene)
rig = bpy.data.objects["Brute"]


def create(name):
    api.create_pose(rig, name, library=folder, catalog=f"Shared/{name}/{tag}", preview=False)


if job == "race":
    open(f"{folder}/{tag}.ready", "w").close()
    while sum(name.endswith(".ready") for name in os.listdir(folder)) < 2:
        time.sleep(0.001)
    for number in range(15):
        create(f"P{number}")
elif job == "kill":  # with the temporary file half written, at the tag-th write
    writes = [int(tag)]

    def die(descriptor):
        writes[0] -= 1
        if not writes[0]:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            os._exit(9)

    os.fsync = die
    create("Doomed")
    api.update_pose(rig, [p for p in api.list_poses(folder) if p.name == "Kept"][0])
else:
    if os.getuid() == 0:  # who may write anywhere
        os.seteuid(65534)
    pose = api.list_poses(folder)[0]
    for change, *given in ((create, "New"), (api.update_pose, rig, pose), (api.delete_pose, pose)):
        try:
            change(*given)
        except api.PosewrightError as error:
            print("Refused:", error, flush=True)
os._exit(0)
"""


def writer(scene, folder, job, tag="1"):
    start = [sys.executable, "-c", WRITER]
    if bpy.app.binary_path:
        start = [bpy.app.binary_path, "--background", "--python-expr", WRITER, "--"]
    return subprocess.Popen([*start, scene, folder, job, tag], stdout=subprocess.PIPE, text=True)


@pytest.fixture
def shared(rig, tmp_path):
    """A scene for other processes, and a library with one pose."""
    file_export.save_session(tmp_path / "scene.blend")
    api.create_pose(rig, "Kept", library=tmp_path / "library", catalog="Kept", preview=False)
    return tmp_path / "scene.blend", tmp_path / "library"


def test_two_writers_at_once(shared):
    writers = [writer(*shared, "race", tag) for tag in "ab"]
    assert [(each.communicate(), each.returncode)[1] for each in writers] == [0, 0]
    expected = {(f"P{n}", f"Shared/P{n}/{tag}") for n in range(15) for tag in "ab"}
    assert {
        (p.name.removesuffix(".001"), p.catalog) for p in api.list_poses(shared[1])
    } == expected | {("Kept", "Kept")}
    lines = list(catalogs.paths((shared[1] / catalogs.FILE_NAME).read_text()).values())
    assert len(lines) == len(set(lines)) == 47


@pytest.mark.parametrize("write", ["1", "2", "4"], ids=["catalog", "new pose", "update"])
def test_a_write_that_is_killed_half_way(rig, shared, write):
    key_warnings, expected = writer(*shared, "kill", write), matrices(rig)
    key_warnings.communicate()
    assert key_warnings.returncode == 9
    api.create_pose(rig, "Next", library=shared[1], catalog="Next", preview=False)  # no stale lock
    found = {pose.name: pose for pose in api.list_poses(shared[1])}
    assert set(found) == {"Kept", "Next", *["Doomed"] * (write == "4")}
    assert found["Kept"].catalog == "Kept"
    assert len(list(shared[1].rglob("*.blend"))) == len(found)
    scramble(rig, 2)
    api.apply_pose(rig, found["Kept"])
    assert_allclose(matrices(rig), expected, atol=1e-6)


@pytest.mark.skipif(os.name == "nt", reason="uses POSIX permissions")
def test_a_read_only_library(rig, tmp_path):
    file_export.save_session(tmp_path / "scene.blend")
    # Pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        api.create_pose(rig, "Kept", library=folder, catalog="Kept", preview=False)
        paths = [folder, *folder.rglob("*")]
        before = {path: path.read_bytes() for path in paths if path.is_file()}
        for path in paths:
            path.chmod(0o555)
        said = writer(tmp_path / "scene.blend", folder, "read-only").communicate()[0]
        assert said.count(f"Refused: Cannot write in '{folder}'") == 3, said
        assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_the_sidebar_filters_and_notices_changes(rig, tmp_path):
    entries = bpy.context.preferences.filepaths.asset_libraries
    entry = entries.new(name="Studio", directory=str(tmp_path))
    try:
        for name, catalog in (("Fist", "Hands/Left"), ("Point left", "Hands"), ("Bow", "Handsome")):
            api.create_pose(rig, name, library="Studio", catalog=catalog, preview=name == "Fist")
        (tmp_path / "broken.blend").write_bytes(b"BLENDER nonsense")
        state = poses_tab.state()

        def shown(**filters):
            for each in filters.items():
                setattr(state, *each)
            gallery.shown(state)
            while gallery.read_more():
                pass
            return [pose.name for pose in gallery.shown(state)]

        assert shown(library="Studio") == ["Bow", "Fist", "Point left"]
        assert shown(catalog="Hands") == ["Fist", "Point left"]
        assert shown(search="LEFT po") == ["Point left"]
        api.delete_pose(gallery.shown(state)[0])
        assert shown(search="") == ["Fist"]
        assert gallery.catalogs_of("Studio") == ["Hands", "Hands/Left", "Handsome"]
        assert shown(library="LOCAL", catalog="") == []
    finally:
        entries.remove(entry)


@pytest.mark.parametrize("name", ["Wave", "a/Action/b"])
def test_a_shelf_names_a_pose_by_its_library_and_path(rig, tmp_path, name):
    pose = api.create_pose(rig, name, library=tmp_path, preview=False)
    inside = f"{pose.file.relative_to(tmp_path)}/Action/{name}"
    assert poses_tab.shelf_asset(str(tmp_path), inside) == (str(pose.file), name)
    assert poses_tab.shelf_asset("", f"Action/{name}") == ("", name)


def test_the_commands(source, tmp_path, capsys):
    def poses(*words, code=0):
        assert run(["poses", *map(str, words), "--json"]) == code
        said = capsys.readouterr()
        return said.err if code else json.loads(said.out)

    def names(data):
        return sorted(f"{each['catalog']}/{each['name']}" for each in data["poses"])

    expected = scenes.joints(source, [9])
    source.animation_data.action.pose_markers.new("Old").frame = 5
    file_export.save_session(walk := tmp_path / "walk.blend")
    library, out = tmp_path / "library", tmp_path / "out.glb"
    quick = ("--library", library, "--no-preview")
    poses("create", walk, "--name", "Pass", "--frame", 9, "--catalog", "Gait", *quick)
    poses("create", walk, "--name", "F", "--frames", "1..17:16", "--bone", "Head", *quick)
    poses("create", walk, "--name", "Steps", "--snippet", "1..33", *quick)
    poses("convert", walk, "--library", library)
    everything = ["/F 001", "/F 017", "/Old", "/Steps", "Gait/Pass"]
    assert names(poses("list", library)) == everything
    assert names(poses("previews", walk, "--library", library)) == everything
    poses("create", walk, "--name", "Own", "--catalog", "Here", "-o", tmp_path / "own.blend")
    assert names(poses("list", tmp_path / "own.blend")) == ["Here/Own"]

    poses(
        "apply", walk, "Gait/Pass", "--library", library, "--frame", 50, "-o", tmp_path / "o.blend"
    )
    file_import.open_file(tmp_path / "o.blend")
    assert_allclose(scenes.joints(bpy.data.objects["Actor"], [50]), expected, atol=1e-5)

    last = bpy.data.objects["Actor"].animation_data.action.curve_frame_range[1]
    stood = scenes.joints(bpy.data.objects["Actor"], [40], ["Hips"])
    pushing = ("--frame", 40, "--mode", "push", "--in-place", "-o", tmp_path / "p.blend")
    poses("apply", tmp_path / "o.blend", "Steps", "--library", library, *pushing)
    file_import.open_file(tmp_path / "p.blend")
    assert bpy.data.objects["Actor"].animation_data.action.curve_frame_range[1] >= last + 32
    hips = scenes.joints(bpy.data.objects["Actor"], [40], ["Hips"])
    assert_allclose(hips[..., :2], stood[..., :2], atol=1e-3)

    file_import.clear_session()
    file_export.save_session(brute := tmp_path / "brute.blend")
    assert "no armature" in poses("apply", brute, "Pass", "-o", out, code=1)
    build_character(BRUTE)
    file_export.save_session(brute)
    assert poses("apply", brute, "Steps", "--library", library, "--flip", "-o", out)["retargeted"]
    file_import.open_file(out)
    assert np.ptp(scenes.joints(bpy.data.objects["Brute"], range(30), ["hips"])[..., 1]) > 0.5
    assert "Did you mean 'Pass'" in poses(
        "apply", brute, "Pas", "--library", library, "-o", out, code=1
    )
    assert "not a range" in poses("create", walk, "--frames", "9", *quick, code=2)


@pytest.mark.program
def test_the_script_example(files, tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "poses_example.py"
    words = ["--background", files / "walk.blend", "--python", script, "--", "Actor", tmp_path]
    assert b"4 poses" in subprocess.check_output([bpy.app.binary_path, *words])
