"""Links to poses, the driver of a selected bone, lost drivers and regenerated rigs."""

import json
import subprocess
import sys
from math import radians
from pathlib import Path

import bpy
import numpy as np
import pytest
from corrective_rigs import ARM, FOREARM, HELPER, local, sidebar_driver, turn
from posing import channels, select

from posewright import api
from posewright.bridge.anim import actions, pose_state
from posewright.bridge.pose_driver.bone_setup import BoneSetup
from posewright.bridge.pose_driver.rigify import is_own_bone
from posewright.operators.pose_driver import drivers_tab
from posewright.panels.pose_driver import readouts
from posewright.services.pose_driver import links, store, upkeep
from posewright.services.pose_driver.bone_choice import driver_for

ops = bpy.ops.posewright


@pytest.fixture
def rig(target):
    bpy.context.view_layer.objects.active = target
    bpy.ops.object.mode_set(mode="POSE")
    select(target)
    return target


def posed(rig, degrees, slide=0.0):
    turn(rig, degrees)
    rig.pose.bones[HELPER].location.x = slide


def make_pose(rig, name, degrees, slide=0.0, **options):
    posed(rig, degrees, slide)
    pose = api.create_pose(rig, name, bones=[ARM, HELPER], preview=False, **options)
    pose_state.clear_pose(rig)
    return pose


@pytest.fixture
def driver(rig):
    made = sidebar_driver(rig, hold=False)
    turn(rig, 30)
    api.add_pose_target(made, "Up", curve=[(0, 0), (1, 0.5)], scale=2.0)
    api.add_corrective_shape_key(made, "Up")
    return made


def assert_peaks_at(driver, degrees, slide):
    rig = driver.rig
    posed(rig, degrees)
    assert local(rig).translation.x == pytest.approx(slide, abs=1e-4)
    assert rig.children[0].data.shape_keys.key_blocks[1].value == pytest.approx(1, abs=1e-3)


def warning(driver):
    return links.warning_of(store.item_of(driver).targets["Up"])


@pytest.mark.parametrize("in_library", [False, True])
def test_a_target_follows_its_pose_through_edits_renaming_and_deletion(
    rig, driver, tmp_path, in_library
):
    pose = make_pose(rig, "Raised", 70, 0.05, library=tmp_path if in_library else None)
    api.link_pose_target(driver, "Up", pose)
    assert_peaks_at(driver, 70, 0.05)
    pose = api.rename_pose(pose, "Higher")
    posed(rig, 100, 0.02)
    before = channels(rig)
    api.update_pose(rig, pose)
    assert channels(rig) == before
    assert_peaks_at(driver, 100, 0.02)
    kept = store.definition(driver).target("Up")
    assert (kept.settings.scale, kept.curve) == (2, [(0, 0), (1, 0.5)])

    posed(rig, 0)
    api.update_pose(rig, pose)
    assert "pose 'Higher'" in warning(driver) and "at the same pose" in warning(driver)
    assert_peaks_at(driver, 100, 0.02)
    posed(rig, 60)
    api.update_pose(rig, pose)
    assert warning(driver) == ""
    assert_peaks_at(driver, 60, 0)

    api.delete_pose(pose)
    assert ("missing" if in_library else "deleted") in warning(driver)
    assert "Higher" not in bpy.data.actions
    assert upkeep.mend(rig) == ([], [warning(driver)])
    assert_peaks_at(driver, 60, 0)


def test_check_and_rebuild_follows_keys_edited_by_hand_and_keeps_bones_added_by_hand(rig, driver):
    api.link_pose_target(driver, "Up", pose := make_pose(rig, "Raised", 70, 0.05))
    rig.pose.bones["thumb2.L"].location.y = 0.01
    select(rig, "thumb2.L")
    ops.driver_row(kind="bone")
    (curve,) = (c for c in actions.curves(pose, rig) if abs(c.evaluate(1) - 0.05) < 1e-6)
    curve.keyframe_points[0].co.y = 0.08
    ops.drivers_check()
    assert_peaks_at(driver, 70, 0.08)
    assert local(rig, "thumb2.L").translation.y == pytest.approx(0.01, abs=1e-5)


