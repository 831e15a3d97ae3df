"""Fingerprint the actions of a library, to notice edits to them. Files are read on an update."""

from contextlib import suppress

from bpy.types import Action, Object

from ...bridge.anim import sampling
from ...bridge.system.fingerprint import Fingerprint
from ...core.errors import PosewrightError
from ...properties.matching_store import plays_matching, read_source
from ...properties.stack_types import Stack
from ..sequence.changes import digest_of
from .sources import actions_in


def _pairs(stack: Stack) -> list[tuple[Object, Action]]:
    found = []
    for source in map(read_source, stack.matching.sources if plays_matching(stack) else ()):
        with suppress(PosewrightError):  # which the update then reports
            found += [] if source.path else actions_in(source)
    return found


def add_library(digest: Fingerprint, stack: Stack) -> None:
    """Add the library's actions to a fingerprint, if motion matching is the stack's source."""
    if plays_matching(stack):
        digest.add(sampling.scene_fps(), [digest_of(*pair) for pair in _pairs(stack)])


def library_inputs(stack: Stack) -> list[object]:
    """List the data whose edits can change the library."""
    return [each for armature, action in _pairs(stack) for each in (armature.data, action)]
