"""Make a game's clip start and end in poses that depend on nothing else in it.

Foot IK and Body Contact look at the frames around each pose, so they would correct the same pose
differently in two clips, and clips that met in the source would no longer meet.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..analysis.contacts import THROUGH_FLOOR
from ..ik.goal import Goal
from ..ik.motion import Motion
from ..ik.solver import solve
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import Array

FADE = 0.3  # seconds over which the change to an end pose dies away, so that nothing pops
ON_FLOOR = 0.03  # leg lengths; a heel or a ball that is lower in a held pose stands on the floor
HELD_FRAMES = 2  # the fewest that have a speed
UNCHANGED = 1e-6  # leg lengths: only rounding


def with_own_ends(solved: Motion, posed: Motion, finish: Callable[[Motion], Motion]) -> Motion:
    """Ease the ends of the `solved` motion into what its first and last pose give if held still.

    `posed` is the motion before Foot IK, and `finish` takes such a motion to a solved one.
    """
    clip, count, body = solved.clip, len(solved.clip), solved.body
    if count < 2:
        alone = finish(_held(posed, 0))
        return replace(solved, clip=alone.clip.take(np.zeros(1, int)), driven=alone.driven, resting=alone.resting)
    frames, size = np.arange(count), body.leg_length()
    fade = 1 - vec.smoothstep(frames, 0, min(max(FADE * solved.time_filter.fps, 1), count - 1))
    weights = np.stack([fade, fade[::-1]], axis=1)
    held = [finish(_held(posed, frame)) for frame in (0, count - 1)]
    wanted = replace(
        clip,
        rotations=np.stack([each.clip.rotations[0] for each in held]),
        positions=np.stack([each.clip.positions[0] for each in held]),
    )
    ends = clip.take(np.array([0, count - 1]))
    if vec.norm(wanted.positions - ends.positions).max() < UNCHANGED * size:
        return solved

    def shifted(now: Array, first: Array, goal: Array) -> Array:
        moved: Array = now + np.tensordot(weights, goal - first, 1)
        return moved

    def turned(now: Array, first: Array, goal: Array) -> Array:
        change = quat.to_rotvec(quat.mul(quat.inverse(first), goal))
        return quat.mul(now, quat.from_rotvec(np.tensordot(weights, change, 1)))

    turns, offsets = zip(clip.local(), ends.local(), wanted.local(), strict=True)
    eased = replace(
        solved,
        clip=clip.from_local(turned(*turns), shifted(*offsets)),
        driven=solved.driven.union(*(each.driven for each in held)),
        resting=solved.resting.intersection(*(each.resting for each in held)),
    )
    # The feet are eased apart from the legs, or planted ones would drift as the knees bend.
    clips = clip, ends, wanted
    feet = (
        Goal(
            leg.bones[-1],
            np.ones(count),
            shifted(*(leg.joints(each)[2] for each in clips)),
            None if leg.end is None else turned(*(each.rotations[:, leg.end] for each in clips)),
        )
        for leg in body.legs
        if leg.upper not in solved.resting
    )
    return solve(eased.with_goals(*feet), 0.0)


def _held(motion: Motion, frame: int) -> Motion:
    """Hold one pose still, with the contacts that its feet's heights alone show."""
    held = motion.mixed(np.full((HELD_FRAMES, 1), frame), np.ones((HELD_FRAMES, 1)))
    contacts = []
    for foot in held.foot_contacts:
        lowest = foot.heights.min(axis=0)
        hangs = (lowest < -THROUGH_FLOOR) & ~foot.planted
        heel, ball = (foot.heights < ON_FLOOR) & ~hangs & ~foot.raised
        contacts.append(replace(foot, heel=heel, ball=ball | foot.raised))
    time_filter = TimeFilter(motion.time_filter.fps)
    return replace(
        held, foot_contacts=contacts, time_filter=time_filter, ground_velocity=np.zeros(3)
    )
