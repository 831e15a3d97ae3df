"""Warps through the api, the operators and the command line, measured from Blender's own pose."""

import json
from math import radians

import bpy
import gauges
import numpy as np
import pytest
import scenes
import terrains
from mathutils import Matrix
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.io import file_export, file_import
from posewright.bridge.scene import builders, terrain
from posewright.cli.main import run
from posewright.services.demo.character import build_character
from posewright.services.demo.walk import make_walk
from posewright.services.stack import auto_update
from support import BRUTE

ops = bpy.ops.posewright
SPEED = 1.45 * BRUTE.build.leg * 30 / 32
LINE = np.array([[0, 0, 0], [0, -4, 0]])


@pytest.fixture
def rig(target):
    """With its own walk of 65 frames."""
    builders.key_clip(target, make_walk(BRUTE, cycles=2), "Walk")
    bpy.context.view_layer.objects.active = target
    return target


def hips(rig):
    first, last = map(round, rig.animation_data.action.frame_range)
    return scenes.joints(rig, range(first, last + 1), ["hips"])[:, 0]


def velocity(rig):
    path = hips(rig)
    return (path[-1] - path[0]) * 30 / (len(path) - 1)


def speed(rig):
    return gauges.length(velocity(rig)[:2]) / SPEED


def key(rig, group, name, values):
    settings = getattr(rig.posewright, group)
    for frame, value in values.items():
        setattr(settings, name, value)
        settings.keyframe_insert(name, frame=frame)


def test_the_source_is_untouched_and_one_result_is_rewritten(rig):
    walk, keys = rig.animation_data.action, scenes.keys(rig)
    for scale in (1.2, 0.9):
        report = api.warp(rig, speed_scale=scale)
        assert speed(rig) == pytest.approx(scale, rel=0.01)
        assert (report.speed, report.authored_speed) == pytest.approx((scale * SPEED, SPEED), 0.01)
    assert bpy.data.actions.keys() == ["Walk", "Walk Warped"]
    api.remove_stack(rig)
    assert (rig.animation_data.action, scenes.keys(rig)) == (walk, keys)
    assert bpy.data.actions.keys() == ["Walk"]


@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY", "AXIS_ANGLE"])
def test_neutral_settings_give_back_every_channel(target, mode):
    for bone in target.pose.bones:
        bone.rotation_mode = mode
    target.location, target.rotation_euler.z, target.scale = (1, 2, 0.5), 0.7, (2, 2, 2)
    source = scenes.actor()
    api.retarget(source, target, root_motion="ROOT", start_at_character=True)
    api.apply_stack(target)
    head, root = target.pose.bones["head"], target.pose.bones["root"]
    root.scale = (1.1, 1.1, 1.1)
    scenes.drop_curves(target, lambda path: path.endswith("scale"))
    for frame, value in ((1, 1.0), (97, 1.5)):
        head.scale, head["blink"] = (value,) * 3, value
        for path in ("scale", '["blink"]'):
            head.keyframe_insert(path, frame=frame)
    before = scenes.evaluated(target, range(1, 98, 6))
    api.warp(target, speed_scale=1.0, angle=0.0, foot_ik=False)
    assert_allclose(scenes.evaluated(target, range(1, 98, 6)), before, atol=1e-4)
    report = api.warp(target, speed_scale=1.2)
    scenes.go_to(report.frame_end)
    assert (head["blink"], head.scale.x) == pytest.approx((1.5, 1.5), abs=1e-3)


def test_a_character_whose_rest_lies_on_its_back(source, target):
    tip = Matrix.Rotation(radians(-90), 4, "X")
    for obj in (target, *target.children):
        obj.data.transform(tip)
    walked = api.retarget(source, target)
    api.apply_stack(target)
    report = api.warp(target, speed_scale=1.2, angle=1.0)
    assert (len(report.contacts), report.warnings) == (len(walked.contacts), [])
    assert report.slide < 1
    api.remove_stack(target)
    target.rotation_euler.x = radians(-90)
    with pytest.raises(api.PosewrightError, match="has Y up"):
        api.warp(target, speed_scale=1.2)


def test_the_result_does_not_feed_back(rig):
    scenes.drop_curves(rig, lambda path: "spine" in path)
    api.warp(rig, angle=radians(60), root_motion="OBJECT")
    first = scenes.evaluated(rig, range(1, 65, 7))
    api.update_stack(rig)
    assert_allclose(scenes.evaluated(rig, range(1, 65, 7)), first, atol=1e-5)


