"""Blend what the targets do to one driven bone, turning it along the shortest arc.

Every step of a blend costs a driver or a constraint on each frame, so a bone gets the cheapest of
these methods that stays near the arc:

- CHAINED needs weight bones, and no drivers. It applies the targets' turns one after another.
- SPLIT is the same with half of each turn, and then the other halves in reverse (Strang splitting).
- EULER sums Euler angles.
- ROTVEC sums rotation vectors.
- SLERP sums quaternions, with weights corrected so that between two targets it is exactly slerp.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import numpy as np

from ..math import quat
from ..math.vec import Array
from .expressions import Node, Outputs, linear, squared_length
from .model import Driver, Transform

WEIGHTS_PER_BONE = 9  # one in each of a weight bone's channels
ARC_TOLERANCE = math.radians(0.75)
SCALE_TOLERANCE = 0.02  # between the sum of the targets' scales and their product
MIN_CHANNEL = 1e-6  # a channel that no target changes by more costs nothing
MIN_HALF_ANGLE, MAX_HALF_ANGLE = 1e-6, 3.0  # radians, between which x / sin(x) is finite
_MOST_PAIRS = 300  # of targets, between which a method is tried
_SPLIT_ROUNDS = 12
_LINKED = ("CHAINED", "SPLIT")
# XYZ Euler angles from a quaternion of any length. This form holds in gimbal lock too.
_TO_EULER = (
    "atan2(b+d,a-c)+atan2(b-d,a+c)",
    "2*atan2(sqrt(pow(a+c,2)+pow(b-d,2)),sqrt(pow(a-c,2)+pow(b+d,2)))-pi/2",
    "atan2(b+d,a-c)-atan2(b-d,a+c)",
)


@dataclass(frozen=True, eq=False)
class Link:
    """One target's change to one part of a transform, applied in proportion to its weight."""

    part: str
    target: int
    values: Array  # (3,), as differences from rest
    order: str = "XYZ"


