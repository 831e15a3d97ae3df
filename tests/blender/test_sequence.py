"""Sequences of clips, measured on what Blender evaluates."""

import json
from contextlib import ExitStack
from dataclasses import replace
from itertools import product

import bpy
import gauges
import joins
import numpy as np
import pytest
import scenes
from beasts import BADGER, DEER

from posewright import api
from posewright.api import SequenceClip
from posewright.bridge.anim import actions
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.bridge.system.cache import clear_caches
from posewright.cli.main import run
from posewright.core.anim.clip import Clip
from posewright.core.math import quat, vec
from posewright.panels.timeline import NUMBERS_HEIGHT, row_edges
from posewright.services.demo.character import build_character
from posewright.services.demo.walk import STRIDE, make_walk
from posewright.services.sequence.changes import digest_of
from posewright.services.sequence.importing import Importer
from posewright.services.stack import auto_update
from posewright.services.stack.scene_inputs import fingerprint
from posewright.services.stack.source_clip import RECORDED_FPS
from support import ACTOR_FIGURE, BRUTE, IN_PLACE, LANKY, OPEN_WALK, edited

PARTS = ("thigh", "shin", "foot", "toe", "upper_arm", "forearm", "hand")
ROLES = {name: name for name in ("head", *(f"{part}.{side}" for part in PARTS for side in "LR"))}
ARMS = [ACTOR_FIGURE.bones[f"upper_arm.{side}"] for side in "LR"]
STAND = Clip.at_rest(ACTOR_FIGURE.skeleton).reposed({b: IN_PLACE.rotations[8:9, b] for b in ARMS})
STAND = STAND.take(np.zeros(20, int))
TURNED = make_walk(LANKY, cycles=3).take(np.arange(9, 85)).rotated(quat.yaw(2.0))


def clip(motion, name, **settings):
    rig = builders.build_armature(motion.skeleton)
    return SequenceClip(rig, builders.key_clip(rig, motion, name), **settings)


@pytest.fixture
def cycle():
    return clip(IN_PLACE, "Cycle")


@pytest.fixture
def three(target, cycle):
    """A stand, a cycle in place, and another skeleton's walk that heads elsewhere."""
    clips = [clip(STAND, "Stand"), replace(cycle, repeats=2), clip(TURNED, "Turned")]
    bpy.context.view_layer.objects.active = target
    return clips


def played(rig, report, skin=False):
    return gauges.Walk.of(rig, ROLES, report.frame_start, report.frame_end, skin)


def keys(rig, action=None):
    return b"".join(actions.keys_of(curve).tobytes() for curve in scenes.curves(rig, action))


def load_rigify(file):
    with bpy.data.libraries.load(str(file)) as (_, taken):
        taken.collections = ["Character"]
    bpy.context.scene.collection.children.link(taken.collections[0])
    return taken.collections[0].objects["rig"]


def names(rig):
    return [item.action.name for item in rig.posewright.sequence.clips]


def test_clips_of_any_skeleton_and_heading_join_on_planted_feet(target, three):
    report, figures = joins.measure(target, ROLES, three)
    assert report.warnings == []
    assert [span.clip for span in report.spans] == [0, 1, 2]
    for each in figures:
        assert each.touching > 10 and each.slide < 3, each
    assert figures[1].jolt < 1.5
    walk = played(target, report)
    path = walk.hips[report.spans[1].start :]
    assert np.abs(path[:, 0]).max() < 0.15 * walk.leg and (np.diff(path[:, 1]) < 0).all()


@pytest.mark.parametrize(("fps", "speed", "frames"), [(30, 1, 96), (30, 2, 48), (60, 1, 48)])
def test_a_cycle_in_place_travels_at_its_own_speed(target, cycle, fps, speed, frames):
    cycle.action[RECORDED_FPS] = fps
    report = api.sequence(target, [replace(cycle, repeats=3, speed=speed)], frame_start=10)
    assert (report.frame_start, report.frame_end) == (10, 10 + frames)
    walk = played(target, report)
    strides = 3 * STRIDE * BRUTE.build.leg
    assert walk.hips[-1] - walk.hips[0] == pytest.approx([0, -strides, 0], abs=0.03 * strides)


