"""Keep feet and hands where they were, after something else has moved the body."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from ..rig.body.model import Limb
from .two_bone import TwoBoneIK

SOFT_REACH = 0.005  # the last part of a limb's length, eased so that the joint does not snap
# Seconds. A foot is held through an ordinary swing too, or each step would jerk in and out of it.
HALF_SWING = 0.6
HALF_FLIGHT = 0.15  # a body that is in the air for longer than twice this takes its feet along
LET_GO = 0.25  # of either time: the blur with which a foot starts to go with the body


@dataclass(frozen=True, eq=False)
class HeldLimb:
    limb: Limb
    hinge: Array  # (3,) the axis that it bends about, in the world at rest
    weight: Array  # (F,) 1 where its end stays, and 0 where it goes with the body
    touching: Array  # (F,) bool: it is planted or pinned

    def tip(self, clip: Clip) -> Array:
        """Return the world path of the far end of the limb's last bone, (F, 3)."""
        last = self.limb.bones[-1]
        return clip.carry(last, clip.skeleton.tails[last])

    def gap(self, free: Clip, other: Clip) -> Array:
        """Return how far apart its foot or hand is in two clips, (F,) in world units."""
        ends = self.limb.joints(free)[2] - self.limb.joints(other)[2]
        return np.maximum(vec.norm(ends), vec.norm(self.tip(free) - self.tip(other)))


def foot_weights(planted: Array, fps: float) -> Array:
    """Return how firmly to hold each foot, (F, L), from when each is planted, (F, L).

    A foot goes with the body in a jump, and while it stays off the ground, as in a long kick.
    """
    time_filter = TimeFilter(fps)
    standing = _bridged(time_filter, planted.any(axis=1), HALF_FLIGHT)
    weights: Array = _bridged(time_filter, planted, HALF_SWING) * standing[:, None]
    return weights


def _bridged(time_filter: TimeFilter, mask: Array, half_gap: float) -> Array:
    """Widen and blur a mask, by seconds. A gap that an end cuts off closes too, so loops loop."""
    mask = mask.copy()
    mask[[0, -1]] = time_filter.running_max(mask, 2 * half_gap)[[0, -1]]
    return time_filter.smooth(time_filter.running_max(mask, half_gap), LET_GO * half_gap)


def hold_limbs(free: Clip, moved: Clip, limbs: Sequence[HeldLimb]) -> Clip:
    """Bend the limbs of `moved`, so that their ends are where they are in `free`.

    The two clips are the same motion, without and with whatever moved the body.
    """
    clip = moved
    for held in limbs:
        limb, weight = held.limb, held.weight
        was = limb.joints(free)[2]
        # A rig may hang its foot from another bone than the shin, so the shin says where it ends.
        lever = quat.unrotate(free.rotations[:, limb.lower], was - free.positions[:, limb.lower])
        root, middle = moved.positions[:, limb.upper], moved.positions[:, limb.lower]
        lower = quat.rotate(moved.rotations[:, limb.lower], lever)
        goal = middle + lower + weight[:, None] * (was - middle - lower)
        if limb.kind == "leg":
            goal[:, 2] = np.maximum(goal[:, 2], _lowest(was[:, 2], held.touching))

        uppers, lowers = moved.rotations[:, limb.upper], moved.rotations[:, limb.lower]
        ik = TwoBoneIK(middle - root, lower, quat.rotate(uppers, held.hinge))
        swing, bend = ik.aim(ik.bend_for(vec.norm(goal - root), SOFT_REACH), goal - root)
        turns = {limb.upper: quat.mul(swing, uppers), limb.lower: quat.mul(bend, lowers)}
        if (end := limb.end) is not None:
            turns[end] = quat.slerp(moved.rotations[:, end], free.rotations[:, end], weight)
        clip = clip.reposed(turns)
        if end is not None and limb.lower not in clip.skeleton.above(end):
            reached = clip.positions[:, limb.lower] + quat.rotate(turns[limb.lower], lever)
            clip = clip.reposed({}, {end: reached - clip.positions[:, end]})
    return clip


def _lowest(heights: Array, planted: Array) -> Array:
    """Return how low an ankle may be taken, (F,): to where it stands before and after."""
    frames = np.arange(len(heights))
    return np.minimum(heights, np.interp(frames, frames[planted], heights[planted]))
