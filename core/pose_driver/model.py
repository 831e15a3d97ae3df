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
    location: Triple = (0.0, 0.0, 0.0)
    rotation: Triple = (0.0, 0.0, 0.0)
    scale: Triple = (1.0, 1.0, 1.0)

    @classmethod
    def of(cls, location: Any, turn: Array, scale: Any = (1, 1, 1)) -> "Transform":
        angles = quat.to_nearest_euler(turn, "XYZ", np.zeros(3))
        return cls(*(triple(each) for each in (location, angles, scale)))

    @property
    def turn(self) -> Array:
        return quat.from_euler(np.array(self.rotation), "XYZ")

    @property
    def change(self) -> Array:
        """Its nine values, less those at rest."""
        return np.concatenate([self.location, self.rotation, np.subtract(self.scale, 1)])

    def then(self, change: Array) -> "Transform":
        """With a driver's change on top."""
        turn = quat.mul(self.turn, quat.from_euler(change[3:6], "XYZ"))
        return Transform.of(self.location + change[:3], turn, self.scale * (1 + change[6:]))


def unused(name: str, taken: Sequence[str]) -> str:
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
    name: str
    sources: Sequence[Transform]  # one for each source bone
    outputs: Sequence[Output] = ()
    bones: Mapping[str, Transform] = field(default_factory=dict)
    settings: TargetSettings = field(default_factory=TargetSettings)
    curve: Sequence[tuple[float, float]] = ()  # remaps its activation; straight between points
    controls: Mapping[str, Transform] = field(default_factory=dict)  # the channels that reach it


@dataclass(frozen=True)
class Driver:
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
        """For each driven bone, (targets, 9)."""
        names = dict.fromkeys(bone for target in self.targets for bone in target.bones)
        return {
            bone: np.array([each.bones.get(bone, Transform()).change for each in self.targets])
            for bone in names
            if not self.settings.only_listed or bone in self.listed
        }
