"""Followers that share a pair of skeletons, with the characters on the leading axis.

Each is solved as if its object stood at the origin, so that one analysis of the rig serves all.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from ..anim.clip import Clip
from ..math import affine, quat, vec
from ..math.vec import UP, Array
from ..retarget.solve import aim
from ..retarget.source import SourceMetrics
from ..stack.recipe import Recipe
from ..steps.pins import HandPin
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
        self.pairing, self._members = pairing, members
        self.leads = list(dict.fromkeys(each.lead for each in members))
        rows = {lead: row for row, lead in enumerate(self.leads)}
        self._rows = np.array([rows[each.lead] for each in members])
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
                live.rotations[row] = quat.mul(shown[0], _rebase(lead, self.pairing))
                live.positions[row] = shown[1]
        hover = np.array([lead.hover(frame) for lead in self.leads])[self._rows]
        clip = live.take(self._rows)
        positions = quat.rotate(self._spins, clip.positions) - hover[:, None, None] * UP
        return replace(clip, rotations=quat.mul(self._spins, clip.rotations), positions=positions)

    def centres(self, clip: Clip, worlds: Array) -> Array:
        """Where the bodies will be, whatever their levels."""
        path = self.pairing.full.path(clip, self._metrics, self._floors)
        matrices = worlds @ self._to_armature
        return np.einsum("nij,nj->ni", matrices[:, :3, :3], path) + matrices[:, :3, 3]

    def solve(self, clip: Clip, levels: Array, frame: float) -> Posed:
        alike, count = self.pairing.alike, len(clip)
        low, high = alike[np.floor(levels).astype(int)], alike[np.ceil(levels).astype(int)]
        if (low == low[0]).all() and (high == low[0]).all():
            began, holds = perf_counter(), self._holds(np.arange(count), frame)
            values = self.pairing.solve(int(low[0]), clip, self._metrics, self._floors, holds)
            return Posed(*values, np.full(count, (perf_counter() - began) / count))

        shape, share = (count, len(self.pairing.bones)), np.where(low == high, 0.0, levels % 1)
        locations, rotations, scales = (np.zeros((*shape, width)) for width in (3, 4, 1))
        total = Posed(locations, rotations, scales, np.zeros(count))
        for level in np.union1d(low, high).tolist():
            began, rows = perf_counter(), np.flatnonzero((low == level) | (high == level))
            own = clip.take(rows), self._metrics.take(rows), self._floors[rows]
            holds = self._holds(rows, frame)
            locations, rotations, scales = self.pairing.solve(level, *own, holds)
            weights = np.where(low[rows] == level, 1 - share[rows], share[rows])[:, None, None]
            signs = np.where(vec.dot(rotations, total.rotations[rows]) < 0, -1.0, 1.0)[..., None]
            total.locations[rows] += weights * locations
            total.rotations[rows] += weights * signs * rotations
            total.scales[rows] += weights * scales
            total.seconds[rows] += (perf_counter() - began) / len(rows)
        return replace(total, rotations=quat.normalize(total.rotations))

    def in_world(self, clip: Clip, rows: Array, frame: float) -> list[Clip]:
        """A pose for each of these members, in full detail, for others to follow."""
        own = clip.take(rows), self._metrics.take(rows), self._floors[rows]
        posed, found = self.pairing.whole(*own, self._holds(rows, frame)), []
        for at, row in enumerate(rows.tolist()):
            place = self._members[row].place
            turn = quat.yaw(place.yaw)
            rotations = quat.mul(quat.mul(turn, posed.rotations[at, None]), quat.inverse(turn))
            positions = affine.transform(place.matrix, posed.positions[at, None])
            found.append(replace(posed, rotations=rotations, positions=positions))
        return found

    def _holds(self, rows: Array, frame: float) -> Holds:
        """Each member's first grip on a side makes one hold, its second the next, and so on."""
        found: dict[tuple[int, str], tuple[Array, Array]] = {}
        for at, row in enumerate(rows.tolist()):
            for number, hand_pin in enumerate(self._members[row].hand_pins):
                if (key := (number, hand_pin.side)) not in found:
                    found[key] = np.zeros(len(rows)), np.zeros((len(rows), 3))
                weight, point = hand_pin.on(np.array([frame]))
                found[key][0][at], found[key][1][at] = weight[0], point[0]
        return [(key[1], *found[key]) for key in sorted(found)]