def test_a_pose_gives_the_same_target_whatever_the_rig_is_doing(rig):
    driver = api.add_pose_driver(rig, [ARM, FOREARM], rest_target=True)
    pose = make_pose(rig, "Raised", 70)
    turn(rig, 50, bone=FOREARM)
    ops.targets_from_poses()
    posed(rig, 90)
    api.update_pose(rig, pose)
    arm, forearm = store.definition(driver).target("Raised").sources
    assert [*arm.rotation, *forearm.rotation] == pytest.approx([radians(90), *[0] * 5], abs=1e-4)


@pytest.mark.parametrize("how", ["update", "type", "script", "clear"])
def test_changing_a_linked_targets_values_ends_the_link(rig, driver, how):
    api.link_pose_target(driver, "Up", pose := make_pose(rig, "Raised", 70))
    turn(rig, 40)
    if how == "update":
        ops.target_update()
    elif how == "type":
        store.item_of(driver).targets["Up"].sources[0].rotation.x = radians(40)
    elif how == "script":
        api.update_pose_target(driver, "Up")
    else:
        api.link_pose_target(driver, "Up", None)
    turn(rig, 100)
    api.update_pose(rig, pose)
    assert_peaks_at(driver, 70 if how == "clear" else 40, 0)


def test_a_link_finds_its_library_after_the_project_has_moved(rig, driver, tmp_path):
    (project := tmp_path / "old").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "hero.blend"))
    api.link_pose_target(driver, "Up", make_pose(rig, "Raised", 70, library=project / "poses"))
    bpy.ops.wm.save_mainfile()
    project = project.rename(tmp_path / "new")
    bpy.ops.wm.open_mainfile(filepath=str(project / "hero.blend"))
    posed(rig := bpy.context.object, 100)
    api.update_pose(rig, api.list_poses(project / "poses")[0])
    assert_peaks_at(api.pose_drivers(rig)[0], 100, 0)


def test_poses_that_cannot_be_linked_are_refused(rig, driver):
    before = store.definition(driver)
    for pose, text in (
        (api.create_pose(rig, "Foot", bones=["foot.L"], preview=False), "no source bone"),
        (make_pose(rig, "Level", 0), "at the same pose"),
        ("Raised", "give an action"),
    ):
        with pytest.raises(api.PosewrightError, match=text):
            api.link_pose_target(driver, "Up", pose)
    assert store.definition(driver) == before


def test_the_driver_of_a_selected_bone(rigify_file):
    bpy.ops.wm.open_mainfile(filepath=str(rigify_file))
    rig = bpy.data.objects["rig"]
    sources = ["DEF-upper_arm.L", "DEF-forearm.L", "DEF-shin.R", "DEF-jaw"]
    made = [sidebar_driver(rig, bone) for bone in sources]
    rig.pose.bones["breast.L"].location.x = 0.1
    api.update_pose_target(made[0], "Rest", bones=["breast.L"])

    def shown(bone, active, selected=()):
        rig.posewright_drivers.active_driver = active
        return driver_for(rig, bone, selected)

    assert [shown(bone, 3) for bone in (*sources, "breast.L")] == [0, 1, 2, 3, 0]
    assert [shown(bone, 3) for bone in ("forearm_fk.L", "foot_ik.R", "shin_fk.R")] == [1, 2, 2]
    assert [shown("upper_arm_fk.L", 1), shown("forearm_fk.L", 0)] == [0, 1]
    assert [shown("hand_ik.L", active) for active in (0, 1)] == [0, 1]
    assert shown("hand_ik.L", 2) in (0, 1)
    assert [shown("f_index.01.R", 1), shown(sources[2], 1, sources[1:3])] == [1, 1]


@pytest.mark.parametrize("loss", ["rig", "key", "constraint", "none"])
def test_lost_drivers_are_noticed_and_rebuilt(rig, driver, loss):
    posed(rig, 30, 0.05)
    api.update_pose_target(driver, "Up", bones=[HELPER])
    keys, item = rig.children[0].data.shape_keys, store.item_of(driver)
    assert readouts.lacking(item) == set()
    if loss == "constraint":
        rig.pose.bones[HELPER].constraints.remove(rig.pose.bones[HELPER].constraints[0])
    elif loss == "none":
        keys.key_blocks[1].name = "Renamed"
        assert upkeep.lacking_drivers(rig) == set()
    else:
        (rig if loss == "rig" else keys).animation_data_clear()
    assert readouts.lacking(item) == ({driver.uid} if loss != "none" else set())
    ops.drivers_check()
    assert readouts.lacking(item) == set()
    assert_peaks_at(driver, 30, 0.05)


