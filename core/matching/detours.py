"""Follow an animated object, and step aside from its way for each mark."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..math import vec
from ..math.vec import FLAT, UP, Array
from ..steps.locomotion.trajectory import SHORTEST_PATH
from .capsule import Abilities
from .course import Visit
from .route import Way
from .stops import Stop
from .track import from_plane, to_plane

SHORTEST_DETOUR = 1.5  # seconds in which the character leaves the object's way for a mark
DETOUR_PACE = 0.5  # of a walk, at which it does


def after_object(
    points: Array, stops: Sequence[Stop], start: int, able: Abilities, fps: float
) -> Way:
    """Keep to an object's timing, but leave its way for each stop and come back to it."""
    way, headings, since = Way(), np.full(len(points), np.nan), 0
    points = points.copy()
    for stop in stops:
        if stop.mark.frame is None:
            gaps = np.abs(
                to_plane(points[min(since, len(points) - 1) :]) - stop.places[stop.landing]
            )
            landing = since + int(np.argmax(gaps <= gaps.min() + SHORTEST_PATH * able.size))
            landing += stop.landing * (not stop.arriving)
        else:
            landing = stop.mark.frame - start
        first = max(landing - stop.landing, since)
        way.warn_late(stop, first + stop.landing - landing)
        after = first + len(stop.places)
        if (more := after - len(points)) > 0:
            points = np.pad(points, ((0, more), (0, 0)), "edge")
            headings = np.pad(headings, (0, more), constant_values=np.nan)
        own, frames = from_plane(stop.places), np.arange(len(points))
        come, leave = own[0] - points[first] * FLAT, own[-1] - points[after - 1] * FLAT
        into, out = (
            max(SHORTEST_DETOUR, float(vec.norm(x)) / (DETOUR_PACE * able.walk)) * fps
            for x in (come, leave)
        )
        rising = vec.smoothstep(frames[:first], max(first - into, since - 1), first)
        points[:first] += np.outer(rising, come)
        if stop.ends_stuck:  # until the next mark's clip gets it up
            points[after:] = own[-1] + points[after:] * UP
        else:
            points[after:] += np.outer(
                1 - vec.smoothstep(frames[after:], after - 1, after + out), leave
            )
        points[first:after], headings[first:after] = own + points[first:after] * UP, stop.headings
        way.landings.append(first + stop.landing)
        if stop.node is not None:
            way.visits.append(Visit(stop.node, first + stop.landing, first, after - 1))
        since = after
    return replace(way, points=[points], headings=[headings])
