"""Choose where a pose's preview is seen from, so that the posed part fills the picture."""

import math
from dataclasses import dataclass

import numpy as np

from ..anim.clip import Clip
from ..math import affine, quat, vec
from ..math.vec import Array
from ..rig import names
from ..rig.body.model import Body, Limb

# Lengths are shares of the character's size.
CLOSE_UP = 0.25  # a part up to this big is shown by itself, as a hand or a face is
LEAST_WIDTH = 0.11  # so that a lip or a fingertip is seen with what surrounds it
MARGIN = 1.1
WELL_FILLED = 0.7  # of a camera's frame; a part that is smaller in it is hard to make out
# Radians that the view goes round from straight on, so that bends toward the viewer show.
AROUND_LIMB, AROUND_FACE, AROUND_PALM = 0.9, 0.25, 0.15
# A body is seen from where it is widest, so that a kick is not end on. Each has its preference.
AROUND_BODY = {0.5: 1.0, -0.5: 0.95, 1.15: 0.9, -1.15: 0.85}
FROM_ABOVE = 0.17
OFF_CENTRE = 0.05  # a part this far to one side is seen from there, or the body would hide it


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A camera with a square frame. It looks along its own -Z, as Blender's cameras do."""

    matrix: Array  # (4, 4), in the world, with no scale
    orthographic: bool
    width: float  # of the frame, which in perspective is measured one unit away
    shift: tuple[float, float]  # of the frame's middle, in widths
    clip: tuple[float, float]  # the nearest and furthest distances that are seen

    def frames_well(self, points: Array) -> bool:
        """Tell whether world points, (n, 3), are all in the frame and nearly fill it."""
        seen = affine.transform(np.linalg.inv(self.matrix), points)
        if (seen[:, 2] >= 0).any():
            return False
        flat = seen[:, :2] / (1.0 if self.orthographic else -seen[:, 2:]) / self.width - self.shift
        return bool(np.abs(flat).max() <= 0.5 and np.ptp(flat, axis=0).max() >= WELL_FILLED)


@dataclass(frozen=True, eq=False)
class Subject:
    """How the view is turned to the part of a character that a preview shows."""

    axes: Array  # (3, 3), whose columns point right, up, and at the viewer
    joints: Array  # (m, 3), world points that are kept in the frame too
    unhidden: bool = False  # whatever is well in front of the part is cut away


def extent(points: Array) -> float:
    """Return the longest side of the box around (n, 3) points."""
    return float(np.ptp(points, axis=0).max()) if len(points) else 0.0


def posed_part(
    points: Array, reached: Array, changes: Array, body: Body | None, now: Clip
) -> tuple[Array, bool]:
    """Choose the vertices that a preview is about, and tell whether they make a close-up.

    `points` is the skin, (n, 3). `reached` marks what the pose's bones can move, and `changes` is
    how far the pose takes each vertex from rest. A pose of every bone that only makes a fist is
    about that hand. Of two hands, the one that has changed more is chosen.
    """
    most = CLOSE_UP * extent(points)
    wrists = [arm.joints(now)[2][0] for arm in body.arms] if body else []
    for part in (reached | (changes > 0), changes > 0):
        if part.any() and extent(points[part]) <= most:
            return part, True
        hands = [part & (vec.norm(points - wrist) < 0.7 * most) for wrist in wrists]
        if part.any() and hands and (np.any(hands, axis=0) == part).all():
            return max(hands, key=lambda hand: (changes[hand].sum(), hand.sum())), True
    part = reached | (changes > 0)
    return part if part.any() else ~part, False


def subject_of(points: Array, part: Array, close_up: bool, body: Body | None, now: Clip) -> Subject:
    """Turn the view to a part of the skin `points`, in the one frame `now`.

    A hand is seen palm on with its fingers up, a face from its front, and all else from in front
    of the body. With no `body`, the front is -Y.
    """
    middle = points[part].mean(axis=0)
    if body and close_up:
        hands, head = {arm.bones[-1]: arm for arm in body.arms}, body.roles.get("head")
        nearest = min(body.roles.values(), key=lambda b: vec.norm(now.positions[0, b] - middle))
        if nearest in hands and _is_past_forearm(points[part], hands[nearest], now):
            return _hand(body, hands[nearest], now)
        if nearest == head:
            return _face(points, middle, body, nearest, now)
    heading = float(body.heading(now)[0]) if body else 0.0
    left = quat.rotate(quat.yaw(heading), vec.LEFT)
    aside = float((middle - points.mean(axis=0)) @ left) / (extent(points) or 1.0)
    limb = abs(aside) > OFF_CENTRE and part.mean() < 0.5

    def width(around: float) -> float:
        across = quat.rotate(quat.yaw(heading + around), vec.LEFT)
        return AROUND_BODY[around] * float(np.ptp(points[part] @ across))

    around = math.copysign(AROUND_LIMB, aside) if limb else max(AROUND_BODY, key=width)
    toward = quat.rotate(quat.yaw(heading + around), vec.FORWARD) + FROM_ABOVE * vec.UP
    return Subject(_axes(toward, vec.UP), np.zeros((0, 3)))


