"""What the body finder knows about a skeleton."""

from functools import cached_property

import numpy as np

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...math import quat, vec
from ...math.vec import Array
from .. import names


class Evidence:
    """Names, skin and a few poses: the clip's if there is one, since its rest may be nonsense."""

    def __init__(self, skeleton: Skeleton, clip: Clip | None = None) -> None:
        self.skeleton = skeleton
        self.poses = (clip or Clip.at_rest(skeleton)).sampled(24)
        self.names = [names.parse(name) for name in skeleton.names]
        self.joints = self.poses.positions
        self.tips = self.joints + quat.rotate(self.poses.rotations, skeleton.tails - skeleton.heads)
        parents = np.array(skeleton.parents)
        gaps = np.median(vec.norm(self.joints - self.joints[:, parents]), axis=0)
        self.offsets: list[float] = np.where(parents < 0, 0.0, gaps).tolist()
        self.span = float(np.median(vec.norm(np.ptp(self.joints, axis=1))))

    @cached_property
    def reach(self) -> list[float]:
        """For each bone, the length of the longest run of joints below it."""
        reach = [0.0] * len(self.skeleton)
        for bone in reversed(self.skeleton.order):
            if (parent := self.skeleton.parents[bone]) >= 0:
                reach[parent] = max(reach[parent], reach[bone] + self.offsets[bone])
        return reach

    @cached_property
    def mass(self) -> Array:
        """How many vertices each bone owns."""
        skin, count = self.skeleton.skin, len(self.skeleton)
        return np.bincount(skin.owners, minlength=count) if skin else np.zeros(count)

    def distance(self, bone: int, point: Array) -> float:
        return float(vec.norm(self.joints[:, bone] - point).mean())

    def is_end(self, bone: int) -> bool:
        """A marker for where its parent stops."""
        marks = self.names[bone].end or not self.skeleton.deforms(bone)
        return marks and not self.skeleton.children[bone]

    def is_still(self, bone: int) -> bool:
        """There is motion, and this bone never turns against its parent."""
        rotations = self.poses.rotations
        local = quat.mul(
            quat.inverse(rotations[:, self.skeleton.parents[bone]]), rotations[:, bone]
        )
        return len(local) > 1 and bool(quat.difference(local, local[0]).max() < 1e-3)

    def quoted(self, *bones: int) -> str:
        return " and ".join(f"'{self.skeleton.names[bone]}'" for bone in bones)
