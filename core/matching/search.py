"""Beam search for the clips that best take the character along a whole course.

A state is a node of the library with a place and a heading, since a search that sees only
velocities drifts metres from its path. On each beat a state plays on or jumps, at each play rate.
Its stride and steering are then the least-squares answer to the error that it has.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..math import vec
from ..math.vec import Array
from ..steps.locomotion.settings import StrideSettings
from .course import Course
from .fit import (
    BEAT,
    FACING_COST,
    HORIZONS,
    SMALL_MOVE,
    STEER_COST,
    Outlook,
    gain_cost,
    limited,
)
from .library import Library
from .wanted import LEAD_IN, LEAST_BEATS, SETTLED, Wanted

WIDTH = 200  # states that are kept
OTHER_CLIPS = 40  # of which the best state is kept too
TARGETS = 1200  # nodes that suit the way best, to which they may jump
JUMPS = 300  # of those, the ones that are tried
CELL = (2, 0.1, 0.15)  # ticks, leg lengths and radians within which only the best state is kept

JUMP_COST = 0.04
GAP_COST = 7.0  # for the squared distance between the poses of a jump
WIDE_GAP = 0.12  # leg lengths beyond which that grows only in step, or no gait would ever change
HASTE_COST = 0.02  # for each beat by which a jump comes sooner than SETTLED
RATE_COST = 0.08  # for the squared change of play rate from the clip's own, and from the last beat
HOLD_COST = 0.004  # for a beat on a held pose, so that an idle is better
RULE_COST = 10.0  # for a beat on a node that may not play

CATCH_UP = 0.3  # of its error, that a state tries to make good in one beat
STEADINESS = 0.6  # how much a gain keeps to the last beat's, against the move that is wanted
STEER_SHARE = 0.6  # of the turn that is lacking, that steering makes
MOST_STEER = 0.5  # radians in a beat
PIVOTING = 0.15  # radians of that, at which short steps cost half as much, as a body turns in them
MOST_LAG = 0.7  # leg lengths: a state that cannot keep up is dragged, or it would cut corners
CLIMB_RATES = (0.6, 2.4)  # the play rates on stairs, where the treads set the step


@dataclass(frozen=True, eq=False)
class States:
    """Arrays have a row for each state. In a result they have one for each beat, and the start."""

    node: Array  # as it is after the beat
    place: Array
    heading: Array
    cost: Array
    age: Array  # beats since its last jump
    # What it did in the beat.
    parent: Array  # the state that it came from
    entered: Array  # the node that it started on
    jumped: Array
    ticks: Array  # that it played
    stride: Array
    slip: Array
    steer: Array

    def __getitem__(self, rows: Any) -> "States":
        return States(*(getattr(self, each.name)[rows] for each in fields(self)))


def search(library: Library, course: Course, limits: StrideSettings, response: float) -> States:
    """Return the best state at the start and after each beat.

    A higher `response` makes jumps cheaper.
    """
    beam = _Beam(library, Wanted(library, course), limits, response)
    states = beam.start()
    history = [states]
    for beat in range(beam.wanted.beats):
        states = beam.step(states, beat)
        history.append(states)
        if beat % _SETTLE_EVERY == _SETTLE_EVERY - 1:
            _drop_dead_ends(history, 2 * _SETTLE_EVERY)
    row, best = int(states.cost.argmin()), []
    for states in reversed(history):
        best.append(states[row : row + 1])
        row = int(states.parent[row])
    columns = ([getattr(each, f.name) for each in reversed(best)] for f in fields(States))
    return States(*map(np.concatenate, columns))


_SETTLE_EVERY = 64  # beats


def _drop_dead_ends(history: list[States], beats: int) -> None:
    """Forget the states of the last beats that led to none of the present ones, to save memory."""
    for index in range(len(history) - 1, max(len(history) - 1 - beats, 0), -1):
        alive, history[index].parent[:] = np.unique(history[index].parent, return_inverse=True)
        history[index - 1] = history[index - 1][alive]


class _Beam:
    def __init__(
        self, library: Library, wanted: Wanted, limits: StrideSettings, response: float
    ) -> None:
        self.library, self.wanted, self.limits = library, wanted, limits
        self.jump_scale = 1 / response
        slowest, fastest = limits.min_rate * limits.min_step, limits.max_rate * limits.max_step
        self.outlook = Outlook(library, slowest, fastest, wanted.widest)
        self.rates, self.climb_rates = (
            _rates(limits.min_rate, limits.max_rate),
            _rates(*CLIMB_RATES),
        )
        self.lengths = (library.poses**2).sum(axis=1)

    def start(self) -> States:
        wanted, choice = self.wanted, self.wanted.choices[0]
        nodes = wanted.lane[:1] if wanted.bound[0] else choice.entries
        place, heading = wanted.places[0], wanted.facing[0]
        scores = self._outlook(nodes, place, heading, 0) + _HORIZON_BEATS * choice.costs[nodes]
        nodes = nodes[_least(scores, TARGETS)]
        zeros, ones = np.zeros(len(nodes)), np.ones(len(nodes))
        age, ticks = np.full(len(nodes), 0), np.full(len(nodes), BEAT)
        done = np.arange(len(nodes)), nodes, zeros > 0, ticks, ones, zeros, zeros
        return States(nodes, place * ones, heading * ones, zeros, age, *done)

    def step(self, states: States, beat: int) -> States:
        """Return the best states after one more beat."""
        parents, nodes, costs = self._moves(states, beat)
        moves, ticks, play_costs = self._plays(nodes, beat)
        before, nodes, jumped = states[parents[moves]], nodes[moves], moves >= len(states.node)
        rates, last = ticks / BEAT, before.ticks / BEAT
        climbing = np.isfinite(self.wanted.step_limits[beat])
        change = (rates - 1) ** 2 * (not climbing) + (rates - last) ** 2 * (before.ticks > 0)
        costs = costs[moves] + play_costs + RATE_COST * change * (ticks > 0)
        place, heading, warps, warp_costs = self._advance(before, nodes, ticks, beat)
        after, age = self.library.after(nodes, ticks), np.where(jumped, 1, before.age + 1)
        done = parents[moves], nodes, jumped, ticks, *warps
        states = States(after, place, heading, costs + warp_costs, age, *done)

        scores = states.cost + self._outlook(after, place, heading, beat + 1)
        scores += (
            _HORIZON_BEATS * self.wanted.choices[beat].costs[after] * (not self.wanted.bound[beat])
        )
        order = _least(scores, 4 * WIDTH)
        cells = (after // CELL[0], place.real // CELL[1], place.imag // CELL[1], heading // CELL[2])
        keys = np.stack(cells, axis=1)[order].astype(np.int64) @ _CELL_HASH
        return states[self._varied(order[_firsts(keys)[:WIDTH]], after, scores)]

    def _varied(self, best: Array, nodes: Array, scores: Array) -> Array:
        """Add to the `best` rows the best one of each other clip.

        A jump that is dear now may pay off over the next seconds, as that from a run to a stand.
        """
        order = np.argsort(scores, kind="stable")
        rows = np.append(best, order[_firsts(self.library.track[nodes[order]] // 2)[:OTHER_CLIPS]])
        return rows[_firsts(rows)]

    def _outlook(self, nodes: Array, place: Any, heading: Any, beat: int) -> Array:
        wanted, rows = self.wanted, beat + HORIZONS // BEAT
        place, heading = np.asarray(place)[..., None], np.asarray(heading)[..., None]
        moves = (wanted.places[rows] - place) * np.exp(-1j * heading)
        return self.outlook(nodes, moves, wanted.facing[rows] - heading, wanted.firmness[rows])

    def _moves(self, states: States, beat: int) -> tuple[Array, Array, Array]:
        """Return the parent, node and cost of each state playing on, and then of the best jumps."""
        wanted, poses, everyone = self.wanted, self.library.poses, np.arange(len(states.node))
        haste = HASTE_COST * np.maximum(SETTLED - states.age, 0)
        leaving = states.cost + self.jump_scale * (JUMP_COST + haste)
        leaving += RULE_COST / 2 * (states.age < LEAST_BEATS)
        parents, nodes, costs = [everyone], [states.node], [states.cost]

        def jump_costs(targets: Array) -> Array:
            gaps: Array = self.lengths[states.node] - 2 * poses[targets] @ poses[states.node].T
            gaps += self.lengths[targets, None]
            gaps = np.sqrt(np.maximum(gaps, 0) + WIDE_GAP**2) - WIDE_GAP  # the pseudo-Huber loss
            gaps *= 2 * WIDE_GAP * GAP_COST * self.jump_scale
            gaps += (leaving - leaving.min()).astype(np.float32)
            return gaps

        if (lane := wanted.lane[beat]) >= 0:
            parents.append(everyone)
            nodes.append(np.full(len(everyone), lane))
            costs.append(jump_costs(np.array([lane]))[0] + leaving.min())
        if beat and not wanted.bound[beat]:
            choice = wanted.choices[beat]
            targets = (
                choice.entries[beat % 2 :: 2] if len(choice.entries) > TARGETS else choice.entries
            )
            fits = self._outlook(targets, states.place[0], states.heading[0], beat)
            fits += _HORIZON_BEATS * choice.costs[targets]
            suited = _least(fits, TARGETS)
            pairs = jump_costs(targets[suited])
            best = pairs.argmin(axis=1)
            cost = pairs[np.arange(len(best)), best] + leaving.min()
            scores = cost + fits[suited]
            tried = self._varied(_least(scores, JUMPS), targets[suited], scores)
            parents.append(best[tried])
            nodes.append(targets[suited[tried]])
            costs.append(cost[tried])
        return np.concatenate(parents), np.concatenate(nodes), np.concatenate(costs)

    def _plays(self, nodes: Array, beat: int) -> tuple[Array, Array, Array]:
        """Return each way to play these nodes: which of them, for how many ticks, and its cost."""
        wanted, choice = self.wanted, self.wanted.choices[beat]
        on_lane = np.flatnonzero(nodes == wanted.lane[beat])
        lane_ticks = np.full(len(on_lane), wanted.lane_ticks[beat])
        if wanted.bound[beat]:
            return on_lane, lane_ticks, np.zeros(len(on_lane))
        rates = self.climb_rates if np.isfinite(wanted.step_limits[beat]) else self.rates
        left, visiting = choice.ticks_left[nodes], np.zeros(len(nodes), bool)
        if beat and (lane := wanted.lane[: beat + 1][-LEAD_IN // BEAT :].max()) >= 0:
            # A mark's clip may play on for a while, though it is no ordinary one.
            visiting = self.library.track[nodes] == self.library.track[lane]
            left = np.where(visiting, self.library.ticks_to_end[nodes], left)
        rows, columns = np.nonzero(rates <= left[:, None])
        held = np.flatnonzero((left >= 0) & (self.library.still[nodes] | (left < rates[0])))
        hold_costs = np.where(self.library.still[nodes[held]], HOLD_COST, RULE_COST)
        moves = np.concatenate([rows, held])
        costs = (
            np.append(np.zeros(len(rows)), hold_costs) + (choice.costs[nodes] * ~visiting)[moves]
        )
        ticks = np.concatenate([rates[columns], np.zeros(len(held), int), lane_ticks])
        return np.append(moves, on_lane), ticks, np.append(costs, np.zeros(len(on_lane)))

    def _advance(
        self, before: States, nodes: Array, ticks: Array, beat: int
    ) -> tuple[Array, Array, tuple[Array, Array, Array], Array]:
        """Play the nodes. Return the new places and headings, the warps that it took, and costs."""
        library, wanted, limits = self.library, self.wanted, self.limits
        move, turn = library.ahead(nodes, ticks)
        stepping = library.stepping[nodes] * (ticks > 0)
        here, there = wanted.places[beat : beat + 2]
        facing, firmness = wanted.facing[beat + 1], wanted.firmness[beat + 1]
        ones, zeros = np.ones(len(nodes)), np.zeros(len(nodes))
        if wanted.bound[beat]:  # a mark's clip plays as it is, so the error must be gone by then
            place = before.place + move * np.exp(1j * before.heading)
            heading = before.heading + turn
            costs = np.abs(place - there) ** 2 + FACING_COST * vec.wrap(facing - heading) ** 2
            return place, heading, (ones, zeros, zeros), costs
        if wanted.sliding[beat]:  # the path carries the body
            heading = before.heading + vec.wrap(facing - before.heading)
            return there * ones, heading, (ones, zeros, zeros), zeros

        lacking = facing - wanted.facing[beat] - turn
        lacking += CATCH_UP * vec.wrap(wanted.facing[beat] - before.heading)
        steer = (STEER_SHARE * stepping * np.sqrt(firmness) * lacking).clip(-MOST_STEER, MOST_STEER)
        heading = before.heading + turn + steer
        move = move * np.exp(1j * (before.heading + steer / 2))

        needed, span = there - here + CATCH_UP * (here - before.place), np.abs(move) ** 2
        last, inert = before.stride * np.exp(1j * before.slip), SMALL_MOVE**2
        gains = stepping * move.conj() * needed + STEADINESS * span * last + inert
        gains /= (stepping + STEADINESS) * span + inert
        stride, slip = limited(gains, limits.max_step, wanted.widest)
        speeds = np.abs(library.velocities[nodes])
        warp_cost = gain_cost(stride, slip, limits.min_step, speeds)
        if np.isfinite(wanted.step_limits[beat]):
            limit = wanted.step_limits[beat]
            most = limit / np.maximum(library.step_lengths[nodes], limit)
            stride = most if wanted.on_stairs[beat] else np.minimum(stride, most)
            warp_cost = gain_cost(stride / most, slip, limits.min_step, speeds)
        missed = before.place + stride * np.exp(1j * slip) * move - there
        distance = np.abs(missed)
        costs = distance**2 + FACING_COST * firmness * vec.wrap(facing - heading) ** 2
        costs += stepping * warp_cost / (1 + (steer / PIVOTING) ** 2) + STEER_COST * steer**2
        place = there + missed * np.minimum(MOST_LAG / np.maximum(distance, vec.TINY), 1.0)
        return place, heading, (stride, slip, steer), costs


_HORIZON_BEATS = HORIZONS[-1] / BEAT / 2  # for which a node's own cost is expected to go on
_CELL_HASH = np.array([1, 1 << 24, 1 << 38, 1 << 52])


def _rates(slowest: float, fastest: float) -> Array:
    """List the ticks that a beat may play, between these play rates."""
    low, high = np.ceil(slowest * BEAT - 1e-3), np.floor(min(fastest, CLIMB_RATES[1]) * BEAT + 1e-3)
    return np.arange(low, high + 1).astype(int)


def _firsts(keys: Array) -> Array:
    """Return the row at which each key first comes, in order."""
    return np.sort(np.unique(keys, return_index=True)[1])


def _least(scores: Array, count: int) -> Array:
    """Return the rows of the lowest scores, best first."""
    rows = np.argpartition(scores, count)[:count] if len(scores) > count else np.arange(len(scores))
    rows.sort()
    return rows[np.argsort(scores[rows], kind="stable")]
