"""Make up the limbs and joints that a humanoid lacks, so that it is solved as any other.

A stand-in bone is never keyed. A missing limb gets three, and a limb of one bone gets a middle
joint, which rigid_limbs.py straightens at the end.
"""

from dataclasses import replace

import numpy as np

from ...anim.skeleton import Skeleton, StandIn
from ...math import quat, vec
from ...math.vec import Array
from .evidence import Evidence
from .limbs import middle_joint
from .model import LIMB_ROLES, SIDES, Parts, other_side

# A usual body, in leg lengths.
TORSO = 0.6  # from the hip joints to the shoulders
ARM = 0.63
HALF_WIDTH = {"leg": 0.11, "arm": 0.21}
ANKLE_HEIGHT = 0.08
LEGS_TO_FLOOR = (0.5, 2.0)  # a floor that legs this long would reach is the one to stand on

STUMP = 0.8  # of the opposite limb; a single bone that is longer is a peg, and reaches the floor

# Where a limb of one bone points.
TRUE_TAIL = np.radians(25)  # a tail further from the way to its skin was made up by an importer
ALONG_AXIS = np.radians(25)  # a block this near to an axis lies along it, and has a foot or a hand


def completed(
    skeleton: Skeleton, evidence: Evidence, parts: Parts, up: Array, left: Array
) -> tuple[Skeleton, Parts]:
    """Add what the `parts` lack of hips and four limbs that bend.

    `up` and `left` are the body's unit axes in the world on each of the evidence's poses, (P, 3).
    """
    added: list[StandIn] = []
    parts, names = dict(parts), list(skeleton.names)
    poses = evidence.poses

    def add(role: str, parent: int, head: Array, tail: Array) -> int:
        name = f"({role})"
        while name in names:
            name += "'"
        added.append(StandIn(name, names[parent] if parent >= 0 else "", head, tail))
        names.append(name)
        return len(names) - 1

    def at_rest(bone: int, points: Array) -> Array:
        """Return where the points, (P, 3), that `bone` carries are at rest, on average."""
        own = quat.unrotate(poses.rotations[:, bone], points - poses.positions[:, bone])
        found: Array = skeleton.heads[bone] + own.mean(axis=0)
        return found

    limbs = {name: bones for name, bones in parts.items() if name[:3] in LIMB_ROLES}
    ends = {name: tip_of(skeleton, bones[0]) for name, bones in limbs.items() if len(bones) == 1}
    cut = stumps(evidence, parts)
    for name, tip in ends.items():
        bone, role = limbs[name][0], LIMB_ROLES[name[:3]][1] + name[3:]
        head = skeleton.heads[bone]
        middle, end = (head + tip) / 2, tip
        if name in cut:
            middle, end = (head + length * vec.unit(tip - head) for length in cut[name])
        parts[name] += (add(role, bone, middle, end),)
        if name.startswith("leg"):
            parts[name] += (add(f"foot{name[3:]}", parts[name][-1], end, end),)

    leg = _leg_length(evidence, parts, limbs, ends, up)
    centres = _centres(evidence, parts, limbs, leg, up, left)
    carriers = {"leg": parts.get("hips"), "arm": parts.get("spine") or parts.get("hips")}
    if "hips" not in parts:
        hips = centres["leg"].mean(axis=0)
        parts["hips"] = (add("hips", -1, hips, hips + TORSO * leg * up[0]),)
    for kind, side in ((kind, side) for kind in LIMB_ROLES for side in SIDES):
        if f"{kind}.{side}" in parts:
            continue
        out = left if side == "L" else -left
        twin = limbs.get(other_side(f"{kind}.{side}"))
        root = centres[kind] + HALF_WIDTH[kind] * leg * out
        if twin:
            root = 2 * centres[kind] - evidence.joints[:, twin[0]]
        reach = ARM * leg * out if kind == "arm" else -_reach_down(evidence, root, up, leg) * up
        joints = [root + share * reach for share in (0.0, 0.5, 1.0, 1.1)]
        parent = (carriers[kind] or parts["hips"])[-1]
        points = [at_rest(parent, j) if parent < len(skeleton) else j.mean(axis=0) for j in joints]
        if kind == "leg" and twin and len(twin) > 2:  # it will move as that does
            own = skeleton.heads[[twin[0], middle_joint(evidence, twin, kind), twin[-1], twin[-1]]]
            points = list(own - own[0] + points[0])
        for role, head, tail in zip(LIMB_ROLES[kind], points, points[1:], strict=False):
            parent = add(f"{role}.{side}", parent, head, tail)
            parts[f"{kind}.{side}"] = (*parts.get(f"{kind}.{side}", ()), parent)
    pegs = [parts[name] for name in ends.keys() - cut.keys() if name.startswith("leg")]
    whole = _with_soles(skeleton.with_stand_ins(added), pegs)
    hips_bone = parts["hips"][-1]
    tops = {(bones[0], *whole.above(bones[0]))[-1] for bones in parts.values()}
    loose = tops - {hips_bone, *whole.above(hips_bone)}
    return whole.reparented(dict.fromkeys(sorted(loose), hips_bone)), parts


