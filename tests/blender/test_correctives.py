"""Corrective shape keys through their revisions, by the vertices that Blender shows."""

import bmesh
import bpy
import numpy as np
import pytest
import scenes
from corrective_rigs import (
    ARM,
    FOREARM,
    TENTH_MM,
    bulge,
    gap,
    local,
    look,
    repaint,
    sculpt,
    sidebar_driver,
    turn,
)
from mathutils import Matrix
from posing import channels, select

from posewright import api
from posewright.bridge.anim import pose_state
from posewright.bridge.io import file_export, file_import
from posewright.bridge.pose_driver import shapes
from posewright.bridge.rig import skinning
from posewright.panels.pose_driver import skin_watch
from posewright.services.pose_driver.pose_space import drift_problems

ops = bpy.ops.posewright


@pytest.fixture
def rig(target):
    select(target)
    return target


@pytest.fixture
def mesh(rig):
    return rig.children[0]


def driver_with(rig, bone, name, degrees, **settings):
    made = sidebar_driver(rig, bone, **settings)
    turn(rig, degrees, bone=bone)
    api.add_pose_target(made, name)
    turn(rig, 0, bone=bone)
    return made


@pytest.fixture
def shoulder(rig):
    return driver_with(rig, ARM, "Up", 80)


def look_at(mesh, driver, target):
    pose_state.clear_pose(driver.rig)
    api.go_to_pose_target(driver, target)
    return look(mesh)


def head(rig, bone):
    return rig.data.bones[bone].head_local.copy()


def noticed(rig):
    list(skin_watch._look(rig))
    return skin_watch._watch.changed.get(rig.session_uid, [])


@pytest.mark.parametrize("how", ["linear", "preserve volume", "scaled and moved", "additive"])
def test_a_posed_sculpt_is_kept_through_a_repaint(rig, mesh, shoulder, how):
    mesh.modifiers[0].use_deform_preserve_volume = how == "preserve volume"
    if how == "scaled and moved":
        rig.matrix_world = Matrix.LocRotScale((3, 1, 0), Matrix.Rotation(1, 3, "Z"), (0.5,) * 3)
    if how == "additive":  # the key is then only partly on at its own target
        api.edit_pose_driver(shoulder, solver="ADDITIVE", radius=3.0)
    plain, data = look_at(mesh, shoulder, "Up"), scenes.state()["data"]
    wanted = sculpt(shoulder, "Up")
    assert gap(plain, wanted) > 0.01
    assert gap(look(mesh), wanted) < TENTH_MM
    assert (drift_problems(rig), noticed(rig)) == ([], [])
    repaint(mesh, "spine4", head(rig, ARM))
    assert gap(look(mesh), wanted) > 0.01
    assert "has moved by up to" in drift_problems(rig)[0]
    assert noticed(rig) == [mesh.name]
    turn(rig, 33, (0, 0, 1))
    before = channels(rig)
    report = api.solve_correctives(rig)
    assert (report.keys, report.warnings, channels(rig)) == ([f"{ARM} Up"], [], before)
    assert gap(look_at(mesh, shoulder, "Up"), wanted) < TENTH_MM
    assert (drift_problems(rig), noticed(rig), api.solve_correctives(rig).keys) == ([], [], [])
    api.remove_pose_driver(shoulder)
    assert scenes.state()["data"] == data


def test_an_animated_rig_is_solved_in_the_approved_pose_and_keeps_its_own(rig, mesh, shoulder):
    wanted = sculpt(shoulder, "Up")
    for frame, degrees in ((1, 0), (9, -50)):
        turn(rig, degrees)
        rig.pose.bones[ARM].keyframe_insert("rotation_quaternion", frame=frame)
    mesh.shape_key_add(name="Blink", from_mix=False).keyframe_insert("value")
    scenes.go_to(5)
    turn(rig, 12)  # not keyed
    repaint(mesh, "spine4", head(rig, ARM))
    rig.data.pose_position, mesh.hide_viewport = "REST", True
    before = channels(rig), scenes.state()["data"][:2]
    assert api.solve_correctives(rig).warnings == []
    assert (channels(rig), scenes.state()["data"][:2], rig.data.pose_position) == (*before, "REST")
    rig.data.pose_position, mesh.hide_viewport = "POSE", False
    bpy.context.view_layer.update()
    assert gap(look_at(mesh, shoulder, "Up"), wanted) < TENTH_MM


