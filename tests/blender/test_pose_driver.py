"""Pose drivers, by what Blender's own drivers and constraints then do."""

import json
import subprocess
import sys
from itertools import groupby
from math import pi, radians
from pathlib import Path

import bpy
import numpy as np
import pytest
import scenes
from mathutils import Euler, Matrix, Quaternion
from numpy.testing import assert_allclose
from posing import channels, matrices, scramble, select
from rbf_cases import random_setup, vectors

from posewright import api
from posewright.bridge.anim import pose_state
from posewright.bridge.io import file_export, file_import
from posewright.bridge.rig import skinning
from posewright.bridge.scene import builders
from posewright.bridge.system import bulk
from posewright.cli.main import run
from posewright.panels.pose_driver import readouts
from posewright.services.demo.character import build_character
from support import BRUTE

ops, ARM, HELPER = bpy.ops.posewright, "upper_arm.L", "thumb1.L"


@pytest.fixture
def rig(target):
    select(target)
    return target


def shape(rig, name):
    mesh = rig.children[0]
    if not mesh.data.shape_keys:
        mesh.shape_key_add(name="Basis")
    key = mesh.shape_key_add(name=name, from_mix=False)
    key.slider_max, key.value = 10, 0
    return mesh, name


def values(rig):
    bpy.context.view_layer.update()
    return [key.value for key in skinning.meshes_of(rig)[0].data.shape_keys.key_blocks[1:]]


def turn(rig, degrees, axis=(1, 0, 0), bone=ARM):
    rig.pose.bones[bone].rotation_quaternion = Quaternion(axis, radians(degrees))


def drivers():
    owners = (*bpy.data.objects, *bpy.data.shape_keys)
    return [
        curve for each in owners if each.animation_data for curve in each.animation_data.drivers
    ]


@pytest.fixture
def driver(rig):
    """Raising the arm by 80 degrees brings in a shape key and moves a bone."""
    made = api.add_pose_driver(rig, [ARM], rest_target=True)
    turn(rig, 80)
    rig.pose.bones[HELPER].matrix_basis = Matrix.LocRotScale(
        (0.1, 0, 0), Euler((0.3, 0.2, 0)), (1, 1.5, 1)
    )
    api.add_pose_target(made, "Up", shape(rig, "Fix.L"), bones=[HELPER])
    return made


def seen(rig, bone=HELPER):
    """The bone's change from rest, with its constraints."""
    bpy.context.view_layer.update()
    posed = rig.pose.bones[bone]
    return rig.convert_space(
        pose_bone=posed, matrix=posed.matrix, from_space="POSE", to_space="LOCAL"
    )


def test_riglogics_published_vectors(corpus, rig):
    bone = rig.pose.bones[ARM]
    for settings, targets, inputs, expected in vectors(corpus):
        made = api.add_pose_driver(rig, [ARM], **settings)
        for number, bone.rotation_quaternion in enumerate(targets):
            api.add_pose_target(made, str(number), shape(rig, str(number)))
        found = [values(rig) for bone.rotation_quaternion in inputs]
        assert_allclose(found, expected, atol=1e-4)
        api.remove_pose_driver(made)
        rig.children[0].shape_key_clear()


@pytest.mark.parametrize("seed", range(64))
def test_compiled_drivers_match_the_core(rig, seed):
    settings, targets, count = random_setup(seed)
    sources = [ARM, "shin.R", "head"][:count]
    rig.matrix_world = Matrix.LocRotScale((1, 2, 3), Euler((0.4, 0.1, 2)), (2, 2, 2))
    made = api.add_pose_driver(rig, sources, eval_bone="spine1", mute=True, **settings)
    for number, own in enumerate(targets):
        scramble(rig, 100 * seed + number, move=0.4)
        api.add_pose_target(made, str(number), shape(rig, str(number)), **own)
    api.edit_pose_driver(made, mute=False)  # compiled once, and not for each target
    worst = 0.0
    for sample in (0, *range(50, 58)):
        scramble(rig, 100 * seed + sample, move=0.4)
        worst = max(
            worst,
            np.abs(np.subtract(values(rig), list(api.pose_driver_weights(made).values()))).max(),
        )
    print(f"\nerror {worst:.1e}", *made.warnings, end=" ")
    assert worst < (1e-2 if made.warnings else 1e-4)
    for degrees, axis in ((0, (1, 0, 0)), *((180, axis) for axis in np.eye(3))):
        pose_state.clear_pose(rig)
        for bone in sources:
            turn(rig, degrees, axis, bone)
        assert np.isfinite(values(rig)).all()
    assert all(c.driver.is_valid and c.driver.is_simple_expression for c in drivers())
    assert api.check_pose_drivers(rig) == []
    arrays = [path for path, _ in groupby(c.data_path for c in rig.animation_data.drivers)]
    assert len(arrays) == len(set(arrays)), "an array's drivers would race"


