"""Find dropped frames and spikes, and fill them with the motion around them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.time_filter import runs
from ..math.vec import Array
from .noise import Signals, jitter_of, rotation_signals

MIN_FRAMES = 12  # fewer show no usual motion to compare with
SAME = 1e-5  # radians or leg lengths: two poses that differ by less are one row of a file
LONGEST_DROP = 1.0  # seconds; a pose that is held for longer is meant
LONGEST_SPIKE = 0.2  # seconds; a joint that is away for longer has gone there

# A jump is a step from one frame to the next that the steps around it do not explain.
AROUND = 4  # steps on either side
LEAST_TURN = np.radians(15)  # a smaller jump is not told from an impact
LEAST_MOVE = 0.06  # leg lengths
OVER_NOISE = 7.0  # standard deviations of a joint's jitter
OVER_MOTION = 4.0  # times the joint's usual step nearby
OVER_CHANGE = 5.0  # or times the usual change from one step to the next, if that is less
SUDDEN = 0.3  # of a jump: a step before the jump out, or after the jump back, that leads into it
OVER_LEAST = 3.0  # times the least jump, for a spike that is long or is on an end frame
RETURNS = 0.5  # of the jumps out and back: a spike ends nearer than this to where it was heading
WHOLE_BODY = 0.4  # of the moving main joints; if as many jump, the rest were lost too
CATCH_UP = 0.7  # of the steps on either side; a smaller jump out of a hold is an ease
OUT_OF_STEP = 1.5  # times the usual step, for a jump to the rest pose
MOVING = 0.06  # radians a second, for the mean joint; a slower body may well stand still


@dataclass(frozen=True, eq=False)
class Glitches:
    """The poses of a clip that are not to be trusted."""

    dropped: Array  # (F,) bool: the whole pose is lost
    frozen: Array  # (F,) bool: those of them that repeat the frame before
    turned: Array  # (F, B) bool: a spike in that bone's rotation
    moved: Array  # (F, B) bool: or in its position

    @property
    def spikes(self) -> Array:
        """Return a mask, (F, B), of the spikes on frames that are not dropped."""
        spikes: Array = (self.turned | self.moved) & ~self.dropped[:, None]
        return spikes


class _Jump(NamedTuple):
    frame: int  # from which it jumps
    size: float
    usual: Array  # (D,) the step that was to be expected


def find_glitches(signals: Signals, main: list[int]) -> Glitches:
    """Find a clip's glitches. The `main` bones judge whether a whole pose is lost."""
    turns, moves, fps = signals.turns, signals.moves, signals.fps
    count, bones = turns.shape[:2]
    if count < MIN_FRAMES:
        return Glitches(*np.zeros((2, count), bool), *np.zeros((2, count, bones), bool))
    turning, travelling = (vec.norm(np.diff(x, axis=0)) for x in (turns, moves))
    steps = turning[:, main] + travelling[:, main]
    zeroed = _zeroed(turns[:, main], steps, fps)
    frozen = _frozen(turning[:, main].mean(axis=1), steps, fps) & ~zeroed
    dropped = zeroed | frozen
    if dropped.any():
        rotations, moves = _filled_poses(turns / 2, moves, dropped[:, None], dropped[:, None])
        turns = rotation_signals(rotations)
        turning, travelling = (vec.norm(np.diff(x, axis=0)) for x in (turns, moves))
    longest = max(round(LONGEST_SPIKE * fps), 1)
    turned = _spikes(turns, turning, LEAST_TURN, longest)
    moved = _spikes(moves, travelling, LEAST_MOVE, longest)
    # A body that is thrown about on an end frame, or as a joint spikes, has lost its pose too.
    ends = np.isin(np.arange(count), (0, count - 1))
    dropped |= moved[:, main].any(axis=1) & (ends | turned[:, main].any(axis=1))
    dropped |= ends & turned[:, main[0]]
    moving = max(int((steps.max(axis=0) > SAME).sum()), 2 / WHOLE_BODY)
    dropped |= turned[:, main].sum(axis=1) >= WHOLE_BODY * moving
    return Glitches(dropped, frozen, turned, moved)


