"""Springs that put a hand on the place that the source's hand touches."""

import numpy as np

from ...ik.relax import Springs, angular_springs, linear_springs
from ...math import quat, vec
from ...math.vec import Array
from ...rig.body.model import SIDES
from ...skin.cues import SkinCues, touched_part
from ...skin.find_cues import hand_size, nearest_point
from .planted import turn_towards
from .poses import Poses, Standing
from .resting import NEAR_ENOUGH, pull

# Lengths are in body sizes.
PLACE = 150.0  # the stiffness along the skin, which gives way before the touch itself does
SAME_PLACE = 0.015  # a hand that is this near is on the place
MOST_PLACE_PULL, MOST_TOUCH_PULL = 0.015, 0.012  # further off it pulls no harder
FACING = 8.0  # the stiffness that keeps the palm facing as the source's does


class Touching:
    """The touches of some poses. `weights`, (N, 2, T), ease each in and out."""

    def __init__(self, poses: Poses, cues: SkinCues, weights: Array) -> None:
        self._poses, self._cues, self._weights, shape = poses, cues, weights, poses.bound.shape
        self._touches = [
            (hand, column, part)
            for hand, column in np.argwhere(weights.any(axis=0)).tolist()
            if len(shape.mounts_of(part := touched_part(column, SIDES[hand])))
            and len(shape.mounts_of(f"hand.{SIDES[hand]}"))
        ]

    def __call__(self, now: Standing) -> list[Springs]:
        return [each for touch in self._touches for each in self._springs(now, *touch)]

    def _springs(self, now: Standing, hand: int, column: int, part: str) -> list[Springs]:
        poses, skin, shape, size = self._poses, now.skin, now.skin.shape, self._poses.size
        if not len(rows := np.flatnonzero(self._weights[now.rows, hand, column])):
            return []
        cells, name = (now.rows[rows], hand, column), f"hand.{SIDES[hand]}"
        weights, places = self._weights[cells], self._cues.places[cells]
        mounts, own = skin.mount_at(part, places), shape.mounts_of(name).repeat(len(rows))
        solids = shape.mounts.solids[mounts]
        groups = poses.mount_groups[own], poses.mount_groups[mounts]

        gaps, nearest = nearest_point(skin, rows, shape.patches_of(name), mounts)
        normals = skin.turned(rows, mounts, shape.solids.contacts(solids, nearest)[1])
        lifted = np.maximum(self._cues.gaps[cells], 0.0) * (1 - weights)
        gaps = gaps - (lifted + NEAR_ENOUGH) * size
        stiffness = weights**2 * pull(gaps, MOST_TOUCH_PULL * size, size)
        points, gaps = skin.from_mount(rows, mounts, nearest), np.maximum(gaps, 0.0)
        found = [linear_springs(rows, points, -normals, gaps, stiffness, size, *groups)]

        place = shape.solids.points(solids, places)
        normals = skin.turned(rows, mounts, shape.solids.contacts(solids, place)[1])
        anchors = self._cues.anchors[cells] * hand_size(shape, SIDES[hand])
        anchors = skin.from_mount(rows, own, anchors)
        way = vec.reject(skin.from_mount(rows, mounts, place) - anchors, normals)
        far = np.maximum(vec.norm(way) - SAME_PLACE * size, 0.0)
        stiffness = weights**2 * PLACE / np.maximum(far / (MOST_PLACE_PULL * size), 1.0)
        along = vec.unit(way)
        for direction, distance in ((along, far), (vec.cross(along, normals), 0 * far)):
            found.append(
                linear_springs(rows, anchors, direction, distance, stiffness, size, *groups)
            )

        group = int(groups[0][0])
        carried = quat.from_matrix(now.state.turns[rows, groups[1]])
        turns = turn_towards(now, rows, group, carried)
        return [*found, angular_springs(rows, turns, FACING * weights**2, group)]
