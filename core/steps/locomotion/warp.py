"""Stride and Orientation, with Travel: set a course, and put the clip on it.

They are planned together, since the direction of travel decides which way the clip plays.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import PosewrightError
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, summed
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
from .trajectory import (
    USUAL_FRAMES,
    PathInput,
    Trajectory,
    after_object,
    along_curve,
    own_trajectory,
)


@dataclass(frozen=True)
class Steering:
    travel: TravelSettings
    stride: StrideSettings
    orientation: OrientationSettings
    keyed: Keyed
    path_input: PathInput | None = None
    look_at: PathInput | None = None
    spine: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Steered:
    motion: Motion
    trajectory: Trajectory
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
    time_filter = TimeFilter(motion.time_filter.fps)
    trajectory = _trajectory(gait, wanted)
    angle = _angle(gait, trajectory, wanted)
    back = steps_backwards(time_filter, angle)
    if gait.period is None and back.all():
        gait = backwards(gait)
        trajectory = _trajectory(gait, wanted, np.pi)
        angle, back = _angle(gait, trajectory, wanted, np.pi), np.zeros(len(trajectory.path), bool)
    elif gait.period is None and back.any():
        # Only a cycle can change direction without running out of frames.
        heading = at(gait.heading, summed(trajectory.pace.rate))
        gait = as_cycle(gait)
        trajectory = replace(trajectory, turn=trajectory.turn + heading - gait.heading[0])
    stance = take_stance(
        gait, trajectory.turn, angle, back, trajectory.pace.rate, orientation.turn_smoothing
    )
    result = _on_trajectory(gait, trajectory, stance, wanted, gait.in_place and not travels)
    warnings = pace_warnings(gait, trajectory.pace, wanted.stride)
    if whole.period is None and gait.period is not None:
        first, last = (motion.clip.start + round(f) for f in gait.poses.source_frames[[0, -1]])
        warnings.append(f"The clip does not loop, so its frames {first} to {last} are repeated.")
    if np.abs(stance.legs - stance.chest).max() > 0.01 and not spine_bones(
        motion.body, wanted.spine
    ):
        warnings.append("No spine was found, so the whole body turns. Pick its spine bones.")
    return Steered(
        result, trajectory, gait.speed, usual_speed(trajectory.path, result, 0.0), warnings
    )


def _set_angle(wanted: Steering, time_filter: TimeFilter, count: int) -> tuple[Array, Array]:
    """The angle as it is set, and the influence, both eased."""
    settings = wanted.orientation
    angle, share = (
        time_filter.smooth(wanted.keyed.values(settings, name, count), settings.turn_smoothing)
        for name in ("angle", "orientation_influence")
    )
    return angle, share * settings.orientation


def _trajectory(gait: Gait, wanted: Steering, less: float = 0.0) -> Trajectory:
    path_input, stride, keyed, travel = (
        wanted.path_input,
        wanted.stride,
        wanted.keyed,
        wanted.travel,
    )
    smoothing, time_filter = (
        wanted.orientation.turn_smoothing,
        TimeFilter(gait.poses.time_filter.fps),
    )
    if path_input is not None and path_input.start is None:
        return along_curve(gait, path_input, stride, keyed, travel.frames, smoothing)
    if path_input is not None:
        return after_object(gait, path_input, stride, keyed, smoothing)

    def turn(count: int) -> Array:
        return np.multiply(*_set_angle(wanted, time_filter, count)) - less

    frames = (travel.frames or USUAL_FRAMES) if travel.travel else None
    keyable = {**specs(stride), **specs(wanted.orientation)}
    steady = wanted.look_at is None and not keyable.keys() & keyed.keys.keys()
    return own_trajectory(gait, stride, keyed, turn, frames, steady)


def _angle(gait: Gait, trajectory: Trajectory, wanted: Steering, less: float = 0.0) -> Array:
    """How far the course has turned the clip from where the chest should face."""
    settings, path_input, count = wanted.orientation, wanted.path_input, len(trajectory.path)
    time_filter = TimeFilter(gait.poses.time_filter.fps)
    angle, share = _set_angle(wanted, time_filter, count)
    if wanted.look_at is not None:
        places = wanted.look_at.points
        frames = np.arange(count) + wanted.keyed.start - (wanted.look_at.start or 0)
        here = gait.path[0] if gait.in_place and not wanted.travel.travel else trajectory.path
        facing = vec.azimuth(places[np.clip(frames, 0, len(places) - 1)] - here)
        angle = 0.0 * angle
    elif (
        path_input is not None
        and path_input.facing is not None
        and _as_object(path_input, settings)
    ):
        facing = path_input.facing
    else:
        return angle * share - less
    heading = np.interp(summed(trajectory.pace.rate), np.arange(len(gait.path)), gait.heading)
    facing = time_filter.smooth(np.unwrap(facing), settings.turn_smoothing)
    # Passing close by a target would whip the body round faster than feet can follow.
    rate = time_filter.envelope(np.abs(time_filter.diff(facing)) * time_filter.fps, SWIVEL)
    facing += vec.smoothstep(rate, 1.5, 4.0) * (time_filter.smooth(facing, 1.5 * SWIVEL) - facing)
    apart = heading + trajectory.turn + less - facing
    apart -= 2 * np.pi * np.round(apart.mean() / (2 * np.pi))
    return (apart + angle) * share - less


def _as_object(path_input: PathInput, settings: OrientationSettings) -> bool:
    return settings.facing == "OBJECT" or (settings.facing == "AUTO" and path_input.steered)


def _on_trajectory(
    gait: Gait, trajectory: Trajectory, stance: Stance, wanted: Steering, in_place: bool
) -> Motion:
    body, origin, count = gait.poses.body, np.zeros(3), len(trajectory.path)
    time_filter = TimeFilter(gait.poses.time_filter.fps, trajectory.period)
    motion = played(gait.poses, stance.times)
    motion = replace(
        motion, time_filter=time_filter, clip=replace(motion.clip, start=wanted.keyed.start)
    )
    old, before = at(gait.path, stance.times), leg_points(motion)
    velocity = TimeFilter(time_filter.fps).diff(trajectory.path)
    path = np.broadcast_to(trajectory.path[0], (count, 3)) if in_place else trajectory.path

    goals, aims = [], []
    for sole, foot_contacts, foot in zip(
        motion.soles, motion.foot_contacts, motion.feet(), strict=True
    ):
        goal = carry_foot(
            time_filter,
            sole,
            foot_contacts,
            foot,
            old,
            trajectory.path,
            stance.legs,
            body.leg_length(),
        )
        goals.append(goal.moved(path - trajectory.path))
        aims.append(quat.mul(goal.foot, quat.inverse(foot.foot)))

    thighs = {leg.upper: motion.clip.rotations[:, leg.upper] for leg in body.legs}
    share = wanted.keyed.values(wanted.orientation, "hip_share", count)
    twist = (stance.legs - stance.chest) * (share if len(body.legs) == 2 else 1.0)
    spine = spine_bones(body, wanted.spine)
    motion = motion.carried(quat.yaw(stance.chest), origin, path)
    motion = twisted(motion, twist, path, spine, wanted.orientation.spread)
    # A knee points mostly where its foot does.
    hips = quat.yaw(stance.chest + twist)
    rotations = {
        bone: quat.mul(quat.slerp(hips, aim, 0.8), turn)
        for (bone, turn), aim in zip(thighs.items(), aims, strict=True)
    }
    ground_velocity = -velocity * time_filter.fps if in_place else origin
    motion = replace(
        motion, clip=motion.clip.reposed(rotations), goals=goals, ground_velocity=ground_velocity
    )
    return keep_apart(motion, before, velocity)
