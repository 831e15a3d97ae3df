"""The clips of a sequence, stored as `Object.posewright.sequence`."""

import uuid
from typing import Any

from bpy import props
from bpy.types import Context

from ..core.sequence.settings import ClipSettings
from ..core.settings import LAST_FRAME
from .declared import overridable_group as group
from .declared import properties_of
from .played_action import action_property, armature_properties
from .sequence_store import read_layout
from .updates import on_change, suppress_updates, updates_suppressed

_changed = on_change()


def _motion_changed(self: Any, context: Context) -> None:
    """Start afresh with another motion, for which the old one's frames mean nothing."""
    if not updates_suppressed():
        with suppress_updates():
            self.uid = uuid.uuid4().hex
            for name in ("start", "end", "enter", "leave"):
                setattr(self, f"use_{name}", False)
    _changed(self, context)


def _setting_changed(name: str) -> Any:
    """Make a callback. A switch that overrules a value starts that at what plays now."""
    value = name.removeprefix("use_")

    def update(self: Any, context: Context) -> None:
        if value != name and getattr(self, name) and not updates_suppressed():
            found = read_layout(self.id_data.posewright).found(self.uid)
            if value in found:
                with suppress_updates():
                    setattr(self, value, found[value])
        _changed(self, context)

    return update


_Clip = group(
    "sequence_clip",
    uid=props.StringProperty(options={"HIDDEN"}),  # by which corrected contacts stay with it
    **armature_properties(
        "The armature that the action was made for. Leave it empty for the character", _changed
    ),
    action=action_property("The action that this clip plays", _motion_changed),
    **properties_of(ClipSettings, _setting_changed),
)
Sequence = group(
    "sequence",
    on=props.BoolProperty(options={"HIDDEN"}),
    start=props.IntProperty(
        name="Start Frame",
        description="The frame of the scene on which the first clip starts",
        default=1,
        min=-LAST_FRAME,
        max=LAST_FRAME,
        options=set(),
        update=_changed,
    ),
    clips=props.CollectionProperty(type=_Clip),
    active_clip=props.IntProperty(name="Active Clip", options=set()),
    show_clips=props.BoolProperty(
        name="Show in Timeline",
        description="Draw the clips as bars in the Timeline and Dope Sheet",
        default=True,
        options=set(),
    ),
    layout=props.StringProperty(),  # JSON: see sequence_store.py
)

CLASSES = (_Clip, Sequence)
