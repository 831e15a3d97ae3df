"""Render a character as a thumbnail, or read one from a picture file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core.errors import PosewrightError
from ...core.math import affine
from ...core.math.vec import Array
from ...core.poses.framing import Viewpoint
from ...core.poses.thumbnails import SIZE, premultiplied, srgb
from ..render.scratch_scene import add_object, light, scratch_scene, snapshot
from ..rig import skinning
from ..system import bulk
from ..system.disk import require_file, scratch_folder, silenced
from . import shading
from .values import keeping_unkeyed

_BONE = (
    np.array([[0, 0, 0], [1, 1.5, 1], [1, 1.5, -1], [-1, 1.5, -1], [-1, 1.5, 1], [0, 10, 0]]) / 10
)
_FACES = np.array([[tip, 1 + side, 1 + (side + 1) % 4] for tip in (0, 5) for side in range(4)])
_SUN = Matrix.Rotation(0.6, 3, "Y") @ Matrix.Rotation(math.radians(-35), 3, "X")  # from the view
_SKY = 0.35  # a brighter one would wash out a white character


def skin_points(rig: Object) -> Array:
    """Return the world vertices, (n, 3), of the character as a preview would draw it now."""
    bpy.context.view_layer.update()
    graph, found = bpy.context.evaluated_depsgraph_get(), []
    for obj in _visible(skinning.body_meshes_of(rig)):
        evaluated: Any = obj.evaluated_get(graph)
        vertices = bulk.read_floats(evaluated.data.vertices, "co", 3)
        found.append(affine.transform(np.array(evaluated.matrix_world), vertices))
    return np.concatenate(found) if found else _bone_points(rig).reshape(-1, 3)


def render(rig: Object, viewpoint: Viewpoint, with_set: bool) -> Array:
    """Render the character alone, or with all the scene's meshes, on a clear background.

    Returns (SIZE, SIZE, 4) floats, premultiplied. A rig with no mesh is drawn as its bones.
    """
    context = bpy.context
    context.view_layer.update()
    own = _visible(skinning.body_meshes_of(rig))
    meshes = _visible(context.view_layer.objects) if with_set else own
    with keeping_unkeyed(), scratch_folder() as folder:
        file = folder / "preview.png"
        with scratch_scene(file) as scene:
            objects = [add_object(scene, mesh) for mesh in snapshot(meshes)]
            for copy, original in zip(objects, meshes, strict=True):
                copy.color = original.color
            if not own:
                objects.append(add_object(scene, _bone_mesh(rig)))
            _set_up(scene, viewpoint)
            scene.frame_current = context.scene.frame_current  # for materials that have keys
            shading.copy_to(scene, objects)
        return read_picture(file)


def read_picture(file: Path) -> Array:
    """Read the square in the middle of a picture as (SIZE, SIZE, 4) floats, premultiplied."""
    with _image(file) as image:
        width, height = (round(SIZE * side / min(image.size)) for side in image.size)
        image.scale(width, height)
        pixels = np.empty((height, width, 4), np.float32)
        image.pixels.foreach_get(pixels.reshape(-1))
        linear = image.is_float
    pixels = pixels[(height - SIZE) // 2 :, (width - SIZE) // 2 :][:SIZE, :SIZE]
    if linear:  # and premultiplied already
        return np.dstack([srgb(pixels[..., :3]), pixels[..., 3]])
    return premultiplied(pixels)


@contextmanager
def _image(file: Path) -> Iterator[Any]:
    require_file(file)
    with silenced():
        image: Any = bpy.data.images.load(str(file.absolute()))
        readable = min(image.size) > 0
    try:
        if not readable:
            raise PosewrightError(f"Blender cannot read '{file}' as a picture. Use a PNG or JPEG.")
        yield image
    finally:
        bpy.data.images.remove(image)


def _visible(objects: Any) -> list[Object]:
    meshes = (obj for obj in objects if obj.type == "MESH" and len(obj.data.vertices))
    return [obj for obj in meshes if not obj.hide_render and obj.visible_get()]


def _bone_points(rig: Object) -> Array:
    """Return an octahedron for each bone, (bones, 6, 3), without a control rig's mechanism."""
    bones = [bone for bone in rig.pose.bones if bone.bone.use_deform] or rig.pose.bones
    if not bones:
        raise PosewrightError(f"'{rig.name}' has no bones to picture. Add some.")
    world = rig.matrix_world
    return np.array(
        [affine.transform(np.array(world @ b.matrix), _BONE * b.bone.length) for b in bones]
    )


def _bone_mesh(rig: Object) -> Any:
    shapes, mesh = _bone_points(rig), bpy.data.meshes.new("Bones")
    faces = _FACES + len(_BONE) * np.arange(len(shapes))[:, None, None]
    mesh.from_pydata(shapes.reshape(-1, 3).tolist(), [], faces.reshape(-1, 3).tolist())
    return mesh


def _set_up(scene: Any, viewpoint: Viewpoint) -> None:
    lens, matrix = bpy.data.cameras.new("View"), Matrix(viewpoint.matrix.tolist())
    if viewpoint.orthographic:
        lens.type, lens.ortho_scale = "ORTHO", viewpoint.width
    else:
        lens.lens = lens.sensor_width / viewpoint.width
    (lens.shift_x, lens.shift_y), (lens.clip_start, lens.clip_end) = viewpoint.shift, viewpoint.clip
    scene.camera = add_object(scene, lens)
    scene.camera.matrix_world = matrix
    sun: Any = (matrix.to_3x3() @ _SUN).to_euler()
    light(scene, sun, _SKY)
    scene.render.resolution_x = scene.render.resolution_y = SIZE
    scene.render.film_transparent, scene.render.image_settings.color_mode = True, "RGBA"
    scene.cycles.samples = 12
