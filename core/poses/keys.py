"""The keys of one curve, with their handles, and how to cut a range out of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..math.vec import Array

SAME_FRAME = 1e-3  # frames; keys are stored in single precision
BISECTIONS = 40  # finds a place on a Bézier segment to well under single precision

# The rows of `Keys.points` and the columns of `Keys.styles`.
LEFT, KEY, RIGHT = range(3)
INTERPOLATION, EASING, TYPE, LEFT_TYPE, RIGHT_TYPE = range(5)
# Blender's numbers for interpolations, handle types and key types.
CONSTANT, LINEAR, BEZIER = range(3)
FREE, AUTO, VECTOR, ALIGNED, AUTO_CLAMPED = range(5)
KEYFRAME, GENERATED = 0, 5
EFFECTS = (1.70158, 0.8, 4.1)  # Blender's defaults for back, amplitude and period


@dataclass(frozen=True, eq=False)
class Keys:
    """Keys in order of time. Those that Posewright adds to an animator's are of type GENERATED."""

    points: Array  # (N, 3, 2): the frame and value of the left handle, the key and the right handle
    styles: Array  # (N, 5) integers: interpolation, easing, key type and the two handle types
    effects: Array  # (N, 3): back, amplitude and period, for the dynamic interpolations
    smoothing: int = 1  # how the curve works out its automatic handles

    @classmethod
    def at(cls, times: Array, values: Array, interpolation: int, kind: int = GENERATED) -> "Keys":
        """Make keys with level, automatic handles."""
        places = np.stack([times, values], axis=-1).astype(float)
        points = places[:, None] + np.array([[-1 / 3, 0], [0, 0], [1 / 3, 0]])
        style = interpolation, 0, kind, AUTO_CLAMPED, AUTO_CLAMPED
        return cls(points, np.tile(style, (len(places), 1)), np.tile(EFFECTS, (len(places), 1)))

    def __len__(self) -> int:
        return len(self.points)

    @property
    def times(self) -> Array:
        return self.points[:, KEY, 0]

    @property
    def values(self) -> Array:
        return self.points[:, KEY, 1]

    def take(self, rows: Array | slice | list[int]) -> "Keys":
        """Return a copy of some of the keys."""
        points, styles = self.points[rows].copy(), self.styles[rows].copy()
        return Keys(points, styles, self.effects[rows].copy(), self.smoothing)

    def within(self, first: float, last: float) -> Array:
        """Mark the keys from one frame to another, both included, (N,)."""
        return (self.times > first - SAME_FRAME) & (self.times < last + SAME_FRAME)

    def retimed(self, offset: float, scale: float = 1.0) -> "Keys":
        """Multiply the frames by `scale`, which is above 0, and then add `offset`."""
        points = self.points * [scale, 1] + [offset, 0]
        return replace(self, points=points, effects=self.effects * [1, 1, scale])

    def scaled(self, gain: float, offset: float = 0.0) -> "Keys":
        """Multiply the values by `gain`, and then add `offset`."""
        points = self.points * [1, gain] + [0, offset]
        return replace(self, points=points, effects=self.effects * [1, abs(gain), 1])

    def joined(self, *others: "Keys") -> "Keys":
        """Add other keys to these. Of several on one frame, the last that is given stays."""
        every = (self, *others)
        whole = Keys(
            np.concatenate([each.points for each in every]),
            np.concatenate([each.styles for each in every]),
            np.concatenate([each.effects for each in every]),
            self.smoothing,
        )
        order = np.argsort(whole.times, kind="stable")
        starts = np.flatnonzero(np.diff(whole.times[order], prepend=-np.inf) > SAME_FRAME)
        return whole.take(np.maximum.reduceat(order, starts)) if len(order) else whole


@dataclass(frozen=True, eq=False)
class Curve:
    """A snippet's keys on one channel, with its first frame as 0, and what they play, (frames,)."""

    keys: Keys
    played: Array

    def scaled(self, gain: float) -> "Curve":
        return Curve(self.keys.scaled(gain), self.played * gain)


def timing_of(every: Iterable[Keys]) -> Keys | None:
    """Return a key for each frame that any of these has one on, or None if there are none."""
    found = [keys for keys in every if len(keys)]
    # A lone key says nothing of how the others are interpolated, so the fullest curve goes last.
    found.sort(key=len)
    return found[0].joined(*found[1:]) if found else None


def split(keys: Keys, time: float, value: float) -> Keys | None:
    """Add a key at `time`, where the curve has this `value`, and keep the curve's shape.

    `time` is between two keys or on one. Returns None if no single key can do that, as in the
    middle of a bounce.
    """
    if keys.within(time, time).any():
        return keys
    after = int(np.searchsorted(keys.times, time))
    pair = keys.take([after - 1, after])
    how = int(pair.styles[0, INTERPOLATION])
    new = Keys.at(np.array([time]), np.array([value]), how)
    if how == BEZIER:
        controls = _split_bezier(_within_segment(pair.points.reshape(6, 2)[1:5]), time)
        halves = controls[:4], controls[3:]
        if any(np.abs(_within_segment(half) - half).max() > SAME_FRAME for half in halves):
            return None
        pair.points[0, RIGHT], new.points[0], pair.points[1, LEFT] = (
            controls[1],
            controls[2:5],
            controls[5],
        )
    elif how > BEZIER:
        return None
    return keys.joined(pair, new)


