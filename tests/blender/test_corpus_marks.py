"""Marks on captured actions and on a game's clips."""

import math

import numpy as np
import pytest
import scenes

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.math import vec
from posewright.services import files, selection

pytestmark = pytest.mark.long

JOINTS = ["DEF-thigh.L", "DEF-thigh.R", "DEF-toe.L", "DEF-toe.R"]
LEG = 0.83


@pytest.fixture
def rig(corpus):
    file_import.open_file(corpus / "rigs/quaternius.glb", 30)
    files.prepare(rig := selection.pick_armature(None, animated=True), imported=True)
    return rig


@pytest.mark.parametrize(
    ("clip", "part", "frame"),
    [
        ("Male1_B18_Walk2Leap2Walk", "BODY", 116),
        ("Male1_B19_WalkToPickUpBox_Working", "R", 156),
        ("Male1_C26_RunToCrouch", "BODY", 90),
    ],
)
def test_the_leap_the_grasp_and_the_stop_are_found(rig, corpus, clip, part, frame):
    api.sequence(rig, [api.SequenceClip(corpus / f"actions/{clip}.bvh")])
    mark, bone = builders.link("Mark", None), "DEF-hips" if part == "BODY" else "DEF-hand.R"
    mark.location = scenes.joints(rig, [frame], [bone])[0, 0] + (0.5, 0.3, 0.0)
    report = api.warp(rig, marks=[api.Mark(mark, part=part, facing=False)])
    assert abs(report.landings[0].frame - frame) <= 3
    assert report.landings[0].distance < 2 and report.slide < 3


def test_a_sequence_sits_on_a_bench_that_faces_any_way(rig):
    names = {"Walk_Loop": 4, "Sitting_Enter": 1, "Sitting_Exit": 1}
    report = api.sequence(rig, [api.SequenceClip(None, n, repeats=r) for n, r in names.items()])
    frames = range(1, report.frame_end + 1)
    before = scenes.joints(rig, frames, JOINTS)
    still = vec.norm(np.diff(before[:, 2:], axis=0)) * 30 < 0.03 * LEG
    hips, bench = before[:, :2].mean(axis=1), builders.link("Bench", None)
    bench.location = hips[hips[:, 2].argmin()] + (0.8, 0.3, 0.06)
    for degrees in range(-135, 181, 45):
        bench.rotation_euler.z = math.radians(degrees)
        (landing,) = api.warp(rig, marks=[api.Mark(bench, part="HIPS")]).landings
        after = scenes.joints(rig, frames, JOINTS)
        assert vec.norm(after[landing.frame - 1, :2].mean(axis=0) - bench.location) < 0.002 * LEG
        assert landing.angle < 1
        assert vec.norm(np.diff(after[:, 2:], axis=0))[still].mean() * 30 < 0.015 * LEG
