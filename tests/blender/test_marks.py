"""Marks from a script, the sidebar and the command line, measured on what Blender plays."""

import json
import math

import bpy
import linking
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose
from reaching import palm, points
from sitting import LENGTH, SEATED, reaching_walk, walk_and_sit

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.cli.main import run
from posewright.core.math import vec
from posewright.panels.marks import mark_lines
from posewright.services.stack import auto_update
from posewright.services.stack.scene_inputs import SceneRefs
from support import ACTOR_FIGURE, BRUTE

ops = bpy.ops.posewright
NEAR = 0.003


def empty(name, location, degrees=0.0):
    obj = builders.link(name, None)
    obj.location, obj.rotation_euler.z = location, math.radians(degrees)
    return obj


@pytest.fixture
def post(empty_scene):
    return empty("Post", (0.5, -3.7, 0), 25)


def pose(rig, frame, figure=ACTOR_FIGURE):
    """The point between the hip joints, and the degrees that they are turned by."""
    left, right = (points(rig, figure, f"thigh.{side}", [frame])[0] for side in "LR")
    return (left + right) / 2, math.degrees(math.atan2(*(left - right)[1::-1]))


def assert_over(rig, frame, obj):
    assert_allclose(pose(rig, frame)[0][:2], obj.location[:2], atol=NEAR)


def test_a_walk_ends_on_its_mark(source, post):
    report = api.warp(source, marks=[api.Mark(post)])
    assert_over(source, 97, post)
    assert scenes.slide(source, ACTOR_FIGURE) < 0.03 and report.warnings == []
    (landing,) = report.landings
    assert (landing.mark, landing.frame) == ("Post", 97)
    assert landing.distance < 0.2 and landing.angle < 0.2
    assert json.loads(json.dumps(report.as_dict()))["landings"][0]["frame"] == 97
    assert api.warp(source).landings == [] and not source.posewright.marks


def test_a_retarget_sits_on_a_bench_on_raised_ground(target):
    api.retarget(scenes.actor(walk_and_sit()), target)
    seat = pose(target, LENGTH, BRUTE)[0]
    bpy.ops.mesh.primitive_plane_add(size=20, location=(0, 0, 0.2))
    bench = empty("Bench", seat + np.array([0.4, 0.1, 0.25]), 40)
    report = api.warp(target, ground=bpy.context.object, marks=[api.Mark(bench, part="HIPS")])
    assert abs(report.landings[0].frame - 1 - SEATED) <= 3
    assert_allclose(pose(target, LENGTH, BRUTE)[0], bench.location, atol=2 * NEAR)
    assert pose(target, LENGTH, BRUTE)[1] == pytest.approx(40, abs=3)


def test_a_hand_lands_in_a_sequence_on_the_asked_frame(target):
    api.sequence(target, [api.SequenceClip(scenes.actor(reaching_walk(110)))], frame_start=11)
    box = empty("Box", palm(target, BRUTE, "L", [121])[0] + (-0.3, 0.2, -0.15))
    report = api.warp(target, marks=[api.Mark(box, part="L", frame=121, facing=False)])
    assert_allclose(palm(target, BRUTE, "L", [121])[0], box.location, atol=2 * NEAR)
    assert (report.landings[0].frame, report.landings[0].angle) == (121, None)


def test_the_result_follows_its_empty_and_refuses_a_deleted_one(source, post):
    api.warp(source, marks=[api.Mark(post)])
    post.location.x = -0.4
    bpy.context.view_layer.update()
    auto_update.refresh({post.session_uid})
    assert_over(source, 97, post)
    bpy.context.scene.collection.objects.unlink(post)
    auto_update.refresh()
    assert "'Post' has been deleted" in source.posewright.error
    assert_over(source, 97, post)


def test_a_moving_mark_is_read_on_its_frame(source, post):
    for frame, x in ((1, -1.0), (90, 0.3), (97, 2.0)):
        post.location.x = x
        post.keyframe_insert("location", frame=frame)
    with pytest.raises(api.PosewrightError, match="Give the mark a frame"):
        api.warp(source, marks=[api.Mark(post)])
    api.warp(source, marks=[api.Mark(post, frame=90)])
    assert_allclose(pose(source, 90)[0][:2], (0.3, -3.7), atol=NEAR)


