"""Pins: hold palms, or the hips, to objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..ik.foot_goals import feet_of
from ..ik.goal import Goal
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.time_filter import runs
from ..math.vec import FORWARD, Array
from ..rig.body.model import SIDES
from ..rig.reference import limb_axes
from .context import StepContext
from .scene import HandPin

HIPS = "HIPS"
PIN_SIDES = (*SIDES, HIPS)
PIN_EASE = 8  # frames in which a hand comes and goes, unless its pin says otherwise
MISSED = 0.05  # arm or leg lengths from its pin, beyond which a palm or the hips are seen to miss
LIFTED = 0.025  # leg lengths from its place, beyond which a foot is; Foot IK may leave it 0.02
MOST_RANGES = 4  # of frames, in one warning


@dataclass(frozen=True, eq=False)
class PinTarget:
    """What a pin asks of each of N poses, in the world."""

    side: str  # one of PIN_SIDES
    weight: Array  # (N,)
    position: Array  # (N, 3)
    rotation: Array | None  # (N, 4) of the object's axes, if the pin sets the rotation
    reach: bool


def pin_hands(motion: Motion, context: StepContext) -> Motion:
    """Set a goal on a palm, or on the hips, for each of the scene's pins."""
    pins, frames = context.scene.hand_pins, motion.frames
    if any(pin.side == HIPS for pin in pins):
        context.findings.ankles = [foot.ankle for foot in feet_of(motion)]
    targets = [PinTarget(p.side, *p.on(frames), p.rotation_on(frames), p.reach) for p in pins]
    return with_pin_goals(motion, targets)


def with_pin_goals(motion: Motion, targets: Sequence[PinTarget]) -> Motion:
    """Add a goal for each target whose part the body has and its level of detail moves.

    With a rotation, the palm faces the object's -Z with the fingers along its Y, and the hips stand
    on its Z and face its -Y.
    """
    for target in (target for target in targets if _is_solved(motion, target.side)):
        bone, offset, axes = motion.body.hips, np.zeros(3), quat.IDENTITY
        if arm := motion.body.limbs.get(f"arm.{target.side}"):
            bone, offset = arm.bones[-1], motion.palm_offset(arm)
            axes = quat.between(limb_axes(arm)[0], -FORWARD)  # the reference pose has palms down
        rotation = target.rotation
        if arm and arm.end is None:
            rotation = None  # there is no hand, and IK aims the forearm
        elif rotation is not None:
            rotation = quat.mul(rotation, quat.mul(axes, motion.reference[bone]))
        reach = target.reach and arm is not None
        goal = Goal(bone, target.weight, target.position, rotation, offset, reach=reach)
        motion = motion.with_goals(goal)
    return motion


def _is_solved(motion: Motion, side: str) -> bool:
    """Tell whether the body has the limbs that a pin needs, and its level of detail moves them."""
    body = motion.body
    limbs = body.legs if side == HIPS else [arm for arm in body.arms if arm.side == side]
    limbs = [limb for limb in limbs if side == HIPS or limb.name not in body.lacks]
    return bool(limbs) and all(limb.upper not in motion.resting for limb in limbs)


def check_pins(solved: Motion, context: StepContext) -> None:
    """Warn of each pin that the solved motion does not hold, or that pulls a foot away."""
    frames, body, pins = solved.frames, solved.body, context.scene.hand_pins
    for number, pin in enumerate(pins):
        subject, arm = f"The pin to '{pin.name}'", body.limbs.get(f"arm.{pin.side}")
        weight, position = pin.on(frames)
        if arm is None and pin.side != HIPS:
            context.warn(f"{subject} does nothing, as '{body.skeleton.name}' has no arms.")
        elif arm and arm.name in body.lacks:
            context.warn(f"{subject} does nothing, as '{body.skeleton.name}' lacks that arm.")
        elif not weight.any():
            context.warn(f"{subject} is outside frames {frames[0]} to {frames[-1]}.")
        elif _is_solved(solved, pin.side):
            point = solved.palm(arm) if arm else body.centre(solved.clip)
            size = arm.length(solved.clip) if arm else body.leg_length()
            if len(far := frames[(weight == 1) & (vec.norm(position - point) > MISSED * size)]):
                context.warn(
                    f"{subject} is not reached on {len(far)} of its frames, first on {far[0]}. "
                    + _mend(pin, pins[number + 1 :], far[:1])
                )
            if arm is None and (lifted := (weight > 0) & _feet_pulled_away(solved, context)).any():
                context.warn(
                    f"{subject} holds the hips where a planted foot is out of reach, on "
                    f"{_ranges(frames, lifted)}. Move it nearer to the feet, or shorten the pin."
                )


def _mend(pin: HandPin, later: Sequence[HandPin], frame: Array) -> str:
    """Say what to try for a pin that misses on one `frame`, (1,)."""
    for other in later:
        if other.side == pin.side and other.on(frame)[0].any():
            return f"The pin to '{other.name}' takes over there. Shorten one of them."
    if pin.reach:
        return "Move it nearer, or shorten the pin."
    return "Move it nearer, shorten the pin, or switch on its Reach."


def _feet_pulled_away(solved: Motion, context: StepContext) -> Array:
    """Mark the frames, (F,), on which a planted foot is not where the steps had put it."""
    assert context.findings.ankles is not None
    body, found = solved.body, np.zeros(len(solved.clip), bool)
    for leg, ankle, on in zip(
        body.legs, context.findings.ankles, solved.foot_contacts, strict=True
    ):
        away = vec.norm(leg.joints(solved.clip)[2] - ankle) > LIFTED * body.leg_length()
        found |= away & on.frames(solved.time_filter)
    return found


def _ranges(frames: Array, mask: Array) -> str:
    """Name the masked frames, such as "frames 3 to 9, 40"."""
    spans = [(frames[first], frames[after - 1]) for first, after in runs(mask)]
    names = [f"{first} to {last}" if last > first else f"{first}" for first, last in spans]
    listed = ", ".join(names[:MOST_RANGES]) + (" and later" if len(names) > MOST_RANGES else "")
    return f"frames {listed}" if mask.sum() > 1 else f"frame {listed}"
