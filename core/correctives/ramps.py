"""The ways in which a generated shape can fade in as its joint turns.

What linear skinning loses grows about as the square of the angle, and is much the same for a turn
and its opposite. So a shape follows one direction of turning, eases in, and may serve both ways.

A joint's coordinates are its rotation vector from rest, (..., 3) in its bone's own axes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ..math import quat, vec
from ..math.vec import Array
from ..pose_driver.coordinates import axis_first
from ..pose_driver.model import Driver, Target, Transform
from ..pose_driver.settings import CORRECTIVE_SETTINGS, DriverSettings

_SWINGS = 24  # directions of swing that are tried
_SLANTS = np.radians([-70, -45, -20, 20, 45, 70])  # from swing toward twist, for every second swing
_REACHED = 0.995  # the share of the samples that are short of a ramp's last target
_LEAST_REACH = np.radians(12)  # a shape for less would mostly fit noise
_MOST_REACH = np.radians(150)  # directional weights jump near 180°
_LEAST_BACK = 0.3  # of the reach; an opposite turn that is shorter needs next to none of the shape
_NEAR_A_POSE = 0.4  # of the reach; a last target further from every sample is no natural pose
_STOPS = np.array([0.0, 0.22, 0.55, 1.0])  # of the reach: the targets of a ramp that eases in
_POWERS = (1.5, 2.0, 2.6)  # of the angle, by which it may ease in
_CROWDED = 0.6  # of the opposite turn; a target further along it is left out, as the last is near


@dataclass(frozen=True, eq=False)
class Ramp:
    """A shape's value as a function of how far a joint has turned in one direction."""

    axis: str  # the bone's twist axis
    direction: Array  # (3,) unit, in the joint's coordinates
    angles: tuple[float, ...]  # of its targets, rising. One is 0, and the last is the shape's own.
    values: tuple[float, ...]  # of the shape at each

    def value_at(self, points: Array) -> Array:
        """Return the shape's value, (n,), at these coordinates, (n, 3)."""
        values: Array = np.interp(points @ self.direction, self.angles, self.values)
        return values

    @property
    def twist(self) -> Array:
        """The part of the direction that is twist, (3,)."""
        part: Array = self.direction * (np.arange(3) == "XYZ".index(self.axis))
        return part

    @property
    def swing(self) -> Array:
        return self.direction - self.twist

    @property
    def is_slanted(self) -> bool:
        """Whether the direction is both a swing and a twist."""
        return all(np.abs(each).max() > 1e-6 for each in (self.swing, self.twist))

    def rotations(self) -> Array:
        """Return the bone's rotation from rest at each target, (targets, 4)."""
        return quat.from_rotvec(np.array(self.angles)[:, None] * self.direction)

    def mirrored(self, change: Array, axis: str) -> "Ramp":
        """Return the ramp of the joint across the body. `change`, (3, 3), maps coordinates."""
        return replace(self, axis=axis, direction=change @ self.direction)

    def driver(self, name: str, source: str, eval_bone: str) -> Driver:
        """Make a pose driver with a target at each of the angles, and no outputs yet."""
        settings = DriverSettings(
            **CORRECTIVE_SETTINGS,
            distance="EUCLIDEAN",  # with which the solver compares whole rotation vectors
            twist_axis=self.axis,
            space="EVAL" if eval_bone else "REFERENCE",
        )
        targets = [
            Target(f"{np.degrees(angle):.0f}°", [Transform.of((0, 0, 0), rotation)])
            if angle
            else Target("Rest", [Transform()])
            for angle, rotation in zip(self.angles, self.rotations(), strict=True)
        ]
        return Driver(name, [source], settings, eval_bone, targets=targets)


def _directions(axis: str) -> Iterator[Array]:
    around = np.arange(_SWINGS) * np.pi * 2 / _SWINGS
    pairs = [*product(around, [0.0]), *product(around[::2], _SLANTS)]
    for turn, slant in (*pairs, (0.0, np.pi / 2), (0.0, -np.pi / 2)):
        direction = np.empty(3)
        parts = np.sin(slant), np.cos(slant) * np.cos(turn), np.cos(slant) * np.sin(turn)
        direction[np.array(axis_first(axis)[1:]) - 1] = parts
        yield np.round(direction, 12)


def ramps_for(points: Array, axis: str) -> list[Ramp]:
    """List the ramps that suit a joint which takes these coordinates, (n, 3)."""
    found, directions = [], np.array(list(_directions(axis)))
    ends = np.quantile(points @ directions.T, [_REACHED, 1 - _REACHED], axis=0) * [[1], [-1]]
    for direction, (reach, back) in zip(directions, np.minimum(ends.T, _MOST_REACH), strict=True):
        apart = vec.norm(points - reach * direction).min()
        if reach < _LEAST_REACH or apart > _NEAR_A_POSE * reach:
            continue
        found.append(Ramp(axis, direction, (0.0, reach), (0.0, 1.0)))
        angles = tuple((_STOPS * reach).tolist())
        for values in (tuple((_STOPS**power).tolist()) for power in _POWERS):
            found.append(Ramp(axis, direction, angles, values))
            if _LEAST_BACK * reach < back <= reach:
                behind = [back, *(each for each in angles[:0:-1] if each < _CROWDED * back)]
                same = np.interp(behind, angles, values).tolist()
                both = (*(-each for each in behind), *angles)
                found.append(Ramp(axis, direction, both, (*same, *values)))
    return found
