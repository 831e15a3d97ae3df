"""Find arms and legs: matching pairs of branches, and the three joints that make each a limb.

Every cue adds to a score, roughly a log likelihood, so that no single one has to be right.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, product
from typing import TypeAlias

import numpy as np

from ...math import vec
from .evidence import Evidence
from .model import LIMB_ROLES

Pair: TypeAlias = tuple[int, int]

# Matching branches. "Span" is the diagonal of the skeleton's bounding box.
MATCH_SHARE = 0.25  # of a bone's length, by which the two sides may differ
MATCH_SLACK = 0.02  # spans added to that, so that very short bones always match
HELPER_LENGTH_SHARE = 0.3  # so that a path follows the limb, and not a long pole or prop bone
MIN_BRANCH = 0.04  # spans; shorter branches are fingers or parts of a face
MIN_SEGMENT = 0.02  # spans; a shorter segment is a helper at a joint
MIN_SEGMENT_RATIO = 0.25  # of the other segment, for the same reason
MIN_BONE = 1e-3  # spans; a shorter bone has no direction, so it shows no bend
RIVAL_MARGIN = 0.4  # of score; a second reading this close is reported as a doubt
# These bound the search on rigs with hundreds of hair or cloth bones.
MAX_PATH_JOINTS = 16  # the wrist or ankle comes well before this
MAX_PATHS_PER_FORK = 40
MAX_CANDIDATES = 12

# The score of three joints as a limb. Lengths are shares of the limb's, and angles are degrees.
LENGTH_WEIGHT = 2.0  # on the log of length over span, so that fingers lose to limbs
USUAL_PROPORTION = 1.05  # upper over lower segment
PROPORTION_SPREAD = 0.3  # the standard deviation of its log
MAX_PROPORTION_COST = 4.0  # so that names can still find a cartoon's limb
ASYMMETRY_COST = 15.0  # for the difference between the left and right segments
FREE_LEAD_IN = {"arm": 0.55, "leg": 0.25}  # a clavicle or hip bone may be this long
LEAD_IN_COST = 6.0  # beyond that, so that a limb does not start at its elbow
FREE_LEAD_OUT = 0.65  # a hand or foot may be this long
LEAD_OUT_COST = 4.0  # beyond that, so that a limb does not end at its elbow
MAX_LEAD_OUT_COST = 3.0  # so that a wing or a held weapon does not rule an arm out
MIN_HALF_WIDTH = {"arm": 0.18, "leg": 0.05}  # from the centre line to a shoulder or hip
NARROW_COST = 4.0  # at the centre line, so that a clavicle is not taken for the upper arm
INNER_JOINT_COST = 0.5  # for each joint that is skipped as a twist bone without being named so
INNER_BEND_PER_COST = 15.0  # a skipped joint that bends is a real one
MAX_INNER_BEND_COST = 3.0
INNER_FINGERS_COST = 3.0  # a skipped joint that has fingers is the hand
FIRST_ANKLE_COST = 1.5  # a skipped joint just before the ankle is where the shin really ends
FIRST_ANKLE_RANGE = 0.25  # of the shin; twist bones are further up
HAND_FINGERS_SCORE = 2.0
MIN_FINGERS = 3
MIN_ANKLE_BEND = 25.0  # a foot is always at an angle to its shin
ANKLE_BEND_SCORE = 1.0
MAX_STRAIGHT_KNEE = 50.0  # a knee that never opens this far is more likely an ankle
BENT_KNEE_COST = 1.0
NO_END_BONE_COST = 2.5  # most limbs have a hand or foot bone
NAME_WEIGHT = 1.5
REPEATED_NAME_COST = 3.0  # of two bones in a row that are named alike, the second is a twist bone
NO_SKIN_COST = 1.0  # so that a deforming limb wins over its IK copy


@dataclass(frozen=True)
class LimbPair:
    """Two limbs, not yet told left from right. `joints` index into `path`."""

    fork: int  # the bone that both branch from
    path: tuple[Pair, ...]  # the matching bones, from the fork outward
    joints: tuple[int, int, int]  # the last is len(path) if there is no hand or foot bone
    length: float
    score: float
    rival: tuple[int, int, int] | None  # another reading of the path that is nearly as good

    def at(self, joint: int) -> Pair | None:
        """Return the two bones at joint 0, 1 or 2; None if there is no hand or foot bone."""
        index = self.joints[joint]
        return self.path[index] if index < len(self.path) else None

    @property
    def roots(self) -> Pair:
        return self.path[self.joints[0]]


def limb_pairs(evidence: Evidence) -> dict[str, list[LimbPair]]:
    """Return the likeliest pairs of limbs under "arm" and under "leg", best first."""
    found: dict[str, list[LimbPair]] = {"arm": [], "leg": []}
    for fork, path in mirrored_paths(evidence):
        for kind, pair in read_limbs(evidence, path, fork).items():
            found[kind].append(pair)
    return {
        kind: sorted(pairs, key=lambda p: -p.score)[:MAX_CANDIDATES]
        for kind, pairs in found.items()
    }


def mirrored_paths(evidence: Evidence) -> list[tuple[int, tuple[Pair, ...]]]:
    """Find pairs of sibling branches whose bones match in length.

    Returns the bone that each pair forks from, and the longest matching path down the two branches.
    """
    skeleton, offsets = evidence.skeleton, evidence.offsets

    def matches(a: int, b: int) -> bool:
        slack = MATCH_SHARE * max(offsets[a], offsets[b]) + MATCH_SLACK * evidence.span
        return abs(offsets[a] - offsets[b]) <= slack

    def follow(a: int, b: int, depth: int) -> tuple[float, tuple[Pair, ...]]:
        best: tuple[float, tuple[Pair, ...]] = (-np.inf, ())
        below = product(skeleton.children[a], skeleton.children[b]) if depth else ()
        for c, d in below:
            if matches(c, d):
                name = evidence.names[c]
                aside = name.control or name.part == "extra" or evidence.is_end(c)
                gain = min(offsets[c], offsets[d]) * (HELPER_LENGTH_SHARE if aside else 1.0)
                length, path = follow(c, d, depth - 1)
                best = max(best, (length + gain - abs(offsets[c] - offsets[d]), path))
        return max(best[0], 0.0), ((a, b), *best[1])

    found = []
    for fork, children in skeleton.children.items():
        long = [bone for bone in children if evidence.reach[bone] > MIN_BRANCH * evidence.span]
        for a, b in combinations(long, 2):
            sides = evidence.names[a].side, evidence.names[b].side
            if matches(a, b) and (sides[0] is None or sides[0] != sides[1]):
                length, path = follow(a, b, MAX_PATH_JOINTS - 1)
                found.append((length, fork, path))
    # Hair and skirts can make thousands of pairs; limbs are among the longest at their fork.
    found.sort(key=lambda row: (not _named_as_limb(evidence, row[2]), -row[0]))
    kept: dict[int, list[tuple[Pair, ...]]] = {}
    for _, fork, path in found:
        kept.setdefault(fork, []).append(path)
    return [
        (fork, path)
        for fork, paths in kept.items()
        for path in paths[:MAX_PATHS_PER_FORK]
        if len(path) > 1
    ]


def _named_as_limb(evidence: Evidence, path: tuple[Pair, ...]) -> bool:
    return any(evidence.names[bone].part in ("foot", "hand") for bone, _ in path)


def read_limbs(evidence: Evidence, path: tuple[Pair, ...], fork: int = -1) -> dict[str, LimbPair]:
    """Pick the three joints of a path that best make a "leg" and an "arm", if any three can."""
    shape = _PathGeometry(evidence, path)
    return {kind: pair for kind in ("leg", "arm") if (pair := shape.best(kind, fork))}


def read_lone_limb(
    evidence: Evidence, bones: Sequence[int], kind: str, widths: Sequence[float]
) -> LimbPair | None:
    """Do as `read_limbs` for a limb with no partner. It stands in both columns of the path.

    `widths` are the distances of its joints from the body's centre line.
    """
    shape = _PathGeometry(evidence, tuple((bone, bone) for bone in bones))
    shape.half_width = [*widths, widths[-1]]
    return shape.best(kind, -1)


def middle_joint(evidence: Evidence, bones: tuple[int, ...], kind: str) -> int:
    """Pick the elbow or knee of a chain that starts and ends where its limb does."""
    last = len(bones) - 1
    if last == 2:
        return bones[1]
    shape = _PathGeometry(evidence, tuple((bone, bone) for bone in bones))
    return bones[max(range(1, last), key=lambda middle: shape.score(kind, 0, middle, last))]


class _PathGeometry:
    """Measurements of one pair of paths, with the tail of the last bone as an extra joint."""

    def __init__(self, evidence: Evidence, path: tuple[Pair, ...]) -> None:
        self.evidence, self.path = evidence, path
        bones = np.array(path)
        points = np.concatenate([evidence.joints[:, bones], evidence.tips[:, bones[-1:]]], axis=1)
        points = np.asfortranarray(points)
        gaps = vec.norm(points[:, :, None] - points[:, None]).mean(axis=0)  # from, to, side
        left, right = gaps[..., 0], gaps[..., 1]
        self.gaps: list[list[float]] = ((left + right) / 2).tolist()
        self.uneven: list[list[float]] = np.abs(left - right).tolist()
        width = vec.norm(points[:, :, 0] - points[:, :, 1]).mean(axis=0)
        self.half_width: list[float] = (width / 2).tolist()
        self.along = [0.0, *accumulate(self.gaps[n][n + 1] for n in range(len(path)))]
        steps = points[:, 1:] - points[:, :-1]
        lengths = vec.norm(steps)
        shorter = np.minimum(lengths[:, :-1], lengths[:, 1:])
        angles = vec.angle(steps[:, :-1], steps[:, 1:])
        bends = np.degrees(np.where(shorter > MIN_BONE * evidence.span, angles, 0.0)).mean(axis=2)
        self.least_bend: list[float] = [0.0, *bends.min(axis=0).tolist(), 0.0]
        self.most_bend: list[float] = [0.0, *bends.max(axis=0).tolist(), 0.0]

    def best(self, kind: str, fork: int) -> LimbPair | None:
        """Return the best reading of the path as a limb, if it has any."""
        if not (readings := sorted(self.readings(kind), reverse=True)):
            return None
        score, length, joints = readings[0]
        close = len(readings) > 1 and score - readings[1][0] < RIVAL_MARGIN
        return LimbPair(fork, self.path, joints, length, score, readings[1][2] if close else None)

    def readings(self, kind: str) -> Iterator[tuple[float, float, tuple[int, int, int]]]:
        """Yield the score, length and joints of each possible limb along the path."""
        for a, b, c in combinations(range(len(self.path) + 1), 3):
            upper, lower = self.gaps[a][b], self.gaps[b][c]
            shortest = max(MIN_SEGMENT_RATIO * max(upper, lower), MIN_SEGMENT * self.evidence.span)
            if min(upper, lower) > shortest:
                yield self.score(kind, a, b, c), upper + lower, (a, b, c)

    def score(self, kind: str, a: int, b: int, c: int) -> float:
        """Score the joints at these places on the path as root, middle and end of a limb."""
        evidence, last = self.evidence, len(self.path) - 1
        upper, lower = max(self.gaps[a][b], vec.TINY), max(self.gaps[b][c], vec.TINY)
        length = upper + lower
        score = LENGTH_WEIGHT * math.log(length / evidence.span)
        deviations = math.log(upper / lower / USUAL_PROPORTION) / PROPORTION_SPREAD
        score -= min(0.5 * deviations**2, MAX_PROPORTION_COST)
        score -= ASYMMETRY_COST * (self.uneven[a][b] + self.uneven[b][c]) / length

        # Little comes before a limb or after it, and its root is off the centre line.
        before = self.along[a] / length
        after = max(self.along[last] - self.along[c], 0.0) / length
        width = self.half_width[a] / length
        score -= LEAD_IN_COST * max(before - FREE_LEAD_IN[kind], 0.0)
        score -= min(LEAD_OUT_COST * max(after - FREE_LEAD_OUT, 0.0), MAX_LEAD_OUT_COST)
        score -= NARROW_COST * max(1.0 - width / MIN_HALF_WIDTH[kind], 0.0)

        # Joints inside a segment are twist bones, which never bend.
        for inner in (*range(a + 1, b), *range(b + 1, c)):
            if not evidence.names[self.path[inner][0]].twist:
                bend = min(self.most_bend[inner] / INNER_BEND_PER_COST, MAX_INNER_BEND_COST)
                fingers = INNER_FINGERS_COST if self._has_fingers(inner) else 0.0
                score -= INNER_JOINT_COST + bend + fingers
        if kind == "leg":
            if c <= last and c - 1 > b and self.gaps[c - 1][c] < FIRST_ANKLE_RANGE * lower:
                score -= 0.0 if evidence.names[self.path[c - 1][0]].twist else FIRST_ANKLE_COST
            if c < last and self.least_bend[c] > MIN_ANKLE_BEND:
                score += ANKLE_BEND_SCORE
            if self.least_bend[b] > MAX_STRAIGHT_KNEE:
                score -= BENT_KNEE_COST
        elif c <= last and self._has_fingers(c):
            score += HAND_FINGERS_SCORE

        for index, role in zip((a, b, c), LIMB_ROLES[kind], strict=True):
            if index > last:
                score -= NO_END_BONE_COST
                continue
            pair = self.path[index]
            score += NAME_WEIGHT * sum(evidence.names[bone].evidence(role) for bone in pair) / 2
            if index > 0 and self._named(index - 1, role) and self._named(index, role):
                score -= REPEATED_NAME_COST
            if not any(evidence.skeleton.deforms(bone) for bone in pair):
                score -= NO_SKIN_COST
        return float(score)

    def _named(self, index: int, role: str) -> bool:
        return self.evidence.names[self.path[index][0]].evidence(role) == 1

    def _has_fingers(self, index: int) -> bool:
        children = self.evidence.skeleton.children
        return sum(bool(children[child]) for child in children[self.path[index][0]]) >= MIN_FINGERS
