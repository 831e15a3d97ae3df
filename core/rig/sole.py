"""The underside of a foot: from the mesh where there is one, or else a likely one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..math import quat, vec
from ..math.vec import FORWARD, LEFT, UP, Array
from .body.extras import toes_of
from .body.model import Body, Limb


@dataclass(frozen=True, eq=False)
class Sole:
    """Points are measured from the ankle, with the foot flat and pointing forward."""

    leg: Limb
    flat: Array  # the turn from rest to that pose
    toe_flat: Array
    foot: Array  # (N, 3) the outline that follows the foot bone
    toes: Array  # (M, 3) and the toe bone; may be empty
    heel: Array
    ball: Array  # the toe joint, or the front of the sole if there is none
    depth: float  # from the ankle down to the ground
    keel: tuple[Array, Array]  # along the underside of foot and toes, where an edge may touch

    @cached_property
    def rim(self) -> tuple[Array, Array]:
        """The few outer points of foot and toes that can meet uneven ground."""
        return _outline(self.foot, 14, -0.1), _outline(self.toes, 12, 0.2)

    def heights(self, ankle: Array, foot: Array, toe: Array | None = None) -> Array:
        """The height of the lowest point, given rotations from flat. With no `toe`, toes aside."""
        lowest = (self.foot @ quat.unrotate(foot, UP).T).min(axis=0)
        ball = quat.rotate(foot, self.ball)[:, 2]
        if toe is not None and len(self.toes):
            toes = ((self.toes - self.ball) @ quat.unrotate(toe, UP).T).min(axis=0)
            lowest = np.minimum(lowest, ball + toes)
        elif len(self.toes):
            lowest = np.minimum(lowest, ball - (self.ball[2] - self.toes[:, 2].min()))
        return ankle[:, 2] + lowest


def foot_points(body: Body, leg: Limb) -> tuple[Array, Array]:
    """The foot's vertices at rest, measured from the ankle, and which of them follow the toe."""
    skeleton, skin = body.skeleton, body.skeleton.skin
    if skin is None:
        return np.zeros((0, 3)), np.zeros(0, bool)
    bone = leg.bones[-1]
    own = np.isin(skin.owners, [bone, *skeleton.below(bone)])
    toes = [each for toe in toes_of(body, leg) for each in (toe, *skeleton.below(toe))]
    return skin.points[own] - leg.joints(body.rest)[2], np.isin(skin.owners[own], toes)


def find_soles(body: Body, reference: Array) -> list[Sole]:
    """One for each leg. `reference` is the turn of each bone to the shared pose."""
    shapes = []
    for leg in body.legs:
        points, on_toe = foot_points(body, leg)
        shapes.append((quat.rotate(reference[leg.bones[-1]], points), on_toe))
    # A Mirror modifier leaves vertices on one side only.
    fullest, its_toes = max(shapes, key=lambda shape: len(shape[0]))
    return [
        _sole(body, leg, reference, *(shape if len(shape[0]) else (fullest * [-1, 1, 1], its_toes)))
        for leg, shape in zip(body.legs, shapes, strict=True)
    ]


def _sole(body: Body, leg: Limb, reference: Array, points: Array, on_toe: Array) -> Sole:
    size, heads, flat = body.leg_length(), body.skeleton.heads, reference[leg.bones[-1]]
    ball = None
    if leg.toe is not None and leg.end is not None:
        ball = quat.rotate(flat, heads[leg.toe] - heads[leg.end])
    if not len(points):
        points, on_toe = _likely_foot(leg, ball, size)
    depth = -float(points[:, 2].min())
    tread = points[points[:, 2] < 0.03 * size - depth]
    heel, front = (np.array([tread[:, 0].mean(), y, -depth]) for y in np.sort(tread[:, 1])[[-1, 0]])
    ball = front if ball is None else ball
    foot = points[~on_toe] if not on_toe.all() else ball[None]
    toe_flat = flat if leg.toe is None else reference[leg.toe]
    outlines = _outline(foot), _outline(points[on_toe])
    keel = _keel(points, depth, ball if on_toe.any() else None)
    return Sole(leg, flat, toe_flat, *outlines, heel, ball, depth, keel)


def _keel(points: Array, depth: float, ball: Array | None, count: int = 18) -> tuple[Array, Array]:
    """From heel to toe, at the height of the foot's underside as seen from the side."""
    low = points[points[:, 2] < 0.25 * np.ptp(points[:, 2]) + vec.TINY - depth]
    ys = np.linspace(low[:, 1].max(), low[:, 1].min(), count)
    near = np.abs(low[:, 1] - ys[:, None]) <= (ys[0] - ys[1]) / 2 + vec.TINY
    zs = np.where(near, low[:, 2], np.inf).min(axis=1)
    # Hollows are filled in: on a coarse mesh they are only places with no vertex.
    ceiling = np.maximum(np.minimum.accumulate(zs), np.minimum.accumulate(zs[::-1])[::-1])
    line = vec.pack(np.full(count, low[:, 0].mean()), ys, np.minimum(zs, ceiling))
    behind = np.ones(count, bool) if ball is None else ys >= ball[1]
    return line[behind], line[~behind]


def _likely_foot(leg: Limb, ball: Array | None, size: float) -> tuple[Array, Array]:
    if leg.end is None:
        return np.zeros((1, 3)), np.zeros(1, bool)
    depth = 0.08 * size if ball is None else max(0.01 * size - ball[2], 0.02 * size)
    length = 0.15 * size if ball is None else -ball[1]
    points = np.outer([-0.3, 1.0, 1.4], FORWARD * length) - depth * UP
    count = 2 if ball is None else 3
    return points[:count], np.arange(count) == 2


def _outline(points: Array, count: int = 160, top: float = 1.0) -> Array:
    """The points furthest out in evenly spread directions, from straight down to a z of `top`."""
    if not len(points):
        return points
    z, around = np.linspace(-1, top, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - z**2)
    directions = np.stack([ring * np.cos(around), ring * np.sin(around), z], axis=-1)
    return points[np.unique((points @ directions.T).argmax(axis=0))]


def resting_tilt(points: Array) -> Array:
    """The small pitch that sets a foot's vertices down on their sole, as it would come to rest."""
    angles = np.radians(np.linspace(-25, 25, 101))
    ups = quat.unrotate(quat.from_axis_angle(LEFT, angles), UP)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2 * vec.FLAT
    middle[2] = points[:, 2].min()
    best = int(((points - middle) @ ups.T).min(axis=0).argmax())
    return quat.from_axis_angle(LEFT, angles[best] if 0 < best < len(angles) - 1 else 0.0)


def standing_height(body: Body, soles: list[Sole]) -> float:
    """The height of the soles at rest."""
    return min(float(sole.leg.joints(body.rest)[2][0, 2]) - sole.depth for sole in soles)
