"""Clean Up on every kind of source, measured from what Blender evaluates."""

import bpy
import moving
import numpy as np
import pytest
import scenes
from rough import climbing, contact_error, jittered, zeroed

from posewright import api
from posewright.bridge.anim import sampling
from posewright.bridge.io import file_import
from posewright.core.math import vec
from posewright.properties.stack_json import read_report
from posewright.services import selection
from support import ACTOR_FIGURE, LANKY, OPEN_WALK, WALK, solve

FRAMES = range(1, 86)
ROUGH = zeroed(jittered(OPEN_WALK, 3), [40])


def shake(rig, frames=FRAMES):
    """The mean change of the joints' velocity from frame to frame."""
    return vec.norm(np.diff(scenes.joints(rig, frames), 2, axis=0)).mean()


def says(report, words):
    return any(words in each for each in report.warnings)


def test_a_noisy_walk_is_noticed_and_comes_out_near_the_clean_one(target):
    wanted = api.retarget(scenes.actor(OPEN_WALK), target)
    joints, noisy = scenes.joints(target, FRAMES), scenes.actor(jittered(OPEN_WALK, 1.5))
    assert not wanted.warnings and says(api.retarget(noisy, target), "degrees of jitter")
    before = vec.norm(scenes.joints(target, FRAMES) - joints).mean()
    report = api.retarget(noisy, target, clean_up=True)
    assert vec.norm(scenes.joints(target, FRAMES) - joints).mean() < min(0.02, before / 2)
    assert not report.warnings and contact_error(report.contacts, wanted.contacts) <= 2


def test_level_floor_keeps_every_planted_sole_on_the_floor(target):
    source = scenes.actor(climbing(OPEN_WALK, 0.3))
    assert says(api.retarget(source, target), "Level Floor")
    assert scenes.skin(target, 85)[:, 2].min() > 0.15
    assert not api.retarget(source, target, level_floor=True).warnings
    assert max(abs(scenes.skin(target, frame)[:, 2].min()) for frame in FRAMES[::6]) < 0.01


def test_the_sidebar_adds_the_step_and_each_setting_updates_the_result(target):
    api.retarget(scenes.actor(ROUGH), target)
    rough = shake(target)
    bpy.context.view_layer.objects.active = target
    bpy.ops.posewright.step_add(step="CLEANUP")
    assert shake(target) < rough / 4
    assert "dropped frame 41" in read_report(target.posewright)["warnings"][0]
    calm, target.posewright.cleanup.remove_jitter = shake(target), 0.0
    assert shake(target) > 3 * calm


@pytest.mark.parametrize("on_object", [False, True])
def test_an_own_action_is_cleaned_and_left_as_it_was(empty_scene, on_object):
    rig = scenes.actor(ROUGH)
    for frame, x in ((1, 0.0), (85, 0.02)) if on_object else ():
        rig.location.x = x
        rig.keyframe_insert("location", frame=frame)
    action, rough = rig.animation_data.action, scenes.keys(rig)
    report = api.warp(rig, clean_up=True)
    off = vec.norm(scenes.joints(rig, FRAMES, OPEN_WALK.skeleton.names) - OPEN_WALK.positions)
    assert off.mean() < 0.035 * ACTOR_FIGURE.build.leg and off[40].max() < 0.1
    assert says(report, "dropped frame 41")
    np.testing.assert_equal(scenes.keys(rig, action), rough)


def test_each_clip_of_a_sequence_is_cleaned(target):
    source = scenes.actor(ROUGH)
    clips = [api.SequenceClip(source)] * 2
    assert says(api.sequence(target, clips), "Add the Clean Up step")
    rough = shake(target)
    assert says(api.sequence(target, clips, clean_up=True), "dropped frame 41")
    assert shake(target) < rough / 4


@pytest.mark.long
def test_each_clip_of_a_library_is_cleaned(target):
    source, path = scenes.actor(jittered(WALK, 0.8)), moving.curve((0, 0, 0), (0, -4, 0))
    assert says(api.move(target, [source], path=path), "Add the Clean Up step")
    rough = shake(target, FRAMES[:60])
    assert not says(api.move(target, [source], path=path, clean_up=True), "Clean Up")
    assert shake(target, FRAMES[:60]) < rough / 2


@pytest.mark.long
def test_a_real_walk_with_jitter_drift_and_dropped_frames(corpus):
    file_import.open_file(corpus / "clips/accad_walk.bvh")
    clean = sampling.read_clip(selection.pick_armature(None, True), None)
    wanted = solve(clean, LANKY)
    metre = wanted.retargeted.source.body.leg_length() / 0.92
    joints = list(wanted.motion.body.roles.values())

    def off(result):
        apart = vec.norm(result.motion.clip.positions - wanted.motion.clip.positions)
        return apart[:, joints].mean() / LANKY.build.leg

    assert off(solve(clean, LANKY, clean_up=True, level_floor=True)) < 0.005
    frames_off = []
    for seed in range(10):
        rough = zeroed(climbing(jittered(clean, 4, seed), 0.25 * metre), [45, 46, 120])
        found = solve(rough, LANKY, clean_up=True, level_floor=True)
        frames_off.append(contact_error(found.contacts, wanted.contacts))
        assert off(found) < 0.03
    # About one draw of the noise in fifteen puts one end of one contact a frame further off.
    assert np.median(frames_off) <= 2 and sorted(frames_off)[-3] <= 2 and max(frames_off) <= 3
