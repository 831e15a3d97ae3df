"""Spread the roll of each limb over its twist bones."""

import numpy as np

from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.extras import twist_bones
from ..rig.body.model import Limb
from ..rig.reference import limb_axes
from .motion import Motion

# How much of a limb's roll its shoulder or hip end gives back, so that the joint does not collapse.
SIDE_BONE_LAG = 0.8  # for a twist bone that hangs beside the segment
INLINE_LAG = 0.5  # for one that is part of it, where the main bone gives back as much
LEAST_ALONG = 0.25  # of the wrist's roll, for a twist bone that starts at the elbow
# With no twist bone, the forearm itself takes a share of the roll that would wring the wrist.
EASY_WRIST = np.radians(45)  # a wrist skins well up to about this much
FOREARM_SHARE = 0.6  # of the rest
WRAPPING = (2.4, np.pi)  # radians over which that fades, or it would jump where the angle wraps


def share_twist(motion: Motion) -> Motion:
    """Roll the twist bones of each driven limb, unless the source's poses include them."""
    if motion.twist_posed:
        return motion
    rotations: dict[int, Array] = {}
    for limb in motion.body.limbs.values():
        if {limb.upper, limb.lower} <= motion.driven:
            rotations |= _limb_twist(motion, limb)
    return motion.reposed(rotations)


def _limb_twist(motion: Motion, limb: Limb) -> dict[int, Array]:
    """Return new rotations from rest, (F, 4) by bone, that leave every joint where it is."""
    clip, skeleton = motion.clip, motion.body.skeleton
    # A twist bone with a constraint, or a chain of its own, is taken care of.
    taken = skeleton.constrained | motion.driven
    helpers = [each for each in twist_bones(motion.body, limb) if each.bone not in taken]
    if not helpers and limb.kind == "leg":
        return {}
    axes = [vec.unit(segment) for segment in limb.segments(clip)]
    rotations: dict[int, Array] = {}

    def roll(bone: int, against: int) -> Array:
        local = quat.mul(quat.inverse(motion.from_reference(against)), motion.from_reference(bone))
        return quat.twist_angle(local, limb_axes(limb)[0])

    def add_roll(bone: int, segment: int, angle: Array) -> None:
        rotations[bone] = quat.mul(
            quat.from_axis_angle(axes[segment], angle), clip.rotations[:, bone]
        )

    for segment, main in enumerate(limb.bones[:2]):
        own = [each for each in helpers if each.segment == segment]
        inline = [each for each in own if each.inline]
        # Rolling a bone off the axis would move the joints that hang from it.
        movable = all(each.straight for each in inline)
        own = [each for each in own if movable or not each.inline]
        if segment == 0 and own:
            # The shoulder or hip end lags behind the limb's roll.
            lag = -roll(main, skeleton.parents[main])
            for each in own:
                share = INLINE_LAG if each.inline else SIDE_BONE_LAG
                add_roll(each.bone, 0, lag * (1 - each.along) * share)
            if inline and movable:
                add_roll(main, 0, lag * INLINE_LAG)
        elif segment == 1 and limb.end is not None:
            wrist = roll(limb.end, main)
            if own:
                elbow = roll(main, limb.upper) if limb.kind == "arm" else 0.0 * wrist
                add_roll(main, 1, -elbow * movable)
                for each in own:
                    add_roll(each.bone, 1, (elbow + wrist) * max(each.along, LEAST_ALONG) - elbow)
            elif limb.kind == "arm" and movable:
                excess = np.sign(wrist) * np.maximum(np.abs(wrist) - EASY_WRIST, 0.0)
                add_roll(
                    main, 1, FOREARM_SHARE * excess * (1 - vec.smoothstep(np.abs(wrist), *WRAPPING))
                )
    if rotations:
        rotations = {bone: clip.rotations[:, bone] for bone in limb.bones} | rotations
    return rotations