def test_a_trimmed_first_clip_starts_at_the_character(target):
    target.location, target.rotation_euler.z = (3, 2, 0), np.pi / 2
    report = api.sequence(target, [clip(TURNED, "Turned", start=30, end=70)])
    assert (report.spans[0].enter, report.spans[0].leave, report.frame_end) == (30, 70, 41)
    hips = played(target, report).hips
    assert hips[0, :2] == pytest.approx([3, 2], abs=0.02)
    assert gauges.azimuth(hips[-1] - hips[0]) == pytest.approx(90, abs=4)


def test_mirror_swaps_the_sides(target, cycle):
    plain = played(target, api.sequence(target, [cycle]))
    image = played(target, api.sequence(target, [replace(cycle, mirror=True)]))
    for part in ("foot", "hand"):
        expected = plain.joints[f"{part}.L"] * [-1, 1, 1]
        assert np.abs(image.joints[f"{part}.R"] - expected).max() < 0.02 * plain.leg


def test_found_frames_are_shown_and_can_be_overruled(target, three):
    api.sequence(target, three)
    span = api.update_stack(target).spans[2]
    before, item = keys(target), target.posewright.sequence.clips[2]
    item.use_enter = True
    assert item.enter == span.enter
    # The join is solved again, which may round the last digits another way.
    assert np.allclose(np.frombuffer(keys(target)), np.frombuffer(before), rtol=0, atol=1e-5)
    item.enter = span.enter + 16  # the other foot, which the cycle's leave must follow
    spans = api.update_stack(target).spans
    assert spans[2].enter == span.enter + 16 and not spans[2].poor
    item.enter = 500
    assert "Clip 3 (Turned) cannot enter on frame 500" in target.posewright.error


def test_a_poor_join_is_warned_of(target, cycle):
    upside_down = replace(STAND, positions=STAND.positions + vec.UP)
    hips = {0: np.tile(quat.from_axis_angle(vec.LEFT, 1.5), (20, 1))}
    lying = clip(upside_down.reposed(hips), "Lying")
    report = api.sequence(target, [cycle, lying], source_up="Z")
    assert report.spans[1].poor
    assert any("Clip 1 (Cycle) joins Clip 2 (Lying) poorly" in each for each in report.warnings)


def test_an_own_action_plays_as_it_is_with_its_other_bones(cycle):
    jaw = ("Jaw", "Head", ACTOR_FIGURE.at("head") + 0.05 * vec.FORWARD)
    rig = builders.build_armature(edited(ACTOR_FIGURE.skeleton, add=[jaw]))
    own = builders.key_clip(rig, OPEN_WALK, "Own")
    for frame, x in ((1, 0.0), (20, 0.3)):
        rig.pose.bones["Jaw"].rotation_quaternion.x = x
        rig.pose.bones["Jaw"].keyframe_insert("rotation_quaternion", frame=frame)
    bones, own_keys = ["Jaw", "LeftHand", "RightFoot", "Head"], keys(rig)
    before = scenes.evaluated(rig, range(1, 40, 6), bones)
    report = api.sequence(rig, [SequenceClip(), cycle], start_at_character=False, foot_ik=False)
    assert report.warnings == [] and keys(rig, own) == own_keys
    assert np.abs(scenes.evaluated(rig, range(1, 40, 6), bones) - before).max() < 1e-3

    rig.data.bones["LeftArm"].name = "LeftUpperArm"
    assert api.update_stack(rig).warnings == []
    assert np.abs(scenes.evaluated(rig, range(1, 40, 6), bones) - before).max() < 1e-3
    api.remove_stack(rig)
    assert actions.assigned(rig)[0] == own


def test_animals_join_too():
    deer, badger = scenes.animal(DEER, moving=True), scenes.animal(BADGER)
    report = api.sequence(badger, [SequenceClip(deer), SequenceClip(deer, speed=1.3, mirror=True)])
    assert report.slide < 3 and len({each.leg for each in report.contacts}) == 4


