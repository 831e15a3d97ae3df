"""Real animals with a tipped rest or a missing leg."""

import math

import bpy
import numpy as np
import pytest
import scenes
from beasts import CYCLE, DEER
from driving import LEFT, WALK
from mathutils import Matrix

from posewright import api
from posewright.bridge.controls.rig_reader import read_body
from posewright.bridge.io import file_import
from posewright.core.anim.rest_pose import carried
from posewright.core.matching.live import Keys
from posewright.core.math import quat, vec
from posewright.core.rig.body.animal import find_animal
from posewright.properties.matching_store import LibrarySource, write_sources
from posewright.services import files, selection
from posewright.services.matching.drive import Drive
from support import anonymous

pytestmark = pytest.mark.long


def opened(path):
    file_import.open_file(path, 30)
    file_import.set_fps(30)
    rig = selection.pick_armature(None, animated=False)
    files.prepare(rig, True)
    return rig


@pytest.mark.parametrize(
    ("file", "legs"),
    [("wild/dragon.glb", 4), ("rigs/fox.glb", 4), ("wild/trex.glb", 0), ("wild/eagle.glb", 0)],
)
def test_the_same_legs_are_found_however_it_rests(corpus, empty_scene, file, legs):
    skeleton = read_body(opened(corpus / file))
    turns = [quat.from_axis_angle(vec.LEFT, math.radians(d)) for d in (-20, 10, 30, 55, 90)]
    turns += [*vec.unit(np.random.default_rng(1).normal(size=(2, 4)))]
    upright = find_animal(skeleton, {})
    assert (len(upright.legs) if upright else 0) == legs
    for each in (skeleton, anonymous(skeleton)):
        for turn in turns:
            body = find_animal(carried(each, turn, np.zeros(3)), {})
            assert (body and body.limbs) == (upright and upright.limbs)


def test_a_tipped_fox_on_three_legs_trots_and_drives(corpus, empty_scene):
    fox = opened(corpus / "rigs/fox.glb")
    bpy.context.view_layer.objects.active = fox
    bpy.ops.object.mode_set(mode="EDIT")
    first = fox.data.edit_bones["b_LeftUpperArm_09"]
    for bone in [*first.children_recursive, first]:
        fox.data.edit_bones.remove(bone)
    bpy.ops.object.mode_set(mode="OBJECT")
    for obj in (fox, *(child for child in fox.children if child.type == "MESH")):
        obj.data.transform(Matrix.Rotation(0.5, 4, "X"))

    report = api.retarget(scenes.animal(DEER, moving=True), fox)
    assert "3 legs and lacks 'leg2.L'" in " ".join(report.warnings)
    paw, head = scenes.joints(fox, range(1, CYCLE + 2), ["b_RightHand_08", "b_Head_05"]).swapaxes(
        0, 1
    )
    speeds = vec.norm(np.diff(paw[:, :2], axis=0)) * 30 / 49
    assert speeds[DEER.stance("leg2.R", len(speeds))].mean() < 0.02
    assert head[:, 2].min() > 40

    write_sources(fox.posewright, [LibrarySource(str(corpus / "rigs/fox.glb"))])
    drive = Drive.start(fox)
    start = drive.live.capsule.place.copy()
    for _ in range(45):
        drive.step(WALK)
    assert vec.norm(drive.live.capsule.place - start) > 49
    drive.cancel()


@pytest.mark.parametrize("pitch", [0.0, 1.0])
def test_drive_stays_on_its_capsule_when_the_rig_was_moved(corpus, empty_scene, pitch):
    fox = opened(corpus / "rigs/fox.glb")
    for obj in (fox, *(child for child in fox.children if child.type == "MESH")):
        obj.data.transform(Matrix.Rotation(pitch, 4, "X"))
    write_sources(fox.posewright, [LibrarySource(str(corpus / "rigs/fox.glb"))])
    ways = []
    for place in ((0, 0, 0), (200, 150, 0)):  # the second takes its library from the cache
        fox.location = place
        drive, way = Drive.start(fox), []
        for keys in [WALK] * 30 + [Keys(LEFT)] * 30 + [Keys(-LEFT)] * 40:
            drive.step(keys)
            way.append(drive.live.pose.positions[0] - place)
        drive.cancel()
        ways.append(way)
    assert np.abs(np.subtract(*ways)).max() < 0.5
