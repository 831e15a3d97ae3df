"""Render characters at several frames in one picture."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Euler, Matrix, Vector

from ...core.math.vec import Array
from ..rig import skinning
from ..scene.builders import material
from ..system import bulk
from .scratch_scene import add_object, light, scratch_scene, snapshot

_CELL = 1.5  # metres from one pose to the next
_SIDE_VIEW = Matrix.Rotation(math.radians(62), 4, "Z")  # a walk along -Y goes to the right


def render_contact_sheet(rigs: Sequence[Object], frames: Sequence[int], path: Path) -> None:
    """Render a row for each rig, standing on a line, with a column for each frame."""
    with scratch_scene(path) as sheet:
        width, floor = _CELL * len(frames), 0.0
        for rig in reversed(rigs):
            poses = [_centred(_snapshot([rig], frame)) for frame in frames]
            for column, meshes in enumerate(poses):
                place = Matrix.Translation(((column + 0.5) * _CELL, 0, floor)) @ _SIDE_VIEW
                for mesh in meshes:
                    add_object(sheet, mesh).matrix_world = place
            _add_floor(sheet, rig.name, width, floor)
            floor += 0.4 + max(v.co.z for mesh in poses[0] for v in mesh.vertices)
        _light_and_frame(sheet, width, floor, (width / 2, 0, floor / 2 - 0.27), (math.pi / 2, 0, 0))


def render_trail(
    rigs: Sequence[Object],
    frames: Sequence[int],
    scenery: Sequence[Object],
    path: Path,
    view: tuple[float, float] = (1.2, 0.0),
) -> None:
    """Render the characters where they stand on each frame, among `scenery`.

    `view` is the camera's tilt and yaw, in radians.
    """
    with scratch_scene(path) as sheet:
        meshes = [mesh for frame in frames for mesh in _snapshot(rigs, frame)]
        for mesh in meshes:
            add_object(sheet, mesh)
        for obj in scenery:
            sheet.collection.objects.link(obj)
        rotation = (view[0], 0.0, view[1])
        axes = np.array(Euler(rotation).to_matrix())
        seen = _points(meshes) @ axes
        (width, height, _), middle = np.ptp(seen, axis=0), (seen.min(0) + seen.max(0)) / 2
        _light_and_frame(sheet, 1.1 * width, height + 0.1 * width, axes @ middle, rotation)


def _snapshot(rigs: Sequence[Object], frame: int) -> list[Any]:
    bpy.context.scene.frame_set(frame)
    return snapshot([mesh for rig in rigs for mesh in skinning.meshes_of(rig)])


def _points(meshes: list[Any]) -> Array:
    return np.concatenate([bulk.read_floats(mesh.vertices, "co", 3) for mesh in meshes])


def _centred(meshes: list[Any]) -> list[Any]:
    x, y, _ = _points(meshes).mean(axis=0)
    for mesh in meshes:
        mesh.transform(Matrix.Translation((-x, -y, 0)))
    return meshes


def _add_floor(sheet: Scene, label: str, width: float, height: float) -> None:
    line = bpy.data.meshes.new("Floor")
    corners = [
        (0, 1, height - 0.012),
        (width, 1, height - 0.012),
        (width, 1, height),
        (0, 1, height),
    ]
    line.from_pydata(corners, [], [(0, 1, 2, 3)])
    text: Any = bpy.data.curves.new("Label", "FONT")
    text.body, text.size = label, 0.17
    for data in (line, text):
        data.materials.append(material("Ink", (0.02, 0.02, 0.02)))
    add_object(sheet, line)
    obj = add_object(sheet, text)
    obj.location, obj.rotation_euler = (0.08, 1, height - 0.18), (math.pi / 2, 0, 0)


def _light_and_frame(sheet: Any, width: float, height: float, middle: Any, rotation: Any) -> None:
    lens = bpy.data.cameras.new("Camera")
    lens.type, lens.ortho_scale, lens.sensor_fit = "ORTHO", width, "HORIZONTAL"
    lens.clip_end = 10 * width
    sheet.camera = camera = add_object(sheet, lens)
    camera.rotation_euler = rotation
    camera.location = Vector(middle) + Euler(rotation).to_matrix() @ Vector((0, 0, 2 * width))
    sheet.render.resolution_x, sheet.render.resolution_y = 1400, round(1400 * height / width)
    light(sheet, (1.1, 0, 0.6 + rotation[2]))
