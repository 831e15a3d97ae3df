"""Read a .npz or .npy file as a clip: Z-up, in metres, with its feet on the floor."""

import re
from dataclasses import replace
from typing import IO

import numpy as np

from ... import limits
from ...anim.clip import Clip
from ...anim.skeleton import forward_kinematics
from ...errors import PosewrightError, listing
from ...math import quat, time_filter, vec
from ...math.vec import Array
from . import placement, positions, rotations
from . import skeleton as smpl
from .arrays import PICKLED, Arrays, label
from .collars import with_relaxed_rest
from .rotations import by_frame, same_length

_TRAVEL = ("trans_world", "trans", "transl", "translation", "smpl_trans", "root_trans", "th")
_JOINTS = ("joints", "joints3d", "joints_3d", "positions", "keypoints3d", "motion")
_AMASS_RATES = ("mocap_framerate", "mocap_frame_rate")
_RATES = (*_AMASS_RATES, "fps", "frame_rate", "framerate")
_RATE_IN_NAME = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)[ _-]?fps", re.IGNORECASE)
_RATE_RANGE = (1, 1000)
# Frames a second of a file that does not say: those of video, HumanML3D and AIST++.
_VIDEO_RATE, _HUMANML3D_RATE, _AIST_RATE = 30.0, 20.0, 60.0

# Joint counts of SMPL, SMPL-H and SMPL-X, and of the smplx package, which adds landmarks to them.
_WITH_HANDS, _BODY_FIRST = (24, 45), (22, 52, 55, 73, 127, 144)
_HUMANML3D_FEATURES = 263
_UNITS = (1.0, 100.0, 1000.0)  # in a metre
_SIZES = (0.6, 1.35)  # a performer, over the skeleton; any other measure is of feet that slide
_PELVIS_AT = np.array([0.0, -0.3, 0.0])  # metres from the models' origin, which is what travels
_FASTEST = 15.0  # metres a second


def read_clip(file: IO[bytes], name: str, fps: float | None = None) -> tuple[Clip, list[str]]:
    """Return the file's motion, and warnings that read on from its name.

    `name` is the file's, with no suffix. `fps` overrules the rate that the file states.
    """
    arrays, warnings = Arrays(file), list[str]()
    with np.errstate(invalid="ignore", over="ignore"):  # frames that are not finite are mended
        if arrays.find((*rotations.WHOLE, *rotations.BODIES)):
            return _from_rotations(arrays, name, fps, warnings), warnings
        key = arrays.find(_JOINTS) or (arrays.names[0] if len(arrays.names) == 1 else None)
        if key is not None:
            return _from_positions(arrays, key, name, fps, warnings), warnings
    if any(map(arrays.is_pickled, arrays.names)):
        raise PosewrightError(PICKLED)
    raise PosewrightError(
        f"it has no motion, only {listing(arrays.names) or 'nothing'}. "
        "Save SMPL's rotations as 'poses' and 'trans', or joint positions as 'joints'."
    )


def _from_rotations(arrays: Arrays, name: str, fps: float | None, warnings: list[str]) -> Clip:
    local = rotations.read_rotations(arrays, warnings)
    frames, count = local.shape[:2]
    limits.check_frames("it", frames, count)
    usual_rate = _AIST_RATE if arrays.find(["smpl_scaling"]) else _VIDEO_RATE
    fps = fps or _rate(arrays, name, usual_rate, warnings)
    travel = _travel(arrays, frames, warnings)
    good = _good_frames(_are_finite(local) & _are_finite(travel), warnings)
    local, travel = local[good], travel[good]

    skeleton = smpl.make_skeleton(name, smpl.OFFSETS[:count])
    turned = quat.mul(quat.mul(smpl.Y_UP, local), quat.inverse(smpl.Y_UP))
    pelvis = {smpl.PELVIS: quat.mul(local[:, smpl.PELVIS], quat.inverse(smpl.Y_UP))}
    own = dict(enumerate(turned.swapaxes(0, 1)))
    world, joints = forward_kinematics(skeleton, len(good), pelvis, local_rotations=own)
    joints = joints - joints[:, :1]
    usual_up = "Z" if arrays.find(_AMASS_RATES) else "Y"
    up = placement.standing_up(joints + (travel + _PELVIS_AT)[:, None], usual_up, warnings)
    world, joints, travel = quat.mul(up, world), quat.rotate(up, joints), quat.rotate(up, travel)
    if np.ptp(travel, axis=0).any() or frames == 1:
        travel = travel / _travel_scale(joints, travel, fps, warnings)
    else:
        warnings.append("has no travel, such as 'trans', so the body stays in place on the floor.")
        travel = -joints[..., 2].min(axis=1, keepdims=True) * vec.UP
    joints = joints + travel[:, None]
    joints = joints - placement.floor_height(joints) * vec.UP
    return _filled(with_relaxed_rest(Clip(skeleton, world, joints, fps)), good, frames)


def _travel(arrays: Arrays, frames: int, warnings: list[str]) -> Array:
    """Return the pelvis's (F, 3) path, which is zero if the file has none."""
    spellings = _TRAVEL[1:] + _TRAVEL[:1] if arrays.find(["poses"]) else _TRAVEL
    if (name := arrays.find(spellings)) is None:
        return np.zeros((frames, 3))
    values = arrays.read(name)
    if (travel := by_frame(values, (3,), warnings)) is None:
        raise PosewrightError(
            f"{label(name)} has the shape {values.shape}. Save 3 numbers for each frame."
        )
    scale = _number(arrays, "smpl_scaling") if arrays.find(["smpl_scaling"]) else None
    return same_length(travel, name, frames) / (scale or 1.0)


