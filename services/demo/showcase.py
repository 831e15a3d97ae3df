"""Build the parts of the demo scene from nothing, and write it with its pictures."""

import logging
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Quaternion, Vector

from ...bridge.anim import pose_state
from ...bridge.io import file_export, file_import
from ...bridge.poses import library
from ...bridge.render.contact_sheet import render_contact_sheet, render_trail
from ...bridge.scene import builders
from ...bridge.system import bulk, disk
from ...core.math.vec import FORWARD
from ...core.pose_driver.model import Driver, Target, Transform
from ..pose_driver import sculpting, store, targets
from ..pose_driver.mirror import mirror_driver
from ..poses.create import CreateOptions, store_pose, store_snippet
from . import land
from .character import build_character
from .errand import build_errand
from .figure import ACTOR, CAST, Figure, make_figure
from .flesh import flexed_arm
from .gestures import GESTURES, make_gesture
from .walk import CYCLE, make_walk


@dataclass(frozen=True)
class Cast:
    """An actor who plays a walk, and characters of other builds that have no motion yet."""

    actor: Object
    characters: list[Object]
    frames: range  # of the walk
    poses: dict[str, list[Any]]  # the actor's pose assets, by catalog


@dataclass(frozen=True)
class Hike:
    """A character that walks in place, with a curve to follow over hills and a beacon to watch."""

    hiker: Object
    path: Object
    ground: Object
    beacon: Object


def build_cast() -> Cast:
    """Replace the open file with the actor and the characters, side by side, and the courier."""
    file_import.clear_session()
    figure = make_figure(ACTOR)
    walk, actor = make_walk(figure, cycles=12), build_character(figure)
    file_import.set_fps(walk.fps)
    poses = _store_gestures(actor, figure)
    builders.key_clip(actor, walk, "Walk")
    poses["Body"].append(store_snippet(actor, "Two Steps", 1, 1 + CYCLE, CreateOptions()))
    characters = []
    for place, build in enumerate(CAST, 1):
        characters.append(rig := build_character(make_figure(build)))
        rig.location.x = 1.3 * place
        if build.name == "Brute":
            _correct_elbows(rig, make_figure(build))
    build_errand((-2.0, -1.0, 0.0))
    return Cast(actor, characters, range(walk.start, walk.start + len(walk)), poses)


def write_files(
    folder: Path, cast: Cast, hike: Hike, hike_end: int, crowd: list[Object]
) -> list[Path]:
    """Save the open file with its catalogs, render a picture of each part, and return the paths."""
    scene, start = bpy.context.scene, cast.frames[0]
    scene.frame_start, scene.frame_end = start, cast.frames[-1]
    files = [folder / name for name in ("demo.blend", "demo.png", "hills.png", "crowd.png")]
    for catalog, actions in cast.poses.items():
        key = library.ensure_catalog(folder, catalog)
        for action in actions:
            action.asset_data.catalog_id = key
    with disk.sparing_changed(files, folder / ".demo-files") as backups:
        for warning in backups:
            logging.getLogger("posewright").warning(warning)
        file_export.save_session(files[0])
        second_cycle = range(start + CYCLE, start + 2 * CYCLE, CYCLE // 8)
        render_contact_sheet([cast.actor, *cast.characters], second_cycle, files[1])
        render_trail([hike.hiker], range(4, hike_end, 22), [hike.ground, hike.beacon], files[2])
        render_trail(crowd, [start + CYCLE // 2], [], files[3], (1.25, 0.0))
    return files


def _store_gestures(actor: Object, figure: Figure) -> dict[str, list[Any]]:
    """Make a pose asset of each gesture, and return them by catalog."""
    found: dict[str, list[Any]] = {}
    for path in GESTURES:
        (clip, bones), (catalog, name) = make_gesture(figure, path), path.split("/")
        keys = builders.key_clip(actor, clip, "Gesture")
        bpy.context.scene.frame_set(1)
        found.setdefault(catalog, []).append(store_pose(actor, name, CreateOptions(bones)))
        bpy.data.actions.remove(keys)
    return found


def _correct_elbows(rig: Object, figure: Figure) -> None:
    """Give each arm a shape key that a pose driver brings in as the elbow bends."""
    bone = rig.pose.bones["forearm.L"]
    hinge = bone.bone.matrix_local.to_3x3().transposed() @ Vector(FORWARD.tolist())
    bone.rotation_quaternion = Quaternion((hinge.z, 0, -hinge.x), math.radians(100))
    driver = store.add(rig, Driver("Elbow.L", [bone.name], targets=[Target("Rest", [Transform()])]))
    targets.add_target(driver, "Bent", bones=(), pose=None, changes={})
    fix, _ = sculpting.begin(driver, "Bent")
    points = fix.mesh.data.shape_keys.key_blocks[fix.key].data
    points.foreach_set("co", flexed_arm(figure, bulk.read_floats(points, "co", 3), "L").ravel())
    mirror_driver(driver)
    pose_state.clear_pose(rig)


def build_crowd() -> list[Object]:
    """Add two rows of characters, and a scene camera that looks along them."""
    crowd = []
    for row, build in enumerate((CAST[2], CAST[0])):
        first = build_character(make_figure(replace(build, name=f"Extra {build.name}")))
        for place, rig in enumerate([first, *(builders.duplicate(first) for _ in range(8))]):
            rig.location = (7.4 + 1.3 * place + 1.05 * row, 1.2 * row - 3, 0)
            rig.rotation_euler.z = -1.0
            crowd.append(rig)
    camera = bpy.context.scene.camera = builders.link("Camera", bpy.data.cameras.new("Camera"))
    camera.location, camera.rotation_euler = (5.2, -4.2, 1.3), (1.5, 0, -1.25)
    return crowd


def build_hike() -> Hike:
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
    return Hike(hiker, path, ground, beacon)
