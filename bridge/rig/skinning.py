"""Find an armature's meshes, and the bone that moves each vertex most."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core.anim.skeleton import Skin
from ...core.math.affine import transform
from ...core.math.vec import Array
from ..system.bulk import read_floats
from ..system.cache import Cache
from ..system.fingerprint import Fingerprint
from . import surfaces

_MOST_VERTICES = 12_000  # weights come one by one, so a denser mesh is sampled
_CHECKED_VERTICES = 200  # and they are read again only if some of these have changed
_FEWEST_BONES = 5  # a hat or a sword on a bare skeleton is no skin
_FAINT_WEIGHT = 0.01  # less is a stray touch of the brush
_weight_tables: Cache[Array] = Cache(32)


def meshes_of(rig: Object) -> list[Object]:
    """List the meshes that the armature deforms, or that hang from its bones."""
    return [
        obj
        for obj in bpy.data.objects
        if obj.type == "MESH"
        and (deforms(rig, obj) or (obj.parent == rig and obj.parent_bone))
        and obj.users_collection  # a pose driver's pointer keeps one that has been deleted
    ]


def body_meshes_of(rig: Object) -> list[Object]:
    """List `meshes_of` the armature, and those that hang from its bones through other objects."""
    own = meshes_of(rig)
    carried = (each for obj in rig.children if obj.parent_bone for each in obj.children_recursive)
    return own + [m for m in carried if m.type == "MESH" and m.users_collection and m not in own]


def shape_keys_of(rig: Object) -> dict[str, Any]:
    """Return each set of shape keys that the character has, by the name of a mesh that uses it."""
    meshes = {mesh.data.shape_keys: mesh.name for mesh in meshes_of(rig)}
    return {name: keys for keys, name in meshes.items() if keys}


def deforms(rig: Object, obj: Object) -> bool:
    """Tell whether the armature deforms a mesh, by a modifier or as its parent."""
    modifiers: Any = obj.modifiers
    by_modifier = any(each.type == "ARMATURE" and each.object == rig for each in modifiers)
    return by_modifier or (obj.parent == rig and obj.parent_type == "ARMATURE")


def read_skin(rig: Object, index: dict[str, int], world: Array) -> Skin | None:
    """Read the vertices at rest, with the object at `world`. `index` numbers the bones by name."""
    points, owners, pieces, used = [], [], [], np.zeros(len(index), bool)
    for obj in body_meshes_of(rig):
        stride = len(obj.data.vertices) // _MOST_VERTICES + 1
        vertices = read_floats(obj.data.vertices, "co", 3)
        count, rigid = len(vertices[::stride]), not deforms(rig, obj)
        if not rigid:
            groups, table = obj.vertex_groups.keys(), _weight_table(obj, stride)
            local = rig.matrix_world.inverted_safe() @ obj.matrix_world
        elif socket := _socket(rig, obj):
            groups, local = [socket[0]], socket[1]
            table = np.column_stack([np.arange(count), np.zeros(count), np.ones(count)])
        else:
            continue
        follows = [n in index and (rigid or rig.data.bones[n].use_deform) for n in groups]
        bones = np.array([index[n] if f else -1 for n, f in zip(groups, follows, strict=True)], int)
        owner = _owners(table, bones, count, used)
        if rigid or any(each.type == "MIRROR" for each in obj.modifiers):
            used[bones[bones >= 0]] = True
        matrix = world @ np.array(local)
        points.append(transform(matrix, vertices[::stride][owner >= 0]))
        owners.append(owner[owner >= 0])
        pieces.append(surfaces.Piece(obj, rigid, matrix, vertices, stride, table, groups, bones))
    if used.sum() < _FEWEST_BONES:
        return None
    return Skin(np.concatenate(points), np.concatenate(owners), used, surfaces.joined(pieces))


def _socket(rig: Object, obj: Any) -> tuple[str, Matrix] | None:
    """Return the bone that carries an object, and the object's matrix in the armature at rest."""
    local = obj.matrix_parent_inverse @ obj.matrix_basis
    while obj.parent != rig:
        obj = obj.parent
        local = obj.matrix_parent_inverse @ obj.matrix_basis @ local
    if obj.parent_type != "BONE" or not (bone := rig.data.bones.get(obj.parent_bone)):
        return None
    tail = bone.matrix_local @ Matrix.Translation((0, bone.length, 0))
    return bone.name, local if bone.use_relative_parent else tail @ local


def _weight_table(obj: Object, stride: int) -> Array:
    """Return `_weights` of every `stride`th vertex, without the faint ones."""
    sample = _weights(obj.data.vertices, len(obj.data.vertices) // _CHECKED_VERTICES + 1)
    table = _weight_tables.get(
        Fingerprint(obj.data.session_uid, len(obj.data.vertices), sample),
        lambda: _weights(obj.data.vertices, stride),
    )
    kept: Array = table[(table[:, 2] > _FAINT_WEIGHT) & (table[:, 1] < len(obj.vertex_groups))]
    return kept


def _owners(table: Array, bones: Array, count: int, used: Array) -> Array:
    """Find the strongest bone of `count` vertices, or -1. Mark the bones met in `used`."""
    owner, bone = np.full(count, -1), bones[table[:, 1].astype(int)]
    owner[table[bone >= 0, 0].astype(int)] = bone[bone >= 0]
    used[bone[bone >= 0]] = True
    return owner


def weight_sums(obj: Object) -> dict[str, float]:
    """Add up each vertex group's weights, by its name. A dense mesh is sampled."""
    table = _weights(obj.data.vertices, len(obj.data.vertices) // _MOST_VERTICES + 1)
    sums = np.bincount(table[:, 1].astype(int), table[:, 2], len(obj.vertex_groups))
    return dict(zip(obj.vertex_groups.keys(), sums.tolist(), strict=False))


def forget_weights() -> None:
    """Read the weights again next time, as after a mesh has been edited."""
    _weight_tables.forget()


def _weights(vertices: Any, stride: int) -> Array:
    """Read rows of a vertex's number in the sample, a group and its weight, lightest first."""
    numbers: list[float] = []  # flat, as a tuple for each row would keep the collector busy
    for number, index in enumerate(range(0, len(vertices), stride)):
        for each in vertices[index].groups:
            numbers += number, each.group, each.weight
    table = np.fromiter(numbers, float, len(numbers)).reshape(-1, 3)
    return table[np.argsort(table[:, 2], kind="stable")]
