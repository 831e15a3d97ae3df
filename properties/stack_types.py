"""The attributes of a stored stack, for the type checker.

Blender makes the real classes at run time, from properties/stack.py and properties/follow.py.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from bpy.types import Action, Collection, Object

from ..core.controls.settings import ControlSettings
from ..core.settings import (
    DetailSettings,
    FootSettings,
    HandSettings,
    PartSettings,
    RetargetSettings,
    RootSettings,
)
from ..core.steps.body_contact.settings import BodyContactSettings
from ..core.steps.locomotion.settings import (
    OrientationSettings,
    StrideSettings,
    TravelSettings,
)
from ..core.steps.marks.settings import MarkSettings
from ..core.steps.slope.settings import SlopeSettings
from ..core.steps.time.settings import TimeSettings

if TYPE_CHECKING:
    from .matching_types import StoredMatching
    from .sequence_types import StoredSequence

Item_co = TypeVar("Item_co", covariant=True)


class Items(Protocol[Item_co]):
    """A collection property. A string key is an item's name."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Item_co]: ...
    def __getitem__(self, index: int) -> Item_co: ...
    def __contains__(self, name: str) -> bool: ...
    def get(self, name: str) -> Item_co | None: ...
    def add(self) -> Item_co: ...
    def remove(self, index: int) -> None: ...
    def move(self, index: int, to: int) -> None: ...
    def clear(self) -> None: ...


class Stored(Protocol):
    """A property group that is saved with an object."""

    id_data: Object
    bl_rna: Any

    def path_from_id(self, name: str = "") -> str: ...
    def property_unset(self, name: str) -> None: ...


class NamedItem(Stored, Protocol):
    name: str


class BoneItem(Stored, Protocol):
    bone: str


class ChainItem(Stored, Protocol):
    name: str
    source_first: str
    source_last: str
    target_first: str
    target_last: str
    rotation: str
    translation: str
    weight: float
    ik: float
    lod: int


class OffsetItem(Stored, Protocol):
    bone: str
    rotation: tuple[float, float, float]  # reads as an Euler, of which [:] is the tuple


class TouchItem(Stored, Protocol):
    side: str
    part: str
    start: int
    end: int


class ShapePartItem(Stored, Protocol):
    name: str
    include: bool


class ContactItem(Stored, Protocol):
    leg: str
    start: int
    end: int


class PinItem(Stored, Protocol):
    side: str
    object: Object | None
    start: int
    end: int
    ease: int
    reach: bool
    rotation: bool


class MarkItem(Stored, Protocol):
    object: Object | None
    part: str
    facing: bool
    use_frame: bool
    frame: int
    clip: str
    use_clip_frame: bool
    clip_frame: int


class BonePinItem(Stored, Protocol):
    bone: str
    leader: str


class Stack(Stored, Protocol):
    """`Object.posewright`."""

    version: int
    source: Object | None
    source_action: Action | None
    resample: bool
    retargets: bool
    own_action: Action | None
    base_action: Action | None
    part: PartSettings
    part_chains: Items[NamedItem]
    steps: set[str]

    # A group of settings has the attributes of the class that declares it. Only the groups that
    # code names are listed; the rest are reached with getattr.
    retarget: RetargetSettings
    hands: HandSettings
    time: TimeSettings
    travel: TravelSettings
    stride: StrideSettings
    orientation: OrientationSettings
    landing: MarkSettings
    slope: SlopeSettings
    feet: FootSettings
    body: BodyContactSettings
    root: RootSettings
    control: ControlSettings
    detail: DetailSettings

    sequence: "StoredSequence"
    matching: "StoredMatching"

    path: Object | None
    look_at: Object | None
    ground_type: str
    ground_object: Object | None
    ground_collection: Collection | None

    spines: Items[BoneItem]
    active_spine: int
    foot_bones: Items[BoneItem]
    active_foot_bone: int
    chains: Items[ChainItem]
    chains_edited: bool
    active_chain: int
    show_chain: bool
    contacts: Items[ContactItem]
    contact_stretch: float
    contacts_edited: bool
    active_contact: int
    touches: Items[TouchItem]
    touches_edited: bool
    active_touch: int
    shape_parts: Items[ShapePartItem]
    active_shape_part: int
    show_shape: bool
    offsets: Items[OffsetItem]
    active_offset: int
    pins: Items[PinItem]
    active_pin: int
    marks: Items[MarkItem]
    active_mark: int
    bone_pins: Items[BonePinItem]
    active_bone_pin: int
    own_pins: bool
    show_contacts: bool
    show_overlay: bool

    hold_contacts: bool
    layer_fingerprint: str
    layer_warning: str
    notice: str
    result: Action | None
    previous_action: Action | None
    previous_slot: str
    fingerprint: str
    error: str
    error_causes: str

    # JSON, which only stack_json.py reads and writes.
    control_map: str
    own_lists: str
    previous_pose: str
    bone_names: str
    report: str
    trace: str
    limbs: str


class Follow(Stored, Protocol):
    """`Object.posewright_follow`."""

    version: int
    on: bool
    plant_feet: bool
    by_distance: bool
    level: float
    lod_distance: float
    lod_band: float
