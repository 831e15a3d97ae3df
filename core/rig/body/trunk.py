"""Find the hips, spine, neck and head between a pair of legs and a pair of arms."""

import numpy as np

from ...math import vec
from ...math.vec import Array
from .evidence import Evidence
from .limbs import LimbPair


def middle(evidence: Evidence, pair: LimbPair) -> Array:
    return evidence.joints[:, list(pair.roots)].mean(axis=1)


def common_ancestor(evidence: Evidence, a: int, b: int) -> int:
    line = {a, *evidence.skeleton.above(a)}
    return next((bone for bone in (b, *evidence.skeleton.above(b)) if bone in line), -1)


def find_hips(evidence: Evidence, legs: LimbPair, arms: LimbPair) -> int:
    """The bone that carries both halves of the body, or a parent that sits nearer the legs."""
    hips, centre = common_ancestor(evidence, legs.fork, arms.fork), middle(evidence, legs)
    if hips < 0 or evidence.names[hips].part == "hips":
        return hips
    parent = evidence.skeleton.parents[hips]
    if parent >= 0:
        gain = evidence.distance(hips, centre) - evidence.distance(parent, centre)
        named = evidence.names[parent].part == "hips" and gain > -0.1 * legs.length
        if named or gain > 0.02 * legs.length:
            return parent
    return hips


def find_trunk(evidence: Evidence, legs: LimbPair, arms: LimbPair) -> dict[str, tuple[int, ...]]:
    hips = find_hips(evidence, legs, arms)
    spine = evidence.skeleton.path(hips, arms.fork)[1:]
    shoulders = middle(evidence, arms)
    torso = shoulders - middle(evidence, legs)
    line = _line_to_crown(evidence, arms, legs, shoulders, vec.unit(torso))
    if len(spine) > 1 and line:
        # A Biped hangs its clavicles from the neck.
        rise = vec.dot(evidence.joints[:, arms.fork] - shoulders, torso) / vec.dot(torso, torso)
        part = evidence.names[arms.fork].part
        if part == "neck" or (part is None and rise.mean() > 0.08):
            spine, line = spine[:-1], [spine[-1], *line]
    parts = {"hips": (hips,), "spine": spine}
    if line:
        head = _head_index(evidence, line, legs)
        parts |= {"neck": tuple(line[:head]), "head": (line[head],)}
    return {name: bones for name, bones in parts.items() if bones}


def _line_to_crown(
    evidence: Evidence, arms: LimbPair, legs: LimbPair, shoulders: Array, up: Array
) -> list[int]:
    """The run of bones that climbs the centre line from the chest."""
    skeleton = evidence.skeleton
    limbs = {bone for pair in (arms, legs) for bone in pair.path[0]}
    limbs |= set(skeleton.above(legs.path[0][0]))
    across = vec.unit(np.subtract(*evidence.joints[:, list(arms.roots)].swapaxes(0, 1)))

    def promise(bone: int) -> float:
        family = [bone, *skeleton.below(bone)]
        offsets = (evidence.joints[:, family] - shoulders[:, None]) / arms.length
        tips = (evidence.tips[:, family] - shoulders[:, None]) / arms.length
        height = max(vec.dot(x, up[:, None]).mean(axis=0).max() for x in (offsets, tips))
        parts = {evidence.names[each].part for each in family if not evidence.names[each].control}
        return float(
            min(height, 0.6)
            - 2.0 * abs(vec.dot(offsets[:, 0], across).mean())
            + 2.0 * bool(parts & {"neck", "head"})
            - 1.0 * (evidence.names[bone].part == "extra" or evidence.names[bone].control)
            + evidence.mass[family].sum() / max(evidence.mass.sum(), 1)
        )

    line: list[int] = []
    while choices := [b for b in skeleton.children[(line or [arms.fork])[-1]] if b not in limbs]:
        best = max(choices, key=promise)
        if promise(best) <= 0.0:
            break
        line.append(best)
    return line


def _head_index(evidence: Evidence, line: list[int], legs: LimbPair) -> int:
    for index, bone in enumerate(line):
        if evidence.names[bone].evidence("head") == 1:
            return index
    children, skin = evidence.skeleton.children, evidence.skeleton.skin
    if skin and evidence.mass[line].any():
        # The skull is the bulkiest thing up here, however few vertices it has.
        owned = [skin.points[skin.owners == bone] for bone in line]
        bulk = [len(p) ** 0.5 * p.std(axis=0).sum() if len(p) else 0.0 for p in owned]
        index = int(np.argmax(bulk))
        # Automatic weights give much of the skull to an end marker inside it.
        toes_have_markers = len(legs.path) - legs.joints[2] > 2
        return index - (index == len(line) - 1 >= 2 and toes_have_markers)
    for index, bone in enumerate(line[1:], 1):
        if len(children[bone]) > 1:
            # Rigify hangs the face's bones from one that starts where the head does.
            return index - (index > 1 and evidence.offsets[bone] < 0.005 * legs.length)
    last = len(line) - 1
    if last >= 2:
        crown = evidence.offsets[line[last]] > 1.4 * evidence.offsets[line[last - 1]]
        if evidence.is_end(line[last]) or evidence.is_still(line[last]) or crown:
            return last - 1
    return last
