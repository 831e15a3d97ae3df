"""Edit Body Contact's touches and shape for the sidebar, and update the result."""

import numpy as np
from bpy.types import Object

from ...bridge.rig.skinning import body_meshes_of
from ...core.rig.body.model import other_side
from ...core.skin.touches import Touch, with_touch
from ...properties import recipe as stored
from ...properties.stack_json import read_trace
from ...properties.updates import suppress_updates
from .bake import editable_stack
from .edit import source_frame
from .lifecycle import on_setting_changed


def add_touch(target: Object, side: str, part: str, frame: int, length: int) -> None:
    """Add a touch that starts at this frame of the result, and stop detecting touches."""
    stack = editable_stack(target)
    start, trace = source_frame(stack, frame), read_trace(stack)
    if trace and (steps := np.diff(trace.source_frames[trace.index(frame) :][: length + 1])).size:
        start -= length * bool(np.median(steps) < 0)  # where the source plays backwards
    if stored.read_recipe(stack).mirrors:  # the list has the source's sides
        side, part = other_side(f".{side}")[1:], other_side(part)
    added = Touch(side, part, start, start + length)
    stored.write_touches(stack, with_touch(stored.read_touches(stack), added))
    stack.touches_edited, stack.active_touch = True, stored.read_touches(stack).index(added)
    on_setting_changed(target)


def detect_touches(target: Object) -> None:
    """Drop any edits to the touches, and detect them again."""
    editable_stack(target).touches_edited = False
    on_setting_changed(target)


def shape_names(target: Object) -> list[str]:
    """List the character's meshes, and then their vertex groups."""
    meshes = body_meshes_of(target)
    groups = sorted({group.name for mesh in meshes for group in mesh.vertex_groups})
    return list(dict.fromkeys([*sorted(mesh.name for mesh in meshes), *groups]))


def add_shape_part(target: Object, name: str, include: bool) -> None:
    """Include or exclude a mesh or a vertex group, in place of any row for it."""
    stack = editable_stack(target)
    names = [item.name for item in stack.shape_parts]
    with suppress_updates():
        item = stack.shape_parts[names.index(name)] if name in names else stack.shape_parts.add()
        item.name, item.include = name, include
    stack.active_shape_part = [*names, name].index(name)
    on_setting_changed(target)
