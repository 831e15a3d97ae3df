"""How a bone of a control rig follows the bones of the solved body, its leaders."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..math import quat
from ..math.vec import Array
from .poles import LimbPlane
from .tweaks import BackBend, Roll

# Offsets below these are rounding, and the bone is simply fixed to its leader.
SAME_ANGLE = 1e-6  # radians
SAME_POINT = (1e-6, 1e-9)  # relative, and in world units


@dataclass(frozen=True, eq=False)
class RotationBinding:
    """A bone rotates by `offset`, and then as the body's bone `leader` does."""

    leader: int
    offset: Array = field(default_factory=lambda: quat.IDENTITY)


@dataclass(frozen=True, eq=False)
class PositionBinding:
    """A bone takes its point `own` to where `leader` takes `point`.

    Both points are in world space at rest.
    """

    leader: int | LimbPlane
    point: Array
    own: Array


@dataclass(frozen=True, eq=False)
class Binding:
    """What sets a bone's rotation and position. A part that is None is left to its carrier."""

    rotation: RotationBinding | None = None
    position: PositionBinding | None = None
    tweak: Roll | BackBend | None = None  # in place of both

    @cached_property
    def follows(self) -> int | None:
        """Return the bone of the body that this bone is rigidly fixed to, if there is one."""
        rotation, position = self.rotation, self.position
        if rotation is None or position is None or rotation.leader != position.leader:
            return None
        same = quat.angle(rotation.offset) < SAME_ANGLE and np.allclose(
            position.point, position.own, *SAME_POINT
        )
        return rotation.leader if same else None
