"""Pictures of files that Posewright has written, as Blender's own importer plays them."""

from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object

from ... import api
from ...bridge.scene import builders
from ...services.demo.figure import CAST, Build
from ...services.demo.gaits import make_run
from ...services.demo.walk import make_walk
from . import cast
from .cast import FIGURE, HERO, actor, character, track, walker
from .stage import RED, Stage


def _character_file(build: Build) -> Path:
    rig, path = character(build), Path(f"{build.name}.glb").absolute()
    for obj in bpy.context.scene.objects:
        obj.select_set(rig in (obj, obj.parent))
    bpy.ops.export_scene.gltf(
        filepath=str(path), use_selection=True, use_active_scene=True, export_animations=False
    )
    bpy.data.batch_remove([rig, *rig.children])
    return path


def _imported(path: Path) -> Object:
    before = set(bpy.data.objects)
    bpy.ops.import_scene.gltf(filepath=str(path))
    return next(obj for obj in set(bpy.data.objects) - before if obj.type == "ARMATURE")


def export(stage: Stage) -> None:
    stage.from_above()
    original, output = _character_file(HERO), Path("Hero_walk.glb").absolute()
    stage.at(-2, 0, 20).pose(_imported(original), 1)
    stage.label(f"The game's {original.name}", -2, -0.7)
    api.import_character(original)
    rig = bpy.context.object
    assert rig
    api.retarget(walker(1), rig)
    way = np.array([[0, 0, 0], [-0.9, -2.2, 0], [0.6, -4.6, 0], [0, -6.6, 0]])
    api.warp(rig, path=builders.build_path("Path", way), root_motion="ROOT", root_turns=True)
    api.export(rig, output)
    played = _imported(output)
    frames = range(round(played.animation_data.action.frame_range[1]) + 1)
    stage.at().poses(played, np.linspace(frames[0], frames[-1], 8))
    stage.lines([track(played, frames, "root")], RED, 0.02)
    stage.label(f"The exported {output.name}, and the track of its root bone", 3.3, -0.7)


def batch(stage: Stage) -> None:
    clips = {"walk": make_walk(FIGURE, 2), "run": make_run(FIGURE, 3), "wave": cast.wave()}
    for name, clip in clips.items():
        api.export(actor(clip), f"{name}.bvh")
    api.batch([f"{name}.bvh" for name in clips], list(map(_character_file, CAST)), "out", jobs=1)
    for group, name in enumerate(clips):
        for build, right in zip(CAST, (0, 1.2, 2.2), strict=True):
            rig = _imported(Path("out", build.name, f"{name}.glb").absolute())
            stage.at(3.9 * group + right, 0, 55).pose(rig, 32, centred=True)
        stage.label(f"{name}.bvh", 3.9 * group + 1.1, -0.45)
