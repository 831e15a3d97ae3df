"""Find how the spine and the pelvis must lean for the shoulders to come within reach of points.

A lean is nine numbers, each triple about or along the body's left, back and up: the bend of the
whole spine and the turn of the pelvis, as rotation vectors, and the pelvis's shift in leg lengths.
The least lean that reaches is found by sequential quadratic programming on a stick figure. Every
pose takes the same steps on its own, so that like poses get like leans.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from ..math import quat, vec
from ..math.vec import FLAT, FORWARD, Array

BEND, TURN, SHIFT = np.s_[..., 0:3], np.s_[..., 3:6], np.s_[..., 6:9]
# The limits of a lean. The spine's count from upright, and the pelvis's from its pose.
LEAST = np.r_[np.radians([-25, -35, -40, -10, -10, -25]), -0.2, -0.2, -0.65]
MOST = np.r_[np.radians([60, 35, 40, 60, 10, 25]), 0.2, 0.15, 0.65]
# How much of each costs the same effort, in radians and leg lengths.
EASY = np.array([0.55, 0.3, 0.3, 0.4, 0.08, 0.15, 0.1, 0.08, 0.22])
LEAST_ROOM = 0.1  # of a limit, left to a spine that is posed beyond it, so that it still gives

# Torso lengths that the spine leaves lacking: where the pelvis starts to come free, and how much
# more frees most of it. Over less, the body would jerk as a moving goal calls on the knees.
PELVIS_JOINS = (0.002, 0.3)
COUNTERWEIGHT = 0.35  # of the shoulders' level move: the pelvis goes that far back, for balance
SIT_BACK = 0.2  # of its drop: it goes that far back too, or the knees would pass the toes
LOWEST_SQUAT = 0.33  # leg lengths from the ankles up to the hips; lower, the calves are in the way
STANDING = (0.3, 0.6)  # leg lengths of that height, under which a body sits or lies, and stays put

STOOP = 0.5  # of the forward limits, with which the body starts for a low goal
LOW_GOAL = (0.1, 0.5)  # leg lengths that a shoulder must sink, over which a goal counts as low
BEHIND = (-0.1, 0.5)  # leg lengths behind the hips, over which it can no longer stoop any further
FAR_BEHIND = (0.3, 1.1)  # and over which it straightens up again

# The most effort that closing a gap of a torso's length is worth. A body that cannot reach stops
# straining there, and the legs always outweigh the arms.
ARM_PULL, LEG_PULL = 50.0, 1000.0
EASY_PULL = 2.5  # the same for the spine alone: what that leaves lacking calls on the pelvis
GIVE = 5e-5  # torso lengths of miss for each unit of pull, so that two like pulls share the work
STEPS = (6, 14)  # for the spine alone, and with the pelvis; with fewer, a deep reach falls short
SWEEPS = 3  # of Gauss-Seidel over the pulls, in each step
LONGEST_STEP = 1.0  # in effort; a longer one overshoots, as the stick figure is far from linear
DAMPING = 2.0  # times each number's own curvature, since spine and pelvis swing the same shoulder
NUDGE = 1e-3  # in effort, for finite differences

_PITCH = np.array([1, 0, 0, 1, 0, 0, 0, 0, 0])  # the numbers that tip the body forward
_NUDGES = NUDGE * np.vstack([np.zeros(9), np.eye(9), -np.eye(9)])


@dataclass(frozen=True, eq=False)
class StickFigure:
    """N poses of a trunk with S spine bones, A arms and L legs.

    Points count from between the hip joints, along world axes and in world units.
    """

    facing: Array  # (N, 4) the pelvis's rotation from the reference pose
    heading: Array  # (N, 4) the level part of that
    bent: Array  # (N, 3) the spine's bend as posed
    spine: Array  # (N, S, 3) the head of each bone
    shoulders: Array  # (N, A, 3)
    wrists: Array  # (N, A, 3) where each should be
    arm_reach: Array  # (N, A) how far from its shoulder that may be
    hips: Array  # (N, L, 3)
    ankles: Array  # (N, L, 3) which stay
    leg_reach: Array  # (N, L)
    may_turn: Array  # (N,) from 0 to 1: how free the pelvis is
    may_shift: Array  # (N,)

    def take(self, rows: Array) -> "StickFigure":
        """Return these poses, which may repeat."""
        return StickFigure(*(getattr(self, each.name)[rows] for each in fields(self)))


def find_lean(figure: StickFigure, leg_length: float) -> Array:
    """Return the bend, the turn and the shift of each pose, (N, 9), in world axes and units.

    The spine bends first, and the pelvis helps by as much as that leaves lacking.
    """
    count, arms = figure.arm_reach.shape
    height = -figure.ankles[..., 2].min(axis=1) / leg_length
    least, most = np.tile(LEAST, (count, 1)), np.tile(MOST, (count, 1))
    least[BEND] = np.minimum(least[BEND] - figure.bent, LEAST_ROOM * least[BEND])
    most[BEND] = np.maximum(most[BEND] - figure.bent, LEAST_ROOM * most[BEND])
    least[:, -1] = np.clip(LOWEST_SQUAT - height, least[:, -1], 0.0)
    start, least, most = _stooped(figure, least, most, leg_length)
    easy = EASY * (1 - start / MOST)  # or a body that starts stooped would fold double
    may_shift = figure.may_shift * vec.smoothstep(height, *STANDING)

    def freed(share: Array) -> _Problem:
        spine = np.full(count, float(figure.spine.shape[1] > 0))
        free = np.repeat(vec.pack(spine, share * figure.may_turn, share * may_shift), 3, axis=1)
        own = replace(figure, may_shift=share * may_shift)
        return _Problem(own, start * free, least * free, most * free, easy * free, leg_length)

    problem = freed(np.zeros(count))
    effort = problem.descend(np.zeros((count, 9)), STEPS[0], EASY_PULL)
    lacking = problem.gaps(effort[:, None])[:, 0, :arms].max(axis=1)
    problem = freed(np.tanh(np.maximum(lacking - PELVIS_JOINS[0], 0.0) / PELVIS_JOINS[1]))
    return problem.pose(problem.descend(effort, STEPS[1], ARM_PULL)[:, None])[0][:, 0]


def _stooped(
    figure: StickFigure, least: Array, most: Array, leg_length: float
) -> tuple[Array, Array, Array]:
    """Return the lean that takes no effort, and the limits from there, each (N, 9).

    Arching back lowers the shoulders as stooping does, so the least lean would flip from one to the
    other as a low goal passed the feet. For such a goal the body stoops, and less from behind.
    """
    depth = (figure.shoulders - figure.wrists)[..., 2] - figure.arm_reach
    lows = vec.smoothstep(depth / leg_length, *LOW_GOAL)
    backs = quat.unrotate(figure.heading[:, None], figure.wrists)[..., 1] / leg_length
    low = lows.max(axis=1, keepdims=True) * _PITCH
    behind, far = (
        (lows * vec.smoothstep(backs, *span)).max(axis=1, keepdims=True) * _PITCH
        for span in (BEHIND, FAR_BEHIND)
    )
    start = STOOP * most * (low - far)
    return start, least * (1 - low), (most - start) * (1 - behind)


def bend_shares(count: int) -> Array:
    """Return the share of a bend that each of a run of bones has in the world, (count,)."""
    return np.arange(1, count + 1) / max(count, 1)


@dataclass(frozen=True, eq=False)
class _Problem:
    """The least effort, (N, 9), whose lean leaves no gap. Any effort keeps within the limits."""

    figure: StickFigure
    start: Array  # (N, 9) the lean that takes no effort
    least: Array  # these two count from there
    most: Array
    easy: Array
    leg_length: float

    def pose(self, effort: Array) -> tuple[Array, Array, Array]:
        """Return the lean in the world, the shoulders and the hip joints, for (N, K, 9) efforts."""
        figure = self.figure
        limit = np.maximum(np.where(effort < 0, -self.least[:, None], self.most[:, None]), vec.TINY)
        lean = self.start[:, None] + limit * np.tanh(effort * self.easy[:, None] / limit)
        bend = quat.rotate(figure.facing[:, None], lean[BEND])
        turn = quat.rotate(figure.heading[:, None], lean[TURN])

        shoulders = figure.shoulders[:, None]
        if count := figure.spine.shape[1]:
            # Bends about one axis add up, so each bone swings the shoulders by the same rotation.
            each = quat.from_rotvec(bend / count)[:, :, None]
            for bone in reversed(range(count)):
                head = figure.spine[:, None, None, bone]
                shoulders = head + quat.rotate(each, shoulders - head)
        turned = quat.from_rotvec(turn)[:, :, None]
        shoulders, hips = quat.rotate(turned, shoulders), quat.rotate(turned, figure.hips[:, None])

        own = lean[SHIFT] + SIT_BACK * np.minimum(lean[..., -1:], 0.0) * FORWARD
        swing = (shoulders - figure.shoulders[:, None]).mean(axis=2) * FLAT
        shift = quat.rotate(figure.heading[:, None], own * self.leg_length)
        shift -= COUNTERWEIGHT * figure.may_shift[:, None, None] * swing
        world = np.concatenate([bend, turn, shift], axis=-1)
        return world, shoulders + shift[:, :, None], hips + shift[:, :, None]

    def gaps(self, effort: Array) -> Array:
        """Return by how many torso lengths each arm and then each leg is short: (N, K, A + L)."""
        figure, (_, shoulders, hips) = self.figure, self.pose(effort)
        arms = vec.norm(figure.wrists[:, None] - shoulders) - figure.arm_reach[:, None]
        legs = vec.norm(figure.ankles[:, None] - hips) - figure.leg_reach[:, None]
        torso = np.maximum(vec.norm(figure.shoulders.mean(axis=1)), vec.TINY)
        gaps: Array = np.concatenate([arms, legs], axis=-1) / torso[:, None, None]
        return gaps

    def descend(self, effort: Array, steps: int, arm_pull: float) -> Array:
        """Improve on `effort`. A pull is the Lagrange multiplier of a limb's gap."""
        arms, legs = self.figure.wrists.shape[1], self.figure.hips.shape[1]
        strongest = [arm_pull] * arms + [LEG_PULL] * legs
        pulls = np.zeros((len(effort), len(strongest)))
        for _ in range(steps):
            gaps = self.gaps(effort[:, None] + _NUDGES)
            here, more, less = gaps[:, :1], gaps[:, 1:10], gaps[:, 10:]
            slopes, curves = (more - less) / (2 * NUDGE), (more + less - 2 * here) / NUDGE**2
            stiffness = 1 + DAMPING * np.einsum("nik,nk->ni", np.abs(curves), pulls)
            moves = slopes / stiffness[..., None]  # what a unit of each pull takes from the effort
            coupling = np.einsum("nij,nik->njk", slopes, moves) + GIVE * np.eye(len(strongest))
            unpulled = here[:, 0] - np.einsum("nik,ni->nk", moves, effort)
            for limb, most in [*enumerate(strongest)] * SWEEPS:
                gap = unpulled[:, limb] - (coupling[:, limb] * pulls).sum(axis=1)
                pulls[:, limb] = (pulls[:, limb] + gap / coupling[:, limb, limb]).clip(0.0, most)
            step = -effort / stiffness - np.einsum("nik,nk->ni", moves, pulls)
            effort = effort + step / np.hypot(1.0, vec.norm(step) / LONGEST_STEP)[:, None]
        return effort
