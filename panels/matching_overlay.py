"""Draw the course of motion matching in the viewport, in a colour for each clip."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from ..core.math import vec
from ..properties.matching_store import Outcome, plays_matching, read_outcome
from ..properties.stack_json import read_trace
from ..properties.stack_types import Stack
from .base import shown_stack
from .overlays import draw_lines

# Okabe and Ito's colours, which colour-blind people can tell apart too.
CLIP_COLOURS = (
    (0.8, 0.47, 0.65),
    (0.0, 0.62, 0.45),
    (0.9, 0.62, 0.0),
    (0.34, 0.71, 0.91),
    (0.84, 0.37, 0.0),
    (0.94, 0.89, 0.26),
    (0.0, 0.45, 0.7),
)
# In leg lengths.
_POST = np.outer([0.0, 0.25], vec.UP)
_DIAMOND = 0.06 * np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0], [1, 0, 0]])
_handles: list[Any] = []


def clip_colours(outcome: Outcome) -> dict[str, tuple[float, float, float]]:
    """Give each clip that plays the colour of its place in the library, or the next unused one."""
    playing, count = {each.clip for each in outcome.played}, len(CLIP_COLOURS)
    found: dict[str, tuple[float, float, float]] = {}
    for place, (name, _, _) in enumerate(outcome.clips):
        if name in playing:
            onward = [CLIP_COLOURS[(place + n) % count] for n in range(count)]
            found[name] = min(onward, key=list(found.values()).count)
    return found


def course_lines(stack: Stack, frame: int) -> Iterator[tuple[Any, tuple[float, ...], float]]:
    """Yield each clip's stretch of the course, and a post at each jump, as `draw_lines` takes."""
    outcome, trace = read_outcome(stack), read_trace(stack)
    if not (plays_matching(stack) and outcome.played and trace):
        return
    # A path may lie above or below the ground, so the heights are those of the feet.
    course, heights = outcome.course * vec.FLAT, trace.path[:, 2]
    course[:, 2] = np.resize(heights, len(course)) if "slope" in stack.steps else heights.min()
    colours = clip_colours(outcome)
    for number, each in enumerate(outcome.played):
        colour = (*colours[each.clip], 1.0)
        stretch = course[max(each.start - trace.start, 0) : each.end - trace.start + 1]
        yield stretch[None], colour, 5.0 if each.start <= frame < each.end else 3.0
        if number and len(stretch):
            yield stretch[0] + trace.size * _POST[None], colour, 2.0
            yield stretch[0] + trace.size * (_POST[1] + _DIAMOND[None]), colour, 2.0


def _draw() -> None:
    context: Any = bpy.context
    if context.mode == "EDIT_CURVE":  # the lines would cover the path's points
        return
    stack = shown_stack(context)
    if stack and stack.matching.show_course and context.space_data.overlay.show_overlays:
        draw_lines(course_lines(stack, context.scene.frame_current), np.eye(4))


def attach() -> None:
    if not bpy.app.background:
        _handles.append(bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW"))


def detach() -> None:
    while _handles:
        bpy.types.SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")
