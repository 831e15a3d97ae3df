"""Keep the vertices of an approved pose in a mesh datablock, which no object uses."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.math import affine, vec
from ...core.math.vec import Array
from ...core.pose_driver.unskin import size_of
from ..system import bulk
from ..system.fingerprint import Fingerprint
from .shapes import nearest_of
from .stand_in import DEFORMING

_SAME_PLACE = 1e-5  # of the mesh's size, for a vertex to count as the one that was there
_VERTICES_AT_ONCE = 2000  # whose weights are read between two redraws


@dataclass(frozen=True, eq=False)
class ApprovedShape:
    """A mesh's vertices, each (n, 3) in the object's space, when a pose was approved."""

    posed: Array
    mix: Array  # with its shape keys applied, and no modifier
    basis: Array
    moved: Array  # (n,), whether the target's pose or its key moved each
    rests: Mapping[str, Array]  # the rotation at rest, (4,), of each bone that was posed


def write(name: str, shape: ApprovedShape) -> Any:
    data: Any = bpy.data.meshes.new(f".{name} Approved")
    data.vertices.add(len(shape.posed))
    data.vertices.foreach_set("co", shape.posed.astype(np.float32).ravel())
    for key, points in (("mix", shape.mix), ("basis", shape.basis)):
        attribute = data.attributes.new(key, "FLOAT_VECTOR", "POINT")
        attribute.data.foreach_set("vector", points.astype(np.float32).ravel())
    attribute = data.attributes.new("moved", "FLOAT", "POINT")
    attribute.data.foreach_set("value", shape.moved.astype(np.float32))
    data["rests"] = json.dumps({bone: each.tolist() for bone, each in shape.rests.items()})
    return data


def read(data: Any) -> ApprovedShape:
    mix, basis = (bulk.read_floats(data.attributes[k].data, "vector", 3) for k in ("mix", "basis"))
    moved = bulk.read_floats(data.attributes["moved"].data, "value") > 0
    rests = {bone: np.array(each) for bone, each in json.loads(data["rests"]).items()}
    return ApprovedShape(bulk.read_floats(data.vertices, "co", 3), mix, basis, moved, rests)


def rest_rotations(rig: Object, names: Iterable[str]) -> dict[str, Array]:
    bones = filter(None, map(rig.data.bones.get, names))
    return {bone.name: affine.rotation_of(np.array(bone.matrix_local)) for bone in bones}


def same_vertices(shape: ApprovedShape, basis: Array) -> Array | None:
    """Find each of a mesh's vertices in an approved shape, or -1 for one that is new.

    Returns None if most have moved, as when a scale has been applied.
    """
    near = _SAME_PLACE * size_of(basis)
    if len(basis) == len(shape.basis) and np.median(vec.norm(basis - shape.basis)) < near:
        return np.arange(len(basis))
    nearest, gaps = nearest_of(shape.basis, basis)
    found = np.where(gaps < near, nearest, -1)
    return found if np.mean(found >= 0) > 0.5 else None


def skin_digests(rig: Object, mesh: Object) -> Iterator[str]:
    """Sum up how a rig deforms a mesh. Yields "" between parts of the work, and then the sum."""
    groups: Any = mesh.vertex_groups
    bones = {g.index: b for g in groups if (b := rig.data.bones.get(g.name)) and b.use_deform}
    modifiers: Any = [each for each in mesh.modifiers if each.type in DEFORMING]
    digest = Fingerprint(
        [
            (
                m.type,
                m.show_viewport or m.type == "ARMATURE",
                getattr(m, "use_deform_preserve_volume", 0),
            )
            for m in modifiers
        ],
        # Adding a bone rounds the others' matrices anew.
        [np.round(np.array(bone.head_local) + 0.00003, 4).tolist() for bone in bones.values()],
    )
    for first in range(0, len(mesh.data.vertices), _VERTICES_AT_ONCE):
        for vertex in mesh.data.vertices[first : first + _VERTICES_AT_ONCE]:
            digest.add([(g.group, g.weight) for g in vertex.groups if g.group in bones])
        yield ""
    yield str(digest)
