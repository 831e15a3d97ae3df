"""Followers that share a pair of skeletons, with the characters on the leading axis.

Each is solved as if its object stood at the origin, so that one analysis of the rig serves all.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from ..anim.clip import Clip
from ..ik.planting import Stance
from ..math import affine, quat, vec
from ..math.vec import Array
from ..retarget.solve import aim
from ..retarget.source import SourceMetrics
from ..stack.recipe import Recipe
from ..steps.pins import PinTarget
from ..steps.scene import HandPin
from .pairing import Pairing, PinTargets
from .source import FollowSource

STEEP = 0.9  # the sine of an axis's slope; a steeper one does not show which way an object faces


@dataclass(frozen=True, eq=False)
class Placement:
    """An object's world matrix, split as `matrix @ rest`.

    `matrix` is a yaw, a uniform scale and a translation, in which the members of a crowd may
    differ. `rest` is what they must have in common.
    """

    yaw: float
    size: float
    matrix: Array
    rest: Array


def placement_of(world: Array, recipe: Recipe) -> Placement:
    """Split a (4, 4) world matrix. What a setting gives in world terms stays in the `rest`."""
    settings, chains = recipe.retarget, recipe.bone_map.chains or ()
    axis = world[:3, 1] if abs(vec.unit(world[:3, 0])[2]) > STEEP else world[:3, 0]
    yaw = float(np.arctan2(axis[1], axis[0])) if settings.target_facing == "AUTO" else 0.0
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
    return Placement(yaw, size, matrix, rest)


@dataclass(frozen=True, eq=False)
class CrowdMember:
    """What one follower adds to its crowd's Pairing, in the space where it stands at the origin."""

    source: FollowSource
    alignment: Array  # (4,) the rotation of the source's poses into the member's own space
    metrics: SourceMetrics
    floor: float
    hand_pins: Sequence[HandPin]
    placement: Placement

    def signature(self) -> object:
        """Return a key that is equal for members whose channels are the same on every frame."""
        if self.hand_pins:
            return self
        arrays = self.alignment, *vars(self.metrics).values()
        return self.source, self.floor, *(each.tobytes() for each in arrays)


def crowd_member(
    pairing: Pairing, source: FollowSource, placement: Placement, hand_pins: Sequence[HandPin]
) -> CrowdMember:
    """Take a follower's source, floor and pins from the world to the follower's own space."""
    analysed, character = source.analysed, pairing.character
    settings, lift = character.settings, placement.matrix[2, 3] / placement.size
    angle, origin = aim(analysed, character.body, settings)
    rotation = quat.yaw(angle if settings.start_at_character else angle - placement.yaw)
    reference = quat.mul(analysed.metrics.reference, _rest_correction(source, pairing))
    metrics = replace(
        analysed.metrics, reference=reference, origin=quat.rotate(rotation, origin)[None]
    )
    floor = (
        settings.floor / placement.size if settings.use_floor else character.floor(np.array(lift))
    )
    back, unturn = np.linalg.inv(placement.matrix), quat.yaw(-placement.yaw)
    hand_pins = [
        replace(
            pin,
            points=affine.transform(back, pin.points),
            rotations=None if pin.rotations is None else quat.mul(unturn, pin.rotations),
        )
        for pin in hand_pins
    ]
    alignment = quat.mul(rotation, analysed.turn)
    return CrowdMember(source, alignment, metrics, float(floor - lift), hand_pins, placement)


def _rest_correction(source: FollowSource, pairing: Pairing) -> Array:
    """Return the rotation, (4,), from the rest pose of the pairing's source to this source's.

    Rotations count from rest, and two copies of a skeleton may rest facing different ways.
    """
    own, paired = (body.skeleton.orientations[0] for body in (source.analysed.body, pairing.source))
    return quat.mul(own, quat.inverse(paired))


