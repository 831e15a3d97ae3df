"""What the tests of corrective shape keys and driven bones share."""

from math import radians

import bpy
import numpy as np
from mathutils import Quaternion

from posewright import api
from posewright.bridge.system import bulk
from posewright.core.pose_driver.settings import CORRECTIVE_SETTINGS

ARM, FOREARM, HELPER = "upper_arm.L", "forearm.L", "thumb1.L"
TENTH_MM = 1e-4


def turn(rig, degrees, axis=(1, 0, 0), bone=ARM):
    rig.pose.bones[bone].rotation_quaternion = Quaternion(axis, radians(degrees))


def look(mesh):
    """The vertices as Blender shows them."""
    seen = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return bulk.read_floats(seen.data.vertices, "co", 3)


def gap(first, second):
    return np.linalg.norm(first - second, axis=-1).max()


def local(rig, bone=HELPER):
    """The bone's change from rest, with its constraints."""
    bpy.context.view_layer.update()
    posed = rig.pose.bones[bone]
    spaces = {"from_space": "POSE", "to_space": "LOCAL"}
    return rig.convert_space(pose_bone=posed, matrix=posed.matrix, **spaces)


def sidebar_driver(rig, bone=ARM, **settings):
    return api.add_pose_driver(rig, [bone], rest_target=True, **CORRECTIVE_SETTINGS | settings)


def bulge(points, centre, size=0.04, reach=0.25):
    """Push the points near a centre away from it."""
    arms = points - centre
    away = np.linalg.norm(arms, axis=1, keepdims=True)
    return points + size * arms / away * np.clip(1 - away / reach, 0, 1)


def sculpt(driver, target, bone=ARM, mesh=None, **how):
    """Sculpt a posed copy at a joint, take it, and return the vertices that were sculpted."""
    rig = driver.rig
    api.go_to_pose_target(driver, target)
    copy = api.make_posed_copy(driver, target, mesh)
    points = bulge(look(copy), np.array(rig.pose.bones[bone].head), **how)
    copy.data.vertices.foreach_set("co", points.ravel())
    copy.data.update()
    assert api.set_corrective_from_copy(driver, target, copy).warnings == []
    bpy.data.batch_remove([copy, copy.data])
    return points


def repaint(mesh, bone, near, weight=0.6, reach=0.2):
    """Give a bone more weight around a point of the rest pose."""
    group = mesh.vertex_groups[bone]
    for vertex in mesh.data.vertices:
        if (away := (vertex.co - near).length) < reach:
            group.add([vertex.index], weight * (1 - away / reach), "ADD")
    mesh.data.update()
