"""Copy what a user has set up on a bone, to give it to a bone that is made in its place."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import bpy

from ..rig.constrained_bones import is_corrective

_OF_BONE = ("inherit_scale", "use_inherit_rotation", "use_local_location")
_OF_POSE_BONE = ("rotation_mode", "custom_shape", "lock_location", "lock_rotation", "lock_scale")


@dataclass(frozen=True)
class _Pointer:
    """An object or an action by its session_uid, which outlives an undo as a reference does not."""

    uid: int | None

    def find(self) -> Any:
        known = (*bpy.data.objects, *bpy.data.actions) if self.uid else ()
        return next((each for each in known if each.session_uid == self.uid), None)


def _value(owner: Any, name: str) -> Any:
    value, rna = getattr(owner, name), owner.bl_rna.properties[name]
    if rna.type == "POINTER":
        return _Pointer(getattr(value, "session_uid", None))
    if getattr(rna, "is_array", False):
        return value.copy() if hasattr(value, "copy") else value[:]
    return value


def _values(owner: Any, names: Any) -> dict[str, Any]:
    return {name: _value(owner, name) for name in names}


def _settings(owner: Any) -> dict[str, Any]:
    """Read all that can be set. Pointers come first, as they decide which spaces are offered."""
    writable = [each for each in owner.bl_rna.properties if not each.is_readonly]
    writable.sort(key=lambda each: (each.type != "POINTER", each.type != "STRING"))
    return _values(owner, [each.identifier for each in writable])


def _put(owner: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if _value(owner, name) != value:
            with suppress(TypeError):  # a space that is not offered, as its target is gone
                setattr(owner, name, value.find() if isinstance(value, _Pointer) else value)


@dataclass(frozen=True)
class BoneSetup:
    """A pose bone's inheritance, rotation mode, locks, shape and own constraints."""

    of_bone: dict[str, Any]
    of_pose_bone: dict[str, Any]
    constraints: list[tuple[str, dict[str, Any], list[dict[str, Any]]]]

    @classmethod
    def of(cls, bone: Any) -> "BoneSetup":
        constraints = [
            (each.type, _settings(each), list(map(_settings, getattr(each, "targets", ()))))
            for each in bone.constraints
            if not is_corrective(each)
        ]
        return cls(_values(bone.bone, _OF_BONE), _values(bone, _OF_POSE_BONE), constraints)

    @property
    def subtargets(self) -> list[str]:
        """The bones that its constraints aim at."""
        rows = (row for _, settings, targets in self.constraints for row in (settings, *targets))
        return [value for row in rows for name, value in row.items() if name.endswith("subtarget")]

    def give_to(self, bone: Any) -> None:
        _put(bone.bone, self.of_bone)
        _put(bone, self.of_pose_bone)
        for kind, settings, targets in self.constraints:
            _put(constraint := bone.constraints.new(kind), settings)
            for target in targets:
                _put(constraint.targets.new(), target)
