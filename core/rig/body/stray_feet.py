"""Hang an animal's feet from its legs, where an IK rig was exported with them on the root."""

import numpy as np

from ...anim.skeleton import Skeleton
from ...math import vec
from .evidence import Evidence

MAX_FOOT_BONES = 3  # in a row, such as an IK target, a hoof and its end; more is a limb
MIN_LEG_DEPTH = 2  # bones above a leg's last: its thigh, and the body
SHIN_RANGE = (0.25, 2.5)  # from the last bone's head to the foot, in lengths of the segment before
MAX_FOOT_LENGTH = 0.6  # of that distance
MAX_MISS = 0.25  # of that distance, by which the last bone or its skin may miss the foot


def with_feet_attached(skeleton: Skeleton) -> Skeleton:
    """Give each foot that hangs from a root, or from nothing, to the leg that ends at it."""
    evidence = Evidence(skeleton)
    depth = np.zeros(len(skeleton), int)  # the most bones in a row that each starts
    for bone in reversed(skeleton.order):
        depth[bone] = 1 + max((depth[child] for child in skeleton.children[bone]), default=0)
    feet = [bone for bone in _loose_bones(skeleton, depth) if _may_be_foot(evidence, bone)]
    shins = [
        bone
        for bone in (skeleton.order if feet else ())
        if skeleton.deforms(bone)
        and not evidence.is_end(bone)
        and all(map(evidence.is_end, skeleton.children[bone]))
        and len(skeleton.above(bone)) >= MIN_LEG_DEPTH
    ]
    parents: dict[int, int] = {}
    fits = ((_miss(evidence, shin, foot), foot, shin) for foot in feet for shin in shins)
    for miss, foot, shin in sorted(fits):
        if miss < MAX_MISS and foot not in parents and shin not in parents.values():
            parents[foot] = shin
    return skeleton.reparented(parents)


def _loose_bones(skeleton: Skeleton, depth: vec.Array) -> list[int]:
    """List the short branches that part from the others before any bone moves skin."""
    found, forks = [], [-1]
    for fork in forks:
        children = skeleton.children[fork]
        found += [bone for bone in children if depth[bone] <= MAX_FOOT_BONES]
        long = [bone for bone in children if depth[bone] > MAX_FOOT_BONES]
        forks += long if len(long) == 1 else [b for b in long if not skeleton.deforms(b)]
    return found


def _may_be_foot(evidence: Evidence, bone: int) -> bool:
    skeleton = evidence.skeleton
    moves_skin = any(map(skeleton.deforms, (bone, *skeleton.below(bone))))
    return moves_skin and evidence.names[bone].part not in ("extra", "head", "neck", "spine")


def _miss(evidence: Evidence, shin: int, foot: int) -> float:
    """Return how far the end of `shin` is from `foot`, as a share of the distance between them."""
    skeleton, skin = evidence.skeleton, evidence.skeleton.skin
    head, target = skeleton.heads[shin], skeleton.heads[foot]
    length, before = float(vec.norm(target - head)), evidence.offsets[shin]
    sides = {evidence.names[shin].side, evidence.names[foot].side}
    if sides == {"L", "R"} or not SHIN_RANGE[0] * before < length < SHIN_RANGE[1] * before:
        return np.inf
    if 0 < evidence.offsets[foot] < length < evidence.reach[foot] / MAX_FOOT_LENGTH:
        return np.inf  # a short leg or tail, close to its own parent
    # Importers guess the length of a last bone, and some its direction too.
    aimed = head + vec.unit(skeleton.tails[shin] - head) * length
    ends = [aimed[None], skeleton.heads[skeleton.children[shin]]]
    if skin and len(own := skin.points[skin.owners == shin]):
        along = (own - head) @ (target - head)
        ends.append(own[along >= np.quantile(along, 0.75)].mean(axis=0, keepdims=True))
    return float(vec.norm(np.concatenate(ends) - target).min()) / length
