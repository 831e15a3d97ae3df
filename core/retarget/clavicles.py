"""Match how far a shoulder moves, whatever clavicle carries it.

Rigs start a clavicle anywhere from the breastbone to half way along the shoulder. A short one
rotates 60 degrees for a shrug, and that angle would fold a long one into the neck.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.model import SIDES, Body


class Clavicles:
    """A body's clavicles in the matching pose. Each is a run of bones that ends at a shoulder.

    Vectors are in the chest's axes. `bones` holds the runs by side, and `matched` has one pose, or
    one for each pose that will be measured.
    """

    def __init__(self, body: Body, matched: Clip, bones: Mapping[str, Sequence[int]]) -> None:
        shoulders = {side: body.limbs[f"arm.{side}"].upper for side in SIDES}
        starts = [bone for run in bones.values() for bone in run]
        ends = [bone for side, run in bones.items() for bone in (*run[1:], shoulders[side])]
        counts = np.array([len(run) for run in bones.values()])
        self.run_of_bone = np.repeat(np.arange(len(counts)), counts)
        self._last = np.cumsum(counts) - 1
        self._first = self._last + 1 - counts
        self._pieces = matched.positions[:, ends] - matched.positions[:, starts]
        self.matched = self._summed(self._pieces)  # (N, sides, 3), from start to shoulder joint
        self.length, self.direction = vec.norm(self.matched), vec.unit(self.matched)
        left, right = (matched.positions[:, bone] for bone in shoulders.values())
        self.shoulder_width = vec.norm(left - right)[:, None]

    def posed(self, rotations: Array) -> tuple[Array, Array]:
        """Return each clavicle's vector, (N, sides, 3), and its roll about itself, (N, sides).

        `rotations` are (N, bones, 4), from the matching pose and relative to the chest.
        """
        vectors = self._summed(quat.rotate(rotations, self._pieces))
        return vectors, quat.twist_angle(rotations[:, self._last], self.direction)

    def _summed(self, pieces: Array) -> Array:
        if pieces.shape[1] == len(self._first):
            return pieces
        return np.add.reduceat(pieces, self._first, axis=1)


def match_shoulders(
    source: Clavicles, source_rotations: Array, target: Clavicles, copied: Array, chest: Array
) -> Array:
    """Correct the target's clavicles, so that its shoulders move as far as the source's.

    `source_rotations` and `copied` are (N, bones, 4) for the bones of each body's clavicles, and
    `chest` is (N, 1, 4). All are world rotations from the matching pose. Returns a new `copied`.
    """
    to_chest = quat.inverse(chest)
    local = quat.mul(to_chest, copied)
    source_vector, source_roll = source.posed(quat.mul(to_chest, source_rotations))
    target_vector, target_roll = target.posed(local)
    # A clavicle shorter than the source's rotates no further to make up for it.
    scale = np.minimum(
        target.shoulder_width / np.maximum(source.shoulder_width, vec.TINY),
        target.length / np.maximum(source.length, vec.TINY),
    )
    goal = target.matched + (source_vector - source.matched) * scale[..., None]
    roll = quat.from_axis_angle(target.direction, source_roll - target_roll)
    back = quat.between(target_vector, target.matched)
    correction = quat.mul(quat.mul(quat.between(target.matched, goal), roll), back)
    return quat.mul(quat.mul(chest, correction)[:, target.run_of_bone], local)
