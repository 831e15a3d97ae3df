"""The manual's walk-throughs, step by step, with the buttons' operators and the practice files."""

import re
from pathlib import Path

import bpy
import numpy as np
import pytest
import scenes
from mathutils import Matrix

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_import
from posewright.core.cleanup.notice import LEVEL_OFFER, OFFER
from posewright.operators.base import without_flags
from posewright.operators.batch import settings as batch_settings
from posewright.properties.stack_json import read_report
from posewright.services.demo.character import build_character
from posewright.services.demo.practice import HERO, write_practice_files
from posewright.services.selection import stack_character
from support import BRUTE

ROOT = Path(__file__).parents[2]
ops = bpy.ops.posewright


@pytest.fixture(scope="module")
def practice(tmp_path_factory):
    write_practice_files(folder := tmp_path_factory.mktemp("practice"))
    return folder


@pytest.fixture
def hero(practice, empty_scene, tmp_path, monkeypatch):
    monkeypatch.setenv("POSEWRIGHT_CACHE", str(tmp_path / "cache"))
    file_import.set_fps(24)  # as in a new file
    ops.import_character(filepath=str(practice / "hero.glb"))
    return bpy.data.objects["Hero"]


def activate(obj):
    bpy.context.view_layer.objects.active = obj


def said(stack):
    return " ".join(read_report(stack)["warnings"])


def place(rig, frame, bone):
    return scenes.joints(rig, [frame], [bone])[0, 0]


def depth_in_head(rig, frame):
    """How far the left knuckles are inside the ball of the head."""
    skin = scenes.skin(rig, frame)
    top = skin[skin[:, 2].argmax()]
    finger = place(rig, frame, "middle2.L")
    return HERO.head - np.linalg.norm(finger - top + [0, 0, HERO.head])


@pytest.mark.long
def test_a_capture_on_a_stylised_character(hero, practice):
    stack = hero.posewright
    ops.load_clip(filepath=str(practice / "capture.bvh"))
    ops.stack_frame_range()
    assert read_report(stack)["slide"] > 20
    assert OFFER in said(stack) and "frames 71 to 74" in said(stack)
    assert abs(place(stack.source, 3, "LeftToeBase")[2]) < 0.06  # the source is on the floor too

    ops.step_add(step="CLEANUP")
    assert read_report(stack)["slide"] < 0.5 and LEVEL_OFFER in said(stack)
    stack.cleanup.level_floor = True
    (note,) = read_report(stack)["warnings"]
    assert "replaced" in note
    assert abs(scenes.skin(hero, bpy.context.scene.frame_end - 2)[:, 2].min()) < 0.01

    stack.body.body_contact = False
    assert depth_in_head(hero, 105) > 0.05
    stack.body.body_contact = True
    assert depth_in_head(hero, 105) < 0.02

    ops.stack_apply()
    ops.reduce_keys()
    ops.source_show()
    assert hero.animation_data.action.name == "capture on Hero Reduced"
    assert "capture on Hero" in bpy.data.actions and not stack.source.visible_get()


@pytest.mark.long
def test_a_directed_shot_with_a_layer(hero, practice):
    stack, scene, hips = hero.posewright, bpy.context.scene, hero.pose.bones["hips"]
    ops.library_add_folder(directory=str(practice / "clips"))
    ops.path_add()
    ops.move()
    assert not said(stack) and stack.path.name == "Hero Path"

    scene.cursor.location = (3.0, -3.5, 0.0)
    ops.mark_add()
    activate(mark := bpy.data.objects["Mark"])
    mark.rotation_euler.z = 1.0
    ops.stack_update()  # which a window does by itself

    activate(hero)
    ops.layer_add()
    standing = place(hero, 110, "hips")[2]
    for frame, drop in ((60, 0.0), (160, 0.0), (110, 0.1)):
        scenes.go_to(frame)
        hips.matrix = Matrix.Translation((0, 0, -drop)) @ hips.matrix
        hips.keyframe_insert("location")
    ops.stack_update()
    keys, before = scenes.keys(hero), place(hero, 110, "hips")

    activate(stack.path)
    stack.path.data.splines[0].bezier_points[1].co.x += 1.0
    ops.stack_update()
    ops.stack_frame_range()
    assert scenes.keys(hero) == keys and not said(stack) and not stack.layer_warning

    activate(hero)
    ops.stack_apply(merge_layers=True)
    assert hero.animation_data.action.name == "Move on Hero"
    after = place(hero, 110, "hips")
    assert after[0] - before[0] > 0.5 and after[2] == pytest.approx(standing - 0.1, abs=0.025)
    assert abs(scenes.skin(hero, 110)[:, 2].min()) < 0.01
    assert np.linalg.norm((place(hero, scene.frame_end, "hips") - mark.location)[:2]) < 0.04


