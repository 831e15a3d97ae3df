"""Part of a body on one of the character's actions, measured on what Blender evaluates."""

import bpy
import numpy as np
import pytest
import scenes
from linking import load
from numpy.testing import assert_allclose
from partial_motion import CYCLE, PLAIN, key, local, walking, waver

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.scene import builders
from posewright.core.errors import PosewrightError
from posewright.core.math import quat
from posewright.services.stack import auto_update
from support import ACTOR_FIGURE, BRUTE, OPEN_WALK, WALK, degrees_between, edited

ARM = ["clavicle.L", "upper_arm.L", "forearm.L", "hand.L"]
LEGS = ["hips", "thigh.L", "shin.L", "foot.L", "toe.L", "thigh.R", "shin.R", "foot.R"]


@pytest.mark.parametrize(
    ("part", "changed"),
    [
        ("UPPER_BODY", {"spine2", "head", "forearm.L", "index1.L", "upper_arm.R"}),
        ("ARMS", {"forearm.L", "index1.L", "upper_arm.R"}),
        ("LEFT_ARM", {"forearm.L", "index1.L"}),
        ("RIGHT_ARM", {"upper_arm.R"}),
        ("HEAD", {"head"}),
        ("HANDS", {"index1.L"}),
        (["head", "index.L"], {"head", "index1.L"}),
    ],
)
def test_the_part_is_the_sources_and_the_rest_is_the_actions(target, part, changed):
    bones = ["spine2", "head", "forearm.L", "index1.L", "upper_arm.R", *LEGS]
    frames, source = range(1, 34, 8), waver(33)
    api.retarget(source, target, **PLAIN)
    alone = local(target, frames, bones)
    api.remove_stack(target)
    walk = walking(target)
    base, feet = local(target, frames, bones), scenes.joints(target, frames, LEGS)
    keys = scenes.keys(target)

    report = api.retarget(source, target, onto=walk, part=part, **PLAIN)
    wanted = np.where(np.isin(bones, list(changed))[:, None], alone, base)
    assert degrees_between(local(target, frames, bones), wanted).max() < 0.1
    assert degrees_between(alone, base)[:, :5].max(axis=0).min() > 3
    assert_allclose(scenes.joints(target, frames, LEGS), feet, atol=1e-4)
    assert report.action != walk
    assert scenes.keys(target, walk) == keys
    assert not report.warnings
    assert report.contacts
    assert report.slide < 1


@pytest.mark.parametrize("root_motion", ["KEEP", "ROOT", "OBJECT"])
def test_a_cycle_walks_on_under_a_longer_part(target, root_motion):
    walk = walking(target, root_motion=root_motion)
    base = scenes.joints(target, [1, 9, 33], LEGS)
    report = api.retarget(waver(90), target, onto=walk, part="UPPER_BODY", **PLAIN)
    assert (report.frame_start, report.frame_end) == (1, 90)
    stride = base[2, 0] - base[0, 0]
    assert_allclose(scenes.joints(target, [73], LEGS)[0], base[1] + 2 * stride, atol=2e-3)
    assert report.slide < 1
    assert not report.warnings


def test_an_action_that_is_no_cycle_holds_its_end_and_the_report_says_so(target):
    walk = walking(target, OPEN_WALK.take(np.arange(20)))
    end = scenes.joints(target, [20], LEGS)
    report = api.retarget(waver(40), target, onto=walk, part="ARMS", **PLAIN)
    assert_allclose(scenes.joints(target, [40], LEGS), end, atol=1e-4)
    assert any("holds its last pose from frame 20" in each for each in report.warnings)


def test_a_short_part_starts_late_and_eases_in_and_out(target):
    walk, frames = walking(target, WALK), range(1, 98)
    base = local(target, frames, ARM)
    api.retarget(waver(40), target, onto=walk, part="LEFT_ARM", part_delay=20, **PLAIN)
    shown = local(target, frames, ARM)
    away = degrees_between(shown, base).max(axis=1)
    assert max(away[:20].max(), away[60:].max()) < 0.1
    assert away[28:52].min() > 40
    assert degrees_between(shown[1:], shown[:-1]).max() < away.max() / 4


