"""A walk, built from the textbook phases of human gait."""

from collections.abc import Mapping

import numpy as np

from ...core.anim.clip import Clip
from ...core.anim.skeleton import forward_kinematics
from ...core.ik.two_bone import TwoBoneIK
from ...core.math import quat, vec
from ...core.math.vec import FORWARD, LEFT, UP, Array
from ...core.rig.names import FINGERS
from .figure import Figure

CYCLE = 32  # frames for two steps, at 30 a second
STRIDE = 1.45  # leg lengths in a cycle
# Shares of the cycle, from the heel's landing.
FOOT_FLAT, HEEL_OFF, TOE_OFF = 0.1, 0.27, 0.6
_LANDING, _PUSH = np.radians(-18), np.radians(48)


def make_walk(figure: Figure, cycles: int = 4, in_place: bool = False) -> Clip:
    """Make a walk along -Y from the origin, left foot first.

    The last frame repeats the first, apart from the travel.
    """
    build = figure.build
    time = np.arange(cycles * CYCLE + 1) / CYCLE
    wave = 2 * np.pi * time
    travel = np.outer(time * STRIDE * build.leg, FORWARD)

    rotations = _upper_body(figure, wave)
    height = build.leg * (-0.024 - 0.015 * np.cos(2 * wave - 0.1))
    sway = 0.022 * build.leg * np.sin(wave - 0.3)
    feet = {}
    for side, delay in (("L", 0.0), ("R", 0.5)):
        ankle, pitch, toe_pitch = _foot(figure, side, time - delay)
        ankle = ankle + delay * STRIDE * build.leg * FORWARD - travel * in_place
        feet[side] = ankle, pitch, toe_pitch
    move = travel * (not in_place) + np.outer(height, UP) + np.outer(sway, LEFT)
    return on_feet(figure, rotations, move, feet)


def on_feet(
    figure: Figure,
    upper_body: Mapping[int, Array],
    move: Array,
    feet: Mapping[str, tuple[Array, Array, Array]],
) -> Clip:
    """Make a clip at 30 frames a second, whose legs reach from the hips to the feet.

    `move` is that of the hips from their rest, (F, 3). `feet` has for each side the ankle's path,
    (F, 3), and the pitch of the foot and of the toes, (F,).
    """
    bone, rotations = figure.bones, dict(upper_body)
    translations = {bone["hips"]: move}
    hips = forward_kinematics(figure.skeleton, len(move), rotations, translations)[1]
    for side, (ankle, pitch, toe_pitch) in feet.items():
        thigh, shin, foot, toe = (f"{word}.{side}" for word in ("thigh", "shin", "foot", "toe"))
        reach = ankle - hips[:, bone[thigh]]
        upper, lower = figure.at(shin) - figure.at(thigh), figure.at(foot) - figure.at(shin)
        knee = TwoBoneIK(upper, lower, LEFT)
        rotations[bone[thigh]], rotations[bone[shin]] = knee.aim(
            knee.bend_for(vec.norm(reach), 0.0), reach
        )
        rotations[bone[foot]], rotations[bone[toe]] = rotation(x=pitch), rotation(x=toe_pitch)
    posed = forward_kinematics(figure.skeleton, len(move), rotations, translations)
    return Clip(figure.skeleton, *posed, fps=30.0)


def rotation(x: Array | float = 0.0, y: Array | float = 0.0, z: Array | float = 0.0) -> Array:
    return quat.from_euler(vec.pack(np.asarray(x), np.asarray(y), np.asarray(z)), "YXZ")


def _foot(figure: Figure, side: str, time: Array) -> tuple[Array, Array, Array]:
    """Return the ankle's path (frames, 3), and the pitch of foot and toes, at `time` in cycles."""
    build, phase = figure.build, time % 1
    stride, rest = STRIDE * build.leg * FORWARD, figure.at(f"foot.{side}")
    heel, ball = rest * vec.FLAT - 0.23 * build.foot * FORWARD, figure.at(f"toe.{side}")

    def stance(at: Array) -> tuple[Array, Array]:
        lift = np.maximum(at - HEEL_OFF, 0) / (TOE_OFF - HEEL_OFF)
        pitch = _LANDING * (1 - vec.smoothstep(at, 0, FOOT_FLAT)) + _PUSH * lift**2
        pivot = np.where((pitch < 0)[:, None], heel, ball)
        return pivot + quat.rotate(rotation(x=pitch), rest - pivot), pitch

    ankle, pitch = stance(np.minimum(phase, TOE_OFF))
    # The swing is a cubic that leaves with the push's speed and lands at rest.
    (before, off, landing), _ = stance(np.array([TOE_OFF - 1e-3, TOE_OFF, 0.0]))
    t = np.maximum(phase - TOE_OFF, 0) / (1 - TOE_OFF)
    push = (off - before) * 1e3 * (1 - TOE_OFF)
    ankle = ankle + np.outer(vec.smoothstep(t, 0, 1), landing + stride - off)
    ankle += np.outer(t * (1 - t) ** 2, push) + np.outer(np.sin(np.pi * t), 0.03 * build.leg * UP)
    pitch = pitch + (_LANDING - _PUSH) * vec.smoothstep(t, 0, 1) + 2.2 * t * (1 - t) ** 3
    toes = np.where(pitch > 0, pitch * vec.smoothstep(t, 0, 0.4), pitch)
    start = 0.92 * ankle * LEFT + ankle * (1 - LEFT) + 0.225 * stride
    return start + np.outer(np.floor(time), stride), pitch, toes


def _upper_body(figure: Figure, wave: Array) -> dict[int, Array]:
    build, bone = figure.build, figure.bones
    stepping, rolling = np.cos(wave), np.sin(wave + 0.5)
    rotations = {bone["hips"]: rotation(0.03, -0.05 * rolling, -0.1 * stepping)}
    for number in range(build.spine):
        up = (number + 1) / build.spine
        nod = 0.04 + 0.012 * np.cos(2 * wave)
        rotations[bone[f"spine{number + 1}"]] = rotation(
            nod, (0.07 * up - 0.05) * rolling, (0.19 * up - 0.1) * stepping
        )
    rotations[bone["neck"]], rotations[bone["head"]] = (
        rotation(0.06, 0, 0.04 * stepping),
        rotation(0.02, 0, 0.01 * stepping),
    )
    for side, sign in (("L", 1), ("R", -1)):
        swing = 0.04 + 0.34 * sign * np.cos(wave - 0.15)
        rotations |= hanging_arm(figure, side, swing, 0.36 - 0.2 * sign * np.cos(wave - 0.55))
    return rotations


def hanging_arm(
    figure: Figure, side: str, swing: Array, elbow: Array, grip: float = 0.28
) -> dict[int, Array]:
    """Return the rotations of an arm that swings back, bends and curls its fingers, by radians."""
    bone, sign = figure.bones, 1 if side == "L" else -1
    lowered = rotation(y=sign * np.radians(79 - figure.build.arm_drop))
    rotations = {bone[f"upper_arm.{side}"]: quat.mul(rotation(x=swing), lowered)}
    rotations[bone[f"forearm.{side}"]] = hand = quat.mul(rotation(x=swing - elbow), lowered)
    for spread, finger in enumerate(FINGERS[1:]):
        for number in (1, 2, 3):
            curl = rotation(y=sign * number * (grip + 0.05 * spread))
            rotations[bone[f"{finger}{number}.{side}"]] = quat.mul(hand, curl)
    return rotations
