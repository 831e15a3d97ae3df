"""Find the least and smoothest correction of a linkage that gives way to some springs.

It is damped Gauss-Newton over all poses at once. Each pose is tied to the next, so a correction
is spread in time as a taut string lies over an obstacle, and cannot flip from frame to frame.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from ..math import vec
from ..math.block_tridiagonal import solve_block_tridiagonal
from ..math.vec import Array
from .linkage import WORLD, Corrected, Linkage

MOST_STEP = 0.35  # radians in a round; the springs' directions hold no further
SETTLED = 0.004  # radians; once no step is longer, more rounds would show no change
FIRST_STRENGTH = 0.04  # of the springs, so that time decides the way out before depth does
STRENGTHENING = 2.5  # in each round
DAMPING = 0.5  # of a joint's stiffness
SETTLING = 1.6  # times more damping in each of the last rounds, so that no pose is left in mid-swing
STOP = 300.0  # the stiffness of a joint's limit


@dataclass(frozen=True, eq=False)
class Springs:
    """R wishes, each for a move along one line or about one axis."""

    poses: Array  # (R,) counted among those that are being relaxed
    wrenches: Array  # (R, 6) the moment about the origin, and the force, for each unit of error
    groups: Array  # (R,) that it pulls
    others: Array  # (R,) that it pushes against
    errors: Array  # (R,) how far it wants to move, in body sizes or radians
    stiffness: Array  # (R,)

    def __len__(self) -> int:
        return len(self.poses)


def linear_springs(
    poses: Array,
    points: Array,
    directions: Array,
    distances: Array,
    stiffness: Array | float,
    size: float,
    groups: Array | int,
    others: Array | int = WORLD,
) -> Springs:
    """Ask that (R, 3) world `points` move by `distances` along unit `directions`."""
    directions = np.broadcast_to(directions, points.shape)
    wrenches = np.concatenate([vec.cross(points, directions), directions], axis=1) / size
    groups, others, stiffness = (np.broadcast_to(x, len(poses)) for x in (groups, others, stiffness))
    return Springs(poses, wrenches, groups, others, distances / size, stiffness)


def angular_springs(poses: Array, turns: Array, stiffness: Array, group: int) -> Springs:
    """Ask that a group turn by (R, 3) world rotation vectors."""
    count = 3 * len(poses)
    wrenches = np.tile(np.eye(3, 6), (len(poses), 1))
    groups = np.full(count, group), np.full(count, WORLD)
    return Springs(poses.repeat(3), wrenches, *groups, turns.ravel(), stiffness.repeat(3))


def relax(
    linkage: Linkage,
    correction: Array,
    poses: Array,
    numbers: Array,
    springs: Callable[[Array, Corrected], Sequence[Springs]],
    limits: tuple[Array, Array],
    tie: float,
    rounds: int,
) -> None:
    """Improve some `numbers` of a `correction`, (N, D), in place, in some `poses`, in order.

    `springs` is asked in each round, with the poses and how they stand. `limits` are the least and
    the most of each number, (N, D). `tie` is how much more a change from one pose to the next
    costs than the correction itself; with 0, each pose is on its own.
    """
    stiffness, cells = linkage.stiffness[numbers], np.ix_(poses, numbers)
    before, after = np.maximum(poses - 1, 0), np.minimum(poses + 1, len(correction) - 1)
    ties = tie * ((before != poses).astype(float) + (after != poses))[:, None]
    upper = -tie * (np.diff(poses) == 1)[:, None, None] * np.diag(stiffness)
    along, low, high = np.arange(len(numbers)), limits[0][cells], limits[1][cells]
    for done in range(rounds):
        state, now = linkage.corrected(poses, correction[poses]), correction[cells]
        strength = min(FIRST_STRENGTH * STRENGTHENING**done, 1.0) if tie else 1.0
        matrices, forces = _normal_equations(linkage, state, springs(poses, state), numbers)
        matrices *= strength
        beyond = now - now.clip(low, high)
        neighbours = correction[np.ix_(before, numbers)] + correction[np.ix_(after, numbers)]
        forces = strength * forces - stiffness * (now + tie * (2 * now - neighbours)) - STOP * beyond
        damping = DAMPING * SETTLING ** max(done - rounds // 2, 0) ** 1.5
        matrices[:, along, along] += stiffness * (1 + damping + ties) + STOP * (beyond != 0)
        if tie:
            step = solve_block_tridiagonal(matrices, upper, forces)
        else:
            step = np.linalg.solve(matrices, forces[..., None])[..., 0]
        longest = np.abs(step).max(axis=1, keepdims=True)
        correction[cells] += step * (MOST_STEP / np.maximum(longest, MOST_STEP))
        if tie and strength == 1 and longest.max() < SETTLED:
            break
    correction[cells] = correction[cells].clip(low, high)


def _normal_equations(
    linkage: Linkage, state: Corrected, listed: Sequence[Springs], numbers: Array
) -> tuple[Array, Array]:
    """Return the springs' stiffness, (N, D, D), and force, (N, D), on these numbers."""
    count = len(state.twists)
    if not (listed := [each for each in listed if len(each)]):
        return np.zeros((count, len(numbers), len(numbers))), np.zeros((count, len(numbers)))
    springs = Springs(*(np.concatenate([getattr(s, f.name) for s in listed]) for f in fields(Springs)))
    # Each pose's springs are laid in a row of a table, so that one product sums them.
    order = np.argsort(springs.poses, kind="stable")
    poses, roots = springs.poses[order], np.sqrt(springs.stiffness[order])
    cells = poses, np.arange(len(poses)) - np.searchsorted(poses, poses)
    shape = count, int(cells[1].max()) + 1
    wrenches, errors = np.zeros((*shape, 6)), np.zeros((*shape, 1))
    wrenches[cells], errors[..., 0][cells] = springs.wrenches[order] * roots[:, None], springs.errors[order] * roots
    jacobians, moves = wrenches @ state.twists[..., numbers], linkage.moves[:, numbers]
    jacobians[cells] *= moves[springs.groups[order]] - moves[springs.others[order]]
    transposed = jacobians.swapaxes(1, 2)
    return transposed @ jacobians, (transposed @ errors)[..., 0]