def _within_segment(controls: Array) -> Array:
    """Shorten handles that reach past the other key, as Blender does. `controls` is (4, 2)."""
    ends, length = controls[[0, 3]], controls[3, 0] - controls[0, 0]
    arms = controls[1:3] - ends
    handles = ends + arms * (length / np.maximum(np.abs(arms[:, :1]), length))
    return np.vstack([ends[0], handles, ends[1]])


def _split_bezier(controls: Array, time: float) -> Array:
    """Split (4, 2) control points at a frame, by de Casteljau's algorithm, into (7, 2)."""
    a, b, c, d = controls[:, 0].tolist()
    low, high = 0.0, 1.0
    for _ in range(BISECTIONS):
        u, v = (low + high) / 2, 1 - (low + high) / 2
        early = v**3 * a + 3 * u * v * (v * b + u * c) + u**3 * d < time
        low, high = (u, high) if early else (low, u)
    rows = [controls]
    for _ in range(3):
        rows.append(rows[-1][:-1] + low * np.diff(rows[-1], axis=0))
    return np.array([*(row[0] for row in rows), *(row[-1] for row in rows[2::-1])])


def cut(keys: Keys, played: Array) -> Keys:
    """Keep the keys from frame 0 to the last of `played`, (frames,), which is what they play.

    An end that falls between two keys gets a key that keeps the curve's shape. Where that cannot
    be done, each frame from that end to the nearest key gets one. A curve that is level throughout
    and has no key in the range gives no keys.
    """
    frames = np.arange(len(played), dtype=float)
    inside = keys.times[keys.within(0, frames[-1])]
    if not len(inside) and not np.ptp(played):
        return keys.take(slice(0))
    first, last = (inside[0], inside[-1]) if len(inside) else (np.inf, -np.inf)
    for end, gap in ((0, frames < first - SAME_FRAME), (-1, frames > last + SAME_FRAME)):
        between = keys.times[0] < frames[end] < keys.times[-1]
        if between and (found := split(keys, frames[end], played[end])) is not None:
            keys = found
        elif between or (gap.any() and np.abs(played[gap] - keys.values[end]).max() > 0):
            keys = keys.joined(Keys.at(frames[gap], played[gap], LINEAR))
            if end and len(inside):  # its easing was meant for the whole way to the next key
                keys.styles[keys.within(last, last), INTERPOLATION] = LINEAR
    return keys.take(keys.within(0, frames[-1]))


def held_to(keys: Keys, first: float | None, last: float | None) -> Keys:
    """Add keys that hold the first key's value from frame `first`, and the last one's to `last`."""
    if first is not None and keys.times[0] > first + SAME_FRAME:
        how = _level_interpolation(keys, 0, LEFT)
        keys = keys.joined(Keys.at(np.array([first]), keys.values[:1], how))
    if last is not None and keys.times[-1] < last - SAME_FRAME:
        keys, onward = keys.take(slice(None)), int(keys.styles[-1, INTERPOLATION])
        keys.styles[-1, INTERPOLATION] = _level_interpolation(keys, -1, RIGHT)
        keys = keys.joined(Keys.at(np.array([last]), keys.values[-1:], onward))
    return keys


def _level_interpolation(keys: Keys, row: int, side: int) -> int:
    """Return a key's interpolation if that is level on its way to an equal key, or else LINEAR."""
    how = int(keys.styles[row, INTERPOLATION])
    level = how < BEZIER or (how == BEZIER and keys.points[row, side, 1] == keys.values[row])
    return how if level else LINEAR


def without_holds(keys: Keys) -> Keys:
    """Drop the keys that `held_to` added, and a lone generated key."""
    wanted, made = np.ones(len(keys), bool), keys.styles[:, TYPE] == GENERATED
    for end, inner in ((0, slice(0, 2)), (-1, slice(-2, None))) if len(keys) else ():
        pair = keys.take(inner)
        curved = len(pair) > 1 and pair.styles[0, INTERPOLATION] == BEZIER
        heights = pair.points.reshape(-1, 2)[1:5, 1] if curved else pair.values
        wanted[end] &= not (made[end] and not np.ptp(heights))
    return keys.take(wanted)


def repeated(keys: Keys, gain: float, first: float, last: float) -> Keys:
    """Repeat a cycle's keys to cover the frames from `first` to `last`, adding `gain` each time."""
    start, period = keys.times[0], np.ptp(keys.times)
    numbers = np.arange(np.floor((first - start) / period), np.ceil((last - start) / period))
    cycles = [keys.retimed(number * period).scaled(1.0, number * gain) for number in numbers]
    for before, after in pairwise(cycles):  # the key that they share leads in as the first ends
        after.points[0, LEFT] = before.points[-1, LEFT]
    return cycles[0].joined(*cycles[1:])


def with_hold(keys: Keys, time: float, length: float) -> Keys:
    """Hold the value of the key at `time` for `length` frames, and move all that follows later."""
    row = int(np.flatnonzero(keys.within(time, time))[0])
    before, after = keys.take(slice(row + 1)), keys.take(slice(row, None)).retimed(length)
    stepped = before.styles[-1, INTERPOLATION] == CONSTANT
    before.styles[-1, [INTERPOLATION, TYPE]] = CONSTANT if stepped else LINEAR, GENERATED
    return before.joined(after)
