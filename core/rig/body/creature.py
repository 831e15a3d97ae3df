"""Find the legs of any body that walks: the limbs that it stands on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ...anim import rest_pose
from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...errors import PosewrightError, listing
from ...math import quat, vec
from ...math.vec import Array
from .. import names, stance
from ..reference import describe_rest
from .appendages import legs_line, neck_of, tail_of
from .digits import find_toe
from .evidence import MAX_POSES, Evidence
from .facing import find_left
from .find import find_body
from .leg_joints import leg_along
from .missing_leg import with_lone_limbs_mirrored
from .model import Body, Limb, other_side
from .standing import UPRIGHT_COSINE, LegPair, Limbs, Stance
from .stray_feet import with_feet_attached

MAX_BIPED_HIP_BEND = np.radians(25)  # a quadruped's legs are at a right angle to its trunk
ARM_LENGTHS = (0.45, 1.5)  # in leg lengths; others, over four legs, are ears, horns or wings
MIN_TORSO = 0.3  # leg lengths; arms that are nearer the legs are wings over forelegs
MIN_LEG_BEND = np.radians(10)  # over a clip; a coat's panel reaches the floor too, but is stiff
MIN_SIDEWAYS_COSINE = 0.5  # keeps the leg in front from being taken for the one opposite
PITCHED_ONLY = 0.02  # the sine of a roll so small that a tipped body's left is still its own
OVERTURNED = -0.7  # up's Z; beyond it, a body may as well have rolled over as pitched
ON_ORIGIN = 0.1  # leg lengths; feet this near the origin's height were modelled to stand on it


@dataclass(frozen=True, eq=False)
class Creature(Body):
    """A body with only legs. Its skeleton stands on them at rest, even if the armature does not."""

    def playing(self, clip: Clip) -> Clip:
        """Put a clip of the armature on the body. A stand-in leg steps with the one opposite."""
        if len(clip.skeleton) >= len(self.skeleton):
            return rest_pose.counted_from(clip, self.skeleton)
        real = self.skeleton.subset(range(len(clip.skeleton)))
        clip = rest_pose.counted_from(clip, real).widened(self.skeleton)
        rotations: dict[int, Array] = {}
        for name in self.lacks & {*self.limbs}:
            own, twin = (self.limbs[each].upper for each in (name, other_side(name)))
            lines = ((bone, *self.skeleton.below(bone)) for bone in (own, twin))
            rotations |= {a: clip.rotations[:, b] for a, b in zip(*lines, strict=False)}
        return clip.reposed(rotations)


def find_walker(clip: Clip, feet: Sequence[str] = (), left: Array | None = None) -> Body:
    """Find the body that walks in a clip: a humanoid, or else a creature with only legs.

    `feet` names the foot bone of every leg. `left` is the body's left in world space, (3,), if it
    is known. Put the clip on the body with `Body.playing`.
    """
    skeleton = clip.skeleton
    # A skinned body stands at rest, while a bare capture's rest may be nonsense.
    seen = None if skeleton.skin else clip
    humanoid = None
    with suppress(PosewrightError):
        humanoid = find_body(skeleton, seen, left)
    if feet:
        return _on_feet(clip, feet, humanoid, left)
    if animal := find_on_all_fours(skeleton, clip, left):
        return animal
    evidence = Evidence(skeleton, seen)
    if humanoid and humanoid.stoops:
        return humanoid
    pairs, doubts = Limbs(evidence).standing(vec.UP), list[str]()
    if humanoid and len(pairs) < 2:
        return humanoid
    if pairs and left is None:
        left = _level_left(humanoid, evidence) if humanoid else find_left(evidence, pairs, doubts)
    legs = [] if left is None else _legs(evidence, pairs, left)
    if humanoid and _is_upright(humanoid, evidence):
        # A centaur has more legs, but long arms and a long coat are none.
        arms = {bone for arm in humanoid.arms for bone in arm.bones}
        legs = [leg for leg in legs if not arms & {*leg.bones} and _bends(leg, clip)]
    if humanoid and len(legs) <= 2:
        return humanoid
    if left is None or len(legs) < 2:
        raise PosewrightError(
            f"No legs found in '{skeleton.name}': no matching limbs reach down to the floor. "
            "If it has legs, name its foot bones."
        )
    return _creature(evidence, legs, left, doubts)


def find_on_all_fours(
    skeleton: Skeleton, clip: Clip | None = None, left: Array | None = None
) -> Body | None:
    """Find a body that stands on four or more legs, whichever way up it rests, or return None.

    If its rest does not stand at all, the mean pose of a `clip` may. A centaur, or a person in a
    long coat, is no animal. Stand-in bones make up a leg that it lacks.
    """
    if body := _whole_animal(skeleton, clip, left):
        return body
    for completed in with_lone_limbs_mirrored(skeleton):
        body = _whole_animal(completed, None, left)
        if body and (missing := [name for name in body.limbs if name in body.lacks]):
            doubt = (
                f"It has {len(body.legs) - len(missing)} legs and lacks {listing(missing)}. If "
                "that is wrong, add a chain for every leg."
            )
            return replace(body, doubts=(*body.doubts, doubt))
    return None


def _whole_animal(skeleton: Skeleton, clip: Clip | None, left: Array | None) -> Body | None:
    at_rest = _standing_creature(skeleton, left)
    if (body := at_rest or _walking_creature(clip, left)) is None:
        return None
    with suppress(PosewrightError):
        humanoid = find_body(skeleton)
        # Bones that rest in one line, as a capture's may, pass for a person with arms down.
        if _is_person(humanoid) and (at_rest or describe_rest(humanoid).endswith("-pose")):
            return None
    return body


def _walking_creature(clip: Clip | None, left: Array | None) -> Body | None:
    if clip is None or len(clip) < 2:
        return None
    poses = clip.sampled(MAX_POSES)
    body = _standing_creature(rest_pose.resting_in_mean_pose(poses), left)
    # A person who crawls has no tail, and one who sits with arms out is not level.
    if body is None or not tail_of(body):
        return None
    ups = quat.rotate(body.playing(poses).rotations[:, body.hips], vec.UP)
    return body if np.median(ups[:, 2]) > UPRIGHT_COSINE else None


def _is_person(humanoid: Body) -> bool:
    """Say whether a humanoid's legs continue its trunk at rest, and its arms are not horns."""
    rest, skeleton = humanoid.rest, humanoid.skeleton
    centre, torso, size = humanoid.centre(rest), humanoid.torso(rest), humanoid.leg_length()
    if "head" not in humanoid.parts or vec.norm(torso)[0] < MIN_TORSO * size:
        return False
    legs = legs_line(humanoid)
    to_head = skeleton.heads[humanoid.parts["head"][-1]] - centre
    if max(vec.angle(torso, legs)[0], vec.angle(torso, to_head)[0]) > MAX_BIPED_HIP_BEND:
        return False
    arm = humanoid.arms[0]
    line = (arm.upper, *skeleton.above(arm.upper))
    horns = any(names.parse(skeleton.names[bone]).part in ("head", "extra") for bone in line)
    return not horns and ARM_LENGTHS[0] < arm.length(rest) / size < ARM_LENGTHS[1]


