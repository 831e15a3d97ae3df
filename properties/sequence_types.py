"""The attributes of a stored sequence, for the type checker."""

from typing import Protocol

from .stack_types import Stored


class StoredSequence(Stored, Protocol):
    """`Object.posewright.sequence`."""

    on: bool
