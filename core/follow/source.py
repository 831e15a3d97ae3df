"""A source that is followed. It is measured on its whole clip, just as for a bake."""

from dataclasses import dataclass, replace

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton, carried_head
from ..math import quat, vec
from ..math.vec import Array
from ..retarget.source import Source


@dataclass(frozen=True, eq=False)
class FollowSource:
    recorded: Clip  # its rest pose, if it has no motion
    source: Source

    def at(self, frame: float) -> tuple[Array, Array]:
        """Turns and positions as recorded, staying at either end."""
        clip = self.recorded
        at = min(max(frame - clip.start, 0), len(clip) - 1)
        a, b, part = int(at), int(np.ceil(at)), at % 1
        positions = clip.positions[a] + part * (clip.positions[b] - clip.positions[a])
        return quat.slerp(clip.rotations[a], clip.rotations[b], part) if part else clip.rotations[
            a
        ], positions

    def stand_in(self, frame: float, positions: Array) -> float | None:
        """The frame to show in place of a calibration pose, unless that has been posed by hand."""
        first = self.recorded.start + self.source.held
        if not self.source.held or frame >= first:
            return None
        size = 1e-3 * self.source.body.leg_length()
        untouched = vec.norm(positions - self.at(frame)[1]).max() < size
        return first if untouched or frame % 1 else None

    def hover(self, frame: float) -> float:
        if (gap := self.source.hover) is None:
            return 0.0
        return float(np.interp(frame - self.recorded.start, np.arange(len(gap)), gap))


def whole_clip(clip: Clip, skeleton: Skeleton) -> Clip:
    """With all the bones of `skeleton`. Those that `clip` lacks follow their parents."""
    count = len(clip)
    rotations, positions = vec.empty(count, len(skeleton), 4), vec.empty(count, len(skeleton), 3)
    whole = replace(clip, skeleton=skeleton, rotations=rotations, positions=positions)
    known = {name: bone for bone, name in enumerate(clip.skeleton.names)}
    for bone in skeleton.order:
        if (own := known.get(skeleton.names[bone])) is not None:
            rotations[:, bone], positions[:, bone] = clip.rotations[:, own], clip.positions[:, own]
        else:
            rotations[:, bone] = whole.parent_rotation(bone)
            positions[:, bone] = carried_head(skeleton, rotations, positions, bone)
    return whole
