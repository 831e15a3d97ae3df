"""Find what a body carries beside its limbs: a neck with its head, a tail and wings."""

import numpy as np

from ...math import quat, vec
from ...math.vec import Array
from .. import names
from .evidence import Evidence
from .model import SIDES, Body, per_body
from .twins import twin_paths

# Lengths are in leg lengths.
CENTRE_LINE_WIDTH = 0.15  # to each side; keeps ears and wings out of neck and tail
COINCIDENT = 0.01  # joints, or a joint and the centre line, that are this close are one
MIN_BIPED_TAIL = 0.3  # behind the hips
LEVEL_SPINE = np.radians(30)  # between a biped's torso and legs; on a straighter one, a coat hangs
HEAD_TURN = np.radians(35)
MIN_WING_SPAN = 0.6  # to the side, for a wing that is not named as one
MIN_WING_BONES = 2
_NOT_WINGS = frozenset(["arm", "upper_arm", "forearm", "hand", "leg", "thigh", "shin", "extra"])
_NOT_ON_SPINE = frozenset(["ear", "horn", "antler", "mane", "belly", "stomach", "saddle", "rein"])


def neck_of(body: Body) -> tuple[int, ...]:
    """Return the chain from the trunk of a body with only legs to its head, which is the last."""
    skeleton, taken = body.skeleton, _trunk_and_limbs(body)
    parsed = {
        b: names.parse(skeleton.names[b]) for b in skeleton.below(body.hips) if b not in taken
    }
    for bone, name in parsed.items():
        if name.evidence("head") == 1 and not name.side:
            line = tuple(each for each in skeleton.path(body.hips, bone) if each not in taken)
            return _past_legs(body, line, vec.FORWARD) or line[-1:]
    line = _longest_chain(body, vec.FORWARD)
    # Ears, horns, eyes and a jaw hang from the head. What follows it is a snout or a trunk.
    forks = [n for n, bone in enumerate(line) if len(skeleton.children[bone]) > 1]
    if not forks:
        # With none of them, the head is where a neck that does not hang turns down.
        steps = vec.unit(np.diff(_placed(body, skeleton.heads[list(line)]), axis=0))
        pitch = np.arcsin(steps[:, 2])
        turns = np.flatnonzero((np.diff(pitch) < -HEAD_TURN) & (pitch[:-1] > -HEAD_TURN / 2))
        return line[: turns[0] + 2] if len(turns) else line
    head = max(reversed(forks), key=lambda n: len(skeleton.children[line[n]]))
    # Rigify hangs the face from a bone that starts where the head does.
    face = head > 0 and vec.norm(skeleton.offsets[line[head]]) < COINCIDENT * body.leg_length()
    return line[: head if face else head + 1]


@per_body
def tail_of(body: Body) -> tuple[int, ...]:
    """Return the chain of the tail, which may be empty.

    An upright humanoid's is found only by name, since coat-tails and hair hang behind it too.
    """
    skeleton = body.skeleton
    if not body.arms:
        return _longest_chain(body, -vec.FORWARD)
    named = [bone for bone in skeleton.order if "tail" in skeleton.names[bone].lower()]
    low = {body.hips, *body.parts.get("spine", ())[:1]}
    chains = [
        skeleton.path(first, last)
        for first in named
        for last in named
        if skeleton.parents[first] in low and not names.parse(skeleton.names[first]).side
    ]
    if chains or vec.angle(body.torso(body.rest), legs_line(body))[0] < LEVEL_SPINE:
        return max(chains, key=len, default=())
    tail = _longest_chain(body, -vec.FORWARD)
    ends = _placed(body, np.vstack([skeleton.heads[list(tail)], skeleton.tails[list(tail)]]))
    return tail if ends[:, 1].max(initial=0.0) > MIN_BIPED_TAIL else ()


