"""The nodes of a character's file, and their motion, in that file's own axes and units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..math import affine, quat, vec
from ..math.vec import Array


@dataclass(frozen=True, eq=False)
class Transforms:
    """Translations (..., 3), rotations (..., 4) and scales (..., 3), applied scale first."""

    translation: Array
    rotation: Array
    scale: Array

    @classmethod
    def of(cls, matrices: Array, signs: Array | None = None) -> "Transforms":
        """Decompose (..., 4, 4) matrices, dropping any shear.

        The scales take these `signs`, (..., 3), except that X changes sign if the mirroring does.
        """
        linear = matrices[..., :3, :3]
        signs = np.broadcast_to(1.0 if signs is None else signs, linear.shape[:-1]).copy()
        signs[..., 0] *= np.where(np.linalg.det(linear) * signs.prod(axis=-1) < 0, -1.0, 1.0)
        rotation = affine.rotation_of(linear * signs[..., None, :])
        return cls(matrices[..., :3, 3].copy(), rotation, np.linalg.norm(linear, axis=-2) * signs)

    def matrices(self) -> Array:
        """Compose them as (..., 4, 4) matrices."""
        out = np.zeros((*self.scale.shape[:-1], 4, 4))
        out[..., :3, :3] = quat.to_matrix(self.rotation) * self.scale[..., None, :]
        out[..., :3, 3], out[..., 3, 3] = self.translation, 1.0
        return out


@dataclass(frozen=True, eq=False)
class EulerAxes:
    """How a file that keys Euler angles makes a rotation of them: `before`, then they, `after`."""

    after: Array  # (N, 4) by node
    before: Array  # (N, 4)
    orders: Sequence[str]

    def encode(self, node: int, rotations: Array) -> Array:
        """Convert a node's (F, 4) rotations to (F, 3) angles that never jump."""
        bare = quat.mul(quat.inverse(self.after[node]), rotations)
        bare = quat.mul(bare, quat.inverse(self.before[node]))
        return quat.to_continuous_euler(bare, self.orders[node])

    def decode(self, node: int, angles: Array) -> Array:
        """Convert a node's (..., 3) angles to rotations."""
        bare = quat.from_euler(angles, self.orders[node])
        return quat.mul(quat.mul(self.after[node], bare), self.before[node])


@dataclass(frozen=True, eq=False)
class NodeTree:
    """A file's nodes. A node that a clip does not key keeps its `default` transform."""

    names: Sequence[str]
    parents: Sequence[int]  # -1 at the top
    default: Transforms  # (N, ...) from each node's parent
    eulers: EulerAxes | None = None

    @cached_property
    def levels(self) -> list[Array]:
        """List the nodes at each depth, from the top down."""
        parents = np.array(self.parents, int)
        levels = [np.flatnonzero(parents < 0)]
        while len(below := np.flatnonzero(np.isin(parents, levels[-1]))):
            levels.append(below)
        return levels

    @cached_property
    def default_world(self) -> Array:
        """Return each node's (N, 4, 4) world matrix in the default pose."""
        return self.world(self.default.matrices())

    def world(self, local: Array) -> Array:
        """Turn (..., N, 4, 4) matrices from each node's parent into world matrices."""
        world, parents = local.copy(), np.array(self.parents, int)
        for level in self.levels[1:]:
            world[..., level, :, :] = world[..., parents[level], :, :] @ local[..., level, :, :]
        return world

    def above(self, node: int) -> list[int]:
        """List a node's ancestors, its parent first."""
        line = []
        while (node := self.parents[node]) >= 0:
            line.append(node)
        return line

    def most_below(self, values: Array) -> Array:
        """Return for each node the largest of (N,) values on it and its descendants."""
        most, parents = values.copy(), np.array(self.parents, int)
        for level in self.levels[:0:-1]:
            np.maximum.at(most, parents[level], most[level])
        return most

    def sum_above(self, values: Array) -> Array:
        """Return for each node the sum of (N,) values on it and its ancestors."""
        total, parents = values.astype(float), np.array(self.parents, int)
        for level in self.levels[1:]:
            total[level] += total[parents[level]]
        return total

    def is_named_once(self, node: int) -> bool:
        """Tell whether an engine can find the node by its name."""
        return bool(self.names[node]) and list(self.names).count(self.names[node]) == 1


@dataclass(frozen=True, eq=False)
class MeshNode:
    """A node that shows a mesh, and the mesh's morph targets."""

    node: int
    names: Sequence[str]  # those that an importer may give its object
    targets: Sequence[Sequence[str]]  # for each, those that an importer may give its shape key
    weights: Array  # (T,) by default


def size_of(matrices: Array) -> Array:
    """Return the largest scale, (...,), along any axis of (..., 4, 4) matrices."""
    return vec.norm(matrices[..., :3, :3].swapaxes(-1, -2)).max(axis=-1)