def test_solving_keeps_strokes_and_stays_out_of_other_joints(rig, mesh, shoulder):
    turn(rig, 70, bone="shin.L")  # which happens to be bent as the shoulder is approved
    sculpt(shoulder, "Up")
    key = mesh.data.shape_keys.key_blocks[1]
    for point in key.data:  # strokes, and no Done
        point.co.y += 0.02 * ((point.co - head(rig, FOREARM)).length < 0.15)
    wanted = look_at(mesh, shoulder, "Up")
    assert drift_problems(rig) == []
    repaint(mesh, "thigh.L", head(rig, "shin.L"))
    repaint(mesh, "spine4", head(rig, ARM), reach=0.15)
    assert api.solve_correctives(rig).warnings == []
    assert gap(look_at(mesh, shoulder, "Up"), wanted) < TENTH_MM


def test_a_fix_outlives_a_helper_bone_renaming_new_vertices_and_saving(
    rig, mesh, shoulder, tmp_path
):
    wanted = sculpt(shoulder, "Up")
    helper = api.add_helper_bone(shoulder)
    assert local(rig, helper).to_quaternion().angle == pytest.approx(np.radians(40), abs=1e-4)
    repaint(mesh, helper, head(rig, ARM))
    mesh.data.shape_keys.key_blocks[1].name, rig.data.bones[ARM].name = "Mine", "arm"
    edit = bmesh.new()
    edit.from_mesh(mesh.data)
    bmesh.ops.subdivide_edges(edit, edges=list(edit.edges)[:9], cuts=1)
    edit.to_mesh(mesh.data)
    file_export.save_session(file := tmp_path / "rig.blend")
    file_import.open_file(file)
    rig = bpy.data.objects["Brute"]
    (shoulder,), mesh = api.pose_drivers(rig), rig.children[0]
    assert api.solve_correctives(rig).keys == ["Mine"]
    assert gap(look_at(mesh, shoulder, "Up")[: len(wanted)], wanted) < TENTH_MM
    rig.posewright_drivers.drivers[0].targets[1].bones[0].location.y = 0.05
    assert noticed(rig) == [mesh.name]
    api.solve_correctives(rig)
    assert gap(look_at(mesh, shoulder, "Up")[: len(wanted)], wanted) < TENTH_MM


def test_a_mesh_whose_scale_was_applied_is_not_solved(rig, mesh, shoulder):
    sculpt(shoulder, "Up")
    mesh.data.transform(Matrix.Scale(2, 4), shape_keys=True)
    before = look(mesh)
    assert "Approve All" in api.solve_correctives(rig).warnings[0]
    assert gap(look(mesh), before) == 0
    assert api.approve_correctives(rig) == [f"{ARM} Up"]
    assert drift_problems(rig) == []


