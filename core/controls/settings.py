"""The settings of a control rig."""

import math
from dataclasses import dataclass

from ..settings import Checked, setting


@dataclass(frozen=True)
class ControlSettings(Checked):
    """Control rigs.

    Each limb's IK/FK switch is set to match the controls that are keyed.
    """

    controls: str = setting(
        "AUTO",
        "Limbs",
        "Which controls of the arms and legs are keyed, on a rig that has IK/FK switches",
        choices={
            "AUTO": (
                "Automatic",
                "A retarget uses IK legs and FK arms. A pose, or a warp of the rig's own action, "
                "leaves each limb in IK or FK as it is",
            ),
            "FK": ("FK", "The FK controls"),
            "IK": ("IK", "The hand and foot controls, with poles"),
        },
    )
    twist_lag: float = setting(
        math.radians(25),
        "Twist Lag",
        "On a Rigify rig, how far the skin at a shoulder or hip may lag behind when the limb "
        "rolls. Beyond this angle, the limb's first tweak control rolls too. At 180 degrees, that "
        "control stays at rest",
        0.0,
        math.pi,
        "ANGLE",
    )
