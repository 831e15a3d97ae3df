"""Motions in which the skin meets itself and the floor, for a figure that rests in a T-pose."""

from collections.abc import Mapping

import numpy as np

from ...core.anim.clip import Clip
from ...core.anim.skeleton import forward_kinematics
from ...core.ik.two_bone import TwoBoneIK
from ...core.math import quat, vec
from ...core.math.vec import FORWARD, LEFT, UP, Array
from .figure import Figure

Pose = tuple[Mapping[str, Array], Array]  # world rotations by Rigify's word, and the hips' move
STANDS, MOVES, HOLDS = 20, 20, 21  # frames
_OUT = {"L": LEFT, "R": -LEFT}


def _about(axis: Array, degrees: float) -> Array:
    return quat.from_axis_angle(axis, np.radians(degrees))


def _arms(turn: Array = quat.IDENTITY, drop: float = 70) -> dict[str, Array]:
    sides = (("L", -FORWARD), ("R", FORWARD))
    return {f"upper_arm.{side}": quat.mul(turn, _about(axis, drop)) for side, axis in sides}


def lying(figure: Figure) -> Pose:
    """On the back, with the trunk just on the floor."""
    back = _about(LEFT, -90)
    return {"hips": back} | _arms(back), (0.11 - figure.at("hips")[2]) * UP


def on_hands(figure: Figure) -> Pose:
    """At the top of a push-up, with the fingers pointing into the floor as a capture's do."""
    build = figure.build
    slope = np.degrees(np.arcsin((build.arm - 0.1) / (build.leg + build.torso)))
    prone = _about(LEFT, 90 - slope)
    height = 0.16 + build.leg * np.sin(np.radians(slope))
    hands = {f"hand.{s}": quat.from_axes(out, -UP, -UP, -FORWARD) for s, out in _OUT.items()}
    return {"hips": prone} | _arms(drop=88) | hands, (height - figure.at("thigh.L")[2]) * UP


def hand_at(figure: Figure, wrist: Array, fingers: Array, palm: Array) -> Pose:
    """Standing, with the left wrist at a point, and its fingers and palm facing these ways."""
    shoulder, elbow, end = (figure.at(f"{part}.L") for part in ("upper_arm", "forearm", "hand"))
    reach = wrist - shoulder
    arm = TwoBoneIK(elbow - shoulder, end - elbow, -UP)
    bend = quat.from_axis_angle(-UP, arm.bend_for(vec.norm(reach), 0.0))
    bent = elbow - shoulder + quat.rotate(bend, end - elbow)
    upper = quat.from_axes(bent, elbow - shoulder, reach, LEFT - 0.2 * FORWARD)
    turns = upper, quat.mul(upper, bend), quat.from_axes(LEFT, -UP, fingers, palm)
    return _arms() | dict(zip(("upper_arm.L", "forearm.L", "hand.L"), turns, strict=True)), 0 * UP


def hand_on_hip(figure: Figure) -> Pose:
    return hand_at(figure, figure.at("hips") + np.array([0.15, 0.03, 0.17]), FORWARD - UP, -LEFT)


def hand_on_head(figure: Figure) -> Pose:
    radius = figure.build.head
    return hand_at(figure, figure.at("head") + np.array([radius + 0.015, 0, 0.02]), UP, -LEFT)


def make_move(figure: Figure, pose: Pose) -> Clip:
    """Stand, ease into the pose, and hold it, at 30 frames a second."""
    skeleton, count = figure.skeleton, STANDS + MOVES + HOLDS
    ends = []
    for rotations, move in ((_arms(), 0 * UP), pose):
        turns = {figure.bones[key]: turn for key, turn in rotations.items()}
        arrays = forward_kinematics(skeleton, 1, turns, {figure.bones["hips"]: move})
        ends.append(Clip(skeleton, *arrays, 30.0).local())
    share = vec.smoothstep(np.arange(count), STANDS, STANDS + MOVES)[:, None]
    (first, start), (last, end) = ends
    turns_between = quat.slerp(first.repeat(count, 0), last.repeat(count, 0), share)
    offsets = start + share[..., None] * (end - start)
    clip = Clip(skeleton, first, start, 30.0).from_local(turns_between, offsets)
    # The hips go by the feet, which would otherwise swing through the floor.
    ankle = clip.positions[:, figure.bones["foot.L"], 2:].copy()
    clip.positions[..., 2] += ankle[0] + share * (ankle[-1] - ankle[0]) - ankle
    return clip
