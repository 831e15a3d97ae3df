"""The ground along a path: which of its surfaces the character is on, and how high that is."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..anim.foot_pose import FootPose
from ..math import quat, vec
from ..math.vec import FLAT, UP, Array
from ..rig.sole import Sole

EDGE_HALVINGS = 3  # to find the edge of a step between two points of a sole
RISER = 1.5  # a rise over its run: ground that is steeper between two such points has an edge
STEEPEST = 0.7  # likewise, the slope allowed for between the body and a foot, on top of a step


class Terrain(Protocol):
    """Surfaces to cast rays on.

    Both methods take (N, 3) points, and give (N,) heights that are NaN where there is no surface.
    """

    name: str

    def below(self, points: Array) -> Array:
        """Return the height of the first surface under each point."""

    def above(self, points: Array) -> Array:
        """Return the height of the first surface over each point, if that faces up."""


@dataclass(frozen=True, eq=False)
class Ground:
    """The one surface of a terrain that a motion is on."""

    terrain: Terrain
    path: Array  # (F, 3) the surface under the body
    missed: Array  # (F,) there was none, and `path` bridges the gap
    step: float  # the furthest that it may rise or fall at once

    def heights(self, points: Array, frames: Array) -> Array:
        """Return the ground's height under (N, K, 3) points, or NaN where there is none.

        Each row of points is near the body on that one of the (N,) `frames`.
        """
        centre = self.path[frames, None]
        reach = self.step + STEEPEST * vec.norm((points - centre) * FLAT)
        starts = points * FLAT + (centre[..., 2] + reach)[..., None] * UP
        found = self.terrain.below(starts.reshape(-1, 3)).reshape(reach.shape)
        return np.where(found >= centre[..., 2] - reach, found, np.nan)

    def gaps(self, sole: Sole, foot: FootPose, margin: Array | float, frames: Array) -> Array:
        """Return how far the foot is above the ground where they are closest, on these frames.

        The foot counts as `margin` wider all round.
        """
        points, keel = contact_points(sole, foot, frames), sum(map(len, sole.keel))
        outward = vec.unit((points - points.mean(axis=1, keepdims=True)) * FLAT)
        outward[:, :keel] = 0.0
        heights = self.heights(points + np.reshape(margin, (-1, 1, 1)) * outward, frames)
        nothing = np.isnan(heights).all(axis=1, keepdims=True)
        heights = np.where(nothing, self.path[frames, 2:], heights)
        gaps = np.nanmin(points[..., 2] - heights, axis=1)
        np.minimum.at(gaps, *self._edge_gaps(points[:, :keel], heights[:, :keel], frames))
        return gaps

    def _edge_gaps(self, line: Array, under: Array, frames: Array) -> tuple[Array, Array]:
        """Return the rows whose ground jumps between two points, and the gap over that edge."""
        rises = np.diff(under)
        rows, at = np.nonzero(np.abs(rises) > RISER * vec.norm(np.diff(line, axis=1)))
        high, low = at + (rises[rows, at] > 0), at + (rises[rows, at] < 0)
        on, off, top = line[rows, high], line[rows, low], under[rows, high]
        halfway = (top + under[rows, low]) / 2
        for _ in range(EDGE_HALVINGS if len(rows) else 0):
            middle = (on + off) / 2
            reached = self.heights(middle[:, None], frames[rows]) > halfway[:, None]
            on, off = np.where(reached, middle, on), np.where(reached, off, middle)
        return rows, (on[:, 2] + off[:, 2]) / 2 - top


def contact_points(sole: Sole, foot: FootPose, frames: Array) -> Array:
    """Return the points of a sole that can meet uneven ground, keel first: (frames, K, 3)."""
    ankle, ball = foot.ankle[frames, None], foot.point(sole.ball)[frames, None]
    parts = []
    for on_foot, on_toes in (sole.keel, sole.rim):
        parts.append(ankle + quat.rotate(foot.foot[frames, None], on_foot))
        parts.append(ball + quat.rotate(foot.toe[frames, None], on_toes - sole.ball))
    return np.concatenate(parts, axis=1)


def find_ground(terrain: Terrain, path: Array, step: float, size: float) -> Ground:
    """Follow the first surface under the character's hips both ways, passing under any ceiling.

    `path`, (F, 3), is where the character would stand with no terrain. The ground may rise or fall
    by `step` at once, and `size` is the leg's length.
    """
    found = terrain.below(path + size * UP)
    if np.isnan(found).all():
        found = terrain.above(path + size * UP)
    heights, frames = np.full(len(path), np.nan), np.arange(len(path))
    if np.isnan(found).all():
        return Ground(terrain, path, np.isnan(heights), step)
    first = int(np.argmax(~np.isnan(found)))
    places = path.tolist()
    for order in (frames[first:], frames[first::-1]):
        last = (*places[first][:2], found[first])
        # Each ray starts from the last one's hit, so they cannot be cast together.
        for frame in order.tolist():
            x, y, _ = places[frame]
            away = math.hypot(x - last[0], y - last[1])
            height = terrain.below(np.array([[x, y, last[2] + step + min(away, step / 2)]]))[0]
            if height >= last[2] - step - away:
                heights[frame], last = height, (x, y, height)
    missed = np.isnan(heights)
    heights = np.interp(frames, frames[~missed], heights[~missed])
    return Ground(terrain, path * FLAT + heights[:, None] * UP, missed, step)
