"""Find a humanoid that may lack limbs, or joints in them, and make up what it lacks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...errors import listing
from ...math import quat, vec
from ...math.vec import Array
from .branches import Branch, is_named, split
from .digits import find_fingers, find_toe
from .evidence import Evidence
from .find import NEEDED, assembled, evidence_of, no_body, search_whole, with_given
from .limbs import read_lone_limb
from .model import LIMB_ROLES, SIDES, Body, Parts, other_side
from .stand_ins import completed, stumps, tip_of
from .trunk import head_index

MIN_LIMB = 0.12  # of the longest branch or the trunk; a shorter nameless branch is a helper
MAX_LIMB = 2.5  # lengths of the trunk and a leg; a longer nameless one is a wing
RIVAL_LENGTH = 0.75  # of a nameless limb's; another branch this long is reported as a doubt
LEG_DOWN = 0.7  # the cosine from straight down within which a nameless branch may be a leg
LEVEL = 0.1  # limb lengths; joints of the trunk that are nearer than this are at one level
CLAVICLE_SHARE = 0.75  # of the next bone; a nameless first bone that is shorter is a clavicle
MIN_TOE_REACH = 0.04  # leg lengths ahead of the ankle, for the toes to show the front
MIN_UP = 0.1  # limb lengths; a shorter trunk shows no direction
STRAIGHT = 0.93  # of their length, that the bones of a trunk span if it does not fold at rest
UPRIGHT = np.radians(20)  # a trunk this near to a world axis stands along it
STOOPED = np.radians(45)  # legs that stand further from the trunk's line carry a level spine
_LEAD_INS = {
    "arm": ("clavicle", "shoulder"),
    "leg": ("hips",),
}  # the words for what leads to a limb


@dataclass(frozen=True)
class _Found:
    """A branch as a limb."""

    kind: str
    side: str
    bones: tuple[int, ...]  # the whole branch
    first: int  # where in it the limb starts and ends
    last: int
    length: float


def find_humanoid(
    skeleton: Skeleton,
    clip: Clip | None = None,
    left: Array | None = None,
    given: Mapping[str, tuple[str, str]] | None = None,
) -> Body:
    """Do as `find_body`, but take whatever parts of a humanoid the skeleton has.

    The body's skeleton then has stand-in bones after the armature's: see `Body.playing`.
    """
    skeleton, evidence = evidence_of(skeleton, clip)
    found, doubts = search_whole(evidence, left)
    if not found:
        found, doubts = _search(evidence, left)
    parts, doubts = with_given(skeleton, found, doubts, given)
    own = {bone for name in given or () for bone in parts.get(name, ())}
    if missing := [name for name in NEEDED if name not in parts]:
        parts = {n: run for n, run in parts.items() if n in (given or ()) or own.isdisjoint(run)}
    if not parts:
        raise no_body(skeleton, missing)
    if missing or any(len(parts[name]) == 1 for name in NEEDED[1:]):
        doubts = doubts if given else [*doubts, *_lacking(parts)]
        seen = Evidence(evidence.skeleton) if _rests_upright(skeleton, parts) else evidence
        rigid = frozenset(n for n in NEEDED[1:] if len(parts.get(n, ())) == 1)
        rigid -= stumps(evidence, parts).keys()
        skeleton, parts = completed(skeleton, seen, parts, *_axes(seen, parts, left))
        evidence = Evidence(skeleton, evidence.poses.widened(skeleton))
        return replace(assembled(skeleton, evidence, parts, doubts), rigid=rigid)
    return assembled(skeleton, evidence, parts, doubts)


def _rests_upright(skeleton: Skeleton, parts: Parts) -> bool:
    """Say whether the trunk and legs are in line at rest, as a capture's bare offsets are not."""
    trunk = [bone for name in ("spine", "neck", "head") for bone in parts.get(name, ())]
    legs = (parts[name][:2] for name in ("leg.L", "leg.R") if len(parts.get(name, ())) > 1)
    heads = skeleton.heads
    lines = [*np.diff(heads[[*parts.get("hips", ()), *trunk]], axis=0)]
    lines += [heads[hip] - heads[knee] for hip, knee in legs]
    if skeleton.skin or not lines:
        return True
    steps = np.array(lines)
    return bool(vec.norm(steps.sum(axis=0)) > STRAIGHT * vec.norm(steps).sum())


def _lacking(parts: Parts) -> list[str]:
    """Tell the user which limbs were not found."""
    missing = [name for name in NEEDED[1:] if name not in parts]
    words = [
        f"{kind}s" if len(sides) > 1 else f"{'left' if sides == ['L'] else 'right'} {kind}"
        for kind in LIMB_ROLES
        if (sides := [side for side in SIDES if f"{kind}.{side}" in missing])
    ]
    if not words:
        return []
    return [
        f"It has no {' and no '.join(words)}, so only its other parts are retargeted. If that is "
        f"wrong, add chains named {listing(missing)}."
    ]


