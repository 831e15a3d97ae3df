"""Choose ramps within a budget, and solve their shapes by least squares.

Lengths are shares of the character's size.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..math import vec
from ..math.vec import Array
from .ramps import Ramp, ramps_for

NEGLIGIBLE = 1e-4  # under 0.3 mm on a human: a joint that does less to a vertex leaves it alone
_FAINT = 0.01  # as does one that does less than this share of what it does elsewhere
_LEAST_GAIN = 2e-4  # of the squared error, for a shape to be worth its cost
_CHOOSING_VERTICES = 250  # of a joint, that are looked at while ramps are chosen
_SLANTED_GAIN = 0.95  # favours a plain swing or twist, which is quicker and easier to sculpt
# Ridge terms, as shares of the sum of a shape's squared values.
_OVERLAP = 0.005  # in choosing: keeps out pairs of like ramps, whose large shapes would cancel
_SHRINK = 0.004  # the same in solving, and it stops spikes where the skin collapses
_TRESPASS = 0.002  # keeps a shape off vertices that other joints do more to
_VERTICES_AT_ONCE = 512  # bounds memory
_PAIRS = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # a symmetric matrix from its upper triangle


@dataclass(frozen=True, eq=False)
class Samples:
    """What linear skinning lacks in some poses."""

    gaps: Array  # (poses, vertices, 3): from each skinned vertex to where it should be
    slopes: Array  # (poses, vertices, 3, 3): row i is how it moves when moved along axis i at rest
    weights: Array  # (poses,): how much each pose counts
    counts: Array  # (vertices,): how many of the meshes' vertices are at each


@dataclass(frozen=True, eq=False)
class JointSamples:
    """One joint in the poses of the samples."""

    axis: str  # its bone's twist axis
    points: Array  # (poses, 3): its coordinates
    effects: Array  # (vertices,): the gaps that it opens when it alone turns far
    partner: int = -1  # the joint across the body
    change: Array | None = None  # (3, 3): from its coordinates to the partner's


def region_of(effects: Array) -> Array:
    """Tell which vertices the shapes of joints with these effects, (..., vertices), may move."""
    found: Array = effects > _floor(effects)
    return found


def _floor(effects: Array) -> Array:
    floor: Array = np.maximum(NEGLIGIBLE, _FAINT * effects.max(axis=-1, keepdims=True, initial=0))
    return floor


class _Chooser:
    """One joint's part in orthogonal matching pursuit. It takes its fit out of the error `left`."""

    def __init__(self, joint: JointSamples, ramps: list[Ramp], roots: Array, own: Array) -> None:
        """`own` marks the joint's vertices, and `roots` scales their errors in each pose."""
        self._roots = roots.astype(np.float32)
        self.ramps, self.own, self.taken = ramps, own, list[int]()
        values = np.reshape([each.value_at(joint.points) for each in ramps], (-1, len(roots)))
        self._values = (values * roots).astype(np.float32)
        self._sizes = (1 + _OVERLAP) * np.sum(self._values**2, axis=1) + vec.TINY
        self._favour = np.array([_SLANTED_GAIN if r.is_slanted else 1 for r in ramps])
        self._basis = np.zeros((len(roots), 0), np.float32)  # orthonormal, of the taken ramps
        self._shapes = np.zeros((3 * own.sum(), 0), np.float32)

    def gains(self, left: Array) -> Array:
        """Return how much of the squared error each ramp would remove."""
        errors, spanned = left[self.own].reshape(-1, left.shape[-1]), self._values @ self._basis
        along = ((self._values - spanned @ self._basis.T) * self._roots) @ errors.T
        sizes = self._sizes - np.sum(spanned**2, axis=1)
        gains: Array = self._favour * np.sum(along**2, axis=1) / sizes
        return gains

    def refit(self, left: Array) -> None:
        """Put back what it took out of the error, and take out what the `taken` ramps fit."""
        errors = left[self.own].reshape(-1, left.shape[-1]) * self._roots
        errors += self._shapes @ self._basis.T
        self._basis = (
            np.linalg.qr(self._values[self.taken].T)[0] if self.taken else self._basis[:, :0]
        )
        self._shapes = errors @ self._basis
        errors -= self._shapes @ self._basis.T
        left[self.own] = (errors / self._roots).reshape(-1, *left.shape[1:])


