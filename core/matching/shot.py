"""Join the stretches that the search has chosen, and warp them on to the course."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..ik.foot_goals import feet_of, with_feet
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.time_filter import TimeFilter, at, summed
from ..math.vec import FLAT, Array
from ..sequence.footwork import without_skids
from ..sequence.memo import Memo
from ..sequence.splice import Cut, splice
from ..steps.context import StepContext
from ..steps.locomotion.gait import Gait
from ..steps.locomotion.orientation import OrientationPlan
from ..steps.locomotion.settings import OrientationSettings, StrideSettings
from ..steps.locomotion.stride import Pace
from ..steps.locomotion.trajectory import Trajectory
from ..steps.locomotion.warp import on_trajectory
from ..steps.marks.moments import landing_pose
from .course import Course
from .fit import BEAT
from .library import Library
from .search import States
from .track import TICKS, from_plane, root_way

# In seconds.
BLENDS = (0.35, 0.8)  # of a jump between like poses, and between those that are FAR_APART
FAR_APART = 0.25  # leg lengths
STANDING_BLEND = 0.5  # added in a stand, where nothing hides a quick change
RATE_EASE = 0.08  # of blur on the play rate
WARP_EASE = 0.12  # of blur on the stride, slip and steering, which the search sets once a beat
SLIDE_EASE = 0.12  # of blur, over which a slide takes the body over
PULL_TIME = 0.22  # in which stepping feet take up an error; less would cancel the sway of the hips
STANDING_PULL = 1e-4  # the share of that which is left in a stand, so that the body does not drift
LANDING_PULL = 3000.0  # how many other frames count as much as one that lands on a mark
FREED = 0.02  # of a slide, beyond which no foot is planted
VISIT_PULL = 0.12  # how much the steps of a mark's clip count as steps, which take up an error
STANDS = 0.05  # of the time with a foot in the air, under which the body only stands


@dataclass(frozen=True)
class Played:
    """Where a clip of the library plays. The next one starts on this one's `end`."""

    clip: str
    mirrored: bool
    start: int  # frames of the scene
    end: int
    enter: int  # the clip's own frames that play on those
    leave: int


@dataclass(frozen=True, eq=False)
class Shot:
    motion: Motion
    played: list[Played]
    # These are (F,).
    own_speeds: Array  # of the clips as they were made, in the world's units a second
    sliding: Array  # bool
    rates: Array
    strides: Array
    yaw: Array  # radians by which the clips are turned
    slip: Array  # radians from the chest to the legs
    search_error: float  # mean leg lengths from the hips to the course, before that is removed


def make_shot(library: Library, course: Course, beats: States, context: StepContext) -> Shot:
    """Play the searched `beats`, and let Stride and Orientation remove the error that is left."""
    count, size, time_filter = len(course), library.size, TimeFilter(course.fps)
    times = np.arange(count) * TICKS / course.fps / BEAT  # in beats
    cuts, played = _cuts(library, course, beats)
    joined = splice(cuts, course.start, False, Memo())[0]
    firm = [without_skids(each, time_filter) for each in joined.foot_contacts]
    joined = replace(joined, foot_contacts=firm)

    def during(values: Array) -> Array:
        rows = np.minimum(times.astype(int) + 1, len(values) - 1)
        return time_filter.smooth(values[rows], WARP_EASE)

    def between(values: Array) -> Array:
        return at(values, times)

    turns = [np.diff(_headings(cut)) for cut in cuts]
    heading = _headings(cuts[0])[0] + np.append(0.0, np.cumsum(np.concatenate(turns)))
    gliding = time_filter.eased(course.sliding, SLIDE_EASE)
    stepping = np.maximum(during(library.stepping[beats.entered] * (beats.ticks > 0)), gliding)
    for visit in course.visits:  # the steps before a mark's clip take up the error, not its own
        stepping[visit.first : visit.last + 1] *= VISIT_PULL
    stride, slip = during(beats.stride), during(beats.slip)

    orientation, strides = context.settings(OrientationSettings), context.settings(StrideSettings)
    turning = orientation.orientation * context.values(orientation, "orientation_influence", count)
    yaw = time_filter.between_ends(between(beats.heading) - heading, WARP_EASE)
    lacking = vec.wrap(course.facing - heading - yaw) * turning
    weights, facing_weights = np.ones(count), course.firmness**2
    landings = [
        each for each in zip(course.landings, context.scene.marks, strict=True) if each[0] < count
    ]
    for frame, mark in landings:
        weights[frame] = LANDING_PULL
        if mark.facing is not None:
            posed = landing_pose(joined, mark.part, frame)[1] + yaw[frame]
            lacking[frame], facing_weights[frame] = vec.wrap(mark.facing - posed), LANDING_PULL
    # The facing is met more loosely than the place, or no clip could turn in its own way.
    pulled = _taken_up(time_filter, lacking[:, None], stepping / 3, facing_weights)
    yaw += pulled[:, 0]
    slip = (slip - pulled[:, 0]) * stepping

    if gliding.any():
        velocity = quat.unrotate(quat.yaw(yaw), time_filter.diff(course.points * FLAT))
        joined = _gliding(joined, gliding, velocity)
    centre = joined.body.centre(joined.clip) * FLAT
    way = root_way(time_filter, centre)
    moves = time_filter.diff(way) * stride[:, None]
    path = summed(quat.rotate(quat.yaw(yaw + slip), moves))
    searched = between(from_plane(beats.place)) * size
    path += _taken_up(time_filter, searched - path, stepping)
    error = course.points * FLAT - path - quat.rotate(quat.yaw(yaw), centre - way)
    pull = strides.stride * context.values(strides, "stride_influence", count)
    wanted = error * pull[:, None]
    wanted[[frame for frame, _ in landings]] = 0.0
    for frame, mark in landings:  # two hands may land on one frame, and share the error
        part = landing_pose(joined, mark.part, frame)[0] - way[frame]
        missed = mark.position - path[frame] - quat.rotate(quat.yaw(yaw[frame]), part)
        wanted[frame] += missed * FLAT / course.landings.count(frame)
    path += _taken_up(time_filter, wanted, stepping, weights)

    rates = during(beats.ticks / BEAT)
    pace = Pace(rates * stride, np.ones(count), stride)
    gait = Gait(joined.carried(quat.IDENTITY, way, np.zeros(3)), way, heading)
    plan = OrientationPlan(yaw, yaw + slip, np.arange(count, dtype=float))
    motion = on_trajectory(gait, Trajectory(pace, path, yaw + slip), plan, context)
    if gliding.any():  # feet that slide have no footprints to be carried by
        with_body = feet_of(replace(gait.poses, goals=()).carried(quat.yaw(yaw), np.zeros(3), path))
        feet = zip(feet_of(motion), with_body, strict=True)
        motion = with_feet(motion, [stepped.blended(slid, gliding) for stepped, slid in feet])
    search_error = float(vec.norm(error).mean()) / size
    own_speeds = during(np.abs(library.velocities[beats.entered])) * size
    return Shot(
        motion, played, own_speeds, gliding >= FREED, rates, stride, yaw, slip, search_error
    )


