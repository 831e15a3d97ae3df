"""An armature's motion stack, stored as `Object.posewright`."""

from typing import Any

import bpy
from bpy import props
from bpy.types import Action, Collection, Context, Object

from ..core.errors import PosewrightError
from ..core.settings import LAST_FRAME, ChainSettings, PartSettings
from ..core.stack.recipe import GROUPS
from ..core.stack.table import STEPS
from ..core.steps.pins import PIN_EASE
from . import body, marks, matching, sequence
from .declared import overridable_group as group
from .declared import properties_of
from .stack_types import Stack
from .updates import FORMAT_VERSION, on_change, suppress_updates, updates_suppressed

CLIP_FILE = "posewright_clip"  # a custom property that a loaded armature shares with its actions


def stack_of(obj: Object) -> Stack:
    """Return an object's stack, or raise if this release cannot read it."""
    stack: Stack | None = getattr(obj, "posewright", None)
    if stack is None:
        raise PosewrightError("Posewright is not registered. Call posewright.register() first.")
    if stack.version > FORMAT_VERSION:
        raise PosewrightError(
            f"The settings on '{obj.name}' were saved by a newer Posewright. Update it to use them."
        )
    return stack


_changed = on_change()
_chain_edited = on_change(chains_edited=True)
_contact_edited = on_change(contacts_edited=True)
_pin_edited = on_change(own_pins=True)
_UNCORRECTED: dict[str, Any] = {"contacts_edited": False, "touches_edited": False}  # for a new clip
_clip_changed = on_change(**_UNCORRECTED)


def _source_edited(**values: Any) -> Any:
    """Make the callback of the source or its action, which leaves another source's contacts."""
    playing, idle = on_change(**_UNCORRECTED, **values), on_change(**values)
    return lambda self, context: (idle if self.sequence.on or self.matching.on else playing)(
        self, context
    )


def _bone(label: str, description: str) -> Any:
    return props.StringProperty(name=label, description=description, update=_chain_edited)


def _frame(label: str, description: str, update: Any = _contact_edited) -> Any:
    limits: dict[str, Any] = {"min": -LAST_FRAME, "max": LAST_FRAME, "options": set()}
    return props.IntProperty(name=label, description=description, update=update, **limits)


def _active(label: str) -> Any:
    return props.IntProperty(name=f"Active {label}", options=set())


def _may_be_source(self: Any, obj: Object) -> bool:
    return bool(obj.type == "ARMATURE" and obj != self.id_data)


def _may_be_played(self: Any, action: Action) -> bool:
    """Leave out the stack's own result, and the actions that were loaded for another armature."""
    ours = self.source.get(CLIP_FILE) if self.source else None
    return bool(action != self.result and (not ours or action.get(CLIP_FILE, ours) == ours))


def _may_be_base(self: Any, action: Action) -> bool:
    """Leave out the stack's own result, and the actions that were loaded as clips."""
    return bool(action != self.result and not action.get(CLIP_FILE))


def _is_other(self: Any, obj: Object) -> bool:
    return bool(obj != self.id_data)


def _object(label: str, description: str, update: Any = _changed) -> Any:
    return props.PointerProperty(
        type=Object, name=label, description=description, poll=_is_other, update=update
    )


def _loop_edited(self: Any, context: Context) -> None:
    """With Start at Character, have a loop from the middle of a take start there too."""
    if (
        self.loop
        and not updates_suppressed()
        and self.id_data.posewright.retarget.start_at_character
    ):
        with suppress_updates():
            self.keep_start = True
    on_change("loop")(self, context)


def _setting_edited(name: str) -> Any:
    return _loop_edited if name == "loop" else on_change(name)


