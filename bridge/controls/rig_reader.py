"""Read an armature's constraints, and make it ready as a control rig if it is one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.anim.skeleton import Skeleton
from ...core.controls import limb_switches, rigify
from ...core.controls.anatomy import Anatomy, find_anatomy
from ...core.controls.mechanism import Constraint, Kind, Mechanism, Switch
from ...core.controls.rig import ControlRig
from ...core.controls.rigid_transform import RigidTransform
from ...core.controls.settings import ControlSettings
from ...core.controls.stretch import STRETCH
from ...core.controls.twins import SAME_PLACE
from ...core.math import affine, vec
from ...core.math.vec import Array
from ..anim import data_paths
from ..rig import armature, constrained_bones
from . import bone_states
from .switches import Switchboard

_COPIES = {
    "COPY_TRANSFORMS": Kind.TRANSFORMS,
    "COPY_ROTATION": Kind.ROTATION,
    "COPY_LOCATION": Kind.LOCATION,
}
_AIMS = ("DAMPED_TRACK", "STRETCH_TO", "TRACK_TO", "LOCKED_TRACK")
_DEFAULTS = ControlSettings()
_ABSOLUTE = ("WORLD", "POSE")
SAME_GAIN = 1e-2  # a range typed as 3.14 still maps one to one on to pi


def read_rig(
    obj: Object,
    whole: Skeleton,
    world: Array,
    settings: ControlSettings = _DEFAULTS,
    given: Mapping[str, str] | None = None,
) -> ControlRig | None:
    """Read a retarget's control rig, or return None if its bones can be keyed as they are.

    `whole` is the armature's full skeleton, read with the object at the (4, 4) matrix `world`.
    """
    if not (whole.constrained or given):
        return None
    reader = RigReader(obj, whole, world, settings)
    return reader.rig([reader.limb_switches(keep=False)], given or {})


def read_anatomy(obj: Object, whole: Skeleton) -> Anatomy | None:
    """Read the body of a source that only its constraints show, or return None for any other.

    Its deform bones hang from helpers, or there are two sets of them. Rigify's goes by names.
    """
    if not whole.constrained or rigify.originals(whole):
        return None
    reader = RigReader(obj, whole, np.array(obj.matrix_world))
    rig, found = reader.mechanism, reader.anatomy
    doubled = rig.deforming.intersection(map(rig.copied, found.bones)) - {*found.bones}
    return found if found.rehung or doubled else None


class RigReader:
    """Reads an armature's constraints as they would be with its switches at any values."""

    def __init__(
        self, obj: Object, whole: Skeleton, world: Array, settings: ControlSettings = _DEFAULTS
    ) -> None:
        self._settings = settings
        self._obj, self._whole, self._world = obj, whole, world
        self._index = {name: bone for bone, name in enumerate(whole.names)}
        self._board = Switchboard(obj, self._index)
        self._is_rigify = bool(rigify.originals(whole))
        self.switches = self._board.switches

    @cached_property
    def anatomy(self) -> Anatomy:
        """The rig's body."""
        return rigify.find_anatomy(self._whole) or find_anatomy(self.mechanism)

    def limb_switches(self, keep: bool) -> dict[Switch, float]:
        """Return the values of the IK/FK switches. With `keep`, AUTO changes no limb."""
        mode = self._settings.controls
        if self._is_rigify:
            return rigify.limb_switches(self.switches, mode, keep)
        return limb_switches.choose(self.anatomy, self._thrown, mode, keep)

    def trunk_switches(self) -> dict[Switch, float]:
        """Return the values of the switches that an exact pose of the trunk needs."""
        return {} if self._is_rigify else limb_switches.for_trunk(self.anatomy, self._thrown)

    @cached_property
    def _thrown(self) -> dict[Switch, list[Mechanism]]:
        """The rig with each switch that may change its controls off, and then on."""
        return {
            switch: [self._switched({switch: value}) for value in limb_switches.SETTINGS]
            for switch in self.switches
            if switch in self._board.blending and 0 <= switch.value <= 1
        }

    def rig(self, states: list[dict[Switch, float]], given: Mapping[str, str]) -> ControlRig | None:
        """Make a control rig that works in each of `states`, or return None if nothing steers.

        Each state gives some switches other values than they have now.
        """
        first = self._switched(states[0])
        steered = any(
            each.kind not in (Kind.OTHER, Kind.TURN) and (each.full or not each.local)
            for own in first.constraints.values()
            for each in own
        )
        if not (steered or given):
            return None
        rigs = [first, *map(self._switched, states[1:])]
        switchable = self._is_rigify or bool(self.limb_switches(keep=True))
        return ControlRig(rigs, self.anatomy, given, self._settings.twist_lag, switchable)

    def _switched(self, values: Mapping[Switch, float]) -> Mechanism:
        """Return the rig as it would be with some of its switches at other values."""
        changed = {bone for each in self.switches if each in values for bone in each.drives}
        return replace(
            self.mechanism,
            constraints={
                **self.mechanism.constraints,
                **self._constraints(sorted(changed), values),
            },
            switches=[replace(each, value=values.get(each, each.value)) for each in self.switches],
        )

    @cached_property
    def mechanism(self) -> Mechanism:
        """The rig as its switches stand."""
        obj, whole = self._obj, self._whole
        reserved = constrained_bones.driven_bones(obj, ("rotation",))
        if self._is_rigify:
            reserved |= {name for name in whole.names if name.startswith(rigify.RESERVED)}
        return Mechanism(
            skeleton=whole,
            constraints=self._constraints(range(len(whole)), {}),
            switches=self.switches,
            reserved=frozenset(self._index[name] for name in reserved if name in self._index),
            deforming=frozenset(n for n, bone in enumerate(obj.data.bones) if bone.use_deform),
            shaped=frozenset(
                self._index[bone.name] for bone in obj.pose.bones if bone.custom_shape
            ),
            hidden=frozenset(map(self._index.__getitem__, bone_states.hidden_bones(obj))),
            idle=frozenset(map(self._index.__getitem__, bone_states.idle_bones(obj))),
            hinged=armature.hinged_bones(obj),
            location_axes=armature.location_axes(obj, whole, self._world),
        )

    def _constraints(
        self, bones: Iterable[int], values: Mapping[Switch, float]
    ) -> dict[int, list[Constraint]]:
        found: dict[int, list[Constraint]] = {}
        for owner in (self._obj.pose.bones[self._whole.names[bone]] for bone in bones):
            for each in owner.constraints:
                if not constrained_bones.is_corrective(each):
                    own = self._read(owner.name, each, values)
                    found.setdefault(self._index[owner.name], []).extend(own)
        return found

    def _read(self, name: str, how: Any, values: Mapping[Switch, float]) -> Iterator[Constraint]:
        path = data_paths.bone_path(name, f".constraints{data_paths.subscript(how.name)}")

        def switched(part: str, now: float) -> float:
            return self._board.value(f"{path}.{part}", now, values)

        influence = min(switched("influence", how.influence), 1.0)
        on = switched("enabled", switched("mute", how.mute) < 0.5) >= 0.5
        if not on or influence < 1e-3:
            return
        if how.type == "ARMATURE":
            total = 0.0
            for number, each in enumerate(how.targets):
                weight = switched(f"targets[{number}].weight", each.weight)
                if weight > 0 and (target := self._bone(each.target, each.subtarget)) is not None:
                    total += weight
                    share = influence * weight / total
                    yield Constraint(Kind.PARENT, target, self._whole.heads[target], share)
            return
        target = self._bone(getattr(how, "target", None), getattr(how, "subtarget", ""))
        if target is not None:
            head, tail = self._whole.heads[target], self._whole.tails[target]
            point = head + getattr(how, "head_tail", 0.0) * (tail - head)
            plain = Constraint(Kind.OTHER, target, point, influence)
            found = self._classified(self._index[name], how, plain)
            if found.kind is Kind.IK and switched("use_stretch", how.use_stretch) >= 0.5:
                amounts = [self._ik_stretch(bone, values) for bone in found.chain]
                found = replace(
                    found, stretches=any(amounts), stretchy=np.allclose(amounts, STRETCH)
                )
            yield found

    def _ik_stretch(self, bone: int, values: Mapping[Switch, float]) -> float:
        name = self._whole.names[bone]
        now = self._obj.pose.bones[name].ik_stretch
        return self._board.value(data_paths.bone_path(name, ".ik_stretch"), now, values)

    def _bone(self, obj: Object | None, name: str) -> int | None:
        return self._index.get(name) if obj == self._obj else None

    def _classified(self, bone: int, how: Any, plain: Constraint) -> Constraint:
        """Give a constraint its kind, if it is one that the core can solve through."""
        if how.type in _COPIES:
            local = how.owner_space not in _ABSOLUTE
            whole = all(
                getattr(how, f"use_{axis}", True) and not getattr(how, f"invert_{axis}", False)
                for axis in "xyz"
            )
            adds = getattr(how, "mix_mode", "REPLACE") != "REPLACE"
            adds = adds or (how.type == "COPY_LOCATION" and how.use_offset)
            if whole and local == (how.target_space not in _ABSOLUTE) and (local or not adds):
                return replace(plain, kind=_COPIES[how.type], local=local)
        elif how.type in _AIMS:
            axis = getattr(how, "track_axis", "Y").removeprefix("TRACK_").replace("NEGATIVE_", "-")
            return replace(plain, kind=Kind.AIM, axis=self._whole.axes[bone] @ vec.AXES[axis])
        elif how.type == "CHILD_OF":
            return replace(plain, kind=Kind.PARENT, offset=self._child_offset(how))
        elif how.type == "IK" and how.use_location:
            return self._ik(bone, how, plain)
        elif how.type == "TRANSFORM" and (gain := _rotation_gain(how)):
            heads, tails = self._whole.heads, self._whole.tails
            gap, length = vec.norm(np.array([heads[plain.target], tails[bone]]) - heads[bone])
            if abs(gain - 1) < SAME_GAIN and plain.full and gap < SAME_PLACE * length:
                return replace(plain, kind=Kind.ROTATION, local=True)
            return replace(plain, kind=Kind.TURN, local=True, gain=gain * plain.influence)
        # These go by the target's channels, so they do nothing while it is at rest.
        return replace(plain, local=how.target_space not in _ABSOLUTE)

    def _child_offset(self, how: Any) -> RigidTransform:
        """Return what a Child Of adds: nothing, if its inverse was set at rest, in this place."""
        rest = self._world @ np.array(self._obj.data.bones[how.subtarget].matrix_local)
        added = rest @ np.array(how.inverse_matrix) @ np.linalg.inv(self._world)
        return RigidTransform(affine.rotation_of(added), added[:3, 3])

    def _ik(self, bone: int, how: Any, plain: Constraint) -> Constraint:
        whole = self._whole
        line = [bone, *whole.above(bone)] if how.use_tail else list(whole.above(bone))
        line = line[: how.chain_count or None]
        if not line:
            return plain
        return replace(
            plain,
            kind=Kind.IK,
            chain=tuple(reversed(line)),
            tip=whole.tails[line[0]],
            rotates_tip=how.use_rotation and how.use_tail,
            pole=self._bone(how.pole_target, how.pole_subtarget),
            pole_angle=how.pole_angle,
        )


def _rotation_gain(how: Any) -> float:
    """Return by how much a Transformation multiplies its target's own rotation, or else 0."""
    if {how.map_from, how.map_to} != {"ROTATION"} or {how.owner_space, how.target_space} != {
        "LOCAL"
    }:
        return 0.0
    if any(getattr(how, f"map_to_{axis}_from") != axis.upper() for axis in "xyz"):
        return 0.0
    (low, high), (to_low, to_high) = (
        np.array(
            [
                [getattr(how, f"{end}_{bound}_{axis}_rot") for axis in "xyz"]
                for bound in ("min", "max")
            ]
        )
        for end in ("from", "to")
    )
    if (high <= low).any():
        return 0.0
    gain = float((to_high - to_low)[0] / (high - low)[0])
    return (
        gain
        if np.allclose([to_low, to_high], gain * np.array([low, high]), atol=SAME_GAIN)
        else 0.0
    )


def read_body(obj: Object, given: Mapping[str, str] | None = None) -> Skeleton:
    """Read the skeleton that a retarget solves on: a control rig's body, or else every bone."""
    whole = armature.read_skeleton(obj)
    rig = read_rig(obj, whole, np.array(obj.matrix_world), given=given)
    return rig.skeleton if rig else whole
