"""Add data to the user's session without disturbing it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
from bpy.types import ID, Object

_SCENE_TIMES = ("frame_start", "frame_end", "frame_current", "frame_subframe")
_WINDOW_DATA = ("window_managers", "screens", "workspaces", "shape_keys", "all_ids")


def data_blocks() -> set[ID]:
    """Return every datablock that an import can add, and that can be removed by itself."""
    kinds: Any = bpy.data.bl_rna.properties
    names = [k.identifier for k in kinds if k.type == "COLLECTION"]
    return {each for name in names if name not in _WINDOW_DATA for each in getattr(bpy.data, name)}


@contextmanager
def undisturbed() -> Iterator[None]:
    """Run the block in Object Mode with nothing selected.

    The frame rate, frame range, current frame, selection and mode are put back afterwards.
    """
    scene, layer = bpy.context.scene, bpy.context.view_layer
    active, selected = layer.objects.active, list(layer.objects.selected)
    mode = active.mode if active else "OBJECT"
    in_mode = [obj for obj in layer.objects if obj and obj.mode == mode != "OBJECT"]
    with ExitStack() as undo:
        undo.callback(_select, selected, active)
        if in_mode:
            _set_mode("OBJECT")
            undo.callback(_set_mode, mode)
            undo.callback(_select, in_mode, active)
        _select([], None)
        kept: list[tuple[Any, str]] = [(scene, name) for name in _SCENE_TIMES]
        kept += [(scene.render, "fps"), (scene.render, "fps_base")]
        for owner, name in (*kept, (layer, "active_layer_collection")):
            undo.callback(_put_back, owner, name, getattr(owner, name))
        layer.active_layer_collection = layer.layer_collection  # the user's may be hidden
        yield


def _put_back(owner: Any, name: str, value: Any) -> None:
    if getattr(owner, name) != value:  # setting the frame would drop a pose that is not keyed
        setattr(owner, name, value)


def _set_mode(mode: Any) -> None:
    bpy.ops.object.mode_set(mode=mode)


def _select(objects: list[Object], active: Object | None) -> None:
    layer = bpy.context.view_layer
    layer.update()
    for obj in list(layer.objects.selected):
        obj.select_set(False)
    for obj in objects:
        obj.select_set(True)
    layer.objects.active = active