def test_every_step_runs_on_a_sequence(target, three):
    def warped(skin=False, **settings):
        report = api.warp(target, **settings)
        assert report.slide < 3 and len(report.spans) == 2, settings
        return played(target, report, skin)

    first = api.sequence(target, [replace(three[1], repeats=1), replace(three[2], end=50)])
    plain = played(target, first)
    gaps = warped(True, ground=gauges.ground("ramp")).gaps(gauges.GROUNDS["ramp"])
    assert np.abs(gaps.min(axis=0)).max() < 2

    pace = [-each.hips[-1, 1] / len(each.hips) for each in (plain, warped(speed_scale=1.3))]
    assert pace[1] / pace[0] == pytest.approx(1.3, abs=0.04)

    turned = warped(angle=np.radians(40)).hips
    assert abs(gauges.azimuth(turned[-1] - turned[0])) == pytest.approx(40, abs=4)

    assert np.abs(warped(root_motion="ROOT").hips - plain.hips).max() < 1e-3
    assert scenes.joints(target, [first.frame_end], ["root"])[0, 0, 1] < -1

    (knob := builders.link("Knob", None)).location = plain.joints["hand.L"][32] + 0.1 * vec.UP
    wrist = warped(pins=[api.Pin("L", knob, 31, 35)]).joints["hand.L"][30:35]
    assert gauges.length(np.ptp(wrist, axis=0)) < 0.05 * plain.leg

    assert len(warped(rate=2.0, pins=[]).hips) == pytest.approx(len(plain.hips) / 2, abs=1)
    target.posewright.sequence.active_clip = 1
    bpy.ops.posewright.sequence_jump()
    assert bpy.context.scene.frame_current == pytest.approx(first.spans[1].start / 2, abs=1.5)


def test_travel_bends_the_whole_sequence_along_a_path(target, three):
    first = api.sequence(target, [three[0], three[1], three[0]])
    plain, angles = played(target, first), np.linspace(0, np.pi / 2, 9)
    radius = -plain.hips[-1, 1] / angles[-1]
    arc = radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    report = api.warp(target, path=builders.build_path("Arc", arc))
    assert report.warnings == [] and report.frame_end == first.frame_end
    bent = played(target, report)
    assert np.abs(gauges.length(bent.hips[:, :2]) - radius).max() < 0.1 * bent.leg
    assert bent.hips[-1, :2] == pytest.approx([0, radius], abs=0.15 * bent.leg)
    assert bent.slide(plain.stance()) < 3
    left = (bent.joints["thigh.L"] - bent.joints["thigh.R"])[[0, -1]]
    assert np.abs(gauges.apart(gauges.azimuth(left), np.array([-90, 0]))).max() < 15
    longer = api.warp(target, path=builders.build_path("Longer", 2 * arc))
    assert "and the path 'Longer' is" in longer.warnings[0]


def test_an_edited_chain_holds_on_every_skeleton(target, three):
    api.sequence(target, three[1:])
    target.posewright.chains["arm.L"].weight = 0.0
    assert api.update_stack(target).spans and target.posewright.error == ""
    forearm = scenes.joints(target, range(70, 110, 5), ["forearm.L", "hand.L", "upper_arm.L"])
    reach = gauges.length(forearm[:, 1] - forearm[:, 2])
    assert np.ptp(reach) < 1e-4 and not any("lacks" in w for w in api.update_stack(target).warnings)


def test_the_buttons_build_and_edit_the_list(target, three, files):
    ops, sequence = bpy.ops.posewright, target.posewright.sequence
    bpy.context.scene.frame_start = 5
    ops.sequence_add(armature=three[1].source.name, action="Cycle")
    assert target.posewright.steps == {"feet", "body"} and sequence.start == 5
    ops.sequence_add_files(directory=str(files), files=[{"name": "walk.bvh"}])
    ops.sequence_duplicate()
    assert names(target) == ["Cycle", "walk", "walk"] and sequence.active_clip == 2
    ops.sequence_move(step=-2)
    assert names(target) == ["walk", "Cycle", "walk"] and sequence.active_clip == 0
    ops.sequence_remove()
    sequence.active_clip = 1
    ops.sequence_jump()
    spans = api.update_stack(target).spans
    assert len(spans) == 2 and bpy.context.scene.frame_current == spans[1].start

    api.retarget(three[2].source, target)
    assert api.update_stack(target).spans == []
    ops.sequence_use()
    assert api.update_stack(target).spans == spans
    ops.sequence_remove()
    ops.sequence_remove()
    assert target.posewright.result is None


