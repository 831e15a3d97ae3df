"""Followers that share a pair of skeletons, with the characters on the leading axis.

Each is solved as if its object stood at the origin, so that one analysis of the rig serves all.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from ..anim.clip import Clip
from ..math import affine, quat, vec
from ..math.vec import Array
from ..retarget.solve import aim
from ..retarget.source import SourceMetrics
from ..stack.recipe import Recipe
from ..steps.scene import HandPin
from .pairing import Holds, Pairing
from .source import FollowSource


@dataclass(frozen=True, eq=False)
class Place:
    """An object's world matrix is `matrix @ rest`, where `matrix` turns, scales and moves it."""

    yaw: float
    size: float
    matrix: Array
    rest: Array


def place_of(world: Array, recipe: Recipe) -> Place:
    """What a setting names in world terms stays in the rest."""
    settings, chains = recipe.retarget, recipe.bone_map.chains or ()
    level = world[:3, int(abs(vec.unit(world[:3, 0])[2]) > 0.9)]
    yaw = float(np.arctan2(level[1], level[0])) * (settings.target_facing == "AUTO")
    size = abs(affine.scale_of(world))
    if (
        settings.scale
        or size < vec.TINY
        or any(c.settings.translation == "ABSOLUTE" for c in chains)
    ):
        size = 1.0
    matrix, rest = np.eye(4), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = quat.to_matrix(quat.yaw(yaw)) * size, world[:3, 3]
    rest[:3, :3] = np.linalg.solve(matrix[:3, :3], world[:3, :3])
    return Place(yaw, size, matrix, rest)


@dataclass(frozen=True, eq=False)
class Member:
    lead: FollowSource
    spin: Array  # of the source's poses
    metrics: SourceMetrics
    floor: float
    hand_pins: Sequence[HandPin]
    place: Place

    def signature(self) -> object:
        """Return a key that is equal for members whose channels are the same on every frame."""
        if self.hand_pins:
            return self
        arrays = self.spin, *vars(self.metrics).values()
        return self.lead, self.floor, *(each.tobytes() for each in arrays)


def member_of(
    pairing: Pairing, lead: FollowSource, place: Place, hand_pins: Sequence[HandPin]
) -> Member:
    source, character = lead.source, pairing.character
    settings, lift = character.settings, place.matrix[2, 3] / place.size
    angle, origin = aim(source, character.body, settings)
    turn = quat.yaw(angle - place.yaw * (not settings.start_at_character))
    reference = quat.mul(source.metrics.reference, _rebase(lead, pairing))
    metrics = replace(source.metrics, reference=reference, origin=quat.rotate(turn, origin)[None])
    floor = settings.floor / place.size if settings.use_floor else character.floor(np.array(lift))
    back = np.linalg.inv(place.matrix)
    hand_pins = [
        replace(hand_pin, points=affine.transform(back, hand_pin.points)) for hand_pin in hand_pins
    ]
    spin = quat.mul(turn, source.turn)
    return Member(lead, spin, metrics, float(floor - lift), hand_pins, place)


def _rebase(lead: FollowSource, pairing: Pairing) -> Array:
    """Turns are from rest, and two copies of a skeleton may rest facing different ways."""
    ours, shared = (body.skeleton.orientations[0] for body in (lead.source.body, pairing.source))
    return quat.mul(ours, quat.inverse(shared))


@dataclass(frozen=True, eq=False)
class Posed:
    locations: Array  # (N, bones, 3)
    rotations: Array  # (N, bones, 4)
    scales: Array  # (N, bones, 1)
    seconds: Array  # each member's share of the solve


