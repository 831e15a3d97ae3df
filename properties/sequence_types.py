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


class StoredSequence(Stored, Protocol):
    """`Object.posewright.sequence`."""

    on: bool
    start: int
    clips: Items[ClipItem]
    active_clip: int
    show_clips: bool
    layout: str
