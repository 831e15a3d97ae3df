"""Drive and Record, without a window."""

import math

import beasts
import bpy
import control_rigs
import numpy as np
import pytest
import scenes
from driving import AHEAD, LEFT, RUN, STAND, WALK, give_library, hold

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.errors import PosewrightError
from posewright.core.matching.live import Keys
from posewright.core.math import vec
from posewright.properties.matching_store import LibrarySource, read_setup, write_sources
from posewright.properties.updates import suppress_updates
from posewright.services import selection
from posewright.services.matching.drive import Drive
from posewright.services.matching.drive_mark import capsule_for


@pytest.fixture
def rig(target):
    return give_library(target)


def shown(rig, names):
    bpy.context.view_layer.update()
    return np.array([rig.matrix_world @ rig.pose.bones[name].head for name in names])


def gap_to_live_pose(rig, drive):
    pose = drive.live.pose
    names = [name for name in pose.skeleton.names if name.startswith(("hips", "foot", "hand"))]
    wanted = pose.positions[0, list(map(pose.skeleton.index, names))]
    return vec.norm(shown(rig, names) - wanted).max() / drive.live.size


def label(rig, clip, tag=""):
    with suppress_updates():
        row = rig.posewright.matching.labels.add()
        row.clip, row.tag = clip, tag


def straight(length=3):
    return builders.build_path("Way", np.array([[0, 0, 0], [0, -length, 0]], float))