class _Pursuit:
    """Takes ramps greedily. The choosers of a group take the same ramps, mirrored."""

    def __init__(
        self, groups: list[list[_Chooser]], left: Array, budget: int, least: float
    ) -> None:
        self._groups, self._left, self._room = groups, left, budget
        self._least = least
        self._regions = np.array([np.any([each.own for each in group], axis=0) for group in groups])
        self._gains: dict[int, Array] = {}
        self.taken: list[tuple[int, int]] = []  # the numbers of a group and of a ramp

    def fill(self) -> None:
        """Take the best ramps until the budget is spent, or none is worth its cost."""
        groups = self._groups
        while fitting := [n for n, group in enumerate(groups) if len(group) <= self._room]:
            for number in (each for each in fitting if each not in self._gains):
                self._gains[number] = np.mean([c.gains(self._left) for c in groups[number]], axis=0)
            best = max(fitting, key=lambda number: self._gains[number].max())
            if self._gains[best].max() < self._least:
                return
            self.taken.append((best, int(self._gains[best].argmax())))
            self._room -= len(groups[best])
            self._refit(best)

    def drop_oldest(self) -> None:
        number, _ = self.taken.pop(0)
        self._room += len(self._groups[number])
        self._refit(number)

    def _refit(self, number: int) -> None:
        for chooser in self._groups[number]:
            chooser.taken = [ramp for group, ramp in self.taken if group == number]
            chooser.refit(self._left)
        touched = (self._regions & self._regions[number]).any(axis=1)
        self._gains = {n: each for n, each in self._gains.items() if not touched[n]}


def _errors_at_rest(samples: Samples, regions: Array) -> tuple[Array, Array, Array]:
    """Pick some vertices of each region, and find the moves at rest that would close their gaps.

    Returns the vertices' numbers, the moves, (vertices, 3, poses), and the gaps' lengths,
    (vertices, poses). Both are weighed to stand for all the vertices.
    """
    sizes = np.maximum(regions.sum(axis=1, keepdims=True), 1)
    chances = np.minimum((regions * _CHOOSING_VERTICES / sizes).max(axis=0), 1.0)
    picked = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    gaps = samples.gaps[:, picked].astype(np.float32)
    slopes = samples.slopes[:, picked].astype(np.float32)
    normal = slopes @ slopes.swapaxes(2, 3) + _SHRINK * np.eye(3, dtype=np.float32)
    moves = np.linalg.solve(normal, slopes @ gaps[..., None])[..., 0]
    scales = np.sqrt(np.outer(samples.weights, samples.counts[picked] / chances[picked]))
    errors = np.ascontiguousarray((moves * scales[..., None]).transpose(1, 2, 0), np.float32)
    return picked, errors, (vec.norm(gaps) * scales).T


def choose_ramps(
    samples: Samples, joints: Sequence[JointSamples], budget: int
) -> list[tuple[int, Ramp]]:
    """Pick up to `budget` ramps that remove the most error, each with its joint's number.

    A joint and its partner get mirrored ramps together.
    """
    regions = region_of(np.array([each.effects for each in joints]))
    picked, left, gaps = _errors_at_rest(samples, regions)
    regions, least = regions[:, picked], _LEAST_GAIN * float(np.sum(gaps**2)) + vec.TINY
    # Where skin has collapsed, a long move at rest closes a short gap, and so counts for less.
    shown = (regions @ gaps**2 + vec.TINY) / (regions @ np.sum(left**2, axis=1) + vec.TINY)
    left /= np.sqrt(samples.weights)
    choosers, groups, roots = dict[int, _Chooser](), [], np.sqrt(samples.weights * shown)
    for number, joint in enumerate(joints):
        if number in choosers:
            continue
        if joint.change is None or budget == 1:
            ramps = {number: ramps_for(joint.points, joint.axis)}
        else:
            other = joints[joint.partner]
            own = ramps_for(np.vstack([joint.points, other.points @ joint.change]), joint.axis)
            ramps = {
                number: own,
                joint.partner: [r.mirrored(joint.change, other.axis) for r in own],
            }
        for each, listed in ramps.items():
            choosers[each] = _Chooser(joints[each], listed, roots[each], regions[each])
        groups += [[choosers[each] for each in ramps]] if ramps[number] else []
    pursuit = _Pursuit(groups, left, budget, least)
    pursuit.fill()
    for _ in range(len(pursuit.taken)):  # each is chosen again, now that the others are known
        if pursuit.taken:
            pursuit.drop_oldest()
            pursuit.fill()
    return [(n, each.ramps[ramp]) for n, each in sorted(choosers.items()) for ramp in each.taken]


