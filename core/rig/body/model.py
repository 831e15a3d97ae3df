"""A skeleton with its parts named."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...math import vec
from ...math.vec import Array
from .. import names

SIDES = ("L", "R")
LIMB_ROLES = {"arm": ("upper_arm", "forearm", "hand"), "leg": ("thigh", "shin", "foot")}
PARTS = (
    "hips",
    "spine",
    "neck",
    "head",
    *(f"{part}.{side}" for part in ("leg", "toe", "clavicle", "arm") for side in SIDES),
    *(f"{finger}.{side}" for side in SIDES for finger in names.FINGERS),
)


@dataclass(frozen=True)
class Limb:
    """Two segments and a hinge. With no hand or foot, the limb ends at the lower bone's tail."""

    kind: str  # "arm" or "leg"
    side: str
    upper: int
    lower: int
    end: int | None
    toe: int | None = None
    rank: int = 1  # counted from the back, on a body with more than two legs

    @property
    def suffix(self) -> str:
        return f"{self.rank if self.rank > 1 else ''}.{self.side}"

    @property
    def name(self) -> str:
        return self.kind + self.suffix

    @property
    def bones(self) -> tuple[int, ...]:
        return (self.upper, self.lower) + (() if self.end is None else (self.end,))

    def joints(self, clip: Clip) -> tuple[Array, Array, Array]:
        """Shoulder, elbow and wrist, or hip, knee and ankle: (F, 3) each."""
        if self.end is None:
            last = clip.carry(self.lower, clip.skeleton.tails[self.lower])
        else:
            last = clip.positions[:, self.end]
        return clip.positions[:, self.upper], clip.positions[:, self.lower], last

    def segments(self, clip: Clip) -> tuple[Array, Array]:
        a, b, c = self.joints(clip)
        return b - a, c - b

    def length(self, clip: Clip) -> float:
        return float(sum(vec.norm(segment).mean() for segment in self.segments(clip)))


@dataclass(frozen=True, eq=False)
class Body:
    """`parts` holds a run of bones for each name in PARTS that the body has.

    A humanoid has two legs and two arms. A creature (creature.py) has only legs, of any number.
    `skeleton` has the body's own hierarchy, which can differ from the armature's: there thighs may
    hang from the spine, or feet from the root.
    """

    skeleton: Skeleton
    parts: Mapping[str, tuple[int, ...]]
    limbs: Mapping[str, Limb]
    doubts: tuple[str, ...] = ()

    @property
    def hips(self) -> int:
        return self.parts["hips"][-1]

    @property
    def chest(self) -> int:
        return self.parts.get("spine", self.parts["hips"])[-1]

    @property
    def legs(self) -> list[Limb]:
        return [limb for limb in self.limbs.values() if limb.kind == "leg"]

    @property
    def arms(self) -> list[Limb]:
        return [limb for limb in self.limbs.values() if limb.kind == "arm"]

    @cached_property
    def rest(self) -> Clip:
        return Clip.at_rest(self.skeleton)

    @cached_property
    def mover(self) -> int:
        """The bone that moves the hips: themselves, unless they are connected to a parent."""
        line = (self.hips, *self.skeleton.above(self.hips))
        return next((bone for bone in line if bone not in self.skeleton.connected), line[-1])

    @cached_property
    def root(self) -> int | None:
        """The bone above the hips that should carry travel."""
        free = [b for b in self.skeleton.above(self.mover) if b not in self.skeleton.connected]
        named = [bone for bone in free if names.parse(self.skeleton.names[bone]).part == "root"]
        return (named or free)[-1] if free else None

    @cached_property
    def roles(self) -> dict[str, int]:
        found = {name: self.parts[name][-1] for name in ("hips", "head") if name in self.parts}
        for limb in self.limbs.values():
            for role, bone in zip(LIMB_ROLES[limb.kind], limb.bones, strict=False):
                found[role + limb.suffix] = bone
            if limb.toe is not None:
                found["toe" + limb.suffix] = limb.toe
        return found

    def subset(self, bones: Sequence[int]) -> "Body":
        """Only these bones, which include their ancestors and the limbs."""
        index = {bone: number for number, bone in enumerate(bones)}
        parts = {
            name: tuple(index[bone] for bone in part)
            for name, part in self.parts.items()
            if all(bone in index for bone in part)
        }
        limbs = {
            name: replace(
                limb,
                upper=index[limb.upper],
                lower=index[limb.lower],
                end=None if limb.end is None else index[limb.end],
                toe=None if limb.toe is None else index[limb.toe],
            )
            for name, limb in self.limbs.items()
        }
        return Body(self.skeleton.subset(bones), parts, limbs, self.doubts)

    def leg_length(self, clip: Clip | None = None) -> float:
        if clip is None:
            return self._leg_length
        return float(np.mean([leg.length(clip) for leg in self.legs]))

    @cached_property
    def _leg_length(self) -> float:
        return self.leg_length(self.rest)

    def centre(self, clip: Clip, kind: str = "leg") -> Array:
        """Midway between the hip joints, or the shoulder joints: (F, 3)."""
        return self._roots(clip, kind, SIDES)

    def across(self, clip: Clip, kind: str = "leg") -> Array:
        """The direction from the right hip or shoulder joint to the left one."""
        return vec.unit(self._roots(clip, kind, "L") - self._roots(clip, kind, "R"))

    def torso(self, clip: Clip) -> Array:
        """From between the hip joints to between the shoulder joints."""
        return self.centre(clip, "arm") - self.centre(clip)

    def heading(self, clip: Clip) -> Array:
        """The angle about Z from facing -Y, without jumps: (F,)."""
        left = self.across(clip) + (self.across(clip, "arm") if self.arms else 0.0)
        return np.unwrap(np.arctan2(left[:, 1], left[:, 0]))

    def _roots(self, clip: Clip, kind: str, sides: Sequence[str]) -> Array:
        limbs = (limb for limb in self.limbs.values() if limb.kind == kind and limb.side in sides)
        return np.mean([clip.positions[:, limb.upper] for limb in limbs], axis=0)