def _standing_creature(skeleton: Skeleton, left: Array | None) -> Body | None:
    evidence = Evidence(with_feet_attached(skeleton))
    if evidence.span <= 0 or (found := Limbs(evidence).stance()) is None:
        return None
    doubts, pairs = list[str](), found.pairs
    if found.up[2] < 1:
        evidence, pairs = _stood(evidence, found)
    left = find_left(evidence, pairs, doubts) if left is None else left
    if found.biped_legs and not found.is_doubtful:
        # No biped stands on its forelegs or its wings, so a body that rests on those is tipped.
        along = evidence.joints[0] @ vec.cross(left, vec.UP)
        places = [along[pair.path[1][0]] for pair in pairs]
        if along[found.biped_legs[1][0]] <= (min(places) + max(places)) / 2:
            return None
    if found.is_doubtful:
        short = min(pairs, key=lambda pair: pair.length)
        doubts.append(
            f"Took the limbs that end in {evidence.quoted(*short.path[-1])} for legs, though they "
            "are off the floor at rest. If they are arms, add chains named arm.L and arm.R."
        )
    legs = _legs(evidence, pairs, left)
    with suppress(PosewrightError):
        return _creature(evidence, legs, left, doubts) if len(legs) >= 4 else None
    return None


def _stood(evidence: Evidence, found: Stance) -> tuple[Evidence, list[LegPair]]:
    """Stand a tipped skeleton on its feet, at the height of its origin.

    One that was only pitched keeps its left. Any other shows no heading, and so faces -Y.
    """
    skeleton, origin = evidence.skeleton, evidence.skeleton.origin

    def placed(turn: Array, shift: Array) -> tuple[Evidence, list[LegPair]]:
        def moved(points: Array) -> Array:
            result: Array = quat.rotate(turn, points - origin) + origin + shift
            return result

        pairs = [LegPair(pair.path, moved(pair.tops), moved(pair.feet)) for pair in found.pairs]
        return Evidence(rest_pose.carried(skeleton, turn, shift)), pairs

    turn = quat.between(found.up, vec.UP)
    stood, pairs = placed(turn, np.zeros(3))
    left = find_left(stood, pairs, [])
    if abs(quat.unrotate(turn, left)[2]) > PITCHED_ONLY or found.up[2] < OVERTURNED:
        turn = quat.mul(quat.yaw(-np.arctan2(left[1], left[0])), turn)
    feet = quat.rotate(turn, np.concatenate([pair.feet for pair in found.pairs]) - origin)
    under = feet.mean(axis=0) * vec.FLAT + feet[:, 2].min() * vec.UP
    return placed(turn, -under * (abs(under[2]) > ON_ORIGIN * pairs[0].length))


