"""Whether an armature follows its stack's source live, stored as `Object.posewright_follow`."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Object

from ..core.errors import PosewrightError
from ..core.follow.levels import FollowSettings
from .declared import overridable_group, properties_of
from .stack_types import Follow
from .updates import on_change

FORMAT_VERSION = 1


def follow_of(obj: Object) -> Follow:
    """Return an object's Follow settings, or raise if this release cannot read them."""
    stored: Follow = obj.posewright_follow  # type: ignore[attr-defined]
    if stored.version > FORMAT_VERSION:
        raise PosewrightError(
            f"Follow on '{obj.name}' was saved by a newer Posewright. Update it to use that."
        )
    return stored


def is_following(obj: Object) -> bool:
    return bool(obj.type == "ARMATURE" and obj.posewright_follow.on)  # type: ignore[attr-defined]


def plants_feet(obj: Object) -> bool:
    return bool(obj.posewright_follow.plant_feet)  # type: ignore[attr-defined]


def _on_change(setting: str) -> Callable[[Any, Context], None]:
    if setting == "plant_feet":  # the follower must be prepared again
        return on_change(setting)
    return lambda self, _context: self.id_data.update_tag(refresh={"DATA"})


_Follow = overridable_group(
    "follow",
    version=props.IntProperty(options={"HIDDEN"}),
    on=props.BoolProperty(options={"HIDDEN"}),
    **properties_of(FollowSettings, _on_change),
)

CLASSES = (_Follow,)


def attach() -> None:
    pointer = props.PointerProperty(type=_Follow, override={"LIBRARY_OVERRIDABLE"})
    bpy.types.Object.posewright_follow = pointer  # type: ignore[attr-defined]


def detach() -> None:
    del bpy.types.Object.posewright_follow  # type: ignore[attr-defined]
