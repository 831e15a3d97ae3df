"""Copy what a user has set up on a bone, to give it to a bone that is made in its place."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..rig.constrained_bones import is_corrective

_OF_BONE = ("inherit_scale", "use_inherit_rotation", "use_local_location")
_OF_POSE_BONE = ("rotation_mode", "custom_shape", "lock_location", "lock_rotation", "lock_scale")


def _values(owner: Any, names: Any) -> dict[str, Any]:
    found = {name: getattr(owner, name) for name in names}
    arrays = (name for name in names if getattr(owner.bl_rna.properties[name], "is_array", False))
    return found | {n: found[n].copy() if "matrix" in n else found[n][:] for n in arrays}


def _settings(owner: Any) -> dict[str, Any]:
    """Read all that can be set. Pointers come first, as they decide which spaces are offered."""
    writable = [each for each in owner.bl_rna.properties if not each.is_readonly]
    writable.sort(key=lambda each: (each.type != "POINTER", each.type != "STRING"))
    return _values(owner, [each.identifier for each in writable])


def _put(owner: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        with suppress(ReferenceError, TypeError):  # a target that is gone, or a space that needs it
            if getattr(owner, name) != value:
                setattr(owner, name, value)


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

    def give_to(self, bone: Any) -> None:
        _put(bone.bone, self.of_bone)
        _put(bone, self.of_pose_bone)
        for kind, settings, targets in self.constraints:
            _put(constraint := bone.constraints.new(kind), settings)
            for target in targets:
                _put(constraint.targets.new(), target)
