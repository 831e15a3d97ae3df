"""Tell what the bones and properties of a character have to do with its solved body."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from bpy.types import Object

from ...bridge.anim import data_paths
from ...bridge.rig import armature
from ...core.anim.skeleton import Skeleton
from ...core.controls.mechanism import Kind
from ...core.controls.rig import ControlRig
from ...core.rig.body.model import Body

PLACING = (".location", ".rotation_", ".constraints[")  # the channels that put a bone somewhere


@dataclass(frozen=True, eq=False)
class Roles:
    """`body` is the part of `rig` that was solved. On a control rig, `rig` is its whole body."""

    obj: Object
    body: Body
    rig: Skeleton
    controls: ControlRig | None

    @cached_property
    def under_feet(self) -> set[str]:
        """The bones whose scale or location moves a foot."""
        legs = (self.body.skeleton.real_names(leg.bones) for leg in self.body.legs)
        ends = [self.rig.index(bones[-1]) for bones in legs if bones]
        led = [self.controls.anatomy.led_by[end] for end in ends] if self.controls else ends
        return self._named(self._behind(led))

    @cached_property
    def reshaping(self) -> set[str]:
        """The bones whose own location can play on top of the solved body.

        On a control rig, they only bend the skin between its joints, and may also rotate.
        """
        if (rig := self.controls) is None:
            return self._named(self._moving - armature.hinged_bones(self.obj)) - self.under_feet
        mechanism, joints = rig.mechanism, set(rig.anatomy.bones)

        def copied(bones: Iterable[int]) -> set[int]:
            constraints = (each for bone in bones for each in mechanism.of(bone))
            return {each.target for each in constraints if each.kind is Kind.TRANSFORMS}

        between = copied(mechanism.deforming - joints) - copied(joints) - rig.controls.keys()
        return self._named(between - set(rig.anatomy.led_by) - joints)

    @cached_property
    def steering(self) -> set[str]:
        """The data paths that drivers turn into a pose of the body, as a finger's curl."""
        rig, data, found = self.controls, self.obj.animation_data, set[str]()
        if rig is None or data is None:
            return found
        between = self._named(self._behind(list(rig.anatomy.led_by)) - set(rig.anatomy.bones))
        for curve in data.drivers:
            bone, rest = data_paths.split_bone_path(curve.data_path) or ("", "")
            if curve.mute or bone not in between or not rest.startswith(PLACING):
                continue
            for variable in curve.driver.variables:
                read = variable.targets[0]
                if read.id == self.obj and variable.type == "SINGLE_PROP":
                    found.add(data_paths.without_component(read.data_path))
                elif read.id == self.obj and read.transform_type.startswith("SCALE"):
                    found.add(data_paths.bone_path(read.bone_target, ".scale"))
        return found

    def is_loose(self, name: str) -> bool:
        """Tell whether a bone stays behind when the body goes somewhere, and is in use."""
        bone = self._whole.index(name)
        return self._moving.isdisjoint(self._behind([bone])) and bone not in self._idle_ik

    def moved_by(self, names: set[str]) -> set[str]:
        """Name the joints of a control rig's body in whose place these bones have a part."""
        if self.controls is None or not names:
            return set()
        bones = set(map(self._whole.index, names))
        joints = zip(self.rig.names, self.controls.anatomy.bones, strict=True)
        return {name for name, bone in joints if bones & self._behind([bone])}

    @property
    def _whole(self) -> Skeleton:
        return self.controls.mechanism.skeleton if self.controls else self.rig

    @cached_property
    def _moving(self) -> set[int]:
        """The bones that are posed as the hips and all that they carry."""
        skeleton, mover, rig = self.body.skeleton, self.body.mover, self.controls
        joints = set(map(self.rig.index, skeleton.real_names((mover, *skeleton.below(mover)))))
        if rig is None:
            return joints
        bones = {table[j] for table in (rig.anatomy.bones, rig.anatomy.led_by) for j in joints}
        return bones | {
            control
            for control, binding in rig.controls.items()
            if any(each and each.leader in joints for each in (binding.rotation, binding.position))
        }

    @cached_property
    def _idle_ik(self) -> set[int]:
        """The IK controls of limbs that are switched to FK."""
        if self.controls is None:
            return set()
        rig = self.controls.mechanism
        return rig.behind(rig.ik_of) - rig.behind(rig.deforming)

    def _behind(self, bones: list[int]) -> set[int]:
        rig = self.controls
        return rig.mechanism.behind(bones) if rig else set(self.rig.with_ancestors(bones))

    def _named(self, bones: set[int]) -> set[str]:
        return {self._whole.names[bone] for bone in bones}
