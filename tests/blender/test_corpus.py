"""Other people's rigs and clips, with the model-labelled roles in the corpus's truth.json."""

import json
import random
import subprocess
from itertools import pairwise

import bpy
import gauges
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.math import quat, vec
from support import ACTOR_FIGURE

pytestmark = pytest.mark.long


@pytest.fixture
def truth(corpus):
    labels = json.loads((corpus / "truth.json").read_text())
    if bpy.app.version < (4, 5):
        labels.pop("rigs/m2m_control.blend", None)  # saved by 5.0
    return {name: {r: b for r, b in roles.items() if b} for name, roles in labels.items()}


def only_armature():
    (rig,) = (obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    return rig


def test_roles_with_names_and_without(corpus, truth):
    rng = random.Random(0)
    for name, roles in truth.items():
        assert api.inspect_file(corpus / name)["roles"] == roles, name
        rig = only_armature()
        new = {bone: f"b{rng.getrandbits(40)}" for bone in rig.data.bones.keys()}  # noqa: SIM118
        for old in new:
            rig.data.bones[old].name = new[old]
        assert api.inspect(rig)["roles"] == {role: new[bone] for role, bone in roles.items()}, name


@pytest.mark.parametrize(
    ("clip", "rig"),
    [
        ("accad_turn.bvh", "kaykit_mage.glb"),
        ("cmu_daz_dance.bvh", "mannequiny.glb"),
        ("pab_walk.fbx", "cesium_man.gltf"),
        ("fair_wave.bvh", "godette.vrm"),
        ("rokoko_dance.bvh", "rocketbox.fbx"),
    ],
)
def test_planted_soles_are_on_the_floor(corpus, truth, tmp_path, clip, rig):
    report = api.retarget_file(corpus / "clips" / clip, corpus / "rigs" / rig, tmp_path / "o.blend")
    if "dance" in clip:  # these skid between their contacts, which the report must own up to
        assert any(each.startswith("A foot slides on frames") for each in report.warnings)
    else:
        assert report.slide < 3
    assert report.limb_error < (30 if "mage" in rig else 7)  # its arms must clear its coat
    assert {contact.leg for contact in report.contacts} == {"leg.L", "leg.R"}
    target, roles = only_armature(), truth[f"rigs/{rig}"]
    leg = scenes.joints(target, [1], [roles[r] for r in ("thigh.L", "shin.L", "foot.L")])[0]
    lowest = [scenes.skin(target, (c.start + c.end) // 2)[:, 2].min() for c in report.contacts[:5]]
    size = vec.norm(np.diff(leg, axis=0)).sum()
    assert np.median(np.abs(lowest)) < 0.02 * size
    speeds = []
    for contact in report.contacts[:10]:  # of the stillest vertex near the floor, as feet roll
        middle = (contact.start + contact.end) // 2
        before, after = (scenes.skin(target, frame) for frame in (middle, middle + 1))
        moves = vec.norm((after - before)[before[:, 2] < 0.05 * size, :2])
        speeds.append(moves.min() * report.fps)
    assert np.median(speeds) < 0.03 * size


def test_no_clip_wrings_a_limb_or_the_trunk(corpus, truth):
    """Directions alone miss this, and a hinge shows it only where the joint bends."""
    limits = {("hips", "spine3"): 30, ("spine3", "head"): 45}
    for side in "LR":
        # Not the shoulder, which one capture's own keys roll by 130 degrees.
        leg = "hips", *(f"{each}.{side}" for each in ("thigh", "shin", "foot"))
        arm = (f"{each}.{side}" for each in ("upper_arm", "forearm", "hand"))
        limits |= dict.fromkeys((*pairwise(leg), *pairwise(arm)), 70)
    wrung = {}
    for name in (each for each in truth if each.startswith("clips/")):
        file_import.open_file(corpus / name)
        source, rig = only_armature(), builders.build_armature(ACTOR_FIGURE.skeleton)
        report = api.retarget(source, rig)
        frames = np.linspace(report.frame_start, report.frame_end, 15).round()
        posed = scenes.evaluated(rig, frames)[..., :3, :3]
        rest = np.array([bone.matrix_local.to_3x3() for bone in rig.data.bones])
        for pair, most in limits.items():
            a, b = (rig.data.bones.find(rig_name(each)) for each in pair)
            local = rest[b].T @ rest[a] @ posed[:, a].swapaxes(1, 2) @ posed[:, b]
            roll = np.degrees(quat.twist_angle(quat.from_matrix(local), vec.AXES["Y"]))
            if np.median(np.abs(roll)) > most:
                wrung[name, pair] = np.median(roll)
    assert wrung == {}


def rig_name(key):
    return ACTOR_FIGURE.skeleton.names[ACTOR_FIGURE.bones[key]]


def test_a_control_rig_is_keyed_on_its_controls(corpus, truth, tmp_path):
    if not (roles := truth.get("rigs/m2m_control.blend")):
        pytest.skip("saved by 5.0")
    files = corpus / "clips/accad_walk.bvh", corpus / "rigs/m2m_control.blend"
    report, rig = api.retarget_file(*files, tmp_path / "o.blend"), only_armature()
    assert report.warnings == []
    assert sum(each.enabled for bone in rig.pose.bones for each in bone.constraints) == 74
    assert not {curve.group.name for curve in scenes.curves(rig)} & set(roles.values())
    walk = gauges.Walk.of(rig, roles, report.frame_start, report.frame_end, skin=False)
    assert gauges.length(walk.hips[-1] - walk.hips[0]) > 3 * walk.leg
    assert walk.slide(walk.stance()) < 3


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
@pytest.mark.parametrize("rig", ["rocketbox.fbx", "cesium_man.gltf", "quaternius.glb"])
def test_exports_import_again_with_the_same_motion(corpus, truth, tmp_path, rig, suffix):
    bones, output = list(truth[f"rigs/{rig}"].values()), tmp_path / f"o{suffix}"
    api.retarget_file(corpus / "clips/accad_run.bvh", corpus / "rigs" / rig, output)
    expected = scenes.joints(only_armature(), range(1, 47, 5), bones)
    file_import.open_file(output)
    first, last = only_armature().animation_data.action.frame_range
    assert (round(last - first), bpy.context.scene.render.fps) == (45, 30)
    assert_allclose(
        scenes.joints(only_armature(), first + np.arange(0, 46, 5), bones), expected, atol=1e-3
    )


@pytest.mark.parametrize("action", ["Walk_Loop", "Sprint_Loop"])
def test_an_in_place_cycle_stays_in_place_and_loops(corpus, tmp_path, action):
    rigs = corpus / "rigs"
    report = api.retarget_file(
        rigs / "quaternius.glb", rigs / "banana.vrm", tmp_path / "o.blend", action=action
    )
    joints = scenes.joints(only_armature(), range(report.frame_start, report.frame_end + 1))
    assert_allclose(joints[0], joints[-1], atol=5e-3)
    assert np.abs(joints[:, 0, :2]).max() < 0.15
    assert report.slide < 3


@pytest.mark.program
def test_the_installed_zip_retargets_from_the_command_line(corpus, tmp_path):
    words = [
        corpus / "clips/accad_walk.bvh",
        corpus / "rigs/banana.vrm",
        "-o",
        tmp_path / "o.glb",
        "--json",
    ]
    report = json.loads(
        subprocess.check_output(
            [bpy.app.binary_path, "--command", "posewright", "retarget", *words]
        )
    )
    assert (report["frame_end"], report["slide"] < 3) == (183, True)
