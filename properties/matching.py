"""The library and the directions of motion matching, stored as `Object.posewright.matching`."""

from typing import Any

from bpy import props
from bpy.types import Context

from ..core.matching.capsule import CapsuleSettings
from ..core.matching.settings import MatchSettings
from ..core.settings import LAST_FRAME
from .declared import RELATIVE_PATH, properties_of
from .declared import overridable_group as group
from .played_action import action_property, armature_properties
from .updates import on_change

_playing, _idle = on_change(), on_change(tell=False)


def _changed(self: Any, context: Context) -> None:
    """Update the result, unless it comes from another kind of source."""
    (_playing if self.id_data.posewright.matching.on else _idle)(self, context)


def _edited(kind: Any, label: str, description: str, **more: Any) -> Any:
    return kind(name=label, description=description, update=_changed, **{"options": set(), **more})


def _frame(label: str, description: str) -> Any:
    return _edited(props.IntProperty, label, description, min=-LAST_FRAME, max=LAST_FRAME)


_Source = group(
    "library_source",
    path=_edited(
        props.StringProperty,
        "Path",
        "A file of clips, or a folder of such files",
        subtype="FILE_PATH",
        options=RELATIVE_PATH,
    ),
    **armature_properties(
        "The armature that the actions were made for. Leave it empty for the character", _changed
    ),
    action=action_property(
        "The one action to use. Leave it empty to use all of the armature's", _changed
    ),
)
_Label = group(
    "library_label",
    clip=_edited(props.StringProperty, "Clip", "A clip's name, in which * stands for any text"),
    tag=_edited(
        props.StringProperty,
        "Tag",
        "These frames play only where this tag is asked for. With no tag, they never play",
    ),
    use_frames=_edited(props.BoolProperty, "Only Frames", "Label only a part of the clip"),
    start=_frame("Start", "The first of the clip's own frames that is labelled"),
    end=_frame("End", "The last of the clip's own frames that is labelled"),
)
_Range = group(
    "clip_range",
    clip=_edited(
        props.StringProperty, "Clip", "A tag, or a clip's name, in which * stands for any text"
    ),
    rule=_edited(
        props.EnumProperty,
        "Rule",
        "What happens to these clips over the range",
        items=[("FORCE", "Force", "Play only these"), ("FORBID", "Forbid", "Never play these")],
    ),
    start=_frame("Start", "The first frame of the scene on which the rule holds"),
    end=_frame("End", "The last frame of the scene on which the rule holds"),
)
_Settings = group("match", **properties_of(MatchSettings, lambda _: _changed))
_Capsule = group("capsule", **properties_of(CapsuleSettings, lambda _: _changed))
Matching = group(
    "matching",
    on=props.BoolProperty(options={"HIDDEN"}),
    settings=props.PointerProperty(type=_Settings),
    capsule=props.PointerProperty(type=_Capsule),
    sources=props.CollectionProperty(type=_Source),
    active_source=props.IntProperty(name="Active Source", options=set()),
    labels=props.CollectionProperty(type=_Label),
    active_label=props.IntProperty(name="Active Label", options=set()),
    ranges=props.CollectionProperty(type=_Range),
    active_range=props.IntProperty(name="Active Range", options=set()),
    show_clips=props.BoolProperty(
        name="Show in Timeline",
        description="Draw which clip plays when, in the Timeline and Dope Sheet",
        default=True,
        options=set(),
    ),
    show_course=props.BoolProperty(
        name="Show in Viewport",
        description="Draw the way that the character is to go, in a colour for each clip",
        default=True,
        options=set(),
    ),
    outcome=props.StringProperty(),  # JSON: see matching_store.py
)

CLASSES = (_Source, _Label, _Range, _Settings, _Capsule, Matching)
