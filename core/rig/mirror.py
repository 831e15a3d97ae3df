"""Find a skeleton's plane of symmetry, and each bone's partner across it."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..anim.channels import ObjectMotion
from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..math import quat, vec
from ..math.vec import Array
from . import names

# Distances are shares of the skeleton's span, which is the diagonal of its bounding box.
AXIS_SNAP = np.radians(0.5)  # a normal this near an axis is off it only by modelling error
MIN_PAIR_GAP = 0.01  # two joints closer than this give no reliable normal
MIN_OFF_PLANE = 0.04  # a joint closer than this to its own image would match any plane through it
MATCH_WIDTH = 0.01  # how far an image may land from a joint and still count for a plane
MAX_PARTNER_GAP = 0.05  # keeps a one-sided prop from being paired with an unrelated bone
MAX_SIZE_DIFFERENCE = 0.2  # share of a branch's bone count; unlike branches suggest no plane
PARTNER_WEIGHTS = [1.0, 1.0, 0.05]  # head, centroid and tail; tails are often arbitrary
TIE_BREAK = 1e-3  # favours branches of one size, and a centre bone as its own partner
# These bound the search on rigs with hundreds of hair or cloth bones.
MAX_SIBLINGS = 40
MAX_CANDIDATE_PAIRS = 30
MAX_TEST_POINTS = 200
MAX_PARTNERS_TRIED = 200
SKEW = np.array([0.71, 0.59, 0.38])  # bones in rows and columns all differ along this direction


@dataclass(frozen=True, eq=False)
class Mirror:
    """A skeleton's plane of symmetry in world space, and the bones that it pairs."""

    skeleton: Skeleton
    normal: Array  # (3,) unit
    offset: float  # of the plane, along its normal
    partners: tuple[int, ...]  # itself for a centre bone, and -1 for one with no partner

    @property
    def matrix(self) -> Array:
        """Return the (3, 3) reflection of directions."""
        matrix: Array = np.eye(3) - 2 * np.outer(self.normal, self.normal)
        return matrix

    def reflect(self, points: Array) -> Array:
        """Return the mirror images of (..., 3) world points."""
        return _reflect(points, self.normal, self.offset)

    def flipped(self, clip: Clip, object_motion: ObjectMotion | None) -> Clip:
        """Mirror a clip of the skeleton in the plane, which its object carries along.

        A bone with no partner keeps its pose on its parent.
        """
        skeleton, partners = self.skeleton, np.array(self.partners)
        carrier = object_motion or ObjectMotion(quat.IDENTITY, skeleton.origin)
        turn, place = (np.atleast_2d(x)[:, None] for x in (carrier.rotation, carrier.position))
        arms = self.reflect(skeleton.heads) - skeleton.heads[partners]
        points = clip.positions[:, partners] + quat.rotate(clip.rotations[:, partners], arms)
        points = self.reflect(skeleton.origin + quat.unrotate(turn, points - place))
        positions = place + quat.rotate(turn, points - skeleton.origin)
        own = quat.mul(quat.inverse(turn), clip.rotations[:, partners])
        rotations = quat.mul(turn, quat.with_axes(own, -self.matrix))
        turns, offsets = replace(clip, rotations=rotations, positions=positions).local()
        kept = (partners < 0) | np.append(partners < 0, False)[skeleton.parent_array]
        turns[:, kept], offsets[:, kept] = (each[:, kept] for each in clip.local())
        return clip.from_local(turns, offsets)

    def axes_change(self, bone: int, partner: int) -> Array:
        """Return the (3, 3) reflection from one bone's rest axes to its partner's.

        Bone -1 stands for the world's axes.
        """
        axes, partner_axes = (
            self.skeleton.axes[b] if b >= 0 else np.eye(3) for b in (bone, partner)
        )
        return partner_axes.T @ self.matrix @ axes


def find_mirror(skeleton: Skeleton, normal: Array | None = None) -> Mirror:
    """Find the plane of symmetry and pair the bones: by name first, then by geometry.

    `normal` is the plane's unit normal in world space, if it is known.
    """
    index = {name: bone for bone, name in enumerate(skeleton.names)}
    named = {index[a]: index[b] for a, b in names.partners(skeleton.names).items()}
    shape = _SymmetrySearch(skeleton)
    normal, offset = shape.plane_of(named, normal) or shape.best_plane(normal)
    partners = shape.pair_up(named, normal, offset)
    if not named:  # the pairs now give the plane more exactly
        pairs = {a: b for a, b in enumerate(partners) if b not in (a, -1)}
        offset = (shape.plane_of(pairs, normal) or (normal, offset))[1]
    return Mirror(skeleton, normal, offset, partners)


def _reflect(points: Array, normal: Array, offset: float) -> Array:
    images: Array = points - 2 * (points @ normal - offset)[..., None] * normal
    return images


def _snap_to_axis(normal: Array) -> Array:
    axis = vec.AXES[vec.nearest_axis(normal)]
    return axis if vec.angle(axis, normal) < AXIS_SNAP else normal


