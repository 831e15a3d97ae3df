"""Start motion matching and edit its lists. An edit that fails changes nothing."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import bpy
from bpy.types import Object

from ...bridge.anim import actions
from ...bridge.anim.data_paths import subscript
from ...core.errors import PosewrightError
from ...core.matching.course import ClipRange
from ...core.matching.shot import Played
from ...core.stack.recipe import OWN_TIMING
from ...core.stack.table import STEPS
from ...properties import overrides
from ...properties import recipe as stored
from ...properties.matching_store import (
    LibrarySource,
    plays_matching,
    read_outcome,
    read_source,
    write_sources,
)
from ...properties.stack_types import Stack
from ...properties.updates import bring_up_to_date, set_undoably, suppress_updates
from ..stack.bake import bake, editable_stack
from ..stack.jobs import stored_matching_job
from ..stack.lifecycle import on_setting_changed
from ..stack.ownership import keep
from ..stack.report import Report
from ..stack.scene_inputs import SceneRefs
from .requests import MOVE_STEPS
from .sources import items_of, resolved

LONGEST_PROPERTY_NAME = 63  # bytes, in Blender


def start_matching(target: Object) -> Report:
    """Make the stored library and path the stack's source, and bake it.

    A new shot gets the steps that matching needs, and those that its ground and marks call for.
    """
    stack = editable_stack(target)
    overrides.adopt(target)
    timed = stack.steps & set(OWN_TIMING)
    with ExitStack() as undo:
        wanted: set[str] = set()
        if not plays_matching(stack):
            ground = SceneRefs.stored(stack).ground
            wanted = {*MOVE_STEPS, *["slope"] * bool(ground), *["landing"] * bool(stack.marks)}
        set_undoably(undo, stack, steps=(stack.steps | wanted) - timed)
        for step in wanted:
            set_undoably(undo, getattr(stack, step), **{STEPS[step].switch: True})
        report = bake(target, stored_matching_job(target, stack))
        undo.pop_all()
    for step in timed:
        _forget_step(target, stack, step)
    return report


def _forget_step(target: Object, stack: Stack, step: str) -> None:
    """Reset a step's settings and remove their keys, but keep the path."""
    path, prefix = stack.path, f"{actions.SETTINGS_PATH}{step}."
    stored.drop_step(stack, step)
    with suppress_updates():
        stack.path = path
    assert stack.result is not None
    actions.remove_curves(stack.result, target, lambda each: each.startswith(prefix))


def add_sources(target: Object, added: Sequence[LibrarySource]) -> Report | None:
    """Add to the library those sources that it lacks, and update the result if it plays.

    An action that nothing uses gets a fake user, or the library would lose it on saving.
    """
    stack = editable_stack(target)
    items = items_of(target, added)  # which refuses those that have no clips
    before = list(map(read_source, stack.matching.sources))
    known = set(map(_identity, before))
    if not (new := [each for each in added if _identity(each) not in known]):
        raise PosewrightError("That is in the library already. Pick something else to add.")
    with ExitStack() as undo:
        _before_edit(stack)
        set_undoably(undo, stack.matching, active_source=len(before) + len(new) - 1)
        undo.callback(write_sources, stack, before)
        write_sources(stack, [*before, *new])
        report = _updated(target, stack)
        undo.pop_all()
    for _, action in (each for each in items if not isinstance(each, Path)):
        if not action.users:
            keep(action)
    return report


def _identity(source: LibrarySource) -> object:
    return resolved(source.path) if source.path else source


def file_source(path: Path) -> LibrarySource:
    """Make the source of a file or folder, with a relative path if the preferences ask for it."""
    if bpy.data.filepath and bpy.context.preferences.filepaths.use_relative_paths:
        with suppress(ValueError):  # it is on another drive
            return LibrarySource(bpy.path.relpath(str(path)))
    return LibrarySource(str(path))


def add_label(target: Object) -> None:
    """Add a label that names no clip yet."""
    stack = editable_stack(target)
    _before_edit(stack)
    stack.matching.labels.add()
    stack.matching.active_label = len(stack.matching.labels) - 1


def label_clip(target: Object, name: str) -> None:
    """Give the selected label a clip. Unless its frames are in use, they become the clip's."""
    stack = editable_stack(target)
    label = stack.matching.labels[stack.matching.active_label]
    frames = {clip: (first, last) for clip, first, last in read_outcome(stack).clips}
    if name in frames and not label.use_frames:
        with suppress_updates():
            label.start, label.end = frames[name]
    label.clip = name


