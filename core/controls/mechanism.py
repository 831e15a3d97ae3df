"""A rig's constraints between its own bones, as far as they can be followed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

import numpy as np

from ..anim.skeleton import Skeleton
from ..math import quat, vec
from ..math.vec import Array
from .rigid_transform import IDENTITY, RigidTransform

FULL_INFLUENCE = 0.999  # a driver that means 1 can give slightly less


class Kind(Enum):
    TRANSFORMS = "copies location and rotation"
    ROTATION = "copies rotation"
    LOCATION = "copies location"
    PARENT = "is carried by the target"
    AIM = "points at the target"
    IK = "bends its chain to reach the target"
    TURN = "rotates by a share of the target's own rotation, which may be negative"
    OTHER = "depends on the target in some other way"


COPIES_ROTATION = (Kind.TRANSFORMS, Kind.ROTATION)
COPIES_LOCATION = (Kind.TRANSFORMS, Kind.LOCATION)


@dataclass(frozen=True, eq=False)
class Constraint:
    """One constraint on a bone. Points and axes are in world space, at rest."""

    kind: Kind
    target: int
    point: Array  # on the target
    influence: float = 1.0
    local: bool = False  # it copies the target's change from rest, and not where the target is
    axis: Array | None = None  # the owner's axis that aims
    offset: RigidTransform = IDENTITY  # what a parent adds with the rig at rest
    gain: float = 1.0  # a turn's share
    # The rest describe an IK constraint.
    chain: tuple[int, ...] = ()  # from its root
    tip: Array | None = None
    rotates_tip: bool = False
    pole: int | None = None
    pole_angle: float = 0.0  # radians
    stretches: bool = False  # at all, which shortens the chain as it bends
    stretchy: bool = False  # as Rigify's limbs are

    @property
    def full(self) -> bool:
        return self.influence > FULL_INFLUENCE


@dataclass(frozen=True)
class Switch:
    """A custom property of a bone that drives constraints."""

    bone: str
    name: str
    value: float = field(compare=False)
    drives: frozenset[int] = field(default=frozenset(), compare=False)  # their owners

    @property
    def path(self) -> str:
        """Return the property's data path, relative to its bone."""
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
    hidden: frozenset[int]
    idle: frozenset[int]  # at rest and with no keys, so they need none to stay there
    hinged: frozenset[int]  # do not inherit rotation
    location_axes: Array  # (B, 3, 3): from an offset in the world to the location channel

    def of(self, bone: int) -> Sequence[Constraint]:
        """Return a bone's constraints in order, without those that a later one overrules."""
        return self._in_force.get(bone, ())

    @cached_property
    def _in_force(self) -> dict[int, Sequence[Constraint]]:
        return {
            bone: own[max((n for n, each in enumerate(own) if _replaces(each)), default=0) :]
            for bone, own in self.constraints.items()
        }

    @cached_property
    def replaced(self) -> frozenset[int]:
        """Return the bones whose own channels have no effect."""
        return frozenset(bone for bone, own in self._in_force.items() if own and _replaces(own[0]))

    @cached_property
    def iks(self) -> list[Constraint]:
        return [each for own in self.constraints.values() for each in own if each.kind is Kind.IK]

    @cached_property
    def ik_of(self) -> dict[int, Constraint]:
        """Map each bone of an IK chain to that chain's constraint."""
        return {bone: each for each in self.iks for bone in each.chain}

    @cached_property
    def switched(self) -> frozenset[int]:
        """Return the bones that have a constraint on a switch."""
        return frozenset(bone for each in self.switches for bone in each.drives)

    def copied(self, bone: int) -> int:
        """Return the bone whose whole rotation this bone copies, or -1."""
        copies = [c.target for c in self.of(bone) if c.kind in COPIES_ROTATION and c.full]
        return copies[-1] if copies else -1

    def copy_trail(self, bone: int) -> list[int]:
        """List a bone and those that its whole rotation is copied from, in turn."""
        trail = [bone]
        while (bone := self.copied(bone)) >= 0 and bone not in trail:
            trail.append(bone)
        return trail

    def distances(self, points: Array, bone: int) -> Array:
        """Return how far world points, (..., 3), are from a bone at rest."""
        head = self.skeleton.heads[bone]
        line = self.skeleton.tails[bone] - head
        shares = np.clip((points - head) @ line / max(line @ line, vec.TINY), 0.0, 1.0)
        return vec.norm(points - head - shares[..., None] * line)

    def carrier(self, bone: int) -> int:
        """Return the bone's parent, or the bone that a constraint puts in its place."""
        adopted = [c.target for c in self.of(bone) if c.kind is Kind.PARENT and c.full]
        return adopted[-1] if adopted else self.skeleton.parents[bone]

    def carriers(self, bone: int) -> list[int]:
        """Return the bone's carrier, the carrier's carrier and so on, nearest first."""
        line: list[int] = []
        while (bone := self.carrier(bone)) >= 0 and bone not in line:
            line.append(bone)
        return line

    def behind(self, bones: Iterable[int]) -> set[int]:
        """Return these bones, and all the bones that have a part in where they are."""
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
        """Return the world rotation, (4,), that lays the target's rest axes on the owner's."""
        orientations = self.skeleton.orientations
        return quat.mul(orientations[owner], quat.inverse(orientations[target]))


def _replaces(constraint: Constraint) -> bool:
    return constraint.kind is Kind.TRANSFORMS and constraint.full and not constraint.local
