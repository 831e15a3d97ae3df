"""Travel, Stride and Orientation: plan a trajectory, and put the clip on it.

They are planned together, since the direction of travel decides which way the clip plays.
"""

from dataclasses import replace

import numpy as np

from ...errors import PosewrightError
from ...ik.foot_goals import feet_of, with_feet
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, holds_in, summed
from ...math.vec import Array
from ...settings import specs
from ..context import Speeds, StepContext
from ..scene import PathInput
from .cycle import as_cycle
from .footsteps import carry_foot, when_passed
from .gait import Gait, find_gait, resampled, reversed_gait, usual_speed
from .lean import find_lean
from .leg_avoidance import keep_apart, leg_points
from .orientation import (
    SWIVEL,
    OrientationPlan,
    plan_orientation,
    spine_bones,
    steps_backwards,
    twist_hips,
)
from .settings import OrientationSettings, StrideSettings, TravelSettings
from .shot import shot_trajectory
from .stopping import find_stopping
from .stride import pace_warnings
from .trajectory import USUAL_FRAMES, Trajectory, after_object, along_curve, own_trajectory

KNEE_FOLLOWS_FOOT = 0.8  # of the way from the hips' yaw to the foot's, or the ankle would be wrung
VISIBLE_TWIST = 0.01  # radians between the legs and the chest
# Passing close by a look target would whip the body round faster than its feet can follow.
WHIPPING = (1.5, 4.0)  # radians a second, over which the extra blur fades in
WHIP_EASE = 0.6  # seconds


def warp_locomotion(motion: Motion, context: StepContext) -> Motion:
    """Retime, turn and move the poses along a new trajectory, and set the feet's goals on it."""
    travels = context.settings(TravelSettings).travel
    if travels or not (motion.root_path and motion.root_path.authored):
        motion = replace(motion, root_path=None)  # the source's says nothing of the new trajectory
    whole = gait = find_gait(replace(motion, shares_ends=False) if travels else motion)
    if travels:
        if not gait.speed:
            raise PosewrightError(
                f"The motion of '{motion.clip.skeleton.name}' goes nowhere, so it cannot travel. "
                "Use a walk or a run."
            )
        gait = gait if _plays_once(gait) else as_cycle(gait)
    trajectory = _trajectory(gait, context)
    angle = _angle_from_chest(gait, trajectory, context)
    back = steps_backwards(TimeFilter(motion.time_filter.fps), angle)
    if _plays_once(gait):
        back[:] = False  # which would play it from its end
    elif gait.period is None and back.all():
        gait = reversed_gait(gait)
        trajectory = _trajectory(gait, context, np.pi)
        angle = _angle_from_chest(gait, trajectory, context, np.pi)
        back = np.zeros(len(trajectory.path), bool)
    elif gait.period is None and back.any():
        # Only a cycle can change direction without running out of frames.
        heading = at(gait.heading, summed(trajectory.pace.play_rate))
        gait = as_cycle(gait)
        trajectory = replace(trajectory, yaw=trajectory.yaw + heading - gait.heading[0])
    pace, smoothing = trajectory.pace, context.settings(OrientationSettings).turn_smoothing
    plan = plan_orientation(gait, trajectory.yaw, angle, back, pace.play_rate, smoothing)
    warped = on_trajectory(gait, trajectory, plan, context)

    context.warn(
        *pace_warnings(gait, trajectory.level_pace or pace, context.settings(StrideSettings))
    )
    if whole.period is None and gait.period is not None:
        first, last = (motion.clip.start + round(f) for f in gait.poses.source_frames[[0, -1]])
        context.warn(f"The clip does not loop, so its frames {first} to {last} are repeated.")
    twisted = np.abs(plan.leg_yaw - plan.chest_yaw).max() > VISIBLE_TWIST
    if twisted and not spine_bones(motion.body, context.spine):
        context.warn("No spine was found, so the whole body turns. Pick its spine bones.")
    context.findings.path_heights = trajectory.heights
    context.findings.speeds = Speeds(
        speed=usual_speed(trajectory.path, warped, still=0.0),
        authored_speed=gait.speed,
        play_rate=float(pace.play_rate.mean()),
        step_length=float(pace.step_length.mean()),
    )
    return warped


def _plays_once(gait: Gait) -> bool:
    return gait.poses.is_shot and gait.period is None


def _angle_setting(gait: Gait, context: StepContext, count: int) -> tuple[Array, Array]:
    """Return Orientation's angle and influence on `count` frames, both eased."""
    settings = context.settings(OrientationSettings)
    time_filter = TimeFilter(gait.poses.time_filter.fps)
    angle, influence = (
        time_filter.smooth(context.values(settings, name, count), settings.turn_smoothing)
        for name in ("angle", "orientation_influence")
    )
    return angle, influence * settings.orientation


def _trajectory(gait: Gait, context: StepContext, clip_yaw: float = 0.0) -> Trajectory:
    """Plan the way. `clip_yaw` is how far the gait's travel is turned already: pi if reversed."""
    if (path := context.scene.path) is not None:
        if _plays_once(gait):
            return shot_trajectory(gait, path, context)
        return (along_curve if path.start is None else after_object)(gait, path, context)

    def yaw_for(count: int) -> Array:
        angle, influence = _angle_setting(gait, context, count)
        yaw: Array = angle * influence - clip_yaw
        return yaw

    travel = context.settings(TravelSettings)
    frames = (travel.frames or USUAL_FRAMES) if travel.travel else None
    if _plays_once(gait):
        frames = None
    keyed = {*specs(StrideSettings), *specs(OrientationSettings)} & context.keys.keys()
    return own_trajectory(gait, context, yaw_for, frames, not (keyed or context.scene.look_at))


