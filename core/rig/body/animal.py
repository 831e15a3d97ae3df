"""Name the parts of a body on four or more legs, and find the tail of any body."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...errors import PosewrightError
from ...math import quat, vec
from .. import names
from .creature import UPRIGHT_COSINE, find_walker
from .find import find_body
from .model import Body

CENTRE_LINE_WIDTH = 0.15  # leg lengths to each side; keeps ears and wings out of neck and tail


def find_animal(
    skeleton: Skeleton, given: Mapping[str, tuple[str, str]], left: vec.Array | None = None
) -> Body | None:
    """Find a body that stands on four or more legs at rest, or return None.

    `given` holds the user's chains as first and last bone. Those named like "leg2.L" say where the
    feet are. `left` is the body's left in world space, if it is known.
    """
    feet = [last for name, (_, last) in given.items() if name.rstrip("0123456789.LR") == "leg"]
    if len(feet) > 2:
        return find_walker(Clip.at_rest(skeleton), feet, left)
    with suppress(PosewrightError):
        body = find_walker(Clip.at_rest(skeleton), left=left)
        return body if len(body.legs) >= 4 else None
    return None


def find_any_body(skeleton: Skeleton, clip: Clip | None = None) -> Body:
    """Find a humanoid, or else an animal with all its parts named."""
    humanoid = None
    with suppress(PosewrightError):
        humanoid = find_body(skeleton, clip)
    if not is_upright(humanoid) and (animal := find_animal(skeleton, {})):
        return replace(animal, parts=animal_parts(animal))
    return humanoid or find_body(skeleton, clip)


def is_upright(humanoid: Body | None) -> bool:
    """Say whether a humanoid's torso is upright at rest, which rules out an animal."""
    return humanoid is not None and bool(
        vec.unit(humanoid.torso(humanoid.rest))[0, 2] > UPRIGHT_COSINE
    )


def animal_parts(body: Body) -> dict[str, tuple[int, ...]]:
    """Return an animal's chains by name.

    The hips are at the hind legs, and the back runs from there to the forelegs.
    """
    skeleton = body.skeleton
    hind, fore = (_girdle(body, rank) for rank in (1, max(leg.rank for leg in body.legs)))
    parts = {
        "hips": (body.hips,),
        "back": skeleton.path(body.hips, fore)[1:],
        "rump": skeleton.path(body.hips, hind)[1:],
    }
    neck, ahead = body.parts.get("spine", ()), _furthest_chain(body, vec.FORWARD)
    if len(neck) == 1 and names.parse(skeleton.names[neck[0]]).part != "head":
        neck = ahead[:2]  # a short neck can pass for the head by its bulk
    neck = neck or ahead
    parts |= {"neck": neck[:-1], "head": neck[-1:], "tail": tail_of(body)}
    for leg in body.legs:
        above = skeleton.path(_girdle(body, leg.rank), leg.upper)
        parts[f"girdle{leg.suffix}"] = above[1:-1]
        parts[leg.name] = body.parts[leg.name]
        parts[f"toe{leg.suffix}"] = () if leg.toe is None else (leg.toe,)
    return {name: bones for name, bones in parts.items() if bones}


def _girdle(body: Body, rank: int) -> int:
    """Return the lowest bone that carries the legs of one rank."""
    lines = [body.skeleton.above(leg.upper) for leg in body.legs if leg.rank == rank]
    return next(bone for bone in lines[0] if all(bone in line for line in lines))


def tail_of(body: Body) -> tuple[int, ...]:
    """Return the chain of the tail, which may be empty.

    A humanoid's is found by name, since coat-tails and hair hang behind it too.
    """
    skeleton = body.skeleton
    if not body.arms:
        return _furthest_chain(body, -vec.FORWARD)
    named = [bone for bone in skeleton.order if "tail" in skeleton.names[bone].lower()]
    low = {body.hips, *body.parts.get("spine", ())[:1]}
    chains = [
        skeleton.path(first, last)
        for first in named
        for last in named
        if skeleton.parents[first] in low and not names.parse(skeleton.names[first]).side
    ]
    return max(chains, key=len, default=())


def _furthest_chain(body: Body, direction: vec.Array) -> tuple[int, ...]:
    """Return the chain on the centre line that reaches furthest past the legs.

    `direction` is given as for a body that faces -Y.
    """
    skeleton, size = body.skeleton, body.leg_length()
    taken = set(skeleton.with_ancestors(leg.upper for leg in body.legs))
    taken |= {bone for leg in body.legs for bone in skeleton.below(leg.upper)}
    placed = quat.unrotate(
        quat.yaw(body.heading(body.rest)[0]), skeleton.heads - body.centre(body.rest)
    )
    reach = placed @ direction
    beyond = max(reach[leg.upper] for leg in body.legs)
    free = [
        bone
        for bone in skeleton.below(body.hips)
        if bone not in taken
        and skeleton.deforms(bone)
        and not names.parse(skeleton.names[bone]).end
        if reach[bone] > beyond and abs(placed[bone, 0]) < CENTRE_LINE_WIDTH * size
    ]
    if not free:
        return ()
    last = free[int(np.argmax(reach[free]))]
    return tuple(bone for bone in skeleton.path(body.hips, last) if bone not in taken)
