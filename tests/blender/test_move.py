"""Motion matching with clips made in code, as Blender plays the result."""

import json
import os
import pickle
from dataclasses import replace

import bpy
import linking
import numpy as np
import pytest
import scenes
from beasts import DEER
from moving import GAITS, Watched, capsule, clip_on, curve, empty, performer, stairs, way_of
from sitting import SEATED, reaching_walk, walk_and_sit

from posewright import api
from posewright.bridge.io import file_export
from posewright.cli.main import run
from posewright.core import limits
from posewright.core.formats import bvh
from posewright.services.matching import clip_cache, library

ERRAND = way_of((0, 0, 0), (1, 0, 0), (2, 1.2, 0), (4, 1.2, 60), (5, 3.2, 60), (7, 3.2, 60))
ERRAND = np.concatenate([ERRAND, ERRAND[-1] + way_of((0, 3.2, 60), (1.5, 0, 60), (4, 0, 60))[1:]])


@pytest.fixture
def gaits(empty_scene):
    return performer()


@pytest.fixture
def line(empty_scene):
    return curve((0, 0), (0, -6))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "clips").mkdir()
    for name, clip in GAITS.items():
        (tmp_path / "clips" / f"{name}.bvh").write_text(bvh.dumps(clip))
    library.forget_libraries()
    return tmp_path / "clips"


@pytest.fixture
def analysed(monkeypatch):
    """The names of the clips that are retargeted from here on."""
    names, make = [], library.LibraryClip.of

    def of(name, take):
        names.extend([name] * (name in GAITS))
        return make(name, take)

    monkeypatch.setattr(library.LibraryClip, "of", of)
    return names


@pytest.mark.both_halves
def test_it_idles_walks_runs_and_stops_under_an_object(target, gaits):
    report = api.move(target, gaits, path=capsule(ERRAND))
    seen = Watched(target, report)
    assert (report.frame_start, report.frame_end) == (1, len(ERRAND))
    assert [clip_on(report, f) for f in (10, 90, 180, 320)] == ["Idle", "Walk", "Run", "Idle"]
    assert seen.off(ERRAND).mean() == pytest.approx(report.path_error, abs=0.2)
    assert seen.off(ERRAND).mean() < 4
    assert seen.speeds(seen.feet)[:110].min(axis=1).mean() < 2
    assert seen.speeds(seen.toes)[-40:].max() < 2
    assert seen.heading[150:200].mean() == pytest.approx(60, abs=5)
    # No frame loses or gains travel at a jump.
    assert np.abs(np.diff(seen.speeds(seen.hips))).max() < 60


def test_with_no_stride_the_search_error_is_what_is_left(target, gaits):
    report = api.move(target, gaits, path=capsule(ERRAND), stride_influence=0.0, body_contact=False)
    assert Watched(target, report).off(ERRAND).mean() == pytest.approx(report.search_error, abs=0.7)
    assert 1 < report.search_error < 12


@pytest.mark.parametrize("fps", [24, 60])
def test_a_curve_is_gone_along_at_its_speed_from_a_stand_to_a_stand(target, gaits, line, fps):
    bpy.context.scene.render.fps = fps
    for action in bpy.data.actions:
        action["posewright_fps"] = 30.0
    report = api.move(target, gaits, path=line, speed=1.1, frame_start=101)
    seen, middle = Watched(target, report), (report.frame_end - 101) // 2
    assert report.frame_start == 101
    assert seen.hips[middle - fps, 1] - seen.hips[middle + fps, 1] == pytest.approx(2.2, abs=0.08)
    np.testing.assert_allclose(seen.hips[[0, -1], :2], [(0, 0), (0, -6)], atol=0.06)
    assert [each.clip for each in report.played] == ["Idle", "Walk", "Idle"]
    assert seen.slide < 2


def test_a_speed_keyed_to_zero_stands_and_sets_off_again(target, gaits, line):
    speed = {1: 1.2, 60: 1.2, 75: 0.0, 170: 0.0, 185: 1.2}
    seen = Watched(target, api.move(target, gaits, path=line, speed=speed))
    assert seen.speeds(seen.toes)[105:145].max() < 2
    assert seen.hips[-1, 1] == pytest.approx(-6, abs=0.06)


