"""Small corrections on tweak controls, for what a limb's main controls cannot show."""

from dataclasses import dataclass

import numpy as np

from ..math import quat, vec
from ..math.vec import Array
from .poles import Leaders, LimbPlane
from .rigid_transform import RigidTransform

LAG_FADE_START = 2.4  # radians; the lag fades out from here, so that it does not jump at pi


@dataclass(frozen=True, eq=False)
class Roll:
    """Rolls a bone about its length, just enough to lag `leader` by less than `lag` radians."""

    leader: int
    head: Array
    axis: Array
    lag: float

    def applied(self, carried: RigidTransform, leaders: Leaders) -> RigidTransform:
        """Return the tweak's world transform, given the one that its carrier gives it."""
        missing = quat.mul(quat.inverse(carried.rotation), leaders[self.leader].rotation)
        twist = quat.twist_angle(missing, self.axis)
        fade = vec.smoothstep(-np.abs(twist), -np.pi, -LAG_FADE_START)
        lag = np.sign(twist) * vec.soft_limit(np.abs(twist), self.lag) * fade
        return carried @ RigidTransform.mapping(
            self.head, self.head, quat.from_axis_angle(self.axis, twist - lag)
        )


@dataclass(frozen=True, eq=False)
class BackBend:
    """Takes a hyperextended knee or elbow, which IK bends forward, back to where it was solved."""

    plane: LimbPlane

    def applied(self, carried: RigidTransform, leaders: Leaders) -> RigidTransform:
        """Return the tweak's world transform, given the one that its carrier gives it."""
        plane, frame = self.plane, leaders[self.plane]
        root, middle, tip = plane.joints
        assert plane.hinge is not None
        out = quat.rotate(frame.rotation, vec.unit(vec.cross(tip - root, plane.hinge)))
        lower = leaders[plane.leaders[1]]
        offset = 2 * np.minimum(vec.dot(lower(middle) - frame(root), out), 0.0)[..., None] * out
        # The tweak rides on the lower bone as IK leaves it, and not as it was solved.
        solved = lower(tip) - lower(middle)
        offset = quat.rotate(quat.between(solved + offset, solved), offset)
        return RigidTransform(carried.rotation, carried.translation + offset)
