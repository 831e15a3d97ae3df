"""Split a skeleton into its centre line and the branches to either side of that.

Names tell the sides. Without them, the plane in which the skeleton is most nearly its own mirror
image does.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...math import vec
from ...math.vec import Array
from .evidence import Evidence
from .limbs import HELPER_LENGTH_SHARE
from .model import LIMB_ROLES
from .stand_ins import tip_of

ON_PLANE = 0.015  # of the skeleton's extent: how far a joint may be from the plane, or its image
TWIST_ALONG = 0.9  # of its parent: a nameless bone that starts before this is no joint of a limb
TWIST_ANGLE = np.radians(2)  # if it is also this near to its axis
MOST_SIBLINGS = 12  # at one fork, since a skirt can have hundreds of bones
_LIMB_WORDS = (*LIMB_ROLES["arm"], *LIMB_ROLES["leg"], "clavicle")


@dataclass(frozen=True)
class Branch:
    """A chain that leaves the centre line, from its first bone to its furthest."""

    bones: tuple[int, ...]
    side: str  # "L" or "R"; without names, only which side of the plane


def is_named(evidence: Evidence) -> bool:
    """Say whether any bone is named as part of a left or a right limb."""
    sided = (name for name in evidence.names if name.side)
    return any(name.evidence(role) > 0 for name in sided for role in _LIMB_WORDS)


def split(evidence: Evidence) -> tuple[list[int], list[Branch]]:
    """Return the bones of the centre line, parents first, and the branches from them."""
    skeleton = evidence.skeleton
    sides = [n.side for n in evidence.names] if is_named(evidence) else _sides_by_plane(evidence)
    centre: list[int] = []
    branches, waiting = [], list(skeleton.children[-1])
    for bone in waiting:
        if not _is_flesh(evidence, bone):
            continue
        if side := sides[bone]:
            branches.append(Branch(_main_chain(evidence, bone), side))
        else:
            centre.append(bone)
            waiting.extend(skeleton.children[bone])
    return centre, branches


def _is_flesh(evidence: Evidence, bone: int) -> bool:
    """Say whether the bone or any below it may be part of the body, unlike a control or hair."""
    skeleton = evidence.skeleton
    return any(
        skeleton.deforms(each) and name.part != "extra" and not (name.control or name.end)
        for each in (bone, *skeleton.below(bone))
        for name in [evidence.names[each]]
    )


def _main_chain(evidence: Evidence, first: int) -> tuple[int, ...]:
    """Follow a branch to its furthest joint, and not into a prop or a pole."""

    def length(bone: int) -> float:
        aside = evidence.names[bone].twist and not evidence.skeleton.children[bone]
        share = HELPER_LENGTH_SHARE if aside or not _is_flesh(evidence, bone) else 1.0
        return share * (evidence.offsets[bone] + evidence.reach[bone])

    chain = [first]
    while children := evidence.skeleton.children[chain[-1]]:
        chain.append(max(children, key=length))
    while len(chain) > 1 and (not _is_flesh(evidence, chain[-1]) or _is_twist(evidence, chain[-1])):
        chain.pop()
    return tuple(chain)


def _is_twist(evidence: Evidence, bone: int) -> bool:
    """Say whether a last bone is named as a twist bone, or starts part way along its parent."""
    skeleton = evidence.skeleton
    parent = skeleton.parents[bone]
    axis = skeleton.tails[parent] - skeleton.heads[parent]
    inside = vec.norm(skeleton.offsets[bone]) < TWIST_ALONG * vec.norm(axis)
    unnamed = evidence.names[bone].part is None
    on_axis = vec.angle(skeleton.offsets[bone], axis) < TWIST_ANGLE
    return evidence.names[bone].twist or bool(unnamed and inside and on_axis)


def _sides_by_plane(evidence: Evidence) -> list[str | None]:
    """Say for each bone on which side of the plane of symmetry it is, if on either."""
    skeleton = evidence.skeleton
    tips = np.array([tip_of(skeleton, bone) for bone in range(len(skeleton))])
    leaves = [bone for bone in range(len(skeleton)) if not skeleton.children[bone]]
    points = np.concatenate([skeleton.heads, tips[leaves]])
    slack = ON_PLANE * float(vec.norm(np.ptp(points, axis=0)))
    if (plane := _mirror_plane(evidence, tips, slack)) is None:
        return [None] * len(skeleton)
    heads, ends = ((each - plane[0]) @ plane[1] for each in (skeleton.heads, tips))
    sides: list[str | None] = [None] * len(skeleton)
    for bone in reversed(skeleton.order):
        below = {sides[child] for child in skeleton.children[bone]}
        if abs(heads[bone]) > slack:
            sides[bone] = "L" if heads[bone] > 0 else "R"
        elif len(below) <= 1 and None not in below and abs(ends[bone]) > slack:
            sides[bone] = "L" if ends[bone] > 0 else "R"  # a clavicle may start on the plane
    return sides


def _mirror_plane(evidence: Evidence, tips: Array, slack: float) -> tuple[Array, Array] | None:
    """Find a point and the normal of the plane that mirrors the most joints on to others.

    The planes that are tried lie between sibling bones.
    """
    skeleton, best, plane = evidence.skeleton, 0.0, None
    heads = skeleton.heads
    for children in skeleton.children.values():
        longest = sorted(children, key=lambda bone: -evidence.reach[bone])[:MOST_SIBLINGS]
        for a, b in combinations(longest, 2):
            ends = heads if vec.norm(heads[a] - heads[b]) > 2 * slack else tips
            if vec.norm(ends[a] - ends[b]) <= 2 * slack:
                continue
            middle, normal = (ends[a] + ends[b]) / 2, vec.unit(ends[a] - ends[b])
            images = heads - 2 * np.outer((heads - middle) @ normal, normal)
            matched = vec.norm(images[:, None] - heads).min(axis=1) < slack
            if matched.sum() > max(best, len(heads) / 3):
                best, plane = float(matched.sum()), (middle, normal)
    return plane
