"""A body's shape in N poses, and the questions that are asked of it there."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..math import quat
from ..math.vec import Array
from .patches import PATCH, Patches
from .shape import BodyShape

RATE = 24  # poses a second that are looked at; the skin does little between them
BLOCK = 1024  # poses that are held at once, so that memory does not grow with the clip


def blocks(clip: Clip, frames: Array) -> Iterator[tuple[Array, Clip]]:
    """Yield these frames of a clip, a block at a time, each with its poses."""
    for first in range(0, len(frames), BLOCK):
        yield frames[first : first + BLOCK], clip.take(frames[first : first + BLOCK])


def spaced_frames(count: int, fps: float) -> Array:
    """Return about RATE frames a second out of `count`, with the first and the last."""
    steps = -(-(count - 1) // max(round(fps / RATE), 1))
    return np.linspace(0, count - 1, steps + 1).round().astype(int)


class BoundShape:
    """A shape on a skeleton that has some of its bones. The others follow those above them."""

    def __init__(self, shape: BodyShape, skeleton: Skeleton) -> None:
        self.shape, whole, patches = shape, shape.body.skeleton, shape.patches
        known = {name: bone for bone, name in enumerate(skeleton.names)}
        bones = np.zeros(len(whole), int)
        for bone in whole.order:
            bones[bone] = known.get(whole.names[bone], bones[max(whole.parents[bone], 0)])
        self.patch_bones, self.mount_bones = bones[patches.segments], bones[shape.mounts.bones]
        moved = whole.heads[shape.mounts.bones] - skeleton.heads[self.mount_bones]
        self._offsets, self._hips = shape.mounts.offsets + moved, bones[shape.body.hips]

        self._bones, columns = np.unique(bones[patches.bones], return_inverse=True)
        columns = columns.reshape(patches.bones.shape)
        edges = [0, *np.flatnonzero(np.diff(patches.segments)) + 1, len(patches.segments)]
        self._blends = [
            _blend(patches, slice(*ends), columns, skeleton.heads[self._bones])
            for ends in pairwise(edges)
        ]

    def posed(self, clip: Clip) -> "PosedShape":
        """Skin the patches and place the solids, on every frame of `clip`."""
        count, origin = len(clip), clip.positions[:, self._hips]
        # Each bone's four columns, with the X rows of all the poses first, then the Y and the Z.
        matrices = np.empty((len(self._bones), 4, 3, count), np.float32)
        matrices[:, :3] = quat.to_matrix(clip.rotations[:, self._bones]).transpose(1, 3, 2, 0)
        matrices[:, 3] = (clip.positions[:, self._bones] - origin[:, None]).transpose(1, 2, 0)
        total = len(self.patch_bones)
        middles = np.empty((total, 3 * count), np.float32)
        spread = np.empty((3 * count, total * PATCH), np.float32)
        for patches, used, to_centres, to_spread in self._blends:
            own = matrices[used].reshape(-1, 3 * count)
            np.matmul(to_centres.T, own, out=middles[patches])
            np.matmul(own.T, to_spread, out=spread[:, patches.start * PATCH : patches.stop * PATCH])
        centres = np.add(
            middles.reshape(total, 3, count).transpose(2, 0, 1), origin[:, None], order="C"
        )
        by_pose = spread.reshape(3, count, total, PATCH).transpose(1, 2, 0, 3)
        rotations = clip.rotations[:, self.mount_bones]
        origins = clip.positions[:, self.mount_bones] + quat.rotate(rotations, self._offsets)
        axes = np.ascontiguousarray(quat.to_matrix(rotations)) @ self.shape.mounts.axes
        origins = np.ascontiguousarray(origins)
        return PosedShape(self.shape, centres, axes, origins, by_pose, np.arange(count))


def _blend(
    patches: Patches, own: slice, columns: Array, heads: Array
) -> tuple[slice, Array, Array, Array]:
    """Prepare linear blend skinning of some patches, as a product with their bones' matrices.

    Returns the patches, the bones that they use, and the tables that give their centres and each
    point's offset from its centre.
    """
    points, weights = (
        patches.points[own].reshape(-1, 3),
        patches.weights[own].reshape(-1, columns.shape[-1]),
    )
    used = np.unique(columns[own][patches.weights[own] > 0])
    shares = ((columns[own].reshape(weights.shape) == used[:, None, None]) * weights).sum(axis=2)
    levers = np.ones((len(used), 4, len(points)))
    levers[:, :3] = points.T - heads[used, :, None]
    table = (levers * shares[:, None]).reshape(4 * len(used), -1, PATCH)
    centres = table.mean(axis=2)
    spread = (table - centres[..., None]).reshape(len(table), -1)
    return own, used, centres.astype(np.float32), spread.astype(np.float32)


@dataclass(frozen=True, eq=False)
class PosedShape:
    """P patches and K mounts in N poses, in the world. Methods take a row for each question."""

    shape: BodyShape
    centres: Array  # (N, P, 3) of the patches
    axes: Array  # (N, K, 3, 3) of the mounts
    origins: Array  # (N, K, 3)
    _spread: Array  # (any, P, 3, PATCH) each point from its patch's centre, as it was skinned
    _rows: Array  # (N,) of that
    _turns: Array | None = None  # (N, G, 3, 3) rotations since
    _groups: Array | None = None  # (P,) which of those each patch has had

    def __len__(self) -> int:
        return len(self.centres)

    def moved(
        self,
        poses: Array,
        turns: Array,
        shifts: Array,
        moving: Array,
        patch_groups: Array,
        mount_groups: Array,
    ) -> "PosedShape":
        """Keep some poses, and move groups of bones rigidly in them.

        `turns`, (N, G, 3, 3), and then `shifts`, (N, G, 3), apply to world points. Only the groups
        in `moving` have any.
        """
        if not len(moving) and len(poses) == len(self):
            return self
        centres, axes, origins = self.centres[poses], self.axes[poses], self.origins[poses]
        for group in moving.tolist():
            turn, shift = turns[:, group], shifts[:, group, None]
            patches, mounts = (_where(x == group) for x in (patch_groups, mount_groups))
            centres[:, patches] = centres[:, patches] @ turn.swapaxes(1, 2) + shift
            origins[:, mounts] = origins[:, mounts] @ turn.swapaxes(1, 2) + shift
            axes[:, mounts] = turn[:, None] @ axes[:, mounts]
        placed = replace(self, centres=centres, axes=axes, origins=origins)
        return replace(placed, _rows=self._rows[poses], _turns=turns, _groups=patch_groups)

    def points(self, poses: Array, patches: Array) -> Array:
        """Return the points of a patch in a pose, (R, PATCH, 3), in the world."""
        spread = self._spread[self._rows[poses], patches]
        if self._turns is not None and self._groups is not None:
            spread = self._turns[poses, self._groups[patches]].astype(np.float32) @ spread
        found: Array = spread.swapaxes(1, 2) + self.centres[poses, patches, None]
        return found

    def points_on(self, poses: Array, patches: Array, mounts: Array) -> Array:
        """Return the points of a patch in a pose, (R, PATCH, 3), in the space of a mount."""
        turn = self.axes[poses, mounts].swapaxes(1, 2)
        if self._turns is not None and self._groups is not None:
            turn = turn @ self._turns[poses, self._groups[patches]]
        spread = turn.astype(np.float32) @ self._spread[self._rows[poses], patches]
        centres = self.to_mount(poses, mounts, self.centres[poses, patches]).astype(np.float32)
        # With each axis adjacent in memory, which makes looking them up far quicker.
        found: Array = np.ascontiguousarray(spread.reshape(-1, 3 * PATCH).T).reshape(3, PATCH, -1)
        found += centres.T[:, None]
        return found.T

    def to_mount(self, poses: Array, mounts: Array, points: Array) -> Array:
        """Take world points, (R, 3), to the space of a mount."""
        offsets = points - self.origins[poses, mounts]
        found: Array = np.einsum("rji,rj->ri", self.axes[poses, mounts], offsets)
        return found

    def turned(self, poses: Array, mounts: Array, vectors: Array) -> Array:
        """Take directions, (R, 3), from the space of a mount to the world."""
        found: Array = np.einsum("rij,rj->ri", self.axes[poses, mounts], vectors)
        return found

    def from_mount(self, poses: Array, mounts: Array, points: Array) -> Array:
        """Take points, (R, 3), from the space of a mount to the world."""
        found: Array = self.turned(poses, mounts, points) + self.origins[poses, mounts]
        return found

    def mount_at(self, part: str, places: Array) -> Array:
        """Return the mount, (R,), that has each of these places on a part."""
        mounts, shape = self.shape.mounts_of(part), self.shape
        along = places[:, 2].clip(-1, 1) * shape.solids.halves[shape.mounts.solids[mounts[0]]]
        found: Array = mounts[np.searchsorted(shape.mounts.slices[mounts[1:], 0], along)]
        return found


def _where(mask: Array) -> Array | slice:
    """Return an index for a mask: a slice where it can be, as that is far quicker."""
    rows = np.flatnonzero(mask)
    in_a_row = len(rows) and rows[-1] - rows[0] == len(rows) - 1
    return slice(rows[0], rows[-1] + 1) if in_a_row else rows
