"""Close a cycle of a take, so that it repeats with no jump in pose or speed."""

from dataclasses import replace

import numpy as np

from ...anim.channels import ObjectMotion
from ...anim.cycle import Cycle
from ...anim.foot_pose import FootPose
from ...ik.foot_goals import feet_of, with_feet
from ...ik.goal import Goal
from ...ik.motion import Motion
from ...math import quat
from ...math.time_filter import TimeFilter, summed
from ...math.vec import FLAT, Array
from ...settings import FootSettings
from ..foot_ik import cancel_slip, slip_of
from .loop_search import Loop
from .placement import bones_beside, moved


def closed_loop(motion: Motion, loop: Loop, settings: FootSettings) -> Motion:
    """Return the loop's frames, of which the last repeats the first but for the travel.

    Strides are straightened. The feet are closed apart from the legs, and then replanted.
    """
    cycle, origin = loop.cycle, np.zeros(3)
    beside, line = bones_beside(motion), origin[None]
    if motion.root_path and not motion.root_path.authored:
        motion = replace(motion, root_path=None)  # it would be dragged about by the straightening
    if loop.strides:
        yaw, centre, path, line = _straightened(motion, cycle)
        motion = moved(motion, yaw, centre, path - line, beside)
        line = line[cycle.first : cycle.last + 1]
    feet = [_closed_foot(foot, cycle).moved(line) for foot in feet_of(motion)]
    looped = moved(_closed(motion, cycle), quat.IDENTITY, origin, line, beside)
    if not cycle.matches_speed:  # it was made as a loop, and its feet are as they were meant
        return looped
    if not loop.strides:
        looped = replace(looped, ground_velocity=origin)
    planted = [
        foot.moved(cancel_slip(looped, contacts, slip_of(looped, sole, contacts, foot), settings))
        for sole, contacts, foot in zip(looped.soles, looped.foot_contacts, feet, strict=True)
    ]
    return with_feet(looped, planted)


def _straightened(motion: Motion, cycle: Cycle) -> tuple[Array, Array, Array, Array]:
    """Return the yaw that takes out the cycle's turn, and the body's path before and after that.

    The last is the line along which the new path travels. All have the frames of the take.
    """
    body, clip, first, last = motion.body, motion.clip, cycle.first, cycle.last
    laps = (np.arange(len(clip)) - first) / cycle.period
    heading, centre = body.heading(clip), body.centre(clip) * FLAT
    turn = heading[last] - heading[first]
    steps = np.diff(centre, axis=0, append=centre[-1:])
    path = summed(quat.rotate(quat.yaw(-turn * (laps + 0.5 / cycle.period)), steps))
    path += centre[first] - path[first]
    lap = np.zeros(3) if motion.ground_velocity.any() else path[last] - path[first]
    return quat.yaw(-turn * laps), centre, path, np.outer(laps, lap)


def _closed(motion: Motion, cycle: Cycle) -> Motion:
    """Inertialise all that has frames, in a motion that does not travel."""
    rows = cycle.first + np.arange(cycle.period + 1) % cycle.period
    cut, (turns, offsets) = (
        motion.mixed(rows[:, None], np.ones((len(rows), 1))),
        motion.clip.local(),
    )
    if (moves := motion.object_motion) is not None:
        moves = ObjectMotion(cycle.closed_rotations(moves.rotation), cycle.closed(moves.position))
    if (root := motion.root_path) is not None:
        rotation, position = cycle.closed_rotations(root.rotation), cycle.closed(root.position)
        root = replace(root, rotation=rotation, position=position)

    def closed_goal(goal: Goal, own: Goal) -> Goal:
        return replace(
            own,
            weight=cycle.closed(goal.weight).clip(0.0, 1.0),
            position=None if goal.position is None else cycle.closed(goal.position),
            rotation=None if goal.rotation is None else cycle.closed_rotations(goal.rotation),
        )

    return replace(
        cut,
        clip=cut.clip.from_local(cycle.closed_rotations(turns), cycle.closed(offsets)),
        time_filter=TimeFilter(motion.time_filter.fps, cycle.period),
        object_motion=moves,
        root_path=root,
        shares_ends=motion.shares_ends and not cycle.matches_speed,
        goals=tuple(map(closed_goal, motion.goals, cut.goals)),
        foot_contacts=[
            replace(own, heights=cycle.closed(whole.heights.T).T)
            for whole, own in zip(motion.foot_contacts, cut.foot_contacts, strict=True)
        ],
        source_frames=motion.source_frames[cycle.first : cycle.last + 1],
        source_cycle=cycle,
    )


def _closed_foot(foot: FootPose, cycle: Cycle) -> FootPose:
    rotations = map(cycle.closed_rotations, (foot.foot, foot.toe))
    return FootPose(cycle.closed(foot.ankle), *rotations)
