"""Make a standing pose from a cycle."""

from dataclasses import replace

import numpy as np

from ...anim.foot_pose import FootPose
from ...ik.foot_goals import feet_of
from ...ik.goal import Goal
from ...ik.motion import Motion
from ...ik.pelvis import shifted_pelvis
from ...ik.solver import solve
from ...math import quat, vec
from ...math.time_filter import TimeFilter
from ...math.vec import FLAT, FORWARD, LEFT, UP, Array
from ...rig.body.extras import toes_of
from .gait import Gait

MOST_POSES = 120  # of a long clip that are averaged
STRAIGHT_LEG = 0.99  # of its length: a leg that stands is not locked
MOST_RISE = 0.05  # leg lengths above the cycle's highest hips, so that a crouch stays a crouch
ANKLES_BACK = 0.03  # leg lengths behind the hips, which puts the weight over the middle of the feet
LEAST_STANCE = 0.1  # leg lengths from the middle to each ankle, as a runner's feet land in line
UPRIGHT = 0.8  # of the way from a runner's trunk to the reference pose's
HANGING_ARM = np.radians([-3, 18])  # forwards from straight down: the upper arm and the forearm


def standing_pose(gait: Gait) -> Motion:
    """Return one frame that stands over the origin, facing as the gait's first frame does.

    It is the mean of the cycle's poses, so it keeps their style. Its feet are flat and planted, and
    side by side if there are two. A runner also straightens up and lets its arms hang.
    """
    origin, facing = np.zeros(3), quat.yaw(gait.heading[0])
    poses = gait.poses.carried(quat.yaw(-gait.heading), origin, origin)
    count = gait.period or len(poses.clip)
    frames = np.linspace(0, count - 1, min(count, MOST_POSES)).round().astype(int)[None]
    mean = poses.mixed(frames, np.full(frames.shape, 1 / frames.size))
    down, level = np.ones(1, bool), np.zeros((2, 1))
    mean = replace(
        mean,
        time_filter=TimeFilter(poses.time_filter.fps),
        ground_velocity=origin,
        foot_contacts=[
            replace(each, heel=down, ball=down, raised=~down, heights=level)
            for each in mean.foot_contacts
        ],
    )
    if gait.running and mean.body.arms:
        mean = _relaxed(mean)
    feet = _standing_feet(poses, mean)
    mean = shifted_pelvis(mean, _rise(poses, mean, feet) * UP[None])
    return _posed_on(mean, feet).carried(facing, origin, origin)


def _relaxed(pose: Motion) -> Motion:
    """Bring the trunk of a pose that faces -Y upright, and let its arms hang."""
    body = pose.body
    trunk = [
        bone for part in ("hips", "spine", "neck", "head") for bone in body.parts.get(part, ())
    ]
    centre, rotations = body.centre(pose.clip), pose.clip.rotations
    upright = {b: quat.slerp(rotations[:, b], pose.reference[b][None], UPRIGHT) for b in trunk}
    pose = pose.reposed(upright)
    pose = shifted_pelvis(pose, centre - body.centre(pose.clip))
    for arm in body.arms:
        out = vec.unit(arm.segments(pose.clip)[0])[:, :1] * LEFT / 2
        for index, (bone, angle) in enumerate(zip(arm.bones, HANGING_ARM, strict=False)):
            hanging = vec.unit(out + np.sin(angle) * FORWARD - np.cos(angle) * UP)
            turn = quat.between(vec.unit(arm.segments(pose.clip)[index]), hanging)
            pose = pose.reposed({bone: quat.mul(turn, pose.clip.rotations[:, bone])})
    return pose


def _standing_feet(poses: Motion, mean: Motion) -> list[FootPose]:
    """Return each foot flat on the floor, in the middle of its stride. Both face -Y."""
    body, size, feet = poses.body, poses.body.leg_length(), []
    for sole, contacts, foot in zip(poses.soles, poses.foot_contacts, feet_of(poses), strict=True):
        down = contacts.planted if contacts.planted.any() else slice(None)
        ankle = foot.ankle.mean(axis=0) * FLAT
        yaw = vec.azimuth(vec.cross(quat.rotate(foot.foot[down], LEFT).mean(axis=0), UP))
        if len(body.legs) == 2:
            centre = body.centre(mean.clip)[0]
            hip = mean.clip.positions[0, sole.leg.upper, 0] - centre[0]
            aside = np.sign(hip) * max(abs(hip), abs(ankle[0] - centre[0]), LEAST_STANCE * size)
            ankle = centre * FLAT + aside * LEFT - ANKLES_BACK * size * FORWARD
        flat = quat.yaw(np.array([yaw]))
        feet.append(FootPose((ankle + (poses.floor + sole.depth) * UP)[None], flat, flat))
    return feet


def _rise(poses: Motion, mean: Motion, feet: list[FootPose]) -> float:
    """Return how far the `mean` pose's hips rise to stand on these feet."""
    body, rises = poses.body, []
    for leg, foot in zip(body.legs, feet, strict=True):
        hip, _, ankle = leg.joints(poses.clip)
        reach = min(float(vec.norm(hip - ankle).max()), STRAIGHT_LEG * leg.length(poses.clip))
        gap = mean.clip.positions[0, leg.upper] - foot.ankle[0]
        rises.append(np.sqrt(max(reach**2 - float(vec.dot(gap, gap * FLAT)), 0.0)) - gap[2])
    if len(feet) != 2:
        return float(min(*rises, 0.0))
    highest = body.centre(poses.clip)[:, 2].max() - body.centre(mean.clip)[0, 2]
    return float(min(*rises, highest + MOST_RISE * body.leg_length()))


def _posed_on(pose: Motion, feet: list[FootPose]) -> Motion:
    """Bend the legs to these feet, and move there any goals that the feet have."""
    goals, full = [], np.ones(1)
    for sole, foot in zip(pose.soles, feet, strict=True):
        goals.append(Goal(sole.leg.bones[-1], full, foot.ankle, quat.mul(foot.foot, sole.flat)))
        toe = quat.mul(foot.toe, sole.toe_flat)
        goals += [Goal(bone, full, rotation=toe) for bone in toes_of(pose.body, sole.leg)]
    solved = solve(replace(pose, goals=tuple(goals)), 0.0)
    placed = {goal.bone: goal for goal in goals}

    def moved(goal: Goal) -> Goal:
        if (new := placed.get(goal.bone)) is None:
            return goal
        rotation: Array = solved.clip.rotations[:, goal.bone]
        if goal.position is not None and new.position is not None:
            position = new.position + quat.rotate(rotation, goal.offset)
            there = replace(goal, position=position, relative_to=None)
            carrier = goal.relative_to
            goal = there if carrier is None else there.attached_to(carrier, solved.clip)
        return goal if goal.rotation is None else replace(goal, rotation=rotation)

    return replace(solved, goals=tuple(map(moved, pose.goals)))
