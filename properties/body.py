"""The lists of Body Contact on a stack: its touches, and what is in or out of the shape."""

from typing import Any

from bpy import props

from ..core.settings import LAST_FRAME
from .declared import overridable_group as group
from .updates import on_change

# Files store an item's number, so new ones go at the end.
HANDS = [("L", "Left", "The left hand"), ("R", "Right", "The right hand")]
PARTS = [
    ("trunk", "Trunk", "The hips, belly, chest or back"),
    ("head", "Head", "The head or the face"),
    ("thigh.L", "Left Thigh", "The left thigh or knee"),
    ("thigh.R", "Right Thigh", "The right thigh or knee"),
    ("shin.L", "Left Shin", "The left shin"),
    ("shin.R", "Right Shin", "The right shin"),
    ("upper_arm", "Other Upper Arm", "The upper arm of the other side"),
    ("forearm", "Other Forearm", "The forearm of the other side"),
    ("hand", "Other Hand", "The other hand"),
]
_EDITED: dict[str, Any] = {"options": set(), "update": on_change(touches_edited=True)}
_FRAME: dict[str, Any] = {"min": -LAST_FRAME, "max": LAST_FRAME, **_EDITED}

Touch = group(
    "touch",
    side=props.EnumProperty(
        name="Hand", description="The hand that touches", items=HANDS, **_EDITED
    ),
    part=props.EnumProperty(
        name="Touches", description="The part that the hand is on", items=PARTS, **_EDITED
    ),
    start=props.IntProperty(name="Start", description="The first frame of the touch", **_FRAME),
    end=props.IntProperty(name="End", description="The last frame of the touch", **_FRAME),
)
ShapePart = group(
    "shape_part",
    name=props.StringProperty(
        name="Name", description="A mesh of the character, or a vertex group", update=on_change()
    ),
    include=props.BoolProperty(
        name="Include",
        description="Count it as part of the body. If off, leave it out",
        options=set(),
        update=on_change(),
    ),
)
CLASSES = Touch, ShapePart
