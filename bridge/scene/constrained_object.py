"""Find the constraints and drivers that overrule the keys on an object's location and rotation."""

from bpy.types import Object

from ...core.math import rotation_modes
from ..anim import actions, sampling

_SCALE_ONLY = ("COPY_SCALE", "LIMIT_SCALE", "MAINTAIN_VOLUME")


def overruling_constraints(obj: Object) -> list[str]:
    """Name the object's constraints that can move or rotate it, on this frame or any other."""
    playing = [actions.assigned(obj)[0], *(strip.action for strip in sampling.nla_strips(obj))]
    curves = [curve for action in playing if action for curve in actions.curves(action, obj)]
    animated = {curve.data_path for curve in curves if not curve.mute} | _driven_paths(obj)
    return [
        each.name
        for each in obj.constraints
        if each.is_valid
        and each.type not in _SCALE_ONLY
        and (each.enabled or {*map(each.path_from_id, ("enabled", "mute"))} & animated)
        and (each.influence > 0 or each.path_from_id("influence") in animated)
    ]


def driven_channels(obj: Object) -> list[str]:
    """Name the object's location and rotation channels, with their deltas, that have a driver."""
    rotation, driven = rotation_modes.channel(obj.rotation_mode), _driven_paths(obj)
    channels = ("location", rotation, "delta_location", f"delta_{rotation}")
    return [channel for channel in channels if channel in driven]


def _driven_paths(obj: Object) -> set[str]:
    drivers = obj.animation_data.drivers if obj.animation_data else ()
    return {curve.data_path for curve in drivers if not curve.mute}
