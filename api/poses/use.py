"""Apply, blend, flip and select."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.anim import data_paths
from ...bridge.controls import pose_transfer
from ...bridge.poses import capture, pose_keys
from ...bridge.poses.applier import PoseApplier
from ...bridge.poses.values import Property
from ...bridge.rig import armature, bone_selection, constrained_bones, skinning
from ...core.anim.skeleton import Skeleton
from ...core.controls import rigify
from ...core.controls.settings import ControlSettings
from ...core.errors import PosewrightError, listing
from ...core.math import affine, vec
from ...core.poses.flip import Flipper
from ...core.poses.model import Pose
from ...core.rig.mirror import find_mirror
from ...core.settings import LAST_FRAME
from ...properties.poses import flipping_of
from ...properties.recipe import read_controls
from ...properties.stack import stack_of
from ...services.poses.storage import AnyPose, load
from ...services.stack import result_action


@dataclass(frozen=True)
class PoseReport:
    """What was posed, and what was skipped."""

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


@dataclass(frozen=True)
class Options:
    flip: bool = False
    additive: bool = False
    bones: Sequence[str] | None = None
    reference: AnyPose | None = None
    retarget: bool | None = None
    source: Object | None = None
    follow_side: bool = False
    controls: str | None = None  # None: as on the rig's stack


class Blend:
    """A pose made ready for a rig, to be shown at any amount."""

    def __init__(
        self, rig: Object, pose: AnyPose, options: Options, frame: int | None = None
    ) -> None:
        """With a `frame`, it is for keying a snippet from there on."""
        posable(rig)
        wanted = set(chosen_bones(rig, options.bones))
        whole, retargeted, strays = _for_rig(rig, pose, options, frame is None)
        flipped = options.flip
        if flipped or (options.follow_side and wanted.isdisjoint(whole.bones)):
            mirrored = flipper_of(rig).flip(whole)
            if options.follow_side and wanted.isdisjoint((mirrored if flipped else whole).bones):
                flipped ^= not wanted.isdisjoint((whole if flipped else mirrored).bones)
            whole = mirrored if flipped else whole
        reference = Pose({}) if options.additive else None
        if options.reference is not None:
            reference = _for_rig(rig, options.reference, options, True)[0]
            reference = flipper_of(rig).flip(reference) if flipped else reference

        absent = whole.bones.keys() - rig.pose.bones.keys()
        self.frames = None if frame is None else frame + np.arange(len(whole), dtype=float)
        self.applier = PoseApplier(rig, whole.only(wanted | absent), reference, self.frames)
        doomed = _keyable(self.applier) if frame is not None or pose_keys.is_auto_keying() else []
        overruled = (
            constrained_bones.overruled_bones(rig) if retargeted and strays is None else set()
        )
        self.report = PoseReport(
            overruled=constrained_bones.without_corrected(
                rig, [n for n in self.applier.bones if n in overruled]
            ),
            strays=(strays or []) + doomed,
            bones=self.applier.bones,
            unselected=[name for name in whole.bones if name not in wanted | absent],
            missing_bones=self.applier.missing_bones,
            missing_properties=self.applier.missing_properties,
            locked=sorted(self.applier.locked),
            flipped=flipped,
            retargeted=retargeted,
        )

    def show(self, factor: float) -> None:
        self.applier.show(factor)

    def finish(self, factor: float) -> PoseReport:
        if not (isinstance(factor, Real) and math.isfinite(factor)):
            raise PosewrightError(f"'factor' is {factor!r}; give a number, where 1 is the pose.")
        if self.frames is None:
            self.show(factor)
            pose_keys.auto_key(self.applier)
        else:
            pose_keys.key_frames(self.applier, factor, self.frames)
        return self.report


def apply_pose(
    rig: Object,
    pose: AnyPose,
    factor: float = 1.0,
    flip: bool = False,
    additive: bool = False,
    *,
    bones: Sequence[str] | None = None,
    reference: AnyPose | None = None,
    retarget: bool | None = None,
    source: Object | None = None,
    controls: str | None = None,
) -> PoseReport:
    """Pose `bones`: by default the selected ones, or all if none is. Auto-keying keys them.

    Giving a `reference` adds the pose's difference from it. With `retarget` None, a pose goes
    through the retargeter if the rig lacks most of its bones. `source` is the rig that it was made
    on, which Posewright's own poses know. `controls` is the setting for a pose that is retargeted
    to Rigify; by default, the rig's own.
    """
    options = Options(flip, additive, bones, reference, retarget, source, controls=controls)
    return Blend(rig, pose, options).finish(factor)


def insert_snippet(
    rig: Object,
    snippet: AnyPose,
    factor: float = 1.0,
    flip: bool = False,
    additive: bool = False,
    *,
    frame: int | None = None,
    bones: Sequence[str] | None = None,
    reference: AnyPose | None = None,
    retarget: bool | None = None,
    source: Object | None = None,
    controls: str | None = None,
) -> PoseReport:
    """As apply_pose, keying every frame of it from `frame` on: by default, the current one."""
    frame = bpy.context.scene.frame_current if frame is None else frame
    if not isinstance(frame, int | float | np.number) or not abs(frame) <= LAST_FRAME:
        raise PosewrightError(f"'frame' is {frame!r}; give one from {-LAST_FRAME} to {LAST_FRAME}.")
    options = Options(flip, additive, bones, reference, retarget, source, controls=controls)
    return Blend(rig, snippet, options, frame).finish(factor)


def flip_pose(rig: Object, *, bones: Sequence[str] | None = None) -> PoseReport:
    """Mirror the current pose of `bones` and their partners; by default as for apply_pose."""
    flipper, wanted = flipper_of(posable(rig)), chosen_bones(rig, bones)
    both = list(dict.fromkeys([*wanted, *map(flipper.partner, wanted)]))
    whole = len(both) == len(rig.pose.bones)
    pose = capture.capture(rig, both, shape_keys=whole)
    pose = replace(pose, others=capture.sided_properties(rig) if whole else {})
    applier = PoseApplier(rig, flipper.flip(pose))
    doomed = _keyable(applier) if pose_keys.is_auto_keying() else []
    applier.show(1.0)
    pose_keys.auto_key(applier)
    return PoseReport(applier.bones, [], [], [], sorted(applier.locked), True, False, strays=doomed)


def _keyable(applier: PoseApplier) -> list[str]:
    """Raises if it is not, and returns a warning if its keys would not last."""
    pose_keys.check_keyable(applier)
    rig: Any = applier.rig
    if not result_action.is_playing(rig, rig.posewright):
        return []
    return [
        f"The next change to the stack of '{rig.name}' will overwrite these keys. "
        "Press Apply under Result to keep them."
    ]


def select_pose_bones(
    rig: Object, pose: AnyPose, select: bool = True, flip: bool = False
) -> list[str]:
    """Add the pose's bones to the selection, or take them out. Returns them."""
    names = _for_rig(posable(rig), pose, Options(), True)[0].bones
    found = [name for name in names if name in rig.pose.bones]
    found = list(map(flipper_of(rig).partner, found)) if flip else found
    bone_selection.select_bones(rig, found, select)
    return found


