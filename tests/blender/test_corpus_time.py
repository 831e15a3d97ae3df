"""Loops made from raw takes, measured as Blender plays them round and round.

With `-s`, each prints the figures that docs/measurements.md sums up.
"""

import json

import numpy as np
import pytest
from gauges import Walk, length

from posewright import api
from posewright.services import selection

pytestmark = pytest.mark.long


def loop_figures(corpus, take, folder):
    """Return the report, the feet's slide, and the sharpest change of speed over the take's."""
    roles = json.loads((corpus / "truth.json").read_text())["rigs/m2m_female.glb"]
    api.retarget_file(take, corpus / "rigs/m2m_female.glb", folder / "take.bvh", foot_ik=False)
    rig = selection.pick_armature(None, True)
    if rig.posewright.result:
        api.apply_stack(rig)
    report = api.warp(rig)
    whole = Walk.of(rig, roles, report.frame_start, report.frame_end, skin=False)
    report = api.warp(rig, loop=True)
    period = report.frame_end - report.frame_start
    laps = Walk.of(rig, roles, report.frame_start, report.frame_start + 2 * period)

    def sharpest(walk, frames):
        joints = np.array(list(walk.joints.values()))[:, frames]
        return length(np.diff(joints, 2, axis=1)).max(axis=1)

    cut = slice(max(report.loop_start - report.frame_start - 1, 0), report.loop_end + 1)
    ratio = (sharpest(laps, slice(None)) / sharpest(whole, cut)).max()
    # A foot rolls over its heel and then its ball, so the stillest point of its skin counts.
    slips = np.array([length(np.diff(skin[..., :2], axis=0)).min(axis=1) for skin in laps.skins])
    slips *= 100 * laps.fps / laps.leg
    planted = np.zeros((2, period), bool)
    for each in report.contacts:
        frames = slice(each.start - report.frame_start, each.end - report.frame_start)
        planted["LR".index(each.leg[-1]), frames] = True
    return report, float(slips[np.tile(planted, 2)].mean()), float(ratio)


@pytest.mark.parametrize("take", ["B12_WalkTurnRight90", "B23_SideStepRight", "C03_Run"])
def test_a_raw_take_is_made_a_loop_that_travel_repeats(corpus, take, tmp_path):
    report, slide, ratio = loop_figures(corpus, corpus / f"locomotion/Male1_{take}.bvh", tmp_path)
    print(f"\n{take:22}{report.loop_start} to {report.loop_end}  {slide=:.2f}  {ratio=:.2f}")
    assert report.warnings == []
    assert (slide < 3, report.slide < 1, ratio < 1.3) == (True, True, True)
    rig = selection.pick_armature(None, True)
    api.apply_stack(rig)
    assert api.warp(rig, frames=120).warnings == []
