"""Pictures of what the walk-throughs make from the demo's practice files."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ... import api
from ...bridge.anim import actions
from ...bridge.io import file_import
from ...core.formats import bvh
from ...services.demo.practice import HERO, make_clips
from ...services.matching.new_path import add_path
from .cast import actor, character, empty, track
from .stage import ORANGE, RED, YELLOW, Stage

CLIPS, GAITS = make_clips(), ("idle", "walk", "run")


def walk_capture(stage: Stage) -> None:
    rig, stage.tilt = character(HERO), 0
    file_import.set_fps(24)  # as in a new file
    (path := Path("capture.bvh")).write_text(bvh.dumps(CLIPS["capture"]))
    api.load_clip(rig, path)
    source = rig.posewright.source  # type: ignore[attr-defined]
    for mended, text, up in (
        (False, "With no corrections", 1.85),
        (True, "With Clean Up and Body Contact", 0),
    ):
        settings: Any = {"clean_up": mended, "level_floor": mended, "body_contact": mended}
        api.retarget(source, rig, start_at_character=True, **settings)
        stage.row(text, up, 5.5)
        for column, frame in enumerate((7, 35, 80, 105, 128, 150)):
            stage.at(1.1 * column, up, -10).pose(rig, frame, centred=True)


def walk_shot(stage: Stage) -> None:
    gaits = [actor(CLIPS[f"clips/{name}"], name) for name in GAITS]
    library: Any = [(each, each.animation_data.action) for each in gaits]
    rig = character(HERO)
    stage.from_above()
    path, mark = add_path(rig), empty("Mark", (3.0, -3.5, 0.0), 0.0)
    report = api.move(rig, library, path=path, marks=[api.Mark(mark)])
    api.add_layer(rig, "Duck")
    hips: Any = rig.pose.bones["hips"]
    for frame in (75, 200, 138):
        bpy.context.scene.frame_set(frame)
        if frame == 138:
            place = Matrix.Translation(hips.head)
            lower = Matrix.Translation((0, 0, -0.1)) @ place @ Matrix.Rotation(0.35, 4, "X")
            hips.matrix = lower @ place.inverted() @ hips.matrix
        for channel in ("location", "rotation_quaternion"):
            hips.keyframe_insert(channel)
    api.update_stack(rig)
    stage.at(0, 0, 50).poses(rig, (1, 80, 196, 250, report.frame_end))
    stage.pose(rig, 138, ORANGE)
    stage.lines([[each.co for each in path.to_mesh().vertices]], RED, 0.015)
    around = np.linspace(0, 2 * np.pi, 33)
    ring = 0.35 * np.column_stack([np.cos(around), np.sin(around), 0 * around])
    stage.lines([ring + mark.location], YELLOW, 0.015)
    for text, point in (("Path", (0, 0, 0)), ("Mark", mark.location)):
        stage.label_at(text, point, -0.35)


def walk_game(stage: Stage) -> None:
    hero, made = character(HERO), []
    looped: Any = {"loop": True, "keep_start": True, "start_at_character": True}
    for name in GAITS:
        api.retarget(actor(CLIPS[f"clips/{name}"], name), hero, root_motion="ROOT", **looped)
        made.append(api.apply_stack(hero))
    api.export(hero, "hero_moves.glb", actions=made, engine="GODOT")
    rig = api.import_character("hero_moves.glb")
    for name, right in zip(GAITS, (0.0, 1.4, 3.4), strict=True):
        action = next(each for each in bpy.data.actions if each.name.startswith(f"{name}-loop"))
        actions.assign(rig, action)
        ends = [round(each) for each in action.frame_range[:]]
        way = track(rig, ends, "root")
        stage.at(right, 0, 80).poses(rig, ends)
        stage.lines([way], RED, 0.015)
        stage.label_at(f"{name}-loop", way.mean(axis=0), -0.3)