def test_without_start_and_stop_it_is_under_way_throughout(target, gaits, line):
    report = api.move(target, gaits, path=line, rest_at_ends=False, shot_frames=60)
    assert ([each.clip for each in report.played], report.frame_end) == (["Walk"], 60)


def test_a_look_target_behind_picks_the_clip_that_walks_backwards(target, line):
    walk = GAITS["Walk"]
    clips = performer(Back=walk.take(np.arange(len(walk))[::-1]))
    report = api.move(target, clips, path=line, look_at=empty("Eye", (0, 50, 0)))
    assert clip_on(report, 100) == "Back"
    assert np.abs(Watched(target, report).heading[60:140]).min() > 165


def test_the_report_says_what_the_library_lacked(target, gaits):
    way = curve((0, 0), (0, -30))
    clips = [(gaits, bpy.data.actions[name]) for name in ("Walk", "Run")]
    report = api.move(target, clips, path=way, speed=6.0, body_contact=False)
    assert any("No clip runs at 6.0 m/s" in each for each in report.warnings)
    assert any("No clip stands still" in each for each in report.warnings)
    seen = Watched(target, report)
    assert seen.speeds(seen.toes)[-10:].max() < 2
    aside = api.move(target, gaits, path=curve((0, 0), (0, -5)), look_at=empty("Eye", (50, 0, 0)))
    assert any("No clip steps sideways" in each for each in aside.warnings)


def test_a_library_that_suits_gives_no_warning(target, gaits, line):
    assert api.move(target, gaits, path=line).warnings == []


def test_labels_and_ranges_decide_what_may_play(target, line):
    clips = performer(Stroll=GAITS["Walk"])

    def played(**rules):
        report = api.move(target, clips, path=line, body_contact=False, **rules)
        return [clip_on(report, frame) for frame in (60, 90, 110, 150)]

    assert played(labels=[api.ClipLabel("wal?")]) == ["Stroll"] * 4
    tagged, during = [api.ClipLabel("Stroll", "lazy")], (90, 110)
    assert played(labels=tagged) == ["Walk"] * 4
    lazy = ["Walk", "Stroll", "Stroll", "Walk"]
    assert played(labels=tagged, ranges=[api.ClipRange("lazy", *during)]) == lazy
    assert played(ranges=[api.ClipRange("Walk", *during, forbid=True)])[1:3] == ["Stroll"] * 2
    assert played(ranges=[api.ClipRange("Run", *during)])[1:3] == ["Run"] * 2
    tag = 'la"zy]'
    for frame, on in ((1, False), (90, True), (111, False)):
        line[tag] = on
        line.keyframe_insert(f'["{bpy.utils.escape_identifier(tag)}"]', frame=frame)
    assert played(labels=[api.ClipLabel("Stroll", tag)]) == lazy


def test_excluded_frames_and_mirror_images_never_play(target, line):
    clips = scenes.actor()
    labels = [api.ClipLabel("Walk", start=1, end=40)]
    report = api.move(target, clips, path=line, labels=labels, mirror_clips=False)
    walks = [each for each in report.played if each.clip == "Walk"]
    assert len(walks) > 1
    assert all(40 < each.enter < each.leave and not each.mirrored for each in walks)


def test_responsiveness_trades_jumps_for_error(target, gaits):
    path = capsule(ERRAND)
    calm, keen = (
        api.move(target, gaits, path=path, responsiveness=value, body_contact=False)
        for value in (0.1, 10.0)
    )
    assert len(keen.played) > len(calm.played)
    assert keen.search_error < calm.search_error


