"""Pictures of characters that are directed through a shot."""

import bpy
import numpy as np
from bpy.types import Object

from ... import api
from ...bridge.scene import builders
from ...core.matching.live import Keys
from ...core.math.vec import FORWARD, LEFT
from ...properties.matching_store import LibrarySource, write_sources
from ...services.demo.errand import key_gaits
from ...services.demo.figure import make_figure
from ...services.demo.gaits import make_run
from ...services.matching.drive import Drive
from . import cast
from .cast import FIGURE, HERO, actor, character, track, walker
from .stage import BLUE, GREEN, GREY, ORANGE, RED, Stage

GAITS = {"Idle": GREEN, "Walk": BLUE, "Run": ORANGE}


def _spaced(rig: Object, report: api.Report, gap: float) -> list[int]:
    """Return the first and last frames, and those between that are about `gap` metres apart."""
    frames = range(report.frame_start, report.frame_end + 1)
    steps = np.linalg.norm(np.diff(track(rig, frames, "hips")[:, :2], axis=0), axis=1)
    gone = np.cumsum(steps)
    wanted = np.linspace(0, gone[-1], round(gone[-1] / gap) + 1)[1:-1]
    return [frames[0], *(frames[n] for n in np.searchsorted(gone, wanted)), frames[-1]]


def _show_gaits(stage: Stage, rig: Object, report: api.Report) -> None:
    for frame in _spaced(rig, report, 1.15):
        clip = next(each.clip for each in report.played if each.start <= frame <= each.end)
        stage.pose(rig, frame, GAITS[clip.split()[-1]])


def motion_matching(stage: Stage) -> None:
    stage.from_above()
    rig = character()
    way = np.array([[0, 0, 0], [-1.6, -2.5, 0], [0.8, -5.5, 0], [0.6, -8.5, 0], [-1.2, -11.5, 0]])
    path, clips = builders.build_path("Path", way), key_gaits(rig, make_figure(HERO))
    report = api.move(rig, clips, path=path, speed={1: 1.2, 110: 1.2, 135: 3.1, 175: 3.1, 200: 1.2})
    _show_gaits(stage, rig, report)
    stage.lines([[each.co for each in path.to_mesh().vertices]], RED, 0.02)
    for each in report.played:
        middle = track(rig, [(each.start + each.end) // 2], "hips")[0] * (1, 1, 0)
        stage.label_at(each.clip.split()[-1], middle, -0.5)


def drive(stage: Stage) -> None:
    stage.from_above()
    rig = character()
    clips = key_gaits(rig, make_figure(HERO))
    write_sources(rig.posewright, [LibrarySource("", rig, each) for each in clips])  # type: ignore[attr-defined]
    # The view looks along LEFT, so W is that way and D is FORWARD.
    held = (
        ("", Keys(), 15),
        ("D", Keys(FORWARD), 65),
        ("W + D", Keys(FORWARD + LEFT), 70),
        ("Shift + S + D", Keys(FORWARD - LEFT, run=True), 38),
        ("Shift + D", Keys(FORWARD, run=True), 30),
        ("", Keys(), 50),
    )
    driven, frame = Drive.start(rig, record=True), 1
    for _, keys, frames in held:
        for _ in range(frames):
            driven.step(keys)
    report = driven.finish()
    assert report
    _show_gaits(stage, rig, report)
    way = track(bpy.data.objects[f"{rig.name} Capsule"], range(1, report.frame_end + 1))
    stage.lines([way], RED, 0.02)
    for text, _, frames in held:
        stage.label_at(text, way[frame + round(0.7 * frames)], -0.5)
        frame += frames


def marks(stage: Stage) -> None:
    stage.from_above()
    rig, source = character(), walker(5)
    api.retarget(source, rig)
    mark = cast.empty("Mark", (-2.4, -7.2, 0), -0.7)
    report = api.warp(rig, marks=[api.Mark(mark, frame=161)])
    stage.lines([track(source, (1, 161), "Hips") * (1, 1, 0)], GREY, 0.012)
    stage.pose(source, 161, (0.7, 0.7, 0.72))
    stage.poses(rig, _spaced(rig, report, 1.9))
    stage.lines([track(rig, range(1, 162, 16), "hips") * (1, 1, 0)], BLUE, 0.012)
    stage.label_at("Without the mark", (0, -7.35, 0), 1.3)
    stage.label_at("On the mark", mark.location, -0.45)
    stage.place @= mark.matrix_world
    turns = np.linspace(0, 2 * np.pi, 33)
    ring = 0.5 * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    arrow = [(-0.15, -0.8, 0), (0, -1, 0), (0.15, -0.8, 0)]
    stage.lines([ring, arrow, [(0, -0.5, 0), (0, -1, 0)]], RED, 0.02)


def sequences(stage: Stage) -> None:
    rig, walk = character(), walker(2)
    clips = (
        ("Walk", walk, BLUE),
        ("Run", actor(make_run(FIGURE, 2)), ORANGE),
        ("Walk", walk, BLUE),
        ("Wave", actor(cast.wave()), GREEN),
    )
    report = api.sequence(rig, [api.SequenceClip(source) for _, source, _ in clips])
    frames = _spaced(rig, report, 0.95)
    frames[-1] -= 30  # in the middle of the wave
    stage.at(0, 0, 80)
    for span in report.spans:
        text, _, colour = clips[span.clip]
        stage.poses(rig, [f for f in frames if span.start <= f < span.end], colour)
        ends = track(rig, (span.start, span.end), "hips") * (0, 1, 0) - (1.2, 0, 0)
        stage.lines([ends], colour, 0.03)
        stage.label_at(text, ends.mean(axis=0), -0.25)
