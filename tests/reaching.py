"""Palms and arms, measured from Blender's pose."""

import numpy as np
import scenes

from posewright.core.math import vec
from support import ACTOR_FIGURE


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
