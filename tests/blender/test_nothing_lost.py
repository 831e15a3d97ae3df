"""The pose library, pose drivers and their commands keep the user's keys and files."""

from types import SimpleNamespace

import bpy
import pytest
import scenes
from posing import select

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_export, file_import
from posewright.bridge.system import disk
from posewright.cli.main import run
from posewright.operators.base import JsonFile


def animate(rig, name):
    """Give the rig a new action of sparse keys."""
    actions.assign(rig, actions.new(name, rig))
    for frame in (1, 6, 20):
        for bone in (rig.pose.bones[each] for each in ("head", "hand.L")):
            bone.location.x = frame % 4 / 10
            bone.keyframe_insert("location", frame=frame)
    return rig.animation_data.action


def add_driver(rig):
    driver = api.add_pose_driver(rig, ["upper_arm.L"], rest_target=True)
    rig.pose.bones["thumb1.L"].location.x = 0.01
    api.add_pose_target(driver, "Up", values=[(1.4, 0, 0)], bones=["thumb1.L"])
    return driver


def test_a_snippet_leaves_locked_curves(target):
    animate(target, "Nod")
    snippet = api.create_snippet(target, "Part", 1, 6, bones=["head", "hand.L"], preview=False)
    (locked := scenes.curves(target)[0]).lock = True
    had = scenes.keys(target)
    assert "Locked curves of 'head'" in api.insert_snippet(target, snippet, frame=17).warnings[0]
    changed = {path for (path, n), keys in had.items() if scenes.keys(target)[path, n] != keys}
    assert changed == {'pose.bones["hand.L"].location'} != {locked.data_path}


def test_an_animation_asset_is_never_resampled(target, tmp_path):
    (action := animate(target, "Nod")).asset_mark()
    bpy.data.libraries.write(str(file := tmp_path / "nod.blend"), {action}, fake_user=True)
    had = scenes.keys(target)
    api.update_pose(target, action, "REMOVE", bones=["hand.L"])
    assert scenes.keys(target) == {name: keys for name, keys in had.items() if "head" in name[0]}
    api.assign_pose(target, api.rename_pose(api.list_poses(file)[0], "Bow"))
    assert scenes.keys(target) == had


@pytest.mark.parametrize(
    "words", [["poses", "create", "--name", "P", "--no-preview"], ["drivers", "bake"]], ids=str
)
def test_picking_an_action_keeps_the_one_that_played(target, tmp_path, words):
    animate(target, "Other").use_fake_user = True
    animate(target, "Playing")
    add_driver(target)
    file_export.save_session(file := tmp_path / "in.blend")
    assert run([*words, str(file), "--action", "Other", "-o", str(tmp_path / "out.blend")]) == 0
    file_import.open_file(tmp_path / "out.blend")
    assert "Playing" in bpy.data.actions


def test_applying_a_pose_does_not_write_over_it(target, tmp_path, capfd):
    pose = api.create_pose(target, "Fist", library=tmp_path, preview=False)
    file_export.save_session(file := tmp_path / ".rig.blend")
    words = ["poses", "apply", str(file), "Fist", "--library", str(tmp_path), "-o", str(pose.file)]
    assert run(words) == 1
    assert "would overwrite" in capfd.readouterr().err


def test_an_import_names_the_drivers_that_it_replaces(target, tmp_path, capfd):
    name = add_driver(target).name
    api.export_pose_drivers(target, json := tmp_path / "drivers.json")
    select(target)
    bpy.ops.posewright.drivers_import(filepath=str(json))
    file_export.save_session(file := tmp_path / "in.blend")
    assert run(["drivers", "import", str(file), str(json), "-o", str(tmp_path / "out.blend")]) == 0
    assert f"have replaced '{name}'" in capfd.readouterr().err


def test_a_dropped_bake_is_named(source, target):
    add_driver(target)
    api.retarget(source, target)
    api.bake_pose_drivers(target, 1, 3)
    bake = target.animation_data.action
    assert any(f"kept as '{bake.name}'" in each for each in api.update_stack(target).warnings)
    assert bake.use_fake_user


def test_the_file_browser_sees_the_name_that_will_be_written():
    saving = SimpleNamespace(filepath="/maps/hero", check_existing=True)
    assert (JsonFile.check(saving, None), saving.filepath) == (True, "/maps/hero.json")
    assert not JsonFile.check(saving, None)
    assert not JsonFile.check(SimpleNamespace(filepath="/maps/hero.txt"), None)


def test_only_changed_files_of_the_demo_get_backups(tmp_path):
    paths, said = [tmp_path / "demo.blend", tmp_path / "demo.png"], []
    for turn in range(3):
        with disk.sparing_changed(paths, tmp_path / ".record") as warnings:
            said += warnings
            for path in paths:
                path.write_text(f"{path.name} {turn}")
        if turn == 0:
            paths[0].write_text("my work")
    assert [each.read_text() for each in tmp_path.glob("*backup*")] == ["my work"]
    assert ["demo.backup-1.blend" in each for each in said] == [True]
