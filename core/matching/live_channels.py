"""Convert a live pose to the channels of an armature that has no controls."""

from collections.abc import Collection

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..ik.motion import Motion, keyed_bones
from ..math import quat
from ..math.vec import Array


class LiveChannels:
    """Does as `channels.to_local`, for all the `bones` that a motion keys at once.

    `hinged` are the armature's bones that do not inherit rotation, and `location_axes`, (B, 3, 3),
    take a move in the world at rest to each one's location.
    """

    def __init__(
        self, armature: Skeleton, motion: Motion, hinged: Collection[int], location_axes: Array
    ) -> None:
        self.bones, posed = keyed_bones(armature, motion), motion.body.skeleton
        own = [armature.index(name) for name in self.bones]
        parents = armature.parent_array[own]
        self._columns = [posed.index(name) for name in self.bones]
        self._parents = np.array(
            [posed.index(armature.names[p]) if p >= 0 else -1 for p in parents]
        )
        self._turned_by = np.where([bone in hinged for bone in own], -1, self._parents)
        self._origin = armature.origin
        self._rest = armature.heads[own] - np.vstack([armature.heads, armature.origin])[parents]
        self._axes, self._location_axes = armature.axes[own].swapaxes(1, 2), location_axes[own]

    def of(self, clip: Clip) -> tuple[Array, Array]:
        """Return the locations, (1, bones, 3), and rotations, (1, bones, 4), of a single pose."""
        undo = quat.inverse(np.vstack([clip.rotations[0], quat.IDENTITY]))
        heads = np.vstack([clip.positions[0], self._origin])
        rotations = quat.mul(undo[self._turned_by], clip.rotations[0, self._columns])
        offsets = quat.rotate(undo[self._parents], heads[self._columns] - heads[self._parents])
        locations = np.einsum("bi,bij->bj", offsets - self._rest, self._location_axes)
        return locations[None], quat.with_axes(rotations[None], self._axes)