def test_it_survives_undo_renames_and_reopening(target, three, tmp_path):
    api.sequence(target, three)
    api.update_stack(target)  # with the settings in the single precision that they are stored in
    name, before = target.name, keys(target)
    bpy.ops.ed.undo_push()
    target.posewright.sequence.clips[1].repeats = 3
    assert keys(target) != before
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    assert keys(bpy.data.objects[name]) == before
    bpy.data.actions["Cycle"].name = 'A "cycle"'
    item = bpy.data.objects[name].posewright.sequence.clips[1]
    item.armature.name = "Other"
    item.armature.animation_data.action = None
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    api.update_stack(target := bpy.data.objects[name])
    # Solved again, a key may round the other way.
    np.testing.assert_allclose(*map(np.frombuffer, (keys(target), before)), atol=1e-6)


def test_an_override_keeps_its_own_list(target, three, tmp_path):
    api.sequence(target, three)
    name, character = target.name, bpy.data.collections.new("Character")
    bpy.context.scene.collection.children.link(character)
    for obj in (target, *target.children):
        character.objects.link(obj)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "library.blend"))
    file_import.clear_session()
    bpy.context.scene.render.fps = 30
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, taken):
        taken.collections = ["Character"]
    bpy.context.scene.collection.children.link(taken.collections[0])
    where = bpy.context.scene, bpy.context.view_layer
    made = taken.collections[0].override_hierarchy_create(*where, do_fully_editable=True)
    local = clip(OPEN_WALK, "Cycle").source
    bpy.context.view_layer.objects.active = rig = made.objects[name]
    rig.posewright.sequence.active_clip = 0
    bpy.ops.posewright.sequence_remove()
    bpy.ops.posewright.sequence_add(armature=local.name, action="Cycle")
    rig.posewright.sequence.clips[0].repeats = 3
    before = api.update_stack(rig).spans
    for _ in range(2):
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
        rig = bpy.data.objects[name, None]
        linked = [bool(item.action.library) for item in rig.posewright.sequence.clips]
        assert names(rig) == ["Cycle", "Cycle", "Turned"] and linked == [True, False, True]
        assert api.update_stack(rig).spans == before


def test_it_follows_edits_of_keys_and_of_the_scenes_rate(target, three):
    last = api.sequence(target, three).frame_end
    before, (rig, action) = keys(target), (three[2].source, three[2].action)
    assert fingerprint(target, target.posewright) == target.posewright.fingerprint
    curve = next(c for c in scenes.curves(rig, action) if len(c.keyframe_points) > 50)
    curve.keyframe_points[50].co.y += 0.1
    auto_update.refresh({action.session_uid})
    assert keys(target) != before
    for each in three:
        each.action[RECORDED_FPS] = 30
    bpy.context.scene.render.fps = 60
    auto_update.refresh({bpy.context.scene.session_uid})
    assert actions.assigned(target)[0].frame_range[1] == pytest.approx(2 * last, rel=0.1)


def test_an_edit_gives_what_a_run_from_nothing_does(target, three):
    api.sequence(target, three)
    first, cycle, last = target.posewright.sequence.clips
    last.use_enter = True
    for item, name, value in ((last, "enter", 20), (cycle, "mirror", True), (first, "speed", 2)):
        before = keys(target)
        setattr(item, name, value)
        edited_keys = keys(target)
        clear_caches()
        api.update_stack(target)
        assert before != edited_keys == keys(target)


