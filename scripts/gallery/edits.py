"""Pictures of a motion before and after it is edited."""

import math

import bpy
import numpy as np
from mathutils import Matrix

from ... import api
from ...bridge.anim import actions
from ...bridge.scene import builders
from ...services.demo.walk import make_walk
from . import cast
from .cast import FIGURE, actor, character, track, walker
from .stage import BLUE, ORANGE, RED, Stage


def time(stage: Stage) -> None:
    stage.tilt, rig = 0, character()
    api.retarget(source := actor(cast.wave()), rig, mirror=True, rate=2.0)
    for each, text, up in ((source, "The clip", 2.5), (rig, "With Mirror, and a Rate of 2", 0)):
        stage.row(text, up, 10)
        for column in range(11):
            stage.at(column, up, 0).pose(each, 1 + 6 * column)
    for column in range(0, 11, 2):
        stage.label(f"Frame {1 + 6 * column}", column, 4.75)


def layers(stage: Stage) -> None:
    stage.tilt, rig, frames = 0, character(), range(9, 258, 41)
    api.retarget(walker(9), rig)
    stage.row("Walk", 2.1, 10)
    stage.poses(rig, frames)
    for frame in frames:
        toes = [track(rig, [frame], f"toe.{side}")[0] for side in "LR"]
        _, planted, _ = min(toes, key=lambda toe: toe[2])
        stage.lines([[(2, planted, 0), (2, planted, -2.1)]], RED, 0.006)
    api.add_layer(rig, "Crouch")
    bpy.context.scene.frame_set(1)
    hips, spine, head = (rig.pose.bones[name] for name in ("hips", "spine1", "head"))
    hips.matrix = Matrix.Translation((0, 0.05, -0.25)) @ hips.matrix
    hips.keyframe_insert("location")
    for bone, degrees in ((spine, 30), (head, -25)):
        bone.matrix_basis @= Matrix.Rotation(math.radians(degrees), 4, "X")
        bone.keyframe_insert("rotation_quaternion")
    api.update_stack(rig)
    stage.row("With a crouch on a layer, the feet land where they did", 0, 10)
    stage.poses(rig, frames, ORANGE)


def reduce_keys(stage: Stage) -> None:
    stage.tilt, rig = 0, character()
    api.retarget(walker(3), rig)
    report, frames = api.reduce_keys(rig), np.linspace(1, 97, 400)
    for action, text, total, up in (
        (report.original, "Baked", report.keys_before, 1.7),
        (report.action, "Reduced", report.keys_after, 0),
    ):
        curve = actions.playing(action, rig)['pose.bones["upper_arm.L"].rotation_quaternion'][1]
        line, keys = (
            np.column_stack([frames, actions.sample(curve, frames)]),
            actions.keys_of(curve),
        )
        page = np.array([[0.1, 0, 0], [0, 0, 1.1 / np.ptp(line[:, 1])]])
        stage.at(0, up - line[:, 1].min() * page[1, 2], 0).lines([line @ page], BLUE, 0.012)
        diamond = np.array([(-0.025, -1, -0.025), (0.025, -1, 0.025)])
        stage.lines((keys @ page)[:, None] + diamond, ORANGE, 0.035)
        stage.label(
            f"{text}: {len(keys)} keys on this curve, and {total:,} in the action",
            0.1,
            up + 1.35,
            "l",
        )


def snippets(stage: Stage) -> None:
    rig = actor(cast.wave())
    arm = [bone.name for bone in rig.pose.bones["RightShoulder"].children_recursive]
    snippet = api.create_snippet(rig, "Wave", 1, 61, bones=arm, preview=False)
    for column, frame in enumerate((11, 31)):
        stage.at(0.9 * column - 2.6, 0, 40).pose(rig, frame, ORANGE, centred=True)
    stage.label("The snippet", -2.15, -0.4)
    builders.key_clip(rig, make_walk(FIGURE, 7), "Shot")
    starts = {11: "Inserted at frame 11", 121: "Flipped, at frame 121"}
    for start in starts:
        api.insert_snippet(rig, snippet, frame=start, flip=start > 100)
    for frame in range(2, 200, 22):
        inside = any(start < frame < start + 60 for start in starts)
        stage.at(frame / 25, 0, 40).pose(rig, frame, ORANGE if inside else BLUE, centred=True)
    for start, text in starts.items():
        stage.at(start / 25, -0.22, 0).lines([[(0, 0, 0), (60 / 25, 0, 0)]], ORANGE, 0.025)
        stage.label(text, (start + 30) / 25, -0.45)
