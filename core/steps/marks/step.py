"""The step: carry the body and its footprints on to the marks, as Unreal's Motion Warping does."""

from dataclasses import replace

import numpy as np

from ...ik.motion import Motion
from ...math import quat
from ..context import StepContext
from .footprints import with_footprints
from .schedule import schedule
from .steering import Correction, body_path, steer

# Corrections beyond these look wrong.
NATURAL_STRETCH = (-0.45, 0.35)  # shares of a step's length
NATURAL_DRIFT = 0.3  # sideways, for each unit that the body steps
NATURAL_CURVATURE = np.radians(45)  # for each leg length


def warp_to_marks(motion: Motion, context: StepContext) -> Motion:
    """Bring each mark's part over it and the body to its facing, and carry on from there."""
    if not context.scene.marks:
        return motion
    path = body_path(motion)
    if not (arrivals := schedule(motion, path, context)):
        return motion
    if context.findings.steered:
        context.findings.arrivals = arrivals
        return motion
    steering = steer(motion, path, arrivals)
    context.findings.arrivals = [
        replace(each, beside=[other.mark.name for other in stand if other is not each])
        for stand in steering.stands
        for each in stand
    ]
    for correction in steering.corrections:
        context.warn(*_unnatural(correction, motion.clip.start))

    turn, velocity = quat.yaw(steering.yaw), motion.ground_velocity
    if not steering.corrections:
        placed = motion.carried(turn[0], path[0], steering.to[0])
        return replace(placed, ground_velocity=quat.rotate(turn[0], velocity))
    motion = replace(motion, time_filter=replace(motion.time_filter, period=None))
    warped = with_footprints(motion, path, steering)
    return (
        replace(warped, ground_velocity=quat.rotate(turn, velocity)) if velocity.any() else warped
    )


def _unnatural(correction: Correction, start: int) -> list[str]:
    """Return a warning if reaching a mark takes more than steps can hide."""
    stretch, faults = correction.stretch, []
    if not NATURAL_STRETCH[0] <= stretch <= NATURAL_STRETCH[1]:
        faults.append(f"takes steps of {1 + stretch:.1f} times their length")
    if correction.drift > NATURAL_DRIFT:
        faults.append("is pushed off its line")
    if correction.curvature > NATURAL_CURVATURE:
        faults.append("turns sharply")
    if not faults:
        return []
    arrival = correction.arrival
    return [
        f"To reach the mark '{arrival.mark.name}' on frame {start + arrival.index}, the character "
        f"{' and '.join(faults)}. Move or turn the mark towards where the motion goes by itself, "
        "or change the number of steps before it."
    ]