def test_a_target_fades_in_and_adds_to_the_animators_pose(rig, driver):
    wanted = Matrix.LocRotScale((0.1, 0, 0), Euler((0.3, 0.2, 0)), (1, 1.5, 1))
    assert rig.pose.bones[HELPER].matrix_basis == Matrix()
    assert_allclose(seen(rig), wanted, atol=1e-5)
    found = [turn(rig, degrees) or values(rig)[0] for degrees in (0, 20, 40, 60, 80)]
    assert found == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.04)
    rig.pose.bones[HELPER].location.z = 0.2
    turn(rig, 30, (0, 0, 1), HELPER)
    location, rotation, _ = seen(rig).decompose()
    assert location[:] == pytest.approx((0.1, 0, 0.2), abs=1e-5)
    assert rotation[:] == pytest.approx(
        (Quaternion((0, 0, 1), radians(30)) @ wanted.to_quaternion())[:], abs=1e-5
    )
    before = seen(rig)
    api.update_pose_target(driver, "Up")
    assert_allclose(seen(rig), before, atol=1e-5)
    assert len(rig.pose.bones[HELPER].constraints) == 3
    api.edit_pose_driver(driver, only_bones=["head"])
    assert seen(rig).translation.length < 1e-6


def test_it_reads_the_pose_after_ik_and_goes_back_to_it(rig):
    ik = rig.pose.bones["forearm.L"].constraints.new("IK")
    ik.target, ik.subtarget, ik.chain_count = rig, "foot.L", 2
    made = api.add_pose_driver(rig, [ARM], rest_target=True)
    rig.pose.bones["foot.L"].location = (0.3, 0.5, 1.2)
    api.add_pose_target(made, "Reach", shape(rig, "Fix"))
    assert values(rig) == pytest.approx([1], abs=1e-4)
    pose_state.clear_pose(rig)
    assert values(rig)[0] < 0.9
    api.go_to_pose_target(made, "Reach")
    assert values(rig) == pytest.approx([1], abs=1e-3)
    api.go_to_pose_target(made, "Rest")
    assert rig.pose.bones["foot.L"].location.length == 0
    for bone in ("forearm.L", "shin.L", "spine1"):
        with pytest.raises(api.PosewrightError, match=f"cannot drive '{bone}'.*cycle"):
            api.edit_pose_target(
                made, "Reach", properties=[(rig, f'pose.bones["{bone}"].location[0]', 1)]
            )


def test_an_eval_space_bone_sees_the_turns_in_between(rig):
    made = api.add_pose_driver(
        rig, ["head"], distance="QUATERNION", eval_bone="spine4", rest_target=True
    )
    api.add_pose_target(made, "Nod", shape(rig, "Fix"), values=[(0.8, 0, 0)])
    turn(rig, 45, bone="spine1")
    assert values(rig) == [0]
    rig.pose.bones["neck"].rotation_quaternion = Quaternion((1, 0, 0), 0.8)
    assert values(rig) == pytest.approx([1], abs=1e-4)
    api.go_to_pose_target(made, "Nod")
    assert (rig.pose.bones["neck"].rotation_quaternion.angle, *values(rig)) == pytest.approx(
        (0, 1), abs=1e-3
    )


def test_any_number_and_several_meshes(rig, driver):
    light, other = bpy.data.lights.new("Lamp", "POINT"), build_character(BRUTE)
    lamp = builders.link("Lamp", light)
    rig['a "b"'] = 0.0
    outputs = [(light, "energy", 110), (lamp, "scale[1]", 3), (rig, '["a \\"b\\""]', -2)]
    api.edit_pose_target(
        driver,
        "Up",
        properties=outputs,
        shape_keys=[(rig.children[0], "Fix.L"), shape(other, "Too")],
    )
    api.edit_pose_target(driver, "Rest", properties=[(lamp, "scale[1]", 0.5)])
    assert (*values(other), light.energy, lamp.scale.y, rig['a "b"']) == pytest.approx(
        (1, 110, 3, -2), abs=1e-3
    )
    turn(rig, 0)
    assert (*values(other), light.energy, lamp.scale.y) == pytest.approx((0, 10, 0.5), abs=1e-3)


