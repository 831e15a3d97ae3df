"""Layers on a control rig's controls, measured on the deform bones."""

import bpy
import control_rigs
import numpy as np
import pytest
import scenes
from layering import key_offset, lower, turn
from linking import load, override, reopen
from numpy.testing import assert_allclose

from posewright import api
from support import WALK

FRAMES = range(1, 34, 4)
FEET = ["DEF-foot.L", "DEF-toe.L", "DEF-foot.R", "DEF-toe.R"]


@pytest.fixture
def source(empty_scene):
    return scenes.actor(WALK.take(np.arange(33)))


@pytest.mark.parametrize("controls", ["FK", "IK"])
def test_rigifys_feet_hold_under_a_layer(rigify_file, source, controls):
    rig = load(rigify_file).objects["rig"]
    api.retarget(source, rig, controls=controls)
    api.add_layer(rig)
    key_offset(rig, "root", (0.5, 0, 0))
    if controls == "IK":
        key_offset(rig, "foot_ik.L", (0.05, 0, 0))
    feet, hips = (scenes.joints(rig, FRAMES, bones) for bones in (FEET, ["DEF-spine"]))
    lower(rig, "torso", 0.12)
    turn(rig, "hips", 0.1, axis=(0, 0, 1))
    turn(rig, "head", 0.5)
    assert api.update_stack(rig).warnings == []
    assert_allclose(scenes.joints(rig, FRAMES, FEET), feet, atol=2e-3)
    assert np.median((hips - scenes.joints(rig, FRAMES, ["DEF-spine"]))[..., 2]) > 0.1
    assert len(rig.animation_data.nla_tracks) == {"FK": 2, "IK": 1}[controls]
    seen = scenes.joints(rig, FRAMES, [*FEET, "DEF-spine.006"])
    api.apply_stack(rig, merge_layers=True)
    assert_allclose(scenes.joints(rig, FRAMES, [*FEET, "DEF-spine.006"]), seen, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "hips"), [("copies", "c_hips"), ("IK", "hips"), ("Child Of and aim", "hips")]
)
def test_other_rigs_feet_hold_too(source, target, kind, hips):
    control_rigs.KINDS[kind](target)
    api.retarget(source, target)
    feet = scenes.joints(target, FRAMES, ["foot.L", "toe.R"])
    api.add_layer(target)
    lower(target, hips, 0.1)
    assert api.update_stack(target).warnings == []
    assert_allclose(scenes.joints(target, FRAMES, ["foot.L", "toe.R"]), feet, atol=2e-3)


@pytest.mark.long
def test_layers_on_a_library_override_survive_reopening(rigify_file, source, tmp_path):
    rig = override(load(rigify_file, link=True)).objects["rig"]
    api.retarget(source, rig, controls="FK")
    api.add_layer(rig)
    lower(rig, "torso", 0.12)
    api.add_layer(rig)
    turn(rig, "head", 0.5)
    api.update_stack(rig)
    bones = [*FEET, "DEF-spine.006"]
    seen = scenes.evaluated(rig, FRAMES, bones)
    reopen(tmp_path)
    rig = bpy.data.objects["rig", None]
    assert_allclose(scenes.evaluated(rig, FRAMES, bones), seen, atol=1e-4)
    assert api.update_stack(rig).warnings == []
    assert_allclose(scenes.evaluated(rig, FRAMES, bones), seen, atol=1e-4)


def test_switching_a_limb_under_a_layers_keys_is_a_warning(rigify_file, source):
    rig = load(rigify_file).objects["rig"]
    api.retarget(source, rig, controls="FK")
    api.add_layer(rig)
    turn(rig, "upper_arm_fk.L", 0.5)
    turn(rig, "head", 0.5)
    rig.posewright.control.controls = "IK"
    assert "keys on 'upper_arm_fk.L' no longer" in rig.posewright.notice
