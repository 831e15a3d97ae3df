"""The attributes of a stored sequence, for the type checker."""

from typing import Protocol

from bpy.types import Action, Object

from .stack_types import Items, Stored


class ClipItem(Stored, Protocol):
    """It also has the attributes of `ClipSettings`."""

    uid: str
    armature: Object | None
    own: bool
    action: Action | None
    repeats: int
    mirror: bool


class ClipItems(Items[ClipItem], Protocol):
    def move(self, index: int, to: int) -> None: ...


class StoredSequence(Stored, Protocol):
    """`Object.posewright.sequence`."""

    on: bool
    start: int
    clips: ClipItems
    active_clip: int
    show_clips: bool
    layout: str
