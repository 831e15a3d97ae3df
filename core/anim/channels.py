"""Convert between world-space clips and the local channels that Blender keys."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..math import quat, vec
from ..math.vec import Array
from .clip import Clip
from .skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class Channels:
    """One bone's keys, in its own axes. Each array is one value or has one for every frame."""

    location: Array  # world units
    rotation: Array
    scale: Array | float = 1.0  # uniform


@dataclass(frozen=True, eq=False)
class ObjectMotion:
    """Motion of the armature object, from where the skeleton was read."""

    rotation: Array
    position: Array
    scale: Array | float = 1.0


def to_world(
    skeleton: Skeleton, frames: int, channels: Mapping[int, Channels], object_motion: ObjectMotion
) -> tuple[Array, Array]:
    """Pose every bone from its channels, by forward kinematics.

    Returns world rotations from rest, (frames, B, 4), and positions, (frames, B, 3).
    """
    rotations, positions = vec.empty(frames, len(skeleton), 4), vec.empty(frames, len(skeleton), 3)
    scales = {-1: object_motion.scale}
    for bone in skeleton.order:
        parent, own = skeleton.parents[bone], channels[bone]
        rotation, position, head = _parent(skeleton, rotations, positions, object_motion, bone)
        axes = skeleton.axes[bone]
        offset = skeleton.heads[bone] - head
        if bone not in skeleton.connected:
            offset = offset + vec.linear(axes, own.location)
        if np.ndim(scales[parent]) == 0:  # scaling the offset first spares a pass over the frames
            offset = quat.rotate(rotation, offset * scales[parent])
        else:
            offset = (quat.rotate(rotation, offset).T * scales[parent]).T
        np.add(position, offset, out=positions[:, bone])
        rotations[:, bone] = quat.mul(rotation, quat.with_axes(own.rotation, axes))
        scales[bone] = scales[parent] * own.scale
    return rotations, positions


def to_local(
    skeleton: Skeleton,
    clip: Clip,
    object_motion: ObjectMotion,
    bone: int,
    inherits_rotation: bool = True,
    scale: Array | float = 1.0,
) -> Channels:
    """Find the channels that give one bone its pose in the clip.

    `skeleton` has the armature's own hierarchy, which the clip's need not. `scale` is what the bone
    inherits.
    """
    rotation, position, head = _parent(
        skeleton, clip.rotations, clip.positions, object_motion, bone
    )
    axes = skeleton.axes[bone]
    inverse = quat.inverse(rotation)
    offset = (quat.rotate(inverse, clip.positions[:, bone] - position).T / scale).T
    if not inherits_rotation:
        inverse = quat.inverse(object_motion.rotation)
    local = quat.mul(inverse, clip.rotations[:, bone])
    location = vec.linear(axes.T, offset - (skeleton.heads[bone] - head))
    return Channels(location, quat.with_axes(local, axes.T))


def _parent(
    skeleton: Skeleton, rotations: Array, positions: Array, object_motion: ObjectMotion, bone: int
) -> tuple[Array, Array, Array]:
    """Return the rotation, position and rest position of the bone's parent, or of the object."""
    parent = skeleton.parents[bone]
    if parent < 0:
        return object_motion.rotation, object_motion.position, skeleton.origin
    return rotations[:, parent], positions[:, parent], skeleton.heads[parent]
