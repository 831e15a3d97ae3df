"""Match how far a shoulder moves, whatever clavicle carries it.

Rigs start a clavicle anywhere from the breastbone to half way along the shoulder. A short one turns
60 degrees for a shrug, and that angle would fold a long one into the neck.
"""

from dataclasses import dataclass

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.model import SIDES, Body


@dataclass(frozen=True, eq=False)
class Clavicle:
    """In the chest's axes. A leading axis has one item, or one for each pose."""

    matched: Array  # from its start to the shoulder joint, in the matching pose
    posed: Array
    roll: Array  # about its own length
    span: Array  # between the body's two shoulder joints

    @staticmethod
    def of(
        body: Body, matched: Clip, side: str, rotations: dict[int, Array], chest: Array
    ) -> "Clavicle":
        """`rotations` of its bones, in order, and `chest` are from the `matched` pose."""
        shoulders = {each: body.limbs[f"arm.{each}"].upper for each in SIDES}
        joints = [matched.positions[:, bone] for bone in (*rotations, shoulders[side])]
        local = [quat.mul(quat.inverse(chest), each) for each in rotations.values()]
        pieces = [quat.rotate(turn, joints[i + 1] - joints[i]) for i, turn in enumerate(local)]
        whole, (left, right) = joints[-1] - joints[0], shoulders.values()
        return Clavicle(
            whole,
            sum(pieces[1:], pieces[0]),
            quat.twist_angle(local[-1], vec.unit(whole)),
            vec.norm(matched.positions[:, left] - matched.positions[:, right]),
        )


def correction(theirs: Clavicle, ours: Clavicle) -> Array:
    """The turn to add to `ours`, which has copied the angles of `theirs`."""
    # A clavicle shorter than the source's turns no further to make up for it.
    scale = np.minimum(
        ours.span / np.maximum(theirs.span, vec.TINY),
        vec.norm(ours.matched) / np.maximum(vec.norm(theirs.matched), vec.TINY),
    )
    goal = ours.matched + (theirs.posed - theirs.matched) * scale[:, None]
    roll = quat.from_axis_angle(vec.unit(ours.matched), theirs.roll - ours.roll)
    back = quat.between(ours.posed, ours.matched)
    return quat.normalize(quat.mul(quat.mul(quat.between(ours.matched, goal), roll), back))