def test_mute_and_removal_leave_no_trace(rig, driver):
    api.edit_pose_driver(driver, mute=True)
    assert (values(rig), drivers(), len(rig.pose.bones[HELPER].constraints)) == ([0], [], 0)
    rig.posewright_drivers.drivers[0].mute = False
    assert values(rig) == pytest.approx([1], abs=1e-4)
    api.remove_pose_driver(driver)
    assert (values(rig), rig.animation_data, rig.children[0].data.shape_keys.animation_data) == (
        [0],
        None,
        None,
    )
    assert (list(rig.keys()), len(rig.pose.bones[HELPER].constraints)) == ([], 0)


def test_an_edit_recompiles_only_its_own_driver(rig, driver):
    def mine():
        return [c.as_pointer() for c in rig.animation_data.drivers if driver.uid in c.data_path]

    other, before = api.add_pose_driver(rig, ["head"], "ADDITIVE", "LINEAR", radius=1.0), mine()
    api.add_pose_target(other, "Nod", shape(rig, "Nod"), values=[(0.5, 0, 0)])
    assert values(rig)[1] == pytest.approx(0.5, abs=1e-4)
    item = rig.posewright_drivers.drivers[1]
    item.radius_angle = 2.0
    item.targets[0].sources[0].rotation.x = 0.2
    assert (values(rig)[1], mine()) == (pytest.approx(0.9, abs=1e-4), before)
    item.sources[0].bone = "nope"
    assert "no bone 'nope'" in item.error
    assert values(rig)[1] == pytest.approx(0.9, abs=1e-4)


def test_auto_scale(rig):
    made = api.add_pose_driver(rig, [ARM], "ADDITIVE", "LINEAR", rest_target=True)
    for name, angle in (("A", 0.5), ("B", 1.5)):
        api.add_pose_target(made, name, values=[(angle, 0, 0)])
    api.auto_scale_pose_targets(made)
    item = rig.posewright_drivers.drivers[0]
    assert (item.radius, *(each.scale for each in item.targets)) == pytest.approx(
        (1, 0.5, 0.5, 1), abs=1e-5
    )


@pytest.mark.parametrize("whole", [True, False])
def test_solo(rig, driver, whole):
    turn(rig, 10)
    before = matrices(rig)
    api.solo_pose_target(driver, "Up", whole)
    assert (*values(rig), seen(rig).translation.x) == pytest.approx((1, 0.1), abs=1e-5)
    assert rig.pose.bones[ARM].rotation_quaternion.angle == pytest.approx(
        radians(80 if whole else 10), abs=1e-4
    )
    api.solo_pose_target(driver, None)
    assert_allclose(matrices(rig), before, atol=1e-5)


def test_targets_from_pose_assets(rig):
    for name, degrees in (("Up", 70), ("Down", -50)):
        turn(rig, degrees)
        rig.pose.bones[HELPER].location.x = degrees / 1000
        api.create_pose(rig, name, preview=False)
    api.create_pose(rig, "Unrelated", bones=["foot.L"], preview=False)
    pose_state.clear_pose(rig)
    made = api.add_pose_driver(rig, [ARM], rest_target=True)
    assert api.add_pose_targets(made) == ["Down", "Up"]
    assert_allclose(seen(rig), np.eye(4), atol=1e-6)
    turn(rig, 70)
    assert seen(rig).translation.x == pytest.approx(0.07, abs=1e-5)
    assert sum(len(bone.constraints) for bone in rig.pose.bones) == 1

    api.create_pose(rig, "Up Again", preview=False)
    turn(rig, 20)
    api.create_pose(rig, "Low", preview=False)
    with pytest.raises(api.PosewrightError, match="at the same pose"):
        api.add_pose_targets(made)
    ops.targets_from_poses()
    assert sorted(made.targets) == ["Down", "Low", "Rest", "Up"]


def test_a_deleted_key_is_made_anew_and_a_deleted_mesh_is_named(rig, driver):
    mesh = rig.children[0]
    mesh.shape_key_remove(mesh.data.shape_keys.key_blocks["Fix.L"])
    assert "remove that output" in api.check_pose_drivers(rig)[0]
    api.add_corrective_shape_key(driver, "Up")
    assert (values(rig), api.check_pose_drivers(rig)) == (pytest.approx([1], abs=1e-4), [])
    mesh.users_collection[0].objects.unlink(mesh)  # which is all that Delete does to it
    assert "'Brute Body', which has been deleted" in api.check_pose_drivers(rig, True)[0]
    assert skinning.meshes_of(rig) == []