@pytest.mark.parametrize("movement", ["SPRING", "SMOOTH"])
def test_a_movement_mode_eases_a_few_linear_keys(target, gaits, movement):
    rough = np.concatenate(
        [np.zeros((20, 2)), way_of((0, 3, 0), (2, 3, 0), (2.01, 3, 90), (4, 3, 90))]
    )
    path = capsule(rough)

    def sharpest(movement):
        seen = Watched(target, api.move(target, gaits, path=path, movement=movement))
        return np.linalg.norm(np.diff(seen.hips[::5, :2], 2, axis=0), axis=1).max(), seen

    eased, seen = sharpest(movement)
    assert eased < 0.8 * sharpest("EXACT")[0]
    np.testing.assert_allclose(seen.hips[-1, :2], rough[-1], atol=0.1)


def test_a_slide_carries_its_clip_down_the_slope_and_runs_on(target):
    way = curve((0, 0, 3), (0, -6, 3), (0, -14, 0), (0, -24, 0))
    labels, ranges = [api.ClipLabel("Skid", "slide")], [api.ClipRange("slide", 95, 170)]
    report = api.move(
        target, performer(Skid=GAITS["Idle"]), path=way, speed=3.0, movement="SLIDE",
        labels=labels, ranges=ranges, body_contact=False,
    )  # fmt: skip
    seen, (skid,) = Watched(target, report), [e for e in report.played if e.clip == "Skid"]
    middle = slice(skid.start + 12, skid.end - 12)
    assert seen.speeds(seen.hips)[middle].max() * seen.leg / 100 > 3.4
    assert np.ptp(seen.toes[middle] - seen.hips[middle, None], axis=0).max() < 0.06
    assert "Idle" not in [each.clip for each in report.played[1:-1]]
    assert not any("slides" in each for each in report.warnings)


@pytest.mark.parametrize(("speed", "most"), [(None, 1), (3.2, 2)])
def test_stairs_are_taken_a_tread_at_a_walk_and_two_at_a_run(target, gaits, speed, most):
    settings = {"speed": speed} if speed else {}
    report = api.move(target, gaits, path=curve((0, 3), (0, -7)), ground=stairs(), **settings)
    heights = Watched(target, report).footprints()[:, 2]
    treads = np.round((heights - heights[0]) / 0.15)
    assert (treads[-1], np.diff(treads).max()) == (6, most)
    assert speed or np.isin(range(1, 6), treads).all()


@pytest.mark.parametrize(("angle", "frame"), [(0, None), (100, 260), (190, None)])
def test_it_walks_to_a_seat_and_sits_on_the_asked_frame(target, angle, frame):
    clips, seat = performer(Sit=walk_and_sit()), empty("Seat", (2, -3, 0.5), np.radians(angle))
    marks = [api.Mark(seat, part="HIPS", clip="Sit", frame=frame)]
    report = api.move(target, clips, marks=marks)
    seen, (landing,) = Watched(target, report), report.landings
    assert landing.frame == (frame or landing.frame)
    assert clip_on(report, landing.frame) == "Sit"
    assert np.linalg.norm(seen.hips[landing.frame - 1] - seat.location) < 0.02 * seen.leg
    assert abs((seen.heading[landing.frame - 1] - angle + 180) % 360 - 180) < 3
    assert seen.slide < 3
    assert np.linalg.norm(seen.hips[0, :2]) < 0.1


def test_a_mark_on_a_path_is_stopped_on_and_left_again(target, gaits, line):
    door = empty("Door", (1, -3, 0), np.pi / 2)
    report = api.move(target, gaits, path=line, marks=[api.Mark(door)])
    seen, at = Watched(target, report), report.landings[0].frame - 1
    np.testing.assert_allclose(seen.hips[[at, -1], :2], [(1, -3), (0, -6)], atol=0.06)
    assert seen.heading[at] == pytest.approx(90, abs=3)


def test_a_mark_far_past_the_end_of_a_path_does_not_cut_its_bend(target, gaits):
    bent, door = curve((0, 0), (0, -3), (3, -3)), empty("Door", (7, -4, 0), np.pi / 2)
    seen = Watched(target, api.move(target, gaits, path=bent, marks=[api.Mark(door)]))
    for place, within in (((0, -3), 0.5), ((2, -3), 0.1), ((7, -4), 0.06)):
        assert np.linalg.norm(seen.hips[:, :2] - place, axis=1).min() < within