@pytest.mark.parametrize("had", ["KEEP", "ROOT", "OBJECT"])
@pytest.mark.parametrize("wanted", ["KEEP", "ROOT", "OBJECT", "IN_PLACE"])
def test_travel_stays_where_the_source_has_it_unless_moved(source, target, had, wanted):
    api.retarget(source, target, root_motion=had)
    api.apply_stack(target)
    report = api.warp(target, angle=radians(90), root_motion=wanted)
    distance = 96 / 30 * SPEED * (wanted != "IN_PLACE")
    assert_allclose(np.diff(hips(target)[[0, -1]], axis=0)[0], [distance, 0, 0], atol=0.02)
    object_motion = had if wanted == "KEEP" else wanted
    scenes.go_to(report.frame_end)
    root = (target.matrix_world @ target.pose.bones["root"].head).x
    expected = (distance * (object_motion == "OBJECT"), distance * (object_motion != "KEEP"))
    assert (target.location.x, root) == pytest.approx(expected, abs=0.03)


def test_the_nla_is_a_source_too(rig):
    data = rig.animation_data
    strip = data.nla_tracks.new().strips.new("Walk", 1, data.action)
    strip.repeat, data.action = 2, None
    for _ in range(2):
        assert api.warp(rig, angle=radians(90)).frame_end == 129
    assert hips(rig)[60, 0] == pytest.approx(2 * SPEED, abs=0.1)


def test_a_cycle_that_repeats_still_does(rig):
    for curve in scenes.curves(rig):
        curve.modifiers.new("CYCLES").mode_after = "REPEAT_OFFSET"
    period = api.warp(rig, speed_scale=1.2).frame_end - 1
    later = scenes.joints(rig, [1 + 3 * period], ["hips"])[0, 0]
    assert -later[1] == pytest.approx(3 * period / 30 * 1.2 * SPEED, rel=0.01)


def test_a_warp_goes_on_top_of_a_retarget(source, target):
    api.retarget(source, target, turn=radians(30))
    api.warp(target, angle=radians(20))
    assert gauges.azimuth(velocity(target)) == pytest.approx(50, abs=1)
    assert bpy.data.actions.keys() == ["Walk", "Walk on Brute"]
    bpy.data.objects.remove(source)
    target.posewright.orientation.angle = 0.0
    assert "has no source" in target.posewright.error


def test_steps_are_added_switched_and_removed(rig):
    stack = rig.posewright
    ops.step_add(step="SLOPE")
    ops.step_add(step="STRIDE")
    assert stack.steps == {"slope", "feet", "stride"}
    assert "no ground yet" in stack.report
    stack.stride.speed_scale = 1.2
    assert speed(rig) == pytest.approx(1.2, rel=0.01)
    stack.stride.stride = False
    assert speed(rig) == pytest.approx(1.0, rel=0.01)
    stack.ground_object = gauges.ground("ramp")
    assert velocity(rig)[2] == pytest.approx(SPEED * np.tan(radians(20)), rel=0.1)
    ops.step_remove(step="SLOPE")
    assert (stack.ground_object, abs(velocity(rig)[2]) < 1e-3) == (None, True)
    for step in ("STRIDE", "FEET"):
        ops.step_remove(step=step)
    assert (bpy.data.actions.keys(), rig.animation_data.action.name) == (["Walk"], "Walk")


def test_apply_drops_the_stack_and_the_next_warp_starts_from_there(rig):
    api.warp(rig, speed_scale={1: 1.1, 50: 1.1})
    applied = api.apply_stack(rig)
    assert not any(c.data_path.startswith("posewright") for c in scenes.curves(rig, applied))
    assert rig.posewright.steps == set()
    ops.step_add(step="STRIDE")
    rig.posewright.stride.speed_scale = 1.1
    assert speed(rig) == pytest.approx(1.21, rel=0.01)


def test_keyed_settings_survive_each_run_and_go_with_their_step(rig):
    ops.step_add(step="ORIENTATION")
    ops.step_add(step="FEET")
    key(rig, "orientation", "angle", {20: 0.0, 30: radians(80)})
    auto_update.refresh()
    steps = np.diff(hips(rig)[[0, 16, 48, 64]], axis=0)
    assert gauges.azimuth(steps[[0, 2]]) == pytest.approx([2, 80], abs=8)
    # A value that is about to be keyed must not snap back to the curve.
    rig.posewright.orientation.angle = 0.3
    auto_update.refresh()
    assert rig.posewright.orientation.angle == pytest.approx(0.3)
    rig.posewright.feet.foot_lock = 0.9
    assert gauges.azimuth(np.diff(hips(rig)[[48, 64]], axis=0)[0]) == pytest.approx(80, abs=8)
    ops.step_remove(step="ORIENTATION")
    assert not any(c.data_path.startswith("posewright") for c in scenes.curves(rig))


