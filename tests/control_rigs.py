"""Put the kinds of control rig that people make by hand on a demo figure."""

import math
from functools import partial

import bpy
import scenes
from mathutils import Vector

from posewright.bridge.anim import data_paths

LOCAL = {"owner_space": "LOCAL", "target_space": "LOCAL"}


def keyed(rig):
    return {data_paths.split_bone_path(curve.data_path)[0] for curve in scenes.curves(rig)}


def moving(rig):
    curves = (curve for curve in scenes.curves(rig) if len(curve.keyframe_points) > 1)
    return {data_paths.split_bone_path(curve.data_path)[0] for curve in curves}


def constrain(rig, bone, kind, target, **values):
    constraint = rig.pose.bones[bone].constraints.new(kind)
    constraint.target, constraint.subtarget = rig, target
    for name, value in values.items():
        setattr(constraint, name, value)
    return constraint


def add_bones(rig, rows):
    """Each row is a name, the bone to copy, a parent and a shift."""
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    for name, like, parent, shift in rows:
        bone = bones.new(name)
        bone.head, bone.tail = (end + Vector(shift) for end in (bones[like].head, bones[like].tail))
        bone.roll, bone.parent, bone.use_deform = bones[like].roll, bones.get(parent or ""), False
    bpy.ops.object.mode_set(mode="OBJECT")


def add_copies(rig, kind="COPY_TRANSFORMS", **values):
    """Every bone copies its twin in a second skeleton."""
    rows = [
        (f"c_{bone.name}", bone.name, bone.parent and f"c_{bone.parent.name}", (0, 0, 0))
        for bone in rig.data.bones
    ]
    add_bones(rig, rows)
    for twin, name, *_ in rows:
        constrain(rig, name, kind, twin, **values)


def add_leg_ik(rig, prefix="", poles=True):
    """Each leg reaches for a control, which also turns its foot."""
    for side in "LR":
        thigh, shin, foot = (f"{prefix}{part}.{side}" for part in ("thigh", "shin", "foot"))
        goal, pole = f"goal.{side}", f"pole.{side}"
        rows = [(goal, foot, f"{prefix}root", (0, 0, 0)), (pole, shin, goal, (0, -0.6, 0))]
        add_bones(rig, rows[: 1 + poles])
        ik = constrain(rig, shin, "IK", goal, chain_count=2)
        if poles:
            ahead = rig.data.bones[thigh].matrix_local.to_3x3().inverted() @ Vector((0, -1, 0))
            ik.pole_target, ik.pole_subtarget = rig, pole
            ik.pole_angle = math.atan2(ahead.z, ahead.x)
        constrain(rig, foot, "COPY_ROTATION", goal)


def add_drivers(rig, bone, control):
    """A control that turns the bone through drivers, which cannot be followed."""
    add_bones(rig, [(control, bone, rig.data.bones[bone].parent.name, (0, 0, 0))])
    for index, curve in enumerate(rig.pose.bones[bone].driver_add("rotation_quaternion")):
        curve.driver.type = "SUM"
        read = curve.driver.variables.new().targets[0]
        read.id, read.data_path = rig, f'pose.bones["{control}"].rotation_quaternion[{index}]'


def _copies_with_ik(rig):
    add_copies(rig)
    add_leg_ik(rig, "c_")


def _child_of_and_aim(rig):
    """The feet's controls ride on the hips, and the head points at a control above it."""
    add_leg_ik(rig)
    head = rig.data.bones["head"]
    add_bones(rig, [("look", "head", "root", 3 * (head.tail_local - head.head_local))])
    constrain(rig, "head", "DAMPED_TRACK", "look")
    inverse = rig.data.bones["hips"].matrix_local.inverted()
    for side in "LR":
        constrain(rig, f"goal.{side}", "CHILD_OF", "hips", inverse_matrix=inverse)


KINDS = {
    "copies": add_copies,
    "local copies": partial(add_copies, **LOCAL),
    "rotations": partial(add_copies, kind="COPY_ROTATION"),
    "added rotations": partial(add_copies, kind="COPY_ROTATION", mix_mode="AFTER", **LOCAL),
    "IK": add_leg_ik,
    "IK with no poles": partial(add_leg_ik, poles=False),
    "Child Of and aim": _child_of_and_aim,
    "copies with IK": _copies_with_ik,
}
