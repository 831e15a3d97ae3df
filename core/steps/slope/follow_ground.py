"""Slope: lift a motion from its level floor on to the ground."""

from dataclasses import replace

import numpy as np

from ...analysis.terrain import Ground, find_ground
from ...ik.foot_goals import feet_of, with_feet
from ...ik.goal import Goal, Match
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, runs
from ...math.vec import FLAT, FORWARD, UP, Array
from ...settings import FootSettings
from ..context import StepContext
from ..locomotion.climb import distances_along
from .foot_placement import LIFT_EASE, FootPlacement
from .settings import SlopeSettings
from .treads import on_treads

TRAVELS = 0.6  # leg lengths: a cycle that goes further meets other ground each time round
LEVEL = 1e-6  # leg lengths by which level ground may vary
# How far the pelvis goes from upright over the feet, where the body would balance, towards square
# to the slope, where the legs would bend as on the level.
SQUARENESS = 0.38
LEAN_UPHILL, LEAN_DOWNHILL = 0.55, 0.275  # of the slope's angle, to keep a biped's balance
HEADING_EASE = 0.3  # seconds of blur, so that the lean does not swing with the hips
WALL = (0.4, 1.3)  # within these leg lengths, ground that rises by so many Step Heights is a wall
LEAST_SPREAD = 0.12  # leg lengths: feet that are closer together tell little of the slope


def follow_ground(motion: Motion, context: StepContext) -> Motion:
    """Raise and tilt the body with the ground, and move the goals of feet and palms on to it."""
    if (terrain := context.scene.terrain) is None:
        context.warn("Slope has no ground yet. Pick one.")
        return motion
    settings, foot_settings = context.settings(SlopeSettings), context.settings(FootSettings)
    count, size, heights = len(motion.clip), motion.body.leg_length(), context.findings.path_heights
    centre = motion.body.centre(motion.clip) * FLAT
    start = centre + np.outer(motion.floor if heights is None else heights, UP)
    ground = find_ground(terrain, start, settings.step_height * size, size)
    if ground.missed.all():
        ground = replace(ground, path=centre + motion.floor * UP)
    _warn_of_misses(ground, context, motion.clip.start)
    _warn_of_walls(ground, context, motion.clip.start, size)

    looping = motion.time_filter
    if vec.norm(np.ptp(centre, axis=0)) > TRAVELS * size or "slope_influence" in context.keys:
        motion = replace(motion, time_filter=TimeFilter(looping.fps))
    influence = context.values(settings, "slope_influence", count)
    foot_ik = context.values(foot_settings, "foot_lock", count) * foot_settings.foot_ik
    leeway: Array | float = np.inf
    sliding = context.findings.sliding
    climbs = foot_settings.foothold and settings.shorten_steps and motion.time_filter.period is None
    if climbs and (fitted := on_treads(motion, ground, influence * foot_ik)):
        motion, leeway = fitted
        start = motion.body.centre(motion.clip) * FLAT + ground.path * UP
        ground = find_ground(terrain, start, ground.step, size)
    placed = [
        FootPlacement(motion, ground, sole, contacts, flat, foot_settings, leeway, sliding).place(
            influence, foot_ik * weight
        )
        for sole, contacts, flat, weight in zip(
            motion.soles, motion.foot_contacts, feet_of(motion), motion.foot_ik_weights, strict=True
        )
    ]

    time_filter, footings = motion.time_filter, np.array([footing for _, footing in placed])
    smooth = time_filter.smooth if time_filter.period else time_filter.trend
    rise = smooth(footings[..., 2:].mean(axis=0), settings.slope_smoothing)
    gradient = _gradient(time_filter, footings, 2 * settings.slope_smoothing, size)
    move = rise * UP - SQUARENESS * size * gradient / np.hypot(1, vec.norm(gradient))[:, None]
    # The lean into the slope is the body's alone, so a root only rises.
    root = motion.root_path and motion.root_path.carried(quat.IDENTITY, np.zeros(3), rise * UP)
    motion = replace(motion.carried(quat.IDENTITY, np.zeros(3), move), root_path=root)
    motion = _tilted(motion, gradient * context.values(settings, "body_tilt", count)[:, None])
    if np.ptp(footings[..., 2]) < LEVEL * size:  # there a cycle still loops
        motion = replace(motion, time_filter=looping)
    goals = (_over_ground(goal, motion, ground, influence, rise[:, 0]) for goal in motion.goals)
    context.findings.ground, context.findings.ground_rise = ground, rise[:, 0]
    return with_feet(replace(motion, goals=tuple(goals)), [foot for foot, _ in placed])


