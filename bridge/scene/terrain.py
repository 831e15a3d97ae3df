"""Cast rays on an object or a collection, as Blender evaluates it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Object
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from ...core.errors import PosewrightError
from ...core.math import affine
from ...core.math.vec import Array
from ..system import bulk
from ..system.cache import Cache
from ..system.fingerprint import Fingerprint
from .temp_scene import staged

_trees: Cache[BVHTree] = Cache(3)  # building one takes longer than all the rest of a run
_DOWN, _UP = Vector((0, 0, -1)), Vector((0, 0, 1))
# Rays miss the round numbers on which the edges of a grid lie, or could slip between faces.
_RAY_OFFSET = np.array([1.3e-5, 0.7e-5, 0.0])


class MeshTerrain:
    """A Terrain that casts vertical rays on a mesh. Points are (N, 3), in world space."""

    def __init__(self, name: str, tree: BVHTree) -> None:
        self.name, self._cast = name, tree.ray_cast

    def below(self, points: Array) -> Array:
        """Return the height of the first face under each point, or NaN if there is none."""
        cast = self._cast
        drops = [cast(point, _DOWN)[3] for point in (points + _RAY_OFFSET).tolist()]
        return points[:, 2] - np.array(drops, float)

    def above(self, points: Array) -> Array:
        """Return the height of the first face over each point if it faces up, or else NaN."""
        hits: list[Any] = [self._cast(point, _UP) for point in (points + _RAY_OFFSET).tolist()]
        return np.array([at.z if at and normal.z > 0 else math.nan for at, normal, *_ in hits])


def ground_objects(ground: Object | Collection, rig: Object) -> list[Object]:
    """List the ground's objects, leaving out the character and any other characters."""
    objects = ground.all_objects if isinstance(ground, Collection) else [ground]
    return [
        obj
        for obj in objects
        if obj.type != "ARMATURE" and obj.parent != rig and not obj.find_armature()
    ]


def read_terrain(ground: Object | Collection, rig: Object) -> MeshTerrain:
    """Make a terrain of the evaluated ground, reusing the last one if its mesh is unchanged."""
    objects = ground_objects(ground, rig)
    if isinstance(ground, Object) and not objects:
        raise PosewrightError(f"The ground '{ground.name}' is part of a character. Pick another.")
    with ExitStack() as stage:
        graph = bpy.context.evaluated_depsgraph_get()
        if not all(obj.visible_get() for obj in objects):
            layer = stage.enter_context(staged(objects)).view_layers[0]
            layer.update()
            graph = layer.depsgraph
        digest, faces = Fingerprint(), 0
        for mesh, world in _meshes(objects, graph):
            corners = np.empty(len(mesh.loops), np.int32)
            mesh.attributes[".corner_vert"].data.foreach_get("value", corners)
            faces += len(mesh.polygons)
            digest.add(world, _vertices(mesh), corners, faces)
        if not faces:
            raise PosewrightError(
                f"The ground '{ground.name}' is empty: it has no faces to stand on. "
                "Pick a mesh, or a collection with one."
            )
        return MeshTerrain(ground.name, _trees.get(digest, lambda: _tree(objects, graph)))


def _meshes(objects: Sequence[Object], graph: Any) -> Iterator[tuple[Any, Array]]:
    """Yield each evaluated mesh with its world matrix. Curves and text give meshes too."""
    wanted = set(objects)
    for instance in graph.object_instances:
        obj = instance.object
        if obj.type == "MESH" and (instance.parent or obj).original in wanted:
            with mesh_of(obj) as mesh:
                if mesh.polygons:
                    yield mesh, np.array(instance.matrix_world)


@contextmanager
def mesh_of(evaluated: Any) -> Iterator[Any]:
    """Yield an evaluated object's mesh, even in Edit Mode, where its own mesh is empty."""
    editing = evaluated.original.mode == "EDIT"
    yield evaluated.to_mesh() if editing else evaluated.data
    if editing:
        evaluated.to_mesh_clear()


def _vertices(mesh: Any) -> Array:
    return bulk.read_floats(mesh.attributes["position"].data, "vector", 3)


def _tree(objects: Sequence[Object], graph: Any) -> BVHTree:
    vertices: list[Any] = []
    faces: list[Any] = []
    for mesh, world in _meshes(objects, graph):
        triangles = np.empty((len(mesh.loop_triangles), 3), np.int32)
        mesh.loop_triangles.foreach_get("vertices", triangles.reshape(-1))
        mirrored = affine.scale_of(world) < 0
        faces += (triangles[:, :: -1 if mirrored else 1] + len(vertices)).tolist()
        vertices += affine.transform(world, _vertices(mesh)).tolist()
    return BVHTree.FromPolygons(vertices, faces, all_triangles=True)
