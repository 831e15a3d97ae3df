"""Generate Correctives, by what Blender's own drivers and modifiers then do to the mesh."""

import json
from math import radians

import bmesh
import bpy
import control_rigs
import numpy as np
import pytest
import scenes
from corrective_rigs import gap, look, sculpt, sidebar_driver, turn
from posing import channels, scramble, select

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.pose_driver import shapes
from posewright.bridge.rig import skinning
from posewright.cli.main import run
from posewright.services.correctives import fitter, install
from posewright.services.pose_driver import store

ELBOW, KNEE = "forearm.L", "shin.L"


@pytest.fixture(autouse=True)
def few_poses(request, monkeypatch):
    if not request.node.get_closest_marker("long"):
        for name, count in (("_POSES", 80), ("_FEWEST_POSES", 80), ("_TEST_POSES", 8)):
            monkeypatch.setattr(fitter, name, count)


@pytest.fixture
def rig(target):
    select(target)
    return target


@pytest.fixture
def mesh(rig):
    return rig.children[0]


def copy_of(mesh, preserve_volume=False):
    copy = mesh.copy()
    copy.data = mesh.data.copy()
    copy.modifiers[0].use_deform_preserve_volume = preserve_volume
    bpy.context.scene.collection.objects.link(copy)
    return copy


def bends(rig, mesh, bone=KNEE):
    """The mesh with a joint bent in its natural way, by several angles."""
    hinge = rig.data.bones[bone].matrix_local.to_3x3().inverted().col[0]
    found = []
    for degrees in (35, 70, 105, 0):
        turn(rig, degrees, hinge, bone)
        found.append(look(mesh))
    return np.array(found)


def left_over(now, linear, wanted):
    assert gap(linear, wanted) > 1e-3
    return np.linalg.norm(now - wanted) / np.linalg.norm(linear - wanted)


def key_names(mesh):
    return mesh.data.shape_keys.key_blocks.keys()[1:] if mesh.data.shape_keys else []


@pytest.mark.long
def test_a_whole_body_comes_near_to_preserve_volume_and_nothing_else_changes(rig, mesh):
    linear, better = copy_of(mesh), copy_of(mesh, preserve_volume=True)
    api.retarget(scenes.actor(), rig)
    scenes.go_to(9)
    scramble(rig)
    posed, action, count = channels(rig), rig.animation_data.action, len(bpy.data.objects)
    report = api.generate_correctives(rig, shapes=24, meshes=[mesh])
    np.testing.assert_equal(channels(rig), posed)
    assert (bpy.context.scene.frame_current, rig.animation_data.action) == (9, action)
    assert (len(bpy.data.objects), len(bpy.data.scenes)) == (count, 1)
    assert report.warnings == api.check_pose_drivers(rig) == []
    assert key_names(mesh) == report.keys and 0 < len(report.keys) <= 24
    assert {key.replace(".L", ".R") for key in report.keys if "Bend" in key} <= {*report.keys}
    seen = []
    for frame in range(1, 40, 5):
        scenes.go_to(frame)
        seen.append([look(each) for each in (mesh, linear, better)])
    assert left_over(*np.swapaxes(seen, 0, 1)) < 0.5 and report.removed > 0.5


def test_shapes_are_local_off_at_rest_and_whole_in_their_own_poses(rig, mesh):
    at_rest = look(mesh)
    report = api.generate_correctives(rig, [KNEE], shapes=2)
    assert gap(look(mesh), at_rest) == 0
    for driver in report.drivers:
        moved = shapes.offsets_of(mesh, driver.name).any(axis=1)
        assert gap(at_rest[moved], np.array(rig.data.bones[KNEE].head_local)) < 0.35
        assert api.sculpt_pose_target(driver, driver.targets[-1]) == (mesh, driver.name)
        look(mesh)
        assert mesh.data.shape_keys.key_blocks[driver.name].value == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("kind", ["PRESERVE_VOLUME", "CORRECTIVE_SMOOTH"])
def test_a_mesh_keeps_its_look_when_its_better_skinning_is_switched_off(rig, mesh, kind):
    linear = bends(rig, mesh)
    mesh.modifiers[0].use_deform_preserve_volume = kind == "PRESERVE_VOLUME"
    if kind == "CORRECTIVE_SMOOTH":
        mesh.modifiers.new("Smooth", kind)
    wanted = bends(rig, mesh)
    first = api.generate_correctives(rig, [KNEE], shapes=3)
    assert "is now off" in first.warnings[0]
    assert not mesh.modifiers[0].use_deform_preserve_volume
    assert not any(each.show_viewport or each.show_render for each in mesh.modifiers[1:])
    assert left_over(once := bends(rig, mesh), linear, wanted) < 0.3
    again = api.generate_correctives(rig, [KNEE], shapes=3)
    assert again.keys == first.keys == key_names(mesh) and again.warnings == []
    assert gap(bends(rig, mesh), once) < 1e-5 and len(api.pose_drivers(rig)) == len(first.keys)


