"""An armature at rest, and forward kinematics.

A pose is a rotation and a position for each bone, both in world space. The rotation takes the bone
from rest to where it is, so bone rolls and axes play no part in the maths.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import PosewrightError, suggestion
from ..math import quat, vec
from ..math.vec import Array
from .surface import Surface


@dataclass(frozen=True, eq=False)
class Skin:
    """Mesh vertices at rest, each with the bone that moves it most."""

    points: Array  # (N, 3)
    owners: Array  # (N,)
    used: Array  # (B,) bool: the bone moves some vertex
    surface: Surface | None = None  # all that the body's shape is made from


class StandIn(NamedTuple):
    """A bone that is made up for a part that an armature lacks, and is never keyed."""

    name: str
    parent: str  # empty for a root
    head: Array  # (3,) in the world at rest
    tail: Array


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Bones at rest in world space. A root's parent is -1."""

    name: str
    names: tuple[str, ...]
    parents: tuple[int, ...]
    heads: Array  # (B, 3)
    tails: Array  # (B, 3)
    orientations: Array  # (B, 4)
    origin: Array  # (3,) where the armature object is
    connected: frozenset[int] = frozenset()  # cannot move away from their parents
    constrained: frozenset[int] = frozenset()  # constraints or drivers overrule their keys
    skin: Skin | None = None
    # What its file says of it: pairs of a VRM humanoid role, such as "leftUpperArm", and a bone.
    declared: tuple[tuple[str, str], ...] = ()
    stand_ins: frozenset[int] = frozenset()  # made up for parts that the armature lacks

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def children(self) -> dict[int, list[int]]:
        """Map each bone to its children. The roots are under -1."""
        found: dict[int, list[int]] = {bone: [] for bone in range(-1, len(self))}
        for bone, parent in enumerate(self.parents):
            found[parent].append(bone)
        return found

    @cached_property
    def order(self) -> list[int]:
        """List every bone, parents first."""
        return self.below(-1)

    @cached_property
    def axes(self) -> Array:
        """Return the orientations as matrices, (B, 3, 3)."""
        return quat.to_matrix(self.orientations)

    @cached_property
    def parent_array(self) -> Array:
        """Return the parents as an array, (B,), for indexing."""
        return np.array(self.parents, int)

    @cached_property
    def offsets(self) -> Array:
        """Return each head less its parent's head, (B, 3). A root's offset is zero."""
        parents = self.parent_array
        return np.where(parents[:, None] < 0, 0.0, self.heads - self.heads[parents])

    def below(self, bone: int) -> list[int]:
        """List a bone's descendants, parents first."""
        found = list(self.children[bone])
        for each in found:
            found.extend(self.children[each])
        return found

    def above(self, bone: int) -> list[int]:
        """List a bone's ancestors, nearest first."""
        found = []
        while bone >= 0 and (bone := self.parents[bone]) >= 0:
            found.append(bone)
        return found

    def with_ancestors(self, bones: Iterable[int]) -> list[int]:
        """List these bones and all their ancestors, parents first."""
        wanted: set[int] = set()
        for bone in bones:
            while bone >= 0 and bone not in wanted:
                wanted.add(bone)
                bone = self.parents[bone]
        return [bone for bone in self.order if bone in wanted]

    def path(self, start: int, end: int) -> tuple[int, ...]:
        """Return the bones from `start` down to `end`, or none if `end` is not below it."""
        line = [end, *self.above(end)]
        return tuple(line[line.index(start) :: -1]) if start in line else ()

    def index(self, name: str) -> int:
        """Find a bone by name, or raise PosewrightError with the nearest name."""
        if name not in self._indices:
            hint = suggestion(name, self.names) or " Pick one of its bones."
            raise PosewrightError(f"'{self.name}' has no bone '{name}'.{hint}")
        return self._indices[name]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: bone for bone, name in enumerate(self.names)}

    def reparented(self, parents: Mapping[int, int]) -> "Skeleton":
        """Give some bones new parents, except where a bone is connected or a loop would form."""
        result = self
        for bone, parent in parents.items():
            if bone not in (*self.connected, parent, *result.above(parent)):
                changed = (*result.parents[:bone], parent, *result.parents[bone + 1 :])
                result = replace(result, parents=changed)
        return result

    def subset(self, bones: Sequence[int]) -> "Skeleton":
        """Keep only these bones, which must include their ancestors, and drop the skin."""
        bones = list(bones)
        index = {-1: -1} | {bone: number for number, bone in enumerate(bones)}
        return Skeleton(
            name=self.name,
            names=tuple(self.names[bone] for bone in bones),
            parents=tuple(index[self.parents[bone]] for bone in bones),
            heads=self.heads[bones],
            tails=self.tails[bones],
            orientations=self.orientations[bones],
            origin=self.origin,
            connected=frozenset(index[bone] for bone in self.connected if bone in index),
            constrained=frozenset(index[bone] for bone in self.constrained if bone in index),
            declared=self.declared,
            stand_ins=frozenset(index[bone] for bone in self.stand_ins if bone in index),
        )

    def with_stand_ins(self, bones: Sequence[StandIn]) -> "Skeleton":
        """Add made-up bones after the others. They move none of the skin."""
        if not bones:
            return self
        names, count = (*self.names, *(bone.name for bone in bones)), len(bones)
        return replace(
            self,
            names=names,
            parents=(*self.parents, *(names.index(b.parent) if b.parent else -1 for b in bones)),
            heads=np.vstack([self.heads, *(bone.head for bone in bones)]),
            tails=np.vstack([self.tails, *(bone.tail for bone in bones)]),
            orientations=np.vstack([self.orientations, quat.identity(count)]),
            skin=self.skin and replace(self.skin, used=np.pad(self.skin.used, (0, count))),
            stand_ins=self.stand_ins | {*range(len(self), len(names))},
        )

    def with_stand_ins_of(self, other: "Skeleton") -> "Skeleton":
        """Add the made-up bones of a body's skeleton that this one does not have yet."""
        parents = (*other.names, "")
        return self.with_stand_ins(
            [
                StandIn(other.names[b], parents[other.parents[b]], other.heads[b], other.tails[b])
                for b in sorted(other.stand_ins)
                if other.names[b] not in self._indices
            ]
        )

    def arranged_as(self, other: "Skeleton") -> "Skeleton":
        """Keep the bones of a body's skeleton, in its order, but with their parents as here."""
        whole = self.with_stand_ins_of(other)
        return whole.subset([whole.index(name) for name in other.names])

    def real_names(self, bones: Iterable[int]) -> list[str]:
        """Name those of the bones that the armature has."""
        return [self.names[bone] for bone in bones if bone not in self.stand_ins]

    def deforms(self, bone: int) -> bool:
        """Tell whether the bone moves some of the mesh. With no mesh, every bone counts."""
        return self.skin is None or bool(self.skin.used[bone])