_SETTINGS = {n: group(n, **properties_of(kind, _setting_edited)) for n, kind in GROUPS.items()}
_Bone = group("bone", bone=props.StringProperty(name="Bone", update=_changed))
_Part = group("part", **properties_of(PartSettings, on_change))
_PartChain = group("part_chain", name=props.StringProperty(name="Chain"))
_Chain = group(
    "chain",
    name=props.StringProperty(
        name="Name",
        description="A body part's name, such as arm.L, makes the chain that part",
        update=_chain_edited,
    ),
    source_first=_bone("First Source Bone", "The first bone of the chain on the source"),
    source_last=_bone(
        "Last Source Bone", "The last bone of the chain on the source; empty for just the first"
    ),
    target_first=_bone("First Character Bone", "The first bone of the chain on the character"),
    target_last=_bone(
        "Last Character Bone",
        "The last bone of the chain on the character; empty for just the first",
    ),
    **properties_of(ChainSettings, lambda _: _chain_edited),
)
_Offset = group(
    "offset",
    bone=props.StringProperty(name="Bone", description="The bone to rotate", update=_changed),
    rotation=props.FloatVectorProperty(
        name="Rotation",
        description="Added on every frame, about the bone's own axes",
        subtype="EULER",
        min=-6.283,
        max=6.283,
        step=100,
        options=set(),
        update=_changed,
    ),
)
_Contact = group(
    "contact",
    leg=props.StringProperty(name="Leg", update=_contact_edited),
    start=_frame("Start", "The frame on which the foot lands"),
    end=_frame("End", "The last frame on which the foot is planted"),
)
_Pin = group(
    "pin",
    side=props.EnumProperty(
        name="Part",
        items=[
            ("L", "Left", "Pin the left hand"),
            ("R", "Right", "Pin the right hand"),
            ("HIPS", "Hips", "Pin the hips, as on a seat. The feet stay where they are"),
        ],
        options=set(),
        update=_pin_edited,
    ),
    object=_object("Object", "The palm or the hips are held at this object's origin", _pin_edited),
    start=_frame("Start", "The first frame on which the pin holds", _pin_edited),
    end=_frame("End", "The last frame on which the pin holds", _pin_edited),
    ease=props.IntProperty(
        name="Ease",
        description="Frames before the start and after the end in which the pin comes and goes",
        default=PIN_EASE,
        min=0,
        max=LAST_FRAME,
        options=set(),
        update=_pin_edited,
    ),
    # Off unless set, so that a pin from a file that has no such property keeps its look.
    reach=props.BoolProperty(
        name="Reach",
        description="Bend the spine and then the knees when the arm alone is too short",
        options=set(),
        update=_pin_edited,
    ),
    rotation=props.BoolProperty(
        name="Rotation",
        description=(
            "Take the object's rotation too. A palm faces its -Z with the fingers along its Y, and "
            "the hips stand on its Z and face its -Y"
        ),
        options=set(),
        update=_pin_edited,
    ),
)
_BonePin = group(
    "bone_pin",
    bone=props.StringProperty(name="Bone", description="The bone to move", update=_pin_edited),
    leader=props.StringProperty(
        name="Follows",
        description="The bone that carries it, as they are at rest",
        update=_pin_edited,
    ),
)
_Stack = group(
    "stack",
    version=props.IntProperty(options={"HIDDEN"}),
    source=props.PointerProperty(
        type=Object,
        name="Source",
        description="The armature whose motion is copied",
        poll=_may_be_source,
        update=_source_edited(source_action=None),
    ),
    source_action=props.PointerProperty(
        type=Action,
        name="Action",
        description="The source's action to use. Leave it empty to use whatever the source plays",
        poll=_may_be_played,
        update=_source_edited(),
    ),
    resample=props.BoolProperty(
        name="Play at True Speed",
        description="Resample the clip from its own frame rate to the scene's. "
        "If off, each frame of the clip takes one frame of the scene",
        default=True,
        options=set(),
        update=_changed,
    ),
    retargets=props.BoolProperty(options={"HIDDEN"}),  # or else its own action is the source
    own_action=props.PointerProperty(
        type=Action,
        name="Action",
        description="The character's own action to warp",
        update=_clip_changed,
    ),
    base_action=props.PointerProperty(
        type=Action,
        name="On To",
        description="The character's action that the bones outside the part keep. It does not "
        "change. If this is empty, a part goes on to the action that the character had",
        poll=_may_be_base,
        update=_changed,
    ),
    part=props.PointerProperty(type=_Part),
    part_chains=props.CollectionProperty(type=_PartChain),
    steps=props.EnumProperty(
        items=[(name, name, "", 1 << step.number) for name, step in STEPS.items()],
        options={"ENUM_FLAG", "HIDDEN"},
    ),
    **{name: props.PointerProperty(type=kind) for name, kind in _SETTINGS.items()},
    sequence=props.PointerProperty(type=sequence.Sequence),
    matching=props.PointerProperty(type=matching.Matching),
    path=_object("Path", "A curve to walk along, or an animated object to follow"),
    look_at=_object("Look At", "The object that the chest turns to"),
    ground_type=props.EnumProperty(
        name="Ground",
        items=[
            ("OBJECT", "Object", "Walk on one object", "OBJECT_DATA", 0),
            ("COLLECTION", "Collection", "Walk on a collection", "OUTLINER_COLLECTION", 1),
        ],
        options=set(),
        update=_changed,
    ),
    ground_object=_object("Ground", "The object to walk on, with its modifiers"),
    ground_collection=props.PointerProperty(
        type=Collection, name="Ground", description="The objects to walk on", update=_changed
    ),
    spines=props.CollectionProperty(type=_Bone),
    active_spine=_active("Spine Bone"),
    foot_bones=props.CollectionProperty(type=_Bone),
    active_foot_bone=_active("Foot Bone"),
    # Until they are edited, chains and contacts only show what the last run found.
    chains=props.CollectionProperty(type=_Chain),
    chains_edited=props.BoolProperty(options={"HIDDEN"}),
    active_chain=_active("Chain"),
    show_chain=props.BoolProperty(
        name="Highlight in Viewport",
        description="Draw the selected chain on the source and the character, while Chains is open",
        default=True,
        options=set(),
    ),
    contacts=props.CollectionProperty(type=_Contact),
    # How many of the contacts' frames there are to each of the source's, which was resampled.
    contact_stretch=props.FloatProperty(default=1.0, min=1e-6, options={"HIDDEN"}),
    contacts_edited=props.BoolProperty(options={"HIDDEN"}),
    active_contact=_active("Contact"),
    show_contacts=props.BoolProperty(
        name="Show in Timeline",
        description="Draw the contacts as bars in the Timeline and Dope Sheet",
        default=True,
        options=set(),
    ),
    touches=props.CollectionProperty(type=body.Touch),  # on the same frames as the contacts
    touches_edited=props.BoolProperty(options={"HIDDEN"}),
    active_touch=_active("Touch"),
    shape_parts=props.CollectionProperty(type=body.ShapePart),
    active_shape_part=_active("Mesh or Vertex Group"),
    show_shape=props.BoolProperty(
        name="Show Shape",
        description="Draw what Body Contact takes to be the character's body",
        options=set(),
    ),
    show_overlay=props.BoolProperty(
        name="Show in Viewport",
        description="Draw the footprints, foot goals and direction of travel",
        default=True,
        options=set(),
    ),
    offsets=props.CollectionProperty(type=_Offset),
    active_offset=_active("Offset"),
    pins=props.CollectionProperty(type=_Pin),
    active_pin=_active("Pin"),
    marks=props.CollectionProperty(type=marks.Mark),
    active_mark=_active("Mark"),
    bone_pins=props.CollectionProperty(type=_BonePin),
    active_bone_pin=_active("Pinned Bone"),
    # The pins hold on the own action. Those that an earlier retarget has left behind do not.
    own_pins=props.BoolProperty(options={"HIDDEN"}),
    hold_contacts=props.BoolProperty(
        name="Hold Contacts",
        description="Keep planted feet and pinned hands in place when a layer moves the body",
        default=True,
        options=set(),
        update=on_change("hold_contacts"),
    ),
    layer_fingerprint=props.StringProperty(),  # of the layers that they were last held under
    layer_warning=props.StringProperty(),  # why they do not hold
    notice=props.StringProperty(),  # which action has been kept for the user, until dismissed
    result=props.PointerProperty(type=Action),
    previous_action=props.PointerProperty(type=Action),
    previous_slot=props.StringProperty(),
    fingerprint=props.StringProperty(),  # of the keys and objects that the result was made from
    error=props.StringProperty(),  # why the last change of a setting had no result
    error_causes=props.StringProperty(),  # JSON: see updates.error_cause
    # These seven hold JSON: see stack_json.py.
    control_map=props.StringProperty(),
    own_lists=props.StringProperty(),
    previous_pose=props.StringProperty(),
    bone_names=props.StringProperty(),
    report=props.StringProperty(),
    trace=props.StringProperty(),
    limbs=props.StringProperty(),
)

CLASSES = (
    *sequence.CLASSES,
    *matching.CLASSES,
    *body.CLASSES,
    *_SETTINGS.values(),
    _Bone,
    _Part,
    _PartChain,
    _Chain,
    _Offset,
    _Contact,
    _Pin,
    _BonePin,
    marks.Mark,
    _Stack,
)


def attach() -> None:
    stack = props.PointerProperty(type=_Stack, override={"LIBRARY_OVERRIDABLE"})
    bpy.types.Object.posewright = stack  # type: ignore[attr-defined]


def detach() -> None:
    del bpy.types.Object.posewright  # type: ignore[attr-defined]
