"""Copy an action to or from a library's file, which Blender's own `copy` cannot do."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.types import Action

from . import actions, keyframes

_OF_ACTION = ("use_frame_range", "frame_start", "frame_end", "use_cyclic")
_OF_CURVE = ("extrapolation", "mute", "lock", "hide", "color_mode", "color")
_OF_GROUP = ("mute", "lock")
_OF_ENVELOPE_POINT = ("min", "max")


def filler(action: Action) -> Callable[[Action], None]:
    """Return a function that gives another action this one's curves and markers, in place of its
    own. It outlives `action`. Of several slots, the first is copied.
    """
    settings = _values(action, _OF_ACTION)
    markers = [(marker.name, marker.frame) for marker in action.pose_markers]
    curves = [
        (
            (curve.group.name if curve.group else "", curve.data_path, curve.array_index),
            keyframes.read(curve),
            _values(curve, _OF_CURVE),
            _values(curve.group, _OF_GROUP) if curve.group else {},
            [_modifier_maker(each) for each in curve.modifiers],
        )
        for curve in actions.curves(action, None)
    ]

    def fill(other: Action) -> None:
        actions.remove_curves(other, None, lambda _: True)
        curve_of = actions.curve_maker(other, None)
        for channel, keys, own, of_group, modifiers in curves:
            curve = curve_of(*channel)
            _set(curve, own)
            if curve.group:
                _set(curve.group, of_group)
            for add_modifier in modifiers:
                add_modifier(curve)
            keyframes.write(curve, keys)  # last, as a new modifier moves automatic handles
        for name, frame in markers:
            other.pose_markers.new(name).frame = frame
        _set(other, settings)

    return fill


def _modifier_maker(modifier: Any) -> Callable[[Any], None]:
    names = [each.identifier for each in modifier.bl_rna.properties if not each.is_readonly]
    kind, settings = modifier.type, _values(modifier, tuple(names))
    envelope = getattr(modifier, "control_points", ())
    points = [(point.frame, _values(point, _OF_ENVELOPE_POINT)) for point in envelope]

    def add(curve: Any) -> None:
        new = curve.modifiers.new(kind)
        for _ in range(2):  # the ends of a range limit each other, and its blends
            _set(new, settings)
        for frame, values in points:
            _set(new.control_points.add(frame), values)

    return add


def _values(owner: Any, names: tuple[str, ...]) -> dict[str, Any]:
    found = {name: getattr(owner, name) for name in names}
    return {n: v if isinstance(v, str | int | float) else tuple(v) for n, v in found.items()}


def _set(owner: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        setattr(owner, name, value)


def custom_properties(owner: Any) -> dict[str, Any]:
    """Read custom properties as plain values, without any data-block, which is of its own file."""
    return dict(_plain(dict(owner.items())))


def _plain(value: Any) -> Any:
    if hasattr(value, "items"):
        return {k: _plain(v) for k, v in value.items() if not isinstance(v, bpy.types.ID)}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value.to_list() if hasattr(value, "to_list") else value
