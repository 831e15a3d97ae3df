"""Small corrections on tweak controls, for what a limb's main controls cannot show."""

from dataclasses import dataclass

import numpy as np

from ..math import quat, vec
from ..math.vec import Array
from .moves import Move
from .poles import Leaders, Plane


@dataclass(frozen=True, eq=False)
class Roll:
    """Turns a bone about its length, just enough to lag `leader` by less than `lag`."""

    leader: int
    head: Array
    axis: Array
    lag: float

    def applied(self, carried: Move, leaders: Leaders) -> Move:
        missing = quat.mul(quat.inverse(carried.turn), leaders[self.leader].turn)
        twist = quat.twist_angle(missing, self.axis)
        # Fading out near a half turn keeps it continuous where the angle wraps.
        fade = vec.smoothstep(-np.abs(twist), -np.pi, -2.4)
        lag = np.sign(twist) * vec.soft_limit(np.abs(twist), self.lag) * fade
        return carried @ Move.taking(
            self.head, self.head, quat.from_axis_angle(self.axis, twist - lag)
        )


@dataclass(frozen=True, eq=False)
class BackBend:
    """IK bends an overstretched knee forwards. This takes the joint back to where it was solved."""

    plane: Plane

    def applied(self, carried: Move, leaders: Leaders) -> Move:
        plane, frame = self.plane, leaders[self.plane]
        root, middle, tip = plane.joints
        assert plane.hinge is not None
        out = quat.rotate(frame.turn, vec.unit(vec.cross(tip - root, plane.hinge)))
        lower = leaders[plane.leaders[1]]
        offset = 2 * np.minimum(vec.dot(lower(middle) - frame(root), out), 0.0)[..., None] * out
        # The tweak rides on the lower bone as IK leaves it, and not as it was solved.
        solved = lower(tip) - lower(middle)
        offset = quat.rotate(quat.between(solved + offset, solved), offset)
        return Move(carried.turn, carried.shift + offset)
