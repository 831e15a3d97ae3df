"""Land exactly, after the steps that move the body, and measure the landings."""

import numpy as np

from ...ik.goal import Goal
from ...ik.motion import Motion
from ...ik.solver import solve
from ...math import quat, vec
from ...math.vec import FLAT, UP, Array
from ...rig.body.model import SIDES
from ...settings import FootSettings
from ..context import Arrival, Landing, StepContext
from .moments import BODY, HIPS, landing_pose
from .settings import MarkSettings

LANDED = 1e-3  # leg lengths, and radians: a smaller error needs no goal
MOST_SHIFT = 0.2  # leg lengths that the hips go sideways over planted feet; more would topple them
MOST_TWIST = np.radians(20)  # and how far they turn
TIPTOE = 0.02  # leg lengths that the hips may rise beyond a straight leg
LET_GO = 0.3  # seconds over which a lifted foot stops holding them down
OTHER_LEVEL = 0.5  # leg lengths between a mark for the body and the ground that it stands on
MISSED = 2.0  # % of a leg from its mark, beyond which a part is seen to miss
MISSED_ANGLE = 3.0  # degrees


def land_on_marks(motion: Motion, context: StepContext) -> Motion:
    """Set goals that take out what error is left, for as long as each part rests on its mark.

    A goal shifts the part's own path, so that seated hips still move as they did.
    """
    if not (arrivals := context.findings.arrivals):
        return motion
    trial = solve(motion, context.settings(FootSettings).soft_reach)
    ease = context.settings(MarkSettings).landing_ease * motion.time_filter.fps
    body, size = motion.body, motion.body.leg_length()
    if on_hips := [each for each in arrivals if each.mark.part not in SIDES]:
        weight, shift, twist = _spread(trial, on_hips, ease)
        aside = np.maximum(vec.norm(shift * FLAT) / (MOST_SHIFT * size), 1.0)
        shift = shift * (FLAT / aside[:, None] + UP)
        shift[:, 2] = np.minimum(shift[:, 2], _most_rise(trial))
        if vec.norm(shift).max() > LANDED * size or np.abs(twist).max() > LANDED:
            turn = quat.yaw(twist.clip(-MOST_TWIST, MOST_TWIST))
            rotation = quat.mul(turn, trial.clip.rotations[:, body.hips])
            position = body.centre(trial.clip) + shift
            motion = motion.with_goals(Goal(body.hips, weight, position, rotation))
    for arm in (arm for arm in body.arms if arm.upper not in motion.resting):
        if on_hand := [each for each in arrivals if each.mark.part == arm.side]:
            weight, shift, _ = _spread(trial, on_hand, ease)
            position, offset = trial.palm(arm) + shift, motion.palm_offset(arm)
            goal = Goal(arm.bones[-1], weight, position, offset=offset, reach=True)
            motion = motion.with_goals(goal)
    return motion


def _most_rise(motion: Motion) -> Array:
    """Return how far the hips can rise, (F,), with their planted feet left on the ground."""
    most = np.full(len(motion.clip), np.inf)
    for leg, contacts in zip(motion.body.legs, motion.foot_contacts, strict=True):
        hip, _, ankle = leg.joints(motion.clip)
        level = vec.norm((hip - ankle) * FLAT)
        top = np.sqrt(np.maximum(leg.length(motion.clip) ** 2 - level**2, 0.0)) + ankle[:, 2]
        lifted = 1 - motion.time_filter.eased(contacts.planted, LET_GO)
        room = np.maximum(top - hip[:, 2], 0.0) + (TIPTOE + lifted) * motion.body.leg_length()
        most = np.minimum(most, room)
    return most


def _error(motion: Motion, arrival: Arrival) -> tuple[Array, float]:
    """Return the move, (3,), and the yaw that would put a part on its mark."""
    mark = arrival.mark
    point, heading = landing_pose(motion, mark.part, arrival.index)
    move = (mark.position - point) * (FLAT if mark.part == BODY else 1.0)
    return move, 0.0 if mark.facing is None else float(vec.wrap(np.array(mark.facing - heading)))


def _spread(trial: Motion, arrivals: list[Arrival], ease: float) -> tuple[Array, Array, Array]:
    """Return a weight, (F,), and the move, (F, 3), and yaw, (F,), that land one part on its marks.

    `ease` is in frames. Between two marks, the error of one turns into that of the other.
    """
    count, errors = len(trial.clip), [np.append(*_error(trial, each)) for each in arrivals]
    weight = np.max([each.weight(count, ease) for each in arrivals], axis=0)
    frames, blended = np.arange(count), np.tile(errors[0], (count, 1))
    for before, after, error in zip(arrivals, arrivals[1:], errors[1:], strict=False):
        apart = after.first - before.last >= ease
        leaves, comes = (before.last, after.first) if apart else (before.index, after.index)
        blended += vec.smoothstep(frames, min(leaves, comes - 1), comes)[:, None] * (
            error - blended
        )
    return weight, blended[:, :3], blended[:, 3]


def check_landings(solved: Motion, context: StepContext) -> None:
    """Measure how near the solved motion comes to each mark, and warn of a miss."""
    for arrival in context.findings.arrivals:
        mark, (move, yaw) = arrival.mark, _error(solved, arrival)
        distance = 100 * float(vec.norm(move)) / solved.body.leg_length()
        angle = None if mark.facing is None else abs(float(np.degrees(yaw)))
        frame = solved.clip.start + arrival.index
        context.findings.landings.append(Landing(mark.name, frame, distance, angle))
        misses = [f"{distance:.0f}% of a leg"] * (distance > MISSED)
        if angle is not None and angle > MISSED_ANGLE:
            misses.append(f"{angle:.0f} degrees")
        if misses:
            context.warn(
                f"The mark '{mark.name}' is missed by {' and '.join(misses)} on frame {frame}. "
                + _mend(arrival, context, distance > MISSED)
            )
        if mark.part == BODY and (ground := context.findings.ground):
            above = mark.position[2] - ground.path[arrival.index, 2]
            if above > OTHER_LEVEL * solved.body.leg_length():
                context.warn(
                    f"The character stands {above:.2g} units under the mark '{mark.name}' on frame "
                    f"{frame}. Lead it up there by stairs or a ramp, or lower the mark."
                )


def _mend(arrival: Arrival, context: StepContext, far: bool) -> str:
    """Say what to try for a mark that is missed, by `far` or only by its facing."""
    part, frame = arrival.mark.part, np.array([context.start + arrival.index])
    for pin in context.scene.hand_pins:
        if pin.side in (part, HIPS) and pin.on(frame)[0].any():
            return f"The pin to '{pin.name}' takes over there. Shorten the pin."
    for other in arrival.beside:
        return (
            f"The character takes no step between it and '{other}'. Give the marks frames that "
            "are further apart, or move and turn them to suit one pose."
        )
    if part == BODY or not far:
        return "Give it a later frame, or leave the character more steps before it."
    return "Move it to a height that the character can reach, or give it another frame."
