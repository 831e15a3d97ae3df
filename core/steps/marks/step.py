"""The step: carry the body and its footprints on to the marks, as Unreal's Motion Warping does."""

from dataclasses import replace

import numpy as np

from ...ik.foot_goals import feet_of, with_feet
from ...ik.motion import Motion
from ...math import quat
from ...math.time_filter import summed
from ...math.vec import Array
from ..context import StepContext
from ..locomotion.footsteps import carry_foot
from .schedule import schedule
from .steering import Correction, Steering, body_path, steer

KNEE_FOLLOWS_FOOT = 0.8  # of the way from the hips' yaw to the foot's, or the ankle would be wrung

# Corrections beyond these look wrong.
NATURAL_STRETCH = (-0.45, 0.35)  # shares of a step's length
NATURAL_DRIFT = 0.3  # sideways, for each unit that the body steps
NATURAL_CURVATURE = np.radians(45)  # for each leg length


def warp_to_marks(motion: Motion, context: StepContext) -> Motion:
    """Bring each mark's part over it and the body to its facing, and carry on from there."""
    if not context.scene.marks:
        return motion
    path = body_path(motion)
    context.findings.arrivals = arrivals = schedule(motion, path, context)
    if not arrivals:
        return motion
    steering = steer(motion, path, arrivals)
    for correction in steering.corrections:
        context.warn(*_unnatural(correction, motion.clip.start))

    turn, velocity = quat.yaw(steering.yaw), motion.ground_velocity
    if not steering.corrections:
        placed = motion.carried(turn[0], path[0], steering.to[0])
        return replace(placed, ground_velocity=quat.rotate(turn[0], velocity))
    motion = replace(motion, time_filter=replace(motion.time_filter, period=None))
    warped = _with_footprints(motion, path, steering)
    return (
        replace(warped, ground_velocity=quat.rotate(turn, velocity)) if velocity.any() else warped
    )


def _with_footprints(motion: Motion, path: Array, steering: Steering) -> Motion:
    """Move the body on each frame, and each footprint as the body is moved when it passes."""
    turn, size = quat.yaw(steering.yaw), motion.body.leg_length()
    # Sitting down passes over no footprint, so they are placed by the way that is stepped alone.
    old = path[0] + summed(motion.time_filter.diff(path) * steering.moving[:, None])
    new = steering.to + quat.rotate(turn, old - path)
    feet, knees = [], {}
    for sole, contacts, posed in zip(
        motion.soles, motion.foot_contacts, feet_of(motion), strict=True
    ):
        local = posed.moved(-old)
        foot = carry_foot(motion.time_filter, sole, contacts, local, old, new, steering.yaw, size)
        feet.append(foot)
        if (thigh := sole.leg.upper) not in motion.resting:
            aim = quat.slerp(turn, quat.mul(foot.foot, quat.inverse(posed.foot)), KNEE_FOLLOWS_FOOT)
            knees[thigh] = quat.mul(aim, motion.clip.rotations[:, thigh])
    return with_feet(motion.carried(turn, path, steering.to).reposed(knees), feet)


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
