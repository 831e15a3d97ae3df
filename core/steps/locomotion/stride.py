"""Stride warping: reach a speed by play rate and step length together."""

from dataclasses import dataclass

import numpy as np

from ...errors import PosewrightError
from ...math.time_filter import run_means
from ...math.vec import Array
from ..context import StepContext
from .gait import Gait
from .settings import StrideSettings

NATURAL = 0.2  # a cycle looks right within about this share of its own speed
UNNOTICED = 0.005  # of the clip's speed: a smaller error is not worth a warning
# Starts and stops are slow whatever the clip, so a speed is judged over this part of the way.
CRUISING = (0.15, 0.95)
STOPPED = 0.005  # of the clip's speed: any slower is a stop
HALTED = 0.1  # and an object that slows to this has as good as stopped, so it needs no warning


@dataclass(frozen=True, eq=False)
class Pace:
    """For each frame, (F,), as multiples of the clip's own."""

    wanted_speed: Array
    play_rate: Array
    step_length: Array

    @property
    def speed(self) -> Array:
        """The speed that is reached."""
        speed: Array = self.play_rate * self.step_length
        return speed

    def __getitem__(self, frames: slice) -> "Pace":
        return Pace(self.wanted_speed[frames], self.play_rate[frames], self.step_length[frames])


def pace_from_settings(gait: Gait, context: StepContext, count: int) -> Pace:
    """Return the pace that Stride asks for on `count` frames, as near as its limits allow."""
    settings = context.settings(StrideSettings)
    if not settings.stride:
        return Pace(*np.ones((3, count)))
    wanted = context.values(settings, "speed_scale", count)
    if settings.use_speed:
        if not gait.speed:
            raise PosewrightError(
                f"The motion of '{gait.poses.clip.skeleton.name}' goes nowhere, so it has no speed "
                "to change. Use a walk or a run, or give a speed scale."
            )
        wanted = context.values(settings, "speed", count) / gait.speed
    wanted = 1 + (wanted - 1) * context.values(settings, "stride_influence", count)
    rate, step = _rate_and_step(wanted, settings)
    if gait.period is not None and gait.speed:
        step = np.where(_stopping(wanted, settings), wanted / rate, step)
    return Pace(wanted, rate, step)


def _stopping(wanted: Array, settings: StrideSettings, stopped: float = STOPPED) -> Array:
    """Return the frames, (F,), that are too slow for the limits on the way to or from a stop."""
    slow = wanted < settings.min_rate * settings.min_step
    stopping: Array = slow & (run_means(slow, wanted < stopped) > 0)
    return stopping


def pace_to_keep_up(wanted: Array, context: StepContext) -> Pace:
    """Return a pace that meets the `wanted` speeds, a followed object's, even past the limits."""
    settings = context.settings(StrideSettings)
    rate, step = _rate_and_step(wanted, settings)
    rate = rate * np.sqrt(np.maximum(wanted / (rate * step), 1.0))
    influence = settings.stride * context.values(settings, "stride_influence", len(wanted))
    rate = 1 + (rate - 1) * influence
    return Pace(wanted, rate, wanted / rate)


def _rate_and_step(wanted: Array, settings: StrideSettings) -> tuple[Array, Array]:
    """Share a speed equally, as people do. What one of the two may not do falls to the other."""
    rates, steps = (settings.min_rate, settings.max_rate), (settings.min_step, settings.max_step)
    step = np.clip(wanted / np.clip(np.sqrt(wanted), *rates), *steps)
    return np.clip(wanted / step, *rates), step


def looping_pace(pace: Pace, period: int, settings: StrideSettings) -> tuple[Pace, int]:
    """Return a steady pace that plays a cycle in a whole number of frames, and that number."""
    speed, exact = pace.play_rate[0] * pace.step_length[0], period / pace.play_rate[0]

    def outside(frames: int) -> tuple[bool, float, float]:
        rate = period / frames
        too_far = not settings.min_rate - 1e-6 <= rate <= settings.max_rate + 1e-6
        step = speed / rate
        excess = max(step - settings.max_step, settings.min_step - step, 0.0)
        return too_far, excess, abs(frames - exact)

    frames = min({max(int(exact), 2), int(exact) + 1}, key=outside)
    rate = np.full_like(pace.play_rate, period / frames)
    step = np.clip(speed / rate, settings.min_step * (speed > STOPPED), settings.max_step)
    return Pace(pace.wanted_speed, rate, step), frames


def pace_warnings(gait: Gait, pace: Pace, settings: StrideSettings) -> list[str]:
    """Return warnings for a speed that does not suit the clip, or that the limits do not allow."""
    wanted, steps = pace.wanted_speed, pace.step_length
    if not gait.speed:
        changed = np.abs(wanted - 1).max() > 1e-6
        return ["The clip goes nowhere, so only its play rate changes."] if changed else []
    if gait.period is not None:
        if (stopping := _stopping(wanted, settings, HALTED) & (steps < settings.min_step)).all():
            return []
        wanted, steps = wanted[~stopping], steps[~stopping]
        pace = Pace(wanted, pace.play_rate[~stopping], steps)
    found, reached, order = [], pace.speed, np.sort(wanted)
    ends = order[np.searchsorted(np.cumsum(order), np.array(CRUISING) * order.sum())]
    furthest = float(ends[np.argmax(np.abs(ends - 1))])
    if abs(furthest - 1) > NATURAL + UNNOTICED:
        found.append(
            f"A speed of {furthest * gait.speed:.3g} is {abs(furthest - 1):.0%} "
            f"{'above' if furthest > 1 else 'below'} the clip's own {gait.speed:.3g}. "
            f"A {'faster' if furthest > 1 else 'slower'} clip will look better."
        )
    worst = np.argmax(np.abs(reached - wanted))
    if abs(reached[worst] - wanted[worst]) > UNNOTICED:
        found.append(
            f"Reached a speed of {reached[worst] * gait.speed:.3g}, not "
            f"{wanted[worst] * gait.speed:.3g}. Widen the limits on play rate and step length."
        )
    elif max(steps.max() - settings.max_step, settings.min_step - steps.min()) > 2 * UNNOTICED:
        slowest = settings.min_rate * settings.min_step * gait.speed
        fastest = settings.max_rate * settings.max_step * gait.speed
        found.append(
            f"Keeping with the object takes steps of {steps.min():.2f} to {steps.max():.2f} times "
            f"the clip's, past the limits. They allow speeds of {slowest:.3g} to {fastest:.3g}."
        )
    return found
