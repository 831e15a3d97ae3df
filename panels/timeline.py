"""Draw the active character's clips and foot contacts in the Timeline, under its frame numbers."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import blf
import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..core.math.time_filter import runs
from ..core.math.vec import Array
from ..properties.matching_store import plays_matching, read_outcome
from ..properties.sequence_store import read_layout
from ..properties.stack_json import Trace, read_trace
from ..properties.stack_types import Stack
from ..services.sequence.edit import playing_spans
from .base import shown_stack
from .feet import short_name
from .matching_overlay import clip_colours
from .overlays import SIDE_COLOURS

# In pixels, before the interface's scale.
NUMBERS_HEIGHT = 23  # of Blender's strip of frame numbers, along the top
SCROLLBAR_HEIGHT = 12  # along the bottom, where Blender draws over the bars
CONTACT_HEIGHT = 8
CLIP_HEIGHT = 15
RANGE_HEIGHT = 12
LEAST_TEXT = 6  # smaller text cannot be read

CLIP_COLOURS = ((0.3, 0.42, 0.36, 0.85), (0.36, 0.35, 0.46, 0.85))  # in turns
ACTIVE_COLOUR = (0.28, 0.45, 0.7, 0.95)
BLEND_COLOUR = (1.0, 1.0, 1.0, 0.16)
POOR_COLOUR = (0.95, 0.25, 0.2, 0.6)
RULE_COLOURS = {"FORCE": (0.28, 0.45, 0.7, 0.85), "FORBID": (0.7, 0.16, 0.13, 0.85)}
UNDER_TEXT = 0.62  # of a clip's colour, so that white can be read on it

_handles: list[Any] = []


def row_edges(heights: Sequence[float], region_height: float, scale: float) -> Array:
    """Return the edges of rows of these heights, from the bottom up, in pixels.

    They fit between the scrollbar and the frame numbers, so in a low region they are thinner.
    """
    edges = np.cumsum([0.0, *heights]) * scale
    top = max(region_height - NUMBERS_HEIGHT * scale, 0.0)
    bottom = min(SCROLLBAR_HEIGHT * scale, top)
    fitted: Array = np.floor(bottom + edges * min((top - bottom) / max(edges[-1], 1.0), 1.0))
    return fitted


def _draw_bars() -> None:
    context = bpy.context
    if (stack := shown_stack(context)) is None or (trace := read_trace(stack)) is None:
        return
    playing = playing_spans(stack) if stack.sequence.show_clips else None
    matched = plays_matching(stack) and stack.matching.show_clips
    ruled = matched and any(each.clip for each in stack.matching.ranges)
    legs = trace.legs if stack.show_contacts else []
    scale = context.preferences.system.ui_scale
    heights = [CONTACT_HEIGHT] * len(legs) + [RANGE_HEIGHT] * ruled
    heights += [CLIP_HEIGHT] * (matched or playing is not None)
    edges = row_edges(heights, context.region.height, scale)
    if edges[-1] - edges[0] < 2 * len(heights):
        return
    for row, leg in enumerate(legs):
        low, high = edges[row], edges[row + 1] - (edges[1] - edges[0] > 3)
        colour = (*SIDE_COLOURS[leg[-1]], 0.75)
        _bars(trace.start + runs(trace.planted[:, row]), low, high, colour)
        _text(short_name(leg), 0.0, context.region.width, low, high, 8)
    if matched or playing is not None:
        thin = edges[-1] - edges[-2] < (LEAST_TEXT + 3) * scale  # so names overlap the contacts
        if ruled:
            _draw_ranges(stack, edges[0 if thin else -3], edges[-2], named=not thin)
        row_box = edges[-2], edges[-1], edges[0 if thin else -2]
        if playing is None:
            _draw_matched(stack, *row_box)
        else:
            _draw_clips(stack, trace, playing, *row_box)


def _draw_matched(stack: Stack, low: float, high: float, text_low: float) -> None:
    """Draw a bar for each clip that motion matching plays, in its colour in the viewport."""
    played = (outcome := read_outcome(stack)).played
    for name, colour in clip_colours(outcome).items():
        spans = [(each.start, each.end) for each in played if each.clip == name]
        _bars(spans, low, high, (*(UNDER_TEXT * part for part in colour), 0.95))
    for each in played:
        name = f"{each.clip} (mirrored)" if each.mirrored else each.clip
        _text(name, max(_x(each.start), 0.0), _x(each.end), text_low, high, 10)


def _draw_ranges(stack: Stack, low: float, high: float, named: bool) -> None:
    for each in (each for each in stack.matching.ranges if each.clip and each.end >= each.start):
        _bars([(each.start, each.end + 1)], low, high, RULE_COLOURS[each.rule])
        text = f"{each.rule.title()} {each.clip}" if named else ""
        _text(text, max(_x(each.start), 0.0), _x(each.end + 1), low, high, 9)


def _draw_clips(
    stack: Stack, trace: Trace, playing: Array, low: float, high: float, text_low: float
) -> None:
    """Draw a bar for each run of frames in `playing`, and a lighter one over each blend."""
    layout, items = read_layout(stack), list(stack.sequence.clips)
    names = {item.uid: item.action.name for item in items if item.action}
    active = [item.uid for item in items[stack.sequence.active_clip :][:1]]
    bounds = [0, *(np.flatnonzero(np.diff(playing)) + 1).tolist(), len(playing) - 1]
    shown = [
        (layout.spans[playing[a]], trace.start + a, trace.start + b) for a, b in pairwise(bounds)
    ]
    for span, first, last in shown:
        is_active = layout.clips[span.clip].uid in active
        _bars(
            [(first, last)], low, high, ACTIVE_COLOUR if is_active else CLIP_COLOURS[span.clip % 2]
        )
    for span in layout.spans[1:]:
        near = np.abs(trace.source_frames - span.start) <= max(span.blend * layout.fps / 2, 1.0)
        frames = trace.start + runs(near) - [0, 1]
        _bars(frames, low, high, POOR_COLOUR if span.poor else BLEND_COLOUR)
    for span, first, last in shown:
        name = names.get(layout.clips[span.clip].uid, "")
        _text(name, max(_x(first), 0.0), _x(last), text_low, high, 10)


def _x(frame: float) -> float:
    view: Any = bpy.context.region.view2d
    return float(view.view_to_region(frame, 0, clip=False)[0])


def _bars(spans: Iterable[Any], low: float, high: float, colour: tuple[float, ...]) -> None:
    corners = []
    for first, last in spans:
        a, b = _x(first), _x(last) - 1
        corners += [(a, low), (b, low), (b, high), (a, low), (b, high), (a, high)]
    if corners:
        shader = gpu.shader.from_builtin("UNIFORM_COLOR")
        gpu.state.blend_set("ALPHA")
        shader.uniform_float("color", colour)
        batch_for_shader(shader, "TRIS", {"pos": corners}).draw(shader)
        gpu.state.blend_set("NONE")


def _text(text: str, left: float, right: float, low: float, high: float, points: float) -> None:
    """Write as much of the text as fits in a box."""
    scale = bpy.context.preferences.system.ui_scale
    size, margin = min(points * scale, high - low + 1), 4 * scale
    if size < LEAST_TEXT * scale or right - left < 4 * margin:
        return
    blf.size(0, size)
    while text and blf.dimensions(0, text)[0] > right - left - 2 * margin:
        text = text[:-1]
    blf.color(0, 1.0, 1.0, 1.0, 0.9)
    blf.position(0, left + margin, round((low + high - 0.72 * size) / 2), 0)
    blf.draw(0, text)


def attach() -> None:
    if not bpy.app.background:
        space: Any = bpy.types.SpaceDopeSheetEditor
        _handles.append(space.draw_handler_add(_draw_bars, (), "WINDOW", "POST_PIXEL"))


def detach() -> None:
    while _handles:
        bpy.types.SpaceDopeSheetEditor.draw_handler_remove(_handles.pop(), "WINDOW")
