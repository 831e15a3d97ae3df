"""Find the least and smoothest correction of a linkage that gives way to some springs.

It is damped Gauss-Newton, over all the poses at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from ..math import vec
from ..math.vec import Array
from .curves import SeparatePoses, Spline
from .linkage import WORLD, Corrected, Linkage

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
    poses: Array,
    numbers: Array,
    springs: Callable[[Array, Corrected], Sequence[Springs]],
    limits: tuple[Array, Array],
    strengths: Sequence[float],
) -> None:
    """Improve some `numbers` of a correction, in the `poses` that the curve has freed.

    There is a round for each of the `strengths`, which scale the springs. `springs` is asked in
    each, with the poses and how they stand. `limits` are the least and the most of each number,
    (N, D).
    """
    cells, along = np.ix_(poses, numbers), np.arange(len(numbers))
    low, high = limits[0][cells], limits[1][cells]
    # A pose that had no spring is looked at again only once it has moved.
    seen, sprung = curve.values[cells], np.ones(len(poses), bool)
    for done, strength in enumerate(strengths):
        now = curve.values[cells]
        rows = np.flatnonzero(sprung | (np.abs(now - seen).max(axis=1) > STRAYED))
        matrices, forces = np.zeros((*now.shape, len(numbers))), np.zeros(now.shape)
        if len(rows):
            state = linkage.corrected(poses[rows], curve.values[poses[rows]], numbers)
            listed = springs(poses[rows], state)
            matrices[rows], forces[rows] = _normal_equations(
                linkage, state, listed, numbers, strength
            )
            seen[rows], sprung[rows] = now[rows], matrices[rows[:, None], along, along].any(axis=1)
        beyond = now - now.clip(low, high)
        matrices[:, along, along] += STOP * (beyond != 0)
        damping = DAMPING * SETTLING ** max(done + 4 - len(strengths), 0)
        step = curve.improve(poses, numbers, matrices, forces - STOP * beyond, damping)
        if strength == strengths[-1] and step < SETTLED and isinstance(curve, Spline):
            break


def _normal_equations(
    linkage: Linkage, state: Corrected, listed: Sequence[Springs], numbers: Array, strength: float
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
    poses, roots = springs.poses[order], np.sqrt(strength * springs.stiffness[order])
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
