"""Turn poses of a control rig's body into the channel values of its controls."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..anim.channels import ObjectMotion
from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..errors import PosewrightError
from ..math import quat, vec
from ..math.vec import Array
from . import rigify
from .anatomy import Anatomy
from .bindings import Binding, PositionBinding, RotationBinding
from .control_search import Plan, trace
from .evaluation import Evaluation, OriginalMotion, TransformLookup, channel_space
from .mechanism import Mechanism, Switch
from .poles import Leaders
from .rigid_transform import RigidTransform, bone_transforms, object_transform

# Smaller changes are Blender's rounding, and a control that has only those keeps its own keys.
MIN_LOCATION_CHANGE = 2e-5  # share of the rig's size
MIN_ROTATION_CHANGE = 2e-4  # radians
MIN_SCALE_CHANGE = 1e-3


@dataclass(frozen=True, eq=False)
class ControlValues:
    """The location, rotation and scale channels of some controls, in Blender's bone space."""

    bones: tuple[str, ...]
    locations: Array  # (F, N, 3)
    rotations: Array  # (F, N, 4)
    scales: Mapping[str, Array] = field(default_factory=dict)  # (F,), of those that are not one


@dataclass(frozen=True)
class Selection:
    """The part of a rig that poses some bones of the body. The numbers are the whole rig's."""

    controls: tuple[int, ...]  # to write: as they are bound, or else at rest
    fresh: frozenset[int]  # those, and the bones between them and the body
    switches: tuple[Switch, ...]  # with the values that they must have


