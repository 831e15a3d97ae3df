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
MAX_SAMPLES = 200  # frames that are measured, so that long clips cost no more
LARGEST_CHANGE = 2.5  # times the median; a larger difference is an impact, and counts as this
LEAST_SHARE = 0.3  # of the mean power, for the quietest direction, which turns as the joint does
WHITE = 0.9  # of the lower order's measure; motion falls off faster from one order to the next

# Radians on each axis, for the median joint.
CLEAR_JITTER = np.radians(0.7)  # a sprint at 30 frames a second measures up to 0.5
FAINT_JITTER = np.radians(0.35)  # a studio's capture has less; this much counts only if it is white
USUAL_BONES = 21  # main ones; fewer measure less surely, so faint jitter must be as much larger
ABOVE_CALM = 1.4  # times a calm joint's; the median is more if most joints are in fast legs
USUAL_FPS = 30  # at which those hold; at a higher rate, less jitter hides a foot's rest
JOINT_JITTER = np.radians(0.8)  # of one joint in a body that is otherwise calm
STANDS_OUT = 4.0  # times the median joint's, which that one must also have
ABOVE_MEDIAN = 1.3  # a joint that measures more, and is not white, is only moving fast
POSITION_JITTER = 0.0015  # leg lengths on each axis

# A wobble is slow, and shows where a body is otherwise steady: across the hinges of calm joints.
WOBBLE_STEP = 0.1  # seconds between the frames that are compared
WOBBLE_ORDER = 4
MIN_WOBBLE_TIME = 2.0  # seconds; a shorter clip has too few swings to tell
LEAST_WOBBLE = np.radians(0.25)  # as it is measured; a studio's capture of a walk has half of this
MOTION_LEAK = 0.003  # seconds: times the median joint's speed, it is what fast motion adds to that
OVER_WHITE = 1.2  # times the white noise, which measures as a wobble too
CALMEST = 0.3  # of the measure; a wobble spares no joint, so one calm knee or elbow rules it out
WOBBLE_GAIN = 1.7  # the whole wobble, for each unit that is measured
NORMAL_MEDIAN = 0.675  # of the size of a unit normal deviate

MOVING = 1e-5  # radians or leg lengths; less is rounding


@dataclass(frozen=True, eq=False)
class Noise:
    """The standard deviation of each bone's white noise on one axis, or 0 if it has none."""

    rotation: Array  # (B,) in radians, from its parent
    position: Array  # (B,) in leg lengths, from its parent
    wobble: float = 0.0  # that of the slow noise on every joint, in radians


@dataclass(frozen=True, eq=False)
class Signals:
    """The pose of each bone from its parent, as vectors that change smoothly with it."""

    turns: Array  # (F, B, 4), in which a small distance is an angle
    moves: Array  # (F, B, 3) in leg lengths
    fps: float

    @classmethod
    def of(cls, clip: Clip, size: float) -> "Signals":
        """Read a clip whose leg has the length `size`."""
        rotations, positions = clip.local()
        return cls(rotation_signals(rotations), positions / size, clip.fps)


def main_bones(body: Body) -> list[int]:
    """List the bones that pose the trunk, the head and the limbs, parents first.

    Stand-ins are left out, as they were not captured.
    """
    skeleton = body.skeleton
    return [b for b in skeleton.with_ancestors(body.roles.values()) if b not in skeleton.stand_ins]


def jitter_of(x: Array, order: int = ORDER) -> Array:
    """Measure the white noise on one axis of (F, N, D) vectors that vary in three directions."""
    lengths = np.sort(vec.norm(_differences(x, order)), axis=0)
    calm: Array = lengths[int(CALM_SHARE * len(lengths))] / CALM_LENGTH
    return calm


