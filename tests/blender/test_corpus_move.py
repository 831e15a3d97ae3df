"""Motion matching with real libraries on a real character, as Blender plays the result."""

import numpy as np
import pytest
from moving import Watched, capsule, clip_on, curve, empty, stairs, way_of

from posewright import api
from posewright.services.sequence.requests import open_character

pytestmark = pytest.mark.long

GAITS = (0, 0, 0), (1.5, 0, 0), (2.5, 1, 0), (5, 1, 70), (6.5, 3.4, 70), (9, 3.4, 40)
GAITS += (11, 0, 40), (14, 0, -90), (15, 1, -90), (17, 1, -90)
LIBRARIES = ("locomotion", "rigs/quaternius.glb")


@pytest.fixture
def rig(corpus):
    return open_character(corpus / "rigs/m2m_female.glb", None, 30).rig


@pytest.mark.parametrize("clips", LIBRARIES)
def test_it_starts_turns_runs_and_stops_with_plain_clips(corpus, rig, clips):
    places = way_of(*GAITS)
    report = api.move(rig, corpus / clips, path=capsule(places))
    seen = Watched(rig, report)
    print(f"{clips}: search {report.search_error:.1f}, path {seen.off(places).mean():.1f}")
    assert report.search_error < 12
    assert len(report.played) - 1 < 1.2 * len(places) / 30
    assert (seen.off(places).mean() < 4, seen.off(places).max() < 25) == (True, True)
    assert seen.speeds(seen.feet)[:140].min(axis=1).mean() < 3
    assert seen.speeds(seen.toes)[365:380].max() < 4
    assert "Run" in clip_on(report, 230) or "Jog" in clip_on(report, 230)
    if clips != "locomotion":
        assert {each.clip for each in report.played} == {"Idle_Loop", "Walk_Loop", "Jog_Fwd_Loop"}


@pytest.mark.parametrize(("eye", "kind"), [((80, 0, 0), "SideStep"), ((0, 80, 0), "WalkBack")])
def test_a_look_target_brings_the_clip_that_was_made_for_it(corpus, rig, eye, kind):
    way, eye = curve((0, 0), (0, -4)), empty("Eye", eye)
    report = api.move(rig, corpus / "locomotion", path=way, look_at=eye, speed=0.7)
    assert all(kind in clip_on(report, frame) for frame in range(60, 170, 10))


def test_it_sits_on_a_bench_from_eight_directions(corpus, rig):
    seat, clip = empty("Seat", (0, 0, 0.56)), f"{corpus / 'rigs/quaternius.glb'}:Sitting_Enter"
    for eighth in range(8):
        angle, frame = eighth * np.pi / 4, 280 if eighth % 2 else None
        way = curve((4 * np.sin(angle), -4 * np.cos(angle)), (0, 0))
        marks = [api.Mark(seat, part="HIPS", clip=clip, frame=frame)]
        report = api.move(rig, corpus / "locomotion", path=way, marks=marks)
        seen, (landing,) = Watched(rig, report), report.landings
        at = landing.frame - report.frame_start
        gap = 100 * np.linalg.norm(seen.hips[at] - seat.location) / seen.leg
        print(f"{45 * eighth}: {gap:.2f}% and {seen.heading[at]:.1f} deg, slide {seen.slide:.2f}")
        assert landing.frame == (frame or landing.frame)
        assert (gap < 2, abs(seen.heading[at]) < 3, seen.slide < 3) == (True, True, True)
        x, y = seen.feet[..., 0], seen.feet[..., 1]
        assert not ((np.abs(x) < 0.6) & (y > 0.05) & (y < 0.35)).any()  # through the bench


@pytest.mark.parametrize("way", [((0, 0), (0, -6)), ((0, -6, 0.9), (0, 0))], ids=["up", "down"])
def test_raw_takes_climb_stairs_one_at_a_time(corpus, rig, way):
    report = api.move(rig, corpus / "locomotion", path=curve(*way), ground=stairs())
    heights = Watched(rig, report).footprints()[:, 2]
    treads = np.round((heights - heights.min()) / 0.15)
    assert sorted(treads[(treads > 0) & (treads < 6)]) == [1, 2, 3, 4, 5]


def test_a_fox_stands_walks_and_runs_with_its_own_actions(corpus):
    fox = open_character(corpus / "rigs/fox.glb", None, None).rig
    way = curve((0, 0), (0, -300), (300, -1400))
    report = api.move(fox, fox, path=way, speed_scale={1: 1.0, 100: 1.0, 130: 2.4})
    assert [clip_on(report, f) for f in (5, 70, 160, report.frame_end)] == [
        *("Survey", "Walk", "Run", "Survey")
    ]
    assert report.path_error < 8
