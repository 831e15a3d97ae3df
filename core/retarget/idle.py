"""Pose the bones that a level of detail does not solve.

Each gets a rotation from where its parent carries it, in the rest pose's world axes.
"""

from collections.abc import Sequence

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.model import Body
from ..rig.names import FINGERS
from ..rig.reference import limb_axes
from .character import Character

SAME_REST = np.radians(10)  # bones that rest further apart would look wrong with the same channels
# The relaxed pose, from the T-pose.
ARM_DROP = np.radians(72)  # short of straight down, so that the hands clear the thighs
ELBOW_BEND = np.radians(18)  # a straight arm looks stiff
FINGER_CURL = np.radians(20)  # at each joint, for the same reason


def relaxed_rotations(character: Character, spacing: float) -> Array:
    """Return each bone's rotation, (B, 4), for standing with hanging arms and curled fingers.

    `spacing` is how many radians further the arms are held from the body.
    """
    body, skeleton = character.body, character.body.skeleton
    reference = character.reference.rotations if body.arms else character.matching
    rotations = reference.copy()

    def rotate_below(bone: int, rotation: Array) -> None:
        moved = [bone, *skeleton.below(bone)]
        rotations[moved] = quat.mul(rotation, rotations[moved])

    for arm in body.arms:  # from the fingertips in, so that every axis is that of the T-pose
        out, hinge = limb_axes(arm)
        down = vec.cross(out, -vec.UP)
        for finger in FINGERS[1:]:
            for bone in reversed(body.parts.get(f"{finger}.{arm.side}", ())):
                rotate_below(bone, quat.from_axis_angle(down, FINGER_CURL))
        rotate_below(arm.lower, quat.from_axis_angle(hinge, ELBOW_BEND))
        rotate_below(arm.upper, quat.from_axis_angle(down, ARM_DROP - spacing))
    parents = np.array(skeleton.parents)
    above = np.where(parents[:, None] < 0, reference[body.hips], rotations[parents])
    return quat.mul(quat.inverse(above), rotations)


def same_bones(source: Skeleton, target: Skeleton, bones: Sequence[int]) -> list[int] | None:
    """Find the source's bones of the same names, if they rest alike on parents named alike."""
    found = []
    for bone in bones:
        if target.names[bone] not in source.names:
            return None
        found.append(source.index(target.names[bone]))
        parents = source.parents[found[-1]], target.parents[bone]
        if min(parents) < 0 or source.names[parents[0]] != target.names[parents[1]]:
            return None
    alike = quat.difference(_rests(source, found), _rests(target, bones)) < SAME_REST
    return found if alike.all() else None


def _rests(skeleton: Skeleton, bones: Sequence[int]) -> Array:
    """Return each bone's rest orientation in its parent's axes, (bones, 4)."""
    above = skeleton.orientations[[skeleton.parents[bone] for bone in bones]]
    return quat.mul(quat.inverse(above), skeleton.orientations[list(bones)])


class RotationCopier:
    """Gives the character's bones the rotation channels that the source's have."""

    def __init__(
        self, source: Body, source_bones: list[int], target: Body, target_bones: list[int]
    ) -> None:
        self._bones, self._parents = (
            source_bones,
            [source.skeleton.parents[bone] for bone in source_bones],
        )
        axes = (
            target.skeleton.orientations[target_bones],
            source.skeleton.orientations[source_bones],
        )
        self._axes = quat.to_matrix(quat.mul(axes[0], quat.inverse(axes[1])))

    def rotations(self, clip: Clip) -> Array:
        """Return the rotations, (N, bones, 4), for N poses of the source."""
        own = quat.mul(
            quat.inverse(clip.rotations[:, self._parents]), clip.rotations[:, self._bones]
        )
        return quat.with_axes(own, self._axes)
