"""Keep the open file's followers prepared and playing. With none, no handler runs on any frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import bpy
from bpy.app.handlers import persistent
from bpy.types import Depsgraph, Object, Scene

from ...core.errors import PosewrightError
from ...properties import recipe as stored
from ...properties.follow import is_following
from ...properties.stack import stack_of
from ...properties.stack_json import read_previous_pose
from ..stack import previous_state, renames
from .evaluate import FollowerGroup, FrameContext, FrameStatus, groups_of, play
from .prepare import Follower, Preparer, source_stamp


@dataclass
class _State:
    """The open file's followers, by session_uid, which lasts through undo and renaming."""

    followers: dict[int, Follower] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    played: dict[int, FrameStatus] = field(default_factory=dict)
    # By the followers that a scene has.
    groups: dict[frozenset[int], list[FollowerGroup]] = field(default_factory=dict)
    armatures: set[int] | None = None  # those in the file when it was last looked through
    stamps: dict[int, object] = field(default_factory=dict)  # of the sources then
    # Sources whose keys were read since the last frame change, which can hide an edit of them.
    checked: set[int] = field(default_factory=set)
    busy: bool = False


_state = _State()


def error_of(obj: Object) -> str:
    """Return why the object cannot follow, or an empty string."""
    return _state.errors.get(obj.session_uid, "")


def last_played(obj: Object) -> FrameStatus | None:
    return _state.played.get(obj.session_uid)


def new_preparer() -> Preparer:
    return Preparer(list(_state.followers.values()), _state.checked)


@contextmanager
def paused() -> Iterator[None]:
    """Hold the handlers off. Reading a source may step a scene, which would call them again."""
    before, _state.busy = _state.busy, True
    try:
        yield
    finally:
        _state.busy = before


def refresh(edited: set[int] | None = None) -> None:
    """Prepare new followers, and again those that depend on these session_uids, or all."""
    if _state.busy:
        return
    rigs = _armatures()
    following = {
        uid: rig for uid, rig in rigs.items() if is_following(rig) and rig.users_collection
    }
    before, preparer = _state.followers, new_preparer()
    followers, errors = {}, {}
    with paused():
        if following and edited is None:  # after loading or undo, no object knows where it is
            bpy.context.view_layer.update()
        for uid, rig in following.items():
            previous = before.get(uid)
            try:
                if (
                    previous
                    and edited is not None
                    and preparer.is_unaffected(previous, rigs.get(previous.source), edited)
                ):
                    followers[uid] = previous
                else:
                    followers[uid] = _prepared(rig, preparer, previous)
            except PosewrightError as error:
                errors[uid] = str(error)
    _state.checked |= preparer.sources_read
    if followers != before:
        _state.groups = {}
    _state.followers, _state.errors, _state.armatures = followers, errors, set(rigs)
    _state.stamps = {uid: source_stamp(rigs[uid]) for uid in {f.source for f in followers.values()}}
    _listen(bool(following))


def _prepared(rig: Object, preparer: Preparer, previous: Follower | None) -> Follower:
    """Prepare a follower, and if that changes anything, have its stack take over its bones."""
    stack = stack_of(rig)
    if not rig.library:
        renames.follow_renames(rig, stack)
    new = preparer.stored(rig)
    identity = attrgetter("key", "inputs", "source_inputs")
    if previous and identity(previous) == identity(new):
        return previous
    pairing = new.setup.pairing
    if not rig.library:
        if read_previous_pose(stack).bones.keys() != set(pairing.bones):
            previous_state.take_over(rig, stack, set(pairing.bones), False, pairing.switches)
        if not stack.chains_edited and stored.read_chains(stack) != list(pairing.chains):
            stored.write_chains(stack, pairing.chains)
    rig.update_tag(refresh={"DATA"})
    return new


def _armatures() -> dict[int, Object]:
    return {obj.session_uid: obj for obj in bpy.data.objects if obj.type == "ARMATURE"}


def _play(scene: Scene, graph: Depsgraph, new_frame: bool) -> None:
    there = {obj.session_uid for obj in scene.objects}
    if not (here := frozenset(there & _state.followers.keys())):
        return
    if here not in _state.groups:
        in_scene = {uid: each for uid, each in _state.followers.items() if uid in here}
        _state.groups[here] = groups_of(in_scene)
    with paused():
        _state.played |= play(
            _state.groups[here], FrameContext(graph, _armatures(), here), new_frame
        )


def _updated(graph: Depsgraph) -> set[int]:
    return {each.id.original.session_uid for each in graph.updates}


def _catch_up(graph: Depsgraph) -> None:
    """Notice the edits that a script has made since the last frame, which no other handler sees."""
    rigs = _armatures()
    if rigs.keys() != _state.armatures:
        refresh(_updated(graph))
    elif new := {uid for uid, was in _state.stamps.items() if source_stamp(rigs[uid]) != was}:
        refresh(new)


@persistent
def _on_frame(scene: Scene, graph: Depsgraph) -> None:
    if _state.busy:
        return
    _state.checked.clear()
    if graph.mode == "VIEWPORT" and scene == bpy.context.scene:
        _catch_up(graph)
    _play(scene, graph, new_frame=True)


@persistent
def _on_edit(scene: Scene, graph: Depsgraph) -> None:
    if _state.busy:
        return
    # A window waits until a drag is over: see stack/auto_update.py.
    if graph.mode == "VIEWPORT" and (bpy.app.background or _state.armatures is None):
        refresh(_updated(graph))
    _play(scene, graph, new_frame=False)


@persistent
def _on_render(*_: Any) -> None:
    if bpy.app.background:  # a window renders on another thread, and has caught up already
        refresh()


@persistent
def _on_undo(*_: Any) -> None:
    refresh()


@persistent
def _on_load(*_: Any) -> None:
    global _state
    _state = _State()
    refresh()


_WHILE_FOLLOWING = {
    "frame_change_post": _on_frame,
    "depsgraph_update_post": _on_edit,
    "render_init": _on_render,
}
_ALWAYS = {"load_post": _on_load, "undo_post": _on_undo, "redo_post": _on_undo}


def _listen(on: bool, handlers: dict[str, Any] = _WHILE_FOLLOWING) -> None:
    for name, handler in handlers.items():
        listed = getattr(bpy.app.handlers, name)
        if on and handler not in listed:
            listed.append(handler)
        elif not on and handler in listed:
            listed.remove(handler)


def attach() -> None:
    _listen(True, _ALWAYS)
    if hasattr(bpy.data, "objects"):
        _on_load()
    else:  # Blender hides the file from an add-on that it is enabling, so look on the next update
        _listen(True)


def detach() -> None:
    global _state
    _listen(False, _ALWAYS | _WHILE_FOLLOWING)
    _state = _State()
