"""The measurements of a skeleton that the body finder works from."""

from functools import cached_property

import numpy as np

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...math import quat, vec
from ...math.vec import Array
from .. import names

MAX_POSES = 24  # enough to see which joints bend, and it keeps a long clip as cheap as a short one
STILL_ANGLE = 1e-3  # radians; less is the rounding of a file's numbers


class Evidence:
    """A skeleton's parsed names, its skin, and a few poses.

    The poses are the clip's if there is one, since a capture's rest pose may be nonsense.
    """

    def __init__(self, skeleton: Skeleton, clip: Clip | None = None) -> None:
        self.skeleton = skeleton
        self.poses = (clip or Clip.at_rest(skeleton)).sampled(MAX_POSES)
        self.names = [names.parse(name) for name in skeleton.names]
        # The heads and tails of the bones in world space, (poses, bones, 3).
        self.joints = self.poses.positions
        self.tips = self.joints + quat.rotate(self.poses.rotations, skeleton.tails - skeleton.heads)
        parents = np.array(skeleton.parents)
        gaps = np.median(vec.norm(self.joints - self.joints[:, parents]), axis=0)
        # Each head's distance from its parent's, and the diagonal of the bounding box.
        self.offsets: list[float] = np.where(parents < 0, 0.0, gaps).tolist()
        self.span = float(np.median(vec.norm(np.ptp(self.joints, axis=1))))

    @cached_property
    def reach(self) -> list[float]:
        """Return, for each bone, the length of the longest chain of joints below it."""
        reach = [0.0] * len(self.skeleton)
        for bone in reversed(self.skeleton.order):
            if (parent := self.skeleton.parents[bone]) >= 0:
                reach[parent] = max(reach[parent], reach[bone] + self.offsets[bone])
        return reach

    @cached_property
    def vertex_counts(self) -> Array:
        """Return how many vertices each bone owns, (bones,)."""
        skin, count = self.skeleton.skin, len(self.skeleton)
        return np.bincount(skin.owners, minlength=count) if skin else np.zeros(count)

    def distance(self, bone: int, point: Array) -> float:
        """Return the mean distance from a bone's head to a world point, (poses, 3)."""
        return float(vec.norm(self.joints[:, bone] - point).mean())

    def is_end(self, bone: int) -> bool:
        """Say whether the bone only marks where its parent stops."""
        marks = self.names[bone].end or not self.skeleton.deforms(bone)
        return marks and not self.skeleton.children[bone]

    def is_still(self, bone: int) -> bool:
        """Say whether there is motion, and yet the bone never rotates against its parent."""
        rotations = self.poses.rotations
        local = quat.mul(
            quat.inverse(rotations[:, self.skeleton.parents[bone]]), rotations[:, bone]
        )
        return len(local) > 1 and bool(quat.difference(local, local[0]).max() < STILL_ANGLE)

    def quoted(self, *bones: int) -> str:
        return " and ".join(f"'{self.skeleton.names[bone]}'" for bone in bones)
