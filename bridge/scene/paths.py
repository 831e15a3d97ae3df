"""Read a curve, or an object's motion, as a path in world space."""

from collections.abc import Iterable, Iterator
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.errors import PosewrightError
from ...core.limits import MOST_MADE_FRAMES
from ...core.math import affine, vec
from ...core.math.time_filter import runs
from ...core.math.vec import Array
from ...core.settings import LAST_FRAME
from ...core.steps.scene import PathInput
from ..anim import actions, sampling
from ..anim.data_paths import subscript
from ..system import bulk
from .dependencies import movers
from .temp_scene import staged

_CURVE_RESOLUTION = 32  # points a segment; with fewer, a walk would follow the straight pieces


def read_path(obj: Object, frames: int) -> PathInput:
    """Read a curve's points, or an object's position and facing on each frame.

    `frames` cuts an object's motion short or lets it run on, unless it is 0.
    """
    if obj.type == "CURVE":
        return PathInput(obj.name, _curve_points(obj))
    first, last = _frame_range(obj) or (0, 1)
    worlds = _world_matrices(obj, first, frames or last - first + 1)
    action = actions.assigned(obj)[0]
    rotates = action and any(path.startswith("rotation_") for path in actions.playing(action, obj))
    facing = vec.azimuth(worlds[:, :3, :3] @ vec.FORWARD)
    return PathInput(obj.name, worlds[:, :3, 3], first, facing, bool(rotates))


def read_target(obj: Object) -> PathInput:
    """Read the positions of an object to look at. A still object has one position."""
    worlds, first = read_worlds(obj)
    return PathInput(obj.name, worlds[:, :3, 3], first)


def read_worlds(obj: Object) -> tuple[Array, int]:
    """Read an object's world matrices, (N, 4, 4), and the frame of the first. N is 1 if still."""
    if (span := _frame_range(obj)) is None and obj.visible_get():
        return np.array([obj.matrix_world]), 0
    first, last = span or (0, 0)
    return _world_matrices(obj, first, last - first + 1), first


def keyed_switches(obj: Object, names: Iterable[str]) -> Iterator[tuple[str, int, int]]:
    """Yield the first and last frame of each spell in which a keyed custom property is on."""
    action = actions.assigned(obj)[0]
    keyed = actions.playing(action, obj) if action else {}
    for name in names:
        for curve in keyed.get(subscript(name), ())[:1]:
            first, last = (round(end) for end in curve.range()[:])
            frames = np.arange(first, min(last, first + MOST_MADE_FRAMES) + 1)
            on = np.broadcast_to(actions.sample(curve, frames.astype(float)), frames.shape) >= 0.5
            frames[0] = -LAST_FRAME  # a curve keeps its end values beyond its keys
            for start, after in runs(on).tolist():
                yield (
                    name,
                    int(frames[start]),
                    LAST_FRAME if after == len(on) else first + after - 1,
                )


def _frame_range(obj: Object) -> tuple[int, int] | None:
    """Return the first and last frame on which the object may move, or None if it is still.

    That is the range of the keys, with the scene's if a driver, modifier or physics may move it.
    """
    ranges: list[Any] = []
    scene, unkeyed = bpy.context.scene, False
    for each in movers(obj):
        owners: Any = (each, each.data) if each.type == "CURVE" else (each,)
        for owner in owners:
            data = owner.animation_data
            ranges += [(strip.frame_start, strip.frame_end) for strip in sampling.nla_strips(owner)]
            keyed = actions.curves(data.action, owner) if data and data.action else []
            ranges += [curve.range()[:] for curve in keyed if not curve.is_empty]
            unkeyed |= bool(data and data.drivers) or any(curve.modifiers for curve in keyed)
        unkeyed |= each.rigid_body is not None
    if unkeyed:
        ranges.append((scene.frame_start, scene.frame_end))
    if not ranges:
        return None
    first, last = round(min(r[0] for r in ranges)), round(max(r[1] for r in ranges))
    if last - first >= MOST_MADE_FRAMES:
        raise PosewrightError(
            f"'{obj.name}' moves for over {MOST_MADE_FRAMES} frames. Shorten that."
        )
    return first, last


def _world_matrices(obj: Object, first: int, count: int) -> Array:
    """Evaluate the object's world matrix on `count` frames, (frames, 4, 4)."""
    worlds = []
    with staged([obj]) as scene:
        for frame in range(first, first + count):
            scene.frame_set(frame)
            worlds.append(np.array(obj.evaluated_get(scene.view_layers[0].depsgraph).matrix_world))
    return np.array(worlds)


def _curve_points(obj: Object) -> Array:
    """Sample the first spline as (points, 3), with hooks and shape keys and without any bevel."""
    if obj.mode == "EDIT":
        obj.update_from_editmode()
    graph = bpy.context.evaluated_depsgraph_get()
    evaluated = obj.evaluated_get(graph)
    curve: Any = evaluated.to_curve(graph, apply_modifiers=True).copy()
    evaluated.to_curve_clear()
    line = bpy.data.objects.new("Posewright path", curve)
    try:
        for spline in curve.splines[1:]:
            curve.splines.remove(spline)
        curve.dimensions, curve.bevel_mode = "3D", "ROUND"
        curve.bevel_depth = curve.extrude = curve.offset = 0.0
        curve.resolution_u = max(curve.resolution_u, _CURVE_RESOLUTION)
        mesh = line.to_mesh()
        points = bulk.read_floats(mesh.vertices, "co", 3) if mesh else np.zeros((0, 3))
        if len(points) and curve.splines[0].use_cyclic_u:
            points = np.concatenate([points, points[:1]])
    finally:
        bpy.data.objects.remove(line)
        bpy.data.curves.remove(curve)
    return affine.transform(np.array(evaluated.matrix_world), points)
