"""Control rigs of other generators than Rigify, against the same figure with no rig on it."""

import bpy
import gauges
import generated_rigs
import numpy as np
import pytest
import scenes
from control_rigs import add_bones, add_copies, constrain, keyed, moving
from numpy.testing import assert_allclose
from posing import select

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.math import vec
from posewright.services.demo.character import build_character
from posewright.services.demo.gestures import make_gesture
from support import ACTOR_FIGURE, BRUTE, WALK, about, stance

FRAMES = range(1, 34, 4)
TURNED_WALK = WALK.take(np.arange(33)).rotated(about(vec.UP, 130))
BONES = [name for name in BRUTE.skeleton.names if name != "root"]
LIMBS = [f"{part}.{side}" for part in ("shin", "foot", "toe", "forearm", "hand") for side in "LR"]
NEAR = 0.01 * BRUTE.build.leg


@pytest.fixture
def source(empty_scene):
    return scenes.actor(TURNED_WALK)


def assert_alike(rig, plain, job):
    assert job(rig).warnings == job(plain).warnings
    ours, theirs = (scenes.evaluated(each, FRAMES, BONES) for each in (rig, plain))
    assert_allclose(ours[..., :3, 3], theirs[..., :3, 3], atol=NEAR)
    assert np.degrees(vec.angle(ours[..., :3, 1], theirs[..., :3, 1])).max() < 2


@pytest.mark.parametrize("skinned", [True, pytest.param(False, marks=pytest.mark.long)])
@pytest.mark.parametrize("kind", generated_rigs.KINDS)
def test_only_controls_are_keyed_and_the_deform_bones_follow(source, kind, skinned):
    rig, plain = (
        build_character(BRUTE) if skinned else builders.build_armature(BRUTE.skeleton)
        for _ in range(2)
    )
    controls = generated_rigs.KINDS[kind](rig)
    options = {"body_contact": False}
    assert_alike(rig, plain, lambda each: api.retarget(source, each, **options))
    assert keyed(rig) <= controls
    for each in (rig, plain):
        api.apply_stack(each)
    assert_alike(rig, plain, lambda each: api.warp(each, speed_scale=1.2, angle=0.4))
    assert keyed(rig) <= controls

    copy, copy_of_plain = (builders.build_armature(BRUTE.skeleton) for _ in range(2))
    sources = {copy: rig, copy_of_plain: plain}
    assert_alike(copy, copy_of_plain, lambda each: api.retarget(sources[each], each, **options))


@pytest.mark.parametrize("kind", ["stretch_chains", "reverse_feet"])
@pytest.mark.parametrize(
    ("mode", "goals"), [("AUTO", ["foot"]), ("FK", []), ("IK", ["foot", "hand"])]
)
def test_switches_are_found_by_what_they_do_and_are_put_back(source, kind, mode, goals):
    rig, plain = (builders.build_armature(BRUTE.skeleton) for _ in range(2))
    generated_rigs.KINDS[kind](rig)
    before = [dict(bone.items()) for bone in rig.pose.bones]
    api.retarget(source, plain, root_motion="ROOT")
    assert api.retarget(source, rig, controls=mode, root_motion="ROOT").warnings == []
    assert_allclose(*(scenes.joints(each, FRAMES, LIMBS) for each in (rig, plain)), atol=NEAR)
    used = {name for name in moving(rig) if name.startswith("goal_")}
    assert used == {f"goal_{part}.{side}" for part in goals for side in "LR"}
    api.remove_stack(rig)
    assert [dict(bone.items()) for bone in rig.pose.bones] == before


def test_the_torso_travels_and_a_tweak_is_keyed_only_if_it_is_posed(source):
    rig = builders.build_armature(BRUTE.skeleton)
    generated_rigs.stretch_chains(rig)
    scenes.go_to(1)  # Stretch To takes its length from the first pose that it sees
    rig.pose.bones["mid_thigh.L"].location.x = 0.1
    for _ in range(2):
        assert api.retarget(source, rig).warnings == []
        assert {name for name in keyed(rig) if name.startswith("mid_")} == {"mid_thigh.L"}
        assert "body" in moving(rig)
        assert "sway" not in moving(rig)
        scenes.go_to(5)


@pytest.mark.parametrize("kind", ["stretch_chains", "shadowed_legs"])
def test_a_generated_rig_follows_as_it_bakes(source, target, kind):
    generated_rigs.KINDS[kind](target)
    api.retarget(source, target, foot_ik=False, body_contact=False)
    expected = scenes.joints(target, FRAMES, BONES)
    api.remove_stack(target)
    api.follow(source, target, 0)
    assert_allclose(scenes.joints(target, FRAMES, BONES), expected, atol=NEAR)


def test_a_generated_rig_leads_a_follower(source, target):
    rig = builders.build_armature(BRUTE.skeleton)
    generated_rigs.stretch_chains(rig)
    api.retarget(source, rig)
    api.retarget(rig, target, foot_ik=False, body_contact=False)
    expected = scenes.joints(target, FRAMES)
    api.follow(rig, target, 0)
    assert_allclose(scenes.joints(target, FRAMES), expected, atol=1e-4)


