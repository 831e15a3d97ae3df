"""From poses of one skeleton to the channels of another, at any level of detail."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..controls.mechanism import Switch
from ..controls.rig import ControlRig
from ..ik.helper_bones import place_helper_bones
from ..ik.motion import Motion, keyed_bones
from ..ik.solver import solve
from ..ik.twist import share_twist
from ..math import quat
from ..math.vec import Array
from ..retarget.chains import Chain
from ..retarget.character import Character
from ..retarget.retargeter import NO_SOLVING, Retargeter
from ..retarget.source import Source, SourceMetrics
from ..settings import LAST_LOD, FootSettings
from ..stack.recipe import Recipe
from ..steps.pins import PalmTarget, with_palm_goals

Holds: TypeAlias = Sequence[PalmTarget]


@dataclass(frozen=True, eq=False)
class Rig:
    """How an armature takes its channels."""

    skeleton: Skeleton
    hinged: frozenset[int]  # bones that do not inherit rotation
    location_axes: Array  # (B, 3, 3)
    controls: ControlRig | None = None


class Pairing:
    """`bones` are those that it gives values for, at every level."""

    def __init__(
        self,
        source: Source,
        character: Character,
        chains: Sequence[Chain],
        recipe: Recipe,
        rig: Rig,
    ) -> None:
        self.source, self.character, self.chains, self._rig = source.body, character, chains, rig
        self._recipe = recipe
        self.full = self._retargeter(0, lean=False)
        pose, floor = source.clip.take(np.zeros(1, int)), np.zeros(1)
        trial = _posed(self.full, pose, source.metrics, floor, self.full.idle_bends(pose), ())
        idle = [character.rig.names[bone] for bone in self._retargeter(LAST_LOD, lean=True).idle]
        self.bones = list(dict.fromkeys([*keyed_bones(character.rig, trial), *idle]))
        self.switches: Sequence[Switch] = ()
        if rig.controls:
            self._selection = rig.controls.select(self.bones)
            self.bones = [rig.skeleton.names[bone] for bone in self._selection.controls]
            self.switches = self._selection.switches
        # Levels at which the same chains run are solved together.
        changes = {0, NO_SOLVING, *(chain.settings.lod + 1 for chain in chains)}
        self.alike = np.maximum.accumulate([n * (n in changes) for n in range(LAST_LOD + 1)])
        self._levels: dict[int, tuple[Retargeter, _Channels | None]] = {}

    def solve(
        self, level: int, clip: Clip, metrics: SourceMetrics, floor: Array, holds: Holds = ()
    ) -> tuple[Array, Array, Array]:
        """Locations (N, bones, 3), rotations (N, bones, 4) and scales (N, bones, 1)."""
        if level not in self._levels:
            self._levels[level] = self._prepare(level)
        retargeter, channels = self._levels[level]
        bends = retargeter.idle_bends(clip)
        posed = _posed(retargeter, clip, metrics, floor, bends, holds).clip
        scales = np.ones((len(clip), len(self.bones), 1))
        if channels:
            return *channels.of(posed, bends), scales
        assert self._rig.controls
        values = self._rig.controls.values(posed, self._selection)
        for name, scale in values.scales.items():
            scales[:, self.bones.index(name), 0] = scale
        return values.locations, values.rotations, scales

    def whole(self, clip: Clip, metrics: SourceMetrics, floor: Array, holds: Holds) -> Clip:
        """The poses themselves, in full detail."""
        return _posed(self.full, clip, metrics, floor, self.full.idle_bends(clip), holds).clip

    def _retargeter(self, level: int, lean: bool) -> Retargeter:
        options = replace(self._recipe.retarget_options, lod=level)
        return Retargeter(self.source, self.character, self.chains, options, lean)

    def _prepare(self, level: int) -> tuple[Retargeter, "_Channels | None"]:
        rig, own = self._rig, self.character.body.skeleton
        if rig.controls:
            return self._retargeter(level, lean=False), None
        retargeter = self._retargeter(level, lean=True)
        left_out = (
            bone
            for bone in retargeter.idle
            if own.names[bone] not in retargeter.body.skeleton.names
        )
        if rig.hinged or any(own.parents[bone] != rig.skeleton.parents[bone] for bone in left_out):
            retargeter = self._retargeter(level, lean=False)
        return retargeter, _Channels(retargeter, rig, self.bones)


def _posed(
    retargeter: Retargeter,
    clip: Clip,
    metrics: SourceMetrics,
    floor: Array,
    bends: Array,
    holds: Holds,
) -> Motion:
    motion = with_palm_goals(retargeter.pose(clip, metrics, floor, bends), holds)
    return place_helper_bones(share_twist(solve(motion, FootSettings.soft_reach)))


class _Channels:
    """As `channels.to_local`, for all bones at once. Idle bones need no pose, only their bends."""

    def __init__(self, retargeter: Retargeter, rig: Rig, names: Sequence[str]) -> None:
        whole, own = rig.skeleton, retargeter.body.skeleton
        kept = np.array([whole.index(name) for name in own.names])
        real, column = (
            whole.subset(kept.tolist()),
            {whole.index(name): n for n, name in enumerate(names)},
        )
        parents = np.array(real.parents)
        adopted = {b for b in range(len(own)) if own.parents[b] != real.parents[b]}
        hinged = {bone for bone in range(len(own)) if kept[bone] in rig.hinged}
        idle = [b for b in retargeter.idle if b not in kept[list(adopted | hinged)]]
        posed = range(len(own)) if retargeter.posed is None else retargeter.posed
        self._count = len(names)

        self._turned = turned = [b for b in posed if kept[b] in column and kept[b] not in idle]
        self._turned_from = np.where(np.isin(turned, list(hinged)), -1, parents[turned])
        self._turned_axes = real.axes[turned].swapaxes(1, 2)
        self._turned_columns = [column[bone] for bone in kept[turned]]

        sliding = (link.target for link in retargeter.links if link.settings.translation != "NONE")
        free = {
            retargeter.body.mover,
            *adopted,
            *retargeter.pins,
            *(b for each in sliding for b in each),
        }
        self._moved = moved = [bone for bone in turned if bone in free]
        self._moved_from = parents[moved]
        self._rest = real.heads[moved] - np.vstack([real.heads, real.origin])[parents[moved]]
        self._origin, self._moved_axes = real.origin, rig.location_axes[kept[moved]]
        self._moved_columns = [column[bone] for bone in kept[moved]]

        self._idle_rows = [retargeter.idle.index(bone) for bone in idle]
        self._idle_axes = whole.axes[idle].swapaxes(1, 2)
        self._idle_columns = [column[bone] for bone in idle]

    def of(self, clip: Clip, bends: Array) -> tuple[Array, Array]:
        rotations = quat.identity(len(clip), self._count)
        above = _of_parents(clip.rotations, self._turned_from, quat.IDENTITY)
        own = quat.mul(quat.inverse(above), clip.rotations[:, self._turned])
        rotations[:, self._turned_columns] = quat.with_axes(own, self._turned_axes)
        if self._idle_rows:
            idle = quat.with_axes(bends[:, self._idle_rows], self._idle_axes)
            rotations[:, self._idle_columns] = idle

        above = _of_parents(clip.rotations, self._moved_from, quat.IDENTITY)
        start = _of_parents(clip.positions, self._moved_from, self._origin)
        offsets = quat.unrotate(above, clip.positions[:, self._moved] - start) - self._rest
        locations = np.zeros((len(clip), self._count, 3), order="F")
        locations[:, self._moved_columns] = np.einsum("nbi,bij->nbj", offsets, self._moved_axes)
        return locations, rotations


def _of_parents(values: Array, parents: Array, of_object: Array) -> Array:
    found = values[:, parents]
    found[:, parents < 0] = of_object
    return found
