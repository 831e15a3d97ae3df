"""Springs that push limbs out of the body and out of each other."""

import numpy as np

from ...ik.relax import Springs, linear_springs
from ...math import vec
from ...math.vec import Array
from ...rig.body.model import LIMB_ROLES, SIDES
from ...skin.cues import TOUCHED, SkinCues, touched_part
from ...skin.overlap import OverlapTest
from ...skin.solids import directions
from .poses import Poses, Standing

SOLID = 2500.0  # the stiffness of skin, for each point
BETWEEN_LIMBS = 0.25  # of that: with no room for both, arms overlap each other and not the chest
CUSHION = 0.008  # body sizes outside, in which it slows a limb that would swing back in
MOST_PUSH = 0.03  # body sizes; any deeper pushes no harder, or one bad frame would jerk the arm
# The depth, as a share of the solid's girth, over which the source's side takes over from the
# nearest as the way out.
BURIED = (0.1, 0.6)
SOURCES_SAY = 2.0


def pressed(depths: Array, size: float) -> tuple[Array, Array]:
    """Return how far points at these depths want to move, and their stiffness."""
    stiffness = SOLID * vec.smoothstep(depths, -CUSHION * size, 0.0)
    return np.maximum(depths, 0.0), stiffness / np.maximum(depths / (MOST_PUSH * size), 1.0)


class Apart:
    """Keeps the pairs of an OverlapTest apart. A buried hand leaves by the side in the `cues`.

    With `padding`, in body sizes, the push starts that far out and grows as the cube of the depth.
    """

    def __init__(
        self, poses: Poses, test: OverlapTest, cues: SkinCues | None, padding: float = 0.0
    ) -> None:
        self._padding = padding * poses.size
        self._poses, self._test, self._cues, shape = poses, test, cues, poses.bound.shape
        alike = [part.partition(".")[0] in LIMB_ROLES[test.kind] for part in shape.mounts.parts]
        self._firmness = np.where(alike, BETWEEN_LIMBS, 1.0)
        self._hands = np.full(len(shape.patches.parts), -1)
        self._columns = np.full((2, len(shape.mounts.parts)), -1)
        for hand, side in enumerate(SIDES):
            self._hands[shape.patches_of(f"hand.{side}", f"forearm.{side}")] = hand
            for column in range(len(TOUCHED)):
                self._columns[hand, shape.mounts_of(touched_part(column, side))] = column

    def __call__(self, now: Standing) -> list[Springs]:
        poses, skin, shape = self._poses, now.skin, now.skin.shape
        found = self._test.find(skin, self._padding or CUSHION * poses.size)
        normals = found.normals
        if self._cues is not None:
            hands = self._hands[found.patches]
            columns = self._columns[hands, found.mounts]
            depths = found.depths / shape.solids.girths[shape.mounts.solids[found.mounts]]
            say = SOURCES_SAY * vec.smoothstep(depths, *BURIED) * ((hands >= 0) & (columns >= 0))
            side = directions(self._cues.places[now.rows[found.poses], hands, columns])
            normals = vec.unit(normals + say[:, None] * side)
        points = skin.from_mount(found.poses, found.mounts, found.points)
        normals = skin.turned(found.poses, found.mounts, normals)
        groups = poses.patch_groups[found.patches], poses.mount_groups[found.mounts]
        depths, stiffness = pressed(found.depths, poses.size)
        if self._padding:
            share = np.maximum(1 + np.minimum(found.depths, 0.0) / self._padding, 0.0)
            depths = depths + share * self._padding / 3
            stiffness = pressed(depths, poses.size)[1] * share**2
        push = depths, stiffness * self._firmness[found.mounts]
        return [linear_springs(found.poses, points, normals, *push, poses.size, *groups)]
