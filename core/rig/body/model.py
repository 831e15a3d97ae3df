"""A skeleton with its body parts named. Bones are indices into the skeleton."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...math import vec
from ...math.vec import Array
from .. import names

T = TypeVar("T")
Parts: TypeAlias = dict[str, tuple[int, ...]]  # a chain of bones, by its name in PARTS

SIDES = ("L", "R")
_OTHER_SIDE = {".L": ".R", ".R": ".L"}
LIMB_ROLES = {"arm": ("upper_arm", "forearm", "hand"), "leg": ("thigh", "shin", "foot")}
PARTS = (
    "hips",
    "spine",
    "neck",
    "head",
    *(f"{part}.{side}" for part in ("leg", "toe", "clavicle", "arm") for side in SIDES),
    *(f"{finger}.{side}" for side in SIDES for finger in names.FINGERS),
)


def other_side(name: str) -> str:
    """Return the name of the body part across from this one, as "leg.R" for "leg.L"."""
    return name[:-2] + _OTHER_SIDE.get(name[-2:], name[-2:])


@dataclass(frozen=True)
class Limb:
    """A two-bone arm or leg. With no hand or foot, it ends at the lower bone's tail."""

    kind: str  # "arm" or "leg"
    side: str  # "L" or "R"
    upper: int  # the upper arm or thigh
    lower: int  # the forearm or shin
    end: int | None  # the hand or foot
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
        """Return the world paths of shoulder, elbow and wrist, or of hip, knee and ankle.

        Each is (frames, 3).
        """
        if self.end is None:
            last = clip.carry(self.lower, clip.skeleton.tails[self.lower])
        else:
            last = clip.positions[:, self.end]
        return clip.positions[:, self.upper], clip.positions[:, self.lower], last

    def segments(self, clip: Clip) -> tuple[Array, Array]:
        """Return the world vectors along the upper and the lower segment, each (frames, 3)."""
        a, b, c = self.joints(clip)
        return b - a, c - b

    def length(self, clip: Clip) -> float:
        """Return the length of the straightened limb in world units, averaged over the clip."""
        return float(sum(vec.norm(segment).mean() for segment in self.segments(clip)))