def stumps(evidence: Evidence, parts: Parts) -> dict[str, tuple[float, float]]:
    """Find the limbs of one bone that end at the elbow or knee, going by the whole one opposite.

    Returns, by name, how far from its root each would have its middle joint and its end.
    """
    skeleton, found = evidence.skeleton, {}
    for name, bones in parts.items():
        twin = parts.get(other_side(name), ())
        if name[:3] in LIMB_ROLES and len(bones) == 1 and len(twin) > 2:
            middle, root = middle_joint(evidence, twin, name[:3]), skeleton.heads[twin[0]]
            lengths = vec.norm(np.diff([root, *skeleton.heads[[middle, twin[-1]]]], axis=0))
            own = vec.norm(tip_of(skeleton, bones[0]) - skeleton.heads[bones[0]])
            if own < STUMP * lengths.sum():
                found[name] = float(lengths[0]), float(lengths.sum())
    return found


def tip_of(skeleton: Skeleton, bone: int) -> Array:
    """Return where a last bone ends at rest, (3,), by its skin if it has any."""
    head, tail, skin = skeleton.heads[bone], skeleton.tails[bone], skeleton.skin
    own = [bone, *skeleton.below(bone)]
    if skin is None or not len(points := skin.points[np.isin(skin.owners, own)] - head):
        markers = skeleton.heads[own[1:]]
        furthest: Array = max([tail, *markers], key=lambda point: float(vec.norm(point - head)))
        return furthest
    along = vec.unit((points.min(axis=0) + points.max(axis=0)) / 2)
    axis = vec.AXES[vec.nearest_axis(along)]
    if vec.angle(along, tail - head) < TRUE_TAIL:
        along = vec.unit(tail - head)
    elif vec.angle(along, axis) < ALONG_AXIS:
        along = axis
    tip: Array = head + along * (points @ along).max()
    return tip


def _with_soles(skeleton: Skeleton, legs: list[tuple[int, ...]]) -> Skeleton:
    """Count the lower half of each one-bone leg's skin as its stand-in foot's."""
    if (skin := skeleton.skin) is None:
        return skeleton
    owners = skin.owners.copy()
    for upper, lower, foot in legs:
        beyond = (skin.points - skeleton.heads[lower]) @ skeleton.offsets[lower] > 0
        owners[beyond & np.isin(owners, [upper, *skeleton.below(upper)])] = foot
    return replace(skeleton, skin=replace(skin, owners=owners))


def _leg_length(
    evidence: Evidence, parts: Parts, limbs: Parts, ends: dict[str, Array], up: Array
) -> float:
    """Return the length of a leg, or the length that would suit the parts that the body has."""
    skeleton = evidence.skeleton
    for kind, share in (("leg", 1.0), ("arm", ARM)):
        lengths = [
            vec.norm(ends[name] - skeleton.heads[bones[0]])
            if name in ends
            else sum(evidence.offsets[bone] for bone in bones[1:]) * (2 if len(bones) == 2 else 1)
            for name, bones in limbs.items()
            if name.startswith(kind)
        ]
        if lengths:
            return float(np.max(lengths)) / share
    trunk = [bone for bones in parts.values() for bone in bones]
    points = np.concatenate([evidence.joints[0, trunk], evidence.tips[0, trunk]])
    return float(np.ptp(points @ up[0]))


def _centres(
    evidence: Evidence, parts: Parts, limbs: Parts, leg: float, up: Array, left: Array
) -> dict[str, Array]:
    """Return the middle of the hip joints and of the shoulders, (P, 3) by kind of limb."""
    joints, found = evidence.joints, {}
    lowest = next((parts[name][0] for name in ("hips", "spine") if name in parts), None)
    for kind in LIMB_ROLES:
        if roots := [bones[0] for name, bones in limbs.items() if name.startswith(kind)]:
            found[kind] = joints[:, roots].mean(axis=1)
        if len(roots) == 1:
            parent = evidence.skeleton.parents[roots[0]]
            trunk = parts.get("spine", (lowest,))[-1] if kind == "arm" else lowest
            aside = vec.dot(found[kind] - joints[:, parent if trunk is None else trunk], left)
            found[kind] = found[kind] - aside[:, None] * left
    if "arm" not in found and (top := parts.get("neck") or parts.get("head")):
        found["arm"] = joints[:, top[0]]
    if "leg" not in found:
        hanging = found["arm"] - TORSO * leg * up if "arm" in found else joints[:, lowest]
        # The lowest bone is the hips if it is about where they would be, and not a root or a chest.
        base = hanging if lowest is None else joints[:, lowest]
        found["leg"] = base if vec.norm(base - hanging).mean() < TORSO * leg / 2 else hanging
    return {"arm": found["leg"] + TORSO * leg * up} | found


def _reach_down(evidence: Evidence, hip: Array, up: Array, leg: float) -> float:
    """Return the length of a stand-in leg: down to the floor, if that is near enough."""
    height = float(vec.dot(hip - evidence.skeleton.origin, up).mean()) / (1 + ANKLE_HEIGHT)
    return height if LEGS_TO_FLOOR[0] * leg < height < LEGS_TO_FLOOR[1] * leg else leg
