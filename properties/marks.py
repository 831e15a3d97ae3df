"""A row of the stack's list of marks."""

from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Object

from ..core.settings import LAST_FRAME
from .declared import overridable_group as group
from .matching_store import read_outcome
from .updates import on_change

_EDITED: dict[str, Any] = {"options": set(), "update": on_change()}
_FRAME: dict[str, Any] = {"min": -LAST_FRAME, "max": LAST_FRAME, **_EDITED}


def _is_other(self: Any, obj: Object) -> bool:
    return bool(obj != self.id_data)


def _clips(self: Any, context: Context, typed: str) -> list[str]:
    """Offer the library's clips, and then the file's actions, which a mark may play too."""
    stack = self.id_data.posewright
    library = (name for name, _, _ in read_outcome(stack).clips)
    actions = (action.name for action in bpy.data.actions if action != stack.result)
    return list(dict.fromkeys((*library, *actions)))


Mark = group(
    "mark",
    object=props.PointerProperty(
        type=Object,
        name="Object",
        description="The character lands on this object's origin, and faces along its -Y",
        poll=_is_other,
        update=on_change(),
    ),
    part=props.EnumProperty(
        name="Part",
        description="What lands on the mark",
        items=[
            ("BODY", "Body", "The ground under the hips. The height is left alone"),
            ("HIPS", "Hips", "The point between the hip joints, with its height, as on a seat"),
            ("L", "Left Hand", "The left palm, with its height"),
            ("R", "Right Hand", "The right palm, with its height"),
        ],
        **_EDITED,
    ),
    facing=props.BoolProperty(
        name="Facing",
        description="Face along the object's -Y. If off, the character may face any way",
        default=True,
        **_EDITED,
    ),
    use_frame=props.BoolProperty(
        name="Set Frame", description="Land on a given frame. If off, it is found", **_EDITED
    ),
    frame=props.IntProperty(
        name="Frame", description="The frame on which the part is on the mark", **_FRAME
    ),
    clip=props.StringProperty(
        name="Clip",
        description="For motion matching: the clip or action to play there, or a file's path",
        search=_clips,
        **_EDITED,
    ),
    use_clip_frame=props.BoolProperty(
        name="Set Clip Frame",
        description="Land a given frame of the clip. If off, it is found",
        **_EDITED,
    ),
    clip_frame=props.IntProperty(
        name="Clip Frame", description="The frame of the clip that lands on the mark", **_FRAME
    ),
)
