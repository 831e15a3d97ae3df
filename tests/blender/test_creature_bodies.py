"""Animals with wings, collar bones and tipped rests, measured from Blender's evaluated skin."""

import bpy
import numpy as np
import pytest
import scenes
from beasts import CYCLE, DEER, FACES
from menagerie import quadruped, tipped
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.scene import builders
from posewright.core.anim.rest_pose import counted_from
from posewright.core.math import quat, vec
from posewright.services import selection

FRAMES = range(1, CYCLE + 2)


def skinned(skeleton):
    """An armature with the boxes of its skin as a mesh."""
    rig, skin = builders.build_armature(skeleton), skeleton.skin
    starts = range(0, len(skin.points), 8)
    mesh = bpy.data.meshes.new("Hide")
    mesh.from_pydata(skin.points.tolist(), [], [[n + i for i in f] for n in starts for f in FACES])
    body = builders.link(mesh.name, mesh)
    for start in starts:
        group = body.vertex_groups.new(name=skeleton.names[skin.owners[start]])
        group.add(range(start, start + 8), 1.0, "REPLACE")
    body.parent = rig
    body.modifiers.new("Armature", "ARMATURE").object = rig
    return rig


def assert_on_four_paws(rig, specimen):
    """Each paw is on the floor and still while the trot has it down, and nothing is under it."""
    skin, skeleton = np.array([scenes.skin(rig, frame) for frame in FRAMES]), specimen.skeleton
    assert skin[..., 2].min() > -0.015
    for chain in DEER.legs:
        foot = specimen.chains[chain][-1]
        paw = skin[:, np.isin(skeleton.skin.owners, [foot, *skeleton.below(foot)])]
        down = DEER.stance(chain, CYCLE)
        assert paw[:-1][down, :, 2].min(axis=1).max() < 0.015
        assert vec.norm(np.diff(paw, axis=0))[down].min(axis=1).mean() * 30 < 0.05
        assert paw[..., 2].min(axis=1).max() > 0.05


def test_wings_horns_and_collar_bones_are_no_arms():
    specimen = quadruped(4, {"wings", "horns", "collars", "ears"})
    rig = skinned(specimen.standing)
    report = api.retarget(scenes.animal(DEER, moving=True), rig)
    assert report.warnings == []
    assert_on_four_paws(rig, specimen)
    found = api.inspect(rig)
    assert (found["rest_pose"], found["doubts"]) == ("standing on 4 legs", [])
    assert found["chains"]["girdle2.L"] == ["strut2.L", "collar2.L"]
    assert found["chains"]["wing.R"][:2] == ["wing0.R", "wing1.R"]


TIPS = {
    "nose down": quat.from_axis_angle(vec.LEFT, np.pi / 2),
    "on its back": quat.from_axis_angle(vec.FORWARD, np.pi),
    "anyhow": quat.normalize(np.array([0.3, -0.5, 0.7, 0.2])),
}


@pytest.mark.parametrize("tip", TIPS)
def test_a_character_that_rests_tipped_trots_as_one_that_stands(tip):
    specimen, source = quadruped(5, {"root", "ears"}), scenes.animal(DEER, moving=True)
    rig, level = (skinned(tipped(specimen.standing, q)) for q in (TIPS[tip], quat.IDENTITY))
    for each in (rig, level):
        assert api.retarget(source, each).warnings == []
    assert_on_four_paws(rig, specimen)
    bones = [name for name in specimen.standing.names if "tail" not in name]  # that drags
    assert_allclose(*(scenes.joints(each, FRAMES, bones) for each in (rig, level)), atol=2e-3)
    assert api.inspect(rig)["chains"] == api.inspect(level)["chains"]


def trotting(tip):
    """A deer that rests tipped, and stands in its action."""
    rig = builders.build_armature(tipped(DEER.skeleton, tip))
    builders.key_clip(rig, counted_from(DEER.trot(), tipped(DEER.skeleton, tip)), "Trot")
    return rig


def test_a_tipped_rest_is_warped_as_one_that_stands():
    rig, level = trotting(TIPS["nose down"]), trotting(quat.IDENTITY)
    for each in (rig, level):
        api.warp(each, speed_scale=1.2, foot_ik=True)
    assert_allclose(scenes.joints(rig, FRAMES), scenes.joints(level, FRAMES), atol=1e-3)


def test_follow_takes_a_tipped_source_and_a_tipped_character():
    skeleton, paths = quadruped(5, {"root"}).standing, []
    for tip in (TIPS["nose down"], quat.IDENTITY):
        rig = skinned(tipped(skeleton, tip))
        api.follow(trotting(tip), rig, 0)
        paths.append(scenes.joints(rig, FRAMES))
    assert np.ptp(paths[1][..., 1], axis=0).max() > 0.5
    assert_allclose(*paths, atol=1e-3)


def imported(path):
    before = set(bpy.data.objects)
    bpy.ops.import_scene.gltf(filepath=str(path))
    return next(obj for obj in set(bpy.data.objects) - before if obj.type == "ARMATURE")


@pytest.mark.long
def test_the_fox_on_the_dragon_and_the_dragon_on_itself(corpus, empty_scene):
    fox, dragon = (imported(corpus / name) for name in ("rigs/fox.glb", "wild/dragon.glb"))
    for name in ("Walk", "Run"):
        actions.assign(fox, selection.pick_action(fox, name))
        report = api.retarget(fox, dragon)
        assert report.warnings == []
        assert report.slide < 4  # the paws of its hand-keyed walk go back unevenly
        assert report.ground_error < 1
        frames = range(report.frame_start, report.frame_end + 1, 3)
        assert min(scenes.skin(dragon, frame)[:, 2].min() for frame in frames) > -0.015
    flier = imported(corpus / "wild/dragon.glb")
    api.retarget(flier, dragon)
    tips = [scenes.joints(rig, range(1, 13), ["wing_tip_l"])[:, 0, 2] for rig in (flier, dragon)]
    assert np.ptp(tips[0]) > 3
    assert np.abs(tips[0] - tips[1]).max() < 0.15
