"""Put successive footprints on successive treads, where the steps are about that long already.

The body goes along with its feet, so it is ahead of its path or behind it by part of a tread.
"""

from itertools import pairwise

import numpy as np

from ...analysis.terrain import Ground
from ...ik.foot_goals import feet_of, with_feet
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, runs
from ...math.vec import FLAT, UP, Array
from ...rig.sole import Sole
from ..locomotion.climb import RUN_STEPS, distances_along, find_climb
from ..locomotion.footsteps import footprints, swing_progress
from ..locomotion.gait import SWAY

MISFIT = 0.3  # treads by which the usual step may differ from a whole number of them
# The costs of a choice of treads, where changing a step's length by one tread costs 1.
SHIFT_COST = 0.1  # of moving a footprint by one tread
MISSTEP_COST = 1.0  # of a step that takes another number of treads than its length suggests
CHOICES = np.arange(-1, 2)  # the treads that a footprint may go to, from the nearest
CLEARANCE = 0.07  # leg lengths between a foot and the riser above it
LEEWAY = 0.25  # treads that a footprint may then slide, to find its best support
FADE = 1.5  # leg lengths beyond a flight, over which the footprints return to their places
TANGENT = 0.3  # leg lengths each way, over which the direction of travel is taken
BODY_EASE = 0.25  # seconds of blur, so that the body follows its feet without a lurch


def on_treads(motion: Motion, ground: Ground, share: Array) -> tuple[Motion, Array] | None:
    """Move a motion on its level floor along its way, so that its feet fall on the treads above.

    `share`, (F,), is how much of the move is made. Also returns how far a footprint on each frame
    may still move and keep its tread, (F,). Returns None if there are no such stairs.
    """
    body, time_filter = motion.body, TimeFilter(motion.time_filter.fps)
    stances = [footprints(time_filter, each) for each in motion.foot_contacts]
    if motion.ground_velocity.any() or not (share.any() and all(map(np.any, stances))):
        return None
    size, line = body.leg_length(), time_filter.trend(ground.path * FLAT, SWAY)
    climb = find_climb(ground.terrain, line + ground.path * UP, ground.step, size)
    if not climb.flights:
        return None

    along, feet = distances_along(line), feet_of(motion)
    behind, ahead = (
        at(line, np.interp(along + n * TANGENT * size, along, np.arange(len(line))))
        for n in (-1, 1)
    )
    way = vec.unit(ahead - behind)
    middles = [(runs(planted).sum(axis=1) - 1) // 2 for planted in stances]
    places = [
        (along + vec.dot(foot.point((sole.heel + _tip(sole)) / 2) - line, way))[frames]
        for sole, foot, frames in zip(motion.soles, feet, middles, strict=True)
    ]
    reach = np.mean([sole.heel[1] - _tip(sole)[1] for sole in motion.soles]) / 2 + CLEARANCE * size
    flights = [_treads(risers, along, ground.path[:, 2], float(reach)) for risers in climb.flights]
    shifts = [np.zeros(len(frames)) for frames in middles]
    for rank in {leg.rank for leg in body.legs}:
        pair = [index for index, sole in enumerate(motion.soles) if sole.leg.rank == rank]
        when, where = (np.concatenate([x[index] for index in pair]) for x in (middles, places))
        order = np.argsort(when, kind="stable")
        found = _shifts(where[order], flights, size)[np.argsort(order)]
        ends = np.cumsum([len(middles[index]) for index in pair])
        for index, part in zip(pair, np.split(found, ends[:-1]), strict=True):
            shifts[index] = part
    if not any(map(np.any, shifts)):
        return None

    moves = []
    for sole, foot, planted, frames, shift in zip(
        motion.soles, feet, stances, middles, shifts, strict=True
    ):
        progress = swing_progress(
            time_filter, time_filter.diff(foot.point(sole.ball)), planted, size
        )
        between = np.interp(progress, progress[frames], np.arange(len(frames)))
        moves.append(at((shift * share[frames])[:, None] * way[frames], between))
    following = time_filter.smooth(np.mean(moves, axis=0), BODY_EASE)
    motion = motion.carried(quat.IDENTITY, np.zeros(3), following)
    motion = with_feet(motion, [foot.moved(move) for foot, move in zip(feet, moves, strict=True)])
    on = time_filter.running_max(climb.on_stairs(along), BODY_EASE)
    return motion, np.where(on, LEEWAY * climb.step_limit(along, running=False), np.inf)


def _tip(sole: Sole) -> Array:
    outline = np.concatenate([sole.foot, sole.toes])
    tip: Array = outline[outline[:, 1].argmin()]
    return tip


def _treads(risers: Array, along: Array, heights: Array, reach: float) -> Array:
    """Return the distances that divide a flight into treads, with a foot's best place mid-way.

    That place is at least `reach` from the riser above, so a long foot overhangs the one below. The
    ground at either end counts as a tread too. It has these `heights` at the distances `along`.
    """
    edges, depth = at(risers, np.arange(-1.0, len(risers) + 1)), np.diff(risers).mean()
    uphill = np.sign(np.diff(np.interp(edges[[0, -1]], along, heights)))
    moved: Array = edges - uphill * np.clip(reach - depth / 2, 0.0, depth / 2)
    return moved


def _shifts(places: Array, flights: list[Array], size: float) -> Array:
    """Return how far along the way to move a pair of feet's footprints, (N,), given in order."""
    shifts, held = np.zeros(len(places)), np.zeros(len(places), bool)
    for edges in flights:
        on = (places > edges[0]) & (places < edges[-1]) & ~held
        treads = np.interp(places[on], edges, np.arange(len(edges))) - 0.5
        if (chosen := _chosen(treads)) is None:
            continue
        moves = at(edges, chosen + 0.5) - places[on]
        first, last = np.flatnonzero(on)[[0, -1]]
        for outside, end, move in (
            (slice(first), first, moves[0]),
            (slice(last + 1, None), last, moves[-1]),
        ):
            near = 1 - vec.smoothstep(np.abs(places[outside] - places[end]), 0.0, FADE * size)
            shifts[outside] += (move - shifts[outside]) * near * ~held[outside]
        shifts[on], held = moves, held | on
    return shifts


def _chosen(treads: Array) -> Array | None:
    """Choose a whole tread for each of these fractional ones, (N,), by the Viterbi algorithm.

    Return None if the steps are not about one or two treads long.
    """
    steps = np.diff(treads)
    if len(steps) < 2:
        return None
    # Left and right steps may differ, so each is judged along with those on either side.
    steps = np.convolve(np.pad(steps, 1, "reflect"), [0.25, 0.5, 0.25], "valid")
    usual = np.median(steps[steps >= min(MISFIT, steps.max())])
    if abs(usual - np.clip(np.round(usual), 1, RUN_STEPS)) > MISFIT:
        return None
    options = np.round(treads)[:, None] + CHOICES
    moves, taken = options - treads[:, None], np.minimum(np.round(steps), np.round(usual))
    costs, back = SHIFT_COST * moves[0] ** 2, []
    for before, after in pairwise(range(len(treads))):
        total = costs + (moves[after, :, None] - moves[before]) ** 2
        total += MISSTEP_COST * np.abs(options[after, :, None] - options[before] - taken[before])
        back.append(total.argmin(axis=1))
        costs = total.min(axis=1) + SHIFT_COST * moves[after] ** 2
    picks = [int(costs.argmin())]
    for best in reversed(back):
        picks.append(best[picks[-1]])
    chosen: Array = options[np.arange(len(treads)), picks[::-1]]
    return chosen