def forward_kinematics(
    skeleton: Skeleton,
    frames: int,
    rotations: Mapping[int, Array],
    translations: Mapping[int, Array] | None = None,
    bones: Iterable[int] | None = None,
    local_rotations: Mapping[int, Array] | None = None,
) -> tuple[Array, Array]:
    """Pose a skeleton from the world rotations of some of its bones, each (frames, 4) from rest.

    A bone with no rotation follows its parent, and then rotates by its entry in `local_rotations`
    if it has one. A translation, (frames, 3) in world space, moves a bone from where its parent
    carries it. Returns rotations, (frames, B, 4), and positions, (frames, B, 3). If `bones` are
    given, only those and their ancestors are posed, and the others are zero.
    """
    order = skeleton.order if bones is None else skeleton.with_ancestors(bones)
    all_rotations = vec.empty(frames, len(skeleton), 4)
    positions = vec.empty(frames, len(skeleton), 3)
    if bones is not None:
        all_rotations[:], positions[:] = 0.0, 0.0
    by_bone, parents = all_rotations.swapaxes(0, 1), skeleton.parents
    for bone in order:
        if (rotation := rotations.get(bone)) is None:
            rotation = by_bone[parents[bone]] if parents[bone] >= 0 else quat.IDENTITY
            if local_rotations and bone in local_rotations:
                rotation = quat.mul(rotation, local_rotations[bone])
        by_bone[bone] = rotation

    # For few frames, every offset from a parent is rotated in one call.
    offsets: Iterable[Array]
    if 4 * frames <= vec.FEW:
        rows = np.array(order, int)
        above = all_rotations[:, skeleton.parent_array[rows]]
        offsets = quat.rotate(above, skeleton.offsets[rows]).swapaxes(0, 1)
    else:
        offsets = (quat.rotate(by_bone[parents[bone]], skeleton.offsets[bone]) for bone in order)
    heads = positions.swapaxes(0, 1)
    for bone, offset in zip(order, offsets, strict=True):
        if parents[bone] < 0:
            heads[bone] = skeleton.heads[bone]
        else:
            np.add(heads[parents[bone]], offset, out=heads[bone])
        if translations and bone in translations:
            heads[bone] += translations[bone]
    return all_rotations, positions


class Levers:
    """Forward kinematics for a few points, prepared for when the same bones are always rotated.

    Each point is the mean of the heads of some bones. It is a sum of fixed levers, one for each
    `driven` bone above it. Any other bone follows its parent.
    """

    def __init__(
        self, skeleton: Skeleton, driven: Sequence[int], points: Sequence[Sequence[int]]
    ) -> None:
        columns = {bone: column for column, bone in enumerate(driven)}
        levers = np.zeros((len(driven), len(points), 3))
        self._fixed = np.zeros((len(points), 3))
        for point, bones in enumerate(points):
            for bone in bones:
                end = skeleton.heads[bone]
                for above in (each for each in skeleton.above(bone) if each in columns):
                    levers[columns[above], point] += (end - skeleton.heads[above]) / len(bones)
                    end = skeleton.heads[above]
                self._fixed[point] += end / len(bones)
        self._columns, owners = np.nonzero(levers.any(axis=2))
        self._levers = levers[self._columns, owners]
        self._sums = np.eye(len(points))[:, owners]

    def positions(self, rotations: Array) -> Array:
        """Return the points, (N, points, 3), for (N, driven, 4) world rotations from rest."""
        rotated = quat.rotate(rotations[:, self._columns], self._levers)
        found: Array = (self._sums @ rotated.T).T + self._fixed
        return found


def carried_head(skeleton: Skeleton, rotations: Array, positions: Array, bone: int) -> Array:
    """Return where the bone's parent puts its head, (frames, 3) in world space."""
    parent = skeleton.parents[bone]
    if parent < 0:
        return np.broadcast_to(skeleton.heads[bone], (len(rotations), 3))
    return positions[:, parent] + quat.rotate(rotations[:, parent], skeleton.offsets[bone])
