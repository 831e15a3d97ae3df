"""Where a pole must be for Blender's IK to bend a limb as it was solved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..anim.skeleton import Skeleton
from ..math import quat, vec
from ..math.vec import Array
from .mechanism import Constraint
from .moves import Move

# Between these bends, the joints take over from the upper bone in showing a limb's plane.
STRAIGHT, BENT = np.radians(4), np.radians(20)


@dataclass(frozen=True, eq=False)
class Plane:
    """IK turns a chain about the line to its tip until the first bone's `up` faces the pole."""

    leaders: tuple[int, ...]  # the body's bones along the chain
    offset: Array  # of the first bone's turn from its leader's
    joints: Array  # at rest, with the tip
    up: Array
    hinge: Array | None  # if IK decides how the joint bends, and not keys

    def pole(self, rest: Array) -> Array:
        """The point in the plane at rest that is most like the pole's own place."""
        root, line = self.joints[0], self.joints[-1] - self.joints[0]
        axis = vec.unit(line)
        out = max(vec.norm(vec.reject(rest - root, axis)), 0.25 * vec.norm(line))
        return root + axis * ((rest - root) @ axis) + out * vec.unit(vec.reject(self.up, axis))

    def move(self, body: Sequence[Move]) -> Move:
        first, rest = body[self.leaders[0]], self.joints
        root, tip = first(rest[0]), body[self.leaders[-1]](rest[-1])
        turn = quat.mul(first.turn, self.offset)
        if self.hinge is not None:
            middle = body[self.leaders[1]](rest[1])
            hinge = _hinge(middle - root, tip - middle, quat.rotate(turn, self.hinge))
            turn = quat.from_axes(rest[1] - rest[0], self.hinge, middle - root, hinge)
        up = quat.rotate(turn, self.up)
        return Move.taking(
            rest[0], root, quat.from_axes(rest[-1] - rest[0], self.up, tip - root, up)
        )


class Leaders:
    """The moves of the body's bones, and of the planes of its limbs."""

    def __init__(self, body: Sequence[Move]) -> None:
        self._body = body
        self._planes: dict[Plane, Move] = {}

    def __getitem__(self, leader: int | Plane) -> Move:
        if not isinstance(leader, Plane):
            return self._body[leader]
        if leader not in self._planes:
            self._planes[leader] = leader.move(self._body)
        return self._planes[leader]


def plane_of(
    skeleton: Skeleton, ik: Constraint, leaders: Sequence[int], offset: Array, keyed: bool
) -> Plane:
    joints = np.vstack([skeleton.heads[list(ik.chain)], np.asarray(ik.tip)])
    up = skeleton.axes[ik.chain[0]] @ (np.cos(ik.pole_angle), 0.0, np.sin(ik.pole_angle))
    hinge = None
    if not keyed and len(ik.chain) > 1:
        upper, lower = joints[1] - joints[0], joints[-1] - joints[1]
        bent = vec.angle(upper, lower) > 1e-3
        hinge = vec.unit(vec.cross(upper, lower) if bent else vec.cross(up, upper))
    return Plane(tuple(leaders), offset, joints, up, hinge)


def _hinge(upper: Array, lower: Array, carried: Array) -> Array:
    """A captured elbow is no perfect hinge, but the rig's is, so the upper bone makes up for it."""
    normal = vec.unit(vec.cross(upper, lower))
    # A joint that is bent backwards stays as it is, or the limb would spin round.
    trust = vec.smoothstep(vec.angle(upper, lower), STRAIGHT, BENT)
    trust = trust * vec.smoothstep(vec.dot(normal, carried), -0.5, 0.2)
    return vec.unit(carried + trust[..., None] * (normal - carried))
