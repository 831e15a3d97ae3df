"""Generate Rigify's human, give it a blocky skin, and save it to the last argument's path.

This runs as a process of its own, since some versions of bpy crash on exit after Rigify has run.
With --plain-face the face is only a jaw, which halves the rig. The exit code is 3 if Blender
comes without Rigify.
"""

import os
import sys

import bpy

import addon_utils  # isort: skip
from mathutils import Vector  # isort: skip

FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
WIDTHS = {"spine": 0.1, "thigh": 0.06, "shin": 0.045, "upper_arm": 0.04, "forearm": 0.03}
WIDTHS |= {"hand": 0.02, "shoulder": 0.03, "f_": 0.008, "thumb": 0.009, "palm": 0.01}


def corners(bone):
    if bone.name.startswith(("DEF-foot", "DEF-toe")):  # flat on the floor, with a heel
        head, tail = bone.head_local, bone.tail_local
        back = head.y + 0.05 * bone.name.startswith("DEF-foot")
        ends = ((back, head.z), (tail.y, tail.z))
        return [
            (head.x + x, y, z) for y, top in ends for x in (-0.04, 0.04) for z in (0, top + 0.02)
        ]
    width = next((w for name, w in WIDTHS.items() if bone.name[4:].startswith(name)), 0)
    width *= 0.4 if bone.name in ("DEF-spine.004", "DEF-spine.005") else 1
    sides = (-width, width) if width else ()
    points = (Vector((x, y, z)) for y in (0, bone.length) for x in sides for z in sides)
    return [(bone.matrix_local @ point)[:] for point in points]


def add_skin(rig):
    boxes = {b.name: box for b in rig.data.bones if b.use_deform and (box := corners(b))}
    faces = [[8 * number + each for each in face] for number in range(len(boxes)) for face in FACES]
    mesh = bpy.data.meshes.new("Body")
    mesh.from_pydata([point for box in boxes.values() for point in box], [], faces)
    body = bpy.data.objects.new("Body", mesh)
    rig.users_collection[0].objects.link(body)
    for number, name in enumerate(boxes):
        body.vertex_groups.new(name=name).add(range(8 * number, 8 * number + 8), 1.0, "REPLACE")
    body.parent = rig
    body.modifiers.new("Armature", "ARMATURE").object = rig


def simplify_face(metarig):
    bpy.ops.object.mode_set(mode="EDIT")
    bones = metarig.data.edit_bones
    for bone in [each for each in bones["face"].children_recursive if each.name != "jaw"]:
        bones.remove(bone)
    bpy.ops.object.mode_set(mode="OBJECT")
    metarig.pose.bones["face"].rigify_type = ""
    metarig.pose.bones["jaw"].rigify_type = "basic.super_copy"


if __name__ == "__main__":
    bpy.ops.wm.read_factory_settings(use_empty=True)
    if addon_utils.enable("rigify", default_set=True) is None:
        os._exit(3)
    bpy.ops.object.armature_human_metarig_add()
    metarig = bpy.context.object
    if "--plain-face" in sys.argv:
        simplify_face(metarig)
    bpy.ops.pose.rigify_generate()
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.data.objects.remove(metarig)
    rig, scene = bpy.data.objects["rig"], bpy.context.scene
    scene.collection.children.link(character := bpy.data.collections.new("Character"))
    scene.collection.objects.unlink(rig)
    character.objects.link(rig)
    add_skin(rig)
    scene.render.fps = 30
    bpy.ops.wm.save_as_mainfile(filepath=sys.argv[-1])
    os._exit(0)
