"""Files that the first release made still open, play and update. first_release.py makes them."""

import io
import json
import math
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import bpy
import first_release
import numpy as np
import pytest
import scenes
from first_release import PINNED
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import pose_state
from posewright.bridge.io import file_import
from posewright.cli.main import run
from posewright.properties import stack_json
from posewright.services.batch.ledger import Ledger
from support import BRUTE

COMMIT = "351e8c6"  # the first release
LEG = BRUTE.build.leg
STACKS = ("Retargeted", "Warped", "Linked")

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if bpy.app.binary_path:
        pytest.skip("the first release is run on the bpy module, which the program's Python lacks")
    if not shutil.which("git"):
        pytest.skip("needs git, to get the first release")
    command = ["git", "archive", "--format=zip", COMMIT]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"commit {COMMIT} is not in this clone")
    folder = tmp_path_factory.mktemp("first_release")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder / "posewright")
    subprocess.run([sys.executable, first_release.__file__, folder], cwd=folder, check=True)
    return folder


@pytest.fixture
def rigs(folder, empty_scene):
    assert file_import.open_file(folder / "shot.blend") == []
    return first_release.rigs()


@pytest.fixture(scope="module")
def played(folder):
    return dict(np.load(folder / "played.npz"))


def assert_holds(now, then, path="file"):
    """Assert that everything in `then` is in `now`, which may have gained properties."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{path}/{key}"
            assert_holds(now[key], value, f"{path}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{path}/{index}")
    else:
        assert now == then, path


def play_alone(name):
    """Play one rig, with no time spent on the follower."""
    if api.follow_status(follower := bpy.data.objects["Follower"]):
        api.stop_following(follower)
    return first_release.play(name)


def of_bone(matrices, rig, name):
    return matrices[:, rig.pose.bones.find(name)]


def test_every_stored_value_is_read_back(folder, rigs):
    assert_holds(first_release.stored_values(), json.loads((folder / "stored.json").read_text()))
    stack = rigs["Retargeted"].posewright
    assert stack.steps == {"travel", "stride", "orientation", "slope", "feet"}
    assert stack.chains_edited and stack.contacts_edited
    assert stack.chains["head"].weight == 0.5
    assert all((stack.offsets, stack.pins, stack.bone_pins, stack.spines))


def test_stored_json_is_written_as_it_was_read(rigs):
    for rig, name, read, write in (
        ("Warped", "previous_pose", stack_json.read_previous_pose, stack_json.write_previous_pose),
        ("Retargeted", "bone_names", stack_json.read_bone_names, stack_json.write_bone_names),
        ("Retargeted", "report", stack_json.read_report, stack_json.write_report),
        ("Retargeted", "trace", stack_json.read_trace, stack_json.write_trace),
        ("Linked", "control_map", stack_json.read_controls, stack_json.write_controls),
        ("Linked", "own_lists", stack_json.read_own_lists, stack_json.write_own_lists),
    ):
        stack = rigs[rig].posewright
        text, value = getattr(stack, name), read(stack)
        assert json.loads(text), name
        setattr(stack, name, "")
        write(stack, value)
        assert getattr(stack, name) == text, name


def test_it_plays_as_it_did(rigs, played):
    now = first_release.play()
    assert np.ptp(played["shape keys"]) > 0.5
    assert api.follow_status(rigs["Follower"]).error == ""
    for name, then in played.items():
        if name == "Follower":  # which today's code solves as it plays
            assert np.ptp(then[..., 1, 3], axis=0).max() > 1
            assert_allclose(now[name][..., 3], then[..., 3], atol=0.03 * LEG)
        else:
            assert_allclose(now[name], then, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("name", STACKS)
def test_a_stack_updates_to_the_same_motion_with_its_feet_still(rigs, played, name):
    rig, then = rigs[name], played[name]
    action, old_report = rig.posewright.result, stack_json.read_report(rig.posewright)
    report = api.update_stack(rig)
    assert (report.action, report.frame_end) == (action, old_report["frame_end"])
    now = play_alone(name)[name]
    assert np.linalg.norm(now[..., 3] - then[..., 3], axis=-1).max() < 0.04 * LEG

    for side in "LR":
        old_speed, speed = (
            np.linalg.norm(np.diff(of_bone(each, rig, f"toe.{side}")[..., 3], axis=0), axis=1)
            * (report.fps / LEG)
            for each in (then, now)
        )
        planted = old_speed < 0.05  # legs a second
        assert planted.sum() >= 10
        assert speed[planted].mean() < old_speed[planted].mean() + 0.01


def test_pins_are_held_after_an_update(rigs, played):
    rig, handle = rigs["Retargeted"], bpy.data.objects["Handle"]
    places = []
    for frame in PINNED:
        bpy.context.scene.frame_set(frame)
        places.append([*handle.location, 1])

    def handle_from_hand(matrices):
        hand = of_bone(matrices, rig, "hand.L")[PINNED.start - 1 : PINNED.stop - 1]
        return np.linalg.solve(hand, np.array(places)[..., None])[:, :3, 0]

    api.update_stack(rig)
    now, palm = play_alone(rig.name)[rig.name], handle_from_hand(played[rig.name])[0]
    assert np.abs(handle_from_hand(now) - palm).max() < 0.01 * LEG
    sword, hand = (of_bone(now, rig, name)[..., 3] for name in ("sword", "hand.R"))
    assert_allclose(sword, hand, atol=1e-3)

    rig.posewright.pins.clear()
    api.update_stack(rig)
    assert np.abs(handle_from_hand(play_alone(rig.name)[rig.name]) - palm).max() > 0.1 * LEG


def test_remove_and_stop_put_back_what_was_there(rigs):
    bpy.context.scene.frame_set(20)
    for name in STACKS:
        api.remove_stack(rigs[name])
    api.stop_following(rigs["Follower"])
    assert rigs["Warped"].animation_data.action.name == "Warped Walk"
    assert_allclose(rigs["Warped"].matrix_basis, np.eye(4), atol=1e-6)
    for name in ("Retargeted", "Linked", "Follower"):
        assert_allclose([b.matrix_basis for b in rigs[name].pose.bones] - np.eye(4), 0, atol=1e-6)


def test_the_bone_map(folder, rigs, tmp_path):
    rig = rigs["Retargeted"]
    rig.posewright.offsets.clear()
    rig.posewright.bone_pins.clear()
    rig.posewright.chains["head"].weight = 1.0
    api.load_map(rig, folder / "map.json")
    assert rig.posewright.offsets[0].rotation.z == pytest.approx(math.radians(12))
    api.save_map(rig, again := tmp_path / "map.json")
    assert_holds(json.loads(again.read_text()), json.loads((folder / "map.json").read_text()))


def test_pose_drivers_and_their_file(folder, rigs, played, tmp_path):
    rig, exported = rigs["Retargeted"], json.loads((folder / "drivers.json").read_text())
    assert api.check_pose_drivers(rig) == []  # although it is compiled in another way now
    api.export_pose_drivers(rig, again := tmp_path / "drivers.json")
    assert_holds(json.loads(again.read_text()), exported)
    assert api.check_pose_drivers(rig, rebuild=True) == api.check_pose_drivers(rig) == []
    assert_allclose(play_alone(rig.name)["shape keys"], played["shape keys"], atol=1e-4)
    api.remove_pose_driver(*api.pose_drivers(rig))
    assert not play_alone(rig.name)["shape keys"][:, 1:].any()
    api.import_pose_drivers(rig, folder / "drivers.json")
    now = play_alone(rig.name)
    assert_allclose(now["shape keys"], played["shape keys"], atol=1e-4)
    assert_allclose(now[rig.name], played[rig.name], atol=1e-4)

    report = api.retarget(rigs["Actor"], rigs["Baked"])
    assert any("live again" in each for each in report.warnings)


def test_poses_snippets_and_flip_settings(folder, rigs):
    rig, actions = rigs["Posed"], bpy.data.actions
    assert {pose.name: pose.frames for pose in api.list_poses()} == {"Step": 9, "Stride": 1}
    bpy.context.view_layer.objects.active = rig
    assert bpy.ops.posewright.pose_go_back() == {"FINISHED"}
    assert rig.animation_data.action.name == "Posed Walk"

    bpy.context.scene.frame_set(5)
    stride = np.array([bone.matrix for bone in rig.pose.bones])
    api.apply_pose(rig, actions["Stride"], flip=True)
    bpy.context.view_layer.update()
    flipped = np.load(folder / "flipped.npy")
    assert_allclose([bone.matrix for bone in rig.pose.bones], flipped, atol=1e-4)

    rig.animation_data.action = None
    pose_state.clear_pose(rig)
    api.insert_snippet(rig, actions["Step"], frame=101)
    bpy.context.scene.frame_set(105)
    inserted = np.array([bone.matrix for bone in rig.pose.bones])
    assert_allclose(inserted[:, :3, :3], stride[:, :3, :3], atol=1e-4)


@pytest.mark.parametrize("in_library", [False, True])
def test_stored_poses_and_snippets_give_what_they_were_made_from(folder, rigs, in_library):
    rig = bpy.context.view_layer.objects.active = rigs["Posed"]
    bpy.ops.posewright.pose_go_back()
    walk = scenes.evaluated(rig, range(1, 10))
    stored = {p.name: p for p in api.list_poses(folder / "library" if in_library else None)}
    assert stored["Stride"].catalog == ("Walks/Slow" if in_library else "")
    rig.animation_data.action = None
    pose_state.clear_pose(rig)
    api.apply_pose(rig, stored["Stride"])
    assert_allclose(scenes.evaluated(rig, [1])[0], walk[4], atol=1e-4)
    assert api.insert_snippet(rig, stored["Step"], frame=101).sampled == []
    assert_allclose(scenes.evaluated(rig, range(101, 110)), walk, atol=1e-4)


def test_a_batchs_recipe_report_and_ledger(folder):
    ledger = folder / "out" / ".batch" / "ledger.jsonl"
    report = folder / "out" / "batch-report.json"
    _, line = ledger.read_text().splitlines()
    (entry,) = Ledger(ledger).entries.values()
    assert vars(entry) == json.loads(line)

    (then,) = json.loads(report.read_text())["clips"]
    assert run(["batch", "--recipe", str(folder / "recipe.toml"), "--force"]) == 0
    (now,) = json.loads(report.read_text())["clips"]
    assert now.keys() >= then.keys()
    for key in ("name", "status", "output", "action", "frame_start", "frame_end", "fps"):
        assert now[key] == then[key]