def test_two_cycles_make_a_cycle(target):
    walk = walking(target)
    report = api.retarget(waver(61, swings=1), target, onto=walk, part="ARMS", **PLAIN)
    assert report.frame_end == 65
    ends = local(target, [1, 65], ARM + LEGS[1:])
    assert degrees_between(*ends).max() < 0.1


def test_a_turn_of_the_head_that_moves_no_joint_is_no_cycle(target):
    walk, source = walking(target, WALK), builders.build_armature(ACTOR_FIGURE.skeleton)
    base = local(target, [80], ["head"])
    key(source.pose.bones["Head"], "rotation_quaternion", f1=(1, 0, 0, 0), f30=(1, 0, 0.5, 0))
    api.retarget(source, target, onto=walk, part="HEAD", **PLAIN)
    assert degrees_between(local(target, [80], ["head"]), base).max() < 0.1


def test_a_pose_holds_throughout(target):
    walk = walking(target)
    api.retarget(waver(1), target, onto=walk, part="HANDS", **PLAIN)
    curled = local(target, [1, 17, 33], ["index1.L"])
    assert degrees_between(curled, curled[0]).max() < 0.1
    assert degrees_between(curled, quat.IDENTITY).min() > 20


@pytest.mark.parametrize("root_motion", ["KEEP", "OBJECT"])
def test_the_lower_body_brings_its_travel(target, root_motion):
    frames, source = range(1, 34, 8), scenes.actor(CYCLE)
    api.retarget(source, target, **PLAIN)
    legs = scenes.joints(target, frames, LEGS)
    api.remove_stack(target)
    api.retarget(waver(33), target, root_motion=root_motion, **PLAIN)
    arm, wave = local(target, frames, ARM), api.apply_stack(target)
    report = api.retarget(source, target, onto=wave, part="LOWER_BODY", **PLAIN)
    assert_allclose(scenes.joints(target, frames, LEGS), legs, atol=1e-4)
    assert degrees_between(local(target, frames, ARM), arm).max() < 0.1
    assert report.slide < 1


def test_a_source_with_no_legs_rides_on_the_walk(target):
    walk = walking(target)
    feet = scenes.joints(target, [5, 25], LEGS)
    torso = edited(ACTOR_FIGURE.skeleton, remove=("LeftUpLeg", "RightUpLeg"))
    report = api.retarget(waver(33, skeleton=torso), target, onto=walk, part="UPPER_BODY")
    assert_allclose(scenes.joints(target, [5, 25], LEGS), feet, atol=1e-4)
    elbow, wrist = scenes.joints(target, [17], ["forearm.L", "hand.L"])[0]
    assert wrist[2] - elbow[2] > 0.8 * np.linalg.norm(wrist - elbow)
    assert report.slide < 1
    assert report.body_depth is not None


def test_the_figures_are_of_the_feet_that_play(target):
    walk = walking(target, foot_ik=False, scale=1.5 * BRUTE.build.leg / ACTOR_FIGURE.build.leg)
    report = api.retarget(waver(33), target, onto=walk, part="ARMS", **PLAIN)
    assert report.slide > 10
    assert any("A foot slides" in each and "goes on to" in each for each in report.warnings)


def test_time_changes_the_part_and_warps_and_pins_the_whole(target):
    walk = walking(target)
    base = scenes.joints(target, [1, 33], ["hips"])
    api.retarget(waver(33), target, onto=walk, part="RIGHT_ARM", mirror=True, **PLAIN)
    assert_allclose(scenes.joints(target, [1, 33], ["hips"]), base, atol=1e-4)
    elbow, wrist = scenes.joints(target, [17], ["forearm.R", "hand.R"])[0]
    assert wrist[2] - elbow[2] > 0.8 * np.linalg.norm(wrist - elbow)
    report = api.warp(target, speed_scale=1.3)
    travel = np.diff(scenes.joints(target, [1, report.frame_end], ["hips"])[:, 0, 1])
    speed = travel[0] / (report.frame_end - 1)
    assert speed == pytest.approx(1.3 * (base[1, 0, 1] - base[0, 0, 1]) / 32, rel=0.06)
    assert target.posewright.base_action == walk
    assert report.slide < 2


