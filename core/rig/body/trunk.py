"""Find the hips, spine, neck and head between a pair of legs and a pair of arms."""

import numpy as np

from ...math import vec
from ...math.vec import Array
from .evidence import Evidence
from .limbs import LimbPair

# In leg lengths.
NAMED_HIPS_SLACK = 0.1  # a parent named as the hips that is further from the legs is a root
MIN_HIPS_GAIN = 0.02  # an unnamed parent must be this much nearer, or it is only a helper
COINCIDENT = 0.005  # two joints this close are one
MIN_NECK_RISE = 0.08  # torso lengths above the shoulders; a fork that is lower is the chest
CROWN_RATIO = 1.4  # a last bone this much further on than the one before marks the top of the head

# The score of a branch as the way to the head. Distances are in arm lengths.
MAX_HEIGHT_SCORE = 0.6  # so that a wing or a staff does not win by its height
OFF_CENTRE_COST = 2.0  # for each arm length to one side
HEAD_NAME_SCORE = 2.0
HELPER_NAME_COST = 1.0


def roots_midpoint(evidence: Evidence, pair: LimbPair) -> Array:
    """Return the world midpoint of a pair's hip or shoulder joints, (poses, 3)."""
    return evidence.joints[:, list(pair.roots)].mean(axis=1)


def common_ancestor(evidence: Evidence, a: int, b: int) -> int:
    """Return the lowest bone that is or carries both `a` and `b`, or -1."""
    line = {a, *evidence.skeleton.above(a)}
    return next((bone for bone in (b, *evidence.skeleton.above(b)) if bone in line), -1)


def find_hips(evidence: Evidence, legs: LimbPair, arms: LimbPair) -> int:
    """Find the bone that carries legs and arms, or its parent if that is nearer the legs."""
    hips, centre = common_ancestor(evidence, legs.fork, arms.fork), roots_midpoint(evidence, legs)
    if hips < 0 or evidence.names[hips].part == "hips":
        return hips
    parent = evidence.skeleton.parents[hips]
    if parent >= 0:
        gain = evidence.distance(hips, centre) - evidence.distance(parent, centre)
        named = evidence.names[parent].part == "hips" and gain > -NAMED_HIPS_SLACK * legs.length
        if named or gain > MIN_HIPS_GAIN * legs.length:
            return parent
    return hips


def find_trunk(evidence: Evidence, legs: LimbPair, arms: LimbPair) -> dict[str, tuple[int, ...]]:
    """Return the chains of the hips, spine, neck and head, leaving out any that is missing."""
    hips = find_hips(evidence, legs, arms)
    spine = evidence.skeleton.path(hips, arms.fork)[1:]
    shoulders = roots_midpoint(evidence, arms)
    torso = shoulders - roots_midpoint(evidence, legs)
    line = _chain_to_crown(evidence, arms, legs, shoulders, vec.unit(torso))
    if len(spine) > 1 and line:
        # A Biped hangs its clavicles from the neck.
        rise = vec.dot(evidence.joints[:, arms.fork] - shoulders, torso) / vec.dot(torso, torso)
        part = evidence.names[arms.fork].part
        if part == "neck" or (part is None and rise.mean() > MIN_NECK_RISE):
            spine, line = spine[:-1], [spine[-1], *line]
    parts = {"hips": (hips,), "spine": spine}
    if line:
        head = head_index(evidence, line, legs.length, len(legs.path) - legs.joints[2] > 2)
        parts |= {"neck": tuple(line[:head]), "head": (line[head],)}
    return {name: bones for name, bones in parts.items() if bones}


def _chain_to_crown(
    evidence: Evidence, arms: LimbPair, legs: LimbPair, shoulders: Array, up: Array
) -> list[int]:
    """Return the chain of bones that climbs the centre line from the chest."""
    skeleton = evidence.skeleton
    limbs = {bone for pair in (arms, legs) for bone in pair.path[0]}
    limbs |= set(skeleton.above(legs.path[0][0]))
    across = vec.unit(np.subtract(*evidence.joints[:, list(arms.roots)].swapaxes(0, 1)))

    def head_score(bone: int) -> float:
        family = [bone, *skeleton.below(bone)]
        offsets = (evidence.joints[:, family] - shoulders[:, None]) / arms.length
        tips = (evidence.tips[:, family] - shoulders[:, None]) / arms.length
        height = max(vec.dot(x, up[:, None]).mean(axis=0).max() for x in (offsets, tips))
        parts = {evidence.names[each].part for each in family if not evidence.names[each].control}
        score = min(height, MAX_HEIGHT_SCORE)
        score -= OFF_CENTRE_COST * abs(vec.dot(offsets[:, 0], across).mean())
        if parts & {"neck", "head"}:
            score += HEAD_NAME_SCORE
        if evidence.names[bone].part == "extra" or evidence.names[bone].control:
            score -= HELPER_NAME_COST
        return float(
            score + evidence.vertex_counts[family].sum() / max(evidence.vertex_counts.sum(), 1)
        )

    line: list[int] = []
    while choices := [b for b in skeleton.children[(line or [arms.fork])[-1]] if b not in limbs]:
        best = max(choices, key=head_score)
        if head_score(best) <= 0.0:
            break
        line.append(best)
    return line


def head_index(evidence: Evidence, line: list[int], leg: float, has_markers: bool) -> int:
    """Find the head in the chain above the chest: by name, else by skin, else by the hierarchy.

    `leg` is the length of a leg. `has_markers` says that the rig's chains end in marker bones.
    """
    for index, bone in enumerate(line):
        if evidence.names[bone].evidence("head") == 1:
            return index
    children, skin = evidence.skeleton.children, evidence.skeleton.skin
    if skin and evidence.vertex_counts[line].any():
        # The skull is the bulkiest thing up here, however few vertices it has.
        owned = [skin.points[skin.owners == bone] for bone in line]
        bulk = [len(p) ** 0.5 * p.std(axis=0).sum() if len(p) else 0.0 for p in owned]
        index = int(np.argmax(bulk))
        # Automatic weights give much of the skull to an end marker inside it.
        return index - 1 if index == len(line) - 1 >= 2 and has_markers else index
    for index, bone in enumerate(line[1:], 1):
        if len(children[bone]) > 1:
            # Rigify hangs the face's bones from one that starts where the head does.
            coincident = evidence.offsets[bone] < COINCIDENT * leg
            return index - 1 if index > 1 and coincident else index
    last = len(line) - 1
    if last >= 2:
        crown = evidence.offsets[line[last]] > CROWN_RATIO * evidence.offsets[line[last - 1]]
        if evidence.is_end(line[last]) or evidence.is_still(line[last]) or crown:
            return last - 1
    return last
