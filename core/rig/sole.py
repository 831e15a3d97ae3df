"""Find the underside of each foot, from the mesh or else from usual proportions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..math import quat, vec
from ..math.vec import FORWARD, LEFT, UP, Array
from .body.extras import toes_of
from .body.model import Body, Limb

TREAD_THICKNESS = 0.03  # leg lengths; keeps the calf or an upturned toe from marking heel or front
KEEL_HEIGHT = 0.25  # share of the foot's height; keeps the instep and the shin out of the keel
KEEL_POINTS = 18  # close enough together that a stair's edge cannot pass between two
MAX_RESTING_PITCH = 25  # degrees; a foot that needs more is modelled on tiptoe, and is left so
PITCH_STEPS = 101
USUAL_SPREAD = 0.8  # leg lengths of hips' width and foot's length in all; a human has half of this
SPREAD_GAIN = 3.0  # for each unit more, which is enough to hold the feet of a chibi's dance

# Outlines stand in for the mesh. Each is a number of directions, and the z of the highest one.
FULL_OUTLINE = (160, 1.0)
FOOT_RIM = (14, -0.1)  # few, since each point casts a ray at the terrain on each frame
TOE_RIM = (12, 0.2)  # reaches higher, since the front of a toe meets risers

# A foot with no mesh, in leg lengths.
USUAL_ANKLE_HEIGHT = 0.08
MIN_ANKLE_HEIGHT = 0.02  # keeps the sole under the ankle when the toe joint is level with it
USUAL_BALL_HEIGHT = 0.01
USUAL_BALL_DISTANCE = 0.15  # ahead of the ankle
HEEL_BALL_TIP = [-0.3, 1.0, 1.4]  # ahead of the ankle, in multiples of the ball's distance


@dataclass(frozen=True, eq=False)
class Sole:
    """The shape of one foot.

    Points are offsets from the ankle in world units, with the foot flat and pointing along -Y.
    """

    leg: Limb
    flat: Array  # (4,) the foot bone's world rotation from rest to that pose
    toe_flat: Array  # (4,) the same for the toe bone
    foot: Array  # (N, 3) the outline that follows the foot bone
    toes: Array  # (M, 3) the outline that follows the toe bone; may be empty
    heel: Array  # (3,) the back of the sole, on the ground
    ball: Array  # (3,) the toe joint, or the front of the sole if there is none
    depth: float  # from the ankle down to the ground
    keel: tuple[Array, Array]  # a line of points under each of foot and toes, from heel to tip

    @cached_property
    def rim(self) -> tuple[Array, Array]:
        """Return the few outer points of the foot and of the toes that can meet uneven ground."""
        return _outline(self.foot, *FOOT_RIM), _outline(self.toes, *TOE_RIM)

    def heights(self, ankle: Array, foot: Array, toe: Array | None = None) -> Array:
        """Return the world height of the sole's lowest point, (frames,).

        `ankle` is a world position, (frames, 3). `foot` and `toe` are world rotations from the flat
        pose, (frames, 4). With no `toe`, the toes count as lying flat under the ball.
        """
        lowest = (self.foot @ quat.unrotate(foot, UP).T).min(axis=0)
        ball = quat.rotate(foot, self.ball)[:, 2]
        if toe is not None and len(self.toes):
            toes = ((self.toes - self.ball) @ quat.unrotate(toe, UP).T).min(axis=0)
            lowest = np.minimum(lowest, ball + toes)
        elif len(self.toes):
            lowest = np.minimum(lowest, ball - (self.ball[2] - self.toes[:, 2].min()))
        heights: Array = ankle[:, 2] + lowest
        return heights


def foot_points(body: Body, leg: Limb) -> tuple[Array, Array]:
    """Return a foot's vertices at rest, and a mask of those that follow the toe.

    The vertices are world offsets from the ankle, (N, 3). There are none if there is no mesh.
    """
    skeleton, skin = body.skeleton, body.skeleton.skin
    if skin is None:
        return np.zeros((0, 3)), np.zeros(0, bool)
    bone = leg.bones[-1]
    own = np.isin(skin.owners, [bone, *skeleton.below(bone)])
    toes = [each for toe in toes_of(body, leg) for each in (toe, *skeleton.below(toe))]
    return skin.points[own] - leg.joints(body.rest)[2], np.isin(skin.owners[own], toes)


def find_soles(body: Body, reference: Array) -> list[Sole]:
    """Measure the sole of each leg, in the order of `body.legs`.

    `reference` is each bone's world rotation from rest to the reference pose, (bones, 4).
    """
    shapes = []
    for leg in body.legs:
        points, on_toe = foot_points(body, leg)
        shapes.append((quat.rotate(reference[leg.bones[-1]], points), on_toe))
    # A Mirror modifier leaves vertices on one side only.
    fullest, fullest_on_toe = max(shapes, key=lambda shape: len(shape[0]))
    return [
        _sole(
            body,
            leg,
            reference,
            *(shape if len(shape[0]) else (fullest * [-1, 1, 1], fullest_on_toe)),
        )
        for leg, shape in zip(body.legs, shapes, strict=True)
    ]


def _sole(body: Body, leg: Limb, reference: Array, points: Array, on_toe: Array) -> Sole:
    size, heads, flat = body.leg_length(), body.skeleton.heads, reference[leg.bones[-1]]
    ball = None
    if leg.toe is not None and leg.end is not None:
        ball = quat.rotate(flat, heads[leg.toe] - heads[leg.end])
    if not len(points):
        points, on_toe = _default_foot(leg, ball, size)
    depth = -float(points[:, 2].min())
    tread = points[points[:, 2] < TREAD_THICKNESS * size - depth]
    heel, front = (np.array([tread[:, 0].mean(), y, -depth]) for y in np.sort(tread[:, 1])[[-1, 0]])
    ball = front if ball is None else ball
    foot = points[~on_toe] if not on_toe.all() else ball[None]
    toe_flat = flat if leg.toe is None else reference[leg.toe]
    outlines = _outline(foot, *FULL_OUTLINE), _outline(points[on_toe], *FULL_OUTLINE)
    keel = _keel(points, depth, ball if on_toe.any() else None)
    return Sole(leg, flat, toe_flat, *outlines, heel, ball, depth, keel)


def _keel(points: Array, depth: float, ball: Array | None) -> tuple[Array, Array]:
    """Trace the foot's underside as seen from the side, and split the line at the ball."""
    low = points[points[:, 2] < KEEL_HEIGHT * np.ptp(points[:, 2]) + vec.TINY - depth]
    ys = np.linspace(low[:, 1].max(), low[:, 1].min(), KEEL_POINTS)
    near = np.abs(low[:, 1] - ys[:, None]) <= (ys[0] - ys[1]) / 2 + vec.TINY
    zs = np.where(near, low[:, 2], np.inf).min(axis=1)
    # Hollows are filled in: on a coarse mesh they are only places with no vertex.
    ceiling = np.maximum(np.minimum.accumulate(zs), np.minimum.accumulate(zs[::-1])[::-1])
    line = vec.pack(np.full(KEEL_POINTS, low[:, 0].mean()), ys, np.minimum(zs, ceiling))
    behind = np.ones(KEEL_POINTS, bool) if ball is None else ys >= ball[1]
    return line[behind], line[~behind]


