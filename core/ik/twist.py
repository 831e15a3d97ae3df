"""Spread the roll of each limb over its twist bones."""

from dataclasses import replace

import numpy as np

from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.extras import twist_bones
from ..rig.body.model import Limb
from ..rig.reference import limb_axes
from .motion import Motion

EASY_WRIST = np.radians(45)  # a wrist skins well up to about this much roll


def share_twist(motion: Motion) -> Motion:
    if motion.twist_posed:
        return motion
    rotations: dict[int, Array] = {}
    for limb in motion.body.limbs.values():
        if {limb.upper, limb.lower} <= motion.driven:
            rotations |= _limb_twist(motion, limb)
    if not rotations:
        return motion
    return replace(
        motion, clip=motion.clip.reposed(rotations), driven=motion.driven | set(rotations)
    )


def _limb_twist(motion: Motion, limb: Limb) -> dict[int, Array]:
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

    def spin(bone: int, segment: int, angle: Array) -> None:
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
                spin(each.bone, 0, lag * (1 - each.along) * (0.5 if each.inline else 0.8))
            if inline and movable:
                spin(main, 0, lag * 0.5)
        elif segment == 1 and limb.end is not None:
            wrist = roll(limb.end, main)
            if own:
                elbow = roll(main, limb.upper) if limb.kind == "arm" else 0.0 * wrist
                spin(main, 1, -elbow * movable)
                for each in own:
                    spin(each.bone, 1, (elbow + wrist) * max(each.along, 0.25) - elbow)
            elif limb.kind == "arm" and movable:
                # Fading out near a half turn keeps it continuous where the angle wraps.
                excess = np.sign(wrist) * np.maximum(np.abs(wrist) - EASY_WRIST, 0.0)
                spin(main, 1, 0.6 * excess * vec.smoothstep(-np.abs(wrist), -np.pi, -2.4))
    if rotations:
        rotations = {bone: clip.rotations[:, bone] for bone in limb.bones} | rotations
    return rotations
