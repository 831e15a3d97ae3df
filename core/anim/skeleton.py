"""An armature at rest, and forward kinematics.

A pose is a *turn* and a position for each bone. The turn is the world rotation that takes the bone
from rest to where it is, so bone rolls and axes play no part in the maths.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..errors import PosewrightError, suggestion
from ..math import quat, vec
from ..math.vec import Array


@dataclass(frozen=True, eq=False)
class Skin:
    """Mesh vertices at rest, each with the bone that moves it most."""

    points: Array  # (N, 3)
    owners: Array  # (N,)
    used: Array  # (B,) bool: the bone moves some vertex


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

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def children(self) -> dict[int, list[int]]:
        """By parent; the roots are under -1."""
        found: dict[int, list[int]] = {bone: [] for bone in range(-1, len(self))}
        for bone, parent in enumerate(self.parents):
            found[parent].append(bone)
        return found

    @cached_property
    def order(self) -> list[int]:
        """Every bone, parents first."""
        return self.below(-1)

    @cached_property
    def axes(self) -> Array:
        """(B, 3, 3): the orientations as matrices."""
        return quat.to_matrix(self.orientations)

    def below(self, bone: int) -> list[int]:
        """Descendants, parents first."""
        found = list(self.children[bone])
        for each in found:
            found.extend(self.children[each])
        return found

    def above(self, bone: int) -> list[int]:
        """Ancestors, nearest first."""
        found = []
        while bone >= 0 and (bone := self.parents[bone]) >= 0:
            found.append(bone)
        return found

    def with_ancestors(self, bones: Iterable[int]) -> list[int]:
        """These bones and all that carry them, parents first."""
        wanted = {each for bone in bones for each in (bone, *self.above(bone))}
        return [bone for bone in self.order if bone in wanted]

    def path(self, start: int, end: int) -> tuple[int, ...]:
        """The bones from `start` down to `end`, or none if `end` is not below it."""
        line = [end, *self.above(end)]
        return tuple(line[line.index(start) :: -1]) if start in line else ()

    def index(self, name: str) -> int:
        if name not in self._indices:
            hint = suggestion(name, self.names) or " Pick one of its bones."
            raise PosewrightError(f"'{self.name}' has no bone '{name}'.{hint}")
        return self._indices[name]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: bone for bone, name in enumerate(self.names)}

    def reparented(self, parents: Mapping[int, int]) -> "Skeleton":
        """A copy with new parents for some bones, leaving out any that would make a loop."""
        result = self
        for bone, parent in parents.items():
            if bone not in (*self.connected, parent, *result.above(parent)):
                changed = (*result.parents[:bone], parent, *result.parents[bone + 1 :])
                result = replace(result, parents=changed)
        return result

    def subset(self, bones: Sequence[int]) -> "Skeleton":
        """Only these bones, which include their ancestors, and no skin."""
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
        )

    def deforms(self, bone: int) -> bool:
        """False only if there is a mesh and this bone moves none of it."""
        return self.skin is None or bool(self.skin.used[bone])


def forward_kinematics(
    skeleton: Skeleton,
    frames: int,
    rotations: Mapping[int, Array],
    translations: Mapping[int, Array] | None = None,
    bones: Iterable[int] | None = None,
    bends: Mapping[int, Array] | None = None,
) -> tuple[Array, Array]:
    """Turns (frames, B, 4) and positions (frames, B, 3) of all bones, or only of `bones`.

    A bone with no turn follows its parent, with its bend if it has one. A shift moves a bone, in
    world space, from where its parent carries it.
    """
    all_rotations = vec.empty(frames, len(skeleton), 4)
    positions = vec.empty(frames, len(skeleton), 3)
    if bones is not None:
        all_rotations[:], positions[:] = 0.0, 0.0
    for bone in skeleton.order if bones is None else skeleton.with_ancestors(bones):
        parent = skeleton.parents[bone]
        positions[:, bone] = carried_head(skeleton, all_rotations, positions, bone)
        if translations and bone in translations:
            positions[:, bone] += translations[bone]
        inherited = all_rotations[:, parent] if parent >= 0 else quat.IDENTITY
        if bends and bone in bends:
            inherited = quat.mul(inherited, bends[bone])
        all_rotations[:, bone] = rotations.get(bone, inherited)
    return all_rotations, positions


def carried_head(skeleton: Skeleton, rotations: Array, positions: Array, bone: int) -> Array:
    """Where the bone's parent puts its head, (frames, 3)."""
    parent = skeleton.parents[bone]
    if parent < 0:
        return np.broadcast_to(skeleton.heads[bone], (len(rotations), 3))
    offset = skeleton.heads[bone] - skeleton.heads[parent]
    return positions[:, parent] + quat.rotate(rotations[:, parent], offset)
