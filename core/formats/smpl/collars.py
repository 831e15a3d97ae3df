"""Give a clip of SMPL's rotations a rest pose with relaxed shoulders.

The body models rest with their shoulders raised, as a real T-pose has them, and lower their collars
by some 20 degrees to stand. A character rests with relaxed shoulders, which that would make droop.
"""

from dataclasses import replace

import numpy as np

from ...anim.clip import Clip
from ...math import quat, vec
from .skeleton import COLLARS, ELBOWS, OFFSETS, SHOULDERS, SPINE, make_skeleton

_HANGING = np.radians((30, 60))  # of an upper arm from the chest's down; beyond, it is raised
_FEW_FRAMES = 0.01  # share of the clip; fewer with a hanging arm do not show the relaxed shoulder
_MOST_DROP = np.radians(35)


def with_relaxed_rest(clip: Clip) -> Clip:
    """Lower the collars at rest to where they are while the arms hang. No joint moves."""
    chest, joints, offsets = clip.rotations[:, [SPINE[2]]], clip.positions, OFFSETS.copy()
    arms = quat.unrotate(chest, joints[:, ELBOWS] - joints[:, SHOULDERS])
    collars = quat.unrotate(chest, joints[:, SHOULDERS] - joints[:, COLLARS])
    hanging = 1 - vec.smoothstep(vec.angle(arms, -vec.UP), *_HANGING)
    drops = vec.angle(collars, vec.UP) - vec.angle(offsets[SHOULDERS], vec.UP)
    drop = np.clip((hanging * drops).mean() / max(hanging.mean(), _FEW_FRAMES), 0.0, _MOST_DROP)

    lowered = quat.from_rotvec(np.outer([-drop, drop], vec.FORWARD))
    offsets[SHOULDERS] = quat.rotate(lowered, offsets[SHOULDERS])
    rotations = clip.rotations.copy("K")
    rotations[:, COLLARS] = quat.mul(rotations[:, COLLARS], quat.inverse(lowered))
    skeleton = make_skeleton(clip.skeleton.name, offsets[: len(clip.skeleton)])
    return replace(clip, skeleton=skeleton, rotations=rotations)
