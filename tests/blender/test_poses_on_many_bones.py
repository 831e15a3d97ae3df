"""The work that a pose takes grows no faster than its rig. Calls are counted, not seconds."""

import cProfile
import json
import pstats

import bpy
import pytest
from posing import channels, scramble, select

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.poses import assets
from posewright.bridge.scene import builders
from posewright.core.rig import mirror


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(assets, "MOST_BONES_WITH_CURVES", 20)
    monkeypatch.setattr(mirror, "MAX_PARTNERS_TRIED", 20)


def comb(count):
    """A row of bones with no parents and no sides in their names. Every tenth is keyed."""
    rig = builders.link("Comb", bpy.data.armatures.new("Comb"))
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for number in range(count):
        bone, x = rig.data.edit_bones.new(f"b{number}"), 0.01 * (number - count / 2 + 0.5)
        bone.head, bone.tail = (x, 0, 0), (x, 0, 1)
    bpy.ops.object.mode_set(mode="OBJECT")
    select(rig)
    for bone in list(rig.pose.bones)[::10]:
        for frame in (1, 9):
            bone.location.x = 0.1 * frame
            bone.keyframe_insert("location", frame=frame)
    return rig


def calls(rig):
    """Count the function calls of each job."""
    pose = api.create_pose(rig, "Pose", preview=False)
    snippet = api.create_snippet(rig, "Snippet", 1, 9, preview=False)
    jobs = (
        lambda: api.create_pose(rig, "Pose", preview=False),
        lambda: api.apply_pose(rig, pose, flip=True),
        lambda: api.update_pose(rig, pose),
        lambda: api.flip_pose(rig),
        lambda: api.create_snippet(rig, "Snippet", 1, 9, preview=False),
        lambda: api.insert_snippet(rig, snippet, frame=3, mode="PUSH"),
    )
    for job in jobs:
        (profile := cProfile.Profile()).runcall(job)
        yield pstats.Stats(profile).total_calls


@pytest.mark.long
def test_five_times_the_bones_are_about_five_times_the_calls():
    few, many = (list(calls(comb(count))) for count in (60, 300))
    assert max(b / a for a, b in zip(few, many, strict=True)) < 6


def test_very_many_bones_at_rest_get_no_curves_and_are_still_posed():
    rig = comb(100)
    expected, pose = channels(rig), api.create_pose(rig, "Pose", preview=False)
    assert len(actions.curves(pose, rig)) == 10 * (20 + 8)
    assert json.loads(pose["posewright_pose"])["version"] == 2
    scramble(rig)
    api.apply_pose(rig, pose)
    assert [row[:2] for row in channels(rig)] == [row[:2] for row in expected]
    api.apply_pose(rig, pose, flip=True)
    moved = [bone.name for bone in rig.pose.bones if bone.location.length]
    assert moved == [f"b{number}" for number in range(9, 100, 10)]