def repaired(clip: Clip, glitches: Glitches) -> Clip:
    """Fill each glitch with a cubic that joins the good frames on either side of it."""
    turned, moved = (each | glitches.dropped[:, None] for each in (glitches.turned, glitches.moved))
    if not (turned.any() or moved.any()):
        return clip
    return clip.from_local(*_filled_poses(*clip.local(), turned, moved))


def refilled(clip: Clip, glitches: Glitches, calm: Clip) -> Clip:
    """Fill each glitch from a `calm` version of the clip, whose slopes jitter has not swung."""
    poses, filled = clip.local(), repaired(calm, glitches).local()
    for own, new, bad in zip(poses, filled, (glitches.turned, glitches.moved), strict=True):
        np.copyto(own, new, where=(bad | glitches.dropped[:, None])[..., None])
    return clip.from_local(*poses)


def _zeroed(turns: Array, steps: Array, fps: float) -> Array:
    """Mark the frames, (F,), on which the body jumps to its rest pose, as a row of zeros gives.

    Its root is not asked, as an importer may have turned that upright.
    """
    found = np.zeros(len(turns), bool)
    resting = (vec.norm(turns[..., 1:]) < SAME).sum(axis=1) >= steps.shape[1] - 1
    if not resting.any() or resting.mean() > 0.5:
        return found
    pace = steps.mean(axis=1)
    usual = np.quantile(pace[pace > SAME], 1 / 3) if pace.max() > SAME else 0.0
    for first, after in runs(resting):
        edges = pace[[step for step in (first - 1, after - 1) if 0 <= step < len(pace)]]
        jumps = edges.min() > max(OUT_OF_STEP * usual, LEAST_TURN / 2)
        found[first:after] = jumps and after - first <= LONGEST_DROP * fps
    return found


def _frozen(pace: Array, steps: Array, fps: float) -> Array:
    """Mark the frames, (F,), that repeat the one before while the motion goes on behind them."""
    found, repeats = np.zeros(len(pace) + 1, bool), steps.max(axis=1) < SAME
    for first, after in runs(repeats):
        if first == 0 or after == len(pace) or after - first > LONGEST_DROP * fps:
            continue
        # An animator eases into a hold and out of it. A capture stops dead, and jumps to catch up.
        before, jump, following = pace[first - 1], pace[after], pace[after + 1 : after + 2].sum()
        abrupt = before > MOVING / fps and jump > CATCH_UP * max(before, following)
        found[first + 1 : after + 1] = abrupt
    return found


