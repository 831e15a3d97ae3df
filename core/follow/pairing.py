"""Take poses of one skeleton to the channels of another, at any level of detail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from ..anim.clip import Clip
from ..anim.rest_pose import on_rig
from ..anim.skeleton import Skeleton
from ..controls.mechanism import Switch
from ..controls.rig import ControlRig
from ..ik.helper_bones import place_helper_bones
from ..ik.motion import Motion, keyed_bones
from ..ik.planting import FootPlanter, Stance, planted
from ..ik.rigid_limbs import straighten_limbs
from ..ik.solver import solve
from ..ik.twist import share_twist
from ..math import quat, vec
from ..math.vec import Array
from ..retarget.chains import Chain
from ..retarget.character import Character
from ..retarget.retargeter import NO_SOLVING, Retargeter
from ..retarget.source import Source, SourceMetrics
from ..rig.body.model import Body
from ..settings import LAST_LOD, FootSettings
from ..skin.floor import OUT_OF_REACH
from ..skin.shape import BodyShape
from ..stack.recipe import Recipe
from ..stack.sources import shape_for
from ..steps.body_contact.live import LiveBodyContact
from ..steps.body_contact.settings import BodyContactSettings
from ..steps.pins import PinTarget, with_pin_goals
from ..steps.slope.settings import SlopeSettings

PinTargets: TypeAlias = Sequence[PinTarget]
THROUGH_FLOOR = (0.08, 0.4)  # leg lengths of a joint under the source's floor, over which that goes


@dataclass(frozen=True, eq=False)
class ChannelLayout:
    """How an armature takes its channels."""

    skeleton: Skeleton
    hinged: frozenset[int]  # bones that do not inherit rotation
    location_axes: Array  # (B, 3, 3)
    controls: ControlRig | None = None


class Planting:
    """Poses only the bones that carry a character, so that one stance serves every level."""

    def __init__(
        self, source: Source, character: Character, chains: Sequence[Chain], recipe: Recipe
    ) -> None:
        def carries(chain: Chain) -> bool:
            return not character.body.arms or chain.name.startswith(("hips", "leg", "toe"))

        chains = [replace(c, settings=replace(c.settings, lod=int(carries(c)))) for c in chains]
        options = replace(recipe.retarget_options, lod=1)
        self._retargeter = Retargeter(source.body, character, chains, options, lean=True)
        motion = self._motion(source.clip.take(np.zeros(1, int)), source.metrics, np.zeros(1))
        contacts = {each.leg: each for each in source.foot_contacts}
        self.legs = [sole.leg.name for sole in motion.soles]
        motion = replace(motion, foot_contacts=[contacts[leg] for leg in self.legs])
        slope = recipe.settings(SlopeSettings)
        self.planter = FootPlanter(motion, recipe.feet, slope.step_height, slope.body_tilt)

    def poses(self, clip: Clip, metrics: SourceMetrics, floor: Array) -> Clip:
        """Retarget N source poses for the planter."""
        return self._motion(clip, metrics, floor).clip

    def _motion(self, clip: Clip, metrics: SourceMetrics, floor: Array) -> Motion:
        motion = self._retargeter.pose(clip, metrics, floor, self._retargeter.idle_rotations(clip))
        return solve(motion, FootSettings.soft_reach, in_time=False)


class Pairing:
    """A source skeleton, a character and their settings, prepared for solving single poses.

    `bones` names those that it gives channels for, which are the same at every level.
    """

    def __init__(
        self,
        source: Source,
        character: Character,
        chains: Sequence[Chain],
        recipe: Recipe,
        layout: ChannelLayout,
        shapes: Callable[[Body, Array, Recipe], BodyShape] = shape_for,
    ) -> None:
        self.source, self.character, self.chains, self._layout = (
            source.body,
            character,
            chains,
            layout,
        )
        self._recipe, self._skin = recipe, recipe.settings(BodyContactSettings)
        # Decided once, as comparing the two rest poses would cost on every frame.
        self._stood_up = on_rig(character.body.rest, character.rig) is not character.body.rest
        self._shape = None
        if recipe.runs("body"):
            self._shape = shapes(character.body, character.reference.rotations, recipe)
        self.planting = Planting(source, character, chains, recipe) if recipe.runs("feet") else None
        self.full = self._retargeter(0, lean=False)
        self._full_contact = self._body_contact(0, self.full)
        pose, floor = source.clip.take(np.zeros(1, int)), np.zeros(1)
        trial = self._full_motion(pose, source.metrics, floor, ())
        idle = character.body.skeleton.real_names(self._retargeter(LAST_LOD, lean=True).idle)
        self.bones = list(dict.fromkeys([*keyed_bones(character.rig, trial), *idle]))
        self.switches: Sequence[Switch] = ()
        if layout.controls:
            self._selection = layout.controls.select(self.bones)
            self.bones = [layout.skeleton.names[bone] for bone in self._selection.controls]
            self.switches = self._selection.switches
        # Levels at which the same chains run are solved together.
        changes = {0, NO_SOLVING, *(chain.settings.lod + 1 for chain in chains)}
        changes |= {self._skin.body_contact_lod + 1} if self._shape else set()
        changes |= {recipe.feet.foot_ik_lod + 1} if self.planting else set()
        self.solved_as = np.maximum.accumulate(
            [level if level in changes else 0 for level in range(LAST_LOD + 1)]
        )
        self._levels: dict[int, tuple[Retargeter, _ChannelConverter | None]] = {}
        self._contacts: dict[int, LiveBodyContact | None] = {}

    @cached_property
    def source_rig(self) -> Skeleton:
        """The source's skeleton without any stand-in bones, as its poses are read."""
        skeleton = self.source.skeleton
        return skeleton.subset(range(len(skeleton) - len(skeleton.stand_ins)))

    @property
    def has_body_contact(self) -> bool:
        return self._shape is not None

    def solve(
        self,
        level: int,
        clip: Clip,
        metrics: SourceMetrics,
        floor: Array,
        pin_targets: PinTargets = (),
        stances: tuple[Stance, Array] | None = None,
    ) -> tuple[Array, Array, Array]:
        """Retarget N source poses, and convert them to channels.

        Returns locations, (N, bones, 3), rotations, (N, bones, 4), and uniform scales, (N, bones,
        1), in each bone's own space. `metrics` and `floor` have one item, or one for each pose.
        `stances` is a crowd's stance, and the row of it for each pose.
        """
        if level not in self._levels:
            self._levels[level] = self._prepare(level)
            self._contacts[level] = self._body_contact(level, self._levels[level][0])
        retargeter, channels = self._levels[level]
        idle_rotations = retargeter.idle_rotations(clip)
        motion = retargeter.pose(clip, metrics, floor, idle_rotations)
        plant, feet = None, self._recipe.feet
        if stances:
            (stance, rows), locks = stances, level <= feet.foot_ik_lod
            plant = partial(
                planted, stance=stance, soft_reach=feet.soft_reach, rows=rows, feet=locks
            )
        met = self._floor_met(clip, metrics, floor)
        posed = _solved(motion, self._contacts[level], met, pin_targets, plant).clip
        posed = self._on_rig(posed)
        scales = np.ones((len(clip), len(self.bones), 1))
        if channels:
            return *channels.convert(posed, idle_rotations), scales
        assert self._layout.controls
        values = self._layout.controls.values(posed, self._selection)
        for name, scale in values.scales.items():
            scales[:, self.bones.index(name), 0] = scale
        return values.locations, values.rotations, scales

    def full_poses(
        self, clip: Clip, metrics: SourceMetrics, floor: Array, pin_targets: PinTargets
    ) -> Clip:
        """Retarget N source poses in full detail, and return the character's poses."""
        return self._on_rig(self._full_motion(clip, metrics, floor, pin_targets).clip)

    def _on_rig(self, poses: Clip) -> Clip:
        return on_rig(poses, self.character.rig) if self._stood_up else poses

    def _full_motion(
        self, clip: Clip, metrics: SourceMetrics, floor: Array, pin_targets: PinTargets
    ) -> Motion:
        motion = self.full.pose(clip, metrics, floor, self.full.idle_rotations(clip))
        return _solved(
            motion, self._full_contact, self._floor_met(clip, metrics, floor), pin_targets
        )

    def _floor_met(self, clip: Clip, metrics: SourceMetrics, floor: Array) -> Array:
        """Return the floor that the skin meets, which drops away under a source that swims."""
        if self._shape is None:
            return floor
        lowest = clip.positions[:, list(self.source.roles.values()), 2].min(axis=1)
        through = vec.smoothstep((metrics.floor - lowest) / metrics.leg, *THROUGH_FLOOR)
        found: Array = floor - through * OUT_OF_REACH * self._shape.size
        return found

    def _body_contact(self, level: int, retargeter: Retargeter) -> LiveBodyContact | None:
        if self._shape is None or level > self._skin.body_contact_lod:
            return None
        return LiveBodyContact(self._shape, retargeter.body, self._skin)

    def _retargeter(self, level: int, lean: bool) -> Retargeter:
        options = replace(self._recipe.retarget_options, lod=level)
        return Retargeter(self.source, self.character, self.chains, options, lean)

    def _prepare(self, level: int) -> tuple[Retargeter, "_ChannelConverter | None"]:
        layout, own = self._layout, self.character.body.skeleton
        if layout.controls:
            return self._retargeter(level, lean=False), None
        needs_all = self._shape is not None and level <= self._skin.body_contact_lod
        retargeter = self._retargeter(level, lean=not needs_all)
        left_out = (
            bone
            for bone in retargeter.idle
            if own.names[bone] not in retargeter.body.skeleton.names
        )
        if layout.hinged or any(
            own.parents[bone] != layout.skeleton.parents[bone] for bone in left_out
        ):
            retargeter = self._retargeter(level, lean=False)
        return retargeter, _ChannelConverter(retargeter, layout, self.bones)


