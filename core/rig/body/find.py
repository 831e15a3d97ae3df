"""Find the body in a skeleton from its hierarchy, geometry, symmetry and names."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...errors import PosewrightError, listing
from ...math import vec
from ...math.vec import Array
from .declared import declared_parts
from .digits import find_fingers, find_toe
from .evidence import Evidence
from .exported import rejoined
from .hierarchy import with_anatomical_parents, with_spine_attached, with_strays_attached
from .limbs import LimbPair, limb_pairs, middle_joint
from .model import LIMB_ROLES, PARTS, SIDES, Body, Limb, Parts
from .plausible import is_cut_short, is_plausible
from .posture import with_posture
from .sides import find_sides
from .trunk import common_ancestor, find_trunk, roots_midpoint

NEEDED = ("hips", "leg.L", "leg.R", "arm.L", "arm.R")

MIN_SEGMENT = 1e-9  # world units; a shorter one has no direction
MIN_TORSO = 0.1  # leg lengths; two pairs of limbs closer than this are one pair and its IK copy
ROOTED_WEIGHT = 2.0  # for a root nearer the legs, which keeps a handstand from swapping the limbs
UPRIGHT_WEIGHT = 0.5  # for shoulders above hips; small, since the up axis is not known yet
RIVAL_MARGIN = 1.0  # of score; a second body this close is reported as a doubt
# A quadruped that was read as a humanoid is reported, going by these angles in radians.
QUADRUPED_HIP_BEND = 1.0  # its legs are always at least this far from the trunk's line
QUADRUPED_LIMB_SPREAD = 0.6  # and its arms within this of its legs
QUADRUPED_ARM_REACH = 0.5  # and they reach this share of the way down; a dinosaur's do not


def find_body(
    skeleton: Skeleton,
    clip: Clip | None = None,
    left: Array | None = None,
    given: Mapping[str, tuple[str, str]] | None = None,
) -> Body:
    """Find a humanoid in a skeleton, or raise PosewrightError if it has no arms and legs.

    A `clip` shows the body better than a capture's rest pose. `left` is the body's left in world
    space as the clip starts, (3,), if it is known. `given` holds the user's chains by name, as
    first and last bone, and they replace the ones found.
    """
    skeleton, evidence = evidence_of(skeleton, clip)
    parts, doubts = with_given(skeleton, *search_whole(evidence, left), given)
    if missing := [name for name in NEEDED if name not in parts]:
        raise no_body(skeleton, missing)
    return assembled(skeleton, evidence, parts, doubts)


def evidence_of(skeleton: Skeleton, clip: Clip | None) -> tuple[Skeleton, Evidence]:
    """Join up a skeleton that has come apart, and return it with what there is to search."""
    if rigify := rejoined(skeleton):
        skeleton, searched = rigify
    else:
        skeleton = searched = with_spine_attached(with_strays_attached(skeleton), clip)
    return skeleton, Evidence(searched, clip)


def with_given(
    skeleton: Skeleton, parts: Parts, doubts: list[str], given: Mapping[str, tuple[str, str]] | None
) -> tuple[Parts, list[str]]:
    """Put the user's chains in place of the parts that were found. One that differs ends doubt."""
    for name, (first, last) in (given or {}).items():
        bones = run_of_bones(skeleton, name, first, last)
        if name in PARTS and bones != parts.get(name):
            parts, doubts = parts | {name: bones}, []
    return parts, doubts


def no_body(skeleton: Skeleton, missing: Sequence[str]) -> PosewrightError:
    return PosewrightError(
        f"No body found in '{skeleton.name}': it has no matching pairs of legs and arms. "
        f"If it is a character, add chains named {listing(missing)}, in the sidebar or a map."
    )


def assembled(skeleton: Skeleton, evidence: Evidence, parts: Parts, doubts: list[str]) -> Body:
    """Make a body from its chains, which include the hips and all four limbs."""
    limbs = {
        f"{kind}.{side}": _limb(evidence, parts, kind, side)
        for kind, side in product(("leg", "arm"), SIDES)
    }
    ordered = {name: parts[name] for name in PARTS if name in parts}
    skeleton = with_anatomical_parents(skeleton, ordered)
    return with_posture(Body(skeleton, ordered, limbs, tuple(doubts)))


def run_of_bones(skeleton: Skeleton, chain: str, first: str, last: str) -> tuple[int, ...]:
    """Return the bones of the user's chain from `first` down to `last`, or say what is wrong."""
    bones = skeleton.path(skeleton.index(first), skeleton.index(last))
    if not bones:
        raise PosewrightError(
            f"Chain '{chain}': in '{skeleton.name}', '{last}' is not below '{first}'. "
            "End the chain on a descendant of its first bone."
        )
    return bones


def _limb(evidence: Evidence, parts: Mapping[str, tuple[int, ...]], kind: str, side: str) -> Limb:
    bones, skeleton = parts[f"{kind}.{side}"], evidence.skeleton
    toe = parts.get(f"toe.{side}", (None,))[0] if kind == "leg" else None
    if len(bones) > 2:
        limb = Limb(kind, side, bones[0], middle_joint(evidence, bones, kind), bones[-1], toe)
    else:
        limb = Limb(kind, side, bones[0], bones[-1], None)
    if (
        len(bones) < 2
        or min(vec.norm(s).max() for s in limb.segments(evidence.poses)) < MIN_SEGMENT
    ):
        first, _, last = (role.replace("_", " ") for role in LIMB_ROLES[kind])
        raise PosewrightError(
            f"Chain '{kind}.{side}' in '{skeleton.name}' is too short to be a limb. "
            f"Run it from the {first} to the {last}."
        )
    return limb


