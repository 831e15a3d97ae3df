"""Build and measure scenes. Everything measured here is what Blender itself evaluates."""

import bpy
import numpy as np
from beasts import FACES

from posewright.bridge.anim import actions
from posewright.bridge.scene import builders
from posewright.core.math import quat
from support import ACTOR_FIGURE, WALK, stance


def actor(clip=WALK):
    rig = builders.build_armature(ACTOR_FIGURE.skeleton)
    builders.key_clip(rig, clip, "Walk")
    return rig


def animal(beast, moving=False):
    rig, boxes = builders.build_armature(beast.skeleton), beast.boxes()
    faces = [[8 * number + each for each in face] for number in range(len(boxes)) for face in FACES]
    mesh = bpy.data.meshes.new(f"{beast.name} Body")
    mesh.from_pydata(np.concatenate(list(boxes.values())).tolist(), [], faces)
    body = builders.link(mesh.name, mesh)
    for number, name in enumerate(boxes):
        body.vertex_groups.new(name=name).add(range(8 * number, 8 * number + 8), 1.0, "REPLACE")
    body.parent = rig
    body.modifiers.new("Armature", "ARMATURE").object = rig
    if moving:
        builders.key_clip(rig, beast.trot(), "Trot")
    return rig


def go_to(frame):
    bpy.context.scene.frame_set(int(frame // 1), subframe=float(frame % 1))


def evaluated(rig, frames, bones=None):
    """World matrices: (frames, bones, 4, 4)."""
    rows = []
    for frame in frames:
        go_to(frame)
        names = bones or rig.data.bones.keys()
        rows.append([np.array(rig.matrix_world @ rig.pose.bones[name].matrix) for name in names])
    return np.array(rows)


def joints(rig, frames=range(1, 98, 4), bones=None):
    return evaluated(rig, frames, bones)[..., :3, 3]


def rotations(matrices):
    axes = matrices[..., :3, :3]
    return quat.from_matrix(axes / np.linalg.norm(axes, axis=-2, keepdims=True))


def skin(rig, frame):
    go_to(frame)
    points = []
    for obj in bpy.context.scene.objects:
        if obj.type == "MESH" and obj.find_armature() == rig:
            mesh = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
            points += [obj.matrix_world @ vertex.co for vertex in mesh.vertices]
    return np.array(points)


def slide(rig, figure):
    """Leg lengths a second that the left toe joint moves while the walk has it planted."""
    path = joints(rig, range(1, 98), [figure.skeleton.names[figure.bones["toe.L"]]])[:, 0, :2]
    speeds = np.linalg.norm(np.diff(path, axis=0), axis=1) * 30
    return speeds[stance(96, "L")].mean() / figure.build.leg


def curves(rig, action=None):
    return actions.curves(action or rig.animation_data.action, rig)


def drop_curves(rig, unwanted):
    actions.remove_curves(rig.animation_data.action, rig, unwanted)


def keys(rig, action=None):
    return {
        (c.data_path, c.array_index): [k.co[:] for k in c.keyframe_points]
        for c in curves(rig, action)
    }


def edit_bones(rig, change):
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in list(rig.data.edit_bones):
        change(bone)
    bpy.ops.object.mode_set(mode="OBJECT")


def state():
    """What a failed or undone job must leave as it was."""
    kinds = ("objects", "actions", "scenes", "meshes", "armatures")
    return {
        "data": [sorted(getattr(bpy.data, kind).keys()) for kind in kinds],
        "frame": bpy.context.scene.frame_current,
        "mode": bpy.context.mode,
        "active": bpy.context.view_layer.objects.active,
        "objects": {
            obj.name: (
                obj.select_get(),
                np.array(obj.matrix_basis).tolist(),
                actions.assigned(obj),
                [(b.rotation_mode, np.array(b.matrix_basis).tolist()) for b in obj.pose.bones]
                if obj.pose
                else None,
            )
            for obj in bpy.context.scene.objects
        },
    }
