"""Bend and stretch a path so that it arrives on each mark, only while the body is stepping.

Places on the ground are complex numbers here, so that a yaw is a product.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...ik.foot_goals import feet_of
from ...ik.motion import Motion
from ...math import vec
from ...math.time_filter import TimeFilter, summed
from ...math.vec import FLAT, Array
from ..context import Arrival
from .moments import BODY, landing_pose, part_path

SWAY = 0.2  # seconds of blur that leave a path without the sway of its steps
STEPPING = (0.3, 0.9)  # leg lengths a second of a free foot, over which it steps and does not shift
DOUBLE_SUPPORT = 0.15  # seconds from a swing, within which a walk still counts as stepping
MOVING = (0.1, 0.3)  # leg lengths a second, over which a body goes somewhere and does not fidget
TURN_RADIUS = 0.25  # leg lengths that a radian counts as, so that a turn on the spot is moving
EFFORT_EASE = 0.08  # seconds of blur, so that a correction does not start with a jerk
MARK_EASE = 0.25  # seconds either side of a mark in which it fades, so that the path has no kink

# Leg lengths of stepping, under which there is none to correct in.
LEAST_APPROACH = 0.5  # before the first mark; the clip is then placed whole
LEAST_BETWEEN = 0.2  # between marks; the body then stands in one place for both

# Leg lengths of stepping that a correction is spread over, if there are that many. Over all of a
# long walk, a small turn at its end would swing its middle far off its path.
ROOM = 4.0
ROOM_TO_MOVE = 10.0  # more for each leg length of error
ROOM_TO_TURN = 8.0  # and for each radian

# What each way of correcting costs, against a bend of one radian in a long path.
DRIFT_COST = 25.0  # going a path's length sideways, which looks like a crab
STRETCH_COST = 1.0  # steps of twice the length
TIGHT = 3.0  # leg lengths of path, in which a bend costs double; a short one would wriggle
STRETCHES = (-0.7, 1.5)  # the least and the most; under -1 the body would go backwards
BENDS = np.linspace(-1.0, 1.0, 33)  # the bends that are tried, as shares of a range
ZOOMS = 4  # times that the range is narrowed round the best


@dataclass(frozen=True)
class Correction:
    """What it took to reach a mark from the one before."""

    arrival: Arrival
    stretch: float  # the share by which steps are longer
    drift: float  # how far the body is pushed aside, for each unit that it steps
    curvature: float  # radians that are added to its turning, for each leg length


@dataclass(frozen=True, eq=False)
class Steering:
    """A rigid move for each frame: turn by `yaw` about the old path, and go `to` the new one."""

    yaw: Array  # (F,)
    to: Array  # (F, 3)
    moving: Array  # (F,) from 0 to 1: whether the body steps from each frame to the next
    effort: Array  # (F,) and the leg lengths that it steps
    stands: list[list[Arrival]]  # the marks, grouped where no step comes between them
    corrections: list[Correction]  # none if the motion is only placed whole


def body_path(motion: Motion) -> Array:
    """Return the path, (F, 3) at height zero, that the body sways about."""
    path: Array = _open(motion).trend(motion.body.centre(motion.clip), SWAY) * FLAT
    return path


def steer(motion: Motion, path: Array, arrivals: Sequence[Arrival]) -> Steering:
    """Plan how to move a motion, whose body takes `path`, on to marks that are in time's order."""
    size, count, fps = motion.body.leg_length(), len(path), motion.time_filter.fps
    old = _complex(path) / size
    moving, effort = _effort(motion, path, arrivals)
    yaw, new, corrections, since = np.zeros(count), old.copy(), [], 0
    for stand in (stands := _stands(arrivals, effort)):
        index = stand[0].index
        points = [_complex(part_path(motion, a.mark.part)[a.index]) for a in stand]
        lever = np.mean(points) / size - old[index]
        target = np.mean([_complex(a.mark.position) for a in stand]) / size
        errors = [
            each.mark.facing - landing_pose(motion, each.mark.part, each.index)[1]
            for each in stand
            if each.mark.facing is not None
        ]
        turn = float(np.angle(np.exp(1j * (np.array(errors) - yaw[since])).sum()))
        if stand[0] is arrivals[0] and effort[:index].sum() < LEAST_APPROACH:
            yaw[:], new = turn, target + np.exp(1j * turn) * (old - old[index] - lever)
        else:
            span, facing = slice(since, index), np.exp(1j * yaw[since])
            moves = np.diff(old[since : index + 1]) * facing
            target, lever = target - new[since], lever * facing
            error = abs(target - moves.sum() - lever)
            room = ROOM + ROOM_TO_MOVE * error + ROOM_TO_TURN * abs(turn)
            approach = _Approach(moves, moving[span], effort[span], room, fps)
            turns, moves, figures = approach.fitted(target, lever, turn if errors else None)
            yaw[since:] = yaw[since] + np.pad(turns, (0, count - index - 1), "edge")
            new[since + 1 : index + 1] = new[since] + np.cumsum(moves)
            new[index:] = new[index] + np.exp(1j * yaw[index]) * (old[index:] - old[index])
            corrections.append(Correction(stand[0], *figures))
        since = stand[-1].index
    to = vec.pack(new.real, new.imag, np.zeros(count)) * size
    return Steering(yaw, to, moving, effort, stands, corrections)


