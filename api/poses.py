"""Put poses and snippets on a rig, flip its pose, and select a pose's bones."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Object

from ..core.errors import PosewrightError
from ..core.settings import LAST_FRAME
from ..services.poses import apply
from ..services.poses.apply import PoseBlend, PoseReport
from ..services.poses.fitting import ApplyOptions
from ..services.poses.storage import AnyPose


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
    """Blend a rig from its current pose toward a stored one. With auto-keying on, it is keyed.

    Args:
        rig: The armature to pose.
        pose: An action, or a `PoseAsset` from `list_poses`. A snippet gives its first frame.
        factor: 0 changes nothing and 1 is the pose. More than 1 exaggerates the pose, and less
            than 0 moves away from it.
        flip: Mirror the pose, left for right.
        additive: Add the pose's difference from rest to the current pose.
        bones: The names of the bones to pose. The default is the selected bones, or all bones if
            none is selected.
        reference: Another pose. The difference between the two is added to the current pose.
        retarget: Whether to retarget the pose to this rig. By default it is retargeted if the rig
            lacks most of its bones.
        source: The armature that the pose was made on. Posewright's own poses record its skeleton,
            so only other actions and poses of a Rigify rig need it.
        controls: The Controls setting for a pose that is retargeted to a control rig. The default
            is the one on the rig's stack.

    Returns:
        A `PoseReport` of the bones that were posed and those that were skipped.

    Raises:
        PosewrightError: The rig is linked, a bone name is unknown, or the pose is empty, shares no
            bone with the rig or cannot be retargeted.
    """
    options = ApplyOptions(flip, additive, bones, reference, retarget, source, controls=controls)
    return PoseBlend(rig, pose, options).finish(factor)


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
    """Key every frame of a snippet into the rig's action, from `frame` on.

    `frame` defaults to the current frame. The other arguments are those of `apply_pose`.

    Returns:
        A `PoseReport` of the bones that were keyed and those that were skipped.

    Raises:
        PosewrightError: `frame` is out of Blender's range, the rig's action is linked, or
            `apply_pose` would refuse the snippet.
    """
    frame = bpy.context.scene.frame_current if frame is None else frame
    if not isinstance(frame, int | float | np.number) or not abs(frame) <= LAST_FRAME:
        raise PosewrightError(f"'frame' is {frame!r}; give one from {-LAST_FRAME} to {LAST_FRAME}.")
    options = ApplyOptions(flip, additive, bones, reference, retarget, source, controls=controls)
    return PoseBlend(rig, snippet, options, frame).finish(factor)


def flip_pose(rig: Object, *, bones: Sequence[str] | None = None) -> PoseReport:
    """Mirror the rig's current pose, left for right. With auto-keying on, it is keyed.

    Args:
        rig: The armature to mirror.
        bones: The names of the bones to exchange with their partners. The default is the selected
            bones, or all bones if none is selected. When every bone is mirrored, so are shape keys
            and the object's sided custom properties.

    Returns:
        A `PoseReport` of the bones that were mirrored.

    Raises:
        PosewrightError: The rig is linked, or a bone name is unknown.
    """
    return apply.flip_current_pose(rig, bones)


def select_pose_bones(
    rig: Object, pose: AnyPose, select: bool = True, flip: bool = False
) -> list[str]:
    """Add the bones of a pose to the rig's selection, or take them out of it.

    Args:
        rig: The armature whose selection changes.
        pose: An action, or a `PoseAsset` from `list_poses`.
        select: False deselects the bones.
        flip: Use each bone's partner on the other side.

    Returns:
        The names of those bones.

    Raises:
        PosewrightError: The rig is linked, or the pose does not fit it.
    """
    return apply.select_bones_of(rig, pose, select, flip)