@dataclass(frozen=True, eq=False)
class Body:
    """A skeleton's limbs and other parts.

    `parts` holds a chain of bones for each name in PARTS that the body has.
    A humanoid has two legs and two arms. A creature (creature.py) has only legs, of any number.
    Stand-in bones (stand_ins.py) make up a humanoid's missing limbs and joints.
    `skeleton` has the body's own hierarchy, which can differ from the armature's: there thighs may
    hang from the spine, or feet from the root.
    """

    skeleton: Skeleton
    parts: Mapping[str, tuple[int, ...]]
    limbs: Mapping[str, Limb]  # by name, such as "leg.L"
    doubts: tuple[str, ...] = ()  # sentences for the user about what was guessed
    rigid: frozenset[str] = frozenset()  # the names of limbs that are one bone from end to end
    # A biped that keeps its own stance (posture.py).
    stoops: bool = False  # its spine leans forward at rest, as a bird's does
    crouches: bool = False  # its knees are well bent at rest, as on digitigrade legs

    @property
    def hips(self) -> int:
        return self.parts["hips"][-1]

    @cached_property
    def pelvis(self) -> int:
        """Return the bone that turns the hip joints: the hips, or a bone beside the spine."""
        if not self.arms:
            return self.hips
        left, right = (self.skeleton.path(self.hips, leg.upper) for leg in self.legs)
        return [self.hips, *(a for a, b in zip(left, right, strict=False) if a == b)][-1]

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
    def lacks(self) -> frozenset[str]:
        """Name the parts that the armature does not have at all, such as "leg.L"."""
        made_up = self.skeleton.stand_ins
        return frozenset(name for name, bones in self.parts.items() if made_up >= {*bones})

    @property
    def is_legless(self) -> bool:
        """Tell whether all of its legs are stand-ins."""
        return all(leg.name in self.lacks for leg in self.legs)

    @cached_property
    def rigid_limbs(self) -> list[Limb]:
        """Return the limbs that are one bone in the armature, and so cannot bend."""
        return [limb for limb in self.limbs.values() if limb.name in self.rigid]

    @cached_property
    def rest(self) -> Clip:
        """Return the rest pose as a clip of one frame."""
        return Clip.at_rest(self.skeleton)

    @cached_property
    def mover(self) -> int:
        """Return the bone whose translation moves the hips.

        That is the hips bone itself, unless it is connected to its parent and so cannot translate.
        """
        line = (self.hips, *self.skeleton.above(self.hips))
        return next((bone for bone in line if bone not in self.skeleton.connected), line[-1])

    @cached_property
    def root(self) -> int | None:
        """Return the bone above the hips that should carry root motion, if there is one."""
        free = [b for b in self.skeleton.above(self.mover) if b not in self.skeleton.connected]
        named = [bone for bone in free if names.parse(self.skeleton.names[bone]).part == "root"]
        return (named or free)[-1] if free else None

    @cached_property
    def roles(self) -> dict[str, int]:
        """Map the name of each main joint, such as "head" or "shin.L", to its bone."""
        found = {name: self.parts[name][-1] for name in ("hips", "head") if name in self.parts}
        for limb in self.limbs.values():
            for role, bone in zip(LIMB_ROLES[limb.kind], limb.bones, strict=False):
                found[role + limb.suffix] = bone
            if limb.toe is not None:
                found["toe" + limb.suffix] = limb.toe
        return found

    def playing(self, clip: Clip) -> Clip:
        """Put a clip of the armature on the body's own skeleton.

        Stand-ins follow their parents. But a missing leg moves as the other, or it would pass
        through the floor and mislead the search for that.
        """
        if len(clip.skeleton) == len(self.skeleton):
            return replace(clip, skeleton=self.skeleton)
        whole, lacks = clip.widened(self.skeleton), self.lacks
        copied = {
            own: whole.rotations[:, other]
            for leg in self.legs
            if leg.name in lacks and other_side(leg.name) not in lacks
            for own, other in zip(leg.bones, self.limbs[other_side(leg.name)].bones, strict=False)
        }
        return whole.reposed(copied) if copied else whole

    def subset(self, bones: Sequence[int]) -> "Body":
        """Return the body with only these bones, which include their ancestors and the limbs."""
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
        return replace(self, skeleton=self.skeleton.subset(bones), parts=parts, limbs=limbs)

    def leg_length(self, clip: Clip | None = None) -> float:
        """Return the mean length of a leg in world units, at rest or over a clip."""
        if clip is None:
            return self._leg_length
        return float(np.mean([leg.length(clip) for leg in self.legs]))

    @cached_property
    def _leg_length(self) -> float:
        return self.leg_length(self.rest)

    def centre(self, clip: Clip, kind: str = "leg") -> Array:
        """Return the world midpoint of the hip joints, or of the shoulders: (frames, 3)."""
        return self._roots(clip, kind, SIDES)

    def across(self, clip: Clip, kind: str = "leg") -> Array:
        """Return the unit vector from the right hip or shoulder to the left one: (frames, 3)."""
        return vec.unit(self._roots(clip, kind, "L") - self._roots(clip, kind, "R"))

    def torso(self, clip: Clip) -> Array:
        """Return the world vector from the hips' midpoint to the shoulders': (frames, 3)."""
        return self.centre(clip, "arm") - self.centre(clip)

    def heading(self, clip: Clip) -> Array:
        """Return the body's yaw from facing -Y, in radians and unwrapped: (frames,)."""
        left = self.across(clip) + (self.across(clip, "arm") if self.arms else 0.0)
        return np.unwrap(np.arctan2(left[:, 1], left[:, 0]))

    def _roots(self, clip: Clip, kind: str, sides: Sequence[str]) -> Array:
        limbs = (limb for limb in self.limbs.values() if limb.kind == kind and limb.side in sides)
        first, *others = (clip.positions[:, limb.upper] for limb in limbs)
        return sum(others, first) / (1 + len(others))


def per_body(function: Callable[[Body], T]) -> Callable[[Body], T]:
    """Make a function of a body alone keep its result for as long as that body lives."""
    results: WeakKeyDictionary[Body, T] = WeakKeyDictionary()

    @wraps(function)
    def cached(body: Body) -> T:
        if body not in results:
            results[body] = function(body)
        return results[body]

    return cached
