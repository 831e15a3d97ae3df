"""Tell an animal's front from its back, by its names, paws, head and hierarchy."""

import numpy as np

from ...math import vec
from ...math.vec import Array
from .. import names
from .evidence import Evidence
from .standing import LegPair

# Each cue votes from -1 to 1, times its weight.
SIDE_NAME_VOTE = 2.0
END_NAME_VOTE = 2.5  # for a head or a tail; with the paws, it outweighs mirrored side names
PAW_VOTE, CLEAR_PAW = 1.0, 0.08  # paws point ahead, clearly so by this many leg lengths
HEAD_VOTE = 0.8  # the head's end is the higher, and has the ears, horns and jaw
ROOT_VOTE = 0.5  # most skeletons are rooted at the hind legs
MIN_VOTE = 0.6  # a smaller total is reported as a guess
_ENDS = {1: frozenset(["head", "neck", "skull", "jaw"]), -1: frozenset(["tail"])}


def find_left(evidence: Evidence, pairs: list[LegPair], doubts: list[str]) -> Array:
    """Return the level left, (3,), of a body that stands with Z up. A guess goes in `doubts`."""
    signs = [np.sign(pair.across @ pairs[0].across) for pair in pairs]
    left = vec.unit(vec.FLAT * sum(s * pair.across for s, pair in zip(signs, pairs, strict=True)))
    ahead, joints = vec.cross(left, vec.UP), evidence.joints[0]
    legs = [bone for pair in pairs for both in pair.path for bone in both]
    centre = np.mean([pair.tops for pair in pairs], axis=(0, 1))
    sides = np.array([{"L": 1, "R": -1, None: 0}[evidence.names[bone].side] for bone in legs])
    named = float(np.sign(sides @ ((joints[legs] - centre) @ left)))

    size, along = pairs[0].length, (joints - centre) @ ahead
    says = [
        end * np.sign(along[bone])
        for bone, name in enumerate(evidence.skeleton.names)
        for end, words in _ENDS.items()
        if words & names.terms(name) and not evidence.names[bone].control
    ]
    paws = np.mean([_paw(evidence, pair) @ ahead for pair in pairs]) / (CLEAR_PAW * size)
    vote = SIDE_NAME_VOTE * named + END_NAME_VOTE * np.sign(sum(says))
    vote += PAW_VOTE * np.clip(paws, -1, 1) + _trunk_vote(evidence, pairs, along, size)
    quoted = evidence.quoted(*pairs[0].path[-1])
    if named * vote < 0:
        doubts.append(
            f"Left and right in names like {quoted} were overruled: the head and paws point the "
            "other way. Set the facing if that is wrong."
        )
    elif abs(vote) < MIN_VOTE:
        doubts.append(
            f"Which of {quoted} is left is a guess: neither names, paws nor a head show the "
            "front. Set the facing if that is wrong."
        )
    return left if vote >= 0 else -left


def _paw(evidence: Evidence, pair: LegPair) -> Array:
    """Return the world vector, (3,), from the last bones of a pair to their skin or their ends."""
    skeleton, skin = evidence.skeleton, evidence.skeleton.skin
    marked = evidence.is_end(pair.path[-1][0])
    paws = list(pair.path[-1 - marked])
    ends = evidence.joints[0, list(pair.path[-1])] if marked else evidence.tips[0, paws]
    if skin and (own := np.isin(skin.owners, paws)).any():
        ends = 2 * skin.points[own] - skeleton.heads[skin.owners[own]]
    offset: Array = ends.mean(axis=0) - evidence.joints[0, paws].mean(axis=0)
    return offset


def _trunk_vote(evidence: Evidence, pairs: list[LegPair], along: Array, size: float) -> float:
    """Vote for the end at which `along`, each bone's place on the body's length, is greatest."""
    skeleton, heights = evidence.skeleton, evidence.joints[0, :, 2]
    places = [float(along[list(pair.path[-1])].mean()) for pair in pairs]
    forks = [skeleton.parents[pairs[n].path[0][0]] for n in (np.argmin(places), np.argmax(places))]
    depths = [len(skeleton.above(fork)) for fork in forks]
    limbs = {each for pair in pairs for bone in pair.path[0] for each in skeleton.below(bone)}
    free = [bone for bone in skeleton.order if bone not in limbs and skeleton.deforms(bone)]
    ends = [b for b in free if along[b] < min(places)], [b for b in free if along[b] > max(places)]
    tops = [max(heights[end], default=heights[fork]) for end, fork in zip(ends, forks, strict=True)]
    forked = [any(len(skeleton.children[b]) > 1 for b in end if b not in forks) for end in ends]
    head = np.clip((tops[1] - tops[0]) / (CLEAR_PAW * size), -1, 1) / 2 + forked[1] - forked[0]
    return float(HEAD_VOTE * head + ROOT_VOTE * np.sign(depths[1] - depths[0]))
