"""Hold hands to objects, and make helper bones follow the body."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..errors import PosewrightError, listing
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.vec import Array
from ..rig import names
from ..rig.body.extras import other_bones
from ..rig.body.model import Body, Limb
from ..rig.reference import limb_axes

EASE = 8  # frames, unless a pin says otherwise
SOFT_REACH = 0.02
AT_JOINT = 0.03  # leg lengths
MISSED = 0.05  # arm lengths


@dataclass(frozen=True, eq=False)
class HandPin:
    """A palm is held to a point from frame `start` to `end`, and eases in and out beyond them."""

    name: str  # of what is held
    side: str
    points: Array  # on each frame from `first` on, staying at either end
    first: int
    start: int
    end: int
    ease: int

    def on(self, frames: Array) -> tuple[Array, Array]:
        """The weight and the point."""
        outside = np.maximum(self.start - frames, frames - self.end)
        rows = np.clip(frames - self.first, 0, len(self.points) - 1).astype(int)
        return 1 - vec.smoothstep(outside, 0, self.ease + 1), self.points[rows]


def palm_length(body: Body) -> float:
    """From the wrist to the middle of the hand."""
    arm, heads = body.arms[0], body.skeleton.heads
    knuckles = [bones[0] for f in names.FINGERS[1:] if (bones := body.parts.get(f"{f}.{arm.side}"))]
    if arm.end is None or not knuckles:
        return 0.15 * arm.length(body.rest) * (arm.end is not None)
    return 0.9 * float(vec.norm(heads[knuckles].mean(axis=0) - heads[arm.end]))


def palm(arm: Limb, clip: Clip, hand: Array, length: float) -> Array:
    """`hand` is the hand's rotation from the shared pose."""
    return arm.joints(clip)[2] + quat.rotate(hand, limb_axes(arm)[0] * length)


def hold_hands(motion: Motion, holds: Sequence[tuple[str, Array, Array]], length: float) -> Motion:
    """Each hold is a side, with a weight and a point for every pose. `length` is the palm's."""
    for side, weight, point in holds:
        arm = motion.body.limbs.get(f"arm.{side}")
        if arm is None or arm.upper in motion.resting or not weight.any():
            continue
        now = palm(arm, motion.clip, motion.from_reference(arm.bones[-1]), length)
        reach = sum(arm.segments(motion.clip)) + weight[:, None] * (point - now)
        rotations = motion.reaching(arm, reach, SOFT_REACH)
        motion = replace(
            motion, clip=motion.clip.reposed(rotations), driven=motion.driven | {*rotations}
        )
    return motion


def missed_grips(motion: Motion, whole: Body, hand_pins: Sequence[HandPin]) -> list[str]:
    """A warning for each grip that does not hold."""
    clip, found = motion.clip, []
    frames = clip.start + np.arange(len(clip))
    for hand_pin in hand_pins:
        pin, arm = f"The pin to '{hand_pin.name}'", motion.body.limbs.get(f"arm.{hand_pin.side}")
        weight, point = hand_pin.on(frames)
        if arm is None:
            found.append(f"{pin} does nothing, as '{whole.skeleton.name}' has no arms.")
        elif not weight.any():
            found.append(f"{pin} is outside frames {frames[0]} to {frames[-1]}.")
        elif arm.upper not in motion.resting:
            now = palm(arm, clip, motion.from_reference(arm.bones[-1]), palm_length(whole))
            far = frames[(weight == 1) & (vec.norm(point - now) > MISSED * arm.length(clip))]
            if len(far):
                found.append(
                    f"{pin} is not reached on {len(far)} of its frames, first on {far[0]}. Move "
                    "it nearer, or shorten the pin."
                )
    return found


def helper_pins(
    body: Body, automatic: bool, given: Mapping[str, str], chained: Collection[int]
) -> dict[int, int]:
    """For each helper bone, the bone that it follows, in the order to place them.

    `chained` bones move already.
    """
    skeleton = body.skeleton
    carriers = set(skeleton.with_ancestors([*chained, *body.roles.values()]))
    pins = _found_pins(body, carriers) if automatic else {}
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
    """A bone comes after every pinned one that moves it or its leader."""
    waits = {
        bone: pins.keys() & {*skeleton.above(bone), leader, *skeleton.above(leader)}
        for bone, leader in pins.items()
    }
    try:
        return {bone: pins[bone] for bone in TopologicalSorter(waits).static_order()}
    except CycleError as error:
        loop = listing(sorted({skeleton.names[bone] for bone in error.args[1]}))
        raise PosewrightError(f"The pins of {loop} follow each other. Remove one.") from None


def _found_pins(body: Body, carriers: set[int]) -> dict[int, int]:
    """IK bones that rest on a wrist or an ankle, or are named after one."""
    skeleton, found = body.skeleton, {}
    ends = {limb.end: limb for limb in body.limbs.values() if limb.end is not None}
    if not ends or skeleton.constrained & {bone for limb in ends.values() for bone in limb.bones}:
        return {}  # such bones may be what moves the limbs
    for bone in set(other_bones(body)["ik"]) - carriers - skeleton.connected - skeleton.constrained:
        name = names.parse(skeleton.names[bone])
        for end, limb in ends.items():
            gap = vec.norm(skeleton.heads[bone] - skeleton.heads[end]) / body.leg_length()
            named = (name.part, name.side) == ({"arm": "hand", "leg": "foot"}[limb.kind], limb.side)
            if gap < AT_JOINT * (10 if named else 1) and end not in skeleton.above(bone):
                found[bone] = end
    return found


def pin_helpers(motion: Motion, pins: Mapping[int, int]) -> Motion:
    """Each stays as it is at rest on the bone that it follows."""
    clip, skeleton = motion.clip, motion.body.skeleton
    for bone, leader in pins.items():
        move = clip.carry(leader, skeleton.heads[bone]) - clip.positions[:, bone]
        clip = clip.reposed({bone: clip.rotations[:, leader]}, {bone: move})
    return replace(motion, clip=clip, driven=motion.driven | {*pins})
