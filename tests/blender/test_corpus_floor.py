"""The floor and the contacts of game clips that jump, swim, sit and lie."""

import bpy
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import sampling
from posewright.bridge.io import file_import
from posewright.core.retarget.source import analyse_source
from posewright.core.stack.recipe import Recipe

pytestmark = pytest.mark.long

IN_THE_AIR = {
    "quaternius.glb": ("Jump_Loop", "Swim_Idle_Loop", "Swim_Fwd_Loop"),
    "kaykit_mage.glb": ("Jump_Idle", "Sit_Chair_Idle"),
}


def with_human(corpus, name):
    """The armature of a file and a human beside it, with no mesh to evaluate."""
    file_import.open_file(corpus / name)
    bpy.ops.import_scene.gltf(filepath=str(corpus / "rigs/m2m_female.glb"), loglevel=40)
    for obj in bpy.data.objects:
        obj.hide_viewport = obj.type == "MESH"
    rigs = (obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    return sorted(rigs, key=lambda rig: rig.session_uid)


def action_named(name):
    """Older importers add the armature's name."""
    return min((a for a in bpy.data.actions if a.name.startswith(name)), key=lambda a: len(a.name))


def path_of(rig, report, *roles):
    frames, bones = range(report.frame_start, report.frame_end + 1), api.inspect(rig)["roles"]
    return scenes.joints(rig, frames, [bones[role] for role in roles])


@pytest.mark.parametrize("rig", IN_THE_AIR)
def test_every_action_keeps_the_floor_of_its_rig(corpus, rig):
    source, _ = with_human(corpus, f"rigs/{rig}")
    for action in (a for a in bpy.data.actions if sampling.frame_range(source, a)):
        found = analyse_source(sampling.read_clip(source, action), Recipe().retarget_options)
        assert found.floor == pytest.approx(0, abs=0.02), action.name
        assert max(foot.raised.sum() for foot in found.foot_contacts) <= 2, action.name


@pytest.mark.parametrize("rig", IN_THE_AIR)
def test_feet_in_the_air_keep_their_dangle(corpus, rig):
    source, target = with_human(corpus, f"rigs/{rig}")
    for action in map(action_named, IN_THE_AIR[rig]):
        loose = api.retarget(source, target, action=action, foot_ik=False)
        expected = path_of(target, loose, "foot.L", "foot.R")
        report = api.retarget(source, target, action=action)
        assert not report.contacts, action.name
        assert not [each for each in report.warnings if not each.startswith("A hand")], action.name
        assert_allclose(path_of(target, report, "foot.L", "foot.R"), expected, atol=0.002)
        assert not api.warp(source, action=action).contacts, action.name
        api.remove_stack(source)


def test_a_human_lies_and_sits_on_the_floor_where_the_mage_does(corpus):
    source, target = with_human(corpus, "rigs/kaykit_mage.glb")
    heights = {"Lie_Idle": 0.16, "Death_A": 0.11, "Death_B": 0.11, "Sit_Floor_Idle": 0.09}
    for name, height in heights.items():
        report = api.retarget(source, target, action=action_named(name), body_contact=False)
        hips = np.mean(path_of(target, report, "thigh.L", "thigh.R")[-1], axis=0)
        assert hips[2] == pytest.approx(height, abs=0.025), name


@pytest.mark.parametrize("name", ["Lie_Idle", "Death_A", "Sit_Floor_Idle"])
def test_its_seat_or_hip_then_rests_on_the_floor(corpus, name):
    source, target = with_human(corpus, "rigs/kaykit_mage.glb")
    (mesh,) = (each for each in target.children if each.type == "MESH")
    mesh.hide_viewport = False
    bpy.context.scene.frame_set(api.retarget(source, target, action=action_named(name)).frame_end)
    seat = {mesh.vertex_groups[each].index for each in ("pelvis", "thigh_l", "thigh_r")}
    skin = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
    heights = [
        (skin.matrix_world @ vertex.co).z
        for vertex in skin.data.vertices
        if any(each.group in seat and each.weight > 0.5 for each in vertex.groups)
    ]
    assert min(heights) == pytest.approx(0, abs=0.012)


def test_a_climb_keeps_its_contacts(corpus):
    source, target = with_human(corpus, "cases/walk_climbing.bvh")
    report = api.retarget(source, target)
    for leg in ("leg.L", "leg.R"):
        assert sum(each.leg == leg for each in report.contacts) >= 3
