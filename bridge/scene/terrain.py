"""Cast rays on an object or a collection, as Blender evaluates it.

A mesh gets a BVH tree only when a ray comes near it, and copies of one mesh share that tree.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import product
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Object
from mathutils import Matrix, Vector
from mathutils.bvhtree import BVHTree

from ...core.errors import PosewrightError
from ...core.math import affine
from ...core.math.vec import Array
from ..system.cache import Cache
from ..system.fingerprint import Fingerprint
from .temp_scene import staged

_grounds: Cache["_Rays"] = Cache(3)  # building a tree takes longer than all the rest of a run
_DOWN, _UP = Vector((0, 0, -1)), Vector((0, 0, 1))
# Rays miss the round numbers on which the edges of a grid lie, or could slip between faces.
_RAY_OFFSET = np.array([1.3e-5, 0.7e-5, 0.0])
_CORNERS = np.array(list(product((0, 1), repeat=3)))
FLATTENED = 1e4  # a matrix's longest axis over its shortest: rays cannot be taken into its space
BOX_MARGIN = 1e-5  # of a box's distance from the origin, for the rounding of single precision
CELLS_IN_BLOCK = 32  # along a side: a cell's pieces are picked from its block's, and not from all


class _Shape:
    """A mesh whose tree is built when the first ray comes near. Any `world` matrix is applied."""

    def __init__(self, vertices: Array, triangles: Array, world: Array | None = None) -> None:
        self.vertices, self.triangles, self._world = vertices, triangles, world

    @cached_property
    def cast(self) -> Any:
        """The tree's `ray_cast`."""
        vertices, triangles = self.vertices, self.triangles
        if self._world is not None:
            vertices = affine.transform(self._world, vertices.astype(float))
            triangles = triangles[:, :: -1 if np.linalg.det(self._world[:3, :3]) < 0 else 1]
        tree = BVHTree.FromPolygons(vertices.tolist(), triangles.tolist(), all_triangles=True)
        return tree.ray_cast


class _Copy:
    """One of the places of a shape that several share. Rays are taken into the shape's space."""

    def __init__(self, shape: _Shape, world: Array) -> None:
        self._shape, self._inverse = shape, Matrix(np.linalg.inv(world).tolist())
        self._up = self._inverse.to_3x3() @ _UP

    def cast(self, point: Sequence[float], way: Vector) -> tuple[None, Any, None, float | None]:
        """Do as `ray_cast` straight up or down, but give only the distance and the normal's z."""
        _, normal, _, far = self._shape.cast(self._inverse @ Vector(point), self._up * way.z)
        if far is None:
            return None, None, None, None
        return None, (0.0, 0.0, normal.dot(self._up)), None, far / self._up.length


