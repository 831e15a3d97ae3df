"""Give a skeleton another rest pose, and count a clip's rotations from that."""

from dataclasses import replace

import numpy as np

from ..math import quat
from ..math.vec import Array
from .clip import Clip
from .skeleton import Skeleton


def carried(skeleton: Skeleton, rotation: Array, shift: Array) -> Skeleton:
    """Rotate a skeleton and its skin about its origin, (4,), and move them by `shift`, (3,)."""

    def placed(points: Array) -> Array:
        moved: Array = quat.rotate(rotation, points - skeleton.origin) + skeleton.origin + shift
        return moved

    if skin := skeleton.skin:
        surface = skin.surface and replace(
            skin.surface,
            points=placed(skin.surface.points),
            triangles=placed(skin.surface.triangles),
        )
        skin = replace(skin, points=placed(skin.points), surface=surface)
    return replace(
        skeleton,
        heads=placed(skeleton.heads),
        tails=placed(skeleton.tails),
        orientations=quat.mul(rotation, skeleton.orientations),
        skin=skin,
    )


def resting_in_mean_pose(clip: Clip) -> Skeleton:
    """Return the clip's skeleton at rest in the mean of its poses, with only the skin's points."""
    rotations, positions = clip.local()
    mean = np.stack([quat.mean(each) for each in rotations.swapaxes(0, 1)])
    pose = clip.from_local(mean[None], positions.mean(axis=0, keepdims=True))
    skeleton, turns, heads = clip.skeleton, pose.rotations[0], pose.positions[0]
    if skin := skeleton.skin:
        offsets = quat.rotate(turns[skin.owners], skin.points - skeleton.heads[skin.owners])
        skin = replace(skin, points=heads[skin.owners] + offsets, surface=None)
    return replace(
        skeleton,
        heads=heads,
        tails=heads + quat.rotate(turns, skeleton.tails - skeleton.heads),
        orientations=quat.mul(turns, skeleton.orientations),
        skin=skin,
    )


def counted_from(clip: Clip, skeleton: Skeleton) -> Clip:
    """Put a clip on a skeleton with the same bones, which may rest otherwise. No bone moves."""
    own, other = clip.skeleton.orientations, skeleton.orientations
    if np.array_equal(own, other):
        return replace(clip, skeleton=skeleton)
    rotations = quat.mul(clip.rotations, quat.mul(own, quat.inverse(other)))
    return replace(clip, skeleton=skeleton, rotations=rotations)


def on_rig(clip: Clip, rig: Skeleton) -> Clip:
    """Count a clip of a body from the rest of its armature, `rig`, as keys must be.

    The two differ where an animal that rests tipped was stood on its feet.
    """
    real = rig.arranged_as(clip.skeleton)
    if np.allclose(real.orientations, clip.skeleton.orientations):
        return clip
    return counted_from(clip, replace(real, parents=clip.skeleton.parents))
