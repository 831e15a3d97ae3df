"""Find the pairs of limbs that a body stands on, and which way is up for one on four or more."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...math import vec
from ...math.vec import Array
from .evidence import Evidence
from .twins import TwinPath, twin_paths

# Lengths are shares of a limb's, from its highest joint to its tip.
FLOOR_REACH = 0.15  # from the floor: a leg ends below this and starts above it
RAISED_FOOT = 0.4  # the other leg of its pair may be this high, in a rest that is mid-stride
SPRAWL = 2.0  # a limb counts as at most this many times its height, or a low wing would reach
SHORTEST_LEG = 0.35  # of the tallest; lower twins on the floor are toes or fins
LONGEST_LEG = 1.6  # of the next longest; beside four legs, a longer limb on the floor is a wing
OWN_SHARE = 0.6  # a path with less than this to itself is another toe of the same leg
SAME_PLACE = 0.05  # two legs whose feet are this close are one leg and its copy
MIN_PARALLEL = 0.5  # the cosine between two pairs' left-to-right; rules out a neck with a tail

# What makes four legs a quadruped's.
UPRIGHT_COSINE = 0.7  # of the trunk's angle from up; a steeper one is an ape's with long arms
MIN_WHEELBASE = 0.3  # from hind to fore feet; nearer pairs are a biped's legs and its coat
MAX_LENGTH_RATIO = 1.9  # of fore and hind legs; beyond it, one pair is a wing that droops
MAX_SUNK = 0.2  # the share of all joints that may be under the floor, such as a hanging tail's
MAX_LEAN = np.radians(25)  # of the legs together, seen from the side
MAX_PAIR_LEAN = np.radians(40)  # of either pair of a quadruped
MIN_HEIGHT_RATIO = 0.55  # of the two pairs of a tipped body; shorter forelimbs are a biped's arms
SHORT_ARMS = 0.7  # of the longer pair; a tipped body with a shorter one is reported as a doubt
BIPED_LEAN = np.radians(12)  # legs that would lean more, and stand straighter as they are, do so
Z_UP_BONUS = 2.0  # on the score of standing as it is, so that raised wings never win over legs

# A slope under the feet that is kept, since the rest was modelled so.
LEVEL_ON_SKIN = 0.05  # limb lengths between the lowest and the highest pair of soles
LEVEL_ON_JOINTS = np.radians(12)  # with no skin, as last joints are at any height above the soles
LEVEL_ACROSS = 0.03  # the sine of the roll of the more level pair of hips or shoulders
MAX_TRIED = 10  # the longest limbs, of which each two are tried as hind and fore legs


@dataclass(frozen=True, eq=False)
class LegPair:
    """Two matching limbs that reach the floor. Points are in the world, (2, 3), one for each."""

    path: TwinPath
    tops: Array  # the highest joints
    feet: Array  # under the last joints, as low as the limbs go

    @property
    def length(self) -> float:
        return float(vec.norm(self.tops - self.feet).mean())

    @property
    def rise(self) -> Array:
        """Return the vector from between the feet to between the tops, (3,)."""
        rise: Array = (self.tops - self.feet).mean(axis=0)
        return rise

    @property
    def across(self) -> Array:
        """Return the unit vector from the second limb to the first, (3,)."""
        return vec.unit(self.tops[0] - self.tops[1] + (self.feet[0] - self.feet[1]) * SAME_PLACE)


@dataclass(frozen=True, eq=False)
class Stance:
    """How a body stands on four or more legs."""

    up: Array  # (3,) in the world
    pairs: list[LegPair]
    # The one pair that it stands on as it rests, if that would do for a biped's legs.
    biped_legs: TwinPath | None = None
    is_doubtful: bool = False  # it is more likely tipped, but could be a biped with short arms


class Limbs:
    """The twin limbs of a skeleton, ready to be stood on a floor in any direction."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, skin = evidence, evidence.skeleton.skin
        paths = [path for path in twin_paths(evidence) if _may_be_leg(evidence, path)]
        self.paths = sorted(paths, key=lambda path: -self._along(path))
        # The points that can touch the floor, and the bone that each is on.
        poses, bones = evidence.joints.shape[:2]
        owners = np.tile(np.arange(bones), poses)
        marks = np.array([name.end for name in evidence.names])[:, None]  # their tails are made up
        tips = np.where(marks, evidence.joints, evidence.tips).reshape(-1, 3)
        ends = (skin.points, skin.owners) if skin else (tips, owners)
        self._points = np.concatenate([evidence.joints.reshape(-1, 3), ends[0]])
        owners = np.concatenate([owners, ends[1]])
        self._rows = {
            bone: np.flatnonzero(owners == bone) for bone in {b for p in paths for b in np.ravel(p)}
        }

    def _along(self, path: TwinPath) -> float:
        return sum(self.evidence.offsets[bone] for bone, _ in path[1:])

    def standing(self, up: Array) -> list[LegPair]:
        """Return the pairs that reach the floor if `up`, (3,), is up, the longest first."""
        pairs = [self._pair(path, up) for path in self.paths]
        if not pairs:
            return []
        floor = min(float((pair.feet @ up).min()) for pair in pairs)
        if self.evidence.skeleton.skin is None:  # an importer's tails may go through the floor
            floor = float((self.evidence.joints[:, [p.path[-1] for p in pairs]] @ up).min())
        found: list[LegPair] = []
        for pair in pairs:
            gaps, height = pair.feet @ up - floor, float((pair.tops @ up).mean()) - floor
            size = min(pair.length, SPRAWL * height)
            first, last = self.evidence.joints[0, [pair.path[0], pair.path[-1]]].mean(axis=1) @ up
            reaches = gaps.min() < FLOOR_REACH * size and gaps.max() < RAISED_FOOT * size
            hangs = FLOOR_REACH * pair.length < min(height, first - last)
            if reaches and hangs and not any(self._excludes(other, pair) for other in found):
                found.append(pair)
        tallest = max((float(pair.rise @ up) for pair in found), default=0.0)
        found = [pair for pair in found if pair.rise @ up > SHORTEST_LEG * tallest]
        if len(found) > 2 and found[0].length > LONGEST_LEG * found[1].length:
            return found[1:]
        return found

    def _pair(self, path: TwinPath, up: Array) -> LegPair:
        joints = self.evidence.joints[0, np.array(path)]
        # Bones that lead out from the spine start on it, so they show nothing of the sides.
        widths = vec.norm(joints[:, 0] - joints[:, 1])
        heights = (joints @ up).mean(axis=1)
        top = np.where(widths > SAME_PLACE * self._along(path), heights, -np.inf).argmax()
        lows = []
        for bones in zip(*path, strict=True):
            points = self._points[np.concatenate([self._rows[bone] for bone in bones])]
            lows.append((points @ up).min())
        return LegPair(path, joints[top], joints[-1] + np.outer(lows - joints[-1] @ up, up))

    def _excludes(self, leg: LegPair, other: LegPair) -> bool:
        """Say whether `other` is only a part or a copy of `leg`."""
        bones = set(np.ravel(leg.path))
        own = tuple(pair for pair in other.path if not bones & {*pair})
        fork = self.evidence.skeleton.parents[other.path[0][0]]
        if fork in bones or self._along(own) < OWN_SHARE * self._along(other.path):
            return True
        apart = vec.norm((leg.feet - other.feet).mean(axis=0))
        return bool(apart < SAME_PLACE * leg.length)

    def stance(self) -> Stance | None:
        """Find how the skeleton stands on four or more legs, whichever way up it rests."""
        as_it_is = self.standing(vec.UP)
        best, score = None, 0.0
        if self._bears(pairs := _parallel(as_it_is), vec.UP):
            best, score = Stance(vec.UP, pairs), Z_UP_BONUS * _score(pairs, vec.UP)
        as_it_is = [pair for pair in as_it_is if abs(pair.across[2]) < LEVEL_ACROSS]
        for up in self._possible_ups():
            pairs = _parallel(self.standing(up))
            better = self._bears(pairs, up) and _score(pairs, up) > score
            if better and _is_balanced(pairs, up):
                best, score = Stance(up, pairs), _score(pairs, up)
        return best and self._levelled(best, as_it_is)

    def _possible_ups(self) -> list[Array]:
        """Return the normal of the plane through the tips of each two long pairs of limbs."""
        paths: list[TwinPath] = []
        for path in self.paths:
            own = tuple(pair for pair in path if not any(pair in other for other in paths))
            if len(paths) < MAX_TRIED and self._along(own) >= OWN_SHARE * self._along(path):
                paths.append(path)
        found: list[Array] = []
        for one, other in combinations((self.evidence.joints[0, np.array(p)] for p in paths), 2):
            sides = [(each[:, 0] - each[:, 1]).mean(axis=0) for each in (one, other)]
            across = sides[0] + sides[1] * np.sign(sides[0] @ sides[1])
            up = vec.unit(vec.cross(across, (one[-1] - other[-1]).mean(axis=0)))
            rises = np.array([(each[0] - each[-1]).mean(axis=0) for each in (one, other)])
            up = up * np.sign(rises.sum(axis=0) @ up)
            if (vec.unit(rises) @ up).min() > FLOOR_REACH:
                found.append(up)
        return found

    def _bears(self, pairs: list[LegPair], up: Array) -> bool:
        """Say whether these pairs hold a level trunk over the floor."""
        if len(pairs) < 2:
            return False
        hind, fore = _outermost(pairs)
        size, floor = pairs[0].length, min(float((pair.feet @ up).min()) for pair in pairs)
        trunk = vec.unit((fore.tops - hind.tops).mean(axis=0))
        sunk = self.evidence.joints[0] @ up < floor - FLOOR_REACH * size
        used = self.evidence.skeleton.skin.used if self.evidence.skeleton.skin else slice(None)
        return bool(
            abs(trunk @ up) < UPRIGHT_COSINE
            and max(hind.length / fore.length, fore.length / hind.length) < MAX_LENGTH_RATIO
            and vec.norm((fore.feet - hind.feet).mean(axis=0)) > MIN_WHEELBASE * size
            and sunk[used].mean() < MAX_SUNK
        )

    def _levelled(self, stance: Stance, as_it_is: list[LegPair]) -> Stance:
        """Tilt `up` until hind and fore feet are level, or take an axis where they nearly are."""
        up, paths = stance.up, [pair.path for pair in stance.pairs]
        for _ in range(4):  # the lowest point of a paw changes as it tilts
            hind, fore = _outermost([self._pair(path, up) for path in paths])
            lows = [pair.feet[(pair.feet @ up).argmin()] for pair in (hind, fore)]
            across = hind.across + fore.across * np.sign(hind.across @ fore.across)
            normal = vec.unit(vec.cross(across, lows[1] - lows[0]))
            up = normal * np.sign(normal @ up)
        axis = vec.AXES[vec.nearest_axis(up)]
        on_axis = [self._pair(path, axis) for path in paths]
        roll = min(abs(float(pair.across @ axis)) for pair in on_axis)
        level = vec.angle(up, axis) < LEVEL_ON_JOINTS and roll < LEVEL_ACROSS
        if self.evidence.skeleton.skin:
            lows = [(pair.feet @ axis).min() for pair in on_axis]
            level = level and np.ptp(lows) < LEVEL_ON_SKIN * on_axis[0].length
        pairs = on_axis if level else [self._pair(path, up) for path in paths]
        lengths = [pair.length for pair in pairs]
        unequal = len(pairs) == 2 and min(lengths) < (1 - FLOOR_REACH) * max(lengths)
        on_two = len(as_it_is) == 1 and as_it_is[0].path[0] == pairs[np.argmax(lengths)].path[0]
        on_two = on_two and _lean(as_it_is, vec.UP) < MAX_LEAN
        if stance.up is not vec.UP and _stands_better(as_it_is, stance.pairs, stance.up):
            return Stance(axis if level else up, pairs, as_it_is[0].path)
        if unequal and on_two and not level:
            gap = as_it_is[0].feet[:, 2].min() - self.evidence.skeleton.origin[2]
            # Feet on the origin were modelled to stand there.
            return Stance(up, pairs, as_it_is[0].path, abs(gap) > LEVEL_ON_SKIN * max(lengths))
        stunted = len(pairs) == 2 and min(lengths) < SHORT_ARMS * max(lengths)
        return Stance(axis if level else up, pairs, None, stunted and stance.up is not vec.UP)