def test_a_copy_made_by_hand_is_taken_and_a_wrong_one_is_refused(rig, mesh, shoulder):
    def copy_of(points):
        data = bpy.data.meshes.new("Copy")
        data.from_pydata(points.tolist(), [], [])
        bpy.context.scene.collection.objects.link(made := bpy.data.objects.new("Copy", data))
        return made

    unposed = copy_of(look(mesh))
    wanted = bulge(look_at(mesh, shoulder, "Up"), np.array(head(rig, ARM)))
    pose_state.clear_pose(rig)
    for copy, message in (
        (unposed, "not in the pose of target 'Up'"),
        (copy_of(wanted[1:]), "without adding or removing"),
        (copy_of(wanted * 100), "Check its scale"),
        (mesh, "no separate copy"),
        ("Copy", "no separate copy"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            api.set_corrective_from_copy(shoulder, "Up", copy)
    assert mesh.data.shape_keys is None
    aside, y_up = copy_of(wanted), copy_of(wanted[:, [0, 2, 1]] * [1, 1, -1])
    aside.location.x, y_up.rotation_euler.x = 2, np.pi / 2  # the second as from an OBJ file
    for copy in (aside, y_up, copy_of(wanted + np.array([1.0, 0, 0]))):
        assert api.set_corrective_from_copy(shoulder, "Up", copy).warnings == []
        assert gap(look_at(mesh, shoulder, "Up"), wanted) < TENTH_MM
    shuffled = copy_of(np.vstack([wanted[:40][::-1] + 1, wanted[40:]]))
    assert "vertex order" in api.set_corrective_from_copy(shoulder, "Up", shuffled).warnings[-1]


@pytest.mark.parametrize("solver", ["DIRECTIONAL", "INTERPOLATIVE", "ADDITIVE", "first release"])
def test_an_in_between_moves_nothing_and_is_ready_to_refine(rig, mesh, solver):
    first = {"solver": "INTERPOLATIVE", "function": "GAUSSIAN", "hold": False}
    made = driver_with(rig, ARM, "Up", 80, **first if " " in solver else {"solver": solver})
    helper = api.add_helper_bone(made)
    repaint(mesh, helper, head(rig, ARM))
    rig.posewright_drivers.drivers[0].targets[1].bones[0].location.z = 0.03
    up = sculpt(made, "Up")
    angles = (0, 40, 80, *(20, 60, 100) * (solver == "DIRECTIONAL"))
    before = [turn(rig, each) or look(mesh) for each in angles]
    turn(rig, 40)
    api.add_pose_target(made, "Half")
    assert gap([turn(rig, each) or look(mesh) for each in angles], np.array(before)) < TENTH_MM
    assert api.sculpt_pose_target(made, "Half") == (mesh, f"{ARM} Half")
    assert gap([turn(rig, each) or look(mesh) for each in angles], np.array(before)) < TENTH_MM
    half = sculpt(made, "Half", size=-0.02)
    assert gap(look(mesh), half) < TENTH_MM < gap(half, before[1])
    assert gap(look_at(mesh, made, "Up"), up) < TENTH_MM


def test_a_target_that_is_given_its_outputs_or_told_so_borrows_nothing(rig, mesh, shoulder):
    plain = turn(rig, 40) or look(mesh)
    sculpt(shoulder, "Up")
    turn(rig, 40)
    for given in ({"in_between": False}, {"properties": [(rig.data, "axes_position", 1)]}):
        api.add_pose_target(shoulder, "Half", **given)
        assert gap(look(mesh), plain) < 1e-6
        api.remove_pose_target(shoulder, "Half")
    api.add_pose_target(shoulder, "Half")
    before = turn(rig, 60) or look(mesh)
    api.update_pose_target(shoulder, "Half")
    assert gap(look(mesh), before) < TENTH_MM
    api.remove_pose_target(shoulder, "Up")
    assert mesh.data.shape_keys.animation_data is None


@pytest.fixture
def arm(rig, shoulder):
    """Sculpted fixes for the shoulder, the elbow and both together, with their vertices."""
    elbow, looks = driver_with(rig, FOREARM, "Bent", 90), {}
    both, name = api.add_pose_combination([(shoulder, "Up"), (elbow, "Bent")])
    for driver, target, bone in (
        (shoulder, "Up", ARM),
        (elbow, "Bent", FOREARM),
        (both, name, ARM),
    ):
        pose_state.clear_pose(rig)
        looks[driver, target] = sculpt(driver, target, bone, reach=0.4)
    return looks


def test_a_combination_is_the_product_of_its_targets(rig, mesh, arm):
    (shoulder, _), (elbow, _), (both, name) = arm
    turn(rig, 40)
    turn(rig, 22.5, bone=FOREARM)
    before = look(mesh)
    assert [k.value for k in mesh.data.shape_keys.key_blocks[1:]] == pytest.approx(
        [0.5, 0.25, 0.125], abs=1e-5
    )
    assert api.pose_driver_weights(both) == {name: pytest.approx(0.125, abs=1e-5)}
    api.add_pose_target(shoulder, "Half")
    assert gap(look(mesh), before) < TENTH_MM
    api.remove_pose_target(shoulder, "Half")
    api.edit_pose_target(elbow, "Bent", name="Flexed")
    rig.posewright_drivers.drivers[0].targets[1].name = "Raised"
    api.edit_pose_driver(elbow, name="Elbow")
    assert (gap(look(mesh), before), both.targets) == (pytest.approx(0, abs=1e-6), [name])
    for call, message in (
        (lambda: api.remove_pose_target(shoulder, "Raised"), "part of the combination"),
        (lambda: api.remove_pose_driver(elbow), "part of the combination"),
        (lambda: api.add_pose_target(both, "More"), "is a combination"),
        (lambda: api.add_pose_combination([(elbow, "Flexed"), (shoulder, "Raised")]), "already"),
        (lambda: api.add_pose_combination([(elbow, "Flexed"), (elbow, "Rest")]), "different"),
        (lambda: api.add_pose_combination([(elbow, "Flexed"), (both, name)]), "combination itself"),
        (lambda: api.add_pose_combination([(elbow, "Bent"), (shoulder, "Up")]), "no target 'Bent'"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            call()
    assert api.check_pose_drivers(rig) == []
    api.edit_pose_target(elbow, "Flexed", gain=0.5)
    look(mesh)
    assert mesh.data.shape_keys.key_blocks[3].value == pytest.approx(0.0625, abs=1e-5)


def test_keys_that_share_a_pose_are_solved_together(rig, mesh, arm):
    repaint(mesh, "spine4", head(rig, ARM), reach=0.4)
    repaint(mesh, ARM, head(rig, FOREARM))
    assert api.solve_correctives(rig).warnings == []
    for (driver, target), wanted in arm.items():
        assert gap(look_at(mesh, driver, target), wanted) < TENTH_MM


def mirror_gap(right, left):
    gaps = np.linalg.norm(right[::5, None] - left * [-1, 1, 1], axis=-1).min(axis=1)
    return np.percentile(gaps, 98)


def test_mirror_all_makes_the_helpers_and_combinations_too(rig, mesh, arm):
    (shoulder, _), _, (both, name) = arm
    repaint(mesh, api.add_helper_bone(shoulder), head(rig, ARM))
    spine = driver_with(rig, "spine2", "Bowed", 30)
    with pytest.raises(api.PosewrightError, match="Mirror All"):
        api.mirror_pose_driver(both)
    state = scenes.state()["data"][0], mesh.data.shape_keys.key_blocks.keys(), len(rig.data.bones)
    api.edit_pose_target(both, name, properties=[(rig.data, "axes_position", 1)])
    with pytest.raises(api.PosewrightError, match="no side in its name"):
        api.mirror_pose_drivers(rig)
    keys = mesh.data.shape_keys.key_blocks
    assert (scenes.state()["data"][0], keys.keys(), len(rig.data.bones)) == state
    api.edit_pose_target(both, name, properties=[])
    for _ in range(2):
        *_, other = api.mirror_pose_drivers(rig)
    assert (len(api.pose_drivers(rig)), spine.name) == (7, "spine2")
    assert mirror_gap(look_at(mesh, other, name), arm[both, name]) < 0.002
    wanted = look(mesh)
    repaint(mesh, "spine4", head(rig, "upper_arm.R"))
    api.solve_correctives(rig)
    assert gap(look(mesh), wanted) < TENTH_MM


def test_clothing_follows_the_fixes(rig, mesh, shoulder):
    shirt = mesh.copy()
    shirt.data = mesh.data.copy()
    bpy.context.scene.collection.objects.link(shirt)
    shirt.data.transform(Matrix.Scale(100, 4))  # in other units
    shirt.scale = (0.01,) * 3
    with pytest.raises(api.PosewrightError, match="Select the clothing"):
        api.carry_correctives(rig, [shirt])
    sculpt(shoulder, "Up", mesh=mesh)
    turn(rig, 40)
    api.add_pose_target(shoulder, "Half")
    assert gap(look(shirt) / 100, look(mesh)) > 0.005
    for size in (0.02, -0.01):
        sculpt(shoulder, "Up", mesh=mesh, size=size)
        report = api.carry_correctives(rig, [shirt])
        assert (report.keys, report.warnings) == ([f"{ARM} Up"], [])
        for degrees in (0, 40, 80):
            turn(rig, degrees)
            # The figure's parts overlap, so a few vertices are as near to another part's surface.
            assert (
                np.percentile(np.linalg.norm(look(shirt) / 100 - look(mesh), axis=1), 99.5) < 1e-3
            )
    assert len(shirt.data.shape_keys.key_blocks) == 2
    with pytest.raises(api.PosewrightError, match="not the body"):
        api.carry_correctives(rig, [mesh])


@pytest.mark.both_halves
def test_the_sidebars_way_to_revise(rig, mesh):
    bpy.ops.object.mode_set(mode="POSE")
    select(rig, ARM)
    ops.driver_add()
    item = rig.posewright_drivers.drivers[0]
    assert not ops.sculpt_done.poll()
    for axis in ((1, 0, 0), (0, 0, 1)):
        turn(rig, 80, axis)
        ops.target_add()
        ops.target_sculpt()
        assert mesh.mode == "SCULPT"
        ops.sculpt_done()
        assert (bpy.context.object, rig.mode) == (rig, "POSE")
    keys = mesh.data.shape_keys.key_blocks
    item.active_target = 1
    ops.target_go()
    assert mesh.active_shape_key == keys[1]
    item.active_target = 0
    ops.target_go()
    assert keys[1].lock_shape  # Rest has no key for the strokes to go to
    item.active_target = 1
    ops.target_sculpt()
    assert (len(keys), mesh.active_shape_key, keys[1].lock_shape) == (3, keys[1], False)
    ops.sculpt_done()

    ops.target_posed_copy()
    copy = bpy.context.object
    wanted = bulge(look(copy), np.array(head(rig, ARM)))
    copy.data.vertices.foreach_set("co", wanted.ravel())
    pose_state.clear_pose(rig)
    ops.posed_copy_apply()
    assert len(bpy.data.shape_keys) == 1  # one that was left behind would stop the file from saving
    assert (len(bpy.data.objects), gap(look(mesh), wanted) < TENTH_MM) == (2, True)
    repaint(mesh, "spine4", head(rig, ARM))
    ops.target_sculpt()  # which starts from the approved look
    ops.sculpt_done()
    assert gap(look(mesh), wanted) < TENTH_MM

    select(rig, FOREARM)
    ops.driver_add()
    turn(rig, 90, bone=FOREARM)
    ops.target_add()
    ops.combination_add()
    ops.drivers_mirror_all()
    assert [each.targets for each in api.pose_drivers(rig)][2::3] == [["Target + Target"]] * 2


def test_a_hidden_modifier_a_lost_one_and_a_new_roll_wreck_no_key(rig, mesh, shoulder):
    sculpt(shoulder, "Up")
    key = mesh.data.shape_keys.key_blocks[1]
    before = shapes.points_of(key)
    mesh.modifiers[0].show_viewport = False
    assert (api.check_pose_drivers(rig), api.solve_correctives(rig).warnings) == ([], [])
    mesh.modifiers[0].object = None
    assert "Armature modifier" in api.solve_correctives(rig).warnings[0]
    mesh.modifiers[0].object = rig
    scenes.edit_bones(rig, lambda bone: setattr(bone, "roll", bone.roll + 0.3 * (bone.name == ARM)))
    assert f"roll or direction of '{ARM}'" in api.check_pose_drivers(rig)[0]
    assert (api.solve_correctives(rig).keys, gap(shapes.points_of(key), before)) == ([], 0)


def test_a_target_that_cannot_be_reached_is_not_sculpted(rig, mesh, shoulder):
    rig.data.pose_position = "REST"
    with pytest.raises(api.PosewrightError, match="Rest Position"):
        api.sculpt_pose_target(shoulder, "Up")
    rig.data.pose_position = "POSE"
    held = rig.pose.bones[ARM].constraints.new("COPY_ROTATION")
    held.target, held.subtarget, before = rig, "shin.R", channels(rig)
    with pytest.raises(api.PosewrightError, match="does not reach target 'Up'"):
        api.sculpt_pose_target(shoulder, "Up")
    assert (mesh.data.shape_keys, channels(rig)) == (None, before)


def test_a_fix_is_mirrored_on_to_the_other_sides_own_mesh(rig, mesh, shoulder):
    right = mesh.copy()
    right.data = mesh.data.copy()
    bpy.context.scene.collection.objects.link(right)
    for obj, sign in ((mesh, 1), (right, -1)):
        edit = bmesh.new()
        edit.from_mesh(obj.data)
        bmesh.ops.delete(edit, geom=[v for v in edit.verts if sign * v.co.x < 0.1])
        edit.to_mesh(obj.data)
    left = sculpt(shoulder, "Up", mesh=mesh)
    other = api.mirror_pose_driver(shoulder)
    assert (mirror_gap(look_at(right, other, "Up"), left) < 0.002, other.warnings) == (True, [])
    assert len(mesh.data.shape_keys.key_blocks) == 2
    repaint(mesh, "spine4", head(rig, ARM), reach=0.3)
    assert "different weights" in api.mirror_pose_driver(shoulder).warnings[0]
    right.users_collection[0].objects.unlink(right)
    assert "Remove Lost Outputs" in api.check_pose_drivers(rig)[0]
    ops.drivers_remove_lost()
    assert api.check_pose_drivers(rig) == []


def test_a_centre_driver_is_mirrored_without_doubling_its_symmetric_fixes(rig, mesh, shoulder):
    spine = driver_with(rig, "spine2", "Bow", 30)
    bowed = sculpt(spine, "Bow", "spine2", reach=0.5)
    with pytest.raises(api.PosewrightError, match="both sides already"):
        api.mirror_pose_driver(spine)
    turn(rig, 30, (0, 0, 1), "spine2")
    api.add_pose_target(spine, "Lean")
    leaning = sculpt(spine, "Lean", ARM)
    api.add_pose_combination([(shoulder, "Up"), (spine, "Lean")])
    with pytest.raises(api.PosewrightError, match=r"'spine2'\. Mirror that first\."):
        api.mirror_pose_drivers(rig)
    other = api.mirror_pose_driver(spine)
    assert api.mirror_pose_driver(other) == spine
    assert gap(look_at(mesh, spine, "Bow"), bowed) < TENTH_MM
    assert mirror_gap(look_at(mesh, other, "Lean"), leaning) < 0.002
    *_, both = api.mirror_pose_drivers(rig)
    look_at(mesh, both, "Up + Lean")
    assert api.pose_driver_weights(other)["Lean"] == pytest.approx(1, abs=1e-3)


def test_generating_keeps_an_approved_look(rig, mesh, shoulder):
    mesh.modifiers[0].use_deform_preserve_volume = True
    repaint(mesh, "spine4", head(rig, ARM))
    wanted = sculpt(shoulder, "Up")
    report = api.generate_correctives(rig, [ARM], shapes=3)
    assert any("solved again" in each for each in report.warnings)
    assert (gap(look(mesh), wanted) < TENTH_MM, api.check_pose_drivers(rig)) == (True, [])


def test_solved_keys_are_not_exported_on_to_the_originals_weights(files, tmp_path):
    file_import.clear_session()
    rig = api.import_character(files / "brute.glb")
    mesh, shoulder = skinning.meshes_of(rig)[0], driver_with(rig, ARM, "Up", 80)
    repaint(mesh, "spine4", head(rig, ARM))
    rig.pose.bones[ARM].keyframe_insert("rotation_quaternion", frame=1)
    assert "without your changes" in api.export(rig, tmp_path / "a.glb").warnings[0]
    sculpt(shoulder, "Up")
    report = api.export(rig, tmp_path / "b.glb")
    assert (bool(report.original), "other weights" in report.warnings[0]) == (False, True)
