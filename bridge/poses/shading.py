"""Give a preview's scene the Workbench settings of the user's scene."""

import colorsys
import zlib
from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np

from ...core.math.vec import Array
from ...core.poses.thumbnails import srgb

# In this order, as the choice of `studio_light` depends on `light`.
_SETTINGS = (
    *("light", "studio_light", "use_world_space_lighting", "studiolight_rotate_z"),
    *("color_type", "single_color", "show_specular_highlight", "show_backface_culling"),
    *("show_xray", "xray_alpha", "show_shadows", "shadow_intensity"),
    *("show_cavity", "cavity_type", "cavity_ridge_factor", "cavity_valley_factor"),
    *("curvature_ridge_factor", "curvature_valley_factor"),
    *("show_object_outline", "object_outline_color"),
)
_DISPLAY = ("light_direction", "shadow_shift", "shadow_focus", "matcap_ssao_distance")
_NO_MATERIAL = (0.8, 0.8, 0.8)


def background_colour() -> tuple[Any, str] | None:
    """Return the owner and the name of the scene's background colour, if it has one."""
    scene: Any = bpy.context.scene
    if scene.display.shading.background_type == "VIEWPORT":
        return scene.display.shading, "background_color"
    return (scene.world, "color") if scene.world else None


def background() -> Array:
    """Return the colour behind a Workbench render of the scene, as RGBA for display."""
    if bpy.context.scene.render.film_transparent or not (colour := background_colour()):
        return np.zeros(4)
    return np.array([*srgb(np.array(getattr(*colour), float)), 1.0])


def copy_to(scratch: Any, objects: Sequence[Any]) -> None:
    """Set a scene that is lit for Cycles to render these mesh objects as Workbench would.

    With no window there may be no GPU, and Workbench would then abort the whole process. So
    Cycles stays, with materials that have Workbench's colours.
    """
    display: Any = bpy.context.scene.display
    if bpy.app.background:
        for obj in objects:
            _imitate(display.shading, obj)
        return
    scratch.render.engine = "BLENDER_WORKBENCH"
    for name in _DISPLAY:
        setattr(scratch.display, name, getattr(display, name))
    for name in _SETTINGS:
        if name != "studio_light" or display.shading.light != "FLAT":
            setattr(scratch.display.shading, name, getattr(display.shading, name))


def _imitate(shading: Any, obj: Any) -> None:
    mesh, kind = obj.data, shading.color_type
    if not mesh.materials:
        mesh.materials.append(None)
    for slot, own in enumerate(mesh.materials):
        material: Any = bpy.data.materials.new("Preview")
        if material.node_tree is None:
            material.use_nodes = True
        tree = material.node_tree
        output = next(node for node in tree.nodes if node.type == "OUTPUT_MATERIAL")
        lit = "ShaderNodeEmission" if shading.light == "FLAT" else "ShaderNodeBsdfDiffuse"
        surface = tree.nodes.new(lit)
        tree.links.new(surface.outputs[0], output.inputs[0])
        surface.inputs[0].default_value = (*_colour(shading, obj, own), 1.0)
        source = None
        if kind == "VERTEX" and mesh.color_attributes:
            source = tree.nodes.new("ShaderNodeVertexColor")
        elif kind == "TEXTURE" and (image := _image_of(own)):
            surface.inputs[0].default_value = (*_NO_MATERIAL, 1.0)  # if its file is missing
            if image.size[0]:
                source = tree.nodes.new("ShaderNodeTexImage")
                source.image = image
        if source:
            tree.links.new(source.outputs[0], surface.inputs[0])
        mesh.materials[slot] = material


def _colour(shading: Any, obj: Any, material: Any) -> Sequence[float]:
    if shading.color_type == "SINGLE":
        return tuple(shading.single_color)
    if shading.color_type in ("OBJECT", "VERTEX"):
        return tuple(obj.color[:3])
    if shading.color_type == "RANDOM":
        return colorsys.hsv_to_rgb(zlib.crc32(obj.name.encode()) / 2**32, 0.5, 0.8)
    return tuple(material.diffuse_color[:3]) if material else _NO_MATERIAL


def _image_of(material: Any) -> Any:
    """Return the image of a material's active texture node, or else of its first."""
    nodes = material.node_tree.nodes if material and material.node_tree else None
    found = (nodes.active, *nodes) if nodes else ()
    return next((node.image for node in found if node and node.type == "TEX_IMAGE"), None)
