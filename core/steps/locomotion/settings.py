"""The settings of Travel, Stride and Orientation, declared as in core/settings.py."""

import math
from dataclasses import dataclass

from ...limits import MOST_MADE_FRAMES
from ...settings import LAST_LOD, Checked, influence, last_lod, setting


@dataclass(frozen=True)
class TravelSettings(Checked):
    """Travel."""

    travel: bool = setting(
        False, "Travel", "Repeat the cycle along a curve, after an object, or straight ahead"
    )
    frames: int = setting(
        0,
        "Frames",
        "How long to go on; 0 is to the end of the path, or 250 frames with no path",
        0,
        MOST_MADE_FRAMES,
    )
    travel_lod: int = last_lod(LAST_LOD)


@dataclass(frozen=True)
class StrideSettings(Checked):
    """Stride.

    Giving `speed` or `stride_direction` switches it on.
    """

    stride: bool = setting(False, "Stride", "Change speed by step length and play rate")
    stride_influence: float = influence("How much of the change in speed is made")
    stride_lod: int = last_lod(2)
    speed_scale: float = setting(
        1.0,
        "Speed Scale",
        "A multiple of the clip's own speed; 0 comes to rest",
        0,
        100,
        keyable=True,
    )
    use_speed: bool = setting(False, "Set Speed", "Give a speed, not a multiple of the clip's own")
    speed: float = setting(
        1.4, "Speed", "In scene units a second; 0 comes to rest", 0, 1e6, "VELOCITY", keyable=True
    )
    min_rate: float = setting(0.8, "Play Rate Min", "The slowest that the clip may play", 0.1, 1)
    max_rate: float = setting(1.2, "Play Rate Max", "The fastest that the clip may play", 1, 10)
    min_step: float = setting(
        0.5, "Step Length Min", "The shortest step, as a multiple of the clip's own", 0.05, 1
    )
    max_step: float = setting(
        1.3, "Step Length Max", "The longest step, as a multiple of the clip's own", 1, 3
    )
    use_stride_direction: bool = setting(
        False, "Set Direction", "Lengthen steps along a given direction, not the way they go"
    )
    stride_direction: float = setting(
        0.0,
        "Direction",
        "The direction in which steps are lengthened, to the left of the clip's facing",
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
        "How far travel turns to the character's left; past 90 degrees it steps backwards",
        -4 * math.tau,
        4 * math.tau,
        "ANGLE",
        keyable=True,
    )
    facing: str = setting(
        "AUTO",
        "Facing",
        "Where the chest faces when following an object with no look target",
        choices={
            "AUTO": ("Automatic", "As the object if its rotation is keyed, or else along the path"),
            "PATH": ("Along Path", "The way that the object moves"),
            "OBJECT": ("As Object", "Along the object's -Y axis"),
        },
    )
    lean: float = setting(
        1.0,
        "Lean",
        "How far the body leans into corners, where 1 balances its sideways acceleration",
        0,
        2,
        "FACTOR",
        keyable=True,
    )
    hip_share: float = setting(
        0.8,
        "Hip Share",
        "How much of the legs' turn a two-legged body's hips make",
        0,
        1,
        "FACTOR",
        keyable=True,
    )
    spread: bool = setting(
        True, "Spread Over Spine", "Share the turn among the spine bones, not all on the lowest"
    )
    turn_smoothing: float = setting(
        0.2, "Smoothing", "The time over which a change of angle is eased, in seconds", 0, 5
    )
