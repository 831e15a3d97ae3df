"""Measure the jitter of a capture, and tell it from motion that is merely fast."""

from dataclasses import dataclass
from math import comb, sqrt

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.model import Body

# Noise is measured in high differences, in which little motion is left, and on the calmest frames.
ORDER, LOWER_ORDER = 6, 3
CALM_SHARE = 0.25  # of the frames; the others may hold keys and impacts
CALM_LENGTH = 1.1  # that quantile of the length of a vector of three unit normal deviates
MIN_FRAMES = 20  # fewer cannot tell noise from snappy keys
MIN_FRAMES_ALONE = 50  # for one joint, which has no others to bear it out
MAX_SAMPLES = 400  # frames that are measured, so that long clips cost no more
WHITE = 0.9  # of the lower order's measure; motion falls off faster from one order to the next

# Radians on each axis, for the median joint.
CLEAR_JITTER = np.radians(0.7)  # a sprint at 30 frames a second measures up to 0.5
FAINT_JITTER = np.radians(0.35)  # a studio's capture has less; this much counts only if it is white
USUAL_FPS = 30  # at which those two hold; at a higher rate, less jitter hides a foot's rest
JOINT_JITTER = np.radians(0.8)  # of one joint in a body that is otherwise calm
STANDS_OUT = 4.0  # times the median joint's, which that one must also have
ABOVE_MEDIAN = 1.3  # a joint that measures more, and is not white, is only moving fast
POSITION_JITTER = 0.0015  # leg lengths on each axis
MOVING = 1e-5  # radians or leg lengths; less is rounding


@dataclass(frozen=True, eq=False)
class Noise:
    """The standard deviation of each bone's white noise on one axis, or 0 if it has none."""

    rotation: Array  # (B,) in radians, from its parent
    position: Array  # (B,) in leg lengths, from its parent


def main_bones(body: Body) -> list[int]:
    """List the bones that pose the trunk, the head and the limbs, parents first."""
    return body.skeleton.with_ancestors(body.roles.values())


def jitter_of(x: Array, order: int = ORDER) -> Array:
    """Measure the white noise on one axis of (F, N, D) vectors that vary in three directions."""
    starts = np.linspace(0, len(x) - order - 1, min(len(x) - order, MAX_SAMPLES)).astype(int)
    change = sum((-1) ** k * comb(order, k) * x[starts + k] for k in range(order + 1))
    lengths = np.sort(vec.norm(np.asarray(change)), axis=0)
    calm: Array = lengths[int(CALM_SHARE * len(lengths))]
    return calm / (CALM_LENGTH * sqrt(comb(2 * order, order)))


def rotation_signals(rotations: Array) -> Array:
    """Turn (F, N, 4) rotations into smooth vectors in which a small distance is an angle."""
    return 2 * quat.continuous(rotations)


def measure_noise(clip: Clip, main: list[int], size: float) -> Noise:
    """Measure each bone's jitter. The `main` bones judge the whole. `size` is a leg's length."""
    if len(clip) < MIN_FRAMES:
        return Noise(*np.zeros((2, len(clip.skeleton))))
    rotations, positions = clip.local()
    rotations = rotation_signals(rotations)
    (turns, turn_whiteness), (moves, move_whiteness) = (
        (level := jitter_of(x), level / np.maximum(jitter_of(x, LOWER_ORDER), MOVING))
        for x in (rotations, positions / size)
    )
    alone = len(clip) >= MIN_FRAMES_ALONE
    moving = np.array(main)[np.ptp(rotations[:, main], axis=0).max(axis=-1) > MOVING]
    usual = float(np.median(turns[moving])) if len(moving) else 0.0
    seen = usual * sqrt(clip.fps / USUAL_FPS)
    whole = seen > CLEAR_JITTER or (
        seen > FAINT_JITTER and np.median(turn_whiteness[moving]) > WHITE
    )
    if whole:
        turns = np.where(turn_whiteness > WHITE, turns, np.minimum(turns, ABOVE_MEDIAN * usual))
    else:
        least = max(JOINT_JITTER, STANDS_OUT * usual)
        turns = turns * (alone & (turn_whiteness > WHITE) & (turns > least))
    shaking = (alone or whole) & (move_whiteness > WHITE) & (moves > POSITION_JITTER)
    return Noise(turns, moves * shaking)
