"""Add and order marks for the sidebar."""

from collections.abc import Sequence

import bpy
from bpy.types import Object

from ...bridge.scene import builders
from ...bridge.scene.dependencies import movers
from ...core.errors import PosewrightError
from ...properties import overrides
from ...properties.follow import is_following
from ...properties.matching_store import plays_matching
from ...properties.stack_json import read_trace
from ...properties.updates import suppress_updates
from ..stack.bake import editable_stack
from ..stack.edit import add_step
from ..stack.lifecycle import on_setting_changed

EMPTY_SIZE = 0.3  # leg lengths


def add_marks(target: Object, selected: Sequence[Object], cursor: Sequence[float]) -> None:
    """Add a mark for each selected empty that is not one yet, or else a new empty at `cursor`.

    The Marks step is added too, if the stack lacks it. While motion matching is being set up, that
    is left to its first run.
    """
    stack = editable_stack(target)
    setting_up = bool(len(stack.matching.sources)) and not plays_matching(stack)
    if is_following(target) and not setting_up:
        raise PosewrightError(
            f"'{target.name}' is following, and marks need a whole clip. Bake it first."
        )
    if not ("landing" in stack.steps or setting_up):
        add_step(target, "landing")
    overrides.adopt(target)
    used = [stack.path, *(item.object for item in stack.marks)]
    free = [o for o in selected if o.type == "EMPTY" and o not in used and target not in movers(o)]
    if not free:
        trace, empty = read_trace(stack), builders.link("Mark", None)
        empty.empty_display_type, empty.location = "ARROWS", cursor
        empty.empty_display_size = EMPTY_SIZE * (trace.size if trace else 1.0)
        free = [empty]
    with suppress_updates():
        for obj in sorted(free, key=lambda each: each.name):
            item = stack.marks.add()
            item.object, item.frame = obj, bpy.context.scene.frame_current
    stack.active_mark = len(stack.marks) - 1
    on_setting_changed(target)


def move_mark(target: Object, step: int) -> None:
    """Move the selected mark so many places on in the list, as far as its ends allow."""
    stack = editable_stack(target)
    overrides.adopt(target)
    to = min(max(stack.active_mark + step, 0), len(stack.marks) - 1)
    stack.marks.move(stack.active_mark, to)
    stack.active_mark, stack.error_causes = to, ""  # they name rows by their place
    on_setting_changed(target)