def add_range(target: Object, added: ClipRange) -> Report | None:
    """Add a range, and update the result if it plays and the range names a clip."""
    stack = editable_stack(target)
    ranges = stack.matching.ranges
    with ExitStack() as undo:
        _before_edit(stack)
        with suppress_updates():
            row = ranges.add()
            undo.callback(ranges.remove, len(ranges) - 1)
            row.clip, row.start, row.end = added.clip, added.start, added.end
            row.rule = "FORBID" if added.forbid else "FORCE"
        report = _updated(target, stack) if added.clip else None
        undo.pop_all()
    stack.matching.active_range = len(ranges) - 1
    return report


def rule_on_playing(target: Object, frame: int, forced: str = "") -> Report | None:
    """Force a clip or tag in place of the clip that plays on a frame, or else forbid that clip.

    The range is the whole stretch over which that clip plays. A range that forces a clip on
    the frame already is given the new one, since two would leave the search a choice.
    """
    stack = editable_stack(target)
    if (played := playing_on(stack, frame)) is None:
        raise PosewrightError(f"No clip plays on frame {frame}. Go to a frame of the shot.")
    for row in stack.matching.ranges if forced else ():
        if row.rule == "FORCE" and row.start <= frame <= row.end:
            with ExitStack() as undo:
                set_undoably(undo, row, clip=forced)
                report = _updated(target, stack)
                undo.pop_all()
            return report
    last = max(played.end - 1, frame)
    return add_range(target, ClipRange(forced or played.clip, played.start, last, not forced))


def remove_row(target: Object, kind: str) -> None:
    """Remove the selected "source", "label" or "range"."""
    stack = editable_stack(target)
    _before_edit(stack)
    items, index = getattr(stack.matching, f"{kind}s"), getattr(stack.matching, f"active_{kind}")
    items.remove(index)
    setattr(stack.matching, f"active_{kind}", max(min(index, len(items) - 1), 0))
    if plays_matching(stack):
        on_setting_changed(target)


def _before_edit(stack: Stack) -> None:
    overrides.adopt(stack.id_data)
    bring_up_to_date(stack)
    stack.error_causes = ""  # they name rows by their place


def _updated(target: Object, stack: Stack) -> Report | None:
    """Update the result if matching plays. An error that stood before does not refuse the edit."""
    if plays_matching(stack) and not stack.error:
        return bake(target, stored_matching_job(target, stack))
    if plays_matching(stack):
        on_setting_changed(target)
    return None


def playing_on(stack: Stack, frame: int) -> Played | None:
    """Return the stretch of a clip that plays on a frame, if motion matching is the source."""
    played = read_outcome(stack).played if plays_matching(stack) else ()
    return next((each for each in reversed(played) if each.start <= frame <= each.end), None)


def tags_of(stack: Stack) -> list[str]:
    return sorted({label.tag for label in stack.matching.labels if label.clip and label.tag})


def key_tag(target: Object, tag: str, frame: int) -> None:
    """Key a tag's switch on the path: on from `frame`, or off from there if it is on.

    The switch is a custom property with the tag's name, which is made if the path lacks it.
    """
    stack = editable_stack(target)
    if (path := stack.path) is None:
        raise PosewrightError("There is no path to hold the tag's switch. Pick one first.")
    if tag not in tags_of(stack):
        raise PosewrightError(f"There is no tag '{tag}'. Give it to a clip in Labels first.")
    action = actions.assigned(path)[0]
    if path.library or path.override_library or (action and action.library):
        raise PosewrightError(
            f"The path '{path.name}' is linked, so it cannot be keyed. Make it local first."
        )
    if len(tag.encode()) > LONGEST_PROPERTY_NAME:
        raise PosewrightError(f"The tag '{tag}' is too long to name a property. Shorten it.")
    if not isinstance(path.get(tag, False), bool | int | float):
        raise PosewrightError(
            f"'{path.name}' has a property '{tag}' that is not a switch. Rename it, or the tag."
        )
    if path.get(tag) is None:
        path[tag] = False
        path.id_properties_ui(tag).update(description="While on, the clips with this tag play")
    curves = actions.playing(action, path).get(subscript(tag)) if action else None
    was_on, kind = bool(curves and curves[0].evaluate(frame) >= 0.5), type(path[tag])
    keys = {frame: not was_on}
    if not (curves and curves[0].range()[0] < frame):  # or the new key would hold before it too
        keys = {frame - 1: was_on, **keys}
    for when, on in keys.items():
        path[tag] = kind(on)
        path.keyframe_insert(subscript(tag), frame=when)
    if plays_matching(stack):
        on_setting_changed(target)