def _search(evidence: Evidence, left: Array | None) -> tuple[Parts, list[str]]:
    """Find the trunk, and then each limb on its own. Returns the chains and the doubts."""
    centre, branches = split(evidence)
    named = is_named(evidence)
    if not branches:
        trunk = _trunk(evidence, centre, [])
        is_bust = any(evidence.names[bone].evidence("head") == 1 for bone in trunk[1:])
        return (_trunk_parts(evidence, trunk, [], 1.0) if is_bust else {}), []
    trunk = _trunk(evidence, centre, branches)
    up = _trunk_direction(evidence, trunk, max(_length(evidence, each) for each in branches))
    read = [_read(evidence, branch, trunk, up, named) for branch in branches]
    limbs, doubts = _choose(evidence, [each for each in read if each], trunk, named)
    if not limbs:
        return {}, []
    parts = _trunk_parts(evidence, trunk, limbs, max(limb.length for limb in limbs))
    for limb in limbs:
        parts |= _limb_parts(evidence, limb)
    if not named:
        firsts = (evidence.skeleton.names[limb.bones[limb.first]] for limb in limbs)
        doubts.append(f"No names tell its parts, so its limbs are a guess: {listing(firsts)}.")
    if left is not None or not named:
        ahead = _ahead(evidence, parts) if left is None else None
        if left is None and ahead is None:
            doubts.append(
                "Which side is its left is a guess: neither names nor feet show the front. Set "
                "the facing if that is wrong."
            )
        axis, own = _axes(evidence, parts, None)
        wanted = vec.cross(axis[0], vec.FORWARD if ahead is None else ahead)
        if own[0] @ (wanted if left is None else left) < 0:
            parts = {other_side(name): bones for name, bones in parts.items()}
    return parts, doubts


def _length(evidence: Evidence, branch: Branch) -> float:
    skeleton, last = evidence.skeleton, branch.bones[-1]
    beyond = vec.norm(tip_of(skeleton, last) - skeleton.heads[last])
    return float(sum(evidence.offsets[bone] for bone in branch.bones[1:]) + beyond)


def _trunk(evidence: Evidence, centre: list[int], branches: list[Branch]) -> list[int]:
    """Return the chain of the centre line that leads to the head, and not into a tail."""
    skeleton, forks = evidence.skeleton, {evidence.skeleton.parents[b.bones[0]] for b in branches}

    def merit(last: int) -> tuple[bool, int, float]:
        line = (last, *skeleton.above(last))
        has_head = any(evidence.names[bone].evidence("head") == 1 for bone in line)
        skin = evidence.vertex_counts[list(line)].sum() / max(evidence.vertex_counts.sum(), 1)
        rise = (evidence.joints[:, last, 2] - evidence.joints[:, line[-1], 2]).mean()
        beside = sum(bone in forks for bone in line[1:])
        return has_head, beside, float(skin + rise / max(evidence.span, vec.TINY))

    ends = [bone for bone in centre if not {*skeleton.children[bone]} & {*centre}]
    return skeleton.with_ancestors([max(ends, key=merit)]) if ends else []


def _trunk_direction(evidence: Evidence, trunk: list[int], limb: float) -> Array:
    """Return the unit vector up the trunk on each pose, (P, 3), or Z if it is too short to tell."""
    moving = [bone for bone in trunk if evidence.names[bone].part != "root"] or trunk
    along = np.zeros((len(evidence.joints), 3))
    if moving:
        along = evidence.joints[:, moving[-1]] - evidence.joints[:, moving[0]]
    return np.where(vec.norm(along)[:, None] > MIN_UP * limb, vec.unit(along), vec.UP)


def _read(
    evidence: Evidence, branch: Branch, trunk: list[int], up: Array, named: bool
) -> _Found | None:
    """Read a branch as an arm or a leg, or return None if its names say that it is neither."""
    bones, names = branch.bones, [evidence.names[bone] for bone in branch.bones]
    votes = {
        kind: sum(max(0.0, *(name.evidence(role) for role in roles)) for name in names)
        for kind, roles in LIMB_ROLES.items()
    }
    is_stub = all(name.part in (None, *_LEAD_INS["arm"], *_LEAD_INS["leg"]) for name in names)
    if named and (not any(votes.values()) or (is_stub and len(bones) < 3)):
        return None
    length = _length(evidence, branch)
    if length <= 0:
        return None
    kind = max(votes, key=votes.__getitem__) if named else _kind(evidence, branch, trunk, up)
    fork = evidence.skeleton.parents[bones[0]]
    base = evidence.joints[:, bones[0] if fork < 0 else fork, None]
    offsets = vec.reject(evidence.joints[:, list(bones)] - base, up[:, None])
    first = _short_limb_start(evidence, bones, kind, named)
    if len(bones) - first < 3:
        return _Found(kind, branch.side, bones, first, len(bones) - 1, length)
    if not (limb := read_lone_limb(evidence, bones, kind, vec.norm(offsets).mean(axis=0).tolist())):
        return _Found(kind, branch.side, bones, first, first, length)
    last = min(limb.joints[2], len(bones) - 1)
    return _Found(kind, branch.side, bones, limb.joints[0], last, length)