@pytest.mark.long
def test_a_clip_set_for_a_game(hero, practice, tmp_path):
    stack, export, batch = hero.posewright, hero.posewright_export, batch_settings()
    file_import.set_fps(30)
    ops.load_clip(filepath=str(practice / "clips" / "walk.bvh"))
    ops.step_add(step="TIME")
    stack.time.loop, stack.root.root_motion = True, "ROOT"
    batch.clips, batch.results, batch.jobs = "FOLDER", "ACTIONS", 1
    batch.folder = str(practice / "clips")
    ops.batch()
    batch.folder = ""

    export.engine, export.clips = "GODOT", "CHOSEN"
    ops.export_choose(chosen=True)
    ops.export(filepath=str(output := tmp_path / "hero_moves.glb"))

    file_import.clear_session()
    file_import.set_fps(30)
    ops.import_character(filepath=str(output))
    rig, travels = bpy.data.objects["Hero"], {}
    for action in bpy.data.actions:
        actions.assign(rig, action)
        first, last = scenes.joints(rig, action.frame_range, ["root", "hand.L", "foot.R"])
        assert np.abs(first[0]).max() < 0.02 and np.ptp(last - first, axis=0).max() < 0.002
        assert abs(last[0, 0]) < 0.02
        travels[action.name.removesuffix("_Hero")] = round((first - last)[0, 1], 1)
    assert travels == {"idle-loop": 0.0, "walk-loop": 0.6, "run-loop": 1.1}


def test_every_label_that_a_walk_through_names_is_in_the_source():
    folders = ("panels", "operators", "properties", "core")
    source = "".join(p.read_text("utf-8") for each in folders for p in (ROOT / each).rglob("*.py"))
    known = {*re.findall(r'"([A-Z][\w ,]*?)…?"', source), "+", "Export GLB"}
    for page in (ROOT / "docs").glob("walk-through-*.md"):
        bold = re.findall(r"\*\*(.+?)\*\*", " ".join(page.read_text("utf-8").split()))
        assert bold and not set(bold) - known, page.name


def test_a_new_path_leads_off_the_way_that_the_character_faces(target):
    target.location, target.rotation_euler.z = (2, 1, 0), np.pi / 2
    bpy.context.view_layer.update()
    ops.path_add()
    path = target.posewright.path
    start, ahead, _ = (path.location + each.co for each in path.data.splines[0].bezier_points)
    assert start[:] == pytest.approx((2, 1, 0), abs=0.01)
    assert (ahead - start).normalized().x > 0.98


def test_a_new_path_starts_at_the_feet_of_a_character_whose_origin_is_at_its_hips(target):
    for obj in (target, *target.children):
        obj.data.transform(Matrix.Translation((0, 0, -0.9)))
    target.location.z = 0.9
    bpy.context.view_layer.update()
    ops.path_add()
    assert abs(target.posewright.path.location.z) < 0.01


def test_all_leaves_out_a_live_result_that_has_a_twin(source, target):
    live = api.retarget(source, target, body_contact=False, trim_end=3).action
    ops.export_choose(chosen=True)
    assert live.posewright_chosen
    twin = live.copy()
    ops.export_choose(chosen=True)
    assert twin.posewright_chosen and not live.posewright_chosen


def test_the_sidebar_stays_on_a_character_while_its_path_is_active(target):
    ops.path_add()
    activate(path := target.posewright.path)
    assert stack_character(bpy.context) == target
    build_character(BRUTE).posewright.path = path
    activate(path)
    assert stack_character(bpy.context) is None


def test_two_clips_of_one_name_are_warned_of(source, target, tmp_path):
    api.retarget(source, target, body_contact=False, trim_end=3)
    first = api.apply_stack(target)
    copy = first.copy()
    assert api.export(target, tmp_path / "a.bvh", actions=[copy]).clips == ["Walk"]
    report = api.export(target, tmp_path / "both", actions=[first, copy], format="bvh")
    assert report.clips == [first.name, copy.name]
    assert any("'Walk'" in each for each in report.warnings)


def test_the_sidebar_leaves_out_flags():
    assert without_flags(f"Switch on {LEVEL_OFFER}.") == "Switch on Level Floor."
