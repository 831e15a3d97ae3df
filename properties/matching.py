"""The library and the directions of motion matching, stored as `Object.posewright.matching`."""

from typing import Any

from bpy import props
from bpy.types import Action, Context, Object

from ..core.matching.capsule import CapsuleSettings
from ..core.matching.settings import MatchSettings
from ..core.settings import LAST_FRAME
from .declared import RELATIVE_PATH, properties_of
from .declared import overridable_group as group
from .updates import on_change, updates_suppressed

_playing, _idle = on_change(), on_change(tell=False)


def _changed(self: Any, context: Context) -> None:
    """Update the result, unless it comes from another kind of source."""
    (_playing if self.id_data.posewright.matching.on else _idle)(self, context)


def _armature_changed(self: Any, context: Context) -> None:
    if not updates_suppressed():
        self.own = self.armature is None
    _changed(self, context)


def _is_other_armature(self: Any, obj: Object) -> bool:
    return bool(obj.type == "ARMATURE" and obj != self.id_data)


def _is_no_result(self: Any, action: Action) -> bool:
    return bool(action != self.id_data.posewright.result)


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
    armature=props.PointerProperty(
        type=Object,
        name="Armature",
        description="The armature that the actions were made for. Leave it empty for the character",
        poll=_is_other_armature,
        update=_armature_changed,
    ),
    own=props.BoolProperty(options={"HIDDEN"}),  # or else an empty armature has been deleted
    action=props.PointerProperty(
        type=Action,
        name="Action",
        description="The one action to use. Leave it empty to use all of the armature's",
        poll=_is_no_result,
        update=_changed,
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
