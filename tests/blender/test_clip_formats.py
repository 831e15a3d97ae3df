"""SMPL, USD and ASCII FBX, wherever a clip's file is taken."""

import shutil

import bpy
import numpy as np
import pytest
import scenes
from fbx_text import as_text
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import session
from posewright.bridge.system.disk import silenced
from posewright.core.errors import PosewrightError
from posewright.services import selection
from support import WALK

LIMBS = (("thigh", "shin", "foot"), ("upper_arm", "forearm", "hand"))
BONES = [f"{bone}.{side}" for side in "LR" for limb in LIMBS for bone in limb]
needs_usd = pytest.mark.skipif(not bpy.app.build_options.usd, reason="this Blender has no USD")
needs_ufbx = pytest.mark.skipif(bpy.app.version < (4, 5), reason="ASCII FBX needs Blender 4.5")


def played(report):
    """The joints of the open character's limbs, on nine frames from the first to the last."""
    frames = np.linspace(report.frame_start, report.frame_end, 9)
    return scenes.joints(selection.pick_armature(None, False), frames, BONES)


def retargeted(clip, rig, tmp_path, **options):
    report = api.retarget_file(clip, rig, tmp_path / "out.blend", **options)
    return report, played(report)


@pytest.fixture(scope="module")
def wanted(files, tmp_path_factory):
    return retargeted(files / "walk.bvh", files / "brute.glb", tmp_path_factory.mktemp("out"))[1]


@pytest.fixture
def smpl():
    return pytest.importorskip("smpl_files", reason="it needs SciPy, which Blender does not ship")


@pytest.fixture
def arrays(tmp_path, smpl):
    (folder := tmp_path / "arrays").mkdir()
    np.savez_compressed(folder / "amass.npz", **smpl.as_amass(WALK))
    np.save(folder / "joints_30fps.npy", smpl.as_joints(WALK)[..., [0, 2, 1]] * [1, 1, -1])
    return folder


@pytest.mark.parametrize("name", ["amass.npz", "joints_30fps.npy"])
def test_smpl_gives_the_limbs_of_the_clip_it_was_made_from(
    files, wanted, arrays, smpl, tmp_path, name
):
    report, found = retargeted(arrays / name, files / "brute.glb", tmp_path)
    assert (report.warnings, report.fps, report.frame_end) == ([], 30, 97)
    limbs = np.arange(12).reshape(4, 3).tolist()
    assert smpl.degrees(smpl.segments(found, limbs), smpl.segments(wanted, limbs)).max() < 5
    roles = api.inspect_file(arrays / name)["roles"]
    assert (roles["hips"], roles["hand.L"], roles["head"]) == ("pelvis", "left_wrist", "head")


def test_the_rate_of_a_clip_can_be_given(files, arrays, tmp_path):
    clip = (arrays / "joints_30fps.npy").rename(arrays / "joints.npy")
    report = retargeted(clip, files / "brute.glb", tmp_path)[0]
    assert (report.fps, "20 frames a second is assumed" in report.warnings[0]) == (20, True)
    for each in (clip, files / "walk.glb"):
        report = retargeted(each, files / "brute.glb", tmp_path, source_fps=25)[0]
        assert (report.fps, report.frame_end - report.frame_start, report.warnings) == (25, 96, [])
    with pytest.raises(PosewrightError, match="'source_fps' is 0"):
        retargeted(clip, files / "brute.glb", tmp_path, source_fps=0)


def test_load_clip_takes_smpl_and_leaves_nothing_of_a_bad_file(target, arrays):
    before, whole = session.data_blocks(), (arrays / "amass.npz").read_bytes()
    for name, said in (("cut.npz", "cut off"), ("clip.pkl", "numpy.savez")):
        (arrays / name).write_bytes(whole[:900])
        with pytest.raises(PosewrightError, match=f"{name}': .*{said}"):
            api.load_clip(target, arrays / name)
    assert session.data_blocks() == before
    bpy.context.scene.render.fps = 60
    report = api.load_clip(target, arrays / "amass.npz")
    assert report.frame_end - report.frame_start == 192


@pytest.mark.long
def test_a_batch_takes_every_kind_of_clip_in_a_folder(files, arrays, tmp_path):
    api.retarget_file(files / "walk.bvh", files / "brute.glb", arrays / "avatar.vrma")
    api.batch([arrays], files / "brute.glb", tmp_path / "out", format="bvh", jobs=1)
    written = sorted(path.stem for path in (tmp_path / "out").glob("*.bvh"))
    assert written == ["amass", "avatar", "joints_30fps"]


