"""Springs that hold planted feet and hands as the body moves, and lay those hands flat."""

import numpy as np

from ...ik.relax import Springs, angular_springs, linear_springs
from ...math import quat, vec
from ...math.time_filter import run_means, summed
from ...math.vec import FLAT, UP, Array
from ...rig.body.model import SIDES, Limb
from ...skin.floor import Floor
from .poses import Poses, Standing

FOOT_HOLD, FOOT_TURN = 4000.0, 100.0  # stiffnesses
HAND_HOLD, HAND_TURN = 600.0, 60.0
PROP = (
    6.0  # that keeps an arm that bears weight as it is, so that the body rises and it does not fold
)
AIM, TIPPED = 3.0, (0.02, 0.08)  # the stiffness of `aimed_arms`, and radians over which it comes
MOST_HAND_PULL = 0.02  # body sizes; a hand that is further from its spot is pulled no harder


def turn_towards(now: Standing, rows: Array, group: int, wanted: Array) -> Array:
    """Return the rotation vectors, (R, 3), that would leave a group corrected by `wanted`."""
    has = quat.from_matrix(now.state.turns[rows, group])
    return quat.to_rotvec(quat.mul(wanted, quat.inverse(has)))


class PlantedFeet:
    """Holds each foot as it is posed, by its share of `loads`, (N, legs).

    `heights`, (N,), is how far that goes for its height too.
    """

    def __init__(self, poses: Poses, loads: Array, heights: Array) -> None:
        self._poses, self._loads = poses, loads
        self._axes = np.column_stack([np.ones((len(heights), 2)), heights**3])

    def __call__(self, now: Standing) -> list[Springs]:
        poses, found = self._poses, []
        for leg, loads in zip(poses.motion.body.legs, self._loads[now.rows].T, strict=True):
            rows, group = np.flatnonzero(loads), poses.linkage.groups[leg.bones[-1]]
            ankles = leg.joints(poses.clip)[2][now.rows[rows]]
            moved = now.state.carry(rows, group, ankles)
            stiffness = FOOT_HOLD * loads[rows, None] ** 2 * self._axes[now.rows[rows]]
            found.append(_drawn(rows, moved, ankles, stiffness, poses.size, group))
            if leg.end is not None:
                turns = turn_towards(now, rows, group, quat.IDENTITY)
                found.append(angular_springs(rows, turns, FOOT_TURN * loads[rows] ** 2, group))
        return found


def aimed_arms(poses: Poses, now: Standing) -> list[Springs]:
    """Keep the upper arms pointing as they are posed, where a correction has tipped the chest."""
    body, groups, everyone = poses.motion.body, poses.linkage.groups, np.arange(len(now.rows))
    if groups[body.chest] not in now.state.moving:
        return []
    tipped = vec.norm(turn_towards(now, everyone, groups[body.chest], quat.IDENTITY))
    rows = np.flatnonzero(tipped > TIPPED[0])
    stiffness = AIM * vec.smoothstep(tipped[rows], *TIPPED)
    return [
        angular_springs(rows, turn_towards(now, rows, group, quat.IDENTITY), stiffness, group)
        for group in (
            groups[arm.upper] for arm in body.arms if arm.upper not in poses.motion.resting
        )
    ]


class PlantedHands:
    """Keeps hands from sliding, and their palms down. The weights are (N, 2).

    `drift`, (N, 3), is how far the ground has moved under a cycle that stays in place.
    """

    def __init__(
        self, poses: Poses, floor: Floor, planted: Array, flat: Array, drift: Array
    ) -> None:
        self._poses, self._planted, self._flat, self._drift = poses, planted, flat, drift
        self._arms = [
            arm
            for arm in poses.motion.body.arms
            if arm.end is not None and planted[:, SIDES.index(arm.side)].any()
        ]
        self._palms = [poses.motion.palm(arm) for arm in self._arms]
        self._flattening = [
            self._flattened(arm, floor.normals(palm, poses.frames))
            for arm, palm in zip(self._arms, self._palms, strict=True)
        ]

    def _flattened(self, arm: Limb, normals: Array) -> Array:
        """Return the turns, (N, 4), that put the back of the hand square to the floor."""
        return quat.between(
            quat.rotate(self._poses.motion.from_reference(arm.bones[-1]), UP), normals
        )

    def __call__(self, now: Standing) -> list[Springs]:
        poses, found = self._poses, []
        for arm, posed, flattening in zip(self._arms, self._palms, self._flattening, strict=True):
            hand, group = SIDES.index(arm.side), poses.linkage.groups[arm.bones[-1]]
            planted, flat = self._planted[now.rows, hand], self._flat[now.rows, hand]
            palms = now.state.carry(np.arange(len(now.rows)), group, posed[now.rows])
            rows = np.flatnonzero(planted == 1)
            spots = still_spots(palms, planted == 1, self._drift[now.rows])[rows]
            far = vec.norm(spots - palms[rows]) / (MOST_HAND_PULL * poses.size)
            stiffness = np.outer(HAND_HOLD / np.maximum(far, 1.0), FLAT)
            found.append(_drawn(rows, palms[rows], spots, stiffness, poses.size, group))
            rows = np.flatnonzero(flat)
            turns = turn_towards(now, rows, group, flattening[now.rows[rows]])
            found.append(angular_springs(rows, turns, HAND_TURN * flat[rows] ** 3, group))
            for segment in poses.linkage.groups[[arm.upper, arm.lower]]:
                turns = turn_towards(now, rows, segment, quat.IDENTITY)
                found.append(angular_springs(rows, turns, PROP * flat[rows], segment))
        return found


def ground_drift(velocity: Array, count: int, fps: float) -> Array:
    """Return how far ground of this velocity, (3,) or (F, 3), has moved by each frame: (F, 3)."""
    return summed(np.broadcast_to(velocity / fps, (count, 3)))


def still_spots(palms: Array, planted: Array, drift: Array) -> Array:
    """Put (F, 3) `palms` over the mean spot of the ground in each run of `planted` frames."""
    means = np.column_stack([run_means(planted, axis) for axis in (palms - drift).T])
    spots: Array = palms + (means + drift - palms) * FLAT * planted[:, None]
    return spots


def _drawn(
    rows: Array, points: Array, to: Array, stiffness: Array, size: float, group: int
) -> Springs:
    """Draw (R, 3) points to others, with a stiffness along each of the world's axes."""
    directions, distances = np.tile(np.eye(3), (len(rows), 1)), (to - points).ravel()
    rows, points = rows.repeat(3), points.repeat(3, axis=0)
    return linear_springs(rows, points, directions, distances, stiffness.ravel(), size, group)