def solve_shapes(samples: Samples, effects: Array, owners: Sequence[int], values: Array) -> Array:
    """Return the offsets at rest, (shapes, vertices, 3), that best close the gaps once skinned.

    `effects` is (joints, vertices), `owners` has each shape's joint, and `values` is each shape's
    value in each pose, (poses, shapes). A shape fades out toward the edge of its joint's region.
    """
    floors, owners = _floor(effects), list(owners)
    above = np.maximum(effects - floors, NEGLIGIBLE / 100)
    others = np.sum(effects**2, axis=0) - effects**2
    ridges = (_SHRINK + (_TRESPASS * others + floors**2 / 4) / above**2)[owners]
    ridges *= (samples.weights @ values**2 + vec.TINY)[:, None]
    offsets = np.zeros((len(owners), effects.shape[1], 3), np.float32)
    kinds, kind_of = np.unique(region_of(effects)[owners].T, axis=0, return_inverse=True)
    for number, kind in enumerate(kinds):
        shapes, alike = np.flatnonzero(kind), np.flatnonzero(kind_of.ravel() == number)
        for first in range(0, len(alike) if len(shapes) else 0, _VERTICES_AT_ONCE):
            at = np.ix_(shapes, part := alike[first : first + _VERTICES_AT_ONCE])
            offsets[at] = _solve(samples, part, values[:, shapes], ridges[at])
    return offsets


def _solve(samples: Samples, vertices: Array, values: Array, ridges: Array) -> Array:
    """Solve each vertex's normal equations, for offsets (shapes, vertices, 3)."""
    (poses, shapes), count = values.shape, len(vertices)
    slopes, gaps = (each[:, vertices].astype(np.float32) for each in (samples.slopes, samples.gaps))
    rows = [slopes[:, :, i] for i in range(3)]
    weighed = (values * samples.weights[:, None]).astype(np.float32)
    products = (weighed[:, :, None] * values[:, None]).reshape(poses, -1).astype(np.float32)
    upper = [vec.dot(rows[i], rows[j]).T @ products for i in range(3) for j in range(i, 3)]
    normal = np.array(upper, float)[_PAIRS].reshape(3, 3, count, shapes, shapes)
    normal = normal.transpose(2, 3, 0, 4, 1).reshape(count, 3 * shapes, 3 * shapes)
    normal += np.repeat(ridges.T, 3, axis=1)[..., None] * np.eye(3 * shapes)
    wanted = np.stack([vec.dot(row, gaps).T @ weighed for row in rows], axis=-1)
    solved = np.linalg.solve(normal, wanted.reshape(count, -1, 1))
    return solved.reshape(count, shapes, 3).swapaxes(0, 1)


def still_wanted(gaps: Array, added: Array) -> Array:
    """Take off `gaps`, (n, 3), what other correctives have `added` toward closing them.

    Whatever else those do is the rigger's wish, so it is not undone.
    """
    done = vec.dot(gaps, added) / np.maximum(vec.dot(gaps, gaps), vec.TINY)
    left: Array = gaps * (1 - np.clip(done, 0.0, 1.0))[:, None]
    return left