def _over_ground(goal: Goal, motion: Motion, ground: Ground, influence: Array, rise: Array) -> Goal:
    """Make a goal for a height count from the ground under its bone, and not the body's `rise`."""
    if goal.match is Match.POINT or goal.position is None or goal.relative_to is not None:
        return goal
    clip = motion.clip
    points = clip.carry(goal.bone, clip.skeleton.heads[goal.bone] + goal.offset)
    heights = ground.heights(points[:, None], np.arange(len(clip)))[:, 0]
    lift = np.nan_to_num((heights - motion.floor) * influence - rise)
    lift = motion.time_filter.smooth(lift, LIFT_EASE)
    return replace(goal, position=goal.position + np.outer(lift, UP))


def _tilted(motion: Motion, gradient: Array) -> Motion:
    """Lay a trunk on many legs along the slope, or lean one on two legs uphill."""
    body, clip = motion.body, motion.clip
    if len(body.legs) > 2:
        middle = body.centre(clip)
        return motion.carried(quat.between(UP, UP - gradient), middle, middle, body.mover)
    heading = motion.time_filter.smooth(body.heading(clip), HEADING_EASE)
    ahead = quat.rotate(quat.yaw(heading), FORWARD)
    climb, axis = vec.dot(gradient, ahead), vec.cross(UP, ahead)
    lean = np.arctan(climb) * np.where(climb > 0, LEAN_UPHILL, LEAN_DOWNHILL)
    spine, rotations = body.parts.get("spine", ())[:2], clip.rotations
    return motion.reposed(
        {
            bone: quat.mul(quat.from_axis_angle(axis, lean * n / len(spine)), rotations[:, bone])
            for n, bone in enumerate(spine, 1)
        }
    )


def _gradient(time_filter: TimeFilter, footings: Array, seconds: float, size: float) -> Array:
    """Return the gradient, (F, 3), of the plane that best fits the `footings` near each frame.

    It is a ridge regression on those points, (legs, F, 3), weighted by a blur of `seconds`.
    """
    offsets = footings - footings.mean(axis=0)
    moments = np.einsum("lfi,lfj->fij", offsets * FLAT, offsets) / len(footings)
    # Two feet show a slope only while they are apart, so two legs look further in time.
    seconds = seconds if len(footings) == 2 else seconds / 4
    moments = time_filter.smooth(moments.reshape(-1, 9), seconds).reshape(-1, 3, 3)
    spread = moments * FLAT + (LEAST_SPREAD * size) ** 2 * np.eye(3)
    return np.linalg.solve(spread, moments[..., 2:])[..., 0]


def _warn_of_misses(ground: Ground, context: StepContext, start: int) -> None:
    name, missed = ground.terrain.name, runs(ground.missed)
    if ground.missed.all():
        context.warn(
            f"'{name}' is nowhere under the character, so it stays level. Move one of them."
        )
    elif len(missed):
        first, after = missed[0] + start
        more = f" and in {len(missed) - 1} more places" if len(missed) > 1 else ""
        context.warn(
            f"'{name}' is not within Step Height under the character on frames {first} to "
            f"{after - 1}{more}, where it keeps its level."
        )


def _warn_of_walls(ground: Ground, context: StepContext, start: int, size: float) -> None:
    """Warn where the ground is climbed face by face, as the inside of a stack of boxes is."""
    along, heights = distances_along(ground.path), ground.path[:, 2]
    rises = np.abs(np.interp(along + WALL[0] * size, along, heights) - heights)
    if len(steep := np.flatnonzero(rises > WALL[1] * max(ground.step, WALL[0] * size))):
        context.warn(
            f"The character climbs a wall of '{ground.terrain.name}' from frame "
            f"{start + steep[0]}. Lead the path round it, or leave it out of the ground."
        )