@dataclass(frozen=True, eq=False)
class CrowdChannels:
    """The values for the channels of `Pairing.bones`, for each of N members."""

    locations: Array  # (N, bones, 3)
    rotations: Array  # (N, bones, 4)
    scales: Array  # (N, bones, 1)
    seconds: Array  # (N,) each member's share of the time taken


class CrowdSolver:
    """Solves N members in one array. `sources` are those that they follow, each listed once."""

    def __init__(self, pairing: Pairing, members: Sequence[CrowdMember]) -> None:
        self.pairing, self.members = pairing, members
        self.sources = list(dict.fromkeys(each.source for each in members))
        rows = {source: row for row, source in enumerate(self.sources)}
        self.source_rows = np.array([rows[each.source] for each in members])
        self._everyone = np.arange(len(members))
        self._pinned = [row for row, each in enumerate(members) if each.hand_pins]
        self._rest_corrections = [_rest_correction(source, pairing) for source in self.sources]
        self._alignments = np.array([each.alignment for each in members])[:, None]
        self._floors = np.array([each.floor for each in members])
        self._to_armature = np.linalg.inv(np.array([each.placement.rest for each in members]))
        columns = zip(*(vars(each.metrics).values() for each in members), strict=True)
        self._metrics = SourceMetrics(*(np.asfortranarray(np.concatenate(c)) for c in columns))

    def source_poses(
        self, live: Clip, known: Mapping[int, tuple[Array, Array]], frame: float
    ) -> Clip:
        """Return each member's source pose, in the member's own space.

        `live` has a world pose for each of `sources`, and is overwritten. `known` holds rotations
        and positions to use in place of some of its rows.
        """
        for row, source in enumerate(self.sources):
            shown = known.get(row)
            first = source.stand_in(frame, shown[1] if shown else live.positions[row])
            if first is not None:
                shown = source.at(first)
            if shown:
                live.rotations[row] = quat.mul(shown[0], self._rest_corrections[row])
                live.positions[row] = shown[1]
        hover = np.array([source.hover(frame) for source in self.sources])[self.source_rows]
        shown_poses = self.pairing.source.playing(live.take(self.source_rows))
        return _aligned(shown_poses, self._alignments, hover)

    def recorded_poses(self, rows: Array, frames: Array) -> Clip:
        """Return what `source_poses` would for these members on these whole frames, both (N,)."""
        skeleton, hover = self.pairing.source_rig, np.zeros(len(rows))
        rotations, positions = (vec.empty(len(rows), len(skeleton), width) for width in (4, 3))
        for number, source in enumerate(self.sources):
            own = np.flatnonzero(self.source_rows[rows] == number)
            shown = source.shown_on(frames[own])
            rotations[own] = quat.mul(shown.rotations, self._rest_corrections[number])
            positions[own], hover[own] = shown.positions, source.hover(frames[own])
        poses = self.pairing.source.playing(Clip(skeleton, rotations, positions, 1.0))
        return _aligned(poses, self._alignments[rows], hover)

    def paths(self, clip: Clip, rows: Array | None = None) -> Array:
        """Return the point between each member's hips, (N, 3), whatever its level."""
        return self.pairing.full.path(clip, *self.measures(rows))

    def to_world(self, worlds: Array) -> Array:
        """Return the matrices, (N, 4, 4), from each member's own space, given its object's."""
        matrices: Array = worlds @ self._to_armature
        return matrices

    def centres(self, paths: Array, worlds: Array) -> Array:
        """Take every member's point from `paths` to the world, given its object's matrix."""
        matrices = self.to_world(worlds)
        found: Array = np.einsum("nij,nj->ni", matrices[:, :3, :3], paths) + matrices[:, :3, 3]
        return found

    def solve(
        self, clip: Clip, levels: Array, frame: float, stance: Stance | None = None
    ) -> CrowdChannels:
        """Solve every member for its pose in `clip`, at its level of detail in `levels`, (N,)."""

        def at_level(level: int, rows: Array) -> tuple[Array, ...]:
            own = clip if rows is self._everyone else clip.take(rows)
            return self.solve_level(level, own, rows, np.full(len(rows), frame), stance)

        return self.blend_levels(levels, at_level)

    def solve_level(
        self, level: int, clip: Clip, rows: Array, frames: Array, stance: Stance | None = None
    ) -> tuple[Array, ...]:
        """Return `Pairing.solve` for poses of the members in `rows` on `frames`, both (N,)."""
        targets, stances = self._pin_targets(rows, frames), (stance, rows) if stance else None
        return self.pairing.solve(level, clip, *self.measures(rows), targets, stances)

    def blend_levels(
        self, levels: Array, at_level: Callable[[int, Array], tuple[Array, ...]]
    ) -> CrowdChannels:
        """Give each member its level, asking `at_level` for the rows that need each whole one."""
        solved_as, count = self.pairing.solved_as, len(levels)
        low, high = solved_as[np.floor(levels).astype(int)], solved_as[np.ceil(levels).astype(int)]
        if len(needed := {*low.tolist(), *high.tolist()}) == 1:
            began = perf_counter()
            locations, rotations, scales = at_level(needed.pop(), self._everyone)
            seconds = np.full(count, (perf_counter() - began) / count)
            return CrowdChannels(locations, rotations, scales, seconds)

        shape, share = (count, len(self.pairing.bones)), np.where(low == high, 0.0, levels % 1)
        locations, rotations, scales = (np.zeros((*shape, width)) for width in (3, 4, 1))
        total = CrowdChannels(locations, rotations, scales, np.zeros(count))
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
        """Solve these members in full detail, as world poses for others to follow."""
        targets = self._pin_targets(rows, np.full(len(rows), frame))
        posed, found = self.pairing.full_poses(clip.take(rows), *self.measures(rows), targets), []
        for at, row in enumerate(rows.tolist()):
            placement = self.members[row].placement
            rotation = quat.yaw(placement.yaw)
            rotations = quat.mul(
                quat.mul(rotation, posed.rotations[at, None]), quat.inverse(rotation)
            )
            positions = affine.transform(placement.matrix, posed.positions[at, None])
            found.append(replace(posed, rotations=rotations, positions=positions))
        return found

    def measures(self, rows: Array | None = None) -> tuple[SourceMetrics, Array]:
        """Return the sources' metrics and the floors for these members, or for all."""
        if rows is None or rows is self._everyone:
            return self._metrics, self._floors
        if (rows == rows[0]).all():  # one item serves every pose
            return self.members[rows[0]].metrics, self._floors[rows[:1]]
        return self._metrics.take(rows), self._floors[rows]

    def _pin_targets(self, rows: Array, frames: Array) -> PinTargets:
        """Gather the members' pins, so that one target holds everyone's first pin of a kind."""
        found: dict[tuple[int, str, bool, bool], PinTarget] = {}
        count = len(rows)
        for row in self._pinned:
            if not len(own := np.flatnonzero(rows == row)):
                continue
            for number, pin in enumerate(self.members[row].hand_pins):
                turns = pin.rotations is not None
                if (key := (number, pin.side, pin.reach, turns)) not in found:
                    blank = np.zeros(count), np.zeros((count, 3))
                    rotation = quat.identity(count) if turns else None
                    found[key] = PinTarget(pin.side, *blank, rotation, pin.reach)
                target = found[key]
                target.weight[own], target.position[own] = pin.on(frames[own])
                if target.rotation is not None:
                    target.rotation[own] = pin.rotation_on(frames[own])
        return [found[key] for key in sorted(found)]


def _aligned(clip: Clip, rotations: Array, hover: Array) -> Clip:
    """Rotate each pose about the origin by (N, 1, 4) `rotations`, and lower it by (N,) `hover`."""
    positions = quat.rotate(rotations, clip.positions)
    positions[..., 2] -= hover[:, None]
    return replace(clip, rotations=quat.mul(rotations, clip.rotations), positions=positions)
