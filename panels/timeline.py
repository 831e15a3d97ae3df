"""Draw the active character's foot contacts in the Timeline."""

from typing import Any

import blf
import bpy
import gpu
from gpu_extras.batch import batch_for_shader

from ..core.math.time_filter import runs
from ..properties.stack_json import read_trace
from .base import shown_stack
from .feet import short_name
from .overlays import SIDE_COLOURS

_handles: list[Any] = []


def _draw_bars() -> None:
    context = bpy.context
    stack = shown_stack(context)
    if stack is None or not stack.show_contacts or (trace := read_trace(stack)) is None:
        return
    scale = context.preferences.system.ui_scale
    view: Any = context.region.view2d
    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    blf.size(0, 8 * scale)
    blf.color(0, 1.0, 1.0, 1.0, 0.9)
    for row, leg in enumerate(trace.legs):
        low = (13 + 8 * row) * scale
        high, corners = low + 7 * scale, []
        for span in trace.start + runs(trace.planted[:, row]):
            a, b = (view.view_to_region(frame, 0, clip=False)[0] for frame in span)
            corners += [(a, low), (b, low), (b, high), (a, low), (b, high), (a, high)]
        if corners:
            gpu.state.blend_set("ALPHA")
            shader.uniform_float("color", (*SIDE_COLOURS[leg[-1]], 0.75))
            batch_for_shader(shader, "TRIS", {"pos": corners}).draw(shader)
            gpu.state.blend_set("NONE")
        blf.position(0, 4 * scale, low, 0)
        blf.draw(0, short_name(leg))


def attach() -> None:
    if not bpy.app.background:
        space: Any = bpy.types.SpaceDopeSheetEditor
        _handles.append(space.draw_handler_add(_draw_bars, (), "WINDOW", "POST_PIXEL"))


def detach() -> None:
    while _handles:
        bpy.types.SpaceDopeSheetEditor.draw_handler_remove(_handles.pop(), "WINDOW")
