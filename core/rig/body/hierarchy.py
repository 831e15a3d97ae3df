"""Reparent bones so that a skeleton's hierarchy is that of a body."""

from collections.abc import Mapping

from ...anim.skeleton import Skeleton
from ...math import vec
from .evidence import Evidence
from .model import SIDES

# These keep a prop that hangs from the root from being attached to a limb.
STRAY_LENGTH_RANGE = (0.6, 1.6)  # its distance, in lengths of the segment before
STRAY_ANGLE = 0.15  # radians from where the limb's last bone points


def with_strays_attached(skeleton: Skeleton) -> Skeleton:
    """Hang hands and feet that were left on the root, as IK rigs export them, from their limbs."""
    evidence = Evidence(skeleton)
    ends = [
        bone
        for bone in skeleton.order
        if skeleton.parents[bone] >= 0
        and skeleton.deforms(bone)
        and all(evidence.is_end(child) for child in skeleton.children[bone])
        and not evidence.names[bone].control
    ]
    parents = {}
    for bone, name in enumerate(evidence.names):
        above = skeleton.above(bone)
        if not skeleton.deforms(bone) or (name.control and skeleton.skin is None):
            continue
        wanted = {"foot": "shin", "hand": "forearm"}.get(name.part or "")
        if wanted and name.side and all(evidence.names[each].side is None for each in above[:1]):
            fits = [
                end
                for end in ends
                if evidence.names[end].side == name.side
                and evidence.names[end].evidence(wanted) > 0
            ]
        elif skeleton.skin and not any(skeleton.deforms(each) for each in above):
            fits = [end for end in ends if _points_at(skeleton, end, bone)]
        else:
            continue
        if fits:
            parents[bone] = fits[0]
    return skeleton.reparented(parents)


def _points_at(skeleton: Skeleton, end: int, bone: int) -> bool:
    """Say whether `bone` starts where a second segment like the one before `end` would stop."""
    head = skeleton.heads[end]
    gap, before = skeleton.heads[bone] - head, head - skeleton.heads[skeleton.parents[end]]
    shortest, longest = (share * vec.norm(before) for share in STRAY_LENGTH_RANGE)
    alike = shortest < vec.norm(gap) < longest
    return bool(alike and vec.angle(gap, skeleton.tails[end] - head) < STRAY_ANGLE)


def with_anatomical_parents(skeleton: Skeleton, parts: Mapping[str, tuple[int, ...]]) -> Skeleton:
    """Move legs that hang from the spine to the hips, and arms on the neck to the chest."""
    hips, parents = parts["hips"][-1], {}
    for side in SIDES:
        for limb, wrong, right in (
            ("leg", parts.get("spine", ()), hips),
            ("arm", parts.get("neck", ()), parts.get("spine", (hips,))[-1]),
        ):
            first = parts[f"{limb}.{side}"][0]
            for bone in (first, *skeleton.above(first)):
                if skeleton.parents[bone] in wrong:
                    parents[bone] = right
                    break
    return skeleton.reparented(parents)