def test_every_edit_that_shows_changes_a_clips_digest(cycle):
    rig, action = cycle.source, cycle.action
    rig["glow"] = 0.0
    for frame in (1, 9):
        rig.keyframe_insert('["glow"]', frame=frame, group="Look")
    curve = actions.playing(action, rig)['["glow"]'][0]
    point, seen = curve.keyframe_points[0], [digest_of(rig, action)]
    edits = [(point, "handle_right", (3, 1)), (point, "interpolation", "BACK")]
    edits += [(point, "easing", "EASE_IN"), (point, "interpolation", "LINEAR")]
    edits += [(point, "interpolation", "CONSTANT"), (point, "co", (1, 0.5))]
    for owner, name, value in [*edits, (curve.group, "mute", True)]:
        setattr(owner, name, value)
        seen.append(digest_of(rig, action))
    assert len(set(seen)) == len(seen) and digest_of(rig, action) == seen[-1]


def test_a_corrected_contact_stays_with_its_clip(target, three):
    before = api.sequence(target, three)
    stack = target.posewright
    edited_one = stack.contacts[len(stack.contacts) - 3]
    edited_one.end -= 6
    leg, start, end = edited_one.leg, edited_one.start, edited_one.end
    assert start > before.spans[2].start
    stack.sequence.clips[1].repeats += 1
    assert stack.contacts_edited
    assert (leg, start + 32, end + 32) in [(c.leg, c.start, c.end) for c in stack.contacts]
    assert api.update_stack(target).slide < 3
    stack.source = three[2].source
    bpy.ops.posewright.retarget()
    assert not stack.contacts_edited


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"repeats": 0}, "Clip 2: 'repeats'"),
        ({"speed": float("nan")}, "Clip 2: 'speed'"),
        ({"start": 20, "end": 10}, r"Clip 2 \(Cycle\) is trimmed to nothing"),
        ({"action": "Cycel"}, "Clip 2: .* has no action 'Cycel'"),
        ({"source": "missing.bvh", "action": None}, "Clip 2: .*missing.bvh"),
        ({"source": 3}, "Clip 2: 'source'"),
        ({"repeats": 1000, "speed": 0.1}, "more than 100,000 frames"),
    ],
)
def test_a_bad_clip_is_named_and_changes_nothing(target, cycle, files, change, message):
    bpy.context.view_layer.update()
    before = scenes.state()
    with pytest.raises(api.PosewrightError, match=message):
        api.sequence(target, [SequenceClip(files / "walk.bvh"), replace(cycle, **change)])
    assert scenes.state() == before and names(target) == []


def test_a_deleted_armature_is_an_error_and_the_result_stays(target, three):
    api.sequence(target, three)
    before = keys(target)
    bpy.data.objects.remove(three[2].source)
    with pytest.raises(api.PosewrightError, match=r"Clip 3 \(Turned\): Its armature has been del"):
        api.update_stack(target)
    assert keys(target) == before


def test_a_duplicate_of_the_character_plays_its_own_actions(cycle):
    rig = build_character(BRUTE)
    builders.key_clip(rig, make_walk(BRUTE, cycles=1), "Own")
    spans = api.sequence(rig, [SequenceClip(), cycle]).spans
    twin = builders.duplicate(rig)
    bpy.data.objects.remove(rig)
    assert api.update_stack(twin).spans == spans


def test_a_layer_stays_on_a_sequence_that_is_edited(target, three):
    api.sequence(target, three[1:])
    bpy.ops.posewright.layer_add()
    layer, head = actions.assigned(target)[0], target.pose.bones["head"]
    scenes.go_to(1)
    plain = scenes.evaluated(target, [1], ["head"])
    head.rotation_quaternion.y += 0.3
    head.keyframe_insert("rotation_quaternion", frame=1)
    turned = scenes.evaluated(target, [1], ["head"])
    target.posewright.sequence.clips[0].repeats = 3
    assert target.posewright.error == "" and actions.assigned(target)[0] == layer
    assert np.abs(turned - plain).max() > 0.3
    assert scenes.evaluated(target, [1], ["head"]) == pytest.approx(turned, abs=0.01)
    assert played(target, api.update_stack(target)).hips[-1, 1] < -4