def _kind(evidence: Evidence, branch: Branch, trunk: list[int], up: Array) -> str:
    """Tell a nameless leg, which hangs from the foot of the trunk, from an arm."""
    skeleton, bones = evidence.skeleton, branch.bones
    root = evidence.joints[:, bones[0]]
    reach = evidence.poses.carry(bones[-1], tip_of(skeleton, bones[-1])) - root
    drop = -vec.dot(vec.unit(reach), up).mean()
    drop = max(drop, -vec.unit(reach)[:, 2].mean())  # a level spine is no guide
    depths = vec.dot(root[:, None] - evidence.joints[:, trunk], up[:, None]).mean(axis=0)
    step = LEVEL * _length(evidence, branch)
    lower = np.sort(depths[depths > 2 * step])
    levels = len(lower[:1]) + int((np.diff(lower) > step).sum())
    return "leg" if drop > LEG_DOWN and levels <= 1 else "arm"  # one level may be a root bone


def _short_limb_start(evidence: Evidence, bones: tuple[int, ...], kind: str, named: bool) -> int:
    """Return where in a branch the limb starts, in case it has too few bones to be measured."""
    if named:
        roles = [evidence.names[bone].evidence(LIMB_ROLES[kind][0]) for bone in bones]
        leads = [evidence.names[bone].part in _LEAD_INS[kind] for bone in bones]
        return max(range(len(bones)), key=lambda n: (roles[n], not leads[n], -n))
    if len(bones) != 2:
        return 0
    skeleton = evidence.skeleton
    second = vec.norm(tip_of(skeleton, bones[1]) - skeleton.heads[bones[1]])
    return int(evidence.offsets[bones[1]] < CLAVICLE_SHARE * second)


def _choose(
    evidence: Evidence, found: list[_Found], trunk: list[int], named: bool
) -> tuple[list[_Found], list[str]]:
    """Keep the longest branch for each limb. Returns those, and the doubts about them."""
    if not named and found:
        spine = sum(evidence.offsets[bone] for bone in trunk[1:])
        legs = max((each.length for each in found if each.kind == "leg"), default=spine)
        size = max(spine, *(each.length for each in found))
        longest = MAX_LIMB * (spine + legs) / 2 if trunk[1:] else np.inf
        found = [each for each in found if MIN_LIMB * size < each.length < longest]
    limbs, doubts = [], []
    for kind, side in ((kind, side) for kind in LIMB_ROLES for side in SIDES):
        rivals = [each for each in found if (each.kind, each.side) == (kind, side)]
        if not rivals:
            continue
        best, *others = sorted(rivals, key=lambda each: -each.length)
        limbs.append(best)
        if others and others[0].length > RIVAL_LENGTH * best.length:
            doubts.append(
                f"Took {evidence.quoted(best.bones[0])} for one of the {kind}s, but "
                f"{evidence.quoted(others[0].bones[0])} is about as long."
            )
    return limbs, doubts


def _limb_parts(evidence: Evidence, limb: _Found) -> Parts:
    """Return the chain of a limb, with its clavicle and fingers or its toe."""
    side, bones, end = limb.side, limb.bones, limb.bones[limb.last]
    parts = {f"{limb.kind}.{side}": bones[limb.first : limb.last + 1]}
    has_end = limb.last - limb.first >= 2
    if limb.kind == "arm":
        parts[f"clavicle.{side}"] = bones[: limb.first]
        fingers = find_fingers(evidence, end)[0] if has_end else {}
        parts |= {f"{name}.{side}": chain for name, chain in fingers.items()}
    elif has_end and (toe := find_toe(evidence, end, list(bones[limb.last + 1 :]))) is not None:
        parts[f"toe.{side}"] = (toe,)
    return {name: chain for name, chain in parts.items() if chain}


