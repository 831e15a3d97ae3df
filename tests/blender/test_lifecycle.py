"""Enabling and disabling, and every operator in every mode."""

import bpy
import numpy as np
import pytest
import scenes

import posewright
from posewright import api, registration
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.services.demo.character import build_character
from support import BRUTE

OPERATORS = sorted(
    cls.bl_idname.partition(".")[2]
    for cls in registration.CLASSES
    if issubclass(cls, bpy.types.Operator)
)


def traces():
    """Whatever an add-on can leave in Blender, that is ours."""

    def ours(thing):
        return "posewright" in (getattr(thing, "__module__", "") or "")

    lists = (getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers))
    found = [each for listed in lists if isinstance(listed, list) for each in listed if ours(each)]
    for name in dir(bpy.types):
        kind = getattr(bpy.types, name)
        found += [name] * name.startswith("POSEWRIGHT")
        if hasattr(kind, "bl_rna"):
            found += [(name, key) for key in vars(kind) if key.startswith("posewright")]
        found += filter(ours, getattr(getattr(kind, "draw", None), "_draw_funcs", ()))
    keymaps = bpy.context.window_manager.keyconfigs.addon
    for keymap in keymaps.keymaps if keymaps else ():
        found += [item.idname for item in keymap.keymap_items if "posewright" in item.idname]
    for part in registration.ATTACHED:
        found += [f for f in vars(part).values() if callable(f) and bpy.app.timers.is_registered(f)]
    return sorted(map(str, found))


@pytest.mark.both_halves
def test_disabling_leaves_nothing_and_enabling_again_works(source, target):
    enabled = traces()
    api.follow(source, builders.duplicate(target))
    api.retarget(source, target)
    api.add_pose_driver(target, ["forearm.L"])
    try:
        posewright.unregister()
        assert traces() == []
    finally:
        posewright.register()
    api.update_stack(target)
    file_import.clear_session()
    assert traces() == enabled


@pytest.fixture(scope="module")
def busy_file(tmp_path_factory):
    """A character with a stack, a pose driver and a pose; a follower; and a camera."""
    file_import.clear_session()
    source = scenes.actor(scenes.WALK.take(np.arange(34)))
    target = build_character(BRUTE)
    follower = builders.duplicate(target)
    follower.name = "Follower"
    api.follow(source, follower, 0)
    api.retarget(source, target)
    api.warp(target, speed_scale=1.1)
    driver = api.add_pose_driver(target, ["forearm.L"], rest_target=True)
    target.pose.bones["forearm.L"].rotation_quaternion = (0.8, 0.6, 0, 0)
    api.add_pose_target(driver, "Bent")
    api.create_pose(target, "Pose", preview=False)
    builders.link("Lamp", bpy.data.lights.new("Lamp", "SUN"))
    bpy.context.scene.frame_end = 10
    path = tmp_path_factory.mktemp("busy") / "busy.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    return path


def snapshot():
    state = scenes.state()
    state["active"] = state["active"] and state["active"].name
    state["objects"] = {
        obj.name: (
            obj.animation_data and obj.animation_data.action and obj.animation_data.action.name,
            obj.posewright.steps,
            len(obj.posewright.chains),
            api.follow_status(obj) is None,
            [(d.name, d.targets) for d in api.pose_drivers(obj)] if obj.mode == "POSE" else None,
        )
        for obj in bpy.context.scene.objects
    }
    return state


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "mode"),
    [
        (None, "OBJECT"),
        ("Lamp", "OBJECT"),
        ("Brute Body", "EDIT"),
        ("Brute Body", "WEIGHT_PAINT"),
        ("Brute", "EDIT"),
        ("Brute", "POSE"),
        ("Follower", "OBJECT"),
    ],
)
def test_every_operator_runs_or_refuses_and_is_undone(busy_file, name, mode, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(busy_file))
    bpy.context.view_layer.objects.active = bpy.data.objects.get(name or "")
    if mode != "OBJECT":
        bpy.ops.object.mode_set(mode=mode)
    bpy.ops.ed.undo_push()
    for each in OPERATORS:
        operator, before = getattr(bpy.ops.posewright, each), snapshot()
        try:
            done = operator() == {"FINISHED"}
        except RuntimeError as error:
            assert "Traceback" not in str(error), each
            assert "context is incorrect" not in str(error), f"{each} does not say why"
            done = False
        after = snapshot()
        if not done or "UNDO" not in operator.bl_options:
            assert after == before, each
        elif after != before:
            bpy.ops.ed.undo_push()
            for step, expected in (("undo", before), ("redo", after), ("undo", before)):
                getattr(bpy.ops.ed, step)()
                assert snapshot() == expected, f"{step} of {each}"
