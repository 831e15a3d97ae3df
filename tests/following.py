"""Compare followers with bakes, as Blender evaluates both."""

import math

import bpy
import numpy as np
import scenes
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.scene import builders
from posewright.bridge.scene.builders import duplicate as twin

JUMPS = np.random.default_rng(0).permutation(np.arange(1, 98))[:8].tolist()


def baked_twin(source, rig, **settings):
    other = twin(rig)
    api.retarget(source, other, foot_ik=False, **settings)
    return other


def pose(rig, graph=None):
    shown = rig.evaluated_get(graph or bpy.context.evaluated_depsgraph_get())
    return np.array([shown.matrix_world @ bone.matrix for bone in shown.pose.bones])


def assert_alike(first, second, frames=JUMPS):
    for frame in frames:
        scenes.go_to(frame)
        assert_allclose(pose(first), pose(second), atol=1e-4, err_msg=f"frame {frame}")


def camera_at(*location):
    camera = bpy.context.scene.camera = builders.link("Camera", bpy.data.cameras.new("Camera"))
    camera.location = location
    return camera


def turn(rig, bone, angle=0.5):
    rig.pose.bones[bone].rotation_quaternion = (math.cos(angle / 2), math.sin(angle / 2), 0, 0)
    bpy.context.view_layer.update()
