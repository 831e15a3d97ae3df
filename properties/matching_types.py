"""The attributes of stored motion matching, for the type checker."""

from typing import Protocol

from bpy.types import Action, Object

from ..core.matching.capsule import CapsuleSettings
from ..core.matching.settings import MatchSettings
from .stack_types import Items, Stored


class SourceItem(Stored, Protocol):
    path: str
    armature: Object | None
    own: bool
    action: Action | None


class LabelItem(Stored, Protocol):
    clip: str
    tag: str
    use_frames: bool
    start: int
    end: int


class RangeItem(Stored, Protocol):
    clip: str
    rule: str
    start: int
    end: int


class StoredMatching(Stored, Protocol):
    """`Object.posewright.matching`."""

    on: bool
    settings: MatchSettings
    capsule: CapsuleSettings
    sources: Items[SourceItem]
    active_source: int
    labels: Items[LabelItem]
    active_label: int
    ranges: Items[RangeItem]
    active_range: int
    show_clips: bool
    show_course: bool
    outcome: str