def test_another_object_is_a_reference_only_if_it_follows_the_rig(rig, mesh):
    other = copy_of(mesh, preserve_volume=True)
    other.modifiers.new("Smooth", "CORRECTIVE_SMOOTH")
    linear, wanted = bends(rig, mesh), bends(rig, other)
    api.generate_correctives(rig, [KNEE], shapes=3, reference=other)
    assert left_over(bends(rig, mesh), linear, wanted) < 0.3 and key_names(other) == []
    other.location.x = 1
    with pytest.raises(api.PosewrightError, match="is not where"):
        api.generate_correctives(rig, [KNEE], reference=other)
    other.location.x = 0
    other.modifiers.clear()
    with pytest.raises(api.PosewrightError, match="does not follow"):
        api.generate_correctives(rig, [KNEE], reference=other)


def test_split_seams_stay_shut_and_each_mesh_gets_the_key(rig, mesh):
    split, parts = copy_of(mesh), bmesh.new()
    parts.from_mesh(split.data)
    bmesh.ops.split_edges(parts, edges=parts.edges)
    parts.to_mesh(split.data)
    same = np.linalg.norm(look(split)[::7, None] - look(mesh), axis=-1).argmin(axis=1)
    report = api.generate_correctives(rig, [KNEE], shapes=2, reference="CORRECTIVE_SMOOTH")
    assert key_names(mesh) == key_names(split) == report.keys and report.removed > 0.5
    assert gap(bends(rig, split)[:, ::7], bends(rig, mesh)[:, same]) < 1e-4


def test_a_sculpted_shape_is_kept_and_neither_doubled_nor_undone(rig, mesh):
    first = api.generate_correctives(rig, [KNEE, ELBOW], shapes=2).drivers
    knee = next(each for each in first if each.name.startswith(KNEE))
    sculpt(knee, knee.targets[-1], KNEE)
    sculpted, looked = shapes.offsets_of(mesh, knee.name), bends(rig, mesh)
    report = api.generate_correctives(rig, [KNEE, ELBOW], shapes=2)
    assert f"'{knee.name}' was kept" in report.warnings[0]
    assert api.pose_drivers(rig) == [knee, *report.drivers]
    assert np.array_equal(shapes.offsets_of(mesh, knee.name), sculpted)
    assert gap(bends(rig, mesh), looked) < 0.004


def test_the_shapes_of_other_joints_and_the_riggers_own_stay(rig, mesh):
    own = sidebar_driver(rig)
    turn(rig, 80)
    api.add_pose_target(own, "Up")
    sculpt(own, "Up")
    elbow = api.generate_correctives(rig, [ELBOW], shapes=1).drivers
    knee = api.generate_correctives(rig, [KNEE], shapes=1).drivers
    assert api.pose_drivers(rig) == [own, *elbow, *knee] and len(key_names(mesh)) == 3


def test_an_action_or_a_limit_sets_the_range(rig):
    for frame, degrees in ((1, 0), (40, 100)):
        turn(rig, degrees, (0, 1, 0), KNEE)
        rig.pose.bones[KNEE].keyframe_insert("rotation_quaternion", frame=frame)
    report = api.generate_correctives(rig, [KNEE], shapes=2, action=rig.animation_data.action)
    assert f"{KNEE} Twist" in report.keys and report.removed > 0.7
    limit = rig.pose.bones[KNEE].constraints.new("LIMIT_ROTATION")
    limit.owner_space, limit.min_y, limit.max_y = "LOCAL", 0, radians(70)
    limit.use_limit_x = limit.use_limit_y = limit.use_limit_z = True
    (driver,) = api.generate_correctives(rig, [KNEE], shapes=1).drivers
    assert driver.name == f"{KNEE} Twist" and 60 < int(driver.targets[-1][:-1]) <= 70


def test_a_leg_is_posed_through_its_ik(rig):
    control_rigs.add_leg_ik(rig)
    report = api.generate_correctives(rig, [KNEE], shapes=1)
    (driver,) = report.drivers
    api.go_to_pose_target(driver, driver.targets[-1])
    assert api.pose_driver_weights(driver)[driver.targets[-1]] > 0.95
    assert report.keys == [f"{KNEE} Bend"]


@pytest.mark.long
def test_rigify_is_posed_through_its_controls(rigify_file):
    file_import.open_file(rigify_file)
    rig = next(each for each in bpy.data.objects if "DEF-shin.L" in getattr(each.data, "bones", ()))
    mesh = bpy.data.objects["Body"]
    for own, above in (("DEF-shin.L", "DEF-thigh.L.001"), ("DEF-forearm.L", "DEF-upper_arm.L.001")):
        group = mesh.vertex_groups[own].index
        box = [each.index for each in mesh.data.vertices if each.groups[0].group == group]
        mesh.vertex_groups[above].add(box, 1.0, "REPLACE")
    report = api.generate_correctives(rig, ["shin_fk.L", "DEF-forearm.L.001"], shapes=4)
    assert {key.split()[0] for key in report.keys} == {"DEF-shin.L", "DEF-forearm.L"}
    assert report.removed > 0.5
    for driver in report.drivers:
        api.go_to_pose_target(driver, driver.targets[-1])
        assert api.pose_driver_weights(driver)[driver.targets[-1]] > 0.8


