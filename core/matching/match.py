"""Match a library to a path: plan the course, search it, and make the shot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..ik.motion import Motion
from ..math import vec
from ..math.vec import Array
from ..retarget.solve import Retargeted
from ..steps.context import Speeds, StepContext
from ..steps.locomotion.settings import StrideSettings
from ..steps.scene import MarkInput
from .course import Course
from .lacks import lacks
from .library import TRAVELS, Library
from .plan import Directions, plan_course
from .search import States, search
from .shot import Played, make_shot

Search = Callable[[Library, Course, StrideSettings, float], States]


@dataclass(frozen=True, eq=False)
class Matched:
    """A shot that follows its path over a level floor."""

    motion: Motion
    retargeted: Retargeted  # of the first clip that plays
    points: Array  # (F, 3) of the course
    sliding: Array  # (F,) bool
    played: Sequence[Played]
    marks: Sequence[MarkInput]  # each with the frame on which the shot reaches it
    speeds: Speeds
    search_error: float  # % of a leg from the hips to the path, as a mean, before it is removed
    warnings: Sequence[str]

    def path_error(self, finished: Motion) -> float:
        """Return the mean distance over the ground from the hips to the path, in % of a leg."""
        gaps = (finished.body.centre(finished.clip) - self.points) * vec.FLAT
        return 100 * float(vec.norm(gaps).mean()) / finished.body.leg_length()


def match(
    library: Library, directions: Directions, context: StepContext, search: Search = search
) -> Matched:
    """Choose and join the library's clips along the scene's path, and past its marks.

    Another `search` may keep what the usual one has found.
    """
    fps = library.clips[0].retargeted.motion.clip.fps
    course, marks = plan_course(library, directions, context, fps)
    limits, response = context.settings(StrideSettings), directions.settings.responsiveness
    shot = make_shot(library, course, search(library, course, limits, response), context)

    clips = {clip.name: clip for clip in library.clips}
    used = [clips[name] for name in dict.fromkeys(each.clip for each in shot.played)]
    doubts: dict[str, str] = {}
    for clip in used:
        for warning in clip.warnings:
            doubts.setdefault(warning, f"{clip.name}: {warning}")
    warnings = [*context.findings.warnings, *lacks(library, course, shot, directions.speed_unit)]
    pace = vec.norm(np.gradient(course.points * vec.FLAT, axis=0)) * fps
    moving = pace >= min(TRAVELS * library.size, pace.max())
    figures = pace, shot.own_speeds, shot.rates, shot.strides
    speeds = Speeds(*(float(each[moving].mean()) for each in figures))
    found = course.points, shot.sliding, shot.played, marks, speeds, 100 * shot.search_error
    return Matched(shot.motion, used[0].retargeted, *found, [*warnings, *doubts.values()])
