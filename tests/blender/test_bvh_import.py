"""Our BVH reader against Blender's importer."""

import itertools

import bpy
import numpy as np
import pytest
from bvh_samples import CLEAN, FORMS, mutations
from numpy.testing import assert_allclose

from posewright.bridge.anim import actions, sampling
from posewright.bridge.io import bvh_import, file_import
from posewright.bridge.system import bulk
from posewright.core.errors import PosewrightError
from posewright.core.formats import bvh
from posewright.core.math import quat


def described():
    """The active armature as Blender evaluates it: what must be equal, and what must be close."""
    rig, scene = bpy.context.object, bpy.context.scene
    action, bones = rig.animation_data.action, rig.data.bones
    matrices = [bulk.read_matrices(bones, "matrix_local")]
    for frame in np.linspace(*action.frame_range, 12).round():
        scene.frame_set(int(frame))
        matrices.append(bulk.read_matrices(rig.pose.bones, "matrix"))
    facts = (
        (rig.name, rig.data.name, action.name, action.frame_range[:], rig.select_get()),
        [(b.name, b.parent and b.parent.name, b.bone.use_connect) for b in rig.pose.bones],
        [bone.rotation_mode for bone in rig.pose.bones],
        [(c.data_path, c.array_index, c.group.name) for c in actions.curves(action, rig)],
    )
    world = np.array(rig.matrix_world) @ matrices
    return facts, world, bulk.read_floats(bones, "tail_local", 3)


def assert_as_blender_imports(path, clean=None):
    file_import.clear_session()
    bpy.ops.import_anim.bvh(filepath=str(clean or path))
    facts, matrices, tails = described()
    file_import.open_file(path)
    our_facts, our_matrices, our_tails = described()
    near = 2e-5 * np.abs(matrices).max()
    assert our_facts == facts
    assert_allclose(our_tails, tails, atol=near)
    assert_allclose(our_matrices[..., 3], matrices[..., 3], atol=near)
    assert_allclose(our_matrices[..., :3], matrices[..., :3], atol=5e-4)

    direct, sampled = bvh_import.read(path).clip(), sampling.read_clip(bpy.context.object)
    for name in ("name", "names", "parents", "connected"):
        assert getattr(direct.skeleton, name) == getattr(sampled.skeleton, name)
    assert (direct.start, direct.fps) == (sampled.start, pytest.approx(sampled.fps))
    assert_allclose(direct.skeleton.axes, sampled.skeleton.axes, atol=5e-4)
    assert_allclose(direct.positions, sampled.positions, atol=near)
    assert quat.difference(direct.rotations, sampled.rotations).max() < 5e-4


def has_a_fork_of_no_length(path):
    joints = bvh.loads(path.read_text(encoding="utf-8"), "").joints
    for number, joint in enumerate(joints):
        children = [each.offset for each in joints if each.parent == number]
        if len(children) > 1 and any(joint.offset) and np.abs(np.mean(children, 0)).max() < 1e-3:
            return True
    return False


def test_every_corpus_clip(corpus):
    paths = sorted((corpus / "clips").glob("*.bvh"))
    if bpy.app.version < (4, 5):  # its importer gives such a bone another tail than later ones do
        paths = [path for path in paths if not has_a_fork_of_no_length(path)]
    assert paths
    for path in paths:
        assert_as_blender_imports(path)


def test_every_euler_order_and_awkward_bone(tmp_path):
    tips = ["0 0 0", "0 -1 0", "0.0001 -1 0", "0.02 -1 0.01", "0 0 1", "0 0 -1"]
    lines = ["HIERARCHY"]
    for order, tip in zip(itertools.permutations("XYZ"), tips, strict=True):
        rotations = " ".join(f"{axis}rotation" for axis in order)
        lines += ["ROOT a root", "{", "OFFSET 0 0 0", f"CHANNELS 3 {rotations}"]
        lines += ["JOINT joined", "{", "OFFSET 1 2 0", f"CHANNELS 3 {rotations}"]
        lines += ['JOINT "free"', "{", "OFFSET 1 0 1"]
        lines += [f"CHANNELS 6 {rotations} Zposition Xposition Yposition"]
        lines += ["End Site", "{", f"OFFSET {tip}", "}", "}", "}", "}"]
    rows = np.random.default_rng(0).uniform(-200, 200, (12, 6 * 12))
    lines += ["MOTION", "Frames: 12", "Frame Time: 0.04", *(" ".join(map(str, r)) for r in rows)]
    (path := tmp_path / "awkward.take.bvh").write_text("\n".join(lines))
    assert_as_blender_imports(path)


def test_a_file_in_many_forms_at_once(tmp_path):
    (clean := tmp_path / "clean" / "take.bvh").parent.mkdir()
    clean.write_text(CLEAN)
    text = FORMS["braces on the joint's line"].decode().replace(".", ",").replace("_", " ")
    (path := tmp_path / "take.BVH").write_bytes(text.replace("\n", "\r\n\r\n").encode("utf-16"))
    assert_as_blender_imports(path, clean)


def test_long_names_that_blender_cuts_stay_apart(tmp_path):
    text = CLEAN.replace("Left_Leg", "腕" * 30 + "L").replace("Spine", "腕" * 30 + "R")
    (path := tmp_path / "take.bvh").write_bytes(text.encode("cp932"))
    (warning,) = file_import.open_file(path)
    assert str(path) in warning
    assert bpy.context.object.data.bones.keys()[1:] == ["腕" * 21, "腕" * 19 + ".001"]


def test_a_skeleton_with_no_frames_is_a_rig_at_rest(tmp_path):
    text = CLEAN.partition("Frames")[0] + "Frames: 0\nFrame Time: 0.04\n"
    (path := tmp_path / "rig.bvh").write_text(text)
    assert file_import.open_file(path) == []
    assert (len(bpy.context.object.data.bones), len(bpy.data.actions)) == (3, 0)


def test_mutations_that_are_read_are_built_as_read(tmp_path):
    path, built = tmp_path / "take.bvh", 0
    for data in mutations(600, seed=11):
        path.write_bytes(data)
        try:
            clip = bvh_import.read(path).clip()
        except PosewrightError:
            with pytest.raises(PosewrightError) as refusal:
                file_import.add_file(path)
            assert str(path) in str(refusal.value)
            continue
        added, built = file_import.add_file(path), built + 1
        positions = sampling.read_clip(*added.objects).positions
        assert_allclose(positions, clip.positions, atol=1e-4 * np.abs(positions).max())
        added.remove()
    assert built > 30