class CrowdSolver:
    def __init__(self, pairing: Pairing, members: Sequence[Member]) -> None:
        self.pairing, self.members = pairing, members
        self.leads = list(dict.fromkeys(each.lead for each in members))
        rows = {lead: row for row, lead in enumerate(self.leads)}
        self._rows = np.array([rows[each.lead] for each in members])
        self._everyone = np.arange(len(members))
        self._pinned = [row for row, each in enumerate(members) if each.hand_pins]
        self._rebases = [_rebase(lead, pairing) for lead in self.leads]
        self._spins = np.array([each.spin for each in members])[:, None]
        self._floors = np.array([each.floor for each in members])
        self._to_armature = np.linalg.inv(np.array([each.place.rest for each in members]))
        columns = zip(*(vars(each.metrics).values() for each in members), strict=True)
        self._metrics = SourceMetrics(*(np.asfortranarray(np.concatenate(c)) for c in columns))

    def sources(self, live: Clip, known: Mapping[int, tuple[Array, Array]], frame: float) -> Clip:
        """For each member, from the `live` pose of each lead, or else one that is `known`."""
        for row, lead in enumerate(self.leads):
            shown = known.get(row)
            first = lead.stand_in(frame, shown[1] if shown else live.positions[row])
            if first is not None:
                shown = lead.at(first)
            if shown:
                live.rotations[row] = quat.mul(shown[0], self._rebases[row])
                live.positions[row] = shown[1]
        hover = np.array([lead.hover(frame) for lead in self.leads])[self._rows]
        return _aligned(live.take(self._rows), self._spins, hover)

    def recorded_sources(self, rows: Array, frames: Array) -> Clip:
        """Return what `sources` would for these members on these whole frames, both (N,)."""
        skeleton, hover = self.pairing.source.skeleton, np.zeros(len(rows))
        rotations, positions = (vec.empty(len(rows), len(skeleton), width) for width in (4, 3))
        for number, lead in enumerate(self.leads):
            own = np.flatnonzero(self._rows[rows] == number)
            shown = lead.shown_on(frames[own])
            rotations[own] = quat.mul(shown.rotations, self._rebases[number])
            positions[own], hover[own] = shown.positions, lead.hover(frames[own])
        return _aligned(Clip(skeleton, rotations, positions, 1.0), self._spins[rows], hover)

    def paths(self, clip: Clip, rows: Array | None = None) -> Array:
        """Return the point between each member's hips, (N, 3), whatever its level."""
        return self.pairing.full.path(clip, *self._measures(rows))

    def centres(self, paths: Array, worlds: Array) -> Array:
        """Take every member's point from `paths` to the world, given its object's matrix."""
        matrices = worlds @ self._to_armature
        found: Array = np.einsum("nij,nj->ni", matrices[:, :3, :3], paths) + matrices[:, :3, 3]
        return found

    def solve(self, clip: Clip, levels: Array, frame: float) -> Posed:
        def at_level(level: int, rows: Array) -> tuple[Array, ...]:
            own = clip if rows is self._everyone else clip.take(rows)
            return self.solve_level(level, own, rows, np.full(len(rows), frame))

        return self.blend_levels(levels, at_level)

    def solve_level(self, level: int, clip: Clip, rows: Array, frames: Array) -> tuple[Array, ...]:
        """Return `Pairing.solve` for poses of the members in `rows` on `frames`, both (N,)."""
        return self.pairing.solve(level, clip, *self._measures(rows), self._holds(rows, frames))

    def blend_levels(
        self, levels: Array, at_level: Callable[[int, Array], tuple[Array, ...]]
    ) -> Posed:
        """Give each member its level, asking `at_level` for the rows that need each whole one."""
        alike, count = self.pairing.alike, len(levels)
        low, high = alike[np.floor(levels).astype(int)], alike[np.ceil(levels).astype(int)]
        if len(needed := {*low.tolist(), *high.tolist()}) == 1:
            began = perf_counter()
            locations, rotations, scales = at_level(needed.pop(), self._everyone)
            seconds = np.full(count, (perf_counter() - began) / count)
            return Posed(locations, rotations, scales, seconds)

        shape, share = (count, len(self.pairing.bones)), np.where(low == high, 0.0, levels % 1)
        locations, rotations, scales = (np.zeros((*shape, width)) for width in (3, 4, 1))
        total = Posed(locations, rotations, scales, np.zeros(count))
        for level in sorted(needed):
            began, rows = perf_counter(), np.flatnonzero((low == level) | (high == level))
            locations, rotations, scales = at_level(level, rows)
            weights = np.where(low[rows] == level, 1 - share[rows], share[rows])[:, None, None]
            signs = np.where(vec.dot(rotations, total.rotations[rows]) < 0, -1.0, 1.0)[..., None]
            total.locations[rows] += weights * locations
            total.rotations[rows] += weights * signs * rotations
            total.scales[rows] += weights * scales
            total.seconds[rows] += (perf_counter() - began) / len(rows)
        return replace(total, rotations=quat.normalize(total.rotations))

    def in_world(self, clip: Clip, rows: Array, frame: float) -> list[Clip]:
        """A pose for each of these members, in full detail, for others to follow."""
        holds = self._holds(rows, np.full(len(rows), frame))
        posed, found = self.pairing.whole(clip.take(rows), *self._measures(rows), holds), []
        for at, row in enumerate(rows.tolist()):
            place = self.members[row].place
            turn = quat.yaw(place.yaw)
            rotations = quat.mul(quat.mul(turn, posed.rotations[at, None]), quat.inverse(turn))
            positions = affine.transform(place.matrix, posed.positions[at, None])
            found.append(replace(posed, rotations=rotations, positions=positions))
        return found

    def _measures(self, rows: Array | None) -> tuple[SourceMetrics, Array]:
        """Return the sources' metrics and the floors for these members, or for all."""
        if rows is None or rows is self._everyone:
            return self._metrics, self._floors
        if (rows == rows[0]).all():  # one item serves every pose
            return self.members[rows[0]].metrics, self._floors[rows[:1]]
        return self._metrics.take(rows), self._floors[rows]

    def _holds(self, rows: Array, frames: Array) -> Holds:
        """Each member's first grip on a side makes one hold, its second the next, and so on."""
        found: dict[tuple[int, str], tuple[Array, Array]] = {}
        for row in self._pinned:
            if not len(own := np.flatnonzero(rows == row)):
                continue
            for number, hand_pin in enumerate(self.members[row].hand_pins):
                if (key := (number, hand_pin.side)) not in found:
                    found[key] = np.zeros(len(rows)), np.zeros((len(rows), 3))
                found[key][0][own], found[key][1][own] = hand_pin.on(frames[own])
        return [(key[1], *found[key]) for key in sorted(found)]


def _aligned(clip: Clip, rotations: Array, hover: Array) -> Clip:
    """Rotate each pose about the origin by (N, 1, 4) `rotations`, and lower it by (N,) `hover`."""
    positions = quat.rotate(rotations, clip.positions)
    positions[..., 2] -= hover[:, None]
    return replace(clip, rotations=quat.mul(rotations, clip.rotations), positions=positions)