@pytest.mark.parametrize(("choice", "kept"), [("AUTO", 0.5), ("YES", 0.5), ("NO", 0)])
def test_add_target_can_be_told_whether_to_keep_the_look(rig, driver, choice, kept):
    turn(rig, 15)
    ops.target_add(in_between=choice)
    bpy.context.view_layer.update()
    assert rig.children[0].data.shape_keys.key_blocks[1].value == pytest.approx(kept, abs=1e-3)


def test_go_to_in_sculpt_mode_sculpts_that_target(rig, driver):
    turn(rig, 80)
    api.add_pose_target(driver, "High")
    store.make_active(driver, "Up")
    ops.target_sculpt()
    store.make_active(driver, "High")
    ops.target_go()
    mesh = bpy.context.object
    assert (mesh.mode, mesh.active_shape_key.name) == ("SCULPT", f"{ARM} High")


def test_the_stored_twist_is_told(rig):
    driver = sidebar_driver(rig, distance="TWIST_ANGLE")
    rig.pose.bones[ARM].rotation_mode = "XYZ"
    rig.pose.bones[ARM].rotation_euler.y = radians(220)
    ops.target_add()
    assert drivers_tab.twists(store.item_of(driver), "Target") == ["220°"]


def test_a_directional_cone_ends_where_its_target_has_half_the_weight(rig, driver):
    api.edit_pose_driver(driver, radius=0.01)  # which this solver does not use
    angle = readouts.cones(store.item_of(driver))[-1].angle
    turn(rig, 30 - np.degrees(angle))
    assert api.pose_driver_weights(driver)["Up"] == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "parent", "is_own"),
    [
        ("DEF-forearm.L", "", True),
        ("forearm_tweak.L", "", True),
        ("DEF-forearm.L.002", "DEF-forearm.L.001", True),
        ("DEF-forearm.L.002", "DEF-forearm.L", False),
        ("DEF-forearm_helper.L", "DEF-forearm.L", False),
        ("helper_DEF-forearm.L", "ORG-forearm.L", False),
    ],
)
def test_rigifys_bones_are_told_from_helpers(name, parent, is_own):
    assert is_own_bone(name, parent, {"ORG-forearm.L"}) == is_own


def test_a_helpers_constraints_are_copied_whatever_their_kind(rig):
    old, new = rig.pose.bones[HELPER], rig.pose.bones["thumb1.R"]
    for kind in ("CHILD_OF", "STRETCH_TO", "TRANSFORM", "ACTION", "IK", "COPY_ROTATION"):
        each = old.constraints.new(kind)
        each.target, each.subtarget, each.influence = rig, ARM, 0.3
    each.target_space, each.use_x = "LOCAL_OWNER_ORIENT", False
    old.constraints[0].inverse_matrix.translation.x = 2
    old.constraints.new("ARMATURE").targets.new().target = rig
    BoneSetup.of(old).give_to(new)
    first, *_, turning, last = new.constraints
    assert (first.inverse_matrix.translation.x, last.targets[0].target) == (2, rig)
    assert (turning.target_space, turning.use_x) == ("LOCAL_OWNER_ORIENT", False)
    assert BoneSetup.of(new) == BoneSetup.of(old)


def test_correctives_outlive_rigify_generating_the_rig_again(tmp_path):
    script, result = Path(__file__).with_name("rigify_regeneration.py"), tmp_path / "seen.json"
    program = [bpy.app.binary_path, "--background", "--python"]
    words = [*(program if program[0] else [sys.executable]), script, "--", result]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode == 3:
        pytest.skip("this Blender comes without Rigify")
    assert "pose_driver" not in done.stdout + done.stderr  # as in a traceback, but not Rigify's own
    seen = json.loads(result.read_text())
    assert seen["before"][0] == pytest.approx(0.5, abs=0.01)
    for step in ("undone", "redone", "weight bones"):
        assert seen[step] == pytest.approx(seen["before"], abs=1e-4), step
    for step in ("checked", "renamed"):
        assert seen[step] == pytest.approx(seen["before off"], abs=1e-4), step
    assert (seen["problems"], seen["noticed"], seen["pad bones"], seen["pad"]) == ([], 2, [], 0)
    assert seen["failed"] == [True, []]
    assert seen["errors"][0] == "" and "no bone 'pad.L'" in seen["errors"][1]
