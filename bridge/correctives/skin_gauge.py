"""Measure how a mesh's linear skinning differs from a better deformation, on temporary copies."""

from collections.abc import Collection
from contextlib import ExitStack
from typing import Any

import bmesh
import numpy as np
from bpy.types import Object

from ...core.math import affine
from ...core.math.vec import Array
from ...core.pose_driver.unskin import size_of
from ..anim import actions
from ..pose_driver.shapes import clear_keys
from ..pose_driver.stand_in import deforming_copy
from ..system import bulk

_STEP = 0.05  # of the mesh's size, by which vertices are moved to see how the skinning follows
_SAME_PLACE = 1e-6  # of the mesh's size
_SMOOTHING = {"factor": 0.5, "iterations": 10}  # Blender's 5 rounds do little on a game's mesh


def better_modifiers(mesh: Object) -> list[Any]:
    """List the modifiers that make a mesh's skinning other than linear, in viewport or render."""
    shown: list[Any] = [each for each in mesh.modifiers if each.show_viewport or each.show_render]
    return [
        each
        for each in shown
        if each.type == "CORRECTIVE_SMOOTH" or getattr(each, "use_deform_preserve_volume", False)
    ]


def switch(modifier: Any, on: bool) -> None:
    """Switch an Armature modifier's Preserve Volume, or all of another modifier."""
    if modifier.type == "ARMATURE":
        modifier.use_deform_preserve_volume = on
    else:
        modifier.show_viewport = modifier.show_render = on


def _points(data: Any) -> Array:
    points = np.empty((len(data.vertices), 3), np.float32)
    data.attributes["position"].data.foreach_get("vector", points.ravel())
    return points


def _twins(data: Any) -> Array:
    """Give each vertex the first that has its place and weights, as along a split seam."""
    points, firsts = bulk.read_floats(data.vertices, "co", 3), dict[Any, int]()
    places = np.round(points / (_SAME_PLACE * size_of(points))).astype(np.int64).tolist()
    weights = ({(g.group, round(g.weight, 3)) for g in v.groups if g.weight} for v in data.vertices)
    marks = ((*place, frozenset(own)) for place, own in zip(places, weights, strict=True))
    return np.array([firsts.setdefault(mark, number) for number, mark in enumerate(marks)])


