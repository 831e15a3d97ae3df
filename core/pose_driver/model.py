"""What a pose driver is made of. Rotations are XYZ Euler angles from a bone's rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ..errors import PosewrightError, listing, suggestion
from ..math import quat
from ..math.vec import Array
from .settings import DriverSettings, TargetSettings

Triple: TypeAlias = tuple[float, float, float]


@dataclass(frozen=True)
class Transform:
    """A bone's location, rotation in radians and scale, in its own rest space."""

    location: Triple = (0.0, 0.0, 0.0)
    rotation: Triple = (0.0, 0.0, 0.0)
    scale: Triple = (1.0, 1.0, 1.0)

    @classmethod
    def of(cls, location: Any, quaternion: Array, scale: Any = (1, 1, 1)) -> "Transform":
        """Make a transform from a quaternion, with the Euler angles that are nearest to zero."""
        angles = quat.to_nearest_euler(quaternion, "XYZ", np.zeros(3))
        return cls(*(triple(each) for each in (location, angles, scale)))

    @property
    def quaternion(self) -> Array:
        return quat.from_euler(np.array(self.rotation), "XYZ")

    @property
    def change(self) -> Array:
        """Return location, rotation and scale as differences from rest, (9,)."""
        return np.concatenate([self.location, self.rotation, np.subtract(self.scale, 1)])

    def with_added(self, added: "Transform") -> "Transform":
        """Return this transform with a driver's on top."""
        return Transform.of(
            np.add(self.location, added.location),
            quat.mul(self.quaternion, added.quaternion),
            np.multiply(self.scale, added.scale),
        )

    def wound_like(self, quaternion: Array, axis: str) -> "Transform":
        """Return the same pose, with a full turn about `axis` if `quaternion` has the other sign.

        That is how a twist of 220° is told from one of -140°.
        """
        if self.quaternion @ quaternion >= 0:
            return self
        angles, index = np.array(self.rotation), "XYZ".index(axis)
        angles[index] += math.copysign(math.tau, quaternion[1 + index])
        return replace(self, rotation=triple(angles))


def unused(name: str, taken: Sequence[str]) -> str:
    """Return `name`, numbered as Blender does if it is taken."""
    numbered = (f"{name}.{number:03}" for number in range(1, len(taken) + 1))
    return next(each for each in (name, *numbered) if each not in taken)


def triple(values: Any) -> Triple:
    x, y, z = map(float, values)
    return x, y, z


@dataclass(frozen=True)
class Output:
    """A shape key, by its mesh object and name, or a property, by its datablock and path."""

    owner: Any
    path: str
    is_shape_key: bool = True
    index: int = 0
    value: float = 1.0  # at full weight
    rest: float = 0.0
    borrowed: bool = False  # it is another target's, which an in-between keeps as it was

    @property
    def place(self) -> tuple[Any, str, bool, int]:
        """What is driven, which several targets may share."""
        return self.owner, self.path, self.is_shape_key, self.index


@dataclass(frozen=True)
class Target:
    """One pose of the source bones, and what the driver does at that pose."""

    name: str
    sources: Sequence[Transform]  # one for each source bone
    outputs: Sequence[Output] = ()
    bones: Mapping[str, Transform] = field(default_factory=dict)
    settings: TargetSettings = field(default_factory=TargetSettings)
    curve: Sequence[tuple[float, float]] = ()  # remaps its activation; straight between points
    controls: Mapping[str, Transform] = field(default_factory=dict)  # the channels that reach it
    factors: Sequence[str] = ()  # in a combination, a target of each of the parents
    link: str = ""  # JSON: the pose asset that it follows
    link_action: Any = None  # that asset, if it is in the open file


@dataclass(frozen=True)
class Driver:
    """Source bones, and the targets whose weights they set.

    A combination has `parents` in place of source bones. The weight of each of its targets is the
    product of the weights of the target's `factors`.
    """

    name: str
    sources: Sequence[str]
    settings: DriverSettings = field(default_factory=DriverSettings)
    eval_bone: str = ""
    median: Transform = field(default_factory=Transform)
    listed: Sequence[str] = ()
    targets: Sequence[Target] = ()
    parents: Sequence["Driver"] = ()
    weight_bones: Sequence[str] = ()  # the hidden bones that its rig has for it

    def index(self, name: str) -> int:
        names = [target.name for target in self.targets]
        if name not in names:
            hint = suggestion(str(name), names) or f" It has {listing(names) or 'none'}."
            raise PosewrightError(f"Pose driver '{self.name}' has no target '{name}'.{hint}")
        return names.index(name)

    @property
    def driven_bones(self) -> list[str]:
        names = dict.fromkeys(bone for target in self.targets for bone in target.bones)
        return [bone for bone in names if not self.settings.only_listed or bone in self.listed]

    @property
    def solved(self) -> Sequence["Driver"]:
        """The drivers whose solvers give the weights: a combination's parents, or else itself."""
        return self.parents or [self]

    @property
    def all_sources(self) -> list[str]:
        """The source bones, which for a combination are its parents'."""
        return list(dict.fromkeys(bone for each in self.solved for bone in each.sources))

    @property
    def read_bones(self) -> list[str]:
        """The source bones, and any eval-space bones."""
        spaces = [each.eval_bone for each in self.solved if each.settings.space == "EVAL"]
        return [*self.all_sources, *spaces]

    def poses_of(self, name: str) -> list[tuple["Driver", Target]]:
        """Return each of `solved` with its target that the named target is at."""
        names = self.target(name).factors if self.parents else [name]
        return [(each, each.target(own)) for each, own in zip(self.solved, names, strict=True)]

    def target(self, name: str) -> Target:
        return self.targets[self.index(name)]
