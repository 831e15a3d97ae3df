"""Decide on which frame each mark is landed on, and for how long its part rests there."""

from collections.abc import Sequence

import numpy as np

from ...ik.motion import Motion
from ...math import vec
from ...math.time_filter import runs, summed
from ...math.vec import FLAT, Array
from ..context import Arrival, StepContext
from ..scene import MarkInput
from .moments import BODY, HIPS, moments, part_path

# Leg lengths from where it landed, within which a part still rests there: sideways, and in height.
# Seated hips shuffle, and must not sink into the seat when they do.
RESTS = {BODY: (0.05, 1.0), HIPS: (0.25, 0.05), "L": (0.05, 0.05), "R": (0.05, 0.05)}
# A leap or a stop is for a later mark if the way to it is this many times that to the mark.
ON_THE_WAY = 1.5


def schedule(motion: Motion, path: Array, context: StepContext) -> list[Arrival]:
    """Return the scene's marks in the order of their frames. `path`, (F, 3), is the body's.

    A mark with no frame lands after the one before it in the list.
    """
    start, last = motion.clip.start, len(motion.clip) - 1
    marks = []
    for mark in context.scene.marks:
        if mark.clip:
            context.warn(
                f"The mark '{mark.name}' has the clip '{mark.clip}', which plays only with motion "
                "matching. Clear the mark's clip, or put that clip in a sequence."
            )
        if mark.frame is None or 0 <= mark.frame - start <= last:
            marks.append(mark)
        else:
            context.warn(
                f"The mark '{mark.name}' does nothing, as its frame {mark.frame} is outside frames "
                f"{start} to {start + last}. Change its frame, or let the frame be found."
            )
    found: list[Arrival] = []
    for number, mark in enumerate(marks):
        if mark.frame is None:
            index = _found_frame(motion, path, marks[number:], found)
        else:
            index = mark.frame - start
        found.append(Arrival(mark, index, *_rest(motion, mark.part, index)))
    return sorted(found, key=lambda arrival: arrival.index)


def _found_frame(
    motion: Motion, path: Array, marks: Sequence[MarkInput], earlier: Sequence[Arrival]
) -> int:
    """Choose the index for the first of `marks`: the moment that needs the least correction.

    A mark for the body that has no leap or stop to suit it is passed on the way to the next.
    """
    mark, start, last = marks[0], motion.clip.start, len(path) - 1
    first = earlier[-1].index if earlier else 0
    given = [(n, m.frame - start) for n, m in enumerate(marks) if m.frame is not None]
    ahead, until = next(((n, i) for n, i in given if i >= first), (len(marks) - 1, last))
    places = [earlier[-1].mark.position if earlier else path[0], *(m.position for m in marks)]
    ways = vec.norm(np.diff(places[: ahead + 2], axis=0) * FLAT)
    gone = summed(vec.norm(np.diff(path, axis=0, append=path[-1:])))
    gone -= gone[first]

    if free := _free_moments(motion, marks[: ahead + 1], earlier, until):
        errors = np.abs(vec.norm(path[free] - path[first]) - ways[0])
        best = free[np.argmin(errors / (np.abs(gone[free]) + motion.body.leg_length()))]
        if mark.part != BODY or not ahead or gone[best] <= ON_THE_WAY * ways[0]:
            return int(best)
    share = ways[0] / max(ways.sum(), vec.TINY)
    return int(np.clip(np.searchsorted(gone, share * gone[until]), first, until)) if ahead else last


def _free_moments(
    motion: Motion, marks: Sequence[MarkInput], earlier: Sequence[Arrival], until: int
) -> list[int]:
    """List the moments for the first of `marks` that no earlier mark has, and no later one needs.

    They are in time's order, and if there are such, after the last mark and by the index `until`.
    """
    part = marks[0].part
    taken = max((each.last for each in earlier if each.mark.part == part), default=-1)
    unused = sorted(index for index in moments(motion, part) if index > taken)
    # The other hand may grasp a moment before the first does.
    since = earlier[-1].first if earlier else 0
    free = [i for i in unused if since <= i <= until] or (unused if part != BODY else [])
    needed = sum(each.part == part and each.frame is None for each in marks[1:])
    return free[: max(len(free) - needed, 1)]


def _rest(motion: Motion, part: str, index: int) -> tuple[int, int]:
    """Return the first and the last index of the stay of a part where it is at `index`."""
    path, (aside, above) = part_path(motion, part), RESTS[part]
    away = (path - path[index]) / motion.body.leg_length()
    stays = runs((vec.norm(away * FLAT) <= aside) & (np.abs(away[:, 2]) <= above))
    first, after = stays[np.searchsorted(stays[:, 1], index, "right")]
    return int(first), int(after) - 1
