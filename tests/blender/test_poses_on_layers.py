"""Poses, snippets and baked pose drivers show as they should when the NLA mixes the action."""

import bpy
import layering
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose
from posing import scramble, select

from posewright import api
from posewright.bridge.anim import actions, nla
from support import WALK

FRAMES, ARM = range(1, 26), ["upper_arm.L", "forearm.L"]


@pytest.fixture
def rig(target):
    target.pose.bones[ARM[1]].rotation_mode = "YXZ"
    api.retarget(scenes.actor(WALK.take(np.arange(25))), target)
    api.add_layer(target)
    for frame, angle in ((1, 0.3), (25, -0.5)):
        layering.turn(target, ARM[0], angle, frame)
    select(target)
    return target


def seen(rig, frames=FRAMES, bones=ARM):
    """The bones' own transforms as Blender plays them."""
    rows = []
    for frame in frames:
        scenes.go_to(frame)
        rows.append([np.array(rig.pose.bones[name].matrix_basis) for name in bones])
    return np.array(rows)


@pytest.mark.parametrize("weight", [1.0, 0.5])
def test_auto_key(rig, weight, monkeypatch):
    monkeypatch.setattr(bpy.context.preferences.edit, "use_keyframe_insert_available", True)
    scramble(rig, names=ARM)
    wanted = [np.array(rig.pose.bones[name].matrix_basis) for name in ARM]
    pose = api.create_pose(rig, "Wave", bones=ARM, preview=False)
    rig.animation_data.action_influence = weight
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    scenes.go_to(9)
    assert api.apply_pose(rig, pose).warnings == []
    api.update_stack(rig)
    assert_allclose(seen(rig, [1, 9])[1], wanted, atol=2e-4)


@pytest.mark.parametrize("how", ["layer", "half", "tweak"])
def test_a_snippet_is_made_from_what_is_seen_and_shows_so(rig, how):
    snippet, stored = api.create_snippet(rig, "Swing", 2, 7, bones=ARM, preview=False), seen(rig)
    data = rig.animation_data
    data.action_influence = 0.5 if how == "half" else 1.0
    if how == "tweak":
        track = data.nla_tracks.active = nla.push_down(rig)
        track.strips[0].frame_start_ui -= 3
        data.nla_tracks[0].strips[0].select, track.strips[0].select = False, True
        data.use_tweak_mode = True
    before = seen(rig)
    api.insert_snippet(rig, snippet, frame=12, factor=0.0)
    assert_allclose(seen(rig, range(11, 19)), before[10:18], atol=2e-4)
    api.insert_snippet(rig, snippet, frame=12)
    after = seen(rig)
    assert_allclose(after[11:17], stored[1:7], atol=2e-4)
    assert_allclose(after[[10, 17]], before[[10, 17]], atol=2e-4)
    assert_allclose(after[:, 1][np.r_[:11, 17:25]], before[:, 1][np.r_[:11, 17:25]], atol=2e-4)


def test_what_would_not_show_is_refused_or_warned_of(rig):
    snippet = api.create_snippet(rig, "Step", 2, 3, preview=False)
    assert "Hold Contacts" in api.insert_snippet(rig, snippet, frame=12).warnings[0]
    with pytest.raises(api.PosewrightError, match="has layers"):
        api.assign_pose(rig, snippet)
    rig.animation_data.action_influence = 0
    with pytest.raises(api.PosewrightError, match="weight of 0"):
        api.insert_snippet(rig, snippet, frame=3)


def test_pose_drivers_are_baked_once_the_stack_is_applied(rig):
    driver = api.add_pose_driver(rig, ARM[:1], rest_target=True)
    rig.pose.bones["thumb1.L"].rotation_quaternion = (0.9, 0.4, 0, 0)
    api.add_pose_target(driver, "Down", values=[(0, 0, 1.2)], bones=["thumb1.L"])
    live, had = scenes.evaluated(rig, FRAMES), scenes.state()
    with pytest.raises(api.PosewrightError, match="has layers"):
        api.bake_pose_drivers(rig, 1, 25)
    assert scenes.state() == had

    api.apply_stack(rig)
    actions.assign(rig, actions.new("Mine", rig))
    rig.animation_data.action_blend_type = "COMBINE"
    api.bake_pose_drivers(rig, 1, 25)
    assert rig.animation_data.action.name == "Mine Baked"
    assert_allclose(scenes.evaluated(rig, FRAMES), live, atol=1e-4)
