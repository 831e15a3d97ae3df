"""Read an armature's constraints, and make it ready as a control rig if it is one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.anim.skeleton import Skeleton
from ...core.controls import rigify
from ...core.controls.mechanism import Constraint, Kind, Mechanism, Switch
from ...core.controls.rig import ControlRig
from ...core.controls.rigid_transform import RigidTransform
from ...core.controls.settings import ControlSettings
from ...core.controls.stretch import STRETCH
from ...core.math import affine, vec
from ...core.math.vec import Array
from ..anim import data_paths
from ..rig import armature, constrained_bones
from .switches import Switchboard

_COPIES = {
    "COPY_TRANSFORMS": Kind.TRANSFORMS,
    "COPY_ROTATION": Kind.ROTATION,
    "COPY_LOCATION": Kind.LOCATION,
}
_AIMS = ("DAMPED_TRACK", "STRETCH_TO", "TRACK_TO", "LOCKED_TRACK")
_DEFAULTS = ControlSettings()
_ABSOLUTE = ("WORLD", "POSE")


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

    def limb_switches(self, keep: bool) -> dict[Switch, float]:
        mode = self._settings.controls
        return rigify.limb_switches(self.switches, mode, keep) if self._is_rigify else {}

    def rig(self, states: list[dict[Switch, float]], given: Mapping[str, str]) -> ControlRig | None:
        """Make a control rig that works in each of `states`, or return None if nothing steers.

        Each state gives some switches other values than they have now.
        """
        first = self._mechanism(states[0])
        steered = any(
            each.kind is not Kind.OTHER and (each.full or not each.local)
            for own in first.constraints.values()
            for each in own
        )
        if not (steered or given):
            return None
        others = [replace(first, constraints=self._constraints(state)) for state in states[1:]]
        return ControlRig([first, *others], given, self._settings.twist_lag)

    def _mechanism(self, values: Mapping[Switch, float]) -> Mechanism:
        obj, whole = self._obj, self._whole
        reserved = constrained_bones.driven_bones(obj, ("rotation",))
        if self._is_rigify:
            reserved |= {name for name in whole.names if name.startswith(rigify.RESERVED)}
        return Mechanism(
            skeleton=whole,
            constraints=self._constraints(values),
            switches=[replace(each, value=values.get(each, each.value)) for each in self.switches],
            reserved=frozenset(self._index[name] for name in reserved if name in self._index),
            deforming=frozenset(n for n, bone in enumerate(obj.data.bones) if bone.use_deform),
            shaped=frozenset(
                self._index[bone.name] for bone in obj.pose.bones if bone.custom_shape
            ),
            hinged=armature.hinged_bones(obj),
            location_axes=armature.location_axes(obj, whole, self._world),
        )

    def _constraints(self, values: Mapping[Switch, float]) -> dict[int, list[Constraint]]:
        found: dict[int, list[Constraint]] = {}
        for owner in self._obj.pose.bones:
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
            yield self._classified(self._index[name], how, plain)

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
        return plain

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
        stretches = [self._obj.pose.bones[whole.names[each]].ik_stretch for each in line]
        return replace(
            plain,
            kind=Kind.IK,
            chain=tuple(reversed(line)),
            tip=whole.tails[line[0]],
            rotates_tip=how.use_rotation and how.use_tail,
            pole=self._bone(how.pole_target, how.pole_subtarget),
            pole_angle=how.pole_angle,
            stretchy=how.use_stretch and np.allclose(stretches, STRETCH),
        )


def read_body(obj: Object, given: Mapping[str, str] | None = None) -> Skeleton:
    """Read the skeleton that a retarget solves on: a control rig's body, or else every bone."""
    whole = armature.read_skeleton(obj)
    rig = read_rig(obj, whole, np.array(obj.matrix_world), given=given)
    return rig.skeleton if rig else whole
