"""Change a cycle's pace for the stairs and steep slopes on its way."""

from dataclasses import dataclass

import numpy as np

from ...math import vec
from ...math.time_filter import TimeFilter, runs, summed
from ...math.vec import Array
from ..context import StepContext
from ..slope.settings import SlopeSettings
from .climb import Climb, distances_along, find_climb
from .gait import Gait
from .stride import STOPPED, Pace

LONGEST_REACH = 1.3  # times the clip's own step: it is lengthened this far to match a deep tread
# Play rates. Beyond these the steps change length instead, or they would be a crawl or a blur.
SLOWEST, FASTEST = 0.5, 3.0
HURRIED = 1.5  # times the play rate on the level, which is worth a warning
RATE_EASE = 0.1  # seconds of blur, so that the play rate does not jump


@dataclass(frozen=True, eq=False)
class Climbing:
    """A gait on a climb. Paces have the result's frames, and start where the climb does."""

    gait: Gait
    climb: Climb
    share: float  # of the change that is made

    def slowed(self, pace: Pace) -> Pace:
        """Return `pace` with shorter and slower steps where the ground is hard."""
        speeds, along = pace.speed, self.climb.distances
        if not (moving := speeds > STOPPED).any():
            return pace
        usual = np.full(len(along), np.median(pace.step_length[moving]))
        # A run that played more slowly would hang in the air.
        cadence = 1 + (self.climb.rate(along) - 1) * self.share * (not self.gait.running)
        slowing = np.minimum(self._steps(usual, along) / usual * cadence, 1.0)
        # How far it would have gone on the level by the time that it reaches each sample.
        level = summed(np.gradient(along) / slowing)
        a_frame = self.gait.speed / self.gait.poses.clip.fps
        slowing = np.interp((summed(speeds) + speeds / 2) * a_frame, level, slowing)
        return self._at_speeds(pace, speeds * slowing)

    def kept_up(self, pace: Pace) -> Pace:
        """Return `pace` at the same speed, with shorter and so quicker steps on hard ground."""
        return self._at_speeds(pace, pace.speed)

    def _at_speeds(self, pace: Pace, speeds: Array) -> Pace:
        distances = summed(speeds) * self.gait.speed / self.gait.poses.clip.fps
        steps, own = self._steps(pace.step_length, distances), pace.play_rate
        rate = np.where(speeds > STOPPED, speeds / np.maximum(steps, vec.TINY), own)
        rate = rate.clip(np.minimum(own, SLOWEST), np.maximum(own, FASTEST))
        rate = own + TimeFilter(self.gait.poses.time_filter.fps).smooth(rate - own, RATE_EASE)
        rate = np.maximum(rate, np.minimum(own, SLOWEST))
        return Pace(pace.wanted_speed, rate, speeds / rate)

    def _steps(self, steps: Array, distances: Array) -> Array:
        """Return what becomes of these step lengths, in times the clip's, at these distances."""
        limit = self.climb.step_limit(distances, self.gait.running) / self.gait.step
        exact = self.climb.on_stairs(distances) & (limit < LONGEST_REACH)
        changed: Array = (
            steps + (np.where(exact, limit, np.minimum(steps, limit)) - steps) * self.share
        )
        return changed


def climb_share(context: StepContext, count: int) -> float:
    """Return how much Slope shortens the steps of a result of `count` frames, from 0 to 1."""
    settings = context.settings(SlopeSettings)
    if not settings.slope or context.scene.terrain is None:
        return 0.0
    return settings.shorten_steps * float(context.values(settings, "slope_influence", count).max())


def find_climbing(gait: Gait, line: Array, share: float, context: StepContext) -> Climbing | None:
    """Survey a `line` of (N, 3) world points. Return None if it is easy going all the way."""
    if not share or (terrain := context.scene.terrain) is None:
        return None
    size = gait.poses.body.leg_length()
    climb = find_climb(terrain, line, context.settings(SlopeSettings).step_height * size, size)
    return Climbing(gait, climb, share) if climb.density.any() else None


def carried_on(line: Array, length: float) -> Array:
    """Add a point to an (N, 3) line, so that it goes straight on until it has this length."""
    along = distances_along(line)
    way = vec.unit(line[-1] - line[max(int(np.searchsorted(along, along[-1])) - 1, 0)])
    return np.vstack([line, line[-1] + max(length - along[-1], 0.0) * way])


def hurry_warnings(level: Pace, pace: Pace, name: str, start: int) -> list[str]:
    """Return a warning if keeping with an object on a climb takes a far quicker `pace`."""
    hurry = pace.play_rate / np.maximum(level.play_rate, 1.0)
    if not len(spans := runs(hurry > HURRIED)):
        return []
    first, after = spans[0] + start
    return [
        f"Keeping with '{name}' on steep ground takes steps up to {hurry.max():.1f} times as "
        f"quick, first on frames {first} to {after - 1}. Slow it there, or lower Shorten Steps."
    ]
