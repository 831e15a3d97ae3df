"""Pins: hold palms to objects."""

from collections.abc import Sequence
from typing import TypeAlias

from ..ik.goal import Goal
from ..ik.motion import Motion
from ..math import vec
from ..math.vec import Array
from .context import StepContext

PIN_EASE = 8  # frames in which a hand comes and goes, unless its pin says otherwise
MISSED = 0.05  # arm lengths from its pin, beyond which a palm is seen to miss

# A side, with a weight, (N,), and a world position, (N, 3), for each pose.
PalmTarget: TypeAlias = tuple[str, Array, Array]


def pin_hands(motion: Motion, context: StepContext) -> Motion:
    """Set a goal on a palm for each of the scene's pins."""
    targets = [(pin.side, *pin.on(motion.frames)) for pin in context.scene.hand_pins]
    return with_palm_goals(motion, targets)


def with_palm_goals(motion: Motion, targets: Sequence[PalmTarget]) -> Motion:
    """Add a goal for each target whose arm the body has and its level of detail moves."""
    for side, weight, position in targets:
        arm = motion.body.limbs.get(f"arm.{side}")
        if arm is not None and arm.upper not in motion.resting:
            goal = Goal(arm.bones[-1], weight, position, offset=motion.palm_offset(arm))
            motion = motion.with_goals(goal)
    return motion


def check_pins(solved: Motion, context: StepContext) -> None:
    """Warn of each pin that the solved motion does not hold."""
    frames = solved.frames
    for pin in context.scene.hand_pins:
        subject, arm = f"The pin to '{pin.name}'", solved.body.limbs.get(f"arm.{pin.side}")
        weight, position = pin.on(frames)
        if arm is None:
            context.warn(f"{subject} does nothing, as '{solved.body.skeleton.name}' has no arms.")
        elif not weight.any():
            context.warn(f"{subject} is outside frames {frames[0]} to {frames[-1]}.")
        elif arm.upper not in solved.resting:
            missed = vec.norm(position - solved.palm(arm)) > MISSED * arm.length(solved.clip)
            if len(far := frames[(weight == 1) & missed]):
                context.warn(
                    f"{subject} is not reached on {len(far)} of its frames, first on {far[0]}. "
                    "Move it nearer, or shorten the pin."
                )