def _spikes(x: Array, lengths: Array, least: float, longest: int) -> Array:
    """Mark, (F, N), where (F, N, D) vectors jump away and come back within `longest` frames.

    `lengths`, (F - 1, N), are those of their steps.
    """
    found = np.zeros(x.shape[:2], bool)
    if not len(columns := np.flatnonzero(lengths.max(axis=0) > least)):
        return found
    x, lengths = x[:, columns], lengths[:, columns]
    steps = np.diff(x, axis=0)
    limits = np.maximum(least, OVER_NOISE * jitter_of(x))
    at, of = np.nonzero(lengths > limits)
    near = np.abs(at[:, None] + np.arange(-AROUND, AROUND + 1))
    near = np.minimum(near, 2 * (len(steps) - 1) - near)
    around = steps[near, of[:, None]]
    usual = np.median(around[:, AROUND // 2 : -(AROUND // 2)], axis=1)
    sizes = vec.norm(steps[at, of] - usual)
    speed = np.median(vec.norm(around), axis=1)
    changes = np.sort(vec.norm(np.diff(around, axis=1)), axis=1)
    change = changes[:, AROUND - 1]  # the largest that is not one of a spike's own four
    jumps = sizes > np.maximum(limits[of], np.minimum(OVER_MOTION * speed, OVER_CHANGE * change))
    for column in np.unique(of[jumps]):
        own = jumps & (of == column)
        listed = [_Jump(*each) for each in zip(at[own], sizes[own], usual[own], strict=True)]
        found[:, columns[column]] = _excursions(x[:, column], listed, least, longest)
    return found


def _excursions(x: Array, jumps: list[_Jump], least: float, longest: int) -> Array:
    """Pair the jumps of one (F, D) vector, and mark the frames, (F,), between each pair.

    A vector of four is a rotation, which is the same when negated.
    """
    found, steps = np.zeros(len(x), bool), np.diff(x, axis=0)

    def sudden(jump: _Jump, side: int) -> bool:
        beside = steps[np.clip(jump.frame + side, 0, len(steps) - 1)]
        on_end = not 0 <= jump.frame + side < len(steps)
        return bool(on_end or vec.norm(beside - jump.usual) < SUDDEN * jump.size)

    def returns(out: _Jump, back: _Jump) -> bool:
        frames, size = back.frame - out.frame, min(out.size, back.size)
        start, end = x[out.frame], x[back.frame + 1]
        sign = -1 if len(start) == 4 and start @ end < 0 else 1
        missed = vec.norm(sign * end - start - (frames + 1) * (out.usual + sign * back.usual) / 2)
        large = frames == 1 or size > OVER_LEAST * least
        return bool(large and missed < RETURNS * size and sudden(out, -1) and sudden(back, 1))

    for index, out in enumerate(jumps):
        if found[out.frame] or found[out.frame + 1]:
            continue
        later = (
            j for j in jumps[index + 1 : index + 1 + longest] if j.frame <= out.frame + longest
        )
        if back := next((each for each in later if returns(out, each)), None):
            found[out.frame + 1 : back.frame + 1] = True
        elif out.size > OVER_LEAST * least:  # a spike on an end frame has only one jump
            found[0] |= out.frame == 0 and sudden(out, 1)
            found[-1] |= out.frame == len(steps) - 1 and sudden(out, -1)
    return found


def _filled_poses(
    rotations: Array, positions: Array, turned: Array, moved: Array
) -> tuple[Array, Array]:
    """Fill the local poses where the masks, (F, B) or (F, 1), are set."""
    turned, moved = (np.broadcast_to(each, positions.shape[:2]) for each in (turned, moved))
    rotations, positions = rotations.copy("K"), positions.copy("K")
    for bone in np.flatnonzero(turned.any(axis=0) & ~turned.all(axis=0)):
        bad = turned[:, bone]
        rotations[bad, bone] = quat.normalize(_cubic(quat.continuous(rotations[~bad, bone]), bad))
    for bone in np.flatnonzero(moved.any(axis=0) & ~moved.all(axis=0)):
        bad = moved[:, bone]
        positions[bad, bone] = _cubic(positions[~bad, bone], bad)
    return rotations, positions


def _cubic(values: Array, bad: Array) -> Array:
    """Interpolate the (G, D) `values` of the good frames on the `bad` ones, a mask of (F,).

    It is a Hermite spline. Past either end it carries on, and slows to a stop.
    """
    good, wanted = np.flatnonzero(~bad), np.flatnonzero(bad)
    following, last = np.searchsorted(good, wanted), len(good) - 1
    a, b = np.clip(following - 1, 0, last), np.clip(following, 0, last)
    span = (good[b] - good[a])[:, None]
    # A slope is taken over a quarter of the gap, or jitter would swing a long one wide.
    reach = np.maximum(span[:, 0] // 4, 1)
    before, after = np.maximum(a - reach, 0), np.minimum(b + reach, last)
    into, out = (
        (values[j] - values[i]) / np.maximum(good[j] - good[i], 1)[:, None]
        for i, j in ((before, a), (b, after))
    )
    gone = (wanted - good[a])[:, None]
    t, change = gone / np.maximum(span, 1), values[b] - values[a]
    bulge = (1 - t) * (span * into - change) - t * (span * out - change)
    beyond = np.where(gone > 0, into, out) * AROUND * np.tanh(gone / AROUND)
    filled: Array = values[a] + np.where(span > 0, t * change + t * (1 - t) * bulge, beyond)
    return filled
