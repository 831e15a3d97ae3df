"""What a pose driver is made of. Rotations are XYZ Euler angles from a bone's rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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

    def with_change(self, change: Array) -> "Transform":
        """Return this transform with a driver's (9,) change on top."""
        quaternion = quat.mul(self.quaternion, quat.from_euler(change[3:6], "XYZ"))
        return Transform.of(self.location + change[:3], quaternion, self.scale * (1 + change[6:]))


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


@dataclass(frozen=True)
class Driver:
    """Source bones, and the targets whose weights they set."""

    name: str
    sources: Sequence[str]
    settings: DriverSettings = field(default_factory=DriverSettings)
    eval_bone: str = ""
    median: Transform = field(default_factory=Transform)
    listed: Sequence[str] = ()
    targets: Sequence[Target] = ()

    def index(self, name: str) -> int:
        names = [target.name for target in self.targets]
        if name not in names:
            hint = suggestion(str(name), names) or f" It has {listing(names) or 'none'}."
            raise PosewrightError(f"Pose driver '{self.name}' has no target '{name}'.{hint}")
        return names.index(name)

    def bone_changes(self) -> dict[str, Array]:
        """Return the change of each driven bone at each target, (targets, 9), by name."""
        names = dict.fromkeys(bone for target in self.targets for bone in target.bones)
        return {
            bone: np.array([each.bones.get(bone, Transform()).change for each in self.targets])
            for bone in names
            if not self.settings.only_listed or bone in self.listed
        }
