"""A few poses, as rotations from a T-pose for the bones that make them."""

import numpy as np

from ...core.anim.clip import Clip
from ...core.anim.skeleton import forward_kinematics
from ...core.math import quat
from ...core.rig.names import FINGERS
from .figure import Figure

# XYZ Euler degrees in the world.
_ARMS_DOWN = {"upper_arm.L": (0, 75, 0), "upper_arm.R": (0, -75, 0)}
_FIST = {f"{finger}{n}.L": (0, 80 * n, 0) for finger in FINGERS[1:] for n in (1, 2, 3)}
GESTURES: dict[str, dict[str, tuple[int, int, int]]] = {
    "Body/Wave": _ARMS_DOWN
    | {"upper_arm.L": (-80, -10, 0), "forearm.L": (-80, -95, 0), "head": (0, 8, 15)},
    "Body/Point": _ARMS_DOWN
    | {"spine3": (0, 0, 20), "upper_arm.R": (0, 8, 70), "head": (0, 0, -15)},
    "Body/Kick": _ARMS_DOWN
    | {"spine1": (-12, 0, 0), "thigh.L": (-75, 0, 0), "shin.L": (-55, 0, 0)},
    "Body/Bow": {"spine1": (20, 0, 0), "spine3": (50, 0, 0), "head": (60, 0, 0)} | _ARMS_DOWN,
    "Hands/Fist": _FIST | {"thumb2.L": (0, 30, 50)},
}


def make_gesture(figure: Figure, name: str) -> tuple[Clip, list[str]]:
    """Return a clip of one frame in the named pose, and the bones that belong in that pose."""
    skeleton, bones = figure.skeleton, figure.bones
    rotations = {bones[k]: quat.from_euler(np.radians(v), "XYZ") for k, v in GESTURES[name].items()}
    posed = skeleton.below(bones["hand.L"]) if name.startswith("Hands") else skeleton.order
    return Clip(skeleton, *forward_kinematics(skeleton, 1, rotations), 30.0), [
        skeleton.names[b] for b in posed
    ]