def test_marks_with_no_facing_are_rounded_as_waypoints(target, gaits):
    corners = (0, -2, 0), (2, -2, 0), (2, 0, 0), (0, 0, 0)
    marks = [api.Mark(empty("Corner", place), facing=False) for place in corners]
    report = api.move(target, gaits, marks=marks, body_contact=False)
    seen = Watched(target, report)
    at = [each.frame - 1 for each in report.landings]
    np.testing.assert_allclose(seen.hips[at, :2], np.array(corners)[:, :2], atol=0.02)
    assert np.linalg.norm(np.diff(seen.hips[::10, :2], axis=0), axis=1).sum() < 8.7
    assert seen.speeds(seen.hips)[at[:3]].min() > 80


def test_both_hands_land_with_one_play_of_the_clip(target):
    clips = performer(Lift=reaching_walk(SEATED, "LR"))
    marks = [
        api.Mark(empty(side, (x, -3, 1.0)), part=side, clip=clip)
        for side, x, clip in (("L", 0.25, "Lift"), ("R", -0.25, None))
    ]
    left, right = api.move(target, clips, marks=marks).landings
    assert (left.frame, left.distance < 2, right.distance < 2) == (right.frame, True, True)


def test_marks_out_of_reach_are_warned_of(target):
    clips, high = performer(Sit=walk_and_sit()), empty("High", (0, -2, 1.9))
    report = api.move(target, clips, marks=[api.Mark(high, part="HIPS", clip="Sit")])
    assert any("Move it to a height" in each for each in report.warnings)
    assert Watched(target, report).toes[-1, :, 2].max() < 0.12
    report = api.move(target, clips, marks=[api.Mark(high)], ground=stairs(first=5))
    assert any("stands 1.9 units under the mark 'High'" in each for each in report.warnings)
    report = api.move(target, clips, marks=[api.Mark(high)], shot_frames=20)
    assert [each for each in report.warnings if "'High'" in each] == [
        "The shot ends before the mark 'High'. Raise Frames, or set it to 0."
    ]


def test_a_closed_curve_is_lapped_for_as_long_as_frames_says(target, gaits):
    ring = curve((0, 0), (0, -2), (2, -2), (2, 0))
    ring.data.splines[0].use_cyclic_u = True
    report = api.move(target, gaits, path=ring, shot_frames=500, rest_at_ends=False)
    seen = Watched(target, report)
    assert (report.frame_end, seen.speeds(seen.hips).min() > 50) == (500, True)
    assert np.abs(seen.hips[:, :2] - (1, -1)).max() < 1.1


def test_with_no_backward_clip_the_walk_plays_in_reverse(target, gaits, line):
    report = api.move(target, gaits, path=line, look_at=empty("Eye", (0, 50, 0)))
    seen = Watched(target, report)
    assert (clip_on(report, 100), seen.slide < 2) == ("Walk (reversed)", True)
    assert np.abs(seen.heading[60:140]).min() > 165
    assert any("played in reverse" in each for each in report.warnings)


@pytest.mark.parametrize("frames", [31.5, 32.45])
def test_a_cycle_of_another_frame_rate_still_loops(target, line, frames):
    walk = GAITS["Walk"]
    times = np.minimum(np.arange(33) * (len(walk) - 1) / frames, len(walk) - 1)
    report = api.move(target, performer(Walk=walk.at(times)), path=line, rest_at_ends=False)
    assert [each.clip for each in report.played] == ["Walk"]


def test_what_would_go_wrong_unseen_is_warned_of(target, gaits, line):
    def warnings(**given):
        return " ".join(api.move(target, gaits, path=line, body_contact=False, **given).warnings)

    assert "No clip walks at 0.20 m/s" in warnings(speed=0.2, shot_frames=300)
    assert "climbs a wall of 'Stairs'" in warnings(ground=stairs(4, rise=0.3, tread=0.05))
    line["hurry"] = True
    assert "does not turn on the tag 'Hurry'" in warnings(labels=[api.ClipLabel("Run", "Hurry")])
    target.parent = capsule(way_of((0, 1, 0), (1, 1, 0)))
    assert "A parent, constraint or driver moves" in warnings()
    with pytest.raises(api.PosewrightError, match="twice as far"):
        api.move(target, gaits, path=target.parent)


