"""Draw the active character's steps and cones in the viewport."""

from collections.abc import Iterator
from typing import Any

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..core.math.time_filter import runs
from ..operators.pose_driver import drivers_tab
from ..properties.matching_store import plays_matching
from ..properties.stack_json import Trace, read_trace
from ..services.stack.edit import moved_since
from .base import shown_stack
from .pose_driver.readouts import cones

SIDE_COLOURS = {"L": (0.25, 0.65, 0.95), "R": (0.95, 0.55, 0.2)}
_TRAVEL = (0.45, 0.95, 0.4)
_AROUND = np.linspace(0, 2 * np.pi, 17)
_RING = np.stack([np.cos(_AROUND), np.sin(_AROUND), 0 * _AROUND], axis=-1)
_handles: list[tuple[Any, Any]] = []


def _lines(
    trace: Trace, frame: int, with_path: bool
) -> Iterator[tuple[Any, tuple[float, ...], float]]:
    """Yield the overlay as (N, points, 3) polylines, each with a colour and a width."""
    now, size = trace.index(frame), trace.size
    if with_path:
        yield trace.path[None], (*_TRAVEL, 0.45), 1.5
    for column, leg in enumerate(trace.legs):
        colour, feet, planted = (
            SIDE_COLOURS[leg[-1]],
            trace.feet[:, column],
            trace.planted[:, column],
        )
        prints = feet[(runs(planted).sum(axis=1) - 1) // 2]
        yield prints[:, None] + 0.07 * size * _RING, (*colour, 0.6), 1.5
        cross = np.stack([np.eye(3), -np.eye(3)], axis=1)
        yield feet[now] + 0.09 * size * cross, (*colour, 1.0), 2.0
        if planted[now]:
            yield feet[now] + 0.16 * size * _RING[None], (*colour, 1.0), 3.0
    speed = np.linalg.norm(trace.velocity[now])
    if speed > 0.05 * size:
        ahead = trace.velocity[now] / speed * size
        aside, start = 0.12 * np.cross(ahead, (0, 0, 1)), trace.path[now]
        tip, neck = start + ahead, start + 0.8 * ahead
        yield np.array([[start, tip, neck + aside, neck - aside, tip]]), (*_TRAVEL, 1.0), 3.0


def _draw_steps() -> None:
    context: Any = bpy.context
    stack = shown_stack(context)
    if stack is None or not (stack.show_overlay and context.space_data.overlay.show_overlays):
        return
    if (trace := read_trace(stack)) is None:
        return
    has_course = plays_matching(stack) and stack.matching.show_course
    lines = _lines(trace, context.scene.frame_current, with_path=not has_course)
    draw_lines(lines, moved_since(stack.id_data, stack))


def _cone_lines(cones: list[Any], sides: int) -> Iterator[tuple[Any, tuple[float, ...], float]]:
    around = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    for cone in cones:
        if cone.angle is None:
            yield np.array([[cone.apex, cone.apex + 1.2 * cone.axis]]), (1.0, 1.0, 1.0, 1.0), 3.0
            continue
        first = np.cross(cone.axis, np.eye(3)[np.abs(cone.axis).argmin()])
        second = np.cross(cone.axis, first)
        first, second = (
            v * np.linalg.norm(cone.axis) / max(np.linalg.norm(v), 1e-12) for v in (first, second)
        )
        rim = (
            cone.apex
            + np.cos(cone.angle) * cone.axis
            + np.sin(cone.angle) * (np.cos(around) * first + np.sin(around) * second)
        )
        share = min(cone.weight, 1.0)
        colour = (1 - share) * np.array(SIDE_COLOURS["L"]) + share * np.array([1.0, 0.25, 0.1])
        yield (
            np.stack([np.broadcast_to(cone.apex, rim.shape), rim], axis=1),
            (*colour, 0.15 + 0.25 * share),
            1.0,
        )
        yield rim[None], (*colour, 0.9), 3.0 if cone.is_active else 1.5
        yield np.array([[cone.apex, cone.apex + cone.axis]]), (*colour, 0.9), 1.5


def _draw_cones() -> None:
    context: Any = bpy.context
    group, driver, _ = drivers_tab.active(context)
    if driver and group.show_overlay and context.space_data.overlay.show_overlays:
        draw_lines(_cone_lines(cones(driver), group.cone_sides), np.eye(4))


def draw_lines(polylines: Iterator[tuple[Any, tuple[float, ...], float]], matrix: Any) -> None:
    """Draw (N, points, 3) polylines, each with a colour and a width, moved by a (4, 4) matrix."""
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    gpu.state.blend_set("ALPHA")
    for lines, colour, width in polylines:
        ends = np.stack([lines[:, :-1], lines[:, 1:]], axis=2).reshape(-1, 3)
        if len(ends):
            shader.uniform_float("color", colour)
            shader.uniform_float("lineWidth", width * bpy.context.preferences.system.ui_scale)
            points = (ends @ matrix[:3, :3].T + matrix[:3, 3]).astype(np.float32)
            batch_for_shader(shader, "LINES", {"pos": points}).draw(shader)
    gpu.state.blend_set("NONE")


def attach() -> None:
    if bpy.app.background:
        return
    space: Any
    for space, draw, stage in (
        (bpy.types.SpaceView3D, _draw_steps, "POST_VIEW"),
        (bpy.types.SpaceView3D, _draw_cones, "POST_VIEW"),
    ):
        _handles.append((space, space.draw_handler_add(draw, (), "WINDOW", stage)))


def detach() -> None:
    while _handles:
        space, handle = _handles.pop()
        space.draw_handler_remove(handle, "WINDOW")
