"""The Move panel's buttons, and changing between motion matching and the other sources."""

import subprocess
from pathlib import Path

import bpy
import numpy as np
import pytest
import scenes

from posewright import api
from posewright.bridge.io import file_export, file_import
from posewright.bridge.scene import builders
from posewright.core.formats import bvh
from posewright.panels.matching_overlay import course_lines
from posewright.properties.follow import is_following
from posewright.properties.matching_store import plays_matching, read_outcome
from posewright.properties.sequence_store import plays_sequence
from posewright.properties.stack_json import read_report
from posewright.services.demo import errand, land
from posewright.services.demo.character import build_character
from posewright.services.demo.gaits import make_gaits
from posewright.services.matching.edit import playing_on
from posewright.services.matching.requests import MOVE_STEPS
from support import ACTOR_FIGURE, BRUTE

ops = bpy.ops.posewright


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POSEWRIGHT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def rig(empty_scene):
    """A character with an idle, a walk and a run of its own, none of which plays."""
    made = build_character(ACTOR_FIGURE)
    errand.key_gaits(made, ACTOR_FIGURE)
    return made


@pytest.fixture
def stack(rig):
    """With the library and the path picked."""
    ops.library_add()
    rig.posewright.path = builders.build_path("Path", np.array([[0, 0, 0], [0, -5, 0]]))
    return rig.posewright


def clip_on(stack, frame):
    return playing_on(stack, frame).clip


def hips_at_end(rig):
    scenes.go_to(read_report(rig.posewright)["frame_end"])
    return np.array(rig.matrix_world @ rig.pose.bones["Hips"].head)


def refused(operator, words, **options):
    with pytest.raises(RuntimeError, match=words):
        operator(**options)


def test_move_says_what_it_lacks(rig):
    refused(ops.move, "Add clips to the library")
    ops.library_add()
    refused(ops.move, "Pick a path first, or add a mark")
    refused(ops.clip_forbid, "Press Move")
    assert rig.posewright.result is None


def test_move_starts_a_shot_that_edits_then_update(rig, stack):
    ops.move()
    assert plays_matching(stack) and stack.steps == set(MOVE_STEPS)
    assert clip_on(stack, 70) == "Loop Walk"
    assert hips_at_end(rig)[:2] == pytest.approx([0, -5], abs=0.1)
    stack.path.scale.y = 2
    stack.stride.speed_scale = 2.7
    assert clip_on(stack, 70) == "Loop Run"

    stack.body.body_contact = False
    ops.move()
    assert not stack.body.body_contact


def test_a_folder_and_files_are_added_once(target, tmp_path):
    (folder := tmp_path / "clips").mkdir()
    refused(ops.library_add_folder, "no clips in", directory=str(folder))
    for name, clip in make_gaits(ACTOR_FIGURE).items():
        (folder / f"{name}.bvh").write_text(bvh.dumps(clip))
    refused(ops.library_add_files, "No file is selected", directory=str(folder))
    refused(ops.library_add_files, "no file", directory=str(folder), files=[{"name": "x.bvh"}])
    refused(ops.library_add, "has no actions")
    stack = target.posewright
    assert not stack.matching.sources

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    ops.library_add_folder(directory=str(folder))
    refused(ops.library_add_folder, "already", directory=f"{folder}/")
    ops.library_add_files(directory=str(folder), files=[{"name": "Run.bvh"}])
    assert stack.matching.sources[0].path == "//clips"
    stack.path = builders.build_path("Path", np.array([[0, 0, 0], [0, -3, 0]]))
    ops.move()
    assert [name for name, _, _ in read_outcome(stack).clips][:3] == ["Idle", "Run", "Walk"]


def test_the_library_can_be_swapped_without_losing_the_path(stack):
    ops.move()
    ops.library_remove()
    assert "is empty" in stack.error and stack.result and stack.path
    ops.library_add(action="Loop Idle")
    assert stack.error
    ops.library_add(action="Loop Run")
    assert not stack.error and "Loop Run" in {each.clip for each in read_outcome(stack).played}


def test_a_failed_move_changes_nothing(rig, stack):
    path = stack.path
    rig.animation_data.action = bpy.data.actions["Loop Walk"]
    api.warp(rig, path=path, rate=1.2)
    steps, result = stack.steps, stack.result
    ops.range_add()
    stack.matching.ranges[0].clip = "Swim"
    refused(ops.move, "no clip or tag 'Swim'")
    assert (stack.steps, stack.result, stack.path) == (steps, result, path)
    assert not plays_matching(stack) and stack.time.rate == pytest.approx(1.2)

    ops.range_remove()
    ops.move()
    assert stack.steps == set(MOVE_STEPS) and stack.path == path and stack.time.rate == 1
    refused(ops.step_add, "has no part in it", step="TRAVEL")
    assert stack.path == path and stack.steps == set(MOVE_STEPS)
    assert ops.stack_update() == {"FINISHED"}