@pytest.mark.parametrize("fps", [24, 30, 60])
def test_each_key_plays_its_gait_on_the_capsule(rig, fps):
    file_import.set_fps(fps)
    drive = Drive.start(rig)
    for keys, clip in ((STAND, "Idle"), (WALK, "Walk"), (Keys(LEFT, True), "Run"), (STAND, "Idle")):
        assert set(hold(drive, keys, 2.5)[-fps // 2 :]) == {clip}
        assert drive.live.distance < 0.25
        assert gap_to_live_pose(rig, drive) < 1e-3
    assert drive.live.jumps <= 6


def test_planted_feet_stay_put_and_nothing_pops(rig):
    drive, toes, down, joints = Drive.start(rig), [], [], []
    for keys in (STAND, WALK, Keys(LEFT), Keys(-LEFT), STAND, STAND):
        for _ in range(40):
            drive.step(keys)
            toes.append(shown(rig, ["toe.L", "toe.R", "foot.L", "foot.R"]).reshape(2, 2, 3))
            down.append(drive.live.planted_feet)
            joints.append(drive.live.pose.positions[0])
    size, held = drive.live.size, np.array(down[1:]) & np.array(down[:-1])
    speeds = vec.norm(np.diff(toes, axis=0) * vec.FLAT).min(axis=1) * 30 / size
    assert held.mean() > 0.5
    assert np.median(speeds[held]) < 0.01
    assert speeds[-15:].max() < 0.01
    assert vec.norm(np.diff(joints, 2, axis=0)).max() / size < 0.15


def test_it_starts_where_the_character_is_shown(rig):
    api.move(rig, [s.action for s in read_setup(rig.posewright).sources], path=straight())
    scenes.go_to(70)
    hips = shown(rig, ["thigh.L", "thigh.R"]).mean(axis=0)
    assert hips[1] < -0.5
    assert Drive.start(rig).live.capsule.place[:2] == pytest.approx(hips[:2], abs=1e-4)


def test_real_time_is_played_in_whole_frames_and_a_stall_is_dropped(rig):
    drive = Drive.start(rig)
    assert [drive.step(WALK, dt) for dt in (1 / 60, 1 / 60, 0.1, 60.0)] == [0, 1, 3, 7]


def test_a_library_with_no_idle_stands_still(target):
    drive = Drive.start(give_library(target, ["Walk"]))
    hold(drive, WALK, 2)
    hold(drive, STAND, 3)
    before = drive.live.pose.positions
    hold(drive, STAND, 1)
    assert np.abs(drive.live.pose.positions - before).max() < 2e-3
    assert drive.live.planted_feet.all()


def test_a_strafe_keeps_the_facing_or_faces_look_at(rig):
    drive = Drive.start(rig)
    hold(drive, Keys(AHEAD + LEFT, strafe=True), 3)
    assert drive.live.capsule.facing == pytest.approx(0, abs=0.01)
    assert drive.live.capsule.place[0] > 1
    assert drive.live.distance < 0.15
    across = np.subtract(*shown(rig, ["upper_arm.L", "upper_arm.R"]))
    assert abs(math.atan2(across[1], across[0])) < math.radians(20)
    hold(drive, Keys(-AHEAD, strafe=True), 1)
    assert "backwards" in drive.live.lack
    drive.cancel()

    with suppress_updates():
        rig.posewright.look_at = builders.link("Target", None)
    rig.posewright.look_at.location = (100, -100, 1)
    drive = Drive.start(rig)
    hold(drive, Keys(AHEAD, strafe=True), 2)
    assert drive.live.capsule.facing == pytest.approx(np.pi / 4, abs=0.05)


def test_the_slide_key_needs_a_tagged_clip(rig):
    drive = Drive.start(rig)
    hold(drive, Keys(AHEAD, run=True, slide=True), 2)
    drive.cancel()
    plain = Drive.start(rig)
    hold(plain, RUN, 2)
    assert "tag 'slide'" in drive.live.lack
    assert drive.live.capsule.point == pytest.approx(plain.live.capsule.point, abs=1e-3)


def test_a_slide_plays_its_clip_and_is_recorded(target):
    rig = give_library(target, Skid="Idle")
    label(rig, "Skid", "slide")
    drive = Drive.start(rig, record=True)
    assert "Skid" not in hold(drive, STAND, 0.5) + hold(drive, RUN, 2)
    assert set(hold(drive, Keys(AHEAD, run=True, slide=True), 0.5)[2:]) == {"Skid"}
    assert drive.live.distance < 0.3
    assert hold(drive, RUN, 1.5)[-1] == "Run"
    (skid,) = [each for each in drive.finish().played if each.clip == "Skid"]
    assert (skid.start, skid.end) == pytest.approx((77, 92), abs=5)


def test_an_excluded_clip_never_plays(rig):
    label(rig, "Run")
    assert "Run" not in hold(Drive.start(rig), RUN, 2)
    label(rig, "*")
    with pytest.raises(PosewrightError, match="remove the label"):
        Drive.start(rig)


def test_it_climbs_the_ground_more_slowly(rig):
    points = np.array([[x, y, z] for y, z in ((5, 0), (-3, 0), (-23, 8)) for x in (-5, 5)], float)
    ground = builders.build_ground("Hill", points, np.array([[0, 2, 3, 1], [2, 4, 5, 3]]))
    with suppress_updates():
        rig.posewright.ground_type, rig.posewright.ground_object = "OBJECT", ground
    drive = Drive.start(rig)
    hold(drive, WALK, 1.5)
    level, rest = abs(drive.live.capsule.travel), rig.data.bones["toe.L"].head_local.z
    hold(drive, WALK, 6)
    assert abs(drive.live.capsule.travel) < 0.8 * level
    hold(drive, STAND, 2)
    toes = shown(rig, ["toe.L", "toe.R"])
    assert toes[:, 2].min() > 0.5
    assert toes[:, 2] - 0.4 * (-3 - toes[:, 1]) == pytest.approx(rest, abs=0.02)


@pytest.mark.parametrize("plays", ["nothing", "result", "object keys", "nla"])
@pytest.mark.parametrize("record", [False, True])
def test_cancelling_leaves_the_scene_as_it_was(rig, plays, record):
    if plays != "nothing":
        clips = [each.action for each in read_setup(rig.posewright).sources]
        moves = {"root_motion": "OBJECT"} if plays == "object keys" else {}
        api.move(rig, clips, path=straight(), **moves)
    if plays == "nla":
        action = api.apply_stack(rig)
        rig.animation_data.nla_tracks.new().strips.new("Shot", 1, action)
        actions.assign(rig, None)
    prop = builders.link("Prop", None)
    prop.keyframe_insert("location", frame=1)
    scenes.go_to(50)
    prop.location.x = rig.pose.bones["head"].location.x = 0.1  # posed, and not keyed
    before = scenes.state()
    drive = Drive.start(rig, record)
    hold(drive, Keys(LEFT), 1)
    assert bpy.context.scene.frame_current == (80 if record else 50)
    assert gap_to_live_pose(rig, drive) < 1e-3
    (drive.cancel if record else drive.finish)()
    bpy.context.view_layer.update()
    assert scenes.state() == before


@pytest.mark.parametrize("kind", control_rigs.KINDS)
def test_a_control_rig_is_driven_by_its_controls(rig, kind):
    control_rigs.KINDS[kind](rig)
    before, drive = scenes.state(), Drive.start(rig)
    hold(drive, Keys(LEFT), 1.5)
    assert gap_to_live_pose(rig, drive) < 0.01
    drive.cancel()
    assert scenes.state() == before


def test_a_recording_becomes_the_path_of_a_baked_shot(rig):
    scenes.go_to(20)
    with suppress_updates():
        rig.posewright.matching.capsule.movement = "SPRING"
    drive = Drive.start(rig)
    hold(drive, STAND, 1)
    drive.record()
    for keys in (WALK, Keys(LEFT), STAND):
        hold(drive, keys, 2)
    end, report, stack = drive.live.capsule.place, drive.finish(), rig.posewright
    assert (report.frame_start, report.frame_end) == (20, 200)
    assert bpy.context.scene.frame_current == 20
    assert {c.data_path for c in actions.curves(stack.path.animation_data.action, stack.path)} == {
        "location",
        '["slide"]',
    }
    assert stack.matching.capsule.movement == "SPRING"
    assert capsule_for(stack.path, read_setup(stack).capsule).movement == "EXACT"
    scenes.go_to(200)
    assert stack.path.location[:] == pytest.approx(end, abs=1e-4)
    assert shown(rig, ["hips"])[0, :2] == pytest.approx(end[:2], abs=0.15)

    first, keys = stack.path, scenes.keys(stack.path)
    drive = Drive.start(rig, record=True)
    hold(drive, Keys(AHEAD + LEFT, strafe=True), 2)
    assert drive.finish().frame_start == 200
    assert stack.path != first
    assert first.name in bpy.context.scene.objects
    np.testing.assert_equal(scenes.keys(first), keys)
    assert "rotation_euler" in actions.playing(stack.path.animation_data.action, stack.path)


def test_a_recording_that_fails_changes_nothing(rig):
    before, drive = scenes.state(), Drive.start(rig, record=True)
    hold(drive, STAND, 1)
    with pytest.raises(PosewrightError, match="went nowhere"):
        drive.finish()
    with suppress_updates():
        rig.posewright.matching.ranges.add().clip = "Missing"
        rig.posewright.matching.ranges[0].end = 99
    drive = Drive.start(rig, record=True)
    hold(drive, WALK, 1)
    with pytest.raises(PosewrightError, match="Missing"):
        drive.finish()
    assert scenes.state() == before
    assert rig.posewright.path is None


def test_what_cannot_be_driven_is_refused(target):
    with pytest.raises(PosewrightError, match="Add clips"):
        Drive.start(target)
    give_library(target, ["Idle"])
    before = scenes.state()
    with pytest.raises(PosewrightError, match="No clip of the library travels"):
        Drive.start(target)
    assert scenes.state() == before
    target.data.pose_position = "REST"
    with pytest.raises(PosewrightError, match="Pose Position"):
        Drive.start(target)


@pytest.mark.parametrize("deleted", [True, False])
def test_it_stops_when_the_character_is_gone(rig, deleted):
    drive = Drive.start(rig, record=True)
    hold(drive, WALK, 0.5)
    if deleted:
        bpy.data.objects.remove(rig)
    else:
        file_import.clear_session()
    with pytest.raises(PosewrightError, match="Drive has stopped"):
        drive.step(WALK)
    drive.cancel()
    assert bpy.context.scene.frame_current == 1


def test_four_legs(empty_scene):
    rig = scenes.animal(beasts.DEER, moving=True)
    write_sources(rig.posewright, [LibrarySource("", rig, rig.animation_data.action)])
    drive = Drive.start(rig)
    for keys in (WALK, Keys(LEFT), STAND):
        hold(drive, keys, 3)
        assert drive.live.distance < 0.3
    assert drive.live.planted_feet.tolist() == [True] * 4


def test_a_rigify_rig_is_driven_by_its_controls(rigify_file):
    file_import.open_file(rigify_file)
    file_import.set_fps(30)
    rig = give_library(max(selection.armatures(), key=lambda each: len(each.data.bones)))
    before, drive = scenes.state(), Drive.start(rig, record=True)
    hold(drive, Keys(LEFT), 2)
    pose, names = drive.live.pose, ["DEF-foot.L", "DEF-hand.R"]
    wanted = pose.positions[0, list(map(pose.skeleton.index, names))]
    assert shown(rig, names) == pytest.approx(wanted, abs=0.01)
    drive.cancel()
    assert scenes.state() == before


def test_a_rig_that_is_moved_turned_and_scaled(rig):
    rig.location, rig.rotation_euler.z, rig.scale = (3, 2, 1), 2.0, (10, 10, 10)
    rig.pose.bones["hips"].rotation_mode = "ZXY"
    drive = Drive.start(rig)
    assert drive.live.capsule.facing == pytest.approx(2.0, abs=1e-3)
    assert drive.live.capsule.place == pytest.approx([3, 2, 1], abs=0.3)
    assert hold(drive, WALK, 3)[-1] == "Walk"
    assert drive.live.distance < 0.15
    assert gap_to_live_pose(rig, drive) < 1e-3