def _trunk_parts(evidence: Evidence, trunk: list[int], limbs: list[_Found], size: float) -> Parts:
    """Divide the trunk into hips, spine, neck and head. `size` is the length of a limb."""
    if not trunk:
        return {}
    skeleton, words = evidence.skeleton, [evidence.names[bone].part for bone in trunk]

    def forks(kind: str) -> list[int]:
        lines = (skeleton.above(limb.bones[0]) for limb in limbs if limb.kind == kind)
        on_trunk = (next((bone for bone in line if bone in trunk), None) for line in lines)
        return [trunk.index(bone) for bone in on_trunk if bone is not None]

    legs, arms = forks("leg"), forks("arm")
    top = min([*legs, *arms], default=len(trunk) - 1)
    if "hips" in words[: top + 1]:
        hips = words.index("hips")
    elif legs:
        hips = top
    elif named := [n for n, word in enumerate(words[: top + 1]) if word in ("spine", "neck")]:
        hips = max(named[0] - 1, 0)
    else:  # past a root on the floor, whose child is further off than a joint of the spine is
        gaps = [n for n in range(1, top + 1) if evidence.offsets[trunk[n]] > 0.75 * size]
        hips = gaps[-1] if gaps else 0

    chest = max(arms) if arms else hips
    if words[chest] == "neck" and chest > hips:  # a Biped hangs its clavicles from the neck
        chest -= 1
    line = trunk[chest + 1 :]
    head = chest + 1 + head_index(evidence, line, size, False) if line else len(trunk)
    if line and (words[head] == "spine" or (not arms and head == hips + 1 and not words[head])):
        head = len(trunk)  # a body that ends at its waist or its chest
    if not arms:
        necks = [n for n in range(hips + 1, head) if words[n] == "neck"]
        has_neck = not any(words[hips:head]) and head - hips > 2 and head < len(trunk)
        chest = necks[0] - 1 if necks else head - 1 - has_neck
    parts = {
        "hips": trunk[hips : hips + 1],
        "spine": trunk[hips + 1 : chest + 1],
        "neck": trunk[chest + 1 : head],
        "head": trunk[head : head + 1],
    }
    return {name: tuple(bones) for name, bones in parts.items() if bones}


def _ahead(evidence: Evidence, parts: Parts) -> Array | None:
    """Return the way that the feet point on the first pose, (3,), if they show it."""
    skeleton, found = evidence.skeleton, []
    for leg in (parts[f"leg.{side}"] for side in SIDES if len(parts.get(f"leg.{side}", ())) > 2):
        hip, ankle = evidence.joints[0, [leg[0], leg[-1]]]
        last = [leg[-1], *skeleton.below(leg[-1])][-1]
        toes = evidence.poses.carry(last, tip_of(skeleton, last))[0] - ankle
        found.append(vec.reject(toes, vec.unit(hip - ankle)) / vec.norm(hip - ankle))
    ahead = np.mean(found, axis=0) if found else np.zeros(3)
    return ahead if vec.norm(ahead) > MIN_TOE_REACH else None


def _axes(evidence: Evidence, parts: Parts, left: Array | None) -> tuple[Array, Array]:
    """Return the body's up and its left on each pose, (P, 3) each, from whatever parts it has."""
    joints, skeleton = evidence.joints, evidence.skeleton
    trunk = [bone for name in ("hips", "spine", "neck", "head") for bone in parts.get(name, ())]
    limbs = {name: parts[name] for name in NEEDED[1:] if name in parts}
    branches = (Branch(bones, "") for bones in limbs.values())
    up = _trunk_direction(
        evidence, trunk, max((_length(evidence, each) for each in branches), default=0.0)
    )
    if legs := [bones for name, bones in limbs.items() if name.startswith("leg")]:
        feet = [evidence.poses.carry(leg[-1], tip_of(skeleton, leg[-1])) for leg in legs]
        standing = vec.unit(np.mean([joints[:, leg[0]] for leg in legs], 0) - np.mean(feet, 0))
        up = standing if len(trunk) < 2 or vec.angle(up, standing).min() > STOOPED else up
    axis = vec.AXES[vec.nearest_axis(up.mean(axis=0))]
    if vec.angle(up, axis).max() < UPRIGHT:
        up = np.broadcast_to(axis, up.shape)

    signs = {name: 1 if name.endswith("L") else -1 for name in limbs}
    paired = [name for name in limbs if other_side(name) in limbs]
    across = np.broadcast_to(vec.LEFT if left is None else left, up.shape)
    if paired:
        across = sum((signs[name] * joints[:, limbs[name][0]] for name in paired), np.zeros(3))
    elif left is None and limbs and trunk:
        offsets = (
            signs[name] * (joints[:, limbs[name][0]] - joints[:, trunk[0]]) for name in limbs
        )
        across = sum(offsets, np.zeros(3))
    elif left is None and trunk:  # at rest, a bust is taken to face -Y
        across = quat.rotate(evidence.poses.rotations[:, trunk[0]], vec.LEFT)
    return up, vec.unit(vec.reject(across, up))
