"""A walk that stops, and then sits down or reaches out."""

from dataclasses import replace
from functools import cache

import numpy as np

from posewright.core.ik.goal import Goal
from posewright.core.ik.solver import solve
from posewright.core.math import vec
from posewright.core.stack.recipe import Recipe
from posewright.core.stack.sources import from_own_clip
from support import WALK

STOPS, SITS, SEATED, LENGTH = 81, 100, 125, 150  # indices; both feet are down when it stops


def _stopped():
    clip = WALK.take(np.minimum(np.arange(LENGTH), STOPS))
    return from_own_clip(clip, None, Recipe()).motion


def _posed(motion, *goals):
    return replace(solve(motion.with_goals(*goals), 0.01).clip, skeleton=WALK.skeleton)


@cache
def walk_and_sit():
    motion, weight = _stopped(), vec.smoothstep(np.arange(LENGTH), SITS, SEATED)
    seat = motion.body.centre(motion.clip) + np.array([0.0, 0.2, -0.38])
    return _posed(motion, Goal(motion.body.hips, weight, seat))


def reaching_walk(index, sides="L"):
    """The palms are furthest out at `index`."""
    motion, weight = _stopped(), 1 - vec.smoothstep(np.abs(np.arange(LENGTH) - index), 0, 20)
    goals = []
    for arm in (motion.body.limbs[f"arm.{side}"] for side in sides):
        ahead = arm.joints(motion.clip)[0] + np.array([0.0, -0.45, -0.1])
        goals.append(Goal(arm.bones[-1], weight, ahead, offset=motion.palm_offset(arm)))
    return _posed(motion, *goals)
