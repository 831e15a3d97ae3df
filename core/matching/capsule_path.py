"""Turn a rough path into one that a character can follow, knowing all of it in advance.

The path is cut into trips from one stop to the next. Each is rounded, and given a speed limit at
every point. The capsule then goes along it, as near to the input's timing as the limits allow.
Last, a spring eases the result, which the capsule allows for by running that much early.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..errors import PosewrightError
from ..limits import MOST_MADE_FRAMES
from ..math import vec
from ..math.time_filter import TimeFilter, at, runs
from ..math.vec import FLAT, Array
from .capsule import Abilities, CapsuleSettings, Slide, response_time

HeightAt: TypeAlias = Callable[[Array], Array]

STOPPED = 1e-3  # leg lengths a second; a slower input is standing still
ROUNDING = 0.22  # seconds of blur that round a corner, so that a run takes it wider than a walk
POINTS_A_SECOND = 60.0  # along a trip; with fewer, its corners would be facets
CATCH_UP = 1.15  # times the input's speed; any faster, and a late walk would break into a run
CATCH_UP_TIME = 0.4  # seconds in which a small delay is made up
CREEP = 0.1  # of a walk's speed, which is always allowed, or a hairpin would never be passed
SLOPE_BLUR = 0.15  # seconds at the input's speed, so that stairs count as a slope
SPRING_TAIL = 4.5  # response times, after which a spring is within 0.1% of rest


@dataclass(frozen=True, eq=False)
class _Trip:
    """The line from one stop to the next, as N points."""

    points: Array  # (N, 3)
    distances: Array  # (N,) along it
    frames: Array  # (N,) when the input is at each
    limits: Array  # (N,) the most speed on foot
    sliding: Array  # (N,) a slide is asked for
    descents: Array  # (N,) the ground's fall for each unit ahead


def smoothed_path(
    points: Array,
    fps: float,
    settings: CapsuleSettings,
    abilities: Abilities,
    sliding: Array | None = None,
    height_at: HeightAt | None = None,
) -> tuple[Array, Array, Array]:
    """Move the capsule after `points`, (F, 3) on each frame, from rest and to rest at their end.

    `sliding`, (F,), asks for a slide, and `height_at` gives the ground's height, (N,), at (N, 3)
    points, or NaN. Returns the capsule's places, (G, 3), the fractional frame of the input that
    each stands for, (G,), and whether it slides there, (G,). G is below F only after a slide.
    """
    count, able = len(points), abilities.with_settings(settings)
    asked = np.zeros(count, bool) if sliding is None else np.asarray(sliding, bool)
    if settings.movement == "EXACT":
        return points, np.arange(count, dtype=float), asked
    asked = asked & (settings.movement == "SLIDE")
    spans = runs(vec.norm(np.diff(points, axis=0)) * fps > STOPPED * able.size).tolist()
    if not spans:
        return points, np.arange(count, dtype=float), np.zeros(count, bool)

    spring = _spring(response_time(settings, able) * fps)
    mover = _Mover(able, fps, settings.movement != "SPRING", float(spring @ np.arange(len(spring))))
    places, frames, slides = [points[:1]], [np.zeros(1)], [np.zeros(1, bool)]

    def wait(length: int, until: int) -> None:
        places.append(np.repeat(places[-1][-1:], length, axis=0))
        frames.append(np.linspace(frames[-1][-1], until, length + 1)[1:])
        slides.append(np.zeros(length, bool))

    for first, last in spans:
        line = np.concatenate([places[-1][-1:], points[first + 1 : last + 1]])
        trip = _trip(line, first, asked, fps, able, mover.limited, height_at)
        if pause := mover.wait_for(trip):
            wait(pause, first)
        distances, slid = np.array(list(mover.along(trip))).T
        rows: Array = np.interp(np.asarray(distances), trip.distances, np.arange(len(trip.points)))
        places.append(at(trip.points, rows))
        frames.append(at(trip.frames, rows))
        slides.append(slid > 0)
    wait(max(round(count - 1 + mover.delay) - mover.frame, len(spring) - 1), count - 1)

    eased = _eased(np.column_stack([np.concatenate(each) for each in (places, frames)]), spring)
    slid = _eased(np.concatenate(slides)[:, None], spring)[:, 0] > 0.5
    standing = len(frames[-1])  # over which the input's frames make up the spring's lag
    eased[-standing:, 3] += np.linspace(0, count - 1 - eased[-1, 3], standing + 1)[1:]
    return eased[:, :3], np.clip(eased[:, 3], 0, count - 1), slid


def _spring(lag: float) -> Array:
    """Return the impulse response of a critically damped spring that lags by `lag` frames."""
    lag = max(lag, 0.1)
    times = np.arange(math.ceil(SPRING_TAIL * lag) + 1) + 0.5
    weights: Array = times * np.exp(-2 * times / lag)
    return weights / float(weights.sum())


def _eased(signals: Array, spring: Array) -> Array:
    """Pass (G, K) signals, which were at rest before, through the spring."""
    moves = (signals - signals[0].astype(float)).T
    eased: Array = signals[0] + np.array([np.convolve(x, spring)[: len(x)] for x in moves]).T
    return eased


def _trip(
    line: Array,
    first: int,
    asked: Array,
    fps: float,
    able: Abilities,
    limited: bool,
    height_at: HeightAt | None,
) -> _Trip:
    """Prepare the input's `line`, (F, 3) from frame `first` on, on which it never stops."""
    # The clock is the input's, slowed wherever that is faster than a run.
    clock = _summed(np.maximum(vec.norm(np.diff(line, axis=0)) / able.run, 1 / fps))
    _check_length(clock[-1] * fps)
    times = np.linspace(0, clock[-1], math.ceil(clock[-1] * POINTS_A_SECOND) + 2)
    rows, time_filter = np.interp(times, clock, np.arange(len(line))), TimeFilter(1 / times[1])
    points = at(line, rows)
    if limited:
        points = time_filter.between_ends(points, ROUNDING)
    steps = np.gradient(points, axis=0)
    distances = _summed(np.maximum(vec.norm(np.diff(points, axis=0)), vec.TINY * able.size))
    sliding = asked[first + rows.astype(int)]

    pace = vec.norm(np.gradient(at(line, rows), axis=0)) * time_filter.fps
    limits = np.minimum(CATCH_UP * time_filter.smooth(pace, ROUNDING / 2), able.run)
    if limited:
        chords = np.diff(points, axis=0) * FLAT
        turns = np.pad(vec.angle(chords[:-1], chords[1:]), 1)
        radii = np.gradient(distances) / np.maximum(turns, vec.TINY)
        cornering = np.minimum(np.sqrt(able.acceleration * radii), able.turn_rate * radii)
        limits = np.minimum(limits, cornering)
    limits = np.maximum(limits, CREEP * able.walk)
    if limited:  # brake in time for every limit ahead
        reach = 2 * able.braking * distances
        limits = np.sqrt(np.minimum.accumulate((limits**2 + reach)[::-1])[::-1] - reach)

    descents = np.zeros(len(points))
    if sliding.any():
        heights = points[:, 2].copy()
        if height_at and (known := np.isfinite(found := height_at(points))).any():
            heights = np.interp(distances, distances[known], found[known])
        falls = time_filter.smooth(-np.gradient(heights), SLOPE_BLUR)
        descents = falls / np.maximum(time_filter.smooth(vec.norm(steps * FLAT), SLOPE_BLUR), 1e-9)
    return _Trip(points, distances, first + rows, limits, sliding, descents)


