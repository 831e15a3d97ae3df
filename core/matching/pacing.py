"""Time a line: start, keep to the keyed speed, slow down for slopes and stairs, and stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..errors import PosewrightError
from ..limits import MOST_MADE_FRAMES
from ..math.vec import Array
from ..steps.locomotion.climb import Climb, distances_along
from .capsule import Abilities
from .library import RUNS

GENTLE = 0.5  # of the library's acceleration and braking, as an ordinary start is not its briskest
SLOWEST_START = 1.3  # seconds to any speed, so that a short run still comes up to it
DAWDLE = 0.8  # of its speed: a character that would be slower still waits, and then walks
HURRY = 12.0  # times its speed, beyond which a mark's frame cannot be met


@dataclass(frozen=True, eq=False)
class Pacing:
    """How fast a line is gone along."""

    able: Abilities
    fps: float
    speed_on: Callable[[Array], Array]  # the speeds on frames of the shot, counted from 0
    settled: int  # the frame from which that stays the same
    survey: Callable[[Array], Climb | None]  # of a line
    cadences: tuple[float, float]  # the steps a second of a walk and of a run
    given: tuple[float, float]  # the acceleration and the braking that the user has set, or 0

    def distances(
        self, line: Array, first: int, speeds: tuple[float, float], frames: int | None = None
    ) -> Array:
        """Return how far along the line it is on each frame after `first`, up to its end.

        It starts and ends at the two `speeds`, or as it is with inf. Given a number of `frames`, it
        takes that many. If its speed is keyed to stay at 0, it ends short.
        """
        length, climb = float(distances_along(line)[-1]), self.survey(line)
        marks = np.linspace(0, length, len(line))
        caps = np.full((2, len(line)), np.inf)
        if climb is not None:
            steps = np.array([climb.step_limit(marks, running) for running in (False, True)])
            caps = steps * np.array(self.cadences)[:, None]
            caps[0] *= climb.rate(marks)  # a run that is slowed would hang in the air
            for step, rate in ((-1, self.able.braking), (1, self.able.acceleration)):
                room = 2 * rate * marks  # so that it brakes before the stairs, and picks up after
                caps = np.sqrt(np.minimum.accumulate(caps[:, ::step] ** 2 - room, axis=1) + room)
                caps = caps[:, ::step]
        keyed = self.speed_on(np.arange(first, max(self.settled, first) + 1, dtype=float)).tolist()

        def gone(scale: float) -> Array:
            return self._gone(length, caps.tolist(), keyed, scale, speeds)

        usual = gone(1.0)
        if frames is None or usual[-1] < length:
            return usual
        if frames > len(usual) / DAWDLE and not speeds[0]:
            return np.append(np.zeros(frames - len(usual)), usual)
        low, high = min(len(usual) / max(frames, 1), 1.0) / 2, HURRY
        for _ in range(10):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if len(usual := gone(middle)) > frames else (low, middle)
        times = np.linspace(0, len(usual), frames + 1)[1:]
        timed: Array = np.interp(times, np.arange(len(usual) + 1), np.append(0.0, usual))
        return timed

    def _gone(
        self,
        length: float,
        caps: list[list[float]],
        keyed: list[float],
        scale: float,
        ends: tuple[float, float],
    ) -> Array:
        # A speed depends on how far the last frame has come, so this is a recurrence.
        dt, top = 1 / self.fps, max(keyed) * scale
        rates = self.able.acceleration, self.able.braking
        usual = (max(GENTLE * rate, top / SLOWEST_START) for rate in rates)
        gain, brake = (given or rate for given, rate in zip(self.given, usual, strict=True))
        gain *= dt
        gone, found = 0.0, list[float]()
        while gone < length:
            wanted = keyed[min(len(found), len(keyed) - 1)] * scale
            if wanted <= 0 and len(found) >= len(keyed):
                break
            if len(found) >= MOST_MADE_FRAMES:
                raise PosewrightError(
                    f"The path would take more than {MOST_MADE_FRAMES:,} frames, which is the "
                    "limit. Shorten it, or raise the speed."
                )
            cap = caps[wanted > RUNS * self.able.size][int(gone / length * (len(caps[0]) - 1))]
            stopping = math.sqrt(ends[1] ** 2 + 2 * brake * (length - gone))
            speed = min(wanted, cap, ends[0] + gain * (len(found) + 1), stopping)
            if math.isfinite(ends[0]):  # it comes in faster, and slows down
                speed = max(speed, ends[0] - brake * dt * (len(found) + 1))
            if math.isfinite(ends[1]):  # or has to speed up for what comes next
                speed = max(
                    speed, math.sqrt(max(ends[1] ** 2 - 2 * gain / dt * (length - gone), 0))
                )
            gone = min(gone + speed * dt, length)
            found.append(gone)
        return np.array(found or [0.0])
