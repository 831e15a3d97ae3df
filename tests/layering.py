"""Pose and key bones on a layer, as an animator does."""

import scenes
from mathutils import Matrix, Quaternion

from posewright.core.math import rotation_modes


def key_offset(rig, name, offset, frame=1):
    """Key a bone this far in the world from where it plays."""
    scenes.go_to(frame)
    bone, local = rig.pose.bones[name], rig.matrix_world.inverted().to_3x3()
    bone.matrix = Matrix.Translation(local @ Matrix.Translation(offset).translation) @ bone.matrix
    bone.keyframe_insert("location")


def lower(rig, name, drop, frame=1):
    key_offset(rig, name, (0, 0, -drop), frame)


def turn(rig, name, angle, frame=1, axis=(0, 1, 0)):
    scenes.go_to(frame)
    bone = rig.pose.bones[name]
    bone.matrix_basis @= Quaternion(axis, angle).to_matrix().to_4x4()
    bone.keyframe_insert(rotation_modes.channel(bone.rotation_mode))
