"""Lay out copies of posed characters, with lines and labels, and render them with Workbench."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Euler, Matrix, Vector

from ...bridge.render.scratch_scene import add_object, snapshot
from ...bridge.rig import skinning
from ...bridge.scene.builders import Colour, material
from ...bridge.system import bulk
from ...core.math.vec import Array

GREY, BLUE, ORANGE = (0.45, 0.47, 0.5), (0.08, 0.36, 0.62), (0.7, 0.2, 0.07)
GREEN, YELLOW, RED = (0.2, 0.5, 0.12), (0.75, 0.5, 0.05), (0.8, 0.03, 0.03)
INK, PURPLE = (0.03, 0.03, 0.04), (0.45, 0.16, 0.55)
OVERSAMPLING = 2  # scripts/pictures.py scales the render down, which smooths its edges
MARGIN = 0.03  # of the picture's width


class Stage:
    """A pale floor, seen without perspective from `tilt` degrees above it. At 0 there is none.

    The page's coordinates are metres to the right and up, as the camera sees them.
    """

    def __init__(self, name: str) -> None:
        self.name, self.tilt, self.place = name, 12.0, Matrix()
        self.scene: Any = bpy.data.scenes.new("Stage")
        self.shown: list[Object] = []
        self.labels: list[tuple[str, float, float, str]] = []
        self.floors: list[Any] = []
        self.add_floor(500, -0.002)
        self.scene.camera = add_object(self.scene, bpy.data.cameras.new("Camera"))
        render: Any = self.scene.render
        display = self.scene.display
        render.engine, render.dither_intensity, display.render_aa = "BLENDER_WORKBENCH", 0, "OFF"
        display.light_direction = (-0.25, 0.95, 0.15)  # its Y is up
        display.shading.shadow_intensity = 0.25
        display.shading.show_specular_highlight, display.shading.studio_light = False, "paint.sl"
        self.scene.view_settings.view_transform = "Standard"
        self.scene.view_settings.exposure = 0.4
        self.scene.world = bpy.data.worlds.new("Paper")
        self.scene.world.color = (0.685, 0.685, 0.685)  # as the lit floor is

    def at(self, right: float = 0.0, up: float = 0.0, turn: float = 90.0) -> "Stage":
        """Put the origin of what follows here on the page. At 90°, a walk goes to the right."""
        origin = (right, up / math.sin(math.radians(self.tilt)), 0) if self.tilt else (right, 0, up)
        self.place = Matrix.Translation(origin) @ Matrix.Rotation(math.radians(turn), 4, "Z")
        return self

    def add(self, data: Any, colour: Colour | None = None) -> Object:
        """Show a mesh or a curve. `colour` replaces its first material."""
        if colour:
            if not data.materials:
                data.materials.append(None)
            data.materials[0] = material(str(colour), colour)
        obj = add_object(self.scene, data)
        obj.matrix_world = self.place
        self.shown.append(obj)
        return obj

    def pose(
        self, rig: Object, frame: float, colour: Colour | None = None, centred: bool = False
    ) -> None:
        """Show a character as it is on a frame: where it is then, or `centred` on the origin."""
        bpy.context.scene.frame_set(int(frame), subframe=frame % 1)
        for mesh in snapshot(skinning.meshes_of(rig)):
            if centred:
                x, y, _ = bulk.read_floats(mesh.vertices, "co", 3).mean(axis=0)
                mesh.transform(Matrix.Translation((-x, -y, 0)))
            self.add(mesh, colour)

    def poses(self, rig: Object, frames: Iterable[float], colour: Colour | None = None) -> None:
        for frame in frames:
            self.pose(rig, frame, colour)

    def lines(self, runs: Iterable[Any], colour: Colour, radius: float = 0.015) -> None:
        """Draw a line through each run of points, (n, 3)."""
        curve: Any = bpy.data.curves.new("Lines", "CURVE")
        curve.dimensions, curve.bevel_depth, curve.use_fill_caps = "3D", radius, True
        for run in runs:
            points = curve.splines.new("POLY").points
            points.add(len(run) - 1)
            points.foreach_set("co", np.column_stack([run, np.ones(len(run))]).ravel())
        self.add(curve, colour).display.show_shadows = False

    def from_above(self) -> None:
        """Look down on a tiled floor, so that a bend in a path is not taken for a hill."""
        self.tilt = 24
        runs = np.array([[(n, -30, -0.001), (n, 30, -0.001)] for n in range(-30, 31)])
        self.at(0, 0, 40).lines([*runs, *runs[..., [1, 0, 2]]], (0.68, 0.68, 0.68), 0.007)
        self.shown.pop()  # the tiles go on past the picture's edges
        self.at()

    def row(self, text: str, up: float, length: float) -> None:
        """Start a row that is seen from the side, with a line for its floor and a label."""
        self.at(0, up, 0).lines([[(-0.6, 2, -0.008), (length + 0.6, 2, -0.008)]], GREY, 0.008)
        self.label(text, -0.6, up - 0.025 * length, "l")
        self.at(0, up)

    def add_floor(self, right: float, height: float) -> None:
        """Add a level sheet that covers the page from its left edge to `right`."""
        corners = [
            (x, y, height) for x, y in ((-500, -500), (right, -500), (right, 500), (-500, 500))
        ]
        mesh = bpy.data.meshes.new("Floor")
        mesh.from_pydata(corners, [], [(0, 1, 2, 3)])
        mesh.materials.append(material("Paper", GREY))
        self.floors.append(add_object(self.scene, mesh))
        self.floors[-1].display.show_shadows = False

    def label(self, text: str, right: float, up: float, align: str = "m") -> None:
        """Write at a point of the page, which is the text's left, middle or right: l, m or r."""
        self.labels.append((text, right, up, align))

    def label_at(self, text: str, point: Any, up: float = 0.0) -> None:
        """Write `up` metres above a point of the characters' world."""
        x, y, _ = np.array(self.place @ Vector(point)) @ self._axes()
        self.label(text, x, y + up)

    def render(self, width: int = 1100, box: Sequence[float] = (), number: int = 0) -> None:
        """Write NAME.NUMBER.png and the labels' NAME.json in the working folder.

        `box` is the page's left, bottom, right and top. The default takes in all that is shown.
        """
        left, bottom, right, top = box or self._box()
        camera, render, scale = self.scene.camera, self.scene.render, width / (right - left)
        camera.data.type, camera.data.sensor_fit = "ORTHO", "HORIZONTAL"
        camera.data.ortho_scale, camera.data.clip_end = right - left, 200
        camera.rotation_euler = (math.radians(90 - self.tilt), 0, 0)
        camera.location = self._axes() @ ((left + right) / 2, (bottom + top) / 2, 100)
        self.scene.display.shading.show_shadows = bool(self.tilt)
        # The studio light goes with the camera. This keeps the floor as pale at any tilt.
        pale = 0.724 / (0.665 + 0.008 * self.tilt)
        material("Paper", (pale, pale, pale))
        for floor in self.floors:
            floor.hide_render = not self.tilt
        render.resolution_x = OVERSAMPLING * width
        render.resolution_y = OVERSAMPLING * round(scale * (top - bottom))
        render.filepath = str(Path(f"{self.name}.{number:03}.png").absolute())
        bpy.ops.render.render(write_still=True, scene=self.scene.name)
        labels = [(t, scale * (x - left), scale * (top - y), a) for t, x, y, a in self.labels]
        Path(f"{self.name}.json").write_text(json.dumps({"width": width, "labels": labels}))

    def _axes(self) -> Array:
        return np.array(Euler((math.radians(90 - self.tilt), 0, 0)).to_matrix())

    def _box(self) -> list[float]:
        seen = [np.array([(x, y) for _, x, y, _ in self.labels]).reshape(-1, 2)]
        for obj in self.shown:
            points, world = bulk.read_floats(obj.to_mesh().vertices, "co", 3), obj.matrix_world
            seen.append(
                ((points @ np.array(world.to_3x3()).T + world.translation) @ self._axes())[:, :2]
            )
        low, high = np.vstack(seen).min(axis=0), np.vstack(seen).max(axis=0)
        margin = MARGIN * (high - low)[0]
        return [*(low - margin), *(high + margin)]
