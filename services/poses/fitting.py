"""Load a stored pose in a rig's own bones, retargeting it if it was made on another rig."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.controls import pose_transfer
from ...bridge.rig import armature
from ...core.anim.skeleton import Skeleton
from ...core.controls import rigify
from ...core.controls.settings import ControlSettings
from ...core.errors import PosewrightError, listing
from ...core.math import affine
from ...core.poses.keys import Keys
from ...core.poses.model import Pose
from ...properties.recipe import read_controls
from ...properties.stack import stack_of
from .storage import AnyPose, load


@dataclass(frozen=True)
class ApplyOptions:
    """How a pose is put on a rig, as `api.apply_pose` describes.

    With `follow_side`, a pose is flipped if only the bones of its other side are chosen.
    """

    flip: bool = False
    additive: bool = False
    bones: Sequence[str] | None = None
    reference: AnyPose | None = None
    retarget: bool | None = None
    source: Object | None = None
    follow_side: bool = False
    controls: str | None = None  # None: as on the rig's stack
    in_place: bool = False


@dataclass(frozen=True)
class FittedPose:
    """A pose in the bones of the rig that it is for."""

    pose: Pose
    retargeted: bool = False
    control_warnings: list[str] | None = None  # None unless it was retargeted to a control rig
    timing: Keys | None = None  # a key for each frame that the snippet's animator keyed


def fit_to_rig(rig: Object, asset: AnyPose, options: ApplyOptions, first_frame: bool) -> FittedPose:
    """Load `asset` in the rig's own bones. With `first_frame`, a snippet gives only that frame."""
    if options.controls is not None:
        ControlSettings(options.controls)
    pose = load(asset, options.source or rig)
    pose = pose.first_frame() if first_frame else pose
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
            moved, warnings = _retargeted(pose, pose.skeleton, rig, options)
            return FittedPose(moved.unkeyed(), True, warnings, pose.timing)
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
    return FittedPose(pose, timing=pose.timing)


def _retargeted(
    pose: Pose, made_on: Skeleton, rig: Object, options: ApplyOptions
) -> tuple[Pose, list[str] | None]:
    """Retarget a pose to the rig. A pose of controls is first turned into one of their body."""
    source = options.source or bpy.data.objects.get(made_on.name)
    if source and not (source.type == "ARMATURE" and {*pose.bones} <= {*source.pose.bones.keys()}):
        source = None
    if source:
        pose = pose_transfer.of_body(pose, source)
    elif rigify.originals(made_on):
        raise PosewrightError(
            f"It was made on the Rigify rig '{made_on.name}', and only that rig can show what its "
            "controls do. Append or link it, and pick it as Made On or `source`."
        )
    stack = stack_of(rig)
    settings = ControlSettings(options.controls or stack.control.controls, stack.control.twist_lag)
    moved, warnings = pose_transfer.retargeted(
        pose, pose.skeleton or made_on, rig, settings, read_controls(stack)
    )
    if not (source or moved.bones or moved.shapes):
        raise PosewrightError(
            f"None of its bones is in the body of '{made_on.name}'. If they are that rig's "
            "controls, append or link the rig, and pick it as Made On or `source`."
        )
    return moved, warnings
