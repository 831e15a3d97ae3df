"""Build a demo figure as Blender objects."""

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.scene.builders import build_armature, link, material
from .figure import Figure
from .flesh import make_flesh


def build_character(figure: Figure) -> Object:
    """Add the figure to the scene, and return its armature. The skinned mesh is its child."""
    rig, flesh, name = build_armature(figure.skeleton), make_flesh(figure), figure.build.name
    mesh = bpy.data.meshes.new(f"{name} Body")
    mesh.from_pydata(np.array(flesh.vertices).tolist(), [], flesh.faces)
    for each in (
        (name, figure.build.colour),
        ("Skin", (0.75, 0.5, 0.36)),
        ("Dark", (0.03, 0.03, 0.04)),
    ):
        mesh.materials.append(material(*each))
    mesh.polygons.foreach_set("material_index", flesh.materials)
    mesh.shade_smooth()
    body = link(mesh.name, mesh)
    groups = [body.vertex_groups.new(name=bone) for bone in figure.skeleton.names]
    for vertex, bones in enumerate(flesh.bones):
        for bone in bones:
            groups[bone].add([vertex], 1 / len(bones), "REPLACE")
    body.parent = rig
    body.modifiers.new("Armature", "ARMATURE").object = rig
    return rig
