"""Find the body in a skeleton from its hierarchy, geometry, symmetry and names."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...errors import PosewrightError, listing
from ...math import vec
from ...math.vec import Array
from .digits import find_fingers, find_toe
from .evidence import Evidence
from .exported import rejoined
from .limbs import LimbPair, limb_pairs, middle_joint
from .model import LIMB_ROLES, PARTS, SIDES, Body, Limb
from .trunk import common_ancestor, find_trunk, middle

_NEEDED = ("hips", "leg.L", "leg.R", "arm.L", "arm.R")


def find_body(
    skeleton: Skeleton,
    clip: Clip | None = None,
    left: Array | None = None,
    given: Mapping[str, tuple[str, str]] | None = None,
) -> Body:
    """`left` is the body's left as it starts, if known. `given` parts, as first and last bone,
    replace the ones found."""
    skeleton, searched = rejoined(skeleton) or (_with_strays_attached(skeleton),) * 2
    evidence = Evidence(searched, clip)
    parts, doubts = _search(evidence, left)
    for name, (first, last) in (given or {}).items():
        bones = run_of_bones(skeleton, name, first, last)
        if name in PARTS and bones != parts.get(name):
            parts[name], doubts = bones, []
    if missing := [name for name in _NEEDED if name not in parts]:
        raise PosewrightError(
            f"No body found in '{skeleton.name}': it has no matching pairs of legs and arms. "
            f"If it is a character, add chains named {listing(missing)}, in the sidebar or a map."
        )
    limbs = {
        f"{kind}.{side}": _limb(evidence, parts, kind, side)
        for kind, side in product(("leg", "arm"), SIDES)
    }
    ordered = {name: parts[name] for name in PARTS if name in parts}
    return Body(_anatomical(skeleton, ordered), ordered, limbs, tuple(doubts))


def run_of_bones(skeleton: Skeleton, chain: str, first: str, last: str) -> tuple[int, ...]:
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
    if len(bones) < 2 or min(vec.norm(s).max() for s in limb.segments(evidence.poses)) < 1e-9:
        first, _, last = (role.replace("_", " ") for role in LIMB_ROLES[kind])
        raise PosewrightError(
            f"Chain '{kind}.{side}' in '{skeleton.name}' is too short to be a limb. "
            f"Run it from the {first} to the {last}."
        )
    return limb


def _search(evidence: Evidence, left: Array | None) -> tuple[dict[str, tuple[int, ...]], list[str]]:
    if evidence.span <= 0:
        return {}, []
    pairs = limb_pairs(evidence)
    bodies = [(_fit(evidence, *both), *both) for both in product(pairs["leg"], pairs["arm"])]
    bodies = sorted((row for row in bodies if row[0] > -np.inf), key=lambda row: -row[0])
    if not bodies:
        return {}, []
    best, legs, arms = bodies[0]
    doubts = _limb_doubts(evidence, legs, arms, [row[1:] for row in bodies if best - row[0] < 1.0])
    parts = find_trunk(evidence, legs, arms)
    if "head" not in parts:
        doubts.append(f"No head: nothing rises from {evidence.quoted(arms.fork)} between the arms.")

    leg_order, arm_order = _sides(evidence, legs, arms, left, doubts)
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


def _fit(evidence: Evidence, legs: LimbPair, arms: LimbPair) -> float:
    """How well two pairs of limbs make a body."""
    skeleton = evidence.skeleton
    for one, other in ((legs, arms), (arms, legs)):
        if {*other.path[0], *skeleton.above(other.path[0][0])} & set(one.path[0]):
            return -np.inf
    hips = common_ancestor(evidence, legs.fork, arms.fork)
    torso = middle(evidence, arms) - middle(evidence, legs)
    height = float(vec.norm(torso).mean())
    if hips < 0 or height < 0.1 * legs.length:
        return -np.inf
    # Skeletons are rooted at the hips, and legs lead away from the shoulders.
    to_legs, to_arms = (evidence.distance(hips, middle(evidence, pair)) for pair in (legs, arms))
    rooted = np.clip((to_arms - to_legs) / height, -1.0, 1.0)
    knees = evidence.joints[:, list(legs.path[legs.joints[1]])].mean(axis=1)
    opposed = -vec.dot(vec.unit(knees - middle(evidence, legs)), vec.unit(torso)).mean()
    upright = vec.unit(torso)[:, 2].mean()
    return float(legs.score + arms.score + 2.0 * rooted + opposed + 0.5 * upright)


def _limb_doubts(
    evidence: Evidence, legs: LimbPair, arms: LimbPair, close: list[tuple[LimbPair, ...]]
) -> list[str]:
    doubts = []
    for column, (kind, pair) in enumerate((("leg", legs), ("arm", arms))):
        chosen = evidence.quoted(*pair.roots)
        if rival := next((row[column] for row in close if row[column].roots != pair.roots), None):
            doubts.append(
                f"Took {chosen} for the {kind}s, but {evidence.quoted(*rival.roots)} "
                "are about as long and as well placed."
            )
        for role, mine, other in zip(LIMB_ROLES[kind], pair.joints, pair.rival or (), strict=False):
            if mine != other and max(mine, other) < len(pair.path):
                doubts.append(
                    f"Took {evidence.quoted(pair.path[mine][0])} for the {role.replace('_', ' ')}, "
                    f"but {evidence.quoted(pair.path[other][0])} fits the proportions as well."
                )
        if not pair.at(2):
            doubts.append(
                f"No {LIMB_ROLES[kind][2]} bones: the {kind}s end at the tails of "
                f"{evidence.quoted(*pair.path[-1])}."
            )
    torso = middle(evidence, arms) - middle(evidence, legs)
    reach = [
        evidence.joints[:, list(pair.at(2) or pair.path[-1])].mean(axis=1) - middle(evidence, pair)
        for pair in (legs, arms)
    ]
    if min(vec.angle(-torso, reach[0]).min(), np.pi) > 1.0 and vec.angle(*reach).max() < 0.6:
        doubts.append(
            f"This looks four-legged: {evidence.quoted(*arms.roots)} were taken for arms, but "
            "they point the same way as the legs, across the spine."
        )
    return doubts


def _sides(
    evidence: Evidence, legs: LimbPair, arms: LimbPair, left: Array | None, doubts: list[str]
) -> tuple[tuple[int, int], tuple[int, int]]:
    """For legs and arms, the columns of the path that are left and right."""
    across, arms_across = (
        vec.unit(evidence.joints[:, a] - evidence.joints[:, b]) for a, b in (legs.roots, arms.roots)
    )
    arms_agree = vec.dot(across, arms_across).mean() > 0
    if left is not None:
        vote = float(across[min(3, len(across) // 8)] @ left)  # past a leading T-pose
    else:
        named = sum(
            {"L": 1, "R": -1, None: 0}[evidence.names[bone].side] * sign
            for pair in legs.path
            for bone, sign in zip(pair, (1, -1), strict=True)
        )
        shape = _facing_vote(evidence, legs, arms, across)
        vote = shape + 0.3 * float(np.sign(named))
        if named * vote < 0:
            doubts.append(
                f"Left and right in names like {evidence.quoted(legs.roots[0])} were overruled: "
                "the feet and knees point the other way. Set the facing if that is wrong."
            )
        elif abs(vote) < 0.05:
            vote = float(across[0] @ vec.LEFT)
            doubts.append(
                f"Which of {evidence.quoted(*legs.roots)} is left is a guess: neither names, feet "
                "nor knees show the front. Set the facing if that is wrong."
            )
    order = (0, 1) if vote >= 0 else (1, 0)
    return order, order if arms_agree else (order[1], order[0])


def _facing_vote(evidence: Evidence, legs: LimbPair, arms: LimbPair, across: Array) -> float:
    """Positive if knees and feet point forward when the first column is the left."""
    skeleton, joints = evidence.skeleton, evidence.joints
    up = vec.unit(middle(evidence, arms) - middle(evidence, legs))
    votes = []
    for column in (0, 1):
        bones = [pair[column] for pair in legs.path]
        points = [*(joints[:, bone] for bone in bones), evidence.tips[:, bones[-1]]]
        hip, knee, ankle = (points[index] for index in legs.joints)
        shin = vec.unit(ankle - knee)
        vote = vec.dot(vec.cross(vec.unit(knee - hip), shin), across).mean()
        if legs.at(2):
            foot, skin = bones[legs.joints[2]], skeleton.skin
            toes = None if bones[-1] == foot else points[-2]
            if skin and (own := np.isin(skin.owners, [foot, *skeleton.below(foot)])).any():
                toes = evidence.poses.carry(foot, skin.points[own].mean(axis=0))
            if toes is not None:
                ahead = vec.unit(vec.cross(shin - 0.01 * up, across))
                vote += vec.dot(vec.unit(toes - ankle), ahead).mean()
        votes.append(vote)
    return float(np.mean(votes))


def _with_strays_attached(skeleton: Skeleton) -> Skeleton:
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
    """Whether `bone` starts where a second segment like the one before `end` would stop."""
    head = skeleton.heads[end]
    gap, before = skeleton.heads[bone] - head, head - skeleton.heads[skeleton.parents[end]]
    alike = 0.6 * vec.norm(before) < vec.norm(gap) < 1.6 * vec.norm(before)
    return bool(alike and vec.angle(gap, skeleton.tails[end] - head) < 0.15)


def _anatomical(skeleton: Skeleton, parts: Mapping[str, tuple[int, ...]]) -> Skeleton:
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