def _solved(
    motion: Motion,
    contact: LiveBodyContact | None,
    floor: Array,
    pin_targets: PinTargets,
    plant: Callable[[Motion], Motion] | None = None,
) -> Motion:
    """Run the part of the motion stack that needs no other frame."""
    if contact:
        motion = contact.corrected(solve(motion, FootSettings.soft_reach, in_time=False), floor)
    if plant:
        motion = plant(solve(motion, FootSettings.soft_reach, in_time=False))
    motion = solve(with_pin_goals(motion, pin_targets), FootSettings.soft_reach, in_time=False)
    return place_helper_bones(share_twist(straighten_limbs(motion)))


class _ChannelConverter:
    """Does as `channels.to_local`, for all bones at once. Idle bones need no world pose."""

    def __init__(self, retargeter: Retargeter, layout: ChannelLayout, names: Sequence[str]) -> None:
        own = retargeter.body.skeleton
        armature = layout.skeleton.with_stand_ins_of(own)
        kept = np.array([armature.index(name) for name in own.names])
        kept_armature = armature.subset(kept.tolist())
        column = {armature.index(name): number for number, name in enumerate(names)}
        parents = np.array(kept_armature.parents)
        adopted = {b for b in range(len(own)) if own.parents[b] != kept_armature.parents[b]}
        hinged = {bone for bone in range(len(own)) if kept[bone] in layout.hinged}
        idle = [b for b in retargeter.idle if b not in kept[list(adopted | hinged)]]
        posed = range(len(own)) if retargeter.posed is None else retargeter.posed
        idle = [bone for bone in idle if bone not in armature.stand_ins]
        self._count = len(names)

        self._rotated = rotated = [b for b in posed if kept[b] in column and kept[b] not in idle]
        self._rotated_from = np.where(np.isin(rotated, list(hinged)), -1, parents[rotated])
        self._rotated_axes = kept_armature.axes[rotated].swapaxes(1, 2)
        self._rotated_columns = [column[bone] for bone in kept[rotated]]

        sliding = (link.target for link in retargeter.links if link.settings.translation != "NONE")
        free = {
            retargeter.body.mover,
            *adopted,
            *retargeter.pins,
            *(limb.upper for limb in retargeter.body.rigid_limbs),
            *(b for each in sliding for b in each),
        }
        self._moved = moved = [bone for bone in rotated if bone in free]
        self._moved_from = parents[moved]
        self._rest = (
            kept_armature.heads[moved]
            - np.vstack([kept_armature.heads, kept_armature.origin])[parents[moved]]
        )
        self._origin, self._moved_axes = kept_armature.origin, layout.location_axes[kept[moved]]
        self._moved_columns = [column[bone] for bone in kept[moved]]

        self._idle_rows = [retargeter.idle.index(bone) for bone in idle]
        self._idle_axes = armature.axes[idle].swapaxes(1, 2)
        self._idle_columns = [column[bone] for bone in idle]

    def convert(self, clip: Clip, idle_rotations: Array) -> tuple[Array, Array]:
        """Return locations, (N, bones, 3), and rotations, (N, bones, 4), in each bone's space."""
        rotations = quat.identity(len(clip), self._count)
        above = _of_parents(clip.rotations, self._rotated_from, quat.IDENTITY)
        own = quat.mul(quat.inverse(above), clip.rotations[:, self._rotated])
        rotations[:, self._rotated_columns] = quat.with_axes(own, self._rotated_axes)
        if self._idle_rows:
            idle = quat.with_axes(idle_rotations[:, self._idle_rows], self._idle_axes)
            rotations[:, self._idle_columns] = idle

        above = _of_parents(clip.rotations, self._moved_from, quat.IDENTITY)
        start = _of_parents(clip.positions, self._moved_from, self._origin)
        offsets = quat.unrotate(above, clip.positions[:, self._moved] - start) - self._rest
        locations = np.zeros((len(clip), self._count, 3), order="F")
        locations[:, self._moved_columns] = np.einsum("nbi,bij->nbj", offsets, self._moved_axes)
        return locations, rotations


def _of_parents(values: Array, parents: Array, of_object: Array) -> Array:
    """Pick each parent's column of (N, B, K) values, or `of_object` for a parent of -1."""
    found = values[:, parents]
    found[:, parents < 0] = of_object
    return found
