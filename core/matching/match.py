"""Match a library to a path: plan the course, search it, and make the shot."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..ik.motion import Motion
from ..math import vec
from ..math.vec import Array
from ..retarget.solve import Retargeted
from ..steps.context import Speeds, StepContext
from ..steps.locomotion.gait import usual_speed
from ..steps.locomotion.settings import StrideSettings
from ..steps.scene import MarkInput
from .lacks import lacks
from .library import Library
from .plan import Directions, plan_course
from .search import search
from .shot import Played, make_shot


@dataclass(frozen=True, eq=False)
class Matched:
    """A shot that follows its path over a level floor."""

    motion: Motion
    retargeted: Retargeted  # of the first clip that plays
    points: Array  # (F, 3) of the course
    played: Sequence[Played]
    marks: Sequence[MarkInput]  # each with the frame on which the shot reaches it
    speeds: Speeds
    search_error: float  # % of a leg from the hips to the path, as a mean, before it is removed
    warnings: Sequence[str]


def match(library: Library, directions: Directions, context: StepContext) -> Matched:
    """Choose and join the library's clips along the scene's path, and past its marks."""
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
    moving = shot.own_speeds >= shot.own_speeds.max() / 3
    speeds = Speeds(
        usual_speed(course.points * vec.FLAT, shot.motion, still=0.0),
        *(float(x[moving].mean()) for x in (shot.own_speeds, shot.rates, shot.strides)),
    )
    found = course.points, shot.played, marks, speeds, 100 * shot.search_error
    return Matched(shot.motion, used[0].retargeted, *found, [*warnings, *doubts.values()])
