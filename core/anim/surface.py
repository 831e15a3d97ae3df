"""An armature's meshes at rest, as they are read from a file."""

from dataclasses import dataclass

from ..math.vec import Array


@dataclass(frozen=True, eq=False)
class Surface:
    """Vertices with their weights, and the triangles between them, in the world.

    A dense mesh gives only some of its vertices, and the triangles that have one of those.
    """

    points: Array  # (N, 3)
    point_meshes: Array  # (N,) which of `meshes` each is in
    meshes: tuple[str, ...]
    rigid: Array  # (M,) bool: the mesh hangs from a bone, and is not skinned
    hidden: Array  # (M,) bool: it is not rendered
    weights: Array  # (K, 3) rows of a point, one of `groups`, and the weight
    groups: tuple[str, ...]  # a rigid mesh has one, which is named after its bone
    group_bones: Array  # (G,) the bone that each group follows, or -1
    triangles: Array  # (T, 3, 3) corners
    corners: Array  # (T, 3) the point whose weights each corner has
