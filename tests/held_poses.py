"""The actor's poses in which hands matter."""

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
