"""Followers are solved ahead while their source only plays its keys, and live otherwise."""

import bpy
import numpy as np
import pytest
import scenes
from following import assert_alike, baked_twin, camera_at, pose, turn
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.scene import builders
from posewright.bridge.scene.builders import duplicate as twin
from posewright.core.follow import look_ahead
from posewright.core.follow.pairing import Pairing
from posewright.services.demo.character import build_character
from posewright.services.follow import handlers
from support import ACTOR_FIGURE, SPROUT, WALK

FOREARM = WALK.skeleton.names[ACTOR_FIGURE.bones["forearm.L"]]
RUN = look_ahead.MOST_FRAMES // look_ahead.BODY_CONTACT_COST


@pytest.fixture
def solves(monkeypatch):
    """How many poses each real solve was given."""
    counts, solve = [], Pairing.solve

    def counted(self, level, clip, *rest):
        counts.append(len(clip))
        return solve(self, level, clip, *rest)

    monkeypatch.setattr(Pairing, "solve", counted)
    return counts


def live_pose(rig):
    """An edit is always solved live."""
    rig.update_tag(refresh={"OBJECT"})
    bpy.context.view_layer.update()
    return pose(rig)


def assert_as_live(rigs, frames):
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        played = [pose(rig) for rig in rigs]
        assert_allclose(played, [live_pose(rig) for rig in rigs], atol=2e-5, err_msg=str(frame))


def play(frames):
    for frame in frames:
        bpy.context.scene.frame_set(frame)


def test_copies_share_one_solve_for_a_run_of_frames(source, target, solves):
    crowd = [target, twin(target), twin(target)]
    for number, rig in enumerate(crowd):
        rig.location.x = number
    api.follow(source, crowd, 0)
    assert set(solves) == {3}  # starting solves only the current frame
    solves.clear()
    play([*range(1, 98), *range(97, 0, -1)])
    assert solves == [RUN] * (97 // RUN + 1)


def test_it_equals_the_live_solve_with_levels_pins_and_several_sources(source, target, solves):
    other = scenes.actor(WALK.take(np.arange(20, 97)))
    other.location, other.rotation_euler.z = (5, 5, 0), 2.0
    handle = builders.link("Handle", None)
    for frame in (1, 97):
        handle.location = (0.5, -0.3 - frame / 33, 1.2)
        handle.keyframe_insert("location", frame=frame)
    crowd = [twin(target) for _ in range(5)]
    for number, rig in enumerate(crowd):
        rig.location.x, rig.rotation_euler.z = 4 * number, number / 2
    camera_at(0, 0, 1)
    api.follow(source, crowd[0], 0, pins=[api.Pin("L", handle, 20, 60)])
    api.follow(other, crowd[1], 1.5)
    api.follow(source, crowd[2:], lod_distance=5, lod_band=1.0)
    assert_as_live(crowd, [-3, 1, 16, 40, 63, 64, 90, 120])
    assert max(solves) > len(crowd)
    assert max(solves) <= look_ahead.MOST_POSES


def test_a_bone_that_is_posed_over_a_playing_source(source, target, solves):
    baked = baked_twin(source, target)
    api.follow(source, target, 0)
    play([10])
    curves = [curve for curve in scenes.curves(source) if FOREARM in curve.data_path]
    for curve in curves:
        curve.mute = True
    turn(source, FOREARM, 0.0)
    play([11])
    turn(source, FOREARM, 1.5)
    solves.clear()
    play([12])
    assert solves == [1]
    assert np.abs(pose(target) - pose(baked)).max() > 0.1
    assert_as_live([target], [13])


def test_keys_that_change_before_follow_has_read_them(source, target):
    """A window reads them only once a drag is over."""
    api.follow(source, target, 0)
    play([30])
    before = pose(target)
    with handlers.paused():
        turn(source, FOREARM, 1.5)
        source.pose.bones[FOREARM].keyframe_insert("rotation_quaternion", frame=30)
        play([29])
    play([30])
    assert np.abs(pose(target) - before).max() > 0.1


def test_keys_that_a_script_edits_between_frames_are_read_at_the_next_edit(source, target):
    api.follow(source, follower := twin(target), 0)
    play([30])
    for curve in scenes.curves(source):
        if curve.data_path.endswith("location") and len(curve.keyframe_points) > 1:
            for key in curve.keyframe_points:
                key.co_ui.y += 0.3
    play([31])
    source.update_tag(refresh={"DATA"})
    played = pose(follower)
    assert_allclose(played, pose(baked_twin(source, target)), atol=1e-4)


def test_a_subframe_is_solved_live(source, target, solves):
    api.follow(source, target, 0)
    poses = []
    for frame, subframe in ((20, 0.0), (21, 0.0), (20, 0.5)):
        bpy.context.scene.frame_set(frame, subframe=subframe)
        poses.append(pose(target)[:, :3, 3])
    assert solves[-2:] == [RUN, 1]
    step = np.abs(poses[1] - poses[0]).max()
    assert np.abs(poses[2] - (poses[0] + poses[1]) / 2).max() < 0.2 * step


def test_a_follower_of_a_follower_is_solved_live(source, target, solves):
    last = build_character(SPROUT)
    api.follow(source, target, 0)
    api.follow(target, last, 0)
    solves.clear()
    play([5, 6])
    assert solves == [RUN, 1, 1]


def test_a_changed_setting_shows_on_frames_that_were_solved_ahead(source, target):
    api.follow(source, follower := twin(target), 0)
    play([5])
    follower.posewright.hands.arm_spacing = 0.3
    assert_alike(follower, baked_twin(source, target, arm_spacing=0.3), [6, 5])


def test_runs_are_dropped_when_memory_is_full(source, target, solves, monkeypatch):
    monkeypatch.setattr(look_ahead, "MOST_BYTES", 1)
    baked = baked_twin(source, target)
    api.follow(source, target, 0)
    solves.clear()
    assert_alike(target, baked, [5, 6, 70, 7])
    assert solves.count(RUN) == 3


def test_runs_are_longer_with_no_body_contact(source, target, solves):
    api.follow(source, target, 0, body_contact=False)
    solves.clear()
    play([5, 6])
    assert solves == [look_ahead.MOST_FRAMES]