def test_a_failure_leaves_the_earlier_result(rig, mesh, monkeypatch):
    first = api.generate_correctives(rig, [KNEE], shapes=2)
    looked, add, calls = bends(rig, mesh), store.add, []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise api.PosewrightError("No.")
        return add(*arguments)

    monkeypatch.setattr(install.store, "add", failing)
    with pytest.raises(api.PosewrightError, match="No"):
        api.generate_correctives(rig, [KNEE], shapes=2)
    assert [each.name for each in api.pose_drivers(rig)] == first.keys == key_names(mesh)
    assert gap(bends(rig, mesh), looked) == 0 and api.check_pose_drivers(rig) == []


def test_bad_input_is_refused_with_nothing_changed(rig, mesh):
    before = scenes.state()
    for arguments, message in (
        ({"bones": ["shin.X"]}, "has no bone 'shin.X'"),
        ({"bones": [rig.data.bones[0].name]}, "is a joint"),
        ({"shapes": 0}, "'shapes' is 0"),
        ({"reference": "BEST"}, "'reference' is 'BEST'"),
        ({"reference": rig}, "is no mesh object"),
        ({"reference": mesh}, "deforms no mesh|is no copy"),
        ({"action": "Walk"}, "bpy.data.actions"),
        ({"meshes": [rig]}, "list of mesh objects"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            api.generate_correctives(rig, **arguments)
    mesh.modifiers.new("Mirror", "MIRROR")
    mesh.modifiers.move(1, 0)
    with pytest.raises(api.PosewrightError, match="Apply it first"):
        api.generate_correctives(rig)
    mesh.modifiers.remove(mesh.modifiers[0])
    mesh.vertex_groups.clear()
    with pytest.raises(api.PosewrightError, match="nothing to correct"):
        api.generate_correctives(rig, [KNEE])
    assert scenes.state() == before and key_names(mesh) == [] and rig.animation_data is None


def test_the_operator_takes_the_selected_bones(rig):
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="POSE")
    select(rig, KNEE)
    assert bpy.ops.posewright.generate_correctives(shapes=1) == {"FINISHED"}
    assert [each.name for each in api.pose_drivers(rig)] == [f"{KNEE} Bend"]
    assert rig.mode == "POSE"


@pytest.mark.both_halves
def test_the_command_writes_a_blend_with_the_shapes(files, tmp_path, capsys):
    words = ["drivers", "generate", str(files / "brute.glb"), "--bones", KNEE, "--shapes", "1"]
    assert run([*words, "--reference", "object", "-o", str(tmp_path / "out.blend")]) != 0
    assert run([*words, "-o", str(tmp_path / "out.glb")]) != 0
    capsys.readouterr()
    assert run([*words, "-o", str(tmp_path / "out.blend"), "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    file_import.open_file(tmp_path / "out.blend")
    made = api.pose_drivers(bpy.data.objects[data["armature"]])
    assert [each.name for each in made] == data["keys"] == [f"{KNEE} Bend"]


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_an_export_on_the_original_file_carries_the_shapes(files, tmp_path, suffix):
    rig = api.import_character(files / f"brute{suffix}")
    api.generate_correctives(rig, [KNEE], shapes=2)
    api.retarget(scenes.actor(), rig)

    def shape_of(rig):
        (mesh,) = [each for each in skinning.meshes_of(rig) if each.data.shape_keys]
        found = []
        for frame in range(1, 30, 3):
            scenes.go_to(round(rig.animation_data.action.frame_range[0]) + frame)
            for key in mesh.data.shape_keys.key_blocks[1:]:
                size = np.abs(shapes.offsets_of(mesh, key.name)).max()
                found.append(key.value * size * mesh.matrix_world.median_scale)
        return found

    played = shape_of(rig)
    report = api.export(rig, tmp_path / f"walk{suffix}")
    assert report.original and any("are added" in each for each in report.warnings)
    file_import.open_file(tmp_path / f"walk{suffix}")
    again = next(each for each in bpy.data.objects if each.type == "ARMATURE")
    assert max(played) > 0.002
    np.testing.assert_allclose(shape_of(again), played, atol=3e-4)


@pytest.mark.long
@pytest.mark.parametrize("file", ["m2m_female.glb", "rocketbox.fbx"])
def test_forty_shapes_remove_half_the_distance_on_a_dance(corpus, file):
    rig = api.import_character(corpus / "rigs" / file)
    (mesh,) = [each for each in skinning.meshes_of(rig) if skinning.deforms(rig, each)]
    linear, better = copy_of(mesh), copy_of(mesh, preserve_volume=True)
    assert len(api.generate_correctives(rig, meshes=[mesh]).keys) <= 40
    api.load_clip(rig, corpus / "clips" / "cmu_daz_dance.bvh")
    seen = []
    for frame in np.linspace(*rig.animation_data.action.frame_range, 20):
        scenes.go_to(round(frame))
        seen.append([look(each) for each in (mesh, linear, better)])
    assert left_over(*np.swapaxes(seen, 0, 1)) < 0.5