def test_the_result_follows_its_objects(rig):
    path, ground = builders.build_path("Path", LINE), gauges.ground("ramp")
    api.warp(rig, path=path, ground=ground)
    before = hips(rig)
    for change, expected in (
        (lambda: setattr(ground.location, "z", 0.3), [0, 0, 0.3]),
        (lambda: setattr(path.location, "x", 1.0), [1, 0, 0.3]),
        (lambda: setattr(rig.location, "y", 5.0), [1, 0, 0.3]),
    ):
        change()
        bpy.context.view_layer.update()
        auto_update.refresh()
        assert_allclose((hips(rig) - before).mean(axis=0), expected, atol=2e-3)
    rig.posewright.report = json.dumps(json.loads(rig.posewright.report) | {"slide": -1})
    auto_update.refresh()  # scrubbing was no change, so it does not run again
    assert json.loads(rig.posewright.report)["slide"] == -1


def test_objects_in_edit_mode_are_read_as_edited(rig):
    path, ground = builders.build_path("Path", LINE), gauges.ground("ramp")
    api.warp(rig, path=path, ground=ground)
    before = hips(rig)
    for obj, select, move in (
        (ground, bpy.ops.mesh.select_all, (0, 0, 0.3)),
        (path, bpy.ops.curve.select_all, (1, 0, 0)),
    ):
        bpy.context.view_layer.objects.active = obj
        bpy.ops.object.mode_set(mode="EDIT")
        select(action="SELECT")
        bpy.ops.transform.translate(value=move)
        auto_update.refresh()
        assert_allclose((hips(rig) - before).mean(axis=0), move, atol=2e-3)
        bpy.ops.object.mode_set(mode="OBJECT")
        before = hips(rig)


def test_a_deleted_ground_is_named(rig):
    api.warp(rig, ground=gauges.ground("ramp"))
    bpy.context.scene.collection.objects.unlink(bpy.data.objects["ramp"])
    auto_update.refresh()
    assert "'ramp' has been deleted" in rig.posewright.error


@pytest.mark.parametrize("linked", [True, False])
def test_a_duplicate_takes_the_keys_and_goes_its_own_way(rig, linked):
    api.warp(rig, angle={1: radians(40), 50: radians(40)}, speed_scale=1.0)
    rig.select_set(True)
    bpy.ops.object.duplicate(linked=linked)
    twin = bpy.context.view_layer.objects.active
    twin.posewright.stride.speed_scale = 1.2
    assert (speed(rig), speed(twin)) == pytest.approx((1.0, 1.2), rel=0.01)
    assert gauges.azimuth(velocity(twin)) == pytest.approx(40, abs=1)
    assert len(bpy.data.actions) == 3


def test_it_survives_renaming_saving_and_reopening(rig, tmp_path):
    ground = gauges.ground("hills", 5)
    api.warp(rig, angle={1: 0.0, 60: 1.0}, ground=ground, spine=["spine2", "spine3"])
    before = scenes.joints(rig)
    rig.name, ground.name, bpy.data.actions["Walk"].name = 'A "rig"', "B", "C"
    for bone in ("thigh.L", "spine2"):
        rig.data.bones[bone].name = f'{bone} "new"'
    file_export.save_session(tmp_path / "saved.blend")
    file_import.open_file(tmp_path / "saved.blend")
    rig = bpy.data.objects['A "rig"']
    api.update_stack(rig)
    assert_allclose(scenes.joints(rig), before, atol=1e-4)
    assert bpy.data.actions.keys() == ["C", "C Warped"]


def test_undo_and_redo(rig):
    bpy.ops.ed.undo_push()
    ops.step_add("EXEC_DEFAULT", True, step="STRIDE")
    rig.posewright.stride.speed_scale = 1.2
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    assert speed(bpy.data.objects["Brute"]) == pytest.approx(1.0, rel=0.01)
    bpy.ops.ed.undo()
    assert bpy.data.actions.keys() == ["Walk"]
    bpy.ops.ed.redo()
    bpy.ops.ed.redo()
    assert speed(bpy.data.objects["Brute"]) == pytest.approx(1.2, rel=0.01)