class BoneBlend:
    """A driven bone's transform for any weights. `transforms` has one for each target."""

    def __init__(self, transforms: Sequence[Transform], chained: bool) -> None:
        changes = np.array([each.change for each in transforms])
        changes[:, np.abs(changes).max(axis=0) <= MIN_CHANNEL] = 0.0
        self._location, self._angles, self._scale = np.hsplit(changes, 3)
        self._turning, self._chained = _changing(self._angles), chained
        turns = quat.from_euler(self._angles, "XYZ")
        self._turns = turns * np.where(turns[:, :1] < 0, -1.0, 1.0)
        self._vectors = quat.to_rotvec(self._turns)
        self.method = self._cheapest_method()
        between = _trial_weights(_changing(self._scale), len(changes))
        gap = np.abs(self._scale_product(between) - 1 - between @ self._scale).max(initial=0.0)
        self._multiplies_scale = chained and gap <= SCALE_TOLERANCE

    def at(self, weights: Array) -> Transform:
        """Return what the driver adds to the bone at these weights, (targets,)."""
        scale = (
            self._scale_product(weights) if self._multiplies_scale else 1 + weights @ self._scale
        )
        return Transform.of(weights @ self._location, self._rotation(self.method, weights), scale)

    def links(self) -> list[Link]:
        """List, in order, what is applied straight from the weight bones."""
        if not self._chained:
            return []
        found = [Link("LOCATION", at, self._location[at]) for at in _changing(self._location)]
        if self.method in _LINKED:
            found += self._turn_links(self.method)
        if self._multiplies_scale:
            found += [Link("SCALE", at, self._scale[at]) for at in _changing(self._scale)]
        return found

    def nodes(self, outputs: Outputs) -> dict[str, dict[int, Node]]:
        """Make the nodes for the parts that `links` leaves, by part and axis."""

        def summed(changes: Array, rest: float = 0.0) -> dict[int, Node]:
            return {axis: outputs.blend(changes[:, axis], rest) for axis in _changing(changes.T)}

        found = {} if self._chained else {"LOCATION": summed(self._location)}
        if self.method == "EULER":
            found["ROTATION"] = summed(self._angles)
        elif self.method not in _LINKED:
            make = self._rotvec_nodes if self.method == "ROTVEC" else self._slerp_nodes
            turn = make(outputs)
            found["ROTATION"] = {axis: Node(text, turn) for axis, text in enumerate(_TO_EULER)}
        if not self._multiplies_scale:
            found["SCALE"] = summed(self._scale, 1.0)
        return {part: nodes for part, nodes in found.items() if nodes}

    def _cheapest_method(self) -> str:
        if not self._turning or np.abs(self._angles).max() > math.pi + MIN_CHANNEL:
            return "EULER"  # more than a half turn can only have been typed, so it is meant
        between = _trial_weights(self._turning, len(self._angles))
        arc = self._rotation("SLERP", between)
        for method in (*_LINKED * self._chained, "EULER", "ROTVEC"):
            gaps = quat.angle(quat.mul(quat.inverse(arc), self._rotation(method, between)))
            exact = gaps[: len(self._turning)].max() < MIN_CHANNEL  # at the targets themselves
            if exact and gaps.max() <= ARC_TOLERANCE:
                return method
        return "SLERP"

    def _rotation(self, method: str, weights: Array) -> Array:
        if method == "EULER":
            return quat.from_euler(weights @ self._angles, "XYZ")
        if method == "ROTVEC":
            return quat.from_rotvec(weights @ self._vectors)
        if method in _LINKED:
            turns = (
                quat.from_euler(weights[..., link.target, None] * link.values, link.order)
                for link in self._turn_links(method)
            )
            return reduce(quat.mul, turns)
        turns_and_rest, apart = self._arcs()
        own = weights[..., self._turning]
        shares = np.concatenate([own, 1 - own.sum(axis=-1, keepdims=True)], axis=-1)
        away = np.clip(np.abs(shares @ apart), MIN_HALF_ANGLE, MAX_HALF_ANGLE)
        return quat.normalize((shares * away / np.sin(away)) @ turns_and_rest)

    def _arcs(self) -> tuple[Array, Array]:
        """Return the targets' turns followed by rest, and half of the angle between each two."""
        turns = np.vstack([self._turns[self._turning], quat.IDENTITY])
        return turns, np.arccos(np.clip(turns @ turns.T, -1, 1)) * (1 - np.eye(len(turns)))

    @cached_property
    def _halves(self) -> Array:
        """Find the angles, (targets, 3), that make each turn in XYZ and then in ZYX order."""
        halves = self._vectors / 2
        for _ in range(_SPLIT_ROUNDS):
            made = quat.mul(quat.from_euler(halves, "XYZ"), quat.from_euler(halves, "ZYX"))
            halves = halves + (self._vectors - quat.to_rotvec(made)) / 2
        return halves

    def _turn_links(self, method: str) -> list[Link]:
        if method == "CHAINED":
            return [Link("ROTATION", at, self._angles[at]) for at in self._turning]
        passes = (("XYZ", self._turning), ("ZYX", self._turning[::-1]))
        return [
            Link("ROTATION", at, self._halves[at], order) for order, own in passes for at in own
        ]

    def _scale_product(self, weights: Array) -> Array:
        product: Array = np.prod(1 + weights[..., None] * self._scale, axis=-2)
        return product

    def _rotvec_nodes(self, outputs: Outputs) -> list[Node]:
        vector, size = [outputs.blend(each) for each in self._vectors.T], squared_length(3)
        return [Node(f"sqrt({size})/tan(sqrt({size})/2) if {size}>1e-12 else 2", vector), *vector]

    def _slerp_nodes(self, outputs: Outputs) -> list[Node]:
        def by_share(values: Array) -> Node:
            changes = np.zeros(len(self._angles))
            changes[self._turning] = values[:-1] - values[-1]
            return outputs.blend(changes, values[-1])

        (turns, apart), away = self._arcs(), f"clamp(abs(b),{MIN_HALF_ANGLE},{MAX_HALF_ANGLE})"
        corrected = [
            Node(f"a*{away}/sin({away})", [by_share(own), by_share(row)])
            for own, row in zip(np.eye(len(turns)), apart, strict=True)
        ]
        return [linear(zip(column, corrected, strict=True)) for column in turns.T]


def _changing(changes: Array) -> list[int]:
    """List the rows that are not zero."""
    return list(np.flatnonzero(np.abs(changes).max(axis=1) > MIN_CHANNEL).tolist())


def _trial_weights(used: Sequence[int], count: int) -> Array:
    """Return weights, (trials, count): at each used target, then between them and from rest."""
    ends = np.vstack([np.eye(count)[list(used)], np.zeros(count)])
    pairs = np.transpose(np.triu_indices(len(ends), 1))
    first, second = ends[pairs[:: len(pairs) // _MOST_PAIRS + 1].T]
    between = [first + share * (second - first) for share in (0.2, 0.35, 0.5, 0.65, 0.8)]
    return np.vstack([ends, *between, ends.mean(axis=0)])


_blend_of = lru_cache(maxsize=1024)(BoneBlend)


def moving_targets(driver: Driver) -> list[int]:
    """List the targets that move a bone, each of which needs a channel of a weight bone."""
    bones = driver.driven_bones
    return [
        index
        for index, target in enumerate(driver.targets)
        if any(np.abs(v.change).max() > MIN_CHANNEL for b, v in target.bones.items() if b in bones)
    ]


def weight_bones_needed(driver: Driver) -> int:
    return math.ceil(len(moving_targets(driver)) / WEIGHTS_PER_BONE)


def bone_blends(driver: Driver) -> dict[str, BoneBlend]:
    """Return the blend of each bone that the driver drives, by name."""
    chained = bool(driver.weight_bones) and len(driver.weight_bones) >= weight_bones_needed(driver)
    return {
        bone: _blend_of(tuple(t.bones.get(bone, Transform()) for t in driver.targets), chained)
        for bone in driver.driven_bones
    }
