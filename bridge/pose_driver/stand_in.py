"""Have Blender deform any vertices as it would a mesh's own, leaving that mesh alone."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.math.vec import Array
from ..system import bulk
from . import shapes

# The modifiers that keep a mesh's vertices, and whose result depends on the pose alone.
DEFORMING = frozenset(
    {
        *("ARMATURE", "CAST", "CORRECTIVE_SMOOTH", "CURVE", "DISPLACE", "HOOK", "LAPLACIANDEFORM"),
        *("LAPLACIANSMOOTH", "LATTICE", "MESH_DEFORM", "SHRINKWRAP", "SIMPLE_DEFORM", "SMOOTH"),
        *("SURFACE_DEFORM", "VERTEX_WEIGHT_EDIT", "VERTEX_WEIGHT_MIX", "VERTEX_WEIGHT_PROXIMITY"),
        "WARP",
    }
)


class StandIn:
    """A temporary copy of a mesh with only its deforming modifiers, in the rig's current pose.

    Vertices are (n, 3), in the mesh object's space.
    """

    def __init__(self, deformed: Object, plain: Object) -> None:
        self.object, self._plain = deformed, plain
        self._offsets = shapes.add_key(deformed, "Posewright scratch")
        self._offsets.value = 1.0
        self.basis = shapes.basis_of(deformed)
        self._offsets.data.foreach_set("co", self.basis.astype(np.float32).ravel())
        self._added = np.zeros_like(self.basis)

    def mix(self) -> Array:
        """Return the vertices with the shape keys applied, and no modifier."""
        return evaluated_points(self._plain) - self._added

    def values(self) -> dict[str, float]:
        """Return how much each shape key is applied."""
        keys = self.object.data.shape_keys.evaluated_get(bpy.context.evaluated_depsgraph_get())
        return {key.name: 0.0 if key.mute else key.value for key in keys.key_blocks[1:]}

    def posed(self, points: Array | None = None) -> Array:
        """Return the mesh as it looks, or as it would if `points` took the place of its `mix`."""
        added = np.zeros_like(self.basis) if points is None else points - self.mix()
        if not np.array_equal(added, self._added):
            self._added = added
            self._offsets.data.foreach_set("co", (self.basis + added).astype(np.float32).ravel())
            self.object.data.shape_keys.update_tag()
        return evaluated_points(self.object)


def evaluated_points(obj: Object) -> Array:
    seen = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return bulk.read_floats(seen.data.vertices, "co", 3)


def deforming_copy(mesh: Object, undo: ExitStack) -> Any:
    """Copy a mesh object and its data with only its `DEFORMING` modifiers, until `undo` runs."""
    data: Any = mesh.data.copy()
    undo.callback(bpy.data.meshes.remove, data)
    copy: Any = mesh.copy()
    undo.callback(bpy.data.objects.remove, copy)
    copy.data, copy.hide_viewport, copy.show_only_shape_key = data, False, False
    for modifier in [each for each in copy.modifiers if each.type not in DEFORMING]:
        copy.modifiers.remove(modifier)
    return copy


@contextmanager
def stand_in_for(mesh: Object) -> Iterator[StandIn]:
    with ExitStack() as undo:
        deformed = deforming_copy(mesh, undo)
        plain = bpy.data.objects.new("Posewright scratch", deformed.data)
        undo.callback(bpy.data.objects.remove, plain)
        skinning = [each for each in deformed.modifiers if each.type == "ARMATURE"]
        if not any(each.show_viewport for each in skinning):  # it is off only for a look at rest
            for each in skinning[:1]:
                each.show_viewport = True
        for obj in (deformed, plain):
            bpy.context.scene.collection.objects.link(obj)
        yield StandIn(deformed, plain)
