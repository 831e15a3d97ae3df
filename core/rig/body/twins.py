"""Find the branches of a skeleton that come in a left and a right, however it is turned."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ...math import vec
from .evidence import Evidence

TwinPath: TypeAlias = tuple[tuple[int, int], ...]  # matching bones, from their fork to their tips

MAX_MISMATCH = 0.2  # of a branch's length, by which its twin may differ
# Four equal legs may hang from one bone. These small costs pair each with the one opposite.
OFF_CENTRE_COST = 0.3  # for the difference in their distances from the skeleton's middle
APART_COST = 0.02  # for the distance between them
MIN_INNER_TWINS = 0.25  # of a path's length; shorter twins within it are toes or feathers
EVEN = 1e-3  # of a path's length: sides that differ by less are the same
MAX_BRANCHES = 32  # the longest at one fork; bounds the search on rigs with hair or feathers


def twin_paths(evidence: Evidence) -> list[TwinPath]:
    """List every path down two matching branches, from the bone where they part to their tips.

    Bones that move no skin are left out, but for those that mark where a bone ends.
    """
    skeleton, children = evidence.skeleton, _live_children(evidence)
    found: list[TwinPath] = []
    inside: set[int] = set()
    for fork in skeleton.order:
        if fork in inside or len(children[fork]) < 2:
            continue
        growing: list[TwinPath] = [(pair,) for pair in _match(evidence, children[fork])]
        for path in growing:
            a, b = path[-1]
            if onward := _match(evidence, children[a], children[b]):
                growing += [(*path, pair) for pair in onward]
            else:
                found.append(path)
            # A neck and a tail can match by chance, so only named twins hide the forks within them.
            if _are_named_twins(evidence, a, b):
                inside |= {a, b}
    return _without_halves(evidence, found)


def _without_halves(evidence: Evidence, paths: list[TwinPath]) -> list[TwinPath]:
    """Drop the paths that pair a body's front half with its back, each with twins of its own."""
    offsets, through = np.array(evidence.offsets), dict[int, list[int]]()
    sides = [offsets[np.array(path)] for path in paths]
    lengths = [float(each[1:].sum()) for each in sides]
    depths = [len(evidence.skeleton.above(path[0][0])) for path in paths]
    uneven = [float(np.ptp(each, axis=1).sum() / max(each.sum(), vec.TINY)) for each in sides]
    for row, path in enumerate(paths):
        for bone in (bone for pair in path for bone in pair):
            through.setdefault(bone, []).append(row)

    def is_half(row: int) -> bool:
        return any(
            depths[inner] > depths[row]
            and lengths[inner] > MIN_INNER_TWINS * lengths[row]
            and uneven[inner] < uneven[row] + EVEN
            for tip in paths[row][-1]
            for inner in through[tip]
        )

    return [path for row, path in enumerate(paths) if not is_half(row)]


def _are_named_twins(evidence: Evidence, a: int, b: int) -> bool:
    return {evidence.names[a].side, evidence.names[b].side} == {"L", "R"}


def _live_children(evidence: Evidence) -> dict[int, list[int]]:
    skeleton = evidence.skeleton
    live = set(skeleton.with_ancestors(filter(skeleton.deforms, skeleton.order)))
    found = {}
    for bone, children in skeleton.children.items():
        kept = [child for child in children if child in live]
        if len(kept) > 1 and skeleton.skin is None:
            kept = [child for child in kept if not evidence.names[child].control]
        if not kept and len(children) == 1 and not evidence.names[children[0]].control:
            kept = children * (bone in live)
        found[bone] = sorted(kept, key=lambda child: -evidence.reach[child])[:MAX_BRANCHES]
    return found


def _match(
    evidence: Evidence, first: Sequence[int], second: Sequence[int] | None = None
) -> list[tuple[int, int]]:
    """Pair bones of `first` with bones of `second`, or else with each other, best match first."""
    others = first if second is None else second
    if not first or not others:
        return []
    if second is not None and len(first) == len(second) == 1:
        return [(first[0], second[0])] * bool(_mismatch(evidence, first[0], second[0]) < 1)
    joints, rows = evidence.joints[0], []
    middle = joints.mean(axis=0)
    for row, a in enumerate(first):
        for b in others[row + 1 :] if second is None else others:
            side = evidence.names[a].side
            if (side and side == evidence.names[b].side) or (cost := _mismatch(evidence, a, b)) > 1:
                continue
            ends = np.array(
                [joints[evidence.skeleton.below(each) or [each]][-1] for each in (a, b)]
            )
            uneven = OFF_CENTRE_COST * np.ptp(vec.norm(ends - middle))
            placing = (uneven + APART_COST * vec.norm(ends[0] - ends[1])) / evidence.span
            rows.append((not _are_named_twins(evidence, a, b), cost * MAX_MISMATCH + placing, a, b))
    pairs: list[tuple[int, int]] = []
    for *_, a, b in sorted(rows):
        if not any(a in pair or b in pair for pair in pairs):
            pairs.append((a, b))
    return pairs


def _mismatch(evidence: Evidence, a: int, b: int) -> float:
    """Say how unlike two branches are in length: 0 if they are the same, and over 1 if no twins."""
    offsets, reach = evidence.offsets, evidence.reach
    difference = abs(offsets[a] - offsets[b]) + abs(reach[a] - reach[b])
    length = max(offsets[a] + reach[a], offsets[b] + reach[b], vec.TINY)
    return difference / length / MAX_MISMATCH