def test_a_shot_that_overrides_the_rig_opens_cleanly(rig, driver, tmp_path, capfd):
    keys = rig.children[0].data.shape_keys
    api.edit_pose_target(driver, "Up", properties=[(keys, "eval_time", 3.0)])
    character = bpy.data.collections.new("Character")
    bpy.context.scene.collection.children.link(character)
    for obj in (rig, *rig.children):
        character.objects.link(obj)
    file_export.save_session(library := tmp_path / "hero.blend")
    file_import.clear_session()
    with bpy.data.libraries.load(str(library), link=True) as (_, taken):
        taken.collections = ["Character"]
    where = bpy.context.scene, bpy.context.view_layer
    bpy.context.scene.collection.children.link(taken.collections[0])
    taken.collections[0].override_hierarchy_create(*where, do_fully_editable=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert "linkable" not in "".join(capfd.readouterr())
    (rig,) = (obj for obj in bpy.data.objects if obj.override_library and obj.pose)
    (item,) = rig.posewright_drivers.drivers
    assert (item.is_property_readonly("active_target"), item.is_property_readonly("mute")) == (0, 1)
    for target, value in (("Rest", 0), ("Up", 1)):
        api.go_to_pose_target(api.pose_drivers(rig)[0], target)
        shown = rig.children[0].evaluated_get(bpy.context.evaluated_depsgraph_get())
        assert shown.data.shape_keys.key_blocks[1].value == pytest.approx(value, abs=1e-4)


def test_the_sidebars_way_to_a_corrective_and_its_mirror(rig):
    scenes.edit_bones(
        rig, lambda bone: setattr(bone, "roll", bone.roll + 0.7 * bone.name.endswith(".R"))
    )
    bpy.ops.object.mode_set(mode="POSE")
    select(rig, ARM)
    ops.driver_add()
    turn(rig, 70, (1, 0, 0.4))
    rig.pose.bones[HELPER].location = (0.05, 0.02, 0.01)
    select(rig, ARM, HELPER)
    ops.target_add()
    turn(rig, 0)
    ops.target_corrective()
    mesh = bpy.context.object
    assert (mesh.mode, mesh.active_shape_key.name, *values(rig)) == (
        "SCULPT",
        f"{ARM} Target",
        pytest.approx(1, abs=1e-4),
    )
    assert readouts.cones(rig.posewright_drivers.drivers[0]) == []
    bpy.ops.object.mode_set(mode="OBJECT")
    assert len(readouts.cones(rig.posewright_drivers.drivers[0])) == 3
    for point in mesh.active_shape_key.data:
        point.co.z += 0.1 * (point.co.x > 0.3)
    left = scenes.skin(rig, 1)
    for _ in range(2):
        ops.driver_mirror()
        assert rig.posewright_drivers.active_driver == 0
    assert [each.name for each in api.pose_drivers(rig)] == [ARM, "upper_arm.R"]
    api.flip_pose(rig, bones=[ARM])
    assert values(rig) == pytest.approx([0, 1], abs=1e-4)
    gaps = np.linalg.norm(scenes.skin(rig, 1)[::7, None] - left * [-1, 1, 1], axis=-1).min(axis=1)
    assert np.percentile(gaps, 95) < 0.01


def test_renaming_and_the_health_check(rig, driver):
    rig.data.bones[ARM].name, rig.data.bones[HELPER].name = 'a "1"', "b"
    rig.children[0].data.shape_keys.key_blocks["Fix.L"].name = "Renamed"
    assert api.check_pose_drivers(rig) == []
    api.edit_pose_driver(driver, function="LINEAR")
    for damage, message in (
        (rig.animation_data_clear, "drivers are missing"),
        (lambda: setattr(drivers()[3].driver, "expression", "1"), "out of date"),
        (
            lambda: rig.pose.bones["b"].constraints.remove(rig.pose.bones["b"].constraints[0]),
            "missing",
        ),
        (rig.children[0].data.shape_keys.animation_data_clear, "drivers are missing"),
    ):
        damage()
        assert message in api.check_pose_drivers(rig)[0]
        assert api.check_pose_drivers(rig, rebuild=True) == api.check_pose_drivers(rig) == []
        assert (*values(rig), seen(rig, "b").translation.x) == pytest.approx((1, 0.1), abs=1e-4)
    scenes.edit_bones(rig, lambda b: b.id_data.edit_bones.remove(b) if b.name == "b" else None)
    assert "no bone 'b'" in api.check_pose_drivers(rig, rebuild=True)[0]


def keyed(rig):
    for frame, degrees in ((1, 0), (9, 80)):
        turn(rig, degrees)
        rig.pose.bones[ARM].keyframe_insert("rotation_quaternion", frame=frame)
    bpy.context.scene.frame_end = 9
    return [(scenes.go_to(f), *values(rig), seen(rig).translation.x)[1:] for f in range(1, 10)]


PLAYER = """
import json, os, sys
import bpy
file, how = sys.argv[-2:]
bpy.context.preferences.filepaths.use_scripts_auto_execute = False
if how == "linked":
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(file, link=True) as (_, taken):
        taken.collections = ["Character"]
    bpy.context.scene.collection.children.link(taken.collections[0])
    where = bpy.context.scene, bpy.context.view_layer
    taken.collections[0].override_hierarchy_create(*where, do_fully_editable=True)
else:
    bpy.ops.wm.open_mainfile(filepath=file, use_scripts=False)
rig, helper = bpy.data.objects["Brute", None], "thumb1.L"
assert bool(rig.override_library) == (how == "linked")
if how == "duplicated":
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.duplicate()
    rig.animation_data.action = None
    rig = bpy.context.scene.objects["Brute.001"]
if how == "renamed":
    for bone in rig.data.bones:
        bone.name += "!"
    helper += "!"
assert not hasattr(rig, "posewright_drivers")
mesh, rows = [o for o in bpy.context.scene.objects if o.parent == rig][0], {}
for frame in (7, 1, 9, 3, 5):
    bpy.context.scene.frame_set(frame)
    graph = bpy.context.evaluated_depsgraph_get()
    posed = rig.evaluated_get(graph)
    bone = posed.pose.bones[helper]
    spaces = {"from_space": "POSE", "to_space": "LOCAL"}
    local = posed.convert_space(pose_bone=bone, matrix=bone.matrix, **spaces)
    rows[frame] = mesh.data.shape_keys.evaluated_get(graph).key_blocks[1].value, local.translation.x
print("ROWS", json.dumps(rows), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("how", ["opened", "linked", "duplicated", "renamed"])
@pytest.mark.both_halves
def test_it_plays_with_no_add_on_and_no_scripts(rig, driver, tmp_path, how):
    expected, collection = keyed(rig), bpy.data.collections.new("Character")
    bpy.context.scene.collection.children.link(collection)
    for obj in (rig, *rig.children):
        collection.objects.link(obj)
    file_export.save_session(file := tmp_path / "rig.blend")
    start = [sys.executable, "-c", PLAYER]
    if bpy.app.binary_path:
        start = [
            bpy.app.binary_path,
            "-b",
            "--factory-startup",
            "-Y",
            "--python-expr",
            PLAYER,
            "--",
        ]
    done = subprocess.run([*start, file, how], capture_output=True, text=True)
    assert "ROWS" in done.stdout, done.stderr
    assert "cycle" not in (done.stdout + done.stderr).lower()
    for frame, found in json.loads(done.stdout.split("ROWS")[1].splitlines()[0]).items():
        assert found == pytest.approx(expected[int(frame) - 1], abs=1e-6)
    assert 0.2 < expected[4][0] < 0.8


@pytest.mark.parametrize("suffix", [".blend", ".glb", ".fbx"])
def test_the_commands_export_import_and_bake(rig, driver, tmp_path, capsys, suffix):
    def command(*words):
        assert run(["drivers", *map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    for point in rig.children[0].data.shape_keys.key_blocks[1].data:
        point.co.z += 0.1
    expected, joints = keyed(rig), scenes.joints(rig, range(1, 10), ["thumb3.L"])
    first, bare, again, file, out = (
        tmp_path / n for n in ("a.blend", "b.blend", "c.blend", "d.json", f"o{suffix}")
    )
    file_export.save_session(first)
    api.remove_pose_driver(driver)
    rig.children[0].name = "Another Name"
    file_export.save_session(bare)
    command("export", first, "-o", file)
    command("import", bare, file, "-o", again)
    assert command("list", again)["drivers"] == [
        {"name": ARM, "sources": [ARM], "muted": False, "targets": ["Rest", "Up"]}
    ]
    command("bake", again, "-o", out)
    file_import.open_file(out)
    rig = bpy.data.objects["Brute"]
    frames = round(rig.animation_data.action.frame_range[0]) + np.arange(9)
    assert drivers() == []
    assert_allclose(
        [scenes.go_to(f) or values(rig)[0] for f in frames], np.array(expected)[:, 0], atol=1e-3
    )
    assert_allclose(scenes.joints(rig, frames, ["thumb3.L"]), joints, atol=1e-3)


def users_driver(rig):
    mesh, name = shape(rig, "Mine")
    mesh.data.shape_keys.key_blocks[name].driver_add("value")
    return mesh, name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda rig: {"values": [(radians(80), 0, 0)]}, "'Up' and 'New' are at the same pose"),
        (lambda rig: {"bones": ["spine2"]}, "cannot drive 'spine2'"),
        (lambda rig: {"bones": ["thumb1.l"]}, "no bone 'thumb1.l'"),
        (lambda rig: {"shape_key": (rig.children[0], "Fix")}, "no shape key 'Fix'"),
        (lambda rig: {"shape_key": (rig, "Fix")}, "is no mesh object"),
        (lambda rig: {"shape_key": users_driver(rig)}, "already has a driver"),
        (lambda rig: {"shape_key": "Fix"}, "give each as"),
        (lambda rig: {"properties": [(rig, "name", 1)]}, "no number at 'name'"),
        (lambda rig: {"properties": [(rig, "location[0]", 1)]}, "dependency cycle"),
        (lambda rig: {"properties": [(rig, "users", 1)]}, "no number at 'users'"),
        (lambda rig: {"scale": 0}, "'scale' is 0"),
        (lambda rig: {"curve": [(0, 2)]}, "between 0 and 1"),
    ],
)
def test_bad_targets_change_nothing(rig, driver, options, message):
    options = options(rig)
    turn(rig, 30, (0, 0, 1))
    before = channels(rig), [curve.as_pointer() for curve in drivers()]
    with pytest.raises(api.PosewrightError, match=message):
        api.add_pose_target(driver, "New", **options)
    assert (channels(rig), [curve.as_pointer() for curve in drivers()]) == before
    assert driver.targets == ["Rest", "Up"]


def test_bad_drivers_change_nothing(rig, driver):
    for sources, options, message in (
        (["haed"], {}, "Did you mean 'head'"),
        ([], {}, "1 to 16"),
        (["head"], {"radius": 0}, "'radius' is 0"),
        (["head"], {"space": "EVAL"}, "eval-space bone"),
        (["head"], {"name": ARM}, "taken"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            api.add_pose_driver(rig, sources, **options)
    assert api.pose_drivers(rig) == [driver]
    chained = api.add_pose_driver(rig, ["thumb2.L"])
    with pytest.raises(api.PosewrightError, match=f"cannot drive '{ARM}'"):
        api.add_pose_target(chained, "Back", bones=[ARM])
    rig.posewright_drivers.version = 9
    with pytest.raises(api.PosewrightError, match="newer Posewright"):
        api.edit_pose_driver(driver, radius=pi)


def test_undo(rig, driver):
    bpy.ops.ed.undo_push()
    ops.driver_remove("EXEC_DEFAULT", True)
    assert values(rig) == [0]
    bpy.ops.ed.undo()
    assert values(bpy.data.objects["Brute"]) == pytest.approx([1], abs=1e-4)


@pytest.mark.program
def test_the_script_example(files, tmp_path):
    script, output = Path(__file__).parents[2] / "scripts/drivers_example.py", tmp_path / "d.json"
    words = ["--background", files / "brute.blend", "--python", script, "--", "Brute", ARM, output]
    assert b"has weight 1.00" in subprocess.check_output([bpy.app.binary_path, *words])
    assert len(json.loads(output.read_text())["drivers"]) == 2


def test_mirror_finds_the_other_side_under_any_name(rig, driver):
    api.edit_pose_driver(driver, name="Shoulder")
    other = api.mirror_pose_driver(driver)
    assert api.mirror_pose_driver(other) == driver
    api.edit_pose_driver(other, name="Right")
    assert api.mirror_pose_driver(driver) == other
    assert [each.name for each in api.pose_drivers(rig)] == ["Shoulder", "Right"]


def test_mirror_finds_a_property_with_quotes_in_its_name(rig, driver):
    rig['The "big" bulge.L'] = rig['The "big" bulge.R'] = 0.0
    target = driver.targets[1]
    api.edit_pose_target(driver, target, properties=[(rig, r'["The \"big\" bulge.L"]', 0.5)])
    other = api.mirror_pose_driver(driver)
    api.go_to_pose_target(other, other.targets[1])
    bpy.context.view_layer.update()
    assert rig['The "big" bulge.R'] == pytest.approx(0.5, abs=1e-4)


def test_mirror_keeps_a_keys_mask_and_range_and_refuses_edit_mode(rig, driver):
    mesh = rig.children[0]
    keys = mesh.data.shape_keys.key_blocks
    for point in keys["Fix.L"].data:
        point.co.z += 0.1
    mask = mesh.vertex_groups.new(name="Mask")
    mask.add([v.index for v in mesh.data.vertices if v.co.x > 0.3], 0.5, "REPLACE")
    keys["Fix.L"].vertex_group = "Mask"
    api.mirror_pose_driver(driver)
    basis, other = (bulk.read_floats(keys[name].data, "co", 3) for name in ("Basis", "Fix.R"))
    lift = (other - basis)[:, 2]
    assert_allclose(lift[basis[:, 0] < -0.35], 0.05, atol=1e-5)
    assert (lift[basis[:, 0] > 0].any(), keys["Fix.R"].slider_max) == (False, 10)
    bpy.context.view_layer.objects.active = mesh
    bpy.ops.object.mode_set(mode="EDIT")
    with pytest.raises(api.PosewrightError, match="Edit Mode"):
        api.mirror_pose_driver(driver)
    bpy.ops.object.mode_set(mode="OBJECT")


def test_the_commands_refuse_what_they_would_get_wrong(rig, driver, tmp_path, capsys):
    file_export.save_session(file := tmp_path / "a.blend")
    (other := tmp_path / "b.blend").write_text("work")
    for verb, more, message in (("export", [], ".json"), ("bake", ["--frames", "1..9:2"], "step")):
        assert run(["drivers", verb, str(file), "-o", str(other), *more]) == 1
        assert message in capsys.readouterr().err
    assert other.read_text() == "work"


@pytest.mark.parametrize(
    "remove", [api.remove_pose_driver, lambda driver: api.remove_pose_target(driver, "Up")]
)
def test_removing_what_is_solo_puts_the_pose_back(rig, driver, remove):
    turn(rig, 10)
    api.solo_pose_target(driver, "Up", True)
    remove(driver)
    assert rig.pose.bones[ARM].rotation_quaternion.angle == pytest.approx(radians(10), abs=1e-4)


def test_a_solo_does_not_leak_into_other_work(rig, driver):
    turn(rig, 40)
    api.solo_pose_target(driver, "Up")
    assert "is solo" in driver.warnings[0]
    with pytest.raises(api.PosewrightError, match="is solo"):
        api.bake_pose_drivers(rig, 1, 2)
    api.update_pose_target(driver, "Up")
    assert seen(rig).translation.x == pytest.approx(0.1, abs=1e-5)
    api.add_corrective_shape_key(driver, "Rest")
    assert values(rig) == pytest.approx([0, 1], abs=1e-4)
    api.edit_pose_driver(driver, mute=True)
    with pytest.raises(api.PosewrightError, match="is muted"):
        api.add_corrective_shape_key(driver, "Up")


def test_a_target_renamed_in_the_list_stays_itself(rig, driver):
    item = rig.posewright_drivers.drivers[0]
    api.solo_pose_target(driver, "Up")
    item.targets[1].name = "Rest"
    assert (driver.targets, item.solo, item.error) == (["Rest", "Rest.001"], "Rest.001", "")
    ops.target_remove()
    assert (driver.targets, len(item.targets[0].outputs)) == (["Rest"], 0)


@pytest.mark.parametrize("animated", [True, False])
def test_a_bake_is_not_doubled_and_can_be_removed(rig, driver, animated):
    if animated:
        keyed(rig)
    action = rig.animation_data.action
    api.bake_pose_drivers(rig, 1, 9)
    scenes.go_to(9)
    api.edit_pose_driver(driver, mute=False)
    assert "move twice" in driver.warnings[0]
    with pytest.raises(api.PosewrightError, match="move twice"):
        api.bake_pose_drivers(rig, 1, 9)
    api.edit_pose_driver(driver, mute=True)
    ops.drivers_unbake()
    scenes.go_to(9)
    keys = rig.children[0].data.shape_keys
    assert (rig.animation_data.action, keys.animation_data.action) == (action, None)
    assert (*values(rig), seen(rig).translation.x) == pytest.approx((1, 0.1), abs=1e-4)
    assert driver.warnings == api.check_pose_drivers(rig) == []


@pytest.mark.parametrize("mute", [False, True])
def test_renaming_is_followed_when_bones_were_added_too(rig, driver, mute):
    api.edit_pose_driver(driver, mute=mute)
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.new("Extra").tail = (0, 0, 1)
    bpy.ops.object.mode_set(mode="POSE")
    rig.data.bones[ARM].name, rig.data.bones[HELPER].name = "a", "b"
    assert api.check_pose_drivers(rig, rebuild=True) == []
    assert rig.posewright_drivers.drivers[0].sources[0].bone == "a"
    api.edit_pose_driver(driver, mute=False)
    assert (*values(rig), seen(rig, "b").translation.x) == pytest.approx((1, 0.1), abs=1e-4)


def test_removing_a_driver_twice_is_refused(driver):
    api.remove_pose_driver(driver)
    with pytest.raises(api.PosewrightError, match="no longer on"):
        api.remove_pose_driver(driver)


@pytest.mark.parametrize("in_sidebar", [False, True])
def test_a_broken_driver_can_be_muted(rig, driver, in_sidebar):
    mesh, item = rig.children[0], rig.posewright_drivers.drivers[0]
    mesh.shape_key_remove(mesh.data.shape_keys.key_blocks["Fix.L"])
    if in_sidebar:
        item.mute = True
    else:
        api.edit_pose_driver(driver, mute=True)
    assert (item.mute, drivers(), len(rig.pose.bones[HELPER].constraints)) == (True, [], 0)
    assert "no shape key 'Fix.L'" in item.error


def test_a_linked_rig_is_not_called_broken(rig, driver, tmp_path):
    turn(rig, 0)
    bpy.data.libraries.write(file := str(tmp_path / "rig.blend"), {rig})
    bpy.data.batch_remove(bpy.data.objects)
    with bpy.data.libraries.load(file, link=True) as (_, taken):
        taken.objects = ["Brute"]
    bpy.context.scene.collection.objects.link(taken.objects[0])
    where = bpy.context.scene, bpy.context.view_layer
    linked = taken.objects[0].override_hierarchy_create(*where, do_fully_editable=True)
    bpy.context.view_layer.objects.active = linked
    assert api.check_pose_drivers(linked) == []
    assert not ops.target_update.poll()
    ops.target_go()
    assert linked.pose.bones[ARM].rotation_quaternion.angle == pytest.approx(radians(80), abs=1e-4)


def test_refusals_name_the_culprit(rig, driver):
    mesh, other = rig.children[0], api.add_pose_driver(rig, ["head"])
    gone = shape(rig, "Gone.R")[1].replace(".R", ".L")
    for call, message in (
        (
            lambda: api.add_pose_target(other, "A", (mesh, "Fix.L")),
            f"Shape key 'Fix.L' already has a driver, from pose driver '{ARM}'",
        ),
        (lambda: api.add_pose_target(other, "A", (mesh, gone)), "'Gone.L'. It has"),
        (lambda: api.add_pose_driver(rig, ["UPPER_ARM.l"]), f"Did you mean '{ARM}'"),
        (lambda: api.edit_pose_driver(driver, only_bones=["nope"]), "no bone 'nope'"),
        (lambda: api.pose_driver_weights(ARM), "give one from"),
        (lambda: api.bake_pose_drivers(rig, 1, "9"), "whole frames"),
        (lambda: api.bake_pose_drivers(rig, 1.5, 9), "whole frames"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            call()


def test_adding_a_driven_bone_leaves_the_target_where_it_is(rig, driver):
    bpy.ops.object.mode_set(mode="POSE")
    turn(rig, 30)
    rig.pose.bones["index1.L"].location.z = 0.02
    select(rig, "index1.L")
    ops.driver_row(kind="bone")
    turn(rig, 80)
    found = *values(rig), seen(rig).translation.x, seen(rig, "index1.L").translation.z
    assert found == pytest.approx((1, 0.1, 0.02), abs=1e-4)
    assert readouts.radius_text(rig.posewright_drivers.drivers[0]) == "80°"


@pytest.mark.parametrize("retargets", [True, False])
def test_a_bake_does_not_outlive_the_motion_that_it_was_made_for(source, rig, driver, retargets):
    api.retarget(source, rig)
    if not retargets:
        api.apply_stack(rig)
    ops.step_add(step="STRIDE")
    stack = rig.posewright

    def played():
        scenes.go_to(20)
        return [*values(rig), *seen(rig).translation, *rig.pose.bones["foot.L"].head]

    stack.stride.speed_scale = 1.2
    live = played()
    stack.stride.speed_scale = 0.9
    api.bake_pose_drivers(rig, 1, 21)
    stack.stride.speed_scale = 1.2
    assert played() == pytest.approx(live, abs=1e-4)
    assert "live again" in stack.report


def test_a_follower_gets_its_baked_drivers_back(source, rig, driver):
    api.bake_pose_drivers(rig, 1, 2)
    assert rig.children[0].data.shape_keys.animation_data.action.name == "Brute Correctives"
    api.follow(source, rig, 0)
    assert not rig.posewright_drivers.drivers[0].mute