class _Mover:
    """Takes the capsule along one trip after another, and keeps the time, in frames."""

    def __init__(self, able: Abilities, fps: float, limited: bool, lead: float) -> None:
        self._able, self._fps, self.limited, self._lead = able, fps, limited, lead
        self.frame = 0
        self.delay = 0.0  # how much later than the input slides have made everything

    def wait_for(self, trip: _Trip) -> int:
        """Stand until it is time to set off, and return for how many frames."""
        # Setting off early by half the time that it takes to get up to speed loses no time.
        early = trip.limits[0] / CATCH_UP / (2 * self._able.acceleration) * self._fps
        start = trip.frames[0] + self.delay - self._lead - early * self.limited
        pause = max(round(float(start)) - self.frame, 0)
        self.frame += pause
        return pause

    def along(self, trip: _Trip) -> Iterator[tuple[float, bool]]:
        """Yield the distance gone on each frame, and whether it slides, up to the trip's end."""
        able, dt = self._able, 1 / self._fps
        distances, frames, limits = (x.tolist() for x in (trip.distances, trip.frames, trip.limits))
        paces = (np.diff(trip.distances) / np.diff(trip.frames) * self._fps).tolist()
        gone, speed, slide, coasting = 0.0, 0.0, Slide(), False
        while gone < distances[-1]:
            here = min(bisect_right(distances, gone), len(paces)) - 1
            due = frames[here] + (gone - distances[here]) / paces[here] * self._fps
            late = self.frame + self._lead - self.delay - due
            slide, speed = slide.stepped(
                trip.sliding[here], speed, trip.descents[here], able.run, dt
            )
            # What it gains in braking after a slide is kept too, or it would stop to wait.
            coasting = slide.on or (coasting and speed > paces[here])
            self.delay += late * coasting
            late *= not coasting
            if not slide.on:
                wanted = max(paces[here], CREEP * able.walk) * (1 + late * dt / CATCH_UP_TIME)
                ahead = min(bisect_right(distances, gone + speed * dt), len(paces))
                wanted = max(min(wanted, *limits[here : ahead + 1]), 0.0)
                if self.limited:
                    least = speed - able.braking * dt
                    wanted = min(max(wanted, least), speed + able.acceleration * dt)
                speed = wanted
            if self.limited:  # the most from which whole frames of braking stop at the end
                half = able.braking * dt / 2
                room = 2 * able.braking * (distances[-1] - gone)
                speed = min(speed, max(math.sqrt(half**2 + room) - half, half))
            gone = min(gone + speed * dt, distances[-1])
            self.frame += 1
            _check_length(self.frame)
            yield gone, slide.on


def _summed(steps: Array) -> Array:
    return np.concatenate([[0.0], np.cumsum(steps)])


def _check_length(frames: float) -> None:
    if not frames <= MOST_MADE_FRAMES:
        raise PosewrightError(
            f"The capsule would take more than {MOST_MADE_FRAMES:,} frames to follow the path, "
            "which is the limit. Shorten the path, or raise the capsule's Run and Acceleration."
        )
