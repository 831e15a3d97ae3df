"""Render copies of things in a scene of their own. Cycles on the CPU needs no display."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object, Scene

from ..system.disk import replacing, silenced


@contextmanager
def scratch_scene(path: Path) -> Iterator[Scene]:
    """Give an empty scene to fill, then render it to `path` and remove all that was added."""
    before = set(_all_data())
    try:
        yield (scene := bpy.data.scenes.new("Posewright render"))
        with replacing(path) as temporary, silenced():
            scene.render.filepath = str(temporary)
            bpy.ops.render.render(write_still=True, scene=scene.name)
    finally:
        bpy.data.batch_remove(set(_all_data()) - before)


def _all_data() -> list[Any]:
    kinds = ("scenes", "objects", "meshes", "curves", "cameras", "lights", "worlds", "materials")
    return [each for kind in kinds for each in getattr(bpy.data, kind)]


def add_object(scene: Scene, data: Any) -> Object:
    obj = bpy.data.objects.new(data.name, data)
    scene.collection.objects.link(obj)
    return obj


def snapshot(objects: Sequence[Object]) -> list[Any]:
    """Make new meshes of the objects as they are evaluated now, in world space."""
    graph, meshes = bpy.context.evaluated_depsgraph_get(), []
    for obj in objects:
        meshes.append(bpy.data.meshes.new_from_object(obj.evaluated_get(graph)))
        meshes[-1].transform(obj.matrix_world)
    return meshes


def light(scene: Any, rotation: tuple[float, float, float], sky: float = 0.85) -> None:
    """Add a sun at this Euler rotation and a sky of this grey, and set the scene up for Cycles."""
    sun: Any = bpy.data.lights.new("Sun", "SUN")
    sun.energy = 1.8
    add_object(scene, sun).rotation_euler = rotation
    scene.world = bpy.data.worlds.new("Paper")
    scene.world.color = paper = (sky, sky, sky)
    for node in scene.world.node_tree.nodes if scene.world.node_tree else ():
        if node.type == "BACKGROUND":
            node.inputs["Color"].default_value = (*paper, 1.0)
    render = scene.render
    render.resolution_percentage = 100
    render.engine, render.image_settings.file_format = "CYCLES", "PNG"
    scene.view_settings.view_transform = "Standard"
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = 24, 2, False
    scene.cycles.adaptive_min_samples, scene.cycles.adaptive_threshold = 4, 0.03
    render.dither_intensity = 0.0
