"""What Generate Correctives has done to a rig or a mesh, as `Object.posewright_generated`."""

from typing import Any

import bpy
from bpy import props
from bpy.types import Object

from .declared import group

# A pose driver, named by its uid, with a digest of it and its keys as they were made.
_Driver = group("generated_driver", digest=props.StringProperty())
_Modifier = group("generated_modifier")  # every group has a name
_Generated = group(
    "generated",
    drivers=props.CollectionProperty(type=_Driver),  # of a rig
    switched_off=props.CollectionProperty(type=_Modifier),  # of a mesh
)
CLASSES = (_Driver, _Modifier, _Generated)


def generated_of(obj: Object) -> Any:
    return obj.posewright_generated  # type: ignore[attr-defined]


def attach() -> None:
    bpy.types.Object.posewright_generated = props.PointerProperty(type=_Generated)  # type: ignore[attr-defined]


def detach() -> None:
    del bpy.types.Object.posewright_generated  # type: ignore[attr-defined]
