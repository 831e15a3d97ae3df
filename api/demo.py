"""A scene that shows what Posewright does, made from nothing."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Quaternion, Vector

from ..bridge.anim import pose_state
from ..bridge.io import exporting, importing
from ..bridge.poses import library
from ..bridge.render.contact_sheet import render_contact_sheet, render_trail
from ..bridge.scene import builders
from ..bridge.system import bulk
from ..core.math.vec import FORWARD
from ..services.demo import land
from ..services.demo.character import build_character
from ..services.demo.figure import ACTOR, CAST, Figure, make_figure
from ..services.demo.flesh import flexed_arm
from ..services.demo.gestures import GESTURES, make_gesture
from ..services.demo.walk import CYCLE, make_walk
from .driver_targets import add_corrective_shape_key, add_pose_target
from .drivers import add_pose_driver, mirror_pose_driver
from .followers import follow
from .motion import retarget, warp
from .pose_assets import create_pose, create_snippet


def demo(folder: str | os.PathLike[str] = "demo-output") -> list[Path]:
    """Write demo.blend and its pictures, and return their paths. Replaces the open file."""
    importing.clear_session()
    figure = make_figure(ACTOR)
    walk, actor = make_walk(figure, cycles=9), build_character(figure)
    importing.set_fps(walk.fps)
    poses = _poses(actor, figure)
    builders.key_clip(actor, walk, "Walk")
    poses["Body"].append(create_snippet(actor, "Two Steps", 1, 1 + CYCLE))
    rigs = [actor]
    for place, build in enumerate(CAST, 1):
        rigs.append(build_character(make_figure(build)))
        rigs[-1].location.x = 1.3 * place
        if build.name == "Brute":
            _correct_elbows(rigs[-1], make_figure(build))
        retarget(actor, rigs[-1])
    hiker, scene_refs, last = _hike()
    crowd = _crowd(actor)

    scene = bpy.context.scene
    scene.frame_start, scene.frame_end = walk.start, walk.start + len(walk) - 1
    files = [Path(folder, name) for name in ("demo.blend", "demo.png", "hills.png", "crowd.png")]
    for catalog, actions in poses.items():
        key = library.ensure_catalog(Path(folder), catalog)
        for action in actions:
            action.asset_data.catalog_id = key
    exporting.save_session(files[0])
    render_contact_sheet(
        rigs, range(walk.start + CYCLE, walk.start + 2 * CYCLE, CYCLE // 8), files[1]
    )
    render_trail([hiker], range(4, last, 22), scene_refs, files[2])
    render_trail(crowd, [walk.start + CYCLE // 2], [], files[3], (1.25, 0.0))
    return files


def _poses(actor: Object, figure: Figure) -> dict[str, list[Any]]:
    """By catalog."""
    found: dict[str, list[Any]] = {}
    for path in GESTURES:
        (clip, bones), (catalog, name) = make_gesture(figure, path), path.split("/")
        keys = builders.key_clip(actor, clip, "Gesture")
        bpy.context.scene.frame_set(1)
        found.setdefault(catalog, []).append(create_pose(actor, name, bones=bones))
        bpy.data.actions.remove(keys)
    return found


def _correct_elbows(rig: Object, figure: Figure) -> None:
    """A shape key for each arm, which comes in as the elbow bends."""
    bone = rig.pose.bones["forearm.L"]
    hinge = bone.bone.matrix_local.to_3x3().transposed() @ Vector(FORWARD.tolist())
    bone.rotation_quaternion = Quaternion((hinge.z, 0, -hinge.x), math.radians(100))
    driver = add_pose_driver(rig, [bone.name], name="Elbow.L", rest_target=True)
    add_pose_target(driver, "Bent")
    mesh, name = add_corrective_shape_key(driver, "Bent")
    points = mesh.data.shape_keys.key_blocks[name].data
    points.foreach_set("co", flexed_arm(figure, bulk.read_floats(points, "co", 3), "L").ravel())
    mirror_pose_driver(driver)
    pose_state.clear_pose(rig)


def _crowd(actor: Object) -> list[Object]:
    """Two rows of followers that lose detail with their distance from the scene's camera."""
    crowd = []
    for row, build in enumerate((CAST[2], CAST[0])):
        first = build_character(make_figure(replace(build, name=f"Extra {build.name}")))
        for place, rig in enumerate([first, *(builders.duplicate(first) for _ in range(8))]):
            rig.location = (7.4 + 1.3 * place + 1.05 * row, 1.2 * row - 3, 0)
            rig.rotation_euler.z = -1.0
            crowd.append(rig)
    camera = bpy.context.scene.camera = builders.link("Camera", bpy.data.cameras.new("Camera"))
    camera.location, camera.rotation_euler = (5.2, -4.2, 1.3), (1.5, 0, -1.25)
    follow(actor, crowd, lod_distance=3.0, start_at_character=True)
    return crowd


def _hike() -> tuple[Object, list[Object], int]:
    """One in-place cycle, sent along a curve over hills while it watches a beacon."""
    figure = make_figure(replace(ACTOR, name="Hiker", root=True, colour=(0.75, 0.5, 0.05)))
    hiker = build_character(figure)
    builders.key_clip(hiker, make_walk(figure, cycles=1, in_place=True), "Walk in Place")
    ground = builders.build_ground(
        "Hills", *land.grid(land.hills, np.linspace(-8, 8, 129), np.linspace(2, 16, 113))
    )
    ground.data.shade_smooth()
    path = builders.build_path("Path", np.array([[-6, 9, 0], [-2, 7, 0], [2, 9, 0], [6, 8, 0]]))
    shape: Any = bpy.data.metaballs.new("Beacon")
    shape.resolution, shape.render_resolution, shape.elements.new().radius = 0.05, 0.05, 0.3
    shape.materials.append(builders.material("Beacon", (0.8, 0.05, 0.05)))
    beacon = builders.link("Beacon", shape)
    beacon.location = (1.5, 6.0, 0.5)
    report = warp(hiker, path=path, ground=ground, look_at=beacon)
    return hiker, [ground, beacon], report.frame_end
