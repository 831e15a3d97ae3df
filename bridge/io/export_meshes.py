"""Have both exporters treat modifiers alike.

Left alone, glTF ignores them, and FBX applies them and drops the mesh's shape keys to do so.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import bpy
from bpy.types import Object

from ...core.errors import listing
from ..scene.temp_scene import overridden


@contextmanager
def modifiers_applied(objects: Iterable[Object]) -> Iterator[list[str]]:
    """Apply all of the meshes' modifiers but Armature until the block ends, and yield warnings."""
    warnings = []
    with ExitStack() as undo:
        for obj in (each for each in objects if each.type == "MESH"):
            live = [each for each in obj.modifiers if each.show_viewport]
            if not (others := [each for each in live if each.type != "ARMATURE"]):
                continue
            if obj.data.shape_keys:
                warnings.append(
                    f"'{obj.name}' is written without {listing(each.name for each in others)}, "
                    "since applying a modifier would lose its shape keys."
                )
            else:
                with ExitStack() as unposed:
                    for each in (each for each in live if each.type == "ARMATURE"):
                        unposed.enter_context(overridden(each, "show_viewport", False))
                    graph = bpy.context.evaluated_depsgraph_get()
                    mesh = bpy.data.meshes.new_from_object(
                        obj.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph
                    )
                undo.callback(bpy.data.meshes.remove, mesh)
                undo.enter_context(overridden(obj, "data", mesh))
            for each in others:
                undo.enter_context(overridden(each, "show_viewport", False))
                undo.enter_context(overridden(each, "show_render", False))
        bpy.context.view_layer.update()
        yield warnings
