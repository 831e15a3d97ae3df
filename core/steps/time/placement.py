"""Move a whole motion, with the bones that travel beside the body."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...ik.mirror import start_heading
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.vec import FLAT, UP, Array

CRAB = np.radians(10)  # a performer may walk this far off the way that they face, and not mean to
LEAST_LAP = 0.3  # leg lengths; a shorter lap is a sway, and has no direction


def bones_beside(motion: Motion) -> list[int]:
    """List the bones, such as props and IK targets, that go along with the body by their own keys.

    They do not hang from the bone that carries the travel.
    """
    clip, carrier = motion.clip, motion.root_motion_bone
    if carrier < 0:
        return []
    line, centre = {-1, carrier, *clip.skeleton.above(carrier)}, motion.body.centre(clip)

    def extent(path: Array) -> float:
        return float(vec.norm(np.ptp(path * FLAT, axis=0)))

    return [
        bone
        for bone, parent in enumerate(clip.skeleton.parents)
        if bone not in line and parent in line - {carrier} and bone not in clip.skeleton.connected
        if extent(clip.positions[:, bone] - centre) < extent(clip.positions[:, bone])
    ]


def moved(
    motion: Motion, rotation: Array, pivot: Array, to: Array, beside: Sequence[int]
) -> Motion:
    """Do as `Motion.carried` does, and take the bones `beside` the body along."""
    for bone in (None, *beside):
        motion = motion.carried(rotation, pivot, to, bone)
    return motion


def _crab(loop: Motion, heading: float) -> float:
    """Return the radians by which a loop's travel misses a quarter turn from `heading`, if few."""
    centre = loop.body.centre(loop.clip)
    lap = (centre[-1] - centre[0]) * FLAT
    if vec.norm(lap) < LEAST_LAP * loop.body.leg_length():
        return 0.0
    off = float((np.arctan2(lap[0], -lap[1]) - heading + np.pi / 4) % (np.pi / 2) - np.pi / 4)
    return off if abs(off) < CRAB else 0.0


def started_as(motion: Motion, model: Motion, squared: bool = False) -> Motion:
    """Turn and move a motion over the floor so that it starts where `model` does, as that faces.

    Authored roots are lined up, and otherwise the bodies are. With `squared`, a loop that then
    goes nearly ahead, back or sideways goes exactly so, as a game needs.
    """
    if motion.root_path and model.root_path and model.root_path.aligned:
        now, wanted = motion.root_path, model.root_path
        places = [each.position[0] * FLAT for each in (now, wanted)]
        change = quat.mul(wanted.rotation[0], quat.inverse(now.rotation[0]))
        yaw = quat.yaw(quat.twist_angle(change, UP))
    else:
        places = [each.body.centre(each.clip)[0] * FLAT for each in (motion, model)]
        heading = start_heading(motion)
        yaw = quat.yaw(start_heading(model) - heading - (_crab(motion, heading) if squared else 0))
    placed = moved(motion, yaw, places[0], places[1], bones_beside(model))
    return replace(placed, ground_velocity=quat.rotate(yaw, motion.ground_velocity))
