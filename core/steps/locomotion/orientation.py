"""Orientation warping: turn the legs along the trajectory, and the chest where it should face."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import PosewrightError
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, runs, summed
from ...math.vec import Array
from ...rig.body.model import Body
from .gait import Gait

SWIVEL = 0.4  # seconds of blur as the hips swing from stepping forwards to backwards
REVERSAL = 0.05  # seconds of blur as the clip changes direction, so that the feet do not jerk
# Such a change would dither if it were made for less time or angle than this.
BRIEF = 0.3  # seconds
SLIGHT = np.radians(15)  # past sideways
WAIT_COST = 0.2  # frames off a passing pose that are worth one frame's wait for it


@dataclass(frozen=True, eq=False)
class OrientationPlan:
    """For each frame of the result, (F,)."""

    chest_yaw: Array  # radians from the clip's own
    leg_yaw: Array
    times: Array  # the frame of the clip that shows


def steps_backwards(time_filter: TimeFilter, angle: Array) -> Array:
    """Return on which frames to step backwards, given the `angle`, (F,), from chest to travel."""
    size = np.abs(vec.wrap(angle))
    back: Array = size > np.pi / 2 + 1e-6
    for first, after in np.concatenate([runs(back), runs(~back)]):
        slight = np.abs(size[first:after] - np.pi / 2).max() < SLIGHT
        if after - first < len(back) and (slight or after - first < BRIEF * time_filter.fps):
            back[first:after] = back[first - 1] if first else back[after]
    return back


def plan_orientation(
    gait: Gait, yaw: Array, angle: Array, back: Array, rate: Array, smoothing: float
) -> OrientationPlan:
    """Decide how the chest and legs face, and which way the clip plays.

    All arrays are (F,): the trajectory's `yaw`, its `angle` from the chest, where it steps `back`,
    and the play `rate`. `smoothing` is in seconds.
    """
    time_filter = TimeFilter(gait.poses.time_filter.fps)
    back = _at_passing_poses(gait, back, rate)
    twist = np.clip(vec.wrap(angle + np.pi * back), -np.pi / 2, np.pi / 2)
    changing = time_filter.envelope(np.diff(back, prepend=back[0]).astype(float), SWIVEL)
    twist += changing * (time_filter.smooth(twist, SWIVEL) - twist)
    chest, twist = yaw - angle, time_filter.smooth(twist, smoothing / 2)
    direction = time_filter.smooth(np.where(back, -1.0, 1.0), REVERSAL)
    return OrientationPlan(chest, chest + twist, summed(rate * direction))


def _at_passing_poses(gait: Gait, back: Array, rate: Array) -> Array:
    """Move each change of direction to where one foot passes the other.

    Half way through a stance the pose is the same whichever way the clip goes on.
    """
    changes, period = np.flatnonzero(np.diff(back)) + 1, gait.period
    if period is None or not len(changes):
        return back
    twice = [runs(np.tile(each.planted[:period], 2)) for each in gait.poses.foot_contacts]
    middles = np.concatenate([spans[1:2].mean(axis=1) for spans in twice])
    result = np.full_like(back, back[0])
    for change in changes:
        times = summed(np.where(result, -rate, rate))[:, None]
        gaps = np.abs((times - middles + period / 2) % period - period / 2)
        wait = WAIT_COST * np.abs(np.arange(len(back)) - change)
        result[np.argmin(gaps.min(axis=1, initial=period) + wait) :] = back[change]
    return result


def spine_bones(body: Body, names: Sequence[str]) -> list[int]:
    """Return the bones that turn the chest back, lowest first: those named, or the body's own."""
    skeleton = body.skeleton
    if not names:
        return list(next(filter(None, map(body.parts.get, ("spine", "neck", "head"))), ()))
    bones = {skeleton.index(name) for name in names}
    lower = {bone for leg in body.legs for bone in skeleton.below(leg.upper)}
    lower |= {*skeleton.with_ancestors(leg.upper for leg in body.legs)}
    for bone in sorted(bones & lower | bones - {*skeleton.below(body.hips)}):
        raise PosewrightError(
            f"'{skeleton.names[bone]}' is no spine bone of '{skeleton.name}'. "
            "Pick bones above the hips that do not move a leg."
        )
    return [bone for bone in skeleton.order if bone in bones]


def twist_hips(motion: Motion, yaw: Array, pivot: Array, spine: Sequence[int]) -> Motion:
    """Turn the hips by `yaw`, (F,), about `pivot`, and share the turn back among the `spine`."""
    if not yaw.any():
        return motion
    motion = motion.carried(quat.yaw(yaw), pivot, pivot, motion.body.mover)
    return motion.reposed(
        {
            bone: quat.mul(quat.yaw(-yaw * number / len(spine)), motion.clip.rotations[:, bone])
            for number, bone in enumerate(spine, 1)
        }
    )
