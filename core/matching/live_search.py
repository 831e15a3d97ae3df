"""Greedy search for the node that best suits the next second, with no sight of what follows.

Costs are as in fit.py. Moves are from the root as it faces, in leg lengths.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..math import vec
from ..math.vec import Array
from ..steps.locomotion.settings import StrideSettings
from .abilities import travelling
from .fit import FACING_COST, HORIZON_WEIGHTS, HORIZONS, Outlook
from .library import Library
from .rules import Choice

JUMP_COST = 0.05
GAP_COST = 3.0  # for the squared distance between the poses of a jump
HASTE_COST = 0.15  # for a jump straight after another, as each foot needs time to be carried across
SETTLED = 0.7  # seconds after a jump, by which that has faded
ENDING_COST = 0.06  # for a node with no ticks left, which will need another jump
HOLD_COST = 0.02  # for a held pose, so that an idle is better
OWN_BEATS = 3  # for which a node's own cost is expected to go on
TOLERATED = 0.08  # by which a better node may beat the one that plays, however long that lasts
ODD_CLIP = 1.0  # of mean oddness beyond the plainest clip's, from which a clip is left out
HURRIED = 4  # beats of poor fit that new steering counts as, so that a key is answered at once
LAST_TICKS = 2  # of a clip, on which it must be left
NEARBY = 10  # ticks from the node that plays: a jump so short would only stutter


class Match(NamedTuple):
    node: int
    held: bool  # it is a still pose, and is not to play on


class PlainChoice(Choice):
    """A choice in which the plainest clip of each gait costs nothing, since a key asks for that."""

    @classmethod
    def of(cls, choice: Choice) -> "PlainChoice":
        """Leave out the clips that are far odder than the plainest.

        A greedy search would take a sword's swing for a sudden turn, as it cannot plan a plain one.
        """
        library, allowed = choice.library, choice.allowed.copy()
        odd = _clip_means(choice, library.oddness)
        for gait in _gaits(choice):
            allowed &= ~gait | (odd <= odd[gait].min() + ODD_CLIP)
        return cls(library, allowed)

    @cached_property
    def costs(self) -> Array:
        costs = Choice(self.library, self.allowed).costs
        means = _clip_means(self, costs)
        for gait in _gaits(self):
            costs[gait] -= means[gait].min()
        return np.maximum(costs, 0.0)


def _gaits(choice: Choice) -> list[Array]:
    """List the masks of the allowed nodes that stand, walk and run, if there are any."""
    moving, running = travelling(choice.library), choice.library.running
    masks = (choice.allowed & gait for gait in (~moving, moving & ~running, moving & running))
    return [mask for mask in masks if mask.any()]


def _clip_means(choice: Choice, values: Array) -> Array:
    """Give each node the mean of a value over the allowed nodes of its track."""
    track = choice.library.track
    counts = np.bincount(track, choice.allowed).clip(1)
    means: Array = (np.bincount(track, values * choice.allowed) / counts)[track]
    return means


class GreedySearch:
    """A higher `response` makes jumps cheaper.

    A jump is paid once, and a poor fit on every beat. So a better node's lead counts once more for
    each beat that the poor fit has lasted, until that pays for a jump, as from a run to an idle.
    """

    def __init__(self, library: Library, limits: StrideSettings, response: float) -> None:
        slowest, fastest = limits.min_rate * limits.min_step, limits.max_rate * limits.max_step
        self._library, self._jump_scale = library, 1 / response
        self._outlook = Outlook(library, slowest, fastest)
        self._lengths = (library.poses**2).sum(axis=1)
        self._poor_beats = 0

    def hurry(self) -> None:
        """Answer new steering at the next search, as if a poor fit had lasted already."""
        self._poor_beats = max(self._poor_beats, HURRIED)

    def best(self, choice: Choice, node: int | None, age: float, way: tuple[Array, Array]) -> Match:
        """Return `node` if it should play on, or else the one to jump to.

        `age` is the seconds since the last jump. `way` has the wanted moves and turns at the
        HORIZONS, (3,) each. A choice that was asked for plays whatever the way.
        """
        library, nodes = self._library, choice.entries
        nodes = nodes if node is None else np.append(nodes, node)
        left = choice.ticks_left[nodes]
        costs = ENDING_COST * np.maximum(1 - left / HORIZONS[-1], 0.0)
        costs[left < LAST_TICKS] = np.inf
        holding = HOLD_COST + ENDING_COST * choice.asked_for
        if not choice.asked_for:
            costs += self._outlook(nodes, *way, np.ones(len(HORIZONS)))
            missed = np.abs(way[0]) ** 2 + FACING_COST * vec.wrap(way[1]) ** 2
            holding += missed @ HORIZON_WEIGHTS
        # Any pose is held rather than none, as where only a few frames have a tag.
        can_hold = (library.still[nodes] | ~np.isfinite(costs).any()) & (left >= 0)
        held = can_hold & (holding < costs)
        costs = np.where(held, holding, costs) + OWN_BEATS * choice.costs[nodes]
        if node is not None:
            if np.isfinite(costs[-1]):
                leads = np.maximum(costs[-1] - costs - TOLERATED, 0.0)
                self._poor_beats = (self._poor_beats + 1) * bool(leads.any())
                costs -= self._poor_beats * leads
                costs[:-1][np.abs(nodes[:-1] - node) < NEARBY] = np.inf
            costs[:-1] += self._jump_costs(node, nodes[:-1], age)
        row = int(costs.argmin())
        self._poor_beats *= bool(nodes[row] == node)
        return Match(int(nodes[row]), bool(held[row]))

    def _jump_costs(self, node: int, targets: Array, age: float) -> Array:
        poses = self._library.poses
        gaps = (self._lengths - 2 * (poses @ poses[node]))[targets] + self._lengths[node]
        haste = HASTE_COST * max(1 - age / SETTLED, 0.0)
        costs: Array = self._jump_scale * (JUMP_COST + haste + GAP_COST * gaps)
        return costs