def _default_foot(leg: Limb, ball: Array | None, size: float) -> tuple[Array, Array]:
    """Make up the points of a foot with no mesh, in the form that `foot_points` returns."""
    if leg.end is None:
        return np.zeros((1, 3)), np.zeros(1, bool)
    if ball is None:
        depth, length = USUAL_ANKLE_HEIGHT * size, USUAL_BALL_DISTANCE * size
    else:
        depth, length = max(USUAL_BALL_HEIGHT * size - ball[2], MIN_ANKLE_HEIGHT * size), -ball[1]
    points = np.outer(HEEL_BALL_TIP, FORWARD * length) - depth * UP
    count = 2 if ball is None else 3
    return points[:count], np.arange(count) == 2


def _outline(points: Array, count: int, top: float) -> Array:
    """Pick the points that are furthest out in `count` directions.

    The directions are a Fibonacci lattice on the unit sphere, from straight down to a z of `top`.
    """
    if not len(points):
        return points
    z, around = np.linspace(-1, top, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - z**2)
    directions = np.stack([ring * np.cos(around), ring * np.sin(around), z], axis=-1)
    return points[np.unique((points @ directions.T).argmax(axis=0))]


def resting_tilt(points: Array) -> Array:
    """Find the small pitch, (4,), that sets a foot's (N, 3) vertices down on their sole."""
    angles = np.radians(np.linspace(-MAX_RESTING_PITCH, MAX_RESTING_PITCH, PITCH_STEPS))
    ups = quat.unrotate(quat.from_axis_angle(LEFT, angles), UP)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2 * vec.FLAT
    middle[2] = points[:, 2].min()
    best = int(((points - middle) @ ups.T).min(axis=0).argmax())
    return quat.from_axis_angle(LEFT, angles[best] if 0 < best < len(angles) - 1 else 0.0)


def stance_size(body: Body, soles: list[Sole]) -> float:
    """Return the length by which to judge how far a foot is moved to plant it, in world units.

    It is the leg's length, and more for a body whose hips are wide or whose feet are long for its
    legs, as each turn of those swings a foot further than the source's.
    """
    size = body.leg_length()
    if not body.arms:
        return size
    left, right = (body.skeleton.heads[leg.upper] for leg in body.legs)
    spread = float(
        vec.norm(left - right) + max(vec.norm((s.ball - s.heel) * vec.FLAT) for s in soles)
    )
    return size + SPREAD_GAIN * max(spread - USUAL_SPREAD * size, 0.0)


def standing_height(body: Body, soles: list[Sole]) -> float:
    """Return the world height of the lowest sole at rest."""
    return min(float(sole.leg.joints(body.rest)[2][0, 2]) - sole.depth for sole in soles)
