"""Read and write any keyable property as numbers."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...core.math.vec import Array
from ..anim import actions, data_paths, sampling

_KINDS = {"FLOAT": float, "INT": int, "BOOLEAN": bool, "ENUM": str}


@dataclass(frozen=True)
class Property:
    """A built-in or custom property, read and written as an array of floats."""

    root: Any  # the object or shape key data that it is keyed on
    path: str
    owner: Any
    name: str
    custom: bool
    kind: type  # of one value; str is an enum
    is_array: bool

    @classmethod
    def find(cls, root: Any, path: str) -> "Property | None":
        """Look up a data path. Return None if there is no such property, or it is no number."""
        custom = data_paths.split_custom_path(path)
        above, name = custom or path.rpartition(".")[::2]
        try:
            owner = root.path_resolve(above) if above else root
            if not custom:
                rna = owner.bl_rna.properties[name]
                array = getattr(rna, "is_array", False)
                return cls(root, path, owner, name, False, _KINDS[rna.type], array)
            value = owner[name]
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
        array = hasattr(value, "to_list")
        kind = type(value[0] if array and len(value) else value)
        return (
            cls(root, path, owner, name, True, kind, array) if kind in (float, int, bool) else None
        )

    def get(self) -> Array:
        value = self.owner[self.name] if self.custom else getattr(self.owner, self.name)
        if self.kind is str:
            value = self.owner.bl_rna.properties[self.name].enum_items[value].value
        return np.array(value[:] if self.is_array else [value], float).ravel()

    def over(self, keyed: dict[str, Any], times: Array | None) -> Array:
        """Return the values, (frames, size), that the `keyed` curves give at `times`.

        With no `times` there is one row, of the current values.
        """
        values = np.tile(self.get(), (1 if times is None else len(times), 1))
        for curve in keyed.get(self.path, ()):
            if times is not None and curve.array_index < values.shape[1]:
                values[:, curve.array_index] = actions.sample(curve, times)
        return values

    def set(self, values: Array) -> None:
        if self.kind is str:
            items = self.owner.bl_rna.properties[self.name].enum_items
            chosen = (item.identifier for item in items if item.value == round(values[0]))
            new: Any = [next(chosen, getattr(self.owner, self.name))]
        else:
            new = [self.kind(v if self.kind is float else round(v)) for v in values.tolist()]
        if not self.custom:
            setattr(self.owner, self.name, new if self.is_array else new[0])
        elif self.is_array:
            self.owner[self.name][:] = new  # assigning a list would lose its limits
        else:
            self.owner[self.name] = new[0]

    def described(self) -> tuple[Array, float, float]:
        """Return the default values, and the lowest and highest that are allowed."""
        if self.custom:
            about = self.owner.id_properties_ui(self.name).as_dict()
            default, low, high = about.get("default", 0), about.get("min"), about.get("max")
        else:
            rna = self.owner.bl_rna.properties[self.name]
            default = rna.default_array[:] if self.is_array else rna.default
            default = math.nan if self.kind is str else default
            low, high = getattr(rna, "hard_min", None), getattr(rna, "hard_max", None)
        if isinstance(self.owner, bpy.types.ShapeKey):
            default, low, high = 0.0, self.owner.slider_min, self.owner.slider_max
        limits = -math.inf if low is None else low, math.inf if high is None else high
        return np.resize(np.array(default, float), self.get().shape), *limits


def custom_paths(owner: Any) -> list[str]:
    """List the paths of the user's custom properties. Before 5.0, add-ons' are among the keys."""
    names = (name for name in owner.keys() if name not in owner.bl_rna.properties)  # noqa: SIM118
    return list(map(data_paths.subscript, names))


def shape_key(mesh: Any, name: str) -> Property | None:
    keys, path = mesh.data.shape_keys, f"key_blocks{data_paths.subscript(name)}.value"
    return Property.find(keys, path) if keys else None


def keyed_curves(root: Any) -> dict[str, Any]:
    """Return the curves of a datablock's assigned action, by data path."""
    action = actions.assigned(root)[0]
    return actions.playing(action, root) if action else {}


def played_paths(root: Any) -> set[str]:
    """Return the data paths that a datablock's assigned action and its NLA strips key."""
    used = {actions.assigned(root)[0], *(strip.action for strip in sampling.nla_strips(root))}
    return {path for action in used if action for path in actions.playing(action, root)}


def action_times(root: Any, frames: Array) -> Array:
    """Convert scene frames to the assigned action's, which differ in NLA tweak mode."""
    data = root.animation_data
    if not (data and data.use_tweak_mode):
        return frames
    return np.array([data.nla_tweak_strip_time_to_scene(f, invert=True) for f in frames.tolist()])


@contextmanager
def keeping_unkeyed() -> Iterator[None]:
    """Put back unkeyed changes after the block, which a render or a change of frame would lose."""
    before = []
    for root in (*bpy.data.objects, *bpy.data.shape_keys):
        if root.animation_data and not root.library:
            paths = played_paths(root)
            before += [(each, each.get()) for path in paths if (each := Property.find(root, path))]
    try:
        yield
    finally:
        bpy.context.view_layer.update()
        for each, values in before:
            if not np.array_equal(each.get(), values):
                each.set(values)
                each.root.update_tag()


@contextmanager
def visiting() -> Iterator[Callable[[int], None]]:
    """Give a function that goes to a frame, and afterwards come back to this one as it was."""
    scene = bpy.context.scene
    frame, subframe, camera = scene.frame_current, scene.frame_subframe, scene.camera
    with keeping_unkeyed():
        try:
            yield scene.frame_set
        finally:
            scene.frame_set(frame, subframe=subframe)
            if scene.camera != camera:  # a marker has bound another
                scene.camera = camera
