"""Read the square in the middle of what a camera or a viewport shows."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.errors import PosewrightError
from ...core.poses.framing import Viewpoint


def of_camera(camera: Object) -> Viewpoint:
    lens: Any = camera.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    corners, flat = np.array(lens.view_frame(scene=bpy.context.scene)), lens.type == "ORTHO"
    corners = corners[:, :2] / (1.0 if flat else -corners[:, 2:])
    width = float(np.ptp(corners, axis=0).min())
    x, y = corners.mean(axis=0) / width
    matrix = np.array(camera.matrix_world.normalized())
    return Viewpoint(matrix, flat, width, (x, y), (lens.clip_start, lens.clip_end))


def scene_camera() -> Object | None:
    camera = bpy.context.scene.camera
    return camera if camera and camera.type == "CAMERA" else None


def of_viewport() -> Viewpoint:
    """Return the view of the 3D viewport that the mouse is in, or else of the biggest."""
    context: Any = bpy.context
    screen = None if bpy.app.background else context.screen
    areas = [area for area in (screen.areas if screen else ()) if area.type == "VIEW_3D"]
    if not areas:
        raise PosewrightError(
            "There is no 3D viewport to take the preview from. Open one, or choose another view."
        )
    space = max(areas, key=lambda a: (a == context.area, a.width * a.height)).spaces.active
    view = space.region_3d
    if view.view_perspective == "CAMERA" and space.camera and space.camera.type == "CAMERA":
        return of_camera(space.camera)
    width = 2 / max(view.window_matrix[0][0], view.window_matrix[1][1])
    matrix = np.array(view.view_matrix.inverted())
    if not view.is_perspective:  # such a view also shows what is behind its eye
        matrix[:3, 3] += matrix[:3, 2] * space.clip_end / 2
    clip = space.clip_start, space.clip_end
    return Viewpoint(matrix, not view.is_perspective, width, (0.0, 0.0), clip)
