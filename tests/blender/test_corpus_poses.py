"""Flipping and applying on other people's rigs."""

import json
import random

import bpy
import numpy as np
import pytest
from numpy.testing import assert_allclose
from posing import heads, matrices, scramble, select

from posewright import api
from posewright.bridge.anim import actions, pose_state
from posewright.bridge.io import file_import
from posewright.core.math import vec
from posewright.services import selection
from posewright.services.poses.rigs import flipper_of

pytestmark = pytest.mark.long

RIGS = "banana.vrm quaternius.glb m2m_female.glb m2m_control.blend rocketbox.fbx kaykit_mage.glb"
RIGS += " cesium_man.gltf godette.vrm mannequiny.glb fox.glb"
FOX = {
    f"{role}.{side}": f"b_{word}{bone}"
    for side, word, bones in (
        ("L", "Left", "Leg01_015 Leg02_016 Foot01_017 Hand_011"),
        ("R", "Right", "Leg01_019 Leg02_020 Foot01_021 Hand_08"),
    )
    for role, bone in zip(("thigh", "shin", "foot", "hand"), bones.split(), strict=True)
}


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("file", RIGS.split())
def test_a_flipped_pose_is_the_mirror_image(corpus, file, named):
    if file.endswith(".blend") and (bpy.app.version < (4, 5) or not named):
        pytest.skip("saved by 5.0, and its stacked controls differ only by name")
    roles = json.loads((corpus / "truth.json").read_text()).get(f"rigs/{file}", FOX)
    file_import.open_file(corpus / "rigs" / file)
    rig = selection.pick_armature(None, False)
    actions.assign(rig, None)
    pose_state.clear_pose(rig)
    select(rig)
    for bone in () if named else rig.data.bones:
        new = f"b{random.Random(bone.name).getrandbits(40)}"
        roles, bone.name = {r: new if b == bone.name else b for r, b in roles.items()}, new

    # The plane and the limbs' pairs come from the labels, and not from what is under test.
    rest, at_rest = heads(rig), matrices(rig)
    pairs = {roles[r]: roles[r[:-1] + "R"] for r in roles if r.endswith(".L") and roles[r]}
    left, right = (np.array([rest[name] for name in side]) for side in (pairs, pairs.values()))
    normal = vec.unit((left - right).sum(axis=0))
    middle = (left + right).mean(axis=0) / 2
    leg = vec.norm(
        np.diff([rest[roles[f"{r}.L"]] for r in ("thigh", "shin", "foot")], axis=0)
    ).sum()
    partner = flipper_of(rig).partner
    assert {name: partner(name) for name in pairs} == pairs

    def errors(before, after):
        images = {n: p - 2 * ((p - middle) @ normal) * normal for n, p in before.items()}
        return np.array([vec.norm(after[partner(name)] - images[name]) for name in rest]) / leg

    api.flip_pose(rig)
    assert_allclose(matrices(rig), at_rest, atol=1e-4 * max(leg, 1))
    free = [
        b.name
        for b in rig.pose.bones
        if not any((*b.lock_location, *b.lock_rotation, *b.lock_scale))
    ]
    scramble(rig, 1, move=0.02 * leg, names=free)
    before, posed, own = heads(rig), matrices(rig), errors(rest, rest)
    api.flip_pose(rig)
    excess = (errors(before, heads(rig)) - own).max()
    print(f"\n{file:20}{100 * excess:.2f}% of a leg beyond its own asymmetry", end=" ")
    assert excess < 0.01
    api.flip_pose(rig)
    assert_allclose(matrices(rig), posed, atol=1e-4 * max(leg, 1))


def test_pose_assets_from_the_wild_apply_as_blender_applies_them(corpus):
    file_import.open_file(corpus / "other/pose_assets.blend")
    applied = set()
    for pose in (action for action in bpy.data.actions if action.asset_data):
        for rig in (obj for obj in selection.armatures() if pose in selection.actions_for(obj)):
            select(rig)
            for bone in rig.pose.bones:
                bone.lock_location = bone.lock_rotation = bone.lock_scale = (False,) * 3
                bone.lock_rotation_w = False
            pose_state.clear_pose(rig)
            rig.pose.apply_pose_from_action(pose, evaluation_time=pose.frame_range[0])
            expected = [np.array(bone.matrix_basis) for bone in rig.pose.bones]
            pose_state.clear_pose(rig)
            api.apply_pose(rig, pose)
            assert_allclose([bone.matrix_basis for bone in rig.pose.bones], expected, atol=1e-5)
            applied.add(pose.name)
    assert len(applied) == 6
