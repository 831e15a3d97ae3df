"""Work out how a rig's bones are turned from the joints of a PoseDriverConnect file, and its unit.

The file shows a source joint's rest in its parent, and only the place of a driven one. That can
never settle a driven joint's own axes. So each rule by which Blender's importers turn bones is
tried, and a bone is in doubt if the rules that fit the file disagree on it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np

from ..errors import PosewrightError, listing
from ..math import affine, quat, vec
from ..math.vec import Array
from .joints import Bones

_NOISE = math.radians(0.05)  # of a rest that has been through a file and single precision
_MISFIT = math.radians(1)  # a joint that is further from its bone gets a warning
_GROSS = math.radians(20)  # if most are further than this, it is another skeleton
_MOST_COST = math.radians(45)  # of one joint, so that a few in another pose cannot outvote the rest
_RIVAL_SHARE, _RIVAL_GAP = 1.25, math.radians(0.5)  # a rule fits if its cost is this near the least
_SHORT = 2e-3  # share of the file's longest offset, below which one has no direction
_LEAST_OFFSET = 1e-3  # centimetres
_SAME_LENGTH = 0.01  # share by which two lengths may differ
_MOST_BONES = 0.75  # the share that must show an importer's mark, as some may have been edited
_NEARLY_ALL = 0.9  # the same, for a mark that many bones have by nature
_MOST_AIM = math.radians(65)  # between a direction and the axis that it is snapped to


def _frame(x: Array, y: Array) -> Array:
    return np.array([x, y, np.cross(x, y)], float).T


_X, _Y, _Z = np.eye(3, dtype=int)
# Every choice of primary and secondary axis, the default first.
_SQUARE_TURNS = [
    _frame(first * x, second * y)
    for (x, y), first, second in product(permutations((_X, _Y, _Z), 2), (1, -1), (1, -1))
]
# The turns by which an importer aims each bone along the axis that is nearest to its children.
_FBX_AIMS = np.array([_frame(_Y if y[0] else _X, y) for y in (_Y, _X, -_X, -_Y, _Z, -_Z)])
_GLTF_AIMS = np.array(
    [_frame(*pair) for pair in ((_X, _Y), (_Z, _X), (-_Z, -_X), (_X, -_Y), (_X, -_Z))]
)


@dataclass(frozen=True, eq=False)
class Fit:
    """How a rig stands to a file. Each list has names of bones."""

    axes: Array  # (B, 3, 3), as `Joint.axes`
    unit: float  # the file's centimetre, in the armature's units
    size: float  # of the rig against the file's skeleton, where that is no change of unit
    orders: list[list[int]]  # for each solver, which of its matrices each source bone has
    known: int | None  # which of the known axes were taken
    doubted: list[str]
    misfits: list[str]
    zeroed: list[str]
    unordered: list[int]  # the solvers whose source joints rest alike


@dataclass(frozen=True, eq=False)
class _Rule:
    axes: Array
    guessed: Array  # (B,) where it allows other axes too
    likely: bool = True  # the rig shows no sign against it


def has_fbx_lengths(bones: Bones, or_no_leaves: bool = False) -> bool:
    """Tell whether the bones are as long as Blender's older FBX importer makes them.

    That is the mean distance to their children, or for one with none its parent's length. If leaf
    bones were ignored, no bone need be of the second kind, which `or_no_leaves` allows.
    """
    below, count = bones.parents >= 0, len(bones.names)
    children = np.bincount(bones.parents[below], minlength=count)
    total = np.bincount(bones.parents[below], vec.norm(bones.local[below, :3, 3]), count)
    wanted = np.where(children, total / np.maximum(children, 1), bones.lengths[bones.parents])
    kinds = (children > 0) & (total > 0), (children == 0) & below
    inner, leaves = (np.isclose(bones.lengths, wanted, 1e-3, 0)[each] for each in kinds)
    marked = leaves.any() or (or_no_leaves and inner.all())
    return bool(len(inner) and inner.mean() >= _MOST_BONES and marked)


def _is_aimed_freely(bones: Bones) -> bool:
    """Tell whether an importer seems to have pointed each bone at the middle of its children.

    The FBX importer's Force Connect Children ends it there. With the glTF importer's Temperance
    or Fortune, it is as long as the way to the nearest.
    """
    offsets, count, below = bones.local[:, :3, 3], len(bones.names), bones.parents >= 0
    away = below & (vec.norm(offsets) > _SHORT * bones.lengths[bones.parents])
    middles, nearest = np.zeros((count, 3)), np.full(count, np.inf)
    np.add.at(middles, bones.parents[below], offsets[below])
    np.minimum.at(nearest, bones.parents[away], vec.norm(offsets[away]))
    children = np.maximum(np.bincount(bones.parents[below], minlength=count), 1)
    ends = vec.norm(middles / (children * bones.lengths)[:, None] - _Y) < _SHORT
    points = (vec.angle(middles, _Y * 1.0) < _MOST_AIM) & np.isclose(
        bones.lengths, nearest, 1e-3, 0
    )
    return bool(away.any() and (ends | points)[np.isfinite(nearest)].mean() >= _NEARLY_ALL)


def _is_aimed(bones: Bones) -> bool:
    """Tell whether Y is the axis of most bones that is nearest to one of their children."""
    offsets = bones.local[:, :3, 3]
    away = (bones.parents >= 0) & (vec.norm(offsets) > _SHORT * bones.lengths[bones.parents])
    along = away & (offsets[:, 1] >= np.abs(offsets).max(axis=1))
    return len({*bones.parents[along]}) >= _MOST_BONES * len({*bones.parents[away]})


def _turn(first: Array, second: Array) -> Array:
    """Return the angles between (..., 3, 3) rotations."""
    chord = np.linalg.norm(first - second, axis=(-2, -1)) / math.sqrt(8)
    angles: Array = 2 * np.arcsin(np.minimum(chord, 1.0))
    return angles


class _Evidence:
    """The file's rests, each paired with every bone that it may be of.

    Epic's exporter sorts a solver's names but not its matrices, so any may be of any source.
    """

    def __init__(
        self, bones: Bones, sources: Sequence[Mapping[str, Array]], driven: Mapping[str, Array]
    ) -> None:
        self.bones, self.sizes = bones, [len(each) for each in sources]
        pairs = [pair for each in sources for pair in product(each, each.values())]
        self.starts = np.cumsum([0, *(size**2 for size in self.sizes)])
        self.is_source = np.arange(len(pairs) + len(driven)) < len(pairs)
        names, rests = zip(*pairs, *driven.items(), strict=True)
        self.bone = np.array([bones.index[name] for name in names])
        self.parent, self.local = bones.parents[self.bone], bones.local[self.bone]
        self.offset, self.rotation = (
            np.array(rests)[:, :3, 3],
            quat.to_matrix(affine.rotation_of(np.array(rests))),
        )
        self.theirs, self.ours = vec.norm(self.offset), vec.norm(self.local[:, :3, 3])
        self.short = max(_SHORT * self.theirs.max(), _LEAST_OFFSET)
        # A top bone is placed in the armature, which need not be its joint's parent.
        placed = (self.parent >= 0) | ~self.is_source
        self.directed = placed & (self.theirs > self.short) & (self.ours > 0)
        self.unit, self.size = self._unit()
        self.apart = placed & (self.ours / self.unit > self.short)
        self.zeroed = self.apart & (self.theirs < self.short / 10)
        self.directed &= self.apart
        self.turned = self.is_source & placed & ~self.zeroed
        longer = np.maximum(
            np.maximum(self.theirs, self.ours / self.unit), self.short / _SAME_LENGTH
        )
        gaps = np.abs(self.theirs - self.ours / self.unit) / longer
        self.stretch = np.where(placed & ~self.zeroed, gaps, 0.0)

    def blocks(self, values: Array) -> Iterator[Array]:
        """Yield each solver's part of the pairs' values, by bone and by matrix."""
        for start, size in zip(self.starts, self.sizes, strict=False):
            yield values[start : start + size**2].reshape(size, size)

    def chosen(self, orders: Sequence[Sequence[int]]) -> Array:
        """Return the pairs that hold, if each solver's bones have its matrices in this order."""
        every = np.arange(len(self.bone))
        own = [b[range(len(b)), order] for b, order in zip(self.blocks(every), orders, strict=True)]
        pairs: Array = np.concatenate([*own, every[~self.is_source]])
        return pairs

    def orders_by_length(self) -> list[list[int]]:
        return [
            np.argsort(theirs[0])[np.argsort(np.argsort(ours[:, 0]))].tolist()
            for ours, theirs in zip(self.blocks(self.ours), self.blocks(self.theirs), strict=True)
        ]

    def _unit(self) -> tuple[float, float]:
        pairs = self.chosen(self.orders_by_length())
        pairs = pairs[self.directed[pairs] & (self.parent[pairs] >= 0)]
        if not len(pairs):
            return self.bones.centimetre, 1.0
        ratios = np.sort(self.ours[pairs] / self.theirs[pairs])
        middle = float(ratios[len(ratios) // 2])
        usual = min((self.bones.centimetre, 1.0, 0.01), key=lambda u: abs(math.log(middle / u)))
        alike = np.isclose(ratios, middle, _SAME_LENGTH / 10, 0).mean() > 0.5
        # A body of other proportions takes the moves as they are, as it would in Maya.
        near = abs(math.log(middle / usual)) < (_SAME_LENGTH / 10 if alike else math.log(2))
        return (usual, 1.0) if near else (middle, middle / usual)

    def errors(self, own: Array, above: Array, pairs: Array | slice = slice(None)) -> Array:
        """Return the angles, (2, ...), by which directions and rotations miss with these axes."""
        local = above @ self.local[pairs, :3]
        directions = vec.angle(*np.broadcast_arrays(local[..., 3], self.offset[pairs]))
        turns = _turn(local[..., :3] @ own.swapaxes(-1, -2), self.rotation[pairs])
        found = directions * self.directed[pairs], turns * self.turned[pairs]
        errors: Array = np.maximum(np.array(np.broadcast_arrays(*found)) - _NOISE, 0.0)
        return errors

    def judge(self, axes: Array) -> tuple[float, list[list[int]], Array]:
        """Return what these axes cost, the best order for each solver, and each pair's errors."""
        errors = self.errors(axes[self.bone], np.concatenate([axes, [np.eye(3)]])[self.parent])
        costs = np.minimum(errors, _MOST_COST).sum(axis=0)
        orders = list(map(_cheapest_order, self.blocks(costs + self.stretch)))
        return float(costs[self.chosen(orders)].sum()), orders, errors

    def is_another_skeleton(self, orders: Sequence[Sequence[int]], errors: Array) -> bool:
        """Tell whether most of what `judge` has compared is far off."""
        pairs = self.chosen(orders)
        compared = self.directed[pairs].sum() + self.turned[pairs].sum()
        return bool((errors[:, pairs] > _GROSS).sum() > compared / 2)


def _cheapest_order(costs: Array) -> list[int]:
    """Give each row a column, the cheapest pairs first. A tie keeps the order as it is."""
    left, order = costs + _NOISE * (1 - np.eye(len(costs))), [0] * len(costs)
    for _ in order:
        row, column = divmod(int(left.argmin()), len(costs))
        order[row], left[row], left[:, column] = column, np.inf, np.inf
    return order


def _aimed_rule(evidence: _Evidence, pairs: Array, aims: Array, by_fbx: bool) -> _Rule:
    """Narrow down which of the `aims` each bone has. One with no children has its parent's."""
    bones, count = evidence.bones, len(aims)
    ties = {}  # by bone: the cost of each of its parent's aims with each of its own
    inherits = ~np.isin(np.arange(len(bones.names)), bones.parents) & (bones.parents >= 0)
    if by_fbx:  # one that has lost a leaf was aimed at it, and is as long as the way there
        inherits &= np.isclose(bones.lengths, bones.lengths[bones.parents], 1e-3, 0)
    for bone in np.flatnonzero(inherits).tolist():
        ties[bone] = math.tau * (1 - np.eye(count))
    for pair in pairs[evidence.parent[pairs] >= 0]:
        costs = evidence.errors(aims[None], aims[:, None], pair).sum(axis=0)
        bone = int(evidence.bone[pair])
        ties[bone] = ties.get(bone, 0.0) + costs

    allowed, before = np.ones((len(bones.names), count), bool), -1
    while before != (before := int(allowed.sum())):
        for bone, costs in sorted(ties.items(), key=lambda row: row[1].min()):
            above = bones.parents[bone]
            left = np.where(np.outer(allowed[above], allowed[bone]), costs, np.inf)
            fitting = left <= left.min() + _MISFIT
            allowed[above], allowed[bone] = fitting.any(axis=1), fitting.any(axis=0)

    chosen = allowed.argmax(axis=1)
    for bone in np.flatnonzero(bones.parents >= 0).tolist():
        above = chosen[bones.parents[bone]]
        # The guess is that a joint is turned as little from its parent as it can be.
        orients = _turn(aims[above] @ bones.local[bone, :3, :3], aims) * _NOISE
        costs = orients + (ties[bone][above] if bone in ties else 0.0)
        chosen[bone] = np.where(allowed[bone], costs, np.inf).argmin()
    return _Rule(aims[chosen], (allowed.sum(axis=1) > 1) | (not by_fbx), by_fbx)


def _rules(evidence: _Evidence) -> Iterator[_Rule]:
    bones = evidence.bones
    for turn in _SQUARE_TURNS:
        yield _Rule(np.tile(turn, (len(bones.names), 1, 1)), np.zeros(len(bones.names), bool))
    if _is_aimed(bones):
        by_fbx = has_fbx_lengths(bones, or_no_leaves=True)
        listed, by_length = (
            [list(range(size)) for size in evidence.sizes],
            evidence.orders_by_length(),
        )
        for orders in [listed] + [by_length] * (by_length != listed):
            yield _aimed_rule(evidence, evidence.chosen(orders), _FBX_AIMS, by_fbx)
            yield _aimed_rule(evidence, evidence.chosen(orders), _GLTF_AIMS, False)


def fit_axes(
    bones: Bones,
    sources: Sequence[Mapping[str, Array]],
    driven: Mapping[str, Array],
    known: Sequence[Array] = (),
) -> Fit:
    """Fit a rig to the (4, 4) rests, by bone, of each solver's sources and of the driven joints.

    The first of the `known` axes, each (B, 3, 3), that fits is taken in place of any rule. If
    nothing fits, the first is taken all the same, and with none the file is refused.
    """
    evidence = _Evidence(bones, sources, driven)
    rules = [*(_Rule(axes, np.zeros(len(axes), bool)) for axes in known), *_rules(evidence)]
    judged = [evidence.judge(rule.axes) for rule in rules]
    most = min(cost for cost, _, _ in judged) * _RIVAL_SHARE + _RIVAL_GAP
    best, *rivals = (number for number, (cost, _, _) in enumerate(judged) if cost <= most)
    is_other = evidence.is_another_skeleton(*judged[best][1:])
    best = 0 if is_other and known else best
    rule, (_, orders, errors) = rules[best], judged[best]
    pairs = evidence.chosen(orders)

    def named(which: Array) -> list[str]:
        return list(dict.fromkeys(bones.names[each] for each in evidence.bone[pairs[which[pairs]]]))

    if is_other and not known:
        raise PosewrightError(
            f"its joints, such as {listing(named((errors > _GROSS).any(axis=0))[:3])}, rest "
            "otherwise than the bones of those names. If it is this character's, set Original in "
            "the Export panel to the FBX that Maya wrote."
        )
    # Such an importer may turn a bone in any way, so that a rule can fit the file by chance.
    doubted = rule.guessed | (best >= len(known) and _is_aimed_freely(bones))
    for other in (rules[each] for each in rivals if best >= len(known) and rules[each].likely):
        doubted |= other.guessed | (_turn(other.axes, rule.axes) > _MISFIT)
    fitting = (errors <= _MISFIT).all(axis=0) & (evidence.stretch <= _SAME_LENGTH)
    # A helper at its parent's head shows nothing, and is taken to be like the others.
    helpers = ~evidence.is_source
    usual = 2 * (helpers & evidence.zeroed).sum() > (helpers & evidence.apart).sum()
    zeroed = helpers & (evidence.zeroed | (usual & (evidence.theirs < evidence.short / 10)))
    return Fit(
        axes=rule.axes,
        unit=evidence.unit,
        size=evidence.size,
        orders=orders,
        known=best if best < len(known) else None,
        doubted=[bones.names[each] for each in np.flatnonzero(doubted).tolist()],
        misfits=named(~fitting),
        zeroed=named(zeroed),
        unordered=[
            number
            for number, block in enumerate(evidence.blocks(fitting))
            if (block[:, orders[number]] & block[:, orders[number]].T).sum() > len(block)
        ],
    )
