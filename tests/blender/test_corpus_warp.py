"""Warps of real walks, measured from Blender's evaluated pose and skin.

With `-s`, each prints the figures that docs/measurements.md sums up.
"""

import json
from math import radians

import bpy
import gauges
import numpy as np
import pytest
import scenes
import terrains
from gauges import Walk
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.services import selection

pytestmark = pytest.mark.long

SOURCES = {
    "m2m_female.glb": None,  # accad_walk is retargeted to these
    "rocketbox.fbx": None,
    "banana.vrm": None,
    "Walk_Loop": "quaternius.glb",
    "Jog_Fwd_Loop": "quaternius.glb",
}


class Case:
    def __init__(self, corpus, name, folder):
        self.name, self.loops, file = name, bool(SOURCES[name]), SOURCES[name] or name
        self.roles = json.loads((corpus / "truth.json").read_text())[f"rigs/{file}"]
        if self.loops:
            file_import.open_file(corpus / "rigs" / file)
        else:
            clip = corpus / "clips/accad_walk.bvh"
            api.retarget_file(
                clip, corpus / "rigs" / file, folder / "o.bvh", start_at_character=True
            )
        self.rig = selection.pick_armature(None, True)
        if self.loops:
            actions.assign(self.rig, selection.pick_action(self.rig, name))
        self.frames = tuple(map(round, self.rig.animation_data.action.frame_range))
        self.source = Walk.of(self.rig, self.roles, *self.frames, skin=False)

    def warp(self, label, height=None, **options):
        report = api.warp(self.rig, **options)
        walk = Walk.of(self.rig, self.roles, report.frame_start, report.frame_end)
        rate, steps = report.play_rate or 1.0, report.frame_end - report.frame_start
        stance = gauges.retimed(self.source.stance(), rate, steps, self.loops)
        slide = walk.slide(stance, in_place=self.loops and "frames" not in options)
        gaps = walk.gaps(height or terrains.flat(0.0))
        gap, through = np.abs(gaps[:, :-1][stance]).max(), max(-gaps.min(), 0.0)
        pop = walk.pop() / self.source.pop() / rate**2
        print(
            f"\n{self.name:15}{label:13}slide {slide:4.1f}  gap {gap:4.1f}  through {through:4.1f}"
            f"  pop {pop:4.2f}  least bend {walk.knees().min():5.1f}",
            end=" ",
        )
        assert slide < 3
        assert gap < 2
        assert through < 2
        assert pop < 2.2
        assert walk.knees().min() > min(self.source.knees().min(), 0) - 2
        for ours, theirs in zip(walk.bones("L"), self.source.bones("L"), strict=True):
            assert_allclose(gauges.length(ours), gauges.length(theirs).mean(), rtol=1e-3)
        return walk, walk.velocity(stance)


@pytest.fixture(params=SOURCES)
def case(request, corpus, tmp_path):
    return Case(corpus, request.param, tmp_path)


def test_speed_and_direction(case):
    before = scenes.evaluated(case.rig, range(case.frames[0], case.frames[1], 5))
    api.warp(case.rig, speed_scale=1.0, angle=0.0, foot_ik=False)
    after = scenes.evaluated(case.rig, range(case.frames[0], case.frames[1], 5))
    assert_allclose(after, before, atol=1e-4)

    velocity = case.source.velocity(case.source.stance())
    for scale in (0.8, 1.2):
        _, new = case.warp(f"speed {scale}", speed_scale=scale)
        print(f" speed off {100 * (gauges.length(new) / gauges.length(velocity) / scale - 1):.1f}%")
        assert gauges.length(new) == pytest.approx(scale * gauges.length(velocity), rel=0.02)
    walk, new = case.warp("60 degrees", angle=radians(60))
    turned = gauges.apart(gauges.azimuth(new), gauges.azimuth(velocity))
    chest = gauges.apart(walk.facing(), case.source.facing())
    print(f" turned {turned:.1f}  chest {chest:.1f}")
    assert turned == pytest.approx(60, abs=2)
    assert abs(chest) < 5


def test_ground(case):
    travel = {"frames": 70} if case.loops else {}
    for name, height in gauges.GROUNDS.items():
        ground = gauges.ground(name, reach=22.0 if "Jog" in case.name else 9.0)
        case.warp(name, height, ground=ground, **travel)
        if name in ("hills", "stairs"):
            together = {"speed_scale": 1.2, "angle": radians(60)}
            case.warp(f"all, {name}", height, ground=ground, **together, **travel)


def test_the_fox_walks_the_hills(corpus):
    file_import.open_file(corpus / "rigs/fox.glb")
    rig, size = selection.pick_armature(None, True), 60.0
    path = builders.build_path("Path", size * np.array([[0, 0, 0], [1, -3, 0], [-1, -6, 0]]))
    ground, action = gauges.ground("hills", 8.0, size), selection.pick_action(rig, "Walk")
    report = api.warp(rig, action=action, path=path, ground=ground)
    paws = {
        "leg.L": "b_LeftFoot02_018",
        "leg.R": "b_RightFoot02_022",
        "leg2.L": "b_LeftHand_011",
        "leg2.R": "b_RightHand_08",
    }
    assert {contact.leg for contact in report.contacts} == set(paws)
    assert (report.warnings, report.slide < 6) == ([], True)  # its paws skid between contacts
    (mesh,) = (obj for obj in bpy.data.objects if obj.find_armature() == rig)
    for contact in report.contacts[4:24]:
        group = mesh.vertex_groups[paws[contact.leg]].index
        own = [
            any(g.group == group and g.weight > 0.5 for g in v.groups) for v in mesh.data.vertices
        ]
        x, y, z = scenes.skin(rig, (contact.start + contact.end) // 2)[own].T / size
        assert abs((z - terrains.hills(x, y)).min()) < 0.02


def test_a_cycle_cut_from_mixed_capture_has_real_steps(corpus):
    file_import.open_file(corpus / "clips/cmu_jumps.bvh")
    report = api.warp(selection.pick_armature(None, True), frames=600)
    assert len(report.contacts) < 30
    assert report.slide < 3
