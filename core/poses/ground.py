"""Where a character stands and which way it faces, and the moves over the ground between places."""

from collections.abc import Collection

import numpy as np

from ..controls.mechanism import Mechanism
from ..math import affine, quat, vec
from ..math.vec import Array
from ..rig import names

MOST_ROOT_HEIGHT = 0.3  # share of the hips' height; a higher control is the body's, not its root


def move_between(start: Array, end: Array, rest: Array) -> Array:
    """Return the turn about the vertical and the level shift that take `start` to above `end`.

    `start` and `end` are (4, 4) world matrices of one bone, and `rest` is its world rotation at
    rest, (4,). The result, (4, 4), keeps the height and the lean of `start`.
    """
    turned = quat.mul(affine.rotation_of(np.stack([start, end])), quat.inverse(rest))
    before, after = quat.twist_angle(turned, vec.UP)
    move = np.eye(4)
    move[:3, :3] = quat.to_matrix(quat.yaw(after - before))
    move[:2, 3] = (end - move @ start)[:2, 3]
    return move


def root_controls(rig: Mechanism, hips: int, controls: Collection[int]) -> list[int]:
    """List the controls that carry the hips and lie on the ground, or are named as a root."""
    skeleton, behind = rig.skeleton, rig.behind([hips])
    heights = skeleton.heads[:, 2] - skeleton.heads[:, 2].min()

    def is_root(bone: int) -> bool:
        name = names.parse(skeleton.names[bone])
        low = heights[bone] < MOST_ROOT_HEIGHT * heights[hips] or name.part == "root"
        # What is connected to a bone can be moved only by moving that bone.
        holds = any(c in skeleton.connected and c in behind for c in skeleton.children[bone])
        return low and name.side is None and not holds

    return [bone for bone in behind - {hips} if bone in controls and is_root(bone)]
