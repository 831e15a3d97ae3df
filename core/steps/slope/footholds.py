"""Find a good place on the ground for each footprint, and the plane that it stands on there."""

from dataclasses import dataclass

import numpy as np

from ...analysis.terrain import Ground
from ...math import vec
from ...math.vec import FLAT, UP, Array
from ...rig.sole import Sole

ALONG = 8  # gaps between samples from heel to toe
# What a riser costs at each sample beyond the toes and the heel, nearest first.
RISER_COSTS = (1.0, 0.4, 0.15)
ROOM = len(RISER_COSTS)
SUPPORT_COSTS = (0.5, 1.5)  # of a gap under the heel and the toes: people let their heels overhang
HOLE_COST = 0.2  # leg lengths of gap that a hole in the ground counts as
MOVE_COST = 0.1  # of each unit that a footprint moves, so that on even ground it stays
LEAST_LENGTH, LEAST_WIDTH = 0.1, 0.06  # leg lengths, so that a peg leg feels a slope too
TRACK = 0.7  # of a foot's width between its lines of samples, so a lip at its side cannot roll it


@dataclass(frozen=True, eq=False)
class Footholds:
    shift: Array  # (N, 3) how far each footprint moves over the ground
    height: Array  # (N,) under the ball of the foot
    gradient: Array  # (N, 3)


def find_footholds(
    ground: Ground,
    sole: Sole,
    balls: Array,
    ahead: Array,
    frames: Array,
    most: Array | float,
    size: float,
) -> Footholds:
    """Slide each of N footprints along its length, by at most `most`, to its best support.

    `balls` are where the feet stand and `ahead` the way that they point, both (N, 3) in the world.
    `frames`, (N,), are when they stand there, and `size` is the leg's length. `most` is one
    distance, or one for each footprint.
    """
    ahead, points = vec.unit(ahead), np.concatenate([sole.foot, sole.toes])
    back, front = sole.ball[1] - sole.heel[1], sole.ball[1] - points[:, 1].min()
    spacing = max(front - back, LEAST_LENGTH * size) / ALONG
    width = max(float(np.ptp(points[:, 0])), LEAST_WIDTH * size) * TRACK
    moves = np.arange(-(side := int(np.max(most) / spacing)), side + 1)
    along = back + spacing * np.arange(-side - ROOM, ALONG + side + ROOM + 1)
    left = vec.cross(UP, ahead)
    lines = balls[:, None] + along[:, None] * ahead[:, None]
    samples = np.concatenate([lines + sign * width / 2 * left[:, None] for sign in (1, -1)], axis=1)
    heights = ground.heights(samples, frames).reshape(len(balls), 2, -1)
    # Over a hole the foot keeps the level of the body's path, but that is a poor foothold.
    holes = np.isnan(heights)
    heights = np.where(holes, ground.path[frames, 2, None, None], heights)

    # (prints, moves, left and right, samples)
    windows, holes = (
        np.lib.stride_tricks.sliding_window_view(x, ALONG + 2 * ROOM + 1, axis=2).swapaxes(1, 2)
        for x in (heights, holes)
    )
    under = slice(ROOM, -ROOM)
    # Medians see the slope of a tread and not the jump at its edge.
    pitch = np.median(np.diff(windows[..., under]).reshape(*windows.shape[:2], -1), axis=-1)
    roll = np.median(windows[:, :, 0, under] - windows[:, :, 1, under], axis=-1)
    roll = np.where(np.abs(roll) > width, 0.0, roll)
    offsets = np.arange(-ROOM, ALONG + ROOM + 1) + back / spacing
    rest = windows - pitch[..., None, None] * offsets - roll[..., None, None] * [[0.5], [-0.5]]
    top = rest[..., under].max(axis=(2, 3))
    gaps = (top[..., None, None] - rest).mean(axis=2)
    unsupported = gaps[..., under] @ np.linspace(*SUPPORT_COSTS, ALONG + 1) / (ALONG + 1)
    unsupported += HOLE_COST * size * holes[..., under].mean(axis=(2, 3))
    blocked = np.maximum(-gaps, 0.0) @ [*RISER_COSTS[::-1], *np.zeros(ALONG + 1), *RISER_COSTS]
    costs, distances = unsupported + blocked, spacing * np.abs(moves)
    allowed = distances <= np.reshape(most, (-1, 1)) + vec.TINY
    best = np.argmin(np.where(allowed, costs + MOVE_COST * distances, np.inf), axis=1)

    prints = np.arange(len(balls))
    pitch, roll, top = (each[prints, best, None] for each in (pitch, roll, top))
    gradient = pitch / spacing * ahead + roll / width * left
    return Footholds(moves[best, None] * spacing * ahead * FLAT, top[:, 0], gradient)
