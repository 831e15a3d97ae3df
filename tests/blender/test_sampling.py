"""However a source is animated, what is read is what Blender plays."""

import bpy
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose

from posewright.api import PosewrightError
from posewright.bridge.anim import actions, sampling
from posewright.bridge.scene import builders
from posewright.core.math import quat, rotation_modes
from support import ACTOR_FIGURE, degrees_between

MODES = ["QUATERNION", "AXIS_ANGLE", "XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"]


def key_at_random(owner, rng, mode, moves=0.1):
    owner.rotation_mode = mode
    channel = rotation_modes.channel(mode)
    for frame in (3, 7.5, 20):
        setattr(owner, channel, rng.uniform(0.1, 1, len(getattr(owner, channel))))
        owner.location, owner.scale = rng.normal(size=3) * moves, [rng.uniform(0.9, 1.1)] * 3
        for name in (channel, "location", "scale"):
            owner.keyframe_insert(name, frame=frame)


@pytest.fixture
def rig():
    """Sparse Bezier keys in every rotation mode."""
    rig, rng = builders.build_armature(ACTOR_FIGURE.skeleton), np.random.default_rng(0)
    for number, bone in enumerate(rig.pose.bones[:24]):
        key_at_random(bone, rng, MODES[number % len(MODES)])
    return rig


def empty(animated):
    obj = bpy.data.objects.new("Empty", None)
    bpy.context.scene.collection.objects.link(obj)
    obj.location, obj.rotation_euler, obj.scale = (1, 2, 3), (0.3, 0.2, 1), (0.01,) * 3
    if animated:
        key_at_random(obj, np.random.default_rng(1), "XYZ")
    return obj


def push_down(rig):
    action = rig.animation_data.action
    actions.assign(rig, None)
    strip = rig.animation_data.nla_tracks.new().strips.new("Strip", 10, action)
    if hasattr(strip, "action_slot"):
        strip.action_slot = action.slots[0]
    strip.repeat = 2


def constrain(rig):
    rig.pose.bones["Head"].constraints.new("DAMPED_TRACK").target = empty(animated=True)


def drive(rig):
    rig.pose.bones["RightFoot"].driver_add("location", 0).driver.expression = "frame / 100"


def mute(rig):
    scenes.curves(rig)[0].mute = True


PLAIN = {
    "sparse keys": lambda rig: None,
    "object keys": lambda rig: key_at_random(rig, np.random.default_rng(2), "ZXY", 3),
    "still parent": lambda rig: setattr(rig, "parent", empty(animated=False)),
    "connected bones": lambda rig: scenes.edit_bones(
        rig, lambda b: setattr(b, "use_connect", True)
    ),
    "curve modifier": lambda rig: scenes.curves(rig)[1].modifiers.new("NOISE"),
    "muted curve": mute,
    "odd names": lambda rig: setattr(rig.data.bones["Spine1"], "name", 'a"].b\\ é'),
}
STEPPED = {
    "nla": push_down,
    "constraint": constrain,
    "driver": drive,
    "moving parent": lambda rig: setattr(rig, "parent", empty(animated=True)),
    "hinge": lambda rig: setattr(rig.data.bones["Neck"], "use_inherit_rotation", False),
    "uneven scale": lambda rig: setattr(rig.pose.bones["RightFoot"], "scale", (1, 1.001, 1.01)),
    "delta": lambda rig: setattr(rig, "delta_location", (1, 0, 0)),
}


@pytest.mark.parametrize("case", PLAIN | STEPPED)
def test_matches_the_evaluated_pose(rig, case):
    (PLAIN | STEPPED)[case](rig)
    scenes.go_to(5)
    before, steps = scenes.state(), []
    clip = sampling.read_clip(rig, progress=steps.append)
    assert scenes.state() == before
    assert bool(steps) == (case in STEPPED)
    assert (clip.start, len(clip)) == ((10, 35) if case == "nla" else (3, 18))
    expected = scenes.evaluated(rig, range(clip.start, clip.start + len(clip)))
    assert_allclose(clip.positions, expected[..., :3, 3], atol=1e-4)
    rotations = quat.mul(clip.rotations, clip.skeleton.orientations)
    assert degrees_between(rotations, scenes.rotations(expected)).max() < 0.01


@pytest.mark.parametrize("prepare", [PLAIN["sparse keys"], constrain])
def test_an_action_that_is_not_assigned(rig, prepare):
    prepare(rig)
    action, expected = rig.animation_data.action, scenes.joints(rig, range(3, 21))
    actions.assign(rig, None)
    rig.hide_viewport = True
    assert_allclose(sampling.read_clip(rig, action).positions, expected, atol=1e-4)
    assert rig.animation_data.action is None
    assert rig.hide_viewport


def test_no_motion():
    with pytest.raises(PosewrightError, match="no motion on 'Actor'"):
        sampling.read_clip(builders.build_armature(ACTOR_FIGURE.skeleton))


def test_written_curves_are_linear_with_handles_and_the_usual_smoothing():
    """Both are set in bulk, which Blender would skip in silence if it did not take the type."""
    action = bpy.data.actions.new("Written")
    actions.write(
        action, None, [actions.Track("Group", "location", np.array([[0.0], [2], [1]]))], 5
    )
    (curve,) = actions.curves(action, None)
    assert curve.auto_smoothing == bpy.context.preferences.edit.fcurve_new_auto_smoothing
    assert {key.interpolation for key in curve.keyframe_points} == {"LINEAR"}
    assert curve.evaluate(5.25) == pytest.approx(0.5)
    middle = curve.keyframe_points[1]
    assert 5 < middle.handle_left.x < 6 < middle.handle_right.x < 7