@pytest.mark.parametrize("kind", ["bezier_curve", "nurbs_path", "bezier_circle"])
def test_curves_of_each_kind_are_walked_whatever_their_bevel(rig, kind):
    getattr(bpy.ops.curve, f"primitive_{kind}_add")(radius=2, location=(3, 1, 0))
    path = bpy.context.object
    line = np.array([(path.matrix_world @ v.co)[:2] for v in path.to_mesh().vertices])
    path.data.bevel_depth, before = 0.3, scenes.state()["data"]
    api.warp(rig, path=path)
    went = hips(rig)[:, :2]
    assert gauges.length(went[:, None] - line).min(axis=0).max() < 0.1
    assert gauges.length(went[0] - line[0]) < 0.05
    assert scenes.state()["data"][::2] == before[::2]


def test_an_animated_object_is_followed_and_its_keyed_rotation_faced(rig):
    capsule = builders.link("Capsule", None)
    for frame, x in ((10, 0.0), (100, 3.0)):
        capsule.location.x = x
        capsule.keyframe_insert("location", frame=frame)
    for chest in (90, 0):
        report = api.warp(rig, path=capsule)
        walk = gauges.Walk.of(
            rig, {b: b for b in ("upper_arm.L", "upper_arm.R", "hips")}, 10, 100, False
        )
        assert (report.frame_start, report.frame_end) == (10, 100)
        assert walk.facing() == pytest.approx(chest, abs=3)
        assert walk.joints["hips"][45, 0] == pytest.approx(1.5, abs=0.04)
        capsule.keyframe_insert("rotation_euler", frame=10)


def by_driver(capsule, lead):
    variable = (driver := capsule.driver_add("location", 0).driver).variables.new()
    variable.type, variable.targets[0].id, driver.type = "TRANSFORMS", lead, "SUM"


def led_by(lead):
    object_motion = builders.build_armature(BRUTE.skeleton)
    object_motion.pose.bones["hips"].constraints.new("COPY_LOCATION").target = lead
    return object_motion


def by_armature_constraint(capsule, lead):
    target = capsule.constraints.new("ARMATURE").targets.new()
    target.target, target.subtarget = led_by(lead), "hips"


def by_a_bones_constraint(capsule, lead):
    capsule.parent, capsule.parent_type, capsule.parent_bone = led_by(lead), "BONE", "head"


@pytest.mark.parametrize("tie", [by_driver, by_armature_constraint, by_a_bones_constraint])
def test_an_object_that_another_moves_is_followed_and_watched(rig, tie):
    capsule, lead = builders.link("Capsule", None), builders.link("Lead", None)
    tie(capsule, lead)
    bpy.context.scene.frame_end = 60
    for frame, x in ((1, 0.0), (70, 3.0)):
        lead.location.x = x
        lead.keyframe_insert("location", frame=frame)
    assert api.warp(rig, path=capsule).frame_end == 70
    lead.location.x = 2.5
    lead.keyframe_insert("location", frame=70)
    auto_update.refresh()
    assert np.ptp(hips(rig)[:, 0]) == pytest.approx(2.5, abs=0.1)
    lead.parent = rig
    with pytest.raises(api.PosewrightError, match="moves with 'Brute'"):
        api.warp(rig, path=capsule)


def test_a_constraints_setting_is_watched_and_its_keys_are_no_change(rig):
    capsule, lead = builders.link("Capsule", None), builders.link("Lead", None)
    for frame, x in ((1, 0.0), (70, 3.0)):
        lead.location.x = x
        lead.keyframe_insert("location", frame=frame)
    copy = capsule.constraints.new("COPY_LOCATION")
    copy.target = lead
    for frame, copy.influence in ((1, 0.5), (70, 1.0)):
        copy.keyframe_insert("influence", frame=frame)
    api.warp(rig, path=capsule)
    copy.invert_x = True
    auto_update.refresh()
    before = rig.posewright.fingerprint
    assert hips(rig)[-1, 0] == pytest.approx(-3, abs=0.1)
    auto_update.refresh()
    assert rig.posewright.fingerprint == before


def test_rays_see_modifiers_instances_and_hidden_objects(rig):
    steps = bpy.data.collections.new("Steps")
    bpy.context.scene.collection.children.link(steps)
    bpy.ops.mesh.primitive_cube_add(size=1)
    cube = bpy.context.object
    array = cube.modifiers.new("Array", "ARRAY")
    array.count, array.relative_offset_displace = 3, (1, 0, 0.2)
    parts = bpy.data.collections.new("Parts")
    parts.objects.link(cube)
    copy = builders.link("Copy", None)
    copy.instance_type, copy.instance_collection, copy.location.y = "COLLECTION", parts, 2
    for obj in (cube, copy, rig, *rig.children):
        steps.objects.link(obj)
    points = np.array([[0, 0, 5.0], [2, 0, 5], [2, 2, 5], [9, 9, 5]])
    for _ in range(2):
        bpy.context.view_layer.update()
        assert_allclose(
            terrain.read_terrain(steps, rig).below(points), [0.5, 0.9, 0.9, np.nan], 1e-5
        )
        copy.hide_viewport = True
    assert np.isnan(terrain.read_terrain(cube, rig).above(np.array([[0, 0, -5.0]])))
    assert copy.hide_viewport


