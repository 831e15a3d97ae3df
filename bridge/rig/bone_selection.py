"""Read and set which bones are selected in Pose Mode."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import Object

_POSE_BONES_SELECT = bpy.app.version >= (5, 0)


def selected_bones(obj: Object) -> list[str]:
    """Name the bones that are both selected and shown."""

    def shown(bone: Any) -> bool:
        groups = bone.bone.collections
        hidden = bone.hide if _POSE_BONES_SELECT else bone.bone.hide
        return not hidden and (not groups or any(each.is_visible_effectively for each in groups))

    return [bone.name for bone in obj.pose.bones if _selectable(bone).select and shown(bone)]


def select_bones(obj: Object, names: Iterable[str], select: bool) -> None:
    for name in names:
        _selectable(obj.pose.bones[name]).select = select


def _selectable(bone: Any) -> Any:
    return bone if _POSE_BONES_SELECT else bone.bone
