"""A rig's constraints between its own bones, as far as they can be followed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from ..anim.skeleton import Skeleton
from ..math import quat
from ..math.vec import Array
from .moves import STILL, Move


class Kind(Enum):
    TRANSFORMS = "copies location and rotation"
    ROTATION = "copies rotation"
    LOCATION = "copies location"
    PARENT = "is carried by the target"
    AIM = "points at the target"
    IK = "bends its chain to reach the target"
    OTHER = "depends on the target in some other way"


TURNING = (Kind.TRANSFORMS, Kind.ROTATION)
PLACING = (Kind.TRANSFORMS, Kind.LOCATION)


@dataclass(frozen=True, eq=False)
class Constraint:
    """Points and axes are in the world, at rest."""

    kind: Kind
    target: int
    point: Array  # on the target
    influence: float = 1.0
    local: bool = False  # it copies the target's change from rest, and not where the target is
    axis: Array | None = None  # the owner's that aims
    offset: Move = STILL  # what a parent adds with the rig at rest
    # Of IK.
    chain: tuple[int, ...] = ()  # from its root
    tip: Array | None = None
    turns_tip: bool = False
    pole: int | None = None
    pole_angle: float = 0.0
    stretchy: bool = False  # as Rigify's limbs are

    @property
    def full(self) -> bool:
        return self.influence > 0.999


@dataclass(frozen=True)
class Switch:
    """A custom property of a bone that drives constraints."""

    bone: str
    name: str
    value: float = field(compare=False)
    drives: frozenset[int] = field(default=frozenset(), compare=False)  # their owners

    @property
    def path(self) -> str:
        """From its bone."""
        return f"[{json.dumps(self.name, ensure_ascii=False)}]"


@dataclass(frozen=True, eq=False)
class Mechanism:
    """All of a rig's bones, with the constraints that have an effect as its switches are set."""

    skeleton: Skeleton
    constraints: Mapping[int, Sequence[Constraint]]
    switches: Sequence[Switch]
    reserved: frozenset[int]  # never to be keyed
    deforming: frozenset[int]  # marked so, whether or not they move a mesh
    shaped: frozenset[int]  # drawn as widgets, so meant for animators
    hinged: frozenset[int]  # do not inherit rotation
    location_axes: Array  # (B, 3, 3): from an offset in the world to the location channel

    def of(self, bone: int) -> Sequence[Constraint]:
        """Without those that a later one overrules."""
        return self._in_force.get(bone, ())

    @cached_property
    def _in_force(self) -> dict[int, Sequence[Constraint]]:
        return {
            bone: own[max((n for n, each in enumerate(own) if _replaces(each)), default=0) :]
            for bone, own in self.constraints.items()
        }

    @cached_property
    def replaced(self) -> frozenset[int]:
        """The bones whose own channels have no effect."""
        return frozenset(bone for bone, own in self._in_force.items() if own and _replaces(own[0]))

    @cached_property
    def iks(self) -> list[Constraint]:
        return [each for own in self.constraints.values() for each in own if each.kind is Kind.IK]

    @cached_property
    def ik_of(self) -> dict[int, Constraint]:
        """By each bone of its chain."""
        return {bone: each for each in self.iks for bone in each.chain}

    def carrier(self, bone: int) -> int:
        """The parent, or the bone that a constraint puts in its place."""
        adopted = [c.target for c in self.of(bone) if c.kind is Kind.PARENT and c.full]
        return adopted[-1] if adopted else self.skeleton.parents[bone]

    def carriers(self, bone: int) -> list[int]:
        """Nearest first."""
        line: list[int] = []
        while (bone := self.carrier(bone)) >= 0 and bone not in line:
            line.append(bone)
        return line

    def behind(self, bones: Iterable[int]) -> set[int]:
        """These bones, and all that have a part in where they are."""
        found, waiting = {-1}, list(bones)
        while waiting:
            if (bone := waiting.pop()) in found:
                continue
            found.add(bone)
            waiting += [each.target for each in self.of(bone)]
            if bone in self.skeleton.connected or bone not in self.replaced:
                waiting.append(self.skeleton.parents[bone])
            if ik := self.ik_of.get(bone):
                waiting += [*ik.chain, ik.target, -1 if ik.pole is None else ik.pole]
        return found - {-1}

    def between(self, owner: int, target: int) -> Array:
        """The target's turn that lays its axes on the owner's at rest."""
        orientations = self.skeleton.orientations
        return quat.mul(orientations[owner], quat.inverse(orientations[target]))


def _replaces(constraint: Constraint) -> bool:
    return constraint.kind is Kind.TRANSFORMS and constraint.full and not constraint.local
