"""Start a sequence and edit its list of clips. An edit that fails changes nothing."""

import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Action, Object

from ...core import limits
from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.stack.recipe import PATH_STEPS
from ...properties import overrides
from ...properties import recipe as stored
from ...properties.matching_store import plays_matching
from ...properties.sequence_store import (
    Entry,
    plays_sequence,
    read_entries,
    read_layout,
    write_entries,
)
from ...properties.stack import CLIP_FILE
from ...properties.stack_json import read_trace
from ...properties.stack_types import Stack
from ...properties.updates import bring_up_to_date, set_undoably
from .. import clips, selection
from ..layers.layout import HOLD_MARK
from ..stack.bake import bake, editable_stack
from ..stack.jobs import stored_sequence_job
from ..stack.lifecycle import on_setting_changed, remove_stack
from ..stack.report import Report
from .importing import Importer


def start_sequence(target: Object) -> Report:
    """Make the stored sequence the stack's source, and bake it.

    A new sequence gets Foot IK and Body Contact, and starts where the character stands. The
    steps that served motion matching's path go, but keep their settings for its return.
    """
    stack = editable_stack(target)
    with ExitStack() as undo:
        if not plays_sequence(stack):
            stored.start_steps(stack, undo)
            of_path = PATH_STEPS if plays_matching(stack) else set()
            set_undoably(undo, stack, steps=stack.steps - of_path | {"feet"})
            set_undoably(undo, stack.retarget, start_at_character=True)
        report = bake(target, stored_sequence_job(target, stack))
        undo.pop_all()
    return report


def add_clips(target: Object, added: Sequence[Entry]) -> Report | None:
    """Add clips after the active one, and play the sequence.

    Returns None if an error that stood before still keeps the result from updating.
    """
    stack = editable_stack(target)
    sequence, before = stack.sequence, read_entries(stack)
    limits.check_sequence_clips(len(before) + len(added))
    place = min(sequence.active_clip + 1, len(before))
    with ExitStack() as undo:
        set_undoably(undo, sequence, active_clip=place + len(added) - 1)
        if not before:
            set_undoably(undo, sequence, start=bpy.context.scene.frame_start)
        _write(stack, [*before[:place], *added, *before[place:]])
        undo.callback(write_entries, stack, before)
        report = None if stack.error and plays_sequence(stack) else start_sequence(target)
        undo.pop_all()
    if report is None:
        on_setting_changed(target)
    return report


def add_files(target: Object, paths: Sequence[Path]) -> list[str]:
    """Import files and add a clip of each, and return warnings."""
    limits.check_sequence_clips(len(editable_stack(target).sequence.clips) + len(paths))
    with ExitStack() as undo:
        importer = Importer(target, undo)
        report = add_clips(target, [Entry(*importer.clip(path)) for path in paths])
        undo.pop_all()
    return importer.warnings + (report.warnings if report else [])


def duplicate_clip(target: Object) -> Report | None:
    """Add a copy of the active clip after it."""
    stack = editable_stack(target)
    entry = read_entries(stack)[stack.sequence.active_clip]
    return add_clips(target, [replace(entry, uid=uuid.uuid4().hex)])


def move_clip(target: Object, step: int) -> None:
    """Move the active clip this many places on in the list."""
    stack = editable_stack(target)
    entries, index = read_entries(stack), stack.sequence.active_clip
    place = min(max(index + step, 0), len(entries) - 1)
    entries.insert(place, entries.pop(index))
    _write(stack, entries)
    stack.sequence.active_clip = place
    _update(target, stack)


def remove_clip(target: Object) -> None:
    """Remove the active clip. The last one takes the sequence's result with it."""
    stack = editable_stack(target)
    entries = read_entries(stack)
    del entries[stack.sequence.active_clip]
    _write(stack, entries)
    if not entries and plays_sequence(stack) and stack.result:
        remove_stack(target)
    else:
        _update(target, stack)


def _write(stack: Stack, entries: Sequence[Entry]) -> None:
    overrides.adopt(stack.id_data)
    write_entries(stack, entries)
    bring_up_to_date(stack)
    stack.error_causes = ""  # they name rows by their place


def _update(target: Object, stack: Stack) -> None:
    if plays_sequence(stack):
        on_setting_changed(target)


def playable(target: Object) -> dict[Object, list[Action]]:
    """List the actions that each armature of the scene can give a sequence, the character's first.

    Those that came in a file are listed under that file's armature alone.
    """
    stack, found = editable_stack(target), {}
    for armature in sorted(selection.armatures(), key=lambda each: each != target):
        mark = armature.get(CLIP_FILE)
        fitting = [a for a in clips.source_actions(armature) if a.get(CLIP_FILE) == mark]
        if fitting := [a for a in fitting if a != stack.result and not a.get(HOLD_MARK)]:
            found[armature] = fitting
    return found


def playing_spans(stack: Stack) -> Array | None:
    """Return the index of the span that plays on each frame of the result, (F,)."""
    trace, spans = read_trace(stack), read_layout(stack).spans
    if not (trace and spans and plays_sequence(stack)):
        return None
    starts = [span.start - 0.01 for span in spans[1:]]  # the trace is in single precision
    return np.searchsorted(starts, trace.source_frames)


def join_frame(stack: Stack) -> int:
    """Return the first frame of the result on which the active clip plays."""
    layout, item = read_layout(stack), stack.sequence.clips[stack.sequence.active_clip]
    own = [layout.spans.index(span) for span in layout.spans_of(item.uid)]
    playing, trace = playing_spans(stack), read_trace(stack)
    if playing is None or trace is None or not (shown := np.isin(playing, own)).any():
        raise PosewrightError("The selected clip does not play in the result.")
    return trace.start + int(shown.argmax())