class SkinGauge:
    """Copies of one mesh in a temporary scene, which `undo` removes.

    Vertices at one place with the same weights are one point, so that no seam can open. `point_of`
    has each vertex's point. Lengths are in the mesh object's space.
    """

    def __init__(self, mesh: Object, scene: Any, undo: ExitStack) -> None:
        """Copy a mesh. The rig must be at rest."""
        self.mesh, self._scene, self._undo = mesh, scene, undo
        self._twins = _twins(mesh.data)
        self._firsts, self.point_of, self.counts = np.unique(
            self._twins, return_inverse=True, return_counts=True
        )
        self._mixed = self._copy(mesh, keys=True)
        self._mixed.modifiers.clear()
        scene.frame_set(scene.frame_current)
        self._mix = self._evaluated(self._mixed)
        self.size = size_of(self._mix.astype(float))
        keys = self._mixed.data.shape_keys
        self._is_driven = bool(keys and keys.animation_data and keys.animation_data.drivers)
        self._linear = [self._skinned(each) for each in np.eye(4)[:, 1:] * _STEP * self.size]
        self._better: Any = None
        self._at_rest = np.zeros((len(self.counts), 3), np.float32)

    def _copy(self, obj: Object, keys: bool) -> Any:
        copy = deforming_copy(obj, self._undo)
        data = copy.data
        if data.shape_keys and not keys:
            clear_keys(copy)
        elif data.shape_keys and data.shape_keys.animation_data:
            actions.assign(data.shape_keys, None)
            data.shape_keys.animation_data.use_nla = False
        self._scene.collection.objects.link(copy)
        return copy

    def _skinned(self, offset: Array, smooths: bool = False) -> Any:
        """Copy the mesh with linear skinning. With `smooths` it keeps Corrective Smooth, off."""
        copy = self._copy(self.mesh, keys=False)
        copy.animation_data_clear()  # which might switch a modifier on again
        copy.data.vertices.foreach_set("co", (self._mix + offset).astype(np.float32).ravel())
        copy.data.update()
        for modifier in list(copy.modifiers):
            if modifier.type == "ARMATURE":
                modifier.show_viewport = modifier.show_viewport or modifier.show_render
                switch(modifier, False)
            elif smooths and modifier.type == "CORRECTIVE_SMOOTH":
                switch(modifier, False)
            else:
                copy.modifiers.remove(modifier)
        return copy

    def compare_with_modifiers(self, names: Collection[str]) -> None:
        """Take as better the mesh with these of its `better_modifiers` on."""
        self._better = self._skinned(np.zeros(3), smooths=True)
        for modifier in (each for each in self._better.modifiers if each.name in names):
            switch(modifier, True)

    def compare_with_smoothing(self) -> None:
        """Take as better the mesh with a Corrective Smooth added, and its split seams joined."""
        self._better, joined = self._skinned(np.zeros(3)), bmesh.new()
        joined.from_mesh(self._better.data)
        vertices: Any = list(joined.verts)
        merged = {vertices[a]: vertices[b] for a, b in enumerate(self._twins.tolist()) if a != b}
        bmesh.ops.weld_verts(joined, targetmap=merged)
        joined.to_mesh(self._better.data)
        joined.free()
        modifier = self._better.modifiers.new("Smooth", "CORRECTIVE_SMOOTH")
        for name, value in _SMOOTHING.items():
            setattr(modifier, name, value)

    def compare_with_object(self, other: Object, ignored: Collection[str]) -> None:
        """Take as better another object with the same vertices, less its `ignored` shape keys."""
        self._better = self._copy(other, keys=True)
        keys = self._better.data.shape_keys
        for key in (each for each in (keys.key_blocks if keys else ()) if each.name in ignored):
            keys.driver_remove(key.path_from_id("value"))
            key.mute = True

    def _evaluated(self, obj: Object) -> Array:
        return _points(obj.evaluated_get(self._scene.view_layers[0].depsgraph).data)

    def _better_points(self) -> Array:
        graph = self._scene.view_layers[0].depsgraph
        points = self._evaluated(self._better)
        if len(points) > len(self.counts):
            sums = [np.bincount(self.point_of, each) for each in points.T]
            points = np.stack(sums, axis=-1) / self.counts[:, None]
        own, other = (each.evaluated_get(graph) for each in (self._linear[0], self._better))
        within = np.array(own.matrix_world.inverted_safe() @ other.matrix_world)
        return affine.transform(within, points).astype(np.float32)

    def zero(self) -> Array:
        """Take the evaluated pose as rest, and return the gaps that there are even so."""
        self._at_rest = self._better_points() - self.skinned()
        return self._at_rest

    def skinned(self) -> Array:
        """Return the linearly skinned points in the evaluated pose, (points, 3)."""
        points: Array = self._evaluated(self._linear[0]).take(self._firsts, axis=0)
        return points

    def read(self, points: Array) -> tuple[Array, Array, Array]:
        """Measure these of the points in the evaluated pose.

        Returns their moves to the better deformation and the moves that driven shape keys make,
        both (n, 3), and the slopes of the skinning, (n, 3, 3), as `fitting.Samples` has them.
        """
        vertices = self._firsts[points]
        own, *moved = (self._evaluated(each).take(vertices, axis=0) for each in self._linear)
        slopes = np.stack([each - own for each in moved], axis=1) / np.float32(_STEP * self.size)
        gaps, added = self._better_points().take(points, axis=0) - own, np.zeros_like(own)
        if np.abs(self._at_rest).max() > _SAME_PLACE * self.size:
            gaps -= np.einsum("vi,vij->vj", self._at_rest[points], slopes)
        if self._is_driven:
            mixed = (self._evaluated(self._mixed) - self._mix).take(vertices, axis=0)
            added = np.einsum("vi,vij->vj", mixed, slopes)
        return gaps, added, slopes
