"""Choose the hip, knee and ankle of an animal's leg among the joints from its trunk to its toe."""

import math
from itertools import combinations

import numpy as np

from ...math import vec
from ...math.vec import Array
from .digits import find_toe
from .evidence import Evidence
from .model import Limb

# Each cue adds to a score. Heights and lengths are shares of the leg's.
MIN_SEGMENT_RATIO = 0.25  # of the other segment; a shorter one is a helper at a joint
LENGTH_WEIGHT = 2.0  # on the log of the two segments' length
PROPORTION_SPREAD = 0.5  # the standard deviation of the log of upper over lower segment
FREE_ABOVE, ABOVE_COST = 0.25, 8.0  # a shoulder blade may be this long
FREE_BELOW, BELOW_COST = 0.45, 8.0  # and a cannon with its hoof this long
NARROW, NARROW_COST = 0.6, 5.0  # of the knees' width: a bone that starts further in is a girdle
SPRAWL = 0.25  # of the segment's length; but a lizard's thigh starts this far out, and goes further
RISING_COST = 2.5  # for a segment that climbs, as a collar bone does from the breastbone
SKIPPED_COST, SKIPPED_BEND = 0.4, np.radians(10)  # for a joint inside a segment, and each such bend
KNEE_SCORE, CLEAR_BEND = 0.8, 0.3  # for a knee that points ahead, or an elbow back, by this sine
NO_FOOT_COST = 2.5
NAME_SCORE = 0.6  # small, as animal rigs call a shin anything from "UpperLeg" to "ankle"
GIRDLE_NAME_COST = 2.0
_ROLES = (("thigh", "upper_arm"), ("shin", "forearm"), ("foot", "hand"))


def leg_along(evidence: Evidence, bones: tuple[int, ...], left: Array, bend: float) -> Limb | None:
    """Make a leg from a path of bones that ends on the floor, with Z up. Its side is not set.

    `left` is the body's left, (3,). `bend` is 1 for a hind leg, whose knee points ahead, -1 for a
    foreleg, and 0 for any other.
    """
    points = np.vstack([evidence.joints[0, list(bones)], evidence.tips[0, bones[-1]]])
    fork = evidence.joints[0, evidence.skeleton.parents[bones[0]]]
    marked = evidence.is_end(bones[-1]) and len(bones) > 2
    count = len(bones) - marked  # of the bones, without one that only marks the end
    path = _Path(evidence, bones[:count], points[: count + 1], np.abs((points - fork) @ left))
    readings = [
        (path.score(a, b, c) + bend * KNEE_SCORE * path.knee(a, b, c, left), a, b, c)
        for a, b, c in combinations(range(count + 1), 3)
        if path.is_limb(a, b, c)
    ]
    if not readings:
        return None
    _, hip, knee, ankle = max(readings)
    if ankle == count and not marked:
        return Limb("leg", "L", bones[hip], bones[knee], None)
    toe = find_toe(evidence, bones[ankle], list(bones[ankle + 1 :]))
    return Limb("leg", "L", bones[hip], bones[knee], bones[ankle], toe)


class _Path:
    """The joints of one leg, with the end of its last bone, and their distances from the spine."""

    def __init__(
        self, evidence: Evidence, bones: tuple[int, ...], points: Array, widths: Array
    ) -> None:
        self.names = [evidence.names[bone] for bone in bones]
        self.points, self.widths = points, widths
        self.gaps: list[list[float]] = vec.norm(points[:, None] - points).tolist()
        steps = np.diff(points, axis=0)
        self.bends = [0.0, *vec.angle(steps[:-1], steps[1:]).tolist()]
        self.size = max(each[-1] for each in self.gaps)

    def is_limb(self, a: int, b: int, c: int) -> bool:
        upper, lower = self.gaps[a][b], self.gaps[b][c]
        return min(upper, lower) > MIN_SEGMENT_RATIO * max(
            upper, lower, MIN_SEGMENT_RATIO * self.size
        )

    def knee(self, a: int, b: int, c: int, left: Array) -> float:
        """Rate how clearly the joint `b` points ahead, from -1 to 1."""
        upper, lower = vec.unit(np.diff(self.points[[a, b, c]], axis=0))
        return float(np.clip(vec.cross(upper, lower) @ left / CLEAR_BEND, -1, 1))

    def score(self, a: int, b: int, c: int) -> float:
        upper, lower, heights = self.gaps[a][b], self.gaps[b][c], self.points[:, 2]
        score = LENGTH_WEIGHT * math.log((upper + lower) / self.size)
        score -= 0.5 * (math.log(upper / lower) / PROPORTION_SPREAD) ** 2
        beside = [n for n in range(a + 1) if self._inward(n, n + 1) == 0] or [a]
        score -= ABOVE_COST * max(self.gaps[beside[0]][a] / self.size - FREE_ABOVE, 0.0)
        below = (heights[c] - heights.min()) / self.size
        score -= BELOW_COST * max(below - FREE_BELOW, 0.0)
        score -= NARROW_COST * self._inward(a, b)
        score -= RISING_COST * max((heights[b] - heights[a]) / upper, 0.0)
        # A foot lies along the floor, and a shin does not.
        score -= RISING_COST * max(1 - 2 * (heights[b] - heights[c]) / lower, 0.0)
        for inner in (*range(a + 1, b), *range(b + 1, c)):
            if not self.names[inner].twist and self.gaps[inner][inner + 1] > vec.TINY:
                score -= SKIPPED_COST * (1 + self.bends[inner] / SKIPPED_BEND)
        if c == len(self.names):
            score -= NO_FOOT_COST
        for index, roles in zip((a, b, c), _ROLES, strict=True):
            if index < len(self.names):
                score += NAME_SCORE * (self.names[index].part in roles)
                score -= GIRDLE_NAME_COST * self.names[index].twist
        return float(score - GIRDLE_NAME_COST * (self.names[a].part == "clavicle"))

    def _inward(self, a: int, b: int) -> float:
        """Rate how much nearer the spine the segment from `a` to `b` starts, from 0 to 1."""
        wanted = min(NARROW * self.widths[b], SPRAWL * self.gaps[a][b])
        return float(max(1 - self.widths[a] / wanted, 0.0)) if wanted > vec.TINY else 1.0
