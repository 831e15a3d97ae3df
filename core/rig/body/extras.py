"""Tell apart the bones that are no part of the body: twist, IK, end and helper bones."""

from dataclasses import dataclass

from ...math import vec
from .. import names
from .model import Body, Limb, per_body

# Distances are shares of the segment's length.
UNNAMED_TWIST_OFFSET = 0.04  # from the axis; an unnamed bone further out is a muscle or armour
UNNAMED_TWIST_RANGE = (0.1, 0.9)  # along the axis; an unnamed bone at a joint is a joint helper
NAMED_TWIST_OFFSET = 0.15  # from the axis; further out, "roll" in a name means something else
ON_AXIS_OFFSET = 0.01  # further out, twisting the bone would swing whatever hangs from it


@dataclass(frozen=True)
class TwistBone:
    """A bone that spreads a limb segment's twist along the skin."""

    bone: int
    segment: int  # 0 on the upper arm or thigh, 1 on the forearm or shin
    along: float  # 0 at the segment's root, 1 at its end
    inline: bool  # the rest of the limb hangs from it
    straight: bool  # it sits on the segment's axis


def twist_bones(body: Body, limb: Limb) -> list[TwistBone]:
    """Find a limb's twist bones, by name or by their place on a segment's axis."""
    return _twist_bones_by_limb(body)[limb.name]


@per_body
def _twist_bones_by_limb(body: Body) -> dict[str, list[TwistBone]]:
    return {limb.name: _find_twist_bones(body, limb) for limb in body.limbs.values()}


def _find_twist_bones(body: Body, limb: Limb) -> list[TwistBone]:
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
            midway = UNNAMED_TWIST_RANGE[0] < along < UNNAMED_TWIST_RANGE[1]
            placed = unnamed and aside < UNNAMED_TWIST_OFFSET and midway and skeleton.deforms(other)
            if other in main or (name.twist and aside < NAMED_TWIST_OFFSET) or placed:
                along = min(max(along, 0.0), 1.0)
                found.append(
                    TwistBone(other, segment, along, other in main, aside < ON_AXIS_OFFSET)
                )
    return found


def toes_of(body: Body, leg: Limb) -> list[int]:
    """Return the toe bone, with its siblings on a foot that has a bone for each toe."""
    if leg.toe is None:
        return []
    skeleton = body.skeleton
    beside = skeleton.children[skeleton.parents[leg.toe]]
    return [
        b for b in beside if b == leg.toe or names.parse(skeleton.names[b]).evidence("toe") == 1
    ]


def other_bones(body: Body) -> dict[str, list[int]]:
    """Sort the bones that are no part of the body into root, twist, ik, end and helper."""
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
