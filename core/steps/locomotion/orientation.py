"""Turn the legs along the course and the chest where it should face."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import PosewrightError
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, runs, summed
from ...math.vec import Array
from ...rig.body.model import Body
from .gait import Gait

SWIVEL = 0.4  # seconds of blur over a change between forward and backward steps
BRIEF = 1.2  # seconds; such a change is not worth making for less
REVERSAL = 0.05  # seconds of blur as the clip changes direction


@dataclass(frozen=True, eq=False)
class Stance:
    """Turns about the vertical from the clip's own, and when in the clip each frame is."""

    chest: Array
    legs: Array
    times: Array


def steps_backwards(time_filter: TimeFilter, angle: Array) -> Array:
    """On which frames, given how far travel is turned from the chest."""
    size = np.abs(vec.wrap(angle))
    back = size > np.pi / 2 + 1e-6
    for first, after in np.concatenate([runs(back), runs(~back)]):
        slight = np.abs(size[first:after] - np.pi / 2).max() < np.radians(15)
        if after - first < len(back) and (slight or after - first < BRIEF * time_filter.fps / 4):
            back[first:after] = back[first - 1] if first else back[after]
    return back


def take_stance(
    gait: Gait, turn: Array, angle: Array, back: Array, rate: Array, smoothing: float
) -> Stance:
    """`turn` is the course's, and `angle` how far that is from the chest's."""
    time_filter = TimeFilter(gait.poses.time_filter.fps)
    back = _at_passing(gait, back, rate)
    twist = np.clip(vec.wrap(angle + np.pi * back), -np.pi / 2, np.pi / 2)
    changing = time_filter.envelope(np.diff(back, prepend=back[0]).astype(float), SWIVEL)
    twist += changing * (time_filter.smooth(twist, SWIVEL) - twist)
    chest = turn - angle
    direction = time_filter.smooth(np.where(back, -1.0, 1.0), REVERSAL)
    return Stance(chest, chest + time_filter.smooth(twist, smoothing / 2), summed(rate * direction))


def _at_passing(gait: Gait, back: Array, rate: Array) -> Array:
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
        nearby = np.abs(np.arange(len(back)) - change)
        result[np.argmin(gaps.min(axis=1, initial=period) + 0.2 * nearby) :] = back[change]
    return result


def spine_bones(body: Body, names: Sequence[str]) -> list[int]:
    """The bones that turn the chest back, lowest first."""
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


def twisted(motion: Motion, twist: Array, pivot: Array, spine: list[int], spread: bool) -> Motion:
    """Turn the hips about `pivot`, and the spine back again."""
    if not twist.any():
        return motion
    motion = motion.carried(quat.yaw(twist), pivot, pivot, motion.body.mover)
    spine = spine if spread else spine[:1]
    rotations = {
        bone: quat.mul(quat.yaw(-twist * number / len(spine)), motion.clip.rotations[:, bone])
        for number, bone in enumerate(spine, 1)
    }
    return replace(
        motion, clip=motion.clip.reposed(rotations), driven=motion.driven | set(rotations)
    )
