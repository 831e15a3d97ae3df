"""The settings of a control rig."""

import math
from dataclasses import dataclass

from ..settings import Checked, setting


@dataclass(frozen=True)
class ControlSettings(Checked):
    """Control rigs.

    Rigify's limbs are switched to suit. Any other rig is keyed as its switches stand.
    """

    controls: str = setting(
        "AUTO",
        "Limbs",
        "Which controls of a Rigify rig's arms and legs are keyed",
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