def _complex(points: Array) -> Array:
    flat: Array = points[..., 0] + 1j * points[..., 1]
    return flat


def _open(motion: Motion) -> TimeFilter:
    return TimeFilter(motion.time_filter.fps, holds=motion.time_filter.holds)


def _effort(motion: Motion, path: Array, arrivals: Sequence[Arrival]) -> tuple[Array, Array]:
    """Return how far each frame counts as moving, from 0 to 1, and the leg lengths that it steps.

    Both are (F,). They are 0 while the body stands, sits down, or has a part resting on a mark.
    """
    time_filter, size = _open(motion), motion.body.leg_length()
    swings = [
        vec.norm(time_filter.diff(foot.ankle) * FLAT) * ~contacts.planted
        for foot, contacts in zip(feet_of(motion), motion.foot_contacts, strict=True)
    ]
    swing = time_filter.smooth(np.max(swings, axis=0), EFFORT_EASE / 2) * time_filter.fps / size
    heading = time_filter.smooth(motion.body.heading(motion.clip), SWAY)
    pace = vec.norm(time_filter.diff(path)) / size + TURN_RADIUS * np.abs(time_filter.diff(heading))
    moving = vec.smoothstep(time_filter.running_max(swing, DOUBLE_SUPPORT), *STEPPING)
    moving *= vec.smoothstep(pace * time_filter.fps, *MOVING)
    moving *= ~np.broadcast_to(motion.ground_velocity, path.shape).any(axis=1)  # on a treadmill
    moving = time_filter.smooth(moving, EFFORT_EASE)
    for arrival in (each for each in arrivals if each.mark.part != BODY):
        moving *= 1 - arrival.weight(len(path), MARK_EASE * time_filter.fps)
    return moving, moving * pace


def _stands(arrivals: Sequence[Arrival], effort: Array) -> list[list[Arrival]]:
    """Group the marks that have no step between them, such as one for each hand on a box."""
    stepped, stands = summed(effort), [[arrivals[0]]]
    for arrival in arrivals[1:]:
        if stepped[arrival.index] - stepped[stands[-1][-1].index] < LEAST_BETWEEN:
            stands[-1].append(arrival)
        else:
            stands.append([arrival])
    return stands


class _Approach:
    """The N moves from one mark to the next, in leg lengths. About the last `room` of them bend."""

    def __init__(self, moves: Array, moving: Array, effort: Array, room: float, fps: float) -> None:
        middles = np.arange(len(moves)) + 0.5
        fade = vec.smoothstep(np.minimum(middles, middles[::-1]), 0.0, MARK_EASE * fps)
        near = 1 - vec.smoothstep(summed(effort[::-1])[::-1], room, 1.5 * room)
        self.moves, self.length, fade = moves, float(effort @ near), fade * near
        self.stretchy = moving * fade
        self.shares = effort * fade / (effort * fade).sum()
        self.progress = np.append(0.0, np.cumsum(self.shares))

    def fitted(
        self, target: complex, lever: complex, turn: float | None
    ) -> tuple[Array, Array, tuple[float, float, float]]:
        """Return the yaw, (N + 1,), the new moves, (N,), and the figures of a Correction.

        The point that is `lever` from the path's end gets to `target`, counted from its start,
        with the body turned by `turn`, or by whatever suits if that is None. The path is bent and
        its steps are stretched at the least cost, and what is left is added as drift.
        """
        along = self.progress
        bow = along * (2 - along) if turn is None else 4 * along * (1 - along)
        bend_cost = 1 + (TIGHT / self.length) ** 2
        drift_cost = DRIFT_COST / self.length**2
        bend, reach = 0.0, np.pi
        for _ in range(ZOOMS):
            bends = bend + reach * BENDS
            yaws = (turn or 0.0) * along + np.outer(bends, bow)
            moves = self.moves * np.exp(0.5j * (yaws[:, 1:] + yaws[:, :-1]))
            gaps = target - moves.sum(axis=1) - lever * np.exp(1j * yaws[:, -1])
            gains = moves @ self.stretchy
            stretches = (gaps * gains.conj()).real / (abs(gains) ** 2 + STRETCH_COST / drift_cost)
            stretches = stretches.clip(*STRETCHES)
            drifts = gaps - stretches * gains
            costs = bend_cost * bends**2 + STRETCH_COST * stretches**2
            best = int(np.argmin(costs + drift_cost * abs(drifts) ** 2))
            bend, reach = bends[best], reach * (BENDS[1] - BENDS[0])
        yaw, stretch, drift = yaws[best], float(stretches[best]), drifts[best]
        fitted = moves[best] * (1 + stretch * self.stretchy) + drift * self.shares
        curvature = float(np.abs(np.diff(yaw)).sum()) / self.length
        return yaw, fitted, (stretch, float(abs(drift)) / self.length, curvature)
