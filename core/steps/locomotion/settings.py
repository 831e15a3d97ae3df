"""The settings of Travel, Stride and Orientation, declared as in core/settings.py."""

import math
from dataclasses import dataclass

from ...limits import MOST_MADE_FRAMES
from ...settings import LAST_LOD, Checked, influence, last_lod, setting


@dataclass(frozen=True)
class TravelSettings(Checked):
    """Travel."""

    travel: bool = setting(
        False,
        "Travel",
        "Repeat the cycle to go along a curve, follow an object, or go straight ahead",
    )
    frames: int = setting(
        0,
        "Frames",
        "How many frames the character travels for. At 0, it goes to the end of the path, or for "
        "250 frames if there is no path",
        0,
        MOST_MADE_FRAMES,
    )
    travel_lod: int = last_lod(LAST_LOD)


@dataclass(frozen=True)
class StrideSettings(Checked):
    """Stride.

    In a script or a command, giving `speed` or `stride_direction` also ticks Set Speed or Set
    Direction.
    """

    stride: bool = setting(
        False, "Stride", "Change the speed, by changing the length of the steps and the play rate"
    )
    stride_influence: float = influence("How much of the change in speed is made")
    stride_lod: int = last_lod(2)
    speed_scale: float = setting(
        1.0,
        "Speed Scale",
        "Multiply the clip's own speed by this. At 0, the character stops",
        0,
        100,
        keyable=True,
    )
    use_speed: bool = setting(
        False,
        "Set Speed",
        "Type the speed in scene units, instead of as a multiple of the clip's own speed",
    )
    speed: float = setting(
        1.4,
        "Speed",
        "The speed, in scene units a second. At 0, the character stops",
        0,
        1e6,
        "VELOCITY",
        keyable=True,
    )
    min_rate: float = setting(
        0.8,
        "Play Rate Min",
        "The slowest that the clip may play, as a multiple of its own rate",
        0.1,
        1,
    )
    max_rate: float = setting(
        1.2,
        "Play Rate Max",
        "The fastest that the clip may play, as a multiple of its own rate",
        1,
        10,
    )
    min_step: float = setting(
        0.5, "Step Length Min", "The shortest step, as a multiple of the clip's own", 0.05, 1
    )
    max_step: float = setting(
        1.3, "Step Length Max", "The longest step, as a multiple of the clip's own", 1, 3
    )
    use_stride_direction: bool = setting(
        False,
        "Set Direction",
        "Lengthen the steps only along a direction that you give, instead of the direction of "
        "travel",
    )
    stride_direction: float = setting(
        0.0,
        "Direction",
        "The direction in which steps are lengthened, as an angle to the left of the way that the "
        "clip faces",
        -math.tau,
        math.tau,
        "ANGLE",
        keyable=True,
    )


@dataclass(frozen=True)
class OrientationSettings(Checked):
    """Orientation."""

    orientation: bool = setting(
        False, "Orientation", "Turn the lower body to travel one way while the chest faces another"
    )
    orientation_influence: float = influence("How much of the turn is made")
    orientation_lod: int = last_lod(2)
    angle: float = setting(
        0.0,
        "Angle",
        "How far to the left of its facing the character travels. Past 90 degrees, the character "
        "steps backwards",
        -4 * math.tau,
        4 * math.tau,
        "ANGLE",
        keyable=True,
    )
    facing: str = setting(
        "AUTO",
        "Facing",
        "Which way the chest faces when the path is an object and there is no Look At object",
        choices={
            "AUTO": (
                "Automatic",
                "Use As Object if the object's rotation is keyed, or else Along Path",
            ),
            "PATH": ("Along Path", "The way that the object moves"),
            "OBJECT": ("As Object", "Along the object's -Y axis"),
        },
    )
    lean: float = setting(
        1.0,
        "Lean",
        "How far the body leans into corners. At 1, it leans just enough to keep its balance",
        0,
        2,
        "FACTOR",
        keyable=True,
    )
    hip_share: float = setting(
        0.8,
        "Hip Share",
        "How far the hips turn with the legs. At 0 they face as the chest does, and at 1 as the "
        "legs do. This is only for a body with two legs",
        0,
        1,
        "FACTOR",
        keyable=True,
    )
    spread: bool = setting(
        True,
        "Spread Over Spine",
        "Share the twist between hips and chest among the spine bones. If this is off, the lowest "
        "spine bone takes all of it",
    )
    turn_smoothing: float = setting(
        0.2, "Smoothing", "The time over which a change of angle is eased, in seconds", 0, 5
    )