class _Rays:
    """Casts vertical rays on the pieces of a ground, which a grid of their boxes finds.

    Piece n is `shapes[kinds[n]]` under `worlds[n]`. Nothing is built until a ray enters its box.
    """

    def __init__(self, shapes: Sequence[_Shape], kinds: Array, worlds: Array) -> None:
        self._shapes, self._kinds, self._worlds = shapes, kinds, worlds
        self._shared = np.bincount(kinds) > 1
        self._pieces: dict[int, _Shape | _Copy] = {}
        self._blocks: dict[tuple[float, float], Array] = {}
        self._cells: dict[tuple[float, float], list[list[Any]]] = {}

    def caster(self) -> Any:
        """Return a function that does as `_Copy.cast` on the whole ground."""
        return self._piece(0).cast if len(self._kinds) == 1 else self._cast

    def _cast(self, point: Sequence[float], way: Vector) -> Any:
        (x, y, z), side, up = point, self._side, way.z > 0
        if (boxes := self._cells.get(cell := (x // side, y // side))) is None:
            boxes = self._cells[cell] = self._boxes_in(*cell)
        nearest: Any = (None, None, None, None)
        reach = math.inf
        for left, front, bottom, right, back, top, index in boxes:
            start, end = (bottom - z, top - z) if up else (z - top, z - bottom)
            if left <= x <= right and front <= y <= back and end >= 0 and start < reach:
                hit = self._piece(index).cast(point, way)
                if hit[3] is not None and hit[3] < reach:
                    nearest, reach = hit, hit[3]
        return nearest

    def _piece(self, index: int) -> _Shape | _Copy:
        if index not in self._pieces:
            kind, world = self._kinds[index], self._worlds[index]
            shape = self._shapes[kind]
            if self._shared[kind] and np.linalg.cond(world[:3, :3]) < FLATTENED:
                self._pieces[index] = _Copy(shape, world)
            else:
                self._pieces[index] = _Shape(shape.vertices, shape.triangles, world)
        return self._pieces[index]

    @cached_property
    def _boxes(self) -> Array:
        """The lowest and the highest corner of each piece in the world, (N, 6)."""
        ends = np.array([(s.vertices.min(axis=0), s.vertices.max(axis=0)) for s in self._shapes])
        corners = ends[:, _CORNERS, range(3)][self._kinds]
        corners = corners @ self._worlds[:, :3, :3].swapaxes(1, 2) + self._worlds[:, None, :3, 3]
        margin = BOX_MARGIN * np.abs(corners).max(axis=(1, 2))[:, None]
        return np.hstack([corners.min(axis=1) - margin, corners.max(axis=1) + margin])

    @cached_property
    def _side(self) -> float:
        """The side of a cell, which is about that of a usual piece."""
        return float(np.median((self._boxes[:, 3:5] - self._boxes[:, :2]).max(axis=1))) or 1.0

    def _boxes_in(self, column: float, row: float) -> list[list[Any]]:
        """List the box and number of each piece over a cell. The highest come first."""
        block = (column // CELLS_IN_BLOCK, row // CELLS_IN_BLOCK)
        if block not in self._blocks:
            everything = np.arange(len(self._kinds))
            self._blocks[block] = self._over(everything, block, CELLS_IN_BLOCK * self._side)
        found = self._over(self._blocks[block], (column, row), self._side)
        found = found[np.argsort(-self._boxes[found, 5])]
        return [[*self._boxes[index].tolist(), index] for index in found.tolist()]

    def _over(self, pieces: Array, square: tuple[float, float], side: float) -> Array:
        boxes, low = self._boxes[pieces], np.multiply(square, side)
        return pieces[((boxes[:, :2] <= low + side) & (boxes[:, 3:5] >= low)).all(axis=1)]


class MeshTerrain:
    """A Terrain that casts vertical rays on meshes. Points are (N, 3), in world space."""

    def __init__(self, name: str, rays: _Rays) -> None:
        self.name, self._cast = name, rays.caster()

    def below(self, points: Array) -> Array:
        """Return the height of the first face under each point, or NaN if there is none."""
        cast = self._cast
        drops = [cast(point, _DOWN)[3] for point in (points + _RAY_OFFSET).tolist()]
        return points[:, 2] - np.array(drops, float)

    def above(self, points: Array) -> Array:
        """Return the height of the first face over each point if it faces up, or else NaN."""
        hits = [self._cast(point, _UP) for point in (points + _RAY_OFFSET).tolist()]
        rises = [far if normal and normal[2] > 0 else None for _, normal, _, far in hits]
        return points[:, 2] + np.array(rises, float)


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
        digests: dict[int, str] = {}  # by mesh, so that one with many users is read once
        kinds, worlds = [], []
        for instance, address in _instances(objects, graph):
            if address not in digests:
                digests[address] = _digest(instance.object)
            if digests[address]:
                kinds.append(digests[address])
                worlds.append(np.array(instance.matrix_world))
        if not kinds:
            raise PosewrightError(
                f"The ground '{ground.name}' is empty: it has no faces to stand on. "
                "Pick a mesh, or a collection with one."
            )
        matrices = np.array(worlds)

        def read() -> _Rays:
            shapes: dict[str, _Shape] = {}
            for instance, address in _instances(objects, graph):
                if (digest := digests[address]) and digest not in shapes:
                    shapes[digest] = _shape(instance.object)
            numbers = {digest: number for number, digest in enumerate(shapes)}
            return _Rays([*shapes.values()], np.array([numbers[k] for k in kinds]), matrices)

        return MeshTerrain(ground.name, _grounds.get(Fingerprint(kinds, matrices), read))


def _instances(objects: Sequence[Object], graph: Any) -> Iterator[tuple[Any, int]]:
    """Yield each instance of a mesh, with that mesh's address. Curves and text give meshes too."""
    wanted = set(objects)
    for instance in graph.object_instances:
        obj = instance.object
        if obj.type == "MESH" and (instance.parent or obj).original in wanted:
            yield instance, obj.data.as_pointer()


@contextmanager
def mesh_of(evaluated: Any) -> Iterator[Any]:
    """Yield an evaluated object's mesh, even in Edit Mode, where its own mesh is empty."""
    editing = evaluated.original.mode == "EDIT"
    yield evaluated.to_mesh() if editing else evaluated.data
    if editing:
        evaluated.to_mesh_clear()


def _digest(evaluated: Any) -> str:
    """Sum up an object's mesh, or return "" if it has no faces."""
    with mesh_of(evaluated) as mesh:
        if not mesh.polygons:
            return ""
        corners = np.empty(len(mesh.loops), np.int32)
        mesh.attributes[".corner_vert"].data.foreach_get("value", corners)
        return str(Fingerprint(_vertices(mesh), corners, len(mesh.polygons)))


def _shape(evaluated: Any) -> _Shape:
    with mesh_of(evaluated) as mesh:
        triangles = np.empty((len(mesh.loop_triangles), 3), np.int32)
        mesh.loop_triangles.foreach_get("vertices", triangles.reshape(-1))
        return _Shape(_vertices(mesh), triangles)


def _vertices(mesh: Any) -> Array:
    vertices = np.empty((len(mesh.vertices), 3), np.float32)
    mesh.attributes["position"].data.foreach_get("vector", vertices.reshape(-1))
    return vertices