def test_a_frame_that_cannot_be_met_is_warned_of(target, gaits):
    report = api.move(target, gaits, marks=[api.Mark(empty("Far", (0, -20, 0)), frame=30)])
    assert report.landings[0].frame > 120
    assert any("'Far' cannot be reached by frame 30" in each for each in report.warnings)


def test_moving_the_path_rewrites_the_result_and_reads_no_clip(target, gaits, line, analysed):
    action = api.move(target, gaits, path=line).action
    analysed.clear()
    line.location.x = 2
    report = api.update_stack(target)
    assert (report.action, analysed) == (action, [])
    assert Watched(target, report).hips[-1, 0] == pytest.approx(2, abs=0.06)
    assert api.warp(target, ground=stairs()).played  # which keeps the path


def test_a_second_use_reads_the_cache_wherever_the_rig_stands(target, folder, line, analysed):
    first = Watched(target, api.move(target, folder, path=line))
    assert sorted(analysed) == sorted(GAITS)
    api.remove_stack(target)
    library.forget_libraries()
    target.location = 3.3, -7.1, 0
    again = Watched(target, api.move(target, folder, path=line))
    assert len(analysed) == len(GAITS)
    np.testing.assert_allclose(again.feet, first.feet, atol=2e-3)

    slower = replace(GAITS["Walk"], fps=25.0)
    (folder / "Walk.bvh").write_text(bvh.dumps(slower))
    assert api.update_stack(target).authored_speed < 0.9 * first.report.authored_speed
    assert analysed[len(GAITS) :] == ["Walk"]


class _Runs:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_damaged_or_foreign_cache_is_made_again(target, folder, line, tmp_path, monkeypatch):
    monkeypatch.setenv("POSEWRIGHT_CACHE", str(tmp_path / "cache"))
    played = api.move(target, folder, path=line).played
    first, second, third = (tmp_path / "cache").glob("*.clips")
    first.write_bytes(first.read_bytes()[:500])
    second.write_bytes(pickle.dumps(_Runs(tmp_path / "ran")))
    third.write_bytes(b"")
    library.forget_libraries()
    monkeypatch.setattr(clip_cache, "MOST_BYTES", 1)
    assert api.move(target, folder, path=line).played == played
    assert not (tmp_path / "ran").exists()
    assert not list((tmp_path / "cache").iterdir())


def test_a_broken_file_is_left_out_and_files_leave_nothing_behind(target, folder, line):
    (folder / "broken.bvh").write_text("HIERARCHY\nROOT")
    actor = scenes.actor()
    file_export.export(folder / "extra.glb", actor)
    before = len(bpy.data.objects), len(bpy.data.actions) + 1
    report = api.move(target, folder, path=line)
    assert any("broken.bvh" in each and "left out" in each for each in report.warnings)
    assert (len(bpy.data.objects), len(bpy.data.actions)) == before


def test_an_earlier_shot_is_no_clip_of_the_characters_own_library(gaits, line):
    api.move(gaits, gaits, path=line)
    report = api.move(gaits, gaits, path=line)
    assert {each.clip for each in report.played} == {"Idle", "Walk"}
    assert Watched(gaits, report).slide < 2


def test_four_legs_follow_a_corner_and_stop():
    deer = scenes.animal(DEER, moving=True)
    report = api.move(deer, deer, path=curve((0, 0), (0, -4), (4, -4)))
    assert len({each.leg for each in report.contacts}) == 4
    assert (report.path_error < 5, report.slide < 3) == (True, True)
    end = scenes.joints(deer, [report.frame_end - 10, report.frame_end])
    assert np.abs(end[1] - end[0]).max() < 2e-3
    assert end[1, :, 0].mean() == pytest.approx(4, abs=0.6)


