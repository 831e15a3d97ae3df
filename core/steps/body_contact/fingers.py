"""Spread the fingers of a hand that bears weight, so that it can lie flat."""

from dataclasses import replace

from ...ik.motion import Motion, widened
from ...math import quat, vec
from ...math.vec import FLAT, Array
from ...rig.body.model import SIDES
from ...rig.names import FINGERS
from ...skin.shape import BodyShape


def with_flat_fingers(motion: Motion, shape: BodyShape, flat: Array) -> Motion:
    """Straighten each hand's fingers into the plane of its palm, by its weight in `flat`, (F, 2).

    The motion gains the finger bones that it lacks.
    """
    whole, own = shape.body, motion.body.skeleton
    chains = [
        (side, chain)
        for side, weights in zip(SIDES, flat.T, strict=True)
        for finger in FINGERS
        if weights.any() and (chain := whole.parts.get(f"{finger}.{side}"))
    ]
    if not chains:
        return motion
    names = {whole.skeleton.names[bone] for _, chain in chains for bone in chain}
    if names - set(own.names):
        bones = map(whole.skeleton.index, names | set(own.names))
        motion = widened(motion, whole.subset(sorted(whole.skeleton.with_ancestors(bones))))
    skeleton, clip, rotations = motion.body.skeleton, motion.clip, {}
    for side, chain in chains:
        hand, pose = motion.from_reference(motion.body.limbs[f"arm.{side}"].bones[-1]), shape.pose
        along = pose.positions[0, chain[-1]] - pose.positions[0, chain[0]]
        level = quat.between(along, along * FLAT) if vec.norm(along * FLAT) else quat.IDENTITY
        for bone in chain:
            index = skeleton.index(whole.skeleton.names[bone])
            straight = quat.mul(hand, quat.mul(level, pose.rotations[0, bone]))
            weights = flat[:, SIDES.index(side)]
            rotations[index] = quat.slerp(clip.rotations[:, index], straight, weights)
    return replace(motion.reposed(rotations), resting=motion.resting - rotations.keys())