def _on_feet(clip: Clip, feet: Sequence[str], humanoid: Body | None, left: Array | None) -> Body:
    """Make a body from the user's foot bones."""
    ends = [clip.skeleton.index(name) for name in dict.fromkeys(feet)]
    if humanoid and set(ends) == {leg.end for leg in humanoid.legs}:
        return humanoid
    animal = find_on_all_fours(clip.skeleton, clip, left)
    if animal and animal.lacks:
        if {*ends} == {leg.bones[-1] for leg in animal.legs if leg.name not in animal.lacks}:
            return animal
        animal = None
    if animal:
        evidence, known = Evidence(animal.skeleton), {leg.bones[-1]: leg for leg in animal.legs}
        left = _level_left(animal, evidence) if left is None else left
    else:
        evidence, known = Evidence(clip.skeleton, None if clip.skeleton.skin else clip), {}
    legs = [known.get(foot) or _leg_above(evidence, foot) for foot in ends]
    left = _named_left(evidence, legs, humanoid) if left is None else left
    return _creature(
        evidence, legs if {*ends} <= {*known} else _sided(evidence, legs, left), left, []
    )


def _sided(evidence: Evidence, legs: list[Limb], left: Array) -> list[Limb]:
    """Give each leg its side against its nearest neighbour, as a long body need not be straight."""
    roots = evidence.joints[0, [leg.upper for leg in legs]]
    apart = roots[:, None] - roots
    across = apart @ left
    beside = np.abs(across) > MIN_SIDEWAYS_COSINE * vec.norm(apart)
    nearest = np.where(beside, vec.norm(apart), np.inf).argmin(axis=1)
    sides = ["L" if across[own, other] > 0 else "R" for own, other in enumerate(nearest)]
    return [replace(leg, side=side) for leg, side in zip(legs, sides, strict=True)]


def _is_upright(body: Body, evidence: Evidence) -> bool:
    if vec.unit(body.torso(evidence.poses))[:, 2].max() > UPRIGHT_COSINE:
        return True
    # Along another axis, a biped's legs still continue its trunk.
    if body.skeleton.skin:
        return bool(vec.angle(body.torso(body.rest), legs_line(body))[0] < MAX_BIPED_HIP_BEND)
    return stance.find_up(body, evidence.poses) != "Z"


def _bends(leg: Limb, clip: Clip) -> bool:
    return bool(np.ptp(vec.angle(*leg.segments(clip))) > MIN_LEG_BEND)


