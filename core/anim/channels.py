"""Between world-space clips and the local channels that Blender keys."""

from collections.abc import Mapping
from dataclasses import dataclass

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
class Carrier:
    """Motion of the armature object, from where the skeleton was read."""

    turn: Array
    position: Array
    scale: Array | float = 1.0


def to_world(
    skeleton: Skeleton, frames: int, channels: Mapping[int, Channels], carrier: Carrier
) -> tuple[Array, Array]:
    """Turns and positions of every bone."""
    turns, positions = vec.empty(frames, len(skeleton), 4), vec.empty(frames, len(skeleton), 3)
    scales = {-1: carrier.scale}
    for bone in skeleton.order:
        parent, own = skeleton.parents[bone], channels[bone]
        turn, position, head = _parent(skeleton, turns, positions, carrier, bone)
        axes = skeleton.axes[bone]
        offset = skeleton.heads[bone] - head
        if bone not in skeleton.connected:
            offset = offset + own.location @ axes.T
        positions[:, bone] = position + (quat.rotate(turn, offset).T * scales[parent]).T
        turns[:, bone] = quat.mul(turn, quat.with_axes(own.rotation, axes))
        scales[bone] = scales[parent] * own.scale
    return turns, positions


def to_local(
    skeleton: Skeleton,
    clip: Clip,
    carrier: Carrier,
    bone: int,
    inherits_rotation: bool = True,
    scale: Array | float = 1.0,
) -> Channels:
    """`skeleton` has the armature's own hierarchy, which the clip's need not.

    `scale` is what the bone inherits.
    """
    turn, position, head = _parent(skeleton, clip.turns, clip.positions, carrier, bone)
    axes = skeleton.axes[bone]
    offset = (quat.unrotate(turn, clip.positions[:, bone] - position).T / scale).T
    local = quat.mul(quat.inverse(turn if inherits_rotation else carrier.turn), clip.turns[:, bone])
    location = (offset - (skeleton.heads[bone] - head)) @ axes
    return Channels(location, quat.with_axes(local, axes.T))


def _parent(
    skeleton: Skeleton, turns: Array, positions: Array, carrier: Carrier, bone: int
) -> tuple[Array, Array, Array]:
    parent = skeleton.parents[bone]
    if parent < 0:
        return carrier.turn, carrier.position, skeleton.origin
    return turns[:, parent], positions[:, parent], skeleton.heads[parent]
