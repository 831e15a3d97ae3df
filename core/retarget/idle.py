"""What bones do at a level of detail that does not solve them.

Each gets a bend: its turn from where its parent carries it.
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

SAME_REST = np.radians(10)
_ARM_DROP, _ELBOW, _CURL = np.radians([72, 18, 20])


def relaxed_bends(character: Character, spacing: float) -> Array:
    """(B, 4): standing, with the arms hanging and the fingers a little curled."""
    body, skeleton = character.body, character.body.skeleton
    reference = character.reference.rotations if body.arms else character.matching
    rotations = reference.copy()

    def spin(bone: int, turn: Array) -> None:
        moved = [bone, *skeleton.below(bone)]
        rotations[moved] = quat.mul(turn, rotations[moved])

    for arm in body.arms:  # from the fingertips in, so that every axis is that of the T-pose
        out, hinge = limb_axes(arm)
        down = vec.cross(out, -vec.UP)
        for finger in FINGERS[1:]:
            for bone in reversed(body.parts.get(f"{finger}.{arm.side}", ())):
                spin(bone, quat.from_axis_angle(down, _CURL))
        spin(arm.lower, quat.from_axis_angle(hinge, _ELBOW))
        spin(arm.upper, quat.from_axis_angle(down, _ARM_DROP - spacing))
    parents = np.array(skeleton.parents)
    above = np.where(parents[:, None] < 0, reference[body.hips], rotations[parents])
    return quat.mul(quat.inverse(above), rotations)


def same_bones(source: Skeleton, target: Skeleton, bones: Sequence[int]) -> list[int] | None:
    """The source's bones of the same names, if they rest alike on parents of the same names."""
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
    above = skeleton.orientations[[skeleton.parents[bone] for bone in bones]]
    return quat.mul(quat.inverse(above), skeleton.orientations[list(bones)])


class Copier:
    """Gives the character's bones the rotation channels that the source's have."""

    def __init__(self, source: Body, theirs: list[int], target: Body, ours: list[int]) -> None:
        self._bones, self._parents = theirs, [source.skeleton.parents[bone] for bone in theirs]
        axes = target.skeleton.orientations[ours], source.skeleton.orientations[theirs]
        self._axes = quat.to_matrix(quat.mul(axes[0], quat.inverse(axes[1])))

    def bends(self, clip: Clip) -> Array:
        """(N, bones, 4)."""
        own = quat.mul(
            quat.inverse(clip.rotations[:, self._parents]), clip.rotations[:, self._bones]
        )
        return quat.with_axes(own, self._axes)
