"""Find a skeleton's plane of symmetry, and each bone's partner across it."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from ..anim.skeleton import Skeleton
from ..math import vec
from ..math.vec import Array
from . import names


@dataclass(frozen=True, eq=False)
class Mirror:
    skeleton: Skeleton
    normal: Array
    offset: float  # of the plane, along its normal
    partners: tuple[int, ...]  # itself for a centre bone, and -1 for one with no partner

    @property
    def matrix(self) -> Array:
        return np.eye(3) - 2 * np.outer(self.normal, self.normal)

    def reflect(self, points: Array) -> Array:
        return _reflect(points, self.normal, self.offset)

    def axes_change(self, bone: int, partner: int) -> Array:
        """The reflection from one bone's rest axes to its partner's; -1 is the skeleton's own."""
        ours, theirs = (self.skeleton.axes[b] if b >= 0 else np.eye(3) for b in (bone, partner))
        return theirs.T @ self.matrix @ ours


def find_mirror(skeleton: Skeleton, normal: Array | None = None) -> Mirror:
    """Names pair what they can, and geometry the rest."""
    index = {name: bone for bone, name in enumerate(skeleton.names)}
    named = {index[a]: index[b] for a, b in names.partners(skeleton.names).items()}
    shape = _Shape(skeleton)
    normal, offset = shape.plane_of(named, normal) or shape.best_plane(normal)
    partners = shape.pair_up(named, normal, offset)
    if not named:  # the pairs now give the plane more exactly
        pairs = {a: b for a, b in enumerate(partners) if b not in (a, -1)}
        offset = (shape.plane_of(pairs, normal) or (normal, offset))[1]
    return Mirror(skeleton, normal, offset, partners)


def _reflect(points: Array, normal: Array, offset: float) -> Array:
    return points - 2 * (points @ normal - offset)[..., None] * normal


def _squared(normal: Array) -> Array:
    axis = vec.AXES[vec.nearest_axis(normal)]
    return axis if vec.angle(axis, normal) < np.radians(0.5) else normal


class _Shape:
    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton, self.heads = skeleton, skeleton.heads
        self.span = float(vec.norm(np.ptp(np.concatenate([self.heads, skeleton.tails]), axis=0)))
        # Two bones can start at one place, as clavicles do, and still lead different ways.
        sums, counts = self.heads.copy(), np.ones(len(skeleton))
        for bone in reversed(skeleton.order):
            if (parent := skeleton.parents[bone]) >= 0:
                sums[parent] += sums[bone]
                counts[parent] += counts[bone]
        self.middles, self.counts = sums / counts[:, None], counts

    def plane_of(self, pairs: dict[int, int], normal: Array | None) -> tuple[Array, float] | None:
        first, second = (self.heads[list(side)].reshape(-1, 3) for side in (pairs, pairs.values()))
        apart = vec.norm(first - second) > 0.01 * self.span
        if not apart.any():
            return None
        if normal is None:
            lines = vec.unit(first - second)[apart]
            lines *= np.where(lines @ np.linalg.eigh(lines.T @ lines)[1][:, -1] < 0, -1, 1)[:, None]
            normal = _squared(vec.unit(np.median(lines, axis=0)))
        return normal, float(np.median((first + second)[apart] @ normal) / 2)

    def best_plane(self, normal: Array | None) -> tuple[Array, float]:
        """Of the planes between two siblings, the one that most joints have a match across."""
        twins = [
            (self.counts[a], a, b)
            for children in self.skeleton.children.values()
            for a, b in combinations(children[:40], 2)
            if abs(self.counts[a] - self.counts[b]) <= 0.2 * self.counts[a]
        ]
        usual = vec.LEFT if normal is None else normal
        planes = [(usual, float(np.median(self.heads @ usual)))]
        for _, a, b in sorted(twins, reverse=True)[:30]:
            for first, second in (self.heads[[a, b]], self.middles[[a, b]]):
                if vec.norm(first - second) > 0.01 * self.span:
                    across = _squared(vec.unit(first - second)) if normal is None else normal
                    planes.append((across, float((first + second) @ across / 2)))
        points = self.heads[:: len(self.heads) // 200 + 1]

        def matches(plane: tuple[Array, float]) -> float:
            images = _reflect(points, *plane)
            gaps = vec.norm(images[:, None] - self.heads).min(axis=1) / self.span
            # A T-pose is flat, and so nearly its own image from front to back.
            aside = vec.norm(images - points) > 0.04 * self.span
            return float((aside * (2 * np.exp(-((gaps / 0.01) ** 2)) - 1)).sum() + aside.sum() / 2)

        return max(planes, key=matches)

    def pair_up(self, named: dict[int, int], normal: Array, offset: float) -> tuple[int, ...]:
        skeleton, found = self.skeleton, {-1: -1, **named}
        places = np.stack([self.heads, self.middles, skeleton.tails], axis=1)
        images = _reflect(places, normal, offset)
        for parent in (-1, *skeleton.order):
            other = found.get(parent)
            ours = [bone for bone in skeleton.children[parent] if bone not in found]
            theirs = [] if other is None else skeleton.children[other]
            pairs = [(a, b) for a, b in product(ours, theirs) if b not in found]
            if not pairs:
                continue
            a, b = np.array(pairs).T
            gaps = vec.norm(images[a] - places[b]) / self.span
            # Tails are often arbitrary, so they only break ties.
            costs = gaps @ [1.0, 1.0, 0.05] + 1e-3 * np.abs(self.counts[a] - self.counts[b])
            for each in np.argsort(costs - 1e-3 * (a == b), kind="stable"):
                bone, partner = pairs[each]
                if gaps[each, :2].max() < 0.05 and bone not in found and partner not in found:
                    found[bone], found[partner] = partner, bone
            for bone in ours:  # such as a tail that curls to one side
                if other == parent and names.parse(skeleton.names[bone]).side is None:
                    found.setdefault(bone, bone)
        return tuple(found.get(bone, -1) for bone in range(len(skeleton)))
