"""Make Blender properties from the settings declared in core.settings."""

from collections.abc import Callable
from typing import Any, TypeVar

from bpy import props
from bpy.types import Property, PropertyGroup

from ..core.settings import Spec, specs
from .updates import noting_errors

Settings = TypeVar("Settings")

# From 4.5 a path that starts at the .blend must be allowed, and before that cannot be.
_OPTIONS = Property.bl_rna.properties.keys()
RELATIVE_PATH: set = (
    {"PATH_SUPPORTS_BLEND_RELATIVE"} if "is_path_supports_blend_relative" in _OPTIONS else set()
)


def group(name: str, /, **properties: Any) -> type[PropertyGroup]:
    """Make a PropertyGroup class that has these properties."""
    return type(f"POSEWRIGHT_PG_{name}", (PropertyGroup,), {"__annotations__": properties})


def overridable_group(name: str, /, **properties: Any) -> type[PropertyGroup]:
    """Make a PropertyGroup class that a library override can change and save.

    An edit that leaves an error on the object's stack is noted as the error's cause.
    """

    def overridable(key: str, declared: Any) -> Any:
        flags, keywords = {"LIBRARY_OVERRIDABLE"}, dict(declared.keywords)
        if update := keywords.get("update"):
            keywords["update"] = noting_errors(key, update)
        if declared.function is props.CollectionProperty:
            flags |= {"USE_INSERTION", "NO_PROPERTY_NAME"}
        return declared.function(**keywords | {"override": flags})

    return group(name, **{key: overridable(key, each) for key, each in properties.items()})


def properties_of(group: type, update: Callable[[str], Callable[..., None]]) -> dict[str, Any]:
    """Make a property for each setting of a group. `update` makes a callback from its name."""
    return {name: _property(spec, update(name)) for name, spec in specs(group).items()}


def _property(spec: Spec, update: Callable[..., None]) -> Any:
    common: dict[str, Any] = {
        "name": spec.label,
        "description": spec.description,
        "default": spec.default,
        "options": {"ANIMATABLE"} if spec.keyable else set(),
        "update": update,
    }
    if spec.choices:
        # Files store an item's number, so new choices go at the end.
        items = [(key, *texts) for key, texts in spec.choices.items()]
        return props.EnumProperty(items=items, **common)
    if isinstance(spec.default, bool):
        return props.BoolProperty(**common)
    if isinstance(spec.default, int):
        return props.IntProperty(min=int(spec.low), max=int(spec.high), **common)
    angle, velocity = spec.unit == "ANGLE", spec.unit == "VELOCITY"
    return props.FloatProperty(
        min=spec.low,
        max=spec.high,
        subtype="NONE" if velocity else spec.unit,
        unit="VELOCITY" if velocity else "NONE",
        precision=0 if angle else 4 if 0 < spec.default < 0.001 else 3,
        step=100 if angle else 1,
        **common,
    )


def read(group: type[Settings], stored: object) -> Settings:
    """Make an instance of a settings class from a property group's values."""
    return group(**{name: getattr(stored, name) for name in specs(group)})


def write(settings: object, stored: object) -> None:
    """Copy an instance of a settings class to a property group."""
    for name in specs(settings):
        setattr(stored, name, getattr(settings, name))


def reset(group: type, stored: object) -> None:
    write(group(), stored)