def test_the_command_joins_files(files, tmp_path, capsys):
    words = ["sequence", files / "brute.glb", "-o", tmp_path / "shot.blend", "--json", "--fps", 24]
    words += ["--clip", files / "walk.bvh", "end=60", "--clip", files / "walk.glb", "mirror"]
    assert run(list(map(str, [*words, "speed=1.2", "--speed-scale", 1.1]))) == 0
    data = json.loads(capsys.readouterr().out)
    assert [span["clip"] for span in data["spans"]] == [0, 1] and data["fps"] == 24
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    (rig,) = (obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    walk = gauges.Walk.of(rig, ROLES, data["frame_start"], data["frame_end"], skin=False)
    assert walk.slide(walk.stance()) < 3 and walk.hips[-1, 1] < -4 * walk.leg

    assert run(list(map(str, [*words, "repeat=2"]))) == 2
    assert "Did you mean 'repeats='" in capsys.readouterr().err


def test_the_bars_stay_under_the_timelines_frame_numbers():
    for height, scale in product([10, 30, 46, 60, 300], [1.0, 2.0]):
        edges = row_edges([8, 8, 8, 8, 15], height * scale, scale)
        assert 0 <= edges[0] <= edges[-1] <= max(height - NUMBERS_HEIGHT, 0) * scale + 1e-9


@pytest.mark.long
def test_rigify_joins_its_own_action_and_keeps_to_its_controls(rigify_file, cycle):
    rig = load_rigify(rigify_file)
    api.retarget(cycle.source, rig, controls="IK")
    own, frames, bones = api.apply_stack(rig), range(1, 20, 6), ["DEF-hand.L", "DEF-spine.006"]
    before = np.diff(scenes.joints(rig, frames, bones), axis=1)
    report = api.sequence(rig, [SequenceClip(action=own), cycle], controls="FK")
    assert report.warnings == [] and report.slide < 3
    assert np.abs(np.diff(scenes.joints(rig, frames, bones), axis=1) - before).max() < 0.01
    assert not any("DEF-" in curve.data_path for curve in scenes.curves(rig))


@pytest.mark.long
def test_idle_walk_jog_stop_and_sit_on_rigify(rigify_file, corpus):
    bpy.context.scene.render.fps = 24
    rig = load_rigify(rigify_file)
    importer, library = Importer(rig, ExitStack()), corpus / "rigs/quaternius.glb"
    shot = [
        (library, "Idle_Loop", 1),
        (library, "Walk_Loop", 2),
        (corpus / "locomotion/Male1_C05_WalkToRun.bvh", None, 1),
        (library, "Jog_Fwd_Loop", 2),
        (corpus / "locomotion/Male1_C02_RunToStand.bvh", None, 1),
        (library, "Sitting_Enter", 1),
        (library, "Sitting_Idle_Loop", 1),
    ]
    clips = [SequenceClip(*importer.clip(file, name), repeats=n) for file, name, n in shot]
    report, figures = joins.measure(rig, api.inspect(rig)["roles"], clips)
    assert report.warnings == [] and len(figures) >= 6
    for each in figures:
        assert each.touching and each.slide < 3 and each.jolt < 1.5, each


@pytest.mark.long
def test_no_foot_scuffs_on_setting_off_or_slips_on_landing_in_a_run(corpus):
    file_import.open_file(corpus / "rigs/mannequiny.glb", 30)
    rig = next(obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    importer = Importer(rig, ExitStack())
    takes = ("A1_Stand", "C05_WalkToRun")
    clips = [importer.clip(corpus / f"locomotion/Male1_{name}.bvh", None) for name in takes]
    clips.append(importer.clip(corpus / "rigs/quaternius.glb", "Jog_Fwd_Loop"))
    shot = [SequenceClip(*clip) for clip in clips]
    for each in joins.measure(rig, api.inspect(rig)["roles"], shot)[1]:
        assert each.touching and each.slide < 3, each
