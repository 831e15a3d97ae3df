"""Turn sampled channels into sparse splines, so that points which they move stay within limits.

The rig is a black box, so it may have any constraints. Nudging each channel shows how far it moves
each point, and that gives each channel a first allowance. The fitted channels are then played, and
wherever a point strays, the channels that are most to blame are allowed less and fitted again.

All channels that move a planted point get the same keys. Their errors then cancel at that point,
as their motions do, where errors of their own would add up and make it swim.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

import numpy as np

from ..math import vec
from ..math.time_filter import runs
from ..math.vec import Array
from .key_frames import KeyChooser, group_errors
from .spline import Spline

# Takes the (F, C) values of all groups, and a mask of N frames. Gives (N, P, 3) points on those.
Player: TypeAlias = Callable[[Array, Array], Array]

MARGIN = 0.98  # of each bound is used, as whatever plays the splines may round them
PROBES = 3  # poses in which each channel is nudged
FIRST_SHARE = 0.8  # of a point's limit that one group may use at first; the others add to it
FAINT = 0.02  # of a point's limit; a group that moves it less at its own tolerance has no say
BLAME = 0.5  # a group is tightened if it adds this share of what the worst group adds
TIGHTEN = 0.8  # beyond what would just do, since each round plays the rig again
PRUNED_ROUNDS = 2  # these add keys in clusters; later pruning would only make new strays
PATIENT_ROUNDS = 10  # after these, ever more groups are blamed, in case the nudges missed the cause
MOST_ROUNDS = 30
HELD = 1e-3  # of a group's tolerance; a smaller change is rounding
SHORTEST_HOLD = 3  # frames


@dataclass(frozen=True, eq=False)
class Group:
    """Channels that share their key frames, such as the four of a quaternion."""

    values: Array  # (F, N)
    tolerance: float  # the furthest that they may stray whatever they move, in their own unit
    loops: bool = False  # the last frame leads into the first, so both get one slope


@dataclass(frozen=True, eq=False)
class Bounds:
    """Where P points belong, and how far they may be from there."""

    paths: Array  # (F, P, 3)
    distances: Array  # (P,)
    planted: Array  # (F, P) bool
    planted_distance: float
    planted_step: float  # how much further than before a planted point may go in one frame

    def excess(self, paths: Array) -> Array:
        """Return the error of (F, P, 3) paths as a multiple of what is allowed, (F, P)."""
        allowed = np.where(self.planted, self.planted_distance, self.distances)
        found: Array = vec.norm(paths - self.paths) / allowed
        steps = vec.norm(np.diff(paths, axis=0)) - vec.norm(np.diff(self.paths, axis=0))
        steps *= self.planted[1:] & self.planted[:-1]
        # A step counts against whichever of its two frames is further off.
        later = found[1:] > found[:-1]
        found[1:] = np.maximum(found[1:], steps * later / self.planted_step)
        found[:-1] = np.maximum(found[:-1], steps * ~later / self.planted_step)
        return found


def reduce_groups(
    times: Array,
    groups: Sequence[Group],
    play: Player,
    bounds: Bounds,
    shared_frames: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> list[Spline]:
    """Fit a spline to each group, such that `play` keeps each point within its bounds.

    `times` is (F,) in frames, with F at least 2. With `shared_frames`, all groups get the same
    keys. A bound that even a key on every frame does not meet is left unmet, so measure the result.
    """
    levers = _levers(groups, play, bounds.paths)
    tolerances = np.array([group.tolerance for group in groups])
    reach = levers / bounds.distances
    carried = (reach * tolerances[:, None] > FAINT) & bounds.planted.any(axis=0)
    labels = np.zeros(len(groups), int) if shared_frames else _linked(carried)
    allowed = 1 / np.maximum(reach.max(axis=1) / FIRST_SHARE, 1 / tolerances)
    exact_holds = carried.any(axis=1) | (not shared_frames)
    fit = _Fit(times, groups, labels, allowed, exact_holds)

    paths, frames = bounds.paths.copy(), np.ones(len(times), bool)
    for turn in count():
        progress(1 - 0.7 * 0.8**turn)
        paths[frames] = play(fit.samples, frames)
        excess, errors = bounds.excess(paths) / MARGIN, fit.errors()
        patience = float(np.clip(2 - turn / PATIENT_ROUNDS, 0, 1))
        strays, points = np.nonzero(_peaks(excess) if patience else excess > 1)
        errors = errors[strays]
        if turn == MOST_ROUNDS or not errors.any():
            break
        added = errors * levers[:, points].T
        blamed = (added >= BLAME * patience * added.max(axis=1, keepdims=True)) & (errors > 0)
        less = errors * TIGHTEN * patience / excess[strays, points, None]
        np.minimum.at(fit.allowed, strays, np.where(blamed, np.maximum(less, 1e-12), np.inf))
        before = fit.samples.astype(np.float32)
        fit.update(blamed.any(axis=0), prune=turn < PRUNED_ROUNDS)
        frames = (before != fit.samples.astype(np.float32)).any(axis=1)
        frames[strays] = True
    return fit.splines


def _peaks(excess: Array) -> Array:
    """Mark where each point is out of bounds, and further so than on the frames beside."""
    padded = np.pad(excess, ((1, 1), (0, 0)))
    peaks: Array = (excess > 1) & (excess >= padded[:-2]) & (excess >= padded[2:])
    return peaks


def _linked(carried: Array) -> Array:
    """Label each group, (G,), such that those which carry one point, (G, P), have one label."""
    labels = np.arange(len(carried))
    for carriers in carried.T[carried.any(axis=0)]:
        labels[np.isin(labels, labels[carriers])] = labels[carriers][0]
    return labels


class _Fit:
    """The groups side by side as columns, with the keys that they have so far.

    Groups with the same label share their keys. Those with `exact_holds` get a key at each end of
    a hold, which keeps them quite still in it.
    """

    def __init__(
        self,
        times: Array,
        groups: Sequence[Group],
        labels: Array,
        allowed: Array,
        exact_holds: Array,
    ) -> None:
        self._times, self._labels = times, labels
        self._values, self._owners = _columns(groups)
        self.samples, self.allowed = self._values.copy(), np.tile(allowed, (len(times), 1))
        self._splines: dict[int, Spline] = {}
        self._needed, pinned = np.zeros((len(groups), len(times)), bool), []
        self._needed[:, [0, -1]] = True
        for group, label, exact in zip(groups, labels, exact_holds, strict=True):
            held = _holds(group)
            self._needed[label, runs(held & exact)] = True
            pinned.append(_pinned_slopes(times, group, held))
        self._pinned, self._keyed = np.concatenate(pinned, axis=1), self._needed.copy()
        self.update(np.ones(len(groups), bool), prune=True)

    @property
    def splines(self) -> list[Spline]:
        return [self._splines[group] for group in range(len(self._labels))]

    def errors(self) -> Array:
        """Return how far each group is off on each frame, (F, G)."""
        return group_errors(self.samples - self._values, self._owners)

    def update(self, changed: Array, prune: bool) -> None:
        """Fit the groups of a mask, (G,), again within what they are allowed."""
        for label in np.unique(self._labels[changed]):
            members = self._labels == label
            columns = members[self._owners]
            owners, values = self._owners[columns], self._values[:, columns]
            chooser = KeyChooser(
                self._times, values, owners, self.allowed[:, members], self._pinned[:, columns]
            )
            keyed = chooser.refined(self._keyed[label])
            self._keyed[label] = chooser.pruned(keyed, self._needed[label]) if prune else keyed
            spline, self.samples[:, columns] = chooser.fit(self._keyed[label])
            for group in np.flatnonzero(members).tolist():
                self._splines[group] = spline.channels(owners == group)


def _columns(groups: Sequence[Group]) -> tuple[Array, Array]:
    """Return all the groups' values, (F, C), and the number of each column's group, (C,)."""
    owners = np.repeat(np.arange(len(groups)), [group.values.shape[1] for group in groups])
    return np.concatenate([group.values for group in groups], axis=1), owners


def _holds(group: Group) -> Array:
    """Return the mask, (F - 1,), of frames from which the group stays as it is until the next."""
    held: Array = np.abs(np.diff(group.values, axis=0)).max(axis=1) < HELD * group.tolerance
    for first, after in runs(held):
        drift = np.ptp(group.values[first : after + 1], axis=0).max()
        held[first:after] = after - first >= SHORTEST_HOLD and drift < HELD * group.tolerance
    return held


def _pinned_slopes(times: Array, group: Group, held: Array) -> Array:
    """Return the slopes, (F, N), that holds and the seam of a loop need, and NaN elsewhere."""
    values, level = group.values, np.append(held, False) | np.append(False, held)
    pinned = np.full(values.shape, np.nan)
    if group.loops:
        rise = values[1] - values[0] + values[-1] - values[-2]
        pinned[[0, -1]] = rise / (times[1] - times[0] + times[-1] - times[-2])
        level[[0, -1]] = level[0] or level[-1]
    pinned[level] = 0.0
    return pinned


def _levers(groups: Sequence[Group], play: Player, paths: Array) -> Array:
    """Measure the furthest that each point moves for a unit change of each group: (G, P).

    No frame depends on another, so each frame that is played tries a different channel.
    """
    original, owners = _columns(groups)
    frames, channels = original.shape
    nudges = np.array([group.tolerance for group in groups])[owners] / 4
    tried = np.tile(np.arange(channels), PROBES)
    plays = -(-len(tried) // frames)
    levers = np.zeros((len(groups), paths.shape[1]))
    for first in range(plays):
        columns = tried[first::plays]
        rows = np.arange(len(columns)) * frames // len(columns)
        values, mask = original.copy(), np.zeros(frames, bool)
        values[rows, columns] += nudges[columns]
        mask[rows] = True
        moved = vec.norm(play(values, mask) - paths[rows]) / nudges[columns, None]
        np.maximum.at(levers, owners[columns], moved)
    return levers