def posable(rig: Object) -> Object:
    if armature.require_armature(rig, "rig").library:
        raise PosewrightError(f"'{rig.name}' is linked. Make a library override of it to pose it.")
    return rig


def chosen_bones(rig: Object, bones: Sequence[str] | None) -> list[str]:
    if bones is None:
        return bone_selection.selected_bones(rig) or rig.pose.bones.keys()
    if isinstance(bones, str):
        raise PosewrightError(f"'bones' is {bones!r}; give a list of bone names.")
    if unknown := [name for name in bones if name not in rig.pose.bones]:
        armature.read_skeleton(rig, skin=False).index(unknown[0])
    return list(bones)


def flipper_of(rig: Object) -> Flipper:
    axis, rules = flipping_of(rig)
    skeleton = armature.read_skeleton(rig, np.eye(4), skin=False)
    keys = (mesh.data.shape_keys for mesh in skinning.meshes_of(rig))

    def has(bone: str | None, path: str) -> bool:
        return (
            Property.find(rig, path if bone is None else data_paths.bone_path(bone, path))
            is not None
        )

    return Flipper(
        mirror=find_mirror(skeleton, vec.AXES.get(axis)),
        modes={bone.name: bone.rotation_mode for bone in rig.pose.bones},
        rules=rules,
        parent_space={bone.name for bone in rig.data.bones if not bone.use_local_location},
        has=has,
        shape_keys={block.name for each in keys if each for block in each.key_blocks},
    )


def _for_rig(
    rig: Object, asset: AnyPose, options: Options, single: bool
) -> tuple[Pose, bool, list[str] | None]:
    """The pose in the rig's own bones, and whether it took the retargeter.

    If that took it to a control rig, the last are the warnings.
    """
    if options.controls is not None:
        ControlSettings(options.controls)
    pose = load(asset, options.source or rig)
    pose = pose.first_frame() if single else pose
    if not (pose.bones or pose.others or pose.shapes):
        raise PosewrightError(f"'{asset.name}' has no keys, so it is no pose. Pick another.")
    shared = sum(name in rig.pose.bones for name in pose.bones)
    if options.source is not None and (pose.skeleton is None or options.retarget):
        source = armature.require_armature(options.source, "source")
        orders = {b.name: b.rotation_mode for b in source.pose.bones if len(b.rotation_mode) == 3}
        skeleton, scale = (
            armature.read_skeleton(source),
            affine.scale_of(np.array(source.matrix_world)),
        )
        pose = replace(pose, skeleton=skeleton, scale=scale, orders=orders | dict(pose.orders))
    foreign = 2 * shared < len(pose.bones) and pose.skeleton is not None
    if options.retarget or (options.retarget is None and foreign):
        if pose.skeleton is None:
            raise PosewrightError(
                f"Pose '{asset.name}' does not know the rig that it was made on. Give that rig."
            )
        try:
            moved, strays = _retargeted(pose, pose.skeleton, rig, options)
            return moved, True, strays
        except PosewrightError as error:
            if options.retarget or not shared:
                raise PosewrightError(
                    f"Pose '{asset.name}' cannot be retargeted to '{rig.name}'. {error}"
                ) from None
    if pose.bones and not (shared or pose.shapes or pose.others):
        raise PosewrightError(
            f"'{rig.name}' has none of the bones of pose '{asset.name}', such as "
            f"{listing(pose.bones, 2)}. Give the rig that it was made on, to retarget it."
        )
    return pose, False, None


def _retargeted(
    pose: Pose, made_on: Skeleton, rig: Object, options: Options
) -> tuple[Pose, list[str] | None]:
    source = options.source or bpy.data.objects.get(made_on.name)
    if source and source.type == "ARMATURE" and pose.bones.keys() <= set(source.pose.bones.keys()):
        pose = pose_transfer.of_body(pose, source)
    elif rigify.originals(made_on):
        raise PosewrightError(
            f"It was made on the Rigify rig '{made_on.name}', and only that rig can show what its "
            "controls do. Append or link it, and give it as the source."
        )
    stack = stack_of(rig)
    settings = ControlSettings(options.controls or stack.control.controls, stack.control.twist_lag)
    return pose_transfer.retargeted(
        pose, pose.skeleton or made_on, rig, settings, read_controls(stack)
    )
