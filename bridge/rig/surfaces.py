"""Join the meshes of a character into the one Surface that its shape is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.anim.surface import Surface
from ...core.math.affine import transform
from ...core.math.vec import Array
from ...core.rig import names


@dataclass(frozen=True, eq=False)
class Piece:
    """One mesh, of which every `stride`th vertex has had its weights read."""

    obj: Object
    rigid: bool
    matrix: Array  # (4, 4) to the world, at rest
    vertices: Array  # (V, 3) all of them, in its own space
    stride: int
    weights: Array  # as in Surface
    groups: Sequence[str]
    bones: Array  # (G,) the bone of each group, or -1


def joined(pieces: Sequence[Piece]) -> Surface:
    """Join meshes, with the halves that their Mirror modifiers add."""
    meshes = list(dict.fromkeys(piece.obj for piece in pieces))
    points, point_meshes, weights, triangles, corners = [], [], [], [], []
    groups: list[str] = []
    bones: list[int] = []
    count = 0
    for piece in (half for whole in pieces for half in _with_mirrored(whole)):
        vertices = transform(piece.matrix, piece.vertices).astype(np.float32)
        faces, own_corners = _triangles(piece)
        points.append(vertices[:: piece.stride])
        point_meshes.append(np.full(len(points[-1]), meshes.index(piece.obj)))
        weights.append(piece.weights + np.array([count, len(groups), 0]))
        triangles.append(vertices[faces])
        corners.append(own_corners + count)
        count += len(points[-1])
        groups += piece.groups
        bones += piece.bones.tolist()
    return Surface(
        points=np.concatenate(points),
        point_meshes=np.concatenate(point_meshes),
        meshes=tuple(obj.name for obj in meshes),
        rigid=np.array([piece.rigid for piece in pieces]),
        hidden=np.array([obj.hide_render for obj in meshes]),
        weights=np.concatenate(weights),
        groups=tuple(groups),
        group_bones=np.array(bones, int),
        triangles=np.concatenate(triangles),
        corners=np.concatenate(corners),
    )


def _triangles(piece: Piece) -> tuple[Array, Array]:
    """Return the triangles that have a vertex with weights, and each corner's row of those."""
    listed = piece.obj.data.loop_triangles
    faces = np.empty(3 * len(listed), np.int32)
    listed.foreach_get("vertices", faces)
    rows, skipped = np.divmod(faces.reshape(-1, 3), piece.stride)
    any_row = np.where(skipped == 0, rows, -1).max(axis=1, keepdims=True)
    kept = any_row[:, 0] >= 0
    return faces.reshape(-1, 3)[kept], np.where(skipped == 0, rows, any_row)[kept]


def _with_mirrored(piece: Piece) -> list[Piece]:
    halves, modifiers = [piece], list[Any](piece.obj.modifiers)
    for modifier in (each for each in modifiers if each.type == "MIRROR" and each.show_render):
        plane = np.eye(4)
        if modifier.mirror_object:
            own = piece.obj.matrix_world.inverted_safe()
            plane = np.array(own @ modifier.mirror_object.matrix_world)
        partners = names.partners(piece.groups) if modifier.use_mirror_vertex_groups else {}
        across = np.array([piece.groups.index(partners.get(n, n)) for n in piece.groups], int)
        for axis in np.flatnonzero(modifier.use_axis[:]):
            flip = plane @ np.diag(np.where(np.arange(4) == axis, -1, 1)) @ np.linalg.pinv(plane)
            halves += [_image(half, flip, across) for half in halves]
    return halves


def _image(piece: Piece, flip: Array, across: Array) -> Piece:
    weights = piece.weights.copy()
    weights[:, 1] = across[weights[:, 1].astype(int)]
    return replace(piece, vertices=transform(flip, piece.vertices), weights=weights)
