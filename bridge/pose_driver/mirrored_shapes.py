"""Mirror corrective shape keys and weights, within a mesh or on to the other side's own."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.errors import PosewrightError
from ...core.math import affine, vec
from ...core.math.vec import Array
from ...core.pose_driver.unskin import size_of
from ...core.rig.mirror import Mirror
from ..rig import skinning
from .shapes import basis_of, nearest_of, offsets_of, require_keys_current

_MOST_ASYMMETRY = 0.02  # of the mesh's size
_COMPARED_VERTICES = 500  # that are looked at to tell whether two sides match
_SAME_WEIGHTS = 0.1  # the share of a vertex's weight that its mirror image may have on other bones


def _in_rig(rig: Object, mesh: Object) -> tuple[Array, Array]:
    """Return a mesh's vertices at rest in the armature's space, and the (4, 4) matrix to there."""
    to_rig = np.array(rig.matrix_world.inverted_safe() @ mesh.matrix_world)
    return affine.transform(to_rig, basis_of(mesh)), to_rig


def _partners(points: Array, among: Array, mirror: Mirror) -> tuple[Array, Array]:
    """Find which of `among` is nearest to each point's mirror image, and how far, in mesh sizes."""
    partners, gaps = nearest_of(among, mirror.reflect(points))
    return partners, gaps / size_of(among)


def _weights_of(mesh: Object, vertex: int) -> dict[str, float]:
    groups, own = mesh.vertex_groups, mesh.data.vertices[vertex].groups
    return {groups[each.group].name: each.weight for each in own if each.group < len(groups)}


def has_mirrored_weights(
    rig: Object, mesh: Object, name: str, other: Object, opposite: Mapping[str, str], mirror: Mirror
) -> bool:
    """Tell whether the vertices that a key moves have their mirror images' weights on `other`."""
    moved = np.flatnonzero(vec.norm(offsets_of(mesh, name)))
    if not len(moved := moved[:: len(moved) // _COMPARED_VERTICES + 1]):
        return True
    partners, _ = _partners(_in_rig(rig, mesh)[0][moved], _in_rig(rig, other)[0], mirror)

    def shares(weights: Mapping[str, float]) -> Counter[str]:
        own = {b: w for b, w in weights.items() if b in opposite and rig.data.bones[b].use_deform}
        return Counter({bone: each / (sum(own.values()) or 1) for bone, each in own.items()})

    differences = []
    for vertex, partner in zip(moved.tolist(), partners.tolist(), strict=True):
        image = shares({opposite.get(b, b): w for b, w in _weights_of(mesh, vertex).items()})
        differences.append(sum((image - shares(_weights_of(other, partner))).values()))
    return bool(np.percentile(differences, 90) < _SAME_WEIGHTS)


def mirror_weights(
    rig: Object, mesh: Object, bones: Collection[str], opposite: Mapping[str, str], mirror: Mirror
) -> None:
    """Where these bones have weight, give the other side all the weights of its mirror image.

    `opposite` names each bone's partner.
    """
    groups, vertices = mesh.vertex_groups, mesh.data.vertices
    if not (own := {groups[name].index for name in bones if name in groups}):
        return
    points, _ = _in_rig(rig, mesh)
    partners, gaps = _partners(points, points, mirror)
    names = groups.keys()
    weights = [{g.group: g.weight for g in v.groups if g.group < len(names)} for v in vertices]
    for name in (opposite[names[index]] for index in own):
        groups.new(name=name)
    for vertex in np.flatnonzero(gaps < _MOST_ASYMMETRY).tolist():
        had, image = weights[vertex], weights[partners[vertex]]
        if not any(image.get(index) for index in own):
            continue
        both = any(had.get(index) for index in own)  # the helpers overlap, and only one is new
        for index in () if both else (each for each in had if names[each] in opposite):
            groups[index].remove([vertex])
        for index, weight in image.items():
            if index in own or (not both and names[index] in opposite):
                other = opposite[names[index]]
                (groups.get(other) or groups.new(name=other)).add([vertex], weight, "REPLACE")


def _mesh_across(rig: Object, mesh: Object, moved: Array, mirror: Mirror) -> Object | None:
    """Find the mesh that has the mirror images of these vertices, trying the mesh itself first."""
    points = _in_rig(rig, mesh)[0][moved]
    points = points[:: len(points) // _COMPARED_VERTICES + 1]

    def gap(other: Object) -> float:
        return float(np.median(_partners(points, _in_rig(rig, other)[0], mirror)[1]))

    if gap(mesh) <= _MOST_ASYMMETRY:
        return mesh
    others = [m for m in skinning.meshes_of(rig) if m.data.vertices and not m.data.library]
    best = min(others, key=gap, default=None)
    return best if best and gap(best) <= _MOST_ASYMMETRY else None


def mirrored_points(rig: Object, mesh: Object, name: str, mirror: Mirror) -> tuple[Object, Array]:
    """Return the mesh on the other side, and the vertices, (n, 3), of its mirror image of a key."""
    require_keys_current(mesh)
    offsets = offsets_of(mesh, name)
    moved = vec.norm(offsets) > 0
    other = _mesh_across(rig, mesh, moved if moved.any() else ~moved, mirror)
    if (other := other or (None if moved.any() else mesh)) is None:
        raise PosewrightError(
            f"Shape key '{name}' cannot be mirrored, as '{mesh.name}' is not symmetric there. "
            "Make its other side by hand first."
        )
    require_keys_current(other)
    (own, to_rig), (points, other_to_rig) = _in_rig(rig, mesh), _in_rig(rig, other)
    to_other = np.linalg.inv(other_to_rig)
    moves = (
        offsets[_partners(points, own, mirror)[0]]
        @ (to_other[:3, :3] @ mirror.matrix @ to_rig[:3, :3]).T
    )
    return other, basis_of(other) + moves


def copy_key(had: Any, mesh: Object, name: str, points: Array) -> None:
    """Give a key the range of the key `had`, and these points, which need no mask."""
    keys = mesh.data.shape_keys
    key = keys.key_blocks[name]
    key.data.foreach_set("co", points.ravel())
    key.vertex_group, key.relative_key = "", keys.reference_key
    for end in ("slider_min", "slider_max", "slider_min"):  # each end limits the other
        setattr(key, end, getattr(had, end))
    mesh.data.update_tag()