def _is_past_forearm(points: Array, arm: Limb, now: Clip) -> bool:
    _, elbow, wrist = (joint[0] for joint in arm.joints(now))
    return bool((vec.norm(points - wrist) < vec.norm(points - elbow)).all())


def _face(points: Array, middle: Array, body: Body, head: int, now: Clip) -> Subject:
    """Look at a part of the face with the face's width round it, which a big head makes wide."""
    ahead = quat.rotate(quat.yaw(body.heading(body.rest)[0] + AROUND_FACE), vec.FORWARD)
    axes = quat.to_matrix(now.rotations[0, head]) @ _axes(ahead, vec.UP)
    seen = (points - now.positions[0, head]) @ axes
    across = seen[seen[:, 1] > 0, 0]
    width = np.ptp(np.percentile(across, [10, 90])) if len(across) else 0.0  # without hair and ears
    return Subject(axes, middle + np.outer([-0.5, 0.5], width * axes[:, 0]))


def _hand(body: Body, arm: Limb, now: Clip) -> Subject:
    """Look at a palm, with the thumb out to the side. A resting palm faces down or inward."""
    facing = quat.yaw(body.heading(body.rest)[0])
    along = vec.unit(arm.segments(body.rest)[1][0])
    inward = quat.rotate(facing, vec.LEFT) * (1 if arm.side == "R" else -1)
    palm = vec.unit(vec.reject(inward - vec.UP, along))
    thumb = vec.cross(along, palm) * (1 if arm.side == "R" else -1)
    toward = math.cos(AROUND_PALM) * palm - math.sin(AROUND_PALM) * thumb
    axes = quat.to_matrix(now.rotations[0, arm.bones[-1]]) @ _axes(toward, along)
    fingers = (body.parts.get(f"{finger}.{arm.side}", ()) for finger in names.FINGERS)
    ends = [now.positions[0, list(bones[:3][-2:])] for bones in fingers if len(bones) > 1]
    tips = [2 * last - before for before, last in ends]  # a bone's tail may point anywhere
    return Subject(axes, np.array([arm.joints(now)[2][0], *tips]), unhidden=True)


def _axes(toward: Array, up: Array) -> Array:
    toward = vec.unit(toward)
    right = vec.unit(vec.cross(up, toward))
    return np.stack([right, vec.cross(toward, right), toward], axis=1)


def viewpoints_on(frames: list[Array], subject: Subject, size: float) -> list[Viewpoint]:
    """Frame the world points, (n, 3), of each frame of a snippet or of one pose.

    All are at one scale, and follow the points sideways but not up and down, so that a walk stays
    in the picture and a jump is seen. `size` is the character's.
    """
    axes = subject.axes
    seen = [points @ axes for points in frames]
    low, high = (np.array([ends(each, axis=0) for each in seen]) for ends in (np.min, np.max))
    middles = np.array([each.mean(axis=0) for each in seen])
    low, high = low - middles, high - middles
    lift = middles[:, 1] - middles[0, 1]
    low[:, 1], high[:, 1], middles[:, 1] = low[:, 1] + lift, high[:, 1] + lift, middles[0, 1]
    low, high = low.min(axis=0), high.max(axis=0)
    width = max(MARGIN * float((high - low)[:2].max()), LEAST_WIDTH * size)
    back = high[2] + (width / 2 if subject.unhidden else 2 * size)
    offset, found = [*((low + high) / 2)[:2], back], []
    for middle in middles:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = axes, axes @ (middle + offset)
        found.append(Viewpoint(matrix, True, width, (0.0, 0.0), (1e-3 * width, back + 3 * size)))
    return found