def _angle_from_chest(
    gait: Gait, trajectory: Trajectory, context: StepContext, clip_yaw: float = 0.0
) -> Array:
    """Return how far the trajectory turns the clip from where its chest should face: (F,)."""
    settings, count = context.settings(OrientationSettings), len(trajectory.path)
    path, look_at = context.scene.path, context.scene.look_at
    angle, influence = _angle_setting(gait, context, count)
    facing = None
    if look_at is not None:
        frames = np.arange(count) + context.start - (look_at.start or 0)
        places = look_at.points[np.clip(frames, 0, len(look_at.points) - 1)]
        here = gait.path[0] if _stays_in_place(gait, context) else trajectory.path
        facing, angle = vec.azimuth(places - here), np.zeros(count)
    elif path is not None and _faces_as_object(path, settings):
        facing = path.facing
    if facing is not None:
        time_filter = TimeFilter(gait.poses.time_filter.fps)
        facing = time_filter.smooth(np.unwrap(facing), settings.turn_smoothing)
        rate = time_filter.envelope(np.abs(time_filter.diff(facing)) * time_filter.fps, SWIVEL)
        facing += vec.smoothstep(rate, *WHIPPING) * (time_filter.smooth(facing, WHIP_EASE) - facing)
        times = summed(trajectory.pace.play_rate)
        heading = np.interp(times, np.arange(len(gait.path)), gait.heading)
        apart = heading + trajectory.yaw + clip_yaw - facing
        angle = angle + apart - 2 * np.pi * np.round(apart.mean() / (2 * np.pi))
    turned: Array = angle * influence - clip_yaw
    return turned


def _faces_as_object(path: PathInput, settings: OrientationSettings) -> bool:
    return settings.facing == "OBJECT" or (settings.facing == "AUTO" and path.steered)


def _stays_in_place(gait: Gait, context: StepContext) -> bool:
    return gait.treadmill is not None and not context.settings(TravelSettings).travel


def on_trajectory(
    gait: Gait, trajectory: Trajectory, plan: OrientationPlan, context: StepContext
) -> Motion:
    """Play the gait's poses along the trajectory, with each footprint carried on to it.

    The body leans into the trajectory's corners, and a cycle comes to rest where it stops.
    """
    body, size, origin = gait.poses.body, gait.poses.body.leg_length(), np.zeros(3)
    motion = resampled(gait.poses, plan.times)
    holds = holds_in(motion.source_frames) if gait.poses.time_filter.holds else ()
    time_filter = TimeFilter(gait.poses.time_filter.fps, trajectory.period, holds)
    motion = replace(
        motion, time_filter=time_filter, clip=replace(motion.clip, start=context.start)
    )
    posed_feet, old_path, way = feet_of(motion), at(gait.path, plan.times), trajectory.path
    before, path = leg_points(motion, posed_feet), way
    if gait.treadmill is not None and _stays_in_place(gait, context):
        path = at(gait.treadmill, plan.times)
    settings = context.settings(OrientationSettings)
    share = context.values(settings, "lean", len(way)) * _angle_setting(gait, context, len(way))[1]
    lean = find_lean(gait, way, plan.times, share)
    under = way + lean.outward if lean else way
    legs = list(zip(motion.soles, motion.foot_contacts, posed_feet, strict=True))
    feet = [carry_foot(time_filter, *leg, old_path, under, plan.leg_yaw, size) for leg in legs]
    turns = [quat.mul(a.foot, quat.inverse(b.foot)) for a, b in zip(feet, posed_feet, strict=True)]
    if stopping := find_stopping(gait, trajectory):
        foot_contacts = list(motion.foot_contacts)
        for index, leg in enumerate(legs):
            when = when_passed(time_filter, *leg, old_path, size)
            feet[index], foot_contacts[index] = stopping.of_foot(
                index, foot_contacts[index], feet[index], when, under, plan.leg_yaw
            )
        motion = replace(stopping.of_body(motion), foot_contacts=foot_contacts)
    feet = [foot.moved(path - way) for foot in feet]

    thighs = motion.clip.rotations
    twist, spine = plan.leg_yaw - plan.chest_yaw, spine_bones(body, context.spine)
    if len(body.legs) == 2:
        twist = twist * context.values(settings, "hip_share", len(path))
    motion = motion.carried(quat.yaw(plan.chest_yaw), origin, path)
    motion = twist_hips(motion, twist, path, spine if settings.spread else spine[:1])
    hips, knees = quat.yaw(plan.chest_yaw + twist), {}
    for limb, turn in zip(body.legs, turns, strict=True):
        aim = quat.slerp(hips, turn, KNEE_FOLLOWS_FOOT)
        knees[limb.upper] = quat.mul(aim, thighs[:, limb.upper])
    motion = motion.reposed(knees)
    if lean:
        motion = lean.of_body(motion, path)
        feet = [lean.of_foot(motion, *leg) for leg in zip(motion.foot_contacts, feet, strict=True)]

    open_ended = TimeFilter(time_filter.fps)
    ground_velocity = origin if path is way else open_ended.diff(path - way) * time_filter.fps
    motion = replace(motion, ground_velocity=ground_velocity)
    return with_feet(motion, keep_apart(motion, feet, before, open_ended.diff(way)))
