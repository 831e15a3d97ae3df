"""Find the legs of any body that walks: the limbs that it stands on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...anim.clip import Clip
from ...errors import PosewrightError, listing
from ...math import vec
from ...math.vec import Array
from .. import stance
from .digits import find_toe
from .evidence import Evidence
from .find import find_body
from .limbs import mirrored_paths, read_limbs
from .model import Body, Limb

UPRIGHT_COSINE = 0.7  # of the torso's angle from Z; a body that leans further may be on all fours
MAX_BIPED_HIP_BEND = np.radians(25)  # a quadruped's legs are at a right angle to its trunk
MIN_LEG_BEND = np.radians(10)  # over a clip; a coat's panel reaches the floor too, but is stiff
FLOOR_REACH = 0.15  # limb lengths from the floor: a leg ends below this and starts above it
MIN_SIDEWAYS_COSINE = 0.5  # keeps the leg in front from being taken for the one opposite


def find_walker(clip: Clip, feet: Sequence[str] = (), left: Array | None = None) -> Body:
    """Find the body that walks in a clip: a humanoid, or else a creature with only legs.

    `feet` names the foot bone of every leg. `left` is the body's left in world space, (3,), if it
    is known.
    """
    skeleton = clip.skeleton
    # A skinned body stands at rest, while a bare capture's rest may be nonsense.
    evidence = Evidence(skeleton, None if skeleton.skin else clip)
    humanoid = None
    with suppress(PosewrightError):
        humanoid = find_body(skeleton, None if skeleton.skin else clip, left)
    if feet:
        legs = [_leg_above(evidence, skeleton.index(name)) for name in dict.fromkeys(feet)]
        if humanoid and {leg.end for leg in legs} == {leg.end for leg in humanoid.legs}:
            return humanoid
        return _creature(evidence, legs, humanoid, left)
    legs = _standing_limbs(evidence)
    if humanoid and _is_upright(humanoid, evidence):
        # A centaur has more legs, but long arms and a long coat are none.
        arms = {bone for arm in humanoid.arms for bone in arm.bones}
        legs = [leg for leg in legs if not arms & {*leg.bones} and _bends(leg, clip)]
    if humanoid and len(legs) <= 2:
        return humanoid
    if len(legs) < 2:
        raise PosewrightError(
            f"No legs found in '{skeleton.name}': no matching limbs reach down to the floor. "
            "If it has legs, name its foot bones."
        )
    return _creature(evidence, legs, humanoid, left)


def _is_upright(body: Body, evidence: Evidence) -> bool:
    if vec.unit(body.torso(evidence.poses))[:, 2].max() > UPRIGHT_COSINE:
        return True
    # Along another axis, a biped's legs still continue its trunk.
    if body.skeleton.skin:
        legs = body.centre(body.rest) - np.mean([leg.joints(body.rest)[2] for leg in body.legs], 0)
        return bool(vec.angle(body.torso(body.rest), legs)[0] < MAX_BIPED_HIP_BEND)
    return stance.find_up(body, evidence.poses) != "Z"


def _bends(leg: Limb, clip: Clip) -> bool:
    return bool(np.ptp(vec.angle(*leg.segments(clip))) > MIN_LEG_BEND)


def _standing_limbs(evidence: Evidence) -> list[Limb]:
    """Find the limbs that reach down to the floor. Their sides are not set yet."""
    skeleton, skin = evidence.skeleton, evidence.skeleton.skin
    lowest = evidence.joints[..., 2].min(axis=0)
    if skin:
        np.minimum.at(lowest, skin.owners, skin.points[:, 2])
    else:
        lowest = np.minimum(lowest, evidence.tips[..., 2].min(axis=0))
    paths = [
        path
        for _, path in mirrored_paths(evidence)
        if all(skeleton.deforms(b) and evidence.names[b].part != "extra" for b in path[1])
        and not any(evidence.names[bone].control for bone in path[1])
    ]
    if not paths:
        return []
    floor = min(lowest[list(pair)].min() for path in paths for pair in path)
    found = []
    for path in paths:
        readings = read_limbs(evidence, path).values()
        if (best := max(readings, key=lambda pair: pair.score, default=None)) is None:
            continue
        for bones in zip(*path, strict=True):
            gap = lowest[list(bones)].min() - floor
            drop = evidence.joints[:, bones[best.joints[0]], 2].mean() - floor
            if gap < FLOOR_REACH * best.length < drop:
                found.append((best.score, _leg(evidence, bones, best.joints)))
    legs: list[Limb] = []
    for _, leg in sorted(found, key=lambda row: -row[0]):
        related = {*leg.bones, *skeleton.above(leg.upper), *skeleton.below(leg.upper)}
        if not any(other.upper in related for other in legs):
            legs.append(leg)
    return legs


def _leg(evidence: Evidence, bones: Sequence[int], joints: tuple[int, int, int]) -> Limb:
    hip, knee, ankle = joints
    if ankle == len(bones):
        return Limb("leg", "L", bones[hip], bones[knee], None)
    toe = find_toe(evidence, bones[ankle], list(bones[ankle + 1 :]))
    return Limb("leg", "L", bones[hip], bones[knee], bones[ankle], toe)


def _leg_above(evidence: Evidence, foot: int) -> Limb:
    """Make a leg from a foot and the two bones above it, skipping twist bones."""
    skeleton = evidence.skeleton
    above = [bone for bone in skeleton.above(foot) if not evidence.names[bone].twist]
    bones = [*above[1::-1], foot]
    if len(above) < 3 or min(evidence.offsets[bone] for bone in bones[1:]) <= 0:
        raise PosewrightError(
            f"'{skeleton.names[foot]}' in '{skeleton.name}' has no shin and thigh above it. "
            "Name the bone that starts at the ankle."
        )
    while skeleton.children[bones[-1]]:
        bones.append(max(skeleton.children[bones[-1]], key=evidence.offsets.__getitem__))
    return _leg(evidence, bones, (0, 1, 2))


def _creature(
    evidence: Evidence, legs: list[Limb], humanoid: Body | None, left: Array | None
) -> Body:
    """Make a body from legs, giving each its side and its rank from the back."""
    skeleton = evidence.skeleton
    shared = set.intersection(*({*skeleton.above(leg.upper)} for leg in legs))
    if len(legs) < 2 or not shared:
        names = listing(skeleton.names[leg.bones[-1]] for leg in legs)
        raise PosewrightError(
            f"The feet {names} in '{skeleton.name}' are not on two or more legs of one body. "
            "Name the foot of every leg."
        )
    hips = next(bone for bone in skeleton.above(legs[0].upper) if bone in shared)
    roots = evidence.joints[0, [leg.upper for leg in legs]]
    left = _left_direction(evidence, legs, humanoid) if left is None else left
    # Each leg against its nearest neighbour, as a long body need not be straight.
    apart = roots[:, None] - roots
    across = apart @ left
    beside = np.abs(across) > MIN_SIDEWAYS_COSINE * vec.norm(apart)
    nearest = np.where(beside, vec.norm(apart), np.inf).argmin(axis=1)
    sides = ["L" if across[own, other] > 0 else "R" for own, other in enumerate(nearest)]
    ahead = roots @ vec.cross(left, vec.UP)
    if "L" not in sides:
        sides[0] = "L"
    limbs: dict[str, Limb] = {}
    for index in np.argsort(ahead, kind="stable"):
        rank = 1 + sum(leg.side == sides[index] for leg in limbs.values())
        leg = replace(legs[index], side=sides[index], rank=rank)
        limbs[leg.name] = leg
    parts = {name: skeleton.path(leg.upper, leg.bones[-1]) for name, leg in limbs.items()}
    parts |= {"hips": (hips,), "spine": _free_trunk(evidence, hips, legs, humanoid)}
    return Body(skeleton, {name: bones for name, bones in parts.items() if bones}, limbs)


def _left_direction(evidence: Evidence, legs: list[Limb], humanoid: Body | None) -> Array:
    sides = [evidence.names[leg.upper].side for leg in legs]
    if "L" in sides and "R" in sides:
        signs = [{"L": 1, "R": -1, None: 0}[side] for side in sides]
        roots = evidence.joints[0, [leg.upper for leg in legs]]
        return vec.unit(signs @ (roots - roots.mean(axis=0)) * vec.FLAT)
    return vec.unit(humanoid.across(evidence.poses)[0] * vec.FLAT) if humanoid else vec.LEFT


def _free_trunk(
    evidence: Evidence, hips: int, legs: list[Limb], humanoid: Body | None
) -> tuple[int, ...]:
    """Return the chain that can rotate while the legs do not, such as a fox's neck."""
    skeleton = evidence.skeleton
    taken = set(skeleton.with_ancestors(leg.upper for leg in legs))
    taken |= {bone for leg in legs for bone in skeleton.below(leg.upper)}
    free = [bone for bone in skeleton.below(hips) if bone not in taken]
    heads = [bone for bone in free if evidence.names[bone].evidence("head") == 1]
    heads = heads or list(humanoid.parts.get("head", ()) if humanoid else ())
    return tuple(bone for bone in skeleton.path(hips, heads[0]) if bone in free) if heads else ()