def _may_be_leg(evidence: Evidence, path: TwinPath) -> bool:
    extra = sum(evidence.names[bone].part == "extra" for bone, _ in path)
    return len(path) > 1 and 2 * extra < len(path) and evidence.reach[path[0][0]] > 0


def _parallel(pairs: list[LegPair]) -> list[LegPair]:
    """Keep the pairs whose left and right agree with most of the others'."""
    if not pairs:
        return []
    across = np.array([pair.across for pair in pairs])
    agree = np.abs(across @ across.T) > MIN_PARALLEL
    return [pairs[row] for row in np.flatnonzero(agree[agree.sum(axis=1).argmax()])]


def _outermost(pairs: list[LegPair]) -> tuple[LegPair, LegPair]:
    """Return the two pairs whose feet are furthest apart, in no order."""
    return max(
        combinations(pairs, 2),
        key=lambda two: float(vec.norm((two[0].feet - two[1].feet).mean(axis=0))),
    )


def _lean(pairs: list[LegPair], up: Array) -> float:
    """Return the angle by which the legs slant together, to which a sprawl adds nothing."""
    aside = vec.norm(vec.reject(np.sum([pair.rise for pair in pairs], axis=0), up))
    return float(np.arcsin(min(float(aside) / sum(pair.length for pair in pairs), 1.0)))


def _score(pairs: list[LegPair], up: Array) -> float:
    """Score a way to stand by how high the legs hold the body, and how straight."""
    return sum(float(pair.rise @ up) for pair in pairs) * float(np.cos(_lean(pairs, up)))


def _is_balanced(pairs: list[LegPair], up: Array) -> bool:
    """Say whether the limbs are alike and under the body, as a biped's arms and legs are not."""
    heights = [float(pair.rise @ up) for pair in pairs]
    splayed = len(pairs) == 2 and max(_lean([pair], up) for pair in pairs) > MAX_PAIR_LEAN
    alike = min(heights) > MIN_HEIGHT_RATIO * max(heights)
    return alike and not splayed and _lean(pairs, up) < MAX_LEAN


def _stands_better(as_it_is: list[LegPair], pairs: list[LegPair], up: Array) -> bool:
    """Say whether the body already stands straighter on one pair, as a dinosaur does."""
    lean = _lean(pairs, up)
    return len(as_it_is) == 1 and lean > max(BIPED_LEAN, _lean(as_it_is, vec.UP))
