"""Place a pole so that Blender's IK bends a limb as it was solved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..anim.skeleton import Skeleton
from ..math import quat, vec
from ..math.vec import Array
from .mechanism import Constraint
from .rigid_transform import RigidTransform

# Between these bends, the joints take over from the upper bone in showing a limb's plane.
STRAIGHT, BENT = np.radians(4), np.radians(20)
# Cosines from the upper bone's hinge. A joint that bends backward is not followed, or the limb
# would spin round.
BACKWARD, FORWARD = -0.5, 0.2
MIN_POLE_DISTANCE = 0.25  # chain lengths from its line; a nearer pole flips the limb easily
MIN_REST_BEND = 1e-3  # radians; a straighter chain shows no hinge at rest


@dataclass(frozen=True, eq=False)
class LimbPlane:
    """The plane in which an IK chain bends.

    Blender's IK rolls a chain about the line to its tip until the first bone's `up` faces the pole.
    """

    leaders: tuple[int, ...]  # the body's bones along the chain
    offset: Array  # (4,) the first bone's rotation from its leader's
    joints: Array  # (bones + 1, 3) world positions at rest, with the tip
    up: Array
    hinge: Array | None  # if IK decides how the joint bends, and not keys

    def pole(self, rest: Array) -> Array:
        """Return the point in the plane at rest that is nearest to the pole's own `rest`."""
        root, line = self.joints[0], self.joints[-1] - self.joints[0]
        axis = vec.unit(line)
        out = max(vec.norm(vec.reject(rest - root, axis)), MIN_POLE_DISTANCE * vec.norm(line))
        on_line: Array = root + axis * ((rest - root) @ axis)
        pole: Array = on_line + out * vec.unit(vec.reject(self.up, axis))
        return pole

    def transform(self, body: Sequence[RigidTransform]) -> RigidTransform:
        """Return the plane's world transform from rest, given those of the body's bones."""
        first, rest = body[self.leaders[0]], self.joints
        root, tip = first(rest[0]), body[self.leaders[-1]](rest[-1])
        rotation = quat.mul(first.rotation, self.offset)
        if self.hinge is not None:
            middle = body[self.leaders[1]](rest[1])
            hinge = _hinge(middle - root, tip - middle, quat.rotate(rotation, self.hinge))
            rotation = quat.from_axes(rest[1] - rest[0], self.hinge, middle - root, hinge)
        up = quat.rotate(rotation, self.up)
        return RigidTransform.mapping(
            rest[0], root, quat.from_axes(rest[-1] - rest[0], self.up, tip - root, up)
        )


class Leaders:
    """The world transforms that controls follow: of the body's bones, and of its limbs' planes."""

    def __init__(self, body: Sequence[RigidTransform]) -> None:
        self._body = body
        self._planes: dict[LimbPlane, RigidTransform] = {}

    def __getitem__(self, leader: int | LimbPlane) -> RigidTransform:
        if not isinstance(leader, LimbPlane):
            return self._body[leader]
        if leader not in self._planes:
            self._planes[leader] = leader.transform(self._body)
        return self._planes[leader]


def plane_of(
    skeleton: Skeleton, ik: Constraint, leaders: Sequence[int], offset: Array, keyed: bool
) -> LimbPlane:
    """Make the plane of an IK chain. `keyed` says that keys bend the chain, and not IK."""
    joints = np.vstack([skeleton.heads[list(ik.chain)], np.asarray(ik.tip)])
    up = skeleton.axes[ik.chain[0]] @ (np.cos(ik.pole_angle), 0.0, np.sin(ik.pole_angle))
    hinge = None
    if not keyed and len(ik.chain) > 1:
        upper, lower = joints[1] - joints[0], joints[-1] - joints[1]
        bent = vec.angle(upper, lower) > MIN_REST_BEND
        hinge = vec.unit(vec.cross(upper, lower) if bent else vec.cross(up, upper))
    return LimbPlane(tuple(leaders), offset, joints, up, hinge)


def _hinge(upper: Array, lower: Array, carried: Array) -> Array:
    """Return the axis that the joint really bends about, or `carried` where that is unclear.

    A captured elbow is no perfect hinge but the rig's is, so the upper bone makes up for it.
    """
    normal = vec.unit(vec.cross(upper, lower))
    trust = vec.smoothstep(vec.angle(upper, lower), STRAIGHT, BENT)
    trust = trust * vec.smoothstep(vec.dot(normal, carried), BACKWARD, FORWARD)
    return vec.unit(carried + trust[..., None] * (normal - carried))
