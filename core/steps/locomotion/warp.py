"""Stride and Orientation, with Travel: set a course, and put the clip on it.

They are planned together, since the direction of travel decides which way the clip plays.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import PosewrightError
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import Timeline, at, summed
from ...math.vec import Array
from ...settings import specs
from ..keyed import Keyed
from .cycle import as_cycle
from .footsteps import carry_foot
from .gait import Gait, backwards, find_gait, played, usual_speed
from .leg_avoidance import keep_apart, leg_points
from .orientation import SWIVEL, Stance, spine_bones, steps_backwards, take_stance, twisted
from .settings import OrientationSettings, StrideSettings, TravelSettings
from .stride import pace_warnings
from .trajectory import USUAL_FRAMES, Course, Route, after_object, along_curve, own_course


@dataclass(frozen=True)
class Steering:
    travel: TravelSettings
    stride: StrideSettings
    orientation: OrientationSettings
    keyed: Keyed
    route: Route | None = None
    look_at: Route | None = None
    spine: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Steered:
    motion: Motion
    course: Course
    authored_speed: float
    speed: float
    warnings: list[str]


def steer(motion: Motion, wanted: Steering) -> Steered:
    whole = gait = find_gait(motion)
    orientation, travels = wanted.orientation, wanted.travel.travel
    if travels:
        if not gait.speed:
            raise PosewrightError(
                f"The motion of '{motion.clip.skeleton.name}' goes nowhere, so it cannot travel. "
                "Use a walk or a run."
            )
        gait = as_cycle(gait)
    timeline = Timeline(motion.timeline.fps)
    course = _course(gait, wanted)
    angle = _angle(gait, course, wanted)
    back = steps_backwards(timeline, angle)
    if gait.period is None and back.all():
        gait = backwards(gait)
        course = _course(gait, wanted, np.pi)
        angle, back = _angle(gait, course, wanted, np.pi), np.zeros(len(course.path), bool)
    elif gait.period is None and back.any():
        # Only a cycle can change direction without running out of frames.
        heading = at(gait.heading, summed(course.pace.rate))
        gait = as_cycle(gait)
        course = replace(course, turn=course.turn + heading - gait.heading[0])
    stance = take_stance(
        gait, course.turn, angle, back, course.pace.rate, orientation.turn_smoothing
    )
    result = _on_course(gait, course, stance, wanted, gait.in_place and not travels)
    warnings = pace_warnings(gait, course.pace, wanted.stride)
    if whole.period is None and gait.period is not None:
        first, last = (motion.clip.start + round(f) for f in gait.poses.source_frames[[0, -1]])
        warnings.append(f"The clip does not loop, so its frames {first} to {last} are repeated.")
    if np.abs(stance.legs - stance.chest).max() > 0.01 and not spine_bones(
        motion.body, wanted.spine
    ):
        warnings.append("No spine was found, so the whole body turns. Pick its spine bones.")
    return Steered(result, course, gait.speed, usual_speed(course.path, result, 0.0), warnings)


def _set_angle(wanted: Steering, timeline: Timeline, count: int) -> tuple[Array, Array]:
    """The angle as it is set, and the influence, both eased."""
    settings = wanted.orientation
    angle, share = (
        timeline.smooth(wanted.keyed.values(settings, name, count), settings.turn_smoothing)
        for name in ("angle", "orientation_influence")
    )
    return angle, share * settings.orientation


def _course(gait: Gait, wanted: Steering, less: float = 0.0) -> Course:
    route, stride, keyed, travel = wanted.route, wanted.stride, wanted.keyed, wanted.travel
    smoothing, timeline = wanted.orientation.turn_smoothing, Timeline(gait.poses.timeline.fps)
    if route is not None and route.start is None:
        return along_curve(gait, route, stride, keyed, travel.frames, smoothing)
    if route is not None:
        return after_object(gait, route, stride, keyed, smoothing)

    def turn(count: int) -> Array:
        return np.multiply(*_set_angle(wanted, timeline, count)) - less

    frames = (travel.frames or USUAL_FRAMES) if travel.travel else None
    keyable = {**specs(stride), **specs(wanted.orientation)}
    steady = wanted.look_at is None and not keyable.keys() & keyed.keys.keys()
    return own_course(gait, stride, keyed, turn, frames, steady)


def _angle(gait: Gait, course: Course, wanted: Steering, less: float = 0.0) -> Array:
    """How far the course has turned the clip from where the chest should face."""
    settings, route, count = wanted.orientation, wanted.route, len(course.path)
    timeline = Timeline(gait.poses.timeline.fps)
    angle, share = _set_angle(wanted, timeline, count)
    if wanted.look_at is not None:
        places = wanted.look_at.points
        frames = np.arange(count) + wanted.keyed.start - (wanted.look_at.start or 0)
        here = gait.path[0] if gait.in_place and not wanted.travel.travel else course.path
        facing = vec.azimuth(places[np.clip(frames, 0, len(places) - 1)] - here)
        angle = 0.0 * angle
    elif route is not None and route.facing is not None and _as_object(route, settings):
        facing = route.facing
    else:
        return angle * share - less
    heading = np.interp(summed(course.pace.rate), np.arange(len(gait.path)), gait.heading)
    facing = timeline.smooth(np.unwrap(facing), settings.turn_smoothing)
    # Passing close by a target would whip the body round faster than feet can follow.
    rate = timeline.envelope(np.abs(timeline.steps(facing)) * timeline.fps, SWIVEL)
    facing += vec.smoothstep(rate, 1.5, 4.0) * (timeline.smooth(facing, 1.5 * SWIVEL) - facing)
    apart = heading + course.turn + less - facing
    apart -= 2 * np.pi * np.round(apart.mean() / (2 * np.pi))
    return (apart + angle) * share - less


def _as_object(route: Route, settings: OrientationSettings) -> bool:
    return settings.facing == "OBJECT" or (settings.facing == "AUTO" and route.steered)


def _on_course(
    gait: Gait, course: Course, stance: Stance, wanted: Steering, in_place: bool
) -> Motion:
    body, origin, count = gait.poses.body, np.zeros(3), len(course.path)
    timeline = Timeline(gait.poses.timeline.fps, course.period)
    motion = played(gait.poses, stance.times)
    motion = replace(motion, timeline=timeline, clip=replace(motion.clip, start=wanted.keyed.start))
    old, before = at(gait.path, stance.times), leg_points(motion)
    velocity = Timeline(timeline.fps).steps(course.path)
    path = np.broadcast_to(course.path[0], (count, 3)) if in_place else course.path

    goals, aims = [], []
    for sole, plants, foot in zip(motion.soles, motion.plants, motion.feet(), strict=True):
        goal = carry_foot(
            timeline, sole, plants, foot, old, course.path, stance.legs, body.leg_length()
        )
        goals.append(goal.moved(path - course.path))
        aims.append(quat.mul(goal.foot, quat.inverse(foot.foot)))

    thighs = {leg.upper: motion.clip.turns[:, leg.upper] for leg in body.legs}
    share = wanted.keyed.values(wanted.orientation, "hip_share", count)
    twist = (stance.legs - stance.chest) * (share if len(body.legs) == 2 else 1.0)
    spine = spine_bones(body, wanted.spine)
    motion = motion.carried(quat.yaw(stance.chest), origin, path)
    motion = twisted(motion, twist, path, spine, wanted.orientation.spread)
    # A knee points mostly where its foot does.
    hips = quat.yaw(stance.chest + twist)
    turns = {
        bone: quat.mul(quat.slerp(hips, aim, 0.8), turn)
        for (bone, turn), aim in zip(thighs.items(), aims, strict=True)
    }
    belt = -velocity * timeline.fps if in_place else origin
    motion = replace(motion, clip=motion.clip.reposed(turns), goals=goals, belt=belt)
    return keep_apart(motion, before, velocity)
