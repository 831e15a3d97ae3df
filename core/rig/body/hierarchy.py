"""Reparent bones so that a skeleton's hierarchy is that of a body."""

from collections.abc import Mapping

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...math import vec
from .evidence import Evidence
from .limbs import limb_pairs
from .model import SIDES

# These keep a prop that hangs from the root from being attached to a limb.
STRAY_LENGTH_RANGE = (0.6, 1.6)  # its distance, in lengths of the segment before
STRAY_ANGLE = 0.15  # radians from where the limb's last bone points
# A body in two halves. Distances are shares of the diagonal of the skeleton's bounding box.
MIN_HALF = 0.2  # the length of the longest chain in each
MIN_ROOT_GAP = 0.25  # from a parent that is a root on the floor, and not the hips
MAX_WAIST = 0.6  # leg lengths between the two; more apart, they are not one body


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


def with_spine_attached(skeleton: Skeleton, clip: Clip | None) -> Skeleton:
    """Hang a spine that is a root of its own, or hangs from one on the floor, from the hips."""
    evidence = Evidence(skeleton, clip)
    apart = [bone for bone in skeleton.order if _is_loose(evidence, bone)]
    branching = [b for b in apart if evidence.reach[b] > MIN_HALF * evidence.span]
    halves = [b for b in branching if skeleton.skin is None or _has_skin(evidence, b)]
    if len(halves) < 2:
        return skeleton
    pairs = limb_pairs(evidence)
    if not (pairs["leg"] and pairs["arm"]):
        return skeleton
    legs, arms = pairs["leg"][0], pairs["arm"][0]
    lower, upper = (
        next((b for b in (pair.fork, *skeleton.above(pair.fork)) if b in halves), None)
        for pair in (legs, arms)
    )
    if lower is None or upper is None or upper in (legs.fork, *skeleton.above(legs.fork)):
        return skeleton
    near = evidence.distance(upper, evidence.joints[:, legs.fork]) < MAX_WAIST * legs.length
    return skeleton.reparented({upper: legs.fork}) if near else skeleton


def _is_loose(evidence: Evidence, bone: int) -> bool:
    """Say whether a bone has no parent, or only a root that is far away."""
    skeleton = evidence.skeleton
    if (parent := skeleton.parents[bone]) < 0:
        return True
    nameless_top = evidence.names[parent].part is None and skeleton.parents[parent] < 0
    is_root = evidence.names[parent].part == "root" or nameless_top or not skeleton.deforms(parent)
    return is_root and evidence.offsets[bone] > MIN_ROOT_GAP * evidence.span


def _has_skin(evidence: Evidence, bone: int) -> bool:
    return bool(evidence.vertex_counts[[bone, *evidence.skeleton.below(bone)]].any())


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