def evening_out(x: Array) -> Array:
    """Return matrices, (N, D, D), that make the jitter of (F, N, D) vectors even all round.

    Noise in Euler angles is uneven near gimbal lock, and a camera's is worst in depth.
    """
    changes = _differences(x, ORDER).swapaxes(0, 1)
    lengths = vec.norm(changes)[..., None]
    most = LARGEST_CHANGE * np.median(lengths, axis=1, keepdims=True)
    changes = changes * np.minimum(most / np.maximum(lengths, MOVING), 1.0)
    powers, axes = np.linalg.eigh(changes.swapaxes(1, 2) @ changes)
    shares = 3 * powers / np.maximum(powers.sum(axis=1, keepdims=True), MOVING**2)
    return np.asarray(axes / np.sqrt(np.maximum(shares, LEAST_SHARE))[:, None])


def rotation_signals(rotations: Array) -> Array:
    """Turn (F, N, 4) rotations into smooth vectors in which a small distance is an angle."""
    return 2 * quat.continuous(rotations)


def measure_noise(signals: Signals, main: list[int]) -> Noise:
    """Measure each bone's jitter. The `main` bones judge whether the whole body has any."""
    rotations, fps = signals.turns, signals.fps
    if len(rotations) < MIN_FRAMES:
        return Noise(*np.zeros((2, rotations.shape[1])))
    (turns, turn_whiteness), (moves, move_whiteness) = (
        (level := jitter_of(x), level / np.maximum(jitter_of(x, LOWER_ORDER), MOVING))
        for x in (rotations, signals.moves)
    )
    alone = len(rotations) >= MIN_FRAMES_ALONE
    moving = np.array(main)[np.ptp(rotations[:, main], axis=0).max(axis=-1) > MOVING]
    usual = float(np.median(turns[moving])) if len(moving) else 0.0
    calm = float(np.quantile(turns[moving], CALM_SHARE)) if len(moving) else 0.0
    seen = min(usual, ABOVE_CALM * calm) * sqrt(fps / USUAL_FPS)
    faint = FAINT_JITTER * max(USUAL_BONES / len(main), 1.0)
    whole = seen > CLEAR_JITTER or (seen > faint and np.median(turn_whiteness[moving]) > WHITE)
    if whole:
        turns = np.where(turn_whiteness > WHITE, turns, np.minimum(turns, ABOVE_MEDIAN * usual))
    else:
        least = max(JOINT_JITTER, STANDS_OUT * usual)
        turns = turns * (alone & (turn_whiteness > WHITE) & (turns > least))
    shaking = (alone or whole) & (move_whiteness > WHITE) & (moves > POSITION_JITTER)
    wobble = _wobble(rotations[:, moving], fps, usual) if 2 * len(moving) > len(main) else 0.0
    return Noise(turns, moves * shaking, wobble)


def _wobble(x: Array, fps: float, white: float) -> float:
    """Measure the slow noise that (F, N, 4) rotation signals share, beyond their `white` noise."""
    step = max(round(WOBBLE_STEP * fps), 1)
    if len(x) < max(MIN_WOBBLE_TIME * fps, MIN_FRAMES) or x.shape[1] < 2:
        return 0.0
    changes = _differences(x, WOBBLE_ORDER, step).swapaxes(0, 1)
    # A rotation has no motion at all along the first axis, so the second is its steadiest.
    steadiest = np.linalg.eigh(changes.swapaxes(1, 2) @ changes)[1][..., 1:2]
    levels = np.median(np.abs(changes @ steadiest), axis=(1, 2)) / NORMAL_MEDIAN
    level = float(np.quantile(levels, CALM_SHARE))
    speed = float(np.median(vec.norm(_differences(x, 1, step)))) * sqrt(2) * fps / step
    if levels.min() < CALMEST * level:
        return 0.0
    if level < max(LEAST_WOBBLE + MOTION_LEAK * speed, OVER_WHITE * white):
        return 0.0
    return WOBBLE_GAIN * sqrt(level**2 - white**2 / 2)


def _differences(x: Array, order: int, step: int = 1) -> Array:
    """Sample the differences of a signal, scaled so that white noise keeps its deviation."""
    count = len(x) - order * step
    starts = np.linspace(0, count - 1, min(count, MAX_SAMPLES)).astype(int)
    change = sum((-1) ** k * comb(order, k) * x[starts + k * step] for k in range(order + 1))
    return np.asarray(change / sqrt(comb(2 * order, order)))
