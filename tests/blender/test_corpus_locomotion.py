"""Real rigs on stairs, round corners and at a stop, measured from Blender's evaluated pose."""

import json

import bpy
import gauges
import numpy as np
import pytest
import scenes
from gauges import Walk

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.services import selection
from posewright.services.demo.land import grid

pytestmark = pytest.mark.long


def character(corpus, folder, file, action=None):
    """The rig with one of its own actions or else a captured walk, and its bones by role."""
    if action:
        file_import.open_file(corpus / "rigs" / file)
    else:
        clip = corpus / "clips/accad_walk.bvh"
        api.retarget_file(clip, corpus / "rigs" / file, folder / "o.bvh", start_at_character=True)
    rig = selection.pick_armature(None, True)
    if action:
        actions.assign(rig, selection.pick_action(rig, action))
    return rig, json.loads((corpus / "truth.json").read_text()).get(f"rigs/{file}")


def stairs(tread):
    """Eight risers of 15 cm up along -Y from 2 m on, a landing, and eight down."""
    risers = 2 + tread * np.arange(16) + 2 * (np.arange(16) >= 8)

    def height(x, y):
        return 0.15 * (8 - np.abs(np.searchsorted(risers, -y) - 8)) + 0 * x

    ys = np.sort([2, -14, *(-risers - 1e-4), *(-risers + 1e-4)])
    return builders.build_ground("Stairs", *grid(height, np.array([-1.0, 1.0]), ys))


def treads_taken(report, walk):
    """The tread under the toes in each footprint, counted from the floor."""
    found, lifted = [], {}
    for contact in sorted(report.contacts, key=lambda each: each.start):
        if contact.start - lifted.get(contact.leg, -99) > 4:
            toe = walk.joints[f"toe.{contact.leg[-1]}"]
            found.append(toe[(contact.start + contact.end) // 2 - report.frame_start, 2] / 0.15)
        lifted[contact.leg] = contact.end
    return np.floor(np.array(found) + 0.1).astype(int)


@pytest.mark.parametrize(
    ("file", "action", "tread"),
    [
        ("m2m_female.glb", None, 0.25),
        ("rocketbox.fbx", None, 0.3),
        ("banana.vrm", None, 0.35),
        ("quaternius.glb", "Walk_Loop", 0.28),
        ("quaternius.glb", "Jog_Fwd_Loop", 0.3),
    ],
)
def test_a_walk_takes_one_tread_a_step_and_a_jog_two(corpus, tmp_path, file, action, tread):
    rig, roles = character(corpus, tmp_path, file, action)
    path = builders.build_path("Path", np.outer([0, 5.5, 11], [0, -1, 0]))
    report = api.warp(rig, path=path, ground=stairs(tread))
    taken = treads_taken(report, Walk.of(rig, roles, report.frame_start, report.frame_end, False))
    assert (taken.max(), taken[-1]) == (8, 0)
    assert np.abs(np.diff(taken)).max() == (2 if "Jog" in str(action) else 1)
    assert (report.slide < 3, report.ground_error < 1) == (True, True)


def ring(radius):
    angles = np.linspace(0, 1.5 * np.pi, 25)
    points = radius * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=-1)
    return builders.build_path("Ring", points)


def test_a_jog_on_a_circle_of_four_metres_leans_inward(corpus, tmp_path):
    rig, roles = character(corpus, tmp_path, "quaternius.glb", "Jog_Fwd_Loop")
    path, leans = ring(4.0), []
    for lean in (0.0, 1.0):
        report = api.warp(rig, path=path, speed=3.5, lean=lean)
        joints = Walk.of(rig, roles, report.frame_start, report.frame_end, False).joints
        head, feet = joints["head"], np.concatenate([joints["foot.L"], joints["foot.R"]])
        inward = gauges.length(feet[:, :2]).mean() - gauges.length(head[:, :2]).mean()
        leans.append(np.arctan2(inward, head[:, 2].mean() - feet[:, 2].mean()))
    assert leans[1] - leans[0] == pytest.approx(np.arctan(3.5**2 / 4 / 9.81), rel=0.2)
    assert report.slide < 3


@pytest.mark.parametrize(
    ("file", "action"),
    [("quaternius.glb", "Jog_Fwd_Loop"), ("fox.glb", "Walk"), ("fox.glb", "Run")],
)
def test_nothing_moves_while_the_speed_is_keyed_to_nothing(corpus, tmp_path, file, action):
    rig, _ = character(corpus, tmp_path, file, action)
    report = api.warp(rig, frames=220, speed_scale={20: 1, 45: 0, 170: 0, 195: 1})
    bpy.context.view_layer.update()
    standing, going = (scenes.joints(rig, range(a, a + 20, 3)) for a in (95, 198))
    a_second = report.authored_speed
    assert np.ptp(standing, axis=0).max() < 0.003 * a_second
    assert np.ptp(going, axis=0).max() > 0.5 * a_second
