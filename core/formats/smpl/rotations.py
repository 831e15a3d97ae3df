"""Gather SMPL's joint rotations from a file's arrays, however they are named and shaped."""

from collections.abc import Sequence

import numpy as np

from ...errors import PosewrightError
from ...math import quat, vec
from ...math.vec import Array
from .arrays import Arrays, label
from .skeleton import BODY

WHOLE = ("poses", "pose_world", "pose", "smpl_poses", "fullpose", "pose_aa", "thetas")
BODIES = ("pose_body", "body_pose")
_ROOTS = ("root_orient", "global_orient", "global_orientation", "rh")
_BOTH_HANDS = ("pose_hand", "hand_pose")
_HANDS = (("left_hand_pose", "lhand_pose"), ("right_hand_pose", "rhand_pose"))

_HAND = 15  # joints
_WHOLE_COUNTS = (22, 24, 52, 55)  # the body alone, SMPL, SMPL-H and SMPL-X
_BODY_COUNTS = (21, 23)  # with no pelvis
_ORTHONORMAL = 0.05
_MOST_ANGLE = 2 * np.pi  # a joint that usually turns further is in degrees


def read_rotations(arrays: Arrays, warnings: list[str]) -> Array:
    """Return each joint's rotation from its parent, (F, 22 or 52, 4), in SMPL's own axes.

    A frame that is not finite in the file is not finite here.
    """
    root_name = arrays.find(_ROOTS)
    name = (root_name and arrays.find(BODIES)) or arrays.find((*WHOLE, *BODIES))
    assert name is not None
    joints = _required(arrays, name, _WHOLE_COUNTS + _BODY_COUNTS, warnings)
    if joints.shape[1] in _BODY_COUNTS:
        if root_name is None:
            raise PosewrightError(
                f"{label(name)} has no rotation for the pelvis. Save that as 'global_orient'."
            )
        joints = np.concatenate([quat.identity(len(joints), 1), joints], axis=1)
    if root_name:
        root = _required(arrays, root_name, (1,), warnings)
        joints[:, :1] = same_length(root, root_name, len(joints))
    fingers = joints[:, -2 * _HAND :] if joints.shape[1] > 24 else None
    if fingers is None:
        fingers = _fingers(arrays, len(joints), warnings)
    # Fingers that were not captured are all zero, and would flatten the character's hands.
    if fingers is None or not np.nan_to_num(fingers[..., 1:]).any():
        return joints[:, :BODY]
    return np.concatenate([joints[:, :BODY], fingers], axis=1)


def by_frame(values: Array, each: tuple[int, ...], warnings: list[str]) -> Array | None:
    """Return values as (F, *each), or None if they have another shape.

    Of a batch of clips, the first is taken, with a warning.
    """
    if values.shape[-len(each) :] != each:
        return None
    leading = [count for count in values.shape[: -len(each)] if count != 1]
    if len(leading) > 2:
        return None
    if len(leading) == 2:
        warning = f"holds {leading[0]} clips, and the first is used. Save each in its own file."
        warnings += [] if warning in warnings else [warning]
    clip: Array = values.reshape(-1, leading[-1] if leading else 1, *each)[0]
    return clip


def same_length(values: Array, name: str, frames: int) -> Array:
    """Return (F, ...) values for this many frames. One frame stands for them all."""
    if len(values) not in (1, frames):
        raise PosewrightError(
            f"{label(name)} has {len(values):,} frames, and its poses have {frames:,}. "
            "Save the same frames of both."
        )
    return np.broadcast_to(values, (frames, *values.shape[1:]))


def _fingers(arrays: Arrays, frames: int, warnings: list[str]) -> Array | None:
    both = arrays.find(_BOTH_HANDS)
    names, hands = [both] if both else [arrays.find(side) for side in _HANDS], []
    for name in names:
        if name is None:
            hands.append(quat.identity(frames, _HAND))
        elif (hand := _joints(arrays.read(name), (2 * _HAND // len(names),), warnings)) is None:
            warnings.append(
                f"has no rotation for each finger joint in '{name}', so the fingers are not used. "
                "PCA coefficients need the body model: save 45 numbers a hand."
            )
            return None
        else:
            hands.append(same_length(hand, name, frames))
    return np.concatenate(hands, axis=1)


def _required(arrays: Arrays, name: str, counts: Sequence[int], warnings: list[str]) -> Array:
    values = arrays.read(name)
    if (joints := _joints(values, counts, warnings)) is None:
        columns = ", ".join(str(3 * count) for count in sorted(counts))
        raise PosewrightError(
            f"{label(name)} has the shape {values.shape}. Save it as axis-angle rotations, "
            f"with a row of {columns} numbers for each frame."
        )
    if len(counts) > 1 and np.mean(np.abs(values) > _MOST_ANGLE) > 0.02:
        raise PosewrightError(f"{label(name)} has angles too large for radians. Convert them.")
    return joints


def _joints(values: Array, counts: Sequence[int], warnings: list[str]) -> Array | None:
    """Read axis-angle vectors or matrices for one of these numbers of joints, as (F, J, 4)."""
    for count in counts:
        for each in ((count, 3, 3), (count, 9), (3, 3) if count == 1 else (9 * count,)):
            if values.shape[-len(each) :] == each and _are_matrices(values.reshape(-1, 3, 3)):
                found = by_frame(values, each, warnings)
                return None if found is None else quat.from_matrix(found.reshape(-1, count, 3, 3))
        for each in ((count, 3), (3 * count,)):
            if (found := by_frame(values, each, warnings)) is not None:
                return quat.from_rotvec(found.reshape(-1, count, 3))
    return None


def _are_matrices(matrices: Array) -> bool:
    return bool(np.mean(np.abs(vec.norm(matrices) - 1) < _ORTHONORMAL) > 0.5)
