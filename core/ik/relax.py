"""Find the least and smoothest correction of a linkage that gives way to some springs.

It is damped Gauss-Newton, over all the poses at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from ..math import vec
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from .curves import SeparatePoses, Spline
from .linkage import WORLD, Corrected, Linkage

SEEN = 0.006  # body sizes, or radians: a smaller fault is left as it is
# Weak rounds are for deep faults. Those under this, over the square of the worst within some poses,
# are left out.
GENTLY, ALWAYS_RUN, NEIGHBOURS = 1.5e-4, 0.2, 12
SETTLED = 0.015  # radians; once no step is longer, more rounds would show no change
STRAYED = 0.02  # radians
DAMPING = 0.3  # of a joint's stiffness
SETTLING = (
    2.0  # times more damping in each of the last rounds, so that no pose is left in mid-swing
)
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
    groups, others, stiffness = (
        np.broadcast_to(x, len(poses)) for x in (groups, others, stiffness)
    )
    return Springs(poses, wrenches, groups, others, distances / size, stiffness)


def angular_springs(poses: Array, turns: Array, stiffness: Array, group: int) -> Springs:
    """Ask that a group turn by (R, 3) world rotation vectors."""
    count = 3 * len(poses)
    wrenches = np.tile(np.eye(3, 6), (len(poses), 1))
    groups = np.full(count, group), np.full(count, WORLD)
    return Springs(poses.repeat(3), wrenches, *groups, turns.ravel(), stiffness.repeat(3))


def relax(
    linkage: Linkage,
    curve: Spline | SeparatePoses,
    faults: Array,
    sprung: Array,
    numbers: Array,
    springs: Callable[[Array, Corrected], Sequence[Springs]],
    limits: tuple[Array, Array],
    strengths: Sequence[float],
) -> None:
    """Improve some `numbers` of a correction, near the poses that have `faults`, (N,) body sizes.

    `sprung`, (N,), marks those that may have a spring as they stand.
    There is a round for each of the `strengths`, which scale the springs. `springs` is asked in
    each, with some poses and how they stand. `limits` are the least and the most of each number,
    (N, D).
    """
    along, schedule, last = np.arange(len(numbers)), np.array(strengths), len(strengths) - 1
    rounds = np.zeros(len(faults), int)
    if in_time := isinstance(curve, Spline):  # a pose on its own would pop at any short cut
        depths = TimeFilter(1).running_max(faults, NEIGHBOURS)
        rounds = np.searchsorted(schedule, np.minimum(GENTLY / (depths**2 + vec.TINY), ALWAYS_RUN))
    # A pose that had no spring is looked at again only once it has moved.
    seen, sprung = curve.values[:, numbers], sprung.copy()
    poses = curve.free_near(faults > SEEN * in_time)
    while len(poses):
        cells, done = np.ix_(poses, numbers), np.minimum(rounds[poses], last)
        now = curve.values[cells]
        rows = np.flatnonzero(sprung[poses] | (np.abs(now - seen[poses]).max(axis=1) > STRAYED))
        matrices = np.zeros((*now.shape, len(numbers)), np.float32)
        forces = np.zeros(now.shape)
        if len(asked := poses[rows]):
            state = linkage.corrected(asked, curve.values[asked], numbers)
            matrices[rows], forces[rows] = _normal_equations(
                linkage, state, springs(asked, state), numbers, schedule[done[rows]]
            )
            seen[asked], sprung[asked] = (
                now[rows],
                matrices[rows[:, None], along, along].any(axis=1),
            )
        beyond = now - now.clip(limits[0][cells], limits[1][cells])
        matrices[:, along, along] += STOP * (beyond != 0)
        damping = DAMPING * SETTLING ** np.maximum(done + 3 - last, 0)
        curve.improve(poses, numbers, matrices, forces - STOP * beyond, damping)

        moving = np.abs(curve.values[cells] - now).max(axis=1) > SETTLED
        unsettled = np.zeros(len(faults), bool)
        unsettled[poses] = (done < last) & (moving | (schedule[done] < 1) | (not in_time))
        poses, rounds = curve.keep_free_near(unsettled), rounds + 1


def _normal_equations(
    linkage: Linkage, state: Corrected, listed: Sequence[Springs], numbers: Array, strengths: Array
) -> tuple[Array, Array]:
    """Return the springs' stiffness, (N, D, D), and force, (N, D), on these numbers."""
    count = len(state.twists)
    if not (listed := [each for each in listed if len(each)]):
        return np.zeros((count, len(numbers), len(numbers))), np.zeros((count, len(numbers)))
    springs = Springs(
        *(np.concatenate([getattr(s, f.name) for s in listed]) for f in fields(Springs))
    )
    # Each pose's springs are laid in a row of a table, so that one product sums them.
    order = np.argsort(springs.poses, kind="stable")
    poses, roots = (
        springs.poses[order],
        np.sqrt((strengths[springs.poses] * springs.stiffness)[order]),
    )
    cells = poses, np.arange(len(poses)) - np.searchsorted(poses, poses)
    shape = count, int(cells[1].max()) + 1
    wrenches, errors = np.zeros((*shape, 6)), np.zeros((*shape, 1))
    wrenches[cells], errors[..., 0][cells] = (
        springs.wrenches[order] * roots[:, None],
        springs.errors[order] * roots,
    )
    jacobians, moves = wrenches @ state.twists, linkage.moves[:, numbers]
    jacobians[cells] *= moves[springs.groups[order]] - moves[springs.others[order]]
    transposed = jacobians.swapaxes(1, 2)
    return transposed @ jacobians, (transposed @ errors)[..., 0]
