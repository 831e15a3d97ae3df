"""Reach a speed by play rate and step length together."""

from dataclasses import dataclass

import numpy as np

from ...errors import PosewrightError
from ...math.vec import Array
from ..keyed import Keyed
from .gait import Gait
from .settings import StrideSettings

NATURAL = 0.2  # a cycle looks right within about this share of its own speed


@dataclass(frozen=True, eq=False)
class Pace:
    """For each frame, as multiples of the clip's own."""

    wanted: Array
    rate: Array
    step: Array

    def __getitem__(self, frames: slice) -> "Pace":
        return Pace(self.wanted[frames], self.rate[frames], self.step[frames])


def set_pace(gait: Gait, settings: StrideSettings, keyed: Keyed, count: int) -> Pace:
    """The speed that the settings ask for, as near as their limits allow."""
    if not settings.stride:
        return Pace(*np.ones((3, count)))
    wanted = keyed.values(settings, "speed_scale", count)
    if settings.use_speed:
        if not gait.speed:
            raise PosewrightError(
                f"The motion of '{gait.poses.clip.skeleton.name}' goes nowhere, so it has no speed "
                "to change. Use a walk or a run, or give a speed scale."
            )
        wanted = keyed.values(settings, "speed", count) / gait.speed
    wanted = 1 + (wanted - 1) * keyed.values(settings, "stride_influence", count)
    return Pace(wanted, *_shared(wanted, settings))


def keep_pace(wanted: Array, settings: StrideSettings, keyed: Keyed) -> Pace:
    """A speed that must be met, as a followed object's is, even past the limits."""
    rate, step = _shared(wanted, settings)
    rate = rate * np.sqrt(np.maximum(wanted / (rate * step), 1.0))
    share = settings.stride * keyed.values(settings, "stride_influence", len(wanted))
    rate = 1 + (rate - 1) * share
    return Pace(wanted, rate, wanted / rate)


def _shared(wanted: Array, settings: StrideSettings) -> tuple[Array, Array]:
    """People speed up about equally by both. What one may not do falls to the other."""
    rates, steps = (settings.min_rate, settings.max_rate), (settings.min_step, settings.max_step)
    step = np.clip(wanted / np.clip(np.sqrt(wanted), *rates), *steps)
    return np.clip(wanted / step, *rates), step


def looping(pace: Pace, period: int, settings: StrideSettings) -> tuple[Pace, int]:
    """A steady pace that plays a cycle in a whole number of frames, and that number."""
    speed, exact = pace.rate[0] * pace.step[0], period / pace.rate[0]

    def outside(frames: int) -> tuple[bool, float, float]:
        rate = period / frames
        too_far = not settings.min_rate - 1e-6 <= rate <= settings.max_rate + 1e-6
        step = speed / rate
        excess = max(step - settings.max_step, settings.min_step - step, 0.0)
        return too_far, excess, abs(frames - exact)

    frames = min({max(int(exact), 2), int(exact) + 1}, key=outside)
    rate = np.full_like(pace.rate, period / frames)
    step = np.clip(speed / rate, settings.min_step, settings.max_step)
    return Pace(pace.wanted, rate, step), frames


def pace_warnings(gait: Gait, pace: Pace, settings: StrideSettings) -> list[str]:
    if not gait.speed:
        goes = "The clip goes nowhere, so only its play rate changes."
        return [goes] * bool(np.abs(pace.wanted - 1).max() > 1e-6)
    found, reached = [], pace.rate * pace.step
    # Starting and stopping are slow whatever the clip, so go by where most of the way is covered.
    order = np.sort(pace.wanted)
    ends = order[np.searchsorted(np.cumsum(order), np.array([0.15, 0.95]) * order.sum())]
    furthest = float(ends[np.argmax(np.abs(ends - 1))])
    if abs(furthest - 1) > NATURAL + 0.005:
        found.append(
            f"A speed of {furthest * gait.speed:.3g} is {abs(furthest - 1):.0%} "
            f"{'above' if furthest > 1 else 'below'} the clip's own {gait.speed:.3g}. "
            f"A {'faster' if furthest > 1 else 'slower'} clip will look better."
        )
    worst = np.argmax(np.abs(reached - pace.wanted))
    if abs(reached[worst] - pace.wanted[worst]) > 0.005:
        found.append(
            f"Reached a speed of {reached[worst] * gait.speed:.3g}, not "
            f"{pace.wanted[worst] * gait.speed:.3g}. Widen the limits on play rate and step length."
        )
    elif pace.step.max() > settings.max_step + 0.01 or pace.step.min() < settings.min_step - 0.01:
        slowest, fastest = (
            settings.min_rate * settings.min_step,
            settings.max_rate * settings.max_step,
        )
        found.append(
            f"Keeping with the object takes steps of {pace.step.min():.2f} to {pace.step.max():.2f}"
            f" times the clip's, past the limits. They allow speeds of {slowest * gait.speed:.3g}"
            f" to {fastest * gait.speed:.3g}."
        )
    return found
