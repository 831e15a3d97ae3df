"""Make up the leg that an animal lacks, as the mirror image of the one across from it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...anim.skeleton import Skeleton, StandIn
from ...math import vec
from ...math.vec import Array
from .evidence import Evidence
from .standing import MAX_LENGTH_RATIO
from .twins import MAX_MISMATCH, TwinPath, twin_paths

MAX_PAIRS = 3  # the longest twins, each of which is tried as the whole pair of legs
MIN_WIDTH = 0.05  # limb lengths between twin joints that show where the body's middle is
OFF_CENTRE = 0.15  # of that width; a joint that is nearer the middle is on the trunk


def with_lone_limbs_mirrored(skeleton: Skeleton) -> Iterator[Skeleton]:
    """Yield the skeleton with stand-ins for a twin, once for each long limb that has none."""
    evidence, tried = Evidence(skeleton), set[int]()
    longest = {path[0]: path for path in twin_paths(evidence) if len(path) > 1}
    paths = sorted(longest.values(), key=lambda path: -evidence.reach[path[0][0]])
    for path in paths[:MAX_PAIRS]:
        for bone, centre, across in _lone_limbs(evidence, path):
            if bone not in tried:
                tried.add(bone)
                yield _mirrored(skeleton, bone, centre, across)


def _lone_limbs(evidence: Evidence, path: TwinPath) -> Iterator[tuple[int, Array, Array]]:
    """Yield the first bone of each lone limb about as long as `path`, and the plane between those.

    The plane is a world point and a unit normal, each (3,).
    """
    skeleton, reach = evidence.skeleton, np.array(evidence.reach)
    heads, length = skeleton.heads, reach[path[0][0]]
    apart = (
        pair for pair in heads[np.array(path)] if vec.norm(pair[0] - pair[1]) > MIN_WIDTH * length
    )
    if (twins := next(apart, None)) is None:
        return
    centre, span = twins.mean(axis=0), twins[0] - twins[1]
    across = vec.unit(span)
    aside = (heads - centre) @ across
    out = np.abs(aside) > OFF_CENTRE * vec.norm(span)
    long = (reach * MAX_LENGTH_RATIO > length) & (reach < MAX_LENGTH_RATIO * length)
    for bone in np.flatnonzero(out & long).tolist():
        parent = skeleton.parents[bone]
        if parent < 0 or out[parent]:
            continue
        opposite = vec.norm(heads - heads[bone] + 2 * aside[bone] * across) < abs(aside[bone])
        if not (opposite & (reach > (1 - MAX_MISMATCH) * reach[bone])).any():
            is_girdle = len(skeleton.children[parent]) == 1 and skeleton.parents[parent] >= 0
            yield parent if is_girdle else bone, centre, across


def _mirrored(skeleton: Skeleton, first: int, centre: Array, across: Array) -> Skeleton:
    """Add the mirror image of a branch, with the points of its skin that shape the sole."""

    def image(points: Array) -> Array:
        moved: Array = points - 2 * ((points - centre) @ across)[..., None] * across
        return moved

    bones, names = [first, *skeleton.below(first)], list(skeleton.names)
    added = np.arange(len(skeleton))
    added[bones] = len(skeleton) + np.arange(len(bones))
    names += [f"(mirror {number})" for number in added[bones]]
    heads, tails = image(skeleton.heads), image(skeleton.tails)
    whole = skeleton.with_stand_ins(
        [
            StandIn(names[added[b]], names[added[skeleton.parents[b]]], heads[b], tails[b])
            for b in bones
        ]
    )
    if skin := skeleton.skin:
        own = np.isin(skin.owners, bones)
        skin = replace(
            skin,
            points=np.vstack([skin.points, image(skin.points[own])]),
            owners=np.concatenate([skin.owners, added[skin.owners[own]]]),
            used=np.concatenate([skin.used, skin.used[bones]]),
        )
    return replace(whole, skin=skin)
