"""Bring a cycle to rest as its speed falls to nothing, and set it off again.

The cycle plays on underneath. The body fades into a standing pose, and each footprint into the
place where that pose has the foot. Steps that would then go nowhere are not taken.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...analysis.contacts import FootContacts
from ...anim.clip import Clip
from ...anim.foot_pose import FootPose
from ...ik.foot_goals import UNMOVED, feet_of
from ...ik.goal import Goal
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, runs
from ...math.vec import UP, Array
from .footsteps import footprints
from .gait import Gait
from .rest import standing_pose
from .stride import STOPPED
from .trajectory import Trajectory

SLOWING = (0.02, 0.35)  # times the clip's speed, over which the standing pose fades out
# Short steps take less swing of the arms and roll of the feet, so some of that pose is mixed in.
SHORT_STEPS = (0.3, 0.7)  # times the clip's step, over which that fades out
SHORT_STEP_CALM = 0.5  # its greatest weight
CALM_EASE = 0.15  # seconds of blur, so that a sudden stop does not snap the arms down
FLAT_FOOTED = 0.8  # a footprint with more of the standing pose than this has all of it
LEAST_STEP = 0.08  # leg lengths: a shorter step would be a shuffle, so the foot stays down
TURN_STEP = 0.3  # leg lengths of step that a radian of turn counts as
LIFT, LIFT_PER_STEP = 0.07, 0.4  # the most in leg lengths, and the most of the step's own length
QUICKEST_SWING = 0.2  # seconds: with less left at either end of the result, the foot stays down
LONGEST_SWING = 0.45  # of a cycle, between flat footprints, so that a runner keeps one foot down


@dataclass(frozen=True, eq=False)
class Stopping:
    """How far a cycle has come to rest on each frame of the result."""

    pose: Motion  # one frame, standing
    weight: Array  # (F,) of that pose
    stopped: Array  # (F,) bool
    cycle: Array  # (F,) the frames that one cycle takes

    def of_body(self, motion: Motion) -> Motion:
        """Fade poses that are over the origin into the standing one."""
        weight, clip, frames = self.weight, motion.clip, np.arange(len(motion.clip))
        # What a standing pose does not have, such as the skin's cues, holds at the nearest frame.
        nearest = np.argmin(vec.norm(clip.positions - self.pose.clip.positions).sum(axis=1))
        pairs = np.stack([frames, np.full_like(frames, nearest)], axis=-1)
        held = motion.mixed(pairs, np.stack([1 - weight, weight], axis=-1))
        clip, moved = _blended(clip, self.pose.clip, weight, motion.body.leg_length())
        goals = zip(motion.goals, self.pose.goals, strict=True)
        return replace(
            motion,
            clip=clip,
            driven=motion.driven | moved,
            goals=tuple(_blended_goal(goal, standing, weight) for goal, standing in goals),
            cues=held.cues,
            object_motion=held.object_motion,
            root_path=None,  # the source's root does not know of the stop
        )

    def of_foot(
        self, leg: int, contacts: FootContacts, foot: FootPose, when: Array, way: Array, yaw: Array
    ) -> tuple[FootPose, FootContacts]:
        """Return a `foot` of the moving cycle as it comes to rest, and its new contacts.

        `when`, (F,), is the frame on which the body passes the foot. `way`, (F, 3), and `yaw`,
        (F,), are where the legs are and how they are turned.
        """
        frames, size = np.arange(len(when)), self.pose.body.leg_length()
        standing = feet_of(self.pose)[leg]
        spans, moments = self._footprints(contacts, when)
        yaws, weights = (np.interp(moments, frames, each) for each in (yaw, self.weight))
        weights[weights > FLAT_FOOTED] = 1.0
        weights[[0, -1]] = np.maximum(weights[[0, -1]], self.stopped[[0, -1]])
        places = at(way, moments) + quat.rotate(quat.yaw(yaws), standing.ankle)
        prints = np.column_stack([places, yaws * TURN_STEP * size])
        spans, kept = _merged(spans, prints, weights == 1, LEAST_STEP * size)
        places, yaws, weights = places[kept], yaws[kept], weights[kept]
        steps = vec.norm(np.diff(prints[kept], axis=0)[:, :3]) + np.abs(np.diff(prints[kept, 3]))

        flat = (weights[1:] == 1) & (weights[:-1] == 1)
        spare = spans[1:, 0] - spans[:-1, 1] - LONGEST_SWING * self.cycle[spans[1:, 0]]
        spare = (np.maximum(spare, 0.0) * flat // 2).astype(int)
        spans[1:, 0] -= spare
        spans[:-1, 1] += spare
        # It counts the footprints, with a fraction in each swing.
        count = np.interp(frames, spans.ravel(), np.repeat(np.arange(len(spans)), 2))
        step, phase = count.astype(int), count % 1
        count = step + vec.smoothstep(phase, 0.0, 1.0)
        lift = np.append(np.minimum(LIFT * size, LIFT_PER_STEP * steps), 0.0)[step]
        lift *= np.sin(np.pi * phase)
        turned, weight = quat.yaw(at(yaws, count)), at(weights, count)
        resting = standing.rotated(turned, standing.ankle)
        resting = replace(resting, ankle=at(places, count) + np.outer(lift, UP))

        down = (weight == 1) & (phase == 0) & (np.diff(count, append=count[-1]) == 0)
        contacts = replace(
            contacts,
            heel=contacts.heel | down,
            ball=contacts.ball | down,
            heights=contacts.heights + (lift / size - contacts.heights) * weight,
        )
        return foot.blended(resting, weight), contacts

    def _footprints(self, contacts: FootContacts, when: Array) -> tuple[Array, Array]:
        """Return the first and last frame of each footprint, (N, 2), and when it is passed, (N,).

        There is one at each end of the result, where the foot is down if the body is at rest.
        """
        time_filter, depth = self.pose.time_filter, -contacts.heights.min(axis=0)
        if not (planted := footprints(time_filter, contacts)).any():
            # A foot that only ever skids, as in a gallop, steps where it is lowest.
            planted = depth >= time_filter.running_max(
                depth, self.cycle.min() / 2 / time_filter.fps
            )
        last, quickest = len(planted) - 1, QUICKEST_SWING * time_filter.fps
        spans = np.minimum(runs(planted), last)
        if not len(spans) or spans[0, 0] > quickest * self.stopped[0]:
            spans = np.vstack([[0, 0], spans])
        if len(spans) < 2 or last - spans[-1, 1] > quickest * self.stopped[-1]:
            spans = np.vstack([spans, [last, last]])
        moments = when[spans[:, 0]]
        spans[0, 0], spans[-1, 1] = 0, last
        moments[[0, -1]] = np.where(self.stopped[[0, -1]], [0, last], moments[[0, -1]])
        return spans, moments


def find_stopping(gait: Gait, trajectory: Trajectory) -> Stopping | None:
    """Return how a cycle comes to rest on this trajectory, or None if it keeps its stride."""
    pace = trajectory.pace
    if gait.period is None or not gait.speed:
        return None
    speed = np.maximum(pace.wanted_speed, pace.speed)
    if trajectory.period is not None and speed.max() > STOPPED:
        return None
    short = 1 - vec.smoothstep(pace.step_length, *SHORT_STEPS)
    weight = 1 - vec.smoothstep(speed, *SLOWING) * (1 - SHORT_STEP_CALM * short)
    if not weight.any():
        return None
    weight = TimeFilter(gait.poses.time_filter.fps).smooth(weight, CALM_EASE).clip(0.0, 1.0)
    stopped = vec.smoothstep(speed, *SLOWING) < 1 - FLAT_FOOTED
    return Stopping(standing_pose(gait), weight, stopped, gait.period / pace.play_rate)


def _merged(spans: Array, prints: Array, flat: Array, least: float) -> tuple[Array, Array]:
    """Join each run of `flat` footprints that lie within `least` of the first of them.

    `prints`, (N, 4), are their places and turns as lengths. Returns the frames of the footprints
    that are left, (M, 2), and which of the old ones each is, (M,).
    """
    firsts = [0]
    for index in range(1, len(prints)):
        first = firsts[-1]
        if not (
            flat[first] and flat[index] and np.linalg.norm(prints[index] - prints[first]) < least
        ):
            firsts.append(index)
    starts, ends = np.array(firsts), np.array([*firsts[1:], len(prints)]) - 1
    return np.stack([spans[starts, 0], spans[ends, 1]], axis=-1), (starts + ends) // 2


def _blended(clip: Clip, pose: Clip, weight: Array, size: float) -> tuple[Clip, set[int]]:
    """Blend a clip to a pose of one frame, joint by joint. Also return the bones that it moves."""
    (rotations, positions), (turned, placed) = clip.local(), pose.local()
    apart = quat.difference(rotations, turned) + vec.norm(positions - placed) / size
    rotations = quat.slerp(rotations, turned, weight[:, None])
    positions = positions + (placed - positions) * weight[:, None, None]
    moved = np.flatnonzero(apart.max(axis=0) > np.sqrt(UNMOVED))
    return clip.from_local(rotations, positions), set(moved.tolist())


def _blended_goal(goal: Goal, standing: Goal, weight: Array) -> Goal:
    position, rotation = goal.position, goal.rotation
    if position is not None and standing.position is not None:
        position = position + (standing.position - position) * weight[:, None]
    if rotation is not None and standing.rotation is not None:
        rotation = quat.slerp(rotation, standing.rotation, weight)
    weights = goal.weight + (standing.weight - goal.weight) * weight
    return replace(goal, weight=weights, position=position, rotation=rotation)
