"""The actor's poses in which hands matter, and a palm measured from Blender's pose."""

import numpy as np
import scenes

from posewright.core.anim.clip import Clip
from posewright.core.anim.skeleton import forward_kinematics
from posewright.core.math import quat, vec
from support import ACTOR_FIGURE, about


def held(rotations, lift=0.0, frames=3):
    """One pose on every frame. `rotations` are by Rigify's word."""
    skeleton, bones = ACTOR_FIGURE.skeleton, ACTOR_FIGURE.bones
    rotations = {bones[key]: turn for key, turn in rotations.items()}
    return Clip(
        skeleton,
        *forward_kinematics(skeleton, frames, rotations, {bones["hips"]: lift * vec.UP}),
        30.0,
    )


def arms(upper, lower, drop=0.0):
    """Both swung forward from a T-pose by these degrees, and then down."""
    return {
        f"{part}.{side}": quat.mul(about(vec.LEFT, drop), about(vec.UP, -sign * degrees))
        for side, sign in (("L", 1), ("R", -1))
        for part, degrees in (("upper_arm", upper), ("forearm", lower))
    }


CLAP = held(arms(70, 138, drop=25))
CROSSED = held(arms(85, 180, drop=50))
# A deep squat, leaning forward with the hands down on the floor.
CROUCH = held(
    {f"thigh.{side}": about(vec.LEFT, -95) for side in "LR"}
    | {f"shin.{side}": about(vec.LEFT, 45) for side in "LR"}
    | {f"foot.{side}": quat.IDENTITY for side in "LR"}
    | {"spine1": about(vec.LEFT, 76)}
    | arms(70, 80, drop=75)
    | {"hand.L": about(vec.UP, -90), "hand.R": about(vec.UP, 90)},
    lift=-0.6,
)


def points(rig, figure, key, frames=(2,)):
    return scenes.joints(rig, frames, [figure.skeleton.names[figure.bones[key]]])[:, 0]


def palm(rig, figure, side, frames=(2,)):
    """Just short of the knuckles: (frames, 3)."""
    wrist, *knuckles = (
        points(rig, figure, f"{k}.{side}", frames) for k in ("hand", "middle1", "ring1")
    )
    return wrist + 0.9 * (np.mean(knuckles, axis=0) - wrist)


def span(rig, figure):
    """From the right palm to the left, in arm lengths."""
    return (palm(rig, figure, "L") - palm(rig, figure, "R"))[0] / figure.build.arm


def segments(rig, figure, keys, frames=(2,)):
    """From each joint to the next: (joints - 1, frames, 3)."""
    return np.diff([points(rig, figure, key, frames) for key in keys], axis=0)


def arm_angles(source, rig, figure, frames=(2,)):
    """Degrees between the actor's upper arms and forearms and the character's."""
    runs = [[f"{part}.{side}" for part in ("upper_arm", "forearm", "hand")] for side in "LR"]
    theirs = [segments(source, ACTOR_FIGURE, keys, frames) for keys in runs]
    ours = [segments(rig, figure, keys, frames) for keys in runs]
    return np.degrees(vec.angle(np.array(theirs), np.array(ours)))
