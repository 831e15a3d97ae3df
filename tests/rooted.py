"""Clips of a game's rig, which has a root bone on the floor."""

from dataclasses import replace

import numpy as np

from posewright.core.math import quat, vec
from posewright.services.demo.figure import ACTOR, make_figure
from posewright.services.demo.walk import make_walk
from support import about

FIGURE = make_figure(replace(ACTOR, root=True))
ROOT = FIGURE.bones["root"]
ON_HIPS = make_walk(FIGURE, cycles=3)  # its root stays behind
TREADMILL = make_walk(FIGURE, cycles=3, in_place=True)
FRAMES = np.arange(41)
STAND = replace(ON_HIPS, rotations=quat.identity(1, len(FIGURE.skeleton)))
STAND = replace(STAND, positions=FIGURE.skeleton.heads[None]).take(0 * FRAMES)


def moved(clip, way=(0, 0, 0), degrees=0.0, root=True):
    """Turn a clip about the origin and then move it, by one value or one for each frame."""
    turn, way = about(vec.UP, degrees)[..., None, :], np.asarray(way, float)[..., None, :]
    rotations = quat.mul(turn, clip.rotations)
    positions = quat.rotate(turn, clip.positions) + way
    if not root:
        rotations[:, ROOT], positions[:, ROOT] = clip.rotations[:, ROOT], clip.positions[:, ROOT]
    return replace(clip, rotations=rotations, positions=positions)


def ramp(first, last, direction=1.0):
    return np.multiply.outer(vec.smoothstep(FRAMES, first, last), direction)


LUNGE = moved(STAND, ramp(15, 25, 1.5 * vec.FORWARD))  # a hold, a lunge and a hold
WALK = moved(TREADMILL, (ON_HIPS.positions - TREADMILL.positions)[:, FIGURE.bones["hips"]])
