"""The settings of a pose driver and of its targets, declared as in core/settings.py."""

import math
from dataclasses import dataclass
from typing import Any

from ..settings import Checked, setting

FUNCTIONS = {
    "GAUSSIAN": ("Gaussian", "exp(-d / r²), as Epic defines it"),
    "EXPONENTIAL": ("Exponential", "exp(-2d / r)"),
    "LINEAR": ("Linear", "1 - d / r, down to zero"),
    "CUBIC": ("Cubic", "1 - (d / r)³, down to zero"),
    "QUINTIC": ("Quintic", "1 - (d / r)⁵, down to zero"),
}
DISTANCES = {
    "SWING_ANGLE": ("Swing Angle", "The angle between two rotations, less their twist"),
    "TWIST_ANGLE": ("Twist Angle", "The difference in twist, which does not cross the seam"),
    "QUATERNION": ("Quaternion", "The angle between two rotations"),
    "EUCLIDEAN": ("Euclidean", "The straight distance between two quaternions or locations"),
}
_DEFAULT = {"DEFAULT": ("As Driver", "The driver's own")}


@dataclass(frozen=True)
class DriverSettings(Checked):
    """Pose driver.

    Radii and median distances are angles, or lengths if the driver reads translation.
    """

    read: str = setting(
        "ROTATION",
        "Read",
        "What is read from the source bones, after constraints and IK",
        choices={
            "ROTATION": ("Rotation", ""),
            "TRANSLATION": ("Translation", "Always with the Euclidean distance"),
        },
    )
    space: str = setting(
        "REFERENCE",
        "Space",
        "What the source bones are measured against",
        choices={
            "REFERENCE": ("From Rest", "Each bone's own rest pose, as its parent carries it"),
            "LOCAL": ("Parent", "The parent's axes, so the rest pose counts as a rotation too"),
            "EVAL": ("Other Bone", "Each bone's rest pose, as the eval-space bone carries it"),
        },
    )
    solver: str = setting(
        "INTERPOLATIVE",
        "Solver",
        "How the targets' weights are found",
        choices={
            "INTERPOLATIVE": ("Interpolative", "Each target has all the weight at its own pose"),
            "ADDITIVE": ("Additive", "Each target fades with its own distance alone"),
            "DIRECTIONAL": (
                "Directional",
                "A target fades in evenly as the pose moves toward it from its neighbours, and "
                "not at all as the pose moves across. It has no function or radius",
            ),
        },
    )
    function: str = setting(
        "GAUSSIAN", "Function", "How weight falls with distance", choices=FUNCTIONS
    )
    distance: str = setting(
        "SWING_ANGLE", "Distance", "How two poses are compared", choices=DISTANCES
    )
    twist_axis: str = setting(
        "Y", "Twist Axis", "The axis along the bone", choices={axis: (axis, "") for axis in "XYZ"}
    )
    automatic_seam: bool = setting(
        False, "Automatic Seam", "Put the twist's seam as far from the targets as it can be"
    )
    twist_seam: float = setting(
        math.pi,
        "Seam",
        "The twist past which a bone counts as twisted the other way, so that weights jump",
        0,
        math.tau,
        "ANGLE",
    )
    hold: bool = setting(
        False,
        "Hold Past Last Target",
        "Keep the outermost targets at full weight beyond their poses",
    )
    zero_at_rest: bool = setting(
        False,
        "Zero at Rest",
        "Give no weight in the rest pose to a target that is elsewhere, even with no rest target",
    )
    automatic_radius: bool = setting(
        True, "Automatic Radius", "Use the mean distance between the targets as the radius"
    )
    radius: float = setting(math.pi / 2, "Radius", "How far a target reaches", 1e-4, 1e6)
    normalize: str = setting(
        "ABOVE_ONE",
        "Normalize",
        "When the weights are scaled to add up to one",
        choices={
            "ABOVE_ONE": ("Above One", "Only when they add up to more"),
            "ALWAYS": ("Always", ""),
            "WITHIN_MEDIAN": ("Within Median", "Also near the median pose, fading out beyond it"),
            "NONE": ("None", ""),
        },
    )
    median_min: float = setting(
        math.radians(45), "Median Min", "Within this of the median pose, always normalize", 0, 1e6
    )
    median_max: float = setting(
        math.radians(60), "Median Max", "Beyond this, normalize only above one", 0, 1e6
    )
    threshold: float = setting(1e-4, "Threshold", "A weight up to this counts as zero", 0, 1)
    only_listed: bool = setting(
        False, "Only Drive Selected Bones", "Drive only the listed bones, whatever the targets have"
    )
    mute: bool = setting(False, "Mute", "Take the driver off the rig, and keep its targets")


# What the sidebar starts a driver with. The defaults above are Epic's, and the first release's.
CORRECTIVE_SETTINGS: dict[str, Any] = {
    "solver": "DIRECTIONAL",
    "function": "LINEAR",
    "automatic_seam": True,
    "hold": True,
    "zero_at_rest": True,
}


@dataclass(frozen=True)
class TargetSettings(Checked):
    """Pose target.

    Only the additive solver has a use for `scale`, `function`, `distance` or a curve.
    """

    scale: float = setting(1.0, "Scale", "Multiplies the radius for this target", 1e-3, 1e3)
    gain: float = setting(1.0, "Gain", "Multiplies this target's weight", 0, 1e3)
    function: str = setting(
        "DEFAULT", "Function", "This target's own", choices=_DEFAULT | FUNCTIONS
    )
    distance: str = setting(
        "DEFAULT", "Distance", "This target's own", choices=_DEFAULT | DISTANCES
    )
    hidden: bool = setting(False, "Hidden", "Leave it out of the viewport's overlay")
