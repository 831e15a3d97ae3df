"""Put poses and snippets on a rig, flip its pose, and select a pose's bones."""

from collections.abc import Sequence
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ..bridge.poses.snippet_keys import MODES
from ..core.errors import PosewrightError, listing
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
    in_place: bool = False,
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
            none is selected. A selected hand, foot or head stands for all of that part's bones in
            a pose of that part.
        reference: Another pose. The difference between the two is added to the current pose.
        retarget: Whether to retarget the pose to this rig. By default it is retargeted if the rig
            lacks most of its bones.
        source: The armature that the pose was made on. Posewright's own poses record its skeleton,
            so only other actions and poses of a Rigify rig need it.
        controls: The Controls setting for a pose that is retargeted to a control rig. The default
            is the one on the rig's stack.
        in_place: Leave the character where it stands and facing the same way. Its height and
            lean are still the pose's.

    Returns:
        A `PoseReport` of the bones that were posed and those that were skipped.

    Raises:
        PosewrightError: The rig is linked, a bone name is unknown, or the pose is empty, shares no
            bone with the rig or cannot be retargeted.
    """
    options = ApplyOptions(flip, additive, bones, reference, retarget, source, controls=controls)
    return PoseBlend(rig, pose, replace(options, in_place=in_place)).finish(factor)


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
    mode: str = "REPLACE",
    in_place: bool = False,
) -> PoseReport:
    """Put a snippet's keys, with their handles, into the rig's action from `frame` on.

    `frame` defaults to the current frame. `mode` says what becomes of the rig's own keys: "REPLACE"
    removes those in the snippet's range, "MERGE" keeps all but those on the same frame as a new
    key, and "PUSH" moves all of the character's keys from `frame` on to after the snippet. With
    `in_place`, the snippet's travel starts from where the character stands on `frame`. The other
    arguments are those of `apply_pose`.

    Returns:
        A `PoseReport` of the bones that were keyed and those that were skipped. Its `sampled` names
        the bones that got a key on each frame, where the snippet's own keys could not serve.

    Raises:
        PosewrightError: `frame` is out of Blender's range, `mode` is unknown, the rig's action is
            linked, "PUSH" would leave NLA strips behind, or `apply_pose` would refuse the snippet.
    """
    if mode not in MODES:
        raise PosewrightError(f"'mode' is {mode!r}; give one of {listing(MODES)}.")
    frame = bpy.context.scene.frame_current if frame is None else frame
    if not isinstance(frame, int | float | np.number) or not abs(frame) <= LAST_FRAME:
        raise PosewrightError(f"'frame' is {frame!r}; give one from {-LAST_FRAME} to {LAST_FRAME}.")
    options = ApplyOptions(flip, additive, bones, reference, retarget, source, controls=controls)
    return PoseBlend(rig, snippet, replace(options, in_place=in_place), frame, mode).finish(factor)


def flip_pose(
    rig: Object, *, bones: Sequence[str] | None = None, in_place: bool = False
) -> PoseReport:
    """Mirror the rig's current pose, left for right. With auto-keying on, it is keyed.

    Args:
        rig: The armature to mirror.
        bones: The names of the bones to exchange with their partners. The default is the selected
            bones, or all bones if none is selected. When every bone is mirrored, so are shape keys
            and the object's sided custom properties.
        in_place: Leave the character where it stands and facing the same way.

    Returns:
        A `PoseReport` of the bones that were mirrored.

    Raises:
        PosewrightError: The rig is linked, or a bone name is unknown.
    """
    return apply.flip_current_pose(rig, bones, in_place)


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
