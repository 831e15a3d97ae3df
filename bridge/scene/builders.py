"""Make Blender objects from core data."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Material, Object

from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.math.vec import Array
from ..anim import actions, keying
from ..rig import armature, skinning

Colour = tuple[float, float, float]


def build_armature(skeleton: Skeleton, rolled: bool = False) -> Object:
    """Add an armature to the scene, and make it active.

    With `rolled`, its bones have the skeleton's axes. Otherwise they have no roll.
    """
    obj = link(skeleton.name, bpy.data.armatures.new(skeleton.name))
    bpy.context.view_layer.objects.active = obj
    bpy.ops.object.mode_set(mode="EDIT")
    bones = [obj.data.edit_bones.new(name) for name in skeleton.names]
    for index, bone in enumerate(bones):
        bone.head, bone.tail = skeleton.heads[index], skeleton.tails[index]
        bone.parent = bones[skeleton.parents[index]] if skeleton.parents[index] >= 0 else None
        bone.use_connect = index in skeleton.connected
        if rolled:
            bone.align_roll(skeleton.axes[index][:, 2])
    bpy.ops.object.mode_set(mode="OBJECT")
    return obj


def material(name: str, colour: Colour) -> Material:
    result: Any = bpy.data.materials.get(name) or bpy.data.materials.new(name)
    result.diffuse_color = (*colour, 1.0)
    if result.node_tree:  # from 5.0 on there always is one
        for node in (each for each in result.node_tree.nodes if each.type == "BSDF_PRINCIPLED"):
            node.inputs["Base Color"].default_value = result.diffuse_color
    return result


def duplicate(rig: Object) -> Object:
    """Copy a rig with its meshes. The copies share their data with the originals."""
    copies: dict[Any, Any] = {obj: obj.copy() for obj in (rig, *skinning.meshes_of(rig))}
    for obj in copies.values():
        bpy.context.scene.collection.objects.link(obj)
        obj.parent = copies.get(obj.parent, obj.parent)
        modifiers: Any = obj.modifiers
        for modifier in (each for each in modifiers if each.type == "ARMATURE"):
            modifier.object = copies.get(modifier.object, modifier.object)
    return copies[rig]


def build_ground(name: str, vertices: Array, faces: Array) -> Object:
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(vertices.tolist(), [], faces.tolist())
    for each in (("Grass", (0.27, 0.4, 0.17)), ("Mown Grass", (0.34, 0.47, 0.22))):
        mesh.materials.append(material(*each))
    # Half-metre checks show the lie of the land, and any foot that slides.
    checks = np.floor(2 * vertices[faces].mean(axis=1)[:, :2]).sum(axis=1) % 2
    mesh.polygons.foreach_set("material_index", checks.astype(np.int32))
    return link(name, mesh)


def build_path(name: str, points: Array) -> Object:
    """Add a smooth Bezier curve through the points, (n, 3) in world space."""
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions = "3D"
    knots = curve.splines.new("BEZIER").bezier_points
    knots.add(len(points) - 1)
    for knot, point in zip(knots, points.tolist(), strict=True):
        knot.co, knot.handle_left_type, knot.handle_right_type = point, "AUTO", "AUTO"
    return link(name, curve)


def link(name: str, data: Any) -> Object:
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def key_clip(rig: Object, clip: Clip, name: str) -> Action:
    """Key every bone into a new assigned action. The clip has the rig's bones, in any order."""
    action, world = bpy.data.actions.new(name), np.array(rig.matrix_world)
    keyer = keying.Keyer(rig, world, armature.read_skeleton(rig), clip, None)
    actions.write(action, rig, keyer.tracks(clip.skeleton.names), clip.start)
    actions.assign(rig, action)
    return action
