"""Make helper bones, such as a game rig's ik_foot_l or a prop's bone, follow the solved body."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..errors import PosewrightError, listing
from ..math import quat, vec
from ..rig import names
from ..rig.body.extras import other_bones
from ..rig.body.model import Body
from .motion import Motion

# Leg lengths from a wrist or an ankle. An IK bone further off is a pole, or a root for others.
AT_JOINT = 0.03
NEAR_JOINT = 0.3  # for one that is named after the hand or foot
# A bone that strays further from its leader, in leg lengths or radians, was animated on its own.
FOLLOWS_GAP = 0.001
FOLLOWS_ANGLE = np.radians(0.5)


def find_helper_bones(
    body: Body, automatic: bool, given: Mapping[str, str], chained: Collection[int]
) -> dict[int, int]:
    """Return the bone that each helper bone follows, in the order in which to place them.

    `given` are the user's pins, by name. With `automatic`, the rig's IK bones are added to them.
    `chained` bones are moved by a chain already, so they cannot be helpers.
    """
    skeleton = body.skeleton
    carriers = set(skeleton.with_ancestors([*chained, *body.roles.values()]))
    pins = _ik_bones(body, carriers) if automatic else {}
    for name, other in given.items():
        bone, leader = skeleton.index(name), skeleton.index(other)
        if (
            bone in carriers
            or bone in skeleton.connected
            or bone in (leader, *skeleton.above(leader))
        ):
            raise PosewrightError(
                f"'{name}' cannot be pinned to '{other}'. Pin a bone that is not connected, is in "
                "no chain, and does not carry the body or that bone."
            )
        pins[bone] = leader
    return _in_order(skeleton, pins)


def _in_order(skeleton: Skeleton, pins: Mapping[int, int]) -> dict[int, int]:
    """Sort the pins so that a bone comes after one that moves it or its leader."""
    waits = {
        bone: pins.keys() & {*skeleton.above(bone), leader, *skeleton.above(leader)}
        for bone, leader in pins.items()
    }
    try:
        return {bone: pins[bone] for bone in TopologicalSorter(waits).static_order()}
    except CycleError as error:
        loop = listing(sorted({skeleton.names[bone] for bone in error.args[1]}))
        raise PosewrightError(f"The pins of {loop} follow each other. Remove one.") from None


def _ik_bones(body: Body, carriers: set[int]) -> dict[int, int]:
    """Pair the IK bones that rest on a wrist or an ankle, or are named after one, with that."""
    skeleton, found = body.skeleton, {}
    ends = {limb.end: limb for limb in body.limbs.values() if limb.end is not None}
    if not ends or skeleton.constrained & {bone for limb in ends.values() for bone in limb.bones}:
        return {}  # such bones may be what moves the limbs
    for bone in set(other_bones(body)["ik"]) - carriers - skeleton.connected - skeleton.constrained:
        name = names.parse(skeleton.names[bone])
        for end, limb in ends.items():
            gap = vec.norm(skeleton.heads[bone] - skeleton.heads[end]) / body.leg_length()
            named = (name.part, name.side) == ({"arm": "hand", "leg": "foot"}[limb.kind], limb.side)
            if gap < (NEAR_JOINT if named else AT_JOINT) and end not in skeleton.above(bone):
                found[bone] = end
    return found


def already_following(clip: Clip, helpers: Mapping[int, int], size: float) -> set[int]:
    """Return those of the helper bones that stay on their leaders throughout `clip`.

    `size` is the length of a leg.
    """
    heads, found = clip.skeleton.heads, set()
    for bone, leader in helpers.items():
        gap = vec.norm(clip.carry(leader, heads[bone]) - clip.positions[:, bone]).max()
        angle = quat.difference(clip.rotations[:, bone], clip.rotations[:, leader]).max()
        if gap < FOLLOWS_GAP * size and angle < FOLLOWS_ANGLE:
            found.add(bone)
    return found


def place_helper_bones(motion: Motion) -> Motion:
    """Put each helper bone on the bone that it follows, as the two are at rest."""
    clip, skeleton = motion.clip, motion.body.skeleton
    for bone, leader in motion.helper_bones.items():
        move = clip.carry(leader, skeleton.heads[bone]) - clip.positions[:, bone]
        clip = clip.reposed({bone: clip.rotations[:, leader]}, {bone: move})
    return replace(motion, clip=clip, driven=motion.driven | {*motion.helper_bones})
