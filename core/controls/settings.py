"""The settings of a control rig."""

import math
from dataclasses import dataclass

from ..settings import Checked, setting


@dataclass(frozen=True)
class ControlSettings(Checked):
    """Control rigs.

    Limbs that have an IK/FK switch are switched to suit.
    """

    controls: str = setting(
        "AUTO",
        "Limbs",
        "Which controls of the arms and legs are keyed, on a rig that has IK/FK switches",
        choices={
            "AUTO": (
                "Automatic",
                "IK legs and FK arms for a retarget, while a pose or the rig's own action keeps "
                "each limb as it is",
            ),
            "FK": ("FK", "The FK controls"),
            "IK": ("IK", "The hand and foot controls, with poles"),
        },
    )
    twist_lag: float = setting(
        math.radians(25),
        "Twist Lag",
        "How far the skin at a shoulder or hip of a Rigify rig may lag behind the limb's roll. "
        "The limb's first tweak takes the rest, and at a half turn is left at rest",
        0.0,
        math.pi,
        "ANGLE",
    )
