"""Render a rig's pose as a thumbnail."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core.errors import PosewrightError
from ...core.math import affine, vec
from ...core.math.vec import Array
from ..render.scratch_scene import add_object, light, scratch_scene, snapshot
from ..rig import skinning
from ..system.disk import require_file, scratch_folder
from .values import keeping_unkeyed

SIZE = 128
_BONE = (
    np.array([[0, 0, 0], [1, 1.5, 1], [1, 1.5, -1], [-1, 1.5, -1], [-1, 1.5, 1], [0, 10, 0]]) / 10
)
_FACES = np.array([[tip, 1 + side, 1 + (side + 1) % 4] for tip in (0, 5) for side in range(4)])


def render_preview(rig: Object, bones: Collection[str], ahead: Array) -> Array:
    """Render the rig as (SIZE, SIZE) packed RGBA, through the scene camera if that shows it.

    Otherwise the view is of `bones`, from about the world direction `ahead`.
    """
    layer = bpy.context.view_layer
    layer.update()
    camera = _camera_on(rig)
    shown = layer.objects if camera else skinning.meshes_of(rig)
    meshes = [
        obj for obj in shown if obj.type == "MESH" and not obj.hide_render and obj.visible_get()
    ]
    with keeping_unkeyed(), scratch_folder() as folder:
        file = folder / "preview.png"
        with scratch_scene(file) as scene:
            for mesh in snapshot(meshes):
                add_object(scene, mesh)
            if not set(meshes) & set(skinning.meshes_of(rig)):
                add_object(scene, _bone_mesh(rig))
            scene.camera = add_object(
                scene, camera.data.copy() if camera else bpy.data.cameras.new("View")
            )
            if camera:
                scene.camera.matrix_world = camera.matrix_world
                _fill_square(scene.camera.data)
            else:
                _frame(scene.camera, rig, bones, ahead)
            _set_up(scene)
        pixels = _read(file)
    pixels[..., :3] *= pixels[..., 3:]  # previews are premultiplied
    return (pixels * 255).round().astype(np.uint8).view(np.int32)[..., 0]


def _read(file: Path) -> Array:
    """Load a rendered preview as (SIZE, SIZE, 4) floats."""
    require_file(file)
    image: Any = bpy.data.images.load(str(file))
    try:
        if tuple(image.size) != (SIZE, SIZE):
            raise PosewrightError(f"Blender cannot read back '{file}'. Turn the preview off.")
        pixels = np.empty((SIZE, SIZE, 4), np.float32)
        image.pixels.foreach_get(pixels.reshape(-1))
        return pixels
    finally:
        bpy.data.images.remove(image)


def _camera_on(rig: Object) -> Object | None:
    """Return the scene's camera, unless the middle of its frame shows none of the rig."""
    scene = bpy.context.scene
    if not (camera := scene.camera) or camera.type != "CAMERA":
        return None
    lens: Any = camera.data
    view = np.array(camera.matrix_world.normalized().inverted_safe() @ rig.matrix_world)
    seen = affine.transform(view, np.array([e for b in rig.pose.bones for e in (b.head, b.tail)]))
    seen = seen[seen[:, 2] < 0]
    corners = np.array(lens.view_frame(scene=scene))
    if lens.type != "ORTHO":
        seen, corners = seen / seen[:, 2:], corners / corners[:, 2:]
    off, half = (seen - corners.mean(axis=0))[:, :2], np.ptp(corners, axis=0)[:2].min() / 4
    # By the joints' bounds, as a close-up may have none of them in it.
    shows = len(off) and (off.min(axis=0) < half).all() and (off.max(axis=0) > -half).all()
    return camera if shows else None


def _bone_mesh(rig: Object) -> Any:
    shapes = [
        affine.transform(np.array(rig.matrix_world @ bone.matrix), _BONE * bone.bone.length)
        for bone in rig.pose.bones
    ]
    mesh = bpy.data.meshes.new("Bones")
    faces = _FACES + len(_BONE) * np.arange(len(shapes))[:, None, None]
    mesh.from_pydata(np.concatenate(shapes).tolist(), [], faces.reshape(-1, 3).tolist())
    return mesh


def _fill_square(lens: Any) -> None:
    """Narrow a camera to the largest square in the middle of the scene's frame."""
    render = bpy.context.scene.render
    if lens.sensor_fit == "AUTO":
        share = min(render.resolution_x, render.resolution_y) / max(
            render.resolution_x, render.resolution_y
        )
        lens.sensor_width, lens.ortho_scale = lens.sensor_width * share, lens.ortho_scale * share


def _frame(camera: Any, rig: Object, bones: Collection[str], ahead: Array) -> None:
    """Aim an orthographic camera at `bones`, from the front and a little to one side."""

    def joints(names: Collection[str]) -> Array:
        posed = [rig.pose.bones[name] for name in names]
        points = [bone.head for bone in posed] + [b.tail for b in posed if not b.children]
        return affine.transform(np.array(rig.matrix_world), np.array(points))

    # A root stays behind when the body walks off, and would leave it tiny.
    body = [name for name in bones if rig.pose.bones[name].parent] or bones or rig.pose.bones.keys()
    whole = float(vec.norm(np.ptp(joints(rig.pose.bones.keys()), axis=0))) or 1.0
    # From the side that the bones are on, or the body would hide a hand.
    side = vec.cross(vec.UP, ahead) / whole
    left = float((joints(body) @ side).mean() - (joints(rig.pose.bones.keys()) @ side).mean())
    around = 0.45 if abs(left) < 0.05 else math.copysign(0.9, left)
    view = Matrix.Rotation(float(vec.azimuth(ahead)) + around, 3, "Z") @ Matrix.Rotation(
        1.4, 3, "X"
    )
    seen = joints(body) @ np.array(view)
    middle, lens = (seen.min(axis=0) + seen.max(axis=0)) / 2, camera.data
    lens.type, lens.ortho_scale = "ORTHO", 1.15 * np.ptp(seen, axis=0)[:2].max() + 0.08 * whole
    lens.clip_start, lens.clip_end = 0.01 * whole, 10 * whole
    camera.matrix_world = view.to_4x4() @ Matrix.Translation((middle + 3 * whole * vec.UP).tolist())


def _set_up(scene: Any) -> None:
    yaw = scene.camera.matrix_world.to_euler().z
    light(scene, (math.radians(55), 0, yaw + 0.5))
    scene.render.resolution_x = scene.render.resolution_y = SIZE
    scene.render.film_transparent, scene.render.image_settings.color_mode = True, "RGBA"
    scene.cycles.samples = 12
    # With no window there may be no GPU, and Workbench would then abort the whole process.
    if not bpy.app.background:
        scene.render.engine, scene.display.shading.color_type = "BLENDER_WORKBENCH", "TEXTURE"