class ControlRig:
    """A rig with its body found and its controls bound to it. Solve on `skeleton`."""

    def __init__(
        self,
        states: Sequence[Mechanism],
        body: Anatomy,
        given: Mapping[str, str],
        twist_lag: float,
        has_limb_switches: bool,
    ) -> None:
        """Bind the controls to the `body`.

        `states` has the rig for each setting of its switches that must work, which is mostly one.
        `given` names the control of some bones of the body. `twist_lag` is in radians.
        """
        self.mechanism = rig = states[0]
        self.is_rigify = bool(rigify.originals(rig.skeleton))
        self.has_limb_switches, self.anatomy = has_limb_switches, body
        self.skeleton: Skeleton = self.anatomy.skeleton
        plans = [self._plan(state, self._given_controls(given)) for state in reversed(states)]
        self.controls = {bone: binding for plan in plans for bone, binding in plan.controls.items()}
        if self.is_rigify:
            self.controls = (
                rigify.tweak_bindings(rig, body, self.controls, twist_lag) | self.controls
            )
        heads = self.skeleton.heads
        self.size = float(np.ptp(heads @ rig.location_axes[0], axis=0).max())  # in its own units
        positions = [PositionBinding(joint, head, head) for joint, head in enumerate(heads)]
        # Bones that stretch to their neighbours meet at the joints, however they share out twist.
        shown = {
            bone: Binding(position=positions[joint])
            for joint, bone in enumerate(self.anatomy.bones)
        }
        for joint, bone in enumerate(self.anatomy.shown_by):
            shown[bone] = Binding(RotationBinding(joint), positions[joint])
        for bone, joint in body.segments.items():
            head = rig.skeleton.heads[bone]
            shown.setdefault(
                bone, Binding(RotationBinding(joint), PositionBinding(joint, head, head))
            )
        reached = {bone: binding for plan in plans for bone, binding in plan.reached.items()}
        self._bindings = shown | reached
        for bone, binding in self.controls.items():
            # A bone that is only placed is rotated by its constraints, as the body has it.
            known = self._bindings.get(bone) if binding.position and not binding.rotation else None
            self._bindings[bone] = replace(binding, rotation=known.rotation) if known else binding
        self._stretchy = {bone: each for plan in plans for bone, each in plan.stretchy.items()}

    @cached_property
    def _spared(self) -> frozenset[int]:
        """The bones that get no keys to hold them at rest: idle helpers, and idle tweaks."""
        rig = self.mechanism
        if self.is_rigify:
            return frozenset()
        main = (rig.shaped - rig.hidden) & rig.behind(self.anatomy.led_by)
        return rig.idle - main - self.controls.keys() - self._stretchy.keys()

    def select(self, bones: Iterable[str], alone: bool = False, tweaks: bool = True) -> Selection:
        """Select what poses these bones of the body, and unless `alone` all that carry them.

        With `tweaks`, controls that only reshape those bones are put at rest too.
        """
        body, rig = self.anatomy, self.mechanism
        chosen = set(map(self.skeleton.index, bones))
        line = set(self.skeleton.with_ancestors(chosen))
        if not alone:
            # A hand that is left out would stay behind with its IK control.
            chosen = line | self._bent_by_ik(line)

        def behind(joints: Iterable[int], tweaks: bool) -> set[int]:
            tables = (body.led_by, body.bones) if tweaks else (body.led_by,)
            return rig.behind(table[joint] for joint in joints for table in tables)

        led = {
            bone
            for bone, binding in self.controls.items()
            if binding.rotation and binding.rotation.leader in chosen
        }
        fresh = behind(chosen, tweaks) - behind(line - chosen, True) | led
        if not alone:
            fresh |= rig.behind(led)
        switches = tuple(each for each in rig.switches if each.drives & fresh)
        written = sorted(fresh - rig.reserved - rig.replaced - self._spared)
        return Selection(tuple(written), frozenset(fresh), switches)

    def values(
        self, clip: Clip, selection: Selection, object_motion: ObjectMotion | None = None
    ) -> ControlValues:
        """Return the channels that put the body in the poses of `clip`.

        The clip may have only some of the body's bones. No frame depends on another, so the leading
        axis may as well be characters.
        """
        return self._solved(selection.controls, clip, selection, object_motion, None)

    def needing_keys(self, values: ControlValues) -> list[str]:
        """Name the bones in `values`, but for idle ones with no widget that stay at rest."""
        rig = self.mechanism
        moved = np.abs(values.locations).max(axis=(0, 2)) > MIN_LOCATION_CHANGE * self.size

        def is_spare(bone: int) -> bool:
            rotated = self.controls.get(bone, Binding()).rotation or bone in self._stretchy
            return bone in rig.idle and bone not in rig.shaped and not rotated

        pairs = zip(values.bones, moved, strict=True)
        return [name for name, moves in pairs if moves or not is_spare(rig.skeleton.index(name))]

    def changes(
        self,
        clip: Clip,
        selection: Selection,
        object_motion: ObjectMotion | None,
        original: OriginalMotion,
        everything: bool = False,
    ) -> tuple[ControlValues, Array, Array]:
        """Return the selection's channels, and move other controls only as far as the body has.

        Also returns two masks of the controls: those with new locations, and those with new
        rotations. Only new scales are given. `everything` includes every bone that can be keyed,
        even if nothing has moved it.
        """
        rig = self.mechanism
        others = set(range(len(rig.skeleton))) - rig.replaced if everything else self.controls
        bones = sorted({*selection.controls, *others, *self._stretchy} - rig.reserved)
        new = self._solved(bones, clip, selection, object_motion, original)
        old = self._channels(bones, original.transform_of, len(original.transform_of(0).rotation))
        fresh = np.isin(bones, selection.controls)
        distances = vec.norm(new.locations - original.points(old.locations))
        angles = quat.difference(new.rotations, original.rotations(old.rotations))
        moved = distances.max(axis=0) > MIN_LOCATION_CHANGE * self.size
        rotated = angles.max(axis=0) > MIN_ROTATION_CHANGE
        # Where constraints do the moving, the bone's own channels have not changed.
        bindings = [self.controls.get(bone, Binding()) for bone in bones]
        moved &= np.array([bool(binding.position) for binding in bindings], bool)
        rotated &= np.array([bool(binding.rotation) for binding in bindings], bool)
        scales = dict(new.scales)
        for bone in self._stretchy.keys() - {*selection.controls} - rig.reserved:
            name, was = rig.skeleton.names[bone], self._stretchy[bone].scale(original.leaders)
            change = scales[name] - original.points(was[:, None])[:, 0]
            if not everything and np.abs(change).max() < MIN_SCALE_CHANGE:
                del scales[name]
        return replace(new, scales=scales), moved | fresh, rotated | fresh

    def switched(self, switches: Iterable[Switch]) -> list[str]:
        """Return the bones of the body that these switches hand from one control to another."""
        owners = {
            bone for each in self.mechanism.switches if each in switches for bone in each.drives
        }
        pairs = zip(self.skeleton.names, self.anatomy.led_by, strict=True)
        return [
            name for name, bone in pairs if owners.intersection(self.mechanism.copy_trail(bone))
        ]

    def leaders(self, controls: Iterable[str]) -> list[str]:
        """Return the bones of the body that these controls pose."""
        rig, body, wanted = self.mechanism, self.anatomy, set(controls)
        held = {bone for bone, name in enumerate(rig.skeleton.names) if name in wanted}
        led = {
            binding.rotation.leader
            for bone, binding in self.controls.items()
            if binding.rotation and bone in held
        }
        for ik in rig.iks:
            if held & {ik.target, *rig.carriers(ik.target)} & self.controls.keys():
                rotations = (
                    self._bindings[bone].rotation for bone in ik.chain if bone in self._bindings
                )
                led |= {rotation.leader for rotation in rotations if rotation}
        led |= {joint for joint, bone in enumerate(body.bones) if bone in held}
        return [self.skeleton.names[joint] for joint in sorted(led)]

    def _bent_by_ik(self, carrying: set[int]) -> set[int]:
        ends = (self._bindings.get(ik.chain[-1]) for ik in self.mechanism.iks if ik.chain)
        joints = {binding.rotation.leader for binding in ends if binding and binding.rotation}
        joints = {joint for joint in joints if carrying.intersection(self.skeleton.above(joint))}
        return set(self.skeleton.with_ancestors(joints))

    def _given_controls(self, given: Mapping[str, str]) -> dict[int, int]:
        rig = self.mechanism
        found: dict[int, int] = {}
        try:
            for bone, name in given.items():
                if (control := rig.skeleton.index(name)) in rig.reserved:
                    raise PosewrightError(
                        f"'{name}' is worked by the rig, and must not be keyed. Name a control."
                    )
                if control in found.values():
                    raise PosewrightError(f"'{name}' is given for two bones. Keep one.")
                if rig.skeleton.index(bone) not in self.anatomy.bones:
                    raise PosewrightError(
                        f"'{bone}' is no joint of the body of '{rig.skeleton.name}'. "
                        "Put the deform bone first, and then its control."
                    )
                found[self.skeleton.index(bone)] = control
        except PosewrightError as error:
            raise PosewrightError(f"Controls: {error}") from None
        return found

    def _plan(self, rig: Mechanism, given: dict[int, int]) -> Plan:
        if not self.is_rigify:
            return trace(rig, self.anatomy, given, {})
        named = rigify.named_controls(rig, self.anatomy)
        named = {bone: control for bone, control in named.items() if control not in given.values()}
        torso = rigify.torso_binding(rig, self.anatomy, named)
        return trace(rig, self.anatomy, named | given, torso)

    def _solved(
        self,
        bones: Sequence[int],
        clip: Clip,
        selection: Selection,
        object_motion: ObjectMotion | None,
        original: OriginalMotion | None,
    ) -> ControlValues:
        rig, skeleton, fresh = self.mechanism, self.skeleton, selection.fresh
        solved = dict(zip(clip.skeleton.names, bone_transforms(clip), strict=True))
        # One more than there are bones, so that index -1 is the object.
        transforms = [object_transform(object_motion, skeleton.origin)] * (len(skeleton) + 1)
        for bone in skeleton.order:
            transforms[bone] = (
                solved.get(skeleton.names[bone]) or transforms[skeleton.parents[bone]]
            )
        leaders = Leaders(transforms)
        evaluation = Evaluation(rig, self._bindings, leaders, transforms[-1], original, fresh)
        values = self._channels(bones, evaluation.transform_of, len(clip))
        # What constraints do to a bone must not be in its channels as well, or it may count twice.
        for column, bone in enumerate(bones):
            binding = self.controls.get(bone, Binding())
            if bone in fresh and not binding.tweak:
                if not binding.position:
                    values.locations[:, column] = 0.0
                if not binding.rotation:
                    values.rotations[:, column] = quat.IDENTITY
        scales = {
            rig.skeleton.names[bone]: np.broadcast_to(chain.scale(leaders), len(clip))
            for bone, chain in self._stretchy.items()
            if bone in bones
        }
        return replace(values, scales=scales)

    def _channels(
        self, bones: Sequence[int], transform_of: TransformLookup, frames: int
    ) -> ControlValues:
        rig, whole, bones = self.mechanism, self.mechanism.skeleton, list(bones)
        space = _stacked([channel_space(rig, bone, transform_of) for bone in bones], frames)
        transform, heads = _stacked(list(map(transform_of, bones)), frames), whole.heads[bones]
        offsets = space.inverse()(transform(heads)) - heads
        offsets[:, [bone in whole.connected for bone in bones]] = 0.0
        space.rotation[:, [bone in rig.hinged for bone in bones]] = transform_of(-1).rotation[
            ..., None, :
        ]
        rotations = quat.mul(quat.inverse(space.rotation), transform.rotation)
        rotations[..., 1:] = np.einsum("fni,nij->fnj", rotations[..., 1:], whole.axes[bones])
        locations = np.einsum("fni,nij->fnj", offsets, rig.location_axes[bones])
        return ControlValues(tuple(whole.names[bone] for bone in bones), locations, rotations)


def _stacked(transforms: Sequence[RigidTransform], frames: int) -> RigidTransform:
    found = RigidTransform(
        vec.empty(frames, len(transforms), 4), vec.empty(frames, len(transforms), 3)
    )
    for column, transform in enumerate(transforms):
        found.rotation[:, column], found.translation[:, column] = (
            transform.rotation,
            transform.translation,
        )
    return found
