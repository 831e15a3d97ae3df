"""Generate a Rigify arm again under its pose drivers, and write what was seen as JSON.

This is a process of its own, since some versions of bpy crash on exit after Rigify has run.
The exit code is 3 if Blender comes without Rigify. Not collected by pytest.
"""

import importlib
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import bpy

import addon_utils  # isort: skip
from mathutils import Quaternion  # isort: skip

INSTALLED = "bl_ext.user_default.posewright"
posewright = importlib.import_module(INSTALLED if INSTALLED in sys.modules else "posewright")
api = importlib.import_module(f"{posewright.__name__}.api")
ELBOW, HELPER, HOLDER = "DEF-forearm.L", "DEF-elbow_helper.L", "elbow_holder.L"


def enter(name, mode):
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.object.select_all(action="DESELECT")
    bpy.context.view_layer.objects.active = obj = bpy.data.objects[name]
    obj.select_set(True)
    bpy.ops.object.mode_set(mode=mode)
    return obj


def generate():
    enter("metarig", "OBJECT")
    bpy.ops.pose.rigify_generate("EXEC_DEFAULT", True)


def add_bone(obj, name, parent):
    bone, above = obj.data.edit_bones.new(name), obj.data.edit_bones[parent]
    bone.head, bone.tail, bone.parent = above.tail, above.tail + above.z_axis * 0.1, above


def bend(degrees):
    bones = bpy.data.objects["rig"].pose.bones
    bones["upper_arm_parent.L"]["IK_FK"] = 1.0
    bones["forearm_fk.L"].rotation_quaternion = Quaternion((1, 0, 0), degrees / 57.29578)
    bones.id_data.update_tag()
    bpy.context.view_layer.update()


def look():
    """The shape key's value, and where the helper's tail is, with the elbow half bent."""
    bend(45)
    helper = bpy.data.objects["rig"].pose.bones.get(HELPER)
    return [bpy.data.shape_keys[0].key_blocks["Fix"].value, *(helper.tail if helper else ())]


def set_up():
    """An elbow driver with a key and a helper, and a second driver on a bone of Rigify's."""
    bpy.ops.object.armature_add()
    bpy.context.object.name = "metarig"
    metarig = enter("metarig", "EDIT")
    metarig.data.edit_bones.remove(metarig.data.edit_bones[0])
    bpy.ops.armature.metarig_sample_add(metarig_type="limbs.arm")
    add_bone(enter("metarig", "EDIT"), "pad.L", "upper_arm.L")
    enter("metarig", "OBJECT").pose.bones["pad.L"].rigify_type = "basic.super_copy"
    metarig.data.collections[0].rigify_ui_row = 1
    generate()
    rig = enter("rig", "EDIT")
    add_bone(rig, HOLDER, "DEF-upper_arm.L.001")
    add_bone(rig, HELPER, HOLDER)
    enter("rig", "POSE")
    mesh = bpy.data.objects.new("Body", bpy.data.meshes.new("Body"))
    mesh.data.vertices.add(1)
    bpy.context.scene.collection.objects.link(mesh)
    for name in ("Basis", "Fix", "Pad"):
        mesh.shape_key_add(name=name)
    bend(90)
    for name, bone in (("Fix", HELPER), ("Pad", "pad.L")):
        driver = api.add_pose_driver(
            rig, [ELBOW], name=name, solver="DIRECTIONAL", rest_target=True
        )
        rig.pose.bones[bone].location.x = 0.1
        api.add_pose_target(driver, "Bent", (mesh, name), bones=[bone])
    return rig


def problems():
    rig = bpy.data.objects["rig"]
    return api.check_pose_drivers(rig) + [
        d.error for d in rig.posewright_drivers.drivers if d.error
    ]


def run():
    rig, seen = set_up(), {}
    follow = rig.pose.bones[HOLDER].constraints.new("COPY_ROTATION")
    follow.target, follow.subtarget, follow.influence = rig, ELBOW, 0.5
    enter("rig", "EDIT").data.edit_bones[HELPER].tail.z += 0.05  # since it was last compiled
    enter("rig", "POSE")
    seen["before"] = look()
    bpy.ops.ed.undo_push()
    generate()
    bpy.ops.ed.undo()
    seen["undone"] = look()
    bpy.ops.ed.redo()
    seen["redone"] = look()
    api.set_fast_playback(bpy.data.objects["rig"], True)
    generate()
    enter("metarig", "OBJECT").pose.bones["pad.L"].rigify_type = "limbs.arm"  # which is no chain
    with suppress(RuntimeError):
        generate()
    names = bpy.data.objects["rig"].pose.bones.keys()
    seen["failed"] = bool(problems()), [n for n in names if not n.startswith(("ORG-", "MCH-pw_"))]
    enter("metarig", "OBJECT").pose.bones["pad.L"].rigify_type = "basic.super_copy"
    generate()
    seen["weight bones"], seen["problems"] = look(), problems()

    rig = enter("rig", "EDIT")
    rig.data.edit_bones[HELPER].parent = rig.data.edit_bones["DEF-upper_arm.L.001"]
    enter("rig", "POSE")
    api.edit_pose_driver(api.pose_drivers(rig)[0], threshold=0)
    seen["before off"] = look()
    posewright.unregister()
    generate()
    posewright.register()
    upkeep = importlib.import_module(f"{posewright.__name__}.services.pose_driver.upkeep")
    seen["noticed"] = len(upkeep.lacking_drivers(rig))
    bpy.ops.posewright.drivers_check()
    seen["checked"], seen["problems"] = look(), seen["problems"] + problems()

    enter("metarig", "OBJECT").data.bones["pad.L"].name = "cushion.L"
    generate()
    bpy.ops.posewright.drivers_check()
    seen["renamed"], seen["pad"] = look(), bpy.data.shape_keys[0].key_blocks["Pad"].value
    seen["errors"] = [each.error for each in rig.posewright_drivers.drivers]
    seen["pad bones"] = [name for name in rig.pose.bones.keys() if "pad" in name]  # noqa: SIM118
    return seen


if __name__ == "__main__":
    posewright.register()
    if addon_utils.enable("rigify", default_set=True) is None:
        os._exit(3)
    Path(sys.argv[-1]).write_text(json.dumps(run()))
    os._exit(0)