def test_bad_marks_change_nothing(source, post):
    carried, upright = empty("Carried", (0, 0, 0)), empty("Upright", (0, 0, 0))
    carried.parent, upright.rotation_euler.x = source, math.pi / 2
    bpy.context.view_layer.update()
    before = scenes.state()
    for marks, words in (
        (api.Mark(post), "must be a list"),
        ([post], "must be a list"),
        ([api.Mark("Post")], "one of bpy.data.objects"),
        ([api.Mark(post, part="hips")], "must be 'BODY'"),
        ([api.Mark(post, frame=1.5)], "'frame'"),
        ([api.Mark(post, facing=0.3)], "'facing'"),
        ([api.Mark(post, clip=3)], "give a name"),
        ([api.Mark(post, clip_frame=3)], "no 'clip'"),
        ([api.Mark(carried)], "moves with"),
        ([api.Mark(upright)], "faces no way"),
    ):
        with pytest.raises(api.PosewrightError, match=words):
            api.warp(source, marks=marks)
    assert scenes.state() == before and not source.posewright.marks


def test_in_place_says_that_it_leaves_the_marks(source, post):
    report = api.warp(source, marks=[api.Mark(post)], root_motion="IN_PLACE")
    assert any("off its marks" in each for each in report.warnings)


def test_the_buttons(source, post):
    stack, scene = source.posewright, bpy.context.scene
    bpy.context.view_layer.objects.active, scene.cursor.location = source, (-0.3, -2.0, 0)
    ops.mark_add()
    made = stack.marks[0].object
    assert (made.empty_display_type, made.location) == ("ARROWS", scene.cursor.location)
    assert stack.steps == {"landing", "feet"}
    assert_over(source, 97, made)
    post.select_set(True)
    ops.mark_add()
    stack.marks[0].frame, stack.marks[0].use_frame = 50, True
    assert_over(source, 50, made)
    assert_over(source, 97, post)
    arrow = list(mark_lines(stack))[-1][0][0]
    assert vec.azimuth(arrow[1] - arrow[0]) == pytest.approx(math.radians(25))
    ops.mark_move(step=-5)
    assert [each.object for each in stack.marks] == [post, made]
    ops.mark_remove()
    assert [each.object for each in stack.marks] == [made] and post.name in scene.objects
    ops.step_remove(step="LANDING")
    assert not stack.marks and abs(pose(source, 97)[0][0]) < 0.05


def test_marks_are_saved_on_a_library_override(source, post, tmp_path):
    api.warp(source, marks=[api.Mark(post)])
    api.apply_stack(source)
    source.posewright.marks.add().object = post
    collection = bpy.data.collections.new("Character")
    collection.objects.link(source)
    bpy.data.libraries.write(str(tmp_path / "character.blend"), {collection})
    file_import.clear_session()
    linking.override(linking.load(tmp_path / "character.blend", link=True))
    rig = next(o for o in bpy.data.objects if o.type == "ARMATURE" and not o.library)
    door, name = empty("Door", (0.9, -3.2, 0)), rig.name
    options = {"frame": 90, "clip": "Open", "clip_frame": 4, "facing": False}
    api.warp(rig, marks=[api.Mark(door, **options)])
    linking.reopen(tmp_path)
    rig, door = bpy.data.objects[name, None], bpy.data.objects["Door"]
    assert SceneRefs.stored(rig.posewright).marks == (api.Mark(door, **options),)
    door.location.x = 0.6
    api.update_stack(rig)
    assert_over(rig, 90, door)


@pytest.mark.parametrize("command", ["warp", "sequence"])
def test_the_command_line(source, post, tmp_path, capsys, command):
    shot, out = str(tmp_path / "shot.blend"), str(tmp_path / "out.blend")
    bpy.ops.wm.save_as_mainfile(filepath=shot, copy=True)
    words = [command, shot, "-o", out, *["--clip", shot, "action=Walk"] * (command == "sequence")]
    assert run([*words, "--mark", "Post", "part=body", "frame=90", "no-facing"]) == 0
    assert "'Post' on frame 90, off by 0.0" in capsys.readouterr().out
    bpy.ops.wm.open_mainfile(filepath=out)
    assert_over(bpy.data.objects[ACTOR_FIGURE.skeleton.name], 90, bpy.data.objects["Post"])
    for mark, code, message in (
        (["Pots"], 1, "Did you mean 'Post'"),
        (["Post", "part=head"], 2, "use body, hips, left or right"),
        (["Post", "Door"], 2, "a --mark of its own"),
        (["Post", "frame=1", "frame=2"], 2, "given twice"),
    ):
        assert run([*words, "--mark", *mark]) == code
        assert message in capsys.readouterr().err
