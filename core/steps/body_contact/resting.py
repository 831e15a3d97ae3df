"""Springs that keep the skin out of the floor, and rest it there where the source's rests."""

from functools import cached_property

import numpy as np

from ...ik.relax import Springs, linear_springs
from ...math import vec
from ...math.vec import UP, Array
from ...skin.cues import SkinCues
from ...skin.floor import Floor, LowPatches, low_patches
from .apart import CUSHION, pressed
from .poses import Poses, Standing

# Lengths are in body sizes.
RESTS = (0.04, 0.14)  # the source's height over which a part stops being drawn to the floor
MEANT_DOWN = (0.02, 0.04)  # and under which it is taken to be on it
NEAR_ENOUGH = 0.005  # above the source's height; a smaller gap is not seen
PULL = 600.0  # the stiffness that draws a part down
MOST_PULL = {"hand": 0.02, "head": 0.002, "foot": 0.002}  # a wider gap pulls no harder,
MOST_OTHER_PULL = 0.005  # so a body that cannot lie as the source does is not wrung to do so
MOST_WHOLE_PULL = 0.05
HEADROOM = 0.04  # under a head that the source holds clear, or it would seem to bear weight
# Leg lengths over a level floor at 0, under which a body with no cues is down.
LOW_HIPS = (0.4, 0.7)
LOWEST = 2  # points of each patch that the floor pushes on


class Resting:
    """The floor under some poses. With no `cues`, it only pushes."""

    def __init__(self, poses: Poses, floor: Floor, cues: SkinCues | None) -> None:
        self._poses, self._floor = poses, floor
        supports, size = poses.bound.shape.patches.supports, poses.size
        names = cues.supports if cues else ()
        self._members = [np.flatnonzero(supports == name) for name in names]
        kinds = np.array([name.partition(".")[0].rstrip("0123456789") for name in names], str)
        self._most = np.array([MOST_PULL.get(kind, MOST_OTHER_PULL) for kind in kinds]) * size
        heights = cues.heights if cues else np.zeros((len(poses.frames), 0))
        self._wanted = (heights * vec.smoothstep(heights, *MEANT_DOWN) + NEAR_ENOUGH) * size
        self._weights = 1 - vec.smoothstep(heights, *RESTS)
        # While the body is up, its feet are Foot IK's to place.
        down = how_far_down(cues) if cues else np.zeros(len(heights))
        self._weights[:, kinds == "foot"] *= down[:, None]

        # Whichever part it is that gets there, a body that is down does not hover.
        self._members.append(np.arange(len(supports)))
        self._most = np.append(self._most, MOST_WHOLE_PULL * size)
        lowest = heights.min(axis=1, initial=RESTS[1])
        lowest = (lowest * vec.smoothstep(lowest, *RESTS) + NEAR_ENOUGH) * size
        self._wanted = np.column_stack([self._wanted, lowest])
        self._weights = np.column_stack([self._weights, down])

        if cues:
            up, clear = 1 - down, vec.smoothstep(heights[:, names.index("head")], *RESTS)
        else:
            body = poses.motion.body
            up = vec.smoothstep(body.centre(poses.clip)[:, 2] / body.leg_length(), *LOW_HIPS)
            up, clear = up if body.arms else np.ones(len(up)), np.zeros(len(up))
        self._upright = np.outer(up, np.char.startswith(supports, "foot"))
        self._headroom = np.outer(clear, supports == "head") * HEADROOM * size

    @cached_property
    def _sunk(self) -> Array:
        """How deep each patch of a foot may stay, (N, P)."""
        found = np.zeros(self._upright.shape)
        low = low_patches(self._poses.skin, self._floor, self._poses.frames, 0.0)
        found[low.poses, low.patches] = np.maximum(-low.heights.min(axis=1), 0.0)
        found *= self._upright
        return found

    def __call__(self, now: Standing) -> list[Springs]:
        poses, size = self._poses, self._poses.size
        allowed, upright = -self._headroom[now.rows], self._upright[now.rows]
        if "leg" in now.moving or (upright % 1).any():
            allowed += self._sunk[now.rows]
        within = CUSHION * size - allowed
        if "leg" not in now.moving:
            within[upright == 1] = -np.inf
        weights = self._weights[now.rows]
        for support in np.flatnonzero(weights.any(axis=0)).tolist():
            within[np.ix_(weights[:, support] > 0, self._members[support])] = np.inf
        low = low_patches(now.skin, self._floor, poses.frames[now.rows], within)

        depths = -low.heights - allowed[low.poses, low.patches, None]
        near = np.flatnonzero(depths.max(axis=1) > -CUSHION * size)
        rows = near.repeat(LOWEST)
        columns = np.argsort(-depths[near], kind="stable")[:, :LOWEST].ravel()
        push = pressed(depths[rows, columns], size)
        groups = poses.patch_groups[low.patches[rows]]
        points = low.points[rows, columns]
        pushes = linear_springs(low.poses[rows], points, UP, *push, size, groups)
        return [pushes, *self._pulls(now, low)]

    def hover(self, now: Standing) -> Array:
        """Return how far a body that is down could sink as a whole before it rests: (N,)."""
        weights, gaps = self._weights[now.rows, -1], np.full(len(now.rows), np.inf)
        within = np.where(weights > 0, np.inf, -np.inf)[:, None]
        frames = self._poses.frames[now.rows]
        low = low_patches(now.skin, self._floor, frames, within)
        np.minimum.at(gaps, low.poses, low.heights.min(axis=1))
        found: Array = weights * np.where(weights > 0, gaps - self._wanted[now.rows, -1], 0.0)
        return found.clip(0.0, None)

    def _pulls(self, now: Standing, low: LowPatches) -> list[Springs]:
        """Draw the lowest point of each part that rests down to the source's height."""
        poses, found = self._poses, []
        listed = np.zeros(now.skin.centres.shape[:2], int)
        listed[low.poses, low.patches] = np.arange(len(low.poses))
        lowest = low.heights.min(axis=1)
        for support, members in enumerate(self._members):
            weights = self._weights[now.rows, support]
            if not len(members) or not len(resting := np.flatnonzero(weights)):
                continue
            rows = listed[np.ix_(resting, members)]
            rows = rows[np.arange(len(rows)), lowest[rows].argmin(axis=1)]
            gaps = lowest[rows] - self._wanted[now.rows[resting], support]
            stiffness = weights[resting] * pull(gaps, self._most[support], poses.size)
            points = low.points[rows, low.heights[rows].argmin(axis=1)]
            groups, gaps = poses.patch_groups[low.patches[rows]], np.maximum(gaps, 0.0)
            found.append(linear_springs(resting, points, -UP, gaps, stiffness, poses.size, groups))
        return found


def how_far_down(cues: SkinCues) -> Array:
    """Return 1, (F,), where the source's seat or chest is on the floor, and 0 where both are up."""
    trunk = cues.heights[:, [cues.supports.index(name) for name in ("seat", "chest")]]
    down: Array = 1 - vec.smoothstep(trunk.min(axis=1), *RESTS)
    return down


def pull(gaps: Array, most: float, size: float) -> Array:
    """Return the stiffness that closes these gaps, with no more force beyond a gap of `most`."""
    found: Array = PULL * vec.smoothstep(gaps, -CUSHION * size, 0.0) / np.maximum(gaps / most, 1.0)
    return found
