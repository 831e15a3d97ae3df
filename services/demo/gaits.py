"""The loops of a game's character: an idle, a walk and a run, all in place."""

import numpy as np

from ...core.anim.clip import Clip
from ...core.math import quat, vec
from ...core.math.vec import FORWARD, LEFT, UP, Array
from .figure import Figure
from .walk import hanging_arm, make_walk, on_feet, rotation

IDLE_CYCLE = 90  # frames for one breath and one sway, at 30 a second
RUN_CYCLE = 22  # frames for two steps
RUN_STRIDE = 2.7  # leg lengths in a cycle
# Shares of the run's cycle, from the heel's landing.
_FOOT_FLAT, _HEEL_OFF, _TOE_OFF = 0.05, 0.14, 0.32
_LANDING, _PUSH = np.radians(-8), np.radians(52)
_LANDS_AHEAD = 0.29  # leg lengths
# Each row is a share of the swing, the ankle's lead and lift in leg lengths, and the foot's pitch.
_SWING = np.array(
    [
        [0.17, -0.54, 0.30, 1.45],
        [0.42, -0.24, 0.40, 1.30],
        [0.68, 0.20, 0.22, 0.35],
        [0.87, 0.38, 0.08, -0.15],
    ]
)


def make_gaits(figure: Figure) -> dict[str, Clip]:
    """Make one cycle of each gait, by name. Each faces -Y, and ends as it starts."""
    return {
        "Idle": make_idle(figure),
        "Walk": make_walk(figure, cycles=1, in_place=True),
        "Run": make_run(figure, cycles=1, in_place=True),
    }


def make_idle(figure: Figure) -> Clip:
    """Make a loop that stands at the origin, breathes, and shifts its weight a little."""
    build, bone = figure.build, figure.bones
    wave = 2 * np.pi * np.arange(IDLE_CYCLE + 1) / IDLE_CYCLE
    breath, sway = np.sin(wave), np.cos(wave)
    rotations = {bone["hips"]: rotation(0.02, -0.012 * sway)}
    for number in range(build.spine):
        up = (number + 1) / build.spine
        rotations[bone[f"spine{number + 1}"]] = rotation(
            0.03 - 0.02 * up * breath, 0.008 * up * sway
        )
    rotations[bone["neck"]] = rotation(0.05 - 0.01 * breath)
    rotations[bone["head"]] = rotation(0.02, 0, 0.04 * np.sin(wave - 1))
    feet, level = {}, np.zeros(len(wave))
    for side in "LR":
        rotations |= hanging_arm(figure, side, 0.04 + 0.015 * breath, 0.25 + 0.02 * breath)
        feet[side] = figure.at(f"foot.{side}") * (1 + 0.15 * LEFT) + 0 * wave[:, None], level, level
    move = build.leg * (np.outer(0.002 * breath - 0.009, UP) + np.outer(0.01 * sway, LEFT))
    return on_feet(figure, rotations, move, feet)


def make_run(figure: Figure, cycles: int = 4, in_place: bool = False) -> Clip:
    """Make a run along -Y from the origin, left foot first.

    The last frame repeats the first, apart from the travel.
    """
    build = figure.build
    time = np.arange(cycles * RUN_CYCLE + 1) / RUN_CYCLE
    wave = 2 * np.pi * time
    travel = np.outer(time * RUN_STRIDE * build.leg * (not in_place), FORWARD)
    height = -0.062 - 0.034 * np.cos(2 * (wave - 0.9))  # lowest in the middle of a stance
    move = build.leg * (np.outer(height, UP) + np.outer(0.01 * np.sin(wave + 0.5), LEFT))
    feet = {}
    for side, delay in (("L", 0.0), ("R", 0.5)):
        ankle, pitch, toe_pitch = _running_foot(figure, side, (time - delay) % 1)
        feet[side] = ankle + travel, pitch, toe_pitch
    return on_feet(figure, _running_body(figure, wave), move + travel, feet)


def _running_foot(figure: Figure, side: str, phase: Array) -> tuple[Array, Array, Array]:
    """Return the ankle's path in place, (F, 3), and the pitch of the foot and of the toes."""
    build, rest = figure.build, figure.at(f"foot.{side}")
    heel, ball = rest * vec.FLAT - 0.23 * build.foot * FORWARD, figure.at(f"toe.{side}")

    def stance(at: Array) -> Array:
        """Return the ankle's place and the foot's pitch, (N, 4)."""
        lift = np.maximum(at - _HEEL_OFF, 0) / (_TOE_OFF - _HEEL_OFF)
        pitch = _LANDING * (1 - vec.smoothstep(at, 0, _FOOT_FLAT)) + _PUSH * lift**2
        pivot = np.where((pitch < 0)[:, None], heel, ball)
        ankle = pivot + quat.rotate(rotation(x=pitch), rest - pivot)
        ahead = build.leg * (_LANDS_AHEAD - RUN_STRIDE * at)
        return np.column_stack([ankle + np.outer(ahead, FORWARD), pitch])

    # The swing is a Hermite spline, which leaves and lands at the speeds of the stance.
    before, off, landing, after = stance(np.array([_TOE_OFF - 1e-3, _TOE_OFF, 0.0, 1e-3]))
    between = rest + build.leg * (np.outer(_SWING[:, 1], FORWARD) + np.outer(_SWING[:, 2], UP))
    knots = np.vstack([off, np.column_stack([between, _SWING[:, 3]]), landing])
    times = _TOE_OFF + (1 - _TOE_OFF) * np.array([0.0, *_SWING[:, 0], 1.0])
    slopes = np.gradient(knots, times, axis=0)
    slopes[0], slopes[-1] = (off - before) * 1e3, (after - landing) * 1e3
    n = np.clip(np.searchsorted(times, phase) - 1, 0, len(times) - 2)
    span = np.diff(times)[n, None]
    t = (phase - times[n])[:, None] / span
    swing = knots[n] + (knots[n + 1] - knots[n]) * t**2 * (3 - 2 * t)
    swing += span * t * (1 - t) * (slopes[n] * (1 - t) - slopes[n + 1] * t)

    posed = np.where((phase > _TOE_OFF)[:, None], swing, stance(phase))
    ankle, pitch = posed[:, :3] * (1 - 0.25 * LEFT), posed[:, 3]
    toes = np.where(pitch > 0, pitch * vec.smoothstep(phase, _TOE_OFF, _TOE_OFF + 0.15), pitch)
    return ankle, pitch, toes


def _running_body(figure: Figure, wave: Array) -> dict[int, Array]:
    build, bone = figure.build, figure.bones
    stepping, rolling = np.cos(wave + 0.9), np.sin(wave + 0.7)
    rotations = {bone["hips"]: rotation(0.14, -0.05 * rolling, -0.11 * stepping)}
    for number in range(build.spine):
        up = (number + 1) / build.spine
        lean = 0.17 + 0.02 * np.cos(2 * (wave - 1.0))
        rotations[bone[f"spine{number + 1}"]] = rotation(
            lean, (0.07 * up - 0.05) * rolling, (0.33 * up - 0.11) * stepping
        )
    rotations[bone["neck"]] = rotation(0.14, 0, 0.09 * stepping)
    rotations[bone["head"]] = rotation(0.04, 0, 0.02 * stepping)
    for side, sign in (("L", 1), ("R", -1)):
        swing, elbow = 0.25 + 0.6 * sign * stepping, 1.55 - 0.22 * sign * np.cos(wave + 0.6)
        rotations |= hanging_arm(figure, side, swing, elbow, grip=0.85)
    return rotations
