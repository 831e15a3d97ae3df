"""Find arms and legs: matching pairs of branches, and the three joints that make each a limb.

Every cue adds to a score, roughly a log likelihood, so that no single one has to be right.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import TypeAlias

import numpy as np

from ...math import vec
from ...math.vec import Array
from .evidence import Evidence
from .model import LIMB_ROLES

Pair: TypeAlias = tuple[int, int]
_LONGEST_PATH = 16  # joints; the wrist or ankle comes well before this
_NAME_WEIGHT = 1.5


@dataclass(frozen=True)
class LimbPair:
    """Two limbs, not yet told left from right. `joints` index into `path`."""

    fork: int
    path: tuple[Pair, ...]
    joints: tuple[int, int, int]  # the last is len(path) if there is no hand or foot bone
    length: float
    score: float
    rival: tuple[int, int, int] | None  # another reading of the path that is nearly as good

    def at(self, joint: int) -> Pair | None:
        index = self.joints[joint]
        return self.path[index] if index < len(self.path) else None

    @property
    def roots(self) -> Pair:
        return self.path[self.joints[0]]


def limb_pairs(evidence: Evidence) -> dict[str, list[LimbPair]]:
    """The likeliest readings as arms and as legs, best first."""
    found: dict[str, list[LimbPair]] = {"arm": [], "leg": []}
    for fork, path in mirrored_paths(evidence):
        for kind, pairs in found.items():
            if pair := read_limb(evidence, path, kind, fork):
                pairs.append(pair)
    return {kind: sorted(pairs, key=lambda p: -p.score)[:12] for kind, pairs in found.items()}


def mirrored_paths(evidence: Evidence) -> list[tuple[int, tuple[Pair, ...]]]:
    """For sibling branches, the longest run of joints whose lengths match."""
    skeleton, offsets = evidence.skeleton, evidence.offsets

    def matches(a: int, b: int) -> bool:
        slack = 0.25 * max(offsets[a], offsets[b]) + 0.02 * evidence.span
        return abs(offsets[a] - offsets[b]) <= slack

    def follow(a: int, b: int, depth: int) -> tuple[float, tuple[Pair, ...]]:
        best: tuple[float, tuple[Pair, ...]] = (-np.inf, ())
        below = product(skeleton.children[a], skeleton.children[b]) if depth else ()
        for c, d in below:
            if matches(c, d):
                name = evidence.names[c]
                aside = name.control or name.part == "extra" or evidence.is_end(c)
                gain = min(offsets[c], offsets[d]) * (0.3 if aside else 1.0)
                length, path = follow(c, d, depth - 1)
                best = max(best, (length + gain - abs(offsets[c] - offsets[d]), path))
        return max(best[0], 0.0), ((a, b), *best[1])

    found = []
    for fork, children in skeleton.children.items():
        long = [bone for bone in children if evidence.reach[bone] > 0.04 * evidence.span]
        for a, b in combinations(long, 2):
            sides = evidence.names[a].side, evidence.names[b].side
            if matches(a, b) and (sides[0] is None or sides[0] != sides[1]):
                length, path = follow(a, b, _LONGEST_PATH - 1)
                found.append((length, fork, path))
    # Hair and skirts can make thousands of pairs; limbs are among the longest at their fork.
    found.sort(key=lambda row: (-_named_as_limb(evidence, row[2]), -row[0]))
    kept: dict[int, list[tuple[Pair, ...]]] = {}
    for _, fork, path in found:
        kept.setdefault(fork, []).append(path)
    return [(fork, path) for fork, paths in kept.items() for path in paths[:40] if len(path) > 1]


def _named_as_limb(evidence: Evidence, path: tuple[Pair, ...]) -> bool:
    return any(evidence.names[bone].part in ("foot", "hand") for bone, _ in path)


def read_limb(
    evidence: Evidence, path: tuple[Pair, ...], kind: str, fork: int = -1
) -> LimbPair | None:
    """The best three joints of a path."""
    shape = _Shape(evidence, path, kind)
    readings = sorted(shape.readings(), reverse=True)
    if not readings:
        return None
    score, length, joints = readings[0]
    rival = readings[1][2] if len(readings) > 1 and score - readings[1][0] < 0.4 else None
    return LimbPair(fork, path, joints, length, score, rival)


def middle_joint(evidence: Evidence, bones: tuple[int, ...], kind: str) -> int:
    """The elbow or knee of a run of bones whose ends are given."""
    last = len(bones) - 1
    shape = _Shape(evidence, tuple((bone, bone) for bone in bones), kind)
    return bones[max(range(1, last), key=lambda middle: shape.score(0, middle, last))]


class _Shape:
    """Measurements of one pair of paths, with the tail of the last bone as an extra joint."""

    def __init__(self, evidence: Evidence, path: tuple[Pair, ...], kind: str) -> None:
        self.evidence, self.path, self.kind = evidence, path, kind
        bones = np.array(path)
        points = np.concatenate([evidence.joints[:, bones], evidence.tips[:, bones[-1:]]], axis=1)
        gaps = vec.norm(points[:, :, None] - points[:, None])  # pose, from, to, side
        self.gaps: list[list[float]] = gaps.mean(axis=(0, 3)).tolist()
        self.uneven: Array = np.abs(np.diff(gaps.mean(axis=0), axis=-1))[..., 0]
        self.half_width: Array = vec.norm(points[:, :, 0] - points[:, :, 1]).mean(axis=0) / 2
        steps = np.diff(points, axis=1)
        self.along: list[float] = [0.0, *np.cumsum(vec.norm(steps).mean(axis=(0, 2))).tolist()]
        real = np.minimum(vec.norm(steps[:, :-1]), vec.norm(steps[:, 1:])) > 1e-3 * evidence.span
        bends = np.degrees(vec.angle(steps[:, :-1], steps[:, 1:]) * real).mean(axis=2)
        self.least_bend: list[float] = [0.0, *bends.min(axis=0).tolist(), 0.0]
        self.most_bend: list[float] = [0.0, *bends.max(axis=0).tolist(), 0.0]

    def readings(self) -> Iterator[tuple[float, float, tuple[int, int, int]]]:
        for a, b, c in combinations(range(len(self.path) + 1), 3):
            upper, lower = self.gaps[a][b], self.gaps[b][c]
            if min(upper, lower) > max(0.25 * max(upper, lower), 0.02 * self.evidence.span):
                yield self.score(a, b, c), upper + lower, (a, b, c)

    def score(self, a: int, b: int, c: int) -> float:
        evidence, last = self.evidence, len(self.path) - 1
        upper, lower = max(self.gaps[a][b], vec.TINY), max(self.gaps[b][c], vec.TINY)
        length = upper + lower
        score = 2.0 * np.log(length / evidence.span)
        score -= min(0.5 * (np.log(upper / lower / 1.05) / 0.3) ** 2, 4.0)
        score -= 15.0 * (self.uneven[a, b] + self.uneven[b, c]) / length

        # Little comes before a limb or after it, and its root is off the centre line.
        before = self.along[a] / length
        after = max(self.along[last] - self.along[c], 0.0) / length
        arm = self.kind == "arm"
        score -= 6.0 * max(before - (0.55 if arm else 0.25), 0.0)
        score -= min(4.0 * max(after - 0.65, 0.0), 3.0)
        score -= 4.0 * max(1.0 - self.half_width[a] / length / (0.18 if arm else 0.05), 0.0)

        # Joints inside a segment are twist bones, which never bend.
        for inner in (*range(a + 1, b), *range(b + 1, c)):
            if not evidence.names[self.path[inner][0]].twist:
                score -= 0.5 + min(self.most_bend[inner] / 15.0, 3.0) + 3.0 * self._fans_out(inner)
        if arm:
            score += 2.0 * (c <= last and self._fans_out(c))
        else:
            score += 1.0 * (c < last and self.least_bend[c] > 25.0)
            score -= 1.0 * (self.least_bend[b] > 50.0)

        for index, role in zip((a, b, c), LIMB_ROLES[self.kind], strict=True):
            if index > last:
                score -= 2.5
                continue
            pair = self.path[index]
            score += _NAME_WEIGHT * sum(evidence.names[bone].evidence(role) for bone in pair) / 2
            # Of two bones in a row that are named alike, the second is the first one's twist.
            score -= 3.0 * (index > 0 and self._named(index - 1, role) and self._named(index, role))
            score -= 1.0 * (not any(evidence.skeleton.deforms(bone) for bone in pair))
        return float(score)

    def _named(self, index: int, role: str) -> bool:
        return self.evidence.names[self.path[index][0]].evidence(role) == 1

    def _fans_out(self, index: int) -> bool:
        """Fingers start here."""
        children = self.evidence.skeleton.children
        return sum(bool(children[child]) for child in children[self.path[index][0]]) >= 3
