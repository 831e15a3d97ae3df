"""Write clips as SMPL's rotations and joint positions, with SciPy and none of the reader's code."""

import io

import numpy as np
from scipy.spatial.transform import Rotation

from posewright.core.formats import smpl
from posewright.core.rig.body.find import find_body
from posewright.core.rig.reference import find_reference

PARENTS = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19]
TO_Z_UP = Rotation.from_euler("x", 90, degrees=True)
# The first joint, second joint and end of each limb.
LIMBS = {"leg.L": (1, 4, 7), "leg.R": (2, 5, 8), "arm.L": (16, 18, 20), "arm.R": (17, 19, 21)}


def smpl_bones(body):
    """The bone of a body that stands for each of SMPL's 22 joints."""
    spine, bones = body.parts["spine"], np.zeros(22, int)
    bones[[0, 3, 6, 9]] = body.hips, spine[0], spine[len(spine) // 2], spine[-1]
    bones[[12, 15]] = body.parts.get("neck", body.parts["head"])[0], body.parts["head"][-1]
    for name, joints in LIMBS.items():
        bones[list(joints)] = body.limbs[name].bones[:3]
    for number, side in enumerate("LR"):
        leg = body.limbs[f"leg.{side}"]
        bones[10 + number] = leg.bones[2] if leg.toe is None else leg.toe
        bones[13 + number] = body.parts.get(f"clavicle.{side}", spine)[-1]
    return bones


def as_joints(clip):
    """(F, 22, 3) positions, Z-up."""
    return np.array(clip.positions[:, smpl_bones(find_body(clip.skeleton, clip))])


def as_amass(clip, metres=1.0):
    """The arrays of an AMASS file: Z-up, with 156 numbers a frame."""
    body = find_body(clip.skeleton, clip)
    bones, t_pose = smpl_bones(body), find_reference(body, clip).rotations
    world = [
        _rotation(clip.rotations[:, bone]) * _rotation(t_pose[bone]).inv() * TO_Z_UP
        for bone in bones
    ]
    poses = np.zeros((len(clip), 52, 3))
    for joint, parent in enumerate(PARENTS):
        local = world[joint] if parent < 0 else world[parent].inv() * world[joint]
        poses[:, joint] = local.as_rotvec()
    hips = clip.positions[:, bones[1:3]].mean(axis=1) * metres + world[0].apply([0, 0.09, 0])
    return {
        "poses": poses.reshape(-1, 156),
        "trans": hips,
        "mocap_framerate": np.array(float(clip.fps)),
        "betas": np.zeros(16),
        "gender": np.array("neutral"),
    }


def _rotation(wxyz):
    return Rotation.from_quat(np.roll(wxyz, -1, axis=-1))


def saved(content):
    """The bytes of a .npz for a dict, or of a .npy for an array."""
    file = io.BytesIO()
    if isinstance(content, dict):
        np.savez(file, **content)
    else:
        np.save(file, content)
    return file.getvalue()


def read(content, name="clip", fps=None):
    data = content if isinstance(content, bytes) else saved(content)
    return smpl.read_clip(io.BytesIO(data), name, fps)


def segments(joints, limbs=None):
    """The (F, 8, 3) vectors along the two segments of each limb."""
    return np.concatenate(
        [np.diff(joints[:, list(limb)], axis=1) for limb in limbs or LIMBS.values()], axis=1
    )


def degrees(a, b):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(axis=-1)))
