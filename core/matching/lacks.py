"""Say what a library lacked for a shot."""

import numpy as np

from ..math import vec
from ..math.time_filter import TimeFilter, runs
from ..math.vec import Array
from .abilities import MADE_STAND
from .course import Course
from .library import REVERSED, RUNS, Library
from .shot import Shot
from .track import root_way

LASTING = 0.8  # seconds; anything briefer is a start, a stop or a corner
STEADY = 0.25  # of its speed, by which a cruising path changes it in a second
SUITS = (0.68, 1.35)  # times a clip's own speed, between which it looks right
CRUISING = 0.15  # leg lengths a second
ON_THE_SPOT = 0.45
FAR_SLIP = np.radians(40)
FAR_STEER = np.radians(60)  # in a second, by which clips are turned beyond their own turning
SCURRY = 4.5  # steps a second
OFF_PATH = 0.35  # leg lengths


def lacks(library: Library, course: Course, shot: Shot, unit: str) -> list[str]:
    """Return a warning for each kind of clip that was missed. `unit` is that of a speed."""
    time_filter, size, found = TimeFilter(course.fps), library.size, []
    velocity = time_filter.diff(root_way(time_filter, course.points * vec.FLAT)) * course.fps
    speeds = vec.norm(velocity)
    free = np.isinf(course.step_limits) & (speeds > CRUISING * size) & ~shot.sliding
    for visit in course.visits:
        free[visit.first : visit.last + 1] = False
    ruled = np.zeros(len(course), bool)
    for each in course.ranges:
        ruled[max(each.start - course.start, 0) : max(each.end - course.start + 1, 0)] = True
    steady = free & (np.abs(time_filter.diff(speeds)) * course.fps < STEADY * speeds)

    def longest(mask: Array, seconds: float = LASTING) -> tuple[slice, str] | None:
        spans = runs(mask)
        if not len(spans := spans[np.diff(spans)[:, 0] >= seconds * course.fps]):
            return None
        first, after = spans[np.diff(spans).argmax()].tolist()
        start, more = course.start, " and elsewhere" if len(spans) > 1 else ""
        return slice(first, after), f"frames {start + first} to {start + after - 1}{more}"

    # A path too slow for any clip is walked in fits and starts, whose stands must not count.
    own = time_filter.smooth(shot.own_speeds, LASTING / 3)
    own = np.where(speeds < ON_THE_SPOT * size, time_filter.running_max(own, 2 * LASTING), own)
    for misfit in (speeds > SUITS[1] * own, speeds < SUITS[0] * own):
        if where := longest(steady & misfit):
            wanted, had = (float(np.median(x[where[0]])) for x in (speeds, own))
            digits = int(np.clip(1 - np.floor(np.log10(wanted)), 0, 6))
            asked, used = (f"{speed:.{digits}f} {unit}" for speed in (wanted, had))
            gait = "runs" if wanted > RUNS * size else "walks"
            clip = "clip that a range allows" if ruled[where[0]].mean() > 0.5 else "clip"
            found.append(
                f"No {clip} {gait} at {asked} as the path does on {where[1]}, so one of {used} is "
                f"{'stretched' if wanted > had else 'slowed'}. Add such a clip, or change the "
                "speed."
            )
    if where := longest(free & (speeds > ON_THE_SPOT * size) & (np.abs(shot.slip) > FAR_SLIP)):
        aside = np.median(np.abs(vec.wrap(vec.azimuth(velocity) - course.facing))[where[0]])
        way = "backwards" if aside > 3 * np.pi / 4 else "sideways"
        found.append(
            f"No clip steps {way} at the speed of {where[1]}, so the legs of another are turned. "
            "Add such a clip, or change the facing."
        )
    steering = np.abs(time_filter.smooth(time_filter.diff(shot.yaw), LASTING / 3)) * course.fps
    if where := longest(steering > FAR_STEER, LASTING / 2):
        how = "on the spot" if np.median(speeds[where[0]]) < ON_THE_SPOT * size else "as sharply"
        found.append(
            f"No clip turns {how} as the path does on {where[1]}, so a straighter one is bent. "
            "Add a clip that turns."
        )
    if where := longest(course.on_stairs & (speeds > SCURRY * course.step_limits), 0.1):
        found.append(
            f"The path takes the stairs on {where[1]} faster than legs can step. Slow it down "
            "there, or use a curve, which slows down by itself."
        )
    if any(each.clip == MADE_STAND for each in shot.played):
        found.append(
            "No clip stands still, so a pose is made from a cycle and held. Add an idle clip."
        )
    if reversed_clip := next((each for each in shot.played if each.clip.endswith(REVERSED)), None):
        found.append(
            f"No clip steps backwards, so a walk is played in reverse from frame "
            f"{reversed_clip.start}. Add a clip that steps backwards, or change the facing."
        )
    off = vec.norm((shot.motion.body.centre(shot.motion.clip) - course.points) * vec.FLAT) / size
    if where := longest(off > OFF_PATH, 0.0):
        found.append(
            f"The hips are up to {100 * off.max():.0f}% of a leg from the path on {where[1]}, as "
            "no clip starts, stops or turns so suddenly. Ease the path, or pick a Movement mode."
        )
    last = course.start + len(course) - 1
    found += [
        f"The range of '{each.clip}' is outside the shot's frames {course.start} to {last}."
        for each in course.ranges
        if each.start > last or each.end < course.start
    ]
    return found
