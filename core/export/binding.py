"""Tie Blender's bones and objects to a file's nodes, and move the nodes as those move."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..math import affine
from ..math.vec import Array
from .nodes import NodeTree, Transforms, size_of

SAME_PLACE = 2e-4  # share of a shape's size; single precision and importers lose less than this
_SAME_SCALE = 1e-3
_KEPT_BYTES = 55  # of a name that is too long for Blender
_NUMBERED = re.compile(r"\.\d{3,}$")


@dataclass(frozen=True, eq=False)
class Binding:
    """The node of each part, which is a bone or an object. The armature object is the last part.

    A node's world matrix is `to_file` @ its part's world matrix @ its offset.
    """

    nodes: Array  # (P,) -1 where the file has none
    offsets: Array  # (P, 4, 4)
    to_file: Array  # (4, 4) from Blender's world to the file's
    home: Array  # (4, 4) where the armature object is in the file's default pose

    @property
    def carrier(self) -> int:
        """The node that moves as the armature object does, or -1 if the top bones must."""
        return int(self.nodes[-1])


def pose_nodes(tree: NodeTree, binding: Binding, worlds: Array) -> Transforms:
    """Find every node's transforms from its parent, (F, N, ...), from (F, P, 4, 4) world matrices.

    A node with no part keeps its default. One that would need shear is as near as it can be, and
    its children make up for that.
    """
    frames, bound = len(worlds), binding.nodes >= 0
    part_of, parents = np.full(len(tree.names), -1), np.array(tree.parents, int)
    part_of[binding.nodes[bound]] = np.flatnonzero(bound)
    out = Transforms(*(np.repeat(each[None], frames, 0) for each in vars(tree.default).values()))
    local, signs = tree.default.matrices(), np.where(tree.default.scale < 0, -1.0, 1.0)
    world = np.tile(np.eye(4), (frames, len(parents) + 1, 1, 1))  # the last is the file's own
    for level in tree.levels:
        world[:, level] = world[:, parents[level]] @ local[level]
        if not len(nodes := level[part_of[level] >= 0]):
            continue
        wanted = binding.to_file @ worlds[:, part_of[nodes]] @ binding.offsets[part_of[nodes]]
        above = world[:, parents[nodes]]
        inverse, seen = affine.inverse(above)
        relative = np.where(seen[..., None, None], inverse @ wanted, local[nodes])
        found = Transforms.of(relative, signs[nodes])
        for name, values in vars(found).items():
            getattr(out, name)[:, nodes] = values
        world[:, nodes] = above @ found.matrices()
    _restore_scales(tree, binding, out)
    return out


def _restore_scales(tree: NodeTree, binding: Binding, motion: Transforms) -> None:
    """Give back their scale to the joints that have one in the file, and none in Blender.

    A rest pose in Blender holds no scale, so clearing the pose loses it. If it is the scale of the
    whole body, the body's travel is scaled with it.
    """
    nodes = binding.nodes[:-1][binding.nodes[:-1] >= 0]
    scaled = np.abs(tree.default.scale[nodes] - 1).max(axis=-1) > _SAME_SCALE
    plain = np.abs(motion.scale[:, nodes] - 1).max(axis=(0, 2)) < _SAME_SCALE
    for node in nodes[scaled & plain].tolist():
        motion.scale[:, node] = scale = tree.default.scale[node]
        if 2 * sum(node in tree.above(each) for each in nodes.tolist()) > len(nodes):
            for each in (node, *tree.above(node)):
                fixed = 0.0 if each in nodes else tree.default.translation[each]
                moved = motion.translation[:, each] - fixed
                motion.translation[:, each] = fixed + moved * np.abs(scale).max()


def is_imported_name(name: str, original: str) -> bool:
    """Tell whether Blender may have made `name` of the `original`, by numbering or cutting it."""
    stem = _NUMBERED.sub("", name)
    cut = original.encode()[:_KEPT_BYTES].decode(errors="ignore")
    return original in (name, stem) or (cut != original and stem.startswith(cut))


def match_bones(
    node_names: Sequence[str],
    node_parents: Sequence[int],
    names: Sequence[str],
    parents: Sequence[int],
) -> list[int] | None:
    """Find the node that each bone was imported from, or return None if a bone has none.

    The bones come after their parents. Blender calls a nameless node Node_3, by its number.
    """
    labels = [name or f"Node_{number}" for number, name in enumerate(node_names)]
    children: dict[int, list[int]] = {}
    for node, parent in enumerate(node_parents):
        children.setdefault(parent, []).append(node)

    def match(bone: int, among: Sequence[int], found: dict[int, int]) -> dict[int, int] | None:
        """Add a bone and its descendants to the nodes that are `found`."""
        free = [n for n in among if is_imported_name(names[bone], labels[n])]
        taken = set(found.values())
        for node in sorted(set(free) - taken, key=lambda n: (labels[n] != names[bone], n)):
            more: dict[int, int] | None = found | {bone: node}
            for child in below.get(bone, ()):
                more = more and match(child, children.get(node, ()), more)
            if more:
                return more
        return None

    below: dict[int, list[int]] = {}
    for bone, parent in enumerate(parents):
        below.setdefault(parent, []).append(bone)
    found: dict[int, int] | None = {}
    for top in below[-1]:
        if (found := match(top, range(len(labels)), found or {})) is None:
            return None
    return [found[bone] for bone in range(len(names))] if found else None


def similarity(points: Array, onto: Array) -> tuple[Array, Array]:
    """Find the turn, uniform scale and shift that best take (N, 3) points `onto` others.

    This is Umeyama's method. Returns the (4, 4) matrix, and how far each point then misses, as a
    share of the shape's size.
    """
    matrix, size = np.eye(4), max(float(np.ptp(onto, axis=0).max()), 1e-12)
    own, other = points - points.mean(axis=0), onto - onto.mean(axis=0)
    if np.abs(points - onto).max() > SAME_PLACE * size and own.any():
        left, values, right = np.linalg.svd(other.T @ own)
        signs = np.array([1.0, 1.0, np.sign(np.linalg.det(left @ right))])
        matrix[:3, :3] = (left * signs) @ right * (values @ signs) / (own**2).sum()
        matrix[:3, 3] = onto.mean(axis=0) - matrix[:3, :3] @ points.mean(axis=0)
    return matrix, np.linalg.norm(affine.transform(matrix, points) - onto, axis=1) / size


def linear_map(points: Array, onto: Array) -> Array | None:
    """Return the (3, 3) matrix that, with a shift, takes each point on to its match, or None."""
    if points.shape != onto.shape or not len(points):
        return None
    own, other = points - points.mean(axis=0), onto - onto.mean(axis=0)
    if np.linalg.matrix_rank(own, 1e-5 * np.abs(own).max()) < 3:  # a flat card shows two axes
        matrix = similarity(points, onto)[0][:3, :3]
    else:
        matrix = np.linalg.lstsq(own, other, rcond=None)[0].T
    fits = np.abs(own @ matrix.T - other).max() <= SAME_PLACE * np.ptp(onto, axis=0).max()
    return matrix if fits else None


def placement(home: Array | None, now: Array, imported: Array) -> Array:
    """Return the (4, 4) move by which the user has placed a character since it was imported.

    The arguments are the armature's world matrices. With no `home`, or a tilted one such as a
    frame of imported motion leaves, its keys count from the world's origin and only its size from
    where it is `now`.
    """
    if home is not None:
        moved: Array = home @ np.linalg.inv(imported)
        if np.abs(moved[:2, 2]).max() < SAME_PLACE * moved[2, 2]:
            return moved
    return np.diag([*[float(size_of(now) / size_of(imported))] * 3, 1.0])
