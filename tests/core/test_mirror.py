from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from posewright.core.math import quat, rotation_modes, vec
from posewright.core.poses import catalogs
from posewright.core.rig import names
from posewright.core.rig.mirror import find_mirror
from support import ACTOR_FIGURE, BRUTE, LANKY, about, anonymous, edited, moved, random_rotations


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("hand.L.001", "hand.R.001"),
        ("mixamorig:LeftArm", "mixamorig:RightArm"),
        ("J_Bip_L_UpperArm", "J_Bip_R_UpperArm"),
        ("lShldr", "rShldr"),
        ("Bip01 L Hand", "Bip01 R Hand"),
        ("arm_L0_fk0_ctl", "arm_R0_fk0_ctl"),
        ("name_R01:L_arm", "name_R01:R_arm"),
        ("handL", "handR"),
        ("eyeBlinkLeft", "eyeBlinkRight"),
        ("LEFT_eye", "RIGHT_eye"),
        ("左腕", "右腕"),
    ],
)
def test_opposite_names(left, right):
    assert (names.opposite(left), names.opposite(right)) == (right, left)


def test_partners_need_both_names():
    found = names.partners(["Lefthand", "RightHand", "bright", "leftover", "name_R01:spine", "a.L"])
    assert found == {"Lefthand": "RightHand", "RightHand": "Lefthand"}


@pytest.mark.parametrize("figure", [ACTOR_FIGURE, LANKY, BRUTE], ids=lambda f: f.build.name)
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_plane_and_partners_however_the_rig_lies(figure, named, seed):
    rng = np.random.default_rng(seed)
    turn, offset = random_rotations(rng) if seed else about([0, 0, 1], 90), rng.normal(size=3)
    skeleton = moved(figure.skeleton if named else anonymous(figure.skeleton), turn, 37.0)
    tails = skeleton.heads + offset + rng.normal(size=skeleton.heads.shape)
    mirror = find_mirror(replace(skeleton, heads=skeleton.heads + offset, tails=tails))
    assert abs(mirror.normal @ quat.rotate(turn, vec.LEFT)) == pytest.approx(1, abs=1e-4)
    expected = {bone: figure.bones[names.opposite(key)] for key, bone in figure.bones.items()}
    assert dict(enumerate(mirror.partners)) == expected
    heads = mirror.skeleton.heads
    assert_allclose(mirror.reflect(heads), heads[list(mirror.partners)], atol=0.3 if seed else 1e-6)


def test_bones_with_no_partner():
    hand, hips = BRUTE.at("hand.R"), BRUTE.at("hips")
    extra = [("sword", "hand.R", hand - 0.3 * vec.UP), ("tail", "hips", hips + 0.3 * vec.LEFT)]
    skeleton = edited(BRUTE.skeleton, add=extra)
    assert find_mirror(skeleton).partners[-2:] == (-1, skeleton.index("tail"))
    assert abs(find_mirror(skeleton, vec.UP).normal[2]) == 1


@pytest.mark.parametrize("mode", ["QUATERNION", "AXIS_ANGLE", "XYZ", "ZXY"])
def test_values_nearest_to_a_hint_keep_their_winding(mode):
    rng = np.random.default_rng(1)
    values = rng.uniform(-9, 9, (50, 3 if len(mode) == 3 else 4))
    if len(mode) > 3:
        values[:, mode == "AXIS_ANGLE" :] = vec.unit(values[:, mode == "AXIS_ANGLE" :])
    rotations = -rotation_modes.decode(values, mode)
    assert_allclose(rotation_modes.encode_near(rotations, mode, values + 0.01), values, atol=1e-6)


def test_catalog_text_only_grows():
    key = "0a1b2c3d-0000-4000-8000-000000000001"
    before = f"\ufeff# mine\r\nVERSION 1\r\nodd line\r\n{key}:Hands:Hands"
    text, new = catalogs.with_catalog(before, catalogs.clean(" Hands\\a:b//\n左 "))
    assert text.startswith(before + "\r\n")
    assert catalogs.paths(text)[new] == "Hands/a-b/左"
    assert sorted(catalogs.paths(text).values()) == ["Hands", "Hands/a-b", "Hands/a-b/左"]
    assert catalogs.with_catalog(text, "Hands") == (text, key)
    renamed = catalogs.with_catalog("", "A")[0].replace(":A:", ":B:")
    assert sorted(catalogs.paths(catalogs.with_catalog(renamed, "A")[0]).values()) == ["A", "B"]


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("../a:b", "_a_b.x"),
        ("WAVE", "WAVE_1.x"),
        ("con", "_con.x"),
        ("..", "Pose.x"),
        ("手", "手.x"),
    ],
)
def test_file_names(name, file):
    assert catalogs.file_name(name, ["wave.x"], ".x") == file