def test_the_sidebar_updates_and_remove_puts_everything_back(target):
    walk, source, stack = walking(target), waver(33), target.posewright
    bpy.context.view_layer.objects.active = target
    scenes.go_to(5)
    before = scenes.state()
    stack.source = source
    bpy.ops.posewright.retarget()
    stack.part.part = "CHAINS"
    assert "No chain is chosen" in stack.error
    bpy.ops.posewright.part_chain(chain="head")
    assert not stack.error
    assert stack.result.name == f"Wave over {walk.name}"

    path = 'pose.bones["hips"].location'
    hips = scenes.joints(target, [5], ["hips"])
    for curve in (each for each in actions.curves(walk, target) if each.data_path == path):
        for point in curve.keyframe_points:
            point.co.y += 0.1
    auto_update.refresh({walk.session_uid})
    assert np.linalg.norm(scenes.joints(target, [5], ["hips"]) - hips) > 0.15
    api.remove_stack(target)
    assert scenes.state()["data"] == before["data"]
    assert actions.assigned(target)[0] == walk
    assert (stack.part.part, stack.base_action) == ("WHOLE_BODY", None)


def test_a_part_goes_on_to_the_last_result_or_to_an_action_that_does_not_play(target):
    first = api.retarget(scenes.actor(CYCLE), target, **PLAIN).action
    keys, source = scenes.keys(target), waver(33)
    api.retarget(source, target, part="HEAD", **PLAIN)
    api.remove_stack(target)
    assert actions.assigned(target)[0] == first
    assert scenes.keys(target) == keys

    actions.assign(target, None)
    before = scenes.state()
    api.retarget(source, target, onto=first, part="HEAD", **PLAIN)
    scenes.go_to(20)
    api.remove_stack(target)
    scenes.go_to(before["frame"])
    assert scenes.state() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"part": "TORSO"}, "must be one of"),
        ({"part": ["armm.L"]}, "Did you mean 'arm.L'"),
        ({"part": []}, "one or more chains"),
        ({"part_delay": 3}, "Give 'part' too"),
        ({"part": "HANDS", "lod": 1}, "No chain runs"),
        ({"part": "ARMS", "onto": "Walk"}, "'onto' is 'Walk'"),
    ],
)
def test_a_wrong_part_changes_nothing(target, options, message):
    walking(target)
    source = waver(10)
    scenes.go_to(3)
    before = scenes.state()
    with pytest.raises(PosewrightError, match=message):
        api.retarget(source, target, **options)
    assert scenes.state() == before


def test_a_part_needs_an_action_of_the_character(target):
    source = waver(10)
    with pytest.raises(PosewrightError, match="has no action for the rest"):
        api.retarget(source, target, part="ARMS")
    with pytest.raises(PosewrightError, match="has no keys for the bones"):
        api.retarget(source, target, part="ARMS", onto=actions.assigned(source)[0])


@pytest.mark.long
@pytest.mark.parametrize("controls", ["AUTO", "IK"])
def test_a_control_rig_takes_a_part(rigify_file, controls):
    rig, frames = load(rigify_file).objects["rig"], range(1, 34, 8)
    source = waver(33)
    arm = [f"DEF-{name}" for name in ARM[1:]]
    rest = [f"DEF-{name}" for name in ("spine", "foot.L", "foot.R", "hand.R", "spine.006")]

    def bend():
        shoulder, elbow, wrist = scenes.joints(rig, frames, arm).swapaxes(0, 1)
        return np.degrees(quat.angle(quat.between(elbow - shoulder, wrist - elbow)))

    api.retarget(source, rig, **PLAIN)
    alone = bend()
    api.remove_stack(rig)
    walk = walking(rig, controls=controls)
    base = scenes.joints(rig, frames, rest)
    report = api.retarget(source, rig, onto=walk, part="LEFT_ARM", **PLAIN)
    assert_allclose(bend(), alone, atol=2)
    assert_allclose(scenes.joints(rig, frames, rest), base, atol=1e-3)
    assert not report.warnings