def test_marks_and_ground_can_be_given_before_any_result(rig):
    stack, side = rig.posewright, np.linspace(-6, 6, 5)
    ops.library_add()
    bpy.context.scene.cursor.location = (1, -3, 0)
    ops.mark_add()
    stack.ground_object = builders.build_ground("Floor", *land.grid(lambda x, y: 0 * x, side, side))
    assert stack.result is None and not stack.steps
    ops.move()
    assert stack.steps == {*MOVE_STEPS, "landing", "slope"}
    assert hips_at_end(rig)[:2] == pytest.approx([1, -3], abs=0.1)


def test_the_clip_on_a_frame_is_forbidden_or_replaced(stack):
    ops.move()
    scenes.go_to(70)
    ops.clip_forbid()
    assert clip_on(stack, 70) != "Loop Walk"
    ops.range_remove()
    assert clip_on(stack, 70) == "Loop Walk"
    ops.clip_force(clip="Loop Walk")
    ops.clip_force(clip="Loop Run")
    assert clip_on(stack, 70) == "Loop Run"
    refused(ops.clip_forbid, "No clip of the library may play")
    assert len(stack.matching.ranges) == 1 and not stack.error


def test_a_label_excludes_a_clip_or_keeps_it_for_a_keyed_tag(stack):
    ops.label_add()
    refused(ops.label_pick, "Press Move first")
    ops.move()
    ops.label_pick(clip="Loop Walk")
    label = stack.matching.labels[0]
    assert clip_on(stack, 70) == "Loop Run" and (label.start, label.end) == (1, 33)

    label.tag = tag = 'a "slow" \\ one'
    refused(ops.tag_key, "There is no tag 'other'", tag="other")
    for frame in (50, 100):
        scenes.go_to(frame)
        ops.tag_key(tag=tag)
    assert [clip_on(stack, f) == "Loop Walk" for f in (35, 75, 115)] == [False, True, False]

    label.tag, stack.path["note"] = "note", "the user's"
    refused(ops.tag_key, "not a switch", tag="note")
    assert stack.path["note"] == "the user's"


def test_a_sequence_and_matching_take_turns(rig, stack):
    stack.stride.speed_scale = 1.2
    ops.move()
    played = read_outcome(stack).played
    ops.sequence_add(action="Loop Walk")
    assert plays_sequence(stack) and not plays_matching(stack)
    assert stack.steps == {"feet", "body"} and not list(course_lines(stack, 1))
    ops.move()
    assert not plays_sequence(stack) and read_outcome(stack).played == played

    ops.mark_add()
    stack.marks[0].clip = "Loop Idle"  # which only matching can play
    ops.sequence_use()
    assert plays_sequence(stack) and len(stack.marks) == 1


def test_follow_and_a_retarget_take_turns_with_matching(rig, stack):
    source = scenes.actor()
    bpy.context.view_layer.objects.active = rig
    rig.select_set(True)
    path = stack.path
    ops.move()
    stack.source = source
    assert plays_matching(stack)
    ops.retarget()
    assert stack.retargets and not plays_matching(stack)
    ops.move()
    ops.follow()
    assert is_following(rig) and not plays_matching(stack)
    stack.path = path
    ops.move()
    assert plays_matching(stack) and not is_following(rig)
    assert hips_at_end(rig)[:2] == pytest.approx([0, -5], abs=0.1)


def test_an_override_edits_the_library_that_it_was_linked_with(rig, stack, tmp_path):
    file_export.save_session(tmp_path / "rig.blend")
    file_import.clear_session()
    with bpy.data.libraries.load(str(tmp_path / "rig.blend"), link=True) as (_, wanted):
        wanted.objects, wanted.actions = ["Actor"], ["Loop Walk"]
    bpy.context.scene.collection.objects.link(wanted.objects[0])
    scene, layer = bpy.context.scene, bpy.context.view_layer
    own = wanted.objects[0].override_hierarchy_create(scene, layer, do_fully_editable=True)
    layer.objects.active = own
    ops.library_remove()
    ops.library_add(action="Loop Walk")
    own.posewright.path = builders.build_path("Here", np.array([[0, 0, 0], [3, 0, 0]]))
    ops.move()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    file_import.open_file(tmp_path / "shot.blend")
    own = next(o for o in bpy.data.objects if o.type == "ARMATURE" and o.override_library)
    assert [each.action.name for each in own.posewright.matching.sources] == ["Loop Walk"]
    assert plays_matching(own.posewright)


def test_the_demos_courier_walks_stops_and_runs():
    stack = errand.build_errand((0, 0, 0)).posewright
    assert [clip_on(stack, f) for f in (60, 150, 270)] == ["Loop Walk", "Loop Idle", "Loop Run"]
    assert read_report(stack)["warnings"] == []
    assert len({colour for _, colour, _ in course_lines(stack, 1)}) == 3


@pytest.mark.program
def test_the_move_example(tmp_path):
    errand.build_errand((0, 0, 0))
    build_character(BRUTE)
    file_export.save_session(scene := tmp_path / "scene.blend")
    script, output = Path(__file__).parents[2] / "scripts" / "move_example.py", tmp_path / "o.blend"
    words = ["--background", scene, "--python", script, "--", "Brute", output]
    subprocess.run([bpy.app.binary_path, *words], check=True)
    file_import.open_file(output)
    assert clip_on(bpy.data.objects["Brute"].posewright, 160) == "Loop Run"
