"""What the character does at a mark: the stretch of a clip, placed so that it lands there."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress, pairwise, zip_longest
from typing import Any

import numpy as np

from ..errors import PosewrightError
from ..math import vec
from ..math.time_filter import at
from ..math.vec import Array
from ..rig.body.model import SIDES
from ..steps.context import StepContext
from ..steps.marks.moments import BODY, landing_frame, landing_pose
from ..steps.scene import MarkInput
from .library import Library
from .track import TICKS, to_plane

PAUSE = 0.5  # seconds on each side of its frame, for which a mark with no clip is stood on
NEAREST, FURTHEST = 12, 1800  # ticks from the landing between which a clip is entered, and left
STUCK = 0.16  # leg lengths from the library's poses, beyond which no ordinary clip can follow
LOOK_ON = 60  # ticks beyond the first nearer pose, in which the nearest is looked for
LIKE_THE_LIBRARY = 0.03  # leg lengths by which an earlier pose may be further than that
COMPARED = 3000  # poses of the library
UNDER_WAY = 0.5  # leg lengths a second, under which a clip is entered or left from a stand
BOTH_HANDS = 1.5  # leg lengths: marks that are further apart cannot be held at once


@dataclass(frozen=True, eq=False)
class Stop:
    """K frames at a mark. Places are on the ground, as in track.py, but in the world's units."""

    mark: MarkInput
    places: Array  # (K,)
    headings: Array  # (K,) NaN where the facing is free
    landing: int  # which of the frames lands
    arriving: complex = 0j  # the velocity that it starts with, a second
    leaving: complex = 0j
    node: int | None = None  # of the library, that lands
    starts_stuck: bool = False  # in a pose that no ordinary clip is near, such as on a seat
    ends_stuck: bool = False


def stops_at_marks(
    library: Library,
    mark_clips: Mapping[str, int],
    context: StepContext,
    home: Array,
    walk: float,
    fps: float,
) -> list[Stop]:
    """Make a stop for each mark that has one of its own."""
    path, stops = context.scene.path, []
    marks = list(compress(context.scene.marks, have_own_stops(context, library.size)))
    line = to_plane(path.points if path else home[None])
    last = complex(line[0])
    for mark, following in zip_longest(marks, marks[1:]):
        place = complex(to_plane(mark.position))
        before, after = _either_side(line, place, 2 * library.size) if path else ([], [])
        # The nearest of the path and the marks on each side is where it comes from and heads for.
        ahead = sorted(
            [*after, *map(to_plane, [following.position] if following else [])],
            key=lambda each: abs(each - place),
        )
        behind = min([*before, last], key=lambda each: abs(each - place))
        coming = np.exp(1j * np.angle(place - behind))
        if len(ahead) and not mark.clip:  # a waypoint is rounded, between the ways in and out
            coming *= np.exp(0.5j * np.angle((ahead[0] - place) / coming))
        clip = mark_clips[mark.clip] if mark.clip else None
        stops.append(_stop_at(library, mark, clip, fps, coming, walk * bool(len(ahead))))
        last = stops[-1].places[-1]
    return stops


def _either_side(line: Array, place: complex, away: float) -> tuple[list[Any], list[Any]]:
    """Return the last place of a line before it comes near `place`, and the first after, if any."""
    gaps = np.abs(line - place)
    nearest, far = int(gaps.argmin()), gaps > away
    return [*line[:nearest][far[:nearest]][-1:]], [*line[nearest:][far[nearest:]][:1]]


def have_own_stops(context: StepContext, size: float) -> list[bool]:
    """Tell for each mark whether it has a stop. The other hand's lands along with the first's."""
    marks = context.scene.marks
    return [True] * bool(marks) + [
        not (
            {first.part, other.part} == {*SIDES}
            and first.clip
            and other.clip in ("", first.clip)
            and other.frame in (None, first.frame)
            and vec.norm(other.position - first.position) < BOTH_HANDS * size
        )
        for first, other in pairwise(marks)
    ]