def _legs(evidence: Evidence, pairs: list[LegPair], left: Array) -> list[Limb]:
    """Make the two legs of each pair. Their ranks are not set yet."""
    ahead = vec.cross(left, vec.UP)
    pairs = sorted(pairs, key=lambda pair: float(pair.tops.mean(axis=0) @ ahead))
    legs = []
    for pair, bend in zip(pairs, (1, -1) if len(pairs) == 2 else [0] * len(pairs), strict=True):
        if leg := leg_along(evidence, tuple(bone for bone, _ in pair.path), left, bend):
            twin = dict(pair.path)
            end = None if leg.end is None else twin[leg.end]
            toe = None if leg.toe is None else twin.get(leg.toe)
            if end is not None and leg.toe is not None and toe is None:
                toe = find_toe(evidence, end, [])
            other = Limb("leg", "R", twin[leg.upper], twin[leg.lower], end, toe)
            if pair.across @ left < 0:
                leg, other = replace(leg, side="R"), replace(other, side="L")
            legs += [leg, other]
    return legs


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
    return Limb("leg", "L", bones[0], bones[1], foot, find_toe(evidence, foot, bones[3:]))


def _creature(evidence: Evidence, legs: list[Limb], left: Array, doubts: list[str]) -> Body:
    """Make a body from legs, giving each its rank from the back."""
    skeleton = evidence.skeleton
    shared = set.intersection(*({*skeleton.above(leg.upper)} for leg in legs))
    if len(legs) < 2 or not shared:
        feet_names = listing(skeleton.names[leg.bones[-1]] for leg in legs)
        raise PosewrightError(
            f"The feet {feet_names} in '{skeleton.name}' are not on two or more legs of one body. "
            "Name the foot of every leg."
        )
    hips = next(bone for bone in skeleton.above(legs[0].upper) if bone in shared)
    roots = evidence.joints[0, [leg.upper for leg in legs]]
    feet = evidence.joints[0, [leg.bones[-1] for leg in legs]]
    hips = _with_tail(evidence, hips, float(roots[:, 2].mean() + feet[:, 2].min()) / 2)
    sides = [leg.side for leg in legs]
    ahead = roots @ vec.cross(left, vec.UP)
    if len(set(sides)) == 1:
        sides[0] = "R" if sides[0] == "L" else "L"
    limbs: dict[str, Limb] = {}
    for index in np.argsort(ahead, kind="stable"):
        rank = 1 + sum(leg.side == sides[index] for leg in limbs.values())
        leg = replace(legs[index], side=sides[index], rank=rank)
        limbs[leg.name] = leg
    limbs = dict(sorted(limbs.items(), key=lambda row: (row[1].rank, row[1].side)))
    parts = {name: skeleton.path(leg.upper, leg.bones[-1]) for name, leg in limbs.items()}
    body = Creature(skeleton, parts | {"hips": (hips,)}, limbs, tuple(doubts))
    # The chain that can rotate while the legs do not stands in for a spine.
    return replace(body, parts={**body.parts, "spine": neck}) if (neck := neck_of(body)) else body


def _with_tail(evidence: Evidence, hips: int, lowest: float) -> int:
    """Go up from the bone that carries the legs to one that carries a tail or a neck as well.

    A bone under the world height `lowest` is a root, and no part of the trunk.
    """
    skeleton, below = evidence.skeleton, hips
    for bone in skeleton.above(hips):
        if evidence.joints[0, bone, 2] < lowest or evidence.names[bone].part == "root":
            break
        others = (child for child in skeleton.children[bone] if child != below)
        if any(evidence.reach[child] > 0 and skeleton.deforms(child) for child in others):
            hips = bone
        below = bone
    return hips


def _level_left(body: Body, evidence: Evidence) -> Array:
    return vec.unit(body.across(evidence.poses)[0] * vec.FLAT)


def _named_left(evidence: Evidence, legs: list[Limb], humanoid: Body | None) -> Array:
    sides = [evidence.names[leg.upper].side for leg in legs]
    if "L" in sides and "R" in sides:
        signs = [{"L": 1, "R": -1, None: 0}[side] for side in sides]
        roots = evidence.joints[0, [leg.upper for leg in legs]]
        return vec.unit(signs @ (roots - roots.mean(axis=0)) * vec.FLAT)
    return _level_left(humanoid, evidence) if humanoid else vec.LEFT
