"""Fingerprint the keys and objects that a stack uses, to notice edits to them."""

from collections.abc import Container, Iterable
from typing import Any

import bpy
import numpy as np
from bpy.types import FCurve, Object

from ..anim import actions
from ..anim.sampling import nla_strips
from ..system.bulk import read_floats
from ..system.fingerprint import Fingerprint
from .terrain import mesh_of

_DISPLAY_ONLY = ("name", "active", "show_expanded")  # a constraint's properties that move nothing
_STRIP_SETTINGS = (
    *("frame_start", "frame_end", "action_frame_start", "action_frame_end", "scale", "repeat"),
    *("blend_type", "blend_in", "blend_out", "extrapolation", "use_reverse", "mute"),
)


def add_curves(digest: Fingerprint, curves: Iterable[FCurve]) -> None:
    """Add the F-curves' keys and handles to a fingerprint."""
    for curve in curves:
        points = curve.keyframe_points
        kinds = [(key.interpolation, key.easing) for key in points[:200]]
        digest.add((curve.data_path, curve.mute, len(curve.modifiers), kinds))
        for name in ("co", "handle_left", "handle_right"):
            digest.add(read_floats(points, name, 2))


def add_strip(digest: Fingerprint, strip: Any) -> None:
    """Add when an NLA strip plays and how it blends, leaving out its action."""
    digest.add([getattr(strip, name) for name in _STRIP_SETTINGS])
    add_curves(digest, strip.fcurves)
    if strip.use_animated_influence and not any(len(c.keyframe_points) for c in strip.fcurves):
        digest.add(strip.influence)  # otherwise it changes with the current frame


def add_motion(digest: Fingerprint, obj: Object) -> None:
    """Add what places the object, leaving out anything that changes with the current frame."""
    action = actions.assigned(obj)[0]
    keyed = actions.playing(action, obj) if action else {}
    add_curves(digest, (curve for curves in keyed.values() for curve in curves))
    channels = ("location", "rotation_euler", "rotation_quaternion", "scale")
    digest.add([getattr(obj, name)[:] for name in channels if name not in keyed])
    drivers = obj.animation_data.drivers if obj.animation_data else ()
    digest.add([(curve.data_path, curve.driver.expression) for curve in drivers])
    changing = {*keyed, *(curve.data_path for curve in drivers)}
    digest.add([_constraint_settings(each, changing) for each in obj.constraints])
    strips = nla_strips(obj)
    for strip in strips:
        add_strip(digest, strip)
    for played in filter(None, (strip.action for strip in strips)):
        add_curves(digest, actions.curves(played, obj))
    if obj.type == "CURVE":
        data: Any = obj.data
        timing = actions.assigned(data)[0]
        add_curves(digest, actions.curves(timing, data) if timing else ())
        for spline in data.splines:
            digest.add((spline.type, spline.use_cyclic_u, spline.use_endpoint_u, spline.order_u))
            digest.add(read_floats(spline.points, "co", 4))
            for name in ("co", "handle_left", "handle_right"):
                digest.add(read_floats(spline.bezier_points, name, 3))


def _constraint_settings(constraint: Any, changing: Container[str]) -> list[Any]:
    """List a constraint's values and the objects that it reads, but for the animated paths."""
    values = [constraint.type]
    for each in constraint.bl_rna.properties:
        name = each.identifier
        if each.is_readonly or name in _DISPLAY_ONLY or constraint.path_from_id(name) in changing:
            continue
        value = getattr(constraint, name)
        values.append(np.array(value).tolist() if getattr(each, "is_array", False) else value)
    return [each.name if isinstance(each, bpy.types.ID) else each for each in values]


def add_shape(digest: Fingerprint, obj: Object) -> None:
    """Add the object's evaluated place, bounds and vertices to a fingerprint."""
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    digest.add(np.array(evaluated.matrix_world))
    digest.add(np.array(evaluated.bound_box))
    if obj.type == "MESH":
        with mesh_of(evaluated) as mesh:
            if mesh.vertices:
                digest.add(read_floats(mesh.attributes["position"].data, "vector", 3))
