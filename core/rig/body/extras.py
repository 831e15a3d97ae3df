"""Tell apart the bones that are no part of the body: twist, IK, end and helper bones."""

from dataclasses import dataclass

from ...math import vec
from .. import names
from .model import Body, Limb


@dataclass(frozen=True)
class TwistBone:
    bone: int
    segment: int  # 0 on the upper arm or thigh, 1 on the forearm or shin
    along: float  # 0 at the segment's root, 1 at its end
    inline: bool  # the rest of the limb hangs from it
    straight: bool  # it sits on the segment's axis


def twist_bones(body: Body, limb: Limb) -> list[TwistBone]:
    skeleton, found = body.skeleton, []
    main = body.parts[limb.name]
    joints = [joint[0] for joint in limb.joints(body.rest)]
    for segment, bone in enumerate(limb.bones[:2]):
        start, axis = joints[segment], joints[segment + 1] - joints[segment]
        length = max(float(vec.norm(axis)), vec.TINY)
        stop = limb.bones[segment + 1] if segment + 1 < len(limb.bones) else None
        beyond = set() if stop is None else {stop, *skeleton.below(stop)}
        for other in skeleton.below(bone):
            if other in beyond:
                continue
            offset = skeleton.heads[other] - start
            along = float(offset @ axis) / length**2
            aside = float(vec.norm(offset - along * axis)) / length
            name = names.parse(skeleton.names[other])
            unnamed = name.part is None and not (name.control or name.end)
            placed = unnamed and aside < 0.04 and 0.1 < along < 0.9 and skeleton.deforms(other)
            if other in main or (name.twist and aside < 0.15) or placed:
                along = min(max(along, 0.0), 1.0)
                found.append(TwistBone(other, segment, along, other in main, aside < 0.01))
    return found


def toes_of(body: Body, leg: Limb) -> list[int]:
    """The toe bone, and those beside it on a foot that has one for each toe."""
    if leg.toe is None:
        return []
    skeleton = body.skeleton
    beside = skeleton.children[skeleton.parents[leg.toe]]
    return [
        b for b in beside if b == leg.toe or names.parse(skeleton.names[b]).evidence("toe") == 1
    ]


def other_bones(body: Body) -> dict[str, list[int]]:
    """Every bone that is not a joint of the body, by kind."""
    skeleton = body.skeleton
    twist = [each.bone for limb in body.limbs.values() for each in twist_bones(body, limb)]
    used = {bone for bones in body.parts.values() for bone in bones}
    carriers = set(skeleton.with_ancestors(used))
    attached = set(skeleton.below(body.hips))
    found: dict[str, list[int]] = {"root": [], "twist": twist, "ik": [], "end": [], "helper": []}
    for bone in skeleton.order:
        if bone in used or bone in twist:
            continue
        name, parent = names.parse(skeleton.names[bone]), skeleton.parents[bone]
        leaf = not skeleton.children[bone]
        if bone in carriers:
            kind = "helper" if bone in attached else "root"
        elif name.control or (bone not in attached and not skeleton.deforms(bone)):
            kind = "ik"
        elif leaf and (name.end or (parent in used and skeleton.children[parent] == [bone])):
            kind = "helper" if name.part == "extra" and not name.end else "end"
        else:
            kind = "helper"
        found[kind].append(bone)
    return found