def test_the_set_up_is_saved_and_updates_in_a_later_session(target, folder, line, tmp_path):
    rules = {"labels": [api.ClipLabel("Run", "fast", 3)], "ranges": [api.ClipRange("fast", 60, 90)]}
    played = api.move(target, folder, path=line, speed={1: 1.0, 90: 1.5}, **rules).played
    name = target.name
    linking.reopen(tmp_path)
    assert api.update_stack(bpy.data.objects[name]).played == played


def test_edited_contacts_stay_until_other_clips_play(target, gaits, line):
    found = api.move(target, gaits, path=line).contacts
    target.posewright.contacts[2].end -= 3
    assert api.update_stack(target).contacts != found
    line.scale.y = 0.5
    assert any("were found again" in each for each in api.update_stack(target).warnings)
    assert not target.posewright.contacts_edited


def _refusals(gaits, line, tmp_path):
    idle = bpy.data.actions["Idle"]
    return {
        "library is empty": {"clips": []},
        "no clips in": {"clips": tmp_path},
        "no file or folder": {"clips": tmp_path / "gone"},
        "No clip of the library travels": {"clips": [(gaits, idle)]},
        "no length": {"path": curve((1, 1), (1, 1))},
        "Key its location": {"path": empty("Still", (0, 0, 0))},
        "There is no path": {"path": None},
        "speed along the path is 0": {"speed": 0.0},
        "no clip 'Wlak'. Did you mean 'Walk'": {"labels": [api.ClipLabel("Wlak")]},
        "covers none of its frames": {"labels": [api.ClipLabel("Walk", "", 500, 600)]},
        "no clip or tag 'crouch'": {"ranges": [api.ClipRange("crouch", 1, 9)]},
        "may play from frame 5": {"ranges": [api.ClipRange("*", 5, 30, True)]},
        "ends before it starts": {"ranges": [api.ClipRange("Walk", 9, 1)]},
        "the tag 'slide'": {"movement": "SLIDE"},
        "no setting 'reverse'": {"reverse": True},
        "has no clip that sits": {"marks": [api.Mark(empty("M", (0, -1, 0)), part="HIPS")]},
        "no clip 'Sit'": {"marks": [api.Mark(empty("N", (0, -1, 0)), clip="Sit")]},
        "more than 100,000 frames": {"speed": 0.001},
        "a folder, a file, an armature": {"clips": [3]},
    }


def test_bad_input_gets_one_message_and_changes_nothing(target, gaits, line, tmp_path):
    for message, given in _refusals(gaits, line, tmp_path).items():
        scenes.go_to(1)
        before = scenes.state()
        with pytest.raises(api.PosewrightError, match=message):
            api.move(target, **{"clips": gaits, "path": line} | given)
        assert scenes.state() == before
        assert (target.posewright.result, len(target.posewright.matching.sources)) == (None, 0)


def test_a_library_past_the_limit_is_refused(target, folder, line, monkeypatch):
    monkeypatch.setattr(limits, "MOST_LIBRARY_FRAMES", 100)
    with pytest.raises(api.PosewrightError, match="which are the limits"):
        api.move(target, folder, path=line)


def test_the_command_writes_the_shot(target, folder, line, tmp_path, capsys):
    scene, output = tmp_path / "scene.blend", tmp_path / "out.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(scene))
    words = ["move", str(scene), "--clips", str(folder), "--path", "Way", "-o"]
    rules = ["--tag", "fast", "Run", "--force", "fast", "80..100", "--exclude-clip", "Idle", "1..5"]
    capsys.readouterr()
    assert run([*words, str(output), *rules, "--json"]) == 0
    played = json.loads(capsys.readouterr().out)["played"]
    assert [each["clip"] for each in played] == ["Idle", "Walk", "Run", "Walk", "Idle"]
    bpy.ops.wm.open_mainfile(filepath=str(output))
    rig = next(obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    assert scenes.joints(rig, [played[-1]["end"]])[0, :, 1].min() < -5.9
    assert run([*words, str(folder / "shot.bvh")]) == 1
    assert "is in the library" in capsys.readouterr().err
