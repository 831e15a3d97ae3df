"""Pick the armature and the action that a user most likely means in a file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import bpy
from bpy.types import Action, Object

from ..bridge.anim import actions, sampling
from ..bridge.rig import armature, skinning
from ..core.errors import PosewrightError, listing, suggestion
from ..core.rig.body.find import find_body


@contextmanager
def blaming(*files: Path) -> Iterator[None]:
    """Start the message of any PosewrightError in the block with the names of these files."""
    try:
        yield
    except PosewrightError as error:
        raise PosewrightError(f"{', '.join(map(str, files))}: {error}") from None


def character(context: Any) -> Object | None:
    """Return the active armature, or the one that deforms the active mesh."""
    obj: Object | None = context.view_layer.objects.active
    return obj if obj is None or obj.type == "ARMATURE" else obj.find_armature()


def stack_character(context: Any) -> Object | None:
    """Return the character whose stack the sidebar shows.

    That is the active one, unless a bone of its source was clicked with both in Pose Mode.
    While a path or a mark is active, it is the one character that uses that path or mark.
    """
    active: Any = character(context)
    if active is None:
        return _directed_by(context.view_layer.objects.active)
    if active.mode == "POSE" and not active.posewright.source:
        for obj in context.view_layer.objects.selected:
            if obj.mode == "POSE" and obj.posewright.source == active:
                return cast(Object, obj)
    return cast(Object | None, active)


def _directed_by(obj: Object | None) -> Object | None:
    """Return the character whose path or mark this is, or None if there is not exactly one."""
    if obj is None or obj.type not in ("CURVE", "EMPTY"):
        return None
    rigs: list[Any] = armatures()
    users = [
        rig
        for rig in rigs
        if rig.posewright.path == obj or any(mark.object == obj for mark in rig.posewright.marks)
    ]
    return users[0] if len(users) == 1 else None


def require_undo(context: Any) -> None:
    """Raise in Edit Mode, whose own undo history holds only the data that is being edited."""
    if context.mode.startswith("EDIT_"):
        raise PosewrightError("This could not be undone in Edit Mode. Leave it first.")


def armatures() -> list[Object]:
    return [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE" and obj.data.bones]


def pick_armature(name: str | None, animated: bool, among: list[Object] | None = None) -> Object:
    """Return the armature that is named, or else the likeliest one.

    One with a body is preferred, and then one with motion if `animated`, or with skin if not.
    """
    found = {obj.name: obj for obj in (armatures() if among is None else among)}
    if not found:
        raise PosewrightError("There is no armature in it. Use a file with a skeleton.")
    if name is not None:
        if name not in found:
            raise PosewrightError(f"There is no armature '{name}'. Pick one of {listing(found)}.")
        return found[name]
    if len(found) == 1:
        return next(iter(found.values()))

    def merit(obj: Object) -> tuple[bool, bool, bool, int]:
        try:
            has_body = bool(find_body(armature.read_skeleton(obj)))
        except PosewrightError:
            has_body = False
        suits = sampling.frame_range(obj) is not None if animated else bool(skinning.meshes_of(obj))
        return has_body, suits, obj == bpy.context.view_layer.objects.active, len(obj.data.bones)

    return max(found.values(), key=merit)


def pick_object(name: str) -> Object:
    if name not in bpy.data.objects:
        known = bpy.data.objects.keys()
        hint = suggestion(name, known) or f" It has {listing(known)}."
        raise PosewrightError(f"There is no object '{name}'.{hint}")
    return bpy.data.objects[name]


def actions_for(rig: Object, among: Iterable[Action] | None = None) -> list[Action]:
    """List the actions that key a bone of the rig."""
    known = bpy.data.actions if among is None else among
    return [a for a in known if actions.bones_keyed(actions.curves(a, rig), rig)]


def pick_action(
    rig: Object, name: str | None, among: Iterable[Action] | None = None
) -> Action | None:
    """Return the action that is named, or else the first that moves the rig.

    None means that what the rig already plays is to be used.
    """
    fitting = actions_for(rig, among)
    if name is None:
        playing = actions.assigned(rig)[0]
        plays = sampling.frame_range(rig) is not None
        if plays and (playing is None or sampling.nla_strips(rig) or actions.moves(playing, rig)):
            return None
        moving = (action for action in fitting if actions.moves(action, rig))
        return next(moving, None if plays else next(iter(fitting), None))
    # Importers add the armature's name to an action's.
    exact = [action for action in fitting if action.name == name]
    loose = [a for a in fitting if name in a.name.split("|") or a.name == f"{name}_{rig.name}"]
    if not (exact or loose):
        known = [action.name for action in fitting]
        hint = suggestion(name, known) or f" It has {listing(known) or 'none'}."
        raise PosewrightError(f"'{rig.name}' has no action '{name}'.{hint}")
    return (exact or loose)[0]
