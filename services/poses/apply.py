"""Blend a stored pose on to a rig, flip the rig's own pose, and select a pose's bones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np
from bpy.types import Object

from ...bridge.poses import capture, pose_keys
from ...bridge.poses.applier import PoseApplier
from ...bridge.rig import bone_selection, constrained_bones
from ...core.errors import PosewrightError, listing
from ...core.poses.model import Pose
from ...properties.stack import stack_of
from ..layers.limbs import limbs_in_contact
from ..stack import result_action
from .fitting import ApplyOptions, fit_to_rig
from .rigs import chosen_bones, flipper_of, require_posable
from .storage import AnyPose


@dataclass(frozen=True)
class PoseReport:
    """What applying a pose did to a rig, and what it skipped. Bones go by name."""

    bones: list[str]
    unselected: list[str]
    missing_bones: list[str]
    missing_properties: list[str]
    locked: list[str]  # bones that a lock kept from reaching the pose
    flipped: bool
    retargeted: bool
    overruled: list[str] = field(default_factory=list)  # by constraints, after retargeting
    strays: list[str] = field(default_factory=list)  # warnings of what keeps it from holding

    @property
    def warnings(self) -> list[str]:
        """Sentences for the user about all that was skipped or may not hold."""
        rows = (
            ("The rig lacks the bones", self.missing_bones),
            ("The rig lacks the properties", self.missing_properties),
            ("Constraints or drivers overrule", self.overruled),
            ("Locks held back", [] if self.overruled else self.locked),
        )
        found = [f"{text} {listing(names, 4)}." for text, names in rows if names]
        if self.unselected and not self.bones:
            found.append("None of the selected bones is in the pose. Select its bones, or none.")
        return found + self.strays


class PoseBlend:
    """A pose that has been fitted to a rig, so that it can be shown at any amount."""

    def __init__(
        self, rig: Object, pose: AnyPose, options: ApplyOptions, frame: int | None = None
    ) -> None:
        """Prepare the blend, changing nothing. With a `frame`, a snippet is keyed from there."""
        require_posable(rig)
        wanted = set(chosen_bones(rig, options.bones))
        fitted = fit_to_rig(rig, pose, options, first_frame=frame is None)
        whole, retargeted, strays = fitted.pose, fitted.retargeted, fitted.control_warnings
        flipped = options.flip
        if flipped or (options.follow_side and wanted.isdisjoint(whole.bones)):
            mirrored = flipper_of(rig).flip(whole)
            if options.follow_side and wanted.isdisjoint((mirrored if flipped else whole).bones):
                flipped ^= not wanted.isdisjoint((whole if flipped else mirrored).bones)
            whole = mirrored if flipped else whole
        reference = Pose({}) if options.additive else None
        if options.reference is not None:
            reference = fit_to_rig(rig, options.reference, options, first_frame=True).pose
            reference = flipper_of(rig).flip(reference) if flipped else reference

        absent = whole.bones.keys() - rig.pose.bones.keys()
        self.frames = None if frame is None else frame + np.arange(len(whole), dtype=float)
        self.applier = PoseApplier(rig, whole.only(wanted | absent), reference, self.frames)
        key_warnings = (
            _check_keying(self.applier) if frame is not None or pose_keys.is_auto_keying() else []
        )
        overruled = (
            constrained_bones.overruled_bones(rig) if retargeted and strays is None else set()
        )
        self.report = PoseReport(
            overruled=constrained_bones.without_corrected(
                rig, [n for n in self.applier.bones if n in overruled]
            ),
            strays=(strays or []) + key_warnings,
            bones=self.applier.bones,
            unselected=[name for name in whole.bones if name not in wanted | absent],
            missing_bones=self.applier.missing_bones,
            missing_properties=self.applier.missing_properties,
            locked=sorted(self.applier.locked),
            flipped=flipped,
            retargeted=retargeted,
        )

    def show(self, factor: float) -> None:
        """Pose the rig at this amount, without keys. 0 puts back what was there."""
        self.applier.show(factor)

    def finish(self, factor: float) -> PoseReport:
        """Pose the rig at this amount, and key it if it is a snippet or auto-keying is on."""
        if not (isinstance(factor, Real) and math.isfinite(factor)):
            raise PosewrightError(f"'factor' is {factor!r}; give a number, where 1 is the pose.")
        if self.frames is None:
            self.show(factor)
            pose_keys.auto_key(self.applier)
        else:
            pose_keys.key_frames(self.applier, factor, self.frames)
        return self.report


def flip_current_pose(rig: Object, bones: Sequence[str] | None) -> PoseReport:
    """Mirror the current pose of `bones` and of their partners."""
    flipper, wanted = flipper_of(require_posable(rig)), chosen_bones(rig, bones)
    both = list(dict.fromkeys([*wanted, *map(flipper.partner, wanted)]))
    whole = len(both) == len(rig.pose.bones)
    pose = capture.capture(rig, both, shape_keys=whole)
    pose = replace(pose, others=capture.sided_properties(rig) if whole else {})
    applier = PoseApplier(rig, flipper.flip(pose))
    key_warnings = _check_keying(applier) if pose_keys.is_auto_keying() else []
    applier.show(1.0)
    pose_keys.auto_key(applier)
    return PoseReport(
        applier.bones, [], [], [], sorted(applier.locked), True, False, strays=key_warnings
    )


def _check_keying(applier: PoseApplier) -> list[str]:
    """Raise if the pose cannot be keyed, and warn of whatever will keep its keys from showing."""
    pose_keys.check_keyable(applier)
    rig, stack, found = applier.rig, stack_of(applier.rig), []
    if locked := pose_keys.locked_groups(applier):
        found.append(f"Locked curves of {listing(locked, 4)} got no keys. Unlock them to key them.")
    if result_action.layers_of(rig, stack):
        posed, limbs = set(applier.bones), limbs_in_contact(stack) if stack.hold_contacts else []
        if any(posed & {*limb.trunk} and posed & {*limb.controls} for limb in limbs):
            found.append(
                "Hold Contacts bends the limbs away from this pose, to keep their contacts. "
                "Turn it off under Layers to see the pose as it was stored."
            )
    elif result_action.is_playing(rig, stack):
        found.append(
            f"The next change to the stack of '{rig.name}' will move keys on the bones that it "
            "drives to a spare action. Use Add Layer first to key on top of the result."
        )
    return found


def select_bones_of(rig: Object, pose: AnyPose, select: bool, flip: bool) -> list[str]:
    """Add a pose's bones to the selection, or take them out, and return their names."""
    names = fit_to_rig(require_posable(rig), pose, ApplyOptions(), first_frame=True).pose.bones
    found = [name for name in names if name in rig.pose.bones]
    found = list(map(flipper_of(rig).partner, found)) if flip else found
    bone_selection.select_bones(rig, found, select)
    return found