def _gliding(motion: Motion, weight: Array, velocity: Array) -> Motion:
    """Move the body by `velocity`, (F, 3) a frame, as far as it slides, and free its feet."""
    own = motion.time_filter.diff(motion.body.centre(motion.clip) * FLAT)
    moved = motion.carried(quat.IDENTITY, np.zeros(3), summed((velocity - own) * weight[:, None]))
    held = weight < FREED
    contacts = [
        replace(each, heel=each.heel & held, ball=each.ball & held, raised=each.raised & held)
        for each in motion.foot_contacts
    ]
    return replace(moved, foot_contacts=contacts)


def _headings(cut: Cut) -> Array:
    headings: Array = np.unwrap(cut.take.heading[cut.take.rows(cut.times[1:-1])])
    return headings


def _taken_up(
    time_filter: TimeFilter, error: Array, stepping: Array, weights: Array | float = 1.0
) -> Array:
    """Return the smooth offset, (F, N), that best cancels an error, and changes only in steps."""
    freedom = np.maximum(stepping - STANDS, 0.0) ** 2 + STANDING_PULL
    pull = np.broadcast_to(weights, len(error)) + 1e-6
    offset = time_filter.least_squares(np.zeros_like(error), PULL_TIME**2 / freedom, error, pull)
    return time_filter.between_ends(offset, WARP_EASE)


def _cuts(library: Library, course: Course, beats: States) -> tuple[list[Cut], list[Played]]:
    """Cut the stretch between each jump and the next from its take."""
    per_beat, last = BEAT * course.fps / TICKS, len(course) - 1
    starts = {round((b - 1) * per_beat): b for b in np.flatnonzero(beats.jumped).tolist()}
    starts = {0: 1} | {frame: beat for frame, beat in starts.items() if 0 < frame < last}
    cuts, played = [], []
    for (first, beat), (end, stop) in pairwise([*starts.items(), (last, len(beats.node))]):
        node = beats.entered[beat]
        track, clip = library.tracks[library.track[node]], library.clips[library.track[node] // 2]
        take = clip.take(mirrored := bool(library.track[node] % 2))
        ticks = library.tick[node] + np.append(0, np.cumsum(beats.ticks[beat:stop]))
        times = at(ticks * track.spacing, np.arange(first - 1, end + 2) / per_beat - (beat - 1))
        times = TimeFilter(course.fps).between_ends(times, RATE_EASE)
        times = times if track.loops else times.clip(0, len(take) - 1)
        gap = vec.norm(library.poses[node] - library.poses[beats.node[beat - 1]])
        blend = np.interp(gap, (0, FAR_APART), BLENDS)
        blend += STANDING_BLEND * (1 - library.stepping[[node, beats.node[beat - 1]]].max())
        cuts.append(Cut(take, times, float(blend), keeps_course=False))
        frames = course.start + first, course.start + end, *map(take.frame, times[[1, -2]])
        played.append(Played(clip.name, mirrored, *frames))
    return cuts, played
