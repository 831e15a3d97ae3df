"""The settings of a pose driver and of its targets, declared as in core/settings.py."""

import math
from dataclasses import dataclass
from typing import Any

from ..settings import Checked, setting

FUNCTIONS = {
    "GAUSSIAN": (
        "Gaussian",
        "Falls quickly at first and never quite reaches zero, as Epic defines it: exp(-d / r²)",
    ),
    "EXPONENTIAL": (
        "Exponential",
        "Falls quickly at first, to about a seventh at the radius: exp(-2d / r)",
    ),
    "LINEAR": ("Linear", "Falls evenly, to zero at the radius: 1 - d / r"),
    "CUBIC": (
        "Cubic",
        "Stays high near the target, then falls to zero at the radius: 1 - (d / r)³",
    ),
    "QUINTIC": (
        "Quintic",
        "Stays high for longer than Cubic, then drops to zero at the radius: 1 - (d / r)⁵",
    ),
}
DISTANCES = {
    "SWING_ANGLE": ("Swing Angle", "Compare where the bone points, and ignore its twist"),
    "TWIST_ANGLE": (
        "Twist Angle",
        "Compare only the bone's twist, measured the way round that does not cross the seam",
    ),
    "QUATERNION": ("Quaternion", "Compare the whole rotation, with both swing and twist"),
    "EUCLIDEAN": (
        "Euclidean",
        "Take the straight distance between two locations, or between two quaternions",
    ),
}
_DEFAULT = {"DEFAULT": ("As Driver", "Use the driver's setting")}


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
            "ROTATION": ("Rotation", "The bones' rotations"),
            "TRANSLATION": (
                "Translation",
                "The bones' locations, which are always compared by the Euclidean distance",
            ),
        },
    )
    space: str = setting(
        "REFERENCE",
        "Space",
        "What the source bones are measured against",
        choices={
            "REFERENCE": (
                "From Rest",
                "Measure how far each bone has moved from its rest pose, relative to its parent",
            ),
            "LOCAL": (
                "Parent",
                "Measure each bone in its parent's axes, so that even the rest pose counts as a "
                "rotation",
            ),
            "EVAL": (
                "Other Bone",
                "Measure how far each bone has moved from its rest pose, relative to a bone that "
                "you pick",
            ),
        },
    )
    solver: str = setting(
        "INTERPOLATIVE",
        "Solver",
        "How the targets' weights are found",
        choices={
            "INTERPOLATIVE": (
                "Interpolative",
                "At its own pose, a target has full weight and the others have none",
            ),
            "ADDITIVE": (
                "Additive",
                "Each target fades out with the distance from its pose, whatever the other "
                "targets do",
            ),
            "DIRECTIONAL": (
                "Directional",
                "A target fades in evenly as the pose moves toward it from its neighbours, but "
                "not as the pose moves at right angles to that. This solver needs no function or "
                "radius",
            ),
        },
    )
    function: str = setting(
        "GAUSSIAN",
        "Function",
        "How a target's weight falls as the pose moves away from it. In the formulas, d is the "
        "distance and r is the radius",
        choices=FUNCTIONS,
    )
    distance: str = setting(
        "SWING_ANGLE", "Distance", "How two poses are compared", choices=DISTANCES
    )
    twist_axis: str = setting(
        "Y", "Twist Axis", "The axis along the bone", choices={axis: (axis, "") for axis in "XYZ"}
    )
    automatic_seam: bool = setting(
        False,
        "Automatic Seam",
        "Put the seam, which is the twist at which the weights jump, as far from the targets as "
        "possible",
    )
    twist_seam: float = setting(
        math.pi,
        "Seam",
        "Past this twist, a bone counts as twisted the other way, and the weights jump",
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
        "Keep every fix off in the rest pose, even if the driver has no Rest target",
    )
    automatic_radius: bool = setting(
        True, "Automatic Radius", "Use the mean distance between the targets as the radius"
    )
    radius: float = setting(
        math.pi / 2,
        "Radius",
        "The distance from a target's pose over which its weight falls away",
        1e-4,
        1e6,
    )
    normalize: str = setting(
        "ABOVE_ONE",
        "Normalize",
        "When the weights are scaled to add up to one",
        choices={
            "ABOVE_ONE": ("Above One", "Only when the weights add up to more than one"),
            "ALWAYS": ("Always", "In every pose"),
            "WITHIN_MEDIAN": (
                "Within Median",
                "Always near the Median pose that you set. Further away, only when the weights "
                "add up to more than one",
            ),
            "NONE": ("None", "Never"),
        },
    )
    median_min: float = setting(
        math.radians(45),
        "Median Min",
        "Closer than this to the Median pose, the weights are always scaled to add up to one",
        0,
        1e6,
    )
    median_max: float = setting(
        math.radians(60),
        "Median Max",
        "Further than this from the Median pose, the weights are scaled only if they add up to "
        "more than one",
        0,
        1e6,
    )
    threshold: float = setting(1e-4, "Threshold", "A weight up to this counts as zero", 0, 1)
    only_listed: bool = setting(
        False,
        "Only Drive Selected Bones",
        "Drive only the bones that you list, even if the targets store moves for other bones",
    )
    mute: bool = setting(False, "Mute", "Switch the driver off. Its targets are kept")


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

    Only the Additive solver uses a target's `scale`, `function`, `distance` and custom curve.
    """

    scale: float = setting(1.0, "Scale", "Multiplies the radius for this target", 1e-3, 1e3)
    gain: float = setting(1.0, "Gain", "Multiplies this target's weight", 0, 1e3)
    function: str = setting(
        "DEFAULT",
        "Function",
        "How this target's weight falls as the pose moves away from it. In the formulas, d is the "
        "distance and r is the radius",
        choices=_DEFAULT | FUNCTIONS,
    )
    distance: str = setting(
        "DEFAULT",
        "Distance",
        "How the current pose is compared with this target's pose",
        choices=_DEFAULT | DISTANCES,
    )
    hidden: bool = setting(False, "Hidden", "Do not draw this target in the viewport")