def _stop_at(
    library: Library, mark: MarkInput, clip: int | None, fps: float, coming: complex, passing: float
) -> Stop:
    """Place the library's `clip`, or else a pause, on a mark.

    `coming` is the direction from which the mark is reached. A mark with no clip and no facing is
    passed through at the speed `passing`.
    """
    place = complex(to_plane(mark.position))
    if clip is None and mark.part != BODY:
        raise PosewrightError(
            f"The mark '{mark.name}' is for the hips or a hand, but has no clip that sits or "
            "reaches. Give it a clip, or make its part the body."
        )
    if clip is None and mark.facing is None and passing:
        velocity = coming * passing
        return Stop(mark, np.array([place]), np.array([np.nan]), 0, velocity, velocity)
    if clip is None:
        count = 2 * round(PAUSE * fps) + 1
        facing = np.nan if mark.facing is None else mark.facing
        return Stop(mark, np.full(count, place), np.full(count, facing), count // 2)

    own, size = library.clips[clip], library.size
    take, track, motion = own.take(False), own.tracks[0], own.retargeted.motion
    if mark.clip_frame is None:
        index = landing_frame(motion, mark.part)
    elif own.first <= mark.clip_frame <= own.last:
        index = min(take.index(mark.clip_frame), len(motion.clip) - 1)
    else:
        raise PosewrightError(
            f"The mark '{mark.name}' lands frame {mark.clip_frame} of '{own.name}', which has "
            f"frames {own.first} to {own.last}. Pick one of those."
        )
    tick = min(round(index / track.spacing), len(track) - 1)
    index = min(round(tick * track.spacing), len(motion.clip) - 1)
    (before, stuck_before), (after, stuck_after) = (_reach(library, clip, tick, n) for n in (-1, 1))
    landing = round(before * fps / TICKS)
    ticks = tick + np.arange(-landing, round(after * fps / TICKS) + 1) * TICKS / fps
    ticks = ticks.clip(0, len(track) - 1)

    point, heading = landing_pose(motion, mark.part, index)
    body = motion.body.centre(motion.clip)[index]
    hips = take.gait.poses.body.centre(take.gait.poses.clip) + take.gait.path
    places = to_plane(at(hips, ticks * track.spacing) - hips[index] - point + body)
    velocities = [
        (at(track.places, end + 1) - at(track.places, end))[0] * TICKS
        for end in (ticks[:1], ticks[-1:])
    ]
    arriving, leaving = (v * size * (abs(v) > UNDER_WAY) for v in velocities)
    if mark.facing is None:  # so that it is entered the way that the character comes
        yaw = np.angle(coming) - (np.angle(arriving) if arriving else track.headings[int(ticks[0])])
    else:
        yaw = mark.facing - heading
    turn, node = np.exp(1j * yaw), int(library.firsts[2 * clip]) + tick
    way = place + places * turn, at(track.headings, ticks) + yaw, landing
    return Stop(mark, *way, arriving * turn, leaving * turn, node, stuck_before, stuck_after)


def _reach(library: Library, clip: int, tick: int, step: int) -> tuple[int, bool]:
    """Count the ticks from a landing, back or on by `step`, to a pose like the library's own.

    Also tells whether even that is far from them. Such a clip plays to its very start or end.
    """
    first, count = library.firsts[2 * clip], len(library.tracks[2 * clip])
    ticks = tick + step * np.arange(FURTHEST)
    poses = library.poses[first + ticks[(ticks >= 0) & (ticks < count)]]
    ordinary = np.flatnonzero(library.untagged)
    ordinary = ordinary[library.oddness[ordinary] <= library.oddness[ordinary].min(initial=9) + 0.5]
    others = library.poses[ordinary[:: len(ordinary) // COMPARED + 1]]
    squares = (poses**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * poses @ others.T
    gaps = np.sqrt(np.maximum(squares.min(axis=1, initial=np.inf), 0.0))
    nearest = min(NEAREST, len(gaps) - 1)
    if not (near := gaps[nearest:] <= STUCK).any():
        return len(gaps) - 1, True
    nearest += int(near.argmax())
    soon = gaps[nearest : nearest + LOOK_ON]
    like = nearest + int(np.argmax(soon <= soon.min() + LIKE_THE_LIBRARY))
    return min(like + NEAREST // 2, len(gaps) - 1), False