def stump():
    rig = build_character(BRUTE)
    scenes.edit_bones(rig, lambda b: b.id_data.edit_bones.remove(b) if "." in b.name else None)
    rig.pose.bones["head"].keyframe_insert("location", frame=1)
    return rig


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"speed": -1}, "'speed' is -1"),
        (lambda: {"speed_scale": -1}, "'speed_scale' is -1"),
        (lambda: {"speed": 1, "speed_scale": 1}, "not both"),
        (lambda: {"ground": builders.link("Air", None)}, "'Air' is empty"),
        (lambda: {"ground": builders.link("Bare", bpy.data.meshes.new("M"))}, "'Bare' is empty"),
        (lambda: {"ground": bpy.data.collections.new("None")}, "'None' is empty"),
        (lambda: {"ground": "Hills"}, "'ground' is 'Hills'"),
        (lambda: {"ground": bpy.data.objects["Brute Body"]}, "part of a character"),
        (lambda: {"angle": 60}, "in radians"),
        (lambda: {"slope": True}, "no ground"),
        (lambda: {"path": builders.build_path("Dot", 0 * LINE)}, "'Dot' has no length"),
        (lambda: {"path": builders.link("No", bpy.data.curves.new("C", "CURVE"))}, "no length"),
        (lambda: {"path": builders.link("Still", None)}, "'Still' has no length"),
        (lambda: {"look_at": bpy.data.objects["Brute Body"]}, "moves with 'Brute'"),
        (lambda: {"spine": ["spin1"]}, "Did you mean 'spine1'"),
        (lambda: {"min_rate": {1: 0.9}}, "cannot be keyed"),
        (lambda: {"turn": 1.0}, "no setting 'turn' here. Give it to retarget"),
    ],
)
def test_bad_input_changes_nothing(rig, options, message):
    api.warp(rig, angle=0.5)
    options = options()
    scenes.go_to(9)
    before, keys = scenes.state(), scenes.keys(rig)
    with pytest.raises(api.PosewrightError, match=message):
        api.warp(rig, **options)
    assert (scenes.state(), scenes.keys(rig)) == (before, keys)
    assert rig.posewright.orientation.angle == 0.5


def test_a_step_on_a_rig_with_no_legs_is_not_added():
    rig = stump()
    before = scenes.state()
    with pytest.raises(RuntimeError, match="No legs found in 'Brute'"):
        ops.step_add(step="SLOPE")
    assert (scenes.state(), rig.posewright.steps) == (before, set())


def test_the_command(rig, tmp_path, capsys):
    builders.build_path("Road", LINE)
    gauges.ground("ramp")
    file_export.save_session(scene := tmp_path / "scene.blend")
    file_export.export(glb := tmp_path / "walk.glb", rig)
    (obj := tmp_path / "plane.obj").write_text(
        "v -9 1 -9\nv -9 1 9\nv 9 1 9\nv 9 1 -9\nf 1 2 3 4\n"
    )
    out = tmp_path / "out.glb"
    for words, end in (
        ([scene, "--path", "Road", "--ground", "ramp"], [0, -4, terrains.ramp(0, -4)]),
        ([glb, "--path", "Road", "--ground", scene], [0, -4, terrains.ramp(0, -4)]),
        ([glb, "--angle", "90", "--speed", "1", "--frames", "61", "--ground", obj], [2, 0, 1]),
    ):
        assert run(["warp", *map(str, words), "-o", str(out), "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["slide"] < 1
        file_import.open_file(out)
        (result,) = (each for each in bpy.data.objects if each.type == "ARMATURE")
        assert_allclose(hips(result)[-1] - [0, 0, BRUTE.at("hips")[2]], end, atol=0.17)
    written = out.read_bytes()
    for words, code, message in (
        (["--ground", "rampp"], 1, "Did you mean 'ramp'"),
        (["--path", "Nope"], 1, "no object 'Nope'"),
        (["--speed", "-1"], 2, "'-1' is not a number from"),
        (["--speed", "1", "--speed-scale", "1"], 2, "not both"),
    ):
        assert run(["warp", str(scene), "-o", str(out), *words]) == code
        assert message in capsys.readouterr().err
    assert out.read_bytes() == written