def test_a_folder_of_pickles_says_how_to_convert_them(files, tmp_path):
    (tmp_path / "a.pkl").write_bytes(b"\x80\x04N.")
    with pytest.raises(PosewrightError, match=r"'a\.pkl': it is pickled"):
        api.batch([tmp_path], files / "brute.glb", tmp_path / "out")


def usd(path, source):
    file_import.open_file(source)
    bpy.context.scene.frame_end = 97
    with silenced():
        bpy.ops.wm.usd_export(filepath=str(path), export_animation=True)
    return path


@needs_usd
@pytest.mark.parametrize("suffix", [".usda", ".usdc", ".usdz"])
def test_a_usd_clip(files, wanted, tmp_path, suffix):
    (folder := tmp_path / "мои @файлы [1]").mkdir()
    clip = shutil.move(usd(tmp_path / f"walk{suffix}", files / "walk.blend"), folder)
    report, found = retargeted(clip, files / "brute.glb", tmp_path)
    assert (report.fps, report.frame_end - report.frame_start) == (30, 96)
    assert_allclose(found, wanted, atol=2e-3)


@needs_usd
@pytest.mark.parametrize("codes", [1, 120])
def test_usd_time_codes_need_not_be_frames(files, wanted, tmp_path, target, codes):
    layer = usd(tmp_path / "walk.usda", files / "walk.blend").name
    header = f'timeCodesPerSecond = {codes}\nupAxis = "Z"\nmetersPerUnit = 1\n'
    (clip := tmp_path / "shot.usd").write_text(f"#usda 1.0\n(\n{header}subLayers = [@{layer}@]\n)")
    report, found = retargeted(clip, files / "brute.glb", tmp_path)
    assert (report.fps, report.frame_end - report.frame_start) == (30, 96)
    assert_allclose(found, wanted, atol=2e-3)


@needs_usd
def test_a_usd_clip_leaves_only_itself_in_the_scene(files, tmp_path):
    clip = usd(tmp_path / "walk.usdc", files / "walk.blend")
    file_import.clear_session()
    before = session.data_blocks()
    (cut := tmp_path / "cut.usdc").write_bytes(clip.read_bytes()[:3000])
    with pytest.raises(PosewrightError, match=r"cut\.usdc': it is cut off"):
        file_import.add_file(cut)
    assert session.data_blocks() == before
    added = file_import.add_file(clip)
    assert (added.fps, len(bpy.data.armatures), len(bpy.data.actions)) == (30, 1, 1)


@pytest.mark.parametrize(
    "kind", [pytest.param("usd", marks=needs_usd), pytest.param("text", marks=needs_ufbx)]
)
def test_a_character_with_no_file_to_copy_is_exported(files, wanted, tmp_path, kind):
    if kind == "usd":
        rig = usd(tmp_path / "brute.usdc", files / "brute.blend")
    else:
        rig = as_text(files / "brute.fbx", tmp_path / "brute.fbx")
    for output in (tmp_path / "out.glb", tmp_path / "out.fbx"):
        report = api.retarget_file(files / "walk.bvh", rig, output)
        file_import.open_file(output)
        frames = np.linspace(0, 96, 9) + (output.suffix == ".fbx")
        names = [name.replace(".", "_") for name in BONES] if kind == "usd" else BONES
        found = scenes.joints(selection.pick_armature(None, False), frames, names)
        assert_allclose(found, wanted, atol=0.01)
        assert not [each for each in report.warnings if "damaged" in each]


def test_ascii_fbx_is_read_or_names_the_blender_that_reads_it(files, wanted, tmp_path):
    clip = as_text(files / "walk.fbx", tmp_path / "walk.fbx")
    if bpy.app.version < (4, 5):
        with pytest.raises(PosewrightError, match=r"ASCII FBX.*Use Blender 4\.5 or later"):
            api.inspect_file(clip)
        return
    report, found = retargeted(clip, files / "brute.glb", tmp_path)
    assert (report.fps, report.frame_end - report.frame_start) == (30, 96)
    assert_allclose(found, wanted, atol=2e-3)
    text = clip.read_text("utf-8")
    for end in (len(text) // 2, text.index("\nConnections:"), text.rindex("\n\tC: ")):
        clip.write_text(text[:end], "utf-8")
        with pytest.raises(PosewrightError, match=r"walk\.fbx'?: .*cut off"):
            api.inspect_file(clip)