def search_whole(evidence: Evidence, left: Array | None) -> tuple[Parts, list[str]]:
    """Return the chains of the best body with four limbs, by name, and the doubts about it."""
    if evidence.span <= 0:
        return {}, []
    if declared := declared_parts(evidence, left):
        return declared, []
    pairs = limb_pairs(evidence)
    bodies = [(_body_score(evidence, *both), *both) for both in product(pairs["leg"], pairs["arm"])]
    bodies = sorted((row for row in bodies if row[0] > -np.inf), key=lambda row: -row[0])
    bodies = [row for row in bodies if is_plausible(evidence, *row[1:])]
    if not bodies or any(is_cut_short(evidence, pair) for pair in bodies[0][1:]):
        return {}, []
    best, legs, arms = bodies[0]
    rivals = [row[1:] for row in bodies if best - row[0] < RIVAL_MARGIN]
    doubts = _limb_doubts(evidence, legs, arms, rivals)
    parts = find_trunk(evidence, legs, arms)
    if "head" not in parts:
        doubts.append(f"No head: nothing rises from {evidence.quoted(arms.fork)} between the arms.")

    leg_order, arm_order = find_sides(evidence, legs, arms, left, doubts)
    for side, leg_column, arm_column in zip(SIDES, leg_order, arm_order, strict=True):
        leg = [pair[leg_column] for pair in legs.path]
        parts[f"leg.{side}"] = tuple(leg[legs.joints[0] : legs.joints[2] + 1])
        if legs.at(2):
            ankle = legs.joints[2]
            if (toe := find_toe(evidence, leg[ankle], leg[ankle + 1 :])) is not None:
                parts[f"toe.{side}"] = (toe,)

        arm = [pair[arm_column] for pair in arms.path]
        parts[f"arm.{side}"] = tuple(arm[arms.joints[0] : arms.joints[2] + 1])
        if arms.joints[0]:
            parts[f"clavicle.{side}"] = tuple(arm[: arms.joints[0]])
        if arms.at(2):
            fingers, guessed = find_fingers(evidence, arm[arms.joints[2]])
            parts |= {f"{name}.{side}": bones for name, bones in fingers.items()}
            if guessed:
                hand = evidence.quoted(arm[arms.joints[2]])
                doubts.append(f"The order of the fingers on {hand} is a guess: it has no thumb.")
    return parts, doubts


def _body_score(evidence: Evidence, legs: LimbPair, arms: LimbPair) -> float:
    """Score two pairs of limbs as the legs and arms of one body; -inf if they cannot be."""
    skeleton = evidence.skeleton
    for one, other in ((legs, arms), (arms, legs)):
        if {*other.path[0], *skeleton.above(other.path[0][0])} & set(one.path[0]):
            return -np.inf
    hips = common_ancestor(evidence, legs.fork, arms.fork)
    torso = roots_midpoint(evidence, arms) - roots_midpoint(evidence, legs)
    height = float(vec.norm(torso).mean())
    if hips < 0 or height < MIN_TORSO * legs.length:
        return -np.inf
    # Skeletons are rooted at the hips, and legs lead away from the shoulders.
    to_legs, to_arms = (
        evidence.distance(hips, roots_midpoint(evidence, pair)) for pair in (legs, arms)
    )
    rooted = np.clip((to_arms - to_legs) / height, -1.0, 1.0)
    knees = evidence.joints[:, list(legs.path[legs.joints[1]])].mean(axis=1)
    opposed = -vec.dot(vec.unit(knees - roots_midpoint(evidence, legs)), vec.unit(torso)).mean()
    upright = vec.unit(torso)[:, 2].mean()
    return float(
        legs.score + arms.score + ROOTED_WEIGHT * rooted + opposed + UPRIGHT_WEIGHT * upright
    )


def _limb_doubts(
    evidence: Evidence, legs: LimbPair, arms: LimbPair, close: list[tuple[LimbPair, LimbPair]]
) -> list[str]:
    doubts = []
    for column, (kind, pair) in enumerate((("leg", legs), ("arm", arms))):
        chosen = evidence.quoted(*pair.roots)
        if rival := next((row[column] for row in close if row[column].roots != pair.roots), None):
            doubts.append(
                f"Took {chosen} for the {kind}s, but {evidence.quoted(*rival.roots)} "
                "are about as long and as well placed."
            )
        for role, index, other in zip(
            LIMB_ROLES[kind], pair.joints, pair.rival or (), strict=False
        ):
            if index != other and max(index, other) < len(pair.path):
                taken, passed = (evidence.quoted(pair.path[each][0]) for each in (index, other))
                doubts.append(
                    f"Took {taken} for the {role.replace('_', ' ')}, "
                    f"but {passed} fits the proportions as well."
                )
        if not pair.at(2):
            doubts.append(
                f"No {LIMB_ROLES[kind][2]} bones: the {kind}s end at the tails of "
                f"{evidence.quoted(*pair.path[-1])}."
            )
    torso = roots_midpoint(evidence, arms) - roots_midpoint(evidence, legs)
    reach = [
        evidence.joints[:, list(pair.at(2) or pair.path[-1])].mean(axis=1)
        - roots_midpoint(evidence, pair)
        for pair in (legs, arms)
    ]
    depth = vec.dot(torso + reach[1], reach[0]) / np.maximum(vec.dot(reach[0], reach[0]), vec.TINY)
    if depth.max() < QUADRUPED_ARM_REACH:
        return doubts
    across_trunk = vec.angle(-torso, reach[0]).min() > QUADRUPED_HIP_BEND
    if across_trunk and vec.angle(*reach).max() < QUADRUPED_LIMB_SPREAD:
        doubts.append(
            f"This looks four-legged: {evidence.quoted(*arms.roots)} were taken for arms, but "
            "they point the same way as the legs, across the spine."
        )
    return doubts
