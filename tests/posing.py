"""Set and compare poses. Everything compared is what Blender evaluates."""

import bpy
import numpy as np
from mathutils import Quaternion

from posewright.bridge.rig import bone_selection
from posewright.bridge.system import bulk

CHANNELS = ("location", "rotation_quaternion", "rotation_euler", "rotation_axis_angle", "scale")


def scramble(rig, seed=0, move=0.02, names=None):
    """A random pose, in each bone's own rotation mode."""
    rng = np.random.default_rng(seed)
    for bone in rig.pose.bones if names is None else map(rig.pose.bones.get, names):
        turn = Quaternion(rng.normal(scale=0.4, size=3))
        bone.rotation_quaternion = turn
        bone.rotation_axis_angle = (turn.angle, *turn.axis)
        bone.rotation_euler = turn.to_euler(
            bone.rotation_mode if len(bone.rotation_mode) == 3 else "XYZ"
        )
        bone.location, bone.scale = rng.normal(scale=move, size=3), [rng.uniform(0.9, 1.1)] * 3


def matrices(rig):
    """In the armature's space."""
    bpy.context.view_layer.update()
    return bulk.read_matrices(rig.pose.bones, "matrix")


def heads(rig):
    return dict(zip(rig.pose.bones.keys(), matrices(rig)[:, :3, 3], strict=True))


def channels(rig):
    return [[getattr(bone, name)[:] for name in CHANNELS] for bone in rig.pose.bones]


def select(rig, *names):
    bone_selection.select_bones(rig, rig.pose.bones.keys(), False)
    bone_selection.select_bones(rig, names, True)