def _travel_scale(joints: Array, travel: Array, fps: float, warnings: list[str]) -> float:
    """Return what to divide the travel by, so that the skeleton's feet do not slide.

    The performer's size is in `betas`, which mean nothing without the body model.
    """
    ratio = placement.travel_per_step(joints, travel, fps)
    if ratio and any(_SIZES[0] < ratio / unit < _SIZES[1] for unit in _UNITS):
        return ratio
    speeds = vec.norm(np.diff(travel, axis=0)) * fps
    if len(speeds) and (speed := np.percentile(speeds, 75)) > _FASTEST:
        warnings.append(f"travels {speed:.0f} metres a second. Check that 'trans' is in metres.")
    return 1.0


def _from_positions(
    arrays: Arrays, key: str, name: str, fps: float | None, warnings: list[str]
) -> Clip:
    joints = _joint_positions(arrays.read(key), key, warnings)
    frames, count = joints.shape[:2]
    limits.check_frames("it", frames, count)
    good = _good_frames(_are_finite(joints) & np.ptp(joints, axis=1).any(axis=1), warnings)
    joints = joints[good]
    if not positions.is_body(joints):
        raise PosewrightError(
            f"{label(key)} is not the positions of joints in SMPL's order, since the limbs would "
            "not keep a human's lengths. Reorder them, or save rotations as 'poses' in a .npz."
        )
    usual_rate = _HUMANML3D_RATE if count == smpl.BODY else _VIDEO_RATE
    fps = fps or _rate(arrays, name, usual_rate, warnings)
    joints = joints * 10.0 ** np.round(np.log10(smpl.LEG / placement.leg_length(joints)))
    joints = quat.rotate(placement.standing_up(joints, "Y", warnings), joints)
    if positions.is_mirrored(joints):
        warnings.append("has knees that bend backward, so its axes are taken to be left-handed.")
        joints = joints * [-1, 1, 1]
    if frames > 1 and not np.ptp(joints[:, smpl.PELVIS], axis=0).any():
        warnings.append("has a pelvis that never moves, so the body stays in place on the floor.")
        joints = joints - joints[..., 2].min(axis=1)[:, None, None] * vec.UP
    joints = joints - placement.floor_height(joints) * vec.UP
    # Feet are rolled flat on the floor as it lies, which Level Floor may later turn.
    lean = placement.lean(joints, fps)
    clip = positions.clip_of(name, quat.unrotate(lean, joints), fps).rotated(lean)
    return _filled(clip, good, frames)


def _joint_positions(values: Array, key: str, warnings: list[str]) -> Array:
    """Return (F, 22 or 24, 3) positions. Some text-to-motion tools put the frames last."""
    frames_first = np.moveaxis(values, -1, -3) if values.ndim > 2 else values
    for layout in (values, frames_first):
        for count in (*_WITH_HANDS, *_BODY_FIRST):
            for each in ((count, 3), (3 * count,))[: 2 if layout is values else 1]:
                if (found := by_frame(layout, each, warnings)) is not None:
                    return found.reshape(-1, count, 3)[:, : 24 if count in _WITH_HANDS else 22]
    if values.shape[-1:] == (_HUMANML3D_FEATURES,):
        raise PosewrightError(
            "it holds HumanML3D's 263 features. Use the joint positions: the file of the same "
            "name in new_joints, or what recover_from_ric returns."
        )
    raise PosewrightError(
        f"{label(key)} has the shape {values.shape}. Save the positions of SMPL's joints, as "
        "frames x 22 x 3 or frames x 24 x 3."
    )


def _rate(arrays: Arrays, name: str, usual: float, warnings: list[str]) -> float:
    """Return the frame rate that the file or its name states, or else the usual one."""
    if key := arrays.find(_RATES):
        rate, where = _number(arrays, key), label(key)
    elif named := _RATE_IN_NAME.search(name):
        rate, where = float(named[1]), "the rate in its name"
    else:
        warnings.append(
            f"states no frame rate, so {usual:g} frames a second is assumed. For another, put it "
            "in the file's name, as in 'walk_25fps', or use Set Clip Rate (--source-fps)."
        )
        return usual
    if rate is None or not _RATE_RANGE[0] <= rate <= _RATE_RANGE[1]:
        raise PosewrightError(f"{where} is not a frame rate from 1 to 1000. Mend it.")
    return rate


def _number(arrays: Arrays, name: str) -> float | None:
    """Return the positive number that an array holds once, or for every frame."""
    value = float(arrays.read(name).flat[0])
    return value if 0 < value < np.inf else None


def _are_finite(values: Array) -> Array:
    """Tell for each frame whether Blender's single precision can hold all of its numbers."""
    finite: Array = (np.abs(values) < np.finfo(np.float32).max).reshape(len(values), -1).all(axis=1)
    return finite


def _good_frames(good: Array, warnings: list[str]) -> Array:
    """Return the numbers of the frames that have a pose, and warn of the others."""
    if not good.any():
        raise PosewrightError("none of its frames has a pose: all are zero or NaN. Save it again.")
    gaps = [f"{a + 1} to {b}" if b > a + 1 else str(b) for a, b in time_filter.runs(~good)]
    if gaps:
        named = ", ".join(gaps[:6]) + (" and more" if gaps[6:] else "")
        warnings.append(f"has no pose on frames {named}, so those are filled in from the others.")
    return np.flatnonzero(good)


def _filled(clip: Clip, good: Array, frames: int) -> Clip:
    """Spread a clip's poses to the `good` frames, and interpolate the others."""
    if len(good) < frames:
        clip = clip.at(np.interp(np.arange(frames), good, np.arange(len(good))))
    return replace(clip, rotations=quat.continuous(clip.rotations))
