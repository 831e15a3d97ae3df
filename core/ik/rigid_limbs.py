"""Straighten the limbs that are one bone, which were solved with a stand-in knee or elbow."""

from collections.abc import Sequence

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.vec import FLAT, UP, Array
from ..rig import stance
from ..rig.body.model import Limb
from ..rig.sole import Sole
from .motion import Motion

STEPPING = (0.5, 0.8)  # the downward part of a leg over which it comes to keep its foot's place


def straighten_limbs(motion: Motion) -> Motion:
    """Point each such limb at its wrist or ankle, and keep the lower foot at its height.

    A straight leg is longer than the bent one was, so the hips rise. Each pose stands alone.
    """
    body, clip = motion.body, motion.clip
    limbs = [limb for limb in body.rigid_limbs if limb.upper in motion.driven]
    straight = motion.reposed(straightened(clip, limbs))
    soles = [sole for sole in motion.soles if sole.leg in limbs]
    if not soles or body.mover not in motion.driven:
        return straight
    lift = _lowest(motion.soles, clip) - _lowest(motion.soles, straight.clip)
    lift *= 1 - stance.laid_out(stance.leg_steepness(body, clip))
    return straight.carried(quat.IDENTITY, np.zeros(3), np.outer(lift, UP), body.mover)


def straightened(clip: Clip, limbs: Sequence[Limb]) -> dict[int, Array]:
    """Return the rotations, (F, 4) by bone, that point these limbs at their ends with no bend."""
    rotations: dict[int, Array] = {}
    for limb in limbs:
        root, middle, end = limb.joints(clip)
        along = vec.unit(end - root)
        if limb.kind == "leg":  # its foot stays over the same spot, or it would slide
            aside = (end - root) * FLAT / limb.length(clip)
            down = np.sqrt(np.maximum(1 - vec.dot(aside, aside), 0.0))
            share = vec.smoothstep(-along[:, 2], *STEPPING)[:, None]
            along = along + share * (aside - np.outer(down, UP) - along)
        rotation = quat.mul(quat.between(middle - root, along), clip.rotations[:, limb.upper])
        rotations |= dict.fromkeys(limb.bones, rotation)
    return rotations


def _lowest(soles: Sequence[Sole], clip: Clip) -> Array:
    """Return the height of the lowest point of any foot, (F,)."""
    heights = [
        sole.heights(
            sole.leg.joints(clip)[2],
            quat.mul(clip.rotations[:, sole.leg.bones[-1]], quat.inverse(sole.flat)),
        )
        for sole in soles
    ]
    lowest: Array = np.min(heights, axis=0)
    return lowest