def test_a_hand_pose_throws_no_switch_of_another_limb(target):
    generated_rigs.stretch_chains(target)
    clip, bones = make_gesture(ACTOR_FIGURE, "Hands/Fist")
    actor, plain = scenes.actor(clip), build_character(BRUTE)
    scenes.go_to(1)
    pose = api.create_pose(actor, "Fist", bones=bones, preview=False)
    before = dict(target.pose.bones["master"].items())
    for rig in (target, plain):
        select(rig)
        assert api.apply_pose(rig, pose).warnings == []
    assert dict(target.pose.bones["master"].items()) == before
    assert_allclose(*(scenes.joints(rig, [1], ["index3.L"]) for rig in (target, plain)), atol=NEAR)


def test_a_warp_hands_an_ik_spine_to_its_fk_controls(source):
    rig = builders.build_armature(BRUTE.skeleton)
    controls = generated_rigs.stretch_chains(rig)
    api.retarget(source, rig)
    api.apply_stack(rig)
    scenes.drop_curves(rig, lambda path: "spine" in path)
    rig.pose.bones["master"]["spine"], rig.pose.bones["chest"].location.z = 1.0, 0.3
    rig.update_tag()

    def stoop():
        hips, head = scenes.joints(rig, FRAMES, ["hips", "head"]).swapaxes(0, 1)
        return np.degrees(vec.angle(head - hips, vec.UP))

    before = stoop()
    assert before.min() > 15
    assert api.warp(rig, angle=0.6).warnings == []
    assert_allclose(stoop(), before, atol=3)
    assert rig.pose.bones["master"]["spine"] == 0
    assert keyed(rig) <= controls


def _hold(rig, bone):
    """Keep a bone's head where it rests, by a constraint that has no control."""
    limit = rig.pose.bones[bone].constraints.new("LIMIT_LOCATION")
    for axis, value in zip("xyz", rig.data.bones[bone].head_local, strict=True):
        for end in ("min", "max"):
            setattr(limit, f"use_{end}_{axis}", True)
            setattr(limit, f"{end}_{axis}", value)


@pytest.mark.parametrize(
    ("make", "bone"),
    [
        (add_copies, "hand.L"),
        (generated_rigs.helper_parents, "head"),
        (generated_rigs.stretch_chains, "half_forearm.R"),
    ],
)
def test_a_rig_that_would_be_torn_is_refused_and_left_as_it_was(source, target, make, bone):
    make(target)
    _hold(target, bone)
    scenes.go_to(1)
    before, animated = scenes.state(), target.animation_data is not None
    with pytest.raises(api.PosewrightError, match=f"would tear 'Brute' apart.*'{bone}'.*Mute"):
        api.retarget(source, target)
    assert (scenes.state(), target.animation_data is not None) == (before, animated)


def test_a_refusal_keeps_the_last_result(source, target):
    generated_rigs.reverse_feet(target)
    api.retarget(source, target)
    before = scenes.keys(target)
    _hold(target, "foot.R")
    with pytest.raises(api.PosewrightError, match=r"'foot\.R'.*set Limbs to FK"):
        api.update_stack(target)
    assert scenes.keys(target) == before


def test_a_prop_that_its_constraint_leaves_behind_is_no_tear(source):
    rig = builders.build_armature(BRUTE.skeleton)
    generated_rigs.reverse_feet(rig)
    add_bones(rig, [("sword", "hand.L", "hand.L", (0, -0.05, 0))])
    rig.data.bones["sword"].use_deform = True
    constrain(rig, "sword", "COPY_LOCATION", "c_root")
    assert api.retarget(source, rig).warnings == []


@pytest.mark.long
@pytest.mark.skipif(bpy.app.version < (4, 5), reason="the file was saved by Blender 5.0")
def test_cloudrig_walks_on_its_controls(corpus, empty_scene):
    file_import.open_file(corpus / "wild" / "cloudrig_human.blend")
    rig = bpy.data.objects["RIG-Cloud_Human"]
    bpy.context.scene.render.fps = 30
    source = scenes.actor(TURNED_WALK)
    assert api.retarget(source, rig).warnings == []
    assert all(rig.pose.bones[name].custom_shape for name in keyed(rig))
    assert not [
        name for name in moving(rig) if not name.startswith(("FK", "IK-F", "POLE", "TORSO"))
    ]
    parts = {"thigh": "Thigh_1", "shin": "Knee_1", "foot": "Foot", "toe": "Toes"}
    roles = {f"{role}.{s}": f"DEF-{name}.{s}" for role, name in parts.items() for s in "LR"}
    walk = gauges.Walk.of(rig, roles, 1, 33, skin=False)
    assert walk.slide(np.array([stance(32, side) for side in "LR"])) < 1.5
    assert walk.knees().min() > 0
