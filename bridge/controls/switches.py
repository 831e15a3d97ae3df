"""The custom properties that switch a rig's constraints, and what they would make of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.controls.expressions import evaluate
from ...core.controls.mechanism import Switch
from ..anim import data_paths
from ..anim.actions import Track

_SWITCHED = (".influence", ".mute", ".enabled", ".weight", ".use_stretch", ".ik_stretch")


def path_of(switch: Switch) -> str:
    return data_paths.bone_path(switch.bone, switch.path)


def switch_tracks(switches: Iterable[Switch]) -> list[Track]:
    return [Track(each.bone, path_of(each), np.array([[each.value]])) for each in switches]


def get(obj: Object, bone: str, name: str) -> float | None:
    """Return a bone's custom property, or None if it is gone or is no number."""
    value = obj.pose.bones[bone].get(name) if bone in obj.pose.bones else None
    return float(value) if isinstance(value, int | float) else None


def put(obj: Object, bone: str, name: str, value: float) -> None:
    """Set a bone's custom property, if it has one, keeping its type."""
    if get(obj, bone, name) not in (None, value):
        owner = obj.pose.bones[bone]
        owner[name] = type(owner[name])(value)
        obj.update_tag()


class Switchboard:
    """Evaluates simple drivers itself, so that no switch has to be set to see what it does."""

    def __init__(self, obj: Object, index: Mapping[str, int]) -> None:
        self._drivers: dict[str, tuple[Any, Switch]] = {}
        # Those that turn constraints on, and do not just pick parents.
        self.blending: set[Switch] = set()
        owners: dict[Switch, set[int]] = {}
        for curve in obj.animation_data.drivers if obj.animation_data else ():
            path = curve.data_path
            if curve.mute or not path.endswith(_SWITCHED):
                continue
            bone, _ = data_paths.split_bone_path(path) or ("", "")
            read = [_switch(obj, variable) for variable in curve.driver.variables]
            for switch in filter(None, read if bone in index else ()):
                owners.setdefault(switch, set()).add(index[bone])
                if len(read) == 1:
                    self._drivers[path] = curve, switch
                    self.blending |= set() if path.endswith(".weight") else {switch}
        self.switches = [Switch(s.bone, s.name, s.value, frozenset(b)) for s, b in owners.items()]

    def value(self, path: str, now: float, values: Mapping[Switch, float]) -> float:
        """Return what the constraint property at `path` would be with these switch `values`."""
        if path not in self._drivers:
            return now
        curve, switch = self._drivers[path]
        result = _expression(curve.driver, values.get(switch, switch.value))
        if result is None:
            return now
        shaped = len(curve.keyframe_points) or len(curve.modifiers)
        return float(curve.evaluate(result)) if shaped else result


def _switch(obj: Object, variable: Any) -> Switch | None:
    target = variable.targets[0]
    if variable.type != "SINGLE_PROP" or target.id != obj:
        return None
    if not (found := data_paths.bone_property(target.data_path)):
        return None
    bone, name = found
    value = get(obj, bone, name)
    return None if value is None else Switch(bone, name, value)


def _expression(driver: Any, value: float) -> float | None:
    """Return what a driver gives when its one variable is `value`, or None if that is unknown."""
    if driver.type != "SCRIPTED":
        return value
    return evaluate(driver.expression, {driver.variables[0].name: value})