@per_body
def wings_of(body: Body) -> dict[str, tuple[int, ...]]:
    """Return the leading edge of each wing: "wing.L" and "wing.R", then "wing2.L" and so on.

    Wings are twin chains on the trunk that are named so, or that reach far out to the sides and
    are no limbs. A bird's wings that stand in for its arms are arms.
    """
    skeleton, taken = body.skeleton, _trunk_and_limbs(body)
    places, ends = _placed(body, skeleton.heads), _placed(body, skeleton.tails)
    evidence, found = Evidence(skeleton), []
    head = body.parts.get("head", ()) if body.arms else neck_of(body)[-1:]
    taken |= {each for bone in head for each in skeleton.below(bone)}
    for path in twin_paths(evidence):
        own = [pair for pair in path if not taken & {*pair} and not evidence.names[pair[0]].control]
        first = [bone for bone, _ in own]
        if not own or body.hips not in skeleton.above(first[0]):
            continue
        named = any("wing" in names.terms(skeleton.names[bone]) for bone in first)
        span = max(np.abs(places[first, 0]).max(), abs(ends[first[-1], 0]))
        spread = span > MIN_WING_SPAN and len(own) >= MIN_WING_BONES
        plain = not any(evidence.names[bone].part in _NOT_WINGS for bone in first)
        # On a person, only what grows from the back: a second pair of arms is at the sides.
        behind = not body.arms or _is_on_back(body, places, first[:2])
        if places[own[-1][0], 0] * places[own[-1][1], 0] < 0 and (
            named or (spread and plain and behind)
        ):
            length = sum(evidence.offsets[bone] for bone in first[1:])
            feathers = sum("feather" in names.terms(skeleton.names[bone]) for bone in first)
            found.append((feathers, -length, own))
    wings: dict[str, tuple[int, ...]] = {}
    for *_, own in sorted(found):
        if not any(bone in wing for wing in wings.values() for bone in own[0]):
            chains = sorted(zip(*own, strict=True), key=lambda bones: -places[bones[-1], 0])
            rank = len(wings) // 2 + 1
            for side, bones in zip(SIDES, chains, strict=True):
                kept = bones[:-1] if evidence.is_end(bones[-1]) and len(bones) > 1 else bones
                wings[f"wing{rank if rank > 1 else ''}.{side}"] = kept
    return wings


def _is_on_back(body: Body, places: Array, bones: list[int]) -> bool:
    shoulders = _placed(body, body.centre(body.rest, "arm"))[0]
    high = places[bones[0], 2] > shoulders[2] / 2
    return bool(high and places[bones, 1].max() > shoulders[1] + CENTRE_LINE_WIDTH / 2)


def _trunk_and_limbs(body: Body) -> set[int]:
    """Return the limbs with all that is below them, and the bones that carry them."""
    uppers = [limb.upper for limb in body.limbs.values()]
    below = (bone for upper in uppers for bone in body.skeleton.below(upper))
    return {*body.skeleton.with_ancestors(uppers), *below}


def legs_line(body: Body) -> Array:
    """Return the world vector from between the ankles to between the hips at rest, (1, 3)."""
    ankles = np.mean([leg.joints(body.rest)[2] for leg in body.legs], axis=0)
    line: Array = body.centre(body.rest) - ankles
    return line


def _placed(body: Body, points: Array) -> Array:
    """Return (N, 3) points at rest in leg lengths from the body's centre, as if it faced -Y."""
    up = legs_line(body)[0] if body.arms else vec.UP
    turn = quat.from_axes(up, body.across(body.rest)[0], vec.UP, vec.LEFT)
    return quat.rotate(turn, points - body.centre(body.rest)) / body.leg_length()


def _longest_chain(body: Body, direction: Array) -> tuple[int, ...]:
    """Return the longest chain that leaves the trunk on the centre line and goes past the legs.

    `direction` is given as for a body that faces -Y.
    """
    skeleton, taken = body.skeleton, _trunk_and_limbs(body)
    heads, tails = _placed(body, skeleton.heads), _placed(body, skeleton.tails)
    reach = np.maximum(heads @ direction, tails @ direction)
    beyond = max(heads[leg.upper] @ direction for leg in body.legs)
    evidence = Evidence(skeleton)
    sided = {
        bone
        for path in twin_paths(evidence)
        if any(ends[list(path[-1]), 0].prod() < -(COINCIDENT**2) for ends in (heads, tails))
        for pair in path
        for bone in pair
    }
    chains: dict[int, tuple[float, tuple[int, ...]]] = {}
    for bone in skeleton.below(body.hips):
        name, parent = evidence.names[bone], skeleton.parents[bone]
        aside = name.side or bone in sided or _NOT_ON_SPINE & names.terms(skeleton.names[bone])
        if bone in taken or aside or name.control:
            continue
        if parent in chains:
            length, bones = chains[parent]
            chains[bone] = length + evidence.offsets[bone] / body.leg_length(), (*bones, bone)
        elif parent in taken and abs(heads[bone, 0]) < CENTRE_LINE_WIDTH:
            chains[bone] = 0.0, (bone,)
    found = [
        (length + reach[bone] - beyond, bones)
        for bone, (length, bones) in chains.items()
        if reach[bone] > beyond and skeleton.deforms(bone) and not evidence.names[bone].end
    ]
    return _past_legs(body, max(found, default=(0.0, ()))[1], direction)


def _past_legs(body: Body, chain: tuple[int, ...], direction: Array) -> tuple[int, ...]:
    """Drop the bones that lead along the trunk to the legs, as where all legs hang from one."""
    skeleton = body.skeleton
    places = (
        _placed(body, np.vstack([skeleton.heads, skeleton.tails[list(chain[-1:])]])) @ direction
    )
    beyond = max(places[leg.upper] for leg in body.legs)
    starts, ends = places[list(chain)], places[[*chain[1:], -1][: len(chain)]]
    inside = (starts < beyond - CENTRE_LINE_WIDTH) & (ends < beyond + 2 * CENTRE_LINE_WIDTH)
    return chain[int(np.cumprod(inside).sum()) :]