class _SymmetrySearch:
    """A skeleton's rest geometry, with the centroid and bone count of each branch."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton, self.heads = skeleton, skeleton.heads
        self.span = float(vec.norm(np.ptp(np.concatenate([self.heads, skeleton.tails]), axis=0)))
        # Two bones can start at one place, as clavicles do, and still lead different ways.
        sums, counts = self.heads.copy(), np.ones(len(skeleton))
        for bone in reversed(skeleton.order):
            if (parent := skeleton.parents[bone]) >= 0:
                sums[parent] += sums[bone]
                counts[parent] += counts[bone]
        self.centroids, self.counts = sums / counts[:, None], counts

    def plane_of(self, pairs: dict[int, int], normal: Array | None) -> tuple[Array, float] | None:
        """Return the normal and offset of the plane between paired bones, if any are apart."""
        first, second = (self.heads[list(side)].reshape(-1, 3) for side in (pairs, pairs.values()))
        apart = vec.norm(first - second) > MIN_PAIR_GAP * self.span
        if not apart.any():
            return None
        if normal is None:
            lines = vec.unit(first - second)[apart]
            lines *= np.where(lines @ np.linalg.eigh(lines.T @ lines)[1][:, -1] < 0, -1, 1)[:, None]
            normal = _snap_to_axis(vec.unit(np.median(lines, axis=0)))
        return normal, float(np.median((first + second)[apart] @ normal) / 2)

    def best_plane(self, normal: Array | None) -> tuple[Array, float]:
        """Return the plane between two siblings across which the most joints have a match."""
        twins = [
            (self.counts[a], a, b)
            for children in self.skeleton.children.values()
            for a, b in combinations(children[:MAX_SIBLINGS], 2)
            if abs(self.counts[a] - self.counts[b]) <= MAX_SIZE_DIFFERENCE * self.counts[a]
        ]
        usual = vec.LEFT if normal is None else normal
        planes = [(usual, float(np.median(self.heads @ usual)))]
        for _, a, b in sorted(twins, reverse=True)[:MAX_CANDIDATE_PAIRS]:
            for first, second in (self.heads[[a, b]], self.centroids[[a, b]]):
                if vec.norm(first - second) > MIN_PAIR_GAP * self.span:
                    across = _snap_to_axis(vec.unit(first - second)) if normal is None else normal
                    planes.append((across, float((first + second) @ across / 2)))
        points = self.heads[:: len(self.heads) // MAX_TEST_POINTS + 1]

        def matches(plane: tuple[Array, float]) -> float:
            images = _reflect(points, *plane)
            gaps = vec.norm(images[:, None] - self.heads).min(axis=1) / self.span
            # A T-pose is flat, and so nearly its own image from front to back.
            aside = vec.norm(images - points) > MIN_OFF_PLANE * self.span
            votes = 2 * np.exp(-((gaps / MATCH_WIDTH) ** 2)) - 1
            return float(np.where(aside, votes, 0.0).sum() + aside.sum() / 2)

        return max(planes, key=matches)

    def pair_up(self, named: dict[int, int], normal: Array, offset: float) -> tuple[int, ...]:
        """Return each bone's partner, matching the children of partners from the root down."""
        skeleton, found = self.skeleton, {-1: -1, **named}
        places = np.stack([self.heads, self.centroids, skeleton.tails], axis=1)
        images = _reflect(places, normal, offset)
        for parent in (-1, *skeleton.order):
            other = found.get(parent)
            unpaired = [bone for bone in skeleton.children[parent] if bone not in found]
            candidates = [] if other is None else skeleton.children[other]
            if not (unpaired and (free := [bone for bone in candidates if bone not in found])):
                continue
            a, b = self._likely_pairs(np.array(unpaired), np.array(free), images[:, 0])
            gaps = vec.norm(images[a] - places[b]) / self.span
            costs = gaps @ PARTNER_WEIGHTS + TIE_BREAK * np.abs(self.counts[a] - self.counts[b])
            order = np.argsort(np.where(a == b, costs - TIE_BREAK, costs), kind="stable")
            close = order[gaps[order, :2].max(axis=1) < MAX_PARTNER_GAP]
            for bone, partner in zip(a[close].tolist(), b[close].tolist(), strict=True):
                if bone not in found and partner not in found:
                    found[bone], found[partner] = partner, bone
            for bone in unpaired:  # such as a tail that curls to one side
                if other == parent and names.parse(skeleton.names[bone]).side is None:
                    found.setdefault(bone, bone)
        return tuple(found.get(bone, -1) for bone in range(len(skeleton)))

    def _likely_pairs(self, bones: Array, others: Array, images: Array) -> tuple[Array, Array]:
        """Pair each bone with each of the others, or of very many with those near its image."""
        count = min(len(others), MAX_PARTNERS_TRIED)
        firsts = np.zeros(len(bones), int)
        if count < len(others):
            others = others[np.argsort(self.heads[others] @ SKEW)]
            places = np.searchsorted(self.heads[others] @ SKEW, images[bones] @ SKEW)
            firsts = np.clip(places - count // 2, 0, len(others) - count)
        return bones.repeat(count), others[firsts[:, None] + np.arange(count)].ravel()
